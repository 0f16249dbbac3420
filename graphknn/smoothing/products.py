"""Sparse matrix times dense block, on all cores when it is large."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.runtime import run, thread_count

_THREADED = 3_000_000  # terms in a product from which threads pay
_COMPILED = 60_000_000  # and from which a kernel that fetches rows ahead of their use does


def multiply(matrix: csr_array, block: NDArray) -> NDArray:
    """Return `matrix @ block` for a 2-D block. The result does not depend on the number of threads."""
    terms = matrix.nnz * block.shape[1]
    if terms < _THREADED:
        return matrix @ block
    block = np.ascontiguousarray(block)
    result = np.empty((matrix.shape[0], block.shape[1]), np.result_type(matrix.dtype, block.dtype))
    threads = thread_count()
    cuts = np.searchsorted(matrix.indptr, np.linspace(0, matrix.nnz, 4 * threads + 1)[1:-1]).tolist()

    def work(span: tuple[int, int]) -> None:
        start, stop = span
        indptr = matrix.indptr[start : stop + 1]
        part = csr_array((stop - start, matrix.shape[1]), dtype=matrix.dtype)
        entries = slice(indptr[0], indptr[-1])
        part.data, part.indices, part.indptr = matrix.data[entries], matrix.indices[entries], indptr - indptr[0]
        result[start:stop] = part @ block

    run(work, zip([0, *cuts], [*cuts, matrix.shape[0]], strict=True), threads)
    return result
