"""The choice of scale, metric, weights and K. A learned metric is always scored on rows that it has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.util import hash_array
from scipy import sparse

from graphknn.learning.completion import Completion
from graphknn.learning.held_out import masked_guesses, outcomes
from graphknn.learning.indicators import Indicators
from graphknn.learning.metric import Embedding, average, learn, spreads
from graphknn.learning.sweep import Grid, Guesses
from graphknn.masking import Fold, Outcome, make_folds
from graphknn.runtime import Progress, one_blas_thread, run, spans, thread_count
from graphknn.search.copies import hashes
from graphknn.smoothing import Attribute
from graphknn.space.columns import Points
from graphknn.space.scaling import Scaling, fit_scaling

CAUTION = 0.5  # standard errors
BRIER_WEIGHT = 0.25
_ROUNDING = 1e-9
MOST_MIXED = 256  # columns in a full matrix
MOST_LEARNED_FROM = 50_000  # distinct rows


class Trial(NamedTuple):
    """A candidate metric, as learned in each fold if it is learned, and the best weighting and K under it."""

    metrics: list[Embedding]
    learned: str
    weights: Any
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


def default_folds(points: Points, attribute: Attribute, rng: np.random.Generator) -> list[Fold]:
    """Return quarters to hold out: all four of a small table, fewer of a larger one, until 8,000 rows are scored.

    The rows are dealt in an order that their contents set.
    """
    count, order = len(attribute), _cell_keys(points, attribute).argsort(kind="stable")
    folds = make_folds(8_000 / count if count > 32_000 else 4, attribute.take(order), random_state=rng)
    return [
        fold._replace(hidden=order[fold.hidden], scored=order[fold.scored]) for fold in folds[: -(-32_000 // count)]
    ]


def _cell_keys(points: Points, attribute: Attribute) -> NDArray:
    """A number for each row with its target."""
    return hash_array(hash_array(hashes(points)) + hashes(attribute.data.reshape(len(attribute), -1)))


@dataclass
class Tuner:
    """Tries metrics on fixed folds. Scales and metrics are fitted on distinct rows, in an order of their own.

    So a row of weight 2 teaches the same as two copies of it, and the order of the rows teaches nothing.
    """

    points: Points  # in the `columns`
    columns: Indicators
    attribute: Attribute
    weight: NDArray
    folds: Sequence[Fold]
    grid: Grid
    seed: int
    options: dict[str, Any]  # for the searches
    own_units: bool = False  # whether the targets' columns have different units, and should count alike

    def __post_init__(self) -> None:
        keys, counted = hash_array(hashes(self.points)), np.flatnonzero(self.weight)
        self.distinct = counted[np.unique(keys[counted], return_index=True)[1]]
        keys = _cell_keys(self.points, self.attribute)
        _, self.first, self.cell = np.unique(keys, return_index=True, return_inverse=True)
        self.scored = np.concatenate([fold.scored for fold in self.folds])
        self.categorical = self.columns.categorical
        self.is_sparse = sparse.issparse(self.points)
        self.rounds = int(np.clip(np.sqrt(len(self.distinct)) / 15, 3, 8))  # few rows are soon learned by heart
        self.steps = 2 * self.rounds + 4

    def choose(self, scales: Sequence[Any], names: Sequence[str], learned: bool, progress: bool | str) -> Choice:
        """Try each scale with each plain metric; then learn column weights and, from the best of those, a matrix."""
        learnable = [name for name in ("manhattan", "euclidean") if name in names and learned]
        total = len(scales) * len(names) + 3 * len(self.folds) * bool(learnable)
        with Progress("Choosing a metric", total, progress) as self.bar, one_blas_thread():
            plain = [replace(metric, name=name) for metric in map(self._plain, scales) for name in names]
            trials = [self._trial([each], "nothing") for each in self._map(self._try_plain, plain)]
            if learnable and self.points.shape[1] > 1:
                families = [[each for each in trials if (each.metrics[0].scale == "rank") == rank] for rank in (0, 1)]
                starts = [replace(_best(family).metrics[0], name=learnable[0]) for family in families if family]
                weighed = self._learn([start for start in starts for _ in self.folds])
                trials += weighed
                if "euclidean" in names:
                    trials += self._learn([self._with_matrix(metric) for metric in _best(weighed).metrics])
            return self._finish(_best(trials), trials)

    def _map(self, work: Callable[[Any, dict[str, Any]], Any], tasks: Sequence[Any]) -> list[Any]:
        """Share out the tasks among the threads, unless they are too small to gain, or large enough to use them all."""
        side_by_side = len(tasks) > 1 and 5_000 < self.points.size < 2_000_000
        options = self.options | {"n_jobs": 1} if side_by_side else self.options

        def step(task: Any) -> Any:
            result = work(task, options)
            self.bar.advance()
            return result

        return run(step, tasks, thread_count(self.options["n_jobs"]) if side_by_side else 1)

    def _plain(self, scale: Any) -> Embedding:
        """Fit a scale, in a unit in which a typical column's typical difference is 1, as between two categories."""
        rows, numeric = self.points[self.distinct], ~self.columns.unscaled
        scaling = fit_scaling(rows, ~numeric, scale)
        if scale is None:
            scaling = Scaling(np.ones(len(numeric)), fit_scaling(rows, ~numeric, "minmax").center)
        metric = Embedding("euclidean", scale, scaling, self.categorical, self.columns.weights)
        sizes = spreads(metric.scaled(rows), self.categorical, 2)
        varying = sizes[numeric & (sizes > 0)]
        unit = float(np.median(varying)) if len(varying) else 1.0
        assert scaling.factors is not None
        scaling = replace(scaling, factors=np.where(numeric, scaling.factors / unit, 1.0))
        useful = np.ones(len(numeric), dtype=bool)
        if not self.is_sparse:
            useful = np.fmax.reduce(rows) > np.fmin.reduce(rows)
            for at in np.flatnonzero(self.categorical & useful):
                useful[at] = np.bincount(rows[:, at][rows[:, at] >= 0].astype(int)).max() > 1  # not an identifier
        weights = metric.weights * (useful | ~useful.any())
        return replace(metric, scaling=scaling, units=np.where(numeric, unit, 1.0), weights=weights)

    def _with_matrix(self, metric: Embedding) -> Embedding:
        """Return the Euclidean metric that stretches the columns alike, with the weightiest of them ready to mix."""
        start = self.columns.weights
        metric = replace(metric, name="euclidean", weights=start * (metric.weights / start) ** (2 / metric.p))
        if self.is_sparse:
            return metric
        whole = ~self.categorical & ~np.isnan(self.points.min(axis=0)) & (metric.weights > 0)
        mixed = np.flatnonzero(whole)
        mixed = np.sort(mixed[np.argsort(-metric.weights[mixed], kind="stable")[:MOST_MIXED]])
        return replace(metric, mixed=mixed, mixing=np.eye(len(mixed))) if len(mixed) > 1 else metric

    def _improve(self, start: Embedding, scaled: Points, hidden: Any, options: dict[str, Any]) -> Embedding:
        weight = self.weight.copy()
        weight[hidden] = 0
        weight = np.bincount(self.cell, weight)
        cells = np.flatnonzero(weight)[:MOST_LEARNED_FROM]
        rows, rng = self.first[cells], np.random.default_rng(self.seed)
        targets = self.attribute.take(rows)
        if self.own_units:
            targets = replace(targets, data=targets.data * _balance(targets.data, weight[cells]))
        data = scaled[rows], targets, weight[cells] / weight[cells].mean()
        return learn(start, *data, self.rounds, self.steps, rng, **options)

    def _learn(self, starts: list[Embedding]) -> list[Trial]:
        """Learn in each fold, and score on it. Each candidate has as many starts in a row as there are folds."""

        def work(at: int, options: dict[str, Any]) -> tuple[Embedding, Guesses]:
            fold, scaled = self.folds[at % len(self.folds)], starts[at].scaled(self.points)
            metric = self._improve(starts[at], scaled, fold.hidden, options)
            return metric, self._guess(metric, scaled, [fold], options)

        results, learned = self._map(work, range(len(starts))), "weights" if starts[0].mixing is None else "matrix"
        return [self._trial(results[span], learned) for span in spans(len(starts), len(self.folds))]

    def _try_plain(self, metric: Embedding, options: dict[str, Any]) -> tuple[Embedding, Guesses]:
        return metric, self._guess(metric, metric.scaled(self.points), self.folds, options)

    def _guess(self, metric: Embedding, scaled: Points, folds: Sequence[Fold], options: dict[str, Any]) -> Guesses:
        embedded, threads = metric.embed(scaled), thread_count(options["n_jobs"])
        searcher = metric.searcher(embedded, **options)
        return masked_guesses(searcher, embedded, self.attribute, folds, self.grid, self.weight, threads)

    def _trial(self, results: list[tuple[Embedding, Guesses]], learned: str) -> Trial:
        """Choose the weights and K. The least loss of many is partly luck, and two rules guard against that.

        K is the largest whose loss is within half a standard error of the least; and the metric is judged by the mean
        loss of its best few predictors.
        """
        guesses, truth = Guesses.join([each for _, each in results]), self.attribute.data[self.scored]
        count = self.weight[self.scored].sum()
        shares = self.weight[self.scored] / count
        if guesses.brier is None:
            unit = np.abs(truth).max() or 1.0
            misses = (guesses.estimates - truth) / unit
            errors = by_row = (misses**2).mean(axis=3)
            if self.own_units:
                by_row = ((misses * _balance(truth, shares)) ** 2).mean(axis=3)
        else:
            errors = guesses.estimates != truth
            by_row = errors + BRIER_WEIGHT * guesses.brier  # which tells apart what the count of errors cannot
        losses = by_row @ shares
        weighting, least = divmod(_first_least(losses.ravel()), losses.shape[1])
        excess = by_row[weighting] - by_row[weighting, least]
        doubt = np.sqrt((excess - (excess @ shares)[:, None]) ** 2 @ shares / max(count, len(shares)))
        at = np.flatnonzero(excess @ shares <= CAUTION * doubt + _ROUNDING * losses.max())[-1]
        loss, error = np.sort(losses, axis=None)[: max(losses.size // 5, 1)].mean(), errors[weighting, at] @ shares
        if guesses.brier is None:
            loss, error = unit * np.sqrt([loss, error])
        kept = Guesses(*(field if field is None else field[[weighting]] for field in guesses))  # type: ignore[arg-type]
        weights, k = self.grid.weightings[weighting], int(self.grid.ks[at])
        return Trial([metric for metric, _ in results], learned, weights, k, loss, error, kept)

    def _finish(self, best: Trial, trials: list[Trial]) -> Choice:
        metric = average(best.metrics)
        scaled = metric.scaled(self.points)
        if best.learned != "nothing":
            metric = self._improve(metric, scaled, [], self.options | {"pace": 0.5})
        if metric.mixed is not None:
            metric = replace(metric, completion=Completion.fit(scaled[self.distinct][:, metric.mixed]))
        moves = self.columns.gather(metric.moves(spreads(scaled[self.distinct], self.categorical, metric.p)), metric.p)
        importances = moves / moves.sum() if moves.any() else np.full(len(moves), 1 / len(moves))
        records = [(each.metrics[0].scale, each.metrics[0].name, *each[1:6]) for each in trials]
        measure = "error" if self.attribute.kind == "class" else "rmse"
        columns = ["scale", "metric", "learned", "weights", "n_neighbors", "loss", measure]
        table = pd.DataFrame(records, columns=columns)
        table["scale"] = pd.Series([record[0] for record in records], dtype=object)  # None stays None
        table = table.sort_values("loss", kind="stable", ignore_index=True)
        by_k = outcomes(self.folds, best.guesses, self.grid)
        return Choice(metric, best.weights, best.k, importances, by_k, table)


def _balance(targets: NDArray, weight: NDArray) -> NDArray:
    """Return the factors that give each column the greatest of their standard deviations; 0 for a constant one."""
    ranges = np.ptp(targets, axis=0)
    shares = (targets - targets[0]) / np.where(ranges > 0, ranges, 1)  # whose squares cannot overflow
    deviations = ranges * np.sqrt(np.average((shares - np.average(shares, 0, weight)) ** 2, 0, weight))
    return np.divide(deviations.max(), deviations, out=np.zeros(len(ranges)), where=deviations > 0)


def _first_least(losses: NDArray) -> int:
    """Of losses that are equal but for rounding, the first wins: it is the simplest predictor."""
    return int(np.argmax(losses <= losses.min() + _ROUNDING * losses.max()))


def _best(trials: Sequence[Trial]) -> Trial:
    return trials[_first_least(np.array([trial.loss for trial in trials]))]
