"""The cosine distance: half the squared Euclidean distance between unit vectors, and 1 from a zero vector."""

import numpy as np
from numpy.typing import NDArray

from graphknn.runtime import spans
from graphknn.space.metric import EPSILON, Metric, Ruler, row_sums
from graphknn.space.minkowski import PLAIN, SQUARE
from graphknn.space.scaling import Scaling

CLOSE = 1e-3  # below this, 1 - cos has cancelled, and the unit vectors are subtracted instead
PARALLEL = 1e-30  # below this, only the rounding of the unit vectors is left


def from_sums(dot: NDArray, first: NDArray, second: NDArray) -> NDArray[np.float64]:
    """The cosine distance, given the dot products and the two squared lengths."""
    lengths = np.sqrt(first * second)
    return np.clip(1 - dot / np.where(lengths > 0, lengths, np.inf), 0, 2)


def taming(largest: NDArray) -> NDArray | None:
    """Exponents of two that bring extreme rows near 1, which changes no angle; None if no row needs one."""
    extreme = (largest > 1e65) | ((largest < 1e-65) & (largest > 0))
    return np.where(extreme, -np.frexp(largest)[1], 0) if extreme.any() else None


class Cosine(Metric):
    """Computed from the rows as they are, so that equal angles between whole-number rows stay tied."""

    name = "cosine"

    def __init__(self, width: int, scaling: Scaling) -> None:
        self.scaling, error = scaling, 2 * (width + 8) * EPSILON
        self.ruler = Ruler(SQUARE, PLAIN, 1, 2.0, np.ones(width), np.full(width, np.inf), 1 + error / CLOSE, error)

    def prepare(self, points: NDArray) -> NDArray:
        self.refuse_gaps(points)
        if self.scaling.factors is not None and self.scaling.center is not None:
            points = np.asarray(self.scaling.warp(points), np.float64) - self.scaling.center
            points *= self.scaling.factors
        if points.dtype == np.float64:
            largest = np.concatenate([np.abs(points[part]).max(axis=1) for part in spans(len(points), 1024)])
            if (exponents := taming(largest)) is not None:
                return np.ldexp(points, exponents[:, None])
        return points

    def ruler_for(self, queries: NDArray | None) -> Ruler:
        return self.ruler

    def coordinates(self, points: NDArray) -> NDArray[np.float64]:
        """Unit vectors. A zero row stays at the origin, which is nearer to all the others than it truly is."""
        units = np.array(points, np.float64)
        lengths = np.sqrt(np.einsum("ij,ij->i", units, units))
        units *= 1 / np.where(lengths > 0, lengths, 1)[:, None]
        return units

    def _between(self, queries: NDArray, points: NDArray) -> NDArray[np.float64]:
        first, second = row_sums(queries * queries), row_sums(points * points)
        result = from_sums(row_sums(queries * points), first, second)
        if (close := result < CLOSE).any():
            own = (queries * (1 / np.sqrt(first))[..., None])[close.nonzero()[0], 0]
            half = row_sums(np.square(own - points[close] * (1 / np.sqrt(second[close]))[:, None])) * 0.5
            result[close] = np.where(half > PARALLEL, half, 0)
        return result

    def bracket(self, queries: NDArray, points: NDArray) -> tuple[NDArray, NDArray]:
        away = -self.coordinates(queries)
        parts = spans(len(points), 2**18 / points.shape[1])
        opposed = np.hstack([away @ self.coordinates(points[part]).T for part in parts])
        return opposed, opposed + 4 * self.ruler.leeway
