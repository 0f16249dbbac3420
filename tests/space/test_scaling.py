import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from graphknn.space.scaling import SCALES, fit_scaling

CELLS = [0.0, 0.0, 0.0, 1.0, -2.0, 0.1, 7.0]
SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=9)


def scaled(column, scale):
    """The textbook transform of one column's observed values."""
    if len(set(column)) < 2:
        return np.zeros(len(column))
    if scale == "rank":
        return (stats.rankdata(column) - (len(column) + 1) / 2) / (len(column) - 1)
    if scale == "minmax":
        return (column - column.min()) / np.ptp(column)
    if scale == "robust":
        return (column - np.median(column)) / (stats.iqr(column) or column.std())
    return (column - column.mean()) / column.std()


@pytest.mark.parametrize("scale", SCALES[1:])
@given(arrays(float, SHAPES, elements=st.sampled_from([*CELLS, np.nan]), fill=st.nothing()))
def test_against_the_formulas_in_any_row_order(scale, points):
    scaling = fit_scaling(points, None, scale)
    result = (scaling.warp(points) - scaling.center) * scaling.factors
    assert_array_equal(np.isnan(result), np.isnan(points))
    for ours, column in zip(result.T, points.T, strict=True):
        assert_allclose(ours[column == column], scaled(column[column == column], scale), atol=1e-12)
    assert_array_equal(fit_scaling(points[::-1], None, scale).factors, scaling.factors)


@pytest.mark.parametrize("scale", SCALES[1:])
@given(arrays(float, SHAPES, elements=st.sampled_from(CELLS), fill=st.nothing()))
def test_sparse_equals_dense(scale, points):
    dense, thin = fit_scaling(points, None, scale), fit_scaling(sparse.csr_array(points), None, scale)
    assert_allclose(thin.factors, dense.factors)
    queries = np.vstack([points, points + 0.5])
    ours, expected = thin.warp(sparse.csr_array(queries)).toarray(), dense.warp(queries)
    assert_allclose((ours - ours[0]) * thin.factors, (expected - expected[0]) * dense.factors, atol=1e-12)


@pytest.mark.parametrize(("size", "offset"), [(1e-300, 0), (1e300, 0), (1, 1e15), (8e307, 0)])
@pytest.mark.parametrize(("scale", "spread"), [("zscore", 2), ("minmax", 4), ("robust", 2)])
def test_extreme_magnitudes(size, offset, scale, spread):
    points = np.array([[-2.0], [2.0]]) * size + offset
    assert_allclose(fit_scaling(points, None, scale).factors * size, 1 / spread)


@pytest.mark.parametrize("scale", SCALES[1:])
def test_categories_are_left_alone(scale):
    points = np.array([[0.0, 0], [5, 5], [5, 9]])
    scaling = fit_scaling(points, np.array([True, False]), scale)
    assert scaling.factors[0] == 1
    assert_array_equal(scaling.warp(points)[:, 0], points[:, 0])


def test_an_unknown_scale_is_named():
    with pytest.raises(ValueError, match="'standard'.*'zscore'"):
        fit_scaling(np.eye(2), None, "standard")
