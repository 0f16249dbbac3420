"""Cosine, Euclidean and Manhattan distances between sparse rows, which are never made dense."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.graph import per_edge, per_row, row_entries, row_numbers
from graphknn.runtime import spans
from graphknn.space.cosine import from_sums, taming
from graphknn.space.metric import EPSILON, Metric
from graphknn.space.minkowski import ABSOLUTE, SQUARE, unit_of
from graphknn.space.scaling import Scaling


def _with_data(rows: csr_array, data: NDArray) -> csr_array:
    return csr_array((data, rows.indices, rows.indptr), shape=rows.shape)


class Sparse(Metric):
    """A distance is the two rows' sizes less twice what they share. Sums run in column order in every engine."""

    def __init__(self, name: str, points: csr_array, p: float, scaling: Scaling, factors: NDArray | None) -> None:
        self.name, self.scaling, self.cosine = name, scaling, name == "cosine"
        self.power = SQUARE if p == 2 else ABSOLUTE
        factors = np.ones(points.shape[1]) if factors is None else factors
        some = slice(None, None, points.nnz // 256 + 1)
        self.unit = 1.0 if self.cosine else unit_of(points.data[some], factors[points.indices[some]])
        self.factors = factors / self.unit

    def prepare(self, points: csr_array) -> csr_array:
        points = self.scaling.warp(points)
        if not points.nnz:
            return points
        largest = np.abs(self.scaled(points).data)
        if self.cosine and (exponents := taming(per_row(np.maximum, largest, points.indptr))) is not None:
            return _with_data(points, np.ldexp(points.data, per_edge(exponents, points.indptr)))
        if not self.cosine and largest.max() > 1e140:
            raise ValueError(
                f"The sparse value {points.data[largest.argmax()]:g} is too large beside the others to be squared; "
                "take logarithms, or pass a dense array."
            )
        return points

    def scaled(self, rows: csr_array) -> csr_array:
        return _with_data(rows, rows.data * self.factors[rows.indices])

    def sizes(self, rows: csr_array) -> NDArray[np.float64]:
        """Each row's sum of terms."""
        data = self.scaled(rows).data
        return _with_data(rows, data * data if self.power == SQUARE else np.abs(data)) @ np.ones(rows.shape[1])

    def error(self, rows: csr_array) -> float:
        """The rounding error of a sum over such rows, relative to their sizes. Small whole numbers have none."""
        data = self.scaled(rows).data
        exact = not self.cosine and (np.rint(data) == data).all() and self.sizes(rows).max() < 2**48
        return 0.0 if exact and (np.rint(self.factors) == self.factors).all() else self.rounding(rows)

    @staticmethod
    def rounding(rows: csr_array) -> float:
        return 8 * (float(np.diff(rows.indptr).max()) + 4) * EPSILON

    def bracket(self, queries: csr_array, points: csr_array) -> tuple[NDArray, NDArray | None]:
        own, theirs = self.sizes(queries)[:, None], self.sizes(points)
        error = max(self.rounding(queries), self.rounding(points))
        queries, columns = self.scaled(queries), self.scaled(points).T.tocsr()
        shared = (queries @ columns).toarray() if self.power == SQUARE else _overlaps(queries, columns)
        if self.cosine:
            return from_sums(shared, own, theirs), None
        return (own + theirs) * (1 - error) - 2 * shared, (own + theirs) * (1 + error) - 2 * shared

    def measure(self, queries: csr_array, points: csr_array, index: NDArray) -> NDArray[np.float64]:
        own, theirs, width = np.arange(len(index)).repeat(index.shape[1]), index.ravel(), points.nnz / points.shape[0]
        parts = spans(index.size, 2**19 / (1 + width + queries.nnz / len(index)))
        totals = np.concatenate([self.sizes(queries[own[part]] - points[theirs[part]]) for part in parts])
        return (np.sqrt(totals) if self.power == SQUARE else totals).reshape(index.shape)

    def finish(self, distances: NDArray, queries: csr_array) -> NDArray[np.float64]:
        return distances if self.unit == 1 else np.multiply(distances, self.unit, out=distances)


def _overlaps(queries: csr_array, columns: csr_array) -> NDArray[np.float64]:
    """For each pair of rows, the sum of min(|a|, |b|) over the columns where their signs agree."""
    count, owners = columns.shape[1], row_numbers(queries.indptr)
    shared = np.zeros(queries.shape[0] * count)
    for part in spans(queries.nnz, 2**20 / count):
        indptr, entries = row_entries(columns.indptr, queries.indices[part])
        own = per_edge(queries.data[part], indptr)
        terms = np.minimum(np.abs(own), np.sign(own) * columns.data[entries]).clip(0)
        shared += np.bincount(per_edge(owners[part], indptr) * count + columns.indices[entries], terms, len(shared))
    return shared.reshape(-1, count)
