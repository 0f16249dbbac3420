"""What a row's other columns say about its gaps, under a Gaussian model of the columns."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from graphknn.runtime import spans
from graphknn.search import Searcher
from graphknn.space.scaling import fit_scaling

_RIDGE = 0.01  # added to the correlation matrix: no column is taken to follow from the others exactly
_LEAST_CHARGED = 0.15  # of the variance


@dataclass(frozen=True, eq=False)
class Completion:
    """The means and deviations of numeric columns, and the inverse of their correlation matrix.

    Examples
    --------
    >>> line = np.array([[0.0, 0], [1, 10], [2, 20]])
    >>> Completion.fit(line).expect(np.array([[2.0, np.nan]]))[0].round()
    array([[ 2., 20.]])
    """

    center: NDArray
    deviation: NDArray
    precision: NDArray

    @classmethod
    def fit(cls, points: NDArray) -> Self:
        """Fit the model; where the points have gaps, by filling those and fitting once more."""
        scaling = fit_scaling(points, None, "zscore")
        assert scaling.center is not None and scaling.factors is not None
        deviation = np.divide(1, scaling.factors, out=np.zeros(points.shape[1]), where=scaling.factors > 0)
        scores = (points - scaling.center) * scaling.factors
        gaps = np.isnan(scores)
        precision = _precision(np.where(gaps, 0, scores), gaps)
        if gaps.any():
            precision = _precision(*_conditional(scores, precision))
        return cls(scaling.center, deviation, precision)

    def expect(self, points: NDArray) -> tuple[NDArray, NDArray]:
        """Return the points with each gap at its expected value, and each cell's standard deviation around that."""
        scores = (points - self.center) / np.where(self.deviation > 0, self.deviation, np.inf)
        means, variances = _conditional(scores, self.precision)
        filled = np.where(np.isnan(points), self.center + self.deviation * means, points)
        return filled, self.deviation * np.sqrt(variances)


class CompletedRows:
    """Reference rows in which a gap costs its expected squared difference given the row's other numbers.

    That is the squared difference from the expected value, plus the variance. So the gap is filled, and the root of
    the row's variances becomes one more coordinate, which is 0 in a query. Rows that are near in many columns tend to
    be nearer in the rest than one Gaussian says, so the part of the variance that is charged grows with the row's share
    of gaps, up to all of it. Under any metric but the Euclidean, or with too few rows to fit a covariance, the searcher
    stays as it is.
    """

    def __init__(self, searcher: Searcher, categorical: NDArray) -> None:
        metric: Any = searcher.metric
        self.searcher, self.numeric, self.scaling = searcher, ~categorical, None
        if metric.name != "euclidean" or len(searcher) < 2 * self.numeric.sum():
            return
        rows, factors = searcher.points.astype(np.float64), metric.ruler.factors * metric.unit
        if not np.isnan(numbers := rows[:, self.numeric]).any():
            return
        rows[:, self.numeric], deviations = Completion.fit(numbers).expect(numbers)
        charged = _LEAST_CHARGED + (1 - _LEAST_CHARGED) * np.isnan(numbers).mean(axis=1)
        doubt = np.hypot.reduce(deviations * factors[self.numeric], axis=1) * np.sqrt(charged)
        self.scaling, self.exponents = metric.scaling, np.frexp(factors)[1] * self.numeric  # powers of 2 keep ties
        self.searcher = Searcher(
            np.column_stack([np.ldexp(rows, self.exponents), doubt]),
            np.append(categorical, False),
            metric_params={"w": np.append(np.ldexp(factors, -self.exponents) ** 2, 1)},
            **{name: getattr(searcher, name) for name in ("recall", "random_state", "n_jobs", "progress")},
        )

    def as_queries(self, points: NDArray) -> NDArray:
        """Return encoded rows in the form that `searcher` takes. One without numbers has no use for the variances."""
        if self.scaling is None:
            return points
        rows = np.ldexp(self.scaling.warp(points), self.exponents, dtype=np.float64)
        return np.column_stack([rows, np.where(np.isnan(rows[:, self.numeric]).all(axis=1), np.nan, 0.0)])


def _precision(scores: NDArray, variances: NDArray) -> NDArray:
    return np.linalg.inv(scores.T @ scores / len(scores) + np.diag(variances.mean(axis=0) + _RIDGE))


def _conditional(scores: NDArray, precision: NDArray) -> tuple[NDArray, NDArray]:
    """Given the rest, the gaps m of a row have the covariance C = P[m, m]⁻¹ and the mean −C P[m, rest] x[rest]."""
    gaps = np.isnan(scores)
    means, variances, counts = np.where(gaps, 0, scores), np.zeros(scores.shape), gaps.sum(axis=1)
    for count in np.unique(counts[counts > 0]).tolist():
        alike = np.flatnonzero(counts == count)
        for span in spans(len(alike), 2**20 / (count**2 + len(precision))):
            rows = alike[span]
            lacking = gaps[rows].nonzero()[1].reshape(-1, count)
            covariance = np.linalg.inv(precision[lacking[:, :, None], lacking[:, None, :]])
            pull = np.take_along_axis(means[rows] @ precision, lacking, axis=1)
            means[rows[:, None], lacking] = -np.einsum("ijk,ik->ij", covariance, pull)
            variances[rows[:, None], lacking] = np.einsum("ijj->ij", covariance)
    return means, variances
