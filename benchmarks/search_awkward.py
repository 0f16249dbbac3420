"""The time of awkward data over that of ordinary data of the same shape. Case names are shapes."""

from functools import partial

import graphknn as gk
from benchmarks.harness import Table, chosen, timed
from tests.search.oracle import AWKWARD, awkward

SHAPES = {"100kx3": (100_000, 3), "50kx8": (50_000, 8), "20kx32": (20_000, 32), "10kx200": (10_000, 200)}


def main():
    report = Table("Shape", "Ordinary (s)", *AWKWARD[1:])
    for name in chosen(SHAPES):
        calls = (partial(gk.knn_graph, awkward(kind, *SHAPES[name]), 15) for kind in AWKWARD)
        ordinary, *others = (timed(call, most=3)[0] if call() else None for call in calls)
        report.add(name, ordinary, *(round(seconds / ordinary, 1) for seconds in others))


if __name__ == "__main__":
    main()
