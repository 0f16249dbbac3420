import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import graphknn as gk
from graphknn.graph import Edges
from graphknn.smoothing import Sources, encode, neighbor_mean, probabilities, vote


def star(distances):
    frame = pd.DataFrame({"source": "v", "target": range(len(distances)), "d": distances})
    return gk.Graph.from_edges(frame, distance="d", nodes=["v", *range(len(distances)), "far"], direction="out")


@pytest.mark.parametrize("strategy", ["observed", "diffuse", "propagate"])
@pytest.mark.parametrize(
    ("distances", "labels", "winner"),
    [
        ([1, 2], {0: "b", 1: "a"}, "b"),
        ([1, 1], {0: "b", 1: "a", "far": "b"}, "b"),
        ([1, 1], {0: "b", 1: "a"}, "a"),
        ([1, 1], {0: "b", 1: 7}, 7),
    ],
)
def test_a_tie_goes_to_the_nearest_then_the_frequent_then_the_first(strategy, distances, labels, winner):
    estimate = gk.impute(star(distances), labels, strategy=strategy)
    assert estimate.values["v"] == winner == estimate.probabilities.loc["v"].idxmax()
    assert sorted(estimate.probabilities.loc["v"]) == [0.5, np.nextafter(0.5, 1)]


@pytest.mark.parametrize("strategy", ["observed", "propagate"])
def test_weights_never_all_underflow(strategy):
    graph = star([1000, 1000.001, 0.1]).reweight("gaussian", bandwidth=1)
    assert gk.impute(graph, {0: 0.0, 1: 10.0}, kind="number", strategy=strategy).values["v"] == pytest.approx(
        2.6894, abs=1e-4
    )
    assert_allclose(
        gk.impute(graph, {0: "a", 1: "b"}, strategy=strategy).probabilities.loc["v"], [0.7311, 0.2689], atol=1e-4
    )


@pytest.mark.parametrize("weights", ["distance", "inverse_square", lambda d: 1 / d])
def test_observed_neighbours_at_distance_zero_share_all_the_weight(weights):
    graph = star([0, 0, 1e-30, 1e-30]).reweight(weights)
    assert gk.smooth(graph, {0: 1.5, 1: 2.5, 2: 1e30}).values["v"] == 2
    assert gk.smooth(graph, {2: 1.5, 3: 3.5}).values["v"] == 2.5


@given(st.integers(0, 999), st.sampled_from([2, 5, 50_000]))
def test_groups_vote_as_their_rows_would(seed, width):
    rng = np.random.default_rng(seed)
    codes, weight = rng.integers(min(width, 5), size=12), rng.integers(0, 3, 12) * 1.0
    weight[0] = 1
    group = np.append(np.arange(5), rng.integers(5, size=7))
    attribute = encode(np.append(codes, np.arange(width)), "class").take(np.arange(12))
    links, lengths = rng.integers(0, 2, (4, 5)) * 1.0, rng.integers(1, 3, (4, 5)) * 1.0
    matrix = csr_array(links)
    edges = Edges(matrix.indptr, matrix.indices, matrix.data, lengths[links > 0])
    sources = Sources.of(attribute, group, weight)
    scores, reached = neighbor_mean(edges, sources)
    winners = vote(scores, sources, edges)
    for row in range(4):
        mass = links[row, group] * weight
        assert reached[row] == mass.any()
        ranks = [
            (
                -mass[codes == c].sum(),
                lengths[row, group][(codes == c) & (mass > 0)].min(),
                -weight[codes == c].sum(),
                c,
            )
            for c in set(codes[mass > 0])
        ]
        assert winners[row] == (min(ranks)[-1] if ranks else -1)
    assert probabilities(scores, winners)[reached].argmax(axis=1).tolist() == winners[reached].tolist()
