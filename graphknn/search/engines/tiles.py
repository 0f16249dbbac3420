"""The tile engine, for many dimensions: cheap bounds on nearly all pairs, and distances for very few."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphknn.runtime import spans
from graphknn.search.engines.codes import Coder, lengths_of
from graphknn.search.engines.layout import Side, lay_out, leading_columns, own_side, real_positions, side_of
from graphknn.search.engines.splitting import into_runs
from graphknn.search.job import Job
from graphknn.search.kernels.nearest import deliver_all
from graphknn.search.kernels.scan import CLOSED, OPEN, scan
from graphknn.search.lists import Lists, blank

TILE = 512  # the most rows in a tile
NEAR = 8  # tiles that each tile meets before the rest
PASSES = 3  # sets of codes to try before measuring whatever the bounds let through
EFFORT = 2e10  # products of codes in one call of the kernel: a tenth of a second


class Tiles:
    def __init__(self, coder: Coder, points: NDArray, job: Job, passes: int = PASSES) -> None:
        self.coder, self.metric, self.points, self.passes = coder, coder.metric, points, passes
        codes = coder.encode(points, job.part(0.5))
        self.leading = leading_columns(codes)
        order, bounds, self.centers = self._group(codes, job)
        self.layout = lay_out(coder, points, codes, self.leading, order, bounds, job.part(0.5))
        self.squares = np.einsum("ij,ij->i", self.centers, self.centers)

    def _group(self, codes: NDArray, job: Job) -> tuple[NDArray, NDArray, NDArray[np.float32]]:
        """Return the rows tile after tile, where each tile starts, and the tiles' centres."""
        rows = self._located(codes).astype(np.float64)
        ones = np.ones(rows.shape[1])
        runs = into_runs(rows, ones, ones * np.inf, TILE if len(rows) > 40_000 else TILE // 2, job.threads)
        sizes = np.diff(runs.starts)
        some = runs.order[runs.starts[:-1, None] + np.arange(32) * sizes[:, None] // 32]
        return runs.order, runs.starts, rows[some].mean(axis=1, dtype=np.float32)

    def _located(self, codes: NDArray) -> NDArray:
        """The codes that place a row among the tiles."""
        return codes.take(self.leading, axis=1)

    def _apart(self, rows: NDArray) -> NDArray[np.float32]:
        """Squared distances from located rows to the tiles' centres, less the rows' own squares."""
        products = (rows.astype(np.float32) * np.float32(-2)) @ self.centers.T
        products += self.squares
        return products

    def _between(self, some: Any, others: Any) -> NDArray[np.float32]:
        """Squared distances between the centres of tiles."""
        return self.squares[some, None] + self.squares[others] - 2 * self.centers[some] @ self.centers[others].T

    def _scan(self, side: Side, members: NDArray, jobs: NDArray, k: int, budget: int) -> None:
        scan(self.metric.ruler, self.layout, side, members, np.ascontiguousarray(jobs, np.int64), k, budget)

    def _budget(self, k: int) -> int:
        return 300 + 10 * k + len(self.points) // 100 if self.passes > 1 else OPEN

    def search(self, queries: NDArray | None, k: int, job: Job) -> Lists:
        if queries is None:
            return self._graph(k, job)
        queries = queries if queries.dtype == self.points.dtype else queries.astype(np.float64)
        return self._one_way(queries, np.arange(len(queries)), False, k, self._budget(k), job)

    def _graph(self, k: int, job: Job) -> Lists:
        layout, budget = self.layout, self._budget(k)
        side, positions = own_side(self.coder, layout, self.leading, k), np.arange(len(layout.order))
        tiles = len(layout.starts)

        def meet(first: NDArray, second: NDArray, partner: NDArray) -> None:
            jobs = np.column_stack([layout.starts[first], layout.stops[first], second, partner])
            self._scan(side, positions, jobs, k, budget)

        # Tiles fall into groups. In a round each group meets one other, so threads seldom wait for a group's lock.
        most = max(1, (EFFORT / (self.coder.width + 16)) ** 0.5 * tiles / len(positions))
        count = 1 << int(np.ceil(np.log2(max(min(tiles / 2, 4 * job.threads), tiles / most, 1))))
        groups, locks = np.array_split(np.arange(tiles), count), [threading.RLock() for _ in range(count)]
        job.part(0).run(lambda group: meet(group, group, np.full_like(group, -1)), groups)
        rank = min(tiles - 1, NEAR + 8 * k * tiles // len(positions))
        near = np.concatenate(
            [np.partition(self._between(group, slice(None)), rank)[:, rank] for group in groups if len(group)]
        )

        def pair(turn: tuple[bool, int, int]) -> None:
            early, a, b = turn
            apart = self._between(groups[a], groups[b])
            wanted = (apart <= np.maximum(near[groups[a], None], near[groups[b]])) == early
            first, second = np.nonzero(wanted & (groups[a][:, None] < groups[b]))
            if len(first):
                order = np.argsort(apart[first, second]) if early else slice(None)
                with locks[a], locks[b]:
                    meet(groups[a][first[order]], groups[b][second[order]], groups[a][first[order]])

        rounds = [(a, a ^ turn) for turn in range(count) for a in range(count) if a <= a ^ turn]
        job.run(pair, [(early, *ends) for early in (True, False) for ends in rounds])  # near tiles tighten the limits
        lists = blank(len(self.points), k)
        real = np.flatnonzero(real_positions(layout))
        closed = job.part(0).run(lambda part: _collect(side, real[part], lists), spans(len(real), 2**16 / k))
        del side
        return self._reopen(self.points, np.concatenate(closed), True, lists, job)

    def _one_way(self, queries: NDArray, rows: NDArray, own: bool, k: int, budget: int, job: Job) -> Lists:
        """Search for queries[rows]. If `own`, they are reference rows and leave themselves out."""
        lists, layout, quiet = blank(len(rows), k), self.layout, job.part(0)
        points = queries if len(rows) == len(queries) else queries[rows]
        codes = self.coder.encode(points, quiet)
        parts = spans(len(rows), 2**18 / len(self.centers))
        homes = np.concatenate(quiet.run(lambda part: self._apart(self._located(codes[part])).argmin(axis=1), parts))
        order = np.argsort(homes, kind="stable")

        def work(lines: NDArray) -> NDArray:
            left_out = rows[lines] if own else np.full(len(lines), -1)
            side = side_of(self.coder, codes[lines], self.leading, points, lines, left_out, k)
            members, home = np.arange(len(lines)), homes[lines]
            self._scan(side, members, visits(home), k, budget)
            side.visited[:] = home
            jobs = np.empty((len(layout.starts), 4), np.int64)
            jobs[:] = 0, len(lines), 0, -1
            jobs[:, 2] = self._apart(self.centers[home].mean(axis=0, keepdims=True))[0].argsort()
            for part in spans(len(jobs), EFFORT / (len(lines) * TILE * (self.coder.width + 16))):
                self._scan(side, members, jobs[part], k, budget)
            return _collect(side, members, lists)

        size = np.clip(min(len(rows) / (2 * job.threads), 4 * EFFORT / layout.packed.size), 32, 512)
        closed = job.run(work, [order[part] for part in spans(len(rows), size)])
        closed = np.concatenate(closed)
        return self._reopen(queries, rows[closed], own, lists, job, closed)

    def _reopen(self, queries: NDArray, rows: NDArray, own: bool, lists: Lists, job: Job, lines: Any = None) -> Lists:
        """Search again for the queries that these codes did not suit, with codes fitted to them."""
        if not len(rows):
            return lists
        (distances, indices), lines, job = lists, rows if lines is None else lines, job.part(0)
        k, engine, ruler = distances.shape[1], self, self.metric.ruler
        if len(rows) > 32:
            some = slice(None, None, len(rows) // 256 + 1)
            radius = float(np.median(distances[lines[some], -1]))
            with np.errstate(over="ignore", invalid="ignore"):
                offsets = (self.metric.coordinates(queries[rows[some]]) - self.coder.center) * ruler.factors
                lengths = np.nan_to_num(lengths_of(ruler.power, offsets), nan=1e300, posinf=1e300)
            radius = (2 * radius) ** 0.5 if ruler.cosine else min(radius, 1e300)
            coder = Coder.fit(self.metric, self.coder.center, lengths, radius, None)
            engine = Tiles(coder, self.points, job, self.passes - 1)
        budget = OPEN if engine is self else engine._budget(k)
        order = np.argsort(rows)
        distances[lines[order]], indices[lines[order]] = engine._one_way(queries, rows[order], own, k, budget, job)
        return lists


def visits(tiles: NDArray) -> NDArray[np.int64]:
    """The kernel's jobs for members that each visit one tile, given those tiles in runs."""
    edges = np.concatenate([[0], np.flatnonzero(tiles[1:] != tiles[:-1]) + 1, [len(tiles)]])
    jobs = np.full((len(edges) - 1, 4), -1)
    jobs[:, 0], jobs[:, 1], jobs[:, 2] = edges[:-1], edges[1:], tiles[edges[:-1]]
    return jobs


def _collect(side: Side, queries: NDArray, lists: Lists) -> NDArray:
    """Copy the queries' lists to their rows of the result, and return the rows that were closed."""
    rows = side.rows[queries]
    deliver_all(side.best, side.who, queries, *lists, rows)
    return rows[side.limits[queries] == CLOSED]
