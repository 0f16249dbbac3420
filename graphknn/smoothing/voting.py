"""The one vote, with its tie-breaking."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphknn.graph import Edges, per_edge, per_row, row_numbers
from graphknn.runtime import require_memory
from graphknn.smoothing.operator import Sources

TIE = 1e-12


def vote(
    scores: Any,
    sources: Sources,
    edges: Edges | None = None,
    frequency: NDArray | None = None,
    left_out: NDArray | None = None,
) -> NDArray:
    """Return the winning class of each row of `scores` (dense or CSR, rows summing to 1); −1 for a row of zeros.

    A tie goes to the class with the nearest neighbour, if `edges` has distances; then to the more frequent class
    (among `sources`, unless `frequency` is given); then to the first. `left_out` gives for each row a class of which
    one member does not count toward the frequencies.
    """
    if isinstance(scores, np.ndarray):
        best = scores.max(axis=1, keepdims=True)
        leading = (scores >= best - TIE) & (best > 0)
        rows, classes = leading.nonzero()
    else:
        best = per_edge(per_row(np.maximum, scores.data, scores.indptr), scores.indptr)
        leading = (scores.data >= best - TIE) & (best > 0)
        rows, classes = row_numbers(scores.indptr)[leading], scores.indices[leading]
    winners = np.full(scores.shape[0], -1)
    winners[rows] = classes
    if len(rows) > 1 and (rows[1:] == rows[:-1]).any():
        counts = np.bincount(rows)
        tied = np.flatnonzero(counts > 1)
        indptr = np.concatenate([[0], counts[tied].cumsum()])
        classes = classes[counts[rows] > 1]
        standing = np.ones(len(classes), bool)
        if edges is not None and edges.distances is not None:
            standing = _least(_nearest(edges.take(tied), sources, indptr, classes), standing, indptr)
        shares = (sources.frequency if frequency is None else frequency)[classes]
        if left_out is not None:
            shares = shares - (classes == per_edge(left_out[tied], indptr)) / sources.mass.sum()
        standing = _least(-1 - shares, standing, indptr)
        winners[tied] = per_row(np.minimum, np.where(standing, classes, scores.shape[1]), indptr)
    return winners


def _least(keys: NDArray, standing: NDArray, indptr: NDArray) -> NDArray:
    """Keep the candidates of each row whose key is, to within rounding, the least."""
    least = per_edge(per_row(np.minimum, np.where(standing, keys, np.inf), indptr), indptr)
    return standing & (keys <= least + TIE * np.abs(least))


def _nearest(edges: Edges, sources: Sources, indptr: NDArray, classes: NDArray) -> NDArray:
    """Return the distance from each row to the nearest neighbour of each of its candidate classes."""
    assert edges.distances is not None
    width = sources.sums.shape[1]
    places, held, masses = sources.ballots(edges.indices)
    keys = row_numbers(edges.indptr)[places].astype(np.int64) * width + held
    wanted = row_numbers(indptr) * width + classes
    order = wanted.argsort()
    found = order[np.searchsorted(wanted, keys, sorter=order).clip(max=len(order) - 1)]
    counts = (wanted[found] == keys) & (masses > 0) & (edges.weights[places] > 0)
    nearest = np.full(len(classes), np.inf)
    np.minimum.at(nearest, found[counts], edges.distances[places][counts])
    return nearest


def probabilities(scores: Any, winners: NDArray) -> NDArray:
    """Return the scores as a new dense array in which each winner is the argmax. A row without a winner is NaN."""
    rows, width = scores.shape
    require_memory(8 * rows * width, f"A table of {rows:,} × {width:,} probabilities", "ask for fewer rows at a time")
    dense = scores.copy() if isinstance(scores, np.ndarray) else scores.toarray()
    places = np.arange(rows), winners
    own = dense[places]
    dense[places] = -1
    dense[places] = np.maximum(own, np.nextafter(dense.max(axis=1), 2))
    dense[winners < 0] = np.nan
    return dense
