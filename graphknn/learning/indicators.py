"""Categories with few levels as columns of 0 and 1, so that a metric can learn which levels are alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from graphknn.space.columns import Points

MOST_LEVELS = 32  # of one column
MOST_ADDED = 128  # columns, over the whole table
ROWS_PER_LEVEL = 20


@dataclass(frozen=True, eq=False)
class Indicators:
    """The columns that a metric is learned on. A column of two levels needs one indicator.

    Attributes
    ----------
    source : ndarray
        For each, the table's column that it comes from.
    level : ndarray
        The code that it indicates, or -1 if it is that column as it stands.
    categorical : ndarray
        Whether it still holds codes.

    Examples
    --------
    >>> rows = np.column_stack([np.arange(60) % 3, np.arange(60.0)])
    >>> Indicators.fit(rows, np.array([True, False])).expand(np.array([[2.0, 7], [-1, 8]]))
    array([[ 0.,  0.,  1.,  7.],
           [nan, nan, nan,  8.]])
    """

    source: NDArray
    level: NDArray
    categorical: NDArray

    @classmethod
    def fit(cls, points: Points, categorical: NDArray, wanted: bool = True) -> Self:
        """Expand the categories with the fewest levels, as far as there are rows to learn from."""
        levels = np.zeros(len(categorical), np.intp)
        if wanted and categorical.any():
            levels[categorical] = np.fmax.reduce(points[:, categorical], initial=0) + 1
        levels[(levels < 2) | (levels > min(MOST_LEVELS, points.shape[0] / ROWS_PER_LEVEL))] = 0
        levels[levels == 2] = 1
        order = np.argsort(levels, kind="stable")
        over = levels[order][np.cumsum((levels[order] - 1).clip(0)) > MOST_ADDED]
        levels[levels >= over.min(initial=MOST_LEVELS + 1)] = 0  # columns of one size are treated alike
        source = np.repeat(np.arange(len(levels)), levels.clip(1))
        level = np.where(levels[source] > 0, np.arange(len(source)) - np.searchsorted(source, source), -1)
        return cls(source, level, categorical[source] & (level < 0))

    @cached_property
    def unscaled(self) -> NDArray:
        """Which columns hold codes or indicators, to which no scale applies."""
        return self.categorical | (self.level >= 0)

    @property
    def weights(self) -> NDArray:
        """The columns' weights under which two categories differ by 1."""
        return np.where(np.bincount(self.source)[self.source] > 1, 0.5, 1.0)

    def expand(self, points: Points) -> Points:
        """Return encoded rows in these columns. An unseen category is a gap."""
        if not (made := self.level >= 0).any():
            return points
        expanded = points.take(self.source, axis=1)
        codes = expanded[:, made]
        expanded[:, made] = np.where(codes >= 0, codes == self.level[made], np.nan)
        return expanded

    def gather(self, sizes: NDArray, p: int) -> NDArray:
        """Join the indicators' sizes, as a distance joins its terms, into a size for each of the table's columns."""
        return np.bincount(self.source, (sizes / (sizes.max() or 1)) ** p) ** (1 / p)
