"""Sparse matrix times dense block: by scipy when small, on all cores when larger, and compiled when huge."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.runtime import run, thread_count

_THREADED = 1_500_000  # terms in a product from which a second thread pays
_COMPILED = 20_000_000  # and from which the compiler does


def multiplier(matrix: csr_array, width: int) -> Callable[[NDArray], NDArray]:
    """Return the function `matrix @ block`, for blocks of this width. The number of threads changes no result."""
    terms = matrix.nnz * (width + 2)
    if terms < _THREADED:
        return matrix.__matmul__
    threads = min(thread_count(), 1 + terms // max(_THREADED, 1))
    cuts = np.searchsorted(matrix.indptr, np.linspace(0, matrix.nnz, threads + 1)[1:-1]).tolist()
    parts = [(slice(*span), _rows(matrix, *span)) for span in pairwise([0, *cuts, matrix.shape[0]])]

    def product(block: NDArray) -> NDArray:
        block = np.ascontiguousarray(block, np.result_type(matrix.dtype, block.dtype))
        result = np.empty((matrix.shape[0], width), block.dtype)

        def work(item: tuple[slice, csr_array]) -> None:
            rows, part = item
            if terms < _COMPILED or width < 4:
                result[rows] = part @ block
            else:
                from graphknn.smoothing.compiled import multiply_rows

                multiply_rows(part.indptr, part.indices, part.data, block, result[rows])

        run(work, parts, threads)
        return result

    return product


def _rows(matrix: csr_array, start: int, stop: int) -> csr_array:
    """Return a range of rows as a view. Slicing would copy them, and so would scipy's constructor."""
    indptr = matrix.indptr[start : stop + 1]
    part, entries = csr_array((stop - start, matrix.shape[1]), dtype=matrix.dtype), slice(indptr[0], indptr[-1])
    part.data, part.indices, part.indptr = matrix.data[entries], matrix.indices[entries], indptr - indptr[0]
    return part


def multiply(matrix: csr_array, block: NDArray) -> NDArray:
    """Return `matrix @ block` for a 2-D block."""
    return multiplier(matrix, block.shape[1])(block)
