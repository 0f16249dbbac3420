"""Labels of nodes and classes: any hashable, kept as it came."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def object_array(items: Collection[Any]) -> NDArray:
    """Return a flat array of Python objects, even if they are tuples or lists."""
    return np.fromiter(items, object, len(items))


def label_index(labels: Any) -> pd.Index:
    """Return an Index in which no label has changed its type, and tuples are single labels."""
    if isinstance(labels, pd.Index):
        return labels
    if isinstance(labels, range):
        return pd.RangeIndex(labels.start, labels.stop, labels.step)
    if isinstance(labels, pd.Series | pd.api.extensions.ExtensionArray | np.ndarray) and labels.dtype != object:
        return pd.Index(labels, copy=True)
    labels = list(labels)
    types = set(map(type, labels))
    if len(types) == 1 and _is_plain(types.pop()):
        return pd.Index(labels)
    return pd.Index(object_array(labels), dtype=object, tupleize_cols=False)


def _is_plain(kind: type) -> bool:
    scalar = issubclass(kind, int | float | str | np.number | np.bool_) and kind is not np.float16
    return scalar and kind.__module__ in ("builtins", "numpy")  # not an enum, say


def label_at(labels: pd.Index, position: Any) -> Hashable:
    """Return one label as a plain Python value, fit for a message."""
    return labels[[position]].tolist()[0]


def require_unique(labels: pd.Index, what: str) -> None:
    """Raise if a label occurs twice."""
    if not labels.is_unique:
        label = label_at(labels, labels.duplicated().argmax())
        raise ValueError(f"{label!r} occurs more than once in {what}; give each node a label of its own.")


def locate(nodes: pd.Index, keys: Any, what: str = "values") -> NDArray:
    """Return the position of each key among the nodes. A key that is no node is an error that names it."""
    keys = label_index(keys)
    if keys is nodes or keys.equals(nodes):
        return np.arange(len(nodes))
    require_unique(nodes, "the graph's nodes")
    nodes, keys = nodes.to_flat_index(), keys.to_flat_index()
    positions = nodes.get_indexer(keys)
    if (positions < 0).any():
        key = label_at(keys, positions.argmin())
        twins = [node for node in nodes.tolist() if str(node) == str(key)]
        if twins:
            raise ValueError(
                f"{key!r} in {what} is not a node, but {twins[0]!r} is: only the type differs "
                f"({type(key).__name__} and {type(twins[0]).__name__}). Convert one to the other."
            )
        raise ValueError(f"{key!r} in {what} is not a node of the graph; remove it, or add it to the graph.")
    return positions
