"""Writing estimates into a NetworkX graph."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from graphknn.analysis.filling import STATUSES, Filling
from graphknn.graph import object_array
from graphknn.graph.convert import is_networkx


def write(fillings: list[Filling], network: Any) -> None:
    """Fill the gaps of each attribute. Nothing is written unless everything can be."""
    if not is_networkx(network):
        raise TypeError(f"write_to needs a NetworkX graph, not a {type(network).__name__}; see to_frame() for a table.")
    nodes = fillings[0].graph.nodes.tolist()
    for node in nodes:
        if node not in network:
            raise ValueError(f"{node!r} is not a node of this graph; add it, or pass the graph that was estimated.")
    records = [network.nodes[node] for node in nodes]
    plans = [_plan(filling, records) for filling in fillings]
    for filling, plan in zip(fillings, plans, strict=True):
        name, status_name = filling.label, f"{filling.label}_status"
        for record, (gap, value, status) in zip(records, plan, strict=True):
            if not gap:
                if record.get(status_name, "unreached") == "unreached":  # or the user has filled it in since
                    record[status_name] = "observed"
                continue
            record[status_name] = status
            if status == "unreached":
                record.pop(name, None)
            else:
                record[name] = value


def warn_if_written(network: Any, name: Any) -> None:
    """Warn that an evaluation of the attribute `name` would take the estimates of `write` for the truth."""
    if not (is_networkx(network) and isinstance(name, str)):
        return
    if count := sum(status in ("estimated", "fallback") for _, status in network.nodes(data=f"{name}_status")):
        warnings.warn(
            f"{count} values of {name!r} are estimates, by '{name}_status', and scoring them flatters the errors; "
            "evaluate before write_to, or delete them.",
            stacklevel=3,
        )


def _plan(filling: Filling, records: list[dict]) -> list[tuple[bool, Any, str]]:
    """For each vertex: whether it has a gap, the value to write there, and its status."""
    present = object_array([record.get(filling.label) for record in records])
    gaps = pd.isna(present)
    plain = _converter(filling, present[~gaps])
    values = object_array(filling.values().tolist())
    if filling.model.kind and filling.model.attribute.ragged:
        gaps |= np.array(
            [isinstance(cell, list | tuple | np.ndarray) and pd.isna(list(cell)).any() for cell in present]
        )
        gaps &= pd.isna(present) | (STATUSES[filling.status] != "unreached")
    wanted = gaps & ~pd.isna(values)
    values[wanted] = object_array([plain(value) for value in values[wanted]])
    return list(zip(gaps.tolist(), values.tolist(), STATUSES[filling.status].tolist(), strict=True))


def _converter(filling: Filling, present: Any) -> Callable[[Any], Any]:
    """Return the function that gives a value the attribute's own type: that of the graph's values, if it has any."""
    kind = filling.model.kind
    dtype = filling.model.attribute.dtype.kind if kind else "O"
    if len(present) and dtype in "biuf":
        inferred = pd.api.types.infer_dtype(present)
        dtype = {"integer": "i", "boolean": "b", "floating": "f", "mixed-integer-float": "f"}.get(inferred, dtype)
    scalars: dict[str, Callable[[Any], Any]] = {"i": round, "u": round, "f": float, "b": lambda x: bool(round(x))}
    scalar = scalars.get(dtype, _item)
    if kind and filling.model.attribute.vector:
        return lambda vector: [scalar(part) for part in vector.tolist()]
    return scalar


def _item(value: Any) -> Any:
    if isinstance(value, pd.Timestamp):
        return value.to_pydatetime(warn=False)
    if isinstance(value, pd.Timedelta):
        return value.to_pytimedelta()
    return value.item() if isinstance(value, np.generic) else value
