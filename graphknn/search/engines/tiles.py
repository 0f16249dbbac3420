"""The tile engine, for many dimensions: cheap bounds on nearly all pairs, and distances for very few."""

import copy
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphknn.runtime import spans
from graphknn.search.engines.codes import Coder, lengths_of
from graphknn.search.engines.layout import Side, lay_out, leading_columns, own_side, real_positions, side_of
from graphknn.search.engines.splitting import into_runs
from graphknn.search.job import Job
from graphknn.search.kernels.nearest import NOBODY, deliver_all
from graphknn.search.kernels.scan import CLOSED, OPEN, scan
from graphknn.search.lists import Lists, blank
from graphknn.space.metric import sample_of

TILE = 512  # the most rows in a tile
NEAR = 8  # tiles that each tile meets before the rest
PASSES = 3  # sets of codes to try before measuring whatever the bounds let through
EFFORT = 2e10  # products of codes in one call of the kernel: a tenth of a second


class Tiles:
    def __init__(self, coder: Any, points: NDArray, job: Job, passes: int = PASSES) -> None:
        self.coder, self.metric, self.points, self.passes = coder, coder.metric, points, passes
        codes = coder.encode(points, job.part(0.5))
        self.ruler, self.leading = self.metric.ruler, self._boxed_columns(codes)
        order, bounds, centers = self._group(codes, job.part(0))
        self._place(centers)
        self.layout = lay_out(coder, points, codes, self.leading, order, bounds, job.part(0.5))

    def _boxed_columns(self, codes: NDArray) -> NDArray:
        return leading_columns(codes)

    def _side(self, codes: NDArray, queries: NDArray, lines: NDArray, own: NDArray, k: int) -> Side:
        return side_of(self.coder, codes, self.leading, queries, lines, own, k)

    def _group(self, codes: NDArray, job: Job) -> tuple[NDArray, NDArray, NDArray[np.float32]]:
        """Return the rows tile after tile, where each tile starts, and the tiles' centres."""
        rows = self._located(codes)
        ones = np.ones(rows.shape[1])
        runs = into_runs(rows, ones, ones * np.inf, TILE if len(rows) > 40_000 else TILE // 2, job.threads)
        some = runs.order[runs.starts[:-1, None] + np.arange(32) * np.diff(runs.starts)[:, None] // 32]
        return runs.order, runs.starts, rows[some].mean(axis=1, dtype=np.float32)

    def _place(self, centers: NDArray[np.float32]) -> None:
        self.centers, self.squares = centers, np.einsum("ij,ij->i", centers, centers)

    def _located(self, codes: NDArray) -> NDArray:
        """The codes that place a row among the tiles."""
        return codes.take(self.leading, axis=1)

    def _apart(self, rows: NDArray) -> NDArray[np.float32]:
        """Squared distances from located rows to the tiles' centres, less the rows' own squares."""
        products = np.multiply(rows, -2, dtype=np.float32) @ self.centers.T
        products += self.squares
        return products

    def _homes(self, codes: NDArray, job: Job) -> NDArray[np.intp]:
        """The tile with the nearest centre."""
        parts = spans(len(codes), max(256, 2**18 / len(self.centers)))
        return np.concatenate(job.run(lambda part: self._apart(self._located(codes[part])).argmin(axis=1), parts))

    def _between(self, some: Any, others: Any) -> NDArray[np.float32]:
        """Squared distances between the centres of tiles."""
        return self.squares[some, None] + self.squares[others] - 2 * self.centers[some] @ self.centers[others].T

    def _scan(self, side: Side, members: NDArray, jobs: NDArray, k: int) -> None:
        budget = 300 + 10 * k + len(self.points) // 100 if self.passes > 1 else OPEN
        scan(self.ruler, self.layout, side, members, np.ascontiguousarray(jobs, np.int64), k, budget)

    def search(self, queries: NDArray | None, k: int, job: Job) -> Lists:
        if queries is None:
            return self._graph(k, job)
        queries = self._readable(queries)
        return self._one_way(queries, None, k, job, self._guess(queries, k, job.part(0)))

    def _readable(self, queries: NDArray) -> NDArray:
        """Queries as the rows' own type or as float64: each pair of types is compiled anew."""
        return queries if queries.dtype == self.points.dtype else np.asarray(queries, np.float64)

    def _guess(self, queries: NDArray, k: int, job: Job) -> NDArray | None:
        """For a large k, distances that nearly always hold k rows, which spare most of the early candidates.

        A sample is expected to hold 12 of a query's k nearest; it holds 24 of them about once in 700 times.
        """
        if k < 64 or len(queries) < 1000 or len(self.points) * self.coder.width > 2000 * k * k:
            return None
        sample = sample_of(self.points, 12 * len(self.points) // k)
        return Tiles(self.coder, sample, job).search(queries, 25, job)[0][:, -1] if len(sample) > 50 else None

    def _graph(self, k: int, job: Job) -> Lists:
        layout, guess = self.layout, self._guess(self.points, k, job.part(0))
        side, positions = own_side(self.coder, layout, self.leading, k), np.arange(len(layout.order))
        if guess is not None:
            side.best[:, -1] = guess[layout.order]
        self._meet_all(side, positions, k, job)
        lists, real = blank(len(self.points), k), np.flatnonzero(real_positions(layout))
        parts = [real[part] for part in spans(len(real), 2**18 / k)]
        closed = job.part(0).run(lambda some: _collect(side, some, layout.order[some], lists), parts)
        side = None  # type: ignore[assignment]
        return self._complete(self.points, np.arange(len(self.points)), np.concatenate(closed), lists, job.part(0))

    def _meet_all(self, side: Side, positions: NDArray, k: int, job: Job) -> None:
        """Let each pair of tiles meet once, the near pairs first, since they tighten the limits.

        Tiles fall into groups. In a round each group meets one other, so threads seldom wait for a group's lock.
        """
        starts, stops, tiles = self.layout.starts, self.layout.stops, len(self.layout.starts)
        most = max(1, (EFFORT / (self.coder.width + 16)) ** 0.5 * tiles / len(positions))
        count = 1 << int(np.log2(min(tiles, max(4 * job.threads, 2 * tiles / most))))
        groups, locks = np.array_split(np.arange(tiles), count), [threading.RLock() for _ in range(count)]
        rank = min(tiles - 1, NEAR + 8 * k * tiles // len(positions))

        def meet(first: NDArray, second: NDArray, partner: NDArray) -> None:
            self._scan(side, positions, np.column_stack([starts[first], stops[first], second, partner]), k)

        def begin(group: NDArray) -> NDArray:
            meet(group, group, np.full_like(group, -1))
            return np.partition(self._between(group, slice(None)), rank)[:, rank]

        near = np.concatenate(job.part(0).run(begin, groups))
        rounds = [(a, a ^ turn) for turn in range(count) for a in range(count) if a <= a ^ turn]
        later: dict[tuple[int, int], NDArray] = {}

        def pair(ends: tuple[int, int]) -> None:
            one, other = groups[ends[0]], groups[ends[1]]
            if ends in later:
                first, second = np.nonzero(later.pop(ends))
            else:
                apart, once = self._between(one, other), one[:, None] < other
                early = apart <= np.maximum(near[one, None], near[other])
                later[ends] = once & ~early
                first, second = np.array(np.nonzero(once & early))[:, apart[once & early].argsort()]
            if len(first):
                with locks[ends[0]], locks[ends[1]]:
                    meet(one[first], other[second], one[first])

        early_share = min(1, 2 * rank / tiles)
        job.part(early_share).run(pair, rounds)
        job.part(1 - early_share).run(pair, [ends for ends in rounds if later[ends].any()])

    def _visit_all(self, side: Side, homes: NDArray, k: int) -> None:
        jobs = np.empty((len(self.centers), 4), np.int64)
        jobs[:] = 0, len(homes), 0, -1
        jobs[:, 2] = self._between(homes[len(homes) // 2], slice(None)).argsort()
        members = np.arange(len(homes))
        for part in spans(len(jobs), EFFORT / (len(homes) * TILE * (self.coder.width + 16))):
            self._scan(side, members, jobs[part], k)

    def _one_way(self, queries: NDArray, own: NDArray | None, k: int, job: Job, guess: Any = None) -> Lists:
        """Search for each query, from its home tile outwards. `own` names the row that each leaves out."""
        lists, count = blank(len(queries), k), len(queries)
        own = np.full(count, -1, np.int32) if own is None else own
        codes = self.coder.encode(queries, job.part(0))
        homes = self._homes(codes, job.part(0))

        def work(lines: NDArray) -> NDArray:
            side, home = self._side(codes[lines], queries, lines, own[lines], k), homes[lines]
            members = np.arange(len(lines))
            if guess is not None:
                side.best[:, -1] = guess[lines]
            if count > 1:  # a lone query's visit starts at its home anyway
                self._scan(side, members, visits(home), k)
                side.visited[:] = home
            self._visit_all(side, home, k)
            return _collect(side, members, lines.astype(np.int32), lists)

        pairs = self.layout.packed.size * 2
        size = max(32, min(max(count / (2 * job.threads), 2e7 / pairs), 8 * EFFORT / pairs, 512))
        order = homes.argsort(kind="stable")
        closed = np.concatenate(job.run(work, [order[part] for part in spans(count, size)]))
        return self._complete(queries, own, closed, lists, job.part(0))

    def _complete(self, queries: NDArray, own: NDArray, unfinished: NDArray, lists: Lists, job: Job) -> Lists:
        """Search again for queries that found too few rows, and with better codes for those that were closed."""
        if not len(unfinished):
            return lists
        (distances, indices), k = lists, lists[0].shape[1]
        short = indices[unfinished, -1] == NOBODY
        for lines, closed in ((unfinished[short], False), (unfinished[~short], True)):
            if len(lines):
                lines.sort()
                engine = self._refitted(queries[lines], distances[lines, -1], job) if closed else self
                distances[lines], indices[lines] = engine._one_way(queries[lines], own[lines], k, job)
        return lists

    def _refitted(self, queries: NDArray, reach: NDArray, job: Job) -> "Tiles":
        """An engine whose codes suit these queries; for a few of them, this one with no budget."""
        if len(queries) <= 32:
            patient = copy.copy(self)
            patient.passes = 1
            return patient
        some, ruler = slice(None, None, len(queries) // 256 + 1), self.metric.ruler
        with np.errstate(over="ignore", invalid="ignore"):
            offsets = (self.metric.coordinates(queries[some]) - self.coder.center) * ruler.factors
            lengths = np.nan_to_num(lengths_of(ruler.power, offsets), nan=1e300, posinf=1e300)
        radius = float(np.median(reach[some].clip(0, 1e300)))
        coder = Coder.fit(
            self.metric, self.coder.center, lengths, (2 * radius) ** 0.5 if ruler.cosine else radius, None
        )
        return Tiles(coder, self.points, job, self.passes - 1)


def visits(tiles: NDArray) -> NDArray[np.int64]:
    """The kernel's jobs for members that each visit one tile, given those tiles in runs."""
    edges = np.concatenate([[0], np.flatnonzero(tiles[1:] != tiles[:-1]) + 1, [len(tiles)]])
    jobs = np.full((len(edges) - 1, 4), -1)
    jobs[:, 0], jobs[:, 1], jobs[:, 2] = edges[:-1], edges[1:], tiles[edges[:-1]]
    return jobs


def _collect(side: Side, queries: NDArray, lines: NDArray, lists: Lists) -> NDArray:
    """Copy the queries' lists to their lines of the result, and return the lines that are unfinished."""
    deliver_all(side.best, side.who, queries, *lists, lines)
    return lines[(side.limits[queries] == CLOSED) | (lists[1][lines, -1] == NOBODY)]
