"""Rows to int16 codes that are never farther apart than the rows, but for a known rounding slack."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknn.runtime import spans
from graphknn.search.job import Job
from graphknn.space.minkowski import ABSOLUTE, PLAIN, SQUARE

BALL = 22500  # the longest Euclidean code before rounding: the square of twice this, rounded, fits in int32
CUBE = 16000  # the largest code otherwise: a difference fits in int16
FAR = 1e15  # coordinates are cut off at this many steps, where nothing overflows
WIDEST = 30000  # columns; beyond, the sums could overflow


def slack_of(power: int, width: int) -> float:
    """How many steps rounding can add to the distance of two codes: half a step in each coordinate of each."""
    return 1.0 + (width**0.5 if power == SQUARE else width if power == ABSOLUTE else 1)


def lengths_of(power: int, rows: NDArray) -> NDArray[np.float64]:
    """How far out rows lie, by the measure that the range of the codes limits."""
    return np.sqrt(np.einsum("ij,ij->i", rows, rows)) if power == SQUARE else np.abs(rows).max(axis=1)


class Coder(NamedTuple):
    """Every stage here brings rows closer or leaves them as they are."""

    metric: Any
    center: NDArray[np.float64]
    step: float
    axes: NDArray[np.float64] | None = None  # orthonormal; what they miss is kept as one more coordinate, its length
    folded: bool = False

    @classmethod
    def fit(cls, metric: Any, center: NDArray, lengths: NDArray, radius: float, axes: NDArray | None) -> "Coder":
        """Choose the step, for rows at `lengths` from the centre whose neighbours lie within about `radius`."""
        power = metric.ruler.power
        slack, room = slack_of(power, len(center) if axes is None else axes.shape[1]), BALL if power == SQUARE else CUBE
        finest = 1.5 * float(np.quantile(lengths, 0.9)) / room
        if 0 < radius < 8 * slack * finest:  # tight clusters far apart: no one range can hold them and resolve them
            return cls(metric, center, max(radius / (60 * slack_of(power, len(center))), 1e-300), folded=True)
        step = min(max(radius / (300 * slack), finest), 30 * finest) or radius / (300 * slack) or 1.0
        return cls(metric, center, min(max(step, 1e-300), 1e300), axes)

    @property
    def width(self) -> int:
        """Codes in a row: an even number."""
        used = len(self.center) if self.axes is None else min(len(self.center), self.axes.shape[1] + 1)
        return used + used % 2

    @property
    def normed(self) -> int:
        """The leading codes that make a row's length."""
        return self.width

    def encode(self, points: NDArray, job: Job) -> NDArray[np.int16]:
        codes = np.zeros((len(points), self.width), np.int16)

        def work(part: slice) -> None:
            with np.errstate(over="ignore", under="ignore", invalid="ignore"):
                rows = self._folded(points[part]) if self.folded else self._bounded(points[part])
            codes[part, : rows.shape[1]] = np.rint(rows, out=rows)

        job.run(work, spans(len(points), max(128, 2**16 / points.shape[1])))
        return codes

    def _bounded(self, points: NDArray) -> NDArray[np.float64]:
        ruler = self.metric.ruler
        rows = np.subtract(self.metric.coordinates(points) if ruler.cosine else points, self.center, dtype=np.float64)
        if ruler.mode != PLAIN:
            rows *= ruler.factors
        if ruler.power != SQUARE:
            rows *= 1 / self.step
            return np.clip(rows, -CUBE, CUBE, out=rows)
        squares = np.einsum("ij,ij->i", rows, rows)
        unit = self.step
        if not (1e-100 < self.step < 1e100 and squares.max() < (FAR * self.step) ** 2 / rows.shape[1]):
            rows, unit = np.clip(np.nan_to_num(rows / self.step), -FAR, FAR), 1.0
            squares = np.einsum("ij,ij->i", rows, rows)
        if self.axes is not None:
            rows = rows @ self.axes
            if self.axes.shape[1] < len(self.center):
                rest = np.sqrt(np.maximum(squares - np.einsum("ij,ij->i", rows, rows), 0))
                rows = np.column_stack([rows, rest])
        rows *= (1 / np.maximum(unit, np.sqrt(squares) / BALL))[:, None]
        return rows

    def _folded(self, points: NDArray) -> NDArray[np.float64]:
        """Fold each column like a ruler, with a power of two as the period, which rounds nothing."""
        ruler = self.metric.ruler
        room = 2 * (BALL / len(self.center) ** 0.5 if ruler.power == SQUARE else CUBE)
        gains = np.clip(ruler.factors / self.step, 0, 1e300)
        exponents = np.frexp(gains / (2 * room))[1]
        turns = np.clip(np.ldexp(self.metric.coordinates(points), exponents), -(2.0**60), 2.0**60)
        turns -= np.rint(turns)
        turns += 0.25  # or rows near a round number would lie on a crease in every column
        turns -= np.rint(turns)
        return (np.abs(turns, out=turns) - 0.25) * np.ldexp(gains, -exponents)
