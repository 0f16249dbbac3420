"""Groups of identical rows, found by hashing and confirmed by comparison."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from graphknn.graph import per_row
from graphknn.runtime import spans
from graphknn.space import Points


def _multipliers(count: int) -> NDArray[np.uint64]:
    mixed = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift in (30, 27):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(0xBF58476D1CE4E5B9)
    return mixed | np.uint64(1)


def _words(rows: NDArray) -> NDArray:
    return np.ascontiguousarray(rows).view(np.uint8 if rows.shape[1] * rows.itemsize % 4 else np.uint32)


def hashes(points: Points) -> NDArray[np.uint64]:
    """A number for each row that depends on its values alone."""
    if sparse.issparse(points):
        cells = hashes(points.data[:, None]) * _multipliers(points.shape[1])[points.indices]
        return per_row(np.add, cells ^ (cells >> np.uint64(32)), points.indptr)
    words = _words(points)
    return np.einsum("ij,j->i", words, _multipliers(words.shape[1]), dtype=np.uint64)


def _differ(points: Points, some: NDArray, others: NDArray) -> NDArray[np.bool_]:
    if sparse.issparse(points):
        return np.diff((points[some] != points[others]).indptr) > 0
    return (_words(points[some]) != _words(points[others])).any(axis=1)


class Copies(NamedTuple):
    """Groups are numbered in the order of their first rows."""

    group: NDArray[np.intp]  # of each row
    counts: NDArray[np.intp]  # of each group
    first: NDArray[np.intp]

    @classmethod
    def of(cls, points: Points) -> Self:
        keys, rows = hashes(points), np.arange(points.shape[0])
        ordered = np.sort(keys)
        if not (repeats := ordered[1:] == ordered[:-1]).any():
            return cls(rows, np.ones_like(rows), rows)
        order, starts = np.argsort(keys), np.flatnonzero(np.append(True, ~repeats))
        leader = np.empty_like(rows)
        leader[order] = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=len(rows)))
        followers = np.flatnonzero(leader != rows)
        for part in spans(len(followers), max(256, 2**18 / points.shape[1])):
            unlike = followers[part][_differ(points, followers[part], leader[followers[part]])]
            leader[unlike] = unlike
        group = (np.cumsum(leader == rows) - 1)[leader]
        return cls(group, np.bincount(group), np.flatnonzero(leader == rows))

    def members(self) -> tuple[NDArray, NDArray]:
        """The rows of each group in order, as an index pointer and an array."""
        return np.append(0, np.cumsum(self.counts)), np.argsort(self.group, kind="stable")

    def earliest(self, most: int) -> NDArray:
        """The first `most` rows of each group, in order."""
        if most == 1:
            return self.first
        indptr, members = self.members()
        return np.sort(members[np.arange(len(members)) - indptr[:-1].repeat(self.counts) < most])


def crowded(points: Points) -> bool:
    """Whether, by a sample, the typical row has dozens of copies."""
    count = points.shape[0]
    if count < 256:
        return False
    sample = np.unique(np.random.default_rng(0).integers(count, size=4 * int(count**0.5)))
    sizes = np.unique(hashes(points[sample]), return_counts=True)[1]
    return bool((sizes * (sizes - 1)).sum() * count > 24 * len(sample) ** 2)
