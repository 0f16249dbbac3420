"""What every graph format comes down to."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphknn.files.names import listing, matches, plain_integers, tidy
from graphknn.files.tabular.values import narrowest


class Network(NamedTuple):
    """A file's nodes, with their attributes, and its edges as positions among them."""

    table: pd.DataFrame
    sources: NDArray[np.intp]
    targets: NDArray[np.intp]
    directed: NDArray[np.bool_]
    measures: dict[str, Sequence[Any]]  # the edge attributes asked for, None where an edge lacks one


def assemble(
    ids: Sequence[str],
    attributes: dict[str, Any],
    ends: tuple[Sequence[str], Sequence[str]],
    directed: Any,
    measures: dict[str, Sequence[Any]],
    by_label: bool = False,
) -> Network:
    """Link edges to nodes. With `by_label`, nodes go by their labels if all have one of their own."""
    nodes = pd.Index(ids, dtype=object)
    if not len(nodes):
        raise ValueError("there is no node in this file.")
    if nodes.hasnans:
        raise ValueError(f"node number {nodes.isna().argmax() + 1} has no id; give it one.")
    if not nodes.is_unique:
        raise ValueError(f"two nodes have the id {nodes[nodes.duplicated()][0]!r}; give each its own.")
    sources, targets = (nodes.get_indexer(pd.Index(end, dtype=object)) for end in ends)
    for end, positions in zip(ends, (sources, targets), strict=True):
        if (positions < 0).any():
            edge = positions.argmin()
            raise ValueError(f"edge number {edge + 1} ends at {end[edge]!r}, which is not a node; add the node.")
    table = pd.DataFrame(attributes, index=pd.RangeIndex(len(nodes)))
    names = plain_integers(pd.Index([tidy(node) for node in ids]))
    if by_label and "label" in table and table["label"].is_unique and not table["label"].hasnans:
        table.insert(0, "id", names, allow_duplicates=True)
        names = plain_integers(pd.Index(table.pop("label").astype(str)))
    table.index = names.rename(None)
    return Network(table, sources, targets, np.broadcast_to(np.asarray(directed, bool), len(sources)), measures)


def edge_attribute(names: Sequence[str], wanted: str) -> str:
    """Return the edge attribute that `wanted` names."""
    if not (found := matches(names, wanted)):
        raise ValueError(f"no edge has the attribute {wanted!r}; the edges have {listing(names) or 'none'}.")
    return names[found[0]]


def column(texts: Sequence[str | None], kind: str, name: str) -> pd.Series:
    """Convert an attribute to the type that its file declares. None and blanks are gaps."""
    codes, found = pd.factorize(np.array([text if text and not text.isspace() else None for text in texts], object))
    levels: Any = [tidy(level) for level in found]
    try:
        if kind == "boolean":
            levels = pd.array(
                [{"true": True, "1": True, "false": False, "0": False}[t.lower()] for t in levels], "boolean"
            )
        elif kind in ("int", "integer", "long", "short", "byte"):
            levels = pd.array(list(map(int, levels)), "Int64")
        elif kind in ("float", "double", "bigdecimal"):
            levels = np.array(levels, float)
    except (KeyError, ValueError, OverflowError, TypeError) as error:
        raise ValueError(
            f"attribute {name!r} is declared as {kind}, but a value is not ({error}); correct it."
        ) from None
    values = pd.Series(pd.Series(levels).array.take(codes, allow_fill=True))
    return values if values.dtype.kind == "f" else narrowest(values)


def inferred(texts: Sequence[str | None], name: str) -> pd.Series:
    """Convert an attribute whose type the file does not declare: to the narrowest that all its values fit."""
    try:
        numbers = np.array([text for text in texts if text], float)
    except ValueError:
        return column(texts, "string", name)
    digits = all(text.lstrip("+-").isdigit() for text in texts if text)
    return column(
        texts, "double" if not digits else "long" if np.abs(numbers).max(initial=0) < 9e18 else "string", name
    )
