"""The strategy "auto"."""

from functools import partial
from typing import Any

from graphknn.masking import generator, losses, make_folds, out_of_fold
from graphknn.smoothing import Attribute, Smoother
from graphknn.smoothing.poisson import undirected
from graphknn.smoothing.strategies import named


def prepare(terrain: Any, covariates: list[Any], attribute: Attribute, seed: int) -> Any:
    return partial(_better, undirected(terrain.graph), seed)


def _better(graph: Any, seed: int, attribute: Attribute) -> Smoother:
    methods = [partial(named, strategy, graph, 0.9) for strategy in ("diffuse", "propagate")]
    if attribute.observed.sum() < 2:
        return methods[0](attribute)
    folds = make_folds(5, attribute, random_state=generator(seed))
    outcomes = [out_of_fold(method, attribute, folds) for method in methods]
    errors = [losses(attribute, outcome.rows, outcome.estimates).mean() for outcome in outcomes]
    return methods[errors.index(min(errors))](attribute)
