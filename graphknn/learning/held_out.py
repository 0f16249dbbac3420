"""The nearest rows among those not held out, for every fold, from one search."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphknn.graph import per_edge, per_row
from graphknn.learning.sweep import Grid, Guesses, Neighbors, Overall, sweep
from graphknn.masking import Fold, Outcome
from graphknn.runtime import spans
from graphknn.search import Searcher, tie_blocks
from graphknn.smoothing import Attribute, Sources
from graphknn.space.columns import Points

_TOGETHER = 200_000  # rows times folds that are handled in one go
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

    def lists(
        self, asked: NDArray, counts: NDArray, k: int, fold: NDArray | None = None, own: NDArray | None = None
    ) -> Neighbors:
        """List the k nearest rows of the queries `asked`, with ties, where group j counts for `counts[j]` rows.

        With `fold`, which increases, the groups are numbered anew for each fold, and query i meets those of `fold[i]`.
        `own` gives, for each query, a group that counts for one row less.
        """
        size = len(self.searcher.copies.first)
        offsets = np.zeros(len(asked), np.intp) if fold is None else fold * size

        def recount(found: Neighbors, which: Any) -> Neighbors:
            groups = found.groups + per_edge(offsets[which], found.indptr)
            left = counts[groups] if own is None else counts[groups] - (groups == per_edge(own[which], found.indptr))
            return Neighbors(found.indptr, groups, found.distances, left).where(left > 0)

        parts, order, short = [], np.arange(len(asked)), np.arange(len(asked))
        if self.reach is not None:
            parts.append(recount(Neighbors(*self.reach, self.reach.groups).take(asked), slice(None)))
            short = np.flatnonzero(per_row(np.add, parts[0].counts, parts[0].indptr) < k)
            order[short] = len(asked) + np.arange(len(short))
        if 0 < len(short) * self.depth < size and self.reach is not None:  # a few unlucky queries: look deeper
            reach = self.searcher.reach(self._queries(asked[short]), min(3 * self.depth, len(self.searcher)))
            deeper = recount(Neighbors(*reach, reach.groups), short)
            if (per_row(np.add, deeper.counts, deeper.indptr) >= k).all():
                parts, short = [*parts, deeper], short[:0]
        for which in np.split(short, np.flatnonzero(np.diff(offsets[short])) + 1) if len(short) else []:
            kept = np.flatnonzero(counts[offsets[which[0]] :][:size])
            rest = self.searcher.among(self.searcher.copies.first[kept])
            indptr, groups, distances = rest.reach(self._queries(asked[which]), min(k + (own is not None), len(kept)))
            parts.append(recount(Neighbors(indptr, kept[rest.copies.first][groups], distances, groups), which))
        lists = parts[0] if len(parts) == 1 else Neighbors.join(parts).take(order)
        return lists.where(tie_blocks(lists.indptr, lists.distances, lists.counts)[0] < k)

    def _queries(self, asked: NDArray) -> Points:
        return self.points[self.searcher.copies.first[asked]] if self.queries is None else self.queries[asked]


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
        sources = Sources.of(attribute.take(np.tile(np.arange(len(group)), count)), groups.ravel(), left.ravel())
        guesses = sweep(lists, sources, attribute.take(rows), grid, Overall.of(attribute, left, fold_of), own, threads)
        parts.append(guesses if back is None else guesses.take(back))
    return Guesses.join(parts)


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
