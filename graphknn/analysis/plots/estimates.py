"""An estimate on its network, and the neighbours behind one vertex's estimate."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, triu

from graphknn.analysis.plots.placing import place
from graphknn.analysis.plots.style import DARK, GREY, axes, class_colours, legend, literal, pyplot, swatch
from graphknn.graph import Graph, label_at, label_index, locate
from graphknn.smoothing import encode

if TYPE_CHECKING:
    from graphknn.analysis.estimate import Estimate

_SHAPES = {"observed": "o", "estimated": "D", "fallback": "^", "unreached": "X"}
_SIZES = {"observed": 1, "estimated": 0.6, "fallback": 1, "unreached": 1.2}
_MOST_EDGES, _MOST_NAMED, _MOST_BARS, _MOST_SUMS = 30_000, 40, 15, 6


def plot_estimate(estimate: "Estimate", node: Hashable = None, *, positions: Any = None, ax: Any = None) -> Any:
    """Draw the network or, with `node`, what that vertex's estimate rests on. Return the axes."""
    if len(estimate.names) > 1:
        raise ValueError(
            f"There are {len(estimate.names)} attributes; plot one, as in e[{estimate.names[0]!r}].plot()."
        )
    estimate = estimate[estimate.names[0]]
    values = estimate.values
    if isinstance(values, pd.DataFrame) or (estimate.kind == "number" and _numbers(values).shape[1] > 1):
        raise ValueError(
            f"{estimate.names[0]!r} is a vector, which no colour can show; estimate one of its components."
        )
    return _network(estimate, positions, ax) if node is None else _explanation(estimate, node, ax)


def _numbers(values: pd.Series) -> NDArray[np.float64]:
    return encode(values, "number").data


def _paint(values: pd.Series, kind: str | None) -> tuple[NDArray[np.float64], list[tuple[Any, str]], Any]:
    """Return a colour for each value, with the legend's entries for classes or the colour scale for numbers."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize, to_rgba_array

    if kind == "class":
        codes, colours, labels = class_colours(values)
        return to_rgba_array([*colours, DARK])[codes], list(zip(map(swatch, colours), labels, strict=True)), None
    numbers = _numbers(values)[:, 0]
    low, high = np.nanquantile(numbers, [0.01, 0.99] if len(numbers) > 500 else [0, 1])  # outliers would flatten it
    scale = ScalarMappable(Normalize(low, high), pyplot().get_cmap("viridis").with_extremes(bad=DARK))
    return scale.to_rgba(numbers), [], scale


def _network(estimate: "Estimate", positions: Any, ax: Any) -> Any:
    from matplotlib.collections import LineCollection

    graph, status = estimate.graph, estimate.status
    if not status.index.equals(graph.nodes):
        raise ValueError("New vertices are not part of the network; plot one of them, as in plot(node).")
    links = csr_array((graph.weights + graph.weights.T) > 0, dtype=float)
    points = place(links).view(float).reshape(-1, 2) if positions is None else _given(positions, graph)
    colours, entries, scale = _paint(estimate.values, estimate.kind)

    ax = axes(ax, 8, 6)
    ends = np.column_stack(triu(links).coords)
    ends = ends[np.random.default_rng(0).permutation(len(ends))[:_MOST_EDGES]]
    many = len(graph) > 2000
    width = np.clip(12 / np.sqrt(len(ends) + 1), 0.1, 0.8)
    ax.add_collection(
        LineCollection(points[ends], colors="#DDDDDD" if many else GREY, linewidths=width, zorder=0, rasterized=many)
    )
    room = ax.bbox.width * ax.bbox.height * (72 / ax.figure.dpi) ** 2  # in square points
    size = float(np.clip(room / 3 / len(graph) ** 1.05, 2, 160 if len(graph) <= _MOST_NAMED else 60))
    counts = status.value_counts()
    for name in counts.index:  # the rarest on top
        chosen = (status == name).to_numpy()
        ax.scatter(
            *points[chosen].T,
            s=size * _SIZES[name],
            c=colours[chosen],
            marker=_SHAPES[name],
            edgecolors="black" if name == "observed" else "none",
            linewidths=max(np.sqrt(size) / 9, 0.25),
            rasterized=many,
        )
    if len(graph) <= _MOST_NAMED:
        for label, point in zip(graph.nodes, points, strict=True):
            offset = {"xytext": (0, np.sqrt(size) / 2 + 1), "textcoords": "offset points"}
            ax.annotate(literal(label, 16), point, ha="center", va="bottom", fontsize="x-small", **offset)
    for name, marker in _SHAPES.items():
        if name in counts:
            handle = swatch(DARK if name == "unreached" else GREY, marker, "black" if name == "observed" else "none")
            entries.append((handle, f"{name} ({counts[name]:,})"))
    legend(ax, entries, beside=True)
    if scale is not None:
        bar = ax.figure.colorbar(
            scale, cax=ax.inset_axes([1.04, 0.05, 0.03, 0.5]), extend="both" if len(graph) > 500 else None
        )
        if (attribute := encode(estimate.values, "number")).dtype.kind in "mM":
            ticks = np.linspace(scale.norm.vmin, scale.norm.vmax, 3)
            bar.set_ticks(ticks, labels=attribute.decode(ticks[:, None]).astype(str).str.partition(".")[0])
    ax.set_title(literal(estimate.names[0], 60))
    ax.set_aspect("equal", "datalim")
    ax.set_axis_off()
    return ax


def _given(positions: Any, graph: Graph) -> NDArray[np.float64]:
    """Read positions by node (a dict or a DataFrame) or by row (an array)."""
    if isinstance(positions, Mapping):
        positions = pd.DataFrame(list(positions.values()), label_index(positions))
    if isinstance(positions, pd.DataFrame):
        positions = positions.reindex(graph.nodes).to_numpy(float, na_value=np.nan)
    points = np.asarray(positions, float)
    if points.shape != (len(graph), 2):
        raise ValueError(f"positions has the shape {points.shape}; give x and y for each of {len(graph)} vertices.")
    if not (placed := np.isfinite(points).all(axis=1)).all():
        raise ValueError(f"positions has no point for {label_at(graph.nodes, placed.argmin())!r}; give it one.")
    return points


def _mean(values: pd.Series) -> Any:
    attribute = encode(values, "number")
    return attribute.decode(attribute.mean[None]).iloc[0]


def _summed(table: pd.DataFrame, kind: str | None) -> pd.DataFrame:
    """The heaviest neighbours, then the rest summed: by class, or by quantile with its mean value."""
    alone = _MOST_BARS - _MOST_SUMS - 1
    rest = table.iloc[alone:].reset_index(drop=True)
    values, weights = rest["value"], rest["weight"]
    if kind == "class":
        codes = pd.Series(values.factorize()[0])
        heaviest = weights.groupby(codes).sum().drop(-1, errors="ignore").nlargest(_MOST_SUMS).index
        groups = codes.map({code: rank for rank, code in enumerate(heaviest)})
    else:
        groups = np.ceil(values.rank(pct=True) * _MOST_SUMS)
    sums = []
    for group, part in rest.groupby(groups.to_numpy(float, na_value=np.nan), dropna=False):
        value = None if np.isnan(group) else part["value"].iloc[0] if kind == "class" else _mean(part["value"])
        status = "" if value is not None else "other classes" if part["value"].count() else "missing"
        sums.append((f"{len(part):,} more", value, part["weight"].sum(), status))
    summed = pd.DataFrame(sums, columns=["node", "value", "weight", "status"]).set_index("node")
    return pd.concat([table.iloc[:alone], summed.astype({"value": values.dtype})])


def _explanation(estimate: "Estimate", node: Hashable, ax: Any) -> Any:
    table = estimate.explain(node)
    shown = table if len(table) <= _MOST_BARS else _summed(table, estimate.kind)
    own = locate(estimate.values.index, [node])[0]
    value, status = estimate.values.iloc[own], estimate.status.iloc[own]
    # The colours are those of the network's plot.
    colours = _paint(pd.concat([shown["value"], estimate.values]), estimate.kind)[0][: len(shown)]

    ax = axes(ax, 6.4, 1.6 + 0.3 * max(len(shown), 2))
    places = np.arange(len(shown))
    bars = ax.barh(places, shown["weight"], 0.7, color=colours, edgecolor="white", linewidth=0)
    notes = []
    for bar, theirs, their_status in zip(bars, shown["value"], shown["status"], strict=True):
        note = "" if pd.isna(theirs) else literal(theirs, 24) + " "
        bar.set_hatch("" if their_status in ("observed", "") else "///")
        notes.append(note if their_status in ("observed", "") else f"{note}({their_status})")
    ax.bar_label(bars, notes, padding=4, fontsize="small")
    ax.set_yticks(places, [literal(label, 30) for label in shown.index])
    ax.set_ylim(max(len(shown), 1) - 0.4, -0.6)
    ax.set_xlim(0, 1.6 * shown["weight"].to_numpy().max(initial=0) or 1)
    lines = ["Weight of each neighbour" if len(table) else "No neighbours"]
    if len(shown) < len(table):
        lines = [f"Weight of the {len(table):,} neighbours, the lighter ones summed"]
    if blend := table.attrs.get("blend"):
        leading = sorted(blend.items(), key=lambda item: -item[1])[:3]
        lines.append("The blend relied on: " + ", ".join(f"{literal(name)} {share:.0%}" for name, share in leading))
    ax.set_xlabel("\n".join(lines))
    verdict = "" if pd.isna(value) else f" = {literal(value, 24)}"
    ax.set_title(f"{literal(node, 30)}: {literal(estimate.names[0], 24)}{verdict} ({status})")
    ax.spines[["top", "right"]].set_visible(False)
    return ax
