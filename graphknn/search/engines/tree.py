"""The kd-tree engine, for few dimensions, for tables with categories or gaps, and for any exponent."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknn.runtime import spans
from graphknn.search.engines.splitting import frozen, into_runs
from graphknn.search.job import Job
from graphknn.search.kernels.partition import descend, fill_leaves, link
from graphknn.search.kernels.walk import LEAF, walk
from graphknn.search.lists import Lists, blank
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

        job.run(fill, spans(leaves, 2**12 / width))
        self.root, self.height = link(nodes, runs.depths), int(runs.depths.max())

    def _homes(self, coordinates: NDArray, least: int) -> NDArray[np.int64]:
        homes = np.empty(len(coordinates), np.int64)
        descend(self.nodes, self.root, frozen(coordinates), least, homes)
        return homes

    def search(self, queries: NDArray | None, k: int, job: Job) -> Lists:
        metric, nodes, ruler = self.metric, self.nodes, self.metric.ruler_for(queries)
        total, width = nodes.points.shape
        count = total if queries is None else len(queries)
        distances, indices = blank(count, k)
        # Queries in a chunk: a fraction of a second's work if the boxes prune nothing, and enough chunks to share.
        visited = min(total, 50 * (k + 8) * 2.0 ** min(width, 30)) * (width + 4) * (8 if ruler.power == POWER else 1)
        size = max(LEAF, min(4e9 / visited, 8192, max(count / (4 * job.threads), 2e6 / visited)))

        def search(rows: NDArray, points: NDArray, own: NDArray, groups: NDArray) -> None:
            coordinates = metric.coordinates(points)
            if queries is None:  # a leaf's rows share their home
                homes = self._homes(coordinates[groups[:-1]], k + 1).repeat(np.diff(groups))
            else:
                homes = self._homes(coordinates, k)
            costs = metric.costs(points) if ruler.mode == TABLE else points
            batch = Batch(points, coordinates, costs, homes, own, rows, groups)
            walk(nodes, self.root, self.height, ruler, batch, distances, indices)

        def own_leaves(part: slice) -> None:
            starts = nodes.starts[part.start : part.stop + 1]
            rows = slice(starts[0], starts[-1])
            search(nodes.order[rows], nodes.points[rows], np.arange(rows.start, rows.stop), starts - starts[0])

        def outside(rows: NDArray) -> None:
            points = np.asarray(queries.take(rows, axis=0), np.float64)  # type: ignore[union-attr]
            search(rows, points, np.full(len(rows), -1), np.minimum(np.arange(0, len(rows) + LEAF, LEAF), len(rows)))

        if queries is None:
            job.run(own_leaves, spans(len(nodes.starts) - 1, size / LEAF))
        elif count == 1:
            outside(np.zeros(1, np.int32))
        else:
            parts = spans(count, 2**17 / width)
            leaves = job.part(0).run(lambda part: self._homes(metric.coordinates(queries[part]), 1), parts)
            order = np.argsort(np.concatenate(leaves)).astype(np.int32)
            job.run(outside, [order[part] for part in spans(count, size // LEAF * LEAF)])
        return distances, indices
