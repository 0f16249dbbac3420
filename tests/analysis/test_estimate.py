import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import graphknn as gk
from graphknn.smoothing import STRATEGIES
from tests.smoothing.oracle import hide, planted

FOR_NUMBERS = [name for name in STRATEGIES if name != "poisson"]


@pytest.mark.parametrize("form", ["graphml", "gexf"])
def test_write_to_fills_gaps_with_plain_values_that_read_back(form, tmp_path):
    G = nx.path_graph(4)
    G.add_node(4, age=None, team=np.nan, paid=pd.NA)
    nx.set_node_attributes(G, {0: {"age": 30, "team": "a", "paid": True}, 3: {"age": 32, "team": "b", "paid": False}})
    G.nodes[1]["age"] = np.nan
    estimate = gk.impute(G, ["age", "team", "paid"], strategy="propagate", kind={"age": "number"})
    assert "team" not in G.nodes[1]
    G.nodes[2]["team"] = "typed in since"
    estimate.write_to(G)
    getattr(nx, f"write_{form}")(G, tmp_path / "g")
    for each in G, getattr(nx, f"read_{form}")(tmp_path / "g", node_type=int):
        assert [(type(v), v) for v in map(each.nodes[1].get, ["age", "team", "paid"])] == [
            (int, 31),
            (str, "a"),
            (bool, True),
        ]
        assert [each.nodes[i]["team_status"] for i in range(5)] == [
            "observed",
            "estimated",
            "observed",
            "observed",
            "unreached",
        ]
        assert each.nodes[2]["team"] == "typed in since"
        assert not {"age", "team", "paid"} & set(each.nodes[4])


def test_write_to_writes_all_or_nothing():
    other = nx.path_graph(2)
    with pytest.raises(ValueError, match="2 is not a node"):
        gk.impute(nx.path_graph(3), {0: "a"}).write_to(other)
    assert other.nodes[1] == {}


@pytest.mark.parametrize("strategy", FOR_NUMBERS[:-1])
def test_explain_adds_up_to_the_estimate(strategy):
    G = nx.Graph([("v", "a", {"w": 1}), ("v", "b", {"w": 3}), ("v", "c", {"w": 2}), ("c", "d", {"w": 1})])
    estimate = gk.impute(G, {"a": 0.5, "b": 8.5, "d": 20.0}, strategy=strategy, weight="w")
    table = estimate.explain("v")
    assert table.columns.tolist() == ["value", "weight", "status"]
    assert (table.index[0], table.loc["c", "status"]) == ("b", "estimated")
    assert table["weight"].is_monotonic_decreasing
    assert (table["value"] * table["weight"]).sum() == pytest.approx(estimate.values["v"])
    with pytest.raises(ValueError, match="'z'"):
        estimate.explain("z")


@pytest.mark.parametrize("strategy", FOR_NUMBERS[:-1])
@pytest.mark.parametrize("kind", ["class", "number"])
def test_predict_equals_adding_a_vertex_that_nobody_listens_to(strategy, kind):
    G, groups = planted(60, degree=3)
    values = pd.Series(hide(groups, 0.7)[0])
    new = gk.impute(G, values, strategy=strategy, kind=kind).predict({"new": {1: 2, 5: 1, 9: 1}, "alone": []})
    bigger = G.to_directed()
    bigger.add_weighted_edges_from([("new", 1, 2), ("new", 5, 1), ("new", 9, 1)])
    bigger.add_node("alone")
    expected = gk.impute(bigger, values, strategy=strategy, kind=kind, weight="weight").to_frame().iloc[-2:]
    pd.testing.assert_frame_equal(new.to_frame(), expected, check_index_type=False)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_newcomers_join_their_neighbours_class(strategy):
    G, groups = planted(300)
    values = hide(groups, 0.5)[0]
    estimate = pickle.loads(pickle.dumps(gk.impute(G, values, strategy=strategy, kind="class")))
    newcomers = {f"n{group}": np.flatnonzero(values == group)[:5].tolist() for group in range(3)}
    new = estimate.predict(newcomers | {"alone": []})
    assert new.values.dropna().to_dict() == {"n0": 0, "n1": 1, "n2": 2}
    assert new.support.tolist() == [5, 5, 5, 0]
    assert new.explain("n1")["value"].tolist() == [1] * 5
    assert_allclose(
        estimate.predict({"n1": newcomers["n1"]}).probabilities.loc["n1"], new.probabilities.loc["n1"], atol=1e-6
    )
    assert estimate.predict({}).values.empty
    with pytest.raises(ValueError, match="'nobody'"):
        estimate.predict({"new": ["nobody"]})


@pytest.mark.parametrize("strategy", FOR_NUMBERS)
def test_intervals_cover_and_widen_where_evidence_is_thin(strategy):
    G, groups = planted(3000, inside=0.97)
    truth = groups + np.random.default_rng(1).normal(0, 0.2, 3000)
    values, hidden = hide(truth, 0.6)
    estimate = gk.impute(G, values, strategy=strategy, fallback=True)
    lower, upper = estimate.interval(0.9).to_numpy().T
    assert 0.87 < ((lower <= truth) & (truth <= upper))[hidden].mean() < 0.93
    assert (lower[~hidden] == truth[~hidden]).all() and (upper[~hidden] == truth[~hidden]).all()
    widths = pd.Series(upper - lower)[hidden].groupby(estimate.support).mean()
    assert widths[0] > widths[2] > widths[5]


def test_intervals_that_cannot_be_given():
    path = nx.path_graph(5)
    with pytest.raises(ValueError, match="at least 9 observed values"):
        gk.impute(path, {0: 0.5, 4: 1.5}).interval(0.9)
    with pytest.raises(ValueError, match="level=90"):
        gk.impute(path, {0: 0.5}).interval(90)
    with pytest.raises(ValueError, match="probabilities"):
        gk.impute(path, {0: "a"}).interval()


@pytest.mark.parametrize("strategy", ["observed", "propagate", "auto"])
@pytest.mark.parametrize("kind", ["class", "number"])
def test_suspects_finds_the_changed_values(strategy, kind):
    G, groups = planted(300, inside=0.98, degree=14)
    values = groups.copy()
    values[[3, 30, 99]] = 2
    found = gk.impute(G, values, strategy=strategy, kind=kind).suspects(3)
    assert (sorted(found.index), found.columns.tolist()) == ([3, 30, 99], ["score", "value", "estimate"])
    assert found["score"].is_monotonic_decreasing
    assert (found["value"] == 2).all() and (found["estimate"] < 0.5).all()


@pytest.mark.parametrize("label", ["a", 0.5])
def test_suggest_spreads_over_the_unlabelled_parts(label):
    G = nx.disjoint_union_all([nx.star_graph(6)] * 3)
    estimate = gk.impute(G, {0: label})
    assert sorted(estimate.suggest(2).index) == [7, 14]
    everything = estimate.suggest(99)
    assert sorted(everything.index) == list(range(1, 21))
    assert everything["score"].is_monotonic_decreasing


def test_repr_counts_the_statuses():
    estimate = gk.impute(nx.path_graph(3), {0: "a"}, strategy="observed")
    assert repr(estimate) == "<Estimate of 'value' by 'observed': 1 observed, 1 estimated, 1 unreached>"
