"""What a sample of the rows says about the search ahead. It decides only the speed, never the answer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphknn.search.engines.codes import FAR, Coder, lengths_of
from graphknn.space.metric import sample_of
from graphknn.space.minkowski import SQUARE

PROBES, NEAR = 48, 8
HEADS = (7, 15, 23, 31, 47, 63, 95, 127, 191, 255)  # axes worth trying; the length of the rest makes each even


def principal_axes(rows: NDArray[np.float32], count: int) -> NDArray[np.float64]:
    """The leading principal axes of centred rows, orthonormal in float64: `count` of them, or all if few more."""
    if rows.shape[1] <= 1.5 * count:
        return np.linalg.eigh((rows.T @ rows).astype(np.float64))[1][:, ::-1]
    basis = np.linalg.qr((rows.T @ (rows @ rows[:count].T)).astype(np.float64))[0]
    seen = (rows @ basis.astype(np.float32)).astype(np.float64)
    return basis @ np.linalg.eigh(seen.T @ seen)[1][:, ::-1]


class Pilot:
    def __init__(self, metric: Any, points: NDArray, k: int) -> None:
        self.metric, self.count, self.k = metric, len(points), k
        power, width = metric.ruler.power, points.shape[1]
        size = min(1536, max(256, self.count // 12)) if power == SQUARE else min(1024, max(256, 2**17 // width))
        rows = metric.coordinates(sample_of(points, size))
        self.center = np.sort(rows[:127], axis=0)[min(len(rows), 127) // 2]
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            rows = np.nan_to_num((rows - self.center) * metric.ruler.factors, copy=False)
            self.unit = float(np.median(np.abs(rows[:127]).max(axis=1).clip(0, 1e300))) or 1.0
            self.rows = np.clip(rows / self.unit, -FAR, FAR, out=rows)
        self.lengths = lengths_of(power, self.rows)
        near = self._nearest()
        logs = np.log(np.maximum(near, 1e-300))
        growth = (logs[:, -1:] - logs).clip(0, 3).mean(axis=1)
        self.dimension = min(width, 0.8 / max(float(np.median(growth)), 1e-9))
        """The intrinsic dimension, from how fast the distances to the nearest few grow."""
        self.radii = near[:, -1] * (k * len(rows) / (self.count * near.shape[1])) ** (1 / max(self.dimension, 1))
        """Each probe's k-th distance among all the rows, extrapolated."""

    def _nearest(self) -> NDArray[np.float64]:
        """The sorted distances from each probe to its nearest in the sample."""
        probes, count = self.rows[:PROBES], min(NEAR + 1, len(self.rows))
        if self.metric.ruler.power != SQUARE:
            from scipy.spatial.distance import cdist

            name = "cityblock" if self.metric.ruler.p == 1 else "chebyshev"
            return np.sort(cdist(probes, self.rows, name), axis=1)[:, 1:count]
        index = np.argpartition(self.lengths**2 - 2 * probes @ self.rows.T, count - 1, axis=1)[:, :count]
        return np.sort(np.linalg.norm(probes[:, None] - self.rows[index], axis=2), axis=1)[:, 1:]

    def coder(self, pairs: float) -> Coder:
        """The codes that make `pairs` comparisons cheapest."""
        axes = self._best_axes(pairs) if self.metric.ruler.power == SQUARE else None
        with np.errstate(over="ignore"):
            radius, lengths = float(np.median(self.radii)) * self.unit, np.minimum(self.lengths * self.unit, 1e300)
        return Coder.fit(self.metric, self.center, lengths, min(radius, 1e300), axes)

    def _best_axes(self, pairs: float) -> NDArray[np.float64] | None:
        """Weigh, in processor cycles for each pair, shorter codes against the false candidates that they pass."""
        width, per_row = self.rows.shape[1], pairs / self.count
        most = int(min(256, per_row / 32))
        if most < 8 or len(self.rows) < 4 * PROBES:
            return None
        half = len(self.rows) // 2  # one half judges the axes of the other, whose outliers are drawn in
        longest = np.maximum(self.lengths[half:], np.quantile(self.lengths, 0.9) or 1.0)
        axes = principal_axes((self.rows[half:] / longest[:, None]).astype(np.float32), most)
        turned, squares = self.rows[:half] @ axes, self.lengths[:half] ** 2
        best, least = None, width / 64
        if axes.shape[1] == width and width / 12 * width < 0.15 * least * per_row:
            best = axes  # turning costs little, and makes the boxes fit
        products, kept, start = np.zeros((PROBES, half - PROBES)), np.zeros(half), 0
        for head in (head for head in HEADS if head < min(axes.shape[1] + 1, width - 1)):
            part, start = turned[:, start:head], head
            products += part[:PROBES] @ part[PROBES:].T
            kept += np.einsum("ij,ij->i", part, part)
            rest = np.sqrt(np.maximum(squares - kept, 0))
            bounds = squares[:PROBES, None] + squares[PROBES:] - 2 * (products + np.outer(rest[:PROBES], rest[PROBES:]))
            passed = max(0.0, np.mean(bounds < self.radii[:, None] ** 2) - self.k / self.count)
            cost = (head + 1) / 64 + 3 * passed * (80 + width / 2) + head * width / (24 * per_row)
            if cost < least:
                best, least = axes[:, :head], cost
        return None if best is None else np.ascontiguousarray(best)
