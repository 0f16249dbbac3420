"""Whether a table's columns suit a metric, and the metric's parameters in the columns' order."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from graphknn.space.columns import Columns
from graphknn.space.naming import metric_name

TABULAR = ("euclidean", "manhattan", "chebyshev", "minkowski", "gower", "hamming")  # these can compare categories


def check_columns(columns: Columns, metric: Any, scale: str | None) -> None:
    """Refuse a table whose columns the metric cannot weigh against each other."""
    name = metric_name(metric)
    if name == "great_circle" and re.search(r"(?i)(?<![a-z])(lon|long|lng|longitude)(?![a-z])", str(columns.name(0))):
        raise ValueError(f"The first column is {columns.name(0)!r}; pass latitude, then longitude.")
    if not (columns.categorical.any() or columns.dates.any()):
        return
    if columns.categorical.any() and name not in TABULAR:
        raise ValueError(
            f"Column {columns.name(int(columns.categorical.argmax()))!r} holds categories, which metric={name!r} "
            "cannot compare; use metric='gower', or 'euclidean' or 'manhattan' with a scale."
        )
    kinds = columns.categorical + 2 * columns.dates
    if scale is None and name not in ("gower", "hamming") and kinds.min() != kinds.max():
        one, other = (
            f"{('numbers', 'categories', 'dates')[kinds[at]]} ({columns.name(int(at))!r})"
            for at in (kinds.argmin(), kinds.argmax())
        )
        raise ValueError(
            f"The table mixes {one} with {other}, which have no common unit; pass scale='zscore' or metric='gower'."
        )


def in_column_order(metric_params: dict | None, names: pd.Index | None) -> dict | None:
    """Match parameters that carry labels, such as a Series of weights, to the columns by name."""

    def ordered(key: str, value: Any) -> Any:
        value = pd.Series(value) if key == "w" and isinstance(value, Mapping) else value
        if not isinstance(value, pd.Series | pd.DataFrame) or names is None:
            return value
        for axis, labels in enumerate(value.axes):
            if labels.is_unique and names.isin(labels).all():
                value = value.reindex(names, axis=axis)
            elif not isinstance(labels, pd.RangeIndex):
                raise ValueError(
                    f"metric_params[{key!r}] has the labels {labels[:5].tolist()}, and the columns are "
                    f"{names[:5].tolist()}; give each column once, or pass an array."
                )
        return value

    return metric_params and {key: ordered(key, value) for key, value in metric_params.items()}
