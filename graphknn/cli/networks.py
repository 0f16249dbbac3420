"""`graphknn impute` and `graphknn evaluate`."""

from argparse import Namespace
from typing import Any

import pandas as pd

from graphknn import analysis
from graphknn.analysis.plots.style import pyplot
from graphknn.cli.common import check_paths, deliver, loss, reading, wants_network, with_ids
from graphknn.cli.program import say
from graphknn.files import read, write_network
from graphknn.files.names import find, key
from graphknn.files.storage import format_of, replacing
from graphknn.files.writing import NETWORK_FORMATS, TABLE_FORMATS
from graphknn.graph import Graph

_ENOUGH = 2000  # masked values for a quality estimate


def impute(arguments: Namespace) -> None:
    """Fill the gaps, and say how well the same strategy does on known values."""
    check_paths(arguments.output, [arguments.edges, arguments.nodes], TABLE_FORMATS + NETWORK_FORMATS)
    graph, table, options = _problem(arguments, whole=wants_network(arguments.output))
    options["strategy"] = arguments.strategy
    estimate = analysis.impute(graph, table[arguments.attribute], fallback=arguments.fallback, **options)
    frame = estimate.to_frame()
    reports = [_report(estimate[name], table[name], options) for name in estimate.names]
    if wants_network(arguments.output):
        write_network(graph, table.assign(**dict(frame.items())), arguments.output)
    else:
        deliver(with_ids(frame, "node"), arguments.output)
    for report in reports:
        say(report)


def _report(estimate: analysis.Estimate, values: pd.Series, options: dict[str, Any]) -> str:
    counts, known = estimate.status.value_counts(), int(values.count())
    if known == len(values):
        return f"{values.name}: there is no gap to fill"
    done = [f"{counts[status]:,} {status}" for status in ("estimated", "fallback", "unreached") if status in counts]
    line = f"{values.name}: {known:,} known, {', '.join(done)}"
    if known < 5:
        return f"{line}; too few are known to measure the error"
    scores = analysis.cross_validate(estimate.graph, values, cv=5 if known < 5 * _ENOUGH else 0.2, **options).scores
    ours, baseline = scores.loc[options["strategy"]], scores.loc["baseline"].drop("stderr")
    return f"{line}; on masked values, {loss(ours)} (baseline without the network: {loss(baseline)})"


def evaluate(arguments: Namespace) -> None:
    """Print the scores of the strategies, and draw them if asked."""
    check_paths(arguments.output, [arguments.edges, arguments.nodes])
    check_paths(arguments.plot, [arguments.edges, arguments.nodes], (".png", ".svg", ".pdf"))
    if len(arguments.attribute) > 1:
        raise ValueError(f"--attribute is given {len(arguments.attribute)} times; evaluate one at a time.")
    if arguments.plot:
        pyplot().switch_backend("agg")
    graph, table, options = _problem(arguments, whole=False)
    values = table[arguments.attribute[0]]
    evaluation = analysis.cross_validate(
        graph, values, strategy=arguments.strategy, cv=arguments.cv, repeats=arguments.repeats, **options
    )
    if arguments.plot:
        figure = evaluation.plot().figure
        with replacing(arguments.plot) as scratch:
            figure.savefig(scratch, dpi=150, format=format_of(arguments.plot)[1:])
        pyplot().close(figure)
    scores, best = evaluation.scores, evaluation.best
    deliver(scores.reset_index(), arguments.output)
    if best == "baseline":
        say(f"{values.name}: no strategy beats the baseline, which ignores the network: {loss(scores.loc[best])}")
    else:
        baseline = loss(scores.loc["baseline"].drop("stderr"))
        say(f"{values.name}: {best} is best, with {loss(scores.loc[best])} (baseline without the network: {baseline})")


def _problem(arguments: Namespace, whole: bool) -> tuple[Graph, pd.DataFrame, dict[str, Any]]:
    """Read the network with the attributes named, or `whole` with all; return the options for smoothing too."""
    spelled = {key(name): name for name in arguments.attribute}  # an attribute in another case is not a covariate
    arguments.attribute = list(spelled.values())
    covariates = [spelled.get(key(name), name) for name in arguments.covariates or []]
    names = list(dict.fromkeys([*arguments.attribute, *covariates]))
    given = {name: getattr(arguments, name) for name in ("weight", "direction", "source", "target", "id_column")}
    graph, table = read(
        arguments.edges, arguments.nodes, columns=None if whole else names, **given, **reading(arguments)
    )
    table = table.rename(columns={table.columns[find(list(table), name)]: name for name in names})
    options = {"kind": arguments.kind, "alpha": arguments.alpha}
    return graph, table, options | {"covariates": table[covariates] if covariates else None}
