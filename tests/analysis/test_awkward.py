"""Degenerate and awkward input gives a right answer or a clear error, and is never changed."""

import copy
import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import graphknn as gk
from graphknn.smoothing import STRATEGIES
from tests.smoothing.oracle import hide, planted, problems

each_strategy = pytest.mark.parametrize("strategy", STRATEGIES)
some = settings(max_examples=settings().max_examples // 2)


def messy(W):
    """The same matrix with unsorted, repeated 64-bit indices and explicit zeros, read-only."""
    count = len(W)
    data = np.hstack([W[:, ::-1] / 2, W / 2]).ravel()
    indices = np.tile(np.r_[np.arange(count)[::-1], np.arange(count)], count)
    matrix = sparse.csr_array(W)
    matrix.data, matrix.indices, matrix.indptr = data, indices, np.arange(count + 1) * 2 * count
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    return matrix


def view(W):
    """The same graph as a frozen view into a larger one."""
    G = nx.from_numpy_array(W, create_using=nx.DiGraph)
    G.add_edge("outside", 0)
    return nx.subgraph_view(nx.freeze(G), filter_node=lambda node: node != "outside")


@st.composite
def awkward(draw, least=1):
    W, codes, observed = draw(problems(least))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    W = W * draw(st.sampled_from([1, 1, 1e-300, 1e300, 10.0 ** rng.integers(-40, 40, W.shape)]))
    form = draw(st.sampled_from([sparse.coo_matrix, sparse.lil_array, sparse.dok_array, messy, view]))
    numbers = (codes - 1.5) * draw(st.sampled_from([0, 1, 1e-300, 1e300])) + draw(st.sampled_from([0, 0, 1e12]))
    return form(W), {"weight": "weight"} if form is view else {}, codes, numbers, observed


def strided(values, observed):
    values = np.where(observed, values, np.nan).repeat(2)[::2]
    values.flags.writeable = False
    return values


@each_strategy
@some
@given(awkward(), st.sampled_from([gk.impute, gk.smooth]))
def test_classes_and_all_that_can_be_asked_of_them(strategy, problem, call):
    graph, options, codes, _, observed = problem
    estimate = call(graph, strided(codes, observed), strategy=strategy, kind="class", **options)
    reached, table = (estimate.status != "unreached").to_numpy(), estimate.probabilities
    assert_array_equal(estimate.values.notna(), reached)
    assert_array_equal(table[reached].idxmax(axis=1), estimate.values[reached])
    assert_allclose(table[reached].sum(axis=1), 1, atol=1e-5)
    assert_allclose(estimate.to_frame()["value_confidence"], table.max(axis=1), atol=1e-5)
    assert sorted(estimate.suggest(99).index) == np.flatnonzero(~observed).tolist()
    assert np.isfinite(estimate.suggest(3)["score"]).all() and np.isfinite(estimate.explain(0)["weight"]).all()
    assert estimate.predict({"new": [int(observed.argmax())]}).values["new"] in codes[observed]
    if observed.sum() > 1:
        assert estimate.suspects(99)["score"].between(0, 1 + 1e-6).all()


@pytest.mark.parametrize("strategy", [name for name in STRATEGIES if name != "poisson"])
@some
@given(awkward(), st.sampled_from([gk.impute, gk.smooth]))
def test_numbers_and_all_that_can_be_asked_of_them(strategy, problem, call):
    graph, options, _, numbers, observed = problem
    estimate = call(graph, strided(numbers, observed), strategy=strategy, kind="number", **options)
    reached, slack = (estimate.status != "unreached").to_numpy(), 1e-12 * np.abs(numbers).max()
    low, high = numbers[observed].min() - slack, numbers[observed].max() + slack
    assert_array_equal(estimate.values.between(low, high), reached)
    assert low <= estimate.predict({"new": [int(observed.argmax())]}).values["new"] <= high
    assert np.isfinite(estimate.suggest(3)["score"]).all()
    if observed.sum() > 1:
        ends = estimate.interval(0.5)
        assert_array_equal(estimate.values.between(ends["lower"], ends["upper"]), reached)
        assert np.isfinite(estimate.suspects(99)["score"]).all()


@pytest.mark.parametrize("cv", [3, "loo", 0.4, "blocks", "like_missing"])
@settings(max_examples=settings().max_examples // 5)
@given(awkward(least=2), st.sampled_from(["class", "number"]))
def test_every_scheme_scores_every_strategy(cv, problem, kind):
    graph, options, codes, numbers, observed = problem
    values = strided(codes if kind == "class" else numbers, observed)
    if cv == "like_missing" and observed.all():
        with pytest.raises(ValueError, match="there are none"):
            gk.cross_validate(graph, values, cv=cv, kind=kind, **options)
        return
    result = gk.cross_validate(graph, values, cv=cv, kind=kind, **options)
    assert np.isfinite(result.scores.drop(columns="stderr")).all(axis=None) and result.best in result.scores.index
    assert result.predictions.notna().all(axis=None)
    assert (result.by_support["count"].groupby(level=0).sum() == len(result.predictions)).all()


@some
@given(awkward(), st.sampled_from(["class", "number"]), st.sampled_from([1, 3, 60]), st.integers(0, 99), st.booleans())
def test_awkward_covariates(problem, kind, width, seed, as_sparse):
    graph, options, codes, _, observed = problem
    rng = np.random.default_rng(seed)
    cells = rng.choice([0, 1, -1, 1e300, -1e-300, np.nan], 3)
    table = rng.choice(cells, (len(codes), width), p=[0.8, 0.1, 0.1])
    covariates = sparse.csr_array(table) if as_sparse else table.copy()
    estimate = gk.impute(graph, strided(codes, observed), kind=kind, covariates=covariates, fallback=True, **options)
    assert estimate.values.between(codes[observed].min(), codes[observed].max()).all()
    assert_array_equal(covariates.toarray() if as_sparse else covariates, table)


@each_strategy
def test_no_call_changes_its_inputs(strategy):
    G, groups = planted(60)
    nx.set_node_attributes(G, {node: "abc"[groups[node]] if node % 4 else None for node in G}, "label")
    before = copy.deepcopy(G)
    estimate = gk.impute(G, "label", strategy=strategy)
    estimate.suspects(), estimate.suggest(), gk.cross_validate(G, "label", strategy=strategy, cv="blocks")
    assert nx.utils.graphs_equal(G, before)


@each_strategy
def test_one_label_one_class_and_no_edges(strategy):
    assert gk.impute(nx.star_graph(3), {0: "a"}, strategy=strategy).values.tolist() == ["a"] * 4
    assert gk.impute(nx.path_graph(3), {0: "a", 2: "a"}, strategy=strategy).probabilities["a"].tolist() == [1] * 3
    assert gk.impute(nx.empty_graph(1), ["a"], strategy=strategy).values.tolist() == ["a"]
    alone = gk.impute(nx.empty_graph(4), ["b", "a", "b", None], strategy=strategy, fallback=True)
    assert (alone.values[3], alone.status[3]) == ("b", "fallback")
    with pytest.raises(ValueError, match="no observed value"):
        gk.impute(nx.path_graph(2), [None, None], strategy=strategy)
    with pytest.raises(ValueError, match="0 vertices"):
        gk.impute(nx.Graph(), [], strategy=strategy)


@each_strategy
def test_a_thousand_components_keep_their_own_labels(strategy):
    truth = np.arange(4000) // 4 % 7
    cliques = sparse.kron(sparse.eye_array(1000), np.ones((4, 4)))
    found = gk.impute(cliques, np.where(np.arange(4000) % 4 < 2, truth, np.nan), strategy=strategy, kind="class")
    assert_array_equal(found.values, truth)


@each_strategy
def test_a_hub_with_a_million_neighbours(strategy):
    leaves = np.arange(1, 1_000_001)
    star = gk.Graph.from_edges(pd.DataFrame({"source": 0, "target": leaves}))
    values = np.r_[np.nan, np.where(leaves % 10 == 0, np.nan, leaves % 10 > 3)]
    estimate = gk.impute(star, values, strategy=strategy)
    assert estimate.support[0] == 900_000 and estimate.status[0] == "estimated"
    assert strategy == "poisson" or estimate.probabilities.loc[0, 1] > 0.5


@each_strategy
def test_memory_follows_the_edges_with_5000_classes(strategy, monkeypatch):
    monkeypatch.setattr("graphknn.smoothing.smoother.BLOCK", 2**19)
    truth = np.arange(10_000) // 2
    pairs = gk.Graph.from_scipy(sparse.kron(sparse.eye_array(5000), np.ones((2, 2))))
    values = np.where(np.arange(10_000) % 2, np.nan, truth)
    gk.impute(nx.path_graph(3), {0: "a", 2: "b"}, strategy=strategy)  # imports are no part of the peak
    tracemalloc.start()
    try:
        found = gk.impute(pairs, values, strategy=strategy, kind="class").to_frame()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_array_equal(found["value"], truth)
    assert peak < 10_000 * 5000 * 8 / 5


def test_a_table_of_probabilities_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr("graphknn.runtime.memory.memory_limit", lambda: 2e8)
    estimate = gk.impute(nx.path_graph(10_000), hide(np.arange(10_000), 0.5)[0], strategy="observed", kind="class")
    with pytest.raises(MemoryError, match="confidence in to_frame"):
        _ = estimate.probabilities
