"""Approximate graphs beside the fastest approximate peer at the same recall, index building included.

Each peer is tuned in hindsight, up a ladder of settings, and charged the time of the first that reaches the recall.
The query time of FAISS and hnswlib is measured on 4,000 rows and scaled to all. PyNNDescent is warmed up first.
--alone skips the peers; --peer=NAME runs one.
"""

import sys
from functools import partial

import numpy as np

import graphknn as gk
from benchmarks.harness import Table, chosen, timed
from benchmarks.search_data import descriptors, embeddings, fashion

K, RECALLS = 15, (0.9, 0.95, 0.99)
CASES = {
    "images-100k": (partial(fashion, 100_000), "euclidean"),
    "embeddings-100k": (partial(embeddings, 100_000), "cosine"),
    "descriptors-200k": (partial(descriptors, 200_000), "cosine"),
    "descriptors-1M": (partial(descriptors, 1_000_000), "euclidean"),
}


def ivf(X, some):
    import faiss

    def build():
        index = faiss.IndexIVFFlat(faiss.IndexFlatL2(X.shape[1]), X.shape[1], int(2 * len(X) ** 0.5))
        index.cp.niter, index.cp.max_points_per_centroid = 8, 48
        index.train(X)
        index.add(X)
        return index

    built, index = timed(build, most=1)
    for index.nprobe in (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256):
        seconds, found = timed(lambda: index.search(X[some], K + 1)[1], most=1)
        yield built + seconds * len(X) / len(some), found


def hnsw(X, some, library):
    if library == "FAISS":
        import faiss

        index = faiss.IndexHNSWFlat(X.shape[1], 16)
        built = timed(lambda: index.add(X), most=1)[0]
        search = lambda ef: index.search(X[some], K + 1, params=faiss.SearchParametersHNSW(efSearch=ef))[1]  # noqa: E731
    else:
        import hnswlib

        index = hnswlib.Index("l2", X.shape[1])
        index.init_index(len(X), M=16, ef_construction=40)
        built = timed(lambda: index.add_items(X), most=1)[0]
        search = lambda ef: index.set_ef(ef) or index.knn_query(X[some], K + 1)[0]  # noqa: E731
    for ef in (16, 24, 32, 48, 64, 96, 128, 192, 256, 384):
        seconds, found = timed(partial(search, ef), most=1)
        yield built + seconds * len(X) / len(some), found


def descent(X, some):
    from pynndescent import NNDescent

    def graph(rows, k):
        return NNDescent(rows, n_neighbors=k, random_state=0, n_jobs=-1).neighbor_graph[0]

    graph(X[:5000], K + 1)
    for k in (K + 1, 22, 30, 42, 60):
        seconds, found = timed(partial(graph, X, k), most=1)
        yield seconds, found[some, : K + 1]


PEERS = {
    "FAISS-IVF": ivf,
    "FAISS-HNSW": partial(hnsw, library="FAISS"),
    "hnswlib": partial(hnsw, library="hnswlib"),
    "PyNNDescent": descent,
}


def main():
    only = [word.partition("=")[2] for word in sys.argv if word.startswith("--peer=")]
    peers = [] if "--alone" in sys.argv else only or PEERS
    report = Table("Case", "Request", "Reported", "True", "graphknn (s)", "Peer", "Peer (s)", "Ratio")
    for name in chosen(CASES):
        X, metric = CASES[name][0](), CASES[name][1]
        some = np.random.default_rng(1).choice(len(X), 4000, replace=False)
        exact = gk.NeighborIndex(X, metric=metric).query(X[some], K + 1)[1]

        def recall_of(found, some=some, exact=exact):
            others = found != some[:, None]
            hits = (found[:, :, None] == exact[:, None, :]).any(axis=2) & others & (others.cumsum(axis=1) <= K)
            return hits.sum() / (K * len(some))

        gk.knn_graph(X[:100_000], K, metric=metric, recall=0.95)  # compiles
        ours = {}
        for recall in RECALLS:
            seconds, graph = timed(partial(gk.knn_graph, X, K, metric=metric, recall=recall), most=1)
            ours[recall] = graph.recall, recall_of(graph.weights.indices.reshape(-1, K)[some]), seconds
        X = X.astype(np.float32)
        if metric == "cosine":
            X /= np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1e-30)
        best = dict.fromkeys(RECALLS, ("none", np.inf))
        for peer in peers:
            for seconds, found in PEERS[peer](X, some):
                reached = recall_of(found)
                best |= {r: (peer, seconds) for r in RECALLS if reached >= r and seconds < best[r][1]}
                if reached >= RECALLS[-1] or seconds > best[RECALLS[-1]][1]:
                    break
        for recall in RECALLS:
            report.add(name, recall, *ours[recall], *best[recall], best[recall][1] / ours[recall][2])


if __name__ == "__main__":
    main()
