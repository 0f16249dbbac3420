r"""The strategies "diffuse" and "propagate".

With P the weights divided by their row sums over the vertices that are observed (L) or can reach one (U),

.. math:: \hat x_U = \alpha P_{UU} \hat x_U + P_{UL} x_L

for class indicators, or for numbers less their mean. α = 1 gives the harmonic solution.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.graph import Edges, Graph, label_at, per_edge, per_row
from graphknn.graph.edges import kept_pointers
from graphknn.graph.weights import from_costs
from graphknn.runtime import spans
from graphknn.smoothing.attributes import Attribute
from graphknn.smoothing.connectivity import reaching
from graphknn.smoothing.operator import Sources, neighbor_mean
from graphknn.smoothing.smoother import BLOCK, Scores, Smoother, Targets
from graphknn.smoothing.solver import TOLERANCE, Solver, Walk

_FAINT = 1e-6  # evidence below this is too near the solver's tolerance to be normalised as it stands


def restrict(edges: Edges, unknown: NDArray, count: int) -> tuple[csr_array, Edges]:
    """Split the edges of the `unknown` vertices into a square matrix among them, and the edges that leave them."""
    number = np.full(count, -1, edges.indices.dtype)
    number[unknown] = np.arange(len(unknown))
    columns = number[edges.indices]
    outside = columns < 0
    inner, outer = np.flatnonzero(~outside), np.flatnonzero(outside)
    indptr = kept_pointers(edges.indptr, outside).astype(columns.dtype)
    within = Edges((edges.indptr - indptr).astype(columns.dtype), columns[inner], edges.weights[inner])
    return within.matrix(len(unknown)), Edges(indptr, edges.indices[outer], edges.weights[outer])


class Harmonic(Smoother):
    """Each missing neighbour counts as its own estimate, faded by `alpha`."""

    def __init__(self, graph: Graph, attribute: Attribute, alpha: float) -> None:
        super().__init__(graph, attribute)
        self.alpha = alpha
        self.usable = reaching(graph, attribute.observed)
        self.unknown = np.flatnonzero(self.usable & ~attribute.observed)

    def _edges(self) -> tuple[Edges, NDArray | None]:
        """Return the unknown vertices' rows of P, and their degrees if the graph is undirected."""
        if self.graph.clipped:
            edges = self.graph.relative_edges(self.usable)
            if self.alpha == 1 or self.attribute.kind == "class":
                self._require_exits(edges)
            return _normalized(edges.take(self.unknown)), None
        edges = self.graph.edges.take(self.unknown)
        if not self.graph.symmetric:
            edges = edges._replace(weights=edges.weights * self.usable[edges.indices])
        if edges.weights.max(initial=0) > 1e290:
            edges = edges._replace(weights=edges.weights / 2**40)  # or the sums could overflow
        degrees = per_row(np.add, edges.weights, edges.indptr)
        edges = edges._replace(weights=edges.weights / per_edge(degrees, edges.indptr))
        return edges, degrees if self.graph.symmetric else None

    def _require_exits(self, edges: Edges) -> None:
        """Raise if some vertices are tied to the observed ones only by edges that vanish beside their others."""
        felt = Graph(self.graph.nodes, edges._replace(weights=1.0 * (edges.weights > 1e-300)))
        if (cut_off := self.usable & ~reaching(felt, self.attribute.observed)).any():
            raise ValueError(
                f"Every path from {label_at(self.graph.nodes, cut_off.argmax())!r} to an observed vertex has an edge "
                "over 1e300 times lighter than one beside it; use a larger bandwidth, or strategy='observed'."
            )

    def _walk(self, edges: Edges, alpha: float, balance: NDArray | None = None) -> tuple[Walk, csr_array]:
        steps, leaving = restrict(edges, self.unknown, len(self.graph))
        leak = per_row(np.add, leaving.weights, leaving.indptr)
        if alpha < 1:
            leak = leak + (1 - alpha) * per_row(np.add, steps.data, steps.indptr)
            steps.data *= alpha
        return Walk(steps, leak, balance), leaving.matrix(len(self.graph))

    @cached_property
    def _deviations(self) -> tuple[Sources, NDArray]:
        """What each vertex counts as, less the mean, in the unit returned with it."""
        observed, edges, balance = self.attribute.observed, *self._edges()
        halves = np.where(observed[:, None], self.attribute.data / 2 - self.attribute.mean / 2, 0)  # cannot overflow
        unit = np.abs(halves).max(axis=0)
        values = halves / np.where(unit > 0, unit, 1)
        walk, leaving = self._walk(edges, self.alpha, balance)
        solve = Solver(walk)
        for block in spans(values.shape[1], max(16, BLOCK // len(values))):
            values[self.unknown, block] = self.alpha * solve(leaving @ values[:, block])
        return Sources(values, self.usable.astype(float)), unit

    def _restored(self, deviations: NDArray) -> NDArray:
        known = self.attribute.data[self.attribute.observed]
        halves = deviations * self._deviations[1] + self.attribute.mean / 2
        return 2 * halves.clip(known.min(axis=0) / 2, known.max(axis=0) / 2)

    def numbers(self, targets: Targets) -> tuple[NDArray, NDArray]:
        deviations, reached = neighbor_mean(targets.edges(self.usable), self._deviations[0])
        return self._restored(deviations), reached

    def _classes(self) -> Iterator[tuple[int, NDArray, NDArray | None]]:
        """Yield blocks of each vertex's class probabilities, and the cost (−log) of the evidence that it passes on."""
        edges, balance = self._edges()
        walk, leaving = self._walk(edges, self.alpha, balance)
        whole = self.attribute.width <= 32 and len(self.class_blocks()) == 1
        solve, mass, costs = Solver(walk, whole=whole), np.ones((1, 1)), None
        if self.alpha < 1:
            solve = Solver(walk, TOLERANCE / 1e4)
            mass = solve(leaving @ self.sources.mass[:, None])
            if mass.min(initial=1) > _FAINT:
                costs = np.where(self.usable, 0.0, np.inf)
                with np.errstate(divide="ignore"):
                    costs[self.unknown] = -np.log(self.alpha * mass[:, 0])
                solve = Solver(walk, TOLERANCE * mass.min(initial=1)) if mass.min(initial=1) < 1e-3 else solve
            else:
                costs, edges = self._conditioned(edges)
                walk, leaving = self._walk(edges, 1)
                solve, mass = Solver(walk, whole=whole), np.ones((1, 1))
        for block in self.class_blocks():
            values = self.sources.sums[:, block].toarray()
            values[self.unknown] = solve(leaving @ values).clip(0) / mass
            yield block.start, values, costs

    def _conditioned(self, edges: Edges) -> tuple[NDArray, Edges]:
        """Return the costs, and the walk conditioned on its reaching an observed vertex before it fades.

        Far from the labels the evidence underflows, but the classes' shares of it are harmonic under this walk. The
        costs are found by Newton's method from the cheapest paths, and never leave the logarithmic scale.
        """
        from scipy.sparse.csgraph import dijkstra

        observed, count = self.attribute.observed, len(self.graph)
        fading = -np.log(self.alpha)
        with np.errstate(divide="ignore"):
            lengths = -np.log(edges.weights)
        rows = per_edge(self.unknown, edges.indptr).astype(np.int32)
        back = csr_array((lengths + fading, (edges.indices.astype(np.int32), rows)), shape=(count, count))
        costs = dijkstra(back, indices=np.flatnonzero(observed), min_only=True)
        for _ in range(100):
            through = lengths + costs[edges.indices]
            weights = from_costs(edges.indptr, through)
            renewed = per_row(np.minimum, through, edges.indptr) - np.log(per_row(np.add, weights, edges.indptr))
            change = renewed + fading - costs[self.unknown]
            conditioned = _normalized(edges._replace(weights=weights))
            if (np.abs(change) <= 1e-11 + 1e-14 * np.abs(renewed)).all():
                return costs, conditioned
            size = np.abs(change).max()
            costs[self.unknown] += size * Solver(self._walk(conditioned, 1)[0])(change[:, None] / size)[:, 0]
        raise RuntimeError(f"The diffusion did not converge at alpha={self.alpha}; use strategy='propagate'.")

    @cached_property
    def _single_block(self) -> list[tuple[int, NDArray, NDArray | None]]:
        return list(self._classes())

    def scores(self, targets: Targets) -> Iterator[Scores]:
        solved = not targets.new and not self.attribute.observed[targets.rows].any()
        edges = None if solved else targets.edges(self.usable)
        for first, values, costs in self._single_block if len(self.class_blocks()) == 1 else self._classes():
            if edges is None:
                yield Scores(values[targets.rows], first)
                continue
            faded = edges
            if costs is not None:
                with np.errstate(divide="ignore"):
                    through = costs[edges.indices] - np.log(edges.weights)
                faded = edges._replace(weights=from_costs(edges.indptr, through))
            yield Scores(neighbor_mean(faded, Sources(values, self.usable.astype(float)))[0], first)

    def neighbours(self, targets: Targets) -> tuple[Edges, NDArray | None]:
        edges = targets.edges(self.usable)
        if self.attribute.kind == "class":
            return edges, None
        values = self.attribute.data[edges.indices]
        estimated = np.isnan(values) & self.usable[edges.indices, None]
        return edges, np.where(estimated, self._restored(self._deviations[0].sums[edges.indices]), values)


def _normalized(edges: Edges) -> Edges:
    return edges._replace(weights=edges.weights / per_edge(per_row(np.add, edges.weights, edges.indptr), edges.indptr))
