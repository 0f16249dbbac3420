"""`NeighborIndex`: a table, ready to be asked for nearest rows."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphknn.search.searcher import Searcher
from graphknn.space import Columns
from graphknn.space.naming import metric_name
from graphknn.space.suiting import check_columns, in_column_order


class NeighborIndex:
    """The rows of a table, ready to be searched.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (n, d)
        The reference rows. A flat array is one column. A float32, float64 or uint8 array is used in place, so leave
        it unchanged while the index is in use.
    metric : str or callable
        "euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "mahalanobis", "great_circle" (latitude and
        longitude in degrees, distances in km), "gower", "precomputed", another name that scipy's `cdist` knows, or a
        function of two rows.
    p : float
        The exponent of "minkowski".
    metric_params : dict, optional
        ``{"w": weights}`` for the Minkowski family, ``{"M": matrix}`` for "mahalanobis", or keywords for `cdist`.
    scale : {None, "zscore", "minmax", "robust", "rank"}
        Fitted on X alone.
    recall : float, optional
        The share of the true neighbours that is enough. By default the search is exact.
    random_state : int
        Seeds the approximate search.
    n_jobs : int
        Threads; -1 uses every core. The result never depends on it.
    progress : {"auto", True, False}
        "auto" shows a bar on long work in a terminal or a notebook.

    Examples
    --------
    >>> NeighborIndex([0, 1, 3, 7]).query([2.5], k=2)
    (array([[0.5, 1.5]]), array([[2, 1]]))
    """

    def __init__(
        self,
        X: Any,
        *,
        metric: str | Callable[..., float] = "euclidean",
        p: float = 2,
        metric_params: dict | None = None,
        scale: str | None = None,
        recall: float | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = -1,
        progress: bool | str = "auto",
    ) -> None:
        if metric_name(metric) == "precomputed" and isinstance(X, pd.DataFrame) and set(X.index) == set(X.columns):
            X = X if X.index.equals(X.columns) else X[X.index]
        if isinstance(X, str | os.PathLike):
            raise TypeError(f"X is the text or path {X!r}; pass a table, such as graphknn.read_table(path).")
        self.columns, points = Columns.fit(X)
        check_columns(self.columns, metric, scale)
        self.searcher = Searcher(
            points,
            self.columns.categorical,
            metric=metric,
            p=p,
            metric_params=in_column_order(metric_params, self.columns.names),
            scale=scale,
            recall=recall,
            random_state=random_state,
            n_jobs=n_jobs,
            progress=progress,
        )

    def __len__(self) -> int:
        return len(self.searcher)

    def __repr__(self) -> str:
        return f"<NeighborIndex: {len(self):,} rows, {self.columns.width:,} columns, {self.searcher.metric.name}>"

    @property
    def recall(self) -> float | None:
        """The recall that the latest query showed on a sample: 1.0 if it was exact, None if none was asked for."""
        return self.searcher.measured_recall

    def query(self, Q: Any, k: int) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Return the distances to each query's k nearest rows, nearest first, and their positions in X.

        Equal distances go to the earlier row. With ``Q=None``, each row of X gets its k nearest other rows.
        """
        if isinstance(Q, np.ndarray) and Q.shape == (self.columns.width,):  # one row
            Q = Q[None]
        distances, indices = self.searcher.nearest(None if Q is None else self.columns.encode(Q), k)
        return distances, indices.astype(np.intp)
