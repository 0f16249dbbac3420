"""Delimited text to columns, by pandas' parser, in pieces on all cores."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from graphknn.files.tabular.layout import Layout, split
from graphknn.runtime import run, thread_count

PIECE = 1 << 21  # characters: a piece's tokens stay in cache
_EXACT = {"float_precision": "round_trip"} if np.lib.NumpyVersion(pd.__version__) < "3.1.0" else {}


def parse(layout: Layout, width: int, gaps: Mapping[int, Any], texts: set[int], decimal: str) -> tuple[Any, bool]:
    """Return all columns, indexed by row number, and whether some cell looks like 007 or +7.

    Columns in `texts` stay text. The others become numbers if they can, with the markers in `gaps` as NaN.
    """
    separator = layout.separator
    # An extra first row fixes the width, so that pandas refuses a longer row, and keeps "true" as it is typed. A word
    # in it makes a column text, which pandas builds several times faster than under `dtype=str`.
    extra = separator.join("x" if position in texts else "0" for position in range(width)) + "\n"

    def parse_piece(span: slice) -> tuple[pd.DataFrame, bool]:
        data = (extra + layout.text[span]).encode()
        frame = pd.read_csv(
            io.BytesIO(data),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            keep_default_na=False,
            na_values={position: ["", *gaps.get(position, ())] for position in range(width)} if gaps else [""],
            decimal=decimal,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            **_EXACT,
        )
        return frame.iloc[1:], len(texts) < width and _has_padding(data, separator)

    try:
        frames, padded = zip(*run(parse_piece, _pieces(layout.text, layout.body), thread_count()), strict=True)
    except pd.errors.ParserError:
        raise ValueError(_fault(layout, width)) from None
    frame = pd.concat(frames) if len(frames) > 1 else frames[0]
    return frame.set_axis(pd.RangeIndex(layout.skipped + 1, layout.skipped + 1 + len(frame))), any(padded)


def _pieces(text: str, body: slice) -> list[slice]:
    """Cut the text at line ends that lie outside quotes."""
    pieces, start, stop, quoted = [], body.start, body.stop, '"' in text
    while start < stop:
        end = text.find("\n", start + PIECE, stop) + 1 or stop
        quotes = text.count('"', start, end) if quoted else 0
        while quotes % 2 and end < stop:
            closing = text.find('"', end, stop)
            further = stop if closing < 0 else text.find("\n", closing, stop) + 1 or stop
            quotes, end = quotes + text.count('"', end, further), further
        pieces.append(slice(start, end))
        start = end
    return pieces


def _has_padding(data: bytes, separator: str) -> bool:
    """Say whether a cell starts with a plus sign, or is all digits with a zero before another digit."""
    chars = np.frombuffer(data + b"\n\n\n", np.uint8)
    edge = (chars <= ord('"')) | (chars == ord(separator))  # blanks, line ends and quotes
    first = chars[1:-2]
    starts = np.flatnonzero(edge[:-3] & (((first == ord("0")) & (chars[2:-1] - ord("0") < 10)) | (first == ord("+"))))
    ends = starts + 2
    for _ in range(20):  # 01:30 and 01/02/2024 do not count
        if edge[ends].any():
            return True
        ends = ends[chars[ends] - ord("0") < 10] + 1
    return bool(len(ends))


def _fault(layout: Layout, width: int) -> str:
    """Find what pandas refused."""
    for number, row in enumerate(split(layout.text[layout.body], layout.separator), layout.skipped + 1):
        if len(row) > width:
            return too_wide(number, width, layout.separator)
    lines = enumerate(layout.text[layout.body].split("\n"), layout.skipped + 1)
    number = max((number for number, line in lines if line.count('"') % 2), default=layout.skipped + 1)
    return f'a quotation mark near row {number} is never closed; close it, and write one within a cell as "".'


def too_wide(row: int, width: int, separator: str) -> str:
    """Describe a row with too many cells."""
    return f"row {row} has more than the table's {width} cells; put quotes around any cell that holds {separator!r}."
