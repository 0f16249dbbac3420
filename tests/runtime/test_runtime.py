import threading

import pytest
from threadpoolctl import threadpool_info

from graphknn.runtime import Progress, one_blas_thread, require_memory, run, spans, thread_count


def test_results_keep_their_order():
    assert run(lambda x: x * x, range(50), 7) == [x * x for x in range(50)]


def test_an_error_in_any_thread_reaches_the_caller_and_leaves_no_thread():
    before = threading.active_count()
    with pytest.raises(ZeroDivisionError):
        run(lambda x: 1 / (x - 20), range(50), 4)
    assert threading.active_count() == before


def test_spans_cover_the_range():
    assert spans(5, 2.9) == [slice(0, 2), slice(2, 4), slice(4, 5)]
    assert spans(2, 0.1) == [slice(0, 1), slice(1, 2)]


def test_n_jobs_reads_as_in_scikit_learn():
    assert (thread_count(None), thread_count(3), thread_count(-10_000)) == (1, 3, 1)
    assert thread_count(-2) == max(1, thread_count(-1) - 1)


def test_overlapping_blas_limits_are_lifted_by_the_last():
    import numpy  # noqa: F401

    before = threadpool_info()
    first, second = one_blas_thread(), one_blas_thread()
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    assert 1 in [pool["num_threads"] for pool in threadpool_info()]
    second.__exit__(None, None, None)
    assert threadpool_info() == before


@pytest.mark.parametrize(("progress", "shown"), [(True, True), (False, False), ("auto", False)])
def test_a_bar_shows_only_when_wanted(capsys, progress, shown):
    with Progress("Working", 4, progress) as bar:
        bar.advance(2)
    captured = capsys.readouterr()
    assert (captured.out, "Working" in captured.err) == ("", shown)


def test_a_refusal_gives_the_size_and_the_way_out():
    require_memory(1e6, "This", "do less")
    with pytest.raises(MemoryError, match="That needs 5,000,000.0 GB.*do less"):
        require_memory(5e15, "That", "do less")
