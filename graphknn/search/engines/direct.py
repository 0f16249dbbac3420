"""The engines that need no compiler: NumPy on chunks of queries, for small inputs and for any metric."""

from contextlib import nullcontext

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from graphknn.graph import row_numbers
from graphknn.runtime import one_blas_thread, spans
from graphknn.search.job import Job
from graphknn.search.lists import Lists, blank, gather
from graphknn.space import Metric, Points


def _padded(lines: NDArray, count: int, least: int, values: NDArray, fill: float) -> NDArray:
    """Lay values out in `count` lines, given each one's line in ascending order."""
    sizes = np.bincount(lines, minlength=count)
    table = np.full((count, max(least, sizes.max())), fill, values.dtype)
    table[np.arange(table.shape[1]) < sizes[:, None]] = values
    return table


def _first(distances: NDArray, indices: NDArray, k: int) -> Lists:
    """Keep the k nearest of lines whose rows are in ascending order."""
    return gather((distances, indices), distances.argsort(axis=1, kind="stable")[:, :k])


class Direct:
    """Bracket all the distances, and measure those that could be among the k least."""

    def __init__(self, metric: Metric, points: Points) -> None:
        self.metric, self.points = metric, points

    def search(self, queries: Points | None, k: int, job: Job) -> Lists:
        rows = self.metric.as_queries(self.points) if queries is None else queries
        count, total = rows.shape[0], self.points.shape[0]
        distances, indices = blank(count, k)

        def work(part: slice) -> None:
            own = np.arange(part.start, part.stop) if queries is None else None
            distances[part], indices[part] = self._chunk(rows[part], own, k)

        slow = callable(getattr(self.metric, "metric", None))
        width = 0 if sparse.issparse(rows) else rows.shape[1]
        if slow or count * (total + k * width) < 10**6:
            job = job._replace(threads=1)
        size = 2**14 / total if slow else max(2**17 / total, min(max(32, width), 2**22 / total))
        parts = spans(count, min(size, max(16, -(-count // job.threads))))
        with one_blas_thread() if len(parts) > 1 else nullcontext():
            job.run(work, parts)
        return distances, indices

    def _chunk(self, queries: Points, own: NDArray | None, k: int) -> Lists:
        low, high = self.metric.bracket(queries, self.points)
        count, total = low.shape
        ranked = low.copy() if high is None else high
        if own is not None:
            ranked[np.arange(count), own], low[np.arange(count), own] = np.inf, np.nan
        ranked.partition(k - 1, axis=1)
        chosen = np.flatnonzero(low <= ranked[:, k - 1, None])
        lines, rows = np.divmod(chosen, total)
        indices = rows.reshape(count, k) if len(rows) == count * k else _padded(lines, count, k, rows, -1)
        if high is None:
            distances = np.take_along_axis(low, indices, axis=1)
        else:
            distances = self.metric.measure(queries, self.points, indices)
        distances[indices < 0] = np.inf
        return _first(distances, indices, k)


class Listed:
    """A sparse matrix of precomputed distances, where only the stored entries are candidates."""

    def __init__(self, metric: Metric, points: NDArray) -> None:
        self.metric, self.points = metric, points

    def search(self, queries: Points | None, k: int, job: Job) -> Lists:
        rows = self.metric.as_queries(self.points) if queries is None else queries
        distances, indices = blank(rows.shape[0], k)
        place = np.full(rows.shape[1], -1)
        place[self.points[:, 0].astype(np.intp)] = np.arange(len(self.points))

        def work(part: slice) -> None:
            block = rows[part]
            lines, columns = row_numbers(block.indptr), place[block.indices]
            kept = (columns >= 0) & ((columns != lines + part.start) | (queries is not None))
            tables = (
                _padded(lines[kept], block.shape[0], k, values[kept], fill)
                for values, fill in ((block.data, np.inf), (columns, 0))
            )
            distances[part], indices[part] = _first(next(tables), next(tables), k)

        job.run(work, spans(rows.shape[0], 2**18 / max(k, np.diff(rows.indptr).max())))
        return distances, indices
