"""The tile search: bound every pair from below in int16, and measure the few pairs that the bound lets through.

Rows sit at positions, tile after tile, each tile padded to whole blocks of COLS. A `Side` holds the queries and
their lists. In a whole graph the queries are the tiles' own rows, and one look at a pair serves both its ends.
"""

from typing import Any

import numpy as np

from graphknn.runtime.compiler import kernel
from graphknn.runtime.lanes import (
    I16,
    I32,
    WIDE_REGISTERS,
    Array,
    Value,
    Variable,
    cases,
    loop,
    lowest_bit,
    vector_code,
)
from graphknn.search.kernels.distance import distance, radius_of
from graphknn.search.kernels.nearest import bound_slot, offer
from graphknn.space.minkowski import ABSOLUTE, LARGEST, SQUARE

COLS = 32  # positions in a block
ROWS = 8 if WIDE_REGISTERS else 2  # queries that meet a block at once: as many as the registers hold
HALF = COLS // 2
BOXED = 32  # leading codes that a tile's box covers
OPEN, CLOSED = 2**31 - 1, -(2**31)  # limits that let every pair through, and none
ROUGH = 0.0  # in place of the step: take the bounds as the distances, and measure nothing
HOPELESS = 1e7  # steps: far beyond any two codes
KINDS = (SQUARE, ABSOLUTE, LARGEST)


def pair_sums(wide: Value) -> Value:
    """Add neighbouring lanes. After a widening product this is one instruction."""
    return wide.pick(range(0, wide.width, 2)) + wide.pick(range(1, wide.width, 2))


@vector_code(None)
def _bound_tile(
    power: Value,
    side: Any,
    rows: Array,
    at: Value,
    count: Value,
    tiles: Any,
    start: Value,
    stop: Value,
    both: Value,
    out: Array,
    masks: Array,
) -> None:
    """Bound queries rows[at : at + ROWS] against positions start to stop; mark the pairs within either's limit."""
    zero = at.constant(0, I32).spread(HALF)
    for variant in cases(power * 2 + (count - at).equals(1).to(at.kind), range(2 * len(KINDS))):
        kind, alone = divmod(variant, 2)
        members = [rows.get(at + r) for r in range(1 if alone else ROWS)]
        for block in loop(start >> 5, stop >> 5):
            first = zero.read_as(I16, COLS) if kind == LARGEST else zero
            totals = [[Variable(first) for _ in range(2)] for _ in members]
            for pair in loop(0, tiles.packed.shape[1]):
                halves = [tiles.packed.get(block, pair, h * HALF, width=HALF).read_as(I16, COLS) for h in range(2)]
                for member, sums in zip(members, totals, strict=True):
                    own = side.pairs.get(member, pair).spread(HALF).read_as(I16, COLS)
                    for codes, total in zip(halves, sums, strict=True):
                        if kind == SQUARE:
                            total.set(total.get() + pair_sums(codes.to(I32) * own.to(I32)))
                        elif kind == ABSOLUTE:
                            total.set(total.get() + pair_sums(abs(codes - own).to(I32) * tiles.one.to(I16).to(I32)))
                        else:
                            total.set(total.get().max(abs(codes - own)))
            for h in range(2):
                position = block * COLS + h * HALF
                norms = tiles.norms.get(position, width=HALF)
                theirs = both.equals(1).choose(side.limits.get(position * both, width=HALF), CLOSED)
                for r, member in enumerate(members):
                    bound = totals[r][h].get()
                    if kind == SQUARE:
                        bound = norms + side.norms.get(member) - bound
                    elif kind == LARGEST:
                        bound = bound.read_as(I32, HALF)
                        bound = (bound >> 16).max(bound & 0xFFFF)
                    out.set(r, position - start, to=bound)
                    near = bound <= theirs.max(side.limits.get(member))
                    masks.set(r, (position - start) >> 4, to=near.read_as(I16, 1))


@vector_code(int)
def _box_bound(power: Value, lows: Array, highs: Array, i: Value, tiles: Any, tile: Value) -> Value:
    """Bound box i, or a row given as both corners, against a tile's box."""
    low, high, their_low, their_high = (
        array.get(row, 0, width=BOXED)
        for array, row in ((lows, i), (highs, i), (tiles.lows, tile), (tiles.highs, tile))
    )
    gap = their_low.call("ssub.sat", high).max(low.call("ssub.sat", their_high)).max(0).to(I32)
    bound = Variable(i.constant(0, I32))
    for kind in cases(power, KINDS):
        total = (pair_sums(gap * gap) if kind == SQUARE else gap).fold(Value.max if kind == LARGEST else Value.__add__)
        bound.set((total >> 1) - 1 if kind == SQUARE else total)
    return bound.get().to(i.kind)


@vector_code(int)
def _count_within(bounds: Array, r: Value, count: Value, limit: Value) -> Value:
    total = Variable(count.constant(0))
    for start in loop(0, count, HALF):
        total.set(total.get() + (bounds.get(r, start, width=HALF) <= limit.to(I32)).bits().call("ctpop"))
    return total.get()


@vector_code(int)
def _word_within(bounds: Array, r: Value, word: Value, limit: Value) -> Value:
    return (bounds.get(r, word * 64, width=64) <= limit.to(I32)).bits()


@vector_code(None)
def _tighten(ruler: Any, tiles: Any, side: Any, query: Value, worst: Value, budget: Value) -> None:
    """Set a query's limit from the distance that it has to beat. Where the codes cannot tell, it gives up sooner."""
    steps = radius_of(ruler, worst) / tiles.step + tiles.slack
    budget = (((steps < tiles.slack * 1.5) | (steps > HOPELESS)) & (budget < OPEN)).choose(budget >> 3, budget)
    steps = tiles.step.equals(ROUGH).choose(worst, ruler.power.equals(SQUARE).choose(steps * steps * 0.5, steps))
    limit = (steps < float("inf")).choose(steps.min(OPEN - 1).to(I32), OPEN)
    side.limits.set(query, to=(side.wasted.get(query) <= budget.to(I32)).choose(limit, CLOSED))


@kernel
def scan(ruler: Any, tiles: Any, side: Any, members: Any, jobs: Any, k: int, budget: int) -> None:
    """Do each job (first, last, tile, partner): queries members[first:last] meet a tile.

    If `partner` is not negative, those queries are that tile's rows, and the meeting serves both tiles. A query that
    measures more than `budget` pairs in vain is closed: these codes do not suit it.
    """
    room = (tiles.widest + 63) // 64 * 64
    bounds, masks = np.empty((ROWS, room), np.int32), np.empty((ROWS, room // 16), np.int16)
    words = masks.view(np.int64)
    best, who, wasted, order, points = side.best, side.who, side.wasted, tiles.order, tiles.points
    longest, slot = room, bound_slot(best, k)
    for job in range(len(jobs)):
        longest = max(longest, jobs[job, 1] - jobs[job, 0])
    active, counts = np.empty((2, longest + ROWS), np.int64), np.empty(2, np.int64)
    for job in range(len(jobs)):
        first, last, tile, partner = jobs[job, 0], jobs[job, 1], jobs[job, 2], jobs[job, 3]
        ways, both = 1, 0
        if partner >= 0:
            ways, loosest = 2, CLOSED
            for t in (tile, partner):
                for i in range(tiles.starts[t], tiles.stops[t]):
                    loosest = max(loosest, side.limits[np.uint64(i)])
            if _box_bound(ruler.power, tiles.lows, tiles.highs, partner, tiles, tile) > loosest:
                continue
        for way in range(ways):  # which queries reach the other tile's box?
            target, count = partner if way else tile, 0
            for m in range(tiles.starts[tile] if way else first, tiles.stops[tile] if way else last):
                i = members[np.uint64(m)]
                active[way, np.uint64(count)] = i
                near = _box_bound(ruler.power, side.boxed, side.boxed, i, tiles, target) <= side.limits[np.uint64(i)]
                count += near & (side.visited[np.uint64(i)] != target)
            counts[way] = count
        if ways == 2 and counts[0] / (last - first) + counts[1] / (tiles.stops[tile] - tiles.starts[tile]) > 1:
            ways, both, counts[0] = 1, 1, last - first
            for m in range(first, last):
                active[0, m - first] = m
        for way in range(ways):
            target, count, rows = partner if way else tile, counts[way], active[way]
            start, size = tiles.starts[target], tiles.stops[target] - tiles.starts[target]
            padded = (size + COLS - 1) // COLS * COLS
            for r in range(ROWS):
                rows[count + r] = rows[0]
            for at in range(0, count, ROWS):
                _bound_tile(ruler.power, side, rows, at, count, tiles, start, start + padded, both, bounds, masks)
                for r in range(min(ROWS, count - at)):
                    i = rows[at + r]
                    likely = CLOSED  # a query with no limit yet takes its likeliest k first
                    if side.limits[i] == OPEN and size > 2 * k:
                        low, likely = 0, OPEN
                        for j in range(size, padded):
                            bounds[r, j] = OPEN
                        while low < likely:
                            middle = (low + likely) >> 1
                            found = _count_within(bounds, r, padded, middle)
                            if found <= k:
                                low = middle + 1
                            else:
                                likely = middle
                                if found <= k + 2:
                                    break
                    for turn in range(0 if likely != CLOSED else 1, 2):
                        for word in range((size + 63) >> 6):
                            mask = words[r, word]
                            if likely != CLOSED:
                                mask = _word_within(bounds, r, word, likely)
                                if turn:
                                    mask = ~mask & (-1 if both else _word_within(bounds, r, word, side.limits[i]))
                            while mask:
                                column = 64 * word + lowest_bit(mask)
                                mask &= mask - 1
                                if column >= size:
                                    break
                                j, bound = start + column, bounds[r, np.uint64(column)]
                                mine = bound <= side.limits[np.uint64(i)] and tiles.order[np.uint64(j)] != side.own[i]
                                theirs = both == 1 and bound <= side.limits[np.uint64(j)]
                                if not (mine or theirs):
                                    continue
                                length = float(max(bound, 0))
                                if tiles.step != ROUGH:
                                    length = distance(ruler, side.points, side.rows[i], points, order[j], side.costs)
                                for end in range(0 if mine else 1, 2 if theirs else 1):
                                    one, other = (j, i) if end else (i, j)
                                    if length <= best[np.uint64(one), slot]:
                                        offer(best, who, one, k, length, order[np.uint64(other)])
                                    else:
                                        wasted[np.uint64(one)] += 1
                                    _tighten(ruler, tiles, side, one, best[np.uint64(one), slot], budget)
