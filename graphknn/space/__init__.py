"""Columns to vectors: encoding, scaling and metrics."""

from graphknn.space.columns import Columns, Points
from graphknn.space.metric import Metric
from graphknn.space.naming import fit_metric

__all__ = ["Columns", "Metric", "Points", "fit_metric"]
