"""The commands and their options."""

import argparse
import re
import textwrap
from typing import Any, NoReturn

from graphknn import __version__

_TABLES = ".csv, .tsv, .xlsx or .parquet"
_NETWORKS = ".graphml, .gexf, .gml or .net"
_STRATEGIES = "auto, observed, mean, diffuse, propagate or poisson"
_EXAMPLES = {
    "demo": ["demo"],
    "impute": [
        "impute edges.csv --nodes people.csv --attribute party -o filled.csv",
        "impute friends.graphml --attribute age --kind number --covariates city income",
    ],
    "evaluate": [
        "evaluate edges.csv --nodes people.csv --attribute party --plot errors.png",
        "evaluate friends.gml --attribute party --cv like_missing",
    ],
    "predict": [
        "predict measured.csv new.csv --target species",
        "predict sold.xlsx offers.xlsx --target price --kind number --exclude agent -o prices.xlsx",
    ],
    "build": [
        "build customers.csv -k 10 --scale zscore -o edges.csv",
        "build cities.csv -k 5 --columns lat lon --metric great_circle --id-column name -o cities.graphml",
    ],
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"graphknn: error: {' '.join(message.split())} (see `{self.prog} --help`)\n")


class _Names(argparse.Action):
    """Collect names given as `a b`, as `a,b` or by repeating the option. "Income, net" is one name."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        names = [name for value in values for name in re.split(r",(?! )", value)]
        setattr(namespace, self.dest, list(dict.fromkeys([*(getattr(namespace, self.dest) or []), *names])))


def build_parser() -> argparse.ArgumentParser:
    """Describe the command line."""

    def layout(summary: str, examples: list[str]) -> dict[str, Any]:
        return {
            "description": textwrap.fill(summary, 78),
            "epilog": "examples:\n" + "\n".join(f"  graphknn {example}" for example in examples),
            "formatter_class": argparse.RawDescriptionHelpFormatter,
        }

    summary = "Fill gaps in networks and tables from each vertex's or row's neighbours."
    parser = _Parser("graphknn", **layout(summary, [examples[0] for examples in _EXAMPLES.values()]))
    parser.add_argument("--version", action="version", version=f"graphknn {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for name, module, summary, add_options in [
        ("demo", "demo", "try it on a real network and a real table", lambda command: None),
        ("impute", "networks", "fill the gaps in an attribute of a network's nodes", _impute),
        ("evaluate", "networks", "compare the strategies by hiding known values", _evaluate),
        ("predict", "tables", "predict a column for new rows from their nearest known rows", _predict),
        ("build", "tables", "link each row of a table to its nearest rows", _build),
    ]:
        command = commands.add_parser(name, help=summary, **layout(summary.capitalize() + ".", _EXAMPLES[name]))
        command.set_defaults(module=module)
        add_options(command)
    return parser


def _impute(command: Any) -> None:
    _network(command, "the attribute to fill; repeat the option for several")
    command.add_argument("--strategy", default="auto", metavar="NAME", help=f"{_STRATEGIES} (default: auto)")
    command.add_argument("--fallback", action="store_true", help="give unreached nodes the mean or commonest class")
    _output(command, f"{_TABLES}, or with the edges {_NETWORKS}")
    _reading(command, network=True)


def _evaluate(command: Any) -> None:
    _network(command, "the attribute to hide and predict")
    _names(command, "--strategy", f"any of {_STRATEGIES} (default: all that apply)")
    schemes = "a number of folds, a share to hold out such as 0.2, loo, blocks or like_missing (default: 10)"
    command.add_argument("--cv", type=_scheme, default=10, metavar="SCHEME", help=schemes)
    command.add_argument("--repeats", type=int, default=1, metavar="N", help="how often to draw the masks anew")
    command.add_argument("--plot", metavar="PNG", help="also draw the errors, as .png, .svg or .pdf")
    _output(command, _TABLES)
    _reading(command, network=True)


def _predict(command: Any) -> None:
    command.add_argument("train", metavar="TRAIN", help="the rows whose target is known")
    command.add_argument("new", metavar="NEW", help="the rows to predict")
    command.add_argument("--target", required=True, metavar="NAME", help="the column to predict")
    _kind(command)
    command.add_argument("-k", type=_count, help="the number of neighbours (default: chosen on held-out rows)")
    _features(command)
    _output(command, _TABLES)
    _reading(command, network=False)


def _build(command: Any) -> None:
    command.add_argument("table", metavar="TABLE", help="a row for each vertex")
    command.add_argument("-k", type=_count, required=True, help="the number of neighbours")
    metrics = "euclidean (default), manhattan, chebyshev, minkowski, cosine, mahalanobis, great_circle, gower, ..."
    command.add_argument("--metric", default="euclidean", metavar="NAME", help=metrics)
    command.add_argument("-p", type=float, default=2, help="the power of the Minkowski metric")
    command.add_argument("--scale", metavar="NAME", help="zscore, minmax, robust or rank (default: none)")
    weights = "uniform (default), distance, inverse_square, gaussian or exponential"
    command.add_argument("--weights", default="uniform", metavar="NAME", help=weights)
    command.add_argument("--bandwidth", type=float, metavar="H", help="for gaussian and exponential weights")
    command.add_argument("--ties", default="first", choices=["first", "share"], help="at the k-th distance")
    command.add_argument("--recall", type=float, metavar="R", help="search approximately, to this recall")
    _features(command)
    _output(command, f"{_TABLES}, or with the rows as nodes {_NETWORKS}")
    _reading(command, network=False)


def _network(command: Any, attribute: str) -> None:
    command.add_argument("edges", metavar="EDGES", help=f"an edge list, or {_NETWORKS}")
    command.add_argument("--nodes", metavar="NODES", help="a table with a row for each node")
    command.add_argument("--attribute", required=True, action="append", metavar="NAME", help=attribute)
    _kind(command)
    _names(command, "--covariates", "other attributes to draw on")
    command.add_argument("--weight", metavar="NAME", help="the edges' column of weights (default: all count alike)")
    directions = "predict from successors, predecessors or both (default: as a graph file says, else both)"
    command.add_argument("--direction", choices=["out", "in", "both"], help=directions)
    command.add_argument("--alpha", type=float, default=0.9, help="how far evidence carries under diffuse")


def _features(command: Any) -> None:
    _names(command, "--columns", "the columns to compare rows by (default: all but the ids)")
    _names(command, "--exclude", "columns to leave out")


def _kind(command: Any) -> None:
    note = "needed for whole numbers, which may be quantities or codes"
    command.add_argument("--kind", default="auto", choices=["auto", "number", "class"], help=note)


def _names(command: Any, flag: str, note: str) -> None:
    command.add_argument(flag, nargs="+", action=_Names, metavar="NAME", help=note)


def _output(command: Any, formats: str) -> None:
    command.add_argument("-o", "--output", metavar="OUT", help=f"{formats} (default: CSV on standard output)")


def _reading(command: Any, network: bool) -> None:
    group = command.add_argument_group("reading files (a message asks for these where a file is ambiguous)")
    ids = "the nodes; 'row' for their row numbers" if network else "the rows"
    group.add_argument("--id-column", metavar="NAME", help=f"the column that names {ids}")
    if network:
        group.add_argument("--source", metavar="NAME", help="the column of each edge's start")
        group.add_argument("--target", metavar="NAME", help="the column of each edge's end")
    else:
        group.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    group.add_argument("--encoding", default="utf-8", metavar="NAME", help="such as cp1252 (default: utf-8)")
    group.add_argument(
        "--separator", type=lambda text: text.replace(r"\t", "\t"), metavar="CHAR", help=r"such as ; or \t"
    )
    header = f"whether {'the edge list' if network else 'a table'} starts with column names"
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help=header)
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    group.add_argument("--day-first", action="store_const", const=True, help="01/02/2024 is in February")
    group.add_argument("--month-first", dest="day_first", action="store_const", const=False, help="it is in January")
    group.add_argument("--na-values", nargs="+", action="extend", metavar="TEXT", help="what stands for a gap")
    _names(group, "--text", "columns to keep as text")


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _scheme(text: str) -> int | float | str:
    return int(text) if text.isdecimal() else float(text) if re.fullmatch(r"\d*\.\d+", text) else text
