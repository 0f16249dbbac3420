"""The kd-tree engine, for few dimensions, for tables with categories or gaps, and for any exponent."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknn.graph import row_entries
from graphknn.runtime import spans
from graphknn.search.engines.splitting import frozen, into_runs
from graphknn.search.job import Job
from graphknn.search.kernels.partition import descend, fill_leaves, link
from graphknn.search.kernels.walk import LEAF, walk
from graphknn.search.lists import Lists, blank
from graphknn.space.metric import sample_of
from graphknn.space.minkowski import POWER, TABLE


class Nodes(NamedTuple):
    points: NDArray  # the rows, in the tree's order
    leaves: NDArray  # their coordinates, each leaf by column
    order: NDArray
    starts: NDArray  # by leaf
    axes: NDArray  # by split
    cuts: NDArray
    children: NDArray  # by node
    sizes: NDArray
    lows: NDArray
    highs: NDArray
    holes: NDArray  # whether a column has a gap below the node


class Batch(NamedTuple):
    points: NDArray
    coordinates: NDArray
    costs: NDArray  # of a gap, by query and column
    homes: NDArray
    own: NDArray  # the position to leave out, or -1
    rows: NDArray  # of the result
    groups: NDArray  # where each group of queries starts
    radii: NDArray  # by row of the result, or empty


EVERYWHERE = np.empty(0)


class Tree:
    def __init__(self, metric: Any, points: NDArray, job: Job) -> None:
        self.metric, (count, width) = metric, points.shape
        runs = into_runs(metric.coordinates(points), metric.ruler.factors, metric.ruler.caps, LEAF, job.threads)
        leaves = len(runs.starts) - 1
        self.nodes = nodes = Nodes(
            np.empty((count, width)),
            np.zeros(count * width + LEAF),  # a short leaf is still read 32 rows at a time
            runs.order,
            runs.starts,
            runs.axes,
            runs.cuts,
            np.empty((2 * leaves, 2), np.int64),
            np.empty(2 * leaves, np.int64),
            np.empty((2 * leaves, width)),
            np.empty((2 * leaves, width)),
            np.empty((2 * leaves, width), np.uint8),
        )

        def fill(part: slice) -> None:
            rows = slice(runs.starts[part.start], runs.starts[part.stop])
            nodes.points[rows] = points.take(runs.order[rows], axis=0)
            fill_leaves(metric.coordinates(nodes.points[rows]), nodes, part.start, part.stop)

        job.run(fill, spans(leaves, 2**13 / width))
        self.root, self.height = link(nodes, runs.depths), int(runs.depths.max())

    def _homes(self, coordinates: NDArray, least: int) -> NDArray[np.int64]:
        homes = np.empty(len(coordinates), np.int64)
        descend(self.nodes, self.root, frozen(coordinates), least, homes)
        return homes

    def _walk(
        self,
        ruler: Any,
        points: NDArray,
        own: NDArray,
        rows: NDArray,
        groups: NDArray,
        lists: Lists,
        radii: NDArray = EVERYWHERE,
    ) -> int:
        coordinates, k = self.metric.coordinates(points), lists[0].shape[1]
        if own[0] < 0:
            homes = self._homes(coordinates, k)
        else:  # a leaf's rows share their home
            homes = self._homes(coordinates[groups[:-1]], k + 1).repeat(groups[1:] - groups[:-1])
        costs = self.metric.costs(points) if ruler.mode == TABLE else points
        batch = Batch(points, coordinates, costs, homes, own, rows, groups, radii)
        return walk(self.nodes, self.root, self.height, ruler, batch, *lists)

    def effort(self, k: int, queries: NDArray | None = None) -> float:
        """How many times a typical row or query has 32 lanes compared, judged by a few leaves or queries."""
        if queries is not None:
            some = np.asarray(sample_of(queries, LEAF), np.float64)
            lines, ends = np.arange(len(some), dtype=np.int32), np.array([0, len(some)])
            nobody, ruler = np.full(len(some), -1), self.metric.ruler_for(some)
            return self._walk(ruler, some, nobody, lines, ends, blank(len(some), k)) / len(some)
        starts = self.nodes.starts
        leaves = np.unique(np.arange(1, 32, 2) * (len(starts) - 1) // 32)
        groups, own = row_entries(starts, leaves)
        lists, lines = blank(len(own), min(k, starts[-1] - 1)), np.arange(len(own), dtype=np.int32)
        return self._walk(self.metric.ruler, self.nodes.points[own], own, lines, groups, lists) / len(own)

    def search(self, queries: NDArray | None, k: int, job: Job, radii: NDArray = EVERYWHERE) -> Lists:
        """Outside queries with a short list may have `radii`. Where fewer than k rows lie within, NOBODY follows."""
        metric, nodes, ruler = self.metric, self.nodes, self.metric.ruler_for(queries)
        total, width = nodes.points.shape
        count = total if queries is None else len(queries)
        lists = blank(count, k)
        # Queries in a chunk: a fraction of a second's work if the boxes prune nothing, and enough chunks to share.
        visited = min(total, 50 * (k + 8) * 2.0 ** min(width, 30)) * (width + 4) * (8 if ruler.power == POWER else 1)
        size = max(LEAF, min(4e9 / visited, 8192, max(count / (4 * job.threads), 4e6 / visited, 128)))

        def own_leaves(part: slice) -> None:
            starts = nodes.starts[part.start : part.stop + 1]
            rows = slice(starts[0], starts[-1])
            own = np.arange(rows.start, rows.stop)
            self._walk(ruler, nodes.points[rows], own, nodes.order[rows], starts - starts[0], lists)

        def outside(rows: NDArray) -> None:
            points = np.asarray(queries.take(rows, axis=0), np.float64)  # type: ignore[union-attr]
            groups = np.minimum(np.arange(0, len(rows) + LEAF, LEAF), len(rows))
            self._walk(ruler, points, np.full(len(rows), -1), rows, groups, lists, radii)

        if queries is None:
            job.run(own_leaves, spans(len(nodes.starts) - 1, size / LEAF))
        elif count == 1:
            outside(np.zeros(1, np.int32))
        else:
            parts = spans(count, 2**17 / width)
            leaves = job.part(0).run(lambda part: self._homes(metric.coordinates(queries[part]), 1), parts)
            order = np.argsort(np.concatenate(leaves)).astype(np.int32)
            job.run(outside, [order[part] for part in spans(count, size // LEAF * LEAF)])
        return lists
