"""Out-of-fold estimates of any smoother."""

from collections.abc import Callable, Sequence

import numpy as np

from graphknn.graph import Graph
from graphknn.masking.folds import Fold
from graphknn.masking.scores import Outcome
from graphknn.runtime import Progress
from graphknn.smoothing import Attribute, Smoother, Targets
from graphknn.smoothing.local import Local


def out_of_fold(
    apply: Callable[[Attribute], Smoother],
    attribute: Attribute,
    folds: Sequence[Fold],
    progress: Progress | None = None,
) -> Outcome:
    """Delete each fold's values in turn, apply a strategy to what is left, and estimate them."""
    parts = []
    for repeat, scored, hidden in folds:
        masked = attribute.without(hidden)
        smoother = apply(masked)
        if isinstance(smoother, Local) and len(folds) > 20 and all(len(fold.hidden) == 1 for fold in folds):
            return _one_at_a_time(Local(smoother.graph, attribute, smoother.fill), folds, progress)
        guess = smoother.guess(Targets(smoother.graph, scored), attribute.data[scored])
        parts.append(Outcome(np.full(len(scored), repeat), scored, guess.estimates, guess.reached, guess.brier))
        if progress:
            progress.advance(1 / len(folds))
    return Outcome.join(parts)


def _one_at_a_time(smoother: Local, folds: Sequence[Fold], progress: Progress | None) -> Outcome:
    rows = np.concatenate([fold.scored for fold in folds])
    guess = smoother.leave_one_out(rows)
    if progress:
        progress.advance()
    return Outcome(np.array([fold.repeat for fold in folds]), rows, guess.estimates, guess.reached, guess.brier)


def masked_support(graph: Graph, attribute: Attribute, folds: Sequence[Fold]) -> np.ndarray:
    """Count the observed neighbours that each scored vertex has while its fold is masked."""
    if all(len(fold.hidden) == 1 for fold in folds):
        return Targets(graph, np.concatenate([fold.scored for fold in folds])).support(attribute.observed)
    observed, counts = attribute.observed.copy(), []
    for _, scored, hidden in folds:
        observed[hidden] = False
        counts.append(Targets(graph, scored).support(observed))
        observed[hidden] = True
    return np.concatenate(counts)


def baseline(attribute: Attribute, folds: Sequence[Fold]) -> Outcome:
    """Ignore the graph: give every vertex the mean of all the values, or their most frequent class."""
    rows = np.concatenate([fold.scored for fold in folds])
    repeats = np.repeat([fold.repeat for fold in folds], [len(fold.scored) for fold in folds])
    mean, reached = attribute.mean, np.ones(len(rows), bool)
    if attribute.kind == "number":
        return Outcome(repeats, rows, np.tile(mean, (len(rows), 1)), reached)
    brier = np.maximum(mean @ mean - 2 * mean[attribute.data[rows]] + 1, 0)
    return Outcome(repeats, rows, np.full(len(rows), mean.argmax()), reached, brier)
