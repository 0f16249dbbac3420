"""The same answers wherever and however the search runs."""

import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import graphknn as gk
from tests.search.oracle import awkward

INPUTS = {
    "tree": awkward("grid", 30_000, 3),
    "tiles": awkward("grid", 5000, 40),
    "inverted": sparse.csr_array(awkward("ordinary", 3000, 50) > 1.5),
}
EVERY_ENGINE = """
    import numpy as np, scipy.sparse
    from tests.search.oracle import *
    X = awkward("grid", 700, 19)
    for metric, k in [("euclidean", 3), ("manhattan", 70), ("chebyshev", 9)]:
        truth = all_distances(X, X, metric)
        for engine in ["tree", "tiles"] + ["inverted"] * (metric != "chebyshev"):
            rows = scipy.sparse.csr_array(X) if engine == "inverted" else X
            assert (with_engine(engine, rows, None, k, metric=metric)[1] == nearest(truth, k, np.arange(700))[1]).all()
            for n in (1, 3, 41):
                assert (with_engine(engine, rows, rows[:n], k, metric=metric)[1] == nearest(truth[:n], k)[1]).all()
    gappy = np.where(X == 2, np.nan, X)
    for Q in (None, gappy[:3]):
        assert (with_engine("masked", gappy, Q, 4)[1] == with_engine("direct", gappy, Q, 4)[1]).all()
    import graphknn.search.engines.cells
    graphknn.search.engines.cells.CLIMB = 0
    X = awkward("ordinary", 3001, 19)
    assert (with_engine("cells", X, None, 3, recall=0.9)[1] == with_engine("tiles", X, None, 3)[1]).mean() > 0.7
"""


def command(code):
    return [sys.executable, "-c", textwrap.dedent(code)]


def python(code, **environment):
    root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    done = subprocess.run(
        command(code), env=os.environ | environment, cwd=root, capture_output=True, text=True, timeout=400
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("name", INPUTS)
def test_threads_change_nothing(name):
    def graph(n_jobs):
        return gk.knn_graph(INPUTS[name], 6, n_jobs=n_jobs).distances

    expected = graph(1)
    with ThreadPoolExecutor(4) as pool:
        for found in [graph(2), graph(7), *pool.map(graph, [2] * 4)]:
            assert_array_equal(found.indices, expected.indices)
            assert_array_equal(found.data, expected.data)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_a_forked_child_searches_too():
    python("""
        import os, numpy as np, graphknn as gk
        inputs = [np.array([0, 1, 3]), *(np.random.default_rng(0).random((9000, d)) for d in (2, 40))]
        search = lambda: [gk.knn_graph(X, 1).weights.indices.tolist() for X in inputs]
        before = search()
        assert before[0] == [1, 0, 1]
        if (child := os.fork()) == 0:
            os._exit(search() != before)
        assert os.waitpid(child, 0)[1] == 0
    """)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_a_fork_while_another_thread_builds_an_engine():
    python("""
        import os, signal, graphknn as gk
        index = gk.NeighborIndex([0, 1, 3])
        index.query([2.5], 1)
        index.searcher._engine(0)._locks[os.getpid()].acquire()
        if (child := os.fork()) == 0:
            signal.alarm(20)
            os._exit(index.query([2.5], 1)[1].item() != 2)
        assert os.waitpid(child, 0)[1] == 0
    """)


def test_a_small_graph_while_another_thread_loads_the_kernels(monkeypatch):
    monkeypatch.setitem(sys.modules, "graphknn.search.kernels.nearest", object())
    graph = gk.knn_graph(awkward("ordinary", 300, 2), 40, metric="canberra")
    assert graph.weights.nnz == 12_000


def test_importing_and_small_searches_load_nothing_heavy():
    python("""
        import sys, graphknn as gk, numpy as np
        X = np.random.default_rng(0).random((500, 30))
        gk.knn_graph(X, 5), gk.knn_graph(X, 5, metric="cosine", ties="share"), gk.NeighborIndex(X).query(X, 5)
        assert not {"numba", "sklearn", "matplotlib", "dask"} & set(sys.modules)
    """)


def test_with_bounds_checks_and_the_first_compilation_announced(tmp_path):
    first = """
    import numpy, graphknn
    graphknn.knn_graph(numpy.arange(5000.0), 3, progress=True)
    """
    done = python(first + EVERY_ENGINE, NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(tmp_path))
    assert "compiling" in done.stderr


def test_on_a_generic_processor_with_nowhere_to_write():
    """Permissions do not stop root, so numba's test of each cache folder is made to fail instead."""
    unwritable = """
    import tempfile
    def refuse(*args, **kwargs):
        raise PermissionError
    tempfile.TemporaryFile = refuse
    import graphknn
    assert graphknn.knn_graph([0, 1, 3], 1).distances.data.tolist() == [1, 1, 2]
    from graphknn.search.kernels.walk import walk
    assert walk.stats.cache_path is None
    """
    python(unwritable + EVERY_ENGINE, NUMBA_CPU_NAME="generic")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_ends_a_search():
    """The search would take many minutes."""
    code = """
        import numpy as np, graphknn as gk, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).random((600_000, 24))
        gk.knn_graph(X[:2000], 3, metric="minkowski", p=3)
        gk.knn_graph(X, 3, metric="minkowski", p=3, progress=True)
    """
    with subprocess.Popen(command(code), stderr=subprocess.PIPE) as process:
        try:
            seen = b""
            while b" 2%" not in seen:
                seen += (piece := process.stderr.read1())
                assert piece, seen
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=30)[1]
        finally:
            process.kill()
