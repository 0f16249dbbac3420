import networkx as nx
import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook

from graphknn import Graph, read
from graphknn.files import read_table, write_network, write_table

TEXTS = ["=1+1", "+cmd", "-x", "@SUM(A1)", "@ann", "'=quoted", 'Zoë, "Z"', "007"]
TABLE = pd.DataFrame({"=name": TEXTS, "x": [-2.5, 0.1, None, 1e-7, 3.0, 4.0, 5.0, 6.0]})
TABLE["n"] = pd.array([-1, None, 2**62 + 1, 4, 5, 6, 7, 8], "Int64")


@pytest.mark.parametrize("suffix", ["csv", "TSV", "csv.gz", "xlsx", "parquet"])
def test_tables_read_back(tmp_path, suffix):
    write_table(TABLE, tmp_path / f"out.{suffix}")
    pd.testing.assert_frame_equal(read_table(tmp_path / f"out.{suffix}"), TABLE)
    assert [path.name for path in tmp_path.iterdir()] == [f"out.{suffix}"]


def test_text_stays_text_and_numbers_numbers_in_a_spreadsheet(tmp_path):
    write_table(TABLE, tmp_path / "out.xlsx")
    sheet = load_workbook(tmp_path / "out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [(text, "s") for text in ["=name", *TEXTS]]
    assert (sheet["B2"].value, sheet["C2"].value) == (-2.5, -1)
    write_table(TABLE, tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text("utf-8").splitlines()
    assert lines[:2] == ["'=name,x,n", "'=1+1,-2.5,-1"]
    assert not any(line.startswith(("=", "+", "-", "@S")) for line in lines)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.xlsx").write_text("old")
    with pytest.raises(ValueError, match=r"cannot hold the text 'a\\x07'"):
        write_table(pd.DataFrame({"x": ["a\x07"]}), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_replaced_file_keeps_its_permissions_and_links(tmp_path):
    (path := tmp_path / "out.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(path)
    write_table(TABLE, link)
    assert link.is_symlink()
    assert (path.stat().st_mode & 0o777, len(read_table(path))) == (0o600, len(TABLE))


@pytest.mark.parametrize(("name", "message"), [("out.pdf", "out.pdf.*use .csv"), ("no/out.csv", "does not exist")])
def test_paths_that_cannot_be_written(tmp_path, name, message):
    with pytest.raises(ValueError, match=message):
        write_table(TABLE, tmp_path / name)


@pytest.mark.parametrize("direction", ["out", "both"])
@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml", "net", "graphml.gz"])
def test_networks_read_back(tmp_path, suffix, direction):
    edges = pd.DataFrame({"source": ["007", "7"], "target": ["7", "Zoë B"], "weight": [0.5, 2.0]})
    graph = Graph.from_edges(edges, weight="weight", direction=direction)
    table = pd.DataFrame({"club": ["a b", float("nan"), "c"], "age": pd.array([None, 3, 4], "Int64")}, graph.nodes)
    write_network(graph, table, tmp_path / f"out.{suffix}")
    again, attributes = read(tmp_path / f"out.{suffix}", weight="weight", columns=["club", "age"])
    pd.testing.assert_frame_equal(again.to_edges(), graph.to_edges())
    pd.testing.assert_frame_equal(attributes, table)


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml", "net"])
@pytest.mark.parametrize("name", ["label", "id", "x", "Modularity Class", "2024"])
def test_no_attribute_is_lost_for_its_name(tmp_path, suffix, name):
    graph = Graph.from_edges(pd.DataFrame({"source": ["a"], "target": ["b"]}))
    write_network(graph, pd.DataFrame({name: [71, 72]}, graph.nodes), tmp_path / f"out.{suffix}")
    again, table = read(tmp_path / f"out.{suffix}")
    assert again.nodes.tolist() == ["a", "b"]
    assert [71, 72] in table.to_numpy().T.tolist()


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml", "net"])
def test_networkx_reads_what_is_written(tmp_path, suffix):
    odd = "Zoë <B> & C" if suffix == "net" else 'Zoë <B> & "C"\nD'
    edges = pd.DataFrame({"source": ["a", odd], "target": [odd, "c"], "w": [1e-05, 2.0], "km": [0.0, 1e300]})
    graph = Graph.from_edges(edges, weight="w", distance="km", direction="out")
    table = pd.DataFrame({"club": [odd, None], "size": [-np.inf, 1e22], "paid": [True, False]}, ["c", "a"])
    write_network(graph, table, path := tmp_path / f"out.{suffix}")
    network = nx.DiGraph(getattr(nx, "read_pajek" if suffix == "net" else f"read_{suffix}")(path))
    measures = [(*ends, data["weight"], float(data["distance"])) for *ends, data in network.edges(data=True)]
    assert measures == list(edges.itertuples(index=False, name=None))
    assert nx.get_node_attributes(network, "club") == {"c": odd}
    assert {node: float(size) for node, size in nx.get_node_attributes(network, "size").items()} == dict(table["size"])
    assert nx.get_node_attributes(network, "paid")["c"] == ("True" if suffix == "net" else True)


@pytest.mark.parametrize(
    ("nodes", "columns", "suffix", "message"),
    [
        ([7, "7"], [], "gml", "both be written as '7'"),
        (["a", "b"], ["my age", "my_age"], "gml", "both be called 'my_age'"),
        (["a", 'b"'], [], "net", "Pajek cannot hold"),
        (["a", "b\x07"], [], "gexf", "XML cannot hold"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, nodes, columns, suffix, message):
    graph = Graph.from_edges(pd.DataFrame([nodes], columns=["source", "target"]))
    with pytest.raises(ValueError, match=message):
        write_network(graph, pd.DataFrame(1, graph.nodes, columns), tmp_path / f"out.{suffix}")
    assert not list(tmp_path.iterdir())


def test_csv_is_what_pandas_would_write(tmp_path, monkeypatch):
    monkeypatch.setattr("graphknn.files.writing._ROWS", 2)
    table = pd.DataFrame(
        {
            "a,b": ['x "y"', None, "two\nlines"],
            "mixed": [1, 1.0, True],
            "single": np.array([0.1, np.nan, 1e20], np.float32),
            "day": pd.to_datetime(["2020-01-02", None, "2021-03-04"]),
            "grade": pd.Categorical([3, None, 1]),
            "paid": pd.array([True, None, False]),
        }
    )
    for part in (table, table[["a,b"]], table[:0]):
        write_table(part, tmp_path / "out.csv")
        assert (tmp_path / "out.csv").read_bytes().decode() == part.to_csv(index=False, lineterminator="\n")
