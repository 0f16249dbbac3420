"""Which vertices are masked together."""

from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphknn.graph import Graph, label_index, locate, object_array
from graphknn.graph.labels import require_unique
from graphknn.smoothing import Attribute


class Fold(NamedTuple):
    """Observed vertices that are masked together. Within one repeat, no vertex is scored twice."""

    repeat: int
    scored: NDArray
    hidden: NDArray  # `scored` itself, unless a splitter leaves more out of its training set


def generator(random_state: Any) -> np.random.Generator:
    """Return a generator for a seed, None, a Generator or a RandomState. None does not use the global state."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ValueError(f"random_state={random_state!r} is not a seed; use an integer of 0 or more.") from None


def check_count(value: Any, name: str, least: int = 1) -> int:
    """Return `value` if it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name}={value!r} is not allowed; use a whole number of {least} or more.")
    return int(value)


def _shuffled(attribute: Attribute, rng: np.random.Generator) -> NDArray:
    """Return the observed vertices in random order, with each class together."""
    rows = rng.permutation(np.flatnonzero(attribute.observed))
    if attribute.kind == "number":
        return rows
    # Classes go in the order that they were drawn in, so that their names do not matter.
    return rows[pd.factorize(attribute.data[rows])[0].argsort(kind="stable")]


def deal(attribute: Attribute, count: int, rng: np.random.Generator) -> list[NDArray]:
    """Deal the observed vertices into at most `count` folds, stratified for classes."""
    rows = _shuffled(attribute, rng)
    return [np.sort(rows[start::count]) for start in range(min(count, len(rows)))]


def hold_out(attribute: Attribute, fraction: float, rng: np.random.Generator) -> NDArray:
    """Draw a share of the observed vertices, stratified for classes: at least one, and never all."""
    rows = _shuffled(attribute, rng)
    count = min(max(round(fraction * len(rows)), 1), len(rows) - 1)
    return np.sort(rows[(np.arange(count) * len(rows) + rng.integers(len(rows))) // count])


def make_folds(
    cv: Any,
    attribute: Attribute,
    *,
    repeats: int = 1,
    random_state: Any = 0,
    nodes: pd.Index | None = None,
    graph: Graph | None = None,
) -> list[Fold]:
    """Read `cv`: a count, "loo", a fraction, "blocks", "like_missing", fold labels, a splitter or (train, test) pairs.

    `nodes` matches a Series of fold labels; "blocks" and "like_missing" need the `graph`. Schemes that draw nothing
    at random are not repeated.
    """
    if _are_pairs(cv):
        return _from_pairs(cv, attribute)
    check_count(repeats, "repeats")
    rng = generator(random_state)
    rows = np.flatnonzero(attribute.observed)
    if len(rows) < 2:
        raise ValueError(f"Masking needs at least 2 observed values, and there are {len(rows)}; supply more.")
    if len(rows) < len(getattr(cv, "test_fold", ())) == len(attribute):  # a PredefinedSplit that counts the gaps too
        cv = np.where(cv.test_fold < 0, np.nan, cv.test_fold)
    if isinstance(cv, str):
        if cv == "loo":
            return [Fold(0, row, row) for row in rows[:, None]]
        if cv not in ("blocks", "like_missing") or graph is None:
            schemes = "'loo'" if graph is None else "'loo', 'blocks', 'like_missing'"
            raise ValueError(f"cv={cv!r} is not known here; use {schemes}, a number of folds or a fraction.")
        from graphknn.masking import patches

        draw = patches.blocks if cv == "blocks" else patches.like_missing
        folds = list(
            _numbered([(held, held) for _ in range(repeats) for held in draw(graph, attribute, rng)], attribute)
        )
    elif isinstance(cv, Integral):
        count = check_count(cv, "cv", 2)
        folds = [Fold(repeat, held, held) for repeat in range(repeats) for held in deal(attribute, count, rng)]
    elif isinstance(cv, Real):
        if not 0 < float(cv) < 1:
            raise ValueError(f"cv={cv!r} is not a fraction to hold out; use one between 0 and 1, or a number of folds.")
        draws = [hold_out(attribute, float(cv), rng) for _ in range(repeats)]
        folds = [Fold(repeat, held, held) for repeat, held in enumerate(draws)]
    elif hasattr(cv, "split"):
        folds = list(_numbered(_split(cv, attribute, rows), attribute))
    else:
        labels = _fold_labels(cv, len(attribute), nodes if graph is None else graph.nodes)[rows]
        order = labels.argsort(kind="stable")[(labels < 0).sum() :]
        folds = [Fold(0, held, held) for held in np.split(rows[order], np.flatnonzero(np.diff(labels[order])) + 1)]
    folds = [fold for fold in folds if len(fold.scored)]
    if not folds or any(len(fold.hidden) == len(rows) for fold in folds):
        raise ValueError(f"A fold of cv masks {'all' if folds else 'none'} of the {len(rows)} values; use other folds.")
    return folds


def _split(splitter: Any, attribute: Attribute, rows: NDArray) -> list[tuple[NDArray, NDArray]]:
    """Return what a splitter scores, and what it hides, of the observed `rows`."""
    if isinstance(splitter, type):
        raise ValueError(f"cv={splitter.__name__} is a class; pass an instance, such as {splitter.__name__}().")
    truth = attribute.data[rows] if attribute.kind == "class" else attribute.data[rows, 0]
    try:
        splits = splitter.split(rows[:, None], truth)
        return [(np.sort(rows[test]), np.union1d(np.delete(rows, train), rows[test])) for train, test in splits]
    except (IndexError, ValueError) as error:
        raise ValueError(
            f"cv cannot split {len(rows)} values ({str(error).rstrip('.')}); "
            "use other folds. Groups or fixed folds go in as a Series of fold labels."
        ) from error


def _numbered(pairs: list[tuple[NDArray, NDArray]], attribute: Attribute) -> Iterator[Fold]:
    """Start a new repeat whenever a vertex comes up again."""
    repeat, latest = 0, np.full(len(attribute), -1)
    for scored, hidden in pairs:
        repeat += bool((latest[scored] == repeat).any())
        latest[scored] = repeat
        yield Fold(repeat, scored, hidden)


def _fold_labels(cv: Any, count: int, nodes: pd.Index | None) -> NDArray:
    """Number the folds; a vertex without a label gets −1, and is never masked."""
    if isinstance(cv, Mapping | pd.Series):
        keys, labels = (cv.index, cv) if isinstance(cv, pd.Series) else (cv.keys(), object_array(cv.values()))
        codes, keys = np.full(count, -1), label_index(keys)
        if nodes is None or not keys.equals(nodes):
            require_unique(keys, "cv")
        codes[locate(label_index(range(count)) if nodes is None else nodes, keys, "cv")] = pd.factorize(labels)[0]
        return codes
    if not isinstance(cv, list | tuple | np.ndarray | pd.Index | pd.Categorical) or np.shape(cv) != (count,):
        raise ValueError(
            f"cv={cv!r:.60} is not known; use a number of folds, a fraction, 'loo', a splitter or {count} fold labels."
        )
    return pd.factorize(pd.Series(cv))[0]


def _are_pairs(cv: Any) -> bool:
    """Whether `cv` lists (train, test) positions, as scikit-learn allows."""
    first = cv[0] if isinstance(cv, list | tuple) and len(cv) else None
    return isinstance(cv, Iterator) or (isinstance(first, list | tuple) and all(map(np.iterable, first)))


def _from_pairs(cv: Any, attribute: Attribute) -> list[Fold]:
    """Read (train, test) pairs, whose positions count every row, also those without a value."""
    splitter = SimpleNamespace(split=lambda *_: cv)
    folds = make_folds(splitter, Attribute(None, np.zeros((len(attribute), 1))))
    known = attribute.observed
    folds = [Fold(repeat, scored[known[scored]], hidden[known[hidden]]) for repeat, scored, hidden in folds]
    folds = [fold for fold in folds if len(fold.scored)]
    if not folds or any(len(fold.hidden) == known.sum() for fold in folds):
        raise ValueError(f"A fold of cv holds out {'all' if folds else 'none'} of the usable rows; use other folds.")
    return folds
