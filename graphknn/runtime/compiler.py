"""How kernels are compiled and cached. Import a module of kernels only at the point where one is needed."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event

from graphknn.runtime.progress import announce


@cache
def _digest(path: Path) -> str:
    """Fingerprint a file, or all of a folder named `kernels`: numba's cache misses a change in another file."""
    files = sorted(path.parent.glob("*.py")) if path.parent.name == "kernels" else [path]
    files.append(Path(__file__).with_name("lanes.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL and without fastmath, and cache the result where that is possible."""
    function.__qualname__ += "_" + _digest(Path(inspect.getfile(function)))
    try:
        return njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:  # nowhere to write
        return njit(function, nogil=True, error_model="numpy")


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call, and that allocates nothing.

    It has no Python wrapper, which shortens compilation, and counts no references to its arrays, which would cost
    two atomic operations for each array in each call. One with a public name is inlined.
    """
    bare = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return njit(function, error_model="numpy", forceinline=not function.__name__.startswith("_"), **bare)


class _Announcer(event.Listener):
    def on_start(self, happening: Any) -> None:
        if getattr(happening.data["dispatcher"], "__module__", "").startswith("graphknn."):
            announce("compiling, first use only")

    def on_end(self, happening: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
