"""Cut rows into small runs of near rows, on several threads."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknn.runtime import run
from graphknn.search.kernels.partition import split


def frozen(array: NDArray) -> NDArray:
    """A read-only, contiguous view. numba compiles anew for each layout, so users' arrays all arrive as this one."""
    view = np.ascontiguousarray(array).view(np.ndarray)
    view.flags.writeable = False
    return view


class Runs(NamedTuple):
    order: NDArray[np.int32]  # the rows, run after run
    starts: NDArray[np.int64]  # of each run, and the end of the last
    depths: NDArray[np.int32]  # of the split after each run; 0 after the last
    axes: NDArray[np.int32]
    cuts: NDArray[np.float64]


def into_runs(points: NDArray, factors: NDArray, caps: NDArray, size: int, threads: int) -> Runs:
    count = len(points)
    order, points = np.arange(count, dtype=np.int32), frozen(points)
    splits: Any = np.zeros(count + 1, np.int32), np.zeros(count + 1, np.int32), np.zeros(count + 1)
    starts = np.array([0, count])
    for stage in [most for most in (count * 3 // 4, count // 16, 2**16) if most > max(size, 4096)] + [size]:
        wide = [(a, b, stage) for a, b in zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True) if b - a > stage]
        run(lambda span: split(points, factors, caps, order, splits, *span), wide, threads)
        starts = np.concatenate([[0], np.flatnonzero(splits[0] != 0), [count]])
    return Runs(order, starts, *(array[starts[1:]] for array in splits))
