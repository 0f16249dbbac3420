"""The approximate engine: the tiles are k-means cells, and a query visits only the cells near it.

Within those cells the search is exact, so a true neighbour is found precisely when its cell is visited. The exact
neighbours of a random sample of the queries therefore give the recall at every width of visit at once.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.search.engines.codes import Coder
from graphknn.search.engines.layout import Side
from graphknn.search.engines.pilot import principal_axes
from graphknn.search.engines.splitting import into_runs
from graphknn.search.engines.tiles import Tiles, visits
from graphknn.search.job import Job
from graphknn.search.lists import Lists

SAMPLE = 2000  # queries whose exact neighbours set the width
ROUNDS = 6  # of k-means
SHORTFALL = 0.003  # the recall less three standard errors stays within this of the request


class Cells(Tiles):
    def __init__(self, coder: Coder, points: NDArray, job: Job, recall: float, seed: Any) -> None:
        self.recall, self.seed, self.measured_recall = recall, seed, 1.0
        super().__init__(coder, points, job)

    def _located(self, codes: NDArray) -> NDArray:
        return codes if self.axes is None else codes.astype(np.float32) @ self.axes

    @staticmethod
    def _short_axes(codes: NDArray) -> NDArray[np.float32] | None:
        """A few axes that hold most of the spread, if there are such: the cells are found sooner on them."""
        rows = (codes - codes.mean(axis=0)).astype(np.float32) / 2**15
        count = min(96, rows.shape[1] // 3)
        if count < 16:
            return None
        axes = np.ascontiguousarray(principal_axes(rows, count), np.float32)
        return axes if np.square(rows @ axes).sum() > 0.85 * np.square(rows).sum() else None

    def _place(self, centers: NDArray) -> None:
        self.centers, self.squares = centers, np.einsum("ij,ij->i", centers, centers)

    def _group(self, codes: NDArray, job: Job) -> tuple[NDArray, NDArray, NDArray[np.float32]]:
        count = max(1, min(int(1.5 * len(codes) ** 0.5), len(codes) // 64))
        chosen = np.random.default_rng(self.seed).choice(len(codes), min(len(codes), 48 * count), replace=False)
        self.axes = self._short_axes(codes[chosen[:1000]])
        sample = self._located(codes[chosen]).astype(np.float32)
        centers = sample[:count]
        for _ in range(ROUNDS):
            self._place(centers)
            homes = np.unique(self._homes(sample, job, located=True), return_inverse=True)[1]
            shares = (1 / np.bincount(homes))[homes].astype(np.float32)
            centers = csr_array((shares, (homes, np.arange(len(sample))))) @ sample
        spreads = np.bincount(homes, np.square(sample - centers[homes]).sum(axis=1)) / np.bincount(homes)
        leading = centers[:, np.argsort(-centers.var(axis=0))[:32]].clip(-32000, 32000).astype(np.int16)
        ones = np.ones(leading.shape[1])
        chain = into_runs(leading, ones, ones * np.inf, 1, 1).order  # near cells in a row, so chunks share visits
        self._place(centers[chain])
        used, self.home_of = np.unique(self._homes(codes, job), return_inverse=True)
        self.spreads = (spreads[chain][used] + 1).astype(np.float32)
        bounds = np.append(0, np.bincount(self.home_of).cumsum())
        return self.home_of.argsort(kind="stable"), bounds, self.centers[used]

    def _detours(self, codes: NDArray) -> NDArray[np.float32]:
        """How much farther each cell's centre is than the nearest, relative to that distance and its cell's size."""
        rows = self._located(codes)
        apart = self._apart(rows)
        homes = apart.argmin(axis=1)
        least = apart[np.arange(len(codes)), homes]
        nearest = np.maximum(least + np.einsum("ij,ij->i", rows, rows, dtype=np.float32), 0)
        apart -= least[:, None]
        apart *= (1 / (nearest + self.spreads[homes]))[:, None]
        return apart

    def search(self, queries: NDArray | None, k: int, job: Job) -> Lists:
        rows = self.points if queries is None else self._readable(queries)
        self.measured_recall = 1.0
        if len(rows) < 3 * SAMPLE:  # too few to sample
            return super().search(queries, k, job)
        own = np.arange(len(rows)) if queries is None else None
        some = np.sort(np.random.default_rng(self.seed).spawn(1)[0].choice(len(rows), SAMPLE, replace=False))
        exact, truth = self._one_way(rows[some], None if own is None else some, k, job.part(0.1))
        detours = self._detours(self.coder.encode(rows[some], job.part(0)))
        width = _width(np.take_along_axis(detours, self.home_of[truth], axis=1), self.recall)
        visited = ((detours <= width) @ np.bincount(self.home_of)).mean() / len(self.points)
        if visited > (0.4 if queries is None else 0.8):  # the exact search is as fast
            return super().search(queries, k, job.part(0.9))

        def visit(side: Side, homes: NDArray) -> None:
            detours = self._detours(side.pairs.view(np.int16))
            members, cells = np.divmod(np.flatnonzero(detours <= width), len(self.centers))
            rings = (detours[members, cells] > width / 3) * len(self.centers) + cells  # the near ring goes first
            order = rings.astype(np.min_scalar_type(2 * len(self.centers))).argsort(kind="stable")
            self._scan(side, members[order], visits(cells[order]), k)

        distances, indices = self._one_way(rows, own, k, job.part(0.9), visit=visit)
        self.measured_recall = float((distances[some] <= exact[:, -1:]).mean())
        return distances, indices


def _width(needed: NDArray, request: float) -> float:
    """The least width that safely gives the requested recall, from each neighbour's need."""
    for width in np.quantile(needed, np.linspace(request, 1, 200), method="higher") * 1.0001 + 1e-5:
        recalls = (needed <= width).mean(axis=1)
        error = (recalls.var() + 2 / len(recalls)) ** 0.5 / len(recalls) ** 0.5  # as if two more had found nothing
        if recalls.mean() - 3 * error >= request - SHORTFALL:
            break
    return float(width)
