import io
import os
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphknn as gk
from graphknn.cli import main
from graphknn.files import read_table

NETWORK = "edges.csv --nodes nodes.csv"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    club = nx.karate_club_graph()
    nx.to_pandas_edgelist(club).to_csv("edges.csv", index=False)
    nodes = pd.DataFrame({"Club": dict(club.nodes(data="club")), "age": dict(club.degree)})
    nodes.loc[34] = [None, 20]
    nodes["Club"] = nodes["Club"].replace("Officer", "=Zoë").where(nodes.index % 3 != 1)
    nodes.to_csv("nodes.csv", index_label="id")
    x = np.arange(60) + 0.5
    table = pd.DataFrame({"id": np.arange(60)[::-1], "x": x, "zip": "01067", "side": np.where(x < 30, "low", "high")})
    table.assign(double=2 * x + 0.25).to_csv("train.csv", index=False)
    (tmp_path / "new.csv").write_text("ZIP;X;id\n80331;2,5;007\n80331;55,5;007\n")
    return tmp_path


@pytest.fixture
def run(capsys):
    def call(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return call


def test_impute_prints_the_frame_and_one_line_on_its_quality(run, folder):
    status, out, err = run(f"impute {NETWORK} --attribute club --strategy propagate")
    graph, table = gk.read("edges.csv", "nodes.csv", columns="club")
    expected = gk.impute(graph, table["club"], strategy="propagate").to_frame().rename_axis("node")
    assert status == 0
    assert out.startswith("node,club,club_status,club_support,club_confidence\n0,Mr. Hi,observed,")
    (folder / "out.csv").write_text(out, "utf-8")
    pd.testing.assert_frame_equal(read_table("out.csv", id_column="node"), expected, check_dtype=False)
    assert ",=" not in out
    assert err.startswith("graphknn: club: 23 known, 11 estimated, 1 unreached; on masked values, error ")
    assert err.count("\n") == 1


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "tsv.gz", "graphml", "gml"])
def test_impute_writes_the_format_of_the_suffix(run, suffix):
    status, out, _ = run(f"impute {NETWORK} --attribute club --covariates age,CLUB --fallback -o out.{suffix}")
    table = gk.read(f"out.{suffix}")[1] if suffix.endswith("ml") else read_table(f"out.{suffix}")
    assert (status, out) == (0, "")
    assert set(table["club"]) == {"Mr. Hi", "=Zoë"}
    assert ("age" in table) == suffix.endswith("ml")


def test_evaluate_prints_the_scores_and_draws_them(run, folder):
    status, out, err = run(f"evaluate {NETWORK} --attribute age --kind number --cv loo --strategy mean --plot a.png")
    graph, table = gk.read("edges.csv", "nodes.csv")
    expected = gk.cross_validate(graph, table["age"], kind="number", cv="loo", strategy="mean").scores
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(out), index_col=0), expected)
    assert (status, (folder / "a.png").read_bytes()[1:4]) == (0, b"PNG")
    assert "no strategy beats the baseline" in err


def test_predict_classes_and_numbers(run):
    status, out, err = run("predict train.csv new.csv --target side --exclude double")
    assert (status, out) == (0, "id,side,side_confidence\n007,low,1.0\n007,high,1.0\n")
    assert "2 predicted from 60 rows" in err
    assert "baseline: error 50.0%" in err
    assert run("predict train.csv new.csv --target double --columns x -k 1")[1] == "id,double\n007,5.25\n007,111.25\n"


def test_build_keeps_ids_out_of_the_distance(run, folder):
    (folder / "points.csv").write_text(",ID,x\n0,900,0\n1,5,1\n2,901,3\n")
    status, out, _ = run("build points.csv -k 1")
    assert (status, out) == (0, "source,target,weight,distance\n900,5,1.0,1.0\n5,900,1.0,1.0\n901,5,1.0,2.0\n")
    run("build points.csv -k 1 -o points.gexf")
    assert gk.read("points.gexf", distance="distance")[0].distances.data.tolist() == [1, 1, 2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("impute nowhere.csv --attribute club", "nowhere.csv: No such file"),
        ("impute . --attribute club", "directory"),
        ("impute edges.csv --attribute club", "as --nodes."),
        (f"impute {NETWORK} --attribute party", "no column 'party'; the columns are 'id', 'Club', 'age'"),
        (f"impute {NETWORK} --attribute club --strategy best", "--strategy 'best'"),
        (f"impute {NETWORK} --attribute club --encoding ascii", "--encoding 'cp1252'"),
        (f"impute {NETWORK} --attribute club -o nodes.csv", "nodes.csv is an input"),
        (f"impute {NETWORK} --attribute club -o out.doc", "out.doc"),
        (f"impute {NETWORK} --attribute club -o no/out.csv", "does not exist"),
        (f"impute {NETWORK}", "--attribute"),
        (f"evaluate {NETWORK} --attribute age", "--kind 'number'"),
        (f"evaluate {NETWORK} --attribute club --cv often", "'often'"),
        (f"evaluate {NETWORK} --attribute club --plot a.txt", "use .png"),
        ("predict train.csv new.csv --target side", "new.csv: there is no column 'double'"),
        ("predict train.csv new.csv --target x --columns x", "no column but 'x'"),
        ("build train.csv -k 3", "scale"),
        ("build train.csv -k 60 --columns x", "60"),
        ("build train.csv -k three", "'three'"),
        ("build train.csv -k 3 --columns x --metric near", "'near'"),
        ("smooth", "'smooth'"),
    ],
)
def test_a_mistake_gives_one_line_and_changes_no_file(run, folder, line, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    status, out, err = run(line)
    assert status in (1, 2)
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_category_in_another_case_is_not_taken_for_a_new_one(run, folder):
    (folder / "new.csv").write_text("x,side\n1.5,LOW\n")
    assert (
        "'LOW' in new.csv but 'low' in train.csv" in run("predict train.csv new.csv --target double --exclude zip")[2]
    )


def test_demo_recovers_labels_and_shows_the_baseline(run):
    status, out, _ = run("demo")
    recovered = [line.split("recovers ")[1].split() for line in out.splitlines() if "recovers" in line]
    assert status == 0
    assert [int(words[0]) > 0.8 * int(words[2]) for words in recovered] == [True, True]
    assert sum(line.split()[:1] == ["baseline"] for line in out.splitlines()) == 2


@pytest.mark.parametrize("command", ["", "demo", "impute", "evaluate", "predict", "build"])
def test_help_has_examples_and_loads_no_library(command):
    words = [sys.executable, "-X", "importtime", "-m", "graphknn", *command.split(), "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert f"examples:\n  graphknn {command}" in done.stdout
    assert "numpy" not in done.stderr


def test_output_is_utf8_under_any_locale_and_a_closed_pipe_is_no_error():
    words = [sys.executable, "-m", "graphknn", *f"impute {NETWORK} --attribute club --strategy mean".split()]
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "Zoë".encode() in subprocess.run(words, capture_output=True, env=plain, check=True).stdout
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"rror:" not in process.stderr.read()


def test_a_built_graph_is_joined_to_its_table_by_row(run, folder):
    (folder / "plain.csv").write_text("size,side\n0.5,low\n0.5,\n9.5,high\n9.5,\n")
    assert run("build plain.csv -k 1 --columns size -o built.csv")[0] == 0
    command = "impute built.csv --nodes plain.csv --attribute side --strategy observed"
    assert "--id-column 'row'" in run(command)[2]
    filled = pd.read_csv(io.StringIO(run(f"{command} --id-column row")[1]))
    assert filled["side"].tolist() == ["low", "low", "high", "high"]
