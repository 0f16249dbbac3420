"""The engine for memory-mapped rows that another engine would copy whole: it searches one block at a time."""

import mmap
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphknn.runtime import spans
from graphknn.search.job import Job
from graphknn.search.lists import Lists, blank, nearest_first, without

CELLS = 2**21  # a smaller array costs less to copy than to search in blocks


def is_large_map(array: Any) -> bool:
    """Whether an array is a large view of a memory-mapped file."""
    size = array.size
    while isinstance(array, np.ndarray):
        array = array.base
    return size > CELLS and isinstance(array, mmap.mmap)


class Blocks:
    def __init__(self, points: NDArray, engine_for: Callable[[NDArray], Any]) -> None:
        self.points, self.engine_for = points, engine_for

    def search(self, queries: NDArray | None, k: int, job: Job) -> Lists:
        rows, depth = (self.points, k + 1) if queries is None else (queries, k)
        distances, indices = blank(len(rows), depth)
        distances[:], indices[:] = np.inf, len(self.points)
        blocks = spans(len(self.points), min(len(self.points) / 8, 16 * CELLS / self.points.shape[1]) + 1)
        parts = spans(len(rows), CELLS / (4 * depth + self.points.shape[1]))
        for block in blocks:
            engine = self.engine_for(np.array(self.points[block]))
            for part in parts:
                share = job.part(1 / (len(blocks) * len(parts)))
                near, who = engine.search(rows[part], min(depth, block.stop - block.start), share)
                lines = np.flatnonzero(near[:, 0] <= distances[part, -1])
                near, who, lines = near[lines], who[lines] + block.start, lines + part.start
                merged = np.hstack([distances[lines], near]), np.hstack([indices[lines], who])
                distances[lines], indices[lines] = nearest_first(*merged, depth)
        return without((distances, indices), np.arange(len(rows))) if queries is None else (distances, indices)
