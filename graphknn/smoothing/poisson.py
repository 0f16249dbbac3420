r"""The strategy "poisson" (Calder, Cook, Thorpe and Slepčev 2020).

In each component of the symmetrised graph, with Laplacian L and degrees d, the labels are sources:

.. math:: L u = \sum_{j\ \text{observed}} (y_j - \bar y)\,\delta_j, \qquad \sum_i d_i u_i = 0

The largest u wins. The probabilities are the softmax of u, in units of the component's mean absolute u.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.graph import Edges, Graph, per_edge, per_row
from graphknn.smoothing.attributes import Attribute
from graphknn.smoothing.connectivity import components, sharing, undirected
from graphknn.smoothing.harmonic import restrict
from graphknn.smoothing.operator import Sources, neighbor_mean
from graphknn.smoothing.smoother import Scores, Smoother, Targets
from graphknn.smoothing.solver import Solver, Walk


class Poisson(Smoother):
    """Labels as sources and sinks, which unlike fixed values still carry far when they are very few."""

    def __init__(self, graph: Graph, attribute: Attribute) -> None:
        if attribute.kind != "class":
            raise ValueError("strategy='poisson' is for classes; for numbers use 'propagate', 'diffuse' or 'auto'.")
        super().__init__(undirected(graph), attribute)
        self.component = components(self.graph.weights)
        self.usable = sharing(self.component, attribute.observed)

    def potentials(self) -> Iterator[tuple[int, NDArray]]:
        """Yield blocks of u, which is −inf for the classes that a component lacks."""
        count, component, sources = len(self.graph), self.component, self.sources
        edges = self.graph.edges
        heaviest = np.zeros(component.max() + 1)
        np.maximum.at(heaviest, component, per_row(np.maximum, edges.weights, edges.indptr))
        relative = edges.weights / per_edge(np.where(heaviest > 0, heaviest, 1)[component], edges.indptr)
        edges = edges._replace(weights=np.maximum(relative, 1e-100 * (edges.weights > 0)))
        degrees = per_row(np.add, edges.weights, edges.indptr)
        degrees[degrees == 0] = 1
        members = csr_array((np.ones(count), (component, np.arange(count))))
        order = np.lexsort((degrees, component))
        free = self.usable.copy()
        free[order[members.indptr[1:] - 1]] = False  # u is fixed up to a constant, so pin each component's hub
        unknown = np.flatnonzero(free)
        edges = edges.take(unknown)
        edges = edges._replace(weights=edges.weights / per_edge(degrees[unknown], edges.indptr))
        steps, leaving = restrict(edges, unknown, count)
        solve = Solver(Walk(steps, per_row(np.add, leaving.weights, leaving.indptr), degrees[unknown]))
        labels = np.maximum(members @ sources.mass, 1)[:, None]
        for block in self.class_blocks():
            indicators = sources.sums[:, block].toarray()
            shares = (members @ indicators / labels)[component]
            charges = (indicators - shares * sources.mass[:, None])[unknown] / degrees[unknown, None]
            unit = np.abs(charges).max(initial=1e-300)
            potential = np.zeros_like(indicators)
            potential[unknown] = solve(charges / unit) * unit
            potential -= (members @ (potential * degrees[:, None]) / (members @ degrees)[:, None])[component]
            yield block.start, np.where(shares > 0, potential, -np.inf)

    @cached_property
    def _kept(self) -> list[tuple[int, NDArray]]:
        return list(self.potentials())

    def _blocks(self) -> Iterator[tuple[int, NDArray]]:
        """The scores need two passes over u. A few blocks are kept between them; more are solved again."""
        return iter(self._kept) if len(self.class_blocks()) <= 4 else self.potentials()

    @cached_property
    def _scale(self) -> tuple[NDArray, NDArray]:
        """Each vertex's largest u, and the unit of its component."""
        top, sizes, competing = np.full(len(self.graph), -np.inf), *np.zeros((2, len(self.graph)))
        for _, potential in self._blocks():
            present = np.isfinite(potential)
            top = np.maximum(top, potential.max(axis=1))
            sizes += np.abs(potential).sum(axis=1, where=present)
            competing += present.sum(axis=1)
        unit = np.bincount(self.component, sizes) / np.maximum(np.bincount(self.component, competing), 1)
        return np.where(self.usable, top, 0)[:, None], np.where(unit > 1e-13, unit, 1)[self.component, None]

    def scores(self, targets: Targets) -> Iterator[Scores]:
        top, unit = self._scale
        for first, potential in self._blocks():
            values = np.exp((potential - top) / unit)
            if not targets.new:
                yield Scores(values[targets.rows], first)
                continue
            # A new vertex is no source, so its u is its neighbours' mean; a class they all lack does not compete.
            edges, mass = targets.edges(self.usable), self.usable.astype(float)
            present = np.isfinite(potential)
            means = neighbor_mean(edges, Sources(np.where(present, potential - top, 0) / unit, mass))[0]
            shares = neighbor_mean(edges, Sources(present.astype(float), mass))[0]
            yield Scores(shares * np.exp(np.maximum(means / np.where(shares > 0, shares, 1), -300)), first)

    def neighbours(self, targets: Targets) -> tuple[Edges, NDArray | None]:
        return (targets if targets.new else targets._replace(graph=self.graph)).edges(self.usable), None
