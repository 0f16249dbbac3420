"""Search among encoded rows: duplicates, ties and the checks that every engine relies on."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from graphknn.graph import per_edge, per_row, row_entries, row_numbers
from graphknn.graph.edges import kept_pointers
from graphknn.runtime import Progress, require_memory, spans, thread_count
from graphknn.search.copies import Copies, crowded
from graphknn.search.engines.choice import Chooser
from graphknn.search.job import Job
from graphknn.search.lists import Lists, blank, without
from graphknn.search.ties import Reach, beyond
from graphknn.space import Metric, Points, fit_metric

MOST_ROWS = 2**31 - 2


def check_k(k: Any, rows: int | None, others: bool = True) -> None:
    """Refuse a k that so many rows, if that is known, cannot supply."""
    if not isinstance(k, Integral) or isinstance(k, bool) or int(k) < 1:
        raise ValueError(f"k={k!r} is not a number of neighbours; use a whole number of 1 or more.")
    if rows is not None and int(k) > (most := max(rows - others, 0)):
        raise ValueError(
            f"k={k} is more than the {most} {'other ' * others}rows there are to choose from; "
            + (f"use k={most} or less." if most else "pass at least two rows.")
        )


class Searcher:
    """The reference rows, their fitted metric, and the engines built on them so far.

    The parameters are those of `NeighborIndex`, but `points` are already encoded, and never copied, and
    `metric` may be one that is already fitted.
    """

    def __init__(
        self,
        points: Points,
        categorical: NDArray[np.bool_] | None = None,
        *,
        metric: str | Callable[..., float] | Metric = "euclidean",
        p: float = 2,
        metric_params: dict | None = None,
        scale: str | None = None,
        recall: float | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = -1,
        progress: bool | str = "auto",
    ) -> None:
        if not (recall is None or (isinstance(recall, Real) and 0 < float(recall) <= 1)):
            raise ValueError(f"recall={recall!r} is not a share; use a number above 0 and up to 1, or None for exact.")
        if points.shape[0] > MOST_ROWS:
            raise ValueError(f"{points.shape[0]:,} rows are more than {MOST_ROWS:,}; use graphknn.distributed.")
        if recall is not None and not (random_state is None or isinstance(random_state, Integral)):
            raise ValueError(f"random_state={random_state!r} is not a seed; use a whole number, or None.")
        thread_count(n_jobs)
        fitted = isinstance(metric, Metric)
        self.metric: Metric = metric if fitted else fit_metric(points, categorical, metric, p, metric_params, scale)  # type: ignore[arg-type, assignment]
        self.points = self.metric.reference(points)
        self.recall, self.random_state, self.n_jobs, self.progress = recall, random_state, n_jobs, progress
        self.measured_recall: float | None = None  # of the latest search, if a recall was asked for
        self._engines: dict[int, Chooser] = {}

    def __len__(self) -> int:
        return self.points.shape[0]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_engines": {}}  # engines are laid out for one processor, and are quickly rebuilt

    def among(self, rows: NDArray) -> Self:
        """A searcher over some of the reference rows, with the same fitted metric."""
        subset = copy.copy(self)
        subset.points = self.points[rows]
        for name in ("copies", "_crowded"):
            subset.__dict__.pop(name, None)
        return subset

    @cached_property
    def copies(self) -> Copies:
        return Copies.of(self.points)

    @cached_property
    def _crowded(self) -> bool:
        return crowded(self.points)

    def _engine(self, most: int) -> Chooser:
        """The engine on the first `most` copies of each row; 0 keeps them all."""
        if most and self.copies.counts.max() <= most:
            most = 0
        if most not in self._engines:
            rows = self.copies.earliest(most) if most else None
            self._engines[most] = Chooser(self.metric, self.points, rows, self.recall, self.random_state)
        return self._engines[most]

    @contextmanager
    def job(self) -> Iterator[Job]:
        with Progress("Searching", progress=self.progress) as bar:
            yield Job(thread_count(self.n_jobs), bar)

    def check(self, k: Any, count: int, others: bool) -> None:
        """Refuse a k that has no answer, or whose answer for `count` queries cannot fit."""
        check_k(k, len(self), others)
        require_memory(24.0 * count * int(k), f"A search for k={k} neighbours of {count:,} rows", _SMALLER)

    def nearest(self, points: Points | None, k: int) -> Lists:
        """Return the distances and rows of each query's k nearest, equal distances going to the earlier row.

        With None, the queries are the reference rows, and each leaves itself out.
        """
        self.check(k, len(self) if points is None else points.shape[0], points is None)
        k, queries = int(k), None if points is None else self.metric.prepare(points)
        engine = self._engine(max(8, 1 << k.bit_length()) if self._crowded else 0)  # later copies are no one's nearest
        with self.job() as job:
            distances, indices = engine.search(queries, k, job)
        self.measured_recall = self.recall and engine.measured_recall
        if engine.rows is not None:
            indices = engine.rows.astype(np.int32)[indices]
            if queries is None:  # a later copy has the neighbours of the last one kept
                last = np.zeros(len(self.copies.counts), np.intp)
                np.maximum.at(last, self.copies.group[engine.rows], np.arange(len(engine.rows)))
                source = last[self.copies.group]
                source[engine.rows] = np.arange(len(engine.rows))
                distances, indices = distances.take(source, axis=0), indices.take(source, axis=0)
        distances = self.metric.finish(distances, self.points if queries is None else queries)
        self._check_finite(distances[:, -1], k)
        return distances, indices

    def _check_finite(self, farthest: NDArray, k: int) -> None:
        if len(farthest) and not farthest.max() < np.inf:
            cause = "store more of them, or lower k" if self.metric.name == "precomputed" else "use scale='zscore'"
            raise ValueError(f"Query {farthest.argmax()} has fewer than k={k} finite distances; {cause}.")

    def reach(self, points: Points | None, k: int) -> Reach:
        """Return the groups of `copies` that hold each query's k nearest rows, and all groups tied with the last.

        With None, the queries are the groups. Each lists itself first, and counts in full.
        """
        counts = self.copies.counts
        self.check(k, len(counts) if points is None else points.shape[0], False)
        k, engine = int(k), self._engine(1)
        queries = self.metric.as_queries(engine.points) if points is None else self.metric.prepare(points)
        pending, parts = np.arange(queries.shape[0]), []
        depth = min(k + k // 8 + (1 if len(pending) > 32 else 8), len(counts))  # for a few, a second round costs more
        with self.job() as job:
            if points is None:
                lists = engine.search(None, depth - 1, job) if depth > 1 else blank(len(pending), 0)
                lists = self._with_own(lists, pending, queries)
            else:
                lists = engine.search(queries, depth, job)
            self.measured_recall = self.recall and engine.measured_recall
            while True:
                distances, groups = self.metric.finish(lists[0], queries), lists[1]
                if engine.rows is None:
                    kth = distances[:, k - 1]
                else:
                    kth = distances[np.arange(len(groups)), (counts[groups].cumsum(axis=1) < k).sum(axis=1)]
                self._check_finite(kth, k)
                kept = ~beyond(distances, kth[:, None])
                unfinished = np.flatnonzero(kept[:, -1]) if depth < len(counts) else pending[:0]
                kept[unfinished] = False
                parts.append((pending, kept.sum(axis=1), groups[kept], distances[kept]))
                if not len(unfinished):
                    return _joined(parts)
                pending, queries = pending[unfinished], queries[unfinished]
                depth = min(2 * depth + 4 if len(parts) < 3 else 8 * depth, len(counts))
                require_memory(30.0 * depth * len(pending), f"Sharing the ties of {len(pending):,} rows", _UNTIE)
                lists = engine.search(queries, depth, job.part(0))
                if points is None:
                    lists = self._with_own(without(lists, pending), pending, queries)

    def with_ties(self, points: Points | None, k: int) -> tuple[NDArray, NDArray, NDArray]:
        """Like `nearest`, with all the rows tied at the k-th distance: an index pointer, rows and distances."""
        copies, (indptr, groups, distances) = self.copies, self.reach(points, k + (points is None))
        sizes = per_row(np.add, copies.counts[groups], indptr)
        size = float(sizes @ copies.counts if points is None else sizes.sum())
        require_memory(64 * size, f"Listing {size:,.0f} edges to tied rows", "drop duplicate rows, or use ties='first'")
        if points is None:
            indptr, entries = row_entries(indptr, copies.group)
            groups, distances = groups[entries], distances[entries]
        starts, members = copies.members()
        runs, entries = row_entries(starts, groups)
        indptr, rows, distances = runs[indptr], members[entries], per_edge(distances, runs)
        if points is not None:
            return indptr, rows, distances
        others = rows != row_numbers(indptr)
        return kept_pointers(indptr, others), rows[others], distances[others]

    def _with_own(self, others: Lists, own: NDArray, queries: Points) -> Lists:
        """Put each query's own group in front of its list."""
        distances, groups = blank(len(own), 1 + others[0].shape[1])
        distances[:, 0], groups[:, 0] = 0, own
        distances[:, 1:], groups[:, 1:] = others
        if self.metric.name == "cosine":  # zero vectors lie at 1 even from each other
            distances[:, 0] = np.concatenate([abs(queries[part]).sum(axis=1) == 0 for part in spans(len(own), 4096)])
        return distances, groups


_SMALLER = "lower k, search fewer rows at a time, or use graphknn.distributed.knn_edges"
_UNTIE = "they are equally far from very many rows, so drop the columns or rows that tell nothing apart"


def _joined(parts: list[tuple[NDArray, NDArray, NDArray, NDArray]]) -> Reach:
    """Merge the rounds of a search. The first lists every query; a query's entries are in its last."""
    rows, sizes, groups, distances = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    indptr = np.concatenate([[0], sizes.cumsum()])
    if len(parts) == 1:
        return Reach(indptr, groups, distances)
    line = np.empty(len(parts[0][0]), np.intp)
    line[rows[sizes > 0]] = np.flatnonzero(sizes)
    indptr, entries = row_entries(indptr, line)
    return Reach(indptr, groups[entries], distances[entries])
