"""The engine for sparse rows: an inverted index."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.runtime import spans
from graphknn.search.engines.splitting import frozen
from graphknn.search.job import Job
from graphknn.search.kernels.postings import WIDTH, search
from graphknn.search.lists import Lists, blank
from graphknn.space.sparse import Sparse


class Rows(NamedTuple):
    indptr: NDArray
    indices: NDArray
    data: NDArray

    @classmethod
    def of(cls, matrix: csr_array) -> "Rows":
        indices = matrix.indices.astype(np.int32, copy=False) if matrix.shape[1] < 2**31 else matrix.indices
        return cls(matrix.indptr.astype(np.int64), frozen(indices), frozen(matrix.data))


class Postings(NamedTuple):
    rows: Rows
    columns: Rows  # scaled
    sizes: NDArray
    slopes: NDArray  # a row is worth a look if offset - slope * shared is within the query's limit
    offsets: NDArray
    factors: NDArray
    power: int
    cosine: bool


class Inverted:
    def __init__(self, metric: Sparse, points: csr_array) -> None:
        self.metric, self.points, self.error = metric, points, metric.error(points)
        sizes, columns = metric.sizes(points), metric.scaled(points).T.tocsr()
        slopes = 1 / np.sqrt(np.where(sizes > 0, sizes, np.inf)) if metric.cosine else np.full(len(sizes), 2.0)
        padded = (np.pad(array, (0, WIDTH)) for array in (slopes, sizes * (not metric.cosine)))
        self.postings = Postings(
            Rows.of(points),
            Rows.of(columns),
            sizes,
            next(padded),
            next(padded),
            metric.factors,
            metric.power,
            metric.cosine,
        )

    def search(self, queries: csr_array | None, k: int, job: Job) -> Lists:
        metric, postings, error = self.metric, self.postings, self.error
        rows, sizes = postings.rows, postings.sizes
        if queries is not None:
            rows, sizes = Rows.of(queries), metric.sizes(queries)
            if error or metric.error(queries):
                error = max(error or metric.rounding(self.points), metric.rounding(queries))
        postings = postings._replace(offsets=postings.offsets * (1 - error))
        distances, indices = blank(len(sizes), k)
        work = np.diff(postings.columns.indptr)[rows.indices].sum() / len(sizes) + len(postings.sizes)
        job.run(
            lambda part: search(
                postings, rows, sizes, error, part.start, queries is None, distances[part], indices[part]
            ),
            spans(len(sizes), min(2e7 / work, 1024)),
        )
        return distances, indices
