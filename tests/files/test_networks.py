import gzip
import re

import networkx as nx
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphknn import Graph, read

TRIANGLE = {("ann", "bo"), ("bo", "cy"), ("cy", "ann")}


def arcs(graph):
    edges = graph.to_edges()
    return dict(zip(zip(edges["source"], edges["target"], strict=True), edges["weight"], strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "source,target\nann,bo\nbo,cy\ncy,ann",
        "Weight;TARGET;Source \n1,5;bo;ann\n2;cy;bo\n3;ann;cy\n",
        "My friends\n\nFrom,To\nann,bo\n\nbo,cy\n,\ncy,ann\n",
        "ann,bo\nbo,cy\ncy,ann",
        "ann bo\r\nbo\tcy\r\n  cy   ann \r\n",
        "# Nodes: 3 Edges: 3\n# FromNodeId\tToNodeId\nann\tbo\nbo\tcy\ncy\tann",
        "% sym unweighted\n% 3 3\nann bo\nbo cy\n# last\ncy ann",
        "ann bo {}\nbo cy {'weight': 2, 'x': \"it's\"}\ncy ann {}\n",
        "who,whom,weight\nann,bo,1\nbo,cy,2\ncy,ann,1",
        ",source,target\n0,ann,bo\n1,bo,cy\n2,cy,ann",
        "source,target\nann,bo\nsource,target\nbo,cy\ncy,ann\nann,ann\nann,bo",
    ],
)
def test_edge_lists_as_people_write_them(saved, text):
    graph, table = read(saved(text), direction="out")
    assert arcs(graph) == dict.fromkeys(TRIANGLE, 1)
    assert table.index.equals(graph.nodes)


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("1 2\n2 3", [1, 2, 3]),
        ("My small graph\n1 2\n2 3", [1, 2, 3]),
        ("a,b\n1,2\n2,3", [1, 2, 3]),
        ("source,target\n007,7\n7,8", ["007", "7", "8"]),
        ("source,target\nNA,null\nnan,N/A", ["NA", "null", "nan", "N/A"]),
        ("source,target\n1.0,1.00\n1e0,1", ["1.0", "1.00", "1e0", "1"]),
        ("source,target\n+49,49", ["+49", "49"]),
        ("source,target\ntrue,TRUE\nFalse,false", ["true", "TRUE", "False", "false"]),
        (f"source,target\n{2**62 + 1},{2**62}\n\n1,2", [2**62 + 1, 2**62, 1, 2]),
        (f"source,target\n{2**64 - 1},1", [str(2**64 - 1), "1"]),
        ("source,target\n" + "1,2\n" * 300 + "2,x", ["1", "2", "x"]),
        ("source,target\n" + "1,2\n" * 300 + "2,01", ["1", "2", "01"]),
        ("go from\nfrom to\nto go", ["go", "from", "to"]),
        ("#a,#b\n#b,#c", ["#a", "#b", "#c"]),
        ("1 2 0,5\n2 3 1,5", [1, 2, 3]),
        ("Ann Lee,Bo Li\nBo Li,Cy Wu", ["Ann Lee", "Bo Li", "Cy Wu"]),
    ],
)
def test_ids_stay_as_typed(saved, text, nodes):
    assert read(saved(text))[0].nodes.tolist() == nodes


def test_a_first_row_that_may_be_a_header_is_asked_about(saved):
    path = saved("person,friend\nann,bo\nbo,cy")
    with pytest.raises(ValueError, match="'person', 'friend', may be a header or an edge; pass header=True"):
        read(path)
    assert len(read(path, header=True)[0]) == 3
    assert len(read(path, header=False)[0]) == 5
    assert len(read(path, source="Friend", target="person")[0]) == 3


def test_weights_count_only_when_asked_for(saved):
    path = saved("Source;Target;Weight;km\na;b;1,5;7\na;b;2;3\nb;a;1;9")
    assert arcs(read(path)[0]) == {("a", "b"): 1, ("b", "a"): 1}
    assert arcs(read(path, weight="weight")[0]) == {("a", "b"): 3.5, ("b", "a"): 3.5}
    assert arcs(read(path, weight="weight", direction="in")[0]) == {("a", "b"): 1, ("b", "a"): 3.5}
    assert read(path, distance="km", direction="out")[0].distances.data.tolist() == [3, 9]
    assert arcs(read(saved("1 2 0.5"), weight="weight")[0])[1, 2] == 0.5
    assert arcs(read(saved("1 2 {'weight': 4}\n2 3 {}"), weight="weight", direction="out")[0]) == {(1, 2): 4, (2, 3): 1}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("source,target\na,b\nc,", {}, "row 3 has no target"),
        ("source,target,w\na,b,1\nb,c,", {"weight": "w"}, "row 3 has no 'w'"),
        ("source,target,w\na,b,1\nb,c,-2", {"weight": "w"}, r"edge \('b', 'c'\) is -2"),
        ("source,target\na,b", {"weight": "w"}, "no column 'w'"),
        ("source,target,w\nname,name,kg\na,b,1\nb,c,2", {}, "row 2, 'name', 'name', 'kg', has words"),
        ("season,home,away\n1,2,3\n1,3,4", {}, "source= and target="),
        ("0,1,1,0\n1,0,0,0\n1,0,0,1\n0,0,1,0", {}, "adjacency matrix"),
        ("ann bo\nbo Cy Young\nann cy", {}, "row 1 has fewer than 3 cells"),
        ("1:2\n2:3", {}, "two columns"),
        ("source,target\na,b", {"columns": ["age"]}, "nodes="),
        ("source,target\na,b", {"direction": "up"}, "'up'"),
    ],
)
def test_faults_in_edge_lists(saved, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(saved(text), **options)


@pytest.mark.parametrize(
    "text",
    [
        "id,age\n3,30\n1,10\n9,90",
        "age,Node\n30,3\n10,1\n90,9",
        "age,fips\n30,3\n10,1\n90,9",
        "Ages\n\nperson;age\n3;30\n1;10\n3;30\n9;90",
        "id,age,new_id\n703,30,3\n701,10,1\n709,90,9",
    ],
)
def test_a_node_table_adds_isolates_and_may_lack_nodes(saved, text):
    graph, table = read(saved("1 2\n2 3", "edges.txt"), saved(text), columns="age")
    assert table["age"].to_dict() == {3: 30, 1: 10, 9: 90, 2: None}
    assert table["age"].dtype == "Int64"
    assert graph.nodes.tolist() == [3, 1, 9, 2]
    assert set(arcs(graph)) == {(1, 2), (2, 1), (2, 3), (3, 2)}


def test_node_tables_without_a_header(saved):
    edges = saved("a b\nb c", "edges.txt")
    assert read(edges, saved("a\nb red\nc blue"))[1]["value"].fillna("").tolist() == ["", "red", "blue"]
    assert read(edges, saved("z red\nb red\nc blue"))[1].index.tolist() == ["z", "b", "c", "a"]


def test_numbered_edges_join_a_table_with_some_named_nodes(saved):
    graph, table = read(saved("1 2", "edges.txt"), saved("id,country\n1,NA\nNA,US\n2,DE"))
    assert table["country"].to_dict() == {"1": "NA", "NA": "US", "2": "DE"}
    assert set(arcs(graph)) == {("1", "2"), ("2", "1")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,x\nann,1\nann,2", "rows 2 and 3 both describe 'ann'"),
        ("id,x\nann,1\n,2", "row 3 has no 'id'"),
        ("id,x\nu,1\nv,2", r"none of its ids \('u', 'v'\)"),
        ("id,x\nann,1\nBo,2", "lists 'Bo' where the network has 'bo'"),
        ("id,x\nann,1\n7,2", "lists '7' where the network has '007'"),
    ],
)
def test_faults_in_node_tables(saved, text, message):
    with pytest.raises(ValueError, match=f"file.csv: .*{message}"):
        read(saved("ann bo\nbo 007", "edges.txt"), saved(text))


def test_one_workbook_or_two_parquet_files(tmp_path):
    edges = pd.DataFrame({"source": ["007", "7"], "target": ["7", "NA"]})
    nodes = pd.DataFrame({"id": ["007", "7", "NA"], "x": [0.5, None, 1.5]})
    with pd.ExcelWriter(book := tmp_path / "book.xlsx") as writer:
        nodes.to_excel(writer, sheet_name="Nodes", index=False)
        edges.to_excel(writer, sheet_name="Edges", index=False)
    edges.astype("category").to_parquet(tmp_path / "edges.parquet")
    nodes.set_index("id").to_parquet(tmp_path / "nodes.parquet")
    for graph, table in [read(book, book), read(tmp_path / "edges.parquet", tmp_path / "nodes.parquet")]:
        assert arcs(graph) == arcs(Graph.from_edges(edges))
        assert table["x"].dropna().to_dict() == {"007": 0.5, "NA": 1.5}


WRITERS = {"graphml": nx.write_graphml, "gexf": nx.write_gexf, "gml": nx.write_gml, "net": nx.write_pajek}


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("suffix", [*WRITERS, "graphml.gz"])
def test_graph_files_agree_with_networkx(tmp_path, suffix, kind):
    network = kind()
    network.add_weighted_edges_from([("007", "7", 1.5), ("7", "007", 2.0), ("007", "7", 4.0), ("7", "7", 1.0)])
    network.add_edge("NA", "Zoë & <Bo>")
    network.add_node("alone", club="red team")
    if suffix != "net":
        network.add_node("7", age=31, height=1.75, club="blue")
    WRITERS[suffix.removesuffix(".gz")](network, tmp_path / f"file.{suffix}")
    for options in [{}, {"weight": "weight"}, {"weight": "weight", "direction": "in"}, {"direction": "both"}]:
        graph, table = read(tmp_path / f"file.{suffix}", **options)
        assert arcs(graph) == arcs(Graph.from_networkx(network, **options))
    assert graph.nodes.tolist() == list(network)
    for name in {name for _, attributes in network.nodes(data=True) for name in attributes}:
        assert table[name].dropna().to_dict() == nx.get_node_attributes(network, name)


GRAPHML = """<graphml><key id="c" for="node" attr.name="member" attr.type="boolean"><default>false</default></key>
<graph edgedefault="undirected"><edge source="1" target="2"/><edge source="2" target="3" directed="true"/>
<node id="1"><data key="c">True</data></node><node id="2"/><node id="3"/></graph></graphml>"""
GEXF = """<gexf xmlns="http://gexf.net/1.3"><graph><attributes class="node">
<attribute id="0" title="member" type="boolean"><default>false</default></attribute></attributes>
<nodes><node id="1"><attvalues><attvalue for="0" value="true"/></attvalues></node><node id="2"/><node id="3"/></nodes>
<edges><edge source="1" target="2"/><edge source="2" target="3" type="directed"/></edges></graph></gexf>"""
PAJEK = "% a\n*Vertices 3\n*Edges\n1 2\n*Arcslist\n2 3\n*Partition member.clu\n*Vertices 3\n1\n0\n0\n"
GML = """# a\ngraph [ directed 1 node [ id 1 label "x" member 1 graphics [ id 9 ] ] node [ id 2 label "x" member 0 ]
node [ id 3 member 0 ] edge [ source 1 target 2 ] edge [ source 2 target 1 ] edge [ source 2 target 3 ] ]"""


@pytest.mark.parametrize(("suffix", "text"), [("graphml", GRAPHML), ("gexf", GEXF), ("paj", PAJEK), ("gml", GML)])
def test_mixed_directions_and_defaults(saved, suffix, text):
    graph, table = read(saved(gzip.compress(text.encode()), f"file.{suffix}.gz"), columns="Member")
    assert set(arcs(graph)) == {(1, 2), (2, 1), (2, 3)}
    assert table["Member"].tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("graphml", GRAPHML[:-20], "not well-formed GraphML .*line 3"),
        ("graphml", GRAPHML.replace('id="3"', 'id="2"'), "two nodes have the id '2'"),
        ("graphml", GRAPHML.replace('target="3"', 'target="4"'), "edge number 2 ends at '4'"),
        ("graphml", GRAPHML.replace("True", "maybe"), "'member' is declared as boolean.*'maybe'"),
        ("graphml", GRAPHML.replace("</graphml>", "<graph/></graphml>"), "several graphs"),
        ("gexf", GEXF.replace("</attvalues>", '<attvalue for="0" value="false"/></attvalues>'), "changes over time"),
        ("gml", GML[:-2], "cut short"),
        ("gml", "source,target\n1,2", "0 GML graphs"),
        ("net", "*Vertices 2\n*Edges\n1 3", "ends at '3'"),
        ("net", "1 2\n2 3", "no node"),
    ],
)
def test_faults_in_graph_files(saved, suffix, text, message):
    with pytest.raises(ValueError, match=message):
        read(saved(text, f"file.{suffix}"))


def test_pajek_matrix(saved):
    graph, _ = read(saved('*Vertices 2\n1 "a b"\n2 "c"\n*Matrix\n0 2.5\n0 0\n', "file.net"), weight="weight")
    assert arcs(graph) == {("a b", "c"): 2.5}


@pytest.mark.parametrize(
    ("edges", "nodes", "vertices", "directed_edges", "attribute", "classes"),
    [
        ("LesMiserables.gexf", None, 77, 254, "Modularity Class", 9),
        ("email-Eu-core.txt", "email-Eu-core-department-labels.txt", 1005, 2 * 16064, "value", 42),
        ("polblogs.gml", None, 1490, 19022, "value", 2),
        ("polbooks.gml", None, 105, 2 * 441, "value", 3),
        ("polbooks.gml", "political-books-nodes.csv", 105, 2 * 441, "political_ideology", 3),
        ("political-books-edges.csv", "political-books-nodes.csv", 105, 2 * 441, "political_ideology", 3),
        ("quaker-edges.csv", "quaker-nodes.csv", 96, 2 * 162, "gender", 2),
        ("quakers-network.graphml", "quaker-nodes.csv", 96, 2 * 162, "gender", 2),
    ],
)
def test_real_files_open_with_no_option(data, edges, nodes, vertices, directed_edges, attribute, classes):
    graph, table = read(data / "files" / edges, nodes and data / "files" / nodes)
    assert (len(graph), graph.weights.nnz) == (vertices, directed_edges)
    assert (table[attribute].nunique(), table[attribute].count()) == (classes, vertices)


WORDS = "007 a id source target NA 1,5 2024-01-02 3/4/2024 true inf Total {} 5% 1e999 '= sep=; ```"
PIECES = st.sampled_from([*'12,,;\t \n\n\n"#-.\xa0', *WORDS.split(), "9" * 25])
SCRAPS = st.lists(PIECES, max_size=30).map("".join)


@given(edges=SCRAPS, nodes=SCRAPS, weight=st.sampled_from([None, "weight"]))
def test_any_text_is_read_or_refused_by_name(tmp_path_factory, edges, nodes, weight):
    folder = tmp_path_factory.getbasetemp()
    for name, text in [("edges.csv", edges), ("nodes.csv", nodes), ("plain.csv", "1,2\n2,a\n")]:
        (folder / name).write_text(text, "utf-8")
    for paths, options in [(["edges.csv"], {"weight": weight}), (["plain.csv", "nodes.csv"], {})]:
        try:
            graph, table = read(*(folder / path for path in paths), **options)
        except ValueError as error:
            assert re.match(r".*(edges|nodes)\.csv: .*\.$", str(error), re.S)
        else:
            assert graph.nodes.equals(table.index)


def test_an_end_without_its_partner_is_not_paired_with_another_column(saved):
    with pytest.raises(ValueError, match="are the ends of an edge"):
        read(saved("target,weight,since\n7,1.5,2021-03-14\n8,2.5,2021-03-15\n"))


@pytest.mark.parametrize("text", ["source,target\n2,0\n1,2\n", "2 0\n1 2\n", 'source,target\n"2","0"\n"1","2"\n'])
def test_ids_from_zero_line_up_with_an_array(tmp_path, text):
    (tmp_path / "edges.csv").write_text(text)
    graph = read(tmp_path / "edges.csv")[0]
    assert graph.nodes.tolist() == [0, 1, 2]
    assert graph.weights.toarray().tolist() == [[0, 0, 1], [0, 0, 1], [1, 1, 0]]
