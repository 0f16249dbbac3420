"""Pajek: numbered vertices, then sections of arcs and edges."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from graphknn.files.formats.network import Network, assemble, column, edge_attribute, inferred
from graphknn.files.storage import FilePath, read_text
from graphknn.runtime import require_memory

_TOKEN = re.compile(r'"([^"]*)"|(\S+)')
_SHAPES = {"ellipse", "box", "diamond", "triangle", "cross", "empty", "house", "man", "woman"}


def read_pajek(path: FilePath, wanted: list[str], encoding: str) -> Network:
    """Read a network, with the partitions and vectors of a project file as attributes. Positions are left out."""
    pieces = re.split(r"\n[ \t]*\*(\w+)(.*)", "\n" + read_text(path, encoding))
    vertices: list[dict[str, str]] = []
    lists: dict[str, list[str | None]] = {}
    sources: list[str] = []
    targets: list[str] = []
    weights: list[str | None] = []
    directed: list[bool] = []
    listing = None  # the partition or vector whose values come next
    for title, rest, body in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        section = title.lower()
        lines = [line for line in map(str.strip, body.split("\n")) if line and line[0] != "%"]
        if section in ("partition", "vector", "permutation", "cluster", "hierarchy"):
            listing = re.sub(r"\.(clu|vec)$", "", rest.strip().strip('"')) or section
        elif section == "vertices" and listing:
            if len(lines) != len(vertices):
                raise ValueError(f"{listing!r} has {len(lines)} values for {len(vertices)} vertices; correct it.")
            lists[listing], listing = [None if line == "9999998" else line for line in lines], None
        elif section == "vertices":
            if vertices:
                raise ValueError("this file holds several networks; save each in a file of its own.")
            vertices = _vertices(rest, lines)
        elif section != "network":
            for source, target, *more in _edges(section, lines, len(vertices)):
                sources.append(source)
                targets.append(target)
                weights.append(more[0] if more and not more[0].isalpha() else None)
            directed += [not section.startswith("edges")] * (len(sources) - len(directed))
    names = dict.fromkeys(name for vertex in vertices for name in vertex)
    attributes = {name: inferred([vertex.get(name) for vertex in vertices], name) for name in names if name != "label"}
    attributes["label"] = column([vertex.get("label") for vertex in vertices], "string", "label")
    attributes |= {name: inferred(texts, name) for name, texts in lists.items()}
    measures: Any = {name: weights for name in wanted if edge_attribute(["weight"], name)}
    ids = list(map(str, range(1, len(vertices) + 1)))
    attributes = {name: values for name, values in attributes.items() if values.notna().any()}
    return assemble(ids, attributes, (sources, targets), np.array(directed, bool), measures, by_label=True)


def _vertices(heading: str, lines: list[str]) -> list[dict[str, str]]:
    if not (count := re.match(r"\s*([0-9]+)", heading)):
        raise ValueError(f"'*Vertices{heading}' does not say how many there are; add the number.")
    require_memory(400 * int(count[1]), f"Reading {int(count[1]):,} vertices", "check the number after *Vertices")
    vertices: list[dict[str, str]] = [{} for _ in range(int(count[1]))]
    for line in lines:
        number, *cells = [quoted or bare for quoted, bare in _TOKEN.findall(line)] if '"' in line else line.split()
        if not (number.isdecimal() and 1 <= int(number) <= len(vertices)):
            raise ValueError(
                f"the line {line[:40]!r} does not start with a number from 1 to {len(vertices)}; correct it."
            )
        start = 1
        while start < len(cells) and (cells[start] in _SHAPES or cells[start][:1] in "0123456789-."):
            start += 1
        pairs = zip(cells[start::2], cells[start + 1 :: 2], strict=False)
        vertices[int(number) - 1] = dict(pairs, label=cells[0]) if cells else {}
    return vertices


def _edges(section: str, lines: list[str], count: int) -> Iterator[list[str]]:
    """Yield a section's edges as source, target and, where it is given, weight."""
    if section not in ("arcs", "edges", "arcslist", "edgeslist", "matrix"):
        raise ValueError(f"the section *{section} is not known; use *Arcs, *Edges, *Arcslist, *Edgeslist or *Matrix.")
    for number, row in enumerate(map(str.split, lines), 1):
        if section == "matrix":
            if len(row) != count or len(lines) != count:
                raise ValueError(f"the *Matrix is not {count} by {count}; save the network as arcs and edges.")
            yield from ([str(number), str(j + 1), row[j]] for j in np.flatnonzero(np.array(row, float)).tolist())
        elif section.endswith("list"):
            yield from ([row[0], target] for target in row[1:])
        elif len(row) < 2:
            raise ValueError(f"the line {row[0]!r} under *{section} has no target; correct it.")
        else:
            yield row
