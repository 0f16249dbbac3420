"""What all the estimators share: reference rows, the door that queries come through, and the edges to neighbours."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from graphknn.graph import Edges, relative_weights
from graphknn.learning.sweep import Neighbors
from graphknn.masking import check_count
from graphknn.search import NeighborIndex, tie_shares
from graphknn.smoothing import Sources, neighbor_mean, vote
from graphknn.space.columns import Columns, Points, is_lazy

_SEARCH_OPTIONS = ("metric", "p", "metric_params", "scale", "recall", "random_state", "n_jobs", "progress")


class TableEstimator(BaseEstimator):
    """An estimator that keeps the rows it was fitted on, and reads queries as it read those."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        metric = getattr(self, "metric", None)
        tags.input_tags.pairwise = tags.input_tags.positive_only = isinstance(metric, str) and metric == "precomputed"
        tags.input_tags.allow_nan = not tags.input_tags.pairwise
        tags.input_tags.sparse = True
        return tags

    def _index(self, X: Any, **changed: Any) -> NeighborIndex:
        check_count(self.n_neighbors, "n_neighbors")
        refuse_flat(X)
        return NeighborIndex(X, **{name: getattr(self, name) for name in _SEARCH_OPTIONS} | changed)

    def _keep_columns(self, columns: Columns, count: int) -> None:
        self._columns, self.n_features_in_, self.n_samples_fit_ = columns, columns.width, count
        self.__dict__.pop("feature_names_in_", None)
        if columns.names is not None and all(isinstance(name, str) for name in columns.names):
            self.feature_names_in_ = columns.names.to_numpy(dtype=object)

    def _receive(self, method: Callable[[Any], Any], X: Any) -> Any:
        """Return `method(X)`. Every `predict`, `predict_proba` and `transform` comes through here."""
        self._require_fitted()
        if is_lazy(X):
            from graphknn.estimators.blockwise import by_block

            return by_block(self, method.__name__, X)
        return method(X)

    def _require_fitted(self) -> None:
        if "n_features_in_" not in vars(self):
            check_is_fitted(self, "n_features_in_")

    def _points(self, X: Any) -> Points:
        return self._columns.encode(X)


class NeighborsEstimator(TableEstimator):
    """An estimator that also lists neighbours."""

    _searcher: Any

    def _k(self) -> int:
        return check_count(self.n_neighbors, "n_neighbors")

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Return the distances to each query's nearest rows, and their positions: nearest first, ties to the earlier.

        With `X=None`, each fitted row gets its nearest other rows.
        """
        self._require_fitted()
        k = self._k() if n_neighbors is None else check_count(n_neighbors, "n_neighbors")
        require_rows(k, self.n_samples_fit_ - (X is None))
        distances, indices = self._searcher.nearest(None if X is None else self._points(X), k)
        indices = indices.astype(np.intp)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity") -> csr_array:
        """Return `kneighbors` as a sparse array, queries × fitted rows, of ones or (`mode="distance"`) of distances."""
        distances, indices = self.kneighbors(X, n_neighbors)
        return self._as_graph(distances, indices, check_mode(mode))

    def _as_graph(self, distances: NDArray, indices: NDArray, mode: str) -> csr_array:
        dtype = np.int32 if max(indices.size, self.n_samples_fit_) < 2**31 else np.int64
        indptr = np.arange(0, indices.size + 1, indices.shape[1], dtype=dtype)
        data = distances.ravel() if mode == "distance" else np.ones(indices.size)
        return csr_array((data, indices.ravel().astype(dtype), indptr), shape=(len(indices), self.n_samples_fit_))


def edges_to(lists: Neighbors, k: int, weights: Any, bandwidth: float | None) -> Edges:
    """Weigh each query's k nearest rows. Those tied at the k-th distance share the last places."""
    indptr, groups, distances, counts = lists
    share = None if counts.sum() == k * (len(indptr) - 1) else tie_shares(indptr, distances, counts, k)
    return Edges(indptr, groups, relative_weights(indptr, distances, weights, bandwidth, share), distances)


def estimate(edges: Edges, sources: Sources) -> tuple[Any, NDArray]:
    """Return the neighbour means, and what they predict: the same numbers, or the winning classes' codes."""
    means, reached = neighbor_mean(edges, sources)
    if not reached.all():
        raise ValueError(f"Every neighbour of query {reached.argmin()} has weight 0; use weights that stay positive.")
    return means, means if isinstance(sources.sums, np.ndarray) else vote(means, sources, edges)


def refuse_flat(X: Any) -> None:
    """Follow scikit-learn, where a flat array might be one row or one column."""
    if isinstance(X, np.ndarray) and X.ndim == 1 and not X.dtype.names:
        raise ValueError(f"X has shape {X.shape}. Reshape your data: X[:, None] is one column, and X[None] one row.")


def require_rows(k: int, count: float) -> None:
    """Raise if there are fewer than k rows to choose from."""
    if k > count:
        raise ValueError(f"n_neighbors={k} is more than the {count:g} sample(s) that can be neighbours; use fewer.")


def check_mode(mode: str) -> str:
    """Return a known kind of neighbour graph."""
    if mode not in ("connectivity", "distance"):
        raise ValueError(f"mode={mode!r} is not known; use 'connectivity' or 'distance'.")
    return mode
