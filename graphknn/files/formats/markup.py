"""GraphML and GEXF, in one pass of the standard library's XML parser. A file states its own encoding."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any
from xml.parsers import expat

from graphknn.files.formats.network import Network, assemble, column, edge_attribute, inferred
from graphknn.files.storage import FilePath, read_bytes

Fields = dict[str, Any]
_VALUES = {"data", "default", "y:NodeLabel"}


class _Elements:
    """The nodes and edges of a file, each as the dict of its XML attributes, with its values under "=" + key."""

    def __init__(self) -> None:
        self.graphs: list[Fields] = []
        self.nodes: list[Fields] = []
        self.edges: list[Fields] = []
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True

    def parse(self, path: FilePath, start: Callable[[str, Fields], None], title: str) -> None:
        self.parser.StartElementHandler = start
        try:
            self.parser.Parse(read_bytes(path), True)
        except (expat.ExpatError, LookupError) as error:
            raise ValueError(f"this is not well-formed {title} ({error}); export it again.") from None
        finally:  # the parser and its handlers refer to one another
            self.parser.StartElementHandler = self.parser.EndElementHandler = None

    def values(self, owners: list[Fields], key: str, declared: Fields) -> list[str | None]:
        default, field = declared.get("=default"), "=" + key
        return [owner.get(field, default) for owner in owners]

    def ids(self) -> list[Any]:
        return [node.get("id") for node in self.nodes]

    def ends(self) -> tuple[list[Any], list[Any]]:
        return [edge.get("source") for edge in self.edges], [edge.get("target") for edge in self.edges]


def read_graphml(path: FilePath, wanted: list[str], encoding: str) -> Network:
    """Read GraphML. Nested graphs are flattened, and yEd's node labels become the attribute `label`."""
    found = _Elements()
    lists = {"node": found.nodes, "edge": found.edges, "graph": found.graphs, "key": []}
    parser = found.parser
    owners: list[Fields] = []  # the open elements that can own a value, innermost last
    chunks: list[str] = []
    field = ""

    def start(tag: str, fields: Fields) -> None:
        nonlocal field
        if tag in _VALUES:
            field = "=" + fields.get("key", tag)
            chunks.clear()
            parser.CharacterDataHandler = chunks.append
        elif tag in lists:
            if tag == "graph" and found.graphs and not owners:
                raise ValueError("this file holds several graphs; save each in a file of its own.")
            lists[tag].append(fields)
            owners.append(fields)
        elif tag == "hyperedge":
            raise ValueError(f"line {parser.CurrentLineNumber} holds a hyperedge; replace it with plain edges.")

    def end(tag: str) -> None:
        if tag in lists:
            owners.pop()
        elif tag in _VALUES and owners:
            owners[-1].setdefault(field, "".join(chunks))
            parser.CharacterDataHandler = None

    parser.EndElementHandler = end
    found.parse(path, start, "GraphML")
    keys = {declared.get("id", ""): declared for declared in lists["key"]}
    by_name: dict[str, dict[str, list[str]]] = {"node": defaultdict(list), "edge": defaultdict(list)}
    for key, declared in keys.items():
        for kind, names in by_name.items():
            if declared.get("for", "all") in (kind, "all") and "yfiles.type" not in declared:
                names[declared.get("attr.name", key)].append(key)

    def texts(owners: list[Fields], same: list[str]) -> list[str | None]:
        """NetworkX writes an attribute of mixed types under several keys."""
        columns = [found.values(owners, key, keys[key]) for key in same]
        return (
            columns[0] if len(same) == 1 else [next(filter(None, cells), None) for cells in zip(*columns, strict=True)]
        )

    attributes = {}
    for name, same in by_name["node"].items():
        cells = texts(found.nodes, same)
        if any(cells):
            kind = keys[same[0]].get("attr.type", "string").lower()
            attributes[name] = column(cells, kind, name) if len(same) == 1 else inferred(cells, name)
    if "label" not in attributes and any(labels := found.values(found.nodes, "y:NodeLabel", {})):
        attributes["label"] = column(labels, "string", "label")
    edge_keys = by_name["edge"]
    measures: Any = {name: texts(found.edges, edge_keys[edge_attribute(list(edge_keys), name)]) for name in wanted}
    default = "true" if found.graphs and found.graphs[0].get("edgedefault") == "directed" else "false"
    directed = [edge.get("directed", default) in ("true", "1") for edge in found.edges]
    return assemble(found.ids(), attributes, found.ends(), directed, measures)


def read_gexf(path: FilePath, wanted: list[str], encoding: str) -> Network:
    """Read GEXF. Colours, sizes and positions are left out."""
    found = _Elements()
    parser = found.parser
    declared: dict[str, dict[str, Fields]] = defaultdict(dict)
    owner: Fields = {}
    group = "node"

    def start(tag: str, fields: Fields) -> None:
        nonlocal owner, group
        if tag == "edge":
            found.edges.append(owner := fields)
        elif tag == "attvalue":
            key, value = str(fields.get("for", fields.get("id"))), fields.get("value")
            if owner.setdefault("=" + key, value) != value:
                raise ValueError(
                    f"attribute {key!r} of {owner.get('id')!r} changes over time, on line {parser.CurrentLineNumber}; "
                    "export the graph at one moment."
                )
        elif tag == "node":
            found.nodes.append(owner := fields)
        elif tag == "attributes":
            group = fields.get("class", "node")
        elif tag == "attribute":
            declared[group][fields.get("id", "")] = owner = fields
        elif tag == "default":
            parser.CharacterDataHandler = lambda text: owner.__setitem__("=default", text)
            parser.EndElementHandler = end_default
        elif tag == "graph":
            found.graphs.append(fields)

    def end_default(tag: str) -> None:
        parser.CharacterDataHandler = parser.EndElementHandler = None

    found.parse(path, start, "GEXF")
    attributes = {}
    if any(node.get("label") not in (None, node.get("id")) for node in found.nodes):
        attributes["label"] = column([node.get("label") for node in found.nodes], "string", "label")
    for key, fields in declared["node"].items():
        name = fields.get("title", key)
        attributes[name] = column(found.values(found.nodes, key, fields), fields.get("type", "string").lower(), name)
    titles = {fields.get("title", key): key for key, fields in declared["edge"].items()}
    measures: Any = {}
    for name in wanted:
        title = edge_attribute([*titles, "weight"], name)
        if title in titles:
            measures[name] = found.values(found.edges, titles[title], declared["edge"][titles[title]])
        else:
            measures[name] = [edge.get("weight") for edge in found.edges]
    default = found.graphs[0].get("defaultedgetype") if found.graphs else None
    directed = [edge.get("type", default) == "directed" for edge in found.edges]
    return assemble(found.ids(), attributes, found.ends(), directed, measures)
