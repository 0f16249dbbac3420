"""Kernels for huge graphs, where the time goes into waiting for scattered rows to arrive from memory."""

from numpy import uint64
from numpy.typing import NDArray

from graphknn.runtime.compiler import kernel
from graphknn.runtime.lanes import Array, Value, vector_code

_AHEAD = 24  # edges


@vector_code(None)
def _prefetch_ends(block: Array, row: Value) -> None:
    block.prefetch(row, 0)
    block.prefetch(row, block.shape[1] - 1)


@kernel
def multiply_rows(indptr: NDArray, indices: NDArray, data: NDArray, block: NDArray, result: NDArray) -> None:
    """Fill `result`, four columns at a time. The block has at least four; the last four may overlap the others."""
    width, one, two, three = block.shape[1], uint64(1), uint64(2), uint64(3)
    for row in range(len(indptr) - 1):
        start, stop = uint64(indptr[row]), uint64(indptr[row + 1])
        for edge in range(start + uint64(_AHEAD), min(stop + uint64(_AHEAD), uint64(len(indices)))):
            _prefetch_ends(block, indices[edge])
        for column in range(0, width, 4):
            first = uint64(min(column, width - 4))
            a = b = c = d = result.dtype.type(0)
            for edge in range(start, stop):
                weight, source = data[edge], uint64(indices[edge])
                a += weight * block[source, first]
                b += weight * block[source, first + one]
                c += weight * block[source, first + two]
                d += weight * block[source, first + three]
            result[row, first], result[row, first + one] = a, b
            result[row, first + two], result[row, first + three] = c, d


@kernel
def join_components(indptr: NDArray, indices: NDArray, roots: NDArray) -> None:
    """Turn `roots`, which starts as 0, 1, ..., into each vertex's lowest fellow in a symmetric graph's component."""
    for row in range(len(roots)):
        own = row
        for edge in range(indptr[row], indptr[row + 1]):
            other = indices[edge]
            if other < row:
                while roots[other] != other:
                    roots[other] = roots[roots[other]]
                    other = roots[other]
                roots[max(own, other)] = min(own, other)
                own = min(own, other)
    for row in range(len(roots)):
        roots[row] = roots[roots[row]]
