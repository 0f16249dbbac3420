"""Chunks of work on plain threads, which survive a fork and may overlap with other calls."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(n_jobs: int | None = -1) -> int:
    """Read `n_jobs` as scikit-learn does: None is 1, -1 is every core this process may use, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs={n_jobs!r} is not a number of threads; use a positive integer, or -1 for all cores.")
    if n_jobs > 0:
        return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores + 1 + int(n_jobs))


def spans(count: int, size: float) -> list[slice]:
    """Cut range(count) into slices of at most `size`, and at least one, element."""
    step = max(1, int(size))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def run(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """Return `work(item)` for each item, in order. An error or Ctrl-C ends the run after the items in hand.

    The calling thread works too, so keep an item well under a second.
    """
    queue = list(items)
    if threads <= 1 or len(queue) <= 1:
        return [work(item) for item in queue]
    results: list[Any] = [None] * len(queue)
    turns = iter(range(len(queue)))
    errors: list[BaseException] = []

    def drain() -> None:
        try:
            for turn in turns:
                if errors:
                    return
                results[turn] = work(queue[turn])
        except BaseException as error:
            errors.append(error)

    crew = [threading.Thread(target=drain) for _ in range(min(threads, len(queue)) - 1)]
    for thread in crew:
        thread.start()
    drain()
    for thread in crew:
        if not (errors and isinstance(errors[0], KeyboardInterrupt)):  # another thread may be deep in the compiler
            thread.join()
    if errors:
        raise errors[0]
    return results


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """The limit holds for the whole process, so the first caller sets it and the last one lifts it."""

    def __init__(self) -> None:
        self.lock, self.holders = threading.Lock(), 0
        self.limiter: Any = None


_limit = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_limit, "lock", threading.Lock()))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS from starting threads of its own inside ours."""
    with _limit.lock:
        if not _limit.holders:
            _limit.limiter = _blas().limit(limits=1)
        _limit.holders += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.holders -= 1
            if not _limit.holders:
                _limit.limiter.restore_original_limits()
