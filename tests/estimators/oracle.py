"""Slow, obvious nearest neighbours that share no code with the package."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

WEIGHTS = ["uniform", "distance", "inverse_square", "gaussian", "exponential"]


def grids(rows, columns=2, values=(0, 1, 2, 3)):
    """Small tables full of ties and duplicates."""
    return arrays(float, (rows, columns), elements=st.sampled_from(values), fill=st.nothing())


def row_weights(distances, k, weights="uniform", bandwidth=None):
    """Return each row's weight in the mean, given its distance from the query."""
    last = np.sort(distances)[k - 1]
    tied = np.isclose(distances, last, rtol=1e-12, atol=0)
    nearer = (distances < last) & ~tied
    share = nearer + tied * (k - nearer.sum()) / tied.sum()
    if weights in ("distance", "inverse_square"):
        power = 1 if weights == "distance" else 2
        share = share * ((distances == 0) if (distances == 0).any() else distances**-power)
    elif weights != "uniform":
        ratio = distances / (bandwidth or last or 1)
        share = share * np.exp(-(ratio**2) / 2 if weights == "gaussian" else -ratio)
    return share / share.sum()


def predict(X, y, query, k, kind, weights="uniform", bandwidth=None):
    """Return the estimate, and for classes a dict of probabilities."""
    distances = np.sqrt(((X - query) ** 2).sum(axis=1))
    share = row_weights(distances, k, weights, bandwidth)
    if kind == "number":
        return share @ y, None
    votes = {label: share[y == label].sum() for label in set(y)}
    leaders = [label for label in votes if votes[label] > max(votes.values()) - 1e-12]
    return min(leaders, key=lambda label: (distances[y == label].min(), -(y == label).sum(), label)), votes
