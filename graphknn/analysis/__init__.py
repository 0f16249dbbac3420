"""`smooth`, `impute`, `cross_validate`, `missing_curve`, `choose_k`, their results and plots."""

from graphknn.analysis.evaluation import Evaluation

__all__ = ["Evaluation"]
