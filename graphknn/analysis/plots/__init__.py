"""Plots of results, behind `Estimate.plot` and `Evaluation.plot`. matplotlib is imported when one is drawn."""

from graphknn.analysis.plots.errors import plot_evaluation
from graphknn.analysis.plots.estimates import plot_estimate

__all__ = ["plot_estimate", "plot_evaluation"]
