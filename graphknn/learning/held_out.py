"""The nearest rows among those not held out, for every fold, from one search."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphknn.graph import per_row, row_numbers
from graphknn.learning.sweep import Grid, Guesses, Neighbors, sweep
from graphknn.masking import Fold, Outcome
from graphknn.search import Searcher, tie_blocks
from graphknn.smoothing import Attribute, Sources
from graphknn.space.columns import Points

_LEAST_SHARE = 0.25  # where fewer rows than this are left, a search of those alone is cheaper


def places(group: NDArray, weight: NDArray, count: int) -> NDArray:
    """Return how many of the K places each group fills: a row fills one, or its weight if more, or none at weight 0."""
    return np.bincount(group, np.where(weight > 0, np.maximum(weight, 1.0), 0.0), count)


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

    def lists(self, asked: NDArray, counts: NDArray, k: int, own: NDArray | None = None) -> Neighbors:
        """List the k nearest rows of the queries `asked`, with ties, where group j counts for `counts[j]` rows.

        `own` gives, for each query, a group that counts for one row less.
        """
        if self.reach is None:
            found = self._search_the_rest(asked, counts, k + (own is not None))
        else:
            found = Neighbors(*self.reach, self.reach.groups).take(asked)
        lists = _recount(found, counts, own)
        short = np.flatnonzero(per_row(np.add, lists.counts, lists.indptr) < k)
        if len(short) and self.reach is not None:
            again = self._search_the_rest(asked[short], counts, k + (own is not None))
            lists = _replace(lists, short, _recount(again, counts, None if own is None else own[short]))
        return lists.where(tie_blocks(lists.indptr, lists.distances, lists.counts)[0] < k)

    def _search_the_rest(self, asked: NDArray, counts: NDArray, k: int) -> Neighbors:
        copies = self.searcher.copies
        queries = self.points[copies.first[asked]] if self.queries is None else self.queries[asked]
        if self.reach is not None and len(asked) * self.depth < len(counts):  # a few unlucky queries: look deeper
            indptr, groups, distances = self.searcher.reach(queries, min(3 * self.depth, len(copies.group)))
            if (per_row(np.add, counts[groups], indptr) >= k).all():
                return Neighbors(indptr, groups, distances, groups)
        kept = np.flatnonzero(counts)
        rest = self.searcher.among(copies.first[kept])
        indptr, groups, distances = rest.reach(queries, min(k, len(kept)))
        return Neighbors(indptr, kept[rest.copies.first][groups], distances, groups)


def _recount(lists: Neighbors, counts: NDArray, own: NDArray | None) -> Neighbors:
    left = counts[lists.groups]
    if own is not None:
        left = left - (lists.groups == own[row_numbers(lists.indptr)])
    return lists._replace(counts=left).where(left > 0)


def _replace(lists: Neighbors, queries: NDArray, new: Neighbors) -> Neighbors:
    fields = (np.concatenate(pair) for pair in zip(lists[1:], new[1:], strict=True))
    both = Neighbors(np.concatenate([lists.indptr, lists.indptr[-1] + new.indptr[1:]]), *fields)
    order = np.arange(len(lists.indptr) - 1)
    order[queries] = len(order) + np.arange(len(queries))
    return both.take(order)


def masked_guesses(
    searcher: Searcher,
    points: Points,
    attribute: Attribute,
    folds: Sequence[Fold] | None,
    grid: Grid,
    weight: NDArray | None = None,
    threads: int = 1,
) -> Iterator[Guesses]:
    """Predict the scored rows of each fold from the rows that it leaves; with `folds=None`, each from all others."""
    group, first, k = searcher.copies.group, searcher.copies.first, int(grid.ks[-1])
    weight = attribute.observed * (1.0 if weight is None else weight)
    leave_one_out = folds is None
    if folds is None:
        folds = [Fold(0, np.flatnonzero(attribute.observed), np.empty(0, np.intp))]
    needed = np.zeros(len(first), dtype=bool)
    for fold in folds:
        needed[group[fold.scored]] = True
    kept = [max(np.count_nonzero(weight) - len(fold.hidden), 1) / len(group) for fold in folds]
    if needed.mean() > 0.6:
        search, place = DeepSearch(searcher, None, k + leave_one_out, kept, points), group
    else:
        search, place = (
            DeepSearch(searcher, points[first[needed]], k + leave_one_out, kept),
            (np.cumsum(needed) - 1)[group],
        )
    for fold in folds:
        left = weight.copy()
        left[fold.hidden] = 0
        rows, back = fold.scored, None
        if attribute.kind == "class" and len(first) < len(group):  # identical rows of one class have one answer
            keys = group[rows].astype(np.int64) * attribute.width + attribute.data[rows]
            _, distinct, back = np.unique(keys, return_index=True, return_inverse=True)
            rows = rows[distinct]
        own = group[rows] if leave_one_out else None
        lists = search.lists(place[rows], places(group, left, len(first)), k, own)
        guesses = sweep(lists, Sources.of(attribute, group, left), attribute.take(rows), grid, own, threads)
        yield guesses if back is None else guesses.take(back)


def outcomes(folds: Sequence[Fold], guesses: Guesses, grid: Grid, weighting: int = 0) -> dict[int, Outcome]:
    """Return each K's outcome under one of the grid's weightings, given the joined guesses of the folds."""
    repeats = np.concatenate([np.full(len(fold.scored), fold.repeat) for fold in folds])
    rows = np.concatenate([fold.scored for fold in folds])
    by_k = {}
    for at, k in enumerate(grid.ks.tolist()):
        fields: list[Any] = [None if field is None else field[weighting, at] for field in guesses]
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
