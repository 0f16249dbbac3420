"""A fitted estimator applied to a Dask collection, block by block and lazily. Each worker gets the estimator once."""

import copy
import uuid
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from dask import delayed
from scipy.sparse import csr_array

from graphknn.learning.completion import CompletedRows
from graphknn.search import Searcher


def by_block(estimator: Any, method: str, X: Any) -> Any:
    """Return what the method would, as Dask collections with the blocks of X."""
    is_array = isinstance(X, da.Array)
    if X.ndim != 2:
        raise ValueError(f"X has {X.ndim} dimension(s). Reshape your data to a Dask table of rows by columns.")
    columns = estimator._columns
    columns.align(np.zeros((1, X.shape[1])) if is_array else pd.DataFrame(0, [0], X.columns))  # a mismatch fails now
    model = delayed(_for_workers(estimator), name=f"model-{uuid.uuid4().hex}", traverse=False)  # a refit leaves it be
    blank = _blank(estimator, method, X)
    apply = partial(_apply, method=method, blank=blank)
    if is_array:  # optimising would let go of a persisted array's futures
        blocks = X.rechunk({1: -1}).to_delayed(optimize_graph=False).flat
        results, sizes = [delayed(apply, name=method)(block, model) for block in blocks], X.chunks[0]
    elif isinstance(blank, pd.DataFrame):
        return X.map_partitions(apply, model, meta=blank, enforce_metadata=False)
    else:
        parts = X.map_partitions(apply, model, meta=(method, object), enforce_metadata=False)
        results, sizes = parts.to_delayed(), [np.nan] * X.npartitions
    if isinstance(blank, list):
        return [_stacked([result[at] for result in results], sizes, one) for at, one in enumerate(blank)]
    return _stacked(results, sizes, blank)


def _for_workers(holder: Any) -> Any:
    """A copy that searches on one thread and shows no bar: Dask has the threads and the bars."""
    holder = copy.copy(holder)
    if isinstance(holder, Searcher):
        holder.n_jobs, holder.progress = 1, False
    for name, value in vars(holder).items():
        if isinstance(value, Searcher | CompletedRows):
            setattr(holder, name, _for_workers(value))
    return holder


def _apply(block: Any, estimator: Any, method: str, blank: Any) -> Any:
    if not block.shape[0]:
        return blank
    result = getattr(estimator, method)(block)
    if isinstance(blank, pd.DataFrame):
        return result.astype({name: dtype for name, dtype in blank.dtypes.items() if dtype != "category"})
    return result


def _stacked(blocks: list[Any], sizes: Any, blank: Any) -> Any:
    pairs = zip(blocks, sizes, strict=True)
    return da.concatenate([da.from_delayed(block, (size, *blank.shape[1:]), meta=blank) for block, size in pairs])


def _blank(estimator: Any, method: str, X: Any) -> Any:
    """The method's result for no rows, which gives Dask its type, dtype and width."""
    if method == "_predict_proba":
        tables = [np.empty((0, len(classes))) for classes in estimator._classes]
        return tables if len(tables) > 1 else tables[0]
    if method == "_predict":
        if hasattr(estimator, "classes_"):
            dtypes, flat = {classes.dtype for classes in estimator._classes}, len(estimator._classes) == 1
        else:
            kept = [output.decode(np.empty((0, 1))) for output in estimator._outputs if output.dtype.kind in "mM"]
            dtypes = {column.to_numpy().dtype for column in kept}
            dtypes, flat = (
                dtypes | ({np.dtype(float)} if len(kept) < len(estimator._outputs) else set()),
                not estimator._is_table,
            )
        return np.empty(0 if flat else (0, len(estimator._outputs)), dtypes.pop() if len(dtypes) == 1 else object)
    if hasattr(estimator, "kneighbors"):
        return csr_array((0, estimator.n_samples_fit_))
    columns = estimator._columns
    if isinstance(X, da.Array):
        dtype = object if columns.kinds else np.float32 if X.dtype in (np.float32, np.uint8) else np.float64
        return np.empty((0, columns.width), dtype)
    return _filled_frame(X, columns.names)


def _filled_frame(X: Any, names: pd.Index | None) -> pd.DataFrame:
    """All partitions need the same dtypes, so whole numbers that could have gaps become floats in each."""
    import dask.dataframe as dd

    frame = dd.utils.clear_known_categories(dd.utils.make_meta(X), index=False)
    whole = [name for name, dtype in frame.dtypes.items() if dtype.kind in "iu" and not isinstance(dtype, np.dtype)]
    frame = frame.astype(dict.fromkeys(whole, "Float64"))
    return frame if names is None else frame[names]
