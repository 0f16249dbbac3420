import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import graphknn as gk

PATH = nx.path_graph(4)


@pytest.mark.parametrize(
    ("values", "kind"),
    [(["a", "b"], "class"), ([True, False], "class"), ([0, 1], "class"), ([0.0, 1.0], "class"), ([2, 0.5], "number")],
)
def test_the_kind_is_inferred(values, kind):
    assert gk.smooth(PATH, dict(enumerate(values))).kind == kind


@pytest.mark.parametrize(
    ("ends", "expected"), [((7, "x"), [7, 7, "x", "x"]), (((1, 2), (3,)), [(1, 2), (1, 2), (3,), (3,)])]
)
def test_labels_keep_their_type(ends, expected):
    values = gk.impute(PATH, {0: ends[0], 3: ends[1]}, strategy="propagate").values.tolist()
    assert [(type(value), value) for value in values] == [(type(value), value) for value in expected]


@pytest.mark.parametrize(
    ("given", "kind", "whole", "gappy"),
    [
        (pd.Series([2**62 + 1]), "class", "int64", "Int64"),
        (pd.Series([3], dtype="uint8"), "class", "uint8", "UInt8"),
        (pd.Series([3], dtype="Int16"), "class", "Int16", "Int16"),
        (pd.Series([True]), "auto", "bool", "boolean"),
        (pd.Series(["a"], dtype="string"), "auto", "string", "string"),
        (pd.Series(["a"], dtype=object), "auto", "object", "object"),
        (pd.Series(pd.Categorical([5], [9, 5])), "auto", "category", "category"),
        (pd.Series([3]), "number", "float64", "float64"),
        (pd.Series([0.5], dtype="float32"), "auto", "float32", "float32"),
        (pd.Series(["2024-05-01"], dtype="datetime64[ns]"), "auto", "datetime64[ns]", "datetime64[ns]"),
        (pd.Series(["2024-05-01"], dtype="datetime64[s, UTC]"), "auto", "datetime64[s, UTC]", "datetime64[s, UTC]"),
        (pd.Series(["1h"], dtype="timedelta64[ns]"), "auto", "timedelta64[ns]", "timedelta64[ns]"),
    ],
)
def test_dtypes_come_back(given, kind, whole, gappy):
    for strategy, dtype in ("propagate", whole), ("observed", gappy):
        values = gk.impute(PATH, given, strategy=strategy, kind=kind).values
        assert (str(values.dtype), values[0], values[1]) == (dtype, given[0], given[0])


def test_a_table_is_matched_by_node_and_a_complete_column_is_untouched():
    table = pd.DataFrame(
        {"id": [30, 20, 10, 0], "age": [60, None, None, 30], "team": ["b", None, None, "a"]}, [3, 2, 1, 0]
    )
    before = table.copy()
    estimate = gk.impute(PATH, table, strategy="propagate", kind={"age": "number"})
    expected = pd.DataFrame({"id": [0, 10, 20, 30], "age": [30.0, 40, 50, 60], "team": list("aabb")})
    pd.testing.assert_frame_equal(estimate.values, expected)
    pd.testing.assert_frame_equal(table, before)
    assert estimate.kind == {"id": None, "age": "number", "team": "class"}
    assert estimate["team"].values.name == "team"
    assert estimate.status.shape == estimate.support.shape == (4, 3)
    assert estimate.probabilities.columns.tolist() == [("team", "a"), ("team", "b")]
    assert estimate.to_frame().columns[-4:].tolist() == ["team", "team_status", "team_support", "team_confidence"]
    with pytest.raises(ValueError, match="kind='number'"):
        estimate["id"].suspects(1)


def test_names_and_vectors_in_a_networkx_graph():
    G = nx.path_graph(3)
    nx.set_node_attributes(G, {0: {"at": [0, 2], "c": "x"}, 2: {"at": [4, 4]}})
    values = gk.impute(G, ["at", "c"], strategy="propagate").values
    assert (values.loc[1, "at"].tolist(), values["c"].tolist()) == ([2, 3], ["x"] * 3)


def test_tuple_nodes_match_a_multiindex():
    values = pd.Series({(0, 0): 0.5, (0, 2): 1.5})
    assert gk.impute(nx.grid_2d_graph(1, 3), values, strategy="observed").values.tolist() == [0.5, 1, 1.5]


def test_masked_strided_and_read_only_arrays():
    array = np.array([0.5, 0, 9, 0, 9, 0, 3.5, 0])[::2]
    array.flags.writeable = False
    values = gk.impute(PATH, np.ma.masked_equal(array, 9), strategy="propagate").values
    np.testing.assert_allclose(values, [0.5, 1.5, 2.5, 3.5])
    assert gk.smooth(PATH, array).values.tolist() == [9, 4.75, 6.25, 9]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ({9: "a"}, {}, "9 in values is not a node"),
        ({"3": "a"}, {}, r"'3' in values is not a node, but 3 is: only the type differs"),
        (pd.Series(["a", "b"], [1, 1]), {}, "1 occurs more than once"),
        ({0: 30, 1: 41}, {}, r"\(30, 41\).*kind='number'"),
        ({0: "a"}, {"kind": "number"}, "'a' in values is not a real number"),
        ({0: np.inf, 1: 0.5}, {}, "infinite"),
        ({0: None}, {}, "no observed value"),
        ({}, {"kind": "number"}, "no observed value"),
        ([0.5, 1.5], {}, "length of values is 2"),
        ({0: [1], 1: [1, 2]}, {}, r"\(1,\) and \(2,\)"),
        ({0: {"a": 1}}, {}, "not hashable"),
        ("colour", {}, "No vertex has the attribute 'colour'"),
        ({0: "a"}, {"kind": "label"}, "'label'"),
        ({0: "a"}, {"kind": {"age": "number"}}, "'age'"),
        ({0: "a"}, {"strategy": "best"}, "'best'"),
        ({0: "a"}, {"alpha": 2}, "alpha=2"),
        ({0: "a"}, {"random_state": -1}, "random_state=-1"),
        ({0: "a"}, {"strategy": "mean", "covariates": np.eye(4)}, "cannot use covariates"),
        ({0: "a"}, {"covariates": csr_array(np.eye(3))}, r"\(3, 3\)"),
    ],
)
def test_errors_name_the_value(values, options, message):
    with pytest.raises(ValueError, match=message):
        gk.impute(PATH, values, **options)


def test_only_graphs_are_graphs():
    with pytest.raises(TypeError, match="DataFrame"):
        gk.impute(nx.to_pandas_edgelist(PATH), {0: "a"})
    with pytest.raises(ValueError, match="only NetworkX graphs"):
        gk.impute(gk.Graph.from_networkx(PATH), "age")
    with pytest.raises(ValueError, match="0 vertices"):
        gk.impute(nx.Graph(), {})
