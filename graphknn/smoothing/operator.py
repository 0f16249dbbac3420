r"""The one smoothing operator, from sources to targets.

.. math:: \hat x_i = \frac{\sum_j w_{ij} s_j}{\sum_j w_{ij} m_j}

Source j carries a sum of values s and a mass m. One observed vertex has its value and 1; a missing vertex has 0 and 0;
a group of identical rows has their (weighted) sum and count. For classes the values are indicators, kept sparse.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.graph import Edges, per_edge, per_row, row_entries, row_numbers
from graphknn.smoothing.attributes import Attribute

_FEW = 2048  # below this many terms, making a scipy matrix takes longer than the arithmetic


class Sources:
    """What the sources carry: `sums`, sources × width, dense for numbers and CSR for classes, and `mass`."""

    def __init__(self, sums: Any, mass: NDArray) -> None:
        self.sums, self.mass = sums, mass

    @classmethod
    def of(cls, attribute: Attribute, group: NDArray | None = None, weight: NDArray | None = None) -> "Sources":
        """Make a source of each vertex, or of each group 0, 1, ... of vertices. `weight` weighs the vertices."""
        mass = attribute.observed * (1.0 if weight is None else weight)
        sums: Any
        if attribute.kind == "number":
            sums = np.where(attribute.observed[:, None], attribute.data, 0.0) * mass[:, None]
        else:
            counted = mass > 0
            indptr = np.concatenate([[0], counted.cumsum()])
            sums = csr_array((mass[counted], attribute.data[counted], indptr), shape=(len(mass), attribute.width))
        if group is None:
            return cls(sums, mass)
        members = csr_array((np.ones(len(group)), (group, np.arange(len(group)))))
        return cls(members @ sums, members @ mass)

    @cached_property
    def frequency(self) -> NDArray:
        """The overall mean; for classes, their frequencies."""
        return self.sums.sum(axis=0) / self.mass.sum()

    @cached_property
    def _sole(self) -> NDArray | None:
        """Each source's class, if no source holds two."""
        lengths = np.diff(self.sums.indptr)
        if lengths.max(initial=0) > 1:
            return None
        classes = np.zeros(len(lengths), np.intp)
        classes[lengths > 0] = self.sums.indices
        return classes

    def ballots(self, indices: NDArray) -> tuple[Any, NDArray, NDArray]:
        """List the classes in the sources `indices`: for each, the place in `indices`, the class and its mass."""
        if self._sole is not None:
            return slice(None), self._sole[indices], self.mass[indices]
        indptr, entries = row_entries(self.sums.indptr, indices)
        return row_numbers(indptr), self.sums.indices[entries], self.sums.data[entries]


def neighbor_sums(edges: Edges, sources: Sources) -> tuple[Any, NDArray]:
    """Return the operator's numerators, targets × width, and its denominators.

    The numerators of classes are a dense array where that is about as small as the edges, and a `csr_array` otherwise.
    """
    indptr, indices, weights, _ = edges
    targets, width = len(indptr) - 1, sources.sums.shape[1]
    if isinstance(sources.sums, np.ndarray):
        if len(indices) * width < _FEW:
            sums = per_row(np.add, weights[:, None] * sources.sums[indices], indptr)
            return sums, per_row(np.add, weights * sources.mass[indices], indptr)
    elif targets * width <= 2 * len(indices) + 16 * _FEW:
        places, classes, masses = sources.ballots(indices)
        if targets != 1:
            classes = classes + per_edge(np.arange(targets) * width, indptr)[places]
        sums = np.bincount(classes, weights[places] * masses, targets * width).astype(float, copy=False)
        sums = sums.reshape(targets, width)
        return sums, sums.sum(axis=1)
    matrix = edges.matrix(len(sources.mass))
    return matrix @ sources.sums, matrix @ sources.mass


def divide_rows(sums: Any, totals: NDArray) -> Any:
    """Divide each row by its total, in place. A row whose total is 0 stays 0."""
    divisors = np.where(totals > 0, totals, 1.0)
    if isinstance(sums, np.ndarray):
        sums /= divisors[:, None]
    else:
        sums.data /= per_edge(divisors, sums.indptr)
    return sums


def neighbor_mean(edges: Edges, sources: Sources) -> tuple[Any, NDArray]:
    """Return each target's weighted mean of its sources, and whether it had any. If not, its row is 0.

    Examples
    --------
    >>> from graphknn.smoothing import encode
    >>> edges = Edges(np.array([0, 3]), np.array([0, 1, 2]), np.array([1.0, 9.0, 3.0]))
    >>> neighbor_mean(edges, Sources.of(encode([2, None, 6], "number")))
    (array([[5.]]), array([ True]))
    """
    sums, totals = neighbor_sums(edges, sources)
    return divide_rows(sums, totals), totals > 0
