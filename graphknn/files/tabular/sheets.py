"""One interface to delimited text, workbooks and Parquet: see the names first, then load the columns wanted."""

import csv
import datetime
import io
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from graphknn.files.names import escaped, matches
from graphknn.files.storage import FilePath, format_of, read_bytes, read_text, require
from graphknn.files.tabular.cells import parse, too_wide
from graphknn.files.tabular.layout import Role, Row, cell_at, find_layout, holds_numbers
from graphknn.files.tabular.numbers import evident_mark
from graphknn.files.tabular.options import Options
from graphknn.files.tabular.values import GAPS_IN_NUMBERS, Habits, Texts, interpret, narrowest, without

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe|gesamt", re.I)


class Sheet:
    """A table whose `names` ("" where a column has none) and first rows, as text, are known before it is loaded."""

    names: Row
    sample: list[Row]
    has_header = True

    def load(self, wanted: dict[int, str], ids: list[int]) -> pd.DataFrame:
        """Return the `ids` columns as typed, and the values of the `wanted` ones, which messages call by these names.

        The columns are labelled by position, and the rows by their number in the file.
        """
        raise NotImplementedError


def open_sheet(path: FilePath, options: Options, role: Role) -> Sheet:
    """Open a table in the format that its suffix names; any suffix that names none is delimited text."""
    if format_of(path) in PARQUET:
        return _ParquetSheet(path, options)
    if format_of(path) in WORKBOOKS:
        text = _workbook_as_text(path, options.sheet, role)
        return _TextSheet(text, replace(options, separator=",", decimal=None), role)
    text = read_text(path, options.encoding)
    if re.match(r'\s*(<[?!]|<html|\[\s*[{[]|\{\s*")', text, re.I):
        raise ValueError("this is JSON, XML or HTML, not a table; GraphML and GEXF files need their own suffix.")
    return _TextSheet(text, options, role)


class _ParquetSheet(Sheet):
    def __init__(self, path: FilePath, options: Options) -> None:
        require("pyarrow", "Parquet")
        try:
            frame = pd.read_parquet(io.BytesIO(read_bytes(path)))
        except ValueError as error:
            raise ValueError(f"this is not a whole Parquet file ({error}); fetch it again, or rename it.") from None
        if any(frame.index.names) or frame.index.dtype.kind not in "iu":
            frame = frame.reset_index(allow_duplicates=True)
        self.names, self.options = list(map(str, frame.columns)), options
        self.frame = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))
        self.sample = [list(map(str, row)) for row in frame.head(100).itertuples(index=False)]
        if not self.sample:
            raise ValueError("the file has no row of data.")

    def load(self, wanted: dict[int, str], ids: list[int]) -> pd.DataFrame:
        columns = {position: without(self.frame[position], self.options.na_values) for position in wanted}
        for position in ids:
            columns[position] = narrowest(self.frame[position])
        return pd.DataFrame(columns, index=self.frame.index, copy=False)


class _TextSheet(Sheet):
    def __init__(self, text: str, options: Options, role: Role) -> None:
        self.layout = layout = find_layout(text, options, role)
        self.options, self.sample, self.has_header = options, layout.sample, layout.names is not None
        self.width = max(map(len, [layout.names or [], *layout.sample]))
        self.names = layout.names or [""] * self.width
        self.numeric = {position for position in range(self.width) if holds_numbers(self.sample, position)}

    def _habits(self, ids: list[int]) -> Habits:
        columns = self.numeric - set(ids)
        cells = {cell for row in self.sample for position, cell in enumerate(row) if position in columns}
        mark = self.options.decimal or evident_mark(cells)
        if self.layout.separator == "," and mark == "," and not self.options.decimal:  # too rare to trust elsewhere
            return Habits(None, False, "NA" in cells)
        return Habits(mark, self.layout.separator != ";", "NA" in cells)

    def load(self, wanted: dict[int, str], ids: list[int]) -> pd.DataFrame:
        habits = self._habits(ids)
        as_text = {position for name in self.options.text for position in matches(self.names, name)}
        as_text |= {position for position, name in wanted.items() if name in self.options.text}
        frame = self._cells([*wanted, *ids], ids, as_text, habits)
        self._check_shape(frame, ids)
        columns = {}
        if len(ids) == 2 and all(frame[position].dtype.kind == "O" for position in ids):
            columns = dict(zip(ids, _ends(*(frame[position] for position in ids)), strict=True))
        for position in [*wanted] if columns else [*ids, *wanted]:
            cells = frame[position]
            if cells.dtype.kind in "if":
                columns[position] = narrowest(cells if position in ids else without(cells, self.options.na_values))
            elif position in ids:
                columns[position] = Texts(cells).words()
            else:
                columns[position] = interpret(cells, wanted[position], position in as_text, self.options, habits)
        table = pd.DataFrame(columns, index=frame.index, copy=False)
        if len(ids) < 2:
            _refuse_totals(frame.iloc[-1], table.drop(columns=ids))
        return table

    def _cells(self, needed: list[int], ids: list[int], as_text: set[int], habits: Habits) -> pd.DataFrame:
        """Parse the rows. A needed column comes as numbers only if they say all that its text does."""
        layout, decimal = self.layout, "," if habits.mark == "," and self.layout.separator != "," else "."
        sure = habits.mark == decimal or (habits.mark is None and habits.point_is_safe)
        texts = set(range(self.width)) - self.numeric | as_text
        markers = sorted(GAPS_IN_NUMBERS)
        seen = {j for row in self.sample for j, cell in enumerate(row) if cell in GAPS_IN_NUMBERS}
        gaps = dict.fromkeys(seen - texts - set(ids), markers)
        frame, padded = parse(layout, self.width, gaps, texts, decimal)

        def is_doubtful(position: int) -> bool:
            cells = frame[position].to_numpy()
            if cells.dtype == np.int64:
                return padded
            if cells.dtype != np.float64 or position in ids or not sure:
                return True
            return (padded or np.fmax.reduce(np.abs(cells)) >= 2**53) and not (np.trunc(cells) < cells).any()

        if doubtful := {position for position in needed if position not in texts and is_doubtful(position)}:
            texts |= doubtful
            frame, _ = parse(layout, self.width, {j: gaps[j] for j in gaps if j not in texts}, texts, decimal)
        return self._data_rows(frame)

    def _data_rows(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Drop empty rows, and the header where it is repeated."""
        empty = frame[0].isna().to_numpy()
        if empty.any():
            for position in range(1, self.width):
                empty = empty & frame[position].isna().to_numpy()
            frame = frame[~empty]
        if self.has_header and len(self.names) > 1 and frame[1].dtype.kind == "O":
            again = frame[frame[1] == self.names[1]].iloc[:, : len(self.names)].astype(object)
            if len(again):
                frame = frame.drop(
                    again.index[(again.to_numpy(na_value="") == np.array(self.names, object)).all(axis=1)]
                )
        return frame

    def _check_shape(self, frame: pd.DataFrame, ids: list[int]) -> None:
        if frame.empty:
            raise ValueError("there is no row of data, only the header again.")
        for position in range(len(self.names), self.width):
            if (row := frame[position].first_valid_index()) is not None:
                raise ValueError(too_wide(row, len(self.names), self.layout.separator))
        optional = self.width <= len(ids) + 1 and (self.width <= 2 or 2 in self.numeric)  # one value, or a weight
        if self.layout.separator == " " and not optional:
            last = frame[self.width - 1]
            marked = any(cell_at(row, self.width - 1) in GAPS_IN_NUMBERS for row in self.sample)
            if last.hasnans and not marked:
                raise ValueError(
                    f"row {last.index[last.isna()][0]} has fewer than {self.width} cells, and spaces do not show which "
                    "is missing; write N/A in each gap, and put quotes around any cell that holds a space."
                )


def _ends(sources: pd.Series, targets: pd.Series) -> list[pd.Categorical]:
    """Tidy the two ends of named edges in one pass, which also numbers them."""
    texts = Texts(pd.concat([sources, targets], ignore_index=True))
    names = pd.CategoricalDtype(pd.Index(texts.levels, dtype=object))
    return [pd.Categorical.from_codes(codes, dtype=names, validate=False) for codes in texts.codes.reshape(2, -1)]


def _refuse_totals(last: pd.Series, table: pd.DataFrame) -> None:
    if not any(isinstance(cell, str) and _TOTAL.fullmatch(cell.strip()) for cell in last):
        return
    numbers = table.select_dtypes("number").to_numpy(float, na_value=np.nan)
    sums = np.nansum(numbers[:-1], axis=0)
    if (np.isclose(numbers[-1], sums, rtol=0.005) & (sums != 0)).any() or last.count() == 1:
        raise ValueError(f"row {last.name} holds totals, not data; delete it.")


def _workbook_as_text(path: FilePath, wanted: str | None, role: Role) -> str:
    """Return, as CSV, the sheet asked for or named after its role; else the first with a known header or a table."""
    calamine = require("python_calamine", "Reading a workbook")

    def promise(rows: list[list[Any]]) -> tuple[bool, bool, bool]:
        top = [list(map(str, row)) for row in rows[:30]]
        return any(map(role.is_known_header, top)), sum(sum(map(bool, row)) > 1 for row in top) > 2, bool(top)

    merges = format_of(path) != ".ods"  # the library cannot tell them there
    try:
        book = calamine.load_workbook(io.BytesIO(read_bytes(path)))
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == calamine.SheetVisibleEnum.Visible]
        named = [book.sheet_names[position] for position in matches(book.sheet_names, wanted or role.name)]
        if wanted and not named:
            raise ValueError(f"there is no sheet {wanted!r}; the sheets are {', '.join(map(repr, book.sheet_names))}.")
        sheets = (_rows(book.get_sheet_by_name(name, load_merged_cells=merges), merges) for name in named or shown)
        rows: list[list[Any]] = max(sheets, key=promise, default=[])
    except calamine.CalamineError as error:
        raise ValueError(f"this is not a workbook that opens ({error}); save it again, or rename it.") from None
    text = io.StringIO(newline=None)
    csv.writer(text).writerows([_spelled(cell) for cell in row] for row in rows)
    return text.getvalue()


def _rows(sheet: Any, merges: bool) -> list[list[Any]]:
    """Return a sheet's cells. One that is merged over several rows holds for each of them."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else []:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    return rows


def _spelled(cell: Any) -> Any:
    if type(cell) is float:
        if cell.is_integer():
            return int(cell) if abs(cell) < 1e18 else cell
        text = repr(cell)
        return text + "0" if text[-4:-3] == "." and "e" not in text else text  # 1.2340 cannot be a thousand
    return cell.isoformat() if isinstance(cell, datetime.date) else escaped(cell) if str(cell)[:1] == "'" else cell
