"""Numbers that describe each vertex, for the blend's linear fits: its place in the graph, and its covariates."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from graphknn.learning.ridge import Linear
from graphknn.learning.terrain import Outlook, Terrain, View, make_view
from graphknn.runtime import spans
from graphknn.smoothing import Attribute, Sources, Targets

Design = Callable[[Outlook], NDArray]
_NARROW = 48  # up to this many columns are used as they are; more are reduced to principal components
_NEIGHBOURS = 15
PIECE = 2**15  # vertices


class Curved:
    """Columns in standard units, and Gaussian bumps around some of their rows, which let a linear fit bend."""

    def __init__(self, sample: NDArray, bumps: int) -> None:
        self.centre, self.unit = sample.mean(axis=0), np.maximum(sample.std(axis=0), 1e-3)
        self.anchors = self._standard(sample[np.random.default_rng(0).permutation(len(sample))[:bumps]])
        values, vectors = np.linalg.eigh(self._bumps(self.anchors).astype(float))
        keep = values > 1e-3
        self.whitening = (vectors[:, keep] / np.sqrt(values[keep])).astype(np.float32)

    def _standard(self, columns: NDArray) -> NDArray:
        return ((columns - self.centre) / self.unit).clip(-6, 6) / np.float32(np.sqrt(len(self.unit)))

    def _bumps(self, points: NDArray) -> NDArray:
        squares = (points**2).sum(axis=1, keepdims=True) + (self.anchors**2).sum(axis=1) - 2 * points @ self.anchors.T
        return np.exp(-0.7 * squares)

    def __call__(self, columns: NDArray) -> NDArray:
        points = self._standard(columns)
        return np.hstack([points, self._bumps(points) @ self.whitening])


class Designs:
    """The linear fits' inputs on one graph, with one set of covariates."""

    def __init__(self, terrain: Terrain, covariates: list[Any]) -> None:
        self.terrain = terrain
        sample = terrain.outlook(Targets(terrain.graph, spread_sample(np.arange(terrain.size), 4000)))
        self._traits = Curved(terrain.traits(sample), 64)
        self._kept: dict[tuple[str, int], NDArray] = {}
        self.described = np.zeros(terrain.size, bool)  # which vertices have a covariate
        self.by_name: dict[str, Design] = {"structure": self.structure}
        self.points = self._embed(covariates) if covariates else None
        if self.points is None:
            return
        self._diffused = terrain.diffuse(self.points, 0.85) * np.float32(0.15)
        if self.points.shape[1] <= _NARROW:
            self._curved = Curved(sample.own(self.points), 160)
        self.by_name |= {"covariates": self.own, "neighbours' covariates": self.around, "all covariates": self.joint}

    def table(self, name: str, rows: slice) -> NDArray:
        """Return a design for a range of the graph's own vertices. On small graphs it is kept for the next fold."""
        if (name, rows.start) in self._kept:
            return self._kept[name, rows.start]
        table = self.by_name[name](self.terrain.outlook(Targets(self.terrain.graph, np.arange(rows.start, rows.stop))))
        if table.shape[1] * self.terrain.size <= 2**25:
            self._kept[name, rows.start] = table
        return table

    def everywhere(self, name: str, fit: Linear) -> NDArray:
        """Apply a fit to the design of every vertex."""
        return np.concatenate([fit(self.table(name, rows)) for rows in spans(self.terrain.size, PIECE)])

    def structure(self, outlook: Outlook) -> NDArray:
        return self._traits(self.terrain.traits(outlook))

    def own(self, outlook: Outlook) -> NDArray:
        assert self.points is not None
        points = outlook.own(self.points)
        return self._curved(points) if points.shape[1] <= _NARROW else points

    def around(self, outlook: Outlook) -> NDArray:
        assert self.points is not None
        own = outlook.own(self.points)
        points = np.where(outlook.both.links > 0, 0.9 * outlook.both.mean(self._diffused) + 0.1 * own, own)
        if points.shape[1] <= _NARROW:
            return self._curved(points)
        return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-6)

    def joint(self, outlook: Outlook) -> NDArray:
        assert self.points is not None
        blocks = [self.own(outlook), self.around(outlook), 0.5 * self.structure(outlook)]
        if self.points.shape[1] <= _NARROW:
            blocks.append(outlook.both.mean(self.points))
        return np.hstack(blocks)

    @cached_property
    def similar(self) -> View:
        """The covariates' KNN graph."""
        from graphknn.search import knn_graph

        assert self.points is not None
        size = self.terrain.size
        points = self.points[:, : 64 if size < 10_000 else 24 if size < 100_000 else 6].astype(float)
        return make_view(knn_graph(points, min(_NEIGHBOURS, size - 1), progress=False).edges, size)

    def _embed(self, covariates: list[Any]) -> NDArray | None:
        """Turn the covariates into one dense table whose rows have a length of about 1. None if nothing varies."""
        blocks = [block for covariate in covariates if (block := self._block(covariate)).shape[1]]
        if not blocks or self.terrain.size < 2:
            return None
        if sum(block.shape[1] for block in blocks) <= _NARROW:
            points = np.hstack([block.toarray() if sparse.issparse(block) else block for block in blocks])
        else:
            from sklearn.utils.extmath import randomized_svd

            stack = sparse.hstack if any(map(sparse.issparse, blocks)) else np.hstack
            table = stack([sparse.csr_array(block) if stack is sparse.hstack else block for block in blocks])
            rank = min(*table.shape, 128 if self.terrain.size < 10_000 else 256, max(16, 2**25 // self.terrain.size))
            table = table.astype(np.float32)
            points = table @ randomized_svd(table, rank, n_iter=2, random_state=0)[2].T
        points = points - points.mean(axis=0)
        length = np.sqrt((points**2).sum(axis=1).mean())
        return (points / length).astype(np.float32) if length > 1e-6 else None

    def _block(self, covariate: Any) -> Any:
        """Encode one covariate. Its columns have about unit variance, or if sparse, its rows a length of 1."""
        if isinstance(covariate, Attribute) and covariate.kind == "class":
            self.described |= covariate.observed
            indicators = Sources.of(covariate).sums
            return indicators[:, np.flatnonzero(indicators.sum(axis=0) > 1)] * 1.5  # a class of one tells nothing
        table: Any = covariate.data if isinstance(covariate, Attribute) else covariate
        if table.shape[1] > _NARROW and (counts := _as_counts(table)) is not None:
            self.described[:] = True
            return counts
        table = np.asarray(table.toarray() if sparse.issparse(table) else table, float)
        if np.isinf(table).any():
            raise ValueError("There is an infinite value in covariates; use NaN to mark it missing.")
        gaps = np.isnan(table)
        self.described |= ~gaps.all(axis=1)
        varies = np.fmin.reduce(table) < np.fmax.reduce(table)
        return self._filled(table[:, varies], gaps[:, varies])

    def _filled(self, table: NDArray, gaps: NDArray) -> NDArray:
        """Standardise, tame the tails, and fill each gap with the mean of its observed neighbours."""
        table = table / np.nanmax(np.abs(table), axis=0)
        table -= np.nanmedian(table, axis=0)
        table = np.arcsinh(table / np.nanmean(np.abs(table), axis=0) / 2)
        table = np.where(gaps, 0, (table - np.nanmean(table, axis=0)) / np.nanstd(table, axis=0)).astype(np.float32)
        if gaps.any():
            known = self.terrain.both.mean((~gaps).astype(np.float32))
            table = np.where(gaps, self.terrain.both.mean(table) / (known + 0.2), table)
        return table


def _as_counts(table: Any) -> sparse.csr_array | None:
    """If the table is mostly zeros, weigh it like a bag of words: rare columns count more, and rows have length 1."""
    if not sparse.issparse(table) and (np.count_nonzero(table) > table.size / 4 or np.isnan(table).mean() > 0.1):
        return None
    counts = sparse.csr_array(table, dtype=float, copy=True)
    counts.sum_duplicates()
    if np.isinf(counts.data).any():
        raise ValueError("There is an infinite value in covariates; use NaN to mark it missing.")
    counts.data[np.isnan(counts.data)] = 0
    counts.eliminate_zeros()
    if counts.nnz > counts.shape[0] * counts.shape[1] / 4:
        return None
    peaks = np.zeros(counts.shape[1])
    np.maximum.at(peaks, counts.indices, np.abs(counts.data))
    rarity = np.log(counts.shape[0] / np.maximum(np.bincount(counts.indices, minlength=counts.shape[1]), 1)) + 0.1
    counts.data = np.sign(counts.data) * np.sqrt(np.abs(counts.data) / peaks[counts.indices]) * rarity[counts.indices]
    counts.data /= np.sqrt((counts * counts).sum(axis=1)).repeat(np.diff(counts.indptr))
    return counts * np.sqrt(_NARROW)


def spread_sample(rows: NDArray, most: int) -> NDArray:
    """Return at most `most` of the rows, in order, and always the same ones."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
