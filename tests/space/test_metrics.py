"""Each named metric, through `NeighborIndex`, against its definition."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

import graphknn as gk
from tests.search.oracle import nearest

RNG = np.random.default_rng(0)


def test_cosine_puts_a_zero_vector_at_one():
    distances, indices = gk.NeighborIndex([[3, 4], [-1, 0], [0, 0]], metric="cosine").query([[0, 0]], 3)
    assert (distances.tolist(), indices.tolist()) == ([[1, 1, 1]], [[0, 1, 2]])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("size", [1, 1e-200, 1e200])
def test_cosine_stays_in_its_range(form, size):
    index = gk.NeighborIndex(form(size * np.array([[2, 2, 2], [1, -1, 0], [-1, -1, -1]])), metric="cosine")
    distances = index.query(form(np.ones((1, 3))), 3)[0]
    assert_allclose(distances, [[0, 1, 2]], atol=1e-12)
    assert 0 <= distances.min() <= distances.max() <= 2


def test_cosine_resolves_tiny_angles():
    X = np.column_stack([np.full(4, 1e9), [0, 1, 3, 7]])
    distances, indices = gk.NeighborIndex(X, metric="cosine").query(None, 1)
    assert indices.ravel().tolist() == [1, 0, 1, 2]
    assert_allclose(distances.ravel(), np.array([1, 1, 4, 16]) / 2e18)


def test_mahalanobis_on_a_singular_covariance():
    distances = gk.NeighborIndex([[0, 0], [1, 2], [3, 6], [4, 8]], metric="mahalanobis").query([[0, 0]], 4)[0]
    assert_allclose(distances, [[0, 0.6325, 1.8974, 2.5298]], atol=1e-4)


@pytest.mark.parametrize("n", [200, 2500])
def test_mahalanobis_against_scipy(n):
    X = RNG.normal(size=(n, 9)) @ RNG.normal(size=(9, 9)) * np.logspace(-3, 5, 9) + 1e6
    inverse = np.linalg.inv(np.corrcoef(X.T)) / np.outer(X.std(0), X.std(0))
    expected = nearest(cdist(X[:200], X, "mahalanobis", VI=inverse), 5, np.arange(200))
    for params in (None, {"M": inverse}):
        distances, indices = gk.NeighborIndex(X, metric="mahalanobis", metric_params=params).query(None, 5)
        assert_array_equal(indices[:200], expected[1])
        assert_allclose(distances[:200], expected[0], rtol=1e-6)


@pytest.mark.parametrize("n", [60, 1500])
@pytest.mark.parametrize("metric", ["mahalanobis", "great_circle"])
def test_a_map_does_not_break_ties(metric, n):
    X = np.column_stack([np.full(n, 37.0), np.arange(n) / 16])
    assert gk.NeighborIndex(X, metric=metric).query(None, 1)[1].ravel().tolist() == [1, *range(n - 1)]
    assert (gk.knn_graph(X, 1, metric=metric, ties="share").weights.data[1:-1] == 0.5).all()


def test_mahalanobis_on_tight_clusters_far_apart():
    X = RNG.normal(size=(1200, 3)) * 1e-4 + 1e10 * RNG.integers(2, size=(1200, 1))
    M = np.array([[2, 1, 0], [1, 2, 1], [0, 1, 2.0]])
    found = gk.NeighborIndex(X, metric="mahalanobis", metric_params={"M": M}).query(None, 4)
    assert_allclose(found[0], nearest(cdist(X, X, "mahalanobis", VI=M), 4, np.arange(1200))[0], rtol=1e-9)


@pytest.mark.parametrize("n", [100, 3000])
def test_great_circle_against_the_haversine(n):
    X = np.column_stack([RNG.uniform(-90, 90, n), RNG.uniform(-180, 180, n)])
    expected = nearest(6371.0088 * haversine_distances(np.radians(X[:100]), np.radians(X)), 6, np.arange(100))
    distances, indices = gk.NeighborIndex(X, metric="great_circle").query(None, 6)
    assert_array_equal(indices[:100], expected[1])
    assert_allclose(distances[:100], expected[0], rtol=1e-9)


def test_great_circle_wraps_at_the_date_line_and_the_poles():
    X = [[0, 180], [0, -180], [90, 10], [90, -70], [10, 179.5], [10, -179.5]]
    distances, indices = gk.NeighborIndex(X, metric="great_circle").query(None, 1)
    assert indices.ravel().tolist() == [1, 0, 3, 2, 5, 4]
    assert_allclose(distances.ravel(), [0, 0, 0, 0, 109.5, 109.5], rtol=1e-3)


def test_gower():
    frame = pd.DataFrame({"size": [20, 30, 60], "colour": ["red", "blue", "red"]})
    assert_allclose(gk.knn_graph(frame, 2, metric="gower").distances.data, [0.625, 0.5, 0.625, 0.875, 0.5, 0.875])
    assert gk.knn_graph(frame, 1, metric="gower").distances.indices.tolist() == [2, 0, 0]
    query = pd.DataFrame({"size": [np.nan], "colour": ["green"]})
    assert gk.NeighborIndex(frame, metric="gower").query(query, 3)[0].tolist() == [[1, 1, 1]]


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        ("canberra", {}),
        ("correlation", {}),
        ("sqeuclidean", {}),
        ("cityblock", {"w": [1, 0, 2, 5]}),
        ("euclidean", {"w": [1, 0, 2, 5]}),
        ("minkowski", {"p": 3, "w": [1, 0, 2, 5]}),
        (lambda a, b, shift: np.abs(a - b).sum() + shift, {"shift": 1}),
    ],
)
def test_what_cdist_knows(metric, params):
    X, Q = RNG.random((40, 4)), RNG.random((9, 4))
    found, expected = (
        gk.NeighborIndex(X, metric=metric, metric_params=params).query(Q, 4),
        nearest(cdist(Q, X, metric, **params), 4),
    )
    assert_array_equal(found[1], expected[1])
    assert_allclose(found[0], expected[0])


def test_parameters_are_fitted_on_the_reference_alone():
    X, Q = RNG.random((40, 3)), RNG.random((5, 3)) * [1, 100, 1]
    expected = nearest(cdist(Q, X, "seuclidean", V=X.var(0, ddof=1)), 3)[0]
    assert_allclose(gk.NeighborIndex(X, metric="seuclidean").query(Q, 3)[0], expected)
    assert_allclose(gk.NeighborIndex(X, scale="zscore").query(Q, 3)[0], expected * np.sqrt(40 / 39))


@pytest.mark.parametrize("ties", ["first", "share"])
def test_precomputed_dense_and_sparse(ties):
    X = RNG.integers(0, 6, (50, 2))
    matrix, expected = cdist(X, X), gk.knn_graph(X, 3, ties=ties)
    before = matrix.copy()
    for given in (matrix, gk.knn_graph(X, 20).distances):
        graph = gk.knn_graph(given, 3, metric="precomputed", ties=ties)
        pd.testing.assert_frame_equal(graph.to_edges(), expected.to_edges())
    assert_array_equal(matrix, before)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[120, 0], [0, 0]], {"metric": "great_circle"}, "latitude of 120"),
        ([[1, 2, 3], [0, 0, 0]], {"metric": "great_circle"}, "3 columns"),
        ([1, 2], {"metric": "euclidian"}, "'euclidian' is not known.*'euclidean'"),
        ([1, 2], {"metric": "minkowski", "p": -1}, "p=-1"),
        ([1, 2], {"p": 3}, "p=3 does not apply.*minkowski"),
        ([1, 2], {"metric_params": {"W": 1}}, "'W'.*takes 'w'"),
        ([1, 2], {"metric_params": {"w": [-1]}}, "holds -1"),
        ([1, 2], {"metric": "chebyshev", "metric_params": {"w": [10]}}, "holds 10.*multiply the columns"),
        (pd.DataFrame({"a": [1, 2]}), {"metric_params": {"w": pd.Series({"b": 1})}}, r"\['b'\].*\['a'\]"),
        (pd.DataFrame({"pickup_Lon": [1, 2], "lat": [1, 2]}), {"metric": "great_circle"}, "'pickup_Lon'.*latitude"),
        ([1, 2], {"metric": "mahalanobis", "metric_params": {"M": [[-1]]}}, "negative eigenvalue -1"),
        ([1, 2], {"metric": "mahalanobis", "metric_params": {"M": np.eye(2)}}, r"shape \(2, 2\)"),
        ([1, np.nan], {"metric": "cosine"}, "Row 1 has a gap.*KNNImputer"),
        ([[1, 1], [1, 2]], {"metric": "correlation"}, "gives nan"),
        ([[0, -1], [-1, 0]], {"metric": "precomputed"}, "hold -1"),
        ([[0, 1, 2], [1, 0, 2]], {"metric": "precomputed"}, "square"),
        (sparse.csr_array([[0, 1], [0, 0]]), {"metric": "precomputed"}, "Query 1 has fewer than k=1"),
        (sparse.eye_array(3), {"metric": "chebyshev"}, "sparse.*toarray"),
        (pd.DataFrame({"c": ["a", "b"]}), {"metric": "cosine"}, "'c' holds categories"),
    ],
)
def test_bad_input(X, options, message):
    with pytest.raises(ValueError, match=message):
        gk.knn_graph(X, 1, **options)


def test_labelled_parameters_are_matched_by_name():
    X = pd.DataFrame({"a": [0.0, 1, 0], "b": [0.0, 0, 2]})
    w = pd.Series({"b": 1, "a": 100})
    M = pd.DataFrame(np.diag(w), w.index, w.index)
    for options in ({"metric_params": {"w": w}}, {"metric": "mahalanobis", "metric_params": {"M": M}}):
        assert_allclose(gk.NeighborIndex(X, **options).query(X[:1], 3), [[[0, 2, 10]], [[0, 2, 1]]])
    matrix = pd.DataFrame([[0, 1, 5], [1, 0, 3], [5, 3, 0]], list("xyz"), list("xyz")).loc[list("zxy")]
    edges = gk.knn_graph(matrix, 1, metric="precomputed").to_edges()
    assert edges[["source", "target", "distance"]].to_numpy().tolist() == [["z", "y", 3], ["x", "y", 1], ["y", "x", 1]]


def test_equal_gower_distances_go_to_the_earlier_row():
    X = np.random.default_rng(0).integers(16, size=(600, 13))
    distances, indices = gk.NeighborIndex(X, metric="gower").query(None, 20)
    assert (np.diff(indices)[np.diff(distances) == 0] > 0).all()


@pytest.mark.parametrize("metric", ["se", "s", "seuclidean", "mahal", "mah"])
def test_fitted_metrics_do_not_depend_on_the_batch_under_any_spelling(metric):
    X = np.random.default_rng(0).random((50, 3))
    index = gk.NeighborIndex(X, metric=metric)
    assert_allclose(index.query(X[0] + 1, 2)[0], index.query(X + 1, 2)[0][:1])


@pytest.mark.parametrize("options", [{"scale": "zscore"}, {"scale": "minmax"}, {"metric": "gower"}])
def test_a_scaled_column_whose_differences_overflow_is_refused(options):
    X = np.array([[-1, 0], [1, 0], [1, 9], [-1, 3], [1, -9], [-1, 20.0]])
    with pytest.raises(ValueError, match="Column 0 runs from -1e.308.*divide"):
        gk.knn_graph(X * [1e308, 1], 2, **options)
    halved, plain = (gk.knn_graph(X * [unit, 1], 2, **options).distances.toarray() for unit in (5e307, 1))
    assert_allclose(halved, plain)
