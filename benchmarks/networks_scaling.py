"""Every strategy, scheme and result method on networks, at 100 vertices, a usual size and ten times that.

python -m benchmarks.networks_scaling [PATTERN ...] [--size=10000] [--memory]

A case is named `group.call`. Growth is from the usual size to ten times that.
"""

import sys
from functools import cache, partial

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import KFold

import graphknn as gk
from benchmarks.harness import Table, chosen, peak_memory, timed
from benchmarks.networks_speed import communities, grid, path

STRATEGIES = ["observed", "mean", "diffuse", "propagate", "poisson", "auto"]


def linked(sources, targets, count):
    matrix = sparse.csr_array((np.ones(len(sources)), (sources, targets)), shape=(count, count))
    return gk.Graph.from_scipy(matrix + matrix.T)


def directed(count):
    graph, truth = communities(count, 16, 5)
    matrix = graph.weights.copy()
    matrix.data = np.random.default_rng(0).integers(0, 3, matrix.nnz) * 1.0
    matrix.eliminate_zeros()
    return gk.Graph.from_scipy(matrix), truth


SHAPES = {
    "social": lambda n: communities(n, 10, 5),
    "directed": directed,
    "path": path,
    "grid": lambda n: grid(round(n**0.5)),
    "star": lambda n: (linked(np.zeros(n - 1, int), np.arange(1, n), n), np.arange(n) % 3),
    "components": lambda n: (linked(np.arange(n), np.arange(n) // 5 * 5, n), np.arange(n) // 5 % 3),
    "classes": lambda n: communities(n, 10, min(200, n // 2)),
}


@cache
def problem(shape, count, kind="class"):
    """Return a graph, and an attribute that is known at three vertices in ten."""
    graph, truth = SHAPES[shape](count)
    rng = np.random.default_rng(1)
    values = truth + (kind != "class") * rng.normal(size=len(truth))
    values[rng.random(len(truth)) > 0.3] = np.nan
    return graph, values[:, None] * [1, 2, -1] if kind == "vector" else values


@cache
def network(count):
    graph, values = problem("social", count)
    G = nx.from_scipy_sparse_array(graph.weights)
    nx.set_node_attributes(G, {i: f"c{value:.0f}" for i, value in enumerate(values) if value >= 0}, "label")
    return G


def imputing(shape, strategy, kind, count, **options):
    graph, values = problem(shape, count, kind)
    kind = "class" if kind == "class" else "number"
    return lambda: gk.impute(graph, values, strategy=strategy, kind=kind, **options).values


def with_covariates(form, count):
    rng = np.random.default_rng(0)
    table = rng.random((count, 8)) if form == "dense" else sparse.random_array((count, 2000), density=0.01, rng=rng)
    return imputing("social", "auto", "class", count, covariates=table)


def through(interface, count):
    graph, values = problem("social", count)
    series = pd.Series(values).dropna().astype(str)
    arguments = {
        "scipy": lambda: (graph.weights, series),
        "dict": lambda: (graph, series.to_dict()),
        "table": lambda: (graph, pd.DataFrame({"a": series, "b": series.astype(float) / 3})),
        "networkx": lambda: (network(count), "label"),
    }[interface]()
    return lambda: gk.impute(*arguments, strategy="observed").values


def converting(call, count):
    graph = problem("directed", count)[0]
    frame = graph.to_edges().sample(frac=1, random_state=0)
    text = frame.astype({"source": str, "target": str}) if call == "from_edges_text" else None
    measured = gk.Graph.from_edges(frame, distance="weight", direction="out")
    return {
        "from_edges": lambda: gk.Graph.from_edges(frame),
        "from_edges_weights": lambda: gk.Graph.from_edges(frame, weight="weight"),
        "from_edges_text": lambda: gk.Graph.from_edges(text),
        "from_scipy": lambda: gk.Graph.from_scipy(graph.weights),
        "symmetrize": graph.symmetrize,
        "symmetrize_distances": measured.symmetrize,
        "reweight": lambda: measured.reweight("gaussian"),
        "to_edges": graph.to_edges,
        "to_networkx": graph.to_networkx,
    }[call]


def validating(scheme, count):
    graph, values = problem("social", count)
    cv = {"folds": 10, "fraction": 0.2, "labels": np.arange(count) % 5, "splitter": KFold(5)}.get(scheme, scheme)
    if scheme == "missing_curve":
        return lambda: gk.missing_curve(graph, values, strategy="observed", kind="class")
    return lambda: gk.cross_validate(graph, values, strategy="observed", kind="class", cv=cv)


def asking(method, strategy, count):
    """The time includes the call that makes the result, since a result keeps its answers."""
    kind = "number" if method == "interval" else "class"
    graph, values = problem("social", count, kind)
    if method in ("predictions", "by_support"):
        return lambda: getattr(gk.cross_validate(graph, values, strategy=strategy, kind=kind), method)
    arguments = {
        "explain": lambda: [1],
        "predict": lambda: [{-i: [i, i + 1, i + 2] for i in range(1, count // 10)}],
        "write_to": lambda: [nx.empty_graph(count)],
    }.get(method, list)()

    def ask():
        answer = getattr(gk.impute(graph, values, strategy=strategy, kind=kind), method)
        return answer if method == "probabilities" else answer(*arguments)

    return ask


METHODS = ["probabilities", "to_frame", "write_to", "explain", "predict", "interval", "suspects", "suggest"]
CONVERSIONS = ["from_edges", "from_edges_weights", "from_edges_text", "from_scipy", "symmetrize"]
CONVERSIONS += ["symmetrize_distances", "reweight", "to_edges", "to_networkx"]
SCHEMES = ["folds", "loo", "fraction", "blocks", "like_missing", "labels", "splitter", "missing_curve"]
CASES = {
    **{f"{shape}.{name}": partial(imputing, shape, name, "class") for shape in SHAPES for name in STRATEGIES},
    **{
        f"{kind}.{name}": partial(imputing, "social", name, kind)
        for kind in ["number", "vector"]
        for name in STRATEGIES
        if name != "poisson"
    },
    **{f"covariates.{form}": partial(with_covariates, form) for form in ["dense", "sparse"]},
    **{f"input.{name}": partial(through, name) for name in ["scipy", "dict", "table", "networkx"]},
    **{f"graph.{call}": partial(converting, call) for call in CONVERSIONS},
    **{f"cv.{scheme}": partial(validating, scheme) for scheme in SCHEMES},
    **{f"result.{method}": partial(asking, method, "observed") for method in [*METHODS, "predictions", "by_support"]},
    **{f"blend.{method}": partial(asking, method, "auto") for method in ["explain", "predict", "interval", "suspects"]},
}

if __name__ == "__main__":
    usual = next((int(word[7:]) for word in sys.argv if word.startswith("--size=")), 10_000)
    table = Table("case", "ms at 100", f"ms at {usual:,}", f"ms at {10 * usual:,}", "time grows", "memory grows")
    for case in chosen(list(CASES)):
        calls = [CASES[case](count) for count in (100, usual, 10 * usual)]
        calls[0]()  # what a first call imports is no part of its time
        times = [1000 * timed(call, budget=0.15, most=4)[0] for call in calls]
        memory = f"{peak_memory(calls[2]) / peak_memory(calls[1]):.1f}" if "--memory" in sys.argv else "-"
        table.add(case, *(f"{each:,.1f}" for each in times), f"{times[2] / times[1]:.1f}", memory)
