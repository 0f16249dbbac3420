"""The strategies by name."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphknn.graph import Graph
from graphknn.smoothing.attributes import Attribute
from graphknn.smoothing.harmonic import Harmonic
from graphknn.smoothing.local import Local
from graphknn.smoothing.poisson import Poisson
from graphknn.smoothing.smoother import Smoother, Targets

STRATEGIES = ("observed", "mean", "diffuse", "propagate", "poisson", "auto")


def check_strategy(strategy: Any, alpha: Any) -> None:
    """Raise unless the strategy is known and alpha lies between 0 and 1."""
    if not isinstance(strategy, str) or strategy not in STRATEGIES:
        raise ValueError(f"strategy={strategy!r} is not known; use one of {', '.join(map(repr, STRATEGIES))}.")
    if not (isinstance(alpha, Real) and 0 < float(alpha) <= 1):
        raise ValueError(f"alpha={alpha!r} is not allowed; use a number above 0 and at most 1.")


def named(strategy: str, graph: Graph, alpha: float, attribute: Attribute) -> Smoother:
    """Apply any strategy but "auto"."""
    if strategy in ("observed", "mean"):
        return Local(graph, attribute, fill=strategy == "mean")
    if strategy == "poisson":
        return Poisson(graph, attribute)
    return Harmonic(graph, attribute, float(alpha) if strategy == "diffuse" else 1.0)


class Piecewise(Smoother):
    """Vectors with gaps in only some of their components. Components that share their gaps are smoothed together."""

    def __init__(self, graph: Graph, attribute: Attribute, apply: Callable[[Attribute], Smoother]) -> None:
        super().__init__(graph, attribute)
        patterns = pd.factorize(np.array([gaps.tobytes() for gaps in np.isnan(attribute.data).T], object))[0]
        self.groups = [np.flatnonzero(patterns == pattern) for pattern in range(patterns.max() + 1)]
        self.pieces = [apply(replace(attribute, data=attribute.data[:, group])) for group in self.groups]

    def numbers(self, targets: Targets) -> tuple[NDArray, NDArray]:
        estimates = np.empty((len(targets.rows), self.attribute.width))
        complete, touched = np.ones(len(estimates), bool), np.zeros(len(estimates), bool)
        for group, piece in zip(self.groups, self.pieces, strict=True):
            guess = piece.guess(targets)
            estimates[:, group] = guess.estimates
            complete &= guess.reached if targets.new else guess.reached | piece.attribute.observed[targets.rows]
            touched |= guess.reached
        return estimates, complete & touched
