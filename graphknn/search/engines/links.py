"""A rough graph on the rows, from narrow visits, and climbs through it from neighbour to neighbour.

Links from one partition stay within its cells' reach, and a climb on them stalls. A second partition, of what is left
of each row once its cell's centre is taken away, brings together rows that are alike in other ways.
"""

import numpy as np
from numpy.typing import NDArray

from graphknn.runtime import spans
from graphknn.search.engines.layout import Layout, half_norms
from graphknn.search.engines.partition import Partition, chunks
from graphknn.search.job import Job
from graphknn.search.kernels.climb import climb, link_both_ways
from graphknn.search.kernels.scan import COLS
from graphknn.search.lists import Lists, blank

DEGREE, ACROSS = 16, 8  # the least links of a row from the first partition, and from the second


class Links:
    def __init__(
        self, first: Partition, layout: Layout, codes: NDArray, k: int, cells: int, rng: np.random.Generator, job: Job
    ) -> None:
        """`codes` are in the order of the first partition, whose `layout` holds them. A row visits `cells` in each."""
        coded, degree, across = first.coded, max(k, DEGREE + cells // 2), ACROSS + cells // 4
        rests, homes = np.empty_like(codes), first.home_of[first.order]
        self.norms = np.empty(len(codes), np.int32)

        def subtract(part: slice) -> None:
            rests[part] = (codes[part] >> 1) - (first.centers.codes[homes[part]] >> 1)  # halved, to stay in range
            self.norms[part] = half_norms(coded.coder, codes[part])

        job.part(0).run(subtract, spans(len(codes), 2**18 / codes.shape[1]))
        second = Partition(coded, rests, rng, job.part(0.2), angles=True)
        other = coded.layout(codes, second.order, second.sizes, job.part(0))
        self.links = np.ones((len(codes), 2 * (degree + across) + 10), np.int32)
        for visit in ((first, layout, codes, degree, cells), (second, other, rests, across, cells)):
            link_both_ways(*self._lists(codes, *visit, job.part(0.4)), self.links, visit[3] + 4)
        self.codes = np.pad(codes, ((0, 0), (0, -codes.shape[1] % COLS))) if codes.shape[1] % COLS else codes

    @staticmethod
    def _lists(codes: NDArray, cells: Partition, layout: Layout, keys: NDArray, k: int, most: int, job: Job) -> Lists:
        lists, order = blank(len(codes), k), np.arange(len(codes)) if keys is codes else cells.order

        def work(part: slice) -> None:
            rows = order[part]
            side = cells.coded.side(codes[rows], k, rows)
            lists[0][rows], lists[1][rows] = cells.visit(layout, side, keys[rows], k, most)

        job.run(work, chunks(len(codes), k, job))
        return lists

    def climb(self, rows: NDArray, k: int, beam: int) -> NDArray:
        """The k nearest that each of a few thousand rows finds by following the links of its `beam` nearest."""
        found = np.empty((len(rows), k), np.int32)
        climb(self.codes, self.norms, self.links, rows, beam, found)
        return found
