"""Files to a graph and a table of its nodes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from graphknn.files.edge_lists import read_edge_list
from graphknn.files.formats import READERS, Network
from graphknn.files.names import find, matches
from graphknn.files.node_tables import join, read_node_table
from graphknn.files.storage import FilePath, format_of, naming
from graphknn.files.tabular.options import Options, as_list
from graphknn.files.tabular.values import without
from graphknn.graph import Graph, as_graph


def read(
    edges: FilePath,
    nodes: FilePath | None = None,
    *,
    weight: str | None = None,
    distance: str | None = None,
    direction: str | None = None,
    na_values: Any = None,
    columns: Iterable[str] | None = None,
    source: str | None = None,
    target: str | None = None,
    id_column: str | None = None,
    text: str | Iterable[str] = (),
    encoding: str = "utf-8",
    separator: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
) -> tuple[Graph, pd.DataFrame]:
    r"""Read a network, and the attributes of its nodes.

    Ids stay as typed: 007 is not 7, and NA is a node. They are integers only if all of them are plain integers.

    Parameters
    ----------
    edges : str or path
        A graph file (.graphml, .gexf, .gml, .net or .paj), or an edge list in any format that `read_table` opens.
    nodes : str or path, optional
        A table with a row for each node. Nodes that it alone lists are isolated; those that it lacks have gaps.
    weight, distance : str, optional
        The columns or edge attributes that hold these. Without a header, the third column is called "weight".
    direction : {"out", "in", "both"}, optional
        Predict a vertex from its successors, its predecessors or both. By default a graph file is taken as it
        declares itself, with "out" for directed edges, and an edge list as "both".
    columns : list of str, optional
        The node attributes to read, whatever their letter case in the file. By default, all.
    source, target : str, optional
        The columns of an edge's ends, if they are not called source and target, from and to, or the like.
    id_column : str, optional
        The node table's column of ids. By default, the one that holds the network's nodes. "row" stands for
        the row numbers, from 0, unless a column has that name.
    header : bool, optional
        Whether the edge list starts with column names.
    na_values, text, encoding, separator, decimal, day_first
        As in `read_table`, for both files.

    Returns
    -------
    graph : Graph
    table : DataFrame
        The attributes, in the order of `graph.nodes`. A node table without a header has the column "value".

    Examples
    --------
    >>> import pathlib, tempfile
    >>> scratch = tempfile.TemporaryDirectory()
    >>> folder = pathlib.Path(scratch.name)
    >>> _ = (folder / "edges.csv").write_text("Source,Target\n007,7\n7,NA\n")
    >>> _ = (folder / "nodes.csv").write_text("Id,age\n7,31\n007,\nNA,58\n")
    >>> graph, table = read(folder / "edges.csv", folder / "nodes.csv")
    >>> graph
    <Graph: 3 vertices ('7', '007', 'NA'), 2 undirected edges>
    >>> table["age"].tolist()
    [31, <NA>, 58]
    >>> scratch.cleanup()
    """
    options = Options(encoding, separator, header, decimal, day_first, na_values, text)
    if (source is None) != (target is None) or (source is not None and source == target):
        raise ValueError(f"source={source!r} and target={target!r} must name two columns; pass both or neither.")
    measures = [name for name in (weight, distance) if name is not None]
    wanted = None if columns is None else as_list(columns)
    reader = READERS.get(format_of(edges))
    with naming(edges):
        if reader:
            network = reader(edges, measures, encoding)
        else:
            network = read_edge_list(edges, options, [source, target] if source and target else [], measures)
        table = _own_attributes(network.table, wanted, options, alone=nodes is None)
    positions = None
    if nodes is not None:
        known = [network.table.index]
        if "id" in network.table and network.table["id"].is_unique:
            known.append(pd.Index(network.table["id"]))
        with naming(nodes):
            listed = read_node_table(nodes, replace(options, header=None), known, id_column, wanted, list(table))
            table, positions = join(table, listed, known)
    table = (table if wanted is None else table[wanted]).rename_axis(None)
    if positions is not None:
        network = network._replace(sources=positions[network.sources], targets=positions[network.targets])
    with naming(edges):
        return _graph(network, table.index, weight, distance, direction or ("out" if reader else "both")), table


def _own_attributes(table: pd.DataFrame, wanted: list[str] | None, options: Options, alone: bool) -> pd.DataFrame:
    """Return the wanted attributes that the network's own file holds. If it is `alone`, it must hold them all."""
    names = list(table.columns)
    if wanted and alone and not names:
        raise ValueError(f"this file has no node attributes; pass the table that holds {wanted[0]!r} as nodes=.")
    wanted = [name for name in (names if wanted is None else wanted) if alone or matches(names, name)]
    columns = {name: without(table.iloc[:, find(names, name)], options.na_values).array for name in wanted}
    return pd.DataFrame(columns, index=table.index, copy=False)


def _graph(network: Network, nodes: pd.Index, weight: str | None, distance: str | None, direction: str) -> Graph:
    """Build the graph, with undirected edges in both directions."""
    columns = {"source": network.sources, "target": network.targets}
    for role, name, absent in [("weight", weight, 1.0), ("distance", distance, np.nan)]:
        if name is not None:
            values: Any = network.measures[name]
            if isinstance(values, list):
                values = np.array([absent if value is None else value for value in values], object)
            columns[role] = values
    if (mirrored := ~network.directed).any():
        backward = columns | {"source": network.targets, "target": network.sources}
        columns = {role: np.concatenate([columns[role], backward[role][mirrored]]) for role in columns}
    if weight is None and distance is None:  # the ends are numbered already, and there is nothing else to check
        pairs = columns["source"].astype(np.int32), columns["target"].astype(np.int32)
        links = csr_array((np.ones(len(pairs[0]), bool), pairs), shape=(len(nodes), len(nodes)))
        if direction == "both":
            links, direction = links + links.T, "out"
        return as_graph(Graph.from_scipy(links, nodes=nodes), direction=direction)
    labels = pd.CategoricalDtype(nodes)
    ends = {role: pd.Categorical.from_codes(columns[role], dtype=labels) for role in ("source", "target")}
    roles: Any = {role: role for role in ("weight", "distance") if role in columns}
    return Graph.from_edges(pd.DataFrame(columns | ends, copy=False), nodes=nodes, direction=direction, **roles)
