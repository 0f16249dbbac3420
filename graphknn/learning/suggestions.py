"""Which vertices to label next."""

import heapq

import numpy as np
from numpy.typing import NDArray

from graphknn.graph import Graph, per_row
from graphknn.smoothing.poisson import undirected

_CARRY = 0.7  # the share of its doubt that a label takes from a vertex whose only neighbour it is


def suggest(graph: Graph, doubt: NDArray, candidates: NDArray, count: int) -> tuple[NDArray, NDArray]:
    """Pick `count` of the candidates, and return them with their scores.

    `doubt` is each vertex's expected loss, 0 where it is observed. A label removes the vertex's own doubt, and part of
    each neighbour's, the more so the more of a surprise it may be. Picks are greedy, so that they do not crowd.
    """
    indptr, indices, weights, _ = undirected(graph).edges
    weights = weights / weights.max(initial=1e-300)
    strength = per_row(np.add, weights, indptr)
    influence = _CARRY * np.sqrt(weights / np.where(strength > 0, strength, 1)[indices])
    doubt = doubt.copy()
    surprise = doubt / doubt.max(initial=1e-300)
    gains = doubt + surprise * per_row(np.add, influence * doubt[indices], indptr)
    shortlist = candidates[np.argsort(-gains[candidates], kind="stable")[: 50 * count]]
    queue = list(zip((-gains[shortlist]).tolist(), shortlist.tolist(), strict=True))
    picks, scores = [], []
    while queue and len(picks) < count:
        _, vertex = heapq.heappop(queue)
        edges = slice(indptr[vertex], indptr[vertex + 1])
        gain = doubt[vertex] + surprise[vertex] * (influence[edges] * doubt[indices[edges]]).sum()
        if queue and gain < -queue[0][0]:  # gains only fall, so a stale one is an upper bound
            heapq.heappush(queue, (-gain, vertex))
            continue
        picks.append(vertex)
        scores.append(gain)
        doubt[vertex] = 0
        doubt[indices[edges]] *= 1 - influence[edges]
        surprise[indices[edges]] *= 1 - influence[edges]
    return np.array(picks, int), np.array(scores, float)
