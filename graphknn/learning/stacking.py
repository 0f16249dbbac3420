"""The blend's weights: a Bayesian fit that starts from the defaults, and leaves them as masked vertices give cause."""

import numpy as np
from numpy.typing import NDArray

from graphknn.learning.evidence import Opinions, softmax


def thinness(opinions: Opinions) -> NDArray:
    """How far each target uses the `thin` weights rather than the `rich` ones."""
    return 1 / (1 + opinions.support)


def stacked(opinions: Opinions) -> NDArray:
    """Return targets × columns × weights: what each thin weight multiplies, then what each rich one does."""
    values, thin = np.stack([feature.values for feature in opinions.features], axis=2), thinness(opinions)[:, :, None]
    return np.concatenate([values * thin, values * (1 - thin)], axis=2)


def terms(opinions: Opinions, weights: NDArray) -> list[NDArray]:
    """Return each feature times its weight."""
    thin, pairs = thinness(opinions), weights.reshape(2, -1).T.astype(np.float32)
    return [f.values * (rich + (lean - rich) * thin) for f, (lean, rich) in zip(opinions.features, pairs, strict=True)]


def closed(opinions: Opinions) -> NDArray | float:
    """What to add to the scores so that a column without a class cannot win."""
    if opinions.classes is None:
        return 0.0
    unused = opinions.classes < 0
    unused[:, -1] = False
    return np.where(unused, np.float32(-1e4), np.float32(0))


def defaults(opinions: Opinions) -> NDArray:
    return np.array([[feature.thin, feature.rich] for feature in opinions.features], float).T.ravel()


def _precision(opinions: Opinions, freedom: float) -> NDArray:
    """A feature's two weights tend to move together, and all the defaults to grow or shrink together."""
    spreads, centre = np.array([feature.spread for feature in opinions.features]) * freedom, defaults(opinions)
    return np.linalg.inv(np.kron([[1, 0.7], [0.7, 1]], np.diag(spreads**2)) + TAU * np.outer(centre, centre))


TAU, LOW, HIGH, NLOW, NHIGH = 0.25, 0.6, 2.0, 0.3, 1.5


def fit_classes(example: Opinions, table: NDArray, offset: NDArray, truth: NDArray) -> NDArray:
    """Fit a conditional logit by Newton's method. The classes share the weights, so few labels go a long way."""
    centre = weights = before = defaults(example)
    precision = _precision(example, float(np.clip(np.sqrt(len(truth) / 150), LOW, HIGH)))
    rows, least = np.arange(len(truth)), np.inf
    table = table - table[rows, truth][:, None]
    flat = table.reshape(-1, table.shape[2])
    for _ in range(60):
        chances = softmax((flat @ weights.astype(np.float32)).reshape(len(truth), -1) + offset)
        pull = precision @ (weights - centre)
        loss = (weights - centre) @ pull / 2 - np.log(chances[rows, truth].astype(float) + 1e-38).sum()
        if loss > least + 0.01:
            weights = (weights + before) / 2
            continue
        if loss > least - 0.05:
            return weights
        means = (chances[:, None] @ table)[:, 0]
        scaled = flat * np.sqrt(chances.reshape(-1, 1))
        curvature = (scaled.T @ scaled).astype(float) - means.T @ means
        curvature += precision + 1e-6 * np.diag(curvature.diagonal().clip(0))
        least, before = loss, weights
        weights = weights - np.linalg.solve(curvature, means.sum(axis=0) + pull)
    return before


def fit_numbers(example: Opinions, table: NDArray, truth: NDArray) -> tuple[NDArray, NDArray]:
    """Fit by penalised least squares. Also return the errors that a fit without each vertex makes on it."""
    flat, centre = table.reshape(truth.size, -1).astype(float), defaults(example)
    errors = truth.ravel() - flat @ centre
    precision = _precision(example, float(np.clip(np.sqrt(len(truth) / 300), NLOW, NHIGH)))
    gram = flat.T @ flat
    inverse = np.linalg.inv(gram + precision * (np.mean(errors**2) + 1e-6) * truth.shape[1])
    change = inverse @ (flat.T @ errors)
    leverage = np.einsum("ij,ij->i", flat @ inverse, flat)
    return centre + change, ((errors - flat @ change) / (1 - leverage)).reshape(truth.shape)
