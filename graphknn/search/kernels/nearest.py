"""The k nearest so far, by distance and then by row. Every engine keeps them through `offer` and `deliver`.

A short list stays sorted. A long one collects offers unsorted, is trimmed when full, and is sorted on delivery; a
last block holds its bound and its length. Either way `best[row, bound_slot(k)]` is at least the k-th distance.
"""

from typing import Any

import numpy as np

from graphknn.runtime.compiler import helper, kernel
from graphknn.runtime.lanes import F64, I32, I64, Array, Value, Variable, loop, vector_code

BLOCK = 8  # slots moved at once
SHORT = 40
NOBODY = 2**31 - 1


@kernel
def empty_lists(count: int, k: int) -> tuple[Any, Any]:
    """Return the distances and rows of `count` empty lists."""
    slots = ((k if k <= SHORT else k + k // 2 + BLOCK) + BLOCK - 1) // BLOCK * BLOCK
    best, who = np.empty((count, slots)), np.empty((count, slots), np.int32)
    for row in range(count):
        clear(best, who, row, k)
    return best, who


@helper
def clear(best: Any, who: Any, row: int, k: int) -> None:
    for slot in range(best.shape[1]):
        best[np.uint64(row), slot], who[np.uint64(row), slot] = np.inf, NOBODY
    if k > SHORT:
        who[row, -1] = 0


@helper
def bound_slot(best: Any, k: int) -> int:
    return np.uint64(k - 1 if k <= SHORT else best.shape[1] - 1)  # type: ignore[return-value]


def _behind(distances: Value, rows: Value, distance: Value, row: Value) -> Value:
    return (distances > distance) | ((distances >= distance) & (rows > row))


@vector_code(None)
def insert(best: Array, who: Array, row: Value, distance: Value, other: Value) -> None:
    """Insert in a sorted list, with no branch on the data."""
    other = other.to(I32)

    def block(start: Any) -> list[Value]:
        return [array.get(row, start, width=BLOCK) for array in (best, who)]

    def shift(start: Any, before: list[Value]) -> None:
        here = block(start)
        moved = [a.pick(range(BLOCK - 1, 2 * BLOCK - 1), b) for a, b in zip(before, here, strict=True)]
        displaced, follows = (_behind(part[0], part[1], distance, other) for part in (here, moved))
        for array, old, left, new in zip((best, who), here, moved, (distance, other), strict=True):
            array.set(row, start, to=follows.choose(left, displaced.choose(new, old)))

    slots = best.shape[1]
    for back in loop(BLOCK, slots, BLOCK):
        shift(slots - back, block(slots - back - BLOCK))
    shift(0, [value.constant(-1).spread(BLOCK) for value in (distance, other)])


@vector_code(int)
def _rank(best: Array, who: Array, row: Value, start: Value, stop: Value, distance: Value, other: Value) -> Value:
    """How many entries come before the given one, in the blocks from `start` that reach `stop`."""
    total, other = Variable(stop.constant(0)), other.to(I32)
    for slot in loop(start, stop, BLOCK):
        before = _behind(distance, other, best.get(row, slot, width=BLOCK), who.get(row, slot, width=BLOCK))
        total.set(total.get() + before.bits().call("ctpop"))
    return total.get()


@helper
def _trim(best: Any, who: Any, row: int, k: int) -> None:
    """Cut a long list down to k entries, or a few more, and lower its bound."""
    length, low, high, last = who[row, -1], 0.0, best[row, -1], NOBODY
    if high == np.inf:
        high = 0.0
        for slot in range(length):
            high = max(high, best[row, slot])
    kept = length
    for _ in range(12):
        if kept <= k + k // 16:
            break
        middle = (low + high) / 2
        count = _rank(best, who, row, 0, length, middle, NOBODY)
        if count < k:
            low = middle
        else:
            high, kept = middle, count
    if kept > k + k // 4:  # a large tie: find the k-th entry itself
        for slot in range(length):
            if (
                low <= best[row, slot] <= high
                and _rank(best, who, row, 0, length, best[row, slot], who[row, slot]) == k - 1
            ):
                high, last = best[row, slot], who[row, slot]
                break
    kept = 0
    for slot in range(length):
        distance, other = best[row, slot], who[row, slot]
        best[row, np.uint64(kept)], who[row, np.uint64(kept)] = distance, other
        kept += (distance < high) | ((distance == high) & (other <= last))
    for slot in range(kept, length):
        best[row, np.uint64(slot)], who[row, np.uint64(slot)] = np.inf, NOBODY
    best[row, -1], who[row, -1] = high, kept


@helper
def offer(best: Any, who: Any, row: int, k: int, distance: float, other: int) -> None:
    if k <= SHORT:
        insert(best, who, row, distance, other)
        return
    line, end = np.uint64(row), np.uint64(best.shape[1] - 1)
    length = who[line, end]
    best[line, np.uint64(length)], who[line, np.uint64(length)] = distance, other
    who[line, end] = length + 1
    if length + 1 == k or length + 1 == best.shape[1] - BLOCK:
        _trim(best, who, row, k)


@helper
def _deliver_long(best: Any, who: Any, row: int, spare: Any, distances: Any, indices: Any) -> None:
    """Deal the entries into bins by distance, then rank each within its bin."""
    k, (dealt, rows) = len(distances), spare
    if who[row, -1] < k:
        for slot in range(k):
            distances[slot], indices[slot] = np.inf, NOBODY
        return
    _trim(best, who, row, k)
    length, high, ends = who[row, -1], best[row, -1], rows[1]
    low = high
    for slot in range(length):
        low = min(low, best[row, slot])
    scale = (k - 1) / (high - low)
    for slot in range(k + 1):
        ends[slot] = 0
    for slot in range(length):
        ends[_bin(best[row, slot], low, scale, k) + 1] += 1
    for slot in range(k):
        ends[slot + 1] += ends[slot]
    for slot in range(length):
        place = np.uint64(_bin(best[row, slot], low, scale, k))
        dealt[0, np.uint64(ends[place])], rows[0, np.uint64(ends[place])] = best[row, slot], who[row, slot]
        ends[place] += 1
    for slot in range(length, length + BLOCK):
        dealt[0, slot], rows[0, slot] = np.inf, NOBODY
    for slot in range(length):
        distance, other = dealt[0, slot], rows[0, slot]
        place = _bin(distance, low, scale, k)
        start = ends[np.uint64(max(place - 1, 0))] * (place > 0)
        rank = np.uint64(start + _rank(dealt, rows, 0, start, ends[np.uint64(place)], distance, other))
        if rank < k:
            distances[rank], indices[rank] = distance, other


@vector_code(int)
def _bin(distance: Value, low: Value, scale: Value, k: Value) -> Value:
    return ((distance - low) * scale).max(0).min((k - 1).to(F64)).to(I64)


@helper
def deliver(best: Any, who: Any, row: int, spare: Any, distances: Any, indices: Any, line: int) -> None:
    """Write a list's k nearest, in order, to a line of the result. `spare` is two lists to work in."""
    k, source, target = distances.shape[1], np.uint64(row), np.uint64(line)
    if k > SHORT:
        _deliver_long(best, who, row, spare, distances[target], indices[target])
    else:
        for slot in range(k):
            distances[target, slot], indices[target, slot] = best[source, slot], who[source, slot]


@kernel
def deliver_all(best: Any, who: Any, rows: Any, distances: Any, indices: Any, lines: Any) -> None:
    spare = empty_lists(2, distances.shape[1])
    for i in range(len(rows)):
        deliver(best, who, rows[i], spare, distances, indices, lines[i])


@vector_code(int)
def _count_below(rows: Array, line: Value, count: Value, row: Value) -> Value:
    total = Variable(count.constant(0))
    for start in loop(0, count, 16):
        total.set(total.get() + (rows.get(line, start, width=16) < row.to(I32)).bits().call("ctpop"))
    return total.get()


@kernel
def sort_by_row(distances: Any, indices: Any) -> None:
    """Reorder each line of a result by row, in place. A row's place is the number of smaller rows."""
    k, batch = indices.shape[1], 16  # copying a batch first keeps the vector loads from waiting on the stores
    lengths, rows = np.empty((batch, k)), np.empty((batch, k + 16), np.int32)
    for line in range(batch):
        for slot in range(k + 16):
            rows[line, slot] = NOBODY
    for first in range(0, len(indices), batch):
        count = min(batch, len(indices) - first)
        for line in range(count):
            for slot in range(k):
                i = np.uint64(first + line)
                lengths[line, slot], rows[line, slot] = distances[i, slot], indices[i, slot]
        for line in range(count):
            for slot in range(k):
                i, place = np.uint64(first + line), np.uint64(_count_below(rows, line, k, rows[line, slot]))
                distances[i, place], indices[i, place] = lengths[line, slot], rows[line, slot]
