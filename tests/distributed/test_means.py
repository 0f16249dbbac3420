import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import graphknn as gk
from graphknn.distributed import knn_edges, smooth
from tests.distributed.compare import assert_same_estimates, lattice

both_strategies = pytest.mark.parametrize("strategy", ["observed", "mean"])
COUNT = 60


@pytest.fixture
def edges():
    """Scattered edges with loops, repeats, zero weights, and nodes that are only targets."""
    rng = np.random.default_rng(0)
    ends = {"source": rng.integers(COUNT - 5, size=180), "target": np.arange(180) % COUNT}
    return pd.DataFrame(ends | {"weight": rng.integers(3, size=180) / 2, "distance": rng.integers(3, size=180) / 2})


@pytest.fixture
def values():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "size": rng.normal(size=COUNT),
            "town": rng.choice(["Ayr", "Bath", "Cork"], COUNT),
            "grade": pd.Categorical(rng.choice(["low", "high"], COUNT), ["low", "high"], ordered=True),
            "flag": rng.integers(2, size=COUNT).astype(float),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(50, size=COUNT), "D"),
        }
    )
    frame = frame.mask(rng.random(frame.shape) < 0.4).assign(member=rng.random(COUNT) < 0.5)
    frame.iloc[:20, :2] = None
    return frame.iloc[:-3]


@both_strategies
@pytest.mark.parametrize("columns", [["source", "target"], ["source", "target", "weight", "distance"]])
def test_numbers_and_classes_agree_with_one_machine(edges, values, strategy, columns):
    lazy = smooth(dd.from_pandas(edges[columns], 4), dd.from_pandas(values, 3), strategy=strategy)
    assert_same_estimates(lazy, edges[columns], values, strategy=strategy)


@pytest.mark.parametrize("kind", ["number", "class"])
@pytest.mark.parametrize("form", [np.asarray, pd.Series, lambda a: dict(enumerate(a)), lambda a: da.from_array(a, 25)])
def test_values_in_every_form(edges, form, kind):
    numbers = np.arange(COUNT) % 4
    lazy = smooth(dd.from_pandas(edges, 2), form(numbers), kind=kind)
    assert_same_estimates(lazy, edges, pd.Series(numbers), kind=kind)


def test_text_labels_and_more_partitions_than_nodes():
    edges = pd.DataFrame({"source": list("aabcab"), "target": list("bccdbc")})
    values = pd.Series({"b": 1.5, "c": 2.5}, name="size")
    assert_same_estimates(smooth(dd.from_pandas(edges, 6), values), edges, values)


@both_strategies
def test_from_rows_to_estimates_without_computing_between(strategy):
    X, y = lattice(COUNT, 2, values=6), np.where(np.arange(COUNT) % 3, np.arange(COUNT) / 7, np.nan)
    options = {"weights": "distance", "ties": "share"}
    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("computed")):
        edges = knn_edges(da.from_array(X, 25), 3, **options)
        lazy = smooth(edges, da.from_array(y, 17), strategy=strategy, kind="number")
    expected = gk.smooth(gk.knn_graph(X, 3, **options), y, strategy=strategy).values
    np.testing.assert_allclose(lazy["value"].compute().sort_index(), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ({0: 0.5}, {"strategy": "propagate"}, "strategy='propagate' does not run on Dask"),
        ({0: 0.5}, {"kind": "text"}, "kind='text'"),
        ({0: 30, 1: 41}, {}, "quantities or codes"),
        ({"7": 0.5}, {}, "only the type differs"),
        ({0: np.nan}, {"kind": "number"}, "No node has an observed value"),
        (pd.Series([0.5, 1.5], [3, 3]), {}, "3 occurs more than once"),
    ],
)
def test_bad_values_are_named(edges, given, options, message):
    with pytest.raises(ValueError, match=message):
        smooth(dd.from_pandas(edges, 3), given, **options).compute()


def test_a_node_whose_edges_were_all_filtered_out_is_unreached():
    edges = knn_edges(da.from_array(np.array([0, 1, 7]), 2), 1)
    for limit, expected in [(2, [2.5, 1.5, np.nan]), (0, [np.nan] * 3)]:
        found = smooth(edges[edges["distance"] < limit], np.array([1.5, 2.5, 3.5])).compute().sort_index()
        np.testing.assert_array_equal(found["value"], expected)
        assert found["value_status"][2] == "unreached"


def test_bad_edges_are_named(edges):
    with pytest.raises(TypeError, match="pass a Dask DataFrame"):
        smooth(edges, {0: 0.5})
    with pytest.raises(ValueError, match="need a column 'target'"):
        smooth(dd.from_pandas(edges[["source"]], 2), {0: 0.5})
    with pytest.raises(ValueError, match="-1"):
        smooth(dd.from_pandas(edges.assign(weight=-1.0), 2), {0: 0.5}).compute()


def test_many_partitions_exchange_through_relays(edges, values, monkeypatch):
    monkeypatch.setattr("graphknn.distributed.tasks.MOST_PIECES", 0)
    assert_same_estimates(smooth(dd.from_pandas(edges, 17), dd.from_pandas(values["size"], 5)), edges, values["size"])
