"""Float64 differences and a stable sort. This shares no code with the package."""

import numpy as np

from graphknn.search import Searcher


def all_distances(X, Q, metric="euclidean", p=2):
    X, Q = np.asarray(X, float), np.asarray(Q, float)
    if metric == "cosine":
        lengths = np.sqrt((Q * Q).sum(1)[:, None] * (X * X).sum(1))
        return 1 - np.divide(Q @ X.T, lengths, out=np.zeros(lengths.shape), where=lengths > 0)
    p = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}.get(metric, p)
    if p == 2:
        return np.array([np.sqrt(((X - q) ** 2).sum(1)) for q in Q])
    return np.array([np.linalg.norm(X - q, p, axis=1) for q in Q])


def nearest(distances, k, own=None):
    distances = distances.copy()
    if own is not None:
        distances[np.arange(len(own)), own] = np.inf
    order = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, order, 1), order


def with_engine(name, X, Q, k, categorical=None, **options):
    """Search with the named engine, whatever the size."""
    searcher = Searcher(X, categorical, **options)
    queries = None if Q is None else searcher.metric.prepare(Q)
    with searcher.job() as job:
        distances, indices = searcher._engine(0).search(queries, k, job, name)
    return searcher.metric.finish(distances, X if Q is None else Q), indices


def awkward(name, n, d, seed=0):
    """Data that defeats narrow arithmetic, pruning, or both."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    if name == "outlier":
        X[n // 3] = 1e12
    return {
        "ordinary": lambda: X,
        "outlier": lambda: X,
        "offset": lambda: X + 1e9,
        "far clusters": lambda: X * 1e-3 + 1e6 * rng.normal(size=(4, d))[rng.integers(4, size=n)],
        "cauchy": lambda: rng.standard_cauchy((n, d)),
        "close": lambda: 1 + 1e-10 * X,
        "close and ordinary": lambda: np.where(rng.random((n, 1)) < 0.4, 2 + 1e-10 * X, X),
        "grid": lambda: rng.integers(0, max(3, round(n ** (1 / d))), (n, d)).astype(float),
        "tiny": lambda: X * 1e-60,
        "huge": lambda: X * 1e60,
        "identical": lambda: np.ones((n, d)),
        "half identical": lambda: np.where(rng.random((n, 1)) < 0.5, 0.5, X),
    }[name]()


AWKWARD = ["ordinary", "outlier", "offset", "far clusters", "cauchy", "close", "close and ordinary", "grid", "tiny"]
AWKWARD += ["huge", "identical", "half identical"]
