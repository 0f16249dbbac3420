import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import graphknn as gk
from graphknn.search import Searcher

X, Q = np.random.default_rng(0).normal(size=(2, 40, 3))
LABELS = np.array(["ash", "birch", "cedar"])[np.arange(40) % 3]
DATES = pd.Series(pd.date_range("2020-01-01", periods=40))
NAMES = ["a", "b", "c"]


@pytest.mark.parametrize("form", ["array", "frame"])
@pytest.mark.parametrize(
    ("estimator", "y", "method"),
    [
        (gk.KNNClassifier(), LABELS, "predict"),
        (gk.KNNClassifier(), LABELS, "predict_proba"),
        (gk.KNNClassifier(), np.column_stack([LABELS, LABELS == "ash"]), "predict"),
        (gk.KNNClassifier(), np.column_stack([LABELS, LABELS == "ash"]), "predict_proba"),
        (gk.KNNClassifierCV(), LABELS, "predict"),
        (gk.KNNRegressor(), X[:, 0], "predict"),
        (gk.KNNRegressor(), X[:, :2], "predict"),
        (gk.KNNRegressor(), DATES, "predict"),
        (gk.KNNRegressorCV(), X[:, 0], "predict"),
    ],
)
def test_predictions_are_lazy_and_the_same(estimator, y, method, form):
    apply = getattr(estimator.fit(pd.DataFrame(X, columns=NAMES), y), method)
    frame = dd.from_pandas(pd.DataFrame(Q, columns=NAMES)[NAMES[::-1]], 3)
    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("computed")):
        lazy = apply(da.from_array(Q, ((25, 0, 15), 2)) if form == "array" else frame)
    expected = apply(Q)
    for ours, theirs in zip(lazy, expected, strict=True) if isinstance(expected, list) else [(lazy, expected)]:
        assert (ours.dtype, ours.shape[1:]) == (theirs.dtype, theirs.shape[1:])
        np.testing.assert_array_equal(ours.compute(), theirs)


def test_a_later_fit_does_not_reach_a_lazy_prediction():
    model = gk.KNNRegressor().fit(X, X[:, 0])
    lazy, expected = model.predict(da.from_array(Q, 15)), model.predict(Q)
    model.fit(X, X[:, 1])
    np.testing.assert_array_equal(lazy.compute(), expected)


@pytest.mark.parametrize("model", [gk.KNNRegressor(n_jobs=3, progress=True), gk.KNNImputer(n_jobs=3, progress=True)])
def test_a_block_is_searched_quietly_on_one_thread(model, monkeypatch):
    apply = getattr(model.fit(X, X[:, 0]), "predict", None) or model.transform
    seen, job, gappy = set(), Searcher.job, np.where(Q > 1, np.nan, Q)
    monkeypatch.setattr(Searcher, "job", lambda self: seen.add((self.n_jobs, self.progress)) or job(self))
    apply(da.from_array(gappy, 15)).compute()
    assert seen == {(1, False)}
    apply(gappy)
    assert (3, True) in seen


def test_a_pipeline_stays_lazy():
    frame = pd.DataFrame(np.where(Q > 1, np.nan, Q), columns=NAMES)
    model = make_pipeline(gk.KNNImputer(), gk.KNNClassifier()).fit(frame, LABELS)
    np.testing.assert_array_equal(model.predict(dd.from_pandas(frame, 2)).compute(), model.predict(frame))


def test_a_frame_of_delayed_parts_is_predicted_and_linked():
    frame = pd.DataFrame(Q, columns=NAMES)
    table = dd.from_delayed([dask.delayed(frame.take)(rows) for rows in np.split(np.arange(40), 2)], frame[:0])
    model = gk.KNNRegressor().fit(frame, X[:, 0])
    np.testing.assert_array_equal(model.predict(table).compute(), model.predict(frame))
    assert gk.distributed.knn_edges(table, 2)["target"].to_dask_array().compute().shape == (80,)


def test_the_transformer_gives_sparse_blocks():
    model = gk.KNNGraphTransformer().fit(X)
    assert (model.transform(da.from_array(Q, 15)).compute() != model.transform(Q)).nnz == 0


def test_the_imputer_keeps_the_form():
    gappy = np.where(Q > 1, np.nan, Q).astype(np.float32)
    model = gk.KNNImputer().fit(X)
    lazy = model.transform(da.from_array(gappy, 15))
    assert lazy.dtype == np.float32
    np.testing.assert_array_equal(lazy.compute(), model.transform(gappy))

    frame = pd.DataFrame({"size": gappy[:, 0], "tree": pd.Categorical(LABELS), "rings": pd.array(range(40), "Int64")})
    frame.iloc[3, 1:] = None
    model = gk.KNNImputer().fit(frame)
    lazy = model.transform(dd.from_pandas(frame[frame.columns[::-1]], 3))
    assert lazy.known_divisions
    pd.testing.assert_frame_equal(lazy.compute(), model.transform(frame))


def test_wrong_columns_are_refused_at_the_call():
    model = gk.KNNRegressor().fit(pd.DataFrame(X, columns=NAMES), X[:, 0])
    with pytest.raises(ValueError, match="X has 2 features"):
        model.predict(da.zeros((5, 2)))
    with pytest.raises(ValueError, match="no column 'c'"):
        model.predict(dd.from_pandas(pd.DataFrame(Q[:, :2], columns=NAMES[:2]), 2))
