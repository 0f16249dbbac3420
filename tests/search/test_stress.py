"""Awkward input gets the right answer or a clear error, and is left as it was."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import graphknn as gk
from tests.search.oracle import all_distances, nearest, with_engine

MILD = [0.0, 0.0, 1.0, -1.0, 2.0, 0.1, 1e9, 1e-9]
WILD = [*MILD, -0.0, 1e300, -1e308, 1e-300, 5e-324, np.nan, np.inf]
METRICS = ["euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "mahalanobis", "great_circle", "gower"]


def tables(cells, least=0):
    return arrays(
        float, st.tuples(st.integers(least, 9), st.integers(min(least, 1), 10)), elements=st.sampled_from(cells)
    )


def untidy(X):
    """Sparse, with explicit zeros, each cell in two halves, unsorted 64-bit indices."""
    count, width = X.shape
    columns = np.tile(np.arange(width)[::-1], 2 * count).astype(np.int64)
    halves = np.tile(X[:, ::-1] / 2, 2).ravel()
    return sparse.csr_array((halves, columns, np.arange(count + 1) * 2 * width), shape=X.shape)


FORMS = {
    "read-only": lambda X: np.broadcast_to(X, X.shape),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "by column": np.asfortranarray,
    "big-endian": lambda X: X.astype(">f8"),
    "list": np.ndarray.tolist,
    "frame": lambda X: pd.DataFrame(X, dtype="Float64"),
    "coo": sparse.coo_matrix,
    "untidy": untidy,
}


@given(tables(MILD, 2), st.sampled_from(list(FORMS)), st.sampled_from(["euclidean", "manhattan", "cosine"]), st.data())
def test_every_form_of_a_table_gives_the_true_distances(X, form, metric, data):
    given, k = FORMS[form](X), data.draw(st.integers(1, len(X) - 1))
    before = given.indices.copy() if form == "untidy" else None
    found = gk.knn_graph(given, k, metric=metric).distances.data.reshape(-1, k)
    expected = nearest(all_distances(X, X, metric), k, np.arange(len(X)))[0]
    assert_allclose(np.sort(found), expected, rtol=1e-12, atol=1e-14 * (metric == "cosine"))
    if before is not None:
        assert_array_equal(given.indices, before)


@given(
    tables(WILD),
    st.sampled_from(METRICS),
    st.sampled_from([None, None, "zscore", "minmax", "robust", "rank"]),
    st.sampled_from(["first", "share"]),
    st.sampled_from(["uniform", "distance", "gaussian"]),
    st.integers(1, 3),
)
@example(np.full((2, 1), -1e308), "mahalanobis", None, "first", "uniform", 1)
@example(np.full((2, 2), -1e308), "euclidean", None, "first", "uniform", 1)
def test_wild_values_give_a_sound_graph_or_a_way_out(X, metric, scale, ties, weights, k):
    before, p = X.copy(), 3 if metric == "minkowski" else 2
    try:
        graph = gk.knn_graph(X, k, metric=metric, p=p, scale=scale, ties=ties, weights=weights)
    except ValueError as error:
        assert "; " in str(error)
    else:
        assert (np.diff(graph.weights.indptr) >= k).all()
        assert not graph.weights.diagonal().any()
        assert ((graph.distances.data >= 0) & (graph.distances.data < np.inf)).all()
        assert ((graph.weights.data > 0) & (graph.weights.data < np.inf)).all()
    assert_array_equal(X, before)


@pytest.mark.parametrize("engine", ["tree", "tiles"])
@given(tables(WILD[:-2], 3), st.sampled_from(["euclidean", "manhattan", "chebyshev", "cosine"]))
def test_the_engines_agree_on_wild_values(engine, X, metric):
    found, expected = (with_engine(name, X, None, 2, metric=metric) for name in (engine, "direct"))
    assert_array_equal(found[0], expected[0])
    assert_array_equal(found[1][found[0] < np.inf], expected[1][found[0] < np.inf])
