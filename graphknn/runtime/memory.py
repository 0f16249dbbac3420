"""Refuse at once what cannot fit in memory, and claim the rest in steps."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphknn.runtime.threads import spans

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> float:
    """Return the least of the machine's memory, the container's limit and the process's, in bytes."""
    if sys.platform == "win32":  # Windows does not overcommit, so an allocation that cannot fit fails by itself
        return float("inf")
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    texts = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if os.access(path, os.R_OK)]
    return min(limit for limit in limits + [int(text) for text in texts if text.isdigit()] if limit > 0)


def require_memory(size: float, what: str, way_out: str) -> None:
    """Raise MemoryError if `what` needs `size` bytes and there are not that many."""
    if size > 1e8 and size > (limit := memory_limit()):
        raise MemoryError(f"{what} needs {size / 1e9:,.1f} GB, and the limit here is {limit / 1e9:,.1f} GB; {way_out}.")


def allocate(shape: Any, dtype: Any = np.float64) -> NDArray:
    """Like `numpy.empty`, but a large array claims its pages in steps: all at once, they would hold up Ctrl-C."""
    array = np.empty(shape, dtype)
    if array.nbytes > 2**28:
        pages = array.reshape(-1)[:: 4096 // array.itemsize]
        for part in spans(len(pages), 2**13):
            pages[part] = 0
    return array
