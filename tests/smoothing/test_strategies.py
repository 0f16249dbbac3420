import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import graphknn as gk
from graphknn.smoothing import STRATEGIES, smoother
from tests.smoothing.oracle import hide, planted, potentials, problems, smoothed

LINEAR = ["observed", "mean", "diffuse", "propagate"]


@pytest.mark.parametrize("strategy", LINEAR)
@given(problems())
def test_vectors_follow_the_definition(strategy, problem):
    W, codes, observed = problem
    Y = np.column_stack([codes - 1.5, np.arange(len(W)) ** 2.0])
    expected = smoothed(W, Y, observed, strategy, 0.7)
    estimate = gk.smooth(csr_array(W), np.where(observed[:, None], Y, np.nan), strategy=strategy, alpha=0.7)
    reached = ~np.isnan(expected[:, 0])
    assert estimate.status.tolist() == np.where(reached, "estimated", "unreached").tolist()
    assert_allclose(np.reshape(estimate.values[reached].tolist(), (-1, 2)), expected[reached], atol=1e-9)
    assert estimate.support.tolist() == ((W * (1 - np.eye(len(W))) > 0) @ (1 * observed)).tolist()


@pytest.mark.parametrize("strategy", LINEAR)
@given(problems())
def test_classes_follow_the_definition(strategy, problem):
    W, codes, observed = problem
    Y = 1.0 * (codes[:, None] == np.unique(codes[observed]))
    expected = smoothed(W, Y, observed, strategy, classes=True)
    values = np.where(observed, codes, np.nan)
    assert_allclose(gk.smooth(csr_array(W), values, strategy=strategy, kind="class").probabilities, expected, atol=1e-9)
    filled = gk.impute(csr_array(W), values, strategy=strategy, kind="class")
    assert_allclose(filled.probabilities, np.where(observed[:, None], Y, expected), atol=1e-9)
    known = filled.values.notna()
    assert filled.probabilities[known].idxmax(axis=1).tolist() == filled.values[known].tolist()


@given(problems())
def test_poisson_follows_the_definition(problem):
    W, codes, observed = problem
    classes = np.unique(codes[observed])
    u = potentials(W, 1.0 * (codes[:, None] == classes), observed)
    values = gk.smooth(csr_array(W), np.where(observed, codes, np.nan), strategy="poisson", kind="class").values
    assert values.notna().tolist() == np.isfinite(u.max(axis=1)).tolist()
    for vertex, label in values.dropna().items():
        assert u[vertex, np.searchsorted(classes, label)] > u[vertex].max() - 1e-9


def test_poisson_is_not_for_numbers():
    with pytest.raises(ValueError, match="'poisson' is for classes"):
        gk.impute(nx.path_graph(3), {0: 0.5}, strategy="poisson")


def test_a_vertex_that_no_label_reaches_stays_missing():
    G = nx.empty_graph(6)
    G.add_edges_from([(0, 1), (2, 3)])
    for strategy in ["observed", "diffuse", "propagate", "poisson", "auto"]:
        estimate = gk.impute(G, {0: "b", 5: "a"}, strategy=strategy)
        assert estimate.values.dropna().to_dict() == {0: "b", 1: "b", 5: "a"}
        assert estimate.status[[2, 3, 4]].tolist() == ["unreached"] * 3
        assert estimate.probabilities.loc[2].isna().all()
        filled = gk.impute(G, {0: "b", 5: "a"}, strategy=strategy, fallback=True)
        assert (filled.values[3], filled.status[3], filled.probabilities.loc[3, "a"]) == (
            "a",
            "fallback",
            pytest.approx(0.5),
        )


@pytest.mark.parametrize("count", [100, 20_000])
def test_propagation_runs_to_the_end(count):
    path = gk.Graph.from_networkx(nx.path_graph(count))
    for strategy in ["propagate", "diffuse", "poisson"]:
        labels = gk.impute(path, {0: "a", count - 1: "b"}, strategy=strategy).values
        assert labels.tolist() == ["a"] * (count // 2) + ["b"] * (count // 2)
    numbers = gk.impute(path, {0: 0.0, count - 1: count - 1.0}, strategy="propagate", kind="number").values
    assert_allclose(numbers, np.arange(count), atol=1e-7)


def test_diffusion_keeps_its_digits_far_from_the_labels():
    ratio = (1 - np.sqrt(1 - 0.9**2)) / 0.9  # the root of α(r² + 1)/2 = r, by which evidence fades at each step
    found = gk.impute(nx.path_graph(5001), {0: "a", 5000: "b"}, strategy="diffuse").probabilities["a"]
    assert_allclose(found[2495:2506], 1 / (1 + ratio ** (-2.0 * np.arange(-5, 6))), atol=1e-7)


@pytest.mark.parametrize("marker", [None, np.nan, pd.NA, pd.NaT])
def test_a_missing_marker_is_no_label(marker):
    G = nx.path_graph(4)
    nx.set_node_attributes(G, {0: "a", 2: marker}, "x")
    estimate = gk.impute(G, "x", strategy="propagate")
    assert estimate.values.tolist() == ["a"] * 4
    assert estimate.probabilities.columns.tolist() == ["a"]


def test_one_missing_neighbour_does_not_spoil_the_mean():
    estimate = gk.smooth(nx.star_graph(3), {1: 2.0, 2: 7.0, 3: np.nan}, kind="number")
    assert (estimate.values[0], estimate.support[0]) == (4.5, 2)


@pytest.mark.parametrize(("ends", "middle"), [((-6.0, 2.0), -2), ((-1.0, 0.0), -0.5), ((1e308, 1.6e308), 1.3e308)])
@pytest.mark.parametrize("strategy", LINEAR)
def test_negative_and_huge_numbers_are_values(ends, middle, strategy):
    values = gk.impute(nx.path_graph(3), {0: ends[0], 2: ends[1]}, strategy=strategy, kind="number").values
    assert values.tolist() == [ends[0], pytest.approx(middle), ends[1]]


def test_an_edge_attribute_is_no_weight_unless_asked():
    G = nx.Graph([("v", "a", {"weight": 3}), ("v", "b")])
    assert gk.smooth(G, {"a": 0.0, "b": 8.0}, kind="number").values["v"] == 4
    assert gk.smooth(G, {"a": 0.0, "b": 8.0}, kind="number", weight="weight").values["v"] == pytest.approx(2)


@pytest.mark.parametrize("strategy", ["observed", "diffuse", "propagate", "poisson", "auto"])
def test_an_edge_of_weight_zero_is_no_path(strategy):
    G = nx.Graph([(0, 1, {"w": 0}), (1, 2, {"w": 1}), (0, 3, {"w": 2})])
    estimate = gk.impute(G, {0: "a"}, strategy=strategy, weight="w")
    assert estimate.status.tolist() == ["observed", "unreached", "unreached", "estimated"]
    assert estimate.support.tolist() == [0, 0, 0, 1]


def test_the_published_protein_result(data):
    """Kolaczyk and Csárdi, Statistical Analysis of Network Data with R, on vertex process prediction."""
    nodes = pd.read_csv(data / "graphs/ppi_cc/nodes.csv", index_col="node")
    G = nx.from_pandas_edgelist(pd.read_csv(data / "graphs/ppi_cc/edges.csv"))
    G = G.subgraph(max(nx.connected_components(G), key=len))
    truth = nodes.loc[list(G), "ICSC"]
    means = gk.smooth(G, truth, kind="number").values
    assert (len(means), ((means > 0.5) != truth[means.index]).sum()) == (127, 33)
    assert_allclose(means[["YIL033C", "YLR362W", "YDL159W"]], [0.75, 0.4166667, 0.3333333], atol=1e-7)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("directed", [False, True])
def test_every_way_of_giving_the_labels_agrees(strategy, directed):
    G, groups = planted(90)
    G = nx.DiGraph(list(G.edges)) if directed else G
    values = pd.Series(hide(groups, 0.5)[0])[list(G)]
    nx.set_node_attributes(G, values.dropna().to_dict(), "x")
    ways = ["x", values.dropna().to_dict(), values.sample(frac=1, random_state=0), values.to_numpy(), values.tolist()]
    results = [gk.impute(G, way, strategy=strategy, kind="class").probabilities for way in ways]
    for result in results:
        pd.testing.assert_frame_equal(result, results[0])
    assert_allclose(results[0].dropna().sum(axis=1), 1)


@pytest.mark.parametrize("strategy", [*LINEAR, "poisson"])
def test_blocks_of_classes_change_nothing(strategy, monkeypatch):
    G, groups = planted(400, groups=50, degree=3)
    values = hide(groups, 0.6)[0]
    whole = gk.impute(G, values, strategy=strategy, kind="class")
    scores = gk.cross_validate(G, values, strategy=strategy, kind="class", cv=2).scores
    monkeypatch.setattr(smoother, "BLOCK", 1)
    monkeypatch.setattr("graphknn.smoothing.operator._FEW", 0)
    parts = gk.impute(G, values, strategy=strategy, kind="class")
    assert_allclose(parts.probabilities, whole.probabilities, atol=1e-6)
    assert_allclose(parts.to_frame()["value_confidence"], whole.to_frame()["value_confidence"], atol=1e-6)
    assert (parts.values.fillna(-1) == whole.values.fillna(-1)).mean() > (0.999 if strategy in LINEAR[:2] else 0.97)
    assert_allclose(
        gk.cross_validate(G, values, strategy=strategy, kind="class", cv=2).scores["brier"], scores["brier"], 1e-6
    )


@pytest.mark.parametrize("strategy", [*LINEAR, "auto"])
def test_vectors_with_partial_gaps_use_every_observed_cell(strategy):
    table = np.array([[1.0, np.nan], [np.nan, 5.0], [3.0, 7.0], [np.nan, np.nan]])
    found = np.stack(gk.impute(nx.complete_graph(4), table, strategy=strategy).values)
    assert_allclose(found, [[1, 6], [2, 5], [3, 7], [2, 6]], atol=1e-6)
