"""Neighbour lists from one block, and how those of several blocks merge into the lists of one machine."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknn.distributed.fitting import Request, Space
from graphknn.distributed.merging import merge_lists, resort
from graphknn.distributed.rows import Rows
from graphknn.graph import per_edge, row_entries, row_numbers
from graphknn.graph.edges import kept_pointers, pointers
from graphknn.runtime import spans
from graphknn.search import tie_shares
from graphknn.search.copies import crowded
from graphknn.search.engines.settled import PRECISION
from graphknn.search.engines.tree import Tree
from graphknn.search.job import Job
from graphknn.search.kernels.nearest import NOBODY, SHORT
from graphknn.search.ties import TIE
from graphknn.space.mapped import Mapped
from graphknn.space.minkowski import Minkowski

SLACK = 1 + 10 * PRECISION  # more than a tie, or the rounding of a mapped metric, can move a distance


class Found(NamedTuple):
    """For each query, nearest first, the positions in X of its neighbours so far, and their unfinished distances."""

    indptr: NDArray
    targets: NDArray
    distances: NDArray
    recall: float = np.nan  # the least that an approximate search measured

    @staticmethod
    def nothing(count: int) -> "Found":
        return Found(np.zeros(count + 1, np.int64), np.empty(0, np.int64), np.empty(0))

    @staticmethod
    def join(parts: Sequence["Found"]) -> "Found":
        indptrs, targets, distances, recalls = zip(*parts, strict=True)
        indptr = pointers(np.concatenate([np.diff(each) for each in indptrs]))
        return Found(indptr, np.concatenate(targets), np.concatenate(distances), np.fmin.reduce(recalls))

    def between(self, start: int, stop: int) -> "Found":
        """A copy of consecutive lines."""
        entries = slice(self.indptr[start], self.indptr[stop])
        indptr = self.indptr[start : stop + 1] - entries.start
        return Found(indptr, self.targets[entries].copy(), self.distances[entries].copy(), self.recall)

    def take(self, lines: NDArray) -> "Found":
        indptr, entries = row_entries(self.indptr, lines)
        return Found(indptr, self.targets[entries], self.distances[entries], self.recall)

    def keep(self, kept: NDArray) -> "Found":
        return Found(kept_pointers(self.indptr, kept), self.targets[kept], self.distances[kept], self.recall)

    def kth(self, k: int) -> NDArray[np.float64]:
        """Each query's k-th distance; infinite while it has fewer."""
        full = np.diff(self.indptr) >= k
        kth = np.full(len(full), np.inf)
        kth[full] = self.distances[self.indptr[:-1][full] + (k - 1)]
        return kth

    def within(self, radii: NDArray) -> "Found":
        """Drop what lies clearly beyond each query's radius."""
        return self.keep(self.distances <= per_edge(radii * SLACK, self.indptr))


class Neighbors(NamedTuple):
    """The finished lists of the rows `ids`."""

    ids: NDArray
    found: Found
    share: NDArray | None


def find(space: Space, rows: Rows, queries: Rows | None = None) -> Found:
    """Search among `rows` for the queries, or for each of the rows without itself."""
    asking = rows if queries is None else queries
    count, k = len(asking.ids), min(space.request.k, len(rows.ids) - (queries is None))
    if k < 1 or not count:
        return Found.nothing(count)
    searcher, points = space.searcher(rows, asking), None if queries is None else queries.points
    if space.request.ties == "first":
        distances, indices = searcher.nearest(points, k)
        found = Found(np.arange(0, count * k + 1, k), indices.ravel(), distances.ravel())
    else:
        found = Found(*searcher.with_ties(points, k))
    recall = searcher.measured_recall
    return found._replace(targets=rows.ids[found.targets], recall=np.nan if recall is None else recall)


def find_within(space: Space, rows: Rows, queries: Rows, radii: NDArray) -> Found:
    """Like `find`, but no farther than each query's radius. The tree can start from it, which spares it most work."""
    k, request = min(space.request.k, len(rows.ids)), space.request
    if not (request.ties == "first" and 0 < k <= SHORT and isinstance(space.metric, Minkowski)) or crowded(rows.points):
        return find(space, rows, queries).within(radii)
    searcher = space.searcher(rows, queries)
    tree, asking = Tree(searcher.metric, searcher.points, Job.alone()), searcher.metric.prepare(queries.points)
    distances, indices = tree.search(asking, k, Job.alone(), radii * SLACK)
    real = indices != NOBODY
    return Found(pointers(real.sum(axis=1)), rows.ids[indices[real]], distances[real])


def comparable(space: Space, found: Found, rows: Rows, queries: Rows) -> Found:
    """Measure directly what a mapped metric found among `rows`, so that ties between blocks are true ties."""
    if not (isinstance(space.metric, Mapped) and len(found.targets)):
        return found
    owners, lines = row_numbers(found.indptr), np.searchsorted(rows.ids, found.targets)
    parts = spans(len(lines), 2**17 / rows.points.shape[1])
    measured = [space.metric.measure(queries.points[owners[part]], rows.points, lines[part, None]) for part in parts]
    found = found._replace(targets=found.targets.copy(), distances=np.concatenate(measured).ravel())
    resort(*found[:3], space.request.ties == "first")
    return found


def merge(found: Found, offers: Sequence[tuple[NDArray, Found]], request: Request) -> Found:
    """Merge offers, each given with the lines that it is for, into new lists of the k nearest and their ties."""
    offered = Found.join([Found.nothing(0), *(offer for _, offer in offers)])
    lines = np.concatenate([np.empty(0, np.int64), *(lines for lines, _ in offers)])
    room, count, first = len(found.targets) + len(offered.targets), len(found.indptr) - 1, request.ties == "first"
    room = min(room, (count + 1) * request.k) if first else room
    indptr, targets, distances = merged = np.zeros(count + 1, np.int64), np.empty(room, np.int64), np.empty(room)
    order, tie = lines.argsort(kind="stable"), 0.0 if first else 1 + TIE
    merge_lists(found[:3], offered[:3], lines, order, request.k, tie, merged)
    kept = [np.array(part[: indptr[-1]], copy=None if first else True) for part in (targets, distances)]
    return Found(indptr, kept[0], kept[1], np.fmin(found.recall, offered.recall))


def finish(space: Space, found: Found, rows: Rows) -> Neighbors:
    """Turn merged lists, which are taken over, into the user's distances and the shares of ties."""
    metric, k = space.metric, space.request.k
    if not len(rows.ids):
        return Neighbors(rows.ids, found, None if space.request.ties == "first" else np.empty(0))
    if space.request.ties == "first":
        distances = metric.finish(found.distances.reshape(-1, k), rows.points)
        return Neighbors(rows.ids, found._replace(distances=distances.ravel()), None)
    owners = row_numbers(found.indptr)
    for part in spans(len(owners), 2**17 / (1 + rows.points.shape[1])):
        found.distances[part] = metric.finish(found.distances[part, None], rows.points[owners[part]])[:, 0]
    share = tie_shares(found.indptr, found.distances, np.ones(len(owners), np.int64), k)
    return Neighbors(rows.ids, found if share.all() else found.keep(share > 0), share[share > 0])
