"""Reading files, beside pandas and NetworkX: `python -m benchmarks.files [CASE ...] [--scaling]`.

A network is timed from the file to a sparse matrix. With --scaling, graphknn alone reads each case at one and at ten
times a size.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from benchmarks.harness import Table, chosen, peak_memory, timed
from graphknn.files import read, read_table


def edge_frame(edges, named=False):
    ends = np.random.default_rng(0).integers(edges // 10, size=(edges, 2))
    frame = pd.DataFrame(ends[ends[:, 0] != ends[:, 1]], columns=["source", "target"])
    return "user_" + frame.astype(str) if named else frame


def to_matrix(frame):
    """The quickest way with pandas and scipy alone, without any check."""
    codes, nodes = pd.factorize(pd.concat([frame.iloc[:, 0], frame.iloc[:, 1]]))
    matrix = csr_array((np.ones(len(frame)), codes.reshape(2, -1)), shape=(len(nodes), len(nodes)))
    return matrix.maximum(matrix.T)


def edge_list(path, size, named=False):
    edge_frame(size, named).to_csv(path, index=False)
    return lambda: read(path)[0].weights.nnz, "pandas and scipy", lambda: to_matrix(pd.read_csv(path)).nnz


def spaced_list(path, size):
    edge_frame(size).to_csv(path, index=False, header=False, sep=" ")
    return lambda: read(path)[0].weights.nnz, "NetworkX", lambda: nx.to_scipy_sparse_array(nx.read_edgelist(path)).nnz


def graph_file(write, load, path, size):
    network = nx.from_pandas_edgelist(edge_frame(size, named=True))
    nx.set_node_attributes(network, {node: f"club {number % 7}" for number, node in enumerate(network)}, "club")
    write(network, path)
    return lambda: read(path)[0].weights.nnz, "NetworkX", lambda: nx.to_scipy_sparse_array(load(path)).nnz


def table(path, size, mixed=False, engine=None):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(size, 10)).round(5)).add_prefix("x")
    if mixed:
        for column in ("x0", "x1", "x2", "x3"):
            frame[column] = rng.choice(["north", "south", "east", "west", "far away"], size)
        frame["x4"] = rng.integers(1000, size=size)
    (frame.to_excel if engine else frame.to_csv)(path, index=False)
    load = partial(pd.read_excel, engine=engine) if engine else pd.read_csv
    return lambda: read_table(path).shape, f"pandas with {engine}" if engine else "pandas", lambda: load(path).shape


CASES = {
    "edges-numbered.csv": (edge_list, 2_000_000),
    "edges-named.csv": (partial(edge_list, named=True), 1_000_000),
    "edges-spaced.txt": (spaced_list, 300_000),
    "network.graphml": (partial(graph_file, nx.write_graphml, nx.read_graphml), 100_000),
    "network.gexf": (partial(graph_file, nx.write_gexf, nx.read_gexf), 100_000),
    "network.gml": (partial(graph_file, nx.write_gml, nx.read_gml), 100_000),
    "network.net": (partial(graph_file, nx.write_pajek, nx.read_pajek), 100_000),
    "table-numbers.csv": (table, 500_000),
    "table-mixed.csv": (partial(table, mixed=True), 500_000),
    "table.xlsx": (partial(table, mixed=True, engine="openpyxl"), 20_000),
    "table-again.xlsx": (partial(table, mixed=True, engine="calamine"), 20_000),
}


def compare(folder):
    results = Table("File", "Edges or rows", "graphknn, s", "Peer", "Peer, s", "Ratio")
    for name in chosen(CASES):
        make, size = CASES[name]
        ours, peer, theirs = make(folder / name, size)
        (our_time, our_answer), (their_time, their_answer) = timed(ours), timed(theirs)
        assert our_answer == their_answer, name
        results.add(name, f"{size:,}", our_time, peer, their_time, their_time / our_time)


def scale(folder):
    results = Table("File", "Time, ten times the input", "Memory, ten times the input")
    for name in chosen(CASES):
        make, size = CASES[name]
        costs = []
        for count in (size // 10, size):
            ours = make(folder / name, count)[0]
            costs.append([timed(ours, budget=0.5)[0], peak_memory(ours)])
        results.add(name, *np.divide(costs[1], costs[0]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (scale if "--scaling" in sys.argv else compare)(Path(scratch))
