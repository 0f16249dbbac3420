"""What the blend needs to know about a graph, whatever the attribute."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.graph import Edges, Graph, per_edge, per_row
from graphknn.graph.edges import kept_pointers
from graphknn.smoothing import Targets
from graphknn.smoothing.connectivity import components, sharing, undirected
from graphknn.smoothing.products import multiply

_UNEVEN = 1e8  # weights that span more than this are taken relative to their neighbours
OPPOSITE = {"successors": "predecessors", "predecessors": "successors"}


class View(NamedTuple):
    """One way to look at the neighbours: weights that sum to 1 in each row, their raw sum, and their number."""

    steps: csr_array
    strength: NDArray
    links: NDArray

    def mean(self, values: NDArray) -> NDArray:
        """Average a value of every vertex over each row's neighbours."""
        return multiply(self.steps, values)

    def take(self, rows: NDArray) -> "View":
        return View(self.steps[rows], self.strength[rows], self.links[rows])


def make_view(edges: Edges, size: int, symmetric: bool = False) -> View:
    indptr, indices, weights, _ = edges
    lightest, heaviest = weights.min(initial=np.inf), weights.max(initial=0)
    if lightest == 0:
        keep = weights > 0
        return make_view(Edges(kept_pointers(indptr, keep), indices[keep], weights[keep]), size, symmetric)
    count = np.diff(indptr).astype(np.float32)
    if lightest >= heaviest:
        strength, shares = count, per_edge(1 / np.maximum(count, 1), indptr)
    else:
        scale = heaviest
        if heaviest / _UNEVEN > lightest:
            tops = per_row(np.maximum, weights, indptr)
            scale = np.minimum(per_edge(tops, indptr), tops[indices]) if symmetric else per_edge(tops, indptr)
            weights = np.maximum(weights, scale * 1e-4)
        weights = (weights / scale).astype(np.float32)
        weights /= weights.mean()
        strength = per_row(np.add, weights, indptr)
        shares = weights / per_edge(strength, indptr)
    return View(Edges(indptr.astype(indices.dtype), indices, shares).matrix(size), strength[:, None], count[:, None])


class Outlook(NamedTuple):
    """The neighbours of some targets, in each view. `rows` is None if they are new vertices."""

    views: dict[str, View]
    rows: NDArray | None

    @property
    def both(self) -> View:
        return self.views["neighbours"]

    def own(self, values: NDArray) -> NDArray:
        """Return the targets' own rows of `values`. New vertices have none, and borrow their neighbours' mean."""
        return self.both.mean(values) if self.rows is None else values[self.rows]


class Terrain:
    """A graph in single precision, seen both ways and along each direction, with its vertices' structural traits."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.undirected, self.size = graph, undirected(graph), len(graph)
        self.both = make_view(self.undirected.edges, self.size, symmetric=True)
        self.views = {"neighbours": self.both}
        if not graph.symmetric:
            back = graph.weights.T.tocsr()
            self.views["successors"] = make_view(graph.edges, self.size)
            self.views["predecessors"] = make_view(Edges(back.indptr, back.indices, back.data), self.size)
        if self.both.strength is not self.both.links and not np.array_equal(self.both.strength, self.both.links):
            steps = self.both.steps
            self.views["unweighted neighbours"] = make_view(
                Edges(steps.indptr, steps.indices, np.ones(steps.nnz)), self.size
            )
        self.degree = np.where(self.both.strength > 0, self.both.strength, np.float32(1))

    @cached_property
    def component(self) -> NDArray:
        return components(self.both.steps)

    @cached_property
    def plain(self) -> Graph:
        """The undirected graph for the exact solver, without its weights if they are extreme."""
        weights = self.undirected.edges.weights
        if weights.max(initial=0) / _UNEVEN <= weights.min(initial=np.inf, where=weights > 0):
            return self.undirected
        steps = self.both.steps
        return Graph(self.graph.nodes, Edges(steps.indptr.copy(), steps.indices.copy(), np.ones(steps.nnz)))

    @cached_property
    def returns(self) -> NDArray:
        """The chance that a walk is back where it began after two steps."""
        steps = self.both.steps
        squared = csr_array((steps.data**2, steps.indices, steps.indptr), shape=steps.shape)
        return squared @ (1 / self.degree) * self.degree

    @cached_property
    def _degree_scale(self) -> tuple[np.float32, np.float32]:
        logs = np.log1p(self.both.links)
        return logs.mean(), logs.std() + np.float32(1e-3)

    def standard_degree(self, count: NDArray) -> NDArray:
        """Return log degrees in standard units."""
        return ((np.log1p(count) - self._degree_scale[0]) / self._degree_scale[1]).clip(-4, 4)

    def reached(self, observed: NDArray) -> NDArray:
        """Mark the vertices whose component holds an observed one."""
        return sharing(self.component, observed)

    def outlook(self, targets: Targets) -> Outlook:
        """Look out from the targets. A new vertex has successors, and is nobody's successor."""
        if not targets.new:
            return Outlook({name: view.take(targets.rows) for name, view in self.views.items()}, targets.rows)
        edges = targets.graph.edges.take(targets.rows)
        edges = edges._replace(weights=np.maximum(targets.edges().weights, 1e-4 * (edges.weights > 0)))
        weights = {"unweighted neighbours": np.sign(edges.weights), "predecessors": 0 * edges.weights}
        views = {
            name: make_view(edges._replace(weights=weights.get(name, edges.weights)), self.size) for name in self.views
        }
        return Outlook({name: view._replace(strength=view.links) for name, view in views.items()}, None)

    def diffuse(self, sources: NDArray, alpha: float) -> NDArray:
        """Return a fixed polynomial in P times `sources`: Chebyshev's approximation of (I − αP)⁻¹, to about 2%."""
        rate = (1 - np.sqrt(1 - alpha**2)) / alpha
        before, current, gain = np.zeros_like(sources), sources, 2.0
        for _ in range(int(np.log(0.01) / np.log(rate))):
            gain = 1 / (1 - alpha**2 * gain / 4)
            after = self.both.mean(current)
            after *= alpha
            after += sources
            after -= before
            after *= gain
            after += before
            before, current = current, after
        return current

    @cached_property
    def _sizes(self) -> NDArray:
        """What a vertex shows its neighbours of its own place in the graph."""
        count = np.maximum(self.both.links, 1)
        logs = np.log(count)
        return np.hstack([logs, logs**2, 1 / count, count, self.both.mean(logs)])

    def traits(self, outlook: Outlook) -> NDArray:
        """Describe the targets' places in the graph: their degrees, and those of their neighbours."""
        both = outlook.both
        logs, squares, inverse, count, farther = both.mean(self._sizes).T
        columns = [np.log1p(view.links[:, 0]) for view in outlook.views.values()]
        if "unweighted neighbours" in outlook.views:
            columns[-1] = np.log1p(both.strength[:, 0])
        spread = np.sqrt(np.maximum(squares - logs**2, 0) + 0.01)
        pull = np.log(inverse * both.links[:, 0] + 0.01)
        return np.column_stack([*columns, logs, spread, pull, np.log1p(count), farther])
