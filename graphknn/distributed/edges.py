"""From a Dask table to its nearest-neighbour edges: as a lazy frame, or gathered into a `Graph`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.distributed import pairing, spatial
from graphknn.distributed.fitting import Request, fit
from graphknn.distributed.found import Found, Neighbors
from graphknn.distributed.labels import index_of, joined, look_up, require_distinct
from graphknn.distributed.rows import count_of, read, width_of
from graphknn.distributed.tasks import Key, Tasks, empty_like, is_frame
from graphknn.graph import Graph, check_weights, from_neighbors, per_edge, row_entries
from graphknn.graph.weights import Weighting, stored_weights
from graphknn.runtime import Progress, require_memory, thread_count
from graphknn.search.graphs import check_ties
from graphknn.space.suiting import in_column_order

PARTITIONS = ("auto", "space", "rows")


def knn_edges(
    X: Any,
    k: int,
    *,
    metric: str | Callable[..., float] = "euclidean",
    p: float = 2,
    metric_params: dict | None = None,
    scale: str | None = None,
    weights: Weighting = "uniform",
    bandwidth: float | None = None,
    ties: str = "first",
    recall: float | None = None,
    random_state: int | None = 0,
    partition: str = "auto",
    blocks: int | None = None,
    ignore_index: bool = False,
) -> Any:
    """Link each row of a Dask table to its k nearest other rows. Nothing is computed until the result is.

    Parameters
    ----------
    X : Dask array, DataFrame or Series
    k, metric, p, metric_params, scale, weights, bandwidth, ties, recall, random_state
        As for `knn_graph`. The metric and the scale are fitted on all of X.
    partition : {"auto", "space", "rows"}
        "space" cuts space into cells and skips those that cannot matter; "rows" compares all pairs. "auto" takes
        "space" for up to 8 columns. The edges are the same either way.
    blocks : int, optional
        How many blocks to work in; a task holds about one. By default, as many as X has, small chunks of an array
        being joined.
    ignore_index : bool
        Name a DataFrame's rows by their positions, as an array's are, rather than by their index labels.

    Returns
    -------
    Dask DataFrame
        `source`, `target`, `distance` and `weight`: the edges of `knn_graph`. A source's edges lie together in one
        partition, nearest first. The sources are in no particular order.

    Examples
    --------
    >>> import dask.array as da
    >>> edges = knn_edges(da.from_array(np.array([0, 1, 3, 7]), chunks=2), k=1)
    >>> edges.compute().sort_values("source", ignore_index=True)
       source  target  distance  weight
    0       0       1       1.0     1.0
    1       1       0       1.0     1.0
    2       2       1       2.0     1.0
    3       3       2       4.0     1.0
    """
    check_weights(weights, bandwidth)
    tasks, request = Tasks(), Request(k, metric, p, metric_params, scale, ties, recall, random_state)
    tables, neighbors, survey = _search(tasks, X, request, partition, blocks)
    nodes, names, closest = pd.Index([], dtype=np.int64), None, None
    if is_frame(X) and not ignore_index:
        nodes = empty_like(X).index
        names = look_up(tasks, tables, neighbors, survey, nodes.dtype.kind in "iuf")
    if callable(weights) or weights in ("distance", "inverse_square"):
        closest = tasks.add(_closest_of_all, tasks.each(_closest, neighbors))
    frames = tasks.each(_edges, neighbors, names, closest, dtype=nodes.dtype, weights=weights, bandwidth=bandwidth)
    meta = pd.DataFrame({"source": nodes, "target": nodes, "distance": np.empty(0), "weight": np.empty(0)})
    return tasks.frame(frames, meta, "knn-edges")


def _search(tasks: Tasks, X: Any, request: Request, partition: str, blocks: int | None) -> tuple[list, list, Key]:
    """Add the whole search. Return the keys of the blocks of X, of the `Neighbors`, and of the survey."""
    width = width_of(X)
    check_ties(request.ties)
    request = request._replace(metric_params=in_column_order(request.metric_params, getattr(X, "columns", None)))
    rehearsed = request.rehearse(width, count_of(X))
    if partition not in PARTITIONS:
        raise ValueError(f"partition={partition!r} is not known; use one of {', '.join(map(repr, PARTITIONS))}.")
    if partition == "space" and not spatial.has_boxes(rehearsed):
        raise ValueError(f"partition='space' cannot bound metric={rehearsed.name!r}; use partition='rows'.")
    by_space = partition == "space" or (
        partition == "auto" and width <= spatial.WIDEST and spatial.has_boxes(rehearsed)
    )
    table = read(tasks, X, blocks, request.metric, request.scale)
    fitted = fit(tasks, table, request, rehearsed, width, spatial.SAMPLE if by_space else 16)
    return table.tables, (spatial if by_space else pairing).search(tasks, fitted), fitted.survey


def _closest(neighbors: Neighbors) -> NDArray:
    """The list that holds the least distance above 0."""
    indptr, _, distances, _ = neighbors.found
    if not distances.any():
        return distances[:0]
    line = np.searchsorted(indptr, np.where(distances > 0, distances, np.inf).argmin(), side="right")
    return distances[indptr[line - 1] : indptr[line]].copy()


def _closest_of_all(lists: list[NDArray]) -> NDArray:
    return min(lists, key=lambda distances: distances.min(initial=np.inf, where=distances > 0))


def _edges(
    neighbors: Neighbors, names: Any, closest: NDArray | None, dtype: Any, weights: Weighting, bandwidth: float | None
) -> pd.DataFrame:
    ids, (indptr, targets, distances, _), share = neighbors
    if closest is None:
        raw = stored_weights(indptr, distances, weights, bandwidth, share)[0]
    else:  # what stands for 1/0 follows the heaviest finite weight in the whole graph, so its list is weighed along
        longer = np.append(indptr, indptr[-1] + len(closest)), np.append(distances, closest)
        share = None if share is None else np.append(share, np.ones(len(closest)))
        raw = stored_weights(*longer, weights, bandwidth, share)[0][: len(distances)]
    ends: list[Any] = [per_edge(ids, indptr), targets]
    if names is None:
        ends = [end.astype(dtype, copy=False) if len(end) else pd.Series([], dtype=dtype) for end in ends]
    else:
        known, labels = pd.Index(names[0]), names[1]
        ends = [pd.Series(labels.take(known.get_indexer(end)), dtype=labels.dtype) for end in ends]
    return pd.DataFrame({"source": ends[0], "target": ends[1], "distance": distances, "weight": raw}, copy=False)


def gathered(
    X: Any,
    k: int,
    *,
    metric: str | Callable[..., float] = "euclidean",
    p: float = 2,
    metric_params: dict | None = None,
    scale: str | None = None,
    weights: Weighting = "uniform",
    bandwidth: float | None = None,
    ties: str = "first",
    recall: float | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = -1,
    progress: bool | str = "auto",
) -> Graph:
    """`knn_graph` of a Dask table: the workers search, and only the graph comes back. Dask has the threads and bars."""
    check_weights(weights, bandwidth)
    thread_count(n_jobs)
    Progress("", progress=progress)
    tasks, request = Tasks(), Request(k, metric, p, metric_params, scale, ties, recall, random_state)
    tables, keys, _ = _search(tasks, X, request, "auto", None)
    nodes = None
    if is_frame(X):
        nodes = joined(tasks.compute(tasks.each(index_of, tables)))
        require_distinct(nodes, "X.to_dask_array()")
    size = float(count_of(X) or 0 if nodes is None else len(nodes)) * k
    require_memory(64 * size, f"Gathering a graph of {size:,.0f} edges", "use graphknn.distributed.knn_edges")
    parts = tasks.compute(keys)
    ids, found = np.concatenate([part.ids for part in parts]), Found.join([part.found for part in parts])
    share = None if ties == "first" else np.concatenate([part.share for part in parts])
    del parts
    indptr, entries = row_entries(found.indptr, np.argsort(ids, kind="stable"))
    order = csr_array((entries, found.targets[entries], indptr), shape=(len(ids), len(ids)))
    order.sort_indices()
    return from_neighbors(
        nodes,
        indptr,
        order.indices.astype(np.int32 if len(ids) < 2**31 else np.int64, copy=False),
        found.distances[order.data],
        share=None if share is None else share[order.data],
        weights=weights,
        bandwidth=bandwidth,
        recall=None if np.isnan(found.recall) else float(found.recall),
    )
