"""Two worker processes on the loopback interface."""

import gc
import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import graphknn as gk
from tests.distributed.compare import assert_same_edges, assert_same_estimates, lattice


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "silence_logs": 50}
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with (
        dask.config.set({"temporary-directory": str(tmp_path_factory.mktemp("dask"))}),
        LocalCluster(host="127.0.0.1", **options, **quiet) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("ties", ["first", "share"])
@pytest.mark.parametrize("width", [3, 10])
def test_workers_give_the_edges_of_one_machine(client, width, ties):
    X = lattice(900, width, values=7 if width == 3 else 2)
    edges = gk.distributed.knn_edges(da.from_array(X, (250, -1)).persist(), 5, ties=ties, scale="zscore")
    assert_same_edges(edges.compute(), X, 5, ties=ties, scale="zscore")


def test_a_frame_is_linked_smoothed_and_predicted(client):
    frame = pd.DataFrame(lattice(300, 2, values=9), [f"n{number:03}" for number in range(300)], ["a", "b"])
    labels = pd.Series(np.array(["ash", "birch", None])[np.arange(300) % 3], frame.index, name="tree")
    table = dd.from_pandas(frame, 3).persist()
    edges = gk.distributed.knn_edges(table, 4).persist()
    assert_same_edges(edges.compute(), frame, 4)
    assert_same_edges(gk.knn_graph(table, 4).to_edges(), frame, 4)
    assert_same_estimates(gk.distributed.smooth(edges, dd.from_pandas(labels, 2)), edges.compute(), labels)
    model = gk.KNNRegressor().fit(frame, frame["a"] / 3)
    np.testing.assert_array_equal(model.predict(table).compute(), model.predict(frame))


@pytest.mark.parametrize("spread", [lambda X: da.from_array(X, 20), lambda X: dd.from_pandas(pd.DataFrame(X), 3)])
def test_lazy_results_keep_their_persisted_inputs(client, spread):
    X = lattice(60, 2, seed=1)
    model = gk.KNNRegressor().fit(X, X[:, 0])
    edges, predicted = gk.distributed.knn_edges(spread(X).persist(), 2), model.predict(spread(X + 1).persist())
    gc.collect()
    client.submit(int, pure=False).result()  # by now the scheduler has heard of whatever was let go
    assert_same_edges(edges.compute(), X, 2)
    np.testing.assert_array_equal(predicted.compute(), model.predict(X + 1))


@pytest.mark.parametrize(("width", "task", "ties"), [(2, "answer", "first"), (10, "merge_run", "share")])
def test_a_worker_killed_midway_changes_nothing(client, tmp_path, width, task, ties):
    class Fatal(WorkerPlugin):
        """The first worker to start `task` dies, with the lists that it has found."""

        def transition(self, key, start, finish, **kwargs):
            if finish == "executing" and key[0].startswith(task):
                try:
                    (tmp_path / "killed").touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

    X, before = lattice(900, width, values=20 if width == 2 else 2), set(client.run(os.getpid).values())
    client.register_plugin(Fatal(), name="fatal")
    edges = gk.distributed.knn_edges(da.from_array(X, (225, -1)), 5, ties=ties).compute()
    client.wait_for_workers(2, timeout=60)
    client.unregister_worker_plugin("fatal")
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert_same_edges(edges, X, 5, ties=ties)
