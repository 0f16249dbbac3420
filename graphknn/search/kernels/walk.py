"""The kd-tree search: up to 32 queries walk the tree together, and meet a leaf's 32 rows in one step."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from graphknn.runtime.compiler import kernel
from graphknn.runtime.lanes import (
    F64,
    I64,
    Array,
    Value,
    Variable,
    bit_count,
    cases,
    loop,
    lowest_bit,
    vector_code,
    when,
)
from graphknn.search.kernels.distance import POWERS, distance, joiner, radius_of, raised, scaled
from graphknn.search.kernels.nearest import bound_slot, clear, deliver, empty_lists, offer
from graphknn.space.metric import RUN
from graphknn.space.minkowski import ABSOLUTE, POWER, SAFE, SCALED, SQUARE, TABLE

LEAF = 32


def _power_below(gap: Value, p: Value, log_limit: Value) -> Value:
    """A lower bound on (|gap| / limit)^p, within about p percent, from the bits of the floats.

    For f in [0, 1], log2(1 + f) >= f + 0.278 f (1 - f) and 2^f >= 1 + f - 0.387 f (1 - f).
    """
    size, width = abs(gap), gap.width
    bits = size.read_as(I64, width)
    fraction = ((bits & (2**52 - 1)) | 1023 << 52).read_as(F64, width) - 1
    exponent = ((bits >> 52) | 1075 << 52).read_as(F64, width) - (2.0**52 + 1023)
    logarithm = exponent + fraction + (fraction - fraction * fraction) * 0.278
    wanted = ((logarithm - log_limit) * p).max(-200).min(2)
    whole = wanted.call("floor")
    rest = wanted - whole
    scale = ((whole + (2.0**52 + 1023)).read_as(I64, width) << 52).read_as(F64, width)
    return (size > 1 / SAFE).choose((rest + 1 - (rest - rest * rest) * 0.387) * scale, 0)


def _pairwise(term: Callable[[Value], Value], first: Value, stop: Value, zero: Value, apart: int = 4) -> Value:
    """Add the columns up to a multiple of eight as `distance` does: eight interleaved sums, then those in pairs."""
    total = Variable(zero)
    if apart:
        for start in loop(first, first + stop.min(2 * apart), apart):  # twice, but a constant would be unrolled
            total.set(total.get() + _pairwise(term, start, stop, zero, apart // 2))
    else:
        for column in loop(first, stop, 8):
            total.set(total.get() + term(column))
    return total.get()


def _within(
    ruler: Any, columns: Value, limit: Value, gap: Callable[[int, Value], Value], in_order: bool = False
) -> tuple[Value, Value]:
    """Join `gap(mode, column)` over the columns. Return a bit for each lane within `limit`, and the totals."""
    total = Variable(ruler.p.constant(0).spread(LEAF))
    for flavour in cases(ruler.power * 3 + ruler.mode, range(3 * len(POWERS))):
        power, mode = divmod(flavour, 3)

        def term(column: Value, power: int = power, mode: int = mode) -> Value:
            size = gap(mode, column)
            return _power_below(size, ruler.p, limit) if power == POWER else raised(power, size, ruler.p)

        start = columns.constant(0)
        if in_order and power in (SQUARE, ABSOLUTE):
            total.set(_pairwise(term, start, columns & -8, total.get()))
            start = columns & -8
        for column in loop(start, columns):
            total.set(joiner(power)(total.get(), term(column)))
    return (
        total.get() <= ruler.power.equals(POWER).choose(limit.constant(1).spread(limit.width), limit)
    ).bits(), total.get()


@vector_code(int)
def _near_box(ruler: Any, tree: Any, node: Value, lanes: Array, costs: Array, limits: Array) -> Value:
    """A bit for each query that a row in the node's box could be near enough to."""

    def gap(mode: int, column: Value) -> Value:
        queries = lanes.get(column, 0, width=LEAF)
        size = (tree.lows.get(node, column) - queries).max(queries - tree.highs.get(node, column)).max(0)
        if mode == TABLE:
            cap = ruler.caps.get(column)
            hole = tree.holes.get(node, column).equals(1)
            size = size.min(hole.choose(costs.get(column, 0, width=LEAF).min(cap), cap))
        return scaled(min(mode, SCALED), size, lambda: size, ruler, column)

    return _within(ruler, lanes.shape[0], limits.get(0, width=LEAF), gap)[0]


@vector_code(int)
def _near_rows(
    ruler: Any,
    leaves: Array,
    start: Value,
    count: Value,
    lanes: Array,
    costs: Array,
    q: Value,
    limit: Value,
    out: Array,
) -> Value:
    """A bit for each of a leaf's rows that could be near enough to query q. Their totals go to `out`."""

    def gap(mode: int, column: Value) -> Value:
        rows = leaves.get(start * lanes.shape[0] + column * count, width=LEAF)
        return scaled(mode, lanes.get(column, q) - rows, lambda: costs.get(column, q), ruler, column)

    mask, totals = _within(ruler, lanes.shape[0], limit, gap, in_order=True)
    out.set(q, 0, to=totals)
    return mask & ((count.constant(1) << count) - 1)


@vector_code(int)
def _below(lanes: Array, column: Value, cut: Value) -> Value:
    return (lanes.get(column, 0, width=LEAF) < cut).bits()


@vector_code(int)
def _equal(homes: Array, node: Value) -> Value:
    return homes.get(0, width=LEAF).equals(node).bits()


@vector_code(int)
def _at_most(totals: Array, q: Value, limit: Value) -> Value:
    return (totals.get(q, 0, width=LEAF) <= limit).bits()


@vector_code(float)
def _limit(ruler: Any, worst: Value) -> Value:
    """What a lane's total is held against, given the distance to beat."""
    limit = Variable(radius_of(ruler, worst))
    with when(ruler.power.equals(SQUARE)):
        limit.set((limit.get() * limit.get()).max(1 / SAFE))
    with when(ruler.power.equals(POWER)):
        limit.set(limit.get().max(1 / SAFE).call("log2") + 1e-9)
    return limit.get()


@kernel
def walk(tree: Any, root: int, height: int, ruler: Any, batch: Any, distances: Any, indices: Any) -> int:
    """Search for each group of a batch of queries: first each query's home node, then the rest of the tree.

    Return the effort: how many times 32 lanes were compared.
    """
    columns, k = tree.lows.shape[1], distances.shape[1]
    best, who = empty_lists(min(LEAF, len(batch.rows)), k)
    lanes, costs = np.empty((columns, LEAF)), np.empty((columns, LEAF))
    limits, totals, homes = np.empty(LEAF), np.empty((LEAF, LEAF)), np.empty(LEAF, np.int64)
    masks, ring, spare = np.empty(LEAF, np.int64), np.empty(64, np.int64), empty_lists(2, k)
    stack = np.empty((height + LEAF + 2, 2), np.int64)
    summed = columns <= RUN and ruler.power != POWER and not ruler.cosine  # a lane adds as `distance` would
    eager = k < 6 and ruler.power != POWER  # most of a leaf's candidates fall away as the limit drops
    squared, last, touched = ruler.power == SQUARE, bound_slot(best, k), 0
    effort = 0
    for group in range(len(batch.groups) - 1):
        first, count = batch.groups[group], batch.groups[group + 1] - batch.groups[group]
        stack[0, 0], stack[0, 1] = root, (1 << count) - 1
        top = 0
        for q in range(LEAF):
            i = first + min(q, count - 1)
            limits[q], homes[q] = np.inf, batch.homes[i]
            for c in range(columns):
                lanes[c, q] = batch.coordinates[i, c]
                costs[c, q] = batch.costs[i, c] if ruler.mode == TABLE else 0.0
        for q in range(count):
            clear(best, who, q, k)
            if len(batch.radii):  # a short list starts as if full of rows at that distance
                for slot in range(k):
                    best[q, slot] = batch.radii[batch.rows[first + q]]
                limits[q] = _limit(ruler, best[q, last])
            if q == 0 or homes[q] != homes[q - 1]:
                top += 1
                stack[top, 0], stack[top, 1] = homes[q], 0
            stack[top, 1] |= 1 << q
        away = False
        while top >= 0:
            node, wanted = stack[top, 0], stack[top, 1]
            away |= top == 0
            top -= 1
            if away:
                wanted &= ~_equal(homes, node)
            if wanted:
                effort += 2
                wanted &= _near_box(ruler, tree, node, lanes, costs, limits)
            if wanted == 0:
                continue
            if node & 1:
                left = wanted & _below(lanes, tree.axes[node >> 1], tree.cuts[node >> 1])
                near = 0 if 2 * bit_count(left) > bit_count(wanted) else 1
                stack[top + 1, 0], stack[top + 2, 0] = tree.children[node, 1 - near], tree.children[node, near]
                stack[top + 1, 1] = stack[top + 2, 1] = wanted
                top += 2
                continue
            start, size = tree.starts[node >> 1], tree.sizes[node]
            head = tail = 0
            effort += bit_count(wanted)
            while wanted:
                q = lowest_bit(wanted)
                wanted &= wanted - 1
                mask = _near_rows(ruler, tree.leaves, start, size, lanes, costs, q, limits[np.uint64(q)], totals)
                own = batch.own[np.uint64(first + q)] - start
                masks[np.uint64(q)] = mask = mask & ~(np.int64(0 <= own < LEAF) << (own & 31))
                ring[np.uint64(tail)] = q
                tail += mask != 0
            while head < tail:  # queries take turns, so that no insertion waits for the one before it
                q = ring[np.uint64(head & 63)]
                head += 1
                mask = masks[np.uint64(q)]
                j = lowest_bit(mask)
                mask &= mask - 1
                total = totals[np.uint64(q), np.uint64(j)]
                if summed and 1 / SAFE <= total <= SAFE:
                    length = math.sqrt(total) if squared else total
                else:
                    length = distance(ruler, batch.points, first + q, tree.points, start + j, batch.costs)
                offer(best, who, q, k, length, tree.order[np.uint64(start + j)])
                touched |= 1 << q
                if eager:
                    mask &= _at_most(totals, q, _limit(ruler, best[np.uint64(q), last]))
                masks[np.uint64(q)], ring[np.uint64(tail & 63)] = mask, q
                tail += mask != 0
            while touched:
                q = lowest_bit(touched)
                touched &= touched - 1
                limits[np.uint64(q)] = _limit(ruler, best[np.uint64(q), last])
        for q in range(count):
            deliver(best, who, q, spare, distances, indices, batch.rows[first + q])
    return effort
