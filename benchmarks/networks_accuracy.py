"""The error of `impute` with its defaults, beside that of the best peer, which is chosen in hindsight for each case.

python -m benchmarks.networks_accuracy [PATTERN ...] [--cache=FOLDER] [--rename]

Patterns match `graph.attribute`. The cache keeps the peers' errors between runs. With equally many labels in each
class, or none in a component, most methods answer with the first class. `--rename` rotates the classes' names from
split to split, so that this is right no more often than by chance.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import graphknn as gk
from benchmarks import networks_data as data
from benchmarks.harness import Table, chosen, geometric_mean

AMOUNTS = {"class": [1, 5, 0.1, 0.5, 0.9], "number": [0.1, 0.5, 0.9]}
RENAME = "--rename" in sys.argv
CASES = {
    f"{name}.{column}": (name, column, kind)
    for kind, sets in {"class": data.CLASSES, "number": data.NUMBERS}.items()
    for name, columns in sets.items()
    for column in columns
}


def splits(case, amount):
    """Yield the truth, the known values and the vertices to score. Small graphs and few labels get more splits."""
    truth = data.truth_of(*CASES[case])
    count = 30 if len(truth) < 500 else 10 if isinstance(amount, int) else 5 if len(truth) < 5000 else 3
    for seed in range(count):
        known = data.known_mask(truth, amount, seed)
        named = truth
        if RENAME and CASES[case][2] == "class":
            names = np.roll(np.arange(np.nanmax(truth) + 1), seed)
            named = np.append(names, np.nan)[np.nan_to_num(truth, nan=-1).astype(int)]
        yield named, np.where(known, named, np.nan), ~known & ~np.isnan(truth)


def peer_errors(case, amount, cache=None):
    """Return each peer's mean error. A split that a peer cannot take counts with the baseline's error."""
    name, _, kind = CASES[case]
    file = Path(cache, f"{case}-{amount}{'-renamed' * RENAME}.json") if cache else None
    if file and file.exists():
        return json.loads(file.read_text())
    peers = data.class_peers if kind == "class" else data.number_peers
    table = pd.DataFrame(
        {peer: data.error(truth, answer, rows, kind) for peer, answer in peers(name, values).items()}
        for truth, values, rows in splits(case, amount)
    )
    errors = table.apply(lambda peer: peer.fillna(table["baseline"])).mean().to_dict()
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(errors))
    return errors


def our_error(case, amount):
    name, _, kind = CASES[case]
    graph = data.load(name)[0]
    return np.mean(
        [
            data.error(truth, gk.impute(graph, values, kind=kind, fallback=True).values, rows, kind)
            for truth, values, rows in splits(case, amount)
        ]
    )


def main():
    cache = next((word.split("=", 1)[1] for word in sys.argv if word.startswith("--cache=")), None)
    warnings.filterwarnings("ignore", category=FutureWarning, module="scipy")  # from the peers' calls
    table = Table("case", "known", "auto", "best peer", "its error", "ratio")
    results = []
    for case in chosen(list(CASES)):
        name, _, kind = CASES[case]
        for amount in AMOUNTS[kind]:
            peer, theirs = min(peer_errors(case, amount, cache).items(), key=lambda item: item[1])
            ours = our_error(case, amount)
            known = f"{amount:.0%}" if isinstance(amount, float) else f"{amount} per class"
            table.add(case, known, ours, peer, theirs, ours / theirs)
            results.append((kind, name in data.HELD_OUT, ours / theirs, ours - theirs))
    for kind, rows in pd.DataFrame(results, columns=["kind", "held_out", "ratio", "excess"]).groupby("kind"):
        over = (rows["excess"] > 0.01 if kind == "class" else rows["ratio"] > 1.02).sum()
        halves = {"held out" if held else "development": part for held, part in rows.groupby("held_out")["ratio"]}
        print(
            f"\n{kind}: geometric mean {geometric_mean(rows['ratio']):.3f}",
            *(f"({half} {geometric_mean(part):.3f})" for half, part in halves.items()),
            f"and {over} of {len(rows)} cases more than {'1 point' if kind == 'class' else '2%'} above the best peer",
        )


if __name__ == "__main__":
    main()
