"""HTML summaries for notebooks. Every piece of text passes through `summary_html`, which escapes it."""

from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from graphknn.graph.core import Graph


def shorten(value: Any, most: int = 40) -> str:
    """Return a value as one short line."""
    text = f"{value:.4g}" if isinstance(value, float | np.floating) else " ".join(str(value).split())
    return text if len(text) <= most else text[: most - 1] + "…"


def summary_html(title: str, facts: str, table: pd.DataFrame, bold: Any = ()) -> str:
    """Lay out a heading, a line of facts and a small table, with the rows at the positions in `bold` marked."""

    def row(cells: list[Any], tag: str, style: str = "") -> str:
        return f"<tr{style}>" + "".join(f"<{tag}>{escape(shorten(cell))}</{tag}>" for cell in cells) + "</tr>"

    levels = ["" if name is None else name for name in table.index.names]
    rows = [
        row([*(label if len(levels) > 1 else [label]), *cells], "td", ' style="font-weight: bold"' * (position in bold))
        for position, (label, *cells) in enumerate(table.itertuples(name=None))
    ]
    return (  # the classes keep MathJax from reading dollar signs as formulas
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(title)}</b> {escape(facts)}</p>'
        f"<table><thead>{row([*levels, *table.columns], 'th')}</thead><tbody>{''.join(rows)}</tbody></table></div>"
    )


def count_edges(graph: "Graph") -> str:
    """Say how many edges there are, counting an undirected one once."""
    count = len(graph.edges.indices)
    return f"{count // 2:,} undirected edges" if graph.symmetric else f"{count:,} directed edges"


def graph_html(graph: "Graph") -> str:
    """Count the vertices and edges, and list the first vertices' neighbours."""
    indptr, indices, _, distances = graph.edges
    degrees = np.diff(indptr)
    facts = f"{len(graph):,} vertices, {count_edges(graph)}{'' if distances is None else ' with distances'}"
    if len(graph):
        spread = f"{degrees.min():,}" + f" to {degrees.max():,}" * int(degrees.min() < degrees.max())
        facts += f"; {spread} neighbours each" + ("" if graph.recall is None else f"; recall {graph.recall:.3f}")
    first = range(min(len(graph), 5))
    lists = [", ".join(map(shorten, graph.nodes[indices[indptr[i] : indptr[i + 1]][:20]])) for i in first]
    table = pd.DataFrame({"degree": degrees[:5], "neighbours": lists}, graph.nodes[:5].to_flat_index().rename("node"))
    return summary_html("Graph", facts, table)
