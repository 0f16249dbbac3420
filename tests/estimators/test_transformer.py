import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import DBSCAN
from sklearn.manifold import Isomap
from sklearn.neighbors import KNeighborsTransformer
from sklearn.pipeline import make_pipeline

from graphknn import KNNGraphTransformer

X, Q = np.split(np.random.default_rng(0).normal(size=(100, 3)), [80])


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("k", [1, 6])
def test_it_stands_in_for_scikit_learns(mode, k):
    ours, theirs = (model(mode=mode, n_neighbors=k) for model in (KNNGraphTransformer, KNeighborsTransformer))
    for first, second in [(ours.fit_transform(X), theirs.fit_transform(X)), (ours.transform(Q), theirs.transform(Q))]:
        assert_array_equal(first.indices, second.indices)
        assert_allclose(first.data, second.data)
    assert len(ours.get_feature_names_out()) == len(X)


def test_a_row_comes_first_among_its_duplicates():
    graph = KNNGraphTransformer(n_neighbors=1).fit_transform([4, 4, 4, 9])
    assert graph.indices.tolist() == [0, 1, 1, 0, 2, 0, 3, 0]
    assert graph.data.tolist() == [0, 0, 0, 0, 0, 0, 0, 5]


def test_it_feeds_estimators_that_take_a_graph():
    for model in (DBSCAN(0.6, metric="precomputed"), Isomap(metric="precomputed", eigen_solver="dense")):
        ours, theirs = (
            make_pipeline(step(n_neighbors=9), model) for step in (KNNGraphTransformer, KNeighborsTransformer)
        )
        method = "fit_predict" if isinstance(model, DBSCAN) else "fit_transform"
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-9)
