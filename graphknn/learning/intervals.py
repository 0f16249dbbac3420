"""Prediction intervals from the errors on masked vertices."""

import numpy as np
from numpy.typing import NDArray


def _thinness(support: NDArray, reached: NDArray) -> NDArray:
    """Measures that grow as the evidence for an estimate gets thinner."""
    return np.column_stack([np.ones(len(support)), 1 / np.sqrt(1 + support), ~reached])


def half_widths(
    errors: NDArray, masked: tuple[NDArray, NDArray], wanted: tuple[NDArray, NDArray], level: float
) -> NDArray:
    """Return the half-width of each interval, for each component of the value.

    `masked` and `wanted` hold the support and reach of the masked vertices, which made `errors`, and of the estimates.
    The errors' size is fitted as a function that never rises with the support. The conformal quantile of the errors
    in those units then sets the level.
    """
    from scipy.optimize import nnls

    sizes = np.abs(errors)
    rank = int(np.ceil(level * (len(sizes) + 1) - 1e-9))
    if rank > len(sizes):
        raise ValueError(
            f"level={level} needs at least {int(np.ceil(level / (1 - level) - 1e-9))} observed values to mask, and "
            f"there are {len(sizes)}; ask for a lower level."
        )
    typical = (sizes / len(sizes)).sum(axis=0)
    known = _thinness(*masked)
    relative = (sizes / np.where(typical > 0, typical, 1)).mean(axis=1)
    small = np.asarray(np.linalg.qr(np.column_stack([known, relative]), "r"))  # the same problem in four rows
    weights = nnls(small[:, :-1], small[:, -1])[0]
    trust = len(sizes) / (len(sizes) + 30)
    weights = trust * weights + (1 - trust) * np.array([0.7, 0.6, 0.3])  # few errors cannot show the shape
    quantile = np.sort(sizes / (known @ weights)[:, None], axis=0)[max(rank, 1) - 1]
    return (_thinness(*wanted) @ weights)[:, None] * quantile
