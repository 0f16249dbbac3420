"""Distances that are Euclidean after a map. The map rounds, so each also says by how much, and can measure directly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphknn.runtime import spans
from graphknn.space.metric import EPSILON, Metric
from graphknn.space.scaling import Scaling, fit_scaling

EARTH_RADIUS = 6371.0088  # the mean radius, in km
NEGLIGIBLE = 1e-12  # an eigenvalue this far below the largest is rounding error


class Mapped(Metric):
    def prepare(self, points: NDArray) -> NDArray:
        self.refuse_gaps(points)
        return self.scaling.warp(points)

    def embed(self, points: NDArray) -> NDArray[np.float64]:
        """Rows whose Euclidean distances are the metric's, but for rounding."""
        raise NotImplementedError

    def doubt(self, queries: NDArray, reach: NDArray) -> NDArray[np.float64] | float:
        """The most that the map can change the distance from each query to a row within `reach` of it."""
        raise NotImplementedError


class GreatCircle(Mapped):
    """Searched by the chord through the unit sphere, and reported in km."""

    name = "great_circle"

    def prepare(self, points: NDArray) -> NDArray:
        if points.shape[1] != 2:
            raise ValueError(
                f"metric='great_circle' got {points.shape[1]} columns; pass two: latitude, then longitude, in degrees."
            )
        points = np.asarray(super().prepare(points), np.float64)
        for column, (what, most) in enumerate((("latitude", 90), ("longitude", 360))):
            row = np.abs(points[:, column]).argmax()
            if abs(points[row, column]) > most:
                raise ValueError(
                    f"Row {row} has a {what} of {points[row, column]:g}, beyond ±{most}; "
                    "pass latitude, then longitude, in degrees."
                )
        return points

    def embed(self, points: NDArray) -> NDArray[np.float64]:
        latitude, longitude = np.radians(points.T)
        ring = np.cos(latitude)
        return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])

    def doubt(self, queries: NDArray, reach: NDArray) -> float:
        return 32 * EPSILON

    def _between(self, queries: NDArray, points: NDArray) -> NDArray[np.float64]:
        gaps = points - queries
        gaps -= 360 * np.rint(gaps / 360)
        north, east = np.moveaxis(np.sin(np.radians(np.abs(gaps)) / 2), -1, 0)
        own, theirs = (np.sin(np.radians(90 - np.abs(rows[..., 0]))) for rows in (queries, points))  # 0 at a pole
        return 2 * np.sqrt(north * north + own * theirs * (east * east))

    def finish(self, distances: NDArray, queries: NDArray) -> NDArray[np.float64]:
        distances *= 0.5
        np.arcsin(np.minimum(distances, 1, out=distances), out=distances)
        distances *= 2 * EARTH_RADIUS
        return distances


class Mahalanobis(Mapped):
    """|((q - x) * factors) @ root|, where root @ root.T is the matrix M for the scaled columns."""

    name = "mahalanobis"

    def __init__(self, points: NDArray, scaling: Scaling, matrix: Any) -> None:
        """`points` are already warped by `scaling`."""
        self.refuse_gaps(points)
        self.scaling, width = scaling, points.shape[1]
        some = np.sort(np.asarray(points[:: len(points) // 128 + 1], np.float64), axis=0)
        self.center = some[len(some) // 2]
        parts = spans(len(points), 2**17 / width)
        if matrix is None:
            standard = fit_scaling(points, None, "zscore")
            self.factors = np.asarray(standard.factors)
            blocks = ((points[part] - standard.center) * self.factors for part in parts)
            values, axes = np.linalg.eigh(sum(block.T @ block for block in blocks) / len(points))
            values = np.divide(1, values, out=np.zeros(width), where=values > NEGLIGIBLE * values[-1])
        else:
            matrix = _checked(matrix, width)
            sizes = np.sqrt(np.abs(np.diag(matrix)))  # at a unit diagonal, the columns' units cost no precision
            sizes[sizes == 0] = 1
            values, axes = np.linalg.eigh(matrix / np.outer(sizes, sizes))
            if values[0] < -1e-8 * abs(values[-1]):
                raise ValueError(
                    f"metric_params['M'] has the negative eigenvalue {np.linalg.eigvalsh(matrix)[0]:.3g}; "
                    "pass a positive semi-definite matrix, such as an inverse covariance."
                )
            values[values < width * EPSILON * values[-1]] = 0
            self.factors = sizes if scaling.factors is None else sizes * scaling.factors
        kept = values > 0
        self.root = axes[:, kept] * np.sqrt(values[kept]) if kept.any() else np.zeros((width, 1))
        self.least_gain = np.sqrt(values.min())
        self.extent = max(self._lengths(points[part]).max() for part in parts)

    def _lengths(self, points: NDArray) -> NDArray[np.float64]:
        return np.linalg.norm((points - self.center) * self.factors, axis=1)

    def embed(self, points: NDArray) -> NDArray[np.float64]:
        return ((points - self.center) * self.factors) @ self.root

    def doubt(self, queries: NDArray, reach: NDArray) -> NDArray[np.float64]:
        own = self._lengths(queries)
        theirs = np.minimum(self.extent, own + 2 * reach / self.least_gain) if self.least_gain else self.extent
        return (len(self.root) + 8) * EPSILON * np.linalg.norm(self.root) * (own + theirs)

    def _between(self, queries: NDArray, points: NDArray) -> NDArray[np.float64]:
        turned = np.einsum("mcd,de->mce", (points - queries) * self.factors, self.root)  # BLAS rounds by batch size
        return np.sqrt(np.square(turned).sum(axis=-1))


def _checked(matrix: Any, width: int) -> NDArray[np.float64]:
    matrix = np.atleast_2d(np.asarray(matrix, np.float64))
    if matrix.shape != (width, width) or not np.isfinite(matrix).all():
        fault = f"has shape {matrix.shape}" if matrix.shape != (width, width) else "holds NaN or infinity"
        raise ValueError(f"metric_params['M'] {fault}; pass a finite {width} × {width} matrix, a row for each column.")
    return matrix / 2 + matrix.T / 2
