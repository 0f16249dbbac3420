"""The graph formats as lines of text. Values are spelled a column at a time, and each distinct text once."""

import re
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_XML_HEAD = '<?xml version="1.0" encoding="utf-8"?>\n'
_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}


class Drawing(NamedTuple):
    """What a graph file says: the nodes' names and attributes, and the edges as positions, with their measures."""

    names: pd.Series
    table: pd.DataFrame
    sources: NDArray
    targets: NDArray
    measures: pd.DataFrame
    directed: bool


def spelled(cells: pd.Series, spell: Callable[[Any], str]) -> NDArray[np.object_]:
    """Return `spell` of each cell as a Python value, and "" for a gap."""
    if cells.dtype == object:  # 1, 1.0 and True are equal, but are not spelled alike
        cells = cells.map(str, na_action="ignore")
    codes, levels = cells.factorize()
    return np.array([*map(spell, levels.tolist()), ""], object)[codes]


def _joined(table: pd.DataFrame, spell: Callable[[int, Any], str]) -> Iterator[str]:
    """For each row, `spell(column number, value)` of all its values."""
    columns = [spelled(cells, lambda value, at=at: spell(at, value)) for at, (_, cells) in enumerate(table.items())]  # type: ignore[misc]
    return map("".join, zip(*columns, strict=True)) if columns else repeat("", len(table))


def _edges(drawing: Drawing, ids: NDArray, spell: Callable[[int, Any], str]) -> Iterator[tuple[str, str, str]]:
    return zip(ids[drawing.sources], ids[drawing.targets], _joined(drawing.measures, spell), strict=True)


def _numbers(drawing: Drawing, first: int) -> NDArray[np.object_]:
    return np.array([*map(str, range(first, first + len(drawing.names)))], object)


def _entity(match: re.Match[str]) -> str:
    return f"&#{ord(match[0])};"


def _xml(value: Any) -> str:
    if isinstance(value, int | float):
        return str(value).lower().replace("inf", "INF")
    if NOT_XML.search(text := str(value)):
        raise ValueError(f"XML cannot hold the control character in {text[:40]!r}; write .gml or .csv.")
    return re.sub(r'[&<>"\t\n\r]', _entity, text)


def _declared(table: pd.DataFrame) -> list[tuple[int, str, str]]:
    return [
        (at, _xml(str(name)), _TYPES.get(dtype.kind, "string")) for at, (name, dtype) in enumerate(table.dtypes.items())
    ]


def graphml_lines(drawing: Drawing) -> Iterator[str]:
    yield _XML_HEAD + '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for owner, table in (("node", drawing.table), ("edge", drawing.measures)):
        for at, name, kind in _declared(table):
            yield f'<key id="{owner[0]}{at}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>\n'
    yield f'<graph edgedefault="{"directed" if drawing.directed else "undirected"}">\n'
    ids = spelled(drawing.names, _xml)
    values = _joined(drawing.table, lambda at, value: f'<data key="n{at}">{_xml(value)}</data>')
    yield from (f'<node id="{node}">{data}</node>\n' for node, data in zip(ids, values, strict=True))
    edges = _edges(drawing, ids, lambda at, value: f'<data key="e{at}">{_xml(value)}</data>')
    yield from (f'<edge source="{source}" target="{target}">{data}</edge>\n' for source, target, data in edges)
    yield "</graph>\n</graphml>\n"


def gexf_lines(drawing: Drawing) -> Iterator[str]:
    yield _XML_HEAD + '<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">\n'
    yield f'<graph defaultedgetype="{"directed" if drawing.directed else "undirected"}" mode="static">\n'
    attributes = _renamed(drawing.table, lambda name: name in ("id", "label"))
    for owner, table in (("node", attributes), ("edge", drawing.measures.drop(columns="weight"))):
        if declared := _declared(table):
            yield f'<attributes class="{owner}" mode="static">\n'
            yield from (f'<attribute id="{at}" title="{name}" type="{kind}"/>\n' for at, name, kind in declared)
            yield "</attributes>\n"
    yield "<nodes>\n"
    ids = spelled(drawing.names, _xml)
    values = _joined(attributes, lambda at, value: f'<attvalue for="{at}" value="{_xml(value)}"/>')
    for node, data in zip(ids, values, strict=True):
        yield f'<node id="{node}" label="{node}">{data and f"<attvalues>{data}</attvalues>"}</node>\n'
    yield "</nodes>\n<edges>\n"
    forms = ('weight="{}">', '<attvalues><attvalue for="0" value="{}"/></attvalues>')
    edges = enumerate(_edges(drawing, ids, lambda at, value: forms[at].format(_xml(value))))
    yield from (f'<edge id="{at}" source="{one}" target="{other}" {data}</edge>\n' for at, (one, other, data) in edges)
    yield "</edges>\n</graph>\n</gexf>\n"


def _gml(value: Any) -> str:
    if isinstance(value, float):  # a real number needs a point
        return repr(value).upper() if "." in repr(value) else repr(value).upper().replace("E", ".0E")
    return str(int(value)) if isinstance(value, int) else '"' + re.sub(r'[^ -~]|[&"]', _entity, str(value)) + '"'


def gml_lines(drawing: Drawing) -> Iterator[str]:
    yield f"graph [\n  directed {int(drawing.directed)}\n"
    table = drawing.table.rename(columns=lambda name: re.sub(r"[^A-Za-z0-9_]", "_", str(name)))
    table = _renamed(table, lambda name: name in ("id", "label") or not name[:1].isalpha())
    ids, keys, measures = _numbers(drawing, 0), list(table), list(drawing.measures)
    values = _joined(table, lambda at, value: f" {keys[at]} {_gml(value)}")
    nodes = zip(ids, spelled(drawing.names, _gml), values, strict=True)
    yield from (f"  node [ id {node} label {label}{data} ]\n" for node, label, data in nodes)
    edges = _edges(drawing, ids, lambda at, value: f" {measures[at]} {_gml(value)}")
    yield from (f"  edge [ source {source} target {target}{data} ]\n" for source, target, data in edges)
    yield "]\n"


def _pajek(value: Any) -> str:
    if re.search(r'["\n\r]', text := str(value)):
        raise ValueError(f"Pajek cannot hold the quotation mark or line break in {text[:40]!r}; write .graphml.")
    return f'"{text}"'


def pajek_lines(drawing: Drawing) -> Iterator[str]:
    yield f"*Vertices {len(drawing.names)}\n"
    table = _renamed(drawing.table, lambda name: name in ("id", "label", "x", "y", "shape") or not name[:1].isalpha())
    ids, keys = _numbers(drawing, 1), [_pajek(name) for name in table]
    values = _joined(table, lambda at, value: f" {keys[at]} {_pajek(value)}")
    nodes = zip(ids, spelled(drawing.names, _pajek), values, strict=True)
    yield from (f"{node} {label} 0.0 0.0 ellipse{data}\n" for node, label, data in nodes)
    yield "*Arcs\n" if drawing.directed else "*Edges\n"
    edges = _edges(drawing, ids, lambda at, value: f" distance {value}" if at else f" {value}")
    yield from (f"{source} {target}{data}\n" for source, target, data in edges)


def _renamed(table: pd.DataFrame, is_refused: Callable[[str], bool]) -> pd.DataFrame:
    """Keep clear of the names that the format reserves or forbids."""
    table = table.rename(columns=lambda name: f"node_{name}" if is_refused(str(name)) else str(name))
    if table.columns.has_duplicates:
        name = table.columns[table.columns.duplicated()][0]
        raise ValueError(f"two attributes would both be called {name!r} in this format; rename one.")
    return table


WRITERS = {".graphml": graphml_lines, ".gexf": gexf_lines, ".gml": gml_lines, ".net": pajek_lines}
