import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.model_selection import TimeSeriesSplit

from graphknn.graph import Graph
from graphknn.masking import make_folds
from graphknn.smoothing import encode
from tests.smoothing.oracle import problems


@given(problems(least=2), st.sampled_from([2, 10, "loo", "blocks"]))
def test_folds_mask_each_observed_vertex_once(problem, cv):
    W, codes, observed = problem
    folds = make_folds(cv, encode(np.where(observed, codes, np.nan), "class"), graph=Graph.from_scipy(csr_array(W)))
    assert sorted(np.concatenate([fold.scored for fold in folds])) == np.flatnonzero(observed).tolist()
    assert {fold.repeat for fold in folds} == {0}


@pytest.mark.parametrize("cv", [5, 0.2])
def test_classes_are_stratified(cv):
    attribute = encode(list("a" * 80 + "b" * 15 + "c" * 5))
    folds = make_folds(cv, attribute, repeats=3)
    assert {tuple(np.bincount(attribute.data[fold.scored])) for fold in folds} == {(16, 3, 1)}
    assert len({tuple(fold.scored) for fold in folds}) == len(folds)


def test_fold_labels_are_matched_by_node():
    labels = pd.Series({"d": "x", "b": "y", "a": "x", "c": None})
    folds = make_folds(labels, encode([0.5] * 4), nodes=pd.Index(list("abcd")))
    assert [fold.scored.tolist() for fold in folds] == [[0, 3], [1]]


def test_what_a_splitter_does_not_train_on_is_hidden():
    first = make_folds(TimeSeriesSplit(2), encode([0.5] * 6))[0]
    assert (first.scored.tolist(), first.hidden.tolist()) == ([2, 3], [2, 3, 4, 5])


def test_blocks_are_ten_connected_patches():
    G = nx.convert_node_labels_to_integers(nx.grid_2d_graph(30, 30))
    folds = make_folds("blocks", encode([0.5] * 900), graph=Graph.from_networkx(G))
    assert len(folds) == 10
    assert all(nx.is_connected(G.subgraph(fold.scored)) and 30 < len(fold.scored) < 180 for fold in folds)


def test_like_missing_matches_the_gaps_degrees():
    G = nx.barabasi_albert_graph(3000, 2, seed=0)
    degrees = np.array([degree for _, degree in G.degree])
    gaps = np.random.default_rng(0).random(3000) < np.where(degrees <= 2, 0.5, 0.01)
    folds = make_folds("like_missing", encode(np.where(gaps, np.nan, 0.5)), graph=Graph.from_networkx(G))
    masked = np.concatenate([fold.scored for fold in folds])
    assert len(folds) == 10 and not gaps[masked].any()
    assert degrees[masked].mean() == pytest.approx(degrees[gaps].mean(), abs=0.3)


@pytest.mark.parametrize("clustered", [False, True])
def test_like_missing_matches_the_gaps_clustering(clustered):
    graph, (rows, columns) = Graph.from_networkx(nx.grid_2d_graph(60, 60)), np.divmod(np.arange(3600), 60)
    gaps = (rows % 15 < 6) & (columns % 15 < 6) if clustered else np.random.default_rng(0).random(3600) < 0.16

    def exposure(mask):
        return ((graph.weights @ (1.0 * (gaps | mask))) / graph.weights.sum(axis=1))[mask].mean()

    folds = make_folds("like_missing", encode(np.where(gaps, np.nan, 0.5)), graph=graph)
    found = np.mean([exposure(np.isin(np.arange(3600), fold.scored)) for fold in folds])
    assert found == pytest.approx(exposure(gaps), abs=0.1)


@pytest.mark.parametrize("side", [12, 30])
def test_like_missing_makes_patches_as_deep_as_the_gaps(side):
    G, (rows, columns) = nx.convert_node_labels_to_integers(nx.grid_2d_graph(60, 60)), np.divmod(np.arange(3600), 60)
    gaps = (abs(rows - 29.5) < side / 2) & (abs(columns - 29.5) < side / 2)

    def depth(mask):
        hops = nx.multi_source_dijkstra_path_length(G, set(np.flatnonzero(~(gaps | mask)).tolist()))
        return np.mean([hops[node] for node in np.flatnonzero(mask).tolist()])

    folds = make_folds("like_missing", encode(np.where(gaps, np.nan, 0.5)), graph=Graph.from_networkx(G))
    found = np.mean([depth(np.isin(np.arange(3600), fold.scored)) for fold in folds])
    assert 0.85 < found / depth(gaps) < 1.4
