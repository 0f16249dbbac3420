"""The k nearest so far, as sorted lists: by distance, then by row. Every engine inserts through `offer`."""

from typing import Any

import numpy as np

from graphknn.runtime.compiler import kernel
from graphknn.search.kernels.lanes import I32, Array, Value, Variable, loop, vector_code, when

BLOCK = 8  # slots moved at once
NOBODY = 2**31 - 1


def empty_lists(count: int, k: int) -> tuple[Any, Any]:
    """Return the distances and rows of `count` empty lists, with room for k in whole blocks."""
    shape = (count, -(-k // BLOCK) * BLOCK)
    return np.full(shape, np.inf), np.full(shape, NOBODY, np.int32)


@vector_code(None)
def offer(best: Array, who: Array, row: Value, distance: Value, other: Value) -> None:
    """Insert `other` in list `row`, without a branch on the data unless the list is long."""
    other = other.to(I32)

    def behind(distances: Value, rows: Value) -> Value:
        return (distances > distance) | ((distances >= distance) & (rows > other))

    def block(start: Any) -> list[Value]:
        return [array.get(row, start, width=BLOCK) for array in (best, who)]

    def shift(start: Any, before: list[Value]) -> None:
        here = block(start)
        moved = [a.pick(range(BLOCK - 1, 2 * BLOCK - 1), b) for a, b in zip(before, here, strict=True)]
        displaced, follows = behind(*here), behind(*moved)
        for array, old, left, new in zip((best, who), here, moved, (distance, other), strict=True):
            array.set(row, start, to=follows.choose(left, displaced.choose(new, old)))

    slots = best.shape[1]
    first = Variable(row.constant(0))  # blocks before this slot stay as they are
    with when(slots > 4 * BLOCK):
        for start in loop(0, slots - BLOCK, BLOCK):
            first.set((best.get(row, start + (BLOCK - 1)) < distance).choose(start + BLOCK, first.get()))
    for back in loop(BLOCK, slots - first.get().max(BLOCK) + 1, BLOCK):
        shift(slots - back, block(slots - back - BLOCK))
    with when(first.get().equals(0)):
        shift(0, [value.constant(-1).spread(BLOCK) for value in (distance, other)])


@kernel
def sort_by_row(distances: Any, indices: Any) -> None:
    """Reorder each short list by row, in place. A row's place is the number of smaller rows."""
    k = indices.shape[1]
    lengths, rows = np.empty(k), np.empty(k + 16, np.int32)
    for slot in range(len(rows)):
        rows[slot] = NOBODY
    for i in range(len(indices)):
        for slot in range(k):
            lengths[slot], rows[slot] = distances[i, slot], indices[i, slot]
        for slot in range(k):
            place = _count_below(rows, k, rows[slot])
            distances[i, place], indices[i, place] = lengths[slot], rows[slot]


@vector_code(int)
def _count_below(rows: Array, count: Value, row: Value) -> Value:
    total = Variable(count.constant(0))
    for start in loop(0, count, 16):
        total.set(total.get() + (rows.get(start, width=16) < row.to(I32)).bits().call("ctpop"))
    return total.get()
