"""Dates as people write them."""

import re
from contextlib import suppress
from typing import Any

import pandas as pd

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_TIME = r"(?:,?[ T]\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?P<zone>Z|UTC|[+-]\d\d:?(?:\d\d)?)?)?"
_DATE = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?"
    rf"|(?P<first>\d\d?)(?:(?P<dot>\.)|[-/])(?P<second>\d\d?)[-/.](?P<year>\d{{4}}|(?<=/)\d\d|(?<=\d\d\.\d\d\.)\d\d)"
    rf"|\d\d?\.?[ -]{_MONTH}[ -]\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}})(?P<time>{_TIME})",
    re.I | re.A,
)
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d)?")


def is_date(text: str) -> bool:
    """Say whether the text has the shape of a date, with or without a time."""
    return bool(_DATE.fullmatch(text))


def parse_dates(texts: Any, day_first: bool | None) -> Any:
    """Return the moments that the texts name, NaT for those that name none. Times with a zone become UTC."""
    if _PLAIN_ISO.fullmatch(texts[0]) and len(set(map(len, texts))) == 1:  # as programs write them: no work for each
        with suppress(ValueError):
            layout = "%Y-%m-%d" + (f"{texts[0][10]}%H:%M:%S" if len(texts[0]) > 10 else "")
            return pd.to_datetime(texts, format=layout).as_unit("us").array
    found = [_DATE.fullmatch(text) for text in texts]
    unordered = [match for match in found if match and match["first"]]
    if day_first is None:
        day_first = _day_comes_first(unordered)
    ordered = [_year_first(match, day_first) if match else "" for match in found]
    moments = pd.to_datetime(pd.Series(ordered), format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    if (rest := moments.isna()).any():  # month names and 12-hour times
        others = pd.Series(ordered)[rest]
        moments = moments.fillna(pd.to_datetime(others, format="mixed", errors="coerce", utc=True).dt.as_unit("us"))
    return (moments if any(match and match["zone"] for match in found) else moments.dt.tz_localize(None)).array


def _day_comes_first(found: list[re.Match[str]]) -> bool:
    day = next((match[0] for match in found if int(match["first"]) > 12), None)
    month = next((match[0] for match in found if int(match["second"]) > 12), None)
    if day and month:
        raise ValueError(f"has the day first in {day!r} and the month first in {month!r}; write all dates alike.")
    doubtful = next((m[0] for m in found if not m["dot"] and int(m["first"]) != int(m["second"])), None)
    if doubtful and not day and not month:
        raise ValueError(
            f"holds dates such as {doubtful!r}, in which the day or the month may come first; "
            "pass day_first=True or day_first=False."
        )
    return not month


def _year_first(match: re.Match[str], day_first: bool) -> str:
    if not match["first"]:
        return match[0]
    day, month = (match["first"], match["second"]) if day_first else (match["second"], match["first"])
    year = match["year"] if len(match["year"]) == 4 else ("19" if match["year"] >= "69" else "20") + match["year"]
    return f"{year}-{month:0>2}-{day:0>2}{match['time']}" if int(month) <= 12 else ""
