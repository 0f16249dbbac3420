import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array, random_array

import graphknn as gk
from graphknn.smoothing import connectivity, products, solver
from tests.smoothing.oracle import hide, planted, potentials, smoothed

SHAPES = {
    "grid": lambda: nx.grid_2d_graph(12, 50),
    "social": lambda: planted(600)[0],
    "tree": lambda: nx.random_labeled_tree(600, seed=0),
    "core and tail": lambda: nx.compose(planted(300)[0], nx.path_graph(range(299, 600))),
    "directed cycle": lambda: nx.cycle_graph(600, nx.DiGraph),
    "directed random": lambda: nx.gnm_random_graph(600, 2000, seed=0, directed=True),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("skipped", range(3))
def test_each_method_agrees_with_a_dense_solve(shape, skipped, monkeypatch):
    methods = solver.Walk.methods
    monkeypatch.setattr(
        solver.Walk, "methods", lambda *args: iter(list(methods(*args))[min(skipped, 1) if skipped < 2 else -1 :])
    )
    rng = np.random.default_rng(0)
    W = nx.to_numpy_array(SHAPES[shape]())
    W *= np.add.outer(*[rng.random(600) + 0.1] * 2)
    observed = np.isin(np.arange(600), [0, 7, 100, 200])
    codes = np.arange(600) % 3
    values, Y = np.where(observed, codes, np.nan), np.eye(3)[codes]
    for strategy in ["diffuse", "propagate"]:
        found = gk.smooth(csr_array(W), values, strategy=strategy, kind="number").values
        assert_allclose(found, smoothed(W, codes[:, None] * 1.0, observed, strategy)[:, 0], atol=1e-7)
        found = gk.smooth(csr_array(W), values, strategy=strategy, kind="class").probabilities
        assert_allclose(found, smoothed(W, Y, observed, strategy, classes=True), atol=1e-6)
    if not skipped:
        u = potentials(W, Y, observed)
        labels = gk.smooth(csr_array(W), values, strategy="poisson", kind="class").values.dropna().astype(int)
        assert (u[labels.index, labels] > u[labels.index].max(axis=1) - 1e-7).all()


@pytest.mark.parametrize("size", [5, 200])
@pytest.mark.parametrize("light", [1e-9, 1e-14, 1e-200])
def test_a_cluster_that_hangs_by_light_edges(size, light):
    G = nx.random_regular_graph(4, size, seed=0)
    G.add_weighted_edges_from([(0, "a", light), (1, "b", 3 * light)])
    values = gk.impute(G, {"a": 0.5, "b": 4.5}, strategy="propagate", weight="weight").values
    assert_allclose(values[list(range(size))], 3.5, atol=1e-6)


def test_missing_twins_at_distance_zero_pass_their_neighbours_on():
    edges = pd.DataFrame({"source": [0, 1, 2], "target": [1, 2, 3], "d": [1.0, 0.0, 3.0]})
    graph = gk.Graph.from_edges(edges, distance="d").reweight("distance")
    assert_allclose(gk.impute(graph, {0: 0.5, 3: 4.5}, strategy="propagate").values, [0.5, 1.5, 1.5, 4.5], atol=1e-6)


def test_the_compiled_components_equal_networkxs(monkeypatch):
    monkeypatch.setattr(connectivity, "_COMPILED", 0)
    G = nx.gnm_random_graph(300, 200, seed=0)
    found = connectivity.components(gk.Graph.from_networkx(G).weights)
    assert [set(np.flatnonzero(found == i)) for i in range(found.max() + 1)] == list(nx.connected_components(G))


def test_a_solver_that_cannot_converge_raises(monkeypatch):
    monkeypatch.setattr(solver.Walk, "methods", lambda *_: iter([lambda rhs: rhs]))
    with pytest.raises(RuntimeError, match="did not converge"):
        gk.impute(nx.path_graph(9), {0: 0.5, 8: 1.5}, strategy="propagate")


@pytest.mark.parametrize("threads", [1, 3])
def test_the_compiled_product_equals_scipys(threads, monkeypatch):
    monkeypatch.setattr(products, "_THREADED", 0)
    monkeypatch.setattr(products, "_COMPILED", 0)
    matrix = random_array((70, 90), density=0.03, format="csr", random_state=0)
    block = np.random.default_rng(0).random((90, 3 + threads))
    assert_allclose(products.multiply(matrix, block), matrix @ block, rtol=1e-14)


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_change_nothing(threads, monkeypatch):
    G, groups = planted(900)
    values = hide(groups, 0.9)[0]
    alone = gk.impute(G, values, strategy="propagate", kind="class").probabilities
    monkeypatch.setattr(products, "_THREADED", 0)
    monkeypatch.setattr(products, "thread_count", lambda: threads)
    assert gk.impute(G, values, strategy="propagate", kind="class").probabilities.equals(alone)
    matrix = random_array((7, 9), density=0.1, format="csr", random_state=0)
    assert_allclose(products.multiply(matrix, np.eye(9)), matrix.toarray())
