"""A Dask collection as blocks of encoded rows, read with the same columns everywhere."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from graphknn.distributed.tasks import Key, Tasks, empty_like, is_array, is_frame
from graphknn.masking import check_count
from graphknn.space import Columns
from graphknn.space.suiting import check_columns

FEW_BLOCKS, BLOCK_BYTES = 8, 2**25  # an array's chunks are joined until they are this few, or this large


class Rows(NamedTuple):
    """Some rows of X. Those that are searched among keep the order of X, which is what breaks ties."""

    ids: NDArray[np.int64]  # positions in X
    points: NDArray
    costs: NDArray  # of a gap in another row, for each column that has gaps

    def take(self, lines: NDArray) -> "Rows":
        return Rows(*(field.take(lines, axis=0) for field in self))

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        return Rows(*(np.concatenate(fields) for fields in zip(*parts, strict=True)))


class Blocks(NamedTuple):
    tables: list[Key]  # as the user has them
    points: list[Key]
    columns: Key


def width_of(X: Any) -> int:
    """Return the number of columns, or refuse what is not a Dask table."""
    if not (is_array(X) or is_frame(X)):
        raise TypeError(f"X is a {type(X).__name__}; pass a Dask array or DataFrame, or use knn_graph in memory.")
    width = 1 if X.ndim == 1 else len(X.columns) if is_frame(X) else X.shape[-1]
    if X.ndim not in (1, 2) or not width > 0:
        shape = X.shape if is_array(X) else ("any", width)
        raise ValueError(f"X has shape {shape}; pass a table of rows by a known number of columns, 1 or more.")
    return int(width)


def count_of(X: Any) -> int | None:
    """The number of rows, where it is known without computing."""
    return int(X.shape[0]) if is_array(X) and not np.isnan(X.shape[0]) else None


def read(tasks: Tasks, X: Any, blocks: int | None, metric: Any, scale: str | None) -> Blocks:
    """Encode X in `blocks` blocks, or in as many as it has."""
    width, count = width_of(X), count_of(X)
    if blocks is not None:
        blocks = check_count(blocks, "blocks")
        if is_frame(X):
            X = X.repartition(npartitions=blocks)
        elif count is not None and blocks > X.numblocks[0]:
            X = X.rechunk({0: -(-count // blocks)})
    elif count is not None:
        blocks = max(FEW_BLOCKS, -(-X.nbytes // BLOCK_BYTES))
    tables = tasks.adopt(X)
    if blocks is not None and blocks < len(tables):
        runs = np.array_split(np.arange(len(tables)), blocks)
        tables = [tasks.add(_stack, [tables[at] for at in run]) for run in runs]
    dtypes = [X.dtype] if is_array(X) or X.ndim == 1 else X.dtypes.tolist()
    plain = all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes)
    names = empty_like(X).columns if is_frame(X) and X.ndim == 2 else None
    seen = [] if plain else [tasks.add(_columns_of, table, block=at) for at, table in enumerate(tables)]
    columns = tasks.add(_common_columns, seen, width=width, names=names, metric=metric, scale=scale)
    dtype = Columns.fit(np.zeros(1, X.dtype))[1].dtype if plain and is_array(X) else np.dtype(float)
    points = [tasks.add(_encode, table, columns, block=at, dtype=dtype) for at, table in enumerate(tables)]
    return Blocks(tables, points, columns)


@contextmanager
def within(block: int) -> Iterator[None]:
    """Say which block an error's row number belongs to."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In block {block} of X: {error}") from error


def _dense(table: Any) -> Any:
    if sparse.issparse(table):
        raise TypeError("X has sparse blocks; make them dense, or pass the sparse matrix itself to knn_graph.")
    return table


def _stack(tables: list[NDArray]) -> NDArray:
    return (np.ma.concatenate if np.ma.isMaskedArray(_dense(tables[0])) else np.concatenate)(tables)


def _columns_of(table: Any, block: int) -> Columns | None:
    with within(block):
        return Columns.fit(table)[0] if len(table) else None


def _common_columns(seen: list[Columns | None], width: int, names: Any, metric: Any, scale: str | None) -> Columns:
    """Join what the blocks hold. Categories are only ever compared for equality, so their order plays no part."""
    parts = [part for part in seen if part is not None]
    columns = Columns(width, names)
    for at in sorted({at for part in parts for at in part.kinds}):
        kinds = sorted({part.kinds.get(at, "number") for part in parts} - {"empty"}) or ["empty"]
        if len(kinds) > 1:
            raise ValueError(
                f"Column {columns.name(at)!r} is a {kinds[0]} in one block of X and a {kinds[1]} in another; "
                "give it one type with astype."
            )
        if kinds != ["number"]:
            columns.kinds[at] = kinds[0]
        if levels := [part.levels[at].to_numpy() for part in parts if at in part.levels]:
            columns.levels[at] = pd.Index(pd.unique(np.concatenate(levels)), dtype=object, tupleize_cols=False)
    check_columns(columns, metric, scale)
    return columns


def _encode(table: Any, columns: Columns, block: int, dtype: np.dtype) -> NDArray:
    with within(block):
        return columns.encode(table) if len(_dense(table)) else np.empty((0, columns.width), dtype)
