"""What every benchmark shares: named cases, timing beside peers, peak memory and one Markdown table."""

import fnmatch
import os
import platform
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np

from graphknn.runtime import thread_count


def data_folder():
    if not os.environ.get("GRAPHKNN_DATA"):
        sys.exit("Set GRAPHKNN_DATA to the folder that holds graphs/ and tables/.")
    return Path(os.environ["GRAPHKNN_DATA"])


def chosen(names):
    """Return the cases that match the command line's patterns; all of them if there is none."""
    patterns = [word for word in sys.argv[1:] if not word.startswith("--")] or ["*"]
    picked = [name for name in names if any(fnmatch.fnmatch(name, pattern) for pattern in patterns)]
    if not picked:
        sys.exit(f"No case matches {patterns}. The cases: {', '.join(names)}")
    return picked


def timed(call, budget=1.0, most=5):
    """Return the best time in seconds and the result. Repeat up to `most` times while under `budget` seconds."""
    times = []
    while len(times) < most and sum(times) < budget:
        result = None  # free the last result first
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_memory(call):
    """Return the most bytes that a call holds at once. Python, NumPy and numba all report to tracemalloc."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def geometric_mean(ratios):
    return float(np.exp(np.mean(np.log(ratios))))


def hardware():
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    processor = names[0].split(": ")[1] if names else platform.processor()
    return f"{processor}, {thread_count()} cores, Python {platform.python_version()}"


class Table:
    """A Markdown table, printed row by row."""

    def __init__(self, *columns):
        self.columns, self.rows = columns, []
        print(f"\n{hardware()}\n\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}", flush=True)

    def add(self, *cells):
        self.rows.append(cells)
        texts = [f"{cell:.3g}" if isinstance(cell, float | np.floating) else str(cell) for cell in cells]
        print(f"| {' | '.join(texts)} |", flush=True)

    def column(self, name):
        return [row[self.columns.index(name)] for row in self.rows]
