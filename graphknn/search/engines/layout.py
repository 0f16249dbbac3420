"""Codes laid out for the tile kernel."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknn.graph import per_edge
from graphknn.runtime import spans
from graphknn.search.engines.codes import Coder, slack_of
from graphknn.search.engines.splitting import frozen
from graphknn.search.job import Job
from graphknn.search.kernels.nearest import empty_lists
from graphknn.search.kernels.scan import BOXED, CLOSED, COLS, OPEN
from graphknn.space.minkowski import SQUARE


class Layout(NamedTuple):
    """The reference rows by position: tile after tile, each padded to whole blocks."""

    points: NDArray  # as given, by row
    order: NDArray  # the row at each position; padding repeats one
    starts: NDArray  # by tile
    stops: NDArray
    packed: NDArray  # [block, pair of columns, position in the block], two codes in each int32
    norms: NDArray  # half the squared length of each code, rounded down
    lows: NDArray  # each tile's box
    highs: NDArray
    widest: int
    step: float
    slack: float
    one: int  # not a constant, so that multiplying by it stays the instruction that also widens and adds


class Side(NamedTuple):
    """Queries, and the state of their search."""

    points: NDArray
    costs: NDArray  # of a gap, beside `points`; read only for tables
    rows: NDArray  # each query's row in `points`
    own: NDArray  # the reference row that it leaves out, or -1
    pairs: NDArray  # codes, two in each int32
    norms: NDArray
    boxed: NDArray  # the codes that boxes cover
    visited: NDArray  # a tile to pass over, or -1
    limits: NDArray  # the largest bound that is still of interest
    wasted: NDArray
    best: NDArray
    who: NDArray


def leading_columns(codes: NDArray) -> NDArray[np.intp]:
    """The columns that the boxes cover: those that vary most."""
    return np.argsort(-codes[:: len(codes) // 512 + 1].var(axis=0), kind="stable")[:BOXED]


def boxed(codes: NDArray, leading: NDArray) -> NDArray[np.int16]:
    chosen = np.zeros((len(codes), BOXED), np.int16)
    chosen[:, : len(leading)] = codes.take(leading, axis=1)
    return chosen


def half_norms(coder: Coder, codes: NDArray) -> NDArray[np.int32]:
    if coder.metric.ruler.power != SQUARE:
        return np.zeros(len(codes), np.int32)
    codes = codes[:, : coder.normed]
    return np.einsum("ij,ij->i", codes, codes, dtype=np.int32) >> 1


def side_of(
    coder: Coder, codes: NDArray, leading: NDArray, points: NDArray, rows: NDArray, own: NDArray, k: int
) -> Side:
    count = len(codes)
    return Side(
        frozen(points),
        np.empty((0, 0)),
        rows.astype(np.int32, copy=False),
        own.astype(np.int32, copy=False),
        codes.view(np.int32),
        half_norms(coder, codes),
        boxed(codes, leading),
        np.full(count, -1, np.int32),
        np.full(max(count, COLS), OPEN, np.int32),  # the kernel reads a whole vector, however few the queries
        np.zeros(count, np.int32),
        *empty_lists(count, k),
    )


def lay_out(
    coder: Coder, points: NDArray, codes: NDArray, leading: NDArray, order: NDArray, bounds: NDArray, job: Job
) -> Layout:
    """Make a tile of each run order[bounds[i]:bounds[i + 1]]."""
    sizes = np.diff(bounds)
    edges = np.append(0, np.cumsum(-(-sizes // COLS) * COLS))
    within = np.minimum(np.arange(edges[-1]) - per_edge(edges[:-1], edges), per_edge(sizes - 1, edges))
    order = order[per_edge(bounds[:-1], edges) + within].astype(np.int32, copy=False)
    packed = np.empty((len(order) // COLS, codes.shape[1] // 2, COLS), np.int32)
    norms, (lows, highs) = np.empty(len(order), np.int32), np.empty((2, len(sizes), BOXED), np.int16)

    def fill(part: slice) -> None:
        start, stop = edges[part.start], edges[part.stop]
        block = codes.take(order[start:stop], axis=0)
        packed[start // COLS : stop // COLS] = block.view(np.int32).reshape(-1, COLS, packed.shape[1]).swapaxes(1, 2)
        norms[start:stop], corners = half_norms(coder, block), boxed(block, leading)
        for tile in range(part.start, part.stop):
            rows = corners[edges[tile] - start : edges[tile + 1] - start].reshape(-1, COLS * BOXED)
            lows[tile], highs[tile] = (
                end.reduce(end.reduce(rows).reshape(COLS, -1)) for end in (np.minimum, np.maximum)
            )

    job.run(fill, spans(len(sizes), 2**18 / (sizes.mean() * max(BOXED, codes.shape[1]))))
    slack, starts = slack_of(coder.metric.ruler.power, codes.shape[1]), edges[:-1]
    widest = int(np.diff(edges).max())
    return Layout(
        frozen(points), order, starts, starts + sizes, packed, norms, lows, highs, widest, float(coder.step), slack, 1
    )


def unpacked(layout: Layout) -> NDArray[np.int16]:
    """The codes by position."""
    return np.ascontiguousarray(layout.packed.swapaxes(1, 2)).reshape(len(layout.order), -1).view(np.int16)


def real_positions(layout: Layout) -> NDArray[np.bool_]:
    """Which positions are not padding."""
    edges = np.append(layout.starts, len(layout.order))
    return np.arange(edges[-1]) < per_edge(layout.stops, edges)


def own_side(coder: Coder, layout: Layout, leading: NDArray, k: int) -> Side:
    """The reference rows as queries, by position."""
    side = side_of(coder, unpacked(layout), leading, layout.points, layout.order, layout.order, k)
    side.limits[~real_positions(layout)] = CLOSED
    return side
