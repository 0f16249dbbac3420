"""One Dask task graph, built up without computing anything."""

import math
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphknn.graph.edges import pointers
from graphknn.runtime import spans

try:
    import dask.array as da
    import dask.dataframe as dd
    import dask.threaded
    from dask.base import get_scheduler
    from dask.sizeof import sizeof as sizeof
    from dask.task_spec import List, Task, TaskRef
except ImportError as error:
    raise ImportError("graphknn.distributed needs Dask: pip install 'dask[array,dataframe,distributed]'.") from error

Key = Any
MOST_PIECES = 1024  # in an exchange without relays


def is_array(X: Any) -> bool:
    return isinstance(X, da.Array)


def is_frame(X: Any) -> bool:
    return isinstance(X, dd.DataFrame | dd.Series)


def empty_like(X: Any) -> Any:
    """A pandas object with the columns and dtypes of a Dask DataFrame or Series, and no rows."""
    return dd.utils.make_meta(X)


def places(destinations: NDArray, count: int) -> list[NDArray]:
    """For each of `count` destinations, the positions bound for it, in order."""
    order = np.argsort(destinations.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, pointers(np.bincount(destinations, minlength=count))[1:-1])


class Tasks:
    """Tasks are pure functions that change no input, so Dask may repeat any of them after a worker is lost."""

    def __init__(self) -> None:
        self.graph: dict[Key, Any] = {}
        self.token = uuid.uuid4().hex

    def adopt(self, X: Any) -> list[Key]:
        """Return the keys of a collection's blocks of rows."""
        if is_array(X):  # optimising would let go of a persisted array's futures
            parts = list(X.rechunk(dict.fromkeys(range(1, X.ndim), -1)).to_delayed(optimize_graph=False).flat)
        else:
            parts = X.to_delayed()
        for graph in {id(part.dask): part.dask for part in parts}.values():
            self.graph.update(graph)
        return [part.key for part in parts]

    def add(self, function: Callable[..., Any], *inputs: Key | list[Key], **constants: Any) -> Key:
        """Return the key of `function(*results of the inputs, **constants)`."""
        return self._keep(function.__name__.strip("_"), partial(function, **constants), *map(_reference, inputs))

    def each(self, function: Callable[..., Any], *inputs: Key | list[Any], **constants: Any) -> list[Key]:
        """Add a task for each place in the lists among `inputs`. A lone key goes to all of them."""
        count = next(len(given) for given in inputs if isinstance(given, list))
        columns = [given if isinstance(given, list) else [given] * count for given in inputs]
        return [self.add(function, *row, **constants) for row in zip(*columns, strict=True)]

    def item(self, key: Key, at: int | slice) -> Key:
        """Return a key for one item of a result, so that it travels alone."""
        return self._keep("piece", partial(_piece, at=at), TaskRef(key))

    def exchange(self, senders: list[Key], count: int) -> list[Any]:
        """Each sender holds a piece for each of `count` receivers. Return an input that lists each receiver's pieces.

        Many pieces go in bundles through relays, which takes about 2·count^1.5 tasks where one each would take count².
        """
        width = math.isqrt(count)
        if len(senders) * count <= MOST_PIECES or min(len(senders), width) < 4:
            return [[self.item(sender, at) for sender in senders] for at in range(count)]
        inputs = []
        for part in spans(count, width):
            bundles = [self.item(sender, part) for sender in senders]
            relays = [self.add(_relay, bundles[some]) for some in spans(len(senders), width)]
            for at in range(part.stop - part.start):
                inputs.append(self.add(_unbundle, [self.item(relay, at) for relay in relays]))
        return inputs

    def frame(self, keys: list[Key], meta: pd.DataFrame, name: str) -> Any:
        """Return the lazy DataFrame that has these partitions."""
        return dd.from_graph(self.graph, meta, (None,) * (len(keys) + 1), keys, name)

    def compute(self, keys: list[Key]) -> list[Any]:
        """Run on the current client or scheduler."""
        return list((get_scheduler() or dask.threaded.get)(self.graph, keys))

    def _keep(self, name: str, function: Callable[..., Any], *inputs: Any) -> Key:
        key = f"{name}-{self.token}", len(self.graph)
        self.graph[key] = Task(key, function, *inputs)
        return key


def _piece(whole: Any, at: int | slice) -> Any:
    return _detached(whole[at])


def _detached(piece: Any) -> Any:
    """Copy the views: the arrays of a result read back from disk share one buffer, which any of them would keep."""
    if isinstance(piece, np.ndarray):
        return piece if piece.flags.owndata else piece.copy()
    if isinstance(piece, list | tuple):
        return getattr(piece, "_make", type(piece))(map(_detached, piece))
    return piece.copy() if isinstance(piece, pd.DataFrame) else piece


def _relay(bundles: list[list[Any]]) -> list[list[Any]]:
    return [list(pieces) for pieces in zip(*bundles, strict=True)]


def _unbundle(bundles: list[list[Any]]) -> list[Any]:
    return [piece for bundle in bundles for piece in bundle]


def _reference(given: Key | list[Key] | None) -> Any:
    return None if given is None else List(*map(TaskRef, given)) if isinstance(given, list) else TaskRef(given)
