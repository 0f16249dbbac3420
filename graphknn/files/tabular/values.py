"""What a column of text holds: numbers, dates, truth values or words, and which of its cells are gaps.

The work is done once for each distinct text, not for each cell.
"""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphknn.files.names import tidy, unescaped
from graphknn.files.tabular.dates import is_date, parse_dates
from graphknn.files.tabular.numbers import Spelled, is_number
from graphknn.files.tabular.options import Options

_SPREADSHEET_ERRORS = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
GAPS_IN_TEXT = {"N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N", "?"} | _SPREADSHEET_ERRORS
GAPS_IN_NUMBERS = GAPS_IN_TEXT | {"NA", "na", "n.a.", "NAN", "NaT", "None", "none", "-", "--", "–", "—", ".", ".."}
_UNTIDY = ("\0 ", " \0", "\t", "\n", "\0'", "\0\0")
_PADDED = re.compile(r"^0[0-9]+$", re.M)


@dataclass
class Habits:
    """What the rest of the file shows of its writer's habits."""

    mark: str | None = None  # the decimal mark
    point_is_safe: bool = True  # whether 1.234 may be read as a fraction without evidence
    writes_na: bool = False  # whether NA stands for a gap among numbers


class Texts:
    """A column as its distinct tidied `levels`, and for each row a code: the level's position, or -1 for a gap."""

    def __init__(self, cells: pd.Series) -> None:
        self.rows = cells.index
        self.codes, levels = cells.array.factorize()
        self.levels = np.asarray(levels, object)
        self._unchanged: pd.Series | None = cells
        joined = "\0" + "\0".join(self.levels) + "\0"
        if not joined.isascii() or any(sign in joined for sign in _UNTIDY):
            tidied = [unescaped(tidy(level)) or None for level in self.levels]
            self._recode(*pd.factorize(np.array(tidied, object)))

    def _recode(self, new_codes: NDArray[Any], levels: NDArray[Any]) -> None:
        self.codes, self.levels, self._unchanged = np.append(new_codes, -1)[self.codes], levels, None

    def among(self, texts: Any) -> NDArray[np.bool_]:
        """Say which levels are among `texts`."""
        return pd.Index(self.levels, dtype=object).isin(texts)

    def drop(self, gaps: NDArray[np.bool_]) -> None:
        """Turn some levels into gaps."""
        if gaps.any():
            self._recode(np.where(gaps, -1, np.cumsum(~gaps) - 1), self.levels[~gaps])

    def spread(self, values: Any) -> pd.Series:
        """Give each row its level's value."""
        return pd.Series(pd.Series(values).array.take(self.codes, allow_fill=True), index=self.rows)

    def words(self) -> pd.Series:
        """Give each row its text."""
        return self.spread(self.levels) if self._unchanged is None else self._unchanged

    def first(self, chosen: NDArray[np.bool_]) -> str:
        """Describe the first cell that holds one of the chosen levels."""
        position = np.append(chosen, False)[self.codes].argmax()
        return f"{self.levels[self.codes[position]]!r} in row {self.rows[position]}"


def narrowest(column: pd.Series) -> pd.Series:
    """Give whole numbers an integer type, and use pandas' nullable types only where there are gaps."""
    if column.dtype.kind == "f":
        numbers = column.to_numpy(float, na_value=np.nan)
        if (np.trunc(numbers[:64]) < numbers[:64]).any():  # the usual case, settled at a glance
            return column
        gaps = np.isnan(numbers)
        known = np.where(gaps, 0, numbers)
        if gaps.all() or np.abs(known).max() >= 2**53 or (known != np.trunc(known)).any():
            return column
        column = pd.Series(pd.arrays.IntegerArray(known.astype(np.int64), gaps), index=column.index)
    if isinstance(column.dtype, pd.Int64Dtype | pd.BooleanDtype) and not column.hasnans:
        return column.astype(column.dtype.numpy_dtype)
    return column


def without(column: pd.Series, na_values: list[str] | None) -> pd.Series:
    """Turn the user's markers into gaps, in a column that has its type already."""
    if not na_values or column.dtype.kind in "bmM":
        return column
    if column.dtype.kind not in "iuf":
        return column.mask(column.map(lambda cell: isinstance(cell, str) and cell in na_values).astype(bool))
    gaps = column.isin(pd.to_numeric(pd.Series(na_values), errors="coerce").dropna())
    return (column if column.dtype.kind == "f" else column.convert_dtypes()).mask(gaps) if gaps.any() else column


def interpret(cells: pd.Series, name: str, as_text: bool, options: Options, habits: Habits) -> pd.Series:
    """Return a column of text as the values that it spells."""
    texts = Texts(cells)
    texts.drop(texts.among(options.na_values or []))
    try:
        column = None if as_text else _typed(texts, name, options, habits)
        if column is None and not as_text:
            _refuse_twins(texts, name)
        return _words(texts, options, habits) if column is None else without(narrowest(column), options.na_values)
    except ValueError as error:
        raise ValueError(f"column {name!r} {error}") from None


def _typed(texts: Texts, name: str, options: Options, habits: Habits) -> pd.Series | None:
    """Read the column as truth values, numbers or dates; return None if it is none of these."""
    gaps = texts.among(GAPS_IN_NUMBERS)
    if gaps.all():
        return None if len(gaps) else pd.Series(np.nan, index=texts.rows)
    levels = texts.levels[~gaps]
    if len(levels) <= 6 and {level.lower() for level in levels} <= {"true", "false"}:
        texts.drop(gaps)
        return texts.spread(pd.array([level.lower() == "true" for level in levels], "boolean"))

    codes = texts.codes[:: len(texts.codes) // 50 + 1]
    sample = [*texts.levels[codes[np.append(~gaps, False)[codes]]]] or levels[:50]
    if 3 * sum(map(is_number, sample)) >= len(sample) and not _PADDED.search("\n".join(levels)):
        spelled = Spelled(levels)
        if _all_or_few(texts, gaps, spelled.fits["."] | spelled.fits[","], "number", name):
            values = spelled.values(_mark(spelled, options, habits))
            if values is not None:
                texts.drop(gaps)
                return texts.spread(values)
    elif 3 * sum(map(is_date, sample)) >= len(sample):
        moments = parse_dates(levels, options.day_first)
        if _all_or_few(texts, gaps, ~moments.isna(), "date", name):
            texts.drop(gaps)
            return texts.spread(moments)
    return None


def _all_or_few(texts: Texts, gaps: NDArray[np.bool_], fits: NDArray[np.bool_], kind: str, name: str) -> bool:
    """Return True if all levels fit, and False if so many do not that the column is text. Refuse what lies between."""
    if fits.all():
        return True
    counts = np.bincount(texts.codes + 1, minlength=len(gaps) + 1)[1:][~gaps]
    share = counts[fits].sum() / counts.sum()
    if share < 0.9 and not (share > 0.5 and (~fits).sum() <= 3):
        return False
    strays = ~gaps
    strays[~gaps] = ~fits
    raise ValueError(
        f"holds {kind}s, but {texts.first(strays)} is not a {kind}; correct it or delete the row, "
        f"list it in na_values, or pass text={name!r} to keep the column as text."
    )


def _mark(spelled: Spelled, options: Options, habits: Habits) -> str:
    """Settle the column's decimal mark: by the option, by its own cells, or by the rest of the file."""
    if spelled.units and len(spelled.units) > 1:
        raise ValueError(f"mixes {' and '.join(spelled.units)}; convert it to one unit.")
    possible = [mark for mark, fits in spelled.fits.items() if fits.all()]
    example = {mark: spelled.texts[fits.argmin()] for mark, fits in spelled.fits.items()}
    if not possible:
        raise ValueError(f"holds both {example[',']!r} and {example['.']!r}; use one decimal mark.")
    if options.decimal:
        if options.decimal not in possible:
            raise ValueError(f"holds {example[options.decimal]!r}, which does not fit decimal={options.decimal!r}.")
        return options.decimal
    if len(possible) == 1 or not (marked := spelled.marked()):
        return possible[0]
    if habits.mark or (habits.point_is_safe and not any("," in text for text in marked)):
        return habits.mark or "."
    raise ValueError(
        f"holds {marked[0]!r}, which may have a decimal mark or grouped thousands; pass decimal='.' or decimal=','."
    )


def _refuse_twins(texts: Texts, name: str) -> None:
    """Among a few categories, "Adelie", "ADELIE" and "Adelie." are most likely one, but only the user knows."""
    if len(texts.levels) > min(max(30, len(texts.codes) / 20), 1000):
        return
    seen: dict[str, int] = {}
    for position, level in enumerate(texts.levels):
        plain = unicodedata.normalize("NFKC", level).casefold().removesuffix(".")
        if len(plain) > 2 and level not in GAPS_IN_TEXT and seen.setdefault(plain, position) != position:
            first, second = (texts.first(np.arange(len(texts.levels)) == twin) for twin in (seen[plain], position))
            raise ValueError(f"holds {first} and {second}; spell them alike, or pass text={name!r} if they differ.")


def _words(texts: Texts, options: Options, habits: Habits) -> pd.Series:
    """Keep the column as text. Without `na_values`, settle which words stand for gaps."""
    if options.na_values is None:
        texts.drop(texts.among(GAPS_IN_TEXT))
        na = texts.among(["NA"])
        others = texts.levels[~na & na.any()]
        codes = sum(len(text) > 1 and len(text) < 6 and text.isalpha() and text.isupper() for text in others)
        if 2 * codes < len(others) or (habits.writes_na and not len(others)):  # among US, DE and APAC, NA is a place
            if not habits.writes_na and len(others):
                raise ValueError(
                    f"holds {texts.first(na)}, which may be a gap or a name; "
                    "pass na_values='NA' if it is a gap, or na_values='' if it is not."
                )
            texts.drop(na)
    return texts.words()
