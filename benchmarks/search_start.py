"""What a new process waits for: imports, the compiler, and Ctrl-C."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.harness import Table

ROWS = "import numpy as np; X = np.random.default_rng(0).normal(size=({}, {}))\n"
OURS = "import graphknn as gk; gk.knn_graph(X, 15)\n"
THEIRS = "from sklearn.neighbors import kneighbors_graph; kneighbors_graph(X, 15, mode='distance')\n"
INTERRUPTED = """
import os, signal, threading, time, graphknn as gk
gk.knn_graph(X[:20000], 15)
due = time.monotonic() + {}
threading.Timer(due - time.monotonic(), os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    gk.knn_graph(X, 15)
except KeyboardInterrupt:
    print(time.monotonic() - due)
"""


def process(code, cache):
    """Return the seconds that a new Python takes to run the code, and what it printed."""
    start, settings = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
    done = subprocess.run([sys.executable, "-c", code], env=settings, capture_output=True, text=True, check=True)
    return time.perf_counter() - start, done.stdout


def main():
    report = Table("A new process", "graphknn (s)", "scikit-learn (s)")
    with tempfile.TemporaryDirectory() as cache:
        times = [min(process(ROWS.format(500, 10) + code, cache)[0] for _ in range(5)) for code in (OURS, THEIRS)]
        assert not os.listdir(cache), "500 rows were compiled for"
        report.add("500×10, nothing cached", *times)
    for shape, large in (((100_000, 3), (5_000_000, 3)), ((20_000, 64), (1_000_000, 64))):
        rows, name = ROWS.format(*shape), "{:,}×{}".format(*shape)
        with tempfile.TemporaryDirectory() as cache:
            report.add(f"{name}, the first call ever", process(rows + OURS, cache)[0], "")
            report.add(f"{name}, afterwards", process(rows + OURS, cache)[0], process(rows + THEIRS, cache)[0])
            waits = [process(ROWS.format(*large) + INTERRUPTED.format(delay), cache)[1] for delay in (0.1, 0.7, 1.5)]
            report.add("{:,}×{}, from Ctrl-C to the exception".format(*large), max(map(float, filter(None, waits))), "")


if __name__ == "__main__":
    main()
