"""Make a graph, then smooth over it.

Tables become K-nearest-neighbour graphs; networks are graphs already. Every prediction is a neighbourhood mean.
Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphknn import distributed as distributed
    from graphknn.analysis import Estimate, Evaluation, choose_k, cross_validate, impute, missing_curve, smooth
    from graphknn.distributed import knn_graph
    from graphknn.estimators import (
        KNNClassifier,
        KNNClassifierCV,
        KNNGraphTransformer,
        KNNImputer,
        KNNRegressor,
        KNNRegressorCV,
        plot_boundaries,
    )
    from graphknn.files import read, read_table
    from graphknn.graph import Graph
    from graphknn.search import NeighborIndex

__version__ = "0.1.0"
__all__ = [
    "Estimate",
    "Evaluation",
    "Graph",
    "KNNClassifier",
    "KNNClassifierCV",
    "KNNGraphTransformer",
    "KNNImputer",
    "KNNRegressor",
    "KNNRegressorCV",
    "NeighborIndex",
    "choose_k",
    "cross_validate",
    "impute",
    "knn_graph",
    "missing_curve",
    "plot_boundaries",
    "read",
    "read_table",
    "smooth",
]
_PARTS = {"Graph": "graph", "NeighborIndex": "search", "knn_graph": "distributed", "plot_boundaries": "estimators"}
_PARTS |= {"read": "files", "read_table": "files"}


def __getattr__(name: str) -> Any:
    if name == "distributed":
        return import_module("graphknn.distributed")
    if name not in __all__:
        raise AttributeError(f"module 'graphknn' has no attribute {name!r}")
    part = _PARTS.get(name, "estimators" if name.startswith("KNN") else "analysis")
    globals()[name] = getattr(import_module(f"graphknn.{part}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "distributed"]
