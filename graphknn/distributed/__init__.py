"""Neighbour graphs and smoothing on Dask collections that no one process holds.

    rows ──> fitting ──> spatial or pairing ──> edges ──> means
    encode   one metric  search, task by task   the frame  smoothing over it

`tasks` builds the one task graph, `found` searches a block, `merging` joins its lists with others, and `labels` moves
labels about. `graphs` puts `knn_graph` in front, so names load on first use: an in-memory table never needs Dask.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphknn.distributed.graphs import knn_graph

if TYPE_CHECKING:
    from graphknn.distributed.edges import knn_edges
    from graphknn.distributed.means import smooth

__all__ = ["knn_edges", "knn_graph", "smooth"]
_MODULES = {"knn_edges": "edges", "smooth": "means"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'graphknn.distributed' has no attribute {name!r}")
    return getattr(import_module(f"graphknn.distributed.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
