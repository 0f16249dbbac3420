"""An evaluation's errors: by strategy, against the missing share, or against K."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from graphknn.analysis.plots.style import COLOURS, DARK, GREY, MARKERS, axes, legend, literal

if TYPE_CHECKING:
    from graphknn.analysis.evaluation import Evaluation


def plot_evaluation(evaluation: "Evaluation", *, ax: Any = None) -> Any:
    """Draw the errors, each with one standard error to either side, and return the axes."""
    scores = evaluation.scores.rename(columns={evaluation.measure: "loss"})[["loss", "stderr"]].fillna({"stderr": 0})
    label = "Error rate" if evaluation.kind == "class" else "RMSE"
    label += "" if evaluation.name is None else f" of {literal(evaluation.name)}"
    if scores.index.names == ["strategy"]:
        ax = axes(ax, 6.4, 1.2 + 0.35 * len(scores))
        _bars(ax, scores, evaluation.best, "{:.1%}".format if evaluation.kind == "class" else literal)
        ax.set_xlabel(label)
    else:
        ax = axes(ax, 7.2, 4)
        (_against_k if scores.index.names[-1] == "k" else _against_share)(ax, scores, evaluation.best)
        ax.set_ylabel(label)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _bars(ax: Any, scores: pd.DataFrame, best: Any, spell: Callable[[float], str]) -> None:
    colours = [GREY if name == "baseline" else COLOURS[0] if name == best else COLOURS[4] for name in scores.index]
    places = np.arange(len(scores))
    bars = ax.barh(places, scores["loss"], 0.7, xerr=scores["stderr"], color=colours, ecolor=DARK)
    notes = [spell(loss) + " (best)" * (name == best) for name, loss in scores["loss"].items()]
    ax.bar_label(bars, notes, padding=4, fontsize="small", zorder=3, bbox={"fc": "white", "ec": "none", "pad": 1})
    if "baseline" in scores.index:
        ax.axvline(scores["loss"]["baseline"], color=DARK, linestyle=":", linewidth=1)
    ax.set_yticks(places, [literal(name) for name in scores.index])
    ax.set_ylim(len(scores) - 0.4, -0.6)
    ax.set_xlim(0, 1.25 * (scores["loss"] + scores["stderr"]).max() or 1)


def _curve(ax: Any, scores: pd.DataFrame, colour: str, **style: Any) -> Any:
    scores = scores.sort_index()
    x, loss, spread = scores.index.to_numpy(float), scores["loss"].to_numpy(), scores["stderr"].to_numpy()
    ax.fill_between(x, loss - spread, loss + spread, color=colour, alpha=0.15, linewidth=0)
    return ax.plot(x, loss, color=colour, markersize=4, **style)[0]


def _against_share(ax: Any, scores: pd.DataFrame, best: Any) -> None:
    entries = []
    for number, (name, rows) in enumerate(scores.groupby(level=-1, sort=False)):
        colour, marker = COLOURS[number % len(COLOURS)], MARKERS[number % len(MARKERS)]
        if name == "baseline":
            line = _curve(ax, rows.droplevel(-1), DARK, linestyle=":", marker=".")
        else:
            style = {"linewidth": 2.5 if name == best else 1.4, "linestyle": "--" if number % 2 else "-"}
            line = _curve(ax, rows.droplevel(-1), colour, marker=marker, **style)  # dashes let equal curves show
        entries.append((line, literal(name) + " (best)" * (name == best)))
    ax.xaxis.set_major_formatter("{x:.0%}")
    ax.set_xlabel("Share of the known values hidden")
    legend(ax, entries, beside=True)


def _against_k(ax: Any, scores: pd.DataFrame, best: Any) -> None:
    curves = {None: scores}
    if scores.index.nlevels > 1:
        curves = {fraction: rows.droplevel(0) for fraction, rows in scores.groupby(level=0)}
    entries = []
    for number, (fraction, rows) in enumerate(curves.items()):
        colour, marker = COLOURS[number % len(COLOURS)], MARKERS[number % len(MARKERS)]
        line = _curve(ax, rows, colour, marker=marker, markevery=len(rows) // 25 + 1)
        ax.plot(rows["loss"].idxmin(), rows["loss"].min(), "o", markersize=10, fillstyle="none", color=colour)
        if fraction is not None:
            entries.append((line, f"{fraction:.0%} held out"))
    note = f"best K = {best}" + " overall" * (len(curves) > 1)
    entries.append((ax.axvline(best, color=DARK, linestyle=":", linewidth=1), note))
    ks = np.sort(scores.index.unique(-1))
    if len(ks) > 3 and np.median(ks) < ks[-1] / 4:  # the K were spaced by factors
        ax.set_xscale("log")
        ax.xaxis.get_major_locator().set_params(subs=(1, 2, 5))
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.tick_params(axis="x", which="minor", labelbottom=False)
    else:
        ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set_xlabel("K, the number of neighbours")
    legend(ax, entries, beside=len(curves) > 1)
