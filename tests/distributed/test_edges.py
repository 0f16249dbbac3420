import inspect
import itertools
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

import graphknn as gk
from graphknn.distributed import knn_edges, pairing, spatial
from graphknn.distributed.edges import gathered
from graphknn.distributed.fitting import Space
from graphknn.distributed.rows import Rows
from graphknn.distributed.tasks import Tasks
from tests.distributed.compare import assert_same_edges, lattice

both_ties = pytest.mark.parametrize("ties", ["first", "share"])
both_partitions = pytest.mark.parametrize("partition", ["space", "rows"])


def people(count=90, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(20, 30, count).astype(float),
            "town": rng.choice(["Ayr", "Bath", "Cork"], count),
            "grade": pd.Categorical(rng.integers(3, size=count)),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(5, size=count), "D"),
            "member": rng.random(count) < 0.5,
        },
        index=[f"p{number:03}" for number in range(count)],
    )
    frame.iloc[-3:, 1] = "Derry"  # in one block only
    frame.iloc[:30, 1] = None  # all of another
    frame.loc[rng.random(count) < 0.2, "age"] = np.nan
    return frame


@given(
    sizes=st.lists(st.integers(0, 12), min_size=1, max_size=5).filter(lambda sizes: sum(sizes) > 1),
    width=st.integers(1, 3),
    k=st.integers(1, 9),
    seed=st.integers(0, 99),
    partition=st.sampled_from(["space", "rows"]),
    ties=st.sampled_from(["first", "share"]),
)
def test_awkward_blocks_against_all_the_distances(sizes, width, k, seed, partition, ties):
    X, k = lattice(sum(sizes), width, seed, 3), min(k, sum(sizes) - 1)
    edges = knn_edges(da.from_array(X, (tuple(sizes), 1)), k, partition=partition, ties=ties).compute()
    distances = cdist(X, X) + np.diag(np.full(len(X), np.inf))
    expected = np.zeros_like(distances)
    for row, line in zip(distances, expected, strict=True):
        nearest = row.argsort(kind="stable")[:k]
        line[nearest] = 1
        if ties == "share":
            tied = row == row[nearest[-1]]
            line[tied] = line[tied].mean()
    assert len(edges) == np.count_nonzero(expected)
    np.testing.assert_allclose(edges["weight"], expected[edges["source"], edges["target"]])
    np.testing.assert_allclose(edges["distance"], distances[edges["source"], edges["target"]])


@both_ties
@both_partitions
@pytest.mark.parametrize(
    "options",
    [
        {"metric": "manhattan", "scale": "minmax", "weights": "distance"},
        {"metric": "chebyshev", "scale": "rank", "weights": "gaussian"},
        {"metric": "minkowski", "p": 3, "scale": "robust", "metric_params": {"w": [1, 0, 2]}},
        {"metric": "minkowski", "p": 0.5, "weights": lambda distances: 1 / distances},
        {"scale": "zscore", "weights": "inverse_square"},
        {"metric": "cosine", "weights": "exponential", "bandwidth": 0.5},
        {"metric": "cosine", "scale": "zscore"},
        {"metric": "gower"},
    ],
    ids=lambda options: "-".join(value for value in options.values() if isinstance(value, str)),
)
def test_metrics_scales_and_weights_agree_to_the_last_bit(options, partition, ties):
    X = lattice(120, 3, values=5) * [0.1, 3, 0.7]
    edges = knn_edges(da.from_array(X, (33, 2)), 4, partition=partition, ties=ties, **options)
    assert_same_edges(edges.compute(), X, 4, ties=ties, **options)


@both_ties
@both_partitions
@pytest.mark.parametrize(
    ("X", "options"),
    [
        (lattice(150, 2, values=13) * [15, 30] - [90, 180], {"metric": "great_circle"}),
        (lattice(150, 2, values=9) + 1e6, {"metric": "mahalanobis", "metric_params": {"M": [[2, 1], [1, 3]]}}),
        (lattice(150, 3, values=9) @ [[1, 2, 0], [0, 5, 0], [0, 0, 0]] + 1e6, {"metric": "mahalanobis"}),
    ],
)
def test_mapped_metrics_keep_their_ties(X, options, partition, ties):
    edges = knn_edges(da.from_array(X, 40), 3, partition=partition, ties=ties, **options)
    assert_same_edges(edges.compute(), X, 3, rtol=1e-9, ties=ties, **options)


@pytest.mark.parametrize("metric", ["canberra", "hamming", lambda a, b: np.abs(a - b).sum() + (a[0] > b[0])])
def test_any_other_metric_compares_all_pairs(metric):
    X = lattice(40, 3)
    assert_same_edges(knn_edges(da.from_array(X, 11), 3, metric=metric).compute(), X, 3, metric=metric)


@pytest.mark.parametrize(
    "X",
    [
        lattice(60, 2, values=200).astype(np.uint8),
        lattice(60, 2, values=99).astype(np.float32) / 7,
        lattice(60, 2).astype(int),
        lattice(60, 2, values=9) * 1e200,
        lattice(60, 2, values=9) * 1e-200,
        lattice(60, 2, values=9) + 1e15,
        lattice(60, 1, values=20)[:, 0],
        np.zeros((60, 2)),
    ],
)
def test_dtypes_and_magnitudes(X):
    assert_same_edges(knn_edges(da.from_array(X, 17), 3).compute(), X, 3)


@both_ties
@both_partitions
@pytest.mark.parametrize(
    "options", [{"metric": "gower"}, {"scale": "zscore"}, {"scale": "rank", "metric": "minkowski", "p": 1.5}], ids=str
)
def test_tables_with_labels_categories_dates_and_gaps(options, partition, ties):
    frame = people()
    edges = knn_edges(dd.from_pandas(frame, 3), 3, partition=partition, ties=ties, **options)
    found = edges.compute()
    assert found.dtypes.tolist() == edges.dtypes.tolist()
    assert_same_edges(found, frame, 3, ties=ties, **options)


def test_repeated_labels_are_refused_or_ignored():
    frame = pd.DataFrame(lattice(30, 2), columns=["a", "b"])
    table = dd.from_pandas(frame, 3)
    assert_same_edges(knn_edges(table, 2).compute(), frame, 2)
    assert_same_edges(knn_edges(table[table["a"] > 0], 2, blocks=2).compute(), frame[frame["a"] > 0], 2)
    restarting = table.reset_index(drop=True)
    assert_same_edges(knn_edges(restarting, 2, ignore_index=True).compute(), frame, 2)
    with pytest.raises(ValueError, match=r"label \d occurs more than once.*ignore_index=True"):
        knn_edges(restarting, 2).compute()
    with pytest.raises(ValueError, match="label 0 occurs more than once"):
        gk.distributed.knn_graph(restarting, 2)


@both_ties
def test_knn_graph_gathers_the_same_graph(ties):
    frame, options = people(), {"metric": "gower", "ties": ties, "weights": "distance"}
    found, expected = gk.knn_graph(dd.from_pandas(frame, 4), 3, **options), gk.knn_graph(frame, 3, **options)
    assert found.nodes.tolist() == expected.nodes.tolist()
    for graphs in ((found, expected), (found.reweight("gaussian"), expected.reweight("gaussian"))):
        for ours, theirs in zip(*(graph.edges for graph in graphs), strict=True):
            np.testing.assert_array_equal(ours, theirs)


def test_knn_graph_takes_the_same_options_for_dask():
    ours, theirs = (inspect.signature(function).parameters.values() for function in (gathered, gk.knn_graph))
    assert [(each.name, each.default) for each in ours] == [(each.name, each.default) for each in theirs]


def test_a_table_in_memory_needs_no_dask():
    code = "import sys, graphknn; graphknn.knn_graph([0, 1, 3], 1); sys.exit('dask' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_nothing_is_computed_at_the_call():
    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("computed")):
        edges = knn_edges(dd.from_pandas(people(), 3), 3, scale="rank", weights="distance")
    assert list(edges.columns) == ["source", "target", "distance", "weight"]


def searches(monkeypatch, X, **options):
    """The numbers of rows and queries in each task's search."""
    sizes, original = [], Space.searcher
    monkeypatch.setattr(
        Space, "searcher", lambda *args: sizes.append([len(rows.ids) for rows in args[1:]]) or original(*args)
    )
    knn_edges(da.from_array(X, (len(X) // 8, -1)), 3, **options).compute()
    return np.array(sizes)


def test_in_few_dimensions_most_rows_stay_in_their_cell(monkeypatch):
    sizes = searches(monkeypatch, np.random.default_rng(0).random((4000, 2)))
    assert sizes.max() < 600
    assert sizes[:, 1].sum() < 1.3 * 4000


def test_in_many_dimensions_a_task_holds_about_one_block(monkeypatch):
    sizes = searches(monkeypatch, np.random.default_rng(0).random((784, spatial.WIDEST + 1)))
    assert sizes.max() <= 784 / 7


@pytest.mark.parametrize("blocks", [2, 4, 6, 12])
def test_any_two_slices_share_exactly_one_group(blocks):
    side = pairing.side_for(blocks)
    pairs = [pair for group in pairing.groups_of(side) for pair in itertools.combinations(group, 2)]
    assert sorted(pairs) == list(itertools.combinations(range(side**2), 2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 10}, "k=10 is more than the 9 other rows"),
        ({"k": 0}, "k=0"),
        ({"ties": "last"}, "ties='last'"),
        ({"scale": "unit"}, "scale='unit'"),
        ({"weights": "heavy"}, "weights='heavy'"),
        ({"recall": 2}, "recall=2"),
        ({"blocks": 0}, "blocks"),
        ({"partition": "time"}, "partition='time'"),
        ({"partition": "space", "metric": "canberra"}, "cannot bound metric='canberra'"),
        ({"metric": "precomputed"}, "does not take a Dask collection"),
        ({"metric": "seuclidean"}, "'V'"),
    ],
)
def test_bad_options_are_refused_at_the_call(options, message):
    with pytest.raises(ValueError, match=message):
        knn_edges(da.zeros((10, 2), chunks=5), **{"k": 2} | options)


@pytest.mark.parametrize(
    ("cell", "metric", "message"),
    [
        (np.inf, "euclidean", "block 1 of X: Row 2 of column 0 is inf"),
        (np.nan, "cosine", "block 1 of X: Row 2 has a gap"),
        (np.nan, "mahalanobis", "block 1 of X: Row 2 has a gap"),
        (120, "great_circle", "block 1 of X: Row 2 has a latitude of 120"),
    ],
)
def test_bad_cells_are_named(cell, metric, message):
    X = lattice(10, 2)
    X[7, 0] = cell
    with pytest.raises(ValueError, match=message):
        knn_edges(da.from_array(X, 5), 2, metric=metric).compute()


def test_bad_tables_are_refused():
    with pytest.raises(TypeError, match="ndarray; pass a Dask array"):
        knn_edges(np.zeros((5, 2)), 1)
    with pytest.raises(TypeError, match="sparse blocks"):
        knn_edges(da.ones((6, 2), chunks=3).map_blocks(sparse.csr_matrix), 1).compute()
    with pytest.raises(ValueError, match="no common unit"):
        knn_edges(dd.from_pandas(people(), 3), 1).compute()
    with pytest.raises(ValueError, match="k=90 is more than the 89"):
        knn_edges(dd.from_pandas(people(), 3), 90, metric="gower").compute()
    with pytest.raises(MemoryError, match="knn_edges"):
        gk.knn_graph(da.zeros((10**12, 2), chunks=(10**12 // 2, 2)), 5)


@both_partitions
def test_many_blocks_exchange_through_relays(partition, monkeypatch):
    monkeypatch.setattr("graphknn.distributed.tasks.MOST_PIECES", 0)
    monkeypatch.setattr(pairing, "side_for", lambda blocks: 5)
    frame = people().assign(height=np.arange(90) % 7, weight=np.arange(90) % 5)
    edges = knn_edges(dd.from_pandas(frame, 18), 3, scale="rank", partition=partition)
    assert_same_edges(edges.compute(), frame, 3, scale="rank")


def test_the_tasks_do_not_grow_with_the_square_of_the_blocks():
    sizes = [len(knn_edges(da.zeros((4000, 2), chunks=(10, 2)), 1, blocks=blocks).dask) for blocks in (36, 144)]
    assert sizes[1] < 8 * sizes[0]


def test_a_piece_keeps_no_other_piece_in_memory():
    tasks, buffer = Tasks(), np.arange(6)
    key = tasks.item(tasks.add(dict, first=[Rows(buffer[:2], buffer[2:4], buffer[4:])]), "first")
    ((piece,),) = tasks.compute([key])
    assert piece.points.tolist() == [2, 3]
    assert not any(np.shares_memory(field, buffer) for field in piece)
