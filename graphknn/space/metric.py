"""What every fitted metric offers to the search."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknn.runtime import spans
from graphknn.space.columns import Points
from graphknn.space.scaling import Scaling

EPSILON = 2.0**-52
RUN = 128  # columns that NumPy adds in eight interleaved sums, before it would start halving


def row_sums(terms: NDArray) -> NDArray[np.float64]:
    """Add along the last axis in the one order that every engine uses, so that all agree to the last bit."""
    total = np.add.reduce(terms[..., :RUN], axis=-1)
    for start in range(RUN, terms.shape[-1], RUN):
        total += np.add.reduce(terms[..., start : start + RUN], axis=-1)
    return total


def sample_of(points: Points, size: int) -> Points:
    """At most `size` rows in a fixed random order."""
    count = points.shape[0]
    return points[np.random.default_rng(0).choice(count, min(size, count), replace=False)]


class Ruler(NamedTuple):
    """A dense metric as the kernels see it."""

    power: int  # SQUARE, ABSOLUTE, LARGEST or POWER
    mode: int  # PLAIN, SCALED or TABLE
    cosine: int
    p: float
    factors: NDArray[np.float64]  # multiply each column's differences
    caps: NDArray[np.float64]  # 1 for a category, otherwise infinite
    stretch: float  # the relative and the absolute rounding error of a distance between coordinates
    leeway: float


class Metric:
    """A distance whose parameters were fitted on the reference rows."""

    name: str
    scaling = Scaling()

    def prepare(self, points: Points) -> Points:
        """Check encoded rows, and put them in the form that the other methods take."""
        return self.scaling.warp(points)

    def reference(self, points: Points) -> Points:
        """Like `prepare`, for the reference rows."""
        return self.prepare(points)

    def as_queries(self, points: Points) -> Points:
        """Reference rows as queries."""
        return points

    def bracket(self, queries: Points, points: Points) -> tuple[NDArray, NDArray | None]:
        """Return bounds below and above on some increasing function of all the distances, or the distances and None."""
        raise NotImplementedError

    def measure(self, queries: Points, points: Points, index: NDArray) -> NDArray[np.float64]:
        """Return the distance from each query i to the rows points[index[i]]."""
        own, found = np.asarray(queries, np.float64)[:, None, :], np.empty(index.shape)
        with np.errstate(over="ignore", under="ignore", invalid="ignore", divide="ignore"):
            for lines in spans(len(index), 2**17 / (index.shape[1] * points.shape[1])):
                for part in spans(index.shape[1], 2**17 / points.shape[1]):
                    theirs = np.asarray(points.take(index[lines, part], axis=0), np.float64)
                    found[lines, part] = self._between(own[lines], theirs)
        return found

    def _between(self, queries: NDArray, points: NDArray) -> NDArray[np.float64]:
        """Distances from queries of shape (m, 1, d) to points of shape (m, c, d), which may be overwritten."""
        raise NotImplementedError

    def finish(self, distances: NDArray, queries: Points) -> NDArray[np.float64]:
        """Turn the search's distances into the user's, in place and keeping their order."""
        return distances

    def refuse_gaps(self, points: Any) -> None:
        if points.dtype.kind == "f" and np.isnan(points.min()):
            row, column = np.argwhere(np.isnan(points))[0]
            raise ValueError(
                f"Row {row} has a gap in column {column}, and metric={self.name!r} has no cost for one; fill it with "
                "KNNImputer, or use 'euclidean', 'manhattan', 'chebyshev', 'minkowski' or 'gower'."
            )
