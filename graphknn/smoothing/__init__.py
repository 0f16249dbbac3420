"""Attribute encoding, the one smoothing operator and vote, the named strategies and their solver."""

from graphknn.smoothing.attributes import Attribute, encode
from graphknn.smoothing.operator import Sources, divide_rows, neighbor_mean, neighbor_sums
from graphknn.smoothing.smoother import Guess, Scores, Smoother, Targets
from graphknn.smoothing.strategies import STRATEGIES, check_strategy
from graphknn.smoothing.voting import probabilities, vote

__all__ = [
    "STRATEGIES",
    "Attribute",
    "Guess",
    "Scores",
    "Smoother",
    "Sources",
    "Targets",
    "check_strategy",
    "divide_rows",
    "encode",
    "neighbor_mean",
    "neighbor_sums",
    "probabilities",
    "vote",
]
