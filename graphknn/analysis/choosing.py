"""The error of K nearest neighbours for every K, from one search."""

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from graphknn.analysis.evaluation import Evaluation
from graphknn.graph import check_weights
from graphknn.graph.weights import Weighting
from graphknn.learning.held_out import (
    DeepSearch,
    k_values,
    masked_guesses,
    outcomes,
    places,
    sources_of,
    table_folds,
)
from graphknn.learning.sweep import Grid, Overall, sweep
from graphknn.masking import Fold, check_count, generator
from graphknn.runtime import require_memory, thread_count
from graphknn.search import NeighborIndex
from graphknn.smoothing import Attribute, encode
from graphknn.space.columns import in_memory, row_labels

_UP_TO_50 = range(1, 51)


def choose_k(
    X: Any,
    y: Any,
    k: Any = _UP_TO_50,
    *,
    cv: Any = "loo",
    repeats: int = 1,
    validation: tuple[Any, Any] | None = None,
    kind: str = "auto",
    metric: Any = "euclidean",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    scale: str | None = None,
    weights: Weighting = "uniform",
    bandwidth: float | None = None,
    random_state: Any = 0,
    n_jobs: int | None = -1,
    progress: bool | str = "auto",
) -> Evaluation:
    """Cross-validate `KNNClassifier` or `KNNRegressor` for each K.

    A held-out row is predicted from its K nearest rows among those not held out, and rows tied at the K-th distance
    share the last places. The scale and the metric use no targets, and are fitted once, on all of X.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (n, d)
    y : array or Series of length n, or 2-D array of numbers
        By position. A row without a target is neither scored nor a neighbour.
    k : iterable of int, default=range(1, 51)
        The default is clipped to the data.
    cv : "loo", int, float, list of floats, fold labels, splitter or list of (train, test) rows, default="loo"
        Leave one out; a number of folds (stratified for classes); the fraction to hold out, or several; a label for
        each row; a scikit-learn splitter; or the positions that one would give.
    repeats : int, default=1
        How often random folds are drawn.
    validation : (X, y), optional
        Rows to score, in place of cross-validation.
    kind : {"auto", "number", "class"}
        Whole numbers other than 0 and 1 need it.
    metric, p, metric_params, scale, weights, bandwidth, n_jobs, progress
        As in `knn_graph`.
    random_state : int, Generator or None, default=0
        Draws the folds.

    Returns
    -------
    Evaluation
        With a row of `scores` for each K, and the `best` K.

    Examples
    --------
    >>> result = choose_k([0, 1, 2, 3, 4, 20, 21, 22, 23], list("aabaabbbb"), k=[1, 3])
    >>> result.scores["error"].round(2).to_dict()
    {1: 0.33, 3: 0.11}
    """
    check_weights(weights, bandwidth)
    check_count(repeats, "repeats")
    if validation is not None and not (isinstance(cv, str) and cv == "loo" and repeats == 1):
        raise ValueError(f"cv={cv!r:.60} and repeats={repeats} have no use beside a validation set; leave them out.")
    X, y = in_memory(X), _target(y)
    index = NeighborIndex(
        X, metric=metric, p=p, metric_params=metric_params, scale=scale, n_jobs=n_jobs, progress=progress
    )
    nodes, threads = _row_labels(X, y, len(index)), thread_count(n_jobs)

    def grid_for(candidates: int, scored: int) -> Grid:
        ks = k_values(k, candidates, clip=k is _UP_TO_50)
        size = scored * (40 * len(ks) + 60 * int(ks[-1]))
        require_memory(size, f"Scoring {scored:,} rows up to K = {ks[-1]:,}", "hold out fewer rows, or try fewer K")
        return Grid(ks, [weights], bandwidth)

    if validation is not None:
        return _validate(index, y, validation, kind, grid_for, threads)
    attribute = encode(y, kind, _name(y))
    points, rows = index.columns.encode(X), np.flatnonzero(attribute.observed)
    if isinstance(cv, str) and cv == "loo" and len(rows) > 1:
        grid = grid_for(len(rows) - 1, len(rows))
        guesses = masked_guesses(index.searcher, points, attribute, None, grid, threads=threads)
        return Evaluation(attribute, nodes, outcomes([Fold(0, rows, rows)], guesses, grid), ["k"])
    rng = generator(random_state)
    schemes = list(dict.fromkeys(cv)) if _are_fractions(cv) else [cv]
    plans = [table_folds(scheme, attribute, (X, y), rng, repeats) for scheme in schemes]
    folds = [fold for plan in plans for fold in plan]
    grid = grid_for(len(rows) - max(len(fold.hidden) for fold in folds), sum(len(fold.scored) for fold in folds))
    guesses = masked_guesses(index.searcher, points, attribute, folds, grid, threads=threads)
    if len(plans) == 1:
        return Evaluation(attribute, nodes, outcomes(folds, guesses, grid), ["k"])
    ends = np.cumsum([0, *(sum(len(fold.scored) for fold in plan) for plan in plans)])
    results = [outcomes(plan, guesses.take(np.arange(*ends[at : at + 2])), grid) for at, plan in enumerate(plans)]
    labelled = {(share, k): each for share, by_k in zip(schemes, results, strict=True) for k, each in by_k.items()}
    return Evaluation(attribute, nodes, labelled, ["fraction", "k"])


def _validate(index: NeighborIndex, y: Any, validation: Any, kind: str, grid_for: Any, threads: int) -> Evaluation:
    if not (isinstance(validation, tuple | list) and len(validation) == 2):
        raise ValueError(f"validation={validation!r:.60} is not a pair; pass validation=(X, y).")
    validation = in_memory(validation[0]), _target(validation[1])
    queries = index.columns.encode(validation[0])
    nodes = _row_labels(validation[0], validation[1], queries.shape[0])
    known, truth = _encode_together(y, validation[1], kind)
    rows = np.flatnonzero(truth.observed)
    if not len(rows):
        raise ValueError(f"All {len(truth)} targets of the validation set are missing; supply some.")
    grid, copies = grid_for(int(known.observed.sum()), len(rows)), index.searcher.copies
    search = DeepSearch(index.searcher, queries[rows], grid.ks[-1], [known.observed.mean()])
    lists = search.lists(np.arange(len(rows)), places(copies.group, known.observed, len(copies.first)), grid.ks[-1])
    overall = Overall.of(known, known.observed[None] * 1.0, np.zeros(len(rows), np.intp))
    guesses = sweep(lists, sources_of(known, copies), truth.take(rows), grid, overall, threads=threads)
    return Evaluation(truth, nodes, outcomes([Fold(0, rows, rows)], guesses, grid), ["k"])


def _encode_together(y: Any, other: Any, kind: str) -> tuple[Attribute, Attribute]:
    both: Any
    if getattr(y, "ndim", 1) == 2:
        both = np.concatenate([np.asarray(y), np.asarray(other)])
    elif hasattr(y, "dtype") and y.dtype == getattr(other, "dtype", None):
        both = pd.concat([pd.Series(y), pd.Series(other)])
    else:
        both = [*y, *other]
    attribute = encode(both, kind, _name(y))
    return attribute.take(slice(len(y))), attribute.take(slice(len(y), None))


def _are_fractions(cv: Any) -> bool:
    listed = isinstance(cv, list | tuple | np.ndarray) and len(cv) > 0
    return listed and all(isinstance(each, Real) and 0 < float(each) < 1 for each in cv)


def _target(y: Any) -> Any:
    """Return the targets in memory, and a table of one column as that column."""
    y = y.toarray() if sparse.issparse(y) else y.to_pandas() if hasattr(y, "to_pandas") else in_memory(y)
    if getattr(y, "shape", ())[1:] != (1,):
        return y
    return y.iloc[:, 0] if isinstance(y, pd.DataFrame) else y[:, 0]


def _name(y: Any) -> Hashable:
    return y.name if isinstance(y, pd.Series) else None


def _row_labels(X: Any, y: Any, count: int) -> pd.Index:
    if not hasattr(y, "__len__") or isinstance(y, str | dict) or len(y) != count:
        raise ValueError(f"y={y!r:.60} is not a target for each of the {count} rows of X; pass one of that length.")
    return row_labels(count, X, y)
