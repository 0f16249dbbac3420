"""Distances that come from elsewhere: scipy's `cdist`, a callable, or a precomputed matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from graphknn.space.columns import Points
from graphknn.space.metric import Metric
from graphknn.space.scaling import Scaling


class Pairwise(Metric):
    """Any name that `cdist` knows, or a function of two rows."""

    def __init__(self, metric: str | Callable[..., float], points: NDArray, scaling: Scaling, params: dict) -> None:
        self.metric, self.scaling, self.params = metric, scaling, dict(params)
        self.name = metric if isinstance(metric, str) else getattr(metric, "__name__", "the callable")
        if metric == "seuclidean" and "V" not in params:  # cdist would take it from the queries too
            spread = self.prepare(points).var(axis=0, dtype=np.float64, ddof=len(points) > 1)
            self.params["V"] = np.where(spread > 0, spread, np.inf)

    def prepare(self, points: NDArray) -> NDArray:
        if isinstance(self.metric, str):
            self.refuse_gaps(points)
        points, scaling = np.asarray(self.scaling.warp(points), np.float64), self.scaling
        return points if scaling.factors is None else (points - scaling.center) * scaling.factors

    def bracket(self, queries: NDArray, points: NDArray) -> tuple[NDArray, None]:
        from scipy.spatial.distance import cdist

        with np.errstate(invalid="ignore", divide="ignore"):
            distances = cdist(queries, points, self.metric, **self.params)
        if not distances.min() > -1e-12:
            i, j = np.argwhere(~(distances > -1e-12))[0]
            rows = (np.array2string(row, threshold=8) for row in (queries[i], points[j]))
            raise ValueError(
                f"metric={self.name!r} gives {distances[i, j]} for the rows {' and '.join(rows)}; "
                "drop such rows, or use a metric that is defined and not negative for them."
            )
        return np.maximum(distances, 0, out=distances), None


class Precomputed(Metric):
    """A query is a row of distances, and a reference row is just its column number."""

    name = "precomputed"

    def __init__(self, matrix: Points) -> None:
        if matrix.shape[0] != matrix.shape[1]:
            raise ValueError(
                f"metric='precomputed' got a matrix of shape {matrix.shape}; pass a square one, "
                "with the distance between each pair of reference rows."
            )
        self.matrix = self.prepare(matrix)

    def prepare(self, points: Points) -> Points:
        values: Any = points.data if sparse.issparse(points) else points
        if values.size and not values.min() >= 0:
            raise ValueError(
                f"Negative values in data, or NaN: the precomputed distances hold {values.min()}; "
                "pass distances of 0 or more, not similarities."
            )
        return points

    def reference(self, points: Points) -> NDArray:
        return np.arange(points.shape[0], dtype=np.float64)[:, None]

    def as_queries(self, points: NDArray) -> Points:
        return self.matrix if len(points) == self.matrix.shape[0] else self.matrix[points[:, 0].astype(np.intp)]

    def bracket(self, queries: NDArray, points: NDArray) -> tuple[NDArray, None]:
        return queries[:, points[:, 0].astype(np.intp)].astype(np.float64, copy=False), None
