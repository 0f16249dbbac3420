"""One column of a table as something to estimate, and estimates as cells of the column's own type."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphknn.smoothing import Attribute
from graphknn.space.columns import Columns


@dataclass(frozen=True, eq=False)
class Cells:
    """A column's values. Categories and booleans are classes; numbers, dates and durations are numbers.

    Attributes
    ----------
    earliest : tuple or None
        For dates and durations: the least cell, its seconds, and the decimals of a second that the column uses.
    """

    attribute: Attribute
    earliest: tuple[Any, float, int] | None = None

    @classmethod
    def of(cls, columns: Columns, at: int, table: Any, values: NDArray) -> Self:
        """Describe column `at` of a table, given its encoded values."""
        name, values = columns.name(at), values.astype(np.float64)
        known = np.flatnonzero(values == values)
        if not len(known):
            raise ValueError(f"Column {name!r} has nothing but gaps, so there is nothing to fill them from; drop it.")
        least = known[values[known].argmin()]
        cell = table.iloc[least, at] if isinstance(table, pd.DataFrame) else table[least, at]
        if columns.categorical[at] or isinstance(cell, bool | np.bool_):
            classes = columns.levels.get(at, pd.Index([False, True], dtype=object))
            return cls(Attribute(name, np.nan_to_num(values, nan=-1).astype(np.intp), classes))
        if not columns.dates[at]:
            return cls(Attribute(name, values[:, None]))
        decimals = next((each for each in (0, 3) if (values[known] == values[known].round(each)).all()), 6)
        return cls(Attribute(name, values[:, None]), (cell, values[least], decimals))

    def fill(self, column: pd.Series, gaps: NDArray, estimates: NDArray) -> Any:
        """Return the column's array with the estimates in its gaps, in its own dtype if that can hold them."""
        if self.attribute.kind == "class":
            values = self.attribute.classes.to_numpy()[estimates.astype(np.intp)]
        else:
            values = estimates if self.earliest is None else self._times(estimates)
        dtype = column.dtype
        if gaps.all() and not (dtype.kind == "f" and values.dtype.kind == "f"):  # its dtype says nothing
            filled = pd.Series(values, column.index).infer_objects()
            if not isinstance(dtype, pd.CategoricalDtype):
                return filled
        whole = dtype.kind in "iu" and self.attribute.kind == "number"
        if whole and max(-int(column.min()), int(column.max())) > 2**53:  # floats would change the known cells
            most = np.nextafter(float(np.iinfo(dtype.numpy_dtype).max), 0)
            values = np.array([round(each) for each in values.clip(max=most).tolist()], dtype=object)
        elif values.dtype.kind == "f" and dtype != np.dtype(object):
            dtype = dtype if dtype.kind == "f" else _float_like(dtype)
            numbers = column.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
            numbers[gaps] = values
            return pd.Series(numbers, column.index).astype(dtype)
        if isinstance(dtype, pd.CategoricalDtype):
            new = pd.Index(values, tupleize_cols=False).unique()
            dtype = column.cat.add_categories(new[~new.isin(dtype.categories)].infer_objects()).dtype
        cells = column.to_numpy(dtype=object, copy=True)
        cells[gaps] = values
        return pd.Series(cells, column.index, dtype=object).astype(dtype)

    def _times(self, seconds: NDArray) -> NDArray:
        assert self.earliest is not None
        cell, origin, decimals = self.earliest
        later = pd.TimedeltaIndex(np.round((seconds - origin).round(decimals) * 1e6).astype("timedelta64[us]"))
        if isinstance(cell, pd.Period):
            times = (cell.to_timestamp() + later).to_period(cell.freq)
        elif isinstance(cell, date) and not isinstance(cell, datetime):
            times = (pd.Timestamp(cell) + later.round("D")).date
        else:
            times = cell + later
        return np.asarray(times.astype(object))


def _float_like(dtype: Any) -> str:
    return "double[pyarrow]" if isinstance(dtype, pd.ArrowDtype) else "Float64"
