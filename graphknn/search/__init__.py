"""Vectors to neighbours."""

from graphknn.search.graphs import knn_graph
from graphknn.search.index import NeighborIndex
from graphknn.search.searcher import Searcher
from graphknn.search.ties import TIE, Reach, tie_blocks, tie_shares

__all__ = ["TIE", "NeighborIndex", "Reach", "Searcher", "knn_graph", "tie_blocks", "tie_shares"]
