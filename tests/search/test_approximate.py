import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphknn as gk
from tests.search.oracle import awkward, with_engine


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    return np.tanh(rng.normal(size=(30_000, 9)) @ rng.normal(size=(9, 128)) / 3).astype(np.float32)


def recall_of(found, exact):
    return (found[:, :, None] == exact[:, None, :]).any(axis=2).mean()


@pytest.mark.parametrize(("metric", "recall"), [("euclidean", 0.9), ("euclidean", 0.99), ("cosine", 0.95)])
def test_the_recall_holds_and_is_reported(X, metric, recall):
    graph = gk.knn_graph(X, 10, metric=metric, recall=recall)
    found, exact = graph.weights.indices.reshape(-1, 10), gk.NeighborIndex(X, metric=metric).query(None, 10)[1]
    assert recall - 0.005 <= recall_of(found, exact) < 1
    assert graph.recall == pytest.approx(recall_of(found, exact), abs=0.01)
    assert (np.diff(found) > 0).all()
    assert (found != np.arange(len(X))[:, None]).all()


def test_distances_are_exact_and_threads_do_not_matter(X):
    one, other = (gk.knn_graph(X, 5, recall=0.9, random_state=3, n_jobs=n).distances for n in (1, 7))
    assert_array_equal(one.indices, other.indices)
    gaps = X[one.indices.reshape(-1, 5)[:999]].astype(float) - X[:999, None]
    assert_allclose(one.data.reshape(-1, 5)[:999], np.linalg.norm(gaps, axis=2), rtol=1e-14)


def test_outside_queries_are_calibrated_on_themselves(X):
    Q = X[:7000] * 0.6 + np.random.default_rng(1).normal(0, 0.3, (7000, 128)).astype(np.float32)
    assert recall_of(with_engine("cells", X, Q, 8, recall=0.9)[1], gk.NeighborIndex(X).query(Q, 8)[1]) >= 0.895


def test_every_row_is_filled_when_k_exceeds_the_cells(X):
    indices = np.sort(with_engine("cells", X[:7000], None, 150, recall=0.2)[1])
    assert (np.diff(indices) > 0).all()
    assert indices.max() < 7000


@pytest.fixture
def climbs(monkeypatch):
    """Make every whole graph climb, and list the beams that were tried."""
    from graphknn.search.engines import cells, links

    beams, climb = [], links.Links.climb
    monkeypatch.setattr(cells, "CLIMB", 0)
    monkeypatch.setattr(links.Links, "climb", lambda self, *given: beams.append(given[-1]) or climb(self, *given))
    return beams


@pytest.mark.parametrize(("recall", "k"), [(0.9, 1), (0.99, 10), (0.95, 40)])
def test_a_climb_reaches_the_recall_on_any_threads(X, climbs, recall, k):
    rows = X[:9000, :100]
    one, other = (with_engine("cells", rows, None, k, recall=recall, n_jobs=n) for n in (1, 7))
    assert climbs
    assert_array_equal(one, other)
    assert recall_of(one[1], gk.NeighborIndex(rows).query(None, k)[1]) >= recall - 0.005
    assert (np.diff(np.sort(np.column_stack([one[1], np.arange(9000)]))) > 0).all()
    assert_allclose(one[0][:500], np.linalg.norm(rows[one[1][:500]].astype(float) - rows[:500, None], axis=2))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("kind", ["outlier", "far clusters", "cauchy", "close and ordinary", "grid", "half identical"])
def test_the_recall_holds_where_the_codes_mislead(climbs, kind, metric):
    rows = awkward(kind, 4000, 12)
    distances, indices = with_engine("cells", rows, None, 8, recall=0.95, metric=metric)
    assert (distances <= gk.NeighborIndex(rows, metric=metric).query(None, 8)[0][:, -1:]).mean() >= 0.945
    assert (np.diff(np.sort(np.column_stack([indices, np.arange(4000)]))) > 0).all()


def test_a_mapped_metric_reports_the_recall_of_all_the_rows(X):
    rows, options = X.copy(), {"metric": "mahalanobis", "metric_params": {"M": np.eye(128)}}
    rows[:200] = rows[200:400]  # ties, which are searched again
    assert 0.8 <= gk.knn_graph(rows, 10, recall=0.8, **options).recall < 0.95


def test_estimators_and_shared_ties_take_a_recall(X):
    graph = gk.knn_graph(X, 10, ties="share", recall=0.9)
    assert 0.9 <= graph.recall < 1
    assert_allclose(graph.weights.sum(axis=1), 10)
    models, Q = [gk.KNNRegressor(10, recall=recall).fit(X, X[:, 0]) for recall in (0.9, None)], X[:15_000] * 0.9
    assert 0.895 <= recall_of(*(model.kneighbors(Q, return_distance=False) for model in models)) < 1
    assert 0.2 < np.mean(models[0].predict(Q) == models[1].predict(Q)) < 1  # those that found all ten


def test_small_input_stays_exact():
    assert gk.knn_graph([0, 1, 3, 7], 2, recall=0.5).recall == 1
    assert gk.knn_graph([0, 1, 3, 7], 2).recall is None
