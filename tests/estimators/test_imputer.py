import datetime as dt
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import impute
from sklearn.datasets import load_breast_cancer
from sklearn.utils.estimator_checks import check_set_output_transform_pandas

from graphknn import KNNImputer
from tests.estimators.oracle import grids, row_weights
from tests.estimators.tables import mixed_table

NAN = np.nan


def with_gaps(X, share=0.1):
    return np.where(np.random.default_rng(0).random(X.shape) < share, NAN, X)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_on_complete_reference_rows_we_agree_with_scikit_learn(weights):
    X, Q = np.split(np.random.default_rng(0).normal(size=(150, 5)), [100])
    ours, theirs = KNNImputer(4, weights=weights, scale=None), impute.KNNImputer(n_neighbors=4, weights=weights)
    assert_allclose(ours.fit(X).transform(with_gaps(Q)), theirs.fit(X).transform(with_gaps(Q)))


@given(grids(9, 3, (0, 1, 2, 5, NAN)), st.integers(1, 9))
def test_against_the_oracle(X, k):
    X[0] = np.nan_to_num(X[0])
    filled = KNNImputer(k, metric="manhattan", scale=None).fit_transform(X)
    for row, column in np.argwhere(np.isnan(X)):
        differences = np.abs(X - X[row])[:, X[row] == X[row]]
        distances = np.where(differences == differences, differences, np.nanmean(differences, axis=0)).sum(axis=1)
        donors = X[:, column] == X[:, column]
        expected = row_weights(distances[donors], min(k, donors.sum())) @ X[donors, column]
        assert filled[row, column] == pytest.approx(expected)
    assert_allclose(filled[X == X], X[X == X], rtol=0)


@pytest.mark.parametrize("options", [{}, {"scale": None}, {"metric": "manhattan"}, {"scale": "rank"}])
def test_a_row_with_no_column_in_common_is_no_twin(options):
    model = KNNImputer(2, **options).fit([[1, 10], [3, 20], [500, 30], [NAN, 90]])
    assert_allclose(model.transform([[2, NAN]]), [[2, 15]])


def test_less_error_than_scikit_learn():
    X = load_breast_cancer().data
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    ours, theirs = (np.linalg.norm(m.fit_transform(with_gaps(X)) - X) for m in (KNNImputer(5), impute.KNNImputer()))
    assert ours < theirs


def test_a_long_table_needs_no_gaps_by_rows_array():
    X = np.arange(50_001.0)[:, None] * [1, 2]
    gappy = X.copy()
    gappy[1::2, 1] = NAN
    KNNImputer(2).fit_transform(gappy)  # compile before measuring
    tracemalloc.start()
    filled = KNNImputer(2).fit_transform(gappy)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(filled, X)
    assert peak < 1e8


DAYS = [dt.datetime(2020, 1, day) for day in (1, 3, 2)]


@pytest.mark.parametrize(
    ("cells", "dtype", "result"),
    [
        *[([1, 2, 1.5], t, t) for t in ("float32", "Float32", "double[pyarrow]", object)],
        ([1, 2, 1.5], "Int64", "Float64"),
        ([1, 2, 1.5], "int8[pyarrow]", "double[pyarrow]"),
        *[(["b", "a", "a"], t, t) for t in (object, "string", "category", pd.ArrowDtype(pa.string()))],
        ([8, 7, 7], "category", "category"),
        *[([True, False, False], t, t) for t in (object, "boolean", "bool[pyarrow]")],
        *[(DAYS, t, t) for t in (object, "M8[s]", "datetime64[ns, Asia/Tokyo]", "timestamp[s][pyarrow]", "period[D]")],
        *[([day.date() for day in DAYS], t, t) for t in (object, "date32[pyarrow]")],
        *[([day - DAYS[0] for day in DAYS], t, t) for t in ("m8[ms]", "duration[us][pyarrow]")],
    ],
    ids=str,
)
def test_every_dtype_comes_back(cells, dtype, result):
    index = pd.Index(["p", "q", "q"])
    table = pd.DataFrame({"x": [0, 2, 1], "y": pd.Series([*cells[:2], None], index, dtype)}, index)
    model = KNNImputer(2)
    pd.testing.assert_frame_equal(model.fit_transform(table), table.assign(y=pd.Series(cells, index, result)))
    alone = model.transform(pd.DataFrame({"y": [None], "x": [1]}))
    assert alone.iloc[0].tolist() == [1, pd.Series(cells, dtype=result).iloc[2]]


def test_a_category_that_the_query_has_not_met_is_added():
    model = KNNImputer(1).fit(pd.DataFrame({"x": [0, 9], "y": ["a", "b"]}))
    filled = model.transform(pd.DataFrame({"x": [0, 9], "y": pd.Categorical([None, "new"])}))
    assert filled["y"].tolist() == ["a", "new"] and filled["y"].dtype == "category"


def test_lists_and_set_output():
    check_set_output_transform_pandas("KNNImputer", KNNImputer())
    assert KNNImputer(1).fit_transform([[0, "a"], [1, None], [9, "b"]]).tolist() == [[0, "a"], [1, "a"], [9, "b"]]
    frame = KNNImputer().set_output(transform="pandas").fit_transform(np.array([[1, NAN], [NAN, NAN], [3, 4]]))
    assert frame.to_dict("list") == {"x0": [1, 2, 3], "x1": [4, 4, 4]}


def test_shuffling_rows_or_columns_changes_nothing():
    table = mixed_table(200)[0]
    shuffled = KNNImputer().fit_transform(table.sample(frac=1, random_state=0).iloc[:, ::-1])
    pd.testing.assert_frame_equal(shuffled.loc[table.index, table.columns], KNNImputer().fit_transform(table))


def test_columns_that_cannot_be_filled_are_named():
    with pytest.raises(ValueError, match="'notes' has nothing but gaps"):
        KNNImputer().fit(pd.DataFrame({"x": [1, 2], "notes": None}))
    with pytest.raises(ValueError, match="'extra' was not there"):
        KNNImputer().fit(pd.DataFrame({"x": [1, 2]})).transform(pd.DataFrame({"x": [1], "extra": [2]}))


def test_metrics_are_those_that_allow_gaps():
    rows = [[1, 10], [3, 20], [500, 30], [2, NAN]]
    for metric in ("gower", "nan_euclidean"):
        assert KNNImputer(2, metric=metric).fit_transform(rows)[3, 1] == 15
    with pytest.raises(ValueError, match="'cosine' has no cost for a gap; use"):
        KNNImputer(metric="cosine").fit(rows)


def test_rows_with_a_single_cell_are_no_ones_twins_in_many_dimensions():
    X = np.random.default_rng(0).normal(size=(400, 30))
    X[:, 0], X[:50, 0], X[:50, 1:], X[-100:, 0] = 0, 1, NAN, NAN
    assert KNNImputer().fit_transform(X)[-100:, 0].mean() < 0.01
