import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from graphknn.graph import Graph, from_neighbors
from tests.smoothing.oracle import problems


def edge_set(graph):
    return set(graph.to_edges().itertuples(index=False, name=None))


@pytest.mark.parametrize("family", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("labels", [range(9), [5, 3, 99, -1, 0, 7, 8, 2, 2**70], list("qwertyuio")])
@pytest.mark.parametrize("direction", ["out", "in", "both"])
def test_networkx_graphs_agree_with_networkx(family, labels, direction):
    rng, G = np.random.default_rng(0), family()
    G.add_nodes_from(labels)
    for i, j, w in rng.integers(8, size=(40, 3)).tolist():
        G.add_edge(labels[i], labels[j], **({"weight": w} if w else {}))
    W = nx.to_numpy_array(G) * (1 - np.eye(9))
    W = {"out": W, "in": W.T, "both": np.maximum(W, W.T)}[direction]
    graph = Graph.from_networkx(nx.freeze(G), weight="weight", direction=direction)
    assert graph.nodes.tolist() == list(labels)
    assert_array_equal(graph.weights.toarray(), W)
    assert_array_equal(Graph.from_networkx(G, direction=direction).weights.toarray(), W > 0)
    view = Graph.from_networkx(G.subgraph(labels[:3]), weight="weight", direction=direction)
    assert edge_set(view) == {edge for edge in edge_set(graph) if {*edge[:2]} <= {*labels[:3]}}


def test_parallel_weights_add_and_the_least_distance_counts():
    frame = pd.DataFrame({"source": [0, 0, 1, 0], "target": [1, 1, 0, 0], "w": [1, 2, 5, -1], "d": [4, 0, 6, 1]})
    G = nx.from_pandas_edgelist(frame, edge_attr=True, create_using=nx.MultiDiGraph)
    for graph in (
        Graph.from_networkx(G, weight="w", distance="d"),
        Graph.from_edges(frame, weight="w", distance="d", direction="out"),
    ):
        assert edge_set(graph) == {(0, 1, 3, 0), (1, 0, 5, 6)}
    assert edge_set(Graph.from_edges(frame, weight="w", distance="d")) == {(0, 1, 5, 0), (1, 0, 5, 0)}


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf, None, "heavy"])
@pytest.mark.parametrize("what", ["weight", "distance"])
def test_a_bad_measure_names_its_edge(bad, what):
    G = nx.DiGraph([("a", "b", {"x": 1}), ("b", "c", {"x": bad})])
    with pytest.raises(ValueError, match=rf"{what} of edge \('b', 'c'\)"):
        Graph.from_networkx(G, **{what: "x"})
    with pytest.raises(ValueError, match=rf"{what} of edge \('b', 'c'\)"):
        Graph.from_edges(nx.to_pandas_edgelist(G), **{what: "x"})


@pytest.mark.parametrize(
    "labels", [[(0, 1), (1, 0), (2, 2)], [1, "1", (1,)], [1, 2.5, 3], [frozenset([1]), True, b"x"]]
)
def test_any_hashable_survives_a_round_trip(labels):
    graph = Graph.from_networkx(nx.path_graph(labels))
    for copy in (
        Graph.from_networkx(graph.to_networkx()),
        Graph.from_edges(graph.to_edges()),
        pickle.loads(pickle.dumps(graph)),
    ):
        assert [(type(node), node) for node in copy.nodes.tolist()] == [(type(node), node) for node in labels]
        assert edge_set(copy) == edge_set(graph)


@given(problems())
def test_symmetrize(problem):
    W = problem[0] * (1 - np.eye(len(problem[0])))
    graph = Graph.from_scipy(sparse.coo_matrix(problem[0]))
    assert graph.symmetric == np.array_equal(W, W.T)
    for how, expected in ("union", np.maximum(W, W.T)), ("mutual", np.minimum(W, W.T)):
        weights = graph.symmetrize(how).weights
        assert_array_equal(weights.toarray(), expected)
        assert weights.nnz == np.count_nonzero(expected)


def test_an_edge_of_length_zero_survives():
    graph = from_neighbors(None, np.arange(5), np.array([1, 0, 3, 2]), np.array([0.0, 0, 1, 1]))
    steps = [graph.symmetrize("union"), graph.symmetrize("mutual")]
    steps += [graph.reweight(name) for name in ("distance", "inverse_square", "gaussian", "exponential")]
    for each in steps:
        listed = Graph.from_edges(each.to_edges(), weight="weight", distance="distance", direction="out")
        for copy in each, listed, Graph.from_networkx(each.to_networkx(), weight="weight", distance="distance"):
            assert {(i, j, d) for i, j, w, d in edge_set(copy) if w > 0} == {(0, 1, 0), (1, 0, 0), (2, 3, 1), (3, 2, 1)}
            assert copy.distances.nnz == 4


@pytest.mark.parametrize(
    ("weights", "bandwidth", "expected"),
    [
        ("uniform", None, [1, 1]),
        ("distance", None, [0.25, 0.5]),
        ("inverse_square", None, [1 / 16, 0.25]),
        ("gaussian", None, np.exp([-0.5, -0.125])),
        ("exponential", 2, np.exp([-2, -1])),
        (lambda d: d / d[:, :1], None, [2, 1]),
    ],
)
def test_weights_are_stored_raw_and_shares_survive(weights, bandwidth, expected):
    graph = from_neighbors(None, np.array([0, 2, 2, 2]), np.array([1, 2]), np.array([4.0, 2]), share=np.array([0.5, 1]))
    assert_allclose(
        graph.reweight("distance").reweight(weights, bandwidth).weights.data, np.multiply(expected, [0.5, 1])
    )


def test_a_messy_matrix_is_read_and_left_alone():
    indices, data = np.array([2, 1, 2, 0], np.int64), np.array([1, 0, 2, 9], np.uint8)
    matrix = sparse.csr_array((data, indices, np.array([0, 4, 4, 4])), shape=(3, 3))
    graph = Graph.from_scipy(matrix)
    assert_array_equal(graph.weights.toarray()[0], [0, 0, 3])
    assert (matrix.indices.tolist(), matrix.data.tolist(), matrix.data.flags.writeable) == (
        [2, 1, 2, 0],
        [1, 0, 2, 9],
        True,
    )


def test_a_graph_is_immutable():
    matrix = sparse.csr_array([[0, 1.0], [1, 0]])
    graph = Graph.from_scipy(matrix)
    matrix.data[:] = 5
    graph.weights.data = np.zeros(2)
    graph.nodes.name = "changed"
    with pytest.raises(ValueError, match="read-only"):
        graph.weights.data[0] = 2
    with pytest.raises(AttributeError):
        graph.weights = matrix
    assert (graph.weights.sum(), graph.nodes.name) == (2, None)


def test_graphs_without_edges():
    empty = pd.DataFrame({"source": [], "target": [], "d": []})
    for graph in (
        Graph.from_networkx(nx.Graph()),
        Graph.from_edges(empty, distance="d", nodes="ab").reweight("gaussian"),
    ):
        assert graph.symmetrize().to_edges().empty
        assert len(graph.to_networkx()) == len(graph)


FRAME = pd.DataFrame({"source": [7], "target": [8], "d": [1.0]})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Graph.from_edges(FRAME, "from"), "'from'"),
        (lambda: Graph.from_edges(FRAME, direction="up"), "'up'"),
        (lambda: Graph.from_edges(FRAME, nodes=["7", "8"]), "only the type differs"),
        (lambda: Graph.from_edges(FRAME, nodes=[7, 8, 8]), "8 occurs more than once"),
        (lambda: Graph.from_edges(FRAME.assign(target=None)), "has no 'target'"),
        (lambda: Graph.from_scipy(sparse.eye_array(2, 3)), r"\(2, 3\)"),
        (lambda: Graph.from_scipy(sparse.eye_array(2), nodes=[1]), "1 nodes for 2 rows"),
        (lambda: Graph.from_edges(FRAME).symmetrize("all"), "'all'"),
        (lambda: Graph.from_edges(FRAME).reweight("gaussian"), "needs distances"),
        (lambda: Graph.from_edges(FRAME, distance="d").reweight("gaussian", 0), "bandwidth=0"),
        (lambda: Graph.from_edges(FRAME, distance="d").reweight(lambda d: -d), "gave -1.0"),
    ],
)
def test_errors_name_the_value(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@given(
    st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6), st.integers(0, 3)), max_size=12),
    st.sampled_from(["int64", "int32", "uint8", "Int64", "float64", "category", "str", "object"]),
    st.sampled_from([0, -3, 10**9]),
    st.booleans(),
    st.booleans(),
)
@example([(0, 0, 0), (2, 1, 0)], "float64", 0, False, False)
def test_edge_lists_agree_with_networkx(rows, dtype, shift, weighted, listed):
    frame = pd.DataFrame(rows, columns=["source", "target", "w"], dtype=int)
    frame[["source", "target"]] = (frame[["source", "target"]] + shift * (dtype != "uint8")).astype(dtype)
    G, weight = nx.from_pandas_edgelist(frame, edge_attr="w", create_using=nx.MultiDiGraph), "w" if weighted else None
    nodes = list(G)[::-1] if listed else None
    graph = Graph.from_edges(frame, weight=weight, nodes=nodes, direction="out")
    order = nodes or (sorted(G) if set(G) == set(range(len(G))) else list(G))
    assert graph.nodes.tolist() == order
    expected = nx.to_numpy_array(G, order, weight=weight) * (1 - np.eye(len(G)))
    assert (graph.weights.toarray() == (expected if weighted else expected > 0)).all()
