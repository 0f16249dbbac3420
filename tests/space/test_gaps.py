import numpy as np
import pytest
from numpy.testing import assert_allclose

from graphknn.space.gaps import Gaps


@pytest.mark.parametrize("p", [1, 1.5, 2, 3, 20, np.inf])
@pytest.mark.parametrize("rows", [3, 17, 18, 700])
def test_a_gap_costs_the_expected_difference(p, rows):
    rng = np.random.default_rng(rows)

    def draw(n):
        numbers = [1e9 + rng.normal(size=n), rng.standard_cauchy(n), rng.integers(3, size=n), np.full(n, 5)]
        return np.column_stack([*numbers, rng.integers(4, size=n)])

    points, queries = draw(rows), draw(40)
    points[0], queries[0, 3:], queries[1, 4] = np.nan, (6, -1), 9
    differences = np.abs(queries[:, None] - points[1:])
    differences[..., 4] = differences[..., 4] > 0
    power = 1 if np.isinf(p) else p
    costs = Gaps.fit(points, np.arange(5) == 4, p).costs(queries)
    assert_allclose(costs, (differences**power).mean(axis=1) ** (1 / power), rtol=1e-12)


@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_extreme_magnitudes(p, size):
    assert_allclose(Gaps.fit(np.array([[-size], [size], [np.nan]]), None, p).costs(np.zeros((1, 1))), size)


def test_what_costs_nothing():
    assert Gaps.fit(np.eye(2), None, 2) is None
    gaps = Gaps.fit(np.array([[1, np.nan, np.nan], [2, np.nan, 3]]), None, 2)
    assert gaps.costs(np.array([[7, 7, np.nan]])).tolist() == [[0, 0, 0]]
