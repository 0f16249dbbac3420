"""`smooth`, `impute`, `cross_validate`, `missing_curve`, `choose_k`, their results and plots."""

from graphknn.analysis.choosing import choose_k
from graphknn.analysis.estimate import Estimate
from graphknn.analysis.evaluation import Evaluation
from graphknn.analysis.imputing import impute, smooth
from graphknn.analysis.validating import cross_validate, missing_curve

__all__ = ["Estimate", "Evaluation", "choose_k", "cross_validate", "impute", "missing_curve", "smooth"]
