"""Column names and node ids: how they are matched, and how they are kept as typed."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_FORMULA = re.compile(r"[=\t\r]|[-+](?!([0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?)?\Z)|@(?!\w+\Z)")
_ESCAPED = re.compile(r"'+[-=+@\t\r]")
_BLANKS = " \t\n\u200b\ufeff"


def tidy(text: str) -> str:
    """Remove the differences that a reader cannot see: outer blanks, kinds of space and ways to encode an accent."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ")
    return text.strip(_BLANKS)


def escaped(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula, or `unescaped` would change."""
    return "'" + cell if isinstance(cell, str) and (_FORMULA.match(cell) or _ESCAPED.match(cell)) else cell


def unescaped(text: str) -> str:
    """Undo `escaped`."""
    return text[1:] if text[:1] == "'" and _ESCAPED.match(text) else text


def key(name: Any) -> str:
    """Return the form in which column names are compared: "Node ID" and "node_id" are both "nodeid"."""
    return re.sub(r"[\s_]+", "", tidy(str(name)).casefold())


def listing(items: Sequence[Any], most: int = 12) -> str:
    """Quote the first few items, for a message."""
    return ", ".join(map(repr, list(items[:most]))) + (", ..." if len(items) > most else "")


def matches(names: Sequence[Any], wanted: Any) -> list[int]:
    """Return the positions of the names equal to `wanted` or, if there is none, equal but for case and spacing."""
    exact = [position for position, name in enumerate(names) if name == wanted]
    return exact or [position for position, name in enumerate(names) if key(name) == key(wanted)]


def find(names: Sequence[Any], wanted: Any) -> int:
    """Return the position of the one column that `wanted` names."""
    found = matches(names, wanted)
    if not found:
        raise ValueError(f"there is no column {wanted!r}; the columns are {listing(names) or 'none'}.")
    if len(found) > 1:
        raise ValueError(f"columns {found[0] + 1} and {found[1] + 1} are both called {wanted!r}; rename one.")
    return found[0]


def find_all(names: Sequence[Any], wanted: Sequence[Any]) -> dict[int, Any]:
    """Map the position of each wanted column to the name that it was wanted by, in time linear in the columns."""
    positions = defaultdict(list)
    for position, name in enumerate(names):
        positions[key(name)].append(position)
    alike = ((name, positions[key(name)]) for name in wanted)
    return {at[0] if len(at) == 1 else find(names, name): name for name, at in alike}


def plain_integers(ids: pd.Index) -> pd.Index:
    """Turn text ids into integers if every one of them would be written back exactly as it was typed."""
    if ids.inferred_type != "string" or not _PLAIN_INTEGER.fullmatch(ids[0]):
        return ids
    texts = ids.to_numpy(object)
    try:
        return pd.Index(texts.astype(np.int64)) if all(map(_PLAIN_INTEGER.fullmatch, texts)) else ids
    except OverflowError:
        return ids


def comparable(*ids: Any) -> list[Any]:
    """Bring Series or Indexes of ids to one type: text, if some are text and others are not."""
    is_text = [pd.api.types.is_string_dtype(part) for part in ids]
    return [part.astype(str) if any(is_text) and not text else part for part, text in zip(ids, is_text, strict=True)]
