"""The strategies as their definitions state them, in dense arithmetic, and small awkward inputs to try them on."""

import networkx as nx
import numpy as np
from hypothesis import strategies as st


def smoothed(W, Y, observed, strategy, alpha=0.9, classes=False):
    """Return every vertex's estimate from the rows of Y, NaN where it is unreached."""
    W = W * (1 - np.eye(len(W)))
    mean = Y[observed].mean(axis=0)
    usable, stand_in = observed.copy(), np.where(observed[:, None], Y, mean)
    if strategy == "mean":
        usable[:] = True
    elif strategy != "observed":
        for _ in W:
            usable |= W @ usable > 0
        alpha, centre = (alpha if strategy == "diffuse" else 1), (0 if classes else mean)
        free = usable & ~observed
        P = W[free] * usable / (W[free] @ usable)[:, None]
        solved = np.linalg.solve(np.eye(free.sum()) - alpha * P[:, free], P[:, observed] @ (Y[observed] - centre))
        stand_in[free] = centre + alpha * solved
    with np.errstate(invalid="ignore"):
        result = (W * usable) @ stand_in / (W @ usable)[:, None]
    return result / result.sum(axis=1, keepdims=True) if classes else result


def potentials(W, Y, observed):
    """Return Poisson learning's u, with −inf for the classes that a component lacks."""
    W = np.maximum(W, W.T) * (1 - np.eye(len(W)))
    u = np.full(Y.shape, -np.inf)
    for part in map(sorted, nx.connected_components(nx.from_numpy_array(W))):
        A, known = W[np.ix_(part, part)], observed[part]
        if known.any():
            shares, degrees = Y[part][known].mean(axis=0), A.sum(axis=1)
            v = np.linalg.pinv(np.diag(degrees) - A, 1e-12) @ ((Y[part] - shares) * known[:, None])
            u[part] = np.where(shares > 0, v - degrees @ v / (degrees.sum() or 1), -np.inf)
    return u


@st.composite
def problems(draw, least=1):
    """Draw a small weight matrix, class codes, and a mask with at least `least` observed vertices."""
    count = draw(st.integers(max(least, 1), 14))
    rng = np.random.default_rng(draw(st.integers(0, 2**20)))
    W = (rng.random((count, count)) < draw(st.sampled_from([0, 0.1, 0.2, 0.6]))).astype(float)
    if draw(st.booleans()):
        W *= rng.integers(1, 9, W.shape)
    if draw(st.booleans()):
        W = np.maximum(W, W.T)
    observed = rng.random(count) < draw(st.sampled_from([0.1, 0.5, 1]))
    observed[rng.permutation(count)[:least]] = True
    return W, rng.integers(0, draw(st.integers(1, 4)), count), observed


def planted(count=600, groups=3, inside=0.9, degree=8, seed=0):
    """Return a random graph in which a share `inside` of the edges stays within a group, and the groups."""
    rng = np.random.default_rng(seed)
    sources = rng.integers(count, size=count * degree // 2)
    shift = np.where(rng.random(len(sources)) < inside, 0, rng.integers(1, groups, len(sources)))
    targets = rng.integers(count // groups, size=len(sources)) * groups + (sources + shift) % groups
    G = nx.empty_graph(count)
    G.add_edges_from(zip(sources.tolist(), targets.tolist(), strict=True))
    return G, np.arange(count) % groups


def hide(values, share, seed=0):
    """Return the values as floats with a random share of them missing, and the mask of those."""
    hidden = np.random.default_rng(seed).random(len(values)) < share
    return np.where(hidden, np.nan, values), hidden
