"""Rows that tie at the k-th distance share what is left of k."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknn.graph import per_edge, per_row

TIE = 1e-12  # distances this close, relatively, are tied


class Reach(NamedTuple):
    """For each query, nearest first, the groups of identical rows out to the end of the tie at its k-th row."""

    indptr: NDArray
    groups: NDArray
    distances: NDArray


def beyond(distances: NDArray, kth: NDArray) -> NDArray[np.bool_]:
    """Whether distances lie past the tie at `kth`."""
    return distances > kth * (1 + TIE)


def _counted_before(indptr: NDArray, counts: NDArray) -> NDArray:
    running = np.concatenate([[0], np.cumsum(counts)])
    return running[:-1] - per_edge(running[indptr[:-1]], indptr)


def tie_shares(indptr: NDArray, distances: NDArray, counts: NDArray, k: float) -> NDArray[np.float64]:
    """Return each single row's share in lists sorted nearest first, whose entries stand for `counts` rows each.

    It is 1 before the tie at the k-th distance, a fraction within it and 0 beyond.

    >>> tie_shares(np.array([0, 4]), np.array([1.0, 2, 2, 3]), np.array([1, 1, 3, 1]), k=2)
    array([1.  , 0.25, 0.25, 0.  ])
    """
    needed = (_counted_before(indptr, counts) < k) & (counts > 0)
    kth = per_edge(per_row(np.maximum, np.where(needed, distances, 0), indptr), indptr)
    before = distances < kth * (1 - TIE)
    tied = ~before & ~beyond(distances, kth)
    left, sharing = k - per_row(np.add, counts * before, indptr), per_row(np.add, counts * tied, indptr)
    return before + tied * per_edge(np.minimum(left / np.where(sharing > 0, sharing, 1), 1), indptr)


def tie_blocks(indptr: NDArray, distances: NDArray, counts: NDArray) -> tuple[NDArray, NDArray]:
    """Return, for each entry, the rows before its run of tied distances and the rows in that run.

    This serves every k at once: a row's share is clip((k - before) / size, 0, 1).

    >>> tie_blocks(np.array([0, 4]), np.array([1.0, 2, 2, 3]), np.array([1, 1, 3, 1]))
    (array([0, 1, 1, 5]), array([1, 4, 4, 1]))
    """
    first = np.ones(len(distances) + 1, bool)
    first[1:-1] = beyond(distances[1:], distances[:-1])
    first[indptr] = True
    runs = np.flatnonzero(first)
    return per_edge(_counted_before(indptr, counts)[runs[:-1]], runs), per_edge(per_row(np.add, counts, runs), runs)
