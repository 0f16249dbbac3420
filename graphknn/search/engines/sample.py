"""The exact neighbours of a random sample of the queries, against which an approximate search is judged."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SHORTFALL = 0.004  # the recall less three standard errors stays within this of the request


def sample_size(count: int) -> int:
    return min(max(count // 100, 1000), 2500)


class Sample(NamedTuple):
    lines: NDArray  # of the queries
    distances: NDArray
    indices: NDArray
    request: float

    def hits(self, distances: NDArray) -> NDArray[np.bool_]:
        """Which of the entries found for the sample are as near as a true neighbour."""
        return distances <= self.distances[:, -1:]

    def enough(self, hits: NDArray, margin: float = 0.0) -> bool:
        """Whether the hits show, beyond chance, that all the queries reach the requested recall."""
        recalls = hits.mean(axis=1)
        error = ((recalls.var() + 1 / len(recalls)) / len(recalls)) ** 0.5  # as if one more had found nothing
        return bool(recalls.mean() - max(3 * error - SHORTFALL, 0) >= self.request + margin)
