"""The neighbour mean for every K at once, as running sums of its numerators and denominators over K.

The neighbours of a query come in blocks of equal distance. A block of c rows that follows a nearer ones has the
share clip((K - a)/c, 0, 1): nothing at first, then a straight line in K, then all. So each neighbour changes a
constant and a slope at two values of K, however many there are.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array

from graphknn.graph import Edges, relative_weights, row_entries, row_numbers
from graphknn.graph.edges import kept_pointers, pointers
from graphknn.graph.weights import Weighting
from graphknn.masking import brier
from graphknn.runtime import run, spans
from graphknn.search import tie_blocks
from graphknn.smoothing import Attribute, Sources, divide_rows, vote

_ENTRIES = 60_000  # in a piece of work, which then stays in the cache


class Neighbors(NamedTuple):
    """Each query's neighbours, nearest first: groups of identical rows, and how many rows each counts for."""

    indptr: NDArray
    groups: NDArray
    distances: NDArray
    counts: NDArray

    @classmethod
    def join(cls, parts: Sequence["Neighbors"]) -> "Neighbors":
        """Put several queries' lists after one another."""
        indptrs, *fields = zip(*parts, strict=True)
        return cls(pointers(np.concatenate([np.diff(each) for each in indptrs])), *map(np.concatenate, fields))

    def take(self, queries: NDArray) -> "Neighbors":
        """Return the lists of some queries."""
        indptr, entries = row_entries(self.indptr, queries)
        return Neighbors(indptr, self.groups[entries], self.distances[entries], self.counts[entries])

    def where(self, keep: NDArray) -> "Neighbors":
        """Return the lists with only the entries marked in `keep`."""
        at = np.flatnonzero(keep)
        return Neighbors(kept_pointers(self.indptr, keep), self.groups[at], self.distances[at], self.counts[at])


class Guesses(NamedTuple):
    """Estimates of shape (weightings, K, queries), with a last axis for numbers; fallbacks are filled in."""

    estimates: NDArray
    reached: NDArray
    brier: NDArray | None

    @classmethod
    def join(cls, parts: Sequence["Guesses"], axis: int = 2) -> "Guesses":
        """Put several side by side."""
        if len(parts) == 1:
            return parts[0]
        fields: list[Any] = [
            None if each[0] is None else np.concatenate(each, axis) for each in zip(*parts, strict=True)
        ]
        return cls(*fields)

    def take(self, queries: NDArray) -> "Guesses":
        """Return the guesses for some queries."""
        fields: list[Any] = [None if field is None else field.take(queries, axis=2) for field in self]
        return Guesses(*fields)


class Grid(NamedTuple):
    """The predictors to try: each of `weightings` with each of `ks`, which increase."""

    ks: NDArray
    weightings: Sequence[Weighting]
    bandwidth: float | None = None

    def depends_on_k(self, weights: Weighting) -> bool:
        """Whether a neighbour's weight may change as farther neighbours are added."""
        return callable(weights) or (weights in ("gaussian", "exponential") and self.bandwidth is None)


class Overall(NamedTuple):
    """For each fold, the sum and the mass of all the values that it leaves; and each query's fold."""

    sums: NDArray
    mass: NDArray
    fold: NDArray

    @classmethod
    def of(cls, attribute: Attribute, weights: NDArray, fold: NDArray) -> "Overall":
        """Add up an attribute under each row of `weights`, which are 0 where it is missing."""
        if attribute.kind == "number":
            return cls(weights @ np.nan_to_num(attribute.data), weights.sum(axis=1), fold)
        codes = attribute.data.clip(0)
        return cls(np.array([np.bincount(codes, line, attribute.width) for line in weights]), weights.sum(axis=1), fold)


def sweep(
    lists: Neighbors,
    sources: Sources,
    truth: Attribute,
    grid: Grid,
    overall: Overall,
    own: NDArray | None = None,
    threads: int = 1,
) -> Guesses:
    """Predict each query under every predictor of the grid.

    `truth` holds the queries' values. If the queries are among the sources, `own` gives each one's group: its value
    is then taken out of that group and of the overall mean, and `lists.counts` must not count it.
    """
    count = len(lists.indptr) - 1

    def work(span: slice) -> Guesses:
        indptr = lists.indptr[span.start : span.stop + 1]
        some = Neighbors(indptr - indptr[0], *(field[indptr[0] : indptr[-1]] for field in lists[1:]))
        rest = overall._replace(fold=overall.fold[span]), None if own is None else own[span]
        piece = _Piece(some, sources, truth.take(span), grid, *rest)
        return Guesses.join([piece.guess(weights) for weights in grid.weightings], axis=0)

    cost = max(len(lists.groups) / count, len(grid.ks)) * (truth.width if truth.kind == "number" else 1)
    return Guesses.join(run(work, spans(count, _ENTRIES / cost), threads))


class _Piece:
    """Some queries. A *term* is an entry's part in one *cell*: a class, or a component, of one query's estimate."""

    def __init__(
        self, lists: Neighbors, sources: Sources, truth: Attribute, grid: Grid, overall: Overall, own: NDArray | None
    ) -> None:
        self.lists, self.truth, self.grid, self.count = lists, truth, grid, len(truth)
        self.before, self.size = tie_blocks(lists.indptr, lists.distances, lists.counts)
        self.query = row_numbers(lists.indptr)
        is_own = None if own is None else lists.groups == own[self.query]
        self.mass = sources.mass[lists.groups] if is_own is None else sources.mass[lists.groups] - is_own
        self.overall, self.left_out = overall, own is not None
        if truth.kind == "number":
            self.values = sources.sums[lists.groups]
            if is_own is not None:
                self.values[is_own] -= truth.data[self.query[is_own]]
        else:
            self._count_ballots(sources, is_own)

    def _count_ballots(self, sources: Sources, is_own: NDArray | None) -> None:
        """Give a cell to each class that a query meets, so that the work follows the edges and not the classes."""
        width, truth = self.truth.width, self.truth.data
        self.entry, classes, self.values = sources.ballots(self.lists.groups)
        if is_own is not None:
            self.values = self.values - (is_own[self.entry] & (classes == truth[self.query[self.entry]]))
        keys = self.query[self.entry].astype(np.int64) * width + classes
        if self.count * width <= 8 * len(keys):
            met = np.zeros(self.count * width, dtype=bool)
            met[keys] = True
            cells, self.cell = np.flatnonzero(met), (np.cumsum(met) - 1)[keys]
        else:
            cells, self.cell = np.unique(keys, return_inverse=True)
        owners, self.classes = np.divmod(cells, width)
        self.cell_pointers = pointers(np.bincount(owners, minlength=self.count))
        is_true = self.classes == truth[owners]
        self.true_cell = np.full(self.count, -1)
        self.true_cell[owners[is_true]] = np.flatnonzero(is_true)
        self.frequency = self.overall.sums[self.overall.fold[owners], self.classes] - (is_true & self.left_out)

    def guess(self, weights: Weighting) -> Guesses:
        """Return the guesses under one weighting."""
        indptr, _, distances, _ = self.lists
        ks, bandwidth = self.grid.ks, self.grid.bandwidth
        if not self.grid.depends_on_k(weights):
            return self._guess(ks, relative_weights(indptr, distances, weights, bandwidth))
        parts = []
        for k in ks[:, None]:
            near, strength = self.before < k, np.zeros(len(distances))
            strength[near] = relative_weights(kept_pointers(indptr, near), distances[near], weights, bandwidth)
            parts.append(self._guess(k, strength))
        return Guesses.join(parts, axis=1)

    def _guess(self, ks: NDArray, strength: NDArray) -> Guesses:
        ramp = _Ramp.of(ks, self.before, self.size)
        totals = ramp.sums(self.query, strength * self.mass, self.count).ravel()
        shape, reached = (1, len(ks), self.count), totals > 0
        if self.truth.kind == "number":
            columns = [ramp.sums(self.query, strength * column, self.count).ravel() for column in self.values.T]
            means = divide_rows(np.stack(columns, axis=1), totals)
            if not reached.all():
                means[~reached] = self._fallback(reached)
            return Guesses(means.reshape(*shape, -1), reached.reshape(shape), None)
        terms, cells = strength[self.entry] * self.values, len(self.classes)
        sums = ramp.take(self.entry).sums(self.cell, terms, cells)
        indptr = np.append(self.cell_pointers[:-1] + cells * np.arange(len(ks))[:, None], sums.size)
        scores = csr_array((sums.ravel(), np.tile(np.arange(cells), len(ks)), indptr), shape=(len(totals), cells))
        scores = divide_rows(scores, totals)
        winners = self.classes[self._vote(scores, terms)].astype(np.int32)
        losses = brier(scores, np.tile(self.true_cell, len(ks)))
        if not reached.all():
            shares = self._fallback(reached)
            winners[~reached] = vote(shares, _one_each(shares.shape[1]))
            losses[~reached] = brier(shares, self.truth.data[np.flatnonzero(~reached) % self.count])
        return Guesses(winners.reshape(shape), reached.reshape(shape), losses.reshape(shape))

    def _fallback(self, reached: NDArray) -> NDArray:
        """Return the overall mean, or the classes' frequencies, for the queries whose weights are all 0."""
        queries = np.flatnonzero(~reached) % self.count
        sums, mass = (field[self.overall.fold[queries]] for field in self.overall[:2])
        if self.left_out:
            own = self.truth.data[queries]
            sums, mass = sums - (own if own.ndim == 2 else own[:, None] == np.arange(self.truth.width)), mass - 1
        return divide_rows(sums, mass)

    def _vote(self, scores: csr_array, terms: NDArray) -> NDArray:
        """Let each cell stand as a class of its own, held by one source at the distance of its nearest row."""
        cells = len(self.classes)
        nearest = np.full(cells, np.inf)
        np.minimum.at(nearest, self.cell, np.where(terms > 0, self.lists.distances[self.entry], np.inf))
        edges = _ForEveryK(self.cell_pointers, np.arange(cells), np.ones(cells), nearest)
        return vote(scores, _one_each(cells), edges, self.frequency)


class _ForEveryK(Edges):
    """The queries' edges, repeated for as many K as there are."""

    def take(self, rows: NDArray) -> Edges:
        return super().take(rows % (len(self.indptr) - 1))


def _one_each(classes: int) -> Sources:
    return Sources(eye_array(classes, format="csr"), np.ones(classes))


class _Ramp(NamedTuple):
    """For each entry, the places in `ks` at which its share becomes positive, and becomes 1."""

    ks: NDArray
    starts: NDArray
    ends: NDArray
    before: NDArray
    size: NDArray

    @classmethod
    def of(cls, ks: NDArray, before: NDArray, size: NDArray) -> "_Ramp":
        below = np.searchsorted(ks, np.arange(ks[-1] + 2))  # how many K are less than each whole number
        starts = below[np.minimum(before, ks[-1]).astype(np.intp) + 1]
        ends = below[np.minimum(np.ceil(before + size), ks[-1] + 1).astype(np.intp)]
        return cls(ks, starts, ends, before, size)

    def take(self, entries: Any) -> "_Ramp":
        return _Ramp(self.ks, *(field[entries] for field in self[1:]))

    def sums(self, cells: NDArray, terms: NDArray, count: int) -> NDArray:
        """Return the sum of share × term in each of `count` cells, for each K."""
        ends = self.ends * count + cells
        sums = self._running(ends, terms, count)
        if len(tied := np.flatnonzero(self.starts < self.ends)):
            places = np.concatenate([self.starts[tied] * count + cells[tied], ends[tied]])
            slopes = terms[tied] / self.size[tied]
            offsets = slopes * self.before[tied]
            sums += self._running(places, np.concatenate([slopes, -slopes]), count) * self.ks[:, None]
            sums -= self._running(places, np.concatenate([offsets, -offsets]), count)
        return sums

    def _running(self, places: NDArray, changes: NDArray, count: int) -> NDArray:
        sums = np.bincount(places, changes, (len(self.ks) + 1) * count).reshape(-1, count)[:-1]
        for previous, row in pairwise(sums):  # several times faster than cumsum along this axis
            row += previous
        return sums
