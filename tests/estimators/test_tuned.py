import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold

from graphknn import KNNClassifier, KNNClassifierCV, KNNRegressor, KNNRegressorCV
from tests.estimators.tables import mixed_table

RNG = np.random.default_rng(0)
X, Q = RNG.normal(size=(400, 8)), RNG.normal(size=(300, 8))


def rmse(model, queries, truth):
    return np.sqrt(np.mean((model.predict(queries) - truth) ** 2))


@pytest.fixture(scope="module")
def slanted():
    """A target that follows one direction, which no column is."""
    return KNNRegressorCV().fit(X, X[:, 0] - X[:, 1] + X[:, 2])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_noise_columns_and_units_do_not_fool_it(form):
    units, y, truth = 10.0 ** np.arange(8), X[:, 0] * X[:, 1] > 0, Q[:, 0] * Q[:, 1] > 0
    model = KNNClassifierCV().fit(form(X * units), y)
    assert 1 - model.score(form(Q * units), truth) < (1 - KNNClassifier(scale="zscore").fit(X, y).score(Q, truth)) / 2
    assert model.feature_importances_[:2].sum() > 0.7 and model.feature_importances_.sum() == pytest.approx(1)


def test_a_matrix_is_learned_where_it_pays(slanted):
    assert slanted.metric_ == "mahalanobis" and slanted.candidates_["learned"][0] == "matrix"
    direction = np.linalg.eigh(slanted.metric_params_["M"])[1][:, -1]
    assert abs(direction[:3] @ [1, -1, 1]) > 0.95 * np.sqrt(3)
    assert slanted.evaluation_.scores.loc[slanted.n_neighbors_, "rmse"] == pytest.approx(slanted.candidates_["rmse"][0])


@pytest.mark.parametrize("metric", ["auto", "manhattan"])
def test_a_plain_estimator_with_the_chosen_parameters_predicts_the_same(metric):
    y = X[:, 0] - X[:, 1]
    model = KNNRegressorCV(metric=metric).fit(X, y)
    chosen = {
        name: getattr(model, f"{name}_") for name in ("n_neighbors", "weights", "scale", "metric", "metric_params")
    }
    assert_allclose(KNNRegressor(**chosen).fit(X, y).predict(Q), model.predict(Q))


def test_a_gap_in_a_mixed_column_is_told_by_the_others():
    twins, queries = (np.column_stack([rows[:, :3], rows[:, 0] + rows[:, 3] / 20]) for rows in (X, Q))
    model = KNNRegressorCV().fit(twins, X[:, 0] - X[:, 1])
    queries[:, 0] = np.nan
    assert model.metric_ == "mahalanobis" and rmse(model, queries, Q[:, 0] - Q[:, 1]) < 0.25


def test_a_real_table_with_an_identifier_and_an_empty_column():
    (table, y), (queries, truth) = mixed_table(400), mixed_table(200, seed=1)
    model = KNNRegressorCV().fit(table.assign(id=[f"row {i}" for i in table.index], notes=None), y)
    shares = pd.Series(model.feature_importances_, model.feature_names_in_)
    assert set(shares.nlargest(2).index) == {"size", "colour"} and shares["id"] == shares["notes"] == 0
    plain = KNNRegressor(scale="zscore").fit(table, y)
    assert rmse(model, queries.assign(id="new", notes="text"), truth) < 0.7 * rmse(plain, queries, truth)
    rows = model.explain(table.assign(id="new", notes=None)[:3])
    assert_allclose(rows["weight"].groupby("query").sum(), 1)


def test_a_held_out_target_reaches_no_metric():
    y, held = X[:, 0] + X[:, 1], np.arange(100)
    other = y.copy()
    other[held] = y[held] + X[held, 5] / 100  # too little to change the choice
    options = {"scale": "zscore", "weights": "distance", "cv": [(np.arange(100, 400), held)]}
    first, second = (KNNRegressorCV(**options).fit(X, target) for target in (y, other))
    assert first.candidates_["learned"][0] != "nothing"
    pd.testing.assert_frame_equal(first.evaluation_.predictions, second.evaluation_.predictions, check_exact=True)


def test_shuffled_labels_score_no_better_than_chance():
    model = KNNClassifierCV().fit(X, RNG.permutation(400) % 2)
    assert model.candidates_["error"].min() > 0.4


def test_the_seed_decides_and_the_threads_do_not():
    rows = RNG.normal(size=(700, 8))
    first, second, third = (
        KNNRegressorCV(scale="rank", random_state=seed, n_jobs=jobs).fit(rows, rows[:, 0]).predict(Q)
        for seed, jobs in [(1, 1), (1, 3), (2, 1)]
    )
    assert_array_equal(first, second)
    assert not np.array_equal(first, third)


@pytest.mark.parametrize(
    "cv", [3, 0.3, KFold(2), np.arange(90) % 3, list(GroupKFold(3).split(X[:90], groups=X[:90, 0]))]
)
def test_options_narrow_the_search(cv):
    model = KNNRegressorCV([2, 7], weights="gaussian", scale="robust", metric="cosine", cv=cv).fit(X[:90], X[:90, 0])
    assert (model.weights_, model.scale_, model.metric_, len(model.candidates_)) == ("gaussian", "robust", "cosine", 1)
    assert model.evaluation_.scores.index.tolist() == [2, 7]


def test_an_output_in_small_units_is_not_given_up():
    units = [1e6, 1e-3, 0]
    model = KNNRegressorCV().fit(X, X[:, :3] * units + 7)
    assert (np.abs(model.predict(Q) - 7 - Q[:, :3] * units).mean(axis=0) <= np.multiply(units, 0.2) + 1e-12).all()
    assert model.evaluation_.scores.loc[model.n_neighbors_, "rmse"] == pytest.approx(model.candidates_["rmse"][0])


def test_several_outputs():
    model = KNNClassifierCV().fit(X, X[:, :2] > 0)
    assert (model.predict(Q) == (Q[:, :2] > 0)).mean() > 0.9
    assert rmse(KNNRegressorCV().fit(X, X[:, :2]), Q, Q[:, :2]) < 0.25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": "loo"}, "'loo'"),
        ({"metric": "gower"}, "'gower'"),
        ({"scale": []}, r"scale=\[\]"),
        ({"scale": "standard"}, "'standard'"),
        ({"weights": ["near"]}, "'near'"),
        ({"n_neighbors": [5, 400]}, "n_neighbors=400"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        KNNRegressorCV(**options).fit(X, X[:, 0])


def test_real_data(data):
    """Frey and Slate's letters: the learned matrix cuts the error of a plain search by a third or more."""
    letters = pd.read_csv(data / "tables" / "letter.csv.gz")
    y, train, test = letters.pop("lettr"), slice(4000), slice(4000, 8000)
    errors = [
        1 - m.fit(letters[train], y[train]).score(letters[test], y[test]) for m in (KNNClassifierCV(), KNNClassifier(1))
    ]
    assert errors[0] < errors[1] / 1.5


def test_levels_that_act_alike_are_learned_to_be_near():
    rng = np.random.default_rng(0)
    codes = rng.integers(6, size=(900, 4))
    table, y = pd.DataFrame(np.array(list("abcdef"))[codes], columns=list("wxyz")), (codes[:, :3] % 2).sum(axis=1)
    model = KNNRegressorCV().fit(table[:600], y[:600])
    assert rmse(model, table[600:], y[600:]) < rmse(KNNRegressor().fit(table[:600], y[:600]), table[600:], y[600:]) / 3
    assert model.metric_columns_[:2] == [("w", "a"), ("w", "b")] and model.feature_importances_.argmin() == 3
    assert abs(model.predict(pd.DataFrame({"w": ["a"], "x": ["a"], "y": ["unseen"], "z": [None]}))[0] - 0.5) <= 0.5


@pytest.mark.parametrize("model", [KNNClassifierCV, KNNRegressorCV])
def test_the_order_of_the_rows_changes_no_prediction(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 5)), columns=list("abcde")).assign(f=rng.choice(list("xyz"), 400))
    y = X["a"] * X["b"] + (X["f"] == "x") + rng.normal(size=400) / 3
    y = y > 0 if model is KNNClassifierCV else y
    X.loc[::9, "c"] = np.nan
    fits = [model().fit(X.iloc[rows], y.iloc[rows]) for rows in (np.arange(300), rng.permutation(300))]
    np.testing.assert_allclose(*(fit.predict(X[300:]).astype(float) for fit in fits), atol=1e-9)
