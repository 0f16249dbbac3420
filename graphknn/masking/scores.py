"""How good the estimates of masked vertices are."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknn.graph import per_row, row_numbers
from graphknn.smoothing import Attribute


class Outcome(NamedTuple):
    """One predictor's estimates of masked vertices, an entry for each (repeat, vertex)."""

    repeats: NDArray
    rows: NDArray
    estimates: NDArray  # class codes (t,) or numbers (t, d), with the fallback filled in
    reached: NDArray
    brier: NDArray | None = None  # for classes
    support: NDArray | None = None

    @classmethod
    def join(cls, parts: Sequence["Outcome"]) -> "Outcome":
        """Put the outcomes of several folds together."""
        fields: list[Any] = [None if each[0] is None else np.concatenate(each) for each in zip(*parts, strict=True)]
        return cls(*fields)

    def take(self, entries: NDArray) -> "Outcome":
        """Return some of the entries."""
        fields: list[Any] = [None if field is None else field[entries] for field in self]
        return Outcome(*fields)


def brier(scores: Any, truth: NDArray) -> NDArray:
    """Return the squared distance of each row of probabilities (dense or CSR) from its true class's indicator."""
    if isinstance(scores, np.ndarray):
        squares, right = np.einsum("ij,ij->i", scores, scores), scores[np.arange(len(truth)), truth]
    else:
        squares = per_row(np.add, scores.data**2, scores.indptr)
        right = per_row(np.add, scores.data * (scores.indices == truth[row_numbers(scores.indptr)]), scores.indptr)
    return np.maximum(squares - 2 * right + 1, 0)


def summarize(attribute: Attribute, outcome: Outcome) -> dict[str, float]:
    """Score an outcome. Repeats of a vertex are averaged first for `stderr`, as they are not independent."""
    truth = attribute.data[outcome.rows]
    if attribute.kind == "class":
        assert outcome.brier is not None
        loss = (outcome.estimates != truth).astype(float)
        balanced = _means(truth, loss).mean()
        scores = {"error": loss.mean(), "balanced_error": balanced, "brier": outcome.brier.mean()}
        scores["stderr"] = _standard_error(_means(outcome.rows, loss))
    else:
        unit = 2.0 ** (np.frexp(max(np.abs(truth).max(), np.abs(outcome.estimates).max()))[1] - 1)  # squares must fit
        truth = truth / unit
        errors = outcome.estimates / unit - truth
        loss = (errors**2).mean(axis=1)
        rmse, variance = np.sqrt(loss.mean()), (truth - truth[0]).var(axis=0).mean()
        r2 = 1 - loss.mean() / variance if variance > 0 else float(rmse < 1e-12)
        scores = {"rmse": rmse * unit, "mae": np.abs(errors).mean() * unit, "r2": r2}
        scores["stderr"] = _standard_error(_means(outcome.rows, loss)) / (2 * rmse) * unit if rmse else 0.0
    return {name: float(value) for name, value in scores.items()} | {"reached": float(outcome.reached.mean())}


def _means(groups: NDArray, values: NDArray) -> NDArray:
    counts = np.bincount(groups)
    return np.bincount(groups, values)[counts > 0] / counts[counts > 0]


def _standard_error(values: NDArray) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else np.nan
