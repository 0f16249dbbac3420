"""Where the table lies in a text: its separator, its header and the titles above it. Only the first rows are read."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass

from graphknn.files.names import key, tidy, unescaped
from graphknn.files.tabular.numbers import is_number
from graphknn.files.tabular.options import Options
from graphknn.files.tabular.values import GAPS_IN_NUMBERS

Row = list[str]
SEPARATORS = "\t;|, "  # where several fit equally well, the first wins; " " is any run of spaces and tabs
HEAD_LINES, _HEAD_SIZE, _MOST_TITLES = 100, 30_000, 30


@dataclass
class Layout:
    """The shape of a delimited text."""

    separator: str
    names: Row | None  # the header, if there is one
    skipped: int  # rows before the data
    text: str
    body: slice  # where in the text the data lie
    sample: list[Row]  # the first rows of data


class Role:
    """What a table is for, which helps to find its header. This base serves any table with the `expected` columns."""

    name = "table"

    def __init__(self, expected: list[str]) -> None:
        self.expected = {key(name) for name in expected}

    def is_known_header(self, row: Row) -> bool:
        """Say whether the row holds names that such a table is known to have."""
        return bool(self.expected) and self.expected <= set(map(key, row))

    def is_data(self, row: Row) -> bool:
        """Say whether the row is certainly neither a title nor a header."""
        return False

    def is_header(self, row: Row, below: list[Row], text: str, separator: str) -> bool:
        """Judge the table's first row, whose names are not known."""
        if names_numbers(row, below):
            return True
        numbers = [position for position, cell in enumerate(row) if is_number(cell)]
        if numbers:  # a header only if they count the columns, or are years above other quantities
            counted = len(numbers) > 2 and [row[j] for j in numbers] == list(map(str, range(len(numbers))))
            years = [all(re.fullmatch(r"(19|20)\d\d", cell_at(line, j)) for j in numbers) for line in [row, *below]]
            return counted or (years[0] and not any(years[1:]))
        return not any(cell and cell == cell_at(line, j) for line in below if line != row for j, cell in enumerate(row))


def cell_at(row: Row, position: int) -> str:
    """Return a cell, which is empty if the row ends before it."""
    return row[position] if position < len(row) else ""


def holds_numbers(rows: list[Row], position: int) -> bool:
    """Say whether most of a column's first cells are numbers."""
    cells = [cell for row in rows if (cell := cell_at(row, position)) and cell not in GAPS_IN_NUMBERS][:9]
    return 2 * sum(map(is_number, cells)) > len(cells)


def names_numbers(row: Row, below: list[Row]) -> bool:
    """Say whether the row has a word above a column of numbers."""
    words = (j for j, cell in enumerate(row) if cell and cell not in GAPS_IN_NUMBERS and not is_number(cell))
    return any(holds_numbers(below, position) for position in words)


def recurs(cell: str, text: str, separator: str) -> bool:
    """Say whether the text has this cell more than once."""
    bounds = separator + '"\n\t'
    count = 0
    for match in re.finditer(rf"{re.escape(cell)}(?= *(?:[{re.escape(bounds)}]|\Z))", text):
        before = text[max(match.start() - 4, 0) : match.start()]
        count += (before if separator == " " else before.rstrip(" "))[-1:] in bounds
        if count > 1:
            return True
    return False


def split(text: str, separator: str) -> list[Row]:
    """Cut text into rows of cells."""
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$", "", text.replace("\t", " "))
    try:
        return list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
    except csv.Error:  # a cell of absurd length
        return []


def find_layout(text: str, options: Options, role: Role) -> Layout:
    """Find the separator and the header."""
    separator = options.separator
    if declared := re.match(r'"?sep=(.)"?\n', text):
        separator, text = separator or declared[1], text[declared.end() - 1 :]
    separator = separator or _separator(_head(text), role)
    remarks = re.findall(r"(?m)^[#%] *(.*)", _head(text))
    text = _without_remarks(text, separator)
    if separator == " " and text[-100:].rstrip().endswith("}"):  # NetworkX's edge lists end each line with a dict
        text = re.sub(r"(?m) (\{.*\})$", lambda match: ' "' + match[1].replace('"', '""') + '"', text)

    raw = split(_head(text), separator)
    rows = [[unescaped(tidy(cell)) for cell in row] for row in raw]
    filled = [position for position, row in enumerate(rows) if any(row)]
    if not filled:
        raise ValueError("the file is empty.")
    header = None if options.header is False else _header(rows, filled, text, separator, role, bool(options.header))
    skipped = _first_data_row(rows, filled) if header is None else header + 1
    sample = [row for row in rows[skipped:] if any(row)]
    if not sample:
        raise ValueError(f"there is a header, {', '.join(rows[skipped - 1])[:80]!r}, but no row of data below it.")
    if header is not None:
        names: Row | None = [re.sub(r"^[#%] +(?!of )", "", rows[header][0]), *rows[header][1:]]
    else:  # a remark may name the columns
        last = [row for remark in remarks[-1:] for row in split(remark, separator)]
        names = next((row for row in last if len(row) == len(sample[0]) and role.is_known_header(row)), None)
    lines = skipped + sum(cell.count("\n") for row in raw[:skipped] for cell in row)
    tail = text[-1000:]
    end = len(text) - len(tail) + len(tail.rstrip("\n").removesuffix("\n```"))
    return Layout(separator, names, skipped, text, slice(_after(text, lines), end), sample)


def _first_data_row(rows: list[Row], filled: list[int]) -> int:
    """Without a header, only words above rows of nothing but numbers are taken for a title."""
    first = next((position for position in filled[:5] if any(map(is_number, rows[position]))), filled[0])
    below = (cell for position in filled[:20] if position >= first for cell in rows[position][:20] if cell)
    is_title = all(len(rows[position]) != len(rows[first]) for position in filled[:5] if position < first)
    return first if first > filled[0] and is_title and all(map(is_number, below)) else filled[0]


def _after(text: str, lines: int) -> int:
    """Return the position that follows a number of lines."""
    position = 0
    for _ in range(lines):
        position = text.find("\n", position) + 1 or len(text)
    return position


def _head(text: str) -> str:
    start = len(text) - len(text.lstrip("\n")) if text[:1] == "\n" else 0
    if remarks := re.match(r"(?:[#%].*\n)+", text):
        start = remarks.end()
    rest = text[start : start + 100 * _HEAD_SIZE]
    end = min(_after(rest, HEAD_LINES), max(rest.rfind("\n", 0, _HEAD_SIZE), _after(rest, 12)))
    return text[: start + end].rstrip("\n").removesuffix("\n```")


def _without_remarks(text: str, separator: str) -> str:
    """Empty the lines that are comments or code fences. With a separator in it, "# x" may well be a cell."""
    rest = ".*" if separator == " " else rf"[^\n{re.escape(separator)}]*"
    if top := re.match(rf"(?:(?:[#%]+(?: {rest})?|%%{rest}|```\w*)?\n)+", text):
        text = "\n" * top[0].count("\n") + text[top.end() :]
    remark = rf"\n#+(?: {rest})?(?=\n|\Z)"
    if "#" in text and re.search(remark, text):  # but not the lines within a quoted cell
        text = re.sub(rf'("[^"]*")|{remark}', lambda match: match[1] or "\n", text)
    return text


def _separator(head: str, role: Role) -> str:
    """Choose the separator under which a known header appears or, failing that, most rows are equally wide."""
    head = re.sub(r'(?m)("[^"]*")|^(?:[#%]+(?: .*)?|%%.*)$\n?', r"\1", head)  # without comments
    head = head[: _after(head, 50)]
    scores = {}
    for separator in SEPARATORS:
        rows = [row for row in split(head, separator) if any(row)] if separator in head + "," else []
        if rows:
            width, count = Counter(map(len, reversed(rows))).most_common(1)[0]
            known = any(len(row) >= width and role.is_known_header(row) for row in rows[:_MOST_TITLES])
            numeric = separator in ", " and all(is_number(cell) for cell in rows[-1][:20])
            known = known or role.is_data(rows[-1])
            one_column = len(rows[0]) == 1 and role.name != "edges" and not any(map(is_number, rows[-1]))
            if known or not (separator == " " and one_column):  # under a header of one word, spaces lie within names
                scores[separator] = (known, count / len(rows) if width > 1 else 0, width > 1 and numeric, width > 1)
    best = max(scores, key=scores.__getitem__, default=",")
    return best if scores and scores[best][-1] else ","


def _header(rows: list[Row], filled: list[int], text: str, separator: str, role: Role, certain: bool) -> int | None:
    """Return the position of the header: the first row with known names, or else the first that spans the table."""
    used = len({j for position in filled[len(filled) // 2 :] for j, cell in enumerate(rows[position]) if cell})
    width = Counter(len(rows[position]) for position in reversed(filled)).most_common(1)[0][0]

    def spans(row: Row) -> bool:
        if separator == " " and len(row) != width:
            return False
        return 2 * sum(map(bool, row)) > used or (len(row) > 1 and all(row[1:]))

    top: list[int] = []
    for position in filled[:_MOST_TITLES]:
        row = rows[position]
        follows_its_like = position - 1 in top and sum(map(bool, rows[position - 1])) == sum(map(bool, row))
        if role.is_known_header(row) and not (
            follows_its_like and any(recurs(c, text, separator) for c in row[:2] if c)
        ):
            return position  # but in a network of words, "from to" may be one more edge
        if role.is_data(row) and not (certain and not top):
            break
        top.append(position)
    spanning = [position for position in top if spans(rows[position])]
    if not spanning:
        return top[0] if certain else None

    first = spanning[0]
    for later in spanning[1:8]:  # details of an export, or names for groups of columns, may lie above the true header
        apart = not any(rows[later - 1]) or sum(map(bool, rows[later])) > sum(map(bool, rows[first])) + 1
        below = [rows[position] for position in filled if position > later]
        wordy = not any(map(is_number, rows[later])) and rows[later] != rows[first]
        if apart and wordy and sum(map(bool, rows[later])) >= used and names_numbers(rows[later], below):
            first = later
            break
    below = [rows[position] for position in filled if position > first]
    if certain or role.is_header(rows[first], below, text, separator):
        return first
    return None
