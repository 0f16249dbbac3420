"""Covariates, intervals, calibration, `suspects`, `suggest`, and whether the overall mean makes a good stand-in.

python -m benchmarks.networks_trust [PATTERN ...]
"""

import time

import numpy as np

import graphknn as gk
from benchmarks import networks_data as data
from benchmarks.harness import Table, chosen

GCN = {"cora": 0.815, "citeseer": 0.703}  # Kipf and Welling 2017
NEURAL = {"income": 0.795, "education": 0.706, "unemployment": 0.781, "election": 0.691}  # Jia and Benson 2020
LABELLED = [
    "cora",
    "citeseer",
    "pubmed",
    "email_eu_core",
    "lastfm_asia",
    "facebook_pages",
    "polblogs",
    "squirrel_filtered",
]
MEASURED = [(name, column) for name, columns in data.NUMBERS.items() for column in columns if name != "lazega"]


def labelled():
    for name in LABELLED:
        yield name, data.load(name)[0], data.truth_of(name, data.CLASSES[name][0], "class")


def covariates():
    table = Table("case", "ours", "published", "seconds")
    for name, published in GCN.items():
        (graph, nodes), words, start = data.load(name), data.features(name), time.perf_counter()
        found = gk.impute(graph, nodes["label"].where(nodes["split"] == "train"), kind="class", covariates=words).values
        accuracy = (found == nodes["label"])[nodes["split"] == "test"].mean()
        table.add(f"{name}, accuracy on the public split", accuracy, published, time.perf_counter() - start)
    graph, nodes = data.load("county_2012")
    nodes = nodes.drop(columns="name")
    for column, published in NEURAL.items():
        truth, scores, start = nodes[column], [], time.perf_counter()
        for seed in range(5):
            known = data.known_mask(truth.to_numpy(), 0.6, seed)
            found = gk.impute(graph, truth.where(known), kind="number", covariates=nodes, fallback=True).values
            scores.append(1 - ((found - truth)[~known] ** 2).mean() / truth[~known].var(ddof=0))
        table.add(
            f"county_2012 {column}, R² with 60% known", np.mean(scores), published, (time.perf_counter() - start) / 5
        )


def intervals():
    table = Table("90% intervals cover", "10% known", "30% known", "50% known")
    for name, column in MEASURED:
        graph, truth, coverage = data.load(name)[0], data.truth_of(name, column, "number"), np.zeros((3, 10))
        for row, seed in np.ndindex(coverage.shape):
            known = data.known_mask(truth, [0.1, 0.3, 0.5][row], seed)
            estimate = gk.impute(graph, np.where(known, truth, np.nan), kind="number", fallback=True)
            lower, upper = estimate.interval(0.9).to_numpy().T
            coverage[row, seed] = ((lower <= truth) & (truth <= upper))[~known & ~np.isnan(truth)].mean()
        table.add(f"{name} {column}", *coverage.mean(axis=1))


def calibration():
    """The gap between confidence and accuracy, averaged over five equal bins of confidence."""
    table = Table("calibration error", "5 per class", "10% known", "50% known")
    for name, graph, truth in labelled():
        gaps = np.zeros((3, 3))
        for row, seed in np.ndindex(gaps.shape):
            known = data.known_mask(truth, [5, 0.1, 0.5][row], seed)
            frame = gk.impute(graph, np.where(known, truth, np.nan), kind="class", fallback=True).to_frame()
            excess = frame["value_confidence"] - (frame["value"] == truth)
            order = frame["value_confidence"][~known & ~np.isnan(truth)].sort_values(kind="stable").index
            gaps[row, seed] = np.mean([abs(part.mean()) for part in np.array_split(excess[order].to_numpy(), 5)])
        table.add(name, *gaps.mean(axis=1))


def suspects():
    table = Table("share of the flipped 5% found", "suspects", "neighbour disagreement")
    for name, graph, truth in labelled():
        links, classes, found = graph.symmetrize().weights.tocoo(), int(np.nanmax(truth)) + 1, []
        for seed in range(3):
            rng, flipped = np.random.default_rng(seed), data.known_mask(truth, 0.05, seed)
            values = np.where(flipped, (truth + rng.integers(1, classes, len(truth))) % classes, truth)
            ours = gk.impute(graph, values, kind="class").suspects(int(flipped.sum())).index
            differ = np.bincount(links.row, np.abs(values[links.row] - values[links.col]) > 0, len(truth))
            degrees = np.bincount(links.row, minlength=len(truth))
            plain = np.lexsort((-degrees, -differ / np.maximum(degrees, 1)))[: flipped.sum()]
            found.append([flipped[graph.nodes.get_indexer(ours)].mean(), flipped[plain].mean()])
        table.add(name, *np.mean(found, axis=0))


def suggest():
    """Label 2% more of the vertices, and score those that neither way labelled."""
    table = Table("error after 2% more labels", "from 2%: suggested", "at random", "from 20%: suggested", "at random")
    for name, graph, truth in labelled():
        errors = np.zeros((2, 2 if len(truth) > 5000 else 5, 2))
        for row, seed in np.ndindex(errors.shape[:2]):
            known, more = data.known_mask(truth, [0.02, 0.2][row], seed), len(truth) // 50
            estimate = gk.impute(graph, np.where(known, truth, np.nan), kind="class")
            ours = graph.nodes.get_indexer(estimate.suggest(more).index)
            drawn = np.random.default_rng(seed).choice(np.flatnonzero(~known), more, replace=False)
            masks = [known | np.isin(np.arange(len(truth)), picks) for picks in (ours, drawn)]
            found = [gk.impute(graph, np.where(mask, truth, np.nan), kind="class", fallback=True) for mask in masks]
            rest = ~masks[0] & ~masks[1] & ~np.isnan(truth)
            errors[row, seed] = [data.error(truth, each.values, rest, "class") for each in found]
        table.add(name, *errors.mean(axis=1).ravel())


def filling():
    table = Table('error of "mean" over that of "observed"', "10% missing", "50% missing", "90% missing")
    cases = [(name, graph, truth, "class") for name, graph, truth in labelled()]
    cases += [(f"{n} {c}", data.load(n)[0], data.truth_of(n, c, "number"), "number") for n, c in MEASURED]
    for name, graph, truth, kind in cases:
        result = gk.missing_curve(graph, truth, (0.1, 0.5, 0.9), strategy=["observed", "mean"], kind=kind)
        errors = result.scores[result.measure].unstack()
        table.add(name, *(errors["mean"] / errors["observed"]))


if __name__ == "__main__":
    cases = {case.__name__: case for case in [covariates, intervals, calibration, suspects, suggest, filling]}
    for case in chosen(list(cases)):
        cases[case]()
