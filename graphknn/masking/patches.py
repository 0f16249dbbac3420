"""Masks that follow the graph: connected patches, and imitations of the real gaps."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.graph import Graph
from graphknn.smoothing import Attribute
from graphknn.smoothing.connectivity import components, undirected

MASKS = 10


def _links(graph: Graph) -> csr_array:
    """Return the undirected graph without its weights, with the 32-bit indices that `csgraph` needs."""
    links = undirected(graph).weights > 0
    return csr_array((np.ones(links.nnz), links.indices.astype(np.int32), links.indptr.astype(np.int32)), links.shape)


def blocks(graph: Graph, attribute: Attribute, rng: np.random.Generator) -> list[NDArray]:
    """Cut the graph into ten patches with similar numbers of observed vertices.

    The patch with the most is halved, again and again, so that both halves stay connected. Components too small to
    make a patch of their own are then shared out whole.
    """
    links, observed = _links(graph), attribute.observed
    component = components(links)
    sizes = np.bincount(component, observed)
    count = min(MASKS, int(observed.sum()))
    large = sizes >= observed.sum() / count
    patches = [np.flatnonzero(component == label) for label in np.flatnonzero(large)]
    wanted = max(len(patches), int(count * sizes[large].sum() / sizes.sum() + 0.5))
    wanted = max(wanted, count - int(np.count_nonzero(sizes[~large])))
    while len(patches) < wanted:
        patch = patches.pop(int(np.argmax([observed[patch].sum() for patch in patches])))
        side = _halve(links[patch][:, patch], observed[patch], rng)
        patches += [patch[side], patch[~side]]
    fold = np.full(len(graph), -1)
    for number, patch in enumerate(patches):
        fold[patch] = number
    small = rng.permutation(np.flatnonzero(~large & (sizes > 0)))
    if len(small):
        room = np.maximum(sizes.sum() / count - np.bincount(fold[observed & (fold >= 0)], minlength=count), 0)
        ends = room.cumsum() * sizes[small].sum() / room.sum()
        home = np.full(len(sizes), -1)
        home[small] = np.searchsorted(ends, sizes[small].cumsum() - sizes[small] / 2).clip(max=count - 1)
        fold = np.where(fold < 0, home[component], fold)
    return [np.flatnonzero(observed & (fold == number)) for number in range(count)]


def _halve(links: csr_array, observed: NDArray, rng: np.random.Generator) -> NDArray:
    """Give each vertex to the nearer of two observed seeds. Of a few draws, keep the most even."""
    from scipy.sparse.csgraph import dijkstra

    best, least = observed, np.inf
    for _ in range(8):
        seeds = rng.choice(np.flatnonzero(observed), 2, replace=False)
        links.data = 1 + rng.random(links.nnz) / 2
        side = dijkstra(links, indices=seeds, min_only=True, return_predecessors=True)[2] == seeds[0]
        if (unevenness := abs(side[observed].mean() - 0.5)) < least:
            best, least = side, unevenness
        if least < 0.1:
            break
    return best


def like_missing(graph: Graph, attribute: Attribute, rng: np.random.Generator) -> list[NDArray]:
    """Draw ten masks that resemble the real gaps in degree, in missing neighbours, and in depth.

    A mask takes a tenth of the observed vertices. Seeds are drawn to match the gaps' degrees; the mask then grows
    along edges from ever fewer seeds, for as long as its vertices have fewer missing neighbours than the real gaps,
    are less often cut off from every observed neighbour, or lie nearer to an observed vertex. If one patch of that size
    is still too shallow, it takes up to half of the observed vertices.
    """
    links, observed = _links(graph), attribute.observed
    if observed.all():
        raise ValueError("cv='like_missing' imitates the gaps, and there are none; use cv=10 or cv='blocks'.")
    degrees = np.diff(links.indptr)
    band = np.ceil(4 * np.log2(degrees + 1.0)).astype(int)
    have, need = (np.bincount(band[rows], minlength=band.max() + 1) for rows in (observed, ~observed))
    filled = np.flatnonzero(have)  # gaps of a degree that no observed vertex has count toward the nearest
    need = np.bincount(filled[np.abs(np.arange(len(need))[:, None] - filled).argmin(axis=1)], need, len(need))
    odds = np.where(observed, (need / np.maximum(have, 1))[band], 0)
    size = int(max(1, min(observed.sum() // MASKS, odds.sum() ** 2 / (odds**2).sum() // 2)))

    def exposure(gaps: NDArray, rows: NDArray) -> NDArray:
        """The mean share of neighbours that are missing, and the share of vertices that have lost them all."""
        shares = links[rows] @ gaps.astype(float) / np.maximum(degrees[rows], 1)
        return np.array([shares.mean(), (shares == 1).mean()])

    def depth(gaps: NDArray, rows: NDArray) -> float:
        """The mean number of steps to an observed vertex, where there is a path."""
        hops = _hops(links, np.flatnonzero(~gaps))[rows]
        return hops[hops < np.inf].sum() / max(np.count_nonzero(hops < np.inf), 1)

    goal, deep = exposure(~observed, np.flatnonzero(~observed)) - 0.03, 0.9 * depth(~observed, ~observed)
    shapes = [(size, int(size / 2 ** (step / 2))) for step in range(int(2 * np.log2(size)) + 1)]
    most = min(observed.sum() // 2, (~observed).sum())
    shapes += [(int(size * 2 ** (step / 2)), 1) for step in range(1, int(2 * np.log2(max(most / size, 1))) + 1)]
    masks, step = [], 0
    for _ in range(MASKS):
        luck, first = rng.gumbel(size=len(graph)), max(step - 2, 0)
        for step in range(first, len(shapes)):
            count, seeds = shapes[step]
            mask = _grown(links, odds, luck, count, max(seeds, 1))
            gaps, rows = ~observed | mask, np.flatnonzero(mask)
            if (seeds <= 1 or (exposure(gaps, rows) >= goal).all()) and (deep <= 1 or depth(gaps, rows) >= deep):
                break
        masks.append(rows)
    return masks


def _hops(links: csr_array, starts: NDArray) -> NDArray:
    from scipy.sparse.csgraph import dijkstra

    return dijkstra(links, indices=starts, min_only=True)


def _grown(links: csr_array, odds: NDArray, luck: NDArray, size: int, seeds: int) -> NDArray:
    """Draw `seeds` vertices by their odds, and add the vertices nearest to them until there are `size`."""
    with np.errstate(divide="ignore"):
        keys = np.log(odds) + luck
    chosen = np.argsort(-keys)[:seeds]
    if seeds < size:
        hops = _hops(links, chosen)
        unlikely = np.exp(-np.exp(-luck)) < 1 - odds * odds.sum() / (odds**2).sum()  # thins out the rarer degrees
        chosen = np.lexsort((-keys, hops, unlikely, odds == 0))[: min(size, np.count_nonzero(odds))]
    mask = np.zeros(len(odds), bool)
    mask[chosen] = True
    return mask
