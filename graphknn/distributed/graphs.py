"""The public `knn_graph`, which also takes a Dask collection."""

from functools import wraps
from typing import Any

from graphknn import search
from graphknn.graph import Graph
from graphknn.space.columns import is_lazy


@wraps(search.knn_graph, assigned=("__doc__", "__annotations__"))
def knn_graph(X: Any, k: int, **options: Any) -> Graph:
    if not is_lazy(X):
        return search.knn_graph(X, k, **options)
    if cutting := sorted({"partition", "blocks", "ignore_index"} & set(options)):
        raise TypeError(f"knn_graph does not take {cutting[0]}=; use graphknn.distributed.knn_edges.")
    from graphknn.distributed.edges import gathered

    return gathered(X, k, **options)
