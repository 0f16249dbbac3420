"""The main job on real input: a table to a graph to a cross-validated error, and a network to an imputed attribute."""

from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sknetwork.classification import DiffusionClassifier

import graphknn as gk
from benchmarks.harness import Table, data_folder, timed
from benchmarks.search import fastest_peer

K = 15


def tables():
    folder = data_folder() / "tables"
    letter, cities = (pd.read_csv(folder / f"{name}.csv.gz") for name in ("letter", "world_cities"))
    yield "letter", np.ascontiguousarray(letter.drop(columns="lettr"), float), letter["lettr"].to_numpy(str)
    yield "sift_photos", *(np.load(folder / "sift_photos.npz")[name] for name in "Xy")
    yield "world_cities", np.ascontiguousarray(cities[["latitude", "longitude"]]), cities["country"].to_numpy(str)


def from_table(report, name, X, y):
    gk.knn_graph(X, K)
    ours = timed(partial(gk.knn_graph, X, K))[0]
    peer, build, _ = fastest_peer(X, X, K + 1, {})
    theirs = timed(lambda: build()(X, K + 1))[0]
    report.add(name, "graph", ours, "", peer, theirs, "", theirs / ours)
    folds = KFold(10, shuffle=True, random_state=0)
    ours, found = timed(lambda: gk.cross_validate(gk.knn_graph(X, K), y, strategy="observed", kind="class", cv=folds))
    model, rows = KNeighborsClassifier(K, n_jobs=-1), X.astype(np.float32) if X.dtype == np.uint8 else X
    theirs, scores = timed(partial(cross_val_score, model, rows, y, cv=folds))
    error = found.scores.loc["observed", "error"]
    report.add(name, "graph and 10-fold error", ours, error, "scikit-learn", theirs, 1 - scores.mean(), theirs / ours)


def from_network(report, name, attribute):
    folder = data_folder() / "graphs" / name
    truth = pd.read_csv(folder / "nodes.csv", index_col="node")[attribute]
    known = truth.sample(frac=0.5, random_state=0)
    G = nx.Graph()
    G.add_nodes_from(truth.index)
    G.add_edges_from(pd.read_csv(folder / "edges.csv").itertuples(index=False))
    nx.set_node_attributes(G, known.to_dict(), attribute)

    def diffusion():
        codes, classes = pd.factorize(pd.Series(dict(G.nodes(data=attribute))))
        return classes[DiffusionClassifier().fit_predict(csr_matrix(nx.to_scipy_sparse_array(G)), codes)]

    def measured(call):
        seconds, found = timed(call)
        return seconds, (np.asarray(found) != truth).drop(known.index).mean()

    peers = {
        "NetworkX": measured(partial(nx.node_classification.harmonic_function, G, label_name=attribute)),
        "scikit-network": measured(diffusion),
    }
    peer = min(peers, key=peers.get)
    for strategy in ("propagate", "auto"):
        ours = measured(lambda strategy=strategy: gk.impute(G, attribute, strategy=strategy, fallback=True).values)
        report.add(name, f'impute half, "{strategy}"', *ours, peer, *peers[peer], peers[peer][0] / ours[0])


def main():
    report = Table("Data", "Job", "graphknn (s)", "Error", "Fastest peer", "Peer (s)", "Peer's error", "Ratio")
    for table in tables():
        from_table(report, *table)
    from_network(report, "facebook_pages", "page_type")


if __name__ == "__main__":
    main()
