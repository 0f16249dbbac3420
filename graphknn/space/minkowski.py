"""Distances that join one term for each column: Euclidean, Manhattan, Chebyshev, Minkowski and Gower."""

import numpy as np
from numpy.typing import NDArray

from graphknn.runtime import spans
from graphknn.space.gaps import Gaps
from graphknn.space.metric import EPSILON, Metric, Ruler, row_sums
from graphknn.space.scaling import Scaling

SQUARE, ABSOLUTE, LARGEST, POWER = range(4)  # p = 2, 1, infinity, any other
PLAIN, SCALED, TABLE = range(3)  # bare differences; with factors; with categories or gaps too
SAFE = 1e280  # a sum of powers within [1 / SAFE, SAFE] has lost nothing to overflow or underflow


def unit_of(values: NDArray, factors: NDArray | float) -> float:
    """A power of two to measure in, so that squares stay in range: 1 unless all the values are extreme."""
    with np.errstate(over="ignore", under="ignore"):
        sizes = np.abs(values * factors)
    sizes = sizes[(sizes > 0) & (sizes < np.inf)]
    mildest = min(max(1.0, sizes.min()), sizes.max()) if len(sizes) else 1.0
    return 1.0 if 1e-100 < mildest < 1e100 else 2.0 ** max(-1000, min(1000, int(np.log2(mildest))))


def _refuse_vast(points: NDArray) -> None:
    """Differences come before the factors, so one that overflows would hide a near row."""
    most = np.finfo(np.float64).max / 2
    if np.fmax.reduce(points, axis=None) / 2 - np.fmin.reduce(points, axis=None) / 2 > most:
        low, high = np.fmin.reduce(points), np.fmax.reduce(points)
        for at in np.flatnonzero(high / 2 - low / 2 > most)[:1]:
            raise ValueError(f"Column {at} runs from {low[at]:g} to {high[at]:g}, too far to subtract; divide it by 2.")


class Minkowski(Metric):
    """(sum |factor * difference|^p)^(1/p). A column that the query lacks is left out."""

    def __init__(
        self,
        name: str,
        points: NDArray,
        p: float = 2.0,
        scaling: Scaling = Metric.scaling,
        factors: NDArray | None = None,
        categorical: NDArray | None = None,
    ) -> None:
        """`points` are already warped by `scaling`, and `factors` include its own."""
        self.name, self.p, self.scaling, width = name, p, scaling, points.shape[1]
        self.gaps = Gaps.fit(points, categorical, p)
        caps = np.full(width, np.inf) if categorical is None else np.where(categorical, 1.0, np.inf)
        factors = np.ones(width) if factors is None else factors
        wide = points.dtype == np.float64
        if wide and factors.min() < 1:
            _refuse_vast(points)
        self.unit = unit_of(points[:: len(points) // 16 + 1], factors) if wide else 1.0
        factors = factors / self.unit / (width if name == "gower" else 1)  # dividing afterwards would make new ties
        mode = TABLE if self.gaps or caps.min() == 1 else SCALED if (factors != 1).any() else PLAIN
        power = {2: SQUARE, 1: ABSOLUTE, np.inf: LARGEST}.get(p, POWER)
        stretch = 1 + (width + 8) * EPSILON * max(1, 1 / p) + 1e-13 * (power == POWER)  # a root's exponent is rounded
        self.ruler = Ruler(power, mode, 0, float(p), factors, caps, stretch, 0.0)

    def ruler_for(self, queries: NDArray | None) -> Ruler:
        """The ruler, in table mode if the queries have gaps."""
        if queries is None or queries.dtype.kind != "f" or not np.isnan(queries.min()):
            return self.ruler
        return self.ruler._replace(mode=TABLE)

    def coordinates(self, points: NDArray) -> NDArray[np.float64]:
        """Rows whose distances under the ruler never exceed the metric's: here, the rows themselves."""
        return np.asarray(points, np.float64)

    def costs(self, queries: NDArray) -> NDArray[np.float64]:
        return self.gaps.costs(queries) if self.gaps else np.zeros(queries.shape)

    def _between(self, queries: NDArray, points: NDArray) -> NDArray[np.float64]:
        ruler = self.ruler_for(queries)
        gaps = np.subtract(queries, points, out=points)
        if ruler.power != SQUARE or ruler.mode == TABLE:
            np.abs(gaps, out=gaps)
        if ruler.mode == TABLE:
            np.minimum(gaps, ruler.caps, out=gaps)
            np.copyto(gaps, self.costs(queries[:, 0])[:, None], where=np.isnan(gaps))
        if ruler.mode != PLAIN:
            gaps *= ruler.factors
        if ruler.power in (ABSOLUTE, LARGEST):
            return row_sums(gaps) if ruler.power == ABSOLUTE else gaps.max(axis=-1)
        total = row_sums(np.square(gaps) if ruler.power == SQUARE else np.float_power(gaps, self.p))
        result = np.sqrt(total) if ruler.power == SQUARE else np.float_power(total, 1 / self.p)
        if self.p > 1 and (lost := (total < 1 / SAFE) | (total > SAFE)).any():
            gaps = np.abs(gaps[lost])
            largest = gaps.max(axis=-1)
            again = np.float_power(row_sums(np.float_power(gaps / largest[:, None], self.p)), 1 / self.p)
            result[lost] = np.where((largest > 0) & (largest < np.inf), again * largest, largest)
        return result

    def bracket(self, queries: NDArray, points: NDArray) -> tuple[NDArray, NDArray | None]:
        ruler, queries = self.ruler_for(queries), np.asarray(queries, np.float64)
        low, high = np.empty((2, len(queries), len(points)))
        products = ruler.power == SQUARE and ruler.mode != TABLE and points.shape[1] > 8 and len(queries) > 8
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            for part in spans(len(points), 2**18 / points.shape[1]):
                block = np.asarray(points[part], np.float64)
                if not (products and _by_products(queries, block, ruler, low[:, part], high[:, part])):
                    sums = self._by_differences(queries, block, ruler)
                    stretch = ruler.stretch ** (2 * (1 if ruler.power == LARGEST else max(1, self.p)))
                    np.subtract(np.minimum(sums, SAFE) / stretch, 1 / SAFE, out=low[:, part])
                    np.add(sums * stretch, 1 / SAFE, out=high[:, part])
        return low, high

    def _by_differences(self, queries: NDArray, points: NDArray, ruler: Ruler) -> NDArray[np.float64]:
        """The sums of powers, in whatever order is quickest."""
        if ruler.mode == PLAIN and ruler.power != POWER:
            from scipy.spatial.distance import cdist

            return cdist(queries, points, ("sqeuclidean", "cityblock", "chebyshev")[ruler.power])
        sums, costs = np.zeros((len(queries), len(points))), self.costs(queries)
        for part in spans(points.shape[1], 2**15 / sums.size):
            gaps = np.abs(queries.T[part, :, None] - np.ascontiguousarray(points.T[part, None, :]))
            if ruler.mode == TABLE:
                np.minimum(gaps, ruler.caps[part, None, None], out=gaps)
                np.copyto(gaps, costs.T[part, :, None], where=np.isnan(gaps))
            gaps *= ruler.factors[part, None, None]
            if ruler.power == LARGEST:
                np.maximum(sums, gaps.max(axis=0), out=sums)
            else:
                gaps **= self.p
                sums += gaps.sum(axis=0) if len(gaps) > 1 else gaps[0]
        return sums

    def finish(self, distances: NDArray, queries: NDArray) -> NDArray[np.float64]:
        if self.name == "gower":
            distances *= queries.shape[1] / np.maximum(1, np.count_nonzero(queries == queries, axis=1))[:, None]
        if self.unit != 1:
            with np.errstate(over="ignore"):
                distances *= self.unit
        return distances


def _by_products(queries: NDArray, points: NDArray, ruler: Ruler, low: NDArray, high: NDArray) -> bool:
    """Bracket squared distances as |q|² + |x|² - 2 q.x about a near origin. Return False if that overflows."""
    some = np.sort(points[:: len(points) // 8 + 1], axis=0)
    center = some[len(some) // 2]
    if ruler.mode != PLAIN:
        queries, points = (queries - center) * ruler.factors, (points - center) * ruler.factors
    elif np.abs(center).max() > 100 * (some[len(some) * 3 // 4] - some[len(some) // 4]).max():
        queries, points = queries - center, points - center
    own, theirs = (np.einsum("ij,ij->i", rows, rows) for rows in (queries, points))
    if not own.max() + theirs.max() < SAFE:
        return False
    error = 4 * (ruler.stretch - 1)
    products = (queries * -2) @ points.T
    for bound, sign in ((low, -1), (high, 1)):
        np.add(products, theirs * (1 + sign * error), out=bound)
        bound += (own * (1 + sign * error) + sign / SAFE)[:, None]
    return True
