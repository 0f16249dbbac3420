"""`graphknn predict` and `graphknn build`."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from graphknn.cli.common import check_paths, deliver, loss, reading, wants_network, with_ids
from graphknn.cli.program import say
from graphknn.files import write_network
from graphknn.files.features import read_features
from graphknn.files.tabular import Options
from graphknn.files.writing import NETWORK_FORMATS, TABLE_FORMATS
from graphknn.runtime import spans
from graphknn.search import knn_graph
from graphknn.smoothing import encode


def build(arguments: Namespace) -> None:
    """Print or save a table's K-nearest-neighbour graph."""
    check_paths(arguments.output, [arguments.table], TABLE_FORMATS + NETWORK_FORMATS)
    table = _read(arguments.table, arguments, columns=arguments.columns, exclude=arguments.exclude or (), unique=True)
    names = ("metric", "p", "scale", "weights", "bandwidth", "ties", "recall")
    graph = knn_graph(table, arguments.k, **{name: getattr(arguments, name) for name in names})
    if wants_network(arguments.output):
        write_network(graph, table, arguments.output)
    else:
        deliver(graph.to_edges(), arguments.output)
    search = "exact search" if graph.recall is None else f"measured recall {graph.recall:.3f}"
    say(f"{len(graph):,} rows compared by {table.shape[1]:,} columns, {graph.weights.nnz:,} edges; {search}")


def predict(arguments: Namespace) -> None:
    """Tune an estimator on the rows whose target is known, and predict the new ones."""
    check_paths(arguments.output, [arguments.train, arguments.new])
    target = arguments.target
    table = _read(arguments.train, arguments, columns=arguments.columns, exclude=arguments.exclude or (), target=target)
    kind = encode(table[target], arguments.kind, target).kind
    known = table[table[target].notna()]
    X, y = known.drop(columns=target), known[target]
    if X.empty:
        raise ValueError(
            f"{arguments.train} has no {'row with a' if y.empty else 'column but'} {target!r} to learn from."
        )
    texts = [name for name, cells in X.items() if pd.api.types.is_string_dtype(cells.dropna())]
    new = _read(arguments.new, arguments, texts, columns=list(X))
    _refuse_respellings(X[texts], new, arguments)

    from graphknn.estimators import KNNClassifierCV, KNNRegressorCV

    model = (KNNClassifierCV if kind == "class" else KNNRegressorCV)("auto" if arguments.k is None else arguments.k)
    if kind == "class":
        codes, classes = pd.factorize(y, sort=True)
        model.fit(X, codes)
        blocks = (model.predict_proba(new.iloc[rows]) for rows in spans(len(new), 2e7 / len(classes)))
        winners, confidence = map(
            np.concatenate, zip(*((p.argmax(axis=1), p.max(axis=1)) for p in blocks), strict=True)
        )
        result = {target: classes[winners], f"{target}_confidence": confidence}
        baseline = {"error": 1 - np.bincount(codes).max() / len(y)}
    else:
        result = {target: model.fit(X, y.astype(float)).predict(new)}
        baseline = {"rmse": y.std(ddof=0)}
    deliver(with_ids(pd.DataFrame(result, new.index), new.index.name or "row"), arguments.output)
    skipped = f" ({len(table) - len(y):,} without a value left out)" * (len(y) < len(table))
    say(
        f"{target}: {len(new):,} predicted from {len(y):,} rows{skipped}, with K = {model.n_neighbors_}; on held-out "
        f"rows, {loss(model.evaluation_.scores.loc[model.n_neighbors_])} (baseline: {loss(pd.Series(baseline))})"
    )


def _read(path: str, arguments: Namespace, texts: Sequence[str] = (), **choices: Any) -> pd.DataFrame:
    options = Options(**reading(arguments), sheet=arguments.sheet)
    options.text += texts
    return read_features(path, options, id_column=arguments.id_column, **choices)


def _refuse_respellings(known: pd.DataFrame, new: pd.DataFrame, arguments: Namespace) -> None:
    """A known category in another letter case would silently count as an unseen one."""
    for name, cells in known.items():
        levels = set(cells.dropna().unique())
        if name not in (arguments.text or []) and len(levels) <= max(30, len(cells) / 20):
            spellings = {level.casefold(): level for level in levels}
            for level in map(str, new[name].dropna().unique()):
                if level not in levels and level.casefold() in spellings:
                    raise ValueError(
                        f"column {name!r} has {level!r} in {arguments.new} but {spellings[level.casefold()]!r} in "
                        f"{arguments.train}; spell them alike, or pass text={name!r} if they differ."
                    )
