"""The real graphs, their attributes, the splits and the peers that the network benchmarks share."""

import warnings
import zlib
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse

import graphknn as gk
from benchmarks.harness import data_folder

CLASSES = {
    "cora": ["label"],
    "pubmed": ["label"],
    "email_eu_core": ["department"],
    "football": ["conference"],
    "lastfm_asia": ["country"],
    "squirrel_filtered": ["label"],
    "twitch_ptbr": ["mature", "partner"],
    "citeseer": ["label"],
    "facebook_pages": ["page_type"],
    "lazega": ["Practice", "Office"],
    "polblogs": ["leaning"],
    "ppi_cc": ["ICSC"],
    "texas": ["label"],
}
NUMBERS = {
    "county_2012": ["election", "income", "education", "unemployment"],
    "twitch_ptbr": ["log_views", "days"],
    "lazega": ["Age", "Years"],
    "wiki_chameleon": ["log_traffic"],
}
HELD_OUT = ["citeseer", "facebook_pages", "lazega", "polblogs", "ppi_cc", "texas", "wiki_chameleon"]
DIRECTED = ["email_eu_core", "polblogs"]


@cache
def load(name):
    """Return a data set's graph and its table of attributes."""
    folder = data_folder() / "graphs" / name
    table = pd.read_csv(folder / "nodes.csv", index_col="node")
    direction = "out" if name in DIRECTED else "both"
    return gk.Graph.from_edges(pd.read_csv(folder / "edges.csv"), nodes=table.index, direction=direction), table


def features(name):
    return sparse.load_npz(data_folder() / "graphs" / name / "features.npz")


def truth_of(name, column, kind):
    """Return an attribute as floats, classes as codes, with NaN where the data set has a gap."""
    values = load(name)[1][column]
    codes = pd.factorize(values, sort=True)[0]
    return values.to_numpy(float) if kind == "number" else np.where(codes < 0, np.nan, codes)


def known_mask(truth, amount, seed):
    """Choose the known vertices: a share of them, or a number for each class."""
    rng = np.random.default_rng([seed, zlib.crc32(repr((amount, len(truth))).encode())])
    rows = rng.permutation(np.flatnonzero(~np.isnan(truth)))
    if isinstance(amount, float):
        rows = rows[: round(amount * len(rows))]
    else:
        rows = rows[pd.Series(rows).groupby(truth[rows]).cumcount() < amount]
    return np.isin(np.arange(len(truth)), rows)


def error(truth, estimates, rows, kind):
    misses = np.asarray(estimates, float)[rows] - truth[rows]
    return float(np.mean(misses != 0) if kind == "class" else np.sqrt(np.mean(misses**2)))


@cache
def peer_graphs(name):
    """Peers get the undirected graph, which most of them require."""
    matrix = sparse.csr_matrix(load(name)[0].symmetrize().weights, copy=True)
    return matrix, nx.from_scipy_sparse_array(matrix)


def class_peers(name, values):
    """Return each peer's classes. Where a peer has no answer, it gets the most frequent class."""
    import graphlearning as gl
    from sknetwork.classification import DiffusionClassifier, PageRankClassifier, Propagation

    matrix, G = peer_graphs(name)
    known = np.flatnonzero(~np.isnan(values))
    classes, codes = np.unique(values[known], return_inverse=True)
    labels, common = dict(zip(known.tolist(), codes.tolist(), strict=True)), np.bincount(codes).argmax()
    for node, record in G.nodes(data=True):
        record.clear()
        record.update({"label": labels[node]} if node in labels else {})
    votes = matrix[:, known] @ np.eye(len(classes))[codes] + np.bincount(codes) / len(values) / 2
    found = {"baseline": np.full(len(values), common), "neighbour mean": votes.argmax(axis=1)}
    if len(classes) > 1:
        found["NetworkX harmonic"] = np.array(nx.node_classification.harmonic_function(G))
        found["NetworkX consistency"] = np.array(nx.node_classification.local_and_global_consistency(G))
        found["sknetwork diffusion"] = DiffusionClassifier().fit_predict(matrix, labels)
        found["sknetwork PageRank"] = PageRankClassifier().fit_predict(matrix, labels)
        found["sknetwork propagation"] = Propagation(n_iter=20).fit_predict(matrix, labels)
        # GraphLearning needs a label in every component, and no isolated vertex.
        component = sparse.csgraph.connected_components(matrix)[1]
        part = np.flatnonzero(np.isin(component, component[known]) & (np.diff(matrix.indptr) > 0))
        inside = np.isin(known, part)
        present, local = np.unique(codes[inside], return_inverse=True)
        methods = (
            {"Laplace": {}, "Poisson": {"solver": "gradient_descent", "max_iter": 200}} if len(present) > 1 else {}
        )
        for title, options in methods.items():
            with warnings.catch_warnings(action="ignore"):
                model = getattr(gl.ssl, title.lower())(matrix[part][:, part], **options)
                answer = np.full(len(values), -1)
                answer[part] = present[model.fit_predict(np.searchsorted(part, known[inside]), local)]
            found[f"GraphLearning {title}"] = answer
    return {peer: classes[np.where(answer < 0, common, answer)] for peer, answer in found.items()}


def number_peers(name, values):
    """Return each peer's numbers. scikit-network takes negative numbers for missing, so they are shifted."""
    from sknetwork.regression import Diffusion, Dirichlet

    matrix, known = peer_graphs(name)[0], ~np.isnan(values)
    mean, low, counts = np.nanmean(values), np.nanmin(values), matrix @ known.astype(float)
    shifted = np.where(known, values - low, -1)
    found = {
        "baseline": np.full(len(values), mean),
        "neighbour mean": np.where(counts > 0, matrix @ np.nan_to_num(values) / np.maximum(counts, 1), mean),
    }
    models = {"diffusion": Diffusion(), "Dirichlet": Dirichlet(), "Dirichlet, 200 rounds": Dirichlet(200)}
    for title, model in models.items():
        answer = model.fit_predict(matrix, shifted, init=mean - low) + low
        found[f"sknetwork {title}"] = np.where(np.diff(matrix.indptr) > 0, answer, mean)
    return found
