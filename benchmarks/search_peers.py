"""The exact peers. Each builds an index and returns a function from queries and k to indices, using all cores."""

import faiss
import napf
import numpy as np
from pykdtree.kdtree import KDTree
from scipy import sparse
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors

from graphknn.runtime import run, spans, thread_count


def _ckdtree(X, p):
    tree = cKDTree(X)
    return lambda Q, k: tree.query(Q, k, p=p, workers=-1)[1]


def _pykdtree(X, p):
    tree = KDTree(X)
    return lambda Q, k: tree.query(Q, k)[1]


def _napf(X, p):
    tree = napf.KDT(X, metric=int(p), nthread=thread_count())
    return lambda Q, k: tree.knn_search(Q, k, nthread=thread_count())[1]


def _scikit_learn(X, p, metric="minkowski"):
    index = NearestNeighbors(metric=metric, p=p, n_jobs=-1).fit(X)
    return lambda Q, k: index.kneighbors(Q, k)[1]


def _faiss(X, p):
    index = faiss.IndexFlat(X.shape[1], {2: faiss.METRIC_L2, 1: faiss.METRIC_L1, np.inf: faiss.METRIC_Linf}[p])
    index.add(X)
    return lambda Q, k: index.search(Q, k)[1]


def _product(X, p):
    X = X.astype(np.float32, copy=False)
    half = np.einsum("ij,ij->i", X, X) / 2

    def query(Q, k):
        found = []
        for part in spans(len(Q), max(128, 2**23 / len(X))):
            scores = Q[part].astype(np.float32) @ X.T
            np.subtract(half, scores, out=scores)
            rows = spans(len(scores), 16)
            found += run(lambda some, s=scores: s[some].argpartition(k - 1)[:, :k].copy(), rows, thread_count())
        return np.concatenate(found)

    return query


def _map_for(X, metric):
    """What a user does to serve a metric with a Euclidean index."""
    if metric == "cosine":
        return lambda Q: Q / np.linalg.norm(Q, axis=1, keepdims=True)
    if metric == "mahalanobis":
        root = np.linalg.cholesky(np.linalg.inv(np.cov(X.T))).astype(X.dtype)
        return lambda Q: Q @ root

    def on_sphere(Q):
        north, east = np.radians(Q.T)
        return np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])

    return on_sphere if metric == "great_circle" else lambda Q: Q


def peers(X, metric="euclidean", p=2):
    """Return, by name, functions that build an index on X and return its query function."""
    if sparse.issparse(X):
        return {"scikit-learn": lambda: _scikit_learn(X, 2, metric)}
    p, width = {"manhattan": 1, "chebyshev": np.inf}.get(metric, p), X.shape[1]
    builders = {
        "cKDTree": _ckdtree,
        "pykdtree": p == 2 and width < 128 and _pykdtree,
        "napf": p in (1, 2) and width < 128 and _napf,
        "scikit-learn": _scikit_learn,
        "FAISS": p in (1, 2, np.inf) and width > 4 and _faiss,
        "product": p == 2 and width > 4 and _product,
    }

    def floats(Q):
        return Q.astype(np.float32) if Q.dtype == np.uint8 else Q

    def build(builder):
        mapping = _map_for(floats(X), metric)
        rows = mapping(floats(X))
        query = builder(rows, p)
        return lambda Q, k: query(rows if Q is X else mapping(floats(Q)), k)

    return {name: lambda builder=builder: build(builder) for name, builder in builders.items() if builder}
