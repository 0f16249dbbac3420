"""From a metric's name and options to a fitted `Metric`."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from graphknn.space.columns import Points
from graphknn.space.cosine import Cosine
from graphknn.space.given import Pairwise, Precomputed
from graphknn.space.mapped import GreatCircle, Mahalanobis
from graphknn.space.metric import Metric
from graphknn.space.minkowski import Minkowski
from graphknn.space.scaling import Scaling, fit_scaling
from graphknn.space.sparse import Sparse

POWERS = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": np.inf, "minkowski": None, "gower": 1.0}
OPTIONS: dict[str, tuple[str, ...]] = dict.fromkeys(POWERS, ("w",))
OPTIONS |= {"minkowski": ("w", "p"), "mahalanobis": ("M", "VI")}
OPTIONS |= dict.fromkeys(("cosine", "great_circle", "precomputed"), ())
SPELLINGS = {  # scikit-learn's and scipy's
    "euclidean": "l2 euclid eu e",
    "manhattan": "l1 cityblock cblock cb c",
    "chebyshev": "infinity chebychev cheby cheb ch",
    "minkowski": "mi m pnorm",
    "cosine": "cos",
    "mahalanobis": "mahal mah",
    "seuclidean": "se s",
    "hamming": "matching hamm ha h",
}
ALIASES = {alias: name for name, aliases in SPELLINGS.items() for alias in aliases.split()}


def metric_name(metric: Any) -> Any:
    """Return the usual name of a metric, or the callable. Refuse anything else."""
    if callable(metric):
        return metric
    if isinstance(metric, str):
        name = ALIASES.get(metric.lower(), metric.lower())
        if name in OPTIONS or _scipy_knows(name):
            return name
    raise ValueError(
        f"metric={metric!r} is not known; use one of {', '.join(map(repr, OPTIONS))}, "
        "another name that scipy's cdist knows, or a function of two rows."
    )


def _scipy_knows(name: str) -> bool:
    from scipy.spatial.distance import cdist

    try:
        cdist(np.eye(2), np.eye(2), name)
    except ValueError:
        return False
    return True


def fit_metric(
    points: Points,
    categorical: NDArray[np.bool_] | None = None,
    metric: str | Callable[..., float] = "euclidean",
    p: float = 2,
    metric_params: dict | None = None,
    scale: str | Scaling | None = None,
) -> Metric:
    """Fit a metric on the encoded reference rows, and its scale too unless that comes fitted."""
    name, params = metric_name(metric), dict(metric_params or {})
    if name in OPTIONS and (unknown := [key for key in params if key not in OPTIONS[name]]):
        takes = " or ".join(map(repr, OPTIONS[name])) or "none"
        raise ValueError(f"metric_params has {unknown[0]!r}, but metric={name!r} takes {takes}; leave it out.")
    if name in ("great_circle", "precomputed", "gower") and isinstance(scale, str):
        raise ValueError(f"metric={name!r} sets its own scale, so scale={scale!r} cannot apply; leave it out.")
    if name == "precomputed":
        return Precomputed(points)
    power = _power(name, params.get("p", p), p)
    if sparse.issparse(points) and (name == "gower" or (name != "cosine" and power not in (1, 2))):
        raise ValueError(
            f"metric={name!r} does not take sparse rows; use 'cosine', 'euclidean' or 'manhattan', or X.toarray()."
        )
    if isinstance(scale, Scaling):
        scaling = scale
    else:
        scaling = fit_scaling(points, categorical, "minmax" if name == "gower" else scale)
    if name == "cosine" and not sparse.issparse(points):
        return Cosine(points.shape[1], scaling)
    if name == "great_circle":
        return GreatCircle()
    if name not in OPTIONS:
        return Pairwise(name, points, scaling, params)
    warped, factors = scaling.warp(points), scaling.factors
    if name == "mahalanobis":
        return Mahalanobis(warped, scaling, params.get("M", params.get("VI")))
    if params.get("w") is not None:
        weights = _weights(params["w"], points.shape[1])
        if power == np.inf and (odd := weights[(weights != 0) & (weights != 1)]).size:
            raise ValueError(
                f"metric_params['w'] holds {odd[0]}, but the largest difference has no terms to weigh; "
                "use 0 and 1 to choose columns, or multiply the columns of X."
            )
        weights = weights if power == np.inf else weights ** (1 / power)
        factors = weights if factors is None else factors * weights
    if sparse.issparse(points):
        return Sparse(name, warped, 2 if name == "cosine" else power, scaling, factors)
    return Minkowski(name, warped, power, scaling, factors, categorical)


def _power(name: Any, chosen: Any, p: Any) -> float:
    """The exponent of a metric of the Minkowski family; NaN for the others."""
    if name == "minkowski":
        if not (isinstance(chosen, Real) and float(chosen) > 0):
            raise ValueError(f"p={chosen!r} is not an exponent; use a number above 0, or numpy.inf.")
        return float(chosen)
    power = POWERS.get(name) or np.nan
    if p is not None and p != 2 and p != power:
        raise ValueError(f"p={p!r} does not apply to metric={name!r}; use metric='minkowski', or leave p out.")
    return power


def _weights(given: Any, width: int) -> NDArray[np.float64]:
    weights = np.asarray(given, np.float64)
    if weights.shape != (width,):
        raise ValueError(f"metric_params['w'] has shape {weights.shape}; pass one weight for each of {width} columns.")
    if (bad := ~(weights >= 0) | np.isinf(weights)).any():
        raise ValueError(f"metric_params['w'] holds {weights[bad][0]}; pass finite weights of 0 or more.")
    return weights
