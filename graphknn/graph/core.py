"""The immutable graph."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from graphknn.graph import convert
from graphknn.graph.display import count_edges, graph_html
from graphknn.graph.edges import Edges, is_symmetric, per_edge, per_row, row_entries, row_numbers
from graphknn.graph.labels import label_index
from graphknn.graph.weights import Weighting, check_weights, from_costs, out_of_range, stored_weights


class Graph:
    """An immutable weighted graph, in which row i holds the vertices that i is predicted from.

    Make one with `knn_graph`, `read`, or the `from_` methods. A vertex is never its own neighbour.

    Examples
    --------
    >>> g = Graph.from_edges(pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"]}))
    >>> g
    <Graph: 3 vertices ('a', 'b', 'c'), 2 undirected edges>
    >>> g.weights.toarray()
    array([[0., 1., 0.],
           [1., 0., 1.],
           [0., 1., 0.]])
    """

    __slots__ = ("_costs", "_edges", "_nodes", "_recall", "_share", "_symmetric")

    def __init__(
        self,
        nodes: pd.Index,
        edges: Edges,
        share: NDArray | None = None,
        costs: NDArray | None = None,
        recall: float | None = None,
    ) -> None:
        if not isinstance(edges, Edges):
            raise TypeError("Make a Graph with Graph.from_networkx, Graph.from_edges, Graph.from_scipy or knn_graph.")
        for array in (*edges, share, costs):
            if array is not None:
                array.flags.writeable = False
        self._nodes, self._edges, self._share, self._costs, self._recall = nodes, edges, share, costs, recall
        self._symmetric: bool | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self._nodes, self._edges, self._share, self._costs, self._recall)

    def __len__(self) -> int:
        return len(self._nodes)

    def __repr__(self) -> str:
        first = ", ".join([*map(repr, self._nodes[:5].tolist()), *["..."] * (len(self) > 5)])
        notes = "" if self._edges.distances is None else ", with distances"
        notes += "" if self._recall is None else f", recall {self._recall:.3f}"
        return f"<Graph: {len(self):,} vertices ({first}), {count_edges(self)}{notes}>"

    def _repr_html_(self) -> str:
        return graph_html(self)

    @property
    def nodes(self) -> pd.Index:
        """The vertices' labels, in the order of the rows."""
        return self._nodes.view()

    @property
    def edges(self) -> Edges:
        """The bare, read-only CSR arrays: `indptr`, `indices`, `weights` and `distances`."""
        return self._edges

    @property
    def weights(self) -> csr_array:
        """The raw weights, read-only."""
        return self._edges.matrix(len(self))

    @property
    def distances(self) -> csr_array | None:
        """The edges' lengths in the same pattern as `weights`, zeros included; None if they are not known."""
        indptr, indices, _, distances = self._edges
        return None if distances is None else Edges(indptr, indices, distances).matrix(len(self))

    @property
    def recall(self) -> float | None:
        """The measured recall of an approximate search; None if the edges are exact."""
        return self._recall

    @property
    def symmetric(self) -> bool:
        """Whether every edge has a reverse edge of the same weight."""
        if self._symmetric is None:
            self._symmetric = is_symmetric(self.weights)
        return self._symmetric

    @property
    def clipped(self) -> bool:
        """Whether some weight is too small or too large for a float. Smoothing still uses its true size."""
        return self._costs is not None and out_of_range(self._edges.weights)

    @classmethod
    def from_networkx(
        cls, G: Any, *, weight: Hashable = None, distance: Hashable = None, direction: str = "out"
    ) -> "Graph":
        """Convert a NetworkX graph of any of the four classes.

        Parameters
        ----------
        G : networkx.Graph, DiGraph, MultiGraph or MultiDiGraph
        weight : hashable, optional
            The edge attribute that holds weights. Parallel edges add, and an edge without it weighs 1. By default each
            neighbour counts once, even if the edges have an attribute called "weight". Any other name that no edge has
            is an error.
        distance : hashable, optional
            The edge attribute that holds lengths. Of parallel edges the shortest counts.
        direction : {"out", "in", "both"}
            Whether a vertex is predicted from its successors, its predecessors or both.

        Examples
        --------
        >>> import networkx as nx
        >>> Graph.from_networkx(nx.DiGraph([(0, 1)]), direction="in").weights.toarray()
        array([[0., 0.],
               [1., 0.]])
        """
        _check_direction(direction)
        graph = cls(*convert.read_networkx(G, weight, distance))
        if G.is_directed():
            return graph._directed(direction)
        graph._symmetric = True
        return graph

    @classmethod
    def from_edges(
        cls,
        frame: pd.DataFrame,
        source: Hashable = "source",
        target: Hashable = "target",
        *,
        weight: Hashable = None,
        distance: Hashable = None,
        nodes: Any = None,
        direction: str = "both",
    ) -> "Graph":
        """Convert a table with a row for each edge.

        `source`, `target`, `weight` and `distance` name its columns. `nodes` lists all the vertices in order, isolated
        ones too. By default they go in order of first appearance, except that the labels 0 … n − 1 are sorted. The
        rest is as in `from_networkx`.

        Examples
        --------
        >>> frame = pd.DataFrame({"source": ["a", "a"], "target": ["b", "b"], "calls": [2, 3]})
        >>> Graph.from_edges(frame, weight="calls", direction="out").to_edges()
          source target  weight
        0      a      b     5.0
        """
        _check_direction(direction)
        return cls(*convert.read_frame(frame, source, target, weight, distance, nodes))._directed(direction)

    @classmethod
    def from_scipy(cls, A: Any, *, nodes: Any = None) -> "Graph":
        """Convert a square matrix of weights as it stands, but for its diagonal: i is predicted from row i.

        Examples
        --------
        >>> Graph.from_scipy(csr_array([[7, 2], [0, 0]]), nodes=["a", "b"]).to_edges()
          source target  weight
        0      a      b     2.0
        """
        return cls(*convert.read_scipy(A, nodes))

    def to_edges(self) -> pd.DataFrame:
        """List the edges: `source`, `target`, `weight` and, if known, `distance`. `direction="out"` reads them back."""
        indptr, indices, weights, distances = self._edges
        nodes = self._nodes.to_flat_index()
        ends = {"source": nodes.take(row_numbers(indptr)), "target": nodes.take(indices)}
        columns = {name: pd.Series(end, dtype=end.dtype) for name, end in ends.items()} | {"weight": weights}
        return pd.DataFrame(columns if distances is None else columns | {"distance": distances})

    def to_networkx(self) -> Any:
        """Return a `DiGraph` whose edges have a `weight` and, if known, a `distance`."""
        import networkx as nx

        sources, targets, weights, *distances = (column.tolist() for _, column in self.to_edges().items())
        if distances:
            records = ({"weight": w, "distance": d} for w, d in zip(weights, distances[0], strict=True))
        else:
            records = ({"weight": w} for w in weights)
        network = nx.DiGraph()
        network.add_nodes_from((node, {}) for node in self._nodes.tolist())
        if len(network) < len(self):
            convert.require_unique(self._nodes, "the graph's nodes")
        network.add_edges_from(zip(sources, targets, records, strict=True))
        return network

    def symmetrize(self, how: str = "union") -> "Graph":
        """Link both ways the pairs linked either way ("union", the larger weight) or both ways ("mutual", the smaller).

        Examples
        --------
        >>> Graph.from_scipy(csr_array([[0, 1, 5], [2, 0, 0], [0, 0, 0]])).symmetrize("mutual").weights.toarray()
        array([[0., 1., 0.],
               [1., 0., 0.],
               [0., 0., 0.]])
        """
        if how not in ("union", "mutual"):
            raise ValueError(f"symmetrize({how!r}) is not known; use 'union' or 'mutual'.")
        if self._edges.distances is None and self._edges.weights.all():  # nothing but weights, and no zero to lose
            ahead, back = self.weights, self.weights.T.tocsr()
            both = ahead.maximum(back) if how == "union" else ahead.minimum(back)
            graph = Graph(self._nodes, Edges(both.indptr, both.indices, both.data), recall=self._recall)
            graph._symmetric = True
            return graph
        # Each edge carries its own position and that of its reverse through one sparse sum, so no zero is lost.
        ahead = self._numbered()
        both = ahead + ahead.T.tocsr() * 2**32
        if how == "mutual":
            both.data[(both.data < 2**32) | (both.data % 2**32 == 0)] = 0
            both.eliminate_zeros()
        backs, forths = both.data >> 32, both.data & (2**32 - 1)
        backs, forths = np.where(backs, backs, forths) - 1, np.where(forths, forths, backs) - 1
        heavier, cheaper = (np.maximum, np.minimum) if how == "union" else (np.minimum, np.maximum)

        def merge(values: Any, choose: np.ufunc) -> Any:
            return None if values is None else choose(values[forths], values[backs])

        _, _, weights, distances = self._edges
        edges = Edges(both.indptr, both.indices, merge(weights, heavier), merge(distances, np.minimum))
        graph = Graph(self._nodes, edges, merge(self._share, heavier), merge(self._costs, cheaper), self._recall)
        graph._symmetric = True
        return graph

    def reweight(self, weights: Weighting, bandwidth: float | None = None) -> "Graph":
        """Weigh the edges anew, from their distances.

        Parameters
        ----------
        weights : {"uniform", "distance", "inverse_square", "gaussian", "exponential"} or callable
            1, 1/d, 1/d², exp(−d²/2h²) or exp(−d/h). A callable maps an array of distances, a row for each vertex, to
            an array of weights.
        bandwidth : float, optional
            h; by default each vertex's distance to its farthest neighbour.

        Examples
        --------
        >>> frame = pd.DataFrame({"source": [0], "target": [1], "km": [4.0]})
        >>> Graph.from_edges(frame, distance="km").reweight("distance").weights.data
        array([0.25, 0.25])
        """
        check_weights(weights, bandwidth)
        indptr, indices, old, distances = self._edges
        if distances is None and weights != "uniform":
            raise ValueError(f"weights={weights!r} needs distances, and this graph has none; build it with distance=.")
        raw, costs = stored_weights(indptr, old if distances is None else distances, weights, bandwidth, self._share)
        return Graph(self._nodes, Edges(indptr, indices, raw, distances), self._share, costs, self._recall)

    def relative_edges(self, usable: NDArray | None = None, rows: NDArray | None = None) -> Edges:
        """Return the edges of `rows`, scaled so that each row's heaviest edge to a `usable` vertex weighs 1."""
        indptr, indices, weights, distances = self._edges if rows is None else self._edges.take(rows)
        keep = None if usable is None else usable[indices]
        if self._costs is not None:
            costs = self._costs if rows is None else self._costs[row_entries(self._edges.indptr, rows)[1]]
            return Edges(indptr, indices, from_costs(indptr, costs, keep), distances)
        weights = weights if keep is None else weights * keep
        heaviest = per_row(np.maximum, weights, indptr)
        heaviest[heaviest == 0] = 1
        if (heaviest != 1).any():
            weights = weights / per_edge(heaviest, indptr)
        return Edges(indptr, indices, weights, distances)

    def _numbered(self) -> csr_array:
        indptr, indices, _, _ = self._edges
        return Edges(indptr, indices, np.arange(1, len(indices) + 1)).matrix(len(self))

    def _directed(self, direction: str) -> "Graph":
        if direction != "in":
            return self if direction == "out" else self.symmetrize()
        back = self._numbered().T.tocsr()
        weights, distances, share, costs = (
            None if values is None else values[back.data - 1] for values in (*self._edges[2:], self._share, self._costs)
        )
        assert weights is not None
        return Graph(self._nodes, Edges(back.indptr, back.indices, weights, distances), share, costs, self._recall)


def _check_direction(direction: Any) -> None:
    if direction not in ("out", "in", "both"):
        raise ValueError(f"direction={direction!r} is not known; use 'out', 'in' or 'both'.")


def from_neighbors(
    nodes: Any,
    indptr: NDArray,
    indices: NDArray,
    distances: NDArray,
    *,
    share: NDArray | None = None,
    weights: Weighting = "uniform",
    bandwidth: float | None = None,
    recall: float | None = None,
) -> Graph:
    """Wrap a search result, which is trusted and taken over: rows sorted by index, no diagonal, shares above 0."""
    check_weights(weights, bandwidth)
    if indptr.dtype != indices.dtype and indptr[-1] <= np.iinfo(indices.dtype).max:
        indptr = indptr.astype(indices.dtype)  # or scipy would copy the indices at each use
    raw, costs = stored_weights(indptr, distances, weights, bandwidth, share)
    nodes = label_index(range(len(indptr) - 1) if nodes is None else nodes)
    return Graph(nodes, Edges(indptr, indices, raw, distances), share, costs, recall)


def as_graph(graph: Any, weight: Hashable = None, direction: str | None = None) -> Graph:
    """Accept a Graph, a scipy sparse matrix or a NetworkX graph."""
    direction = "out" if direction is None else direction
    if convert.is_networkx(graph):
        return Graph.from_networkx(graph, weight=weight, direction=direction)
    if hasattr(graph, "dask"):
        raise TypeError("The graph is a Dask collection; use graphknn.distributed.smooth, or compute() it first.")
    if not (isinstance(graph, Graph) or issparse(graph)):
        raise TypeError(
            f"The graph is a {type(graph).__name__}; pass a Graph, a NetworkX graph or a scipy sparse matrix. "
            "Graph.from_edges converts an edge list, Graph.from_scipy a dense adjacency matrix, and knn_graph a table."
        )
    if weight is not None:
        raise ValueError(f"weight={weight!r} names a NetworkX edge attribute; this graph has its weights, so omit it.")
    _check_direction(direction)
    return (graph if isinstance(graph, Graph) else Graph.from_scipy(graph))._directed(direction)
