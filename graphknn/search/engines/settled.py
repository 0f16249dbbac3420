"""The engine for metrics that are Euclidean after a map: search the images, then settle what their rounding blurs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphknn.runtime import spans
from graphknn.search.job import Job
from graphknn.search.lists import Lists, blank, nearest_first, without
from graphknn.search.ties import TIE
from graphknn.space.mapped import Mapped
from graphknn.space.minkowski import Minkowski

PRECISION = 1e-9  # a distance that the map may have changed by more than this share is measured again


class Settled:
    def __init__(self, metric: Mapped, points: NDArray, engine_for: Callable[[Any, NDArray], Any], job: Job) -> None:
        self.metric, self.points = metric, points
        self.images = self._embed(points, job)
        self.plain = Minkowski("euclidean", self.images)
        self.engine = engine_for(self.plain, self.images)

    def _embed(self, points: NDArray, job: Job) -> NDArray[np.float64]:
        parts = spans(len(points), max(256, 2**15 / points.shape[1]))
        return np.concatenate(job.part(0).run(lambda part: self.metric.embed(points[part]), parts))

    def search(self, queries: NDArray | None, k: int, job: Job) -> Lists:
        own = queries is None
        rows, images = (self.points, self.images) if queries is None else (queries, self._embed(queries, job))
        result, most = blank(len(rows), k), len(self.points) - own
        pending, depth = np.arange(len(rows)), min(k + 1, most)
        lists = self.engine.search(None if own else images, depth, job)
        self.measured_recall = self.engine.measured_recall  # the later rounds are for a few rows
        while True:
            pending = self._settle(rows, pending, lists, result, depth == most, job.part(0))
            if not len(pending):
                return result
            depth = min(2 * depth + 4, most)
            lists = self.engine.search(images[pending], depth + own, job.part(0))
            lists = without(lists, pending) if own else lists

    def _settle(
        self, rows: NDArray, pending: NDArray, lists: Lists, result: Lists, complete: bool, job: Job
    ) -> NDArray:
        """Write the pending queries' results, and return those that a row beyond their lists could still enter."""
        k = result[0].shape[1]

        def work(part: slice) -> NDArray:
            lines = part if len(pending) == len(rows) else pending[part]
            queries = rows[lines]
            distances, indices = self.plain.finish(lists[0][part], queries), lists[1][part]
            farthest = distances[:, -1].copy()
            doubt = self.metric.doubt(queries, farthest) + farthest * (self.plain.ruler.stretch - 1)
            line, slot = _blurred(distances, 2 * (doubt + TIE * farthest), doubt / PRECISION)
            for some in spans(len(line), 2**17 / rows.shape[1]):
                again = self.metric.measure(queries[line[some]], self.points, indices[line[some], slot[some], None])
                distances[line[some], slot[some]] = again[:, 0]
            line = np.unique(line)
            distances[line], indices[line] = nearest_first(distances[line], indices[line], indices.shape[1])
            result[0][lines], result[1][lines] = distances[:, :k], indices[:, :k]
            return pending[:0] if complete else pending[part][distances[:, k - 1] >= farthest - doubt]

        return np.concatenate(job.run(work, spans(len(pending), 2**17 / lists[0].shape[1])))


def _blurred(distances: NDArray, apart: NDArray, least: NDArray) -> tuple[NDArray, NDArray]:
    """The lines and slots of the sorted entries that lie within `apart` of another, or under `least`, of their line."""
    flat, depth = distances.ravel(), distances.shape[1]
    steps = flat[1:] - flat[:-1]
    steps[depth - 1 :: depth] = np.inf
    close, small = np.flatnonzero(steps <= apart.max()), np.flatnonzero(flat <= least.max())
    close, blurred = close[steps[close] <= apart[close // depth]], np.zeros(len(flat), bool)
    blurred[close] = blurred[close + 1] = blurred[small[flat[small] <= least[small // depth]]] = True
    return np.divmod(np.flatnonzero(blurred), depth)
