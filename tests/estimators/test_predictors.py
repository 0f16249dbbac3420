import itertools
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import neighbors
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from graphknn import KNNClassifier, KNNGraphTransformer, KNNRegressor
from tests.estimators.oracle import WEIGHTS, grids, predict
from tests.estimators.tables import mixed_table

RNG = np.random.default_rng(0)
X, Q = RNG.normal(size=(200, 4)), RNG.normal(size=(50, 4))
LABELS, NUMBERS = RNG.integers(2, size=(200, 2)), RNG.normal(size=(200, 2))


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: 1 / (1 + d)])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("outputs", [0, slice(None)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_without_ties_we_agree_with_scikit_learn(weights, metric, outputs, form):
    options = {"weights": weights, "metric": metric}
    ours, theirs = (
        model(7, **options).fit(form(X), LABELS[:, outputs])
        for model in (KNNClassifier, neighbors.KNeighborsClassifier)
    )
    assert_array_equal(ours.predict(form(Q)), theirs.predict(form(Q)))
    assert_allclose(ours.predict_proba(form(Q)), theirs.predict_proba(form(Q)))
    ours, theirs = (
        model(7, **options).fit(form(X), NUMBERS[:, outputs]) for model in (KNNRegressor, neighbors.KNeighborsRegressor)
    )
    assert_allclose(ours.predict(form(Q)), theirs.predict(form(Q)))


@pytest.mark.parametrize("queries", [Q, None], ids=["queries", "itself"])
def test_neighbours_agree_with_scikit_learn(queries):
    ours, theirs = KNNRegressor().fit(X, NUMBERS), neighbors.KNeighborsRegressor().fit(X, NUMBERS)
    assert_allclose(ours.kneighbors(queries, 3), theirs.kneighbors(queries, 3))
    assert_array_equal(ours.kneighbors(queries, return_distance=False), theirs.kneighbors(queries)[1])
    for mode in ("connectivity", "distance"):
        assert_allclose(*(model.kneighbors_graph(queries, mode=mode).toarray() for model in (ours, theirs)))


@pytest.mark.parametrize("weights", WEIGHTS)
@given(grids(9), grids(9, 1, (0, 1, 2)), grids(4), st.integers(1, 9), st.sampled_from([None, 0.7]))
def test_ties_and_duplicates_against_the_oracle(weights, rows, y, queries, k, bandwidth):
    y, options = y[:, 0], {"weights": weights, "bandwidth": bandwidth}
    means = [predict(rows, y, query, k, "number", **options)[0] for query in queries]
    assert_allclose(KNNRegressor(k, **options).fit(rows, y).predict(queries), means, atol=1e-12)
    winners, votes = zip(*(predict(rows, y, query, k, "class", **options) for query in queries), strict=True)
    model = KNNClassifier(k, **options).fit(rows, y)
    assert_array_equal(model.predict(queries), winners)
    assert_allclose(model.predict_proba(queries), pd.DataFrame(votes)[model.classes_], atol=1e-12)
    assert_array_equal(model.classes_[model.predict_proba(queries).argmax(axis=1)], winners)


def test_one_neighbour_errs_within_the_bounds_of_cover_and_hart():
    """Cover and Hart (1967), "Nearest neighbor pattern classification": ε ≤ R ≤ 2ε(1 − ε)."""
    rng = np.random.default_rng(1)
    y = rng.integers(2, size=12_000)
    x = (rng.normal(size=len(y)) + 2 * y)[:, None]
    bayes = stats.norm.cdf(-1)
    assert bayes < 1 - KNNClassifier(1).fit(x[:6000], y[:6000]).score(x[6000:], y[6000:]) < 2 * bayes * (1 - bayes)


@pytest.mark.parametrize("rows", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("step", [1, -1])
def test_a_tie_at_the_last_place_is_shared(rows, step):
    points, y = np.array([[1, 0], [0, 2], [2, 0]])[list(rows), ::step], np.array([0, 10, 30])[list(rows)]
    assert KNNRegressor(2).fit(points, y).predict([[0, 0]]) == pytest.approx([10])


@pytest.mark.parametrize(("x", "y", "winner"), [([1, -2], "ba", "b"), ([1, -1, 9], "bab", "b"), ([1, -1], "ba", "a")])
def test_a_tied_vote_goes_to_the_nearest_then_the_commonest_then_the_first(x, y, winner):
    model = KNNClassifier(2).fit(x, list(y))
    assert model.predict([0]) == [winner] == model.classes_[model.predict_proba([0]).argmax(axis=1)]


def test_weights_never_all_underflow():
    options = {"n_neighbors": 2, "weights": "gaussian", "bandwidth": 1}
    assert_allclose(KNNRegressor(**options).fit([-1000, 1000.001], [0, 10]).predict([0]), 2.6894, atol=1e-4)
    model = KNNClassifier(**options).fit([-1000, 1000.001], [0, 10])
    assert_allclose(model.predict_proba([0]), [[0.7311, 0.2689]], atol=1e-4)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "minkowski", "mahalanobis", "gower"])
@pytest.mark.parametrize("y", [["low", "high"], ["x", 7], [False, True], pd.Series([(1, 2), (3, 4)])], ids=str)
def test_labels_come_back_as_they_went_in(metric, y):
    (label,) = KNNClassifier(1, metric=metric).fit([0, 5], y).predict([4]).tolist()
    assert label == y[1] and type(label) is type(y[1])


def test_dates_can_be_predicted():
    y = pd.to_datetime(["2020-01-01", "2020-01-03"])
    assert KNNRegressor(2).fit([0, 2], y).predict([1]) == np.datetime64("2020-01-02")


def test_columns_are_matched_by_name():
    model = KNNRegressor(1).fit(pd.DataFrame({"a": [0, 9], "b": [9, 0]}), [1, 2])
    assert model.predict(pd.DataFrame({"b": [8], "a": [1]})) == [1]


def test_a_gap_costs_its_expected_difference():
    model = KNNRegressor(1).fit([[0, 1000], [50, np.nan], [100, 1002]], [1, 2, 3])
    assert model.predict([[49, 1001], [np.nan, 1002]]).tolist() == [2, 3]


@pytest.mark.parametrize("options", [{"metric": "gower"}, *({"scale": s} for s in ("zscore", "robust", "rank"))])
def test_shuffling_rows_or_columns_changes_nothing(options):
    table, y = mixed_table(150)
    shuffled = table.sample(frac=1, random_state=0).iloc[:, ::-1]
    queries = mixed_table(60, seed=1)[0]
    first, second = (KNNClassifier(4, **options).fit(t, (y > 0)[t.index]).predict(queries) for t in (table, shuffled))
    assert_array_equal(first, second)
    assert_allclose(*(KNNRegressor(4, **options).fit(t, y[t.index]).predict(queries) for t in (table, shuffled)))


def test_identifiers_and_empty_columns_change_no_neighbour():
    table, y = mixed_table(100)
    queries = mixed_table(30, seed=1)[0]
    expected = KNNRegressor(scale="zscore").fit(table, y).predict(queries)
    model = KNNRegressor(scale="zscore").fit(table.assign(id=[f"row {i}" for i in table.index], notes=None), y)
    assert_allclose(model.predict(queries.assign(id="new", notes="some text")), expected)


@pytest.mark.parametrize("model", [KNNClassifier, KNNRegressor])
@given(grids(7), grids(7, 2, (0, 1, 2, 3)), st.integers(1, 4))
def test_whole_weights_are_copies(model, rows, columns, k):
    y, weight = columns[:, 0], columns[:, 1].astype(int) + np.array([4, 0, 0, 0, 0, 0, 0])
    copied = model(k).fit(rows.repeat(weight, axis=0), y.repeat(weight))
    assert_allclose(model(k, copies=True).fit(rows, y, weight).predict(rows + 0.5), copied.predict(rows + 0.5))


def test_light_rows_are_whole_neighbours_with_a_lighter_vote():
    assert KNNRegressor(2).fit([1, 2, 3, 4], [0, 99, 8, 50], [0.1, 0, 0.3, 0.2]).predict([0]) == pytest.approx([6])


def test_explain_lists_the_rows_behind_each_prediction():
    table = pd.DataFrame({"x": [0, 1, 1, 5]}, index=list("abcd"))
    model = KNNRegressor(2).fit(table, [10, 20, 40, 0], sample_weight=[1, 0.25, 0.75, 1])
    queries = pd.DataFrame({"x": [0.0, 5]}, index=["p", "q"])
    rows = model.explain(queries)
    assert rows.loc["p"].index.tolist() == ["a", "c", "b"]
    assert_allclose(rows.loc["p"], [[0, 2 / 3, 10], [1, 1 / 4, 40], [1, 1 / 12, 20]])
    assert_allclose((rows["weight"] * rows["value"]).groupby("query").sum(), model.predict(queries))
    assert list(KNNClassifier().fit(X, pd.DataFrame(LABELS, columns=["u", "v"])).explain(Q))[2:] == [
        "value_u",
        "value_v",
    ]


def test_memory_follows_the_edges_not_the_classes():
    x = np.arange(100_000.0)[:, None]
    model = KNNClassifier(1).fit(x, np.arange(100_000))
    model.predict(x + 0.25)  # compile before measuring
    tracemalloc.start()
    labels = model.predict(x + 0.25)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(labels, x[:, 0])
    assert peak < 1e8


def test_a_block_of_identical_rows_is_one_source():
    rows = np.zeros((100_000, 2))
    assert_allclose(KNNRegressor().fit(rows, np.arange(100_000)).predict(rows), 49_999.5)
    rows[-1] = 1
    labels = KNNClassifier(1).fit(rows, np.arange(100_000)).predict(rows)
    assert not labels[:-1].any() and labels[-1] == 99_999


def test_pipelines_searches_and_pickles():
    pipeline = make_pipeline(KNNGraphTransformer(n_neighbors=7), KNNRegressor(metric="precomputed"))
    assert_allclose(pipeline.fit(X, NUMBERS).predict(Q), KNNRegressor().fit(X, NUMBERS).predict(Q))
    table, y = mixed_table(80)
    search = GridSearchCV(KNNRegressor(scale="zscore"), {"n_neighbors": [3, 60]}).fit(table, y)
    assert search.best_params_ == {"n_neighbors": 3}
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(table), search.predict(table))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KNNClassifier(0).fit(X, LABELS), "n_neighbors=0"),
        (lambda: KNNClassifier(201).fit(X, LABELS).predict(Q), "n_neighbors=201 .* 200"),
        (lambda: KNNClassifier(200).fit(X, LABELS).kneighbors(), "n_neighbors=200 .* 199"),
        (lambda: KNNClassifier(weights="near").fit(X, LABELS), "'near'"),
        (lambda: KNNClassifier().fit(X, X[:, 0]), "continuous"),
        (lambda: KNNClassifier().fit(X, LABELS[1:]), r"\(199, 2\)"),
        (lambda: KNNClassifier().fit([1, 2], pd.Series(["a", None], name="kind")), "row 1 of column 'kind'"),
        (lambda: KNNRegressor().fit([1, 2], ["a", "b"]), "'a'"),
        (lambda: KNNRegressor().fit([1, 2], [1, 2], [1, -3]), r"sample_weight\[1\] is -3"),
        (lambda: KNNRegressor(1, weights=np.zeros_like).fit([1, 2], [1, 2]).predict([1]), "weight 0"),
        (lambda: KNNRegressor().fit(*mixed_table(9)), "scale"),
        (lambda: KNNRegressor().fit(X, NUMBERS).kneighbors_graph(mode="edges"), "'edges'"),
        (lambda: KNNRegressor().explain(Q), "not fitted"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
