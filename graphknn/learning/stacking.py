"""The blend's weights: a Bayesian fit that starts from the defaults, and leaves them as masked vertices give cause.

How far to leave them is not fixed either. The fit is made under several priors, from tight to loose, and the results
are averaged by how well each prior explains the masked vertices.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from graphknn.learning.evidence import Opinions, softmax

_SCALE = 0.35  # how far all the defaults may grow or shrink together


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


def _priors(
    opinions: Opinions, freedoms: dict[float, float], rival: float, short: float
) -> Iterator[tuple[NDArray, NDArray, float]]:
    """Yield Gaussian priors: each one's centre, precision, and log probability times its normalising constant.

    A feature's two weights tend to move together, and all the defaults to grow or shrink together. `freedoms`
    gives the odds of each looseness; `rival` and `short` those of the other sets of defaults.
    """
    spreads = np.array([feature.spread for feature in opinions.features])
    shape = np.kron([[1, 0.7], [0.7, 1]], np.diag(spreads**2))
    others = np.tile([[feature.rival, feature.short] for feature in opinions.features], (2, 1)).T
    for centre, odds in zip([defaults(opinions), *others], [1, rival, short], strict=True):
        for freedom, chance in freedoms.items() if odds else ():
            covariance = freedom**2 * shape + _SCALE**2 * np.outer(centre, centre)
            yield centre, np.linalg.inv(covariance), np.log(odds * chance) - np.linalg.slogdet(covariance)[1] / 2


def _average(values: list[NDArray], evidence: list[float]) -> NDArray:
    return np.tensordot(softmax(np.array([evidence]))[0], values, 1)


def fit_classes(example: Opinions, table: NDArray, offset: NDArray, truth: NDArray) -> NDArray:
    """Fit a conditional logit. The classes share the weights, so few labels go a long way."""
    table = table - table[np.arange(len(truth)), truth][:, None]
    if len(truth) < 150:
        priors = _priors(example, {0.25: 1, 0.9: 0.2}, 0.05, 0.5)
    elif len(truth) < 600:
        priors = _priors(example, {0.3: 1, 1.2: 0.5}, 0.05, 0)
    else:  # so many vertices outweigh any defaults, but a loose fit would still find patterns in noise
        priors = _priors(example, {0.1: 1, 1.2: 1}, 0, 0)
    fits: list[NDArray] = []
    evidence = []
    for centre, precision, constant in priors:
        weights, likelihood = _newton(table, offset, truth, centre, precision, fits[-1] if fits else centre)
        fits.append(weights)
        evidence.append(likelihood + constant)
    return _average(fits, evidence)


def _newton(
    table: NDArray, offset: NDArray, truth: NDArray, centre: NDArray, precision: NDArray, weights: NDArray
) -> tuple[NDArray, float]:
    """Return the likeliest weights, and Laplace's approximation of the log evidence."""
    rows, flat = np.arange(len(truth)), table.reshape(-1, table.shape[2])
    best, least, curvature = weights, np.inf, precision
    for _ in range(60):
        scores = (flat @ weights.astype(np.float32)).reshape(len(truth), -1) + offset
        chances, pull = softmax(scores), precision @ (weights - centre)
        leaders = scores.argmax(axis=1)  # the true class's chance may underflow, but the leader's cannot
        surprise = scores[rows, leaders] - scores[rows, truth] - np.log(chances[rows, leaders])
        loss = (weights - centre) @ pull / 2 + surprise.sum(dtype=float)
        if loss > least + 0.05:
            weights = (weights + best) / 2
            continue
        settled, best, least = loss > least - 0.2, weights, loss
        if settled:
            break
        means = (chances[:, None] @ table)[:, 0]
        scaled = ((table - means[:, None]) * np.sqrt(chances)[:, :, None]).reshape(flat.shape)
        curvature = scaled.T @ scaled + precision
        weights = weights - np.linalg.solve(curvature, means.sum(axis=0) + pull)
    return best, -least - np.linalg.slogdet(curvature)[1] / 2


def fit_numbers(example: Opinions, table: NDArray, truth: NDArray) -> tuple[NDArray, NDArray]:
    """Fit by penalised least squares. Also return the errors that a fit without each vertex makes on it.

    The components of a vector are far from independent, so together they count as one example.
    """
    (count, width), flat = truth.shape, table.reshape(truth.size, -1).astype(float)
    gram, fits, inverses, evidence = flat.T @ flat / width, [], [], []
    for centre, precision, constant in _priors(example, {0.03: 1, 0.1: 0.5, 0.3: 0.1, 1: 0.02}, 0.2, 0.5):
        errors = truth.ravel() - flat @ centre
        moment, noise = flat.T @ errors / width, np.mean(errors**2)
        for _ in range(2):
            noise = (noise * count + 0.1) / (count + 1)  # a few vertices cannot show that there is none
            inverse = np.linalg.inv(gram + precision * noise)
            change = inverse @ moment
            misfit = max(errors @ errors / width - change @ moment, 0)
            used, noise = noise, misfit / count
        fits.append(centre + change)
        inverses.append(inverse)
        evidence.append(constant - (count * np.log(used) + misfit / used - np.linalg.slogdet(inverse * used)[1]) / 2)
    weights = _average(fits, evidence)
    leverage = np.einsum("ij,ij->i", flat @ _average(inverses, evidence), flat) / width
    return weights, ((truth.ravel() - flat @ weights) / (1 - leverage)).reshape(truth.shape)
