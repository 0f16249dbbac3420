"""One metric, fitted on all the blocks without bringing them together.

Counts, ranges and covariances add up block by block. What needs a column's whole distribution (a deviation, quartiles,
ranks, the cost of a gap) is fitted by the single-machine code on a few whole columns at a time.
"""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknn.distributed.rows import Blocks, Rows, within
from graphknn.distributed.tasks import Key, Tasks
from graphknn.graph.edges import pointers
from graphknn.search import Searcher
from graphknn.search.searcher import check_k
from graphknn.space import Columns, Metric, fit_metric
from graphknn.space.gaps import Gaps
from graphknn.space.mapped import Mahalanobis
from graphknn.space.minkowski import Minkowski
from graphknn.space.naming import metric_name
from graphknn.space.scaling import Scaling, fit_scaling

BY_COLUMN = ("zscore", "robust", "rank")


class Request(NamedTuple):
    """The user's options for the search."""

    k: int
    metric: str | Callable[..., float]
    p: float
    metric_params: dict | None
    scale: str | None
    ties: str
    recall: float | None
    random_state: int | None

    def fit(self, points: NDArray, categorical: NDArray | None = None, scaling: Scaling | None = None) -> Metric:
        return fit_metric(points, categorical, self.metric, self.p, self.metric_params, scaling or self.scale)

    def rehearse(self, width: int, count: int | None) -> Metric:
        """Refuse bad options at once, by fitting them on two made-up rows."""
        name = metric_name(self.metric)
        if name == "precomputed":
            raise ValueError("metric='precomputed' does not take a Dask collection; pass the rows, or X.compute().")
        if name == "seuclidean" and "V" not in (self.metric_params or {}):
            raise ValueError(
                "metric='seuclidean' needs metric_params={'V': variances} on a Dask collection; "
                "or use 'euclidean' with scale='zscore'."
            )
        points = np.eye(2, width)
        metric = self.fit(points)
        Searcher(points, metric=metric, recall=self.recall)
        check_k(self.k, count)
        return metric


class Survey(NamedTuple):
    """What is known of all the blocks together."""

    offsets: NDArray  # each block's first position, and the number of rows
    extremes: NDArray  # each column's least and greatest value
    gappy: NDArray  # whether each column has a gap
    sample: NDArray


class Space(NamedTuple):
    """The fitted metric, and the request that it serves."""

    metric: Any
    gappy: NDArray
    request: Request

    def searcher(self, rows: Rows, queries: Rows) -> Searcher:
        """A one-thread search among `rows`. Its distances are unfinished, as finishing can round two into one."""
        metric, request = copy.copy(self.metric), self.request
        metric.finish = _as_they_are
        if len(self.gappy):
            costs = zip(self.gappy.tolist(), queries.costs.T, strict=True)
            metric.gaps = Gaps({at: _lookup(queries.points[:, at], column) for at, column in costs})
        options = {"recall": request.recall, "random_state": request.random_state}
        return Searcher(rows.points, metric=metric, n_jobs=1, progress=False, **options)  # type: ignore[arg-type]


def _as_they_are(distances: NDArray, queries: NDArray) -> NDArray:
    return distances


def _lookup(values: NDArray, costs: NDArray) -> Any:
    distinct, first = np.unique(values.astype(np.float64), return_index=True)
    return lambda cells: costs[first[np.searchsorted(distinct, cells)]]


class Fitted(NamedTuple):
    rows: list[Key]
    survey: Key
    space: Key


def fit(tasks: Tasks, blocks: Blocks, request: Request, rehearsed: Metric, width: int, sample: int) -> Fitted:
    """Add the tasks that fit the metric, and that number the rows. The survey samples `sample` rows of a block."""
    points, count, scale = blocks.points, len(blocks.points), request.scale
    survey = tasks.add(_survey, tasks.each(_glance, points, size=sample), k=request.k)
    power = rehearsed.p if isinstance(rehearsed, Minkowski) else None
    scalings: Any = []
    returned: list[Any] = [[] for _ in points]
    if scale in BY_COLUMN or power is not None:
        groups = np.array_split(np.arange(width), min(width, count))
        sent = tasks.each(_by_column, points, survey, groups=groups, scale=scale)
        whole = [
            tasks.add(_fit_columns, pieces, blocks.columns, survey, group=group, scale=scale, power=power)
            for group, pieces in zip(groups, tasks.exchange(sent, len(groups)), strict=True)
        ]
        *returned, scalings = tasks.exchange(whole, count + 1)
    rows = [tasks.add(_number, points[at], returned[at], survey, block=at, scale=scale) for at in range(count)]
    if scale == "rank":
        points = [tasks.item(block, 1) for block in rows]
        survey = tasks.add(_survey, tasks.each(_glance, points, size=sample), k=request.k)
    given = request.metric_params or {}
    learned = isinstance(rehearsed, Mahalanobis) and given.get("M", given.get("VI")) is None
    triangles = tasks.each(_triangle, points, survey) if learned else []
    space = tasks.add(_fit_space, survey, blocks.columns, scalings, triangles, request=request)
    if power is None:  # only these metrics refuse some rows
        rows = [tasks.add(_checked, block, space, block=at) for at, block in enumerate(rows)]
    return Fitted(rows, survey, space)


def _extremes(points: NDArray) -> NDArray:
    return np.stack([np.fmin.reduce(points), np.fmax.reduce(points)])


def ranges(points: NDArray) -> tuple[NDArray, NDArray]:
    """Return the extremes and the gaps. NumPy reduces long rows much faster, so runs of rows are laid side by side."""
    width = points.shape[1]
    run = min(len(points), 1 + 1024 // width)
    whole = len(points) // run * run
    long, rest = points[:whole].reshape(-1, run * width), points[whole:]
    extremes = _extremes(np.vstack([_extremes(long).reshape(-1, width), rest]))
    return extremes, np.isnan(np.vstack([long.min(axis=0).reshape(-1, width), rest])).any(axis=0)


def _glance(points: NDArray, size: int) -> Survey | None:
    if not len(points):
        return None
    chosen = np.random.default_rng(0).choice(len(points), min(size, len(points)), replace=False)
    return Survey(np.array([0, len(points)]), *ranges(points), points[chosen])


def _survey(glances: list[Survey | None], k: int) -> Survey:
    counts = np.array([0 if glance is None else glance.offsets[1] for glance in glances])
    check_k(k, int(counts.sum()))
    seen = [glance for glance in glances if glance is not None]
    rate = min(len(glance.sample) / glance.offsets[1] for glance in seen)
    return Survey(
        pointers(counts),
        _extremes(np.vstack([glance.extremes for glance in seen])),
        np.any([glance.gappy for glance in seen], axis=0),
        np.vstack([glance.sample[: int(np.ceil(rate * glance.offsets[1]))] for glance in seen]),
    )


def _needed(group: NDArray, survey: Survey, scale: str | None) -> NDArray:
    return group if scale in BY_COLUMN else group[survey.gappy[group]]


def _by_column(points: NDArray, survey: Survey, groups: list[NDArray], scale: str | None) -> list[NDArray]:
    needed = (_needed(group, survey, scale) for group in groups)
    return [points.take(some, axis=1) if len(some) else np.empty((len(points), 0), points.dtype) for some in needed]


def _fit_columns(
    pieces: list[NDArray], columns: Columns, survey: Survey, group: NDArray, scale: str | None, power: float | None
) -> list[Any]:
    """Return each block's ranks, if any, and its costs of gaps; and last, these columns' scaling."""
    values, needed = np.concatenate(pieces), _needed(group, survey, scale)
    categorical, gappy = columns.categorical[needed], survey.gappy[needed]
    scaling = fit_scaling(values, categorical, scale if scale in BY_COLUMN else None)
    values = scaling.warp(values)
    costs = np.empty((len(values), 0))
    if power is not None and gappy.any():
        gaps = Gaps.fit(values[:, gappy], categorical[gappy], power)
        assert gaps is not None
        costs = gaps.costs(values[:, gappy])
    ranks = values if scale == "rank" else costs[:, :0]
    parts = zip(np.split(ranks, survey.offsets[1:-1]), np.split(costs, survey.offsets[1:-1]), strict=True)
    return [*((one.astype(np.float64), other.copy()) for one, other in parts), (scaling.factors, scaling.center)]


def _number(points: NDArray, returned: list[Any], survey: Survey, block: int, scale: str | None) -> Rows:
    if scale == "rank":
        points = np.hstack([ranks for ranks, _ in returned])
    costs = np.hstack([np.empty((len(points), 0)), *(costs for _, costs in returned)])
    return Rows(np.arange(*survey.offsets[block : block + 2]), points, costs)


def _middle(survey: Survey) -> NDArray[np.float64]:
    return np.sort(np.nan_to_num(survey.sample), axis=0)[len(survey.sample) // 2].astype(np.float64)


def _triangle(points: NDArray, survey: Survey) -> NDArray:
    """A triangle with the same sums and products as the rows, once a column of ones stands before them."""
    rows = np.column_stack([np.ones(len(points)), np.nan_to_num(points) - _middle(survey)])
    return _triangle_of(rows) if len(rows) else rows


def _triangle_of(rows: NDArray) -> NDArray:
    return np.asarray(np.linalg.qr(rows, mode="r"))


def _fit_space(survey: Survey, columns: Columns, scalings: list[Any], triangles: list[Any], request: Request) -> Space:
    """Fit the metric on a few rows that have the range and the gaps of X, or else its covariance."""
    scaling = None
    if request.scale in BY_COLUMN:
        factors, center = map(np.concatenate, zip(*scalings, strict=True))
        scaling = Scaling(factors, center)
    few = np.vstack([survey.sample[:: len(survey.sample) // 256 + 1], survey.extremes, survey.extremes[:1]])
    priced = isinstance(request.fit(np.eye(2, columns.width)), Minkowski)
    if priced and survey.gappy.any():
        few[-1, survey.gappy] = np.nan
    elif triangles:
        spread = _triangle_of(np.vstack(triangles))[1:, 1:]
        few = np.vstack([spread, -spread]) * np.sqrt(len(spread) / survey.offsets[-1])
    metric = request.fit(few if priced else np.nan_to_num(few), columns.categorical, scaling)
    if isinstance(metric, Minkowski):
        metric.gaps = None  # each row brings its own costs
    if isinstance(metric, Mahalanobis):
        metric.center = _middle(survey)
        metric.extent = np.linalg.norm(np.abs(survey.extremes - metric.center).max(axis=0) * metric.factors)
    return Space(metric, np.flatnonzero(survey.gappy & priced), request)


def _checked(rows: Rows, space: Space, block: int) -> Rows:
    if len(rows.ids):
        with within(block):
            space.metric.prepare(rows.points)
    return rows
