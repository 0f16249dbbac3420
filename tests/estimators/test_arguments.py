"""Weights, targets, fold labels and rows, in the forms that users pass them."""

import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import accuracy_score, r2_score

import graphknn as gk

RNG = np.random.default_rng(0)
X, Q = RNG.normal(size=(2, 90, 3))
Y, GROUPS = X[:, 0] + RNG.normal(size=90) / 4, np.arange(90) // 30
FRAME = pd.DataFrame(X, columns=list("abc"))
SURVEY = RNG.integers(10_000, 900_000, size=90)


@pytest.mark.parametrize("weight", [SURVEY, SURVEY / SURVEY.mean(), SURVEY * 1e-300, SURVEY * 1e302, [1, *SURVEY[1:]]])
def test_weights_that_are_no_counts_weigh_the_votes_of_k_rows(weight):
    near, shares = cdist(Q, X).argsort(axis=1)[:, :5], np.divide(weight, np.max(weight))
    assert_allclose(gk.KNNRegressor().fit(X, Y, weight).predict(Q), np.average(Y[near], 1, shares[near]))


def test_the_unit_of_the_weights_does_not_reach_the_tuning():
    first, second = (gk.KNNClassifierCV().fit(X, Y > 0, SURVEY / unit) for unit in (1, 2**30))
    assert_array_equal(first.predict_proba(Q), second.predict_proba(Q))


@pytest.mark.parametrize(
    ("weight", "copies", "mean"),
    [([3, 1, 1], "auto", 10), ([3, 1, 1], False, 12.5), ([30, 10, 10], "auto", 12.5), ([30, 10, 10], True, 10)],
)
def test_counts_are_told_from_other_weights(weight, copies, mean):
    assert gk.KNNRegressor(2, copies=copies).fit([1, 2, 9], [10, 20, 90], weight).predict([0]) == pytest.approx([mean])


@pytest.mark.parametrize(
    "labels",
    [
        pd.cut(GROUPS, 3),
        pd.Categorical(GROUPS / 2),
        pd.to_datetime(GROUPS, unit="D", utc=True),
        [(7, "x", "y")[group] for group in GROUPS],
        pd.Series([(group, 1) for group in GROUPS]),
        pd.DataFrame({"text": GROUPS.astype(str), "code": GROUPS}),
    ],
    ids=["intervals", "fractions", "dates", "mixed", "tuples", "two outputs"],
)
def test_any_labels_that_can_be_fitted_can_be_scored(labels):
    expected = accuracy_score(GROUPS, gk.KNNClassifier(1).fit(X, GROUPS).predict(Q), sample_weight=SURVEY)
    assert gk.KNNClassifier(1).fit(X, labels).score(Q, labels, SURVEY) == pytest.approx(expected)


def test_scores_of_several_outputs_and_of_dates():
    for model, y, measure in [(gk.KNNClassifier(), X > 0, accuracy_score), (gk.KNNRegressor(), X**3, r2_score)]:
        assert model.fit(X, y).score(X, y) == pytest.approx(measure(y, model.predict(X)))
    days = pd.to_datetime(GROUPS, unit="D", utc=True)
    assert gk.KNNRegressor().fit(X, days).score(X, days) == pytest.approx(model.fit(X, GROUPS).score(X, GROUPS))


def test_dask_frames_keep_their_column_names_and_can_be_scored():
    dd = pytest.importorskip("dask.dataframe")
    lazy, target = dd.from_pandas(FRAME.iloc[:, ::-1], 2), dd.from_pandas(pd.Series(Y), 3)
    model = gk.KNNRegressor().fit(FRAME, Y)
    assert model.score(lazy, target) == pytest.approx(model.score(FRAME, Y))
    assert gk.KNNClassifier(1).fit(FRAME, Y > 0).score(lazy, target > 0) == 1
    assert_allclose(model.kneighbors(lazy), model.kneighbors(FRAME))
    pd.testing.assert_frame_equal(model.explain(lazy), model.explain(FRAME))
    assert_allclose(gk.KNNRegressor().fit(lazy, target).predict(FRAME), model.predict(FRAME))
    assert_allclose(gk.choose_k(lazy, target).scores, gk.choose_k(FRAME, Y).scores)


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_dict("records")[0],
        lambda frame: list(frame.itertuples()),
        lambda frame: [frame.iloc[0]],
    ],
    ids=["dicts", "one dict", "named tuples", "series"],
)
def test_rows_that_name_their_cells_are_matched_by_name(form):
    model = gk.KNNRegressor().fit(FRAME, Y)
    assert_array_equal(model.predict(form(FRAME.iloc[:1, ::-1])), model.predict(FRAME[:1]))


def test_fold_labels_go_by_position_unless_the_rows_have_an_index():
    labels = pd.Series(GROUPS, RNG.permutation(90))
    for scores in (
        lambda X, y, cv: gk.choose_k(X, y, cv=cv).scores,
        lambda X, y, cv: gk.KNNRegressorCV(cv=cv, learn_metric=False).fit(X, y).evaluation_.scores,
    ):
        expected = scores(X, Y, GROUPS)
        assert_allclose(scores(X, Y, labels), expected)
        assert_allclose(scores(X, pd.Series(Y, labels.index), labels.sort_index()), expected)
        assert_allclose(scores(FRAME.set_axis(labels.index), Y, labels.sort_index()), expected)


def test_choose_k_takes_a_table_of_one_target():
    y = pd.DataFrame({"side": np.where(Y > 0, "up", "down")})
    pd.testing.assert_frame_equal(gk.choose_k(X, y).scores, gk.choose_k(X, y["side"]).scores)


@pytest.mark.parametrize(
    ("cells", "reader"),
    [
        (Y.astype(str), "to_numeric"),
        (["?", *map(str, range(89))], "to_numeric"),
        (pd.date_range("2020", periods=90).astype(str), "to_datetime"),
    ],
)
def test_quantities_that_were_read_as_text_draw_a_warning(cells, reader):
    with pytest.warns(UserWarning, match=f"'z' .*{reader}"):
        gk.KNNRegressor(scale="zscore").fit(FRAME.assign(z=cells), Y)
    with warnings.catch_warnings(action="error"):
        gk.KNNRegressor(scale="zscore").fit(FRAME.assign(z=pd.Categorical(cells), zip=SURVEY.astype(str)), Y)


@pytest.mark.parametrize(
    "cells",
    [
        pd.array([2**60 + 1, None, 2**63 - 1], "Int64"),
        pd.array([2**60 + 1, None, 2**63 - 1], "int64[pyarrow]"),
        pd.Series([Decimal("0.1"), None, Decimal("0.3")]),
    ],
)
def test_the_imputer_keeps_cells_that_a_float_cannot_hold(cells):
    filled = gk.KNNImputer(1).fit_transform(pd.DataFrame({"x": [0, 4, 5], "z": cells}))["z"].tolist()
    assert filled[::2] == [cells[0], cells[2]] and float(filled[1]) == pytest.approx(float(cells[2]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gk.KNNRegressor(copies="yes").fit(X, Y), "copies='yes'"),
        (lambda: gk.KNNRegressor(copies=True).fit(X, Y, SURVEY * 1e300), "copies=False"),
        (lambda: gk.KNNRegressor().fit(X, Y, "a"), "sample_weight='a'"),
        (lambda: gk.KNNRegressor().fit(FRAME, "a"), "y='a' is a name"),
        (lambda: gk.KNNRegressor().fit(X, Y.astype(str)), "use a classifier"),
        (lambda: gk.KNNRegressor().fit(X, Y).predict(None), "choose_k"),
        (lambda: gk.KNNRegressor().fit(X, Y).score(X, X), "3 column"),
        (lambda: gk.KNNClassifier().fit(X, GROUPS).score(X, GROUPS.astype(str)), "'0', but held 0"),
        (lambda: gk.KNNRegressorCV(metric="cosine").fit(FRAME.assign(z="a"), Y), "'z' holds categories"),
        (lambda: gk.KNNImputer().fit(FRAME).transform(FRAME.assign(z=1).to_dict("list")), "'z' was not there"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
