"""What the commands share: the options for reading, where results go, and how their quality is put."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from graphknn.files.storage import format_of
from graphknn.files.writing import NETWORK_FORMATS, TABLE_FORMATS, check_output, write_csv, write_table


def reading(arguments: Namespace) -> dict[str, Any]:
    """Return the options that `read` and `read_table` have in common."""
    names = ("encoding", "separator", "header", "decimal", "day_first", "na_values")
    return {name: getattr(arguments, name) for name in names} | {"text": arguments.text or []}


def check_paths(output: str | None, inputs: list[str | None], formats: tuple[str, ...] = TABLE_FORMATS) -> None:
    """Refuse, before the work, an output that cannot be written or that would replace an input."""
    if output is not None:
        check_output(output, formats)
        target = Path(output).expanduser()
        if target.exists() and any(target.samefile(Path(path).expanduser()) for path in inputs if path):
            raise ValueError(f"{output} is an input, which the result would replace; choose another name.")


def wants_network(output: str | None) -> bool:
    """Say whether the output's suffix names a graph format."""
    return output is not None and format_of(output) in NETWORK_FORMATS


def deliver(table: pd.DataFrame, output: str | None) -> None:
    """Save a table, or print it as UTF-8 CSV."""
    if output is None:
        sys.stdout.flush()
        write_csv(table, sys.stdout.buffer)
    else:
        write_table(table, output)


def with_ids(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Make the index the first column."""
    return table.rename_axis(name if name not in table else f"{name}_id").reset_index()


def loss(scores: pd.Series) -> str:
    """Put a row of scores in words."""
    spread = scores.get("stderr", float("nan"))
    if "error" in scores:
        return f"error {scores['error']:.1%}" + (f" +/- {spread:.1%}" if spread > 0 else "")
    return f"RMSE {_rounded(scores['rmse'], 4)}" + (f" +/- {_rounded(spread, 2)}" if spread > 0 else "")


def _rounded(number: float, digits: int) -> str:
    return f"{float(f'{number:.{digits}g}'):,.12g}"
