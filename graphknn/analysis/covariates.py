"""Reading `covariates`, and keeping an attribute out of its own."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from graphknn.analysis.values import Column
from graphknn.smoothing import Attribute


def read_sparse(matrix: Any, count: int) -> csr_array:
    """Return a copy of a sparse matrix of covariates, which needs a row for each vertex."""
    if matrix.ndim != 2 or matrix.shape[0] != count:
        raise ValueError(f"covariates has shape {matrix.shape}; give it a row for each of {count} vertices.")
    return csr_array(matrix, copy=True)


def encode_covariate(column: Column, kind: str, count: int) -> Attribute:
    """Encode a covariate. Whole numbers need no kind here: they count as quantities."""
    column = column._replace(name="covariates") if column.name is None else column
    try:
        return column.encoded(kind, count)
    except ValueError:
        if kind != "auto":
            raise
        return column.encoded("number", count)


def apart_from(attribute: Attribute, covariates: list[tuple[Hashable, Any]]) -> list[Any]:
    """Return the covariates less the attribute itself: the column of its name, and any with its values and gaps."""
    own, kept = _as_numbers(attribute), []
    for name, covariate in covariates:
        if name is not None and name == attribute.name:
            continue
        table = covariate if issparse(covariate) else _as_numbers(covariate)
        if own is None or table is None:
            if issparse(covariate) or not _same_classes(attribute, covariate):
                kept.append(covariate)
        elif not (copies := _copies(table, own)).any():
            kept.append(covariate)
        elif not copies.all():
            rest = table[:, np.flatnonzero(~copies)]
            kept.append(rest if issparse(rest) else replace(covariate, data=rest))
    return kept


def _as_numbers(attribute: Attribute) -> NDArray | None:
    """Return the values as columns of floats, or None if they are classes that are no numbers."""
    if attribute.kind == "number":
        return attribute.data
    labels = np.asarray(attribute.classes)
    return np.append(labels, np.nan)[attribute.data, None] if labels.dtype.kind in "biuf" else None


def _same_classes(first: Attribute, second: Attribute) -> bool:
    if not first.kind == second.kind == "class" or not np.array_equal(first.observed, second.observed):
        return False
    one, other = (np.asarray(each.classes, object)[each.data[each.observed]] for each in (first, second))
    return one.tolist() == other.tolist()


def _copies(table: Any, own: NDArray) -> NDArray:
    """Mark the columns of a dense or sparse table that equal a column of `own`. One row rules out most."""
    copies = np.zeros(table.shape[1], bool)
    for column in own.T:
        row = int(np.nanargmax(np.abs(column)))
        if column[row] == 0:  # a constant, which tells nothing
            continue
        candidates = np.flatnonzero(_dense(table[[row]]) == column[row])
        part = table[:, candidates].tocsc() if issparse(table) else table[:, candidates]
        for at, candidate in enumerate(candidates):
            copies[candidate] |= np.array_equal(_dense(part[:, at : at + 1]), column, equal_nan=True)
    return copies


def _dense(part: Any) -> NDArray:
    return (part.toarray() if issparse(part) else part).ravel()
