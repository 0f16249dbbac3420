"""Files and the command line, beside pandas, NetworkX and scikit-learn: `python -m benchmarks.files [CASE ...]`.

A network is read from the file to a sparse matrix. Each case runs at a small size, a usual one and ten times that.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from benchmarks.harness import Table, chosen, peak_memory, timed
from graphknn.files import read, read_table, write_network, write_table
from graphknn.graph import Graph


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


def written_network(write, path, size):
    graph = Graph.from_edges(edge_frame(size, named=True))
    clubs = pd.DataFrame({"club": [f"club {number % 7}" for number in range(len(graph))]}, graph.nodes)
    network = nx.Graph(graph.to_networkx())
    nx.set_node_attributes(network, clubs["club"].to_dict(), "club")
    return lambda: write_network(graph, clubs, path), "NetworkX", lambda: write(network, path)


def written_table(path, size):
    frame = edge_frame(size).assign(weight=1.0, distance=lambda edges: np.random.default_rng(0).random(len(edges)))
    save = frame.to_excel if path.suffix == ".xlsx" else frame.to_csv
    return lambda: write_table(frame, path), "pandas", lambda: save(path, index=False)


IMPUTE = """
import networkx as nx, pandas as pd
G = nx.from_pandas_edgelist(pd.read_csv("edges.csv"))
nx.set_node_attributes(G, pd.read_csv("nodes.csv", index_col="id")["club"].dropna().to_dict(), "label")
pd.Series(nx.node_classification.harmonic_function(G), list(G)).to_csv("out.csv")
"""
BUILD = """
import pandas as pd
from sklearn.neighbors import kneighbors_graph
A = kneighbors_graph(pd.read_csv("rows.csv").drop(columns="side"), 10, mode="distance", n_jobs=-1).tocoo()
pd.DataFrame({"source": A.row, "target": A.col, "weight": 1.0, "distance": A.data}).to_csv("out.csv", index=False)
"""
PREDICT = """
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
X = pd.read_csv("rows.csv")
y = X.pop("side")
model = GridSearchCV(KNeighborsClassifier(n_jobs=-1), {"n_neighbors": [1, 3, 5, 10, 20, 50]}).fit(X, y)
pd.Series(model.predict(X)).to_csv("out.csv")
"""


def command(line, peer, script, path, size):
    """Whole processes, from their start to the output file."""
    rng, folder = np.random.default_rng(0), path.parent
    if line.startswith("impute"):
        edge_frame(size).to_csv(folder / "edges.csv", index=False)
        clubs = pd.Series(rng.choice(["red", "green", "blue", None], size // 10), name="club")
        clubs.to_csv(folder / "nodes.csv", index_label="id")
    else:
        rows = pd.DataFrame(rng.normal(size=(size, 5)).round(5)).add_prefix("x")
        rows.assign(side=np.where(rows["x0"] > rows["x1"], "left", "right")).to_csv(folder / "rows.csv", index=False)

    def run(*words):
        subprocess.run([sys.executable, *words], cwd=folder, check=True, capture_output=True)

    return lambda: run("-m", "graphknn", *line.split(), "-o", "out.csv"), peer, lambda: run("-c", script)


NETWORK = "edges.csv --nodes nodes.csv"
FORMATS = {"graphml": "graphml", "gexf": "gexf", "gml": "gml", "net": "pajek"}
CASES = {  # with the usual size, in edges or rows
    "read-edges-numbered.csv": (edge_list, 200_000),
    "read-edges-named.csv": (partial(edge_list, named=True), 100_000),
    "read-edges-spaced.txt": (spaced_list, 30_000),
    **{
        f"read.{suffix}": (partial(graph_file, getattr(nx, f"write_{name}"), getattr(nx, f"read_{name}")), 10_000)
        for suffix, name in FORMATS.items()
    },
    "read-numbers.csv": (table, 50_000),
    "read-mixed.csv": (partial(table, mixed=True), 50_000),
    "read.xlsx": (partial(table, mixed=True, engine="openpyxl"), 2000),
    "read-again.xlsx": (partial(table, mixed=True, engine="calamine"), 2000),
    **{
        f"write.{suffix}": (partial(written_network, getattr(nx, f"write_{name}")), 10_000)
        for suffix, name in FORMATS.items()
    },
    "write.csv": (written_table, 100_000),
    "write.csv.gz": (written_table, 50_000),
    "write.xlsx": (written_table, 3000),
    "command-impute": (
        partial(command, f"impute {NETWORK} --attribute club --strategy propagate", "NetworkX", IMPUTE),
        10_000,
    ),
    "command-build": (partial(command, "build rows.csv -k 10 --exclude side", "scikit-learn", BUILD), 10_000),
    "command-predict": (partial(command, "predict rows.csv rows.csv --target side", "scikit-learn", PREDICT), 5000),
}
SMALL = 300


def compare(folder):
    sizes = ("Small, ms", "Usual, ms", "Ten times, ms")
    results = Table("Case", "Peer", "Usual size", *sizes, "Speed-up", "Growth of time", "Growth of memory")
    for name in chosen(CASES):
        (make, usual), times, memory = CASES[name], [], []
        for size in (SMALL, usual, 10 * usual):
            ours, peer, theirs = make(folder / name, size)
            (our_time, our_answer), (their_time, their_answer) = timed(ours, 0.4), timed(theirs, 0.4)
            assert our_answer == their_answer, name
            times.append((our_time, their_time))
            if not name.startswith("command"):
                memory.append(peak_memory(ours))
        cells = [" / ".join(f"{float(f'{1000 * time:.2g}'):,g}" for time in pair) for pair in times]
        growth = (f"{times[2][0] / times[1][0]:.1f}", f"{memory[2] / memory[1]:.1f}" if memory else "")
        results.add(name, peer, f"{usual:,}", *cells, f"{times[2][1] / times[2][0]:.1f}", *growth)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch))
