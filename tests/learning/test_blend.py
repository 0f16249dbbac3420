"""What the strategy "auto" promises, on graphs whose truth is planted."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn.linear_model import Ridge

import graphknn as gk
from graphknn.learning import ridge, stacking
from graphknn.learning.evidence import Feature, Opinions
from tests.smoothing.oracle import hide, planted


def error(graph, truth, share, **options):
    values, hidden = hide(truth, share)
    found = gk.impute(graph, values, kind="class", fallback=True, **options).values.to_numpy()
    return (found != truth)[hidden].mean()


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9, 0.98])
def test_it_keeps_up_with_the_best_named_strategy(share):
    G, groups = planted(1500, inside=0.75, degree=6)
    best = min(error(G, groups, share, strategy=name) for name in ["observed", "diffuse", "propagate", "poisson"])
    assert error(G, groups, share) < best + 0.01


def test_it_wins_where_unlike_vertices_link():
    G, groups = planted(600, groups=2, inside=0.05)
    assert error(G, groups, 0.5) < 0.05 and error(G, groups, 0.5, strategy="observed") > 0.9


@pytest.mark.parametrize("flipped", [False, True])
def test_it_finds_the_direction_that_matters(flipped):
    rng, groups = np.random.default_rng(0), np.arange(600) % 3
    sources = np.arange(600).repeat(4)
    targets = rng.integers(200, size=len(sources)) * 3 + (sources + 1) % 3  # each class points to the next
    matrix = sparse.csr_array((np.ones(len(sources)), (sources, targets)))
    assert error(matrix.T if flipped else matrix, groups, 0.4) < 0.05


def test_it_reads_the_degree():
    G = nx.barabasi_albert_graph(800, 3, seed=0)
    truth = np.log([degree for _, degree in G.degree])
    values, hidden = hide(truth, 0.7)
    assert np.std((gk.impute(G, values).values - truth)[hidden]) < 0.2 * truth.std()


@pytest.mark.parametrize("count", [30, 3000])
def test_a_long_path_is_split_near_its_middle(count):
    found = gk.impute(nx.path_graph(count), {0: "a", count - 1: "b"}).values
    assert found.is_monotonic_increasing and (found == "a").mean() == pytest.approx(0.5, abs=0.05)


def test_a_class_seen_only_outside_the_giant_component_goes_where_no_label_is_near():
    G, groups = planted(600, groups=2, inside=0.95, degree=16)
    G.add_node("alone")
    assert (gk.impute(G, {0: 0, "alone": 1}).values.iloc[:600] == groups).mean() > 0.8
    small = nx.path_graph(10)
    small.add_node("alone")
    assert gk.impute(small, {0: "b", "alone": "a"}).values.tolist() == ["b"] * 10 + ["a"]


@pytest.mark.parametrize("inside", [0.34, 0.6, 0.8])
def test_its_probabilities_are_calibrated(inside):
    G, groups = planted(4500, inside=inside, degree=5)
    values, hidden = hide(groups, 0.7)
    frame = gk.impute(G, values, kind="class", fallback=True).to_frame()[hidden]
    sure, right = frame["value_confidence"], frame["value"] == groups[hidden]
    assert (sure - right).groupby(sure.rank(method="first") * 4 // (len(sure) + 1)).mean().abs().max() < 0.06


def test_explain_shows_what_the_blend_relied_on():
    G, groups = planted(400, inside=0.34)
    x = np.random.default_rng(0).normal(size=400)
    values, hidden = hide(3 * x + 10, 0.3)
    node = int(np.flatnonzero(hidden & (np.abs(x) > 1))[0])
    estimate = gk.impute(G, values, covariates=np.column_stack([x, groups]))
    table = estimate.explain(node, by="smoother")
    assert table.index[0] in ("covariates", "all covariates") and table["share"].sum() == pytest.approx(1)
    assert np.nanmean(values) + table["contribution"].sum() == pytest.approx(estimate.values[node], abs=1e-4)
    assert estimate.explain(node).attrs["blend"] == table["share"].to_dict()
    with pytest.raises(ValueError, match="no blend"):
        gk.impute(G, values, strategy="mean").explain(node, by="smoother")


@pytest.mark.parametrize("form", ["array", "frame", "names", "sparse", "wide"])
def test_covariates_help_in_every_form_and_reach_lone_vertices(form):
    G, groups = planted(450, inside=0.34)
    G.remove_edges_from(list(G.edges(range(30))))
    rng = np.random.default_rng(1)
    x = np.where(rng.random(450) < 0.05, np.nan, groups + rng.normal(0, 0.1, 450))
    nx.set_node_attributes(G, dict(enumerate(x)), "x")
    words = rng.random((450, 90)) < np.where(np.arange(90) % 3 == groups[:, None], 0.3, 0.02)
    covariates = {
        "array": np.column_stack([x, rng.random(450)]),
        "frame": pd.DataFrame({"x": x, "colour": rng.choice(["red", "blue", None], 450)})[::-1],
        "names": ["x"],
        "sparse": sparse.csc_matrix(words),
        "wide": words + rng.normal(0, 0.1, words.shape),
    }[form]
    assert error(G, groups, 0.5, covariates=covariates) < 0.12
    status = gk.impute(G, hide(groups, 0.5)[0], kind="class", covariates=covariates).status
    assert (status[:30][~np.isnan(x[:30])] != "unreached").all()


def test_the_columns_of_a_table_are_imputed_from_each_other():
    G, _ = planted(600, inside=0.34)
    x = np.random.default_rng(2).normal(size=600)
    truth = pd.DataFrame({"x": x, "y": 2 - x, "sign": np.where(x > 0, "up", "down")})
    table = truth.mask(np.random.default_rng(3).random(truth.shape) < 0.15)
    found = gk.impute(G, table, covariates=table).values
    gaps = table["x"].isna() & table["y"].notna()
    assert (found["x"] - x)[gaps].std() < 0.3
    assert (found["sign"] == truth["sign"])[table["sign"].isna()].mean() > 0.85
    alone = gk.impute(G, table["x"], covariates=table[["y", "sign"]]).values
    assert_allclose(found["x"], alone)  # so a column is never its own covariate


def test_covariates_are_an_error_with_another_strategy():
    with pytest.raises(ValueError, match="strategy='mean' cannot use covariates"):
        gk.impute(nx.path_graph(3), {0: "a"}, strategy="mean", covariates=np.eye(3))


def test_units_and_class_names_do_not_matter():
    G, groups = planted(300, inside=0.7)
    values = hide(groups + np.sin(np.arange(300)), 0.5)[0]
    assert_allclose(gk.impute(G, values * 1e-9 + 1e-6).values, gk.impute(G, values).values * 1e-9 + 1e-6, atol=1e-12)
    codes = hide(groups, 0.5)[0]
    ahead, back = (gk.impute(G, each, kind="class").probabilities.to_numpy() for each in (codes, 2 - codes))
    assert_allclose(ahead, back[:, ::-1], atol=0.01)


def test_very_many_classes_are_blended_too():
    G, groups = planted(3000, groups=150, inside=0.8, degree=10)
    assert error(G, groups, 0.5) <= error(G, groups, 0.5, strategy="observed")


@pytest.mark.parametrize(("inside", "known"), [(0.9, 0.01), (0.95, 0.02)])
def test_suggested_labels_beat_random_ones(inside, known):
    G, groups = planted(1200, groups=24, inside=inside, degree=6)
    values = hide(groups, 1 - known)[0]

    def after(picks):
        more = values.copy()
        more[picks] = groups[picks]
        return (gk.impute(G, more, kind="class", fallback=True).values != groups).mean()

    drawn = [np.random.default_rng(seed).choice(1200, 20, replace=False) for seed in range(3)]
    assert after(gk.impute(G, values, kind="class").suggest(20).index) < np.mean([after(picks) for picks in drawn])


@pytest.mark.parametrize("shape", [(40, 5), (12, 30)])
def test_ridge_agrees_with_scikit_learn(shape):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=shape), rng.normal(size=(shape[0], 2))
    fit = ridge.ridge(X, Y + X[:, :2])
    model = Ridge(fit.penalty)
    assert_allclose(fit(X), model.fit(X, Y + X[:, :2]).predict(X), atol=1e-3)
    others = ~np.eye(len(X), dtype=bool)
    left_out = [model.fit(X[rows], (Y + X[:, :2])[rows]).predict(X[~rows])[0] for rows in others]
    assert fit.error == pytest.approx(((Y + X[:, :2] - left_out) ** 2).sum(), rel=1e-3)


def test_the_weights_of_classes_are_the_likeliest():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2, 2000, 3)).astype(np.float32)
    truth = (2 * values[0] - values[1] + rng.gumbel(size=(2000, 3))).argmax(axis=1)
    opinions = Opinions(
        [Feature("a", values[0], spread=99), Feature("b", values[1], spread=99)], rng.random((2000, 1)) * 9
    )
    table = stacking.stacked(opinions)

    def surprise(weights):
        scores = table @ weights
        return (np.log(np.exp(scores).sum(axis=1)) - scores[np.arange(2000), truth]).sum()

    found = stacking.fit_classes(opinions, table, np.zeros((2000, 3), np.float32), truth)
    assert_allclose(found, optimize.minimize(surprise, np.zeros(4)).x, atol=0.03)


@pytest.mark.parametrize(("name", "published"), [("cora", 0.815), ("citeseer", 0.703)])
def test_covariates_match_the_published_gcn(data, name, published):
    """Kipf and Welling 2017, on the public split."""
    folder = data / "graphs" / name
    nodes = pd.read_csv(folder / "nodes.csv", index_col="node")
    graph = gk.Graph.from_edges(pd.read_csv(folder / "edges.csv"), nodes=nodes.index)
    known, words = nodes["label"].where(nodes["split"] == "train"), sparse.load_npz(folder / "features.npz")
    found = gk.impute(graph, known, kind="class", covariates=words).values
    assert (found == nodes["label"])[nodes["split"] == "test"].mean() >= published
