"""A table of edges."""

import ast
import re
from typing import Any

import numpy as np
import pandas as pd

from graphknn.files.formats import Network
from graphknn.files.formats.network import edge_attribute
from graphknn.files.names import comparable, find, key, listing, plain_integers
from graphknn.files.storage import FilePath
from graphknn.files.tabular.layout import HEAD_LINES, Role, Row, cell_at, holds_numbers, names_numbers, recurs
from graphknn.files.tabular.numbers import is_number
from graphknn.files.tabular.options import Options
from graphknn.files.tabular.sheets import Sheet, open_sheet
from graphknn.graph.convert import in_label_order, number_ends

_ENDS = [("source", "target"), ("from", "to"), ("src", "dst"), ("source", "destination"), ("origin", "destination")]
_ENDS += [("src", "dest"), ("origin", "dest"), ("sender", "recipient"), ("sender", "receiver"), ("ego", "alter")]
_KNOWN = [(first + tail, second + tail) for tail in ("", "id", "node", "nodeid") for first, second in _ENDS]
_KNOWN += [(stem + "1", stem + "2") for stem in ("node", "id", "vertex", "user", "protein", "gene", "person")]
_NO_END = {"weight", "distance", "length", "value", "count", "id", "type", "label", "date", "time", "timestamp", "year"}


class _Edges(Role):
    name = "edges"

    def __init__(self, pairs: list[tuple[str, str]], measures: list[str]) -> None:
        self.pairs, self.measures = pairs, set(map(key, measures))

    def known_ends(self, row: Row) -> list[int]:
        keys = [key(cell.lstrip("#%:")) for cell in row]
        return next(([keys.index(end) for end in pair] for pair in self.pairs if set(pair) <= set(keys)), [])

    def is_known_header(self, row: Row) -> bool:
        return bool(self.known_ends(row))

    def is_header(self, row: Row, below: list[Row], text: str, separator: str) -> bool:
        """A row is an edge if one of its ends appears again. Two words that do not may be either."""
        ends = [cell for cell in row if cell][:2]
        if row[0].startswith(("# ", "% ")) or self.measures & set(map(key, row)):
            return True
        if len(row) > 2 and names_numbers(["", "", *row[2:]], below):
            return True
        if any(map(is_number, ends)) or any(recurs(end, text, separator) for end in ends):
            return False
        if not row[0] or (holds_numbers(below, 0) and holds_numbers(below, 1)):
            return True
        shape = re.sub(r"\d+", "0", " ".join(ends))
        if not below or len(row) < 2 or ("0" in shape and shape == re.sub(r"\d+", "0", " ".join(below[0][:2]))):
            return False
        raise ValueError(
            f"the first row, {listing(row)}, may be a header or an edge; "
            "pass header=True or header=False, or start the file with the header source,target."
        )


def read_edge_list(path: FilePath, options: Options, ends: list[str], measures: list[str]) -> Network:
    """Read the two columns named in `ends`, or those that the header suggests, and the `measures`."""
    role = _Edges([(key(ends[0]), key(ends[1]))] if ends else _KNOWN, measures)
    sheet = open_sheet(path, options, role)
    columns = [find(sheet.names, name) for name in ends] or role.known_ends(sheet.names) or _first_two(sheet, measures)
    in_dicts = not sheet.has_header and cell_at(sheet.sample[0], 2).startswith("{")
    wanted = {name: 2 if in_dicts else _measure(sheet, name) for name in measures}
    frame = sheet.load({position: name for name, position in wanted.items()}, columns)
    for position, side in zip(columns, ("source", "target"), strict=True):
        if frame[position].hasnans:
            row = frame.index[frame[position].isna()][0]
            raise ValueError(f"row {row} has no {side}; complete the edge or delete the row.")
    if sheet.has_header:
        _refuse_notes(sheet, columns, frame.index[0])
    values = {
        name: _from_dicts(frame[2], name) if in_dicts else _complete(frame[j], name) for name, j in wanted.items()
    }
    sources, targets, nodes = _numbered(frame[columns[0]], frame[columns[1]])
    return Network(pd.DataFrame(index=nodes), sources, targets, np.ones(len(sources), bool), values)


def _first_two(sheet: Sheet, measures: list[str]) -> list[int]:
    """Take the ends from the first two columns, unless a header leaves other columns as likely."""
    used = [j for j in range(len(sheet.names)) if any(cell_at(row, j) for row in sheet.sample)]
    if len(used) < 2:
        raise ValueError(f"an edge needs two columns, but rows look like {sheet.sample[0][0]!r}; check separator=.")
    if not sheet.has_header:
        diagonal = {cell_at(row, position) for position, row in enumerate(sheet.sample)}
        if len(used) > 3 and len(sheet.sample) == min(len(used), HEAD_LINES) and diagonal <= {"0", "0.0"}:
            raise ValueError("this is an adjacency matrix, not a list of edges; load it and use Graph.from_scipy.")
        return used[:2]
    taken = _NO_END | set(map(key, measures))
    free = used if len(used) == 2 else [j for j in used if sheet.names[j] and key(sheet.names[j]) not in taken]
    partnerless = len(used) > 2 and any(key(sheet.names[j]) in _ENDS[0] for j in free)
    if len(free) != 2 or partnerless:
        raise ValueError(f"which of {listing(sheet.names)} are the ends of an edge? Pass source= and target=.")
    return free


def _measure(sheet: Sheet, name: str) -> int:
    if sheet.has_header:
        return find(sheet.names, name)
    names = ["source", "target", "weight", *(f"column_{j + 1}" for j in range(3, len(sheet.names)))]
    return find(names[: len(sheet.names)], name)


def _refuse_notes(sheet: Sheet, columns: list[int], first_row: int) -> None:
    """A row of units or a second header would pass for an edge between two new vertices."""
    first, *below = sheet.sample
    beside = [cell if j not in columns or len(below) > 4 else "" for j, cell in enumerate(first)]
    alone = not any(cell_at(row, j) == cell_at(first, k) for row in below for j in columns for k in columns)
    numeric = [j for j, cell in enumerate(beside) if cell and all(is_number(cell_at(row, j)) for row in below[:20])]
    if below and alone and numeric and not any(map(is_number, first)) and names_numbers(beside, below):
        raise ValueError(f"row {first_row}, {listing(first)}, has words where later rows have numbers; delete it.")


def _complete(values: pd.Series, name: str) -> Any:
    if values.hasnans:
        raise ValueError(f"row {values.index[values.isna()][0]} has no {name!r}; fill it in or delete the row.")
    return values.to_numpy()


def _from_dicts(cells: pd.Series, name: str) -> Any:
    """Take an attribute from the dicts that end the lines of NetworkX's `write_edgelist`."""
    codes, texts = pd.factorize(cells.fillna("{}"))
    try:
        records = [dict(ast.literal_eval(re.sub(r"np\.\w+\(([^()]*)\)", r"\1", text))) for text in texts]
    except (SyntaxError, TypeError, ValueError):
        raise ValueError("the dicts of edge attributes hold more than plain values; save them as columns.") from None
    name = edge_attribute(list({name: 0 for record in records for name in record}), name)
    return [records[code].get(name) for code in codes.tolist()]


def _numbered(sources: pd.Series, targets: pd.Series) -> tuple[Any, Any, pd.Index]:
    """Number the vertices as `Graph.from_edges` does."""
    if all(end.dtype == "category" for end in (sources, targets)) and sources.cat.categories is targets.cat.categories:
        codes, labels = np.stack([sources.cat.codes, targets.cat.codes]), sources.cat.categories
        codes, seen = pd.factorize(codes.T.ravel())
        nodes, rows, columns = pd.Index(np.asarray(labels[seen])), codes[::2], codes[1::2]
    else:
        sources, targets = comparable(sources, targets)
        nodes, rows, columns = number_ends(sources, targets, None)
    return in_label_order(rows, columns, plain_integers(nodes))
