"""What holds for every estimator."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sklearn.utils.estimator_checks import parametrize_with_checks

import graphknn as gk
from tests.estimators.tables import mixed_table

NAMES = ["KNNClassifier", "KNNRegressor", "KNNClassifierCV", "KNNRegressorCV", "KNNImputer", "KNNGraphTransformer"]
AWKWARD = [0.0, 1.0, -1.0, 2.5, 1e-60, 1e60, 1e9 + 1, np.nan]


@parametrize_with_checks([getattr(gk, name)() for name in NAMES])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def answer(model, X):
    result = model.predict(X) if hasattr(model, "predict") else model.transform(X)
    return result.data if hasattr(result, "nnz") else result


@pytest.mark.parametrize("name", NAMES)
def test_a_real_table_is_read_and_left_unchanged(name):
    table, y = mixed_table(60)
    table.index = [0, 1] * 30
    before = table.copy(deep=True)
    model = getattr(gk, name)(scale="rank").fit(table, y > 0)
    assert not np.asarray(pd.isna(answer(model, table))).any()
    assert list(model.feature_names_in_) == list(table)
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=max(settings().max_examples // 3, 1))
@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.sampled_from(AWKWARD)),
    st.sampled_from([None, "zscore", "robust", "rank"]),
    st.randoms(use_true_random=False),
)
def test_awkward_arrays_give_an_answer_or_a_clear_error(name, X, scale, random):
    X, y = X[:, ::-1], [random.randrange(3) for _ in X]
    X.flags.writeable = False
    model = getattr(gk, name)(n_neighbors=1, scale=scale)
    if name == "KNNImputer" and np.isnan(X).all(axis=0).any():
        message = "nothing but gaps"
    elif len(X) == 1 and name.endswith(("CV", "Transformer")):
        message = "1 sample"
    else:
        assert np.isfinite(answer(model.fit(X, y), X)).all()
        return
    with pytest.raises(ValueError, match=message):
        answer(model.fit(X, y), X)
