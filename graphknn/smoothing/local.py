"""The strategies that look one step away: "observed" and "mean"."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.graph import Edges, Graph, per_row
from graphknn.smoothing.attributes import Attribute
from graphknn.smoothing.operator import divide_rows, neighbor_sums
from graphknn.smoothing.smoother import Guess, Scores, Smoother, Targets


class Local(Smoother):
    """The mean of the neighbours. A missing one is left out, or with `fill` counts as the overall mean."""

    def __init__(self, graph: Graph, attribute: Attribute, fill: bool) -> None:
        super().__init__(graph, attribute)
        self.fill = fill

    def _parts(self, targets: Targets) -> tuple[Any, NDArray, NDArray]:
        """Return the observed neighbours' part of each estimate, the missing ones' share, and who was reached."""
        observed = self.attribute.observed
        edges = targets.edges(None if self.fill else observed)
        if self.attribute.kind == "number" and np.abs(self.sources.sums).max() > 1e290:
            edges = edges._replace(weights=edges.weights / 2**40)  # or the sums could overflow
        sums, totals = neighbor_sums(edges, self.sources)
        missing = np.zeros(len(totals))
        if self.fill:
            missing = per_row(np.add, edges.weights * ~observed[edges.indices], edges.indptr)
        totals = totals + missing
        return divide_rows(sums, totals), missing / np.where(totals > 0, totals, 1), totals > 0

    def numbers(self, targets: Targets) -> tuple[NDArray, NDArray]:
        part, rest, reached = self._parts(targets)
        return part + rest[:, None] * self.attribute.mean, reached

    def scores(self, targets: Targets) -> Iterator[Scores]:
        part, rest, _ = self._parts(targets)
        yield self._completed(part, rest)

    def _completed(self, part: Any, rest: NDArray) -> Scores:
        if not isinstance(part, np.ndarray):
            return Scores(part, rest=rest)
        return Scores(part + rest[:, None] * self.attribute.mean if rest.any() else part)

    def neighbours(self, targets: Targets) -> tuple[Edges, NDArray | None]:
        attribute = self.attribute
        edges = targets.edges(None if self.fill else attribute.observed)
        values = attribute.data[edges.indices]
        if self.fill:
            values[~attribute.observed[edges.indices]] = attribute.mean if values.ndim == 2 else attribute.mean.argmax()
        return edges, values

    def leave_one_out(self, rows: NDArray) -> Guess:
        """Estimate each observed row as if it alone were missing. Only the overall mean has to forget it."""
        targets, truth = Targets(self.graph, rows), self.attribute.data[rows]
        part, rest, reached = self._parts(targets)
        count = self.attribute.observed.sum()
        own = np.where(reached, rest, 1) / (count - 1)  # the mean of the others is (count × mean − own) / (count − 1)
        if self.attribute.kind == "number":
            return Guess(part + own[:, None] * (count * self.attribute.mean - truth), reached)
        part = part - csr_array((own, truth, np.arange(len(rows) + 1)), shape=part.shape)
        return self._tally(iter([self._completed(part, own * count)]), targets, truth, truth)._replace(reached=reached)
