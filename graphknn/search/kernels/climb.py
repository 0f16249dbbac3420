"""Improve lists of neighbours through the neighbours' own lists, by the distances between codes."""

from typing import Any

import numpy as np

from graphknn.runtime.compiler import kernel
from graphknn.runtime.lanes import I32, Array, Value, Variable, loop, prefetch_row, vector_code
from graphknn.search.kernels.distance import distance
from graphknn.search.kernels.nearest import BLOCK, NOBODY, bound_slot, clear, deliver, empty_lists, insert, offer
from graphknn.search.kernels.scan import COLS, pair_sums

AHEAD = 4  # rows that are on their way from memory


@vector_code(int)
def _product(codes: Array, i: Value, j: Value) -> Value:
    """The dot product of two rows of codes, which are padded to whole blocks."""
    total = Variable(i.constant(0, I32).spread(COLS // 2))
    for column in loop(0, codes.shape[1], COLS):
        one, other = (codes.get(row, column, width=COLS).to(I32) for row in (i, j))
        total.set(total.get() + pair_sums(one * other))
    return total.get().fold(Value.__add__).to(i.kind)


@kernel
def link_both_ways(gaps: Any, who: Any, links: Any, most: int) -> None:
    """Add to each row's links its list, and up to `most` rows that list it early. A line starts with its own end."""
    count, k = who.shape
    room, farthest = np.empty(count, np.int32), np.empty(count)
    for i in range(count):
        end, room[i], farthest[i] = links[i, 0], most, gaps[i, k - 1]
        for slot in range(k):
            links[i, end] = who[i, slot]
            end += who[i, slot] != NOBODY
        links[i, 0] = end
    for slot in range(k):
        for i in range(count):
            j = who[i, slot]
            if j != NOBODY and room[j] and gaps[i, slot] > farthest[j]:
                links[j, links[j, 0]] = i
                links[j, 0] += 1
                room[j] -= 1


@kernel
def climb(codes: Any, norms: Any, links: Any, members: Any, beam: int, found: Any) -> None:
    """For each member, follow the links of its `beam` nearest so far until all of those have been followed."""
    slots = (max(beam, found.shape[1]) + BLOCK - 1) // BLOCK * BLOCK
    best, near = np.empty((1, slots)), np.empty((1, slots), np.int32)
    marks, fresh = np.zeros(len(codes), np.uint16), np.empty(links.shape[1], np.int32)
    for m in range(len(members)):
        i, seen, followed = members[m], 2 * m + 1, 2 * m + 2
        clear(best, near, 0, 1)
        via = i
        while via != NOBODY:
            marks[via], count = followed, 0
            for at in range(1, links[via, 0]):
                j = np.uint32(links[via, np.uint64(at)])
                fresh[np.uint64(count)] = j
                count += marks[j] < seen
                marks[j] = max(marks[j], seen)
            for at in range(min(AHEAD, count)):
                prefetch_row(codes, fresh[at])
            for at in range(count):
                if at + AHEAD < count:
                    prefetch_row(codes, fresh[np.uint64(at + AHEAD)])
                j = np.uint32(fresh[np.uint64(at)])
                gap = float(max(np.int64(norms[i]) + norms[j] - _product(codes, i, j), 0))
                if gap <= best[0, -1]:
                    insert(best, near, 0, gap, j)
                    prefetch_row(links, j)
            via = NOBODY
            for slot in range(beam):
                if near[0, slot] == NOBODY or marks[np.uint32(near[0, slot])] != followed:
                    via = near[0, slot]
                    break
        for slot in range(found.shape[1]):
            found[m, slot] = near[0, slot]


@kernel
def measure(ruler: Any, queries: Any, lines: Any, points: Any, rows: Any, distances: Any, indices: Any) -> None:
    """Measure each line's rows, and write them, nearest first, to that line of the result."""
    k = distances.shape[1]
    (best, who), spare = empty_lists(1, k), empty_lists(2, k)
    for m in range(len(lines)):
        clear(best, who, 0, k)
        for slot in range(rows.shape[1]):
            prefetch_row(points, rows[m, min(slot + 1, rows.shape[1] - 1)] % len(points))
            if rows[m, slot] != NOBODY:
                length = distance(ruler, queries, lines[m], points, rows[m, slot])
                if length <= best[0, bound_slot(best, k)]:
                    offer(best, who, 0, k, length, rows[m, slot])
        deliver(best, who, 0, spare, distances, indices, lines[m])
