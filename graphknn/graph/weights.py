"""Edge weights from distances.

Each named weight is `exp(-cost)`. Stored weights are raw, as far as a float can hold them. Smoothing subtracts the
least cost among the usable neighbours before it takes the exponential, so the weights of a row never all underflow.
"""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphknn.graph.edges import per_edge, per_row, row_entries
from graphknn.runtime import allocate

Weighting = str | Callable[[NDArray], Any]
WEIGHTS = ("uniform", "distance", "inverse_square", "gaussian", "exponential")
COINCIDENT = -2500.0  # the cost of 1/0: beside it, 1/d² is nothing for any positive float d
_POWERS = {"distance": 1, "inverse_square": 2}
_LEAST, _MOST = 1e-300, 1e300


def check_weights(weights: Any, bandwidth: Any = None) -> None:
    """Raise unless the arguments name a way to weigh edges."""
    if not (callable(weights) or (isinstance(weights, str) and weights in WEIGHTS)):
        raise ValueError(f"weights={weights!r} is not known; use one of {', '.join(map(repr, WEIGHTS))} or a callable.")
    if bandwidth is not None and not (isinstance(bandwidth, Real) and 0 < float(bandwidth) < np.inf):
        raise ValueError(f"bandwidth={bandwidth!r} is not a positive distance; pass one, or None.")


def relative_weights(
    indptr: NDArray,
    distances: NDArray,
    weights: Weighting = "uniform",
    bandwidth: float | None = None,
    share: NDArray | None = None,
) -> NDArray:
    """Weigh edges for smoothing, up to a factor in each row.

    `share` multiplies the weights. An edge with share 0 is no neighbour: it neither sets the default bandwidth, nor
    takes the weight at distance 0.

    Examples
    --------
    >>> relative_weights(np.array([0, 2, 4]), np.array([1.0, 4.0, 0.0, 3.0]), "distance")
    array([1.  , 0.25, 1.  , 0.  ])
    """
    if weights == "uniform":
        if share is None:
            share = allocate(len(distances))
            share.fill(1)
        return share
    usable = None if share is None else share > 0
    result = from_costs(indptr, _costs(indptr, distances, weights, bandwidth, usable), usable)
    return result if share is None else result * share


def from_costs(indptr: NDArray, costs: NDArray, usable: NDArray | None = None) -> NDArray:
    """Return weights whose greatest, among the usable edges of each row, is 1. Other edges weigh 0."""
    if usable is not None:
        costs = np.where(usable, costs, np.inf)
    least = np.minimum(per_row(np.minimum, costs, indptr), _MOST)
    return np.exp(per_edge(least, indptr) - costs)


def stored_weights(
    indptr: NDArray, distances: NDArray, weights: Weighting, bandwidth: float | None, share: NDArray | None
) -> tuple[NDArray, NDArray | None]:
    """Return raw weights, all finite, and the costs too if some weight had to be clipped."""
    if weights == "uniform":
        return relative_weights(indptr, distances, share=share), None
    with np.errstate(divide="ignore", over="ignore"):
        if callable(weights):
            raw = _call(weights, indptr, distances)
        elif weights in _POWERS:
            raw = 1 / distances ** _POWERS[weights]
        else:
            raw = np.exp(-_costs(indptr, distances, weights, bandwidth, None))
    costs = None
    if raw.max(initial=0) > _MOST or (not callable(weights) and raw.min(initial=1) < _LEAST):
        costs = _inverted(raw) if callable(weights) else _costs(indptr, distances, weights, bandwidth, None)
        ceiling = min(float(raw.max(initial=1, where=raw < np.inf)) * 1e30, _MOST)
        raw = np.where(costs < np.inf, raw.clip(_LEAST, ceiling), 0)
        costs = costs if share is None else costs - np.log(share)
    return (raw if share is None else raw * share), costs


def out_of_range(raw: NDArray) -> bool:
    """Tell whether stored weights, which shares may have scaled, come near the bounds that they are clipped to."""
    return bool(raw.max(initial=1) > _MOST / 1e20 or raw.min(initial=1, where=raw > 0) <= _LEAST)


def _costs(
    indptr: NDArray, distances: NDArray, weights: Weighting, bandwidth: float | None, usable: NDArray | None
) -> NDArray:
    if callable(weights):
        return _inverted(_call(weights, indptr, distances))
    if weights in _POWERS:
        logs = np.log(distances, out=np.full(len(distances), COINCIDENT / _POWERS[weights]), where=distances > 0)
        return logs * _POWERS[weights]
    width: Any = bandwidth
    if width is None:
        farthest = per_row(np.maximum, distances if usable is None else np.where(usable, distances, 0), indptr)
        width = per_edge(np.where(farthest > 0, farthest, 1), indptr)
    with np.errstate(over="ignore"):
        ratio = distances / width
        return np.minimum(ratio * ratio / 2 if weights == "gaussian" else ratio, _MOST)


def _inverted(raw: NDArray) -> NDArray:
    with np.errstate(divide="ignore"):
        return np.maximum(-np.log(raw), COINCIDENT)


def _call(function: Callable[[NDArray], Any], indptr: NDArray, distances: NDArray) -> NDArray:
    """Call the user's function as scikit-learn does: on rows × neighbours arrays, nearest first."""
    lengths = np.diff(indptr)
    raw = np.empty(len(distances))
    for length in np.unique(lengths[lengths > 0]):
        entries = row_entries(indptr, np.flatnonzero(lengths == length))[1].reshape(-1, length)
        entries = np.take_along_axis(entries, distances[entries].argsort(axis=1, kind="stable"), axis=1)
        with np.errstate(divide="ignore"):
            block = np.asarray(function(distances[entries]), float)
        if block.shape != entries.shape:
            raise ValueError(
                f"The weights function turned distances of shape {entries.shape} into shape {block.shape}; "
                "return one weight for each distance."
            )
        raw[entries] = block
    if not (valid := raw >= 0).all():
        bad = valid.argmin()
        raise ValueError(f"The weights function gave {raw[bad]} at distance {distances[bad]}; return 0 or more.")
    return raw
