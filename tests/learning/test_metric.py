import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from graphknn.learning.completion import Completion
from graphknn.learning.indicators import Indicators
from graphknn.learning.metric import Embedding, _Learner
from graphknn.smoothing import encode
from graphknn.space.scaling import Scaling


@pytest.mark.parametrize("kind", ["class", "number"])
@pytest.mark.parametrize(("name", "mixed"), [("manhattan", []), ("euclidean", []), ("euclidean", [0, 1])])
def test_the_gradient_is_that_of_the_stated_loss(kind, name, mixed):
    rng = np.random.default_rng(0)
    rows, y = np.column_stack([rng.normal(size=(12, 3)), rng.integers(3, size=12)]), np.arange(12) % 2
    matrix = {"mixed": np.array(mixed), "mixing": rng.normal(size=(2, 2))} if mixed else {}
    start = Embedding(name, None, Scaling(), np.arange(4) == 3, rng.uniform(1, 2, 4), **matrix)
    learner = _Learner(start, rows, encode(y, kind), np.ones(12), 1, 1)
    others = np.array([np.delete(np.arange(12), row) for row in range(12)])
    gradient = learner.gradient(*learner.batch(np.arange(12), others))

    def loss(values):
        differences = rows[others] - rows[:, None]
        differences[..., 3] = differences[..., 3] != 0
        differences *= np.exp(values[:4] / start.p)
        if mixed:
            differences[..., :2] = differences[..., :2] @ values[5:].reshape(2, 2)
        distances = np.linalg.norm(differences, start.p, axis=2)
        shares = np.exp(-np.exp(values[4]) * distances / distances.mean(axis=1, keepdims=True))
        right = (shares * (y[others] == y[:, None])).sum(axis=1) / shares.sum(axis=1)
        return -np.log(right + 0.05).sum() if kind == "class" else ((1 - right) ** 2).sum()

    assert_allclose(gradient, approx_fprime(learner.values, loss), atol=0.03 * np.abs(gradient).max())


def test_a_gap_is_expected_where_a_regression_on_the_other_columns_puts_it():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, 4)) @ (np.eye(4) + 0.4) * [1, 10, 100, 1000] + 7
    known = np.column_stack([np.ones(500), rows[:, 2:]])
    fitted = known @ np.linalg.lstsq(known, rows[:, :2])[0]
    filled, deviations = Completion.fit(rows).expect(np.where(np.arange(4) < 2, np.nan, rows))
    assert_allclose(filled, np.column_stack([fitted, rows[:, 2:]]), rtol=0, atol=0.3)
    assert_allclose(deviations[0], [*(rows[:, :2] - fitted).std(axis=0), 0, 0], rtol=0.03)


def test_indicators_keep_two_categories_one_apart_and_their_number_is_bounded():
    rows = np.arange(2000.0)[:, None] % [2, 3, 1000, *[30] * 5]
    indicators = Indicators.fit(rows, np.ones(8, dtype=bool))
    assert np.bincount(indicators.source).tolist() == [1, 3, 1, 1, 1, 1, 1, 1]
    assert indicators.categorical.tolist() == [False] * 4 + [True] * 6
    expanded = indicators.expand(rows)
    assert_allclose((expanded != expanded[0]) @ indicators.weights, (rows != rows[0]).sum(axis=1))
