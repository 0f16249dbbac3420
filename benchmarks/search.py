"""Exact search beside the fastest exact peer of each case, from the user's array to the result.

The peers first race on a sample of the queries, and the winner is then timed on all of them. Case names are
"group:data". --alone skips the peers; --engines times each of our engines; --memory adds the peak.
"""

import sys
import time
from functools import partial

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances, pairwise_distances

import graphknn as gk
from benchmarks.harness import Table, chosen, geometric_mean, peak_memory, timed
from benchmarks.search_data import embeddings, fashion, features, glosses, sift, synthetic, table
from benchmarks.search_peers import peers

F32 = np.float32
DATA = {
    "uniform-1Mx2": partial(synthetic, "uniform", 10**6, 2),
    "uniform-1Mx3-f32": partial(synthetic, "uniform", 10**6, 3, F32),
    "uniform-10kx3": partial(synthetic, "uniform", 10**4, 3),
    "uniform-100kx3": partial(synthetic, "uniform", 10**5, 3),
    "integers-300kx3": partial(synthetic, "integers", 300_000, 3),
    "cauchy-200kx4": partial(synthetic, "cauchy", 200_000, 4),
    "duplicates-200kx5": partial(synthetic, "duplicates", 200_000, 5),
    "gaussian-100kx8": partial(synthetic, "gaussian", 10**5, 8),
    "gaussian-20kx12": partial(synthetic, "gaussian", 20_000, 12),
    "clustered-100kx16": partial(synthetic, "clustered", 10**5, 16),
    "gaussian-50kx32-f32": partial(synthetic, "gaussian", 50_000, 32, F32),
    "cauchy-30kx32": partial(synthetic, "cauchy", 30_000, 32),
    "manifold-50kx64": partial(synthetic, "manifold", 50_000, 64),
    "gaussian-10kx100": partial(synthetic, "gaussian", 10_000, 100),
    "gaussian-10kx1000-f32": partial(synthetic, "gaussian", 10_000, 1000, F32),
    "world_cities": partial(table, "world_cities", "latitude", "longitude"),
    **{name: partial(table, name) for name in ("adult", "california_housing", "shuttle", "letter")},
    "sift_photos-u8": sift,
    "fashion-30k-u8": partial(fashion, 30_000),
    "embeddings-30k-f32": partial(embeddings, 30_000),
}
GRAPHS = list(DATA)
SMALL = {f"gaussian-{n}x{d}": partial(synthetic, "gaussian", n, d) for n in (300, 1000, 3000) for d in (3, 20, 300)}
SMALL |= {name: partial(table, name) for name in ("satellite", "spambase")}
DATA |= SMALL | {"fashion-10k-u8": partial(fashion, 10_000), "glosses-20k": partial(glosses, 20_000)}
DATA["facebook_pages"] = partial(features, "facebook_pages")


def case(data, k=15, queries=None, **options):
    return {"data": data, "k": k, "queries": queries, "options": options}


CASES = {f"graph:{name}": case(name) for name in GRAPHS}
for name in ("uniform-100kx3", "letter", "sift_photos-u8"):
    CASES |= {f"graph:{name}-k{k}": case(name, k) for k in (1, 200)}
for metric in ("manhattan", "chebyshev"):
    CASES |= {f"{metric}:{name}": case(name, metric=metric) for name in ("uniform-100kx3", "letter", "fashion-10k-u8")}
CASES |= {f"p3:{name}": case(name, metric="minkowski", p=3) for name in ("uniform-100kx3", "spambase")}
CASES |= {f"cosine:{name}": case(name, metric="cosine") for name in ("cauchy-200kx4", "letter", "embeddings-30k-f32")}
CASES |= {f"mahalanobis:{name}": case(name, metric="mahalanobis") for name in ("uniform-100kx3", "sift_photos-u8")}
CASES["great_circle:world_cities"] = case("world_cities", metric="great_circle")
for metric in ("cosine", "euclidean", "manhattan"):
    CASES |= {f"sparse-{metric}:{name}": case(name, metric=metric) for name in ("glosses-20k", "facebook_pages")}
for name in ("uniform-1Mx2", "gaussian-100kx8", "shuttle", "letter", "sift_photos-u8", "fashion-30k-u8", GRAPHS[-1]):
    CASES |= {f"batch:{name}": case(name, queries=0.1), f"row:{name}": case(name, queries=1)}
CASES |= {f"small:{name}": case(name) for name in SMALL}


def true_distances(X, Q, metric="euclidean", p=2):
    if sparse.issparse(X):
        return pairwise_distances(Q.astype(float), X.astype(float), metric=metric)
    if metric == "great_circle":
        return 6371.0088 * haversine_distances(np.radians(Q), np.radians(X))
    if metric == "mahalanobis":
        root = np.linalg.cholesky(np.linalg.inv(np.cov(X.T, bias=True)))
        return cdist(Q @ root, X @ root)
    return cdist(Q, X, {"manhattan": "cityblock"}.get(metric, metric), **({"p": p} if metric == "minkowski" else {}))


def check(X, Q, k, options, result):
    """Compare some rows' distances, and the rows that they name, with a float64 search."""
    if Q is None:
        distances, indices = (array.reshape(-1, k) for array in (result.distances.data, result.distances.indices))
    else:
        distances, indices = result
    some = np.unique(np.linspace(0, len(indices) - 1, 8).astype(int))
    truth = true_distances(X, (X if Q is None else Q)[some], **options)
    if Q is None:
        truth[np.arange(len(some)), some] = np.inf
    close = partial(np.testing.assert_allclose, rtol=1e-9, atol=1e-7 if sparse.issparse(X) else 1e-12)
    close(np.sort(distances[some]), np.sort(np.partition(truth, k - 1)[:, :k]))
    close(distances[some], np.take_along_axis(truth, indices[some], 1))


def fastest_peer(X, Q, k, options, only=None):
    """Return the name of the peer that should finish first, its builder and its index."""
    estimates, count = {}, Q.shape[0]
    for name, build in peers(X, **options).items():
        if only not in (None, name):
            continue
        built, query = timed(build, most=1)
        size, spent = min(16, count), 0
        while True:
            start = time.perf_counter()
            query(Q[count // 3 :][:size] if size < count else Q, k)
            spent = time.perf_counter() - start
            if size == count or (spent > 0.04 and (size >= 1024 or name not in ("FAISS", "product") or spent > 0.3)):
                break
            size = min(4 * size, count)
        estimates[name] = (built * (count > 1) + spent * count / size, build, query)
    name = min(estimates, key=lambda name: estimates[name][0])
    return name, *estimates[name][1:]


def time_engines(X, Q, k, options):
    def search(name):
        searcher = gk.NeighborIndex(X, **options).searcher
        with searcher.job() as job:
            searcher._engine(0).search(Q, k, job, name)
        return searcher._engine(0)

    names = ["tiles"] + ["tree"] * (X.shape[1] <= 64)
    times = {name: timed(partial(search, name), 0.3, 3)[0] for name in names}
    picked = next(iter(search(None).engines))
    return ", ".join(f"{name}{'*' * (name == picked)} {seconds:.3g}" for name, seconds in times.items())


def measure(name, data, k, queries, options):
    X, Q = DATA[data](), None
    if queries:
        X = X[np.random.default_rng(0).permutation(X.shape[0])]
        count = 1 if queries == 1 else int(queries * len(X))
        X, Q = X[count:], X[:count]
    if queries == 1:  # on an index in steady use
        index = gk.NeighborIndex(X, **options)
        index.query(X[:1000], k)
        ours = partial(index.query, Q, k)
    elif queries:
        ours = lambda: gk.NeighborIndex(X, **options).query(Q, k)  # noqa: E731
    else:
        ours = partial(gk.knn_graph, X, k, **options)
    repeats = 200 if queries == 1 else 7
    result = ours()
    check(X, Q, k, options, result)
    del result
    seconds = timed(ours, 0.4, repeats)[0]
    row = [name, "×".join(map(str, X.shape)), k, seconds]
    if "--alone" not in sys.argv:
        asked, depth = (X, k + 1) if Q is None else (Q, k)
        peer, build, query = fastest_peer(X, asked, depth, options, "scikit-learn" if "small:" in name else None)
        theirs = timed(lambda: (query if queries == 1 else build())(asked, depth), 0.5, repeats)[0]
        row += [peer, theirs, theirs / seconds]
        time.sleep(0.1)  # the peers' threads spin for a while
    if "--engines" in sys.argv:
        row.append(time_engines(X, Q, k, options))
    if "--memory" in sys.argv:
        size = 12 * X.nnz if sparse.issparse(X) else 8 * X.size
        row.append(peak_memory(ours) / (3 * size + 2 * 20 * k * (X if Q is None else Q).shape[0]))
    return row


def main():
    columns = ["Case", "Shape", "k", "graphknn (s)"] + ["Peer", "Peer (s)", "Ratio"] * ("--alone" not in sys.argv)
    report = Table(*columns, *["Engines"] * ("--engines" in sys.argv), *["Peak / bound"] * ("--memory" in sys.argv))
    for name in chosen(CASES):
        report.add(*measure(name, **CASES[name]))
    if "Ratio" in columns:
        print(f"\nGeometric mean {geometric_mean(report.column('Ratio')):.1f}, least {min(report.column('Ratio')):.1f}")


if __name__ == "__main__":
    main()
