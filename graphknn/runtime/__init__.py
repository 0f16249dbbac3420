"""How work runs: threads, progress, interruption and memory. Only `compiler` and `lanes` import numba."""

from graphknn.runtime.memory import allocate, require_memory
from graphknn.runtime.progress import Progress
from graphknn.runtime.threads import one_blas_thread, run, spans, thread_count

__all__ = ["Progress", "allocate", "one_blas_thread", "require_memory", "run", "spans", "thread_count"]
