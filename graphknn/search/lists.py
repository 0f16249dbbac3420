"""Operations on lists of neighbours: two arrays, distances and rows, with one line for each query."""

import numpy as np
from numpy.typing import NDArray

from graphknn.runtime import allocate

Lists = tuple[NDArray[np.float64], NDArray[np.integer]]


def blank(count: int, k: int) -> Lists:
    return allocate((count, k)), allocate((count, k), np.int32)


def gather(lists: Lists, order: NDArray) -> Lists:
    flat = order + np.arange(len(order))[:, None] * lists[0].shape[1]
    return lists[0].take(flat), lists[1].take(flat)


def nearest_first(distances: NDArray, indices: NDArray, k: int) -> Lists:
    """Keep the k nearest of each line, equal distances going to the earlier row."""
    return gather((distances, indices), np.lexsort((indices, distances), axis=1)[:, :k])


def without(lists: Lists, own: NDArray) -> Lists:
    """Drop each query's own row from its line, or the last entry where it is not there."""
    distances, indices = lists
    dropped = indices == own[:, None]
    dropped[:, -1] |= ~dropped.any(axis=1)
    return distances[~dropped].reshape(len(own), -1), indices[~dropped].reshape(len(own), -1)
