"""Ordinary slips that must not give a wrong result in silence."""

import datetime
from decimal import Decimal
from fractions import Fraction

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit

import graphknn as gk

PATH, RING = nx.path_graph(4), nx.cycle_graph(60)
RNG = np.random.default_rng(0)
NOISE = RNG.random((60, 3))
TARGETS = {"number": RNG.normal(size=60), "class": RNG.integers(3, size=60) * 5.0}


def labelled_path():
    G = PATH.copy()
    G.nodes[0].update(side="left", age=0.5)
    G.nodes[3].update(side="right", age=3.5)
    return G


@pytest.mark.parametrize("gappy", [False, True])
@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize("form", [np.array, csr_array, pd.DataFrame])
def test_a_copy_of_the_target_is_no_covariate(form, kind, gappy):
    target = np.where(gappy & (np.arange(60) % 7 == 0), np.nan, TARGETS[kind])
    with_copy, without = (
        gk.cross_validate(RING, target, kind=kind, strategy="auto", cv=2, covariates=form(table)).scores
        for table in (np.insert(NOISE, 1, target, axis=1), NOISE)
    )
    assert_allclose(with_copy, without, rtol=1e-4)


def test_a_copy_of_text_is_no_covariate_but_a_fuller_column_is():
    truth = pd.Series(TARGETS["class"]).astype(str)
    gappy = truth.mask(truth.index % 4 == 0)
    copied = gk.impute(RING, gappy.to_dict(), covariates=gappy.astype("category").to_frame("again"))
    assert copied.probabilities.equals(gk.impute(RING, gappy.to_dict()).probabilities)
    assert gk.impute(RING, gappy, covariates=truth.to_frame("register")).values.tolist() == truth.tolist()


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_covariates_by_position_beside_values_in_another_order(form):
    with pytest.warns(UserWarning, match="another order"):
        gk.impute(RING, pd.Series(TARGETS["number"])[::-1], covariates=form(NOISE))


@pytest.mark.parametrize("dtype", [np.int64, np.uint8, "Int64", object])
def test_an_array_lines_up_with_an_edge_list_of_row_numbers(dtype):
    graph = gk.Graph.from_edges(pd.DataFrame({"source": [2, 1, 0], "target": [3, 2, 1]}, dtype=dtype))
    assert graph.nodes.tolist() == [0, 1, 2, 3]
    assert_allclose(gk.impute(graph, [0.5, None, None, 3.5], strategy="propagate").values, [0.5, 1.5, 2.5, 3.5])


@pytest.mark.parametrize("weight", ["wieght", True, len, ["weight"]])
def test_a_weight_that_no_edge_has(weight):
    with pytest.raises(ValueError, match=r"No edge has the attribute .*\['weight'\]"):
        gk.impute(nx.karate_club_graph(), "club", weight=weight)
    assert gk.smooth(PATH, {0: 0.5, 2: 2.5}, weight="weight").values[1] == 1.5


def test_views_of_pairs_are_matched_by_node():
    G = labelled_path()
    for view in G.nodes(data="side"), G.nodes.data("side"), {3: "right", 0: "left"}.items():
        assert gk.impute(G, view, strategy="observed").values.tolist() == ["left", "left", "right", "right"]
    assert gk.smooth(G, G.degree, kind="number").values.tolist() == [2, 1.5, 1.5, 2]
    for records in G.nodes, G.nodes(data=True), dict(G.nodes(data=True)):
        with pytest.raises(ValueError, match="a dict for each node"):
            gk.impute(G, records)


def test_names_in_a_tuple_and_no_covariates():
    estimate = gk.impute(labelled_path(), ("side", "age"), strategy="observed", covariates=[])
    assert list(estimate) == estimate.values.columns.tolist() == ["side", "age"]
    assert "age" in estimate and "height" not in estimate


def test_a_stray_text_does_not_turn_measurements_into_classes():
    values = {0: 1.5, 1: "n/a", 3: 2.5}
    with pytest.raises(ValueError, match="'n/a' in values is not a real number"):
        gk.impute(PATH, values)
    assert gk.impute(PATH, values, kind="class").values[1] == "n/a"
    assert gk.smooth(PATH, {0: Fraction(1, 2), 2: Decimal("2.5"), 3: 1}).values[1] == 1.5


def test_dates_are_numbers():
    days = [datetime.date(1500, 1, day) for day in (1, 3, 5, 7)]
    assert gk.impute(PATH, {0: days[0], 3: days[3]}, strategy="propagate").values.tolist() == days
    assert gk.impute(PATH, {0: days[0]}, strategy="observed").values.isna().tolist() == [False, False, True, True]
    mixed = {0: datetime.date(2020, 1, 1), 2: datetime.datetime(2020, 1, 2, 12)}
    assert gk.smooth(PATH, mixed).values[1] == pd.Timestamp("2020-01-01 18:00")


@pytest.mark.parametrize("dtype", ["datetime64[s]", "timestamp[s][pyarrow]", "timestamp[s, tz=Asia/Tokyo][pyarrow]"])
def test_times_are_rounded_to_their_own_unit(dtype):
    pytest.importorskip("pyarrow")
    times = pd.Series(pd.to_datetime([0, None, None, 10], unit="s")).astype("datetime64[s]").astype(dtype)
    found = gk.impute(PATH, times, strategy="propagate").values
    assert found.dtype == times.dtype
    assert [(time - times[0]).total_seconds() for time in found] == [0, 3, 7, 10]


@pytest.mark.parametrize("evaluate", [gk.cross_validate, gk.missing_curve])
def test_written_estimates_do_not_pass_for_the_truth(evaluate):
    G = labelled_path()
    gk.impute(G, "age").write_to(G)
    with pytest.warns(UserWarning, match="2 values of 'age' are estimates"):
        evaluate(G, "age", strategy="mean")


def test_a_gap_that_the_user_fills_is_no_longer_unreached():
    G = labelled_path()
    G.add_node(4)
    gk.impute(G, "side").write_to(G)
    G.nodes[4]["side"] = "left"
    gk.impute(G, "side").write_to(G)
    assert [G.nodes[node]["side_status"] for node in (0, 1, 4)] == ["observed", "estimated", "observed"]


def test_fixed_splits_count_every_vertex():
    values, fold = np.where(np.arange(60) % 7 == 0, np.nan, TARGETS["number"]), np.arange(60) % 3 - 1
    splitter = PredefinedSplit(fold)
    expected = gk.cross_validate(RING, values, strategy="mean", cv=pd.Series(fold)[fold >= 0]).predictions
    for cv in splitter, splitter.split(), list(splitter.split()):
        found = gk.cross_validate(RING, values, strategy="mean", cv=cv).predictions
        assert found.index.equals(expected.index)
        assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": KFold}, "is a class"),
        ({"cv": GroupKFold(2)}, "Series of fold labels"),
        ({"cv": [([0, 1], [99])]}, "cannot split 60 values.*99"),
        ({"cv": pd.Series([0, 1, 1], [5, 5, 6])}, "5 occurs more than once in cv"),
        ({"covariates": ["age"]}, "only NetworkX graphs"),
        ({"covariates": np.full((60, 2), np.inf)}, "infinite.*covariates"),
        ({"covariates": np.full((60, 2), "a")}, "covariates.*DataFrame"),
    ],
)
def test_errors_name_the_way_out(options, message):
    with pytest.raises(ValueError, match=message):
        gk.cross_validate(gk.Graph.from_networkx(RING), TARGETS["number"], **options)


def test_a_series_of_neighbours_is_ambiguous():
    with pytest.raises(ValueError, match="to_dict"):
        gk.impute(labelled_path(), "side").predict({"new": pd.Series({3: 1.0})})


@pytest.mark.parametrize("form", [dict, pd.Series])
def test_observed_times_keep_their_nanoseconds(form):
    known = {2: pd.Timestamp("2020-01-03 00:00:00.000000007"), 0: pd.Timestamp("2020-01-01 00:00:00.123456789")}
    values = gk.impute(nx.path_graph(3), form(known), strategy="observed").values
    assert [values[2], values[0]] == list(known.values())
    assert values[1].day == 2
