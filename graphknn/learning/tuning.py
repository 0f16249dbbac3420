"""The choice of scale, metric, weights and K. A learned metric is always scored on rows that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from graphknn.learning.completion import Completion
from graphknn.learning.held_out import masked_guesses, outcomes
from graphknn.learning.metric import Embedding, learn, spreads
from graphknn.learning.sweep import Grid, Guesses
from graphknn.masking import Fold, Outcome, make_folds
from graphknn.runtime import Progress, thread_count
from graphknn.smoothing import Attribute
from graphknn.space.columns import Points, fingerprints
from graphknn.space.scaling import Scaling, fit_scaling

MOST_MIXED = 256  # columns in a full matrix
MOST_LEARNED_FROM = 50_000  # distinct rows


class Trial(NamedTuple):
    """A candidate metric, as learned in each fold if it is learned, and the best weighting and K under it."""

    metrics: list[Embedding]
    learned: str
    weighting: int
    k: int
    loss: float
    error: float
    guesses: Guesses


class Choice(NamedTuple):
    """What won, fitted on all rows, with the evidence."""

    metric: Embedding
    weights: Any
    k: int
    importances: NDArray
    outcomes: dict[int, Outcome]
    trials: pd.DataFrame


def default_folds(attribute: Attribute, rng: np.random.Generator) -> list[Fold]:
    """Return quarters to hold out: all four of a small table, fewer of a larger one, and at most 8,000 rows."""
    if len(attribute) > 32_000:
        return make_folds(8_000 / len(attribute), attribute, random_state=rng)
    return make_folds(4, attribute, random_state=rng)[: -(-8_000 // len(attribute))]


@dataclass
class Tuner:
    """Tries metrics on fixed folds. Scales and metrics are fitted on distinct rows, in an order of their own.

    So a row of weight 2 teaches the same as two copies of it, and the order of the rows teaches nothing.
    """

    points: Points
    categorical: NDArray
    attribute: Attribute
    weight: NDArray
    folds: Sequence[Fold]
    grid: Grid
    seed: int
    options: dict[str, Any]  # for the searches

    def __post_init__(self) -> None:
        keys = fingerprints(self.points) * np.uint64(3) + fingerprints(
            self.attribute.data.reshape(len(self.weight), -1)
        )
        _, self.first, self.cell = np.unique(keys, return_index=True, return_inverse=True)
        self.distinct = self.first[np.bincount(self.cell, self.weight) > 0]
        self.scored = np.concatenate([fold.scored for fold in self.folds])
        self.is_sparse = sparse.issparse(self.points)
        self.rounds, self.steps = (3, 10) if len(self.distinct) < 1000 else (6, 16)

    def choose(self, scales: Sequence[Any], names: Sequence[str], learned: bool, progress: bool | str) -> Choice:
        """Try each scale with each plain metric; then learn column weights and, from the best of those, a matrix."""
        trials: list[Trial] = []
        with Progress("Choosing a metric", len(scales) * len(names) + 4 * 3 * learned, progress) as bar:

            def add(trial: Trial, effort: int) -> Trial:
                trials.append(trial)
                best = _best(trials)
                trials[:] = [each if each is best else each._replace(guesses=None) for each in trials]  # type: ignore[arg-type]
                bar.advance(effort)
                return trial

            for scale in scales:
                plain = self._plain(scale)
                scaled = plain.scaled(self.points)
                for name in names:
                    add(self._try([replace(plain, name=name)], scaled, "nothing"), 1)
            learnable = [name for name in ("manhattan", "euclidean") if name in names]
            if learned and learnable and self.points.shape[1] > 1:
                families = [[each for each in trials if (each.metrics[0].scale == "rank") == rank] for rank in (0, 1)]
                starts = [replace(_best(family).metrics[0], name=learnable[0]) for family in families if family]
                weighed = _best([add(self._learn([start] * len(self.folds)), 3) for start in starts])
                if "euclidean" in names:
                    add(self._learn([self._with_matrix(metric) for metric in weighed.metrics]), 3)
            return self._finish(_best(trials), trials)

    def _plain(self, scale: Any) -> Embedding:
        """Fit a scale, in a unit in which a typical column's typical difference is 1, as between two categories."""
        rows, numeric = self.points[self.distinct], ~self.categorical
        scaling = fit_scaling(rows, self.categorical, scale)
        if scale is None:
            scaling = Scaling(np.ones(len(numeric)), fit_scaling(rows, self.categorical, "minmax").center)
        metric = Embedding("euclidean", scale, scaling, self.categorical, np.ones(len(numeric)))
        sizes = spreads(metric.scaled(rows), self.categorical, 2)
        varying = sizes[numeric & (sizes > 0)]
        unit = float(np.median(varying)) if len(varying) else 1.0
        scaling = replace(scaling, factors=np.where(numeric, np.divide(scaling.factors, unit), 1.0))
        useful = np.ones(len(numeric), dtype=bool)
        if not self.is_sparse:
            useful = np.fmax.reduce(rows) > np.fmin.reduce(rows)
            for at in np.flatnonzero(self.categorical & useful):
                useful[at] = np.bincount(rows[:, at][rows[:, at] >= 0].astype(int)).max() > 1  # not an identifier
        return replace(metric, scaling=scaling, unit=unit, weights=useful * 1.0 if useful.any() else metric.weights)

    def _with_matrix(self, metric: Embedding) -> Embedding:
        """Return the Euclidean metric that stretches the columns alike, with the weightiest of them ready to mix."""
        metric = replace(metric, name="euclidean", weights=metric.weights ** (2 / metric.p))
        if self.is_sparse:
            return metric
        whole = ~self.categorical & ~np.isnan(self.points.min(axis=0)) & (metric.weights > 0)
        mixed = np.flatnonzero(whole)
        mixed = np.sort(mixed[np.argsort(-metric.weights[mixed], kind="stable")[:MOST_MIXED]])
        return replace(metric, mixed=mixed, mixing=np.eye(len(mixed))) if len(mixed) > 1 else metric

    def _improve(self, start: Embedding, scaled: Points, hidden: Any, pace: float = 1.0) -> Embedding:
        weight = self.weight.copy()
        weight[hidden] = 0
        weight = np.bincount(self.cell, weight)
        cells = np.flatnonzero(weight)[:MOST_LEARNED_FROM]
        rows, rng = self.first[cells], np.random.default_rng(self.seed)
        data = scaled[rows], self.attribute.take(rows), weight[cells] / weight[cells].mean()
        return learn(start, *data, self.rounds, self.steps, rng, pace=pace, **self.options)

    def _learn(self, starts: list[Embedding]) -> Trial:
        scaled = starts[0].scaled(self.points)
        metrics = [self._improve(start, scaled, fold.hidden) for start, fold in zip(starts, self.folds, strict=True)]
        return self._try(metrics, scaled, "weights" if starts[0].mixing is None else "matrix")

    def _try(self, metrics: list[Embedding], scaled: Points, learned: str) -> Trial:
        """Score one metric on all folds, or each fold's own. Classes go by the error plus the steadier Brier score."""
        parts: list[Guesses] = []
        threads = thread_count(self.options["n_jobs"])
        for at, metric in enumerate(metrics):
            embedded, folds = metric.embed(scaled), self.folds if len(metrics) == 1 else self.folds[at : at + 1]
            searcher = metric.searcher(embedded, **self.options)
            parts += masked_guesses(searcher, embedded, self.attribute, folds, self.grid, self.weight, threads)
        guesses, truth = Guesses.join(parts), self.attribute.data[self.scored]
        shares = self.weight[self.scored] / (self.weight[self.scored].sum() or 1)
        if guesses.brier is None:
            unit = np.abs(truth).max() or 1.0
            losses = errors = unit * np.sqrt((((guesses.estimates - truth) / unit) ** 2).mean(axis=3) @ shares)
        else:
            errors = (guesses.estimates != truth) @ shares
            losses = errors + guesses.brier @ shares
        best = np.unravel_index(_first_least(losses.ravel()), losses.shape)
        return Trial(metrics, learned, int(best[0]), int(self.grid.ks[best[1]]), losses[best], errors[best], guesses)

    def _finish(self, best: Trial, trials: list[Trial]) -> Choice:
        metric = best.metrics[0]
        scaled = metric.scaled(self.points)
        if best.learned != "nothing":
            metric = self._improve(metric, scaled, [], pace=0.5)
        if metric.mixed is not None:
            metric = replace(metric, completion=Completion.fit(scaled[self.distinct][:, metric.mixed]))
        importances = metric.importances(spreads(scaled[self.distinct], self.categorical, metric.p))
        records = [
            (
                each.metrics[0].scale,
                each.metrics[0].name,
                each.learned,
                self.grid.weightings[each.weighting],
                *each[3:6],
            )
            for each in trials
        ]
        measure = "error" if self.attribute.kind == "class" else "rmse"
        columns = ["scale", "metric", "learned", "weights", "n_neighbors", "loss", measure]
        table = pd.DataFrame(records, columns=columns).sort_values("loss", kind="stable", ignore_index=True)
        by_k = outcomes(self.folds, best.guesses, self.grid, best.weighting)
        return Choice(metric, self.grid.weightings[best.weighting], best.k, importances, by_k, table)


def _first_least(losses: NDArray) -> int:
    """Of losses that are equal but for rounding, the first wins: it is the simplest predictor."""
    return int(np.argmax(losses <= losses.min() + 1e-9 * losses.max()))


def _best(trials: Sequence[Trial]) -> Trial:
    return trials[_first_least(np.array([trial.loss for trial in trials]))]
