"""Folds, scores, and out-of-fold estimates of any predictor passed in."""

from graphknn.masking.estimates import baseline, masked_support, out_of_fold
from graphknn.masking.folds import Fold, check_count, deal, generator, make_folds
from graphknn.masking.scores import Outcome, brier, summarize

__all__ = [
    "Fold",
    "Outcome",
    "baseline",
    "brier",
    "check_count",
    "deal",
    "generator",
    "make_folds",
    "masked_support",
    "out_of_fold",
    "summarize",
]
