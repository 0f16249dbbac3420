r"""A metric learned by masking rows and predicting them from their neighbours.

.. math:: d^p = \sum_c w_c |\Delta_c|^p \quad\text{or}\quad d^2 = \|(\sqrt w \Delta) B\|^2

A masked row weighs its nearest rows by :math:`\exp(-\gamma d / \bar d)`, where :math:`\bar d` is their mean distance,
so that dense and sparse regions count alike and the metric's overall size does not matter. The loss is the squared
error for numbers, and minus the logarithm of the true class's probability for classes. Adam follows its gradient in
log w, log γ and B on small batches, and the neighbours are searched again as the metric changes. The step size
falls to zero and B is drawn toward the identity, which keeps both from fitting noise.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from graphknn.learning.completion import Completion
from graphknn.search import Searcher
from graphknn.smoothing import Attribute
from graphknn.space.columns import Points
from graphknn.space.gaps import Gaps
from graphknn.space.scaling import Scaling

NEIGHBORS = 32
BATCH = 128
MOST_ANCHORS = 1024  # masked rows in a round
RATE, SHARPNESS_RATE, MIXING_RATE, MIXING_DECAY = 0.2, 0.1, 0.08, 0.03
NEGLIGIBLE = 1e-3  # of the most important column


@dataclass(frozen=True, eq=False)
class Embedding:
    """A way to compare rows: scale the columns, weigh them and, in a full matrix, mix some of them.

    Attributes
    ----------
    name : {"euclidean", "manhattan", "cosine"}
    scale, scaling
        The name of the scale, and the scale as fitted.
    categorical : ndarray of shape (d,)
    weights : ndarray of shape (d,)
        Multiply the p-th powers of scaled differences. A column of weight 0 is dropped.
    units : float or ndarray of shape (d,)
        What the scaling's factors were divided by, so that numbers differ by about as much as categories.
    mixed, mixing, completion
        The positions of the columns that are mixed, which are numbers without gaps; the matrix B; and their model.
    """

    name: str
    scale: Hashable
    scaling: Scaling
    categorical: NDArray
    weights: NDArray
    units: Any = 1.0
    mixed: NDArray | None = None
    mixing: NDArray | None = None
    completion: Completion | None = None

    @property
    def p(self) -> int:
        """The power that differences are raised to."""
        return 1 if self.name == "manhattan" else 2

    def scaled(self, points: Points) -> Points:
        """Return the points after scaling and before weighing."""
        factors, center = self.scaling.factors, self.scaling.center
        points = self.scaling.warp(points)
        if center is None:
            return points @ sparse.diags_array(factors)
        with np.errstate(over="ignore"):  # a query this far out is equally far from every row
            scaled = (points - center) * factors
        return scaled.clip(-1e150, 1e150, out=scaled)

    def embed(self, scaled: Points) -> Points:
        """Return points that `searcher` compares plainly. Identical rows stay so, which BLAS would not ensure."""
        if sparse.issparse(scaled):
            weighed = sparse.csr_array(scaled @ sparse.diags_array(self._stretch))
            weighed.sort_indices()
            return weighed
        weighed = scaled * self._stretch
        if self.mixing is not None:
            weighed[:, self.mixed] = np.einsum("ij,jk->ik", np.ascontiguousarray(weighed[:, self.mixed]), self.mixing)
        return weighed if self.weights.all() else np.ascontiguousarray(weighed[:, self.weights > 0])

    def apply(self, points: Points) -> Points:
        """Scale and embed queries. A mixed column cannot be left out, so a gap there takes its expected value."""
        scaled = self.scaled(points)
        if self.completion is not None and np.isnan(scaled[:, self.mixed]).any():
            scaled[:, self.mixed] = self.completion.expect(scaled[:, self.mixed])[0]
        return self.embed(scaled)

    def parameters(self) -> dict[str, NDArray]:
        """Return the metric as `metric_params` on differences after the named scale: "w", "M", or none for cosine."""
        weights = self.weights * np.clip(self.units, 1e-100, 1e100) ** -self.p  # beyond, up to a factor
        if self.mixing is None:
            return {} if self.name == "cosine" else {"w": weights}
        matrix, root = np.diag(weights), np.sqrt(weights[self.mixed])[:, None] * self.mixing
        matrix[np.ix_(self.mixed, self.mixed)] = root @ root.T  # type: ignore[arg-type]
        return {"M": matrix}

    def searcher(self, embedded: Points, **options: Any) -> Searcher:
        """Index embedded reference rows."""
        if not self.categorical[self.weights > 0].any():
            return Searcher(embedded, metric=self.name, **options)
        categorical, weights = self.categorical[self.weights > 0], self.weights[self.weights > 0]
        params = {"w": np.where(categorical, weights, 1.0)}
        return Searcher(embedded, categorical, metric=self.name, metric_params=params, **options)

    def moves(self, spreads: NDArray) -> NDArray:
        """Return how far each column moves a row, given the columns' `spreads`."""
        moves = spreads * self.weights ** (1 / self.p)
        if self.mixing is not None:
            moves[self.mixed] *= np.linalg.norm(self.mixing, axis=1)
        return moves

    @cached_property
    def _stretch(self) -> NDArray:
        return np.where(self.categorical, 1.0, self.weights ** (1 / self.p))


def average(metrics: Sequence[Embedding]) -> Embedding:
    """Return the mean of metrics that were learned from one start on different rows, in which some noise cancels."""
    first = metrics[0]
    weights = np.mean([each.weights * (first.weights.sum() / each.weights.sum()) for each in metrics], axis=0)
    if first.mixed is None:
        return replace(first, weights=weights)
    alike = [each.mixing for each in metrics if each.mixed is not None and np.array_equal(each.mixed, first.mixed)]
    return replace(first, weights=weights, mixing=np.mean(np.array(alike), axis=0))


def spreads(scaled: Points, categorical: NDArray, p: int) -> NDArray:
    """Return the typical difference between two rows in each column. The rows must be in random order."""
    count = min(scaled.shape[0], 20_000)
    if sparse.issparse(scaled):
        return abs(scaled[:count] - scaled[np.roll(np.arange(count), 1)]).power(p).mean(axis=0) ** (1 / p)
    rows = scaled[:count].astype(np.float64)
    differences = np.abs(rows - np.roll(rows, 1, axis=0))
    known = differences == differences
    differences[:, categorical] = np.minimum(differences[:, categorical], 1)
    differences[~known] = 0
    unit = np.maximum(differences.max(axis=0), np.finfo(float).tiny)
    return unit * (((differences / unit) ** p).sum(axis=0) / np.maximum(known.sum(axis=0), 1)) ** (1 / p)


def learn(
    start: Embedding,
    scaled: Points,
    targets: Attribute,
    weight: NDArray,
    rounds: int,
    steps: int,
    rng: np.random.Generator,
    *,
    pace: float = 1.0,
    **options: Any,
) -> Embedding:
    """Improve a metric on distinct rows in random order, with `rounds` searches and `steps` steps after each.

    `pace` multiplies the step sizes, and `options` go to the searches.
    """
    count = scaled.shape[0]
    if count < 4:
        return start
    learner = _Learner(start, scaled, targets, weight, pace, rounds * steps)
    turns, wanted = rng.permutation(count), min(MOST_ANCHORS, steps * BATCH)
    asked = wanted
    for _ in range(rounds):
        anchors, turns = turns[:asked], np.roll(turns, -asked)
        anchors, neighbors = learner.neighborhoods(anchors, options)
        asked = min(asked * wanted // max(len(anchors), 1), 8 * wanted)  # so that enough of them teach something
        if len(anchors) <= 2 * BATCH:
            batches = [learner.batch(anchors, neighbors)] * steps if len(anchors) else []
        else:
            picks = np.resize(np.arange(len(anchors)), (steps, BATCH))
            batches = (learner.batch(anchors[pick], neighbors[pick]) for pick in picks)  # type: ignore[assignment]
        for batch in batches:
            learner.step(*batch)
    metric = learner.metric()
    moves = metric.moves(spreads(scaled, start.categorical, start.p))
    if metric.mixing is None and not sparse.issparse(scaled):
        metric = replace(metric, weights=np.where(moves < NEGLIGIBLE * moves.max(), 0, metric.weights))
    return metric


class _Learner:
    """The parameters lie in one vector: log w, log γ, then B. Batches are float32."""

    def __init__(
        self, start: Embedding, scaled: Points, targets: Attribute, weight: NDArray, pace: float, steps: int
    ) -> None:
        self.start, self.scaled, self.weight, self.width = start, scaled, weight, scaled.shape[1]
        self.gaps = Gaps.fit(scaled, start.categorical, start.p)
        self.categories = np.flatnonzero(start.categorical)
        self.is_class, self.targets = targets.kind == "class", targets.data
        if not self.is_class:
            self.targets = ((targets.data - targets.mean) / (np.ptp(targets.data, axis=0).max() or 1)).astype("f4")
        self.rows = _narrow(scaled)
        self.active = start.weights > 0
        mixing = np.empty((0, 0)) if start.mixing is None else start.mixing
        self.identity = np.eye(len(mixing)).ravel()
        self.values = np.concatenate([np.log(np.where(self.active, start.weights, 1)), [np.nan], mixing.ravel()])
        rates = [RATE, SHARPNESS_RATE, MIXING_RATE / np.sqrt(len(mixing) or 1)]
        self.rates, self.pace = np.repeat(rates, [self.width, 1, mixing.size]) * pace, pace
        self.mean, self.square = np.zeros_like(self.values), np.zeros_like(self.values)
        self.taken, self.steps = 0, steps

    def metric(self) -> Embedding:
        size = 0 if self.start.mixing is None else len(self.start.mixing)
        mixing = self.values[self.width + 1 :].reshape(size, size).copy() if size else None
        return replace(self.start, weights=np.exp(self.values[: self.width]) * self.active, mixing=mixing)

    def neighborhoods(self, anchors: NDArray, options: dict[str, Any]) -> tuple[NDArray, NDArray]:
        """Return the anchors whose prediction the metric can change, and their nearest other rows."""
        metric = self.metric()
        embedded = metric.embed(self.scaled)
        size = min(NEIGHBORS, embedded.shape[0] - 1)
        _, found = metric.searcher(embedded, **options).nearest(embedded[anchors], size + 1)
        others = found != anchors[:, None]
        others[others.all(axis=1), -1] = False
        found = found[others].reshape(-1, size)
        if self.is_class:
            alike = self.targets[found] == self.targets[anchors, None]
            useful = alike.any(axis=1) & ~alike.all(axis=1)
        else:
            useful = (self.targets[found] != self.targets[found[:, :1]]).any(axis=(1, 2))
        return anchors[useful], found[useful]

    def batch(self, anchors: NDArray, neighbors: NDArray) -> tuple[Any, NDArray | None, NDArray, NDArray, NDArray]:
        """Return the pairs' |Δ|^p in unmixed columns and Δ in mixed ones, their targets, and the rows' weights."""
        p, mixed, signed = self.start.p, self.start.mixed, None
        if sparse.issparse(self.rows):
            powers = abs(self.rows[neighbors.ravel()] - self.rows[anchors.repeat(neighbors.shape[1])]).power(p)
        else:
            cells = self.rows.take(neighbors, axis=0)
            cells -= self.rows[anchors, None]
            if len(self.categories):
                cells[..., self.categories] = np.sign(cells[..., self.categories])
            if self.gaps is not None:
                np.copyto(cells, _narrow(self.gaps.costs(self.scaled[anchors]))[:, None], where=np.isnan(cells))
            powers = cells.reshape(-1, self.width)
            if mixed is not None:
                signed, powers = (powers, None) if len(mixed) == self.width else (powers[:, mixed], powers)
            if powers is not None:
                powers = np.abs(powers, out=powers) if p == 1 else np.square(powers, out=powers)
        if self.is_class:
            targets = (self.targets[neighbors] == self.targets[anchors, None]).astype(np.float32)
        else:
            targets = self.targets[neighbors] - self.targets[anchors, None]
        return powers, signed, targets, self.weight[neighbors].astype("f4"), self.weight[anchors, None].astype("f4")

    def step(self, *batch: Any) -> None:
        """Take one step of Adam. All of B shares one step size, so that its weak directions stay still."""
        gradient = self.gradient(*batch)
        self.taken += 1
        self.mean += 0.2 * (gradient - self.mean)
        self.square += 0.02 * (gradient**2 - self.square)
        fading, entries = 1 - self.taken / (self.steps + 1), slice(self.width + 1, None)
        if len(self.identity):
            self.square[entries] = self.square[entries].mean()
            self.values[entries] -= MIXING_DECAY * self.pace * fading * (self.values[entries] - self.identity)
        size = fading * np.sqrt(1 - 0.98**self.taken) / (1 - 0.8**self.taken)
        self.values -= size * self.rates * self.mean / (np.sqrt(self.square) + 1e-12)

    def gradient(self, powers: Any, signed: Any, targets: NDArray, masses: NDArray, importance: NDArray) -> NDArray:
        """Return the gradient of the batch's loss."""
        p, mixed, width = self.start.p, self.start.mixed, self.width
        weights = (np.exp(self.values[:width]) * self.active).astype(np.float32)
        sums: Any = 0
        if mixed is not None:
            roots = np.sqrt(weights[mixed])[:, None]
            matrix = roots * self.values[width + 1 :].reshape(len(mixed), -1).astype(np.float32)
            moved, weights[mixed] = signed @ matrix, 0
            sums = np.einsum("ij,ij->i", moved, moved)
        if powers is not None:
            sums = sums + powers @ weights
        sums = sums.reshape(masses.shape)
        sums += 1e-3 * sums.mean(axis=1, keepdims=True) + 1e-20  # a distance has no slope at 0
        distances = sums if p == 1 else np.sqrt(sums)
        typical = distances.mean(axis=1, keepdims=True)
        relative = distances / typical
        nearest = relative.min(axis=1, keepdims=True)
        if not self.taken:
            self.values[width] = np.log(3 / max(np.median(1 - nearest[:, 0] / relative.max(axis=1)), 1e-3))
        sharpness = np.float32(np.exp(self.values[width]))
        shares = masses * np.exp(sharpness * (nearest - relative))
        shares /= shares.sum(axis=1, keepdims=True)
        by_relative = -sharpness * importance * _by_logit(shares, targets)
        along = by_relative * relative
        by_sum = ((by_relative - along.mean(axis=1, keepdims=True)) * relative / (p * sums)).ravel()
        gradient = np.zeros(len(self.values))
        gradient[width] = along.sum()
        if powers is not None:
            gradient[:width] = (by_sum @ powers) * weights
        if mixed is not None:
            moved *= by_sum[:, None]
            by_matrix = 2 * (signed.T @ moved)
            gradient[mixed] = (by_matrix * matrix).sum(axis=1) / 2
            gradient[width + 1 :] = (roots * by_matrix).ravel()
        return gradient


def _narrow(values: Points) -> Points:
    """Return float32 values whose squares cannot overflow; a row that far out is no one's neighbour anyway."""
    if sparse.issparse(values):
        return sparse.csr_array((_narrow(values.data), values.indices, values.indptr), values.shape)
    return values.clip(-1e9, 1e9).astype(np.float32)


def _by_logit(shares: NDArray, targets: NDArray) -> NDArray:
    """Differentiate the loss by the logarithm of each neighbour's weight."""
    if targets.ndim == 2:  # whether each neighbour is of the anchor's class
        right = (shares * targets).sum(axis=1, keepdims=True)
        return shares * (right - targets) / (right + 0.05)
    errors = np.einsum("ij,ijk->ik", shares, targets)  # targets are relative to the anchor's
    return 2 * shares * np.einsum("ik,ijk->ij", errors, targets - errors[:, None])
