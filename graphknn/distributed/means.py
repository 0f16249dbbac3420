"""Neighbour means over a Dask frame of edges.

Each node has an owner, by a hash of its label. The owner gets the node's edges and its value, asks the other owners
for its neighbours' values, and smooths its part of the graph with the single-machine code.
"""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_bool_dtype

from graphknn.distributed.labels import by_owner, joined
from graphknn.distributed.tasks import Key, Tasks, empty_like, is_array, is_frame, sizeof
from graphknn.graph import Graph, label_index, locate
from graphknn.graph.labels import require_unique
from graphknn.smoothing import Attribute, Targets, encode
from graphknn.smoothing.local import Local


@sizeof.register(Graph)
def _bytes_of(graph: Graph) -> int:
    """Workers spill to disk by the sizes that Dask knows."""
    return int(sizeof(tuple(graph.edges)) + sizeof(graph.nodes))


class Column(NamedTuple):
    """An attribute with no rows, and the mean of all its values."""

    attribute: Attribute
    mean: NDArray


def smooth(edges: Any, values: Any, *, strategy: str = "observed", kind: str | Mapping[Hashable, str] = "auto") -> Any:
    """Estimate every node of a Dask frame of edges from its neighbours' values.

    Parameters
    ----------
    edges : Dask DataFrame
        A `source` is estimated from its `target`s. A `weight` column weighs the edges, and a `distance` column breaks
        tied votes. The edges may lie in any partitions, in any order.
    values : Series, DataFrame or array, of Dask or in memory; or a dict
        Matched by index label, an array by position. A node that is absent is missing, and one without any edge is
        unreached.
    strategy : {"observed", "mean"}
        A missing neighbour is left out, or counts as the mean of all the observed values.
    kind : {"auto", "number", "class"}, or a dict of them by column
        As for `graphknn.smooth`. Where "auto" cannot tell from the dtype, the values are read once, at the call.

    Returns
    -------
    Dask DataFrame
        As `Estimate.to_frame()`, in no particular order: by node `<name>`, `<name>_status`, `<name>_support` and, for
        classes, `<name>_confidence`. Booleans and whole-number classes come in pandas' nullable dtypes.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> edges = dd.from_dict({"source": [0, 0, 1], "target": [1, 2, 2], "weight": [1.0, 3.0, 1.0]}, npartitions=2)
    >>> smooth(edges, {1: 2.5, 2: 6.5}).compute().sort_index()
       value value_status  value_support
    0    5.5    estimated              2
    1    6.5    estimated              1
    2    NaN    unreached              0
    """
    if not (isinstance(strategy, str) and strategy in ("observed", "mean")):
        raise ValueError(
            f"strategy={strategy!r} does not run on Dask; use 'observed' or 'mean', or graphknn.smooth in memory."
        )
    if not (is_frame(edges) and edges.ndim == 2):
        raise TypeError(f"The edges are a {type(edges).__name__}; pass a Dask DataFrame, or use graphknn.smooth.")
    if absent := [name for name in ("source", "target") if name not in edges.columns]:
        raise ValueError(f"The edges need a column {absent[0]!r}; their columns are {list(edges.columns)}.")
    edges = edges[[name for name in ("source", "target", "weight", "distance") if name in edges.columns]]
    tasks = Tasks()
    tables, template = _read_values(tasks, values)
    kinds = _kinds(tasks, tables, template, kind)
    columns = tasks.add(_describe, tasks.each(_summarize, tables, kinds=kinds), kinds=kinds)

    ends = empty_like(edges)
    nodes = pd.Index(ends["source"] if ends["source"].dtype == ends["target"].dtype else ends["source"].astype(object))
    dtypes = ends["source"].dtype, ends["target"].dtype, template.index.dtype
    count = max(edges.npartitions, len(tables))
    owners = {"count": count, "numeric": all(dtype.kind in "iuf" for dtype in dtypes)}
    homes = tasks.each(_own_edges, tasks.exchange(tasks.each(_deal_edges, tasks.adopt(edges), **owners), count))
    held = tasks.exchange(tasks.each(_deal_values, tables, columns, **owners), count)
    asked = tasks.exchange(tasks.each(_ask_values, homes, **owners), count)
    telling = tasks.each(_tell_values, held, asked)
    told, owned = tasks.exchange(telling, count), [tasks.item(owner, count) for owner in telling]
    meta = _template(template, kinds).set_axis(nodes.rename(None))
    frames = tasks.each(_smooth_part, homes, owned, told, columns, fill=strategy == "mean", meta=meta)
    return tasks.frame(frames, meta, "smooth")


def _read_values(tasks: Tasks, values: Any) -> tuple[list[Key], pd.DataFrame]:
    """Return the keys of the values as pandas frames, and such a frame with no rows."""
    if is_frame(values):
        return tasks.each(_as_frame, tasks.adopt(values)), _as_frame(empty_like(values))
    if is_array(values):
        blocks = tasks.adopt(values)
        sizes = tasks.add(np.cumsum, tasks.each(len, blocks))
        tables = [tasks.add(_numbered, block, sizes, block=at) for at, block in enumerate(blocks)]
        return tables, _as_frame(np.empty((0, *values.shape[1:]), values.dtype))
    frame = _as_frame(values).copy()
    return [tasks.add(_as_frame, values=frame)], frame.iloc[:0]


def _as_frame(values: Any) -> pd.DataFrame:
    if isinstance(values, Mapping):
        values = pd.Series(label_index(values.values()).array, label_index(values.keys()))
    if not isinstance(values, pd.DataFrame | pd.Series | np.ndarray | list) or getattr(values, "ndim", 1) not in (1, 2):
        raise TypeError(f"The values are a {type(values).__name__}; pass a Series, a table, a flat array or a dict.")
    if getattr(values, "ndim", 1) == 2:
        return pd.DataFrame(values)
    series = values if isinstance(values, pd.Series) else pd.Series(values)
    return series.to_frame("value" if series.name is None else series.name)


def _numbered(values: NDArray, ends: NDArray, block: int) -> pd.DataFrame:
    return _as_frame(values).set_axis(pd.RangeIndex(ends[block] - len(values), ends[block]))


def _kinds(tasks: Tasks, tables: list[Key], template: pd.DataFrame, kind: Any) -> dict[Hashable, str]:
    """Settle each column's kind now, as the columns of the result depend on it."""
    require_unique(template.columns, "the columns of values")
    if isinstance(kind, Mapping) and (unknown := [name for name in kind if name not in template.columns]):
        raise ValueError(f"kind names {unknown[0]!r}, but the values have {list(template.columns)}; leave it out.")
    kinds = {name: kind.get(name, "auto") if isinstance(kind, Mapping) else kind for name in template.columns}
    for name, dtype in template.dtypes.items():
        encode([0.5], kinds[name])
        if kinds[name] == "auto" and (is_bool_dtype(dtype) or isinstance(dtype, pd.CategoricalDtype | pd.StringDtype)):
            kinds[name] = "class"
    if unsure := [name for name in kinds if kinds[name] == "auto"]:
        seen = tasks.compute(tasks.each(_witnesses, tables, names=unsure))
        for at, name in enumerate(unsure):
            kinds[name] = encode(joined([part[at] for part in seen]), "auto", name).kind
    return kinds


def _witnesses(table: pd.DataFrame, names: list[Hashable]) -> list[pd.Index]:
    """For each column, a few values that have its kind: three distinct ones, and any one with a fraction."""
    few = []
    for name in names:
        distinct = pd.Index(table[name].dropna().drop_duplicates(), tupleize_cols=False)
        numbers = pd.to_numeric(distinct, errors="coerce").to_numpy(float, na_value=np.nan)
        telling = np.flatnonzero(numbers != np.floor(numbers))[:1]
        few.append(distinct[:3].append(distinct[telling]) if len(telling) else distinct[:3])
    return few


def _summarize(table: pd.DataFrame, kinds: dict[Hashable, str]) -> list[tuple[Attribute, Any]]:
    """For each column its attribute without rows, and its classes' counts or its numbers' mean and count."""
    summaries: list[Any] = []
    for name, kind in kinds.items():
        attribute = encode(table[name], kind, name)
        if attribute.vector:
            raise ValueError(f"The cells of {name!r} are vectors; on Dask, give each component a column of its own.")
        count = attribute.observed.sum()
        if kind == "class":
            summary = np.bincount(attribute.data[attribute.observed], minlength=attribute.width)
        else:
            summary = np.array([attribute.mean[0] if count else 0, count])
        summaries.append((attribute.take(np.arange(0)), summary))
    return summaries


def _describe(summaries: list[list[tuple[Attribute, Any]]], kinds: dict[Hashable, str]) -> list[Column]:
    columns = []
    for at, (name, kind) in enumerate(kinds.items()):
        parts = [summary[at] for summary in summaries if summary[at][1].any()]
        if not parts:
            raise ValueError(f"No node has an observed value of {name!r}; there must be at least one.")
        if kind == "class":
            every = encode(joined([attribute.classes for attribute, _ in parts]), "class", name)
            counts = np.bincount(every.data, np.concatenate([counts for _, counts in parts]))
            columns.append(Column(every.take(np.arange(0)), counts / counts.sum()))
        else:
            means, counts = np.array([summary for _, summary in parts]).T
            columns.append(Column(parts[0][0], np.array([means @ (counts / counts.sum())])))
    return columns


def _deal_edges(frame: pd.DataFrame, count: int, numeric: bool) -> list[pd.DataFrame]:
    for end in ("source", "target"):
        if frame[end].hasnans:
            raise ValueError(f"Edge {frame.index[frame[end].isna()].tolist()[0]!r} has no {end!r}; fill or drop it.")
    owned = by_owner(pd.Index(frame["source"], tupleize_cols=False), count, numeric)
    return [frame.take(lines).reset_index(drop=True) for lines in owned]


def _own_edges(pieces: list[pd.DataFrame]) -> Graph:
    """The graph of some sources' edges. Its other nodes are their targets."""
    frame = pd.concat([piece for piece in pieces if len(piece)] or pieces[:1], ignore_index=True)
    given = {name: name for name in ("weight", "distance") if name in frame}
    return Graph.from_edges(frame, direction="out", **given)  # type: ignore[arg-type]


def _deal_values(table: pd.DataFrame, columns: list[Column], count: int, numeric: bool) -> list[tuple[pd.Index, Any]]:
    """Send each owner its nodes' values, as numbers or the codes of classes, NaN where missing."""
    data = np.full(table.shape, np.nan)
    for at, (whole, _) in enumerate(columns):
        part = encode(table.iloc[:, at], whole.kind, whole.name)
        if whole.kind == "number":
            data[:, at] = part.data[:, 0]
        elif part.width:
            data[:, at] = np.append(locate(whole.classes, part.classes), np.nan)[part.data]
    labels = table.index.to_flat_index()
    return [(labels[lines], data[lines]) for lines in by_owner(labels, count, numeric)]


def _ask_values(graph: Graph, count: int, numeric: bool) -> list[pd.Index]:
    return [graph.nodes[lines] for lines in by_owner(graph.nodes, count, numeric)]


def _tell_values(held: list[tuple[pd.Index, NDArray]], asked: list[pd.Index]) -> list[Any]:
    """Return to each asker its nodes with their values; and last, all the nodes owned here."""
    keys, known = joined([keys for keys, _ in held]), np.concatenate([data for _, data in held])
    require_unique(keys, "values")
    codes, nodes = joined(asked).factorize()
    lines = nodes.get_indexer(keys)
    if len(isolated := keys[lines < 0]):  # a frame of edges cannot list a node that has none
        if (keys.dtype != nodes.dtype or keys.dtype == object) and len(nodes):
            locate(nodes, isolated[isolated.map(str).isin(nodes.map(str))])  # refuses "7" beside 7
        lines[lines < 0] = len(nodes) + np.arange(len(isolated))
        nodes = joined([nodes, isolated])
    data = np.full((len(nodes), known.shape[1]), np.nan)
    data[lines] = known
    parts = np.split(codes, np.cumsum([len(labels) for labels in asked])[:-1])
    return [*((labels, data[part]) for labels, part in zip(asked, parts, strict=True)), nodes]


def _smooth_part(
    graph: Graph, owned: pd.Index, told: list[Any], columns: list[Column], fill: bool, meta: pd.DataFrame
) -> pd.DataFrame:
    """Estimate the nodes owned here. Those that are not in this part of the graph have no edges of their own."""
    lines = graph.nodes.get_indexer(owned)
    linked, data = np.flatnonzero(lines >= 0), np.empty((len(graph), len(columns)))
    if len(graph):
        data[graph.nodes.get_indexer(joined([labels for labels, _ in told]))] = np.vstack([part for _, part in told])
    targets, results = Targets(graph, lines[linked]), []
    for at, (whole, mean) in enumerate(columns):
        classes = whole.kind == "class"
        attribute = replace(
            whole, data=np.nan_to_num(data[:, at], nan=-1).astype(np.intp) if classes else data[:, [at]]
        )
        vars(attribute)["mean"] = mean  # of the whole graph, in place of this part's
        support, confidence, reached = np.zeros(len(owned), np.int64), np.full(len(owned), np.nan), lines >= 0
        estimates = attribute.take(np.arange(0)).placed(np.arange(0), len(owned)).data
        if len(linked):
            guess = Local(graph, attribute, fill).guess(targets)
            reached[linked], support[linked] = guess.reached, targets.support(attribute.observed)
            estimates[reached] = guess.estimates[guess.reached]
            if guess.confidence is not None:
                confidence[reached] = guess.confidence[guess.reached]
        status = pd.Index(["unreached", "estimated"]).take(reached.astype(np.intp))
        results += [whole.decode(estimates), pd.Series(status), pd.Series(support), *[pd.Series(confidence)] * classes]
    frame = pd.concat(results, axis=1, ignore_index=True).set_axis(meta.columns, axis=1)
    frame = frame.astype({name: dtype for name, dtype in meta.dtypes.items() if dtype != "category"})
    return frame.set_axis(owned.rename(None) if len(owned) else meta.index)


def _template(values: pd.DataFrame, kinds: dict[Hashable, str]) -> pd.DataFrame:
    """The result, with no rows."""
    columns = {}
    for name, kind in kinds.items():
        column = values[name].reset_index(drop=True)
        if kind == "number":
            column = encode(column, kind, name).decode(np.empty((0, 1)))
        elif isinstance(column.dtype, np.dtype) and column.dtype.kind in "biu":
            column = pd.Series(pd.array(column.to_numpy()))
        columns[name], columns[f"{name}_status"] = column, pd.Series(pd.Index(["estimated"])[:0])
        columns[f"{name}_support"] = pd.Series([], dtype=np.int64)
        if kind == "class":
            columns[f"{name}_confidence"] = pd.Series([], dtype=float)
    return pd.DataFrame(columns)
