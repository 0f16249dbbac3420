import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn import metrics
from sklearn.model_selection import RepeatedKFold

import graphknn as gk
from graphknn.smoothing import STRATEGIES
from tests.smoothing.oracle import hide, planted, problems

CASES = [(name, kind) for name in STRATEGIES for kind in ("class", "number") if (name, kind) != ("poisson", "number")]


def assert_masking_equals_deleting(graph, values, folds, cv, **options):
    result = gk.cross_validate(graph, values, cv=cv, **options)
    predictions = result.predictions.loc[0, options["strategy"]]
    briers = []
    for fold in folds[values.notna()].unique():
        held = values.index[(folds == fold) & values.notna()]
        estimate = gk.impute(graph, values.drop(held), fallback=True, **options)
        assert_allclose(predictions[held], estimate.values[held], atol=1e-9)
        if options["kind"] == "class":
            gaps = estimate.probabilities.loc[held].sub(pd.get_dummies(values[held], dtype=float), fill_value=0)
            briers += (gaps**2).sum(axis=1).tolist()
    if briers:
        assert result.scores["brier"].iloc[0] == pytest.approx(np.mean(briers), abs=1e-6)


@pytest.mark.parametrize(("strategy", "kind"), CASES)
@settings(max_examples=settings().max_examples // 3)
@given(problems(least=2), st.booleans())
def test_masking_equals_deleting(strategy, kind, problem, with_covariates):
    W, codes, observed = problem
    values, folds = pd.Series(np.where(observed, codes, np.nan)), pd.Series(observed.cumsum() % 2)
    table = np.column_stack([codes % 2, np.arange(len(W))]) + 0.5  # an exact copy would be taken for the target itself
    covariates = table if strategy == "auto" and with_covariates else None
    assert_masking_equals_deleting(
        csr_array(W), values, folds, folds, strategy=strategy, kind=kind, covariates=covariates
    )


@pytest.mark.parametrize("kind", ["class", "number"])
def test_masking_equals_deleting_where_the_blend_is_learned(kind):
    G, groups = planted(300)
    table = pd.DataFrame({"y": hide(groups, 0.3)[0], "x": hide(groups + np.sin(np.arange(300)), 0.1, seed=1)[0]})
    table.loc[0, "y"] = 9  # a class that one fold takes away
    folds = pd.Series(np.arange(300) // 7 % 2)
    assert_masking_equals_deleting(G, table["y"], folds, folds, strategy="auto", kind=kind, covariates=table)


@pytest.mark.parametrize(("strategy", "kind"), CASES[:4])
@pytest.mark.parametrize("sparse", [False, True])
def test_the_short_cut_for_leave_one_out_equals_deleting(strategy, kind, sparse, monkeypatch):
    monkeypatch.setattr("graphknn.smoothing.operator._FEW", -99 if sparse else 2048)
    G, groups = planted(48, groups=4, inside=0.4, degree=2)
    values = pd.Series(groups, dtype=float).where(np.arange(48) < 32)
    assert_masking_equals_deleting(G, values, pd.Series(range(48)), "loo", strategy=strategy, kind=kind)


def test_class_scores_agree_with_scikit_learn():
    G, groups = planted(150, inside=0.7)
    groups = np.minimum(groups, 1)
    result = gk.cross_validate(G, groups, cv=3)
    assert result.scores.index.tolist() == [*STRATEGIES, "baseline"]
    assert result.scores.columns.tolist() == ["error", "balanced_error", "brier", "stderr", "reached"]
    assert result.predictions.index.names == ["repeat", "node"]
    assert result.best == result.scores["error"].idxmin()
    for name, row in result.scores.iterrows():
        predicted = result.predictions.loc[0, name]
        assert row["error"] == pytest.approx(1 - metrics.accuracy_score(groups, predicted))
        assert row["balanced_error"] == pytest.approx(1 - metrics.balanced_accuracy_score(groups, predicted))
        assert row["stderr"] == pytest.approx((predicted != groups).sem())
    assert result.scores.loc["baseline", ["error", "brier"]].tolist() == pytest.approx([1 / 3, 4 / 9])


def test_number_scores_agree_with_scikit_learn():
    G, groups = planted(150, degree=2)
    result = gk.cross_validate(G, groups + 0.5, strategy="observed", cv="loo")
    predicted = result.predictions.loc[0, "observed"]
    expected = [
        f(groups + 0.5, predicted)
        for f in (metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score)
    ]
    assert_allclose(result.scores.loc["observed", ["rmse", "mae", "r2"]], expected)
    support = gk.smooth(G, groups + 0.5).support
    assert result.scores.loc["observed", "reached"] == (support > 0).mean()
    split = result.by_support.loc["observed"]
    assert (split["count"].sum(), split.loc[1, "count"], split.loc[0, "reached"]) == (150, (support == 1).sum(), 0)
    assert split.loc[2, "mae"] == pytest.approx((predicted - groups - 0.5)[support == 2].abs().mean())


def test_repeats_do_not_shrink_the_standard_error():
    G, groups = planted(150, inside=0.6)
    once, often = (gk.cross_validate(G, groups, strategy="mean", kind="class", repeats=r) for r in (1, 9))
    assert often.predictions.shape == (9 * 150, 2)
    assert often.scores.loc["mean", "stderr"] > 0.7 * once.scores.loc["mean", "stderr"]
    split = gk.cross_validate(G, groups, strategy="mean", kind="class", cv=RepeatedKFold(n_repeats=2, random_state=0))
    assert split.predictions.index.is_unique and len(split.predictions) == 300


@pytest.mark.parametrize("kind", ["class", "number"])
def test_shuffled_labels_do_not_beat_the_baseline(kind):
    G, groups = planted(600)
    result = gk.cross_validate(G, np.random.default_rng(0).permutation(groups), kind=kind, cv=4)
    errors = result.scores[result.measure]
    assert (errors > errors["baseline"] - 2.5 * result.scores["stderr"]).all()


def test_missing_curve_rises():
    G, groups = planted(600, degree=4)
    result = gk.missing_curve(G, groups, (0.1, 0.9), strategy=["observed", "diffuse"], kind="class")
    errors = result.scores["error"]
    assert errors.index.names == ["fraction", "strategy"]
    assert errors[0.1, "observed"] < errors[0.9, "diffuse"] < errors[0.9, "observed"]
    assert result.best == "diffuse"
    assert result.predictions[0.1, "diffuse"].count() == 3 * 60
    assert result.by_support.index.names == ["fraction", "strategy", "support"]


def test_the_global_random_state_is_left_alone():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    gk.cross_validate(nx.karate_club_graph(), "club", random_state=None, cv=2)
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "cv=1"),
        ({"cv": 1.5}, "cv=1.5"),
        ({"cv": "all"}, "'all'"),
        ({"cv": None}, "cv=None"),
        ({"cv": [0] * 34}, "masks all"),
        ({"cv": "like_missing"}, "there are none"),
        ({"repeats": 0}, "repeats=0"),
        ({"strategy": []}, r"strategy=\[\]"),
        ({"strategy": "mean", "covariates": np.eye(34)}, "cannot use covariates"),
    ],
)
def test_errors_name_the_value(options, message):
    with pytest.raises(ValueError, match=message):
        gk.cross_validate(nx.karate_club_graph(), "club", **options)
