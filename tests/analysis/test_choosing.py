import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor

from graphknn import KNNClassifier, KNNRegressor, choose_k
from graphknn.search import Searcher
from tests.estimators.oracle import WEIGHTS, grids, predict
from tests.estimators.tables import mixed_table

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3))
Y = X[:, 0] + RNG.normal(size=120) / 2


@pytest.mark.parametrize("kind", ["number", "class"])
@pytest.mark.parametrize("weights", WEIGHTS)
@settings(max_examples=max(settings().max_examples // 3, 1))
@given(
    grids(12),
    grids(12, 1, (0, 1, 2)),
    st.sampled_from(["loo", [0, 1, 2] * 4, [0] * 6 + [1] * 6]),
    st.sets(st.integers(1, 6), min_size=1),
    st.sampled_from([None, 0.7]),
)
def test_masking_equals_deleting(kind, weights, rows, y, cv, ks, bandwidth):
    y, folds = y[:, 0], np.arange(12) if cv == "loo" else np.array(cv)
    result = choose_k(rows, y, ks, cv=cv, kind=kind, weights=weights, bandwidth=bandwidth)
    for k in ks:
        kept = [folds != fold for fold in folds]
        answers = [predict(rows[m], y[m], row, k, kind, weights, bandwidth) for row, m in zip(rows, kept, strict=True)]
        assert_allclose(result.predictions[k], [answer for answer, _ in answers], atol=1e-12)
        if kind == "class":
            votes = pd.DataFrame([votes for _, votes in answers], columns=[0, 1, 2]).fillna(0)
            assert result.scores.loc[k, "brier"] == pytest.approx(
                ((votes - np.eye(3)[y.astype(int)]) ** 2).sum(axis=1).mean()
            )


@pytest.mark.parametrize("cv", [KFold(4), TimeSeriesSplit(5), ShuffleSplit(3, test_size=0.85, random_state=0)], ids=str)
@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed"])
def test_splitters_agree_with_a_grid_search(cv, form):
    search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 4, 15]}, scoring="neg_mean_squared_error", cv=cv)
    table = {"dense": X, "sparse": sparse.csr_array(X), "precomputed": cdist(X, X)}[form]
    result = choose_k(table, Y, [15, 1, 4], cv=cv, metric="precomputed" if form == "precomputed" else "euclidean")
    assert_allclose(result.scores["rmse"] ** 2, -search.fit(X, Y).cv_results_["mean_test_score"])
    assert result.best == search.best_params_["n_neighbors"]


def test_a_held_out_region_gets_neighbours_from_outside_under_the_scale_of_all_rows():
    region = np.digitize(X[:, 0], [-0.5, 0.5])
    result = choose_k(X * [100, 1, 1], Y, [3], cv=pd.Series(region), scale="zscore")
    Z = X / X.std(axis=0)
    expected = [predict(Z[region != r], Y[region != r], z, 3, "number")[0] for z, r in zip(Z, region, strict=True)]
    assert_allclose(result.predictions[3], expected)


def test_all_k_folds_and_fractions_come_from_one_search(monkeypatch):
    calls, reach = [], Searcher.reach
    monkeypatch.setattr(Searcher, "reach", lambda self, points, k: calls.append(points) or reach(self, points, k))
    result = choose_k(X, Y, range(1, 11), cv=[0.1, 0.3, 0.5], repeats=4)
    assert sum(len(X) if points is None else len(points) for points in calls) < 1.05 * len(X)
    assert result.scores.index.names == ["fraction", "k"] and len(result.scores) == 30
    held = result.predictions[0.3, 5].loc[2].dropna()
    assert len(held) == 36
    model = KNNRegressor(5).fit(np.delete(X, held.index, axis=0), np.delete(Y, held.index))
    assert_allclose(held, model.predict(X[held.index]))


def test_a_validation_set():
    (table, y), (other, truth) = mixed_table(80), mixed_table(30, seed=1)
    y, truth = np.where(y > 0, "up", "down"), ["unheard of", *np.where(truth > 0, "up", "down")[1:].tolist()]
    result = choose_k(table, y, [1, 6], validation=(other.set_axis(other.index + 500), truth), metric="gower")
    predicted = KNNClassifier(6, metric="gower").fit(table, y).predict(other)
    assert_array_equal(result.predictions[6].loc[0].loc[500:], predicted)
    assert result.scores.loc[6, "error"] == pytest.approx(np.mean(predicted != truth))


def test_rows_without_a_target_take_no_part():
    known = np.arange(120) % 3 > 0
    pd.testing.assert_frame_equal(choose_k(X, np.where(known, Y, np.nan)).scores, choose_k(X[known], Y[known]).scores)


def test_vectors_and_many_classes():
    both = choose_k(X, np.column_stack([Y, 2 * Y]), [4]).scores["rmse"]
    assert_allclose(both, choose_k(X, Y, [4]).scores["rmse"] * np.sqrt(2.5))
    pairs = np.arange(2000) // 2
    assert choose_k(pairs * 10 + np.arange(2000) % 2, pairs, [1, 2], kind="class").scores["error"].tolist() == [0, 0]


@pytest.mark.parametrize(("y", "expected"), [([0.5, 1.5, 5.5], [3.5, 3, 1]), (["a", "b", "b"], ["b", "a", "a"])])
def test_where_all_weights_are_zero_the_other_rows_decide(y, expected):
    result = choose_k([0, 1, 3], y, [1], weights=np.zeros_like)
    assert result.predictions[1].tolist() == expected and result.scores.loc[1, "reached"] == 0


def test_the_default_range_is_clipped_and_the_seed_matters():
    assert choose_k(X[:10], Y[:10], cv=5).scores.index.tolist() == list(range(1, 9))
    first, again, other = (choose_k(X, Y, cv=3, random_state=seed).scores for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": [5, 120]}, "k=120 .* 119"),
        ({"k": [0, 1]}, r"k=\[0, 1\]"),
        ({"k": [1.5]}, "1.5"),
        ({"cv": "blocks"}, "'blocks'"),
        ({"cv": 5, "validation": (X, Y)}, "cv=5"),
        ({"validation": X}, "not a pair"),
        ({"validation": (X, Y * np.nan)}, "All 120 targets"),
        ({"y": Y[1:]}, "120 rows"),
        ({"y": Y * np.nan}, "there are 0"),
        ({"y": np.arange(120)}, "kind="),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        choose_k(**{"X": X, "y": Y} | options)


def test_pairs_of_positions_count_the_rows_without_a_target():
    rows = np.random.default_rng(0).normal(size=(30, 2))
    y, labels = np.where(np.arange(30) % 7, rows[:, 0], np.nan), np.arange(30) % 3
    pairs = ((np.flatnonzero(labels != fold), np.flatnonzero(labels == fold)) for fold in range(3))
    pd.testing.assert_frame_equal(choose_k(rows, y, cv=pairs).scores, choose_k(rows, y, cv=labels).scores)
    with pytest.raises(ValueError, match="holds out none"):
        choose_k(rows, y, cv=[([1, 2], [0])])
