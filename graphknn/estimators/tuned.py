"""K-nearest-neighbour classification and regression that choose their own parameters and learn a metric."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from graphknn.analysis.evaluation import Evaluation
from graphknn.estimators.base import refuse_flat
from graphknn.estimators.targets import read_targets, read_weights, row_masses
from graphknn.estimators.voters import Classifier, Predictor, Regressor, side_by_side
from graphknn.graph import check_weights
from graphknn.learning.held_out import k_values, places, table_folds
from graphknn.learning.indicators import Indicators
from graphknn.learning.sweep import Grid
from graphknn.learning.tuning import Tuner, default_folds
from graphknn.masking import Fold, generator
from graphknn.smoothing import Attribute
from graphknn.space.columns import Columns, Points, in_memory, row_labels
from graphknn.space.suiting import check_columns

_KS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50)
_METRICS = ("euclidean", "manhattan", "cosine")


class _Tuned(Predictor):
    def __init__(
        self,
        n_neighbors: Any = "auto",
        *,
        weights: Any = ("uniform", "distance", "inverse_square"),
        scale: Any = "auto",
        metric: Any = "auto",
        learn_metric: bool = True,
        cv: Any = "auto",
        copies: bool | str = "auto",
        recall: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        progress: bool | str = "auto",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.scale = scale
        self.metric = metric
        self.learn_metric = learn_metric
        self.cv = cv
        self.copies = copies
        self.recall = recall
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the parameters on held-out rows, then index all rows. The arguments are those of the plain `fit`."""
        X, y = in_memory(X), in_memory(y)
        refuse_flat(X)
        columns, points = Columns.fit(X)
        count = points.shape[0]
        targets = read_targets(y, self._kind, count)
        weight = row_masses(read_weights(sample_weight, count), self.copies)
        masses = np.ones(count) if weight is None else weight
        attribute, nodes, rng = side_by_side(targets.outputs), row_labels(count, X, y), generator(self.random_state)
        seed = int(rng.integers(2**31))
        folds = self._folds(points, attribute.without(masses == 0), (X, y), rng)
        options = {"recall": self.recall, "random_state": seed, "n_jobs": self.n_jobs, "progress": False}
        indicators = Indicators.fit(points, columns.categorical, self.learn_metric)
        points = indicators.expand(points)
        grid, own_units = self._grid(masses, folds), self._kind == "number" and len(targets.outputs) > 1
        tuner = Tuner(points, indicators, attribute, masses, folds, grid, seed, options, own_units)
        choice = tuner.choose(self._scales(columns), self._metrics(columns), self.learn_metric, self.progress)
        metric = self._metric = choice.metric
        self._indicators = indicators
        searcher = metric.searcher(metric.embed(metric.scaled(points)), **options | {"progress": self.progress})
        self._keep_rows(searcher, X, y, targets, weight)
        self._keep_columns(columns, count)
        self.n_neighbors_, self.weights_, self.scale_ = choice.k, choice.weights, metric.scale
        self.metric_ = metric.name if metric.mixing is None else "mahalanobis"
        self.metric_params_ = metric.parameters()
        self.metric_columns_ = [
            columns.name(at) if level < 0 else (columns.name(at), columns.levels[at][level])
            for at, level in zip(indicators.source.tolist(), indicators.level.tolist(), strict=True)
        ]
        self.feature_importances_, self.candidates_ = choice.importances, choice.trials
        self.evaluation_ = Evaluation(attribute, nodes, choice.outcomes, ["k"])
        return self

    def _folds(
        self, points: Points, attribute: Attribute, tables: tuple[Any, Any], rng: np.random.Generator
    ) -> list[Fold]:
        cv = self.cv
        if attribute.observed.sum() < 2:
            raise ValueError("1 sample is too few to choose parameters on; pass more rows, or use a plain estimator.")
        if _is(cv, "auto"):
            return default_folds(points, attribute, rng)
        if _is(cv, "loo"):
            raise ValueError("cv='loo' would learn a metric for each row; use folds here, or graphknn.choose_k.")
        return table_folds(cv, attribute, tables, rng)

    def _grid(self, masses: NDArray, folds: Sequence[Fold]) -> Grid:
        room = places(np.arange(len(masses)), masses, len(masses))
        most, automatic = (
            int(room.sum() - max(room[fold.hidden].sum() for fold in folds)),
            _is(self.n_neighbors, "auto"),
        )
        weightings = _options(self.weights, "weights")
        for weights in weightings:
            check_weights(weights)
        return Grid(k_values(_KS if automatic else self.n_neighbors, most, automatic, "n_neighbors"), weightings)

    def _scales(self, columns: Columns) -> list[Any]:
        one_unit = not (columns.categorical.any() or columns.dates.any())
        if _is(self.scale, "auto"):
            return [None, "minmax"] if columns.is_sparse else [*[None] * one_unit, "zscore", "minmax", "rank"]
        return _options(self.scale, "scale")

    def _metrics(self, columns: Columns) -> list[str]:
        if _is(self.metric, "auto"):
            return list(_METRICS if columns.is_sparse else _METRICS[:2])
        names = _options(self.metric, "metric")
        if unknown := [name for name in names if name not in _METRICS]:
            raise ValueError(f"metric={unknown[0]!r} cannot be tuned; use any of {_METRICS}, or a plain estimator.")
        for name in names:
            check_columns(columns, name, "zscore")  # every scale is given a common unit here
        return names

    def _k(self) -> int:
        return self.n_neighbors_

    def _weighting(self) -> tuple[Any, float | None]:
        return self.weights_, None

    def _points(self, X: Any) -> Points:
        return self._metric.apply(self._indicators.expand(self._columns.encode(X)))


def _is(value: Any, word: str) -> bool:
    return isinstance(value, str) and value == word


def _options(value: Any, name: str) -> list[Any]:
    options = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    if not options:
        raise ValueError(f"{name}={value!r} leaves nothing to choose from; list at least one option.")
    return options


class KNNClassifierCV(Classifier, _Tuned):
    """A `KNNClassifier` that chooses K, the weights and the scale, and learns a metric.

    It tries each scale with each plain metric, then learns a weight for each column, then a full Mahalanobis matrix,
    each by minimising the error of masked rows. Every candidate is scored on rows that it has not learned from.
    The one with the least error, plus a quarter of the Brier score, wins and goes on learning from all the rows.

    Parameters
    ----------
    n_neighbors : "auto", int or iterable of int, default="auto"
        The K to try: fifteen values from 1 to 50, clipped to the data.
    weights : one or a list of the weights of `KNNClassifier`
    scale : "auto", or one or a list of the scales of `knn_graph`, default="auto"
        "zscore", "minmax", "rank", and None if all columns are numbers. For sparse input, None and "minmax".
    metric : "auto", or one or a list of "euclidean", "manhattan" and "cosine", default="auto"
        The metrics to start from: the first two, and for sparse input all three.
    learn_metric : bool, default=True
        If False, only choose among the plain metrics.
    cv : "auto", int, float, fold labels, splitter or list of (train, test) rows, default="auto"
        By default, quarters of the rows are held out until about 8,000 have been scored.
    copies
        As in `KNNClassifier`.
    recall, random_state, n_jobs, progress
        As in `knn_graph`. `random_state` also draws the folds and the batches.

    Attributes
    ----------
    n_neighbors_, weights_, scale_
        What was chosen.
    metric_ : {"euclidean", "manhattan", "cosine", "mahalanobis"}
    metric_params_ : dict
        `"w"`, the columns' weights, or `"M"`, the matrix; either applies to differences after the scale.
    metric_columns_ : list
        What the entries of `metric_params_` stand for: a column's name, or (name, level) for an indicator. A category
        with few levels is learned as indicators, so that some of its levels can lie nearer than others.
    feature_importances_ : ndarray of shape (d,)
        How far each column moves a row under the chosen metric, as shares of 1.
    evaluation_ : Evaluation
        The held-out scores of each K, under the chosen scale, metric and weights. `n_neighbors_` is the largest K
        within half a standard error of the least loss, so it may differ from `evaluation_.best`.
    candidates_ : DataFrame
        Every metric that was tried, best first, with its best weights and K and their held-out error.
    classes_, n_features_in_, feature_names_in_, n_samples_fit_

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, (300, 6))
    >>> model = KNNClassifierCV().fit(X, X[:, 2] * X[:, 4] > 0)
    >>> np.flatnonzero(model.feature_importances_ > 0.2)
    array([2, 4])
    """


class KNNRegressorCV(Regressor, _Tuned):
    """A `KNNRegressor` that chooses K, the weights and the scale, and learns a metric, for the least held-out RMSE.

    The parameters, the attributes and the method are those of `KNNClassifierCV`.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, (300, 6))
    >>> model = KNNRegressorCV().fit(X, np.sin(3 * X[:, 1]))
    >>> int(model.feature_importances_.argmax())
    1
    """
