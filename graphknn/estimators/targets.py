"""`y` and `sample_weight`, as scikit-learn users pass them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from graphknn.graph import label_at, object_array
from graphknn.smoothing import Attribute, encode
from graphknn.space.columns import in_memory

_TYPICAL_COUNT = 5  # from here on, one typical row would fill all of the default K


class Targets(NamedTuple):
    """An attribute for each output, and whether y was a table."""

    outputs: list[Attribute]
    is_table: bool


def read_targets(y: Any, kind: str, count: int) -> Targets:
    """Encode one target, or a column of them for each output, for each of `count` rows."""
    if y is None:
        raise ValueError("The estimator requires y to be passed, but the target y is None.")
    if isinstance(y, str):
        raise ValueError(f"y={y!r} is a name; pass the column itself, and leave it out of X.")
    y = in_memory(y)
    if sparse.issparse(y):
        y = y.toarray()
    elif isinstance(y, list | tuple):
        y = pd.DataFrame(y) if len(y) and isinstance(y[0], list | tuple | np.ndarray) else y
    elif not isinstance(y, pd.Series | pd.DataFrame | pd.Index | pd.api.extensions.ExtensionArray):
        y = np.asanyarray(y)
    shape = getattr(y, "shape", None) if hasattr(y, "shape") else (len(y),)
    if not shape or shape[0] != count or len(shape) > 2 or 0 in shape:
        raise ValueError(f"y has shape {shape}, and X has {count} rows; pass a target, or a row of them, for each.")
    if isinstance(y, pd.DataFrame):
        columns = list(y.items())
    else:
        columns = list(enumerate(y.T)) if len(shape) == 2 else [(getattr(y, "name", None), y)]
    return Targets([_read(name, column, kind) for name, column in columns], len(shape) == 2)


def _read(name: Any, column: Any, kind: str) -> Attribute:
    title = "y" if name is None else f"column {name!r} of y"
    try:
        attribute = encode(column, kind, name)
    except ValueError as error:  # whose way out, kind=, is no parameter here
        raise ValueError(str(error).replace("pass kind='class'", "use a classifier")) from None
    if not attribute.observed.all():
        raise ValueError(
            f"The target in row {attribute.observed.argmin()} of {title} is missing (NaN); leave out the rows that "
            "have none, or estimate them with graphknn.impute."
        )
    if attribute.vector:
        raise ValueError(f"The cells of {title} are vectors; pass a 2-D array, with a column for each output.")
    if kind == "class" and attribute.classes.dtype.kind == "f":
        numbers = attribute.classes.to_numpy(float)
        if (odd := ~np.isfinite(numbers) | (numbers != np.floor(numbers))).any():
            raise ValueError(
                f"Unknown label type: {title} is continuous, with values such as "
                f"{label_at(attribute.classes, odd.argmax())}; use a regressor, or make it categorical."
            )
    return attribute


def labels_of(attribute: Attribute, y: Any) -> NDArray:
    """Return the classes as an array, of y's own dtype if it is an array."""
    labels = attribute.classes.to_numpy()
    if isinstance(y, np.ndarray) and y.dtype.kind in "US":
        return labels.astype(y.dtype)
    return labels if labels.dtype != object else object_array(labels)


def read_weights(sample_weight: Any, count: int) -> NDArray | None:
    """Return the rows' weights as floats, or None."""
    if sample_weight is None:
        return None
    try:
        weight = np.array(np.asarray(sample_weight), dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"sample_weight={sample_weight!r:.60} is not numbers; pass one for each row.") from None
    weight = np.full(count, weight) if weight.ndim == 0 else weight
    if weight.shape != (count,):
        raise ValueError(f"sample_weight has shape {weight.shape}; pass one weight for each of the {count} rows.")
    if not (valid := np.isfinite(weight) & (weight >= 0)).all():
        raise ValueError(f"sample_weight[{valid.argmin()}] is {weight[valid.argmin()]}; use finite weights, 0 or more.")
    if not weight.any():
        raise ValueError("Every sample weight is zero; give some row a positive weight.")
    return weight


def row_masses(weight: NDArray | None, copies: Any) -> NDArray | None:
    """Return counts as they are, and other weights as shares of the greatest, so that each row is one neighbour.

    Under `copies="auto"`, counts are whole numbers whose median, zeros aside, is below 5.

    >>> row_masses(np.array([1.0, 0, 4]), "auto"), row_masses(np.array([1000.0, 0, 4000]), "auto")
    (array([1., 0., 4.]), array([0.25, 0.  , 1.  ]))
    """
    automatic = isinstance(copies, str) and copies == "auto"
    if not (automatic or isinstance(copies, bool | np.bool_)):
        raise ValueError(f"copies={copies!r} is not known; use 'auto', True or False.")
    if weight is None:
        return None
    if automatic:
        copies = not (weight % 1).any() and np.quantile(weight[weight > 0], 0.5, method="higher") < _TYPICAL_COUNT
    if copies and weight.max() > 2**53 / len(weight):
        raise ValueError(f"A sample weight of {weight.max():g} is too many copies to count; pass copies=False.")
    return weight if copies else weight / weight.max()
