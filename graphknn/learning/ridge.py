"""Ridge regression whose penalty is chosen by leaving one out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_PENALTIES = np.logspace(-2.5, 4, 14)  # in units of the mean squared length of a row, over 10


class Linear(NamedTuple):
    """A fitted linear map, its penalty, and its leave-one-out error if that chose the penalty."""

    slopes: NDArray
    intercept: NDArray
    penalty: float
    error: float

    def __call__(self, design: NDArray) -> NDArray:
        return design @ self.slopes + self.intercept


def ridge(design: NDArray, targets: NDArray, penalty: float | None = None) -> Linear:
    """Fit the targets to the design. Without a `penalty`, take the one with the least leave-one-out error."""
    centre, mean = design.mean(axis=0), targets.mean(axis=0)
    X, Y = design - centre, (targets - mean).astype(design.dtype)
    wide = X.shape[0] < X.shape[1]
    gram = (X @ X.T if wide else X.T @ X).astype(float)
    error = np.inf
    if penalty is None:
        penalty, error = _best_penalty(X, Y, gram, wide)
    if penalty == np.inf:
        return Linear(np.zeros((X.shape[1], Y.shape[1]), X.dtype), mean.astype(X.dtype), penalty, error)
    gram.flat[:: len(gram) + 1] += penalty + 1e-6 * gram.trace()
    slopes = (X.T @ np.linalg.solve(gram, Y) if wide else np.linalg.solve(gram, X.T @ Y)).astype(X.dtype)
    return Linear(slopes, (mean - centre @ slopes).astype(X.dtype), penalty, error)


def _best_penalty(X: NDArray, Y: NDArray, gram: NDArray, wide: bool) -> tuple[float, float]:
    count = len(X)
    if count < 3 or gram.trace() < 1e-8 * count:
        return np.inf, np.inf
    values, vectors = np.linalg.eigh(gram)
    keep = values > 1e-6 * values[-1]
    values, vectors = values[keep], vectors[:, keep].astype(X.dtype)
    basis = vectors if wide else X @ (vectors / np.sqrt(values).astype(X.dtype))
    penalties = _PENALTIES * gram.trace() / count / 10
    kept = (values / (values + penalties[:, None])).astype(X.dtype)
    loadings, free = basis.T @ Y, np.maximum(1 - 1 / count - basis**2 @ kept.T, 1e-4)
    errors = [(((Y - basis @ (loadings * share[:, None])) / free[:, [i]]) ** 2).sum() for i, share in enumerate(kept)]
    return float(penalties[np.argmin(errors)]), float(min(errors))
