"""Which engine answers a search. The exact engines agree to the last bit, so the choice affects only the time."""

import os
import threading
from contextlib import nullcontext
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from graphknn.runtime import one_blas_thread
from graphknn.search.engines.blocks import Blocks, is_large_map
from graphknn.search.engines.codes import WIDEST
from graphknn.search.engines.direct import Direct, Listed
from graphknn.search.engines.pilot import Pilot
from graphknn.search.engines.settled import Settled
from graphknn.search.engines.views import Views, scattered_columns
from graphknn.search.job import Job
from graphknn.search.lists import Lists
from graphknn.space import Metric, Points
from graphknn.space.mapped import Mapped
from graphknn.space.minkowski import POWER, SQUARE, TABLE
from graphknn.space.sparse import Sparse

FEW_ROWS = 1000  # below this, nobody waits for a compiler
FEW_PAIRS = 10**6
_compiled: set[Any] = set()  # the engines that have run in this process, which small searches may then use too


class Chooser:
    """Builds each engine when a search first calls for it, and keeps it."""

    def __init__(self, metric: Metric, points: Points, rows: NDArray | None, recall: float | None, seed: Any) -> None:
        """Search among points[rows], or among all the points."""
        self.metric: Any = metric
        self.points, self.rows = points if rows is None else points[rows], rows
        self.recall, self.seed = recall, seed
        self.asked = 0  # queries so far: enough single ones pay for an index too
        self.engines: dict[str, Any] = {}
        self.measured_recall = 1.0
        self._locks: dict[int, Any] = {}  # threads build each engine once; a forked child needs a lock of its own
        self._pilot: Pilot | None = None
        self._favourite: str | None = None  # of the tree and the tiles
        self._planned = 0  # queries that the tiles' codes were chosen for

    def search(self, queries: Points | None, k: int, job: Job, name: str | None = None) -> Lists:
        """Search with the best engine. Tests and benchmarks may name one."""
        count = (self.points if queries is None else queries).shape[0]
        self.asked += count
        with one_blas_thread() if count > 8 or not self.engines else nullcontext():
            with self._locks.setdefault(os.getpid(), threading.Lock()):
                name = name or self._choose(queries, k, job)
                engine = self._engine(name, queries is None, k, job)
            lists = engine.search(queries, k, job)
        _compiled.update((name, (name, self.points.dtype)))
        self.measured_recall = getattr(engine, "measured_recall", 1.0)
        return lists

    def _choose(self, queries: Points | None, k: int, job: Job) -> str:
        name = self._exact(queries, k, job)
        if name in ("tree", "settled") and is_large_map(self.points):
            return "blocks"
        if name == "tiles" and self.recall is not None and self.recall < 1:
            total, width = self.points.shape
            count = total / 2 if queries is None else len(queries)
            if count >= 6000 and total >= 20_000 and count * total * min(width, 256) > 5e10:  # pays for the k-means
                return "cells"
        return name

    def _exact(self, queries: Points | None, k: int, job: Job) -> str:
        metric, total = self.metric, self.points.shape[0]
        if isinstance(metric, Mapped):
            return "settled"
        if metric.name == "precomputed":
            return "listed" if sparse.issparse(metric.matrix if queries is None else queries) else "direct"
        if not (hasattr(metric, "ruler") or isinstance(metric, Sparse)) or k * k > max(400 * total, 512**2):
            return "direct"  # for such a k, lists cost more than partitioning all the distances
        pairs = self.asked * total
        worth_compiling = pairs >= (FEW_PAIRS if total >= FEW_ROWS else 50 * FEW_PAIRS) and self.asked > 4
        if isinstance(metric, Sparse):
            return "inverted" if worth_compiling else "direct"
        if not worth_compiling and (pairs <= 10**4 or self.asked <= 4):
            return "direct"
        name = self._dense(queries, k, job, worth_compiling)
        ready = ("tree" in _compiled) if name == "tree" else (name, self.points.dtype) in _compiled and queries is None
        return name if worth_compiling or ready else "direct"

    def _dense(self, queries: Points | None, k: int, job: Job, may_try: bool) -> str:
        """Choose among the compiled engines, with a trial of the tree only if it `may_try`."""
        ruler, (total, width) = self.metric.ruler_for(queries), self.points.shape
        count = total if queries is None else len(queries)
        if ruler.mode == TABLE:
            codable = may_try and ruler.power == SQUARE and 8 < width <= WIDEST // 9 and count * total * width > 2e8
            if codable and self._masked_is_faster(queries, k, job):
                return "masked"
            return "views" if count * total > 1e8 and self._scattered else "tree"
        if ruler.power == POWER or not 5 < width <= WIDEST or total * width < max(30_000, 400_000 / count):
            return "tree"
        if not may_try:
            return "tiles" if total * width > 10**5 and width > 64 else "tree"
        if self._favourite is None:
            self._favourite = "tree" if self._tree_is_faster(queries is None, k, job) else "tiles"
        return self._favourite

    def _tree_is_faster(self, own: bool, k: int, job: Job) -> bool:
        """Try the tree on a few rows. The times, in microseconds a query, were fitted to `search --engines`."""
        total, width = self.points.shape
        if width > 16 and (width > 64 or self._pilot_for(k).dimension > 5.5):
            return False
        if is_large_map(self.points):
            return self._pilot_for(k).dimension < 0.5 * np.log2(total) - 1
        lists, count = (k + 8) / 23, total if own else max(self.asked, 1000)
        tree = 0.25 * lists + 1e-3 * self._engine("tree", own, k, job).effort(k) * (width + 4)
        least = (1.25 + 0.015 * width) * (0.2 + 0.8 * lists)
        pairs = 1.5e-6 * total * (width + 12) * (1 if own else 2)
        tiles = least + min(pairs, tree / 2) + (1500 + 0.004 * total * width) / count
        if tree > tiles:
            del self.engines["tree"]
        return tree <= tiles

    def _masked_is_faster(self, queries: Points | None, k: int, job: Job) -> bool:
        """Likewise for a table, whose tree is also slowed by the gaps in the queries."""
        total, width = self.points.shape
        tree = 1.5e-3 * self._engine("tree", False, k, job).effort(k, queries) * (width + 4)
        return tree > (2 + 0.03 * width) * (k + 8) / 23 + 3e-6 * total * (2.5 * width + 12)

    @cached_property
    def _scattered(self) -> list[int]:
        return scattered_columns(self.metric, self.points)

    def _pilot_for(self, k: int) -> Pilot:
        if self._pilot is None:
            self._pilot = Pilot(self.metric, self.points, k)
        return self._pilot

    def _engine(self, name: str, own: bool, k: int, job: Job) -> Any:
        if name == "tiles" and self.asked > 16 * self._planned:  # so many more queries deserve better codes
            self.engines.pop(name, None)
        if name not in self.engines:
            self.engines[name] = self._build(name, own, k, job.part(0.02))
        return self.engines[name]

    def _build(self, name: str, own: bool, k: int, job: Job) -> Any:
        metric, points = self.metric, self.points
        if name in ("direct", "listed"):
            return (Direct if name == "direct" else Listed)(metric, points)
        if name == "settled":
            return Settled(metric, points, lambda plain, rows: Chooser(plain, rows, None, self.recall, self.seed), job)
        if name == "blocks":
            return Blocks(points, lambda block: Chooser(metric, block, None, None, None))
        if name == "inverted":
            from graphknn.search.engines.inverted import Inverted

            return Inverted(metric, points)
        if name in ("tree", "views"):
            from graphknn.search.engines.tree import Tree

            if name == "views":
                return Views(metric, points, self._scattered, partial(Tree, job=job.part(0)))
            return Tree(metric, points, job)
        if name == "masked":
            from graphknn.search.engines.masked import Masked

            return Masked(metric, points, partial(self._engine, "tree", own, k, job.part(0)))
        from graphknn.search.engines.cells import Cells
        from graphknn.search.engines.tiles import Tiles

        pilot = self._pilot_for(k)
        if name == "cells":
            return Cells(pilot.coder(0), points, job, self.recall or 1.0, self.seed)
        self._planned = max(self.asked, 1000)
        return Tiles(pilot.coder(len(points) * (len(points) / 2 if own else self._planned)), points, job)
