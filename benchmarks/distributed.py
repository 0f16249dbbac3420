"""Dask against one process on equal cores, and on data that the workers cannot hold.

python -m benchmarks.distributed [case patterns]
"""

import os
import tempfile
import time
from contextlib import contextmanager

import dask
import dask.array as da
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster, wait

import graphknn as gk
from benchmarks.harness import Table, chosen, timed
from graphknn.runtime import thread_count

K = 16
SPEED = {  # rows, columns, blocks
    "uniform-1m-2": (1_000_000, 2, 4),
    "uniform-4m-3": (4_000_000, 3, 4),
    "normal-1m-6": (1_000_000, 6, 4),
    "normal-100k-32": (100_000, 32, 3),
    "normal-500k-32": (500_000, 32, 5),
    "smooth-1m-2": (1_000_000, 2, 4),
    "predict-4m-3": (4_000_000, 3, 8),
}
LIMIT, WIDTH, BLOCKS, FEW = 600e6, 16, 80, 3  # bytes for each worker; columns, blocks and k of the large case


@contextmanager
def cluster(memory_limit):
    """A process for each core, on the loopback interface."""
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 40}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        tempfile.TemporaryDirectory() as folder,
        dask.config.set({"temporary-directory": folder}),
        LocalCluster(n_workers=thread_count(), threads_per_worker=1, memory_limit=memory_limit, **local) as workers,
        Client(workers) as client,
    ):
        yield client


def warm_up(X, k):
    gk.knn_graph(X, k)
    gk.NeighborIndex(X).query(X[:2000], k)


def checksum(source, target):
    return int((np.asarray(source, np.uint64) * np.uint64(2654435761) ^ np.asarray(target, np.uint64)).sum())


def scattered(client, X, blocks):
    parts = [(client.scatter(part), part.shape) for part in np.array_split(X, blocks)]
    return held(da.concatenate([da.from_delayed(part, shape, X.dtype) for part, shape in parts]))


def held(collection):
    collection = collection.persist()
    wait(collection)
    return collection


def searching(X, spread):
    """Return the work for one process, the work for the cluster, and a test of their results."""

    def same(graph, edges):
        sums = dask.compute(*(dask.delayed(checksum)(part["source"], part["target"]) for part in edges.to_delayed()))
        return sum(sums) % 2**64 == checksum(*graph.weights.nonzero())

    return lambda: gk.knn_graph(X, K), lambda: held(gk.distributed.knn_edges(spread, K)), same


def smoothing(X, spread):
    edges, values = held(gk.distributed.knn_edges(spread, K)), held(spread[:, 0])
    frame = edges.compute()

    def alone():
        graph = gk.Graph.from_edges(frame, weight="weight", distance="distance", direction="out")
        return gk.smooth(graph, pd.Series(X[:, 0])).to_frame()

    def same(ours, theirs):
        return np.allclose(ours.sort_index()["value"], theirs.compute().sort_index()["value"], rtol=1e-12)

    return alone, lambda: held(gk.distributed.smooth(edges, values, kind="number")), same


def predicting(X, spread):
    model = gk.KNNRegressor(K).fit(X[:200_000], X[:200_000, 0])
    return lambda: model.predict(X), lambda: held(model.predict(spread)), lambda a, b: (b.compute() == a).all()


def speed(names):
    """Each side starts with its data in memory and ends with its whole result in memory."""
    table = Table("Case", "Blocks", "One process, s", "Dask, s", "Ratio", "Same result")
    with cluster(None) as client:
        for name in names:
            count, width, blocks = SPEED[name]
            rng = np.random.default_rng(0)
            X = rng.normal(size=(count, width)) if name.startswith("normal") else rng.random((count, width))
            warm_up(X[:20_000], K)
            client.run(warm_up, X[:20_000], K)
            case = {"smooth": smoothing, "predict": predicting}.get(name.partition("-")[0], searching)
            *calls, same = case(X, scattered(client, X, blocks))
            (alone, expected), (together, found) = (timed(call, budget=5, most=2) for call in calls)
            table.add(name, blocks, alone, together, together / alone, same(expected, found))
            del calls, expected, found


def surface(block, count):
    """Rows on a curved sheet in WIDTH dimensions."""
    sheet = np.random.default_rng(block).random((count, 2))
    mixed = sheet @ np.random.default_rng(0).normal(size=(2, WIDTH - 2)) / 4
    return np.hstack([sheet, mixed * mixed])


def digest(edges, probes):
    return len(edges), edges[edges["source"].to_numpy() < probes]


def peak_resident():
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts in KiB


def beyond_memory(probes=8):
    """Search twice as many bytes as all the workers may hold, and check some rows by brute force."""
    table = Table("Rows", "Data, GB", "Limits, GB", "Seconds", "Worker peak, GB", "Client peak, GB", "Deaths", "Right")
    count = int(np.ceil(2 * LIMIT * thread_count() / (8 * WIDTH * BLOCKS)))
    blocks = [da.from_delayed(dask.delayed(surface)(at, count), (count, WIDTH), float) for at in range(BLOCKS)]
    X = da.concatenate(blocks)
    with cluster(int(LIMIT)) as client:
        before, start = set(client.run(os.getpid).values()), time.perf_counter()
        edges = gk.distributed.knn_edges(X, FEW, partition="space", blocks=BLOCKS)
        sizes, kept = zip(
            *dask.compute(*(dask.delayed(digest)(part, probes) for part in edges.to_delayed())), strict=True
        )
        seconds = time.perf_counter() - start
        deaths, peak = len(before - set(client.run(os.getpid).values())), max(client.run(peak_resident).values())
    own_peak, right = peak_resident(), sum(sizes) == len(X) * FEW and agrees(kept, count, probes)
    limits = LIMIT * thread_count() / 1e9
    table.add(f"{len(X):,}", X.nbytes / 1e9, limits, seconds, peak / 1e9, own_peak / 1e9, deaths, right)


def agrees(kept, count, probes):
    from scipy.spatial.distance import cdist

    queries, candidates = surface(0, count)[:probes], []
    for at in range(BLOCKS):
        distances = cdist(queries, surface(at, count))
        nearest = distances.argpartition(FEW, axis=1)[:, : FEW + 1]
        candidates.append((np.take_along_axis(distances, nearest, 1), nearest + at * count))
    distances, rows = map(np.hstack, zip(*candidates, strict=True))
    expected = np.take_along_axis(rows, distances.argsort(axis=1), 1)[:, 1 : FEW + 1]
    found = {pair for part in kept for pair in zip(part["source"], part["target"], strict=True)}
    return found == {(source, target) for source, line in enumerate(expected) for target in line}


if __name__ == "__main__":
    names = chosen(["beyond-memory", *SPEED])
    if "beyond-memory" in names:
        beyond_memory()
    if timings := [name for name in names if name in SPEED]:
        speed(timings)
