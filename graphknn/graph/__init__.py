"""`Graph`, its edge weights, and conversion from and to NetworkX, scipy and pandas."""

from graphknn.graph.core import Graph, as_graph, from_neighbors
from graphknn.graph.edges import Edges, per_edge, per_row, row_entries, row_numbers
from graphknn.graph.labels import label_at, label_index, locate, object_array
from graphknn.graph.weights import WEIGHTS, check_weights, relative_weights

__all__ = [
    "WEIGHTS",
    "Edges",
    "Graph",
    "as_graph",
    "check_weights",
    "from_neighbors",
    "label_at",
    "label_index",
    "locate",
    "object_array",
    "per_edge",
    "per_row",
    "relative_weights",
    "row_entries",
    "row_numbers",
]
