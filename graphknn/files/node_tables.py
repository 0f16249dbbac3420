"""A table of nodes, and how it joins the nodes of a network."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphknn.files.names import comparable, find, key, listing, matches
from graphknn.files.storage import FilePath
from graphknn.files.tabular.layout import Role, Row, cell_at, holds_numbers
from graphknn.files.tabular.numbers import is_number
from graphknn.files.tabular.options import Options
from graphknn.files.tabular.sheets import Sheet, open_sheet
from graphknn.files.tabular.table import column_names, load_table

_ID_NAMES = ("id", "node", "nodeid", "vertex", "vertexid")
_OTHER = "pass id_column=, or id_column='row' if the nodes are row numbers from 0."


class _Nodes(Role):
    name = "nodes"

    def __init__(self, known: list[pd.Index], id_column: str | None, columns: list[str]) -> None:
        super().__init__(columns)
        self.known, self.id_names = known, _ID_NAMES if id_column is None else (key(id_column),)

    def is_node(self, cell: str) -> bool:
        integer = re.fullmatch(r"0|-?[1-9][0-9]{0,18}", cell)
        return any(cell in nodes or (bool(integer) and int(cell) in nodes) for nodes in self.known)

    def is_known_header(self, row: Row) -> bool:
        return not self.is_data(row) and any(key(cell.lstrip("#%")) in self.id_names for cell in row)

    def is_data(self, row: Row) -> bool:
        return self.is_node(row[0]) and key(row[0]) not in self.id_names

    def is_header(self, row: Row, below: list[Row], text: str, separator: str) -> bool:
        if holds_numbers(below, 0):
            return not is_number(row[0])
        return super().is_known_header(row) or super().is_header(row, below, text, separator)

    def id_position(self, sheet: Sheet) -> int:
        """Return the column called id or node or, if that holds no node, the one that holds most."""

        def rank(position: int) -> tuple[bool, float, bool]:
            cells = [cell for row in sheet.sample if (cell := cell_at(row, position))]
            named, distinct = key(sheet.names[position]) in _ID_NAMES, len(set(cells))
            share = (
                sum(map(self.is_node, set(cells))) / len(sheet.sample)
                if 10 * distinct >= 9 * len(cells) or named
                else 0
            )
            return named and share > 0, share if share > 0.5 or named or position == 0 else 0, named

        return max(range(len(sheet.names)), key=rank) if sheet.has_header else 0


def read_node_table(
    path: FilePath,
    options: Options,
    known: list[pd.Index],
    id_column: str | None,
    columns: list[str] | None,
    elsewhere: list[str],
) -> pd.DataFrame:
    """Read a table by node. It must have all the `columns` but those found `elsewhere`."""
    role = _Nodes([] if key(id_column) == "row" else known, id_column, columns or [])
    sheet = open_sheet(path, options, role)
    names = column_names(sheet)
    if not sheet.has_header:
        names[:2] = ["node", "value"][: len(names)]
    by_row = id_column is not None and key(id_column) == "row" and not matches(names, id_column)
    ids = None if by_row else role.id_position(sheet) if id_column is None else find(names, id_column)
    if columns is not None:
        columns = [name for name in columns if name not in elsewhere or matches(names, name)]
    guessed = id_column is None and ids is not None and key(names[ids]) not in _ID_NAMES
    return load_table(sheet, columns, ids, names, doubt=f" If that column does not name the nodes, {_OTHER}" * guessed)


def join(own: pd.DataFrame, listed: pd.DataFrame, known: list[pd.Index]) -> tuple[pd.DataFrame, NDArray[np.intp]]:
    """Add a node table to a network's `own`. Return the whole, and the new position of each of the network's nodes.

    The nodes come in the order of the node table, and then those that it lacks. `known` holds the ways in which
    the network names its nodes; the first that the table uses is kept.
    """
    for names in known:
        ours, theirs = comparable(names, listed.index)
        positions = theirs.get_indexer(ours)
        if (positions >= 0).any():
            break
    else:
        raise ValueError(
            f"none of its ids ({listing(listed.index[:4].tolist(), 3)}) is a node of the network "
            f"({listing(known[0][:4].tolist(), 3)}); spell them alike, or {_OTHER}"
        )
    if names is not known[0]:  # the table goes by a graph file's ids, so its labels become an attribute
        own = own.drop(columns="id", errors="ignore").assign(label=known[0])
    absent = positions < 0
    _refuse_near_misses(ours[absent], theirs.delete(positions[~absent]))
    positions[absent] = len(theirs) + np.arange(absent.sum())
    count = len(theirs) + absent.sum()
    order = np.full(count, -1)
    order[positions] = np.arange(len(own))
    columns = take_rows(own, order) | take_rows(listed, np.where(np.arange(count) < len(theirs), np.arange(count), -1))
    return pd.DataFrame(columns, index=theirs.append(ours[absent]), copy=False), positions


def take_rows(table: pd.DataFrame, rows: NDArray[np.intp]) -> dict[str, object]:
    """Take rows, -1 giving a gap, without turning whole numbers into floats."""
    gaps = (rows < 0).any()
    columns = {
        name: cells.convert_dtypes() if gaps and cells.dtype.kind in "iub" else cells for name, cells in table.items()
    }
    return {name: cells.array.take(rows, allow_fill=True) for name, cells in columns.items()}


def _refuse_near_misses(undescribed: pd.Index, unlinked: pd.Index) -> None:
    """A node without a row, beside a row without edges that is spelled almost alike, is one node split in two."""
    if undescribed.empty or unlinked.empty or undescribed.dtype.kind in "iuf":
        return
    ours, theirs = (
        ids.astype(str).str.casefold().str.replace(r"^[+0]+(?=\d+$)|(?<=\d)\.0+$", "", regex=True)
        for ids in (undescribed, unlinked)
    )
    if (alike := ours.isin(theirs)).any():
        node, row = undescribed[alike][0], unlinked[theirs == ours[alike][0]][0]
        raise ValueError(
            f"it lists {row!r} where the network has {node!r}; spell them alike or, if they differ, list both."
        )
