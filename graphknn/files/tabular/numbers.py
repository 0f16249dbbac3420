"""Numbers as people write them: either decimal mark, grouped thousands, units and percentages."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd


def _pattern(mark: str, groupers: str) -> re.Pattern[str]:
    whole = (
        rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{groupers}][0-9]{{3}})+|[1-9][0-9]?(?:[{groupers}][0-9]{{2}})+,[0-9]{{3}})"
    )
    return re.compile(
        rf"[+-]?(?:(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:e[+-]?[0-9]{{1,4}})?|inf|infinity)", re.I
    )


PATTERNS = {".": _pattern(".", ", '"), ",": _pattern(",", ". '")}
_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_LOOKALIKES = str.maketrans("０１２３４５６７８９．，－＋−–’\u2009", "0123456789.,-+--' ")
_DRESSED = re.compile(r"[^-+.,0-9eE\n]|-$", re.M)
_UNIT = re.compile(
    r" ?([%$€£¥₹]|(?<=[0-9 ])(?:[mcµk]m|[mk]g|lbs?|ft|ms|min|°[CF]?|USD|EUR|GBP|CHF)$|(?<= )[mgsh]$) ?", re.M
)
_NEGATIVE = re.compile(r"^\((.+)\)$|^([0-9].*)-$", re.M)


def undress(text: str) -> str:
    """Remove the unit, currency or percent sign from each line, and put a plain minus sign first."""
    text = text if text.isascii() else text.translate(_LOOKALIKES)
    return _NEGATIVE.sub(r"-\1\2", _UNIT.sub("", text))


def is_number(text: str) -> bool:
    """Say whether the text is a number under either decimal mark."""
    bare = undress(text) if _DRESSED.search(text) else text
    return bool(PATTERNS["."].fullmatch(bare) or PATTERNS[","].fullmatch(bare))


def evident_mark(texts: Iterable[str]) -> str | None:
    """Return the decimal mark, if some of the texts are numbers under that mark only and none under the other only."""
    fits = Spelled([text for text in texts if "." in text or "," in text]).fits
    point, comma = (fits["."] & ~fits[","]).any(), (fits[","] & ~fits["."]).any()
    return None if point == comma else "." if point else ","


class Spelled:
    """Texts that may be numbers. `fits[mark]` says which of them are, under each decimal mark."""

    def __init__(self, texts: Any) -> None:
        joined = "\n".join(text.replace("\n", "|") for text in texts)
        self.texts, self.units = texts, sorted(set(_UNIT.findall(joined))) if _DRESSED.search(joined) else None
        self.bare = texts if self.units is None else undress(joined).split("\n")
        self.fits = {
            mark: np.fromiter(map(bool, map(pattern.fullmatch, self.bare)), bool, len(texts))
            for mark, pattern in PATTERNS.items()
        }

    def marked(self) -> list[str]:
        """Return the texts whose value depends on the decimal mark."""
        return [text for text in self.texts if "." in text or "," in text]

    def values(self, mark: str) -> Any:
        """Return the numbers, or None if they are whole and too long to be anything but codes."""
        plain = np.array("\n".join(self.bare).translate(_PLAIN[mark]).split("\n"), object)
        if self.units == ["%"]:  # in decimal, so that 1.1% is exactly 0.011
            shifts = (-2 * ("%" in text) for text in self.texts)
            return np.array([Decimal(text).scaleb(shift) for text, shift in zip(plain, shifts, strict=True)], float)
        try:
            return pd.array(plain.astype(np.int64))
        except OverflowError:
            return None if all(text.lstrip("+-").isdigit() for text in plain) else plain.astype(float)
        except ValueError:
            return plain.astype(float)
