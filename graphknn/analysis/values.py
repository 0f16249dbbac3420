"""Reading `values` and `covariates`: by name, by node or by position."""

from collections.abc import Hashable, ItemsView, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse

from graphknn.graph import label_index, locate, object_array
from graphknn.graph.convert import is_networkx
from graphknn.graph.labels import require_unique
from graphknn.smoothing import Attribute, encode


class Column(NamedTuple):
    """One attribute as it was given, with the vertex that each value belongs to (None: all, in order)."""

    name: Hashable
    values: Any
    positions: NDArray | None = None

    def encoded(self, kind: str, count: int) -> Attribute:
        """Encode the values for a graph of `count` vertices."""
        attribute = encode(self.values, kind, self.name)
        return attribute if self.positions is None else attribute.placed(self.positions, count)

    def complete(self, nodes: pd.Index) -> pd.Series | None:
        """Return a copy of the values in the order of the nodes, if they are single values without a gap."""
        values = self.values
        if len(values) != len(nodes) or getattr(values, "ndim", 1) != 1 or np.ma.is_masked(values):
            return None
        if pd.isna(values if hasattr(values, "dtype") else object_array(values)).any():
            return None
        values = values if hasattr(values, "dtype") else label_index(values)
        column = pd.Series(values, dtype=object if values.dtype == object else None, copy=True)
        column = column if self.positions is None else column.iloc[self.positions.argsort()]
        column = column.set_axis(nodes)
        column.name = self.name
        return column


def read_columns(graph: Any, nodes: pd.Index, values: Any, what: str = "values") -> tuple[list[Column], bool]:
    """Return the attributes in `values`, and whether they came as a table. `graph` is the user's own object."""
    if _is_view(values):
        values = dict(iter(values))
    if isinstance(values, pd.DataFrame):
        if not values.columns.is_unique or values.columns.empty:
            raise ValueError(
                f"The columns of {what} are {list(values.columns)}; give one or more, with distinct names."
            )
        positions = _positions(nodes, values.index, what)
        return [Column(name, column, positions) for name, column in values.items()], True
    if isinstance(values, pd.Series):
        return [Column(values.name, values, _positions(nodes, values.index, what))], False
    if isinstance(values, Mapping):
        if values and all(isinstance(record, Mapping) for record in values.values()):
            raise ValueError(
                f"{what} holds a dict for each node, which is not hashable; "
                "pass attribute names, or pd.DataFrame.from_dict(dict(records), orient='index')."
            )
        return [Column(None, list(values.values()), _positions(nodes, label_index(values.keys()), what))], False
    if is_networkx(graph) and (names := _names(graph, values)) is not None:
        return [_attribute(graph, nodes, name) for name in names], names != [values]
    if _are_names(values, len(nodes)) or _is_one_name(values):
        raise ValueError(
            f"{what}={values!r:.60} names an attribute, and only NetworkX graphs have them; "
            f"pass a value for each of the {len(nodes)} vertices, as a Series, a dict or an array."
        )
    if isinstance(values, set | frozenset):
        raise ValueError(f"{what} is a set, which has no order; pass a Series, a dict or an array.")
    values = values.toarray() if issparse(values) else values
    values = np.asarray(values) if hasattr(values, "__array__") and not _is_array(values) else values
    length = len(np.atleast_1d(values) if isinstance(values, np.ndarray) else values)
    if length != len(nodes) or getattr(values, "ndim", 1) == 0:
        raise ValueError(
            f"The length of {what} is {length}, and the graph has {len(nodes)} vertices; "
            "give one entry for each vertex, or a Series or dict by node."
        )
    return [Column(None, values)], False


def _is_view(values: Any) -> bool:
    """Tell (node, value) pairs: `dict.items()`, `G.nodes(data=name)` or `G.degree`."""
    return isinstance(values, ItemsView) or type(values).__name__.endswith(("NodeDataView", "DegreeView"))


def _is_one_name(values: Any) -> bool:
    return isinstance(values, str | bytes) or not (hasattr(values, "__len__") or issparse(values))


def _are_names(values: Any, count: int) -> bool:
    """Tell a list of texts that is too short, or too long, to hold a value for each vertex."""
    listed = isinstance(values, list | tuple) and len(values) not in (0, count)
    return listed and all(isinstance(name, str) for name in values)


def _is_array(values: Any) -> bool:
    return isinstance(values, np.ndarray | pd.Index | pd.api.extensions.ExtensionArray)


def _positions(nodes: pd.Index, keys: pd.Index, what: str) -> NDArray | None:
    if keys.equals(nodes):
        return None
    require_unique(keys, what)
    return locate(nodes, keys, what)


def _names(network: Any, values: Any) -> list[Hashable] | None:
    """Tell attribute names from values given by position."""
    if _is_one_name(values):
        return [values]
    if not isinstance(values, list | tuple) or not values:
        return None
    known = set().union(*(record for _, record in network.nodes(data=True)))
    if isinstance(values, tuple) and all(isinstance(part, Hashable) for part in values) and values in known:
        return [values]
    listed = isinstance(values, list) and all(isinstance(name, Hashable) for name in values)
    by_name = (listed and known.issuperset(values)) or _are_names(values, len(network))
    return list(dict.fromkeys(values)) if by_name else None


def _attribute(network: Any, nodes: pd.Index, name: Hashable) -> Column:
    records = dict(network.nodes(data=True))
    if not any(name in record for record in records.values()):
        known = list(dict.fromkeys(key for record in records.values() for key in record))
        raise ValueError(f"No vertex has the attribute {name!r}; the attributes are {known[:20]}.")
    return Column(name, [records[node].get(name) for node in nodes.tolist()])


def kinds_of(kind: Any, columns: list[Column], others: list[Column]) -> dict[Hashable, str]:
    """Return the kind asked for each column. A dict may also name `others`, the covariates."""
    kinds = dict(kind) if isinstance(kind, Mapping) else dict.fromkeys((column.name for column in columns), kind)
    names = [column.name for column in columns + others]
    for name, each in kinds.items():
        if name not in names:
            raise ValueError(f"kind names {name!r}, which is not a column; the columns are {names[:20]}.")
        if not isinstance(each, str) or each not in ("auto", "number", "class"):
            raise ValueError(f"kind={each!r} is not known; use 'number', 'class' or 'auto'.")
    return dict.fromkeys(names, "auto") | kinds
