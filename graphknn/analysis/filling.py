"""One attribute's estimates, and everything that can be asked about them."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphknn.analysis.problem import Problem
from graphknn.analysis.values import Column
from graphknn.graph import Graph
from graphknn.learning.intervals import half_widths
from graphknn.learning.suggestions import suggest
from graphknn.masking import Outcome, make_folds, masked_support, out_of_fold
from graphknn.runtime import require_memory
from graphknn.smoothing import Attribute, Guess, Smoother, Targets
from graphknn.smoothing.local import Local
from graphknn.smoothing.smoother import count_support

STATUSES = np.array(["observed", "estimated", "unreached", "fallback"], object)
OBSERVED, ESTIMATED, UNREACHED, FALLBACK = range(4)


class Model:
    """A strategy applied to one column. Nothing is fitted before it is needed."""

    def __init__(self, problem: Problem, column: Column, strategy: str, lenient: bool) -> None:
        self.problem, self.column, self.name, self.strategy = problem, column, column.name, strategy
        self.complete = column.complete(problem.graph.nodes) if lenient else None
        self._attribute: Attribute | ValueError
        try:
            self._attribute = problem.attribute(column)
        except ValueError as error:
            if self.complete is None:
                raise
            self._attribute = error  # a column without gaps needs no kind until more is asked of it

    @property
    def kind(self) -> str | None:
        return self._attribute.kind if isinstance(self._attribute, Attribute) else None

    @property
    def attribute(self) -> Attribute:
        if isinstance(self._attribute, ValueError):
            raise ValueError(*self._attribute.args)
        return self._attribute

    @cached_property
    def observed(self) -> NDArray:
        return self.attribute.observed if self.complete is None else np.ones(len(self.complete), bool)

    @cached_property
    def method(self) -> Callable[[Attribute], Smoother]:
        return self.problem.method(self.strategy, self.attribute)

    @cached_property
    def smoother(self) -> Smoother:
        return self.method(self.attribute)

    @cached_property
    def masked(self) -> Outcome:
        """Each observed vertex's estimate while it is masked."""
        attribute, smoother, rows = self.attribute, self.smoother, np.flatnonzero(self.attribute.observed)
        if len(rows) > 1 and hasattr(smoother, "masked"):
            return smoother.masked()
        if len(rows) > 1 and isinstance(smoother, Local):
            guess, support = smoother.leave_one_out(rows), Targets(smoother.graph, rows).support(attribute.observed)
            return Outcome(np.zeros(len(rows), int), rows, guess.estimates, guess.reached, guess.brier, support)
        folds = make_folds(10, attribute, random_state=self.problem.seed)
        outcome = out_of_fold(self.method, attribute, folds)
        return outcome._replace(support=masked_support(self.problem.graph, attribute, folds))


class Filling:
    """The estimates of a model for all the vertices of `graph`, which is its own or holds `new` vertices."""

    def __init__(self, model: Model, graph: Graph, keep: bool, fallback: bool, new: bool = False) -> None:
        self.model, self.graph, self.fallback, self.new = model, graph, fallback, new
        self.kept = model.observed if keep else np.zeros(len(graph), bool)
        self.keep, self.untouched = keep, model.complete if keep else None
        self.targets = Targets(graph, np.flatnonzero(~self.kept), new)
        self.status = np.full(len(graph), OBSERVED, np.int8)
        self.guess: Guess | None = None
        if len(self.targets.rows):
            self.guess = model.smoother.guess(self.targets)
            self.status[self.targets.rows] = np.where(
                self.guess.reached, ESTIMATED, FALLBACK if fallback else UNREACHED
            )

    def series(self, values: Any) -> pd.Series:
        return pd.Series(values, self.graph.nodes, name=self.model.name)

    @cached_property
    def data(self) -> NDArray:
        """The values and estimates, encoded."""
        attribute, rows = self.model.attribute, self.targets.rows
        missing = -1 if attribute.kind == "class" else np.nan
        data = attribute.data.copy() if self.keep else np.full((len(self.graph), *attribute.data.shape[1:]), missing)
        if self.guess is not None:
            filled = self.status[rows] != UNREACHED
            rows, estimates = rows[filled], self.guess.estimates[filled]
            data[rows] = np.where(np.isnan(data[rows]), estimates, data[rows]) if attribute.ragged else estimates
        return data

    def values(self) -> pd.Series:
        if self.untouched is not None:
            return self.untouched.copy()
        values, column = self.model.attribute.decode(self.data, self.graph.nodes), self.model.column
        if self.keep and self.model.kind == "number" and values.dtype.kind in "mM":  # floats cannot hold nanoseconds
            given = pd.Series(column.values).reset_index(drop=True).dropna()
            rows = given.index if column.positions is None else column.positions[given.index]
            values = values.copy()
            values.iloc[rows] = given.astype(values.dtype).array
        return values

    @cached_property
    def support(self) -> NDArray:
        return count_support(self.graph.edges, self.model.observed)

    def confidence(self) -> NDArray:
        confidence = np.ones(len(self.graph))
        if self.guess is not None:
            confidence[self.targets.rows] = self.guess.confidence
        return np.where(self.status == UNREACHED, np.nan, confidence)

    def probabilities(self) -> pd.DataFrame:
        attribute, rows = self.model.attribute, self.targets.rows
        shape = len(self.graph), attribute.width
        what = f"A table of {shape[0]:,} × {shape[1]:,} probabilities"
        require_memory(8 * (shape[0] + 3 * len(rows)) * shape[1], what, "use the confidence in to_frame() instead")
        table = np.zeros(shape)
        if len(rows):
            table[rows] = self.model.smoother.probabilities(self.targets, self.data[rows])
        table[self.kept, self.data[self.kept]] = 1
        return pd.DataFrame(table, self.graph.nodes, attribute.classes, copy=False)

    def explain(self, position: int, own: "Filling") -> pd.DataFrame:
        """List a vertex's neighbours. `own` holds the estimates of the model's own vertices."""
        attribute, targets = self.model.attribute, self.targets._replace(rows=np.array([position]))
        edges, values = self.model.smoother.neighbours(targets)
        observed = attribute.observed[edges.indices]
        if values is None:
            values = own.data[edges.indices]
            values[observed] = attribute.data[edges.indices[observed]]
        order = np.argsort(-edges.weights, kind="stable")
        neighbours = own.graph.nodes[edges.indices[order]]
        frame = attribute.decode(values[order], neighbours).to_frame("value")
        frame["weight"] = edges.weights[order] / (edges.weights.sum() or 1)
        frame["status"] = STATUSES[np.where(observed, OBSERVED, own.status[edges.indices])[order]]
        return frame

    def contributions(self, position: int) -> pd.DataFrame:
        """List what each smoother of the blend added to a vertex's estimate."""
        smoother = self.model.smoother
        if not hasattr(smoother, "contributions"):
            raise ValueError(f"strategy={self.model.strategy!r} is no blend here; explain by='neighbor' instead.")
        return smoother.contributions(self.targets._replace(rows=np.array([position])))

    def _half_widths(self, level: float) -> NDArray:
        masked, rows = self.model.masked, self.targets.rows
        assert masked.support is not None and self.guess is not None
        errors = masked.estimates - self.model.attribute.data[masked.rows]
        return half_widths(errors, (masked.support, masked.reached), (self.support[rows], self.guess.reached), level)

    def interval(self, level: float) -> pd.DataFrame:
        attribute = self.model.attribute
        if attribute.kind == "class":
            raise ValueError(f"{self.title} holds classes, which have no interval; see `probabilities` instead.")
        widths = np.zeros(self.data.shape)
        if self.guess is not None:
            widths[self.targets.rows] = self._half_widths(level)
        if self.keep:
            widths[~np.isnan(attribute.data)] = 0
        ends = {"lower": self.data - widths, "upper": self.data + widths}
        return pd.DataFrame({name: attribute.decode(end).array for name, end in ends.items()}, self.graph.nodes)

    def suspects(self, count: int) -> pd.DataFrame:
        attribute, masked = self.model.attribute, self.model.masked
        truth = attribute.data[masked.rows]
        if attribute.kind == "class":
            assert masked.brier is not None
            scores = masked.brier / 2
        else:
            assert masked.support is not None
            evidence, errors = (masked.support, masked.reached), masked.estimates - truth
            usual = half_widths(errors, evidence, evidence, 0.5)
            usual = np.maximum(usual, np.abs(errors).mean(axis=0) / 10)
            scores = np.abs(errors / np.where(usual > 0, usual, 1)).mean(axis=1)
        order = np.lexsort((masked.rows, -scores))
        order = order[masked.reached[order]][:count]  # nothing speaks against a value that nothing reaches
        columns = {"value": attribute.decode(truth[order]), "estimate": attribute.decode(masked.estimates[order])}
        frame = pd.DataFrame({"score": scores[order], **columns})
        return frame.set_axis(self.model.problem.graph.nodes[masked.rows[order]])

    def suggest(self, count: int) -> pd.DataFrame:
        if self.new:
            raise ValueError("These are new vertices; call suggest on the estimate of the graph itself.")
        doubt, rows = np.zeros(len(self.graph)), self.targets.rows
        if self.guess is not None and self.guess.confidence is not None:
            doubt[rows] = np.where(self.guess.reached, np.maximum(1 - self.guess.confidence, 0.01), 1)
        elif self.guess is not None:
            doubt[rows] = np.where(self.guess.reached, 0.5 / (1 + self.support[rows]) + 0.1, 1)
        picks, scores = suggest(self.graph, doubt, ~self.model.observed, count)
        return pd.DataFrame({"score": scores}, self.graph.nodes[picks])

    @property
    def title(self) -> str:
        return "The attribute" if self.model.name is None else repr(self.model.name)

    @property
    def label(self) -> Hashable:
        """The name to write the attribute under."""
        return "value" if self.model.name is None else self.model.name
