"""Tables as people have them, turned into one array of numbers with a column for each of theirs."""

import re
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Number
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from graphknn.runtime import spans

Points = Any  # a C-contiguous 2-D ndarray, or a canonical csr_array

_KEPT = (np.dtype(np.float64), np.dtype(np.float32), np.dtype(np.uint8))
_INFERRED = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "integer-na", "decimal", "boolean"], "number"),
    **dict.fromkeys(["datetime64", "datetime", "date", "period"], "date"),
    **dict.fromkeys(["timedelta64", "timedelta"], "duration"),
    "complex": "complex",
    "mixed": "mixed",
    "mixed-integer": "mixed",
}
_BY_DTYPE = {**dict.fromkeys("fiub", "number"), "M": "date", "m": "duration", "c": "complex"}
_NUMBER = re.compile(r"\s*[-+]?(\d[\d,]*\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$")
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:|$)")
_FEW_LEVELS = 20  # up to which equality says about as much as a difference would
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(frozen=True, eq=False)
class Columns:
    """What the reference table's columns are, so that queries are read the same way.

    Numbers and booleans stay numbers, dates and durations become seconds, categories become codes in sorted order
    (-1 if unseen), and a gap is NaN.

    Attributes
    ----------
    width : int
    names : pandas.Index or None
    kinds : dict
        By position, the columns that are not numbers: "category", "date", "duration", or "empty" (all gaps).
    levels : dict
        By position, the categories that the codes stand for.
    is_sparse : bool
        Whether the points, of the reference and of every query, are a sparse array.

    Examples
    --------
    >>> columns, points = Columns.fit(pd.DataFrame({"size": [20, None], "colour": ["red", "blue"]}))
    >>> points
    array([[20.,  1.],
           [nan,  0.]])
    >>> columns.encode(pd.DataFrame({"colour": ["green"], "size": [5]}))
    array([[ 5., -1.]])
    """

    width: int
    names: pd.Index | None = None
    kinds: dict[int, str] = field(default_factory=dict)
    levels: dict[int, pd.Index] = field(default_factory=dict)
    is_sparse: bool = False

    @classmethod
    def fit(cls, X: Any) -> tuple[Self, Points]:
        """Read the reference table. Return its columns and its points."""
        table, names = as_table(X)
        kinds, levels = {}, {}
        if isinstance(table, pd.DataFrame):
            if table.columns.has_duplicates:
                raise _repeated(table.columns)
            for at in np.flatnonzero([not _is_plain(dtype) for dtype in table.dtypes]).tolist():
                column = table.iloc[:, at]
                if (kind := _kind(column)) != "number":
                    kinds[at] = kind
                if kind == "category":
                    levels[at] = _levels(column)
                    _warn_of_quantities(column, levels[at])
            for at in np.flatnonzero(table.iloc[0].isna()).tolist():
                if table.iloc[:, at].isna().all():
                    kinds[at] = "empty"
                    levels.pop(at, None)
        columns = cls(table.shape[1], names, kinds, levels, sparse.issparse(table))
        return columns, columns._points(table)

    @cached_property
    def categorical(self) -> NDArray[np.bool_]:
        """Which columns hold the codes of categories."""
        return self._flags("category")

    @cached_property
    def dates(self) -> NDArray[np.bool_]:
        """Which columns hold dates or durations, in seconds."""
        return self._flags("date", "duration")

    def name(self, at: int) -> Hashable:
        """Return what the user calls a column: its name, or else its position."""
        return int(at) if self.names is None else self._labels[at]

    @cached_property
    def _labels(self) -> list[Hashable]:
        return [] if self.names is None else self.names.tolist()

    def encode(self, Q: Any) -> Points:
        """Read query rows: by name if both tables have names, and otherwise by position."""
        ready = type(Q) is np.ndarray and Q.shape[1:] == (self.width,) and Q.dtype in _KEPT and len(Q)
        return self._points(Q if ready else self.align(Q))

    def align(self, Q: Any) -> Any:
        """Return the query's own cells as a table with the reference's columns, in the reference's order."""
        if isinstance(Q, pd.Series) and self.names is not None and self.width > 1 and self.names.isin(Q.index).all():
            Q = pd.DataFrame([Q.tolist()], columns=Q.index, index=[Q.name])  # one row of a frame
        table, names = as_table(Q)
        if names is not None and self.names is not None and not names.equals(self.names):
            if len(absent := self.names[~self.names.isin(names)]):
                raise ValueError(f"The query has no column {absent.tolist()[0]!r}; add it, with gaps if it is unknown.")
            table = table[self.names]
            if table.shape[1] > self.width:
                raise _repeated(table.columns)
        if table.shape[1] != self.width:
            raise ValueError(
                f"X has {table.shape[1]} features, but graphknn is expecting {self.width} features as input. "
                "Reshape your data to have a row for each query, with the columns of the reference."
            )
        return table

    def _flags(self, *kinds: str) -> NDArray[np.bool_]:
        flags = np.zeros(self.width, dtype=bool)
        flags[[at for at, kind in self.kinds.items() if kind in kinds]] = True
        return flags

    def _points(self, table: Any) -> Points:
        if not (self.is_sparse or isinstance(table, np.ndarray | pd.DataFrame)):
            table = table.toarray()
        if isinstance(table, np.ndarray) and self.kinds:
            table = pd.DataFrame(table, columns=self.names)
        if isinstance(table, pd.DataFrame):
            table = self._frame_points(table)
        if self.is_sparse:
            return self._sparse_points(table)
        points = np.ascontiguousarray(table, dtype=None if table.dtype in _KEPT else np.float64)
        if points.dtype.kind == "f":
            for rows in spans(len(points), 2**17 / self.width):
                if (bad := np.isinf(points[rows])).any():
                    row, at = np.argwhere(bad)[0]
                    raise ValueError(
                        f"Row {rows.start + row} of column {self.name(at)!r} is {points[rows][row, at]}, which has "
                        "no distance; replace it by a finite number, or by NaN if it is unknown."
                    )
        return points

    def _sparse_points(self, table: Any) -> sparse.csr_array:
        points = sparse.csr_array(table.astype(np.float64, copy=False))
        if not points.has_canonical_format:  # stored zeros stay: in a precomputed matrix they are distances
            points = points.copy()
            points.sum_duplicates()
        if not (finite := np.isfinite(points.data)).all():
            at = finite.argmin()
            raise ValueError(
                f"Row {np.searchsorted(points.indptr, at, side='right') - 1} of column {points.indices[at]} is "
                f"{'NaN' if np.isnan(points.data[at]) else points.data[at]}; a sparse matrix must be finite, so "
                "replace it, or pass dense arrays, which may have gaps."
            )
        return points

    def _frame_points(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        if not self.kinds and all(map(_is_plain, set(frame.dtypes.tolist()))):
            return frame.to_numpy(dtype=np.float64)
        points = np.empty(frame.shape)
        for at, (_, column) in enumerate(frame.items()):
            points[:, at] = self._column_points(at, column)
        return points

    def _column_points(self, at: int, column: pd.Series) -> Any:
        kind = self.kinds.get(at, "number")
        if kind == "number" and _is_plain(column.dtype):
            return column.to_numpy()
        if kind == "category":
            return _codes(column, self.levels[at])
        if kind == "empty" or (gaps := column.isna().to_numpy()).all():
            return np.nan
        present = column[~gaps] if gaps.any() else column
        if isinstance(present.dtype, pd.CategoricalDtype):
            present = present.astype(present.dtype.categories.dtype)
        if _kind(present) != kind:
            raise ValueError(
                f"Column {self.name(at)!r} holds {kind}s in the reference, but {present.tolist()[0]!r} in the query; "
                "convert it, so that both have the same type."
            )
        values = np.full(len(column), np.nan)
        values[~gaps] = present.to_numpy(dtype=np.float64) if kind == "number" else _seconds(present, kind)
        return values


def is_lazy(X: Any) -> bool:
    """Whether X is a Dask collection."""
    return hasattr(type(X), "__dask_graph__")


def in_memory(X: Any) -> Any:
    """Compute a Dask collection, which keeps its names and dtypes; return anything else as it is."""
    return X.compute() if is_lazy(X) else X


def row_labels(count: int, *tables: Any) -> pd.Index:
    """Return the index of the first table that has one, or else the rows' positions."""
    indexed = (each for each in tables if isinstance(each, pd.DataFrame | pd.Series) and len(each) == count)
    return next((each.index for each in indexed), pd.RangeIndex(count))


def as_table(X: Any) -> tuple[Any, pd.Index | None]:
    """Return a 2-D array of real numbers, a sparse matrix or a DataFrame, and the names that its columns were given."""
    X = in_memory(X)
    if isinstance(X, Mapping) and not sparse.issparse(X):
        X = pd.DataFrame(X if any(map(pd.api.types.is_list_like, X.values())) else [X])  # columns, or one row
    elif isinstance(X, list | tuple) and X and _names_its_cells(X[0]):
        X = pd.DataFrame(list(X))
    elif hasattr(X, "to_pandas"):  # Arrow and Polars
        X = X.to_pandas()
    names = X.columns if isinstance(X, pd.DataFrame) else None
    if isinstance(X, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        X = pd.Series(X).to_frame()
    elif names is None and not sparse.issparse(X):
        X = _as_array(X)
        if X.dtype.names:
            return as_table(pd.DataFrame(X))
    if X.ndim == 1:
        X = X.reshape(-1, 1)
    if X.ndim != 2:
        raise ValueError(f"X has shape {X.shape}; pass a table with two dimensions, rows by columns.")
    if 0 in X.shape:
        what = "feature(s)" if X.shape[0] else "sample(s)"
        raise ValueError(f"X has 0 {what} (shape={X.shape}) while a minimum of 1 is required; it is empty.")
    if not isinstance(X, pd.DataFrame):
        if X.dtype.kind == "c":
            raise _complex("X")
        if X.dtype.kind not in "fiub":
            X = pd.DataFrame(X, dtype=object if X.dtype.kind in "OUST" else None)
    return X, names


def _names_its_cells(row: Any) -> bool:
    if isinstance(row, tuple) and hasattr(row, "_fields"):  # `itertuples` replaces awkward names by _1, _2, ...
        return not any(name.startswith("_") for name in row._fields)
    return isinstance(row, Mapping | pd.Series)


def _as_array(X: Any) -> NDArray:
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.nan, X.data if X.dtype.kind in "fiub" else X.data.astype(object))
    if isinstance(X, np.ndarray):
        return np.asarray(X)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError("The rows of X differ in length; give each a cell per column, NaN if unknown.") from error
    return np.asarray(X, dtype=object) if array.dtype.kind in "US" else array  # numbers beside text stay numbers


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def _kind(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype):
        return "category"
    kind = _BY_DTYPE.get(column.dtype.kind)
    if kind is None:
        cells = column.dropna().to_numpy(dtype=object)
        kind = _INFERRED.get(pd.api.types.infer_dtype(cells), "category")
        if kind == "mixed":
            kind = _mixed_kind(column.name, cells)
        if "dictionary" in str(column.dtype):  # Arrow's categorical
            kind = "category"
    if kind == "complex":
        raise _complex(f"column {column.name!r}")
    return kind


def _mixed_kind(name: Hashable, cells: NDArray) -> str:
    examples = {type(cell): cell for cell in cells[::-1]}.values()
    for cell in examples:
        if not isinstance(cell, Hashable):
            raise TypeError(
                f"Column {name!r} holds {cell!r}; each cell of the argument must be a string, a number or a date."
            )
    others = [cell for cell in examples if not isinstance(cell, Number | np.bool_)]
    if others and len(others) < len(examples):
        raise ValueError(
            f"Column {name!r} mixes numbers with {others[0]!r}; read it as numbers with "
            "pandas.to_numeric(column, errors='coerce'), or as categories with column.astype('category')."
        )
    return "category" if others else "number"


def _levels(column: pd.Series) -> pd.Index:
    levels = list(column.dropna().unique())
    try:
        levels.sort()
    except TypeError:
        levels.sort(key=repr)
    return pd.Index(levels, dtype=object, tupleize_cols=False)


def _warn_of_quantities(column: pd.Series, levels: pd.Index) -> None:
    """Point out numbers or dates that a reader left as text. Nothing but digits is likelier to be a code."""
    if len(levels) <= _FEW_LEVELS or isinstance(column.dtype, pd.CategoricalDtype):
        return
    sample = levels[:: -(-len(levels) // 100)].tolist()
    for pattern, what, reader in ((_NUMBER, "numbers", "to_numeric"), (_DATE, "dates", "to_datetime")):
        alike = [cell for cell in sample if isinstance(cell, str) and pattern.match(cell)]
        if len(alike) >= 0.9 * len(sample) and not all(str(cell).isdigit() for cell in levels.tolist()):
            warnings.warn(
                f"Column {column.name!r} holds {what} as text, such as {str(alike[-1])!r}, and text is only ever equal "
                f"or not; convert it with pandas.{reader}(column, errors='coerce'), or confirm that it holds "
                "categories with column.astype('category').",
                stacklevel=3,
            )


def _codes(column: pd.Series, levels: pd.Index) -> NDArray[np.float64]:
    codes, found = column.array.factorize()
    cells = np.asarray(found, dtype=object)
    places = levels.get_indexer(pd.Index(cells, dtype=object, tupleize_cols=False))
    if len(cells) and places.max() < 0 and isinstance(cells[0], str) != isinstance(levels[0], str):
        raise ValueError(
            f"Column {column.name!r} holds categories such as {levels[0]!r} in the reference, but {cells[0]!r} in the "
            "query; convert it, so that both have the same type."
        )
    return np.append(places, np.nan)[codes]


def _seconds(column: pd.Series, kind: str) -> NDArray[np.float64]:
    """Count seconds from 1970 in UTC, alike for every resolution. A date without a zone is taken as UTC."""
    if kind == "duration":
        times = pd.TimedeltaIndex(column.to_numpy())
    elif isinstance(column.iloc[0], pd.Period):
        times = pd.PeriodIndex(column).to_timestamp()
    else:
        native = isinstance(column.dtype, np.dtype | pd.DatetimeTZDtype)
        times = pd.DatetimeIndex(pd.to_datetime(column if native else column.to_numpy(), utc=True))
    per_second = _TICKS_PER_SECOND[times.unit]
    whole, rest = np.divmod(times.astype(np.int64).to_numpy(), per_second)
    return whole + rest / per_second


def _complex(where: str) -> ValueError:
    return ValueError(f"Complex data not supported, in {where}; split it into its real and imaginary parts.")


def _repeated(names: pd.Index) -> ValueError:
    return ValueError(f"Several columns are named {names[names.duplicated()].tolist()[0]!r}; rename or drop one.")
