r"""Which vertices to label next.

Take the values for a Gaussian field whose covariance, given the observed ones, is C = (D/α + δ − W)⁻¹. A label at v
then lowers the variance of the sum of all the values by (C 1)ᵥ² / Cᵥᵥ. That favours the centres of large regions
without a label. The vertices that are merely uncertain lie on borders, and their labels mislead their neighbours; so
doubt counts only as the labels grow dense, and each can settle little more than its own vertex.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.graph import Graph, per_edge, per_row
from graphknn.learning.terrain import make_view
from graphknn.smoothing.connectivity import undirected

_ALPHA, _DELTA = 0.98, 0.1
_CIRCLE = 10  # a vertex with more neighbours is tied to each of them less, since a hub speaks for no one region
_ROUNDS, _STEPS = 25, 8


def suggest(graph: Graph, doubt: NDArray, missing: NDArray, count: int) -> tuple[NDArray, NDArray]:
    """Pick `count` of the `missing` vertices, a few at a time so that they do not crowd; also return their scores.

    `doubt` is each vertex's expected loss, between 0 and 1.
    """
    view = make_view(undirected(graph).edges, len(graph), symmetric=True)
    ties, loose = view.steps.astype(float), _CIRCLE / np.maximum(view.links[:, 0], _CIRCLE)
    ties.data *= per_edge(view.strength[:, 0] * loose, ties.indptr) * loose[ties.indices]
    diagonal, squared = ties.sum(axis=1) / _ALPHA + _DELTA, ties.power(2)
    worth = doubt ** min(1, 3 * (1 - missing.mean()))
    free, count = missing.copy(), min(count, int(missing.sum()))
    reach, picks, scores = worth / diagonal, [np.zeros(0, int)], [np.zeros(0)]
    for batch in np.array_split(np.arange(count), min(count, _ROUNDS)) if count else ():
        for _ in range(_STEPS):
            reach = (worth + ties @ reach) / diagonal * free
        gains = worth * reach**2 * _precision(squared, diagonal, free)
        gains *= 1 - 1e-9 * np.arange(len(gains)) / len(gains)  # of equals, the first
        peaks = free & (gains >= per_row(np.maximum, gains[ties.indices], ties.indptr))
        rows = np.flatnonzero(peaks if peaks.sum() >= len(batch) else free)
        best = rows[np.lexsort((-gains[rows], ~peaks[rows]))[: len(batch)]]
        free[best] = False
        picks.append(best)
        scores.append(gains[best])
    return np.concatenate(picks), np.minimum.accumulate(np.concatenate(scores))


def _precision(squared: csr_array, diagonal: NDArray, free: NDArray) -> NDArray:
    """Approximate 1 / Cᵥᵥ by taking the two steps around each vertex for a tree."""
    slack = free / diagonal
    others = (diagonal - squared @ slack)[squared.indices] + squared.data * per_edge(slack, squared.indptr)
    return diagonal - per_row(np.add, squared.data * free[squared.indices] / others, squared.indptr)
