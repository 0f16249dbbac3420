"""GML: nested lists of keys and values."""

import html
import re
from typing import Any

import pandas as pd

from graphknn.files.formats.network import Network, assemble, column, edge_attribute, inferred
from graphknn.files.storage import FilePath, read_text

_TOKEN = re.compile(r'"[^"]*"|[][]|#.*|[^][\s"]+|"')
_ENTITY = re.compile(r"&#?\w+;")


def read_gml(path: FilePath, wanted: list[str], encoding: str) -> Network:
    """Read GML. Nested attributes, such as `graphics`, are left out."""
    graph, nodes, edges = _parse(read_text(path, encoding))
    names = [name for name in dict.fromkeys(name for node in nodes for name in node) if name != "id"]
    attributes = {name: _attribute([node.get(name) for node in nodes], name) for name in names}
    measures: Any = {}
    if wanted:
        known = [name for name in {name: 0 for edge in edges for name in edge} if name not in ("source", "target")]
        measures = {name: _unquoted(edges, edge_attribute(known, name)) for name in wanted}
    ends = _unquoted(edges, "source"), _unquoted(edges, "target")
    return assemble(_unquoted(nodes, "id"), attributes, ends, graph.get("directed") == "1", measures, by_label=True)


def _parse(text: str) -> tuple[dict[str, str], list[dict[str, str]], list[dict[str, str]]]:
    """Return the plain values of the graph, of each node and of each edge."""
    tokens = _TOKEN.findall(text)
    if "#" in text:
        tokens = [token for token in tokens if token[0] != "#"]
    lists: dict[str, list[dict[str, str]]] = {"graph": [], "node": [], "edge": []}
    depths = {"graph": 0, "node": 1, "edge": 1}
    owner: dict[str, str] = {}
    outer: list[dict[str, str]] = []
    stream = iter(tokens)
    for name in stream:
        if name == "]" and outer:
            owner = outer.pop()
        elif (value := next(stream, "]")) == "[":
            outer.append(owner)
            owner = {}
            if depths.get(name) == len(outer) - 1:
                lists[name].append(owner)
        elif value in ("]", '"') or name[0] in '"[]':
            raise ValueError(
                f"GML has a value after each key, but {name[:40]!r} comes before {value[:40]!r}; correct it."
            )
        else:
            owner[name] = value
    if outer:
        raise ValueError("a bracket is never closed, so the file seems cut short; export it again.")
    if len(lists["graph"]) != 1:
        raise ValueError(f"there are {len(lists['graph'])} GML graphs in this file; it must hold one.")
    return lists["graph"][0], lists["node"], lists["edge"]


def _text(token: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), token[1:-1]) if "&" in token else token[1:-1]


def _unquoted(owners: list[dict[str, str]], name: str) -> list[Any]:
    return [_text(token) if (token := owner.get(name)) and token[0] == '"' else token for owner in owners]


def _attribute(tokens: list[str | None], name: str) -> pd.Series:
    texts = [_text(token) if token and token[0] == '"' else token for token in tokens]
    quoted = any(token[0] == '"' and token not in ('""', '"NA"', '"NaN"') for token in tokens if token)
    if quoted:
        return column(texts, "string", name)
    return inferred([None if text in ("NA", "NaN") else text for text in texts], name)
