"""Thin scikit-learn faces: each builds the graph from its queries to its rows, and applies the smoothing operator."""

from graphknn.estimators.boundaries import plot_boundaries
from graphknn.estimators.imputer import KNNImputer
from graphknn.estimators.predictors import KNNClassifier, KNNRegressor
from graphknn.estimators.transformer import KNNGraphTransformer
from graphknn.estimators.tuned import KNNClassifierCV, KNNRegressorCV

__all__ = [
    "KNNClassifier",
    "KNNClassifierCV",
    "KNNGraphTransformer",
    "KNNImputer",
    "KNNRegressor",
    "KNNRegressorCV",
    "plot_boundaries",
]
