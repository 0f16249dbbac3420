"""The tile engine for wide tables with categories or gaps, under the Euclidean distance.

A category becomes a few indicator columns, on which its rarer levels coincide. A gap in a reference row costs (q -
mean)² + variance: it is coded as the column's mean, and the row's variances make one more coordinate, which is 0 in a
query. A gap in a query is coded as 0, and must then take back the column's share of the reference row's squared
length. So for each column that queries may lack, a reference row also carries that share, rounded up, and a query
carries a multiplier or 0: their product comes off the bound with the rest of the dot product. Coordinates are clipped
one by one, which moves no two rows apart whichever columns are left out.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknn.runtime import spans
from graphknn.search.engines.codes import BALL
from graphknn.search.engines.layout import Side, side_of
from graphknn.search.engines.tiles import Tiles
from graphknn.search.job import Job
from graphknn.search.lists import Lists, without
from graphknn.space.metric import sample_of
from graphknn.space.minkowski import TABLE

BUCKETS = 8  # the most indicators of one category
MULTIPLIER = 2**14


class TableCoder(NamedTuple):
    metric: Any
    source: NDArray  # the column of each coordinate
    buckets: dict[int, NDArray]  # by category: each level's indicator
    center: NDArray  # by coordinate, like the next two
    means: NDArray  # what stands for a gap, from the centre
    deviations: NDArray
    lacking: NDArray  # the columns that a query may lack
    step: float = 1.0
    asking: bool = False

    @classmethod
    def fit(cls, metric: Any, points: NDArray, lacking: NDArray) -> "TableCoder":
        buckets, sizes = {}, np.ones(points.shape[1], np.intp)
        for column in np.flatnonzero(metric.ruler.caps == 1).tolist():
            codes = points[:, column]
            counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=1)
            buckets[column] = np.argsort(np.argsort(-counts, kind="stable")) % BUCKETS
            sizes[column] = min(len(counts), BUCKETS)
        source, zeros = np.arange(len(sizes)).repeat(sizes), np.zeros(sizes.sum())
        coder = cls(metric, source, buckets, zeros, zeros.copy(), zeros.copy(), lacking)
        some = sample_of(points, 255)
        sample = np.sort(coder._coordinates(some), axis=0)  # gaps go last
        middle = np.count_nonzero(sample == sample, axis=0) // 2
        coder = coder._replace(center=np.nan_to_num(sample[middle.clip(max=len(sample) - 1), np.arange(len(source))]))
        with np.errstate(over="ignore", invalid="ignore"):
            for column in np.flatnonzero(np.isnan(points.min(axis=0))).tolist():
                own, known = source == column, points[points[:, column] == points[:, column], column]
                if len(known):
                    cells = coder._indicators(column, known) if column in buckets else known[:, None]
                    cells = cells - coder.center[own]
                    coder.means[own], coder.deviations[own] = cells.mean(axis=0), cells.std(axis=0)
            reach = np.nan_to_num(np.abs(coder._coordinates(some)) * coder.factors).max(axis=1)
        return coder._replace(step=float(np.clip(np.quantile(reach, 0.9) / coder.room, 1e-300, 1e300)))

    @property
    def factors(self) -> NDArray:
        return self.metric.ruler.factors[self.source]

    @property
    def room(self) -> int:
        """The largest code: the coordinates and the deviations together stay within the ball."""
        return int(BALL / (2 * len(self.source)) ** 0.5)

    @property
    def normed(self) -> int:
        """The leading codes that make a row's length."""
        return len(self.source) + 1

    @property
    def width(self) -> int:
        return (self.normed + len(self.lacking) + 1) // 2 * 2

    def _indicators(self, column: int, codes: NDArray) -> NDArray:
        """Two of these lie 1 apart or coincide. An unseen level has none."""
        table, seen = self.buckets[column], (codes >= 0) & (codes < len(self.buckets[column]))
        chosen = np.where(seen, table[np.where(seen, codes, 0).astype(np.intp)], -1)
        return (chosen[:, None] == np.arange(min(len(table), BUCKETS))) * 0.5**0.5 + (codes * 0)[:, None]

    def _coordinates(self, points: NDArray) -> NDArray[np.float64]:
        rows = points.take(self.source, axis=1)
        for column in self.buckets:
            rows[:, self.source == column] = self._indicators(column, points[:, column])
        return rows - self.center

    def encode(self, points: NDArray, job: Job) -> NDArray[np.int16]:
        codes, count = np.zeros((len(points), self.width), np.int16), len(self.source)
        starts = np.flatnonzero(np.diff(self.source, prepend=-1))

        def steps(values: NDArray) -> NDArray:
            return np.nan_to_num(values * self.factors / self.step).clip(-self.room, self.room)

        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            spreads = np.floor(steps(self.deviations)) ** 2

        def work(part: slice) -> None:
            shares = codes[part, self.normed : self.normed + len(self.lacking)]
            with np.errstate(over="ignore", under="ignore", invalid="ignore"):
                rows = self._coordinates(points[part])
                gaps = np.isnan(rows)
                codes[part, :count] = rows = np.rint(steps(np.where(gaps, 0 if self.asking else self.means, rows)))
            if self.asking:
                shares[:] = gaps[:, starts[self.lacking]] * MULTIPLIER
            else:
                variances = gaps * spreads
                codes[part, count] = np.sqrt(variances.sum(axis=1))
                squares = np.add.reduceat(rows * rows + variances, starts, axis=1)
                shares[:] = np.ceil(squares[:, self.lacking] / (2 * MULTIPLIER))

        job.run(work, spans(len(points), max(128, 2**16 / count)))
        return codes


class _TableTiles(Tiles):
    coder: Any

    def _boxed_columns(self, codes: NDArray) -> NDArray:
        whole = np.flatnonzero(~np.isin(self.coder.source, self.coder.lacking))
        return whole[super()._boxed_columns(codes[:, whole])] if len(whole) else whole

    def _located(self, codes: NDArray) -> NDArray:
        return np.ascontiguousarray(
            codes[:, self.leading if len(self.leading) > 8 else slice(self.coder.normed)][:, :32]
        )

    def _side(self, codes: NDArray, queries: NDArray, lines: NDArray, own: NDArray, k: int) -> Side:
        rows = queries[lines]
        side = side_of(self.coder, codes, self.leading, rows, np.arange(len(lines)), own, k)
        return side._replace(costs=self.metric.costs(rows))

    def _complete(self, queries: NDArray, own: NDArray, unfinished: NDArray, lists: Lists, job: Job) -> Lists:
        lists[1][unfinished, -1] = -1
        return lists


class Masked:
    """`tree` answers the queries that the codes do not suit."""

    def __init__(self, metric: Any, points: NDArray, tree: Callable[[], Any]) -> None:
        self.metric, self.points, self.tree = metric, np.asarray(points, np.float64), tree
        self.tiles: Any = None

    def search(self, queries: NDArray | None, k: int, job: Job) -> Lists:
        rows = self.points if queries is None else np.asarray(queries, np.float64)
        tiles, lacking = self.tiles, np.flatnonzero(np.isnan(rows.min(axis=0)))
        if tiles is None or not np.isin(lacking, tiles.coder.lacking).all():
            lacking = lacking if tiles is None else np.union1d(lacking, tiles.coder.lacking)
            tiles = _TableTiles(TableCoder.fit(self.metric, self.points, lacking), self.points, job.part(0.05))
            tiles.coder, tiles.ruler = tiles.coder._replace(asking=True), self.metric.ruler._replace(mode=TABLE)
            self.tiles = tiles
        distances, indices = tiles._one_way(rows, np.arange(len(rows)) if queries is None else None, k, job.part(0.95))
        if len(closed := np.flatnonzero(indices[:, -1] < 0)):
            lists = self.tree().search(rows[closed], k + (queries is None), job.part(0))
            distances[closed], indices[closed] = without(lists, closed) if queries is None else lists
        return distances, indices
