"""Rows to their neighbour graph, as a step of a pipeline."""

from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from graphknn.estimators.base import NeighborsEstimator, check_mode


class KNNGraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NeighborsEstimator):
    """Turn rows into a sparse graph of their nearest fitted rows, for estimators that take `metric="precomputed"`.

    It stands in for scikit-learn's `KNeighborsTransformer`. As there, a fitted row is its own first neighbour, and
    `mode="distance"` stores `n_neighbors + 1` entries in a row to make up for that.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Store distances, zeros included, or ones.
    n_neighbors : int, default=5
    metric, p, metric_params, scale, recall, random_state, n_jobs, progress
        As in `knn_graph`.

    Examples
    --------
    >>> KNNGraphTransformer(n_neighbors=1).fit_transform([[0], [1], [3]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 2., 0.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        metric: Any = "euclidean",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        scale: str | None = None,
        recall: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        progress: bool | str = "auto",
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.scale = scale
        self.recall = recall
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of X."""
        check_mode(self.mode)
        index = self._index(X)
        self._searcher, self._n_features_out = index.searcher, len(index)
        self._keep_columns(index.columns, len(index))
        return self

    def transform(self, X: Any) -> Any:
        """Return a `csr_array`, rows of X × fitted rows, with each row's entries stored nearest first."""
        return self._receive(self._transform, X)

    def _transform(self, X: Any) -> csr_array:
        return self.kneighbors_graph(X, self._k() + (self.mode == "distance"), self.mode)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Return the graph of X among itself. Each row comes first in its own list, even among its duplicates."""
        others = self.fit(X)._k() - (self.mode != "distance")
        own = np.arange(self.n_samples_fit_)
        found = self.kneighbors(None, others) if others else np.empty((2, len(own), 0), dtype=np.intp)
        distances, indices = np.column_stack([np.zeros(len(own)), found[0]]), np.column_stack([own, found[1]])
        return self._as_graph(distances, indices, self.mode)
