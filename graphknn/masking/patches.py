"""Masks that follow the graph: connected patches, and imitations of the real gaps."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.graph import Graph
from graphknn.smoothing import Attribute
from graphknn.smoothing.poisson import components, undirected

MASKS = 10


def _links(graph: Graph) -> csr_array:
    return csr_array(undirected(graph).weights > 0).astype(float)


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
    wanted = max(wanted, count - np.count_nonzero(sizes[~large]))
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

    links = csr_array((links.data, links.indices.astype(np.int32), links.indptr.astype(np.int32)), shape=links.shape)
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
    """Draw ten masks that resemble the real gaps in degree, and in the share of neighbours that are missing too.

    A mask takes a tenth of the observed vertices. Seeds are drawn to match the gaps' degrees; the mask then grows
    along edges for as long as its vertices have fewer missing neighbours than the real gaps have, or are less often cut
    off from every observed neighbour.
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

    goal, masks = exposure(~observed, np.flatnonzero(~observed)), []
    for _ in range(MASKS):
        luck = rng.gumbel(size=len(graph))
        for reach in range(int(np.log2(size)) * 2 + 1):
            mask = _grown(links, odds, luck, size, max(1, int(size / 2 ** (reach / 2))))
            if (exposure(~observed | mask, np.flatnonzero(mask)) >= goal - 0.03).all():
                break
        masks.append(np.flatnonzero(mask))
    return masks


def _grown(links: csr_array, odds: NDArray, luck: NDArray, size: int, seeds: int) -> NDArray:
    """Draw `seeds` vertices by their odds, and add the vertices nearest to them until there are `size`."""
    from scipy.sparse.csgraph import dijkstra

    with np.errstate(divide="ignore"):
        keys = np.log(odds) + luck
    chosen = np.argsort(-keys)[:seeds]
    if seeds < size:
        lengths = csr_array((links.data, links.indices.astype(np.int32), links.indptr.astype(np.int32)), links.shape)
        hops = dijkstra(lengths, indices=chosen, min_only=True, unweighted=True)
        unlikely = np.exp(-np.exp(-luck)) < 1 - odds * odds.sum() / (odds**2).sum()  # thins out the rarer degrees
        chosen = np.lexsort((-keys, hops, unlikely, odds == 0))[:size]
    mask = np.zeros(len(odds), bool)
    mask[chosen] = True
    return mask
