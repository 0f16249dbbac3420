"""Refuse at once what cannot fit in memory."""

import os
import sys
from pathlib import Path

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
