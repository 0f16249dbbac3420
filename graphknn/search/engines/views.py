"""The engine for tables with a column of very many categories, which no one tree can prune.

A view is a tree whose distances are never below the true ones. If every pair has its true distance in some view, the
views' k nearest hold the true k nearest. One view lets no row share a category of those columns with the query. Each
column also has a view that reads its codes as numbers, and so keeps the rows of each category together.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphknn.runtime import spans
from graphknn.search.copies import Copies
from graphknn.search.job import Job
from graphknn.search.lists import Lists, blank, nearest_first, without

UNLIKE = -2  # the code of no category, seen or unseen


def scattered_columns(metric: Any, points: NDArray) -> list[int]:
    """The columns of categories where a typical row shares its own with only a few hundred others."""
    found = []
    for column in np.flatnonzero(metric.ruler.caps == 1).tolist():
        codes = points[:, column]
        counts = np.bincount(codes[codes >= 0].astype(np.intp))
        if counts[counts < min(500, len(points) / 200)].sum() > len(points) / 10:
            found.append(column)
    return found


class Views:
    def __init__(self, metric: Any, points: NDArray, columns: list[int], tree_for: Callable[..., Any]) -> None:
        self.metric, self.points, self.tree_for = metric, points, tree_for
        self.masked = points.copy()
        self.masked[:, columns] = points[:, columns] * 0 + UNLIKE  # a gap stays a gap
        self.copies = Copies.of(self.masked)
        self.unlike: dict[int, tuple[NDArray, Any]] = {}
        self.alike = {}
        for column in columns:
            uncapped, caps = copy.copy(metric), metric.ruler.caps.copy()
            caps[column] = np.inf
            uncapped.ruler = metric.ruler._replace(caps=caps)
            self.alike[column] = tree_for(uncapped, points)

    def search(self, queries: NDArray | None, k: int, job: Job) -> Lists:
        rows, depth = (self.points, k + 1) if queries is None else (queries, k)
        if (most := 1 << depth.bit_length()) not in self.unlike:  # masking makes copies, and late ones never count
            kept = self.copies.earliest(most)
            self.unlike[most] = kept, self.tree_for(self.metric, self.masked[kept])
        (kept, tree), share = self.unlike[most], job.part(1 / (2 + len(self.alike)))
        found = [kept.astype(np.int32)[tree.search(rows, depth, share)[1]]]
        for column, tree in self.alike.items():
            found.append(found[0].copy())
            if len(lines := np.flatnonzero(rows[:, column] >= 0)):
                found[-1][lines] = tree.search(rows[lines], depth, share)[1]
        distances, indices = blank(len(rows), depth)

        def merge(part: slice) -> None:
            candidates = np.sort(np.hstack([view[part] for view in found]), axis=1)
            lengths = self.metric.measure(rows[part], self.points, candidates)
            lengths[:, 1:][candidates[:, 1:] == candidates[:, :-1]] = np.inf
            distances[part], indices[part] = nearest_first(lengths, candidates, depth)

        share.run(merge, spans(len(rows), 2**16 / depth))
        return without((distances, indices), np.arange(len(rows))) if queries is None else (distances, indices)
