"""The one solver: x = P x + b, where P holds the steps of a random walk that ends sooner or later.

No single method suits every graph, so they are tried from the cheapest on:

1. A dense solve, for a few vertices.
2. Conjugate gradients (BiCGSTAB for directed graphs), given up as soon as the rate shows that the graph is thin.
3. Elimination of paths and trees; then, on the core, more iterations or a sparse LU, whichever looks cheaper.
4. Elimination without subtraction, for weights so uneven that the system is singular in floating point.

A small residual proves little when part of the graph hangs by a light edge. So each solve carries one more column,
the chance that the walk ends at all, whose answer is known to be 1. A method counts only if it finds that too. Where
the columns are all the ways for the walk to end, their sum serves.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array

from graphknn.graph import per_edge, per_row
from graphknn.runtime import one_blas_thread, require_memory, spans
from graphknn.smoothing.elimination import Method, Reduction, solve_exactly
from graphknn.smoothing.products import multiplier

TOLERANCE = 1e-8
_SLACK = 10 * TOLERANCE  # the error that a finished solution may have
_DENSE = 250  # vertices
_PATIENCE = 250  # iterations
_COLUMNS = 31  # solved together; more would fall out of the cache
_WIDEST = 12_000  # the bandwidth beyond which LU factors outgrow memory


class Walk:
    """A walk that goes from i to j with probability `steps[i, j]`, and ends at i with probability `leak[i]`.

    `balance` is given for undirected graphs: the degrees d for which d[i] * steps[i, j] is symmetric.
    """

    def __init__(self, steps: csr_array, leak: NDArray, balance: NDArray | None = None) -> None:
        self.steps, self.leak, self.balance = steps, leak, balance

    def methods(self, tolerance: float, check: slice) -> Iterator[Method]:
        """Yield ever more careful methods. The solution's columns `check` must add up to 1."""
        if len(self.leak) <= _DENSE:
            yield partial(_dense, self.steps)
        else:
            yield partial(_iterate, self.steps, self.balance, tolerance, check, _PATIENCE)
        core = Reduction(self.steps, self.leak, self.balance)
        if len(self.leak) > _DENSE:
            core.prune()
            width = _bandwidth(core.steps)
            patience = min(width**3 / (4 * core.steps.nnz + 1), 20_000)
            if patience > _PATIENCE:
                yield core.around(partial(_iterate, core.steps, core.balance, tolerance, check, patience))
            if width < _WIDEST:
                yield core.around(_factored(core.steps))
        core.exhaust()
        require_memory(40 * len(core.leak) ** 2, "Solving for such uneven weights", "use a larger bandwidth")
        yield core.around(partial(solve_exactly, core.steps.toarray(), core.leak))


class Solver:
    """Solves a walk's system for one block of right-hand sides after another, or raises.

    `whole` promises that each block's columns add up to the walk's `leak`.
    """

    def __init__(self, walk: Walk, tolerance: float = TOLERANCE, whole: bool = False) -> None:
        self.walk, self.whole, self._check = walk, whole, slice(None) if whole else slice(-1, None)
        self._methods = walk.methods(tolerance, self._check)
        self._method: Method | None = None

    def __call__(self, rhs: NDArray) -> NDArray:
        if not self.walk.steps.nnz:
            return rhs
        if self.whole:
            return self._solve(np.ascontiguousarray(rhs))
        solution = np.empty(rhs.shape)
        for part in spans(rhs.shape[1], max(_COLUMNS, 2**17 // len(rhs))):
            solution[:, part] = self._solve(np.column_stack([np.ascontiguousarray(rhs[:, part]), self.walk.leak]))[
                :, :-1
            ]
        return solution

    def _solve(self, rhs: NDArray) -> NDArray:
        with np.errstate(all="ignore"), one_blas_thread():
            while method := self._method or next(self._methods, None):
                solution = method(rhs)
                if solution is not None and np.isfinite(solution.sum()) and _error(solution[:, self._check]) <= _SLACK:
                    self._method = method
                    return solution
                self._method = None
        raise RuntimeError(
            f"The solver did not converge on {len(rhs):,} unknown vertices, as the edge weights are too uneven; "
            "use a larger bandwidth, or strategy='diffuse'."
        )


def _error(chances: NDArray) -> float:
    return np.abs(chances @ np.ones(chances.shape[1]) - 1).max()


def _dense(steps: csr_array, rhs: NDArray) -> NDArray | None:
    try:
        return np.linalg.solve(np.eye(len(rhs)) - steps.toarray(), rhs)
    except np.linalg.LinAlgError:
        return None


def _factored(steps: csr_array) -> Method:
    from scipy.sparse.linalg import splu

    matrix = (eye_array(steps.shape[0], format="csr") - steps).tocsc()
    try:
        return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve
    except RuntimeError:  # singular in floating point
        return lambda rhs: None


def _bandwidth(steps: csr_array) -> float:
    """Estimate how many vertices it takes to cut the graph in two, which sets the cost of LU factors."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    both = csr_array(steps + steps.T)
    rank = np.empty(both.shape[0])
    rank[reverse_cuthill_mckee(both, symmetric_mode=True)] = np.arange(len(rank))
    reach = rank - per_row(np.minimum, rank[both.indices], both.indptr, len(rank))
    return float(np.sqrt(np.mean(reach.clip(0) ** 2)))


def _iterate(
    steps: csr_array, balance: NDArray | None, tolerance: float, check: slice, patience: float, rhs: NDArray
) -> NDArray | None:
    """Iterate on all columns as one long vector. Give up when the rate says that `patience` steps will not do."""
    if balance is None:
        scale = np.ones((len(rhs), 1))
        states = _bicgstab(steps, np.ascontiguousarray(rhs))
    else:
        root = np.sqrt(balance / balance.max())
        data = steps.data * per_edge(root, steps.indptr) / root[steps.indices]
        scale = root[:, None]
        states = _conjugate_gradients(csr_array((data, steps.indices, steps.indptr), shape=steps.shape), rhs * scale)
    goal = tolerance**2 * np.vdot(scale, scale)
    lows = [np.inf]
    for count, (solution, residual, squares) in enumerate(states):
        near = squares <= goal and (np.abs(residual) <= tolerance * scale).all()
        if near and _error(solution[:, check] / scale) <= _SLACK / 2:
            return solution / scale
        lows.append(min(lows[-1], squares))
        if not 0 < squares < np.inf or count > patience:
            break
        if count >= patience / 6:
            rate = np.log(lows[count // 2] / lows[-1]) / (count / 2)
            if np.log(lows[-1] / goal) > rate * (2 * patience - count):
                break
    return None


def _conjugate_gradients(steps: csr_array, residual: NDArray) -> Iterator[tuple[NDArray, NDArray, float]]:
    from scipy.linalg.blas import daxpy

    residual = np.ascontiguousarray(residual)  # daxpy works in place, through flat views
    solution, direction = np.zeros_like(residual), residual.copy()
    squares, step = np.vdot(residual, residual), multiplier(steps, residual.shape[1])
    while True:
        yield solution, residual, squares
        image = step(direction)
        image -= direction
        length = -squares / np.vdot(direction, image)
        daxpy(direction.ravel(), solution.ravel(), a=length)
        daxpy(image.ravel(), residual.ravel(), a=length)
        before, squares = squares, np.vdot(residual, residual)
        direction *= squares / before
        direction += residual


def _bicgstab(steps: csr_array, rhs: NDArray) -> Iterator[tuple[NDArray, NDArray, float]]:
    solution, residual = np.zeros_like(rhs), rhs.copy()
    step = multiplier(steps, rhs.shape[1])
    shadow = np.random.default_rng(0).random(rhs.shape)  # the usual choice, the residual, breaks down on few labels
    direction, overlap = residual.copy(), np.vdot(shadow, residual)
    while True:
        image = direction - step(direction)
        length = overlap / np.vdot(shadow, image)
        solution += length * direction
        residual -= length * image
        yield solution, residual, np.vdot(residual, residual)
        second = residual - step(residual)
        damping = np.vdot(second, residual) / np.vdot(second, second)
        solution += damping * residual
        residual -= damping * second
        squares = np.vdot(residual, residual)
        if squares < _SLACK**2 * len(rhs):  # the running residual drifts from the true one
            true = rhs - solution + step(solution)
            if np.abs(true - residual).max() > TOLERANCE / 10:
                residual, direction, image, squares = true, 0 * direction, 0 * image, np.vdot(true, true)
        yield solution, residual, squares
        before, overlap = overlap, np.vdot(shadow, residual)
        direction -= damping * image
        direction *= overlap / before * length / damping
        direction += residual
