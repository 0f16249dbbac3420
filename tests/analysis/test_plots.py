import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy.sparse import csr_array
from scipy.spatial import KDTree

import graphknn as gk
from graphknn.analysis.plots.placing import place

HOSTILE = ["$\\broken{$", "_hidden", "<script>alert(1)</script>"]


@pytest.fixture(autouse=True)
def figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def drawn(ax):
    """Render, which would fail on broken mathtext, and return the texts as a reader sees them."""
    ax.figure.canvas.draw()
    return [text.get_text().replace("\\$", "$") for text in ax.figure.findobj(Text)]


@pytest.fixture
def club():
    network = nx.karate_club_graph()
    return network, pd.Series(dict(network.nodes(data="club")), name="club")


def test_each_status_has_its_own_marker_at_the_given_positions():
    network = nx.Graph([(0, 1), (1, 2), (3, 4)])
    ax = plt.subplots()[1]
    positions = {node: (node, -node) for node in reversed(list(network))}
    assert gk.impute(network, {0: "a"}, strategy="propagate").plot(positions=positions, ax=ax) is ax
    edges, *groups = ax.collections
    assert len(edges.get_segments()) == 3
    assert sorted(group.get_offsets()[:, 0].tolist() for group in groups) == [[0], [1, 2], [3, 4]]
    assert len({group.get_paths()[0].vertices.tobytes() for group in groups}) == 3
    assert {"a", "observed (1)", "estimated (2)", "unreached (2)"} <= set(drawn(ax))


def test_users_text_stays_text():
    network = nx.complete_graph([*HOSTILE, "x", "y"])
    values = pd.Series(dict(zip([*HOSTILE, "x"], [*HOSTILE, HOSTILE[0]], strict=True)), name=HOSTILE[0])
    estimate = gk.impute(network, values, strategy="observed")
    assert set(HOSTILE[:2]) <= set(drawn(estimate.plot()))
    assert set(HOSTILE) <= set(drawn(estimate.plot("y")))
    assert f"Error rate of {HOSTILE[0]}" in drawn(gk.cross_validate(network, values, strategy="mean").plot())
    X = pd.DataFrame([[0, 0], [1, 1], [2, 0]], columns=HOSTILE[:2])
    assert set(HOSTILE[:2]) <= set(drawn(gk.plot_boundaries(X, HOSTILE, k=1)))

    values = values.rename(HOSTILE[2])
    results = [gk.Graph.from_networkx(network), gk.smooth(network, values), gk.cross_validate(network, values, cv=2)]
    for html in (result._repr_html_() for result in results):
        assert "&lt;script&gt;" in html
        assert "<script" not in html


def test_an_explanation_shows_the_weights():
    network = nx.Graph([("v", "a", {"w": 3}), ("v", "b", {"w": 1})])
    ax = gk.impute(network, {"a": 0.5, "b": 4.5}, strategy="observed", weight="w").plot("v")
    assert [bar.get_width() for bar in ax.patches] == [0.75, 0.25]
    assert {"v: value = 1.5 (estimated)", "a", "b"} <= set(drawn(ax))


def test_a_hub_an_isolate_and_a_newcomer_are_explained():
    network = nx.star_graph(40)
    network.add_node("alone")
    estimate = gk.impute(network, {leaf: f"class {leaf % 12}" for leaf in range(1, 41)}, strategy="observed")
    ax = estimate.plot(0)
    assert [round(40 * bar.get_width()) for bar in ax.patches] == [1] * 8 + [3] * 6 + [14]
    assert {"14 more", "(other classes)"} <= set(drawn(ax))
    ax = gk.impute(network, {leaf: leaf + 0.5 for leaf in range(1, 39)}, strategy="observed").plot(0)
    assert [round(38 * bar.get_width()) for bar in ax.patches[:14]] == [1] * 8 + [5] * 6
    assert "No neighbours" in drawn(estimate.plot("alone"))
    assert "3 others" in drawn(estimate.plot())
    assert "new: value = class 1 (estimated)" in drawn(estimate.predict({"new": [1]}).plot("new"))


def test_what_cannot_be_drawn_says_why():
    path = nx.path_graph(3)
    with pytest.raises(ValueError, match=r"e\['a'\].plot"):
        gk.smooth(path, pd.DataFrame({"a": [0.5, 1, 2], "b": [0.5, 1, 2]})).plot()
    with pytest.raises(ValueError, match="vector"):
        gk.smooth(path, np.eye(3) / 2).plot()
    with pytest.raises(ValueError, match="no point for 2"):
        gk.smooth(path, [0.5, 1, 2]).plot(positions={0: (0, 0), 1: (1, 1)})
    with pytest.raises(ValueError, match="3 columns"):
        gk.plot_boundaries(np.eye(3), list("abc"), k=1)


def test_strategies_stand_beside_the_baseline(club):
    evaluation = gk.cross_validate(*club, strategy=["observed", "propagate"])
    ax = evaluation.plot()
    assert [bar.get_width() for bar in ax.patches] == evaluation.scores["error"].tolist()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["observed", "propagate", "baseline"]


def test_a_curve_for_each_strategy(club):
    evaluation = gk.missing_curve(*club, [0.8, 0.2], strategy=["observed", "propagate"])
    line = evaluation.plot().lines[1]
    assert line.get_xydata().tolist() == [[x, evaluation.scores["error"][x, "propagate"]] for x in (0.2, 0.8)]


@pytest.mark.parametrize("cv", ["loo", [0.2, 0.5]])
def test_a_curve_for_each_split_with_the_best_k_marked(cv):
    X = np.random.default_rng(0).normal(size=(120, 2))
    evaluation = gk.choose_k(X, X[:, 0] + X[:, 1] ** 2, range(1, 31), cv=cv)
    ax = evaluation.plot()
    assert np.concatenate([line.get_ydata() for line in ax.lines[:-1:2]]).tolist() == evaluation.scores["rmse"].tolist()
    assert list(ax.lines[-1].get_xdata()) == [evaluation.best] * 2
    assert evaluation._repr_html_().count("<tr") < 20
    assert "bold" in evaluation._repr_html_()


def test_boundaries_are_the_classifiers():
    near, far = gk.plot_boundaries([[0, 0], [9, 0], [9, 9], [10, 5]], ["a", "b", "b", "b"], k=[1, 3])
    a, b = (group.get_facecolor()[0, :3] for group in near.collections)
    np.testing.assert_allclose(near.images[0].get_array()[0, [0, -1], :3], [a, b])
    np.testing.assert_allclose(far.images[0].get_array()[0, [0, -1], :3], [b, b])


@pytest.mark.parametrize(
    "network",
    [
        nx.empty_graph(1),
        nx.empty_graph(50),
        nx.path_graph(2),
        nx.path_graph(500),
        nx.star_graph(400),
        nx.complete_graph(9),
    ],
    ids=str,
)
def test_every_vertex_gets_a_place_of_its_own(network):
    links = csr_array(nx.to_scipy_sparse_array(network), dtype=float)
    points = place(links)
    assert np.isfinite(points).all()
    assert len(np.unique(points)) == len(network)
    assert np.array_equal(points, place(links))


def test_communities_of_a_large_network_are_drawn_apart():
    rng = np.random.default_rng(0)
    sources = rng.integers(6000, size=40_000)
    targets = np.where(rng.random(40_000) < 0.95, sources % 4 + 4 * rng.integers(1500, size=40_000), sources[::-1])
    graph = gk.Graph.from_edges(pd.DataFrame({"source": sources, "target": targets}), nodes=range(6000))
    points = place(graph.weights).view(float).reshape(-1, 2)
    assert (KDTree(points).query(points, 2)[1][:, 1] % 4 == np.arange(6000) % 4).mean() > 0.9


@pytest.mark.parametrize("as_dates", [True, False])
def test_times_are_coloured_and_labelled_as_times(as_dates):
    days = pd.Series(pd.date_range("2020-01-01", periods=30), range(1, 31))
    estimate = gk.impute(nx.star_graph(30), days.dt.date if as_dates else days, strategy="observed")
    assert estimate.plot().child_axes[0].get_yticklabels()[0].get_text().startswith("2020-01-01")
    assert len(estimate.plot(0).patches) == 14
