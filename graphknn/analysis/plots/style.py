"""What all plots share: axes, colours that stay apart under colour blindness, and users' text kept as text."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphknn.graph.display import shorten

# Okabe and Ito's palette and, for eight or nine classes, Paul Tol's "muted".
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
MORE_COLOURS = ("#332288", "#CC6677", "#117733", "#DDCC77", "#88CCEE", "#882255", "#44AA99", "#999933", "#AA4499")
MARKERS = "os^DvPX*h"
GREY, DARK = "#BBBBBB", "#333333"


def pyplot() -> Any:
    """Import matplotlib, or say how to get it."""
    try:
        import matplotlib.pyplot as plt
    except ImportError:
        raise ImportError("Plots need matplotlib; run `pip install matplotlib`.") from None
    return plt


def axes(ax: Any, width: float, height: float) -> Any:
    """Return the user's axes, or those of a new figure of this size in inches."""
    return pyplot().subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax


def literal(value: Any, most: int = 40) -> str:
    """Return a value as a short label that matplotlib will not read as a formula."""
    return shorten(value, most).replace("$", r"\$")


def legend(ax: Any, entries: list[tuple[Any, str]], beside: bool = False, title: str | None = None) -> None:
    """Add a legend of (handle, label) pairs. Labels are set afterwards, or one that starts with "_" would vanish."""
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if beside else {}
    box = ax.legend([handle for handle, _ in entries], ["-"] * len(entries), frameon=False, title=title, **place)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set_text(label)


def swatch(colour: Any, marker: str = "o", rim: Any = "none") -> Any:
    """Return a marker for a legend."""
    return pyplot().Line2D([], [], linestyle="", marker=marker, markerfacecolor=colour, markeredgecolor=rim)


def class_colours(values: pd.Series) -> tuple[NDArray[np.intp], list[str], list[str]]:
    """Return each value's code (-1 for a gap), and each code's colour and label.

    Beyond nine classes no palette stays distinct, so the rarer ones share one code, in grey.
    """
    codes, classes = pd.factorize(values)
    counts = np.bincount(codes + 1, minlength=len(classes) + 1)[1:]
    kept = np.argsort(-counts, kind="stable")[: len(MORE_COLOURS)].tolist()
    kept.sort(key=lambda code: (len(str(classes[code])) * str(classes[code]).isdigit(), str(classes[code])))
    colours = list(COLOURS if len(kept) <= len(COLOURS) else MORE_COLOURS)[: len(kept)]
    labels = [literal(classes[code], 24) for code in kept]
    if rest := len(classes) - len(kept):
        colours.append(GREY)
        labels.append(f"{rest:,} others" if rest > 1 else literal(classes.delete(kept)[0], 24))
    recoded = np.append(np.full(len(classes), len(kept)), -1)
    recoded[kept] = np.arange(len(kept))
    return recoded[codes], colours, labels
