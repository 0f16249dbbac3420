"""Reading edges from NetworkX, pandas and scipy into canonical CSR arrays."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from graphknn.graph.edges import Edges, kept_pointers, pointers, row_numbers
from graphknn.graph.labels import label_at, label_index, locate, object_array, require_unique


def is_networkx(graph: Any) -> bool:
    """Tell a NetworkX graph without importing NetworkX, which is slow to load."""
    return not isinstance(graph, type) and hasattr(graph, "adjacency") and hasattr(graph, "is_multigraph")


def read_networkx(network: Any, weight: Hashable, distance: Hashable) -> tuple[pd.Index, Edges]:
    """Read the adjacency dictionaries straight into arrays."""
    if not is_networkx(network):
        raise TypeError(f"{type(network).__name__} is not a NetworkX graph; see Graph.from_edges and Graph.from_scipy.")
    adjacency = dict(network.adjacency())
    nodes, lists = label_index(adjacency), adjacency.values()
    indptr = pointers(np.fromiter(map(len, lists), np.int64, len(lists)))
    indices = _positions(nodes, adjacency, chain.from_iterable(lists), indptr[-1])
    if weight is None and distance is None:
        return nodes, _sorted(indptr, indices, None, None, nodes)
    records = [record for neighbours in lists for record in neighbours.values()]
    if network.is_multigraph():
        copies = np.fromiter(map(len, records), np.int64, len(records))
        indptr, indices = pointers(copies)[indptr], indices.repeat(copies)
        records = [record for parallel in records for record in parallel.values()]
    _require_attribute(records, weight)
    weights = None if weight is None else [record.get(weight, 1.0) for record in records]
    distances = None if distance is None else [record.get(distance) for record in records]
    return nodes, _sorted(indptr, indices, weights, distances, nodes)


def _require_attribute(records: list[dict], weight: Hashable) -> None:
    """Refuse a misspelt name, which would weigh every edge 1. NetworkX users pass "weight" for any graph."""
    if not records or weight is None or (isinstance(weight, str) and weight == "weight"):
        return
    if not isinstance(weight, Hashable) or not any(weight in record for record in records):
        known = list(dict.fromkeys(chain.from_iterable(records)))
        raise ValueError(f"No edge has the attribute {weight!r}; set weight to one of {known[:20]}, or omit it.")


def _positions(nodes: pd.Index, labels: Iterable[Hashable], ends: Iterable[Any], count: int) -> NDArray:
    if nodes.dtype == np.int64:  # hashing in an array is several times faster than in a dict
        numbers = np.fromiter(ends, np.int64, count)
        return numbers if np.array_equal(nodes, np.arange(len(nodes))) else nodes.get_indexer(numbers)
    position = {label: i for i, label in enumerate(labels)}
    return np.fromiter(map(position.__getitem__, ends), np.int64, count)


def read_frame(
    frame: pd.DataFrame, source: Hashable, target: Hashable, weight: Hashable, distance: Hashable, nodes: Any
) -> tuple[pd.Index, Edges]:
    """Read an edge list. Without `nodes`, vertices go in order of first appearance, unless they are 0 … n − 1."""
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"The edges are a {type(frame).__name__}; pass a pandas DataFrame with a row for each edge.")
    for name in [source, target, *(name for name in (weight, distance) if name is not None)]:
        if list(frame.columns).count(name) != 1:
            raise ValueError(f"The edges need one column {name!r}; their columns are {list(frame.columns)}.")
    nodes = None if nodes is None else label_index(nodes)
    for end in (frame[source], frame[target]):
        if end.hasnans:
            raise ValueError(
                f"Edge {label_at(frame.index, end.isna().argmax())!r} has no {end.name!r}; fill or drop it."
            )
    seen, rows, columns = number_ends(frame[source], frame[target], nodes)
    if nodes is None:
        rows, columns, seen = in_label_order(rows, columns, seen)
        nodes = seen
    else:
        require_unique(nodes, "nodes")
    if not seen.equals(nodes):
        positions = locate(nodes, seen, "the edges").astype(_index_type(len(nodes)))
        rows, columns = positions[rows], positions[columns]
    if weight is None and distance is None:
        links = csr_array((np.ones(len(frame), bool), (rows, columns)), (len(nodes), len(nodes)))
        return nodes, _sorted(links.indptr, links.indices, None, None, nodes)
    order = csr_array((np.ones(len(frame), bool), (rows, np.arange(len(frame)))), (len(nodes), len(frame)))
    weights, distances = (
        None if name is None else frame[name].to_numpy()[order.indices] for name in (weight, distance)
    )
    return nodes, _sorted(order.indptr, columns[order.indices], weights, distances, nodes)


def in_label_order(rows: NDArray, columns: NDArray, labels: pd.Index) -> tuple[NDArray, NDArray, pd.Index]:
    """Sort the labels 0 … n − 1, so that an array indexed by them lines up. Other labels stay as they are."""
    if labels.dtype.kind not in "iuf" or labels.is_monotonic_increasing or labels.min() or labels.max() >= len(labels):
        return rows, columns, labels
    places = labels.to_numpy(float).astype(rows.dtype)
    return (
        (places[rows], places[columns], labels.sort_values()) if (places == labels).all() else (rows, columns, labels)
    )


def number_ends(sources: pd.Series, targets: pd.Series, nodes: pd.Index | None) -> tuple[pd.Index, NDArray, NDArray]:
    """Return the labels that the edges name, as a rule by first appearance, and each end's position among them."""
    ends, count, index = [sources, targets], len(sources), _index_type(2 * len(sources) + 1)
    if sources.dtype != targets.dtype:
        ends = [end.astype(object) for end in ends]
    elif isinstance(sources.dtype, pd.CategoricalDtype):
        if nodes is not None and all(end.cat.categories.equals(nodes) for end in ends):
            return nodes, sources.cat.codes.to_numpy(), targets.cat.codes.to_numpy()
    elif sources.dtype in (np.int32, np.int64) and count:
        first, second = sources.to_numpy(), targets.to_numpy()
        if min(first.min(), second.min()) >= 0 and (size := int(max(first.max(), second.max())) + 1) <= 4 * count:
            table = np.full(size, 2 * count, index)  # small integers need no hashing
            np.minimum.at(table, first, np.arange(0, 2 * count, 2, dtype=index))
            np.minimum.at(table, second, np.arange(1, 2 * count, 2, dtype=index))
            labels = np.flatnonzero(table < 2 * count)
            if len(labels) == size:
                return pd.Index(labels, sources.dtype), first.astype(index), second.astype(index)
            labels = labels[table[labels].argsort()]
            table[labels] = np.arange(len(labels))
            return pd.Index(labels, sources.dtype), table[first], table[second]
    turns = np.arange(2 * count).reshape(2, -1).T.ravel()
    codes, seen = pd.concat(ends, ignore_index=True).array.take(turns).factorize()
    seen = label_index(np.asarray(seen) if seen.dtype.kind in "iufO" else seen)
    return seen, codes[::2].astype(index), codes[1::2].astype(index)


def _index_type(largest: int) -> Any:
    return np.int32 if largest < 2**31 else np.int64


def read_scipy(matrix: Any, nodes: Any) -> tuple[pd.Index, Edges]:
    """Read a square matrix, sparse or dense, without changing or sharing it."""
    matrix = matrix if issparse(matrix) else np.asarray(matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise ValueError(
            f"An adjacency matrix is square and real, not {matrix.dtype} of shape {matrix.shape}; "
            "to link the rows of a table, use knn_graph."
        )
    nodes = label_index(range(matrix.shape[0]) if nodes is None else nodes)
    if len(nodes) != matrix.shape[0]:
        raise ValueError(f"There are {len(nodes)} nodes for {matrix.shape[0]} rows; give one label for each row.")
    require_unique(nodes, "nodes")
    if not (issparse(matrix) and matrix.format == "csr"):
        matrix = csr_array(matrix, dtype=float)
    return nodes, _sorted(matrix.indptr, matrix.indices, matrix.data, None, nodes)


def read_newcomers(neighbours: Any, nodes: pd.Index) -> tuple[pd.Index, Edges]:
    """Read the edges from new vertices to `nodes`: for each, a list of neighbours or a dict of their weights."""
    if not isinstance(neighbours, Mapping):
        raise TypeError(f"The new vertices are a {type(neighbours).__name__}; pass a dict of their neighbours.")
    lists = []
    for newcomer, links in neighbours.items():
        if isinstance(links, str | bytes) or not isinstance(links, Iterable):
            raise ValueError(f"The neighbours of {newcomer!r} are {links!r}; give a list, such as [{links!r}].")
        if isinstance(links, pd.Series):
            raise ValueError(
                f"The neighbours of {newcomer!r} are a Series; "
                "pass its .tolist() if it holds nodes, or its .to_dict() if it holds their weights."
            )
        lists.append(links if isinstance(links, Mapping) else dict.fromkeys(links, 1.0))
    newcomers, indptr = label_index(neighbours.keys()), pointers(np.fromiter(map(len, lists), np.int64, len(lists)))
    indices = locate(nodes, list(chain.from_iterable(lists)), "the neighbours") if indptr[-1] else np.zeros(0, int)
    weights = [weight for links in lists for weight in links.values()]
    return newcomers, Edges(
        indptr, indices, _measures(weights, "weight", row_numbers(indptr), indices, np.True_, newcomers, nodes)
    )


def _sorted(indptr: NDArray, indices: NDArray, weights: Any, distances: Any, nodes: pd.Index) -> Edges:
    """Check the measures, drop self-loops, sort each row and merge parallel edges. The result shares no memory."""
    rows = row_numbers(indptr)
    proper = rows != indices
    if weights is not None:
        weights = _measures(weights, "weight", rows, indices, proper, nodes)
    if distances is not None:
        distances = _measures(distances, "distance", rows, indices, proper, nodes)
    if not proper.all():
        indptr, indices = kept_pointers(indptr, proper), indices[proper]
        weights, distances = (None if measure is None else measure[proper] for measure in (weights, distances))
    index = _index_type(max(len(nodes), len(indices)))
    data = np.arange(len(indices)) if distances is not None else np.ones(len(indices)) if weights is None else weights
    matrix = csr_array((data, indices.astype(index), indptr.astype(index)), shape=(len(nodes), len(nodes)))
    if distances is None:
        matrix.sum_duplicates()
        merged = np.ones(matrix.nnz) if weights is None else matrix.data
    else:
        matrix.sort_indices()
        order = matrix.data.copy()
        matrix.data = np.ones(len(order))
        matrix.sum_duplicates()
        starts = pointers(matrix.data.astype(np.int64))[:-1]
        distances = np.minimum.reduceat(distances[order], starts)
        with np.errstate(over="ignore"):
            merged = np.ones(matrix.nnz) if weights is None else np.add.reduceat(weights[order], starts)
    if matrix.nnz < len(indices):  # parallel weights may add up to infinity
        _measures(merged, "weight", row_numbers(matrix.indptr), matrix.indices, np.True_, nodes)
    return Edges(matrix.indptr, matrix.indices, merged, distances)


def _measures(given: Any, what: str, rows: NDArray, indices: NDArray, proper: Any, *nodes: pd.Index) -> NDArray:
    try:
        numbers = np.fromiter(given, float, len(given)) if isinstance(given, list) else np.array(given, float)
    except (TypeError, ValueError):
        numbers = pd.to_numeric(pd.Series(object_array(given)), errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := proper & ~((numbers >= 0) & (numbers < np.inf))).any():
        first = bad.argmax()
        edge = label_at(nodes[0], rows[first]), label_at(nodes[-1], indices[first])
        raise ValueError(
            f"The {what} of edge {edge!r} is {given[first]}; give it a finite {what} of 0 or more, or remove the edge."
        )
    return numbers
