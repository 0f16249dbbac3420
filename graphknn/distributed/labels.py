"""Labels that are spread over the workers: which partition owns one, and the labels at given positions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphknn.distributed.fitting import Survey
from graphknn.distributed.found import Neighbors
from graphknn.distributed.tasks import Key, Tasks, places
from graphknn.graph import label_at, object_array


def by_owner(labels: pd.Index, count: int, numeric: bool) -> list[NDArray]:
    """For each of `count` owners, the positions of its labels. Equal labels meet, whatever their dtype.

    Labels that are not all `numeric` go by their text, so that 7 meets "7" too, and an error can say so.
    """
    if numeric:
        hashes = pd.util.hash_array(labels.to_numpy(np.float64, na_value=np.nan) + 0.0)
    else:
        codes, distinct = labels.factorize(use_na_sentinel=False)
        hashes = pd.util.hash_array(object_array([str(label) for label in distinct]), categorize=False)[codes]
    return places((hashes % np.uint64(count)).astype(np.intp), count)


def joined(parts: Sequence[pd.Index]) -> pd.Index:
    """Append labels. An empty part has no say in their dtype."""
    first, *rest = [part for part in parts if len(part)] or parts[:1]
    return first.append(rest) if rest else first


def require_distinct(labels: pd.Index, numbering: str) -> None:
    if labels.has_duplicates:
        raise ValueError(
            f"The index label {label_at(labels, labels.duplicated().argmax())!r} occurs more than once, and labels "
            f"become nodes; use X.set_index(a column of unique labels), or {numbering} to number the rows."
        )


def index_of(table: Any) -> pd.Index:
    return table.index


def look_up(tasks: Tasks, tables: list[Key], neighbors: list[Key], survey: Key, numeric: bool) -> list[Key]:
    """Add the tasks that give each of `neighbors` the positions it mentions and their labels; None if those agree."""
    labels, count = tasks.each(index_of, tables), len(tables)
    plain = tasks.add(_are_positions, tasks.each(_counts_from, labels), survey)
    dealt = tasks.exchange(tasks.each(_deal_labels, labels, plain, count=count, numeric=numeric), count)
    plain = tasks.add(_once_checked, plain, tasks.each(_check_labels, dealt))
    asked = tasks.exchange(tasks.each(_ask_labels, neighbors, survey, plain), count)
    told = [tasks.add(_tell_labels, labels[at], asked[at], survey, block=at) for at in range(count)]
    return tasks.each(_collect_labels, tasks.exchange(told, len(neighbors)))


def _counts_from(labels: pd.Index) -> int | None:
    """The first label, if the others count up from it."""
    whole = len(labels) and isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "iu"
    return (
        int(labels[0]) if whole and labels.equals(pd.RangeIndex(int(labels[0]), int(labels[0]) + len(labels))) else None
    )


def _are_positions(starts: list[int | None], survey: Survey) -> bool:
    return all(
        start == survey.offsets[at] or survey.offsets[at] == survey.offsets[at + 1] for at, start in enumerate(starts)
    )


def _deal_labels(labels: pd.Index, plain: bool, count: int, numeric: bool) -> list[pd.Index]:
    return [labels[lines] for lines in by_owner(labels[:0] if plain else labels, count, numeric)]


def _check_labels(pieces: list[pd.Index]) -> None:
    require_distinct(joined(pieces), "ignore_index=True")


def _once_checked(plain: bool, checks: list[None]) -> bool:
    return plain


def _ask_labels(neighbors: Neighbors, survey: Survey, plain: bool) -> list[NDArray | None]:
    if plain:
        return [None] * (len(survey.offsets) - 1)
    ids = np.sort(pd.unique(np.concatenate([neighbors.ids, neighbors.found.targets])))
    return list(np.split(ids, np.searchsorted(ids, survey.offsets[1:-1])))


def _tell_labels(labels: pd.Index, asked: list[NDArray | None], survey: Survey, block: int) -> list[Any]:
    return [None if ids is None else (ids, labels[ids - survey.offsets[block]]) for ids in asked]


def _collect_labels(told: list[Any]) -> tuple[NDArray, pd.Index] | None:
    return None if told[0] is None else (np.concatenate([ids for ids, _ in told]), joined([part for _, part in told]))
