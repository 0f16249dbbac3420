"""Attribute encoding, the one smoothing operator and vote, the named strategies and their solver."""

from graphknn.smoothing.attributes import Attribute, encode
from graphknn.smoothing.operator import Sources, divide_rows, neighbor_mean, neighbor_sums
from graphknn.smoothing.voting import probabilities, vote

__all__ = ["Attribute", "Sources", "divide_rows", "encode", "neighbor_mean", "neighbor_sums", "probabilities", "vote"]
