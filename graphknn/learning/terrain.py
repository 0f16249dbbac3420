"""What the blend needs to know about a graph, whatever the attribute."""

from graphknn.graph import Graph


class Terrain:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
