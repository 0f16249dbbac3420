"""Results to files, in the format that the suffix names. A file appears whole or not at all."""

import io
import re
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from graphknn.files.names import escaped
from graphknn.files.storage import COMPRESSORS, FilePath, check_destination, format_of, replacing, require
from graphknn.files.tabular.sheets import PARQUET
from graphknn.graph import Graph

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
TABLE_FORMATS = (*_SEPARATORS, ".xlsx", *PARQUET)
NETWORK_FORMATS = (".graphml", ".gexf", ".gml", ".net")
_RESERVED = {
    ".gml": ("id", "label"),
    ".net": ("id", "label", "x", "y", "shape"),
    ".gexf": ("id", "label", "pid", "start", "end", "parents", "spells", "slices", "viz"),
}
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_SHEET_SHAPE, _CELL_LENGTH = (1_048_575, 16_384), 32_767


def check_output(path: FilePath, formats: tuple[str, ...]) -> None:
    """Refuse, before any work is done, a path that could not be written."""
    if format_of(path) not in formats:
        raise ValueError(f"{Path(path).name} does not end in a format for this result; use {', '.join(formats)}.")
    if format_of(path) in (".xlsx", *PARQUET):
        require("openpyxl" if format_of(path) == ".xlsx" else "pyarrow", f"Writing {format_of(path)}")
    check_destination(path)


def write_table(table: pd.DataFrame, path: FilePath) -> None:
    """Save a table's columns, not its index, as .csv, .tsv, .xlsx or .parquet, followed by .gz, .bz2 or .xz if wanted.

    Text that a spreadsheet would run as a formula stays text: in CSV it gets a leading apostrophe, which `read` and
    `read_table` remove again.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_table(pd.DataFrame({"name": ["=1+1"], "balance": [-2.5]}), f"{folder}/out.csv")
    ...     print(Path(folder, "out.csv").read_text())
    name,balance
    '=1+1,-2.5
    """
    check_output(path, TABLE_FORMATS)
    with replacing(path) as scratch, _opened(scratch) as file:
        if format_of(path) in _SEPARATORS:
            write_csv(table, file, _SEPARATORS[format_of(path)])
        else:
            file.write(_workbook(table) if format_of(path) == ".xlsx" else table.to_parquet(index=False))


def _opened(path: Path) -> IO[bytes]:
    return COMPRESSORS[path.suffix].open(path, "wb") if path.suffix in COMPRESSORS else path.open("wb")


def write_csv(table: pd.DataFrame, file: IO[bytes], separator: str = ",") -> None:
    """Write UTF-8 CSV to an open binary file."""
    safe = pd.DataFrame({position: _inert(table.iloc[:, position]) for position in range(table.shape[1])}, copy=False)
    names = [escaped(name) for name in table.columns]
    safe.to_csv(file, sep=separator, header=names, index=False, encoding="utf-8", lineterminator="\n", mode="wb")


def _inert(cells: pd.Series) -> Any:
    if cells.dtype.kind in "biufmM":
        return cells.array
    values = cells.to_numpy(object)
    if pd.api.types.infer_dtype(values) != "string":
        return pd.Series(values, dtype=object).map(escaped).array
    codes, levels = pd.factorize(values)
    return np.array([*map(escaped, levels), None], object)[codes]


def _plain(cells: pd.Series) -> list[Any]:
    """Return Python's own values, with None for a gap."""
    return cells.astype(object).where(cells.notna(), None).tolist()


def _workbook(table: pd.DataFrame) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    if any(size > most for size, most in zip(table.shape, _SHEET_SHAPE, strict=True)):
        raise ValueError(f"{len(table):,} rows of {table.shape[1]:,} cells do not fit a sheet; write .csv or .parquet.")
    rows = [list(table.columns), *zip(*(_plain(cells) for _, cells in table.items()), strict=True)]
    for text in (value for row in rows for value in row if isinstance(value, str)):
        if len(text) > _CELL_LENGTH or _NOT_XML.search(text):
            raise ValueError(f"A workbook's cell cannot hold the text {text[:40]!r}; write .csv or .parquet.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if isinstance(value, pd.Timestamp):
            return value.isoformat() if value.tz else value.to_pydatetime(warn=False)
        if value is None or (isinstance(value, int | float) and abs(value) < 1e15):  # a cell keeps 15 digits
            return value
        if isinstance(value, float) and np.isfinite(value):
            return value
        text = WriteOnlyCell(sheet, str(value))
        text.data_type = "s"
        return text

    for row in rows:
        sheet.append([cell(value) for value in row])
    book.save(content := io.BytesIO())
    return content.getvalue()


def write_network(graph: Graph, table: pd.DataFrame | None, path: FilePath) -> None:
    """Save a graph and the attributes of its nodes as .graphml, .gexf, .gml or .net (Pajek), through NetworkX.

    A graph whose edges are all mutual and equal is saved as undirected. A gap becomes an absent attribute.

    Examples
    --------
    >>> import tempfile
    >>> from graphknn import read
    >>> graph = Graph.from_edges(pd.DataFrame({"source": ["a"], "target": ["b"]}))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_network(graph, pd.DataFrame({"age": [31.5, None]}, index=["a", "b"]), f"{folder}/out.graphml")
    ...     read(f"{folder}/out.graphml")[1]
        age
    a  31.5
    b   NaN
    """
    import networkx as nx

    check_output(path, NETWORK_FORMATS)
    suffix, network = format_of(path), graph.to_networkx()
    if not any((matrix != matrix.T).nnz for matrix in (graph.weights, graph.distances) if matrix is not None):
        network = nx.Graph(network)
    for name, cells in [] if table is None else table.items():
        pairs = [(node, value) for node, value in zip(cells.index, _plain(cells), strict=True) if value is not None]
        as_text = suffix == ".net" or cells.dtype.kind not in "biuf"
        nx.set_node_attributes(network, {n: str(v) if as_text else v for n, v in pairs}, _attribute_name(name, suffix))
    if suffix in (".graphml", ".gexf"):
        for node, attributes in network.nodes(data=True):
            if bad := next((text for text in map(str, [node, *attributes.values()]) if _NOT_XML.search(text)), None):
                raise ValueError(f"XML cannot hold the control character in {bad[:40]!r}; write .gml or .csv.")
    writers = {".graphml": nx.write_graphml, ".gexf": nx.write_gexf, ".gml": nx.write_gml, ".net": nx.write_pajek}
    with replacing(path) as scratch, _opened(scratch) as file:
        writers[suffix](network, file)


def _attribute_name(name: Any, suffix: str) -> str:
    """Keep to the keys that the format allows, and clear of those that NetworkX's writers would use otherwise."""
    name = re.sub(r"[^A-Za-z0-9_]", "_", str(name)) if suffix == ".gml" else str(name)
    refused = name in _RESERVED.get(suffix, ()) or (suffix in (".gml", ".net") and not name[:1].isalpha())
    return f"node_{name}" if refused else name
