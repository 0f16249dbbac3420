"""The approximate engine: the tiles are k-means cells, and a query visits only the cells near it.

The exact neighbours of a sample of the queries show how wide a visit the recall needs. Where that is very wide, a whole
graph makes narrow visits instead, and climbs through its neighbours' neighbours with a beam that the same sample sets.
Rows are ranked by their codes and only the last k are measured, unless the sample shows that the codes mislead.
No query's result depends on another's being finished, so the threads change nothing.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknn.runtime import spans
from graphknn.search.engines.codes import Coder
from graphknn.search.engines.layout import leading_columns
from graphknn.search.engines.links import Links
from graphknn.search.engines.partition import Coded, Partition, chunks
from graphknn.search.engines.sample import Sample, sample_size
from graphknn.search.engines.splitting import frozen
from graphknn.search.engines.tiles import PASSES, Tiles
from graphknn.search.job import Job
from graphknn.search.kernels.climb import measure
from graphknn.search.kernels.nearest import NOBODY, SHORT
from graphknn.search.lists import Lists, blank
from graphknn.space.minkowski import SQUARE

CLIMB = 9000  # a climb costs about as much as meeting this many wide rows
BEAMS = np.unique(np.geomspace(2, 160, 24).astype(int))
NARROW = 24  # a climb starts from two visits this many times narrower than would do by itself


class Visit(NamedTuple):
    covered: float  # rows that a query meets
    cells: int  # the most that it visits
    width: float  # its largest detour
    rough: bool = True  # whether the codes rank the rows


class Cells(Tiles):
    """A row's rank is its place when they are taken cell after cell."""

    def __init__(self, coder: Coder, points: NDArray, job: Job, recall: float, seed: Any) -> None:
        self.coder, self.metric, self.points, self.passes = coder, coder.metric, points, PASSES
        self.recall, self.seed, self.measured_recall = recall, seed, 1.0
        codes = coder.encode(points, job.part(0.3))
        self.ruler, self.leading = self.metric.ruler, leading_columns(codes)
        self.coded = Coded(coder, points, self.leading)
        self.cells = Partition(self.coded, codes, np.random.default_rng(seed), job.part(0.5))
        self.order = self.cells.order
        self.codes = codes = codes.take(self.order, axis=0)
        self.rough = self.coded.layout(codes, np.arange(len(codes)), self.cells.sizes, job.part(0.2))
        self.layout = self.rough._replace(order=self.order[self.rough.order], step=float(coder.step))
        self._place(self._located(self.cells.centers.codes).astype(np.float32))

    def search(self, queries: NDArray | None, k: int, job: Job) -> Lists:
        own, self.measured_recall = queries is None, 1.0
        rows = self.points if queries is None else self._readable(queries)
        if len(rows) < 3 * sample_size(len(rows)):
            return super().search(queries, k, job)
        rng = np.random.default_rng(self.seed).spawn(1)[0]
        some = np.sort(rng.choice(len(rows), sample_size(len(rows)), replace=False))  # ranks, of our own rows
        lines = self.order[some] if own else some
        sample = Sample(lines, *self._one_way(rows[lines], lines if own else None, k, job.part(0.1)), self.recall)
        visit, lists = self._plan(self.coder.encode(rows[lines], job.part(0)), sample), blank(len(rows), k)
        if not (own and self._climb(some, sample, visit, lists, rng, job.part(0.9))):
            if visit.covered > (0.4 if own else 0.8) * len(self.points):  # the exact search is as fast
                return super().search(queries, k, job.part(0.9))
            self._visit(rows, own, visit, lists, some)
            visit = visit._replace(rough=sample.enough(sample.hits(lists[0][lines])))
            parts = [np.arange(part.start, part.stop) for part in chunks(len(rows), k, job)]
            job.part(0.9).run(partial(self._visit, rows, own, visit, lists), parts)
        short = np.flatnonzero(lists[1][:, -1] == NOBODY)
        self._complete(rows, np.arange(len(rows)) if own else np.full(len(rows), -1), short, lists, job.part(0))
        self.measured_recall = float(sample.hits(lists[0][lines]).mean())
        return lists

    def _plan(self, codes: NDArray, sample: Sample) -> Visit:
        """The cheapest visit that takes in enough of the sample's true neighbours."""
        sizes, (detours, cells) = self.cells.sizes, self.cells.centers.detours(codes, 1000)
        places = np.full((len(codes), len(sizes)), cells.shape[1] - 1)  # the last place also stands for all beyond
        np.put_along_axis(places, cells, np.arange(cells.shape[1]), axis=1)
        places = np.take_along_axis(places, self.cells.home_of[sample.indices], axis=1)
        needed, costs = np.take_along_axis(detours, places, axis=1), sizes[cells] + 50

        def fits(most: int, width: float) -> bool:
            return sample.enough((places < most) & (needed <= width), margin=0.001)  # for the codes' rounding

        plans = [Visit(len(self.points), len(sizes), 1.0)]
        for most in np.unique(np.geomspace(1, max(1, cells.shape[1] - 1), 20).astype(int)).tolist():
            if fits(most, 1.0) and 30 * most < min(plans).covered:
                width = _least(np.unique(needed[places < most]), partial(fits, most))
                covered = (costs[:, :most] * (detours[:, :most] <= width)).sum() / len(codes)
                plans.append(Visit(covered + 30 * most, most, width))
        return min(plans)

    def _visit(self, rows: NDArray, own: bool, visit: Visit, lists: Lists, some: NDArray) -> None:
        """Write the result of some queries: outside rows, or our own by rank."""
        k, lines = lists[0].shape[1], self.order[some] if own else some
        codes = self.codes[some] if own else self.coder.encode(rows[some], Job.alone())
        side = self.coded.side(codes, k, (some if visit.rough else lines) if own else None)
        side = side._replace(points=frozen(rows), rows=lines.astype(np.int32))
        found = self.cells.visit(self.rough if visit.rough else self.layout, side, codes, k, visit.cells, visit.width)
        if visit.rough:
            self._measure(rows, lines, found[1], lists)
        else:
            lists[0][lines], lists[1][lines] = found

    def _measure(self, rows: NDArray, lines: NDArray, ranks: NDArray, lists: Lists) -> None:
        found = np.where(ranks == NOBODY, ranks, self.order.take(ranks, mode="clip"))
        measure(self.metric.ruler, frozen(rows), lines.astype(np.int32), frozen(self.points), found, *lists)

    def _climb(self, some: NDArray, sample: Sample, visit: Visit, lists: Lists, rng: Any, job: Job) -> bool:
        """Fill the lists by climbs. Return False where the visit is cheaper, or no beam reaches the recall."""
        count, k = lists[0].shape
        cost = CLIMB * (1 + 110 / self.coder.width) * max(1, k / 15)
        if k > SHORT or self.metric.ruler.power != SQUARE or self.coder.folded or min(visit.covered, count / 2) < cost:
            return False
        cells = int(np.clip(visit.covered * len(self.cells.sizes) / (NARROW * count), 2, 32))
        links = Links(self.cells, self.rough, self.codes, k, cells, rng, job.part(0.5))

        def finish(ranks: NDArray, beam: int, job: Job) -> None:
            def work(part: slice) -> None:
                self._measure(self.points, self.order[ranks[part]], links.climb(ranks[part], k, beam), lists)

            job.run(work, spans(len(ranks), min(4096, 2**16 / beam, len(ranks) / (2 * job.threads))))

        def fits(beam: int) -> bool:
            finish(some, beam, job.part(0))
            return sample.enough(sample.hits(lists[0][sample.lines]))

        if (beam := _least(np.append(BEAMS, 0), fits)) > 0:
            finish(np.arange(count), int(beam), job.part(0.5))
        return beam > 0


def _least(options: NDArray, fits: Callable[[Any], bool]) -> float:
    """The first option that fits, where all later ones do; or else the last."""
    return options[bisect_left(options.tolist(), True, hi=len(options) - 1, key=fits)].item()
