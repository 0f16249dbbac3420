"""Edges as bare CSR arrays, which cost nothing to wrap and keep their zeros."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array


class Edges(NamedTuple):
    """Weighted edges from targets (rows) to sources (`indices`). An edge of weight 0 counts for nothing."""

    indptr: NDArray
    indices: NDArray
    weights: NDArray
    distances: NDArray | None = None

    def matrix(self, sources: int) -> csr_array:
        """Wrap the weights, uncopied, as a targets × sources matrix."""
        return csr_array((self.weights, self.indices, self.indptr), shape=(len(self.indptr) - 1, sources))

    def take(self, rows: NDArray) -> "Edges":
        """Return the edges of some targets."""
        indptr, entries = row_entries(self.indptr, rows)
        distances = None if self.distances is None else self.distances[entries]
        return Edges(indptr, self.indices[entries], self.weights[entries], distances)


def per_edge(values: NDArray, indptr: NDArray) -> NDArray:
    """Repeat each row's value for each of its edges."""
    return values.repeat(indptr[1:] - indptr[:-1], axis=0)


def per_row(operation: np.ufunc, values: NDArray, indptr: NDArray, empty: Any = 0) -> NDArray:
    """Reduce the values of each row's edges; a row without edges gets `empty`."""
    if len(indptr) == 2 and len(values):
        return operation.reduceat(values, indptr[:1])
    filled = indptr[1:] > indptr[:-1]
    reduced = operation.reduceat(values, indptr[:-1][filled])
    if len(reduced) == len(filled):
        return reduced
    result = np.full((len(filled), *values.shape[1:]), empty, reduced.dtype)
    result[filled] = reduced
    return result


def row_numbers(indptr: NDArray) -> NDArray:
    """Return the row of each edge."""
    return per_edge(np.arange(len(indptr) - 1, dtype=indptr.dtype), indptr)


def pointers(lengths: NDArray) -> NDArray:
    """Return the `indptr` of rows of these lengths."""
    indptr = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=indptr[1:])
    return indptr


def row_entries(indptr: NDArray, rows: NDArray) -> tuple[NDArray, NDArray]:
    """Return the `indptr` of a selection of rows, and the positions of their entries."""
    starts = indptr[rows]
    lengths = indptr[1:][rows] - starts
    selected = pointers(lengths)
    return selected, np.arange(selected[-1]) + (starts - selected[:-1]).repeat(lengths)


def kept_pointers(indptr: NDArray, keep: NDArray) -> NDArray:
    """Return the `indptr` that is left when only the edges marked in `keep` remain."""
    if np.count_nonzero(keep) > 0.98 * len(keep):  # cheaper than a running count of all the edges
        return indptr - np.searchsorted(np.flatnonzero(~keep), indptr)
    return pointers(keep)[indptr]


def is_symmetric(matrix: csr_array) -> bool:
    """Tell whether a canonical matrix equals its transpose, without the cost of transposing it.

    Both multiply one random vector, term by term in the same order. The weights' logarithms stand in for them, so
    that no light edge is lost in rounding beside a heavy one.
    """
    if matrix.nnz and matrix.data.min() < matrix.data.max():
        logs = np.log(matrix.data, out=np.full(matrix.nnz, -800.0), where=matrix.data > 0) + 800
        logs += matrix.data.view(np.int64) % 1021 * (matrix.data > 0)  # or a difference in the last digits
        matrix = csr_array((logs, matrix.indices, matrix.indptr), shape=matrix.shape)
    elif matrix.nnz and matrix.data[0] != 1:
        matrix = csr_array((np.sign(matrix.data), matrix.indices, matrix.indptr), shape=matrix.shape)
    probe = 1 + np.random.default_rng(0).random(matrix.shape[0])
    ahead, behind = matrix @ probe, probe @ matrix
    return bool((np.abs(ahead - behind) <= 1e-14 * ahead).all())
