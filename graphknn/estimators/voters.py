"""Predictions from fitted rows: what the plain and the self-tuning estimators have in common."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score

from graphknn.estimators.base import NeighborsEstimator, edges_to, estimate, require_rows
from graphknn.estimators.targets import Targets, labels_of, read_targets, read_weights
from graphknn.graph import Edges, per_edge, per_row, row_entries, row_numbers
from graphknn.learning.held_out import places, sources_of
from graphknn.learning.sweep import Neighbors
from graphknn.runtime import require_memory
from graphknn.search import Searcher
from graphknn.search.copies import Copies, crowded
from graphknn.smoothing import Attribute, encode, probabilities
from graphknn.space.columns import in_memory, row_labels


class Predictor(MultiOutputMixin, NeighborsEstimator):
    """Rows with targets. Identical rows vote as one source, and rows of weight 0 not at all."""

    _kind: str

    def _weighting(self) -> tuple[Any, float | None]:
        raise NotImplementedError

    def _keep_rows(self, searcher: Searcher, X: Any, y: Any, targets: Targets, weight: NDArray | None) -> None:
        self._searcher = self._voters = searcher
        self._labels, (self._outputs, self._is_table) = row_labels(len(searcher), X), targets
        if weight is not None and not weight.all():
            rows = np.flatnonzero(weight)
            self._voters, self._labels, weight = searcher.among(rows), self._labels[rows], weight[rows]
            self._outputs = [output.take(rows) for output in self._outputs]
        group, counts = self._voters.copies.group, self._voters.copies.counts
        self._weight, self._places = weight, counts if weight is None else places(group, weight, len(counts))
        self._room = float(self._places.sum())
        self._sources = [sources_of(attribute, self._voters.copies, weight) for attribute in self._smoothed()]

    def _smoothed(self) -> list[Attribute]:
        return self._outputs

    def _edges(self, X: Any) -> tuple[Edges, Any]:
        """Return the edges of the queries, and each row's place among them: many identical rows are one query."""
        if X is None:
            raise ValueError("X is None; pass rows. graphknn.choose_k(X, y).predictions leaves each fitted row out.")
        k, points = self._k(), self._points(X)
        require_rows(k, self._room)
        back: Any = slice(None)
        if crowded(points):
            back, _, first = Copies.of(points)
            points = points[first]
        indptr, groups, distances = self._voters.reach(points, min(k, len(self._labels)))
        return edges_to(Neighbors(indptr, groups, distances, self._places[groups]), k, *self._weighting()), back

    def predict(self, X: Any) -> Any:
        """Return an array with a prediction for each row of X, and a column for each output if y was a table."""
        return self._receive(self._predict, X)

    def _predict(self, X: Any) -> NDArray:
        raise NotImplementedError

    def _to_score(self, X: Any, y: Any, sample_weight: Any) -> tuple[NDArray, list[Attribute], NDArray | None]:
        """Return the predictions, with a column for each output; the true outputs; and the rows' weights."""
        predicted = in_memory(self.predict(X))
        count, width = len(predicted), len(self._outputs)
        truth, weight = read_targets(y, self._kind, count).outputs, read_weights(sample_weight, count)
        if len(truth) != width:
            raise ValueError(f"y has {len(truth)} column(s), and had {width} in fit; pass the same outputs.")
        return predicted.reshape(count, width), truth, weight

    def explain(self, X: Any) -> pd.DataFrame:
        """List the fitted rows behind each prediction, heaviest first.

        Returns
        -------
        DataFrame
            Indexed by (query, neighbor), which are index labels or positions. It has the neighbour's `distance`,
            its `weight` (a query's sum to 1) and its `value`, or `value_<name>` for each of several outputs.
        """
        self._require_fitted()
        X = in_memory(X)
        (edges, back), copies = self._edges(X), self._voters.copies
        edges = edges.take(np.arange(len(edges.indptr) - 1)[back])
        size = 100.0 * copies.counts[edges.indices].sum()
        require_memory(size, "Listing every row that shares in these predictions", "explain fewer at a time")
        starts, members = copies.members()
        indptr, at = row_entries(starts, edges.indices)
        rows, entries = members[at], row_numbers(indptr)
        weights = edges.weights[entries] * (1.0 if self._weight is None else self._weight[rows])
        indptr = indptr[edges.indptr]
        queries, totals = row_numbers(indptr), per_edge(per_row(np.add, weights, indptr), indptr)
        order = np.lexsort((-weights, queries))
        order = order[weights[order] > 0]
        assert edges.distances is not None
        table = {"distance": edges.distances[entries[order]], "weight": weights[order] / totals[order]}
        for output in self._outputs:
            table[f"value_{output.name}" if self._is_table else "value"] = output.decode(output.data[rows[order]])
        labels = [row_labels(len(indptr) - 1, X)[queries[order]], self._labels[rows[order]]]
        index = pd.MultiIndex.from_arrays([each.to_flat_index() for each in labels], names=["query", "neighbor"])
        return pd.DataFrame(table).set_axis(index)


class Classifier(ClassifierMixin, Predictor):
    """A vote for each output."""

    _kind = "class"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _keep_rows(self, searcher: Searcher, X: Any, y: Any, targets: Targets, weight: NDArray | None) -> None:
        super()._keep_rows(searcher, X, y, targets, weight)
        self._classes = [labels_of(output, y) for output in targets.outputs]
        self.classes_ = self._classes if len(self._classes) > 1 else self._classes[0]

    def _predict(self, X: Any) -> NDArray:
        edges, back = self._edges(X)
        pairs = zip(self._classes, self._sources, strict=True)
        columns = [classes[estimate(edges, sources)[1][back]] for classes, sources in pairs]
        if len(columns) == 1:
            return columns[0]
        return np.stack(columns, axis=1, dtype=object if len({column.dtype for column in columns}) > 1 else None)

    def predict_proba(self, X: Any) -> Any:
        """Return each row's probabilities in the order of `classes_`; for several outputs, a list of such arrays."""
        return self._receive(self._predict_proba, X)

    def _predict_proba(self, X: Any) -> Any:
        edges, back = self._edges(X)
        tables = [probabilities(*(each[back] for each in estimate(edges, sources))) for sources in self._sources]
        return tables if len(tables) > 1 else tables[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose class is right, in every output."""
        predicted, truth, weight = self._to_score(X, y, sample_weight)
        right = np.ones(len(predicted), dtype=bool)
        for guesses, output, known in zip(predicted.T, truth, self._classes, strict=True):
            labels = labels_of(output, None)
            if _texts(labels).isdisjoint(_texts(known)):
                raise ValueError(
                    f"y holds labels such as {labels[:1].tolist()[0]!r}, but held {known[:1].tolist()[0]!r} in fit; "
                    "convert them, so that both have the same type."
                )
            right &= guesses == labels[output.data]
        return float(np.average(right, weights=weight))


class Regressor(RegressorMixin, Predictor):
    """One mean, of a vector of all the outputs."""

    _kind = "number"

    def _smoothed(self) -> list[Attribute]:
        return [side_by_side(self._outputs)]

    def _predict(self, X: Any) -> NDArray:
        edges, back = self._edges(X)
        means = estimate(edges, self._sources[0])[0][back]
        if any(output.dtype.kind in "mM" for output in self._outputs):
            columns = [output.decode(means[:, [at]]) for at, output in enumerate(self._outputs)]
            means = pd.concat(columns, axis=1).to_numpy()
        return means if self._is_table else means[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², averaged over the outputs."""
        predicted, truth, weight = self._to_score(X, y, sample_weight)
        guesses = read_targets(predicted, self._kind, len(predicted)).outputs
        return float(r2_score(side_by_side(truth).data, side_by_side(guesses).data, sample_weight=weight))


def _texts(labels: NDArray) -> set[bool]:
    return {isinstance(label, str) for label in labels.tolist()}


def side_by_side(outputs: list[Attribute]) -> Attribute:
    """Return several outputs as one vector of numbers, in which classes are indicators."""
    if len(outputs) == 1:
        return outputs[0]
    blocks = [each.data if each.kind == "number" else each.data[:, None] == np.arange(each.width) for each in outputs]
    return encode(np.hstack(blocks), "number")
