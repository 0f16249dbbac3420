"""Positions for the vertices of a network, in time linear in its edges.

Each component gets a disc whose area follows its size. Within it, distances to a few pivots give the overall shape
(Brandes and Pich 2006), and then edges pull while vertices repel. In a large component the repulsion is a convolution
on a grid.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

Points = NDArray[np.complex128]
_PIVOTS, _STEPS, _MOST_PAIRWISE, _MOST_RELAXED = 12, 200, 300, 30


def place(links: csr_array) -> Points:
    """Return a point x + iy for each vertex of a symmetric 0/1 matrix. The same matrix gives the same points."""
    links = csr_array((links.data, links.indices.astype(np.int32), links.indptr.astype(np.int32)), links.shape)
    components = connected_components(links, directed=False)[1]
    sizes = np.bincount(components)
    order = np.argsort(components, kind="stable")
    ranks = np.empty(len(order))
    ranks[order] = np.arange(len(order)) - (sizes.cumsum() - sizes)[components[order]]
    counts = sizes[components]
    points = np.sqrt((ranks + 0.5) / counts) * np.exp(2.4j * ranks) * (counts > 1)  # as the seeds of a sunflower
    largest = np.argsort(-sizes, kind="stable")
    for component in largest[:_MOST_RELAXED]:
        if sizes[component] > 2:
            members = np.flatnonzero(components == component)
            points[members] = _separated(_evened(_relaxed(links[members][:, members])))
    radii = np.sqrt(sizes)
    centres = np.empty(len(sizes), complex)
    centres[largest] = _shelved(2 * radii[largest] + 0.5)
    return centres[components] + radii[components] * points


def _shelved(widths: NDArray[np.float64]) -> Points:
    """Return the centres of squares, largest first, stacked in columns from left to right."""
    height = max(widths[0], 0.85 * np.sqrt((widths**2).sum()))
    ends = np.append(0, widths.cumsum())
    centres, first, left = np.empty(len(widths), complex), 0, 0.0
    while first < len(widths):
        stop = max(first + 1, int(np.searchsorted(ends, ends[first] + height, side="right")) - 1)
        middles = ends[first:stop] + widths[first:stop] / 2 - (ends[first] + ends[stop]) / 2
        centres[first:stop] = left + widths[first] / 2 - 1j * middles
        first, left = stop, left + widths[first]
    return centres


def _separated(points: Points) -> Points:
    """Nudge apart the points of the unit disc whose markers would cover one another."""
    least = 1.1 / np.sqrt(len(points))
    for _ in range(min(40, 300_000 // len(points))):
        plane = points.view(float).reshape(-1, 2)
        distances, nearest = (found[:, 1:] for found in KDTree(plane).query(plane, min(4, len(points))))
        pushes = (points[:, None] - points[nearest]) * np.maximum(least / (distances + 1e-12) - 1, 0)
        points = points + 0.4 * pushes.sum(axis=1)
    return points / abs(points).max()


def _evened(points: Points) -> Points:
    """Fit points into the unit disc, widening a thin shape, opening a crowded core and drawing in long tails."""
    points = points * np.exp(-0.5j * np.angle((points**2).sum()))  # the long axis lies flat
    points = _standard(
        points.real + 1j * points.imag * np.clip(0.7 * points.real.std() / (points.imag.std() + 1e-9), 1, 4)
    )
    radii = abs(points)
    even = np.sqrt((radii.argsort().argsort() + 0.5) / len(points))
    share = 0.8 * min(1, len(points) / 100) if radii.max() > 2.2 else 0.2
    return (share * even + (1 - share) * radii / radii.max()) * np.exp(1j * np.angle(points))


def _relaxed(links: csr_array) -> Points:
    count, degrees = links.shape[0], links.sum(axis=1)
    points = _rough_shape(links) + np.random.default_rng(0).normal(0, 0.02, 2 * count).view(complex)
    repulsion = _pairwise if count <= _MOST_PAIRWISE else _on_grid(64 if count < 2000 else 128)
    mass = (degrees + 1) / (degrees + 1).sum()
    velocity = np.zeros(count, complex)
    for step in range(_STEPS):
        summed = (links @ points.view(float).reshape(-1, 2)).view(complex).ravel()
        pull = (summed - degrees * points) / (degrees + 1)
        tension = -(pull * points.conj()).real @ mass  # twice this much repulsion keeps the drawing's size
        move = pull + 2 * tension * repulsion(points, mass)
        move /= np.maximum(abs(move) / (0.1 * (1 - step / _STEPS) ** 2 + 1e-3), 1)
        velocity = 0.7 * velocity + 0.5 * move
        points = _standard(points + velocity)
    return points


def _standard(points: Points) -> Points:
    return (points - points.mean()) / (points.std() or 1)


def _rough_shape(links: csr_array) -> Points:
    """Scale the distances to far-apart pivots into the plane."""
    hops, nearest = [], np.full(links.shape[0], np.inf)
    for _ in range(min(_PIVOTS, links.shape[0])):
        hops.append(dijkstra(links, indices=nearest.argmax(), unweighted=True))
        nearest = np.minimum(nearest, hops[-1])
    squares = np.array(hops).T ** 2
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    plane = squares @ np.linalg.eigh(squares.T @ squares)[1][:, -2:]
    return _standard(plane[:, 1] + 1j * plane[:, 0])


def _pairwise(points: Points, mass: NDArray[np.float64]) -> Points:
    apart = points[:, None] - points
    return (apart / (apart.real**2 + apart.imag**2 + 1e-4)) @ mass


def _on_grid(size: int) -> Callable[..., Points]:
    steps = fft.fftfreq(2 * size, 1 / (2 * size))
    apart = steps[:, None] + 1j * steps
    kernel = fft.fft2(apart / (abs(apart) ** 2 + 0.25)).astype(np.complex64)

    def repulsion(points: Points, mass: NDArray[np.float64]) -> Points:
        x, y = points.real - points.real.min(), points.imag - points.imag.min()
        cell = max(x.max(), y.max()) / (size - 1.01)
        (across, row), (along, column) = np.modf(x / cell), np.modf(y / cell)
        corners = (row * size + column).astype(np.intp) + np.array([[0], [1], [size], [size + 1]])
        shares = (np.array([1 - across, across])[:, None] * np.array([1 - along, along])).reshape(4, -1)
        density = np.bincount(corners.ravel(), (shares * mass).ravel(), size * size).reshape(size, size)
        field = fft.ifft2(fft.fft2(density.astype(np.float32), kernel.shape) * kernel)[:size, :size].ravel()
        return (field[corners] * shares).sum(axis=0) / cell

    return repulsion
