"""How long the work on networks takes, beside its peers.

python -m benchmarks.networks_speed [PATTERN ...]
"""

import resource
import warnings
from functools import cache, partial

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse

import graphknn as gk
from benchmarks import networks_data as data
from benchmarks.harness import Table, chosen, timed

CONVERGED = 1e-4  # the largest error in a probability that still counts


def communities(count, degree=20, classes=10):
    """Return a random undirected graph in which seven edges in ten stay within a class, and the classes."""
    rng = np.random.default_rng(0)
    sources = rng.integers(count, size=count * degree // 2, dtype=np.int32)
    targets = rng.integers(count, size=len(sources), dtype=np.int32)
    targets = np.where(rng.random(len(sources)) < 0.7, targets - targets % classes + sources % classes, targets)
    matrix = sparse.csr_array((np.ones(len(sources), bool), (sources, targets)), shape=(count, count))
    return gk.Graph.from_scipy(matrix + matrix.T), np.arange(count) % classes


def grid(side):
    line = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(side, side))
    return gk.Graph.from_scipy(sparse.kronsum(line, line)), np.arange(side**2) * 4 // side**2


def path(count):
    matrix = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(count, count))
    return gk.Graph.from_scipy(matrix), np.arange(count) * 4 // count


def roads(count):
    """Return the sparse, nearly planar graph that links random points to their three nearest."""
    points = np.random.default_rng(0).random((count, 2))
    links = gk.knn_graph(points, 3).symmetrize().weights
    keep = np.flatnonzero((part := sparse.csgraph.connected_components(links)[1]) == np.bincount(part).argmax())
    return gk.Graph.from_scipy(links[keep][:, keep]), (points[keep, 0] * 4).astype(int)


def real(name):
    return gk.Graph.from_scipy(data.load(name)[0].weights), data.truth_of(name, data.CLASSES[name][0], "class")


GRAPHS = {
    "pubmed": (partial(real, "pubmed"), 0.1),
    "lastfm_asia": (partial(real, "lastfm_asia"), 0.1),
    "facebook_pages": (partial(real, "facebook_pages"), 0.1),
    "communities-100k": (partial(communities, 100_000), 0.1),
    "grid-90k": (partial(grid, 300), 0.001),
    "roads-100k": (partial(roads, 100_000), 0.001),
    "path-20k": (partial(path, 20_000), 0.001),
}


@cache
def problem(name):
    make, share = GRAPHS[name]
    graph, truth = make()
    return graph, np.where(data.known_mask(truth * 1.0, share, 0), truth, np.nan)


def conversion(table, form):
    G = nx.gnm_random_graph(50_000, 300_000, seed=0)
    G = nx.relabel_nodes(G, str) if form == "text" else G
    weight = "weight" if form == "weights" else None
    if weight:
        nx.set_edge_attributes(G, 2.5, weight)
    ours, graph = timed(lambda: gk.Graph.from_networkx(G, weight=weight))
    theirs, matrix = timed(lambda: nx.to_scipy_sparse_array(G, weight=weight), most=2)
    assert (graph.weights != matrix).nnz == 0
    table.add(f"from_networkx, 300,000 edges, {form}", ours, "to_scipy_sparse_array", theirs, theirs / ours)


def edge_list(table, form):
    ends = np.random.default_rng(0).integers(100_000, size=(500_000, 2))
    frame = pd.DataFrame(ends, columns=["source", "target"]).astype(str if form == "text" else int)
    ours, _ = timed(lambda: gk.Graph.from_edges(frame))
    theirs, _ = timed(lambda: nx.from_pandas_edgelist(frame), most=2)
    table.add(f"from_edges, 500,000 edges, {form}", ours, "from_pandas_edgelist", theirs, theirs / ours)


def against_networkx(table, name):
    graph, values = problem(name)
    G = nx.from_scipy_sparse_array(graph.weights)
    nx.set_node_attributes(G, {i: int(values[i]) for i in np.flatnonzero(~np.isnan(values)).tolist()}, "label")
    ours, _ = timed(lambda: gk.impute(G, "label", strategy="propagate", kind="class").values)
    theirs, _ = timed(lambda: nx.node_classification.harmonic_function(G), most=2)
    table.add(f"propagate from NetworkX, {name}", ours, "harmonic_function", theirs, theirs / ours)


def against_solvers(table, name):
    """Each peer gets the loosest of a few settings at which it converges, until one takes over a second."""
    import graphlearning as gl
    from sknetwork.regression import Dirichlet

    graph, values = problem(name)
    matrix, known = sparse.csr_matrix(graph.weights, copy=True), np.flatnonzero(~np.isnan(values))
    ours, estimate = timed(lambda: gk.impute(matrix, values, strategy="propagate", kind="class"))
    expected, codes = estimate.probabilities.to_numpy(), np.unique(values[known], return_inverse=True)[1]

    def laplace(tolerance):
        with warnings.catch_warnings(action="ignore"):
            return gl.ssl.laplace(matrix, tol=tolerance).fit(known, codes)

    def dirichlet(rounds):
        seeds = np.where(np.isnan(values)[:, None], -1, expected)
        return np.column_stack([Dirichlet(rounds).fit_predict(matrix, column) for column in seeds.T])

    times = {}
    peers = {"GraphLearning": (laplace, [1e-5, 1e-7]), "scikit-network": (dirichlet, [30, 100, 300, 1000])}
    for peer, (solve, settings) in peers.items():
        for setting in settings:
            seconds, found = timed(partial(solve, setting), budget=0.3)
            if np.abs(found - expected)[~np.isnan(expected)].max() < CONVERGED:
                times[peer] = seconds
                break
            if seconds > min([1.0, *times.values()]):
                break
    peer = min(times, key=times.get, default="none converges")
    table.add(f"propagate, {name}", ours, peer, times.get(peer, "-"), times[peer] / ours if times else "-")


def million(table, share):
    graph, truth = communities(1_000_000)
    values = np.where(np.random.default_rng(1).random(len(truth)) < share, truth, np.nan)
    once, _ = timed(lambda: gk.impute(graph, values, strategy="propagate", kind="class"), most=2)
    ours, _ = timed(lambda: gk.impute(graph, values, kind="class"), most=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    title = f"auto, 1M vertices, 10M edges, {share:.0%} known (the process peaks at {peak:.1f} GB)"
    table.add(title, ours, "our propagate", once, once / ours)


CASES = {
    **{f"convert.{form}": (conversion, form) for form in ["integers", "text", "weights"]},
    **{f"edges.{form}": (edge_list, form) for form in ["integers", "text"]},
    **{f"networkx.{name}": (against_networkx, name) for name in GRAPHS if name != "communities-100k"},
    **{f"solvers.{name}": (against_solvers, name) for name in GRAPHS},
    **{f"million.{share}": (million, share) for share in [0.1, 0.5, 0.9]},
}

if __name__ == "__main__":
    results = Table("case", "seconds", "peer", "its seconds", "times faster")
    for case in chosen(list(CASES)):
        CASES[case][0](results, CASES[case][1])
