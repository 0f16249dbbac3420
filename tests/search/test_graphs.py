"""`knn_graph` and `NeighborIndex` as users call them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import graphknn as gk
from graphknn.search import Searcher
from tests.search.oracle import all_distances, awkward, nearest, with_engine


def neighbours(graph):
    return [set(row.tolist()) for row in np.split(graph.weights.indices, graph.weights.indptr[1:-1])]


def test_self_is_dropped_by_index_so_duplicates_are_neighbours():
    graph = gk.knn_graph([4, 4, 4, 9], 2)
    assert neighbours(graph) == [{1, 2}, {0, 2}, {0, 1}, {0, 1}]


def test_an_edge_of_length_zero_survives():
    graph = gk.knn_graph([2, 2, 7, 8], 1)
    for result in (graph, graph.symmetrize("union"), graph.symmetrize("mutual"), graph.reweight("distance")):
        edges = result.to_edges()
        assert edges[["source", "target", "distance"]].to_numpy().tolist() == [
            [0, 1, 0],
            [1, 0, 0],
            [2, 3, 1],
            [3, 2, 1],
        ]
        assert (edges["weight"] > 0).all()
        assert result.to_networkx().number_of_edges() == 4


@pytest.mark.parametrize("recall", [None, 0.9])
@pytest.mark.parametrize("engine", [None, "direct", "tree", "tiles", "cells"])
def test_k_counts_other_rows_in_every_engine(engine, recall):
    indices = with_engine(engine, np.array([[0.0], [1], [3], [7]]), None, 2, recall=recall)[1]
    assert list(map(set, indices.tolist())) == [{1, 2}, {0, 2}, {0, 1}, {1, 2}]


@pytest.mark.parametrize(("offset", "dtype"), [(1e9, np.float64), (1e6, np.float32)])
def test_nothing_cancels_far_from_the_origin(offset, dtype):
    graph = gk.knn_graph((offset + np.array([0, 1, 3, 7])).astype(dtype), 1)
    assert graph.distances.indices.tolist() == [1, 0, 1, 2]
    assert graph.distances.data.tolist() == [1, 1, 2, 4]


def test_differences_are_taken_before_scaling():
    X = np.arange(1000.0, 1050)
    graph = gk.knn_graph(X, 1, scale="zscore")
    assert graph.distances.indices.tolist() == [1, *range(49)]
    assert_allclose(graph.distances.data, 1 / X.std())


def test_a_frame_gives_its_index_and_is_matched_by_name():
    frame = pd.DataFrame({"a": [0, 9, 1], "b": [9, 0, 9]}, index=["x", ("y", 1), 7])
    assert gk.knn_graph(frame, 1).to_edges()[["source", "target"]].to_numpy().tolist() == [
        ["x", 7],
        [("y", 1), 7],
        [7, "x"],
    ]
    assert gk.NeighborIndex(frame).query(pd.DataFrame({"b": [1], "a": [8]}), 1)[1].tolist() == [[1]]


@given(st.integers(3, 400), st.integers(1, 3), st.integers(1, 50), st.integers(0, 2**32), st.booleans())
def test_both_tie_rules_against_the_oracle(n, d, k, seed, as_sparse):
    X, k = np.random.default_rng(seed).integers(0, 3, (n, d)).astype(float), min(k, n - 1)
    given_rows, before = sparse.csr_array(X) if as_sparse else X, X.copy()
    truth = all_distances(X, X)
    distances, indices = nearest(truth, k, np.arange(n))
    assert neighbours(gk.knn_graph(given_rows, k)) == list(map(set, indices.tolist()))
    assert_array_equal(gk.NeighborIndex(given_rows).query(given_rows, k)[1], nearest(truth, k)[1])
    np.fill_diagonal(truth, np.inf)
    nearer, tied = truth < distances[:, -1:], truth == distances[:, -1:]
    shares = nearer + tied * ((k - nearer.sum(1)) / tied.sum(1))[:, None]
    graph = gk.knn_graph(given_rows, k, ties="share")
    assert_allclose(graph.weights.toarray(), shares)
    assert graph.weights.has_canonical_format
    assert_array_equal(X, before)


def test_a_tie_is_a_relative_trillionth():
    weights = gk.knn_graph([0, 1, -1 - 5e-13, 1 + 5e-12], 1, ties="share").weights.toarray()
    assert weights[0].tolist() == [0, 0.5, 0.5, 0]


def test_a_hundred_thousand_identical_rows():
    X = np.ones((100_000, 3))
    indices = gk.NeighborIndex(X).query(None, 3)[1]
    assert indices[:4].tolist() == [[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]]
    assert (indices[4:] == [0, 1, 2]).all()
    assert len(Searcher(X).reach(X, 5).groups) == len(X)
    with pytest.raises(MemoryError, match=r"GB.*ties='first'"):
        gk.knn_graph(X, 3, ties="share")


@pytest.mark.parametrize("d", [3, 40])
def test_the_batch_does_not_matter(d):
    X, Q = np.split(awkward("grid", 3500, d), [3000])
    index = gk.NeighborIndex(X)
    whole = index.query(Q, 9)
    for fresh in (index, gk.NeighborIndex(X), pickle.loads(pickle.dumps(index))):
        for rows in (slice(7, 8), slice(0, 3), slice(10, 60)):
            for part, expected in zip(fresh.query(Q[rows], 9), whole, strict=True):
                assert_array_equal(part, expected[rows])


@pytest.mark.parametrize(("d", "k"), [(2, 200), (30, 64), (30, 200), (4, 1500)])
@pytest.mark.parametrize("name", ["ordinary", "grid", "half identical"])
def test_long_lists(name, d, k):
    X, some = awkward(name, 4000, d), np.arange(0, 4000, 13)
    truth, index = all_distances(X, X[some]), gk.NeighborIndex(X)
    assert_array_equal(index.query(None, k)[1][some], nearest(truth, k, some)[1])
    assert_array_equal(index.query(X, k)[1][some], nearest(truth, k)[1])


@pytest.mark.parametrize(
    ("shape", "metric"), [((550_000, 4), "euclidean"), ((17_000, 128), "euclidean"), ((17_000, 128), "cosine")]
)
def test_a_memory_map_is_not_copied_whole(tmp_path, shape, metric):
    import tracemalloc

    X = np.random.default_rng(0).random(shape, np.float32)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    expected = gk.NeighborIndex(X, metric=metric).query(X[:500], 3)
    tracemalloc.start()
    found = gk.NeighborIndex(mapped, metric=metric, n_jobs=2).query(X[:500], 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * X.size
    assert_array_equal(found[1], expected[1])


def test_blocks_leave_each_row_out():
    X = awkward("grid", 900, 3)
    assert_array_equal(with_engine("blocks", X, None, 150)[1], nearest(all_distances(X, X), 150, np.arange(900))[1])


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([1, 2, 3], {"k": 3}, r"k=3 is more than the 2 other rows.*k=2"),
        ([1], {}, "at least two rows"),
        ([1, 2, 3], {"k": 0}, "k=0"),
        ([1, 2, 3], {"k": 1.5}, "k=1.5"),
        ([1, np.inf, 3], {}, "Row 1 .* inf"),
        ([-1.7e308, 1.7e308, 1.0, 2, 3], {"k": 4}, "finite distances"),
        ([1, 2, 3], {"ties": "last"}, "ties='last'"),
        ([1, 2, 3], {"weights": "near"}, "'near'"),
        ([1, 2, 3], {"scale": "unit"}, "scale='unit'"),
        ([1, 2, 3], {"recall": 95}, "recall=95"),
        ([1, 2, 3], {"n_jobs": 0}, "n_jobs=0"),
        ([1, 2, 3], {"progress": "yes"}, "progress='yes'"),
        (pd.Series([1, 2, 3], ["a", "b", "a"]), {}, "'a' occurs more than once.*reset_index"),
        (pd.DataFrame({"size": [1, 2], "colour": ["r", "b"]}), {}, r"'size'.*'colour'.*scale.*gower"),
    ],
)
def test_bad_input_names_the_value_and_the_way_out(X, options, message):
    with pytest.raises(ValueError, match=message):
        gk.knn_graph(X, **{"k": 1} | options)


def test_a_result_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match=r"k=900000 .* GB.*lower k"):
        gk.knn_graph(np.arange(1e6), 900_000)
