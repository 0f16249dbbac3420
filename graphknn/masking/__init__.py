"""Folds, scores, and out-of-fold estimates of any predictor passed in."""

from graphknn.masking.folds import Fold, check_count, deal, generator, make_folds
from graphknn.masking.scores import Outcome, brier, losses, summarize

__all__ = ["Fold", "Outcome", "brier", "check_count", "deal", "generator", "losses", "make_folds", "summarize"]
