"""Awkward tables give the right answer or a clear error, and are left as they were."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import graphknn as gk

DAYS = [dt.datetime(1970, 1, 1), dt.datetime(2024, 2, 29, 12), dt.datetime(2024, 3, 1), None]
COLUMNS = [
    ("float64", [0.0, -0.0, 1.0, 2.5, 1e9 + 1, None]),
    ("float64", [1e300, -1e300, 3e299, 0.0, None]),
    ("float64", [1e-300, 3e-300, 0.0]),
    ("float32", [0.5, 3.0, None]),
    ("float64", [7.0]),
    ("float64", [None]),
    ("uint8", [0, 1, 255]),
    ("Int64", [-1, 0, 2**53, None]),
    ("bool", [True, False]),
    ("boolean", [True, False, None]),
    ("double[pyarrow]", [0.25, 8.0, None]),
    ("string", ["", "a", "é", None]),
    ("object", ["a", "b", None]),
    ("category", ["x", "y", "z", None]),
    ("datetime64[us]", DAYS),
    ("timedelta64[s]", [dt.timedelta(0), dt.timedelta(3), None]),
]
SCALED = st.sampled_from([{"scale": "zscore"}, {"scale": "robust"}, {"scale": "rank"}, {"metric": "gower"}])
fewer = settings(max_examples=max(settings().max_examples // 3, 1))


@st.composite
def frames(draw, sizes=(2, 3, 9, 70)):
    """Return a reference table, queries of the same columns, and a generator. Index labels repeat."""
    rng, rows = np.random.default_rng(draw(st.integers(0, 999))), draw(st.sampled_from(sizes))
    kinds = draw(st.lists(st.sampled_from(COLUMNS), min_size=1, max_size=4))
    cells = [pd.Series([pool[at] for at in rng.integers(len(pool), size=rows + 5)], dtype=to) for to, pool in kinds]
    table = pd.concat(cells, axis=1).add_prefix("c").set_axis(rng.integers(3, size=rows + 5))
    return table.iloc[:rows], table.iloc[rows:], rng


def shuffled(table, rng):
    rows = rng.permutation(len(table))
    return table.iloc[rows, rng.permutation(table.shape[1])], rows


@given(frames(), SCALED, st.sampled_from(["uniform", "distance", "gaussian"]), st.sampled_from([1, 1e-300, 1e300]))
def test_predictions_are_means_in_any_order(drawn, options, weights, unit):
    X, Q, rng = drawn
    y, before, (other, rows) = rng.integers(3, size=len(X)), pd.concat([X, Q]), shuffled(X, rng)
    model = gk.KNNRegressor(2, weights=weights, **options)
    means = model.fit(X, y * unit).predict(Q) / unit
    assert (y.min() - 1e-9 <= means).all() and (means <= y.max() + 1e-9).all()
    assert_allclose(model.fit(other, y[rows] * unit).predict(Q) / unit, means, atol=1e-9)
    model = gk.KNNClassifier(2, weights=weights, **options)
    labels = model.fit(X, y).predict(Q)
    assert_array_equal(model.classes_[model.predict_proba(Q).argmax(axis=1)], labels)
    assert_allclose(model.explain(Q.reset_index(drop=True))["weight"].groupby("query").sum(), 1)
    assert_array_equal(model.fit(other, y[rows]).predict(Q), labels)
    pd.testing.assert_frame_equal(pd.concat([X, Q]), before)


@given(frames(), SCALED)
def test_the_imputer_fills_every_gap_and_nothing_else(drawn, options):
    X, Q, rng = drawn
    model = gk.KNNImputer(2, **options)
    if X.isna().all().any():
        with pytest.raises(ValueError, match=f"{X.isna().all().idxmax()}' has nothing but gaps"):
            model.fit(X)
        return
    filled = model.fit(X).transform(Q)
    assert filled.notna().all(axis=None) and filled.index.equals(Q.index)
    again = model.fit(shuffled(X, rng)[0]).transform(Q)
    for name, column in filled.items():
        known = Q[name].notna().to_numpy()
        assert column[known].tolist() == Q[name][known].tolist()
        if column.dtype.kind == "f":
            assert_allclose(again[name].to_numpy(float), column.to_numpy(float), atol=1e-9 * X[name].abs().max())
        else:
            assert again[name].tolist() == column.tolist()


@given(frames((3, 9, 70)), SCALED, st.sampled_from(["loo", 3, 0.3, [0.2, 0.6]]), st.sampled_from(["class", "number"]))
def test_every_k_gets_a_score(drawn, options, cv, kind):
    X, _, rng = drawn
    result = gk.choose_k(X, rng.integers(3, size=len(X)), cv=cv, kind=kind, **options)
    assert np.isfinite(result.scores[result.measure]).all() and result.predictions.notna().any(axis=1).all()


@fewer
@given(frames(), st.sampled_from([gk.KNNClassifierCV, gk.KNNRegressorCV]), st.sampled_from([1, 3, 70]), st.booleans())
def test_tuning_copes(drawn, estimator, classes, weighted):
    X, Q, rng = drawn
    y = rng.integers(classes, size=len(X))
    weight = np.append([1, 0.1], rng.choice([0, 0.5, 3], len(X) - 2)) if weighted else None
    model = estimator().fit(X, y, weight)
    predicted = model.predict(Q)
    assert (y.min() - 1e-9 <= predicted).all() and (predicted <= y.max() + 1e-9).all()
    assert model.feature_importances_.shape == (X.shape[1],) and model.feature_importances_.sum() == pytest.approx(1)


@given(st.integers(0, 999), st.sampled_from(["euclidean", "manhattan", "cosine"]), st.sampled_from([None, "minmax"]))
def test_untidy_sparse_rows_predict_as_dense_ones(seed, metric, scale):
    """Unsorted and repeated 64-bit indices, stored zeros and empty rows."""
    rng, scale = np.random.default_rng(seed), None if metric == "cosine" else scale
    indptr = np.append(0, rng.integers(5, size=12).cumsum())
    X = sparse.csr_array((rng.integers(3, size=indptr[-1]), rng.integers(4, size=indptr[-1]), indptr), shape=(12, 4))
    y, before, model = rng.normal(size=12), X.indices.copy(), gk.KNNRegressor(3, metric=metric, scale=scale)
    assert_allclose(model.fit(X, y).predict(X), model.fit(X.toarray(), y).predict(X.toarray()), atol=1e-12)
    assert_array_equal(X.indices, before)
