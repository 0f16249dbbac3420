"""The sparse search: an inverted index adds up what a query shares with each row, and the rest is known."""

import math
from typing import Any

import numpy as np

from graphknn.runtime.compiler import helper, kernel
from graphknn.runtime.lanes import Array, Value, lowest_bit, vector_code
from graphknn.search.kernels.distance import cosine_from_sums
from graphknn.search.kernels.nearest import bound_slot, clear, deliver, empty_lists, offer
from graphknn.space.minkowski import SQUARE

WIDTH = 32  # rows tested at once
_cosine = vector_code(float)(cosine_from_sums)


@vector_code(int)
def _promising(shared: Array, slopes: Array, offsets: Array, start: Value, limit: Value) -> Value:
    """A bit for each row whose score, offset - slope * shared, is within the limit."""
    overlap, slope, offset = (array.get(start, width=WIDTH) for array in (shared, slopes, offsets))
    return (offset - slope * overlap <= limit).bits()


@helper
def _merge(queries: Any, i: int, points: Any, j: int, factors: Any, squared: bool) -> float:
    """Add the terms of two sparse rows by direct differences, column by column."""
    a, b, total = queries.indptr[i], points.indptr[j], 0.0
    a_stop, b_stop = queries.indptr[i + 1], points.indptr[j + 1]
    while a < a_stop or b < b_stop:
        mine = queries.indices[a] if a < a_stop else len(factors)
        theirs = points.indices[b] if b < b_stop else len(factors)
        gap = (queries.data[a] if mine <= theirs else 0.0) - (points.data[b] if theirs <= mine else 0.0)
        gap *= factors[min(mine, theirs)]
        total += gap * gap if squared else abs(gap)
        a += mine <= theirs
        b += theirs <= mine
    return total


@kernel
def search(
    index: Any, queries: Any, sizes: Any, error: float, first: int, own: bool, distances: Any, indices: Any
) -> None:
    """Search for the queries from `first` on. `error` is relative to the rows' sizes; at 0 the sums are exact."""
    k, count = distances.shape[1], len(index.sizes)
    (best, who), spare = empty_lists(1, k), empty_lists(2, k)
    shared = np.empty(len(index.slopes))
    rows, values, squared = index.columns.indices, index.columns.data, index.power == SQUARE
    for q in range(len(distances)):
        i, size = first + q, sizes[first + q]
        for j in range(len(shared)):
            shared[j] = 0.0
        clear(best, who, 0, k)
        for entry in range(queries.indptr[i], queries.indptr[i + 1]):
            column = queries.indices[entry]
            value = queries.data[entry] * index.factors[column]
            low, high = np.uint64(index.columns.indptr[column]), np.uint64(index.columns.indptr[column + 1])
            if squared:
                for at in range(low, high):
                    shared[np.uint32(rows[at])] += value * values[at]
            else:  # |a - b| = |a| + |b| - 2 min(|a|, |b|) for like signs, and |a| + |b| otherwise
                sign, value = math.copysign(1.0, value), abs(value)
                for at in range(low, high):
                    shared[np.uint32(rows[at])] += max(min(value, sign * values[at]), 0.0)
        limit = worst = np.inf
        for start in range(0, count, WIDTH):
            mask = _promising(shared, index.slopes, index.offsets, start, limit)
            while mask:
                j = start + lowest_bit(mask)
                mask &= mask - 1
                if j >= count or (own and j == i):
                    continue
                if index.cosine:
                    length = _cosine(shared[j], size, index.sizes[j])
                else:
                    length = size + index.sizes[j] - 2 * shared[j]
                    if error:
                        length = _merge(queries, i, index.rows, j, index.factors, squared)
                    length = math.sqrt(length) if squared else length
                if length >= worst:  # rows come in order, so a tie loses
                    continue
                offer(best, who, 0, k, length, j)
                worst = best[0, bound_slot(best, k)]
                if worst == np.inf:
                    continue
                if index.cosine:  # at exactly 1, only a row with a positive product is nearer
                    limit = -1e-300 if worst == 1 else (worst - 1 + error) * math.sqrt(size)
                else:
                    total = worst * worst if squared else worst
                    limit = total - size + (error * (total + size) if error else -0.5)
        deliver(best, who, 0, spare, distances, indices, q)
