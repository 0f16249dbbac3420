"""How much a difference in each column counts. Statistics are taken on sorted values, so row order plays no part."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from graphknn.runtime import spans
from graphknn.space.columns import Points

SCALES = (None, "zscore", "minmax", "robust", "rank")


@dataclass(frozen=True, eq=False)
class Scaling:
    """A fitted scale: first `warp` the points, then multiply their differences by `factors`.

    Attributes
    ----------
    factors : ndarray of shape (d,), or None
        0 for a constant column and 1 for a category. None if nothing is scaled.
    center : ndarray of shape (d,), or None
        The origin of the warped points, for metrics that need one. None if unscaled or sparse.
    knots : dict
        Under "rank", each numeric column's distinct values and their mean ranks.
    """

    factors: NDArray[np.float64] | None = None
    center: NDArray[np.float64] | None = None
    knots: dict[int, tuple[NDArray, NDArray]] = field(default_factory=dict)

    def warp(self, points: Points) -> Points:
        """Replace values by their ranks in the reference, linear in between. Other scales change nothing here."""
        if not self.knots:
            return points
        if sparse.issparse(points):
            ranks = sparse.csc_array(points, copy=True)
            for at in np.flatnonzero(np.diff(ranks.indptr)).tolist():
                cells = ranks.data[ranks.indptr[at] : ranks.indptr[at + 1]]
                cells[:] = np.interp(cells, *self.knots[at]) if at in self.knots else 0
            ranks.eliminate_zeros()
            return ranks.tocsr()
        ranks = points.astype(np.float64)
        for at, (values, places) in self.knots.items():
            cells = ranks[:, at]
            order = np.argsort(cells)[: np.count_nonzero(cells == cells)]  # a sorted look-up stays in the cache
            cells[order] = np.interp(cells[order], values, places)
        return ranks


def fit_scaling(points: Points, categorical: NDArray[np.bool_] | None, scale: str | None) -> Scaling:
    """Fit a scale to the reference points, ignoring gaps.

    Parameters
    ----------
    points : ndarray or csr_array of shape (n, d)
    categorical : ndarray of shape (d,), or None
    scale : {None, "zscore", "minmax", "robust", "rank"}
        Divide by the standard deviation (divisor n), the range, or the interquartile range (the standard deviation
        where that is 0); or replace values by their mean ranks, divided by n - 1.

    Examples
    --------
    >>> fit_scaling(np.array([[0.0, 7], [4, 7], [np.nan, 7]]), None, "zscore").factors
    array([0.5, 0. ])
    """
    if not (scale is None or (isinstance(scale, str) and scale in SCALES)):
        raise ValueError(f"scale={scale!r} is not known; use one of {', '.join(map(repr, SCALES))}.")
    if scale is None:
        return Scaling()
    width, is_sparse = points.shape[1], sparse.issparse(points)
    numeric = np.ones(width, dtype=bool) if categorical is None else ~categorical
    factors, center = np.where(numeric, 0.0, 1.0), np.zeros(width)
    knots: dict[int, tuple[NDArray, NDArray]] = {}
    for block in _sorted_blocks(points, np.flatnonzero(numeric)):
        low, high = block.quantile(0), block.quantile(1)
        if scale == "rank":
            middle, half = (block.sizes - 1) / 2, (block.sizes - 1) / 2
            knots.update(block.ranks(keep_zero=is_sparse))
        elif scale == "minmax":
            middle, half = low, high / 2 - low / 2  # halves do not overflow
        else:
            middle, half = block.mean_and_half_deviation(low, high)
            if scale == "robust":
                between = block.quantile(0.75) / 2 - block.quantile(0.25) / 2
                middle, half = block.quantile(0.5), np.where(between > 0, between, half)
        center[block.columns] = middle
        factors[block.columns] = np.where(low < high, 0.5 / np.maximum(half, np.finfo(float).tiny), 0)
    return Scaling(factors, None if is_sparse else center, knots)


class _SortedColumns:
    """The stored values of some columns, end to end and sorted within each, and the zeros that are not stored."""

    def __init__(self, columns: NDArray, values: NDArray, counts: NDArray, zeros: NDArray) -> None:
        kept = counts > 0  # the others are constant
        self.columns, self.values, self.counts, self.zeros = columns[kept], values, counts[kept], zeros[kept]
        self.starts = np.cumsum(self.counts) - self.counts
        self.sizes = self.counts + self.zeros
        self.negatives = np.add.reduceat(values < 0, self.starts, dtype=np.int64) if self.zeros.any() else 0

    def _at(self, rank: NDArray) -> NDArray[np.float64]:
        beyond = rank >= self.negatives + self.zeros
        stored = self.values.take(self.starts + rank - beyond * self.zeros, mode="clip")
        return np.where(beyond | (rank < self.negatives), stored, 0.0)

    def quantile(self, level: float) -> NDArray[np.float64]:
        place = level * (self.sizes - 1.0)
        below, above = self._at(np.floor(place).astype(int)), self._at(np.ceil(place).astype(int))
        return below + (above / 2 - below / 2) * (place % 1) + (above / 2 - below / 2) * (place % 1)

    def mean_and_half_deviation(self, low: NDArray, high: NDArray) -> tuple[NDArray, NDArray]:
        """Work in units of half the range, from its middle, where no square overflows or underflows."""
        origin, unit = low / 2 + high / 2, high / 2 - low / 2
        unit = np.where(unit > 0, unit, 1.0)
        values = self.values - np.repeat(origin, self.counts)
        values /= np.repeat(unit, self.counts)
        zero = np.where(self.zeros > 0, -origin, 0.0) / unit
        mean = (np.add.reduceat(values, self.starts) + self.zeros * zero) / self.sizes
        values -= np.repeat(mean, self.counts)
        squares = np.add.reduceat(np.square(values, out=values), self.starts) + self.zeros * (zero - mean) ** 2
        return origin + unit * mean, unit / 2 * np.sqrt(squares / self.sizes)

    def ranks(self, keep_zero: bool) -> Iterator[tuple[int, tuple[NDArray, NDArray]]]:
        for at, start, count, zeros in zip(self.columns.tolist(), self.starts, self.counts, self.zeros, strict=True):
            values, counts = np.unique(self.values[start : start + count], return_counts=True)
            if zeros:
                place = np.searchsorted(values, 0.0)
                values, counts = np.insert(values, place, 0.0), np.insert(counts, place, zeros)
            places = np.cumsum(counts) - (counts + 1) / 2
            yield at, (values, places - np.interp(0.0, values, places) if keep_zero else places)


def _sorted_blocks(points: Points, columns: NDArray) -> Iterator[_SortedColumns]:
    if sparse.issparse(points):
        matrix = sparse.csc_array(points)[:, columns]
        matrix.eliminate_zeros()
        counts = np.diff(matrix.indptr)
        order = np.lexsort((matrix.data, np.repeat(columns, counts)))
        yield _SortedColumns(columns, matrix.data[order], counts, points.shape[0] - counts)
        return
    for part in spans(len(columns), max(8, 2**18 / len(points))):
        block = np.array(points[:, columns[part]].T, dtype=np.float64, order="C")
        block.sort(axis=1)
        counts, values = np.full(len(block), len(points)), block.ravel()
        if np.isnan(block[:, -1]).any():
            present = block == block
            counts, values = present.sum(axis=1), block[present]
        yield _SortedColumns(columns[part], values, counts, np.zeros_like(counts))
