"""What a gap in a reference row costs: its expected difference from the query, over the column's observed values."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from graphknn.runtime import spans
from graphknn.space.columns import Points

_TERMS = 26  # of a series whose terms shrink by a factor of 4 or more
_LEAF = 16


class _Category:
    def __init__(self, values: NDArray, p: float) -> None:
        shares = np.bincount(values.astype(np.intp)) / len(values)
        self.costs = np.append((1 - shares) ** (1 / p), 1.0)  # the last is for codes that the reference lacks

    def __call__(self, codes: NDArray) -> NDArray[np.float64]:
        return self.costs[np.minimum(codes.astype(np.intp), len(self.costs) - 1)]


class _Quantity:
    """The power mean of |q - X|, in units of half the column's range, so that no power overflows."""

    def __init__(self, values: NDArray, p: float) -> None:
        values = np.sort(values)
        self.p, self.origin = p, values[len(values) // 2]
        self.unit = values[-1] / 2 - values[0] / 2 or 1.0
        values = (values / 2 - self.origin / 2) / self.unit * 2
        if p == 2:
            self.mean, self.deviation = values.mean(), values.std()
        elif p == 1:
            self.values, self.sums = values, np.append(0.0, np.cumsum(values))
        else:
            self.tree = _PowerSums(values, p)

    def __call__(self, cells: NDArray) -> NDArray[np.float64]:
        cells = (cells / 2 - self.origin / 2) / self.unit * 2
        if self.p == 2:
            return self.unit * np.hypot(cells - self.mean, self.deviation)
        if self.p == 1:
            below, count = np.searchsorted(self.values, cells), len(self.values)
            return self.unit * np.abs(cells * (2 * below / count - 1) + (self.sums[-1] - 2 * self.sums[below]) / count)
        distinct, back = np.unique(cells, return_inverse=True)
        return self.unit * np.concatenate([self.tree(distinct[part]) for part in spans(len(distinct), 2048)])[back]


class _PowerSums:
    r"""The power mean of |q - X| for any p, to rounding error, in logarithmic time for each q.

    The sorted values are halved again and again. A run with centre c and radius r that is far from q is summed
    from its moments, by the binomial series :math:`|q-x|^p = |q-c|^p \sum_k \binom pk (\frac{x-c}{c-q})^k`. A near
    one is opened, and the shortest runs are summed directly.
    """

    def __init__(self, values: NDArray, p: float) -> None:
        self.values, self.p = values, p
        binomials = np.cumprod(np.append(1.0, (p - np.arange(_TERMS - 1)) / np.arange(1, _TERMS)))
        self.levels: list[tuple[NDArray, NDArray, NDArray]] = []
        length = _LEAF
        while length < len(values):
            starts = np.arange(0, len(values), length)
            low, high = values[starts], values[np.minimum(starts + length, len(values)) - 1]
            center, radius, owner = (low + high) / 2, (high - low) / 2, np.arange(len(values)) // length
            offsets, power = (values - center[owner]) / np.where(radius > 0, radius, 1.0)[owner], np.ones(len(values))
            moments = np.empty((_TERMS, len(starts)))
            for term in range(_TERMS):
                moments[term] = binomials[term] * np.add.reduceat(power, starts)
                power *= offsets
            self.levels.insert(0, (center, radius, moments))
            length *= 2

    def __call__(self, cells: NDArray) -> NDArray[np.float64]:
        farthest = np.maximum(np.abs(cells - self.values[0]), np.abs(cells - self.values[-1]))
        unit = np.where(farthest > 0, farthest, 1.0)
        sums, query, run = np.zeros(len(cells)), np.arange(len(cells)), np.zeros(len(cells), dtype=np.intp)
        for center, radius, moments in self.levels:
            query, run = self._open(query, run, 2, len(center))
            offset = center[run] - cells[query]
            far = radius[run] * max(4.0, self.p) <= np.abs(offset)
            offset, summed = offset[far], run[far]
            ratio = radius[summed] / np.where(offset == 0, 1.0, offset)
            series = np.polynomial.polynomial.polyval(ratio, moments[:, summed], tensor=False)
            sums += np.bincount(query[far], series * (np.abs(offset) / unit[query[far]]) ** self.p, len(cells))
            query, run = query[~far], run[~far]
        query, run = self._open(query, run, _LEAF, len(self.values))
        sums += np.bincount(query, (np.abs(self.values[run] - cells[query]) / unit[query]) ** self.p, len(cells))
        return unit * (sums / len(self.values)) ** (1 / self.p)

    @staticmethod
    def _open(query: NDArray, run: NDArray, parts: int, count: int) -> tuple[NDArray, NDArray]:
        children = (run[:, None] * parts + np.arange(parts)).ravel()
        return np.repeat(query, parts)[children < count], children[children < count]


@dataclass(frozen=True, eq=False)
class Gaps:
    r"""The difference that stands in for q - x where the reference cell x is missing.

    It is :math:`(E|q - X|^p)^{1/p}` over the column's observed values X, and :math:`E|q - X|` for infinite p. Two
    categories differ by 0 or 1.

    Examples
    --------
    >>> Gaps.fit(np.array([[0.0], [4], [np.nan]]), None, p=1).costs(np.array([[1.0], [9], [np.nan]]))
    array([[2.],
           [7.],
           [0.]])
    """

    columns: dict[int, _Category | _Quantity]

    @classmethod
    def fit(cls, points: Points, categorical: NDArray[np.bool_] | None, p: float) -> Self | None:
        """Describe the columns that have gaps. Return None if there are none."""
        if sparse.issparse(points) or points.dtype.kind != "f" or not np.isnan(points.min()):
            return None
        columns: dict[int, _Category | _Quantity] = {}
        for at in np.flatnonzero(np.isnan(points.min(axis=0))).tolist():
            values = points[:, at].astype(np.float64)
            if len(values := values[values == values]):
                model = _Category if categorical is not None and categorical[at] else _Quantity
                columns[at] = model(values, 1 if np.isinf(p) else p)
        return cls(columns)

    def costs(self, queries: NDArray) -> NDArray[np.float64]:
        """Return each query cell's difference from a gap, before scaling; 0 where none can count."""
        costs = np.zeros(queries.shape)
        for at, model in self.columns.items():
            cells = queries[:, at].astype(np.float64)
            if (present := cells == cells).any():
                costs[present, at] = model(cells[present])
        return costs
