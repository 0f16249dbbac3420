"""Each engine against the oracle, and against the others to the last bit."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from tests.search.oracle import AWKWARD, all_distances, awkward, nearest, with_engine

DENSE = ["direct", "tree", "tiles"]
METRICS = ["euclidean", "manhattan", "chebyshev"]


def assert_same(found, expected):
    assert_array_equal(found[1], expected[1])
    assert_allclose(found[0], expected[0], rtol=1e-13)


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize(("engine", "d"), [("direct", 12), ("tree", 3), ("tree", 12), ("tiles", 12), ("tiles", 70)])
@pytest.mark.parametrize("metric", METRICS)
def test_awkward_data_is_searched_exactly(name, engine, d, metric):
    X, Q = np.split(awkward(name, 400 if engine == "direct" else 2100, d), [-100])
    some = np.arange(0, len(X), len(X) // 60)
    distances, indices = with_engine(engine, X, None, 7, metric=metric)
    assert_same((distances[some], indices[some]), nearest(all_distances(X, X[some], metric), 7, some))
    assert_same(with_engine(engine, X, Q, 7, metric=metric), nearest(all_distances(X, Q, metric), 7))


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize(
    "options", [{}, {"metric": "cosine"}, {"scale": "zscore"}, {"metric": "manhattan", "scale": "robust"}]
)
def test_engines_agree_to_the_last_bit(name, options):
    X = awkward(name, 700, 139 if name in ("ordinary", "cauchy") else 11)
    first, *others = (with_engine(engine, X, None, 5, **options) for engine in DENSE)
    for other in others:
        assert_array_equal(other[0], first[0])
        assert_array_equal(other[1], first[1])


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_tiles_on_principal_axes_read_narrow_rows(dtype):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(6000, 6)) @ rng.normal(size=(6, 200)) * 9 + rng.normal(128, 2, (6000, 200))).clip(0, 255)
    X, some = X.astype(dtype), np.arange(0, 6000, 97)
    distances, indices = with_engine("tiles", X, None, 40)
    assert_same((distances[some], indices[some]), nearest(all_distances(X, X[some]), 40, some))


@pytest.mark.parametrize("engine", ["direct", "tree"])
@pytest.mark.parametrize("p", [0.5, 1.5, 3, 12])
@pytest.mark.parametrize("d", [2, 20])
def test_any_exponent(engine, p, d):
    X = awkward("cauchy", 400, d)
    expected = nearest(all_distances(X, X, "minkowski", p), 6, np.arange(400))
    assert_same(with_engine(engine, X, None, 6, metric="minkowski", p=p), expected)


@pytest.mark.parametrize(("engine", "p"), [("tiles", 2), ("tree", 2), ("direct", 2), ("tree", 9), ("direct", 9)])
@pytest.mark.parametrize("exponent", [-900, -300, 300, 900])
def test_powers_that_would_overflow_or_underflow(engine, p, exponent):
    X = awkward("ordinary", 300, 9)
    distances, indices = nearest(all_distances(X, X, "minkowski", p), 4, np.arange(300))
    scaled = np.ldexp(X, exponent)
    assert_same(with_engine(engine, scaled, None, 4, metric="minkowski", p=p), (np.ldexp(distances, exponent), indices))
    if exponent < 0:  # a tiny cluster among ordinary rows
        found = with_engine(engine, np.vstack([scaled, X + 9, X - 9]), None, 4, metric="minkowski", p=p)
        assert_same((found[0][:300], found[1][:300]), (np.ldexp(distances, exponent), indices))


@pytest.mark.parametrize("engine", ["direct", "tree"])
@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize("d", [4, 11])
def test_categories_and_gaps(engine, p, d):
    rng = np.random.default_rng(1)
    X, categorical = rng.normal(size=(260, d)), np.arange(d) % 3 == 1
    X[:, categorical] = rng.integers(5, size=(260, categorical.sum()))
    X[rng.random(X.shape) < 0.15] = np.nan
    X, Q = X[:200], X[200:]
    terms = np.abs(Q[:, None] - X) ** p
    terms[..., categorical] = np.minimum(terms[..., categorical], 1)
    seen = ~np.isnan(X)
    expected = np.nansum(terms, axis=1, keepdims=True) / seen.sum(axis=0)
    truth = np.nansum(np.where(seen, terms, expected), axis=2) ** (1 / p)
    distances, indices = with_engine(engine, X, Q, 9, categorical, metric="minkowski", p=p)
    assert_allclose(distances, nearest(truth, 9)[0], rtol=1e-12)
    assert_allclose(distances, np.take_along_axis(truth, indices, 1), rtol=1e-12)


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize(("missing", "scale"), [(0, None), (0.1, "zscore"), (0.6, None)])
def test_wide_tables_on_the_tiles(kind, missing, scale):
    rng = np.random.default_rng(3)
    X, categorical = awkward(kind, 1000, 14), np.arange(14) % 5 == 1
    X[:, categorical] = rng.integers([2, 7, 40], size=(1000, 3))
    X[:, :12][rng.random((1000, 12)) < missing] = np.nan
    X, Q = X[:900], X[900:]
    Q[:10, 1], Q[10:20, 13], Q[20] = -1, np.nan, np.nan
    for queries in (None, Q):
        assert_array_equal(*(with_engine(e, X, queries, 7, categorical, scale=scale) for e in ("masked", "direct")))


@pytest.mark.parametrize("p", [1, 2, np.inf])
@pytest.mark.parametrize("spread", [0, 3, 1000])
def test_columns_of_very_many_categories(p, spread):
    rng = np.random.default_rng(spread)
    X = np.column_stack([rng.integers(size, size=1700) for size in (spread + 1, 4, 500, 900)]).astype(float)
    X[:, 0] /= 7
    X[rng.random(X.shape) < 0.03] = np.nan
    X, Q, categorical = X[:1500], X[1500:], np.array([False, True, True, True])
    for queries in (None, Q):
        found = [with_engine(e, X, queries, 6, categorical, metric="minkowski", p=p) for e in ("views", "direct")]
        assert_array_equal(*found)


@pytest.mark.parametrize("engine", ["direct", "inverted"])
@pytest.mark.parametrize("metric", ["cosine", "euclidean", "manhattan"])
@pytest.mark.parametrize("values", ["whole", "real", "offset"])
def test_sparse_rows(engine, metric, values):
    rng = np.random.default_rng(2)
    X = (rng.random((400, 60)) < 0.05) * (
        rng.integers(-2, 4, (400, 60)) if values == "whole" else rng.normal(size=(400, 60))
    )
    X = X.astype(float)
    if values == "offset" and metric != "cosine":
        X[:, 0] += 1e9
    X, Q = X[:300], X[300:]
    for queries, own in ((None, np.arange(300)), (sparse.csr_array(Q), None)):
        truth = all_distances(X, X if queries is None else Q, metric)
        distances, indices = with_engine(engine, sparse.csr_array(X), queries, 6, metric=metric)
        assert_allclose(distances, nearest(truth, 6, own)[0], atol=1e-13)
        assert_allclose(distances, np.take_along_axis(truth, indices, 1), atol=1e-13)
        if values == "whole":
            assert_array_equal(indices, nearest(truth, 6, own)[1])


@given(
    st.sampled_from(DENSE),
    st.sampled_from([*METRICS, "cosine"]),
    st.integers(2, 600),
    st.integers(1, 20),
    st.integers(1, 90),
    st.integers(0, 2**32),
)
def test_small_whole_numbers_tie_as_in_the_oracle(engine, metric, n, d, k, seed):
    X, k = np.random.default_rng(seed).integers(-1, 3, (n, d)).astype(float), min(k, n - 1)
    distances, indices = with_engine(engine, X, None, k, metric=metric)
    expected = nearest(all_distances(X, X, metric), k, np.arange(n))
    assert_array_equal(indices, expected[1])
    assert_allclose(distances, expected[0], atol=1e-15)
