"""Gaussian elimination of a walk's vertices, many at a time and without a subtraction.

To eliminate a vertex is to let the walk jump over it. A step that returns to its start is dropped, and the row is
divided by the sum of what is left, never by one minus that step. So tiny probabilities keep all their digits.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.graph import per_edge, per_row, row_numbers
from graphknn.runtime import require_memory

Method = Callable[[NDArray], NDArray | None]


class _Round(NamedTuple):
    gone: NDArray
    kept: NDArray
    entering: csr_array  # kept × gone
    leaving: csr_array  # gone × kept
    totals: NDArray


class Reduction:
    """The walk `steps`, `leak` that is left of a larger one, and the way back to that one's solution."""

    def __init__(self, steps: csr_array, leak: NDArray, balance: NDArray | None) -> None:
        self.steps, self.leak, self.balance = steps, leak, balance
        self.rounds: list[_Round] = []

    def prune(self) -> None:
        """Eliminate the vertices that add no edges: paths, trees and the like."""
        while len(self.leak) > 64 and self._eliminate(cheap=True):
            pass

    def exhaust(self) -> None:
        """Eliminate vertices until the rest is dense."""
        while len(self.leak) > 64 and self.steps.nnz < len(self.leak) ** 2 / 8:
            require_memory(200 * self.steps.nnz, "Solving for such uneven weights", "use a larger bandwidth")
            self._eliminate(cheap=False)

    def _eliminate(self, cheap: bool) -> bool:
        steps, count = self.steps, len(self.leak)
        outgoing, incoming = np.diff(steps.indptr).astype(float), np.bincount(steps.indices, minlength=count)
        growth = outgoing * incoming - outgoing - incoming
        chosen = growth <= (3 if cheap else np.quantile(growth, 0.5))
        rank = np.where(chosen, np.log2(growth.clip(0) + 1) + np.random.default_rng(0).random(count), np.inf)
        rows, columns = row_numbers(steps.indptr), steps.indices
        chosen[np.where(rank[rows] > rank[columns], rows, columns)] = False  # no two that are adjacent
        if cheap and chosen.sum() < count / 50:
            return False
        chosen[0] &= not chosen.all()
        gone, kept = np.flatnonzero(chosen), np.flatnonzero(~chosen)
        rest = steps[kept]
        entering, leaving = rest[:, gone], steps[gone][:, kept]
        steps = rest[:, kept] + entering @ leaving
        steps.data[row_numbers(steps.indptr) == steps.indices] = 0
        steps.eliminate_zeros()
        leak = self.leak[kept] + entering @ self.leak[gone]
        totals = per_row(np.add, steps.data, steps.indptr) + leak
        steps.data /= per_edge(totals, steps.indptr)
        self.steps, self.leak = steps, leak / totals
        self.balance = None if self.balance is None else self.balance[kept] * totals
        self.rounds.append(_Round(gone, kept, entering, leaving, totals))
        return True

    def around(self, core: Method) -> Method:
        """Turn a method for what is left into a method for the whole."""
        rounds = list(self.rounds)

        def solve(rhs: NDArray) -> NDArray | None:
            saved = []
            for gone, kept, entering, _, totals in rounds:
                saved.append(rhs[gone])
                rhs = (rhs[kept] + entering @ saved[-1]) / totals[:, None]
            solution = core(rhs)
            if solution is None:
                return None
            for gone, kept, _, leaving, _ in reversed(rounds):
                whole = np.empty((len(gone) + len(kept), rhs.shape[1]))
                whole[kept], whole[gone] = solution, saved.pop() + leaving @ solution
                solution = whole
            return solution

        return solve


def solve_exactly(steps: NDArray, leak: NDArray, rhs: NDArray) -> NDArray:
    """Solve a dense walk by halves. The diagonal of `steps` is ignored."""
    if len(leak) == 1:
        return rhs / leak[0]
    half = len(leak) // 2
    across, back = steps[:half, half:], steps[half:, :half]
    ends = np.column_stack([across, leak[:half], rhs[:half]])
    first = solve_exactly(steps[:half, :half], leak[:half] + across.sum(axis=1), ends)
    width, through = across.shape[1], back @ first
    second = solve_exactly(
        steps[half:, half:] + through[:, :width], leak[half:] + through[:, width], rhs[half:] + through[:, width + 1 :]
    )
    return np.concatenate([first[:, width + 1 :] + first[:, :width] @ second, second])
