"""What every strategy has in common: from scores of some targets to estimates and probabilities."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.graph import Edges, Graph, per_edge, per_row, row_numbers
from graphknn.runtime import spans
from graphknn.smoothing.attributes import Attribute
from graphknn.smoothing.operator import Sources
from graphknn.smoothing.voting import TIE, probabilities, vote

BLOCK = 2**24  # the most cells of a dense vertices × classes block


class Targets(NamedTuple):
    """Some `rows` of a graph. If they are `new`, the graph holds only their edges to the smoother's own vertices."""

    graph: Graph
    rows: NDArray
    new: bool = False

    def edges(self, usable: NDArray | None = None) -> Edges:
        """Return the targets' edges, with weight 0 on those to vertices that are not `usable`."""
        return self.graph.relative_edges(usable, self.rows)

    def support(self, observed: NDArray) -> NDArray:
        """Count each target's observed neighbours."""
        return count_support(self.graph.edges.take(self.rows), observed)


def count_support(edges: Edges, observed: NDArray) -> NDArray:
    """Count each row's edges of positive weight to observed vertices."""
    return per_row(np.add, (observed[edges.indices] & (edges.weights > 0)).astype(np.int64), edges.indptr)


class Scores(NamedTuple):
    """The targets' scores for the classes from `first` on, up to a factor in each row.

    Sparse scores cover all the classes, and may leave `rest` of each row to be spread by class frequency.
    """

    values: Any
    first: int = 0
    rest: NDArray | None = None


class Guess(NamedTuple):
    """Estimates of some targets. Those not `reached` hold the fallback: the mean, or the most frequent class."""

    estimates: NDArray
    reached: NDArray
    confidence: NDArray | None = None
    brier: NDArray | None = None


class Smoother:
    """A strategy applied to one attribute on one graph."""

    def __init__(self, graph: Graph, attribute: Attribute) -> None:
        self.graph, self.attribute = graph, attribute

    @cached_property
    def sources(self) -> Sources:
        """The observed values."""
        return Sources.of(self.attribute)

    def numbers(self, targets: Targets) -> tuple[NDArray, NDArray]:
        """Return the estimates of a numeric attribute, and which targets were reached."""
        raise NotImplementedError

    def scores(self, targets: Targets) -> Iterator[Scores]:
        """Yield the scores of a class attribute, block by block. An unreached target scores 0 throughout."""
        raise NotImplementedError

    def neighbours(self, targets: Targets) -> tuple[Edges, NDArray | None]:
        """Return the edges that the estimates rest on, and what stands in for each neighbour, if one value does."""
        return targets.edges(), None

    def guess(self, targets: Targets, truth: NDArray | None = None) -> Guess:
        """Estimate the targets; given their true classes, also score the probabilities."""
        mean = self.attribute.mean
        if self.attribute.kind == "number":
            estimates, reached = self.numbers(targets)
            return Guess(np.where(reached[:, None], estimates, mean), reached)
        return self._tally(self.scores(targets), targets, truth)

    def probabilities(self, targets: Targets, winners: NDArray) -> NDArray:
        """Return a dense targets × classes table, NaN where the winner is −1; unreached rows hold the frequencies."""
        table = np.zeros((len(targets.rows), self.attribute.width))
        for values, first, rest in self.scores(targets):
            table[:, first : first + values.shape[1]] = values if isinstance(values, np.ndarray) else values.toarray()
            if rest is not None:
                table += rest[:, None] * self.attribute.mean
        table[~table.any(axis=1)] = self.attribute.mean
        return probabilities(table / table.sum(axis=1, keepdims=True), winners)

    def class_blocks(self) -> list[slice]:
        """Cut the classes into blocks that fit in memory."""
        return spans(self.attribute.width, max(16, BLOCK // len(self.graph)))

    def _tally(
        self, blocks: Iterator[Scores], targets: Targets, truth: NDArray | None, left_out: NDArray | None = None
    ) -> Guess:
        mean, count = self.attribute.mean, len(targets.rows)
        edges = None if targets.graph.edges.distances is None else targets.graph.edges.take(targets.rows)
        total, squares, right, best = np.zeros((4, count))
        winners = np.full(count, -1)
        for values, first, rest in blocks:
            if isinstance(values, np.ndarray):
                total += values @ np.ones(values.shape[1])
                squares += np.einsum("ij,ij->i", values, values)
                if truth is not None:
                    inside = np.flatnonzero((truth >= first) & (truth < first + values.shape[1]))
                    right[inside] = values[inside, truth[inside] - first]
                if values.shape[1] < len(mean):
                    values, best = _contenders(values, first, winners, best, len(mean))
                else:
                    best = values.max(axis=1)
                    values = values / np.where(total > 0, total, 1)[:, None]
            else:
                values, total, squares, right = _spread(values, np.zeros(count) if rest is None else rest, mean, truth)
                best = per_row(np.maximum, values.data, values.indptr)
            winners = vote(values, self.sources, edges, mean, left_out)
        reached = winners >= 0
        total[~reached], squares[~reached], best[~reached] = 1, mean @ mean, mean.max()
        brier = None
        if truth is not None:
            right = np.where(reached, right, mean[truth])
            brier = np.maximum(squares / total**2 - 2 * right / total + 1, 0)
        return Guess(np.where(reached, winners, mean.argmax()), reached, best / total, brier)


def _contenders(values: NDArray, first: int, winners: NDArray, best: NDArray, width: int) -> tuple[csr_array, NDArray]:
    """Set the leaders of a block of classes against the winners so far, relative to the best score."""
    top = np.maximum(best, values.max(axis=1))
    rows, classes = ((values >= top[:, None] * (1 - TIE)) & (values > 0)).nonzero()
    held = np.flatnonzero(winners >= 0)
    data = np.concatenate([best[held] / top[held], values[rows, classes] / top[rows]])
    places = np.concatenate([held, rows]), np.concatenate([winners[held], classes + first])
    return csr_array((data, places), shape=(len(top), width)), top


def _spread(values: csr_array, rest: NDArray, mean: NDArray, truth: NDArray | None) -> tuple[Any, ...]:
    """Add `rest` × `mean` to the classes that could win. Also return each row's sum, squares and true class's score."""
    total = per_row(np.add, values.data, values.indptr) + rest
    if rest.any():
        common = np.sort(np.argsort(-mean, kind="stable")[:2])  # two, as leaving a vertex out can unseat the first
        marks = (
            np.repeat(rest * 1e-200, len(common)),
            np.tile(common, len(rest)),
            np.arange(len(rest) + 1) * len(common),
        )
        values = values + csr_array(marks, shape=values.shape)
    indptr, shares = values.indptr, per_edge(rest, values.indptr) * mean[values.indices]
    data = values.data + shares
    squares = per_row(np.add, data**2 - shares**2, indptr) + rest**2 * (mean @ mean)
    right = np.zeros(len(rest))
    if truth is not None:
        right = (
            per_row(np.add, values.data * (values.indices == truth[row_numbers(indptr)]), indptr) + rest * mean[truth]
        )
    return csr_array((data, values.indices, indptr), shape=values.shape), total, squares, right
