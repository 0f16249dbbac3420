"""An attribute as numbers that can be smoothed, and back."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from graphknn.graph import label_at, label_index, object_array

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")
_TIMES = ("date", "datetime", "datetime64", "timedelta", "timedelta64")
_DAYS = np.dtype("datetime64[D]")  # stands for `datetime.date` objects, for which pandas has no dtype


@dataclass(frozen=True, eq=False)
class Attribute:
    """One attribute of n vertices.

    Attributes
    ----------
    data : ndarray
        For classes, codes of shape (n,), −1 where missing. For numbers, floats of shape (n, d), NaN where missing.
    classes : Index or None
        The observed labels in sorted order, in their own dtype; None for numbers.
    dtype : dtype
        The type of the values as they came in.
    vector : bool
        Whether a value is a vector, even if of length 1.
    """

    name: Hashable
    data: NDArray
    classes: Any = None
    dtype: Any = float
    vector: bool = False

    def __len__(self) -> int:
        return len(self.data)

    @property
    def kind(self) -> str:
        """Either "number" or "class"."""
        return "number" if self.classes is None else "class"

    @property
    def width(self) -> int:
        """The number of classes, or the length of a vector."""
        return self.data.shape[1] if self.classes is None else len(self.classes)

    @cached_property
    def observed(self) -> NDArray:
        """Whether each vertex has its (whole) value."""
        return ~np.isnan(self.data).any(axis=1) if self.classes is None else self.data >= 0

    @cached_property
    def mean(self) -> NDArray:
        """The mean of the observed values; for classes, their frequencies."""
        if self.classes is None:
            gaps = np.isnan(self.data)
            known, counts = np.where(gaps, 0, self.data), (~gaps).sum(axis=0)
            return (known / counts).sum(axis=0) if np.abs(known).max() > 1e290 else known.sum(axis=0) / counts
        return np.bincount(self.data[self.observed], minlength=self.width) / self.observed.sum()

    @cached_property
    def ragged(self) -> bool:
        """Whether some vector has gaps in only a part of its components."""
        return self.vector and not np.isnan(self.data[~self.observed]).all()

    def take(self, rows: Any) -> "Attribute":
        """Return the attribute of some vertices, with the same class codes."""
        return replace(self, data=self.data[rows])

    def without(self, rows: Any) -> "Attribute":
        """Return the attribute with the values of `rows` deleted, and the same class codes."""
        data = self.data.copy()
        data[rows] = np.nan if self.classes is None else -1
        return replace(self, data=data)

    def placed(self, positions: NDArray, count: int) -> "Attribute":
        """Spread the values to `positions` among `count` vertices; the others are missing."""
        data = np.full((count, *self.data.shape[1:]), np.nan if self.classes is None else -1, self.data.dtype)
        data[positions] = self.data
        return replace(self, data=data)

    def decode(self, data: NDArray, index: pd.Index | None = None) -> pd.Series:
        """Turn codes or numbers into values of the attribute's own type, nullable if there are gaps."""
        values: Any
        if self.classes is not None:
            values = self.classes.array
            if (data < 0).any() and isinstance(self.classes.dtype, np.dtype) and self.classes.dtype.kind in "biu":
                values = pd.array(self.classes.to_numpy())
            values = values.take(data, allow_fill=True)
            values = values.to_numpy() if type(values) is pd.arrays.NumpyExtensionArray else values
        elif self.vector:
            values = object_array(list(data.astype(self.dtype if self.dtype.kind == "f" else float)))
            values[np.isnan(data).all(axis=1)] = np.nan
        elif self.dtype.kind in "mM":
            values = _times(data[:, 0], self.dtype)
        elif self.dtype.kind == "f":
            return pd.Series(data[:, 0], index, self.dtype, self.name, copy=True)
        else:
            return pd.Series(
                data[:, 0], index, float if isinstance(self.dtype, np.dtype) else "Float64", self.name, True
            )
        return pd.Series(values, index, values.dtype, self.name, copy=False)


def encode(values: Any, kind: str = "auto", name: Hashable = None) -> Attribute:
    """Encode a Series, an array or a list by position. None, NaN, NaT and pd.NA are missing.

    Examples
    --------
    >>> encode(["b", None, "a"]).data
    array([ 1, -1,  0])
    >>> encode([30, 41], kind="number").data
    array([[30.],
           [41.]])
    """
    if not isinstance(kind, str) or kind not in ("auto", "number", "class"):
        raise ValueError(f"kind={kind!r} is not known; use 'number', 'class' or 'auto'.")
    title = "values" if name is None else repr(name)
    if np.ma.isMaskedArray(values):
        values = values.tolist()
    if getattr(values, "ndim", 1) != 1:
        return _vectors(np.asarray(values), kind, name, title)
    typed = hasattr(values, "dtype")
    if typed and values.dtype != object:
        column = pd.Index(values.astype(np.float32) if values.dtype == np.float16 else values, copy=False)
    else:
        column = pd.Index(object_array(values), dtype=object, tupleize_cols=False, copy=False)
    present = ~column.isna()
    known = column if present.all() else column[present]
    if known.dtype == object:
        types = set(map(type, known))
        if any(issubclass(each, list | np.ndarray) or (each is tuple and kind == "number") for each in types):
            return _vectors(known.tolist(), kind, name, title).placed(present, len(present))
        known = known if typed else label_index(known.to_numpy())
    if kind == "class" or (kind == "auto" and _holds_classes(known, title)):
        codes, classes = _sorted_classes(known, title)
        attribute = Attribute(name, codes, classes, classes.dtype)
    else:
        attribute = _numbers(known, name, title)
    return attribute if len(known) == len(present) else attribute.placed(present, len(present))


def _holds_classes(known: pd.Index, title: str) -> bool:
    inferred = infer_dtype(known)
    if inferred in _TIMES or known.dtype.kind in "mM":
        return False
    if inferred not in _NUMBERS:  # a stray "n/a" must not turn measurements into classes
        return not (inferred.startswith("mixed") and any(map(_is_fractional, known.tolist())))
    numbers = known.to_numpy(float)
    if ((numbers == 0) | (numbers == 1)).all():
        return True
    if (numbers == np.floor(numbers)).all() and np.isfinite(numbers).all():
        examples = ", ".join(map(str, known.unique()[:3].tolist()))
        raise ValueError(
            f"The whole numbers in {title} ({examples}) could be quantities or codes; "
            "pass kind='number' to average them, or kind='class' to vote."
        )
    return False


def _is_fractional(value: Any) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, Integral) and float(value) % 1 > 0


def _sorted_classes(known: pd.Index, title: str) -> tuple[NDArray, pd.Index]:
    try:
        codes, _ = known.array.factorize()
    except TypeError as error:
        raise ValueError(f"A class in {title} is not hashable ({error}); use text, numbers or tuples.") from None
    firsts = np.empty(codes.max(initial=-1) + 1, np.intp)
    firsts[codes[::-1]] = np.arange(len(codes))[::-1]
    classes = known[firsts].rename(None)
    if classes.dtype == object or (isinstance(classes.dtype, pd.CategoricalDtype) and not classes.dtype.ordered):
        keys: list[Any] = [(type(label).__name__, label) for label in classes.tolist()]
        try:
            order = np.array(sorted(range(len(keys)), key=keys.__getitem__), np.intp)
        except TypeError:  # labels that have no order, such as the members of an enum
            order = np.argsort([repr(key) for key in keys])
    else:
        order = classes.argsort()
    return order.argsort()[codes], classes[order]


def _numbers(known: pd.Index, name: Hashable, title: str) -> Attribute:
    if isinstance(known.dtype, pd.CategoricalDtype):
        known = known.astype(known.categories.dtype)
    if known.dtype == object and infer_dtype(known) in _TIMES:
        if infer_dtype(known) == "date" and not any(isinstance(value, datetime) for value in known):
            return Attribute(name, 86400 * np.array(known.tolist(), _DAYS).astype(float)[:, None], None, _DAYS)
        known = pd.Index([pd.Timestamp(day) for day in known] if infer_dtype(known) == "date" else known.tolist())
    if known.dtype.kind in "mM":
        numbers = ((known - _origin(known.dtype)) / np.timedelta64(1, "s")).to_numpy(float)
    elif known.dtype.kind in "biuf":
        numbers = known.to_numpy(float, copy=True)
    else:
        numbers = np.fromiter((_number(value, title) for value in known), float, len(known))
        whole = infer_dtype(known) == "integer"
        return Attribute(name, _finite(numbers[:, None], title), None, np.dtype(np.int64 if whole else float))
    return Attribute(name, _finite(numbers[:, None], title), None, known.dtype)


def _number(value: Any, title: str) -> float:
    if isinstance(value, str | bytes | complex | np.complexfloating) or not hasattr(value, "__float__"):
        raise ValueError(f"{value!r} in {title} is not a real number; convert it, or pass kind='class'.")
    return float(value)


def _finite(data: NDArray, title: str) -> NDArray:
    if (infinite := np.isinf(data)).any():
        raise ValueError(f"There is an infinite value ({data[infinite][0]}) in {title}; use NaN to mark it missing.")
    return data


def _vectors(cells: Any, kind: str, name: Hashable, title: str) -> Attribute:
    if kind == "class":
        raise ValueError(f"There are vectors in {title}, and a class is one label; pass kind='number', or use tuples.")
    if isinstance(cells, list):
        shapes = pd.Index(object_array([np.shape(cell) for cell in cells]), tupleize_cols=False).unique()
        if len(shapes) > 1:
            first, second = label_at(shapes, 0), label_at(shapes, 1)
            raise ValueError(f"The vectors in {title} have shapes {first} and {second}; give them all one length.")
    table = np.asarray(cells)
    if table.ndim != 2 or not table.shape[1]:
        raise ValueError(f"The shape of {title} is {table.shape}; give each vertex one value, or one row of numbers.")
    if table.dtype.kind not in "biuf":
        flat = table.ravel().tolist()
        if texts := [cell for cell in flat if isinstance(cell, str)]:
            raise ValueError(
                f"{texts[0]!r} in {title} is not a real number, and a 2-D array or a list in a cell is a vector of "
                "numbers; pass columns of classes as a DataFrame."
            )
        table = encode(flat, "number", name).data.reshape(table.shape)
    return Attribute(name, _finite(table.astype(float), title), None, table.dtype, vector=True)


def _origin(dtype: Any) -> Any:
    zone = getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)
    return (pd.Timedelta(0) if dtype.kind == "m" else pd.Timestamp(0, tz=zone)).as_unit("s")


def _times(seconds: NDArray, dtype: Any) -> Any:
    """Round to the dtype's own unit, or to microseconds, which is as fine as a float of seconds goes."""
    if isinstance(dtype, np.dtype) and dtype == _DAYS:
        return np.round(seconds / 86400).astype(_DAYS).astype(object)
    own = getattr(dtype, "pyarrow_dtype", dtype)
    unit = np.datetime_data(own)[0] if isinstance(own, np.dtype) else getattr(own, "unit", "D")
    step = {"D": 86400e6, "s": 1e6, "ms": 1e3}.get(unit, 1)
    spans = (np.round(seconds * (1e6 / step)) * step).astype("timedelta64[us]")
    return (_origin(dtype) + pd.TimedeltaIndex(spans)).astype(dtype).array
