"""The nearest rows among those not held out, for every fold, from one search."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphknn.graph import per_edge, per_row, row_entries
from graphknn.learning.sweep import Grid, Guesses, Neighbors, Overall, sweep
from graphknn.masking import Fold, Outcome, make_folds
from graphknn.runtime import run, spans, thread_count
from graphknn.search import Searcher
from graphknn.search.copies import Copies
from graphknn.search.ties import Reach, beyond
from graphknn.smoothing import Attribute, Sources
from graphknn.space.columns import Points, row_labels

_TOGETHER = 200_000  # rows times folds that are handled in one go
_ENTRIES = 100_000  # in a piece of work, which then stays in the cache
_LEAST_SHARE = 0.25  # where fewer rows than this are left, a search of those alone is cheaper


def places(group: NDArray, weight: NDArray, count: int) -> NDArray:
    """Return how many of the K places each group fills: a row fills one, or its weight if more, or none at weight 0."""
    return np.bincount(group, np.where(weight > 0, np.maximum(weight, 1.0), 0.0), count)


def sources_of(attribute: Attribute, copies: Copies, weight: NDArray | None = None) -> Sources:
    """Make a source of each group of identical rows."""
    return Sources.of(attribute, copies.group if len(copies.first) < len(copies.group) else None, weight)


class DeepSearch:
    """One search, deep enough that nearly every query keeps k neighbours when only one of the `shares` of rows is left.

    `queries=None` stands for the groups of identical reference rows, whose `points` are then needed.
    """

    def __init__(self, searcher: Searcher, queries: Points | None, k: int, shares: Any, points: Points = None) -> None:
        self.searcher, self.queries, self.points = searcher, queries, points
        kept = min((share for share in shares if share >= _LEAST_SHARE), default=min(shares))
        depth = (k + 2.5 * np.sqrt(k * (1 - kept)) + 3 * (1 - kept)) / kept
        self.depth = min(round(depth), len(searcher.copies.group))
        self.reach = searcher.reach(queries, self.depth) if kept >= _LEAST_SHARE else None

    def lists(
        self, asked: NDArray, counts: NDArray, k: int, fold: NDArray | None = None, own: NDArray | None = None
    ) -> Neighbors:
        """List the k nearest rows of the queries `asked`, with ties, where group j counts for `counts[j]` rows.

        With `fold`, which increases, the groups are numbered anew for each fold, and query i meets those of `fold[i]`.
        `own` gives, for each query, a group that counts for one row less.
        """
        size = len(self.searcher.copies.first)
        offsets = np.zeros(len(asked), np.intp) if fold is None else fold * size

        def recount(found: Reach, which: NDArray) -> Neighbors:
            groups = found.groups if fold is None else found.groups + per_edge(offsets[which], found.indptr)
            left = counts[groups] if own is None else counts[groups] - (groups == per_edge(own[which], found.indptr))
            return _nearest(Neighbors(found.indptr, groups, found.distances, left), k)

        def look_up(which: NDArray) -> Neighbors:
            assert self.reach is not None
            indptr, entries = row_entries(self.reach.indptr, asked[which])
            return recount(Reach(indptr, self.reach.groups[entries], self.reach.distances[entries]), which)

        parts, order, short = [], np.arange(len(asked)), np.arange(len(asked))
        if self.reach is not None:
            pieces = [short[span] for span in spans(len(asked), _ENTRIES / self.depth)]
            parts = run(look_up, pieces, thread_count(self.searcher.n_jobs) if len(pieces) > 2 else 1)
            short = np.flatnonzero(np.concatenate([per_row(np.add, part.counts, part.indptr) for part in parts]) < k)
            order[short] = len(asked) + np.arange(len(short))
        if 0 < len(short) * self.depth < size and self.reach is not None:  # a few unlucky queries: look deeper
            reach = self.searcher.reach(self._queries(asked[short]), min(3 * self.depth, len(self.searcher)))
            deeper = recount(reach, short)
            if (per_row(np.add, deeper.counts, deeper.indptr) >= k).all():
                parts, short = [*parts, deeper], short[:0]
        for which in np.split(short, np.flatnonzero(np.diff(offsets[short])) + 1) if len(short) else []:
            kept = np.flatnonzero(counts[offsets[which[0]] :][:size])
            rest = self.searcher.among(self.searcher.copies.first[kept])
            indptr, groups, distances = rest.reach(self._queries(asked[which]), min(k + (own is not None), len(kept)))
            parts.append(recount(Reach(indptr, kept[rest.copies.first][groups], distances), which))
        lists = parts[0] if len(parts) == 1 else Neighbors.join(parts)
        return lists if len(lists.indptr) == len(asked) + 1 else lists.take(order)

    def _queries(self, asked: NDArray) -> Points:
        return self.points[self.searcher.copies.first[asked]] if self.queries is None else self.queries[asked]


def _nearest(lists: Neighbors, k: int) -> Neighbors:
    """Keep the groups that count for some rows, out to the end of the tie at the k-th row. No list may be empty."""
    running, starts = lists.counts.cumsum(), lists.indptr[:-1]
    last = np.minimum(running.searchsorted(running[starts] - lists.counts[starts] + k), lists.indptr[1:] - 1)
    return lists.where((lists.counts > 0) & ~beyond(lists.distances, per_edge(lists.distances[last], lists.indptr)))


def masked_guesses(
    searcher: Searcher,
    points: Points,
    attribute: Attribute,
    folds: Sequence[Fold] | None,
    grid: Grid,
    weight: NDArray | None = None,
    threads: int = 1,
) -> Guesses:
    """Predict the scored rows of each fold from the rows that it leaves; with `folds=None`, each from the rest."""
    group, first, k = searcher.copies.group, searcher.copies.first, int(grid.ks[-1])
    weight = attribute.observed * (1.0 if weight is None else weight)
    leave_one_out = folds is None
    if folds is None:
        folds = [Fold(0, np.flatnonzero(attribute.observed), np.empty(0, np.intp))]
    needed = np.zeros(len(first), dtype=bool)
    for fold in folds:
        needed[group[fold.scored]] = True
    kept = [max(int(np.count_nonzero(weight)) - len(fold.hidden), 1) / len(group) for fold in folds]
    if needed.mean() > 0.6:
        search, place = DeepSearch(searcher, None, k + leave_one_out, kept, points), group
    else:
        search, place = (
            DeepSearch(searcher, points[first[needed]], k + leave_one_out, kept),
            (np.cumsum(needed) - 1)[group],
        )
    parts = []
    for some in spans(len(folds), _TOGETHER / len(group)):
        count, rows = some.stop - some.start, np.concatenate([fold.scored for fold in folds[some]])
        fold_of = np.repeat(np.arange(count), [len(fold.scored) for fold in folds[some]])
        left = np.tile(weight, (count, 1))
        for line, fold in zip(left, folds[some], strict=True):
            line[fold.hidden] = 0
        groups, back = group + len(first) * np.arange(count)[:, None], None  # numbered anew for each fold
        if attribute.kind == "class" and len(first) < 0.8 * len(group):  # identical rows of a class have one answer
            keys = groups[fold_of, rows] * attribute.width + attribute.data[rows]
            _, distinct, back = np.unique(keys, return_index=True, return_inverse=True)
            rows, fold_of = rows[distinct], fold_of[distinct]
        own = group[rows] if leave_one_out else None
        lists = search.lists(place[rows], places(groups.ravel(), left.ravel(), count * len(first)), k, fold_of, own)
        tiled = attribute.take(np.tile(np.arange(len(group)), count))
        sources = Sources.of(tiled, groups.ravel() if len(first) < len(group) else None, left.ravel())
        guesses = sweep(lists, sources, attribute.take(rows), grid, Overall.of(attribute, left, fold_of), own, threads)
        parts.append(guesses if back is None else guesses.take(back))
    return Guesses.join(parts)


def table_folds(
    cv: Any, attribute: Attribute, tables: Sequence[Any], rng: np.random.Generator, repeats: int = 1
) -> list[Fold]:
    """Read `cv` for the rows of `tables`. A Series of labels goes by their index, or by position if they have none."""
    if isinstance(cv, pd.Series) and cv.index.equals(row_labels(len(attribute), *tables, cv)):
        cv = cv.to_numpy()
    return make_folds(cv, attribute, repeats=repeats, random_state=rng, nodes=row_labels(len(attribute), *tables))


def outcomes(folds: Sequence[Fold], guesses: Guesses, grid: Grid) -> dict[int, Outcome]:
    """Return each K's outcome under the first weighting, given the joined guesses of the folds."""
    repeats = np.concatenate([np.full(len(fold.scored), fold.repeat) for fold in folds])
    rows = np.concatenate([fold.scored for fold in folds])
    by_k = {}
    for at, k in enumerate(grid.ks.tolist()):
        fields: list[Any] = [None if field is None else field[0, at] for field in guesses]
        by_k[k] = Outcome(repeats, rows, *fields)
    return by_k


def k_values(k: Any, most: int, clip: bool, name: str = "k") -> NDArray:
    """Return the distinct K in order. Those above `most`, the number of candidate rows, are dropped or refused."""
    ks = np.unique(np.asarray(list(k) if np.iterable(k) else [k]))
    if not len(ks) or ks.dtype.kind not in "iu" or ks[0] < 1:
        raise ValueError(f"{name}={k!r} is not allowed; use whole numbers of 1 or more, such as range(1, 31).")
    if ks[0 if clip else -1] > most:
        raise ValueError(f"{name}={ks[-1]} is more than the {most} rows that can be neighbours; use {most} or less.")
    return ks[ks <= most].astype(np.int64)
