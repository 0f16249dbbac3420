"""Results to files, in the format that the suffix names. A file appears whole or not at all."""

import io
import re
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from graphknn.files.formats.writers import NOT_XML, WRITERS, Drawing, spelled
from graphknn.files.names import escaped
from graphknn.files.node_tables import take_rows
from graphknn.files.storage import COMPRESSORS, FilePath, check_destination, format_of, replacing, require
from graphknn.files.tabular.sheets import PARQUET
from graphknn.graph import Graph, locate, row_numbers
from graphknn.graph.labels import require_unique
from graphknn.runtime import spans

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
TABLE_FORMATS = (*_SEPARATORS, ".xlsx", *PARQUET)
NETWORK_FORMATS = tuple(WRITERS)
_ROWS = 50_000  # written at a time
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
    quick = {"compresslevel": 3} if path.suffix == ".gz" else {}  # the default, 9, takes longer than all the rest
    return COMPRESSORS[path.suffix].open(path, "wb", **quick) if path.suffix in COMPRESSORS else path.open("wb")


def write_csv(table: pd.DataFrame, file: IO[bytes], separator: str = ",") -> None:
    """Write UTF-8 CSV to an open binary file. Each distinct value of a run of rows is spelled once."""
    special = re.compile(rf'["\n\r{separator}]')

    def quoted(value: Any) -> str:
        text = escaped(str(value))
        return '"' + text.replace('"', '""') + '"' if special.search(text) else text

    def texts(cells: pd.Series) -> Any:
        if cells.dtype.kind in "mM" or (cells.dtype.kind == "f" and cells.dtype.itemsize < 8):  # pandas is briefer
            return spelled(cells.astype(str).where(cells.notna()), str)
        return spelled(cells, repr if cells.dtype.kind in "biuf" else quoted)

    file.write(f"{separator.join(map(quoted, table.columns))}\n".encode())
    for rows in spans(len(table), _ROWS):
        lines = map(separator.join, zip(*(texts(cells) for _, cells in table.iloc[rows].items()), strict=True))
        file.write(("\n".join(lines if table.shape[1] > 1 else (line or '""' for line in lines)) + "\n").encode())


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
        if len(text) > _CELL_LENGTH or NOT_XML.search(text):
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
    """Save a graph and the attributes of its nodes as .graphml, .gexf, .gml or .net (Pajek).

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
    check_output(path, NETWORK_FORMATS)
    lines = WRITERS[format_of(path)](_drawing(graph, table))
    with replacing(path) as scratch, _opened(scratch) as file:
        while text := "".join(islice(lines, _ROWS)):
            file.write(text.encode())


def _drawing(graph: Graph, table: pd.DataFrame | None) -> Drawing:
    nodes = graph.nodes.to_flat_index()
    names = pd.Series([str(node) for node in nodes], dtype=object)
    if not names.is_unique:
        raise ValueError(f"two nodes would both be written as {names[names.duplicated()].iloc[0]!r}; rename one.")
    rows = np.full(len(nodes), -1)
    if table is not None:
        require_unique(table.index, "the table")
        require_unique(table.columns, "the table's columns")
        rows[locate(graph.nodes, table.index)] = np.arange(len(table))
    attributes = pd.DataFrame({} if table is None else take_rows(table, rows), pd.RangeIndex(len(nodes)))
    indptr, targets, weights, distances = graph.edges
    sources = row_numbers(indptr)
    directed = any((matrix != matrix.T).nnz for matrix in (graph.weights, graph.distances) if matrix is not None)
    kept = slice(None) if directed else sources < targets
    measures = {"weight": weights[kept]} | ({} if distances is None else {"distance": distances[kept]})
    return Drawing(names, attributes, sources[kept], targets[kept], pd.DataFrame(measures), directed)
