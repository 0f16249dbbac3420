"""`knn_graph`: from a table to a `Graph`."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphknn.graph import Graph, check_weights, from_neighbors, label_index, row_numbers
from graphknn.graph.edges import kept_pointers
from graphknn.runtime import run, spans, thread_count
from graphknn.search.index import NeighborIndex
from graphknn.search.lists import gather
from graphknn.search.searcher import Searcher
from graphknn.search.ties import tie_shares

TIES = ("first", "share")


def knn_graph(
    X: Any,
    k: int,
    *,
    metric: str | Callable[..., float] = "euclidean",
    p: float = 2,
    metric_params: dict | None = None,
    scale: str | None = None,
    weights: str | Callable[[NDArray], NDArray] = "uniform",
    bandwidth: float | None = None,
    ties: str = "first",
    recall: float | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = -1,
    progress: bool | str = "auto",
) -> Graph:
    """Link each row of a table to its k nearest other rows.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (n, d)
        A DataFrame's index becomes the graph's nodes. Duplicate rows are each other's neighbours, at distance 0.
    k : int
    metric, p, metric_params, scale, recall, random_state, n_jobs, progress
        As for `NeighborIndex`. The recall that an approximate search reached is the graph's `recall`.
    weights : {"uniform", "distance", "inverse_square", "gaussian", "exponential"} or callable
    bandwidth : float, optional
        For "gaussian" and "exponential". By default, each row's farthest-neighbour distance.
    ties : {"first", "share"}
        "first" keeps exactly k, and gives equal distances to the earlier row. Under "share", all the rows tied at the
        k-th distance share the remaining weight, so the order of the rows plays no part.

    Examples
    --------
    >>> knn_graph([0, 1, 3, 7], k=1).distances.toarray()
    array([[0., 1., 0., 0.],
           [1., 0., 0., 0.],
           [0., 2., 0., 0.],
           [0., 0., 4., 0.]])
    >>> knn_graph([0, 1, 2], k=1, ties="share").weights.toarray()[1]
    array([0.5, 0. , 0.5])
    """
    check_weights(weights, bandwidth)
    check_ties(ties)
    nodes = None
    if isinstance(X, pd.DataFrame | pd.Series):
        nodes = label_index(X.index)
        if nodes.has_duplicates:
            raise ValueError(
                f"The index label {nodes[nodes.duplicated()].tolist()[0]!r} occurs more than once, and labels become "
                "nodes; use X.reset_index(drop=True)."
            )
    searcher = NeighborIndex(
        X,
        metric=metric,
        p=p,
        metric_params=metric_params,
        scale=scale,
        recall=recall,
        random_state=random_state,
        n_jobs=n_jobs,
        progress=progress,
    ).searcher
    indptr, indices, distances, share = _first(searcher, k) if ties == "first" else _shared(searcher, k)
    measured = searcher.measured_recall
    del searcher  # and its engines, before the weights take their room
    return from_neighbors(
        nodes, indptr, indices, distances, share=share, weights=weights, bandwidth=bandwidth, recall=measured
    )


def check_ties(ties: Any) -> None:
    if not (isinstance(ties, str) and ties in TIES):
        raise ValueError(f"ties={ties!r} is not known; use 'first' or 'share'.")


def _first(searcher: Searcher, k: int) -> tuple[NDArray, NDArray, NDArray, None]:
    distances, indices = searcher.nearest(None, k)
    sort_by_row = getattr(sys.modules.get("graphknn.search.kernels.nearest"), "sort_by_row", None)  # if loaded

    def sort(part: slice) -> None:
        if sort_by_row and k <= 256 and indices.size > 10_000:
            sort_by_row(distances[part], indices[part])
        else:
            distances[part], indices[part] = gather((distances[part], indices[part]), indices[part].argsort(axis=1))

    run(sort, spans(len(indices), 2**17 / k), thread_count(searcher.n_jobs))
    return np.arange(0, indices.size + 1, k), indices.ravel(), distances.ravel(), None


def _shared(searcher: Searcher, k: int) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    searcher.check(k, len(searcher), others=True)
    indptr, indices, distances = searcher.with_ties(None, k)
    shares = tie_shares(indptr, distances, np.ones(len(indices), np.int64), k)
    kept, owners = np.flatnonzero(shares), row_numbers(indptr).astype(np.int64)
    kept = kept[np.argsort(owners[kept] * len(searcher) + indices[kept], kind="stable")]
    return kept_pointers(indptr, shares > 0), indices[kept].astype(np.int32), distances[kept], shares[kept]
