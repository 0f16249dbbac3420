"""Gaps in a table, filled from the nearest rows that have the cell."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from graphknn.estimators.base import TableEstimator, edges_to, estimate
from graphknn.estimators.cells import Cells
from graphknn.graph import check_weights
from graphknn.learning.completion import CompletedRows
from graphknn.learning.held_out import DeepSearch, sources_of
from graphknn.search.copies import Copies
from graphknn.space.columns import as_table, in_memory
from graphknn.space.naming import POWERS, metric_name

_ENTRIES = 2_000_000  # neighbours in one search


class KNNImputer(OneToOneFeatureMixin, TransformerMixin, TableEstimator):
    """Fill each gap from the K nearest fitted rows that have that cell: by their mean, or for categories their vote.

    Rows are compared on the columns that the row with the gap has. Where a fitted row lacks one of those, it is
    charged the expected difference, so that a row with little in it is no one's twin. Under the Euclidean metric,
    that expectation takes the row's other numbers into account. Rows tied at the K-th distance share the last places,
    and a column with fewer than K values uses them all.

    Once fitted on a DataFrame, it returns one for one, with its index and dtypes; but whole numbers with gaps become
    floats, unless they are too large for one.

    Parameters
    ----------
    n_neighbors : int, default=5
    weights, bandwidth
        As in `KNNClassifier`.
    scale : {"zscore", "minmax", "robust", "rank", None}, default="zscore"
        Applies to the distances only. The values keep their units. "gower" has a scale of its own, and ignores this.
    metric : {"euclidean", "manhattan", "chebyshev", "minkowski", "gower"}, default="euclidean"
    p, metric_params, recall, random_state, n_jobs, progress
        As in `knn_graph`.

    Examples
    --------
    >>> people = pd.DataFrame({"cm": [120, 124, 180, 184, None], "school": ["yes", None, "no", "no", "no"]})
    >>> KNNImputer(1).fit_transform(people)
          cm school
    0  120.0    yes
    1  124.0    yes
    2  180.0     no
    3  184.0     no
    4  182.0     no
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        bandwidth: float | None = None,
        metric: Any = "euclidean",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        scale: str | None = "zscore",
        recall: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        progress: bool | str = "auto",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.bandwidth = bandwidth
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.scale = scale
        self.recall = recall
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of X, which may have gaps themselves."""
        check_weights(self.weights, self.bandwidth)
        X = in_memory(X)
        _refuse_sparse(X)
        metric = metric_name("euclidean" if self.metric == "nan_euclidean" else self.metric)  # scikit-learn's name
        if metric not in POWERS:
            raise ValueError(f"metric={metric!r} has no cost for a gap; use one of {', '.join(map(repr, POWERS))}.")
        index = self._index(X, metric=metric, scale=None if metric == "gower" else self.scale)
        columns, table = index.columns, index.columns.align(X)
        points = columns.encode(table)
        if isinstance(table, pd.DataFrame) and set(table.dtypes) == {np.dtype(float)}:
            table = points  # whose cells are quicker to reach
        self._cells = [Cells.of(columns, at, table, points[:, at]) for at in range(columns.width)]
        self._all_numbers = not columns.kinds and all(cells.attribute.kind == "number" for cells in self._cells)
        self._rows = CompletedRows(index.searcher, columns.categorical)
        self._sources = [sources_of(cells.attribute, self._rows.searcher.copies) for cells in self._cells]
        self._keep_columns(columns, len(index))
        return self

    def transform(self, X: Any) -> Any:
        """Return a copy of X without gaps, its columns in the fitted order."""
        return self._receive(self._transform, X)

    def _transform(self, X: Any) -> Any:
        _refuse_sparse(X)
        given, names = as_table(X)
        table = self._columns.align(X if names is None else given)
        if names is not None and len(names) > table.shape[1]:
            name = names[~names.isin(table.columns)].tolist()[0]
            raise ValueError(f"Column {name!r} was not there when the imputer was fitted; leave it out, or fit again.")
        points = self._columns.encode(table)
        gaps = np.isnan(points)
        estimates = self._estimates(points, gaps)
        if isinstance(table, np.ndarray) and not self._columns.kinds:
            return np.where(gaps, estimates, points).astype(np.result_type(points, np.float32), copy=False)
        named = self._columns.names is not None and names is not None
        if named and self._all_numbers and set(table.dtypes) == {np.dtype(float)}:
            return pd.DataFrame(np.where(gaps, estimates, points), table.index, table.columns, copy=False)
        frame = pd.DataFrame(table).copy()
        for at in np.flatnonzero(gaps.any(axis=0)).tolist():
            frame.isetitem(at, self._cells[at].fill(frame.iloc[:, at], gaps[:, at], estimates[gaps[:, at], at]))
        return frame if isinstance(X, pd.Series) or named else frame.to_numpy()

    def _estimates(self, points: NDArray, gaps: NDArray) -> NDArray:
        """Return numbers, or the codes of classes, at the gaps. One search serves all of a row's gaps."""
        rows = np.flatnonzero(gaps.any(axis=1))
        back, _, first = Copies.of(points[rows])
        found = np.zeros((len(first), points.shape[1]))
        start, size = 0, max(_ENTRIES // self.n_samples_fit_, 64)
        while start < len(first):  # a row that has only categories can tie with most others, so begin with few
            entries = self._search(points[rows[first[start : start + size]]], found[start : start + size])
            start, size = start + size, max(min(16 * size, size * _ENTRIES // entries), 1)
        estimates = np.zeros(points.shape)
        estimates[rows] = found[back]
        return estimates

    def _search(self, queries: NDArray, found: NDArray) -> int:
        """Write the estimates of the queries' gaps into `found`. Return the number of neighbours that it took."""
        lacking = np.isnan(queries)
        wanted = np.flatnonzero(lacking.any(axis=0))
        donors = [self._sources[at].mass.sum() for at in wanted]
        shares = np.divide(donors, self.n_samples_fit_)
        spare = int(np.log2(lacking.sum() / len(queries)))  # each of a row's gaps is a chance to run out of donors
        search = DeepSearch(self._rows.searcher, self._rows.as_queries(queries), self.n_neighbors + spare, shares)
        entries = 0 if search.reach is None else len(search.reach.groups)
        for at, count in zip(wanted, donors, strict=True):
            asked, sources, k = np.flatnonzero(lacking[:, at]), self._sources[at], int(min(self.n_neighbors, count))
            edges = edges_to(search.lists(asked, sources.mass, k), k, self.weights, self.bandwidth)
            found[asked, at], entries = estimate(edges, sources)[1].ravel(), max(entries, len(edges.indices))
        return entries


def _refuse_sparse(X: Any) -> None:
    if sparse.issparse(X):
        raise TypeError("A sparse matrix has zeros, not gaps; pass a dense array or a DataFrame, with NaN for a gap.")
