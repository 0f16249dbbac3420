"""`smooth` and `impute`."""

from collections.abc import Hashable
from typing import Any

from graphknn.analysis.estimate import Estimate
from graphknn.analysis.filling import Filling, Model
from graphknn.analysis.problem import Problem
from graphknn.runtime import Progress
from graphknn.smoothing import check_strategy


def smooth(
    graph: Any,
    values: Any,
    *,
    strategy: str = "observed",
    kind: Any = "auto",
    alpha: float = 0.9,
    weight: Hashable = None,
    direction: str | None = None,
) -> Estimate:
    r"""Estimate every vertex from its neighbours, whether it has a value or not.

    .. math:: \hat x_i = \frac{\sum_j w_{ij} x_j}{\sum_j w_{ij}}

    Under "observed" this is a leave-one-out estimate. Under the other strategies a vertex's own value echoes back, so
    take errors from `cross_validate`. The parameters are those of `impute`.

    Examples
    --------
    >>> import networkx as nx
    >>> smooth(nx.path_graph(3), [2.5, 9.0, 6.5]).values.tolist()
    [9.0, 4.5, 9.0]
    """
    check_strategy(strategy, alpha)
    return _estimate(Problem(graph, values, kind, alpha, None, 0, weight, direction), strategy, False, False)


def impute(
    graph: Any,
    values: Any,
    *,
    strategy: str = "auto",
    kind: Any = "auto",
    alpha: float = 0.9,
    covariates: Any = None,
    fallback: bool = False,
    random_state: Any = 0,
    weight: Hashable = None,
    direction: str | None = None,
) -> Estimate:
    """Fill the gaps in one or more attributes of a graph's vertices, and keep the observed values.

    Parameters
    ----------
    graph : Graph, NetworkX graph or scipy sparse matrix
    values : name, list of names, dict, Series, DataFrame or array
        Names are node attributes of a NetworkX graph. A dict, Series or DataFrame is matched by node, an array by
        position. A 2-D array, or a list in each cell, is a vector. Absent, None, NaN, NaT and pd.NA are missing.
    strategy : {"auto", "observed", "mean", "diffuse", "propagate", "poisson"}
        What stands in for a missing neighbour: nothing ("observed"), the overall mean ("mean"), its own estimate
        ("propagate"), or that estimate faded by `alpha` ("diffuse"). "poisson" suits classes with very few labels.
        "auto" blends smoothers, with weights fitted on masked vertices.
    kind : {"auto", "number", "class"} or dict of them by column
        "auto" reads text, booleans, categoricals and 0/1 as classes, and fractional numbers as numbers. Other whole
        numbers need a kind.
    alpha : float
        The share of the evidence that passes each missing vertex, under "diffuse".
    covariates : names, DataFrame, array or sparse matrix, optional
        Other attributes, gaps allowed, for "auto" to use. A column is never its own covariate: one with its name,
        or with all its values and gaps, is left out. Whole numbers count as quantities, unless `kind` names them.
    fallback : bool
        Give unreached vertices the overall mean, or the most frequent class, instead of leaving them missing.
    random_state : int
        Seeds the masks that "auto" is fitted on.
    weight, direction : optional
        As in `Graph.from_networkx`.

    Examples
    --------
    >>> import networkx as nx
    >>> G = nx.barbell_graph(4, 0)
    >>> G.nodes[0]["side"], G.nodes[7]["side"] = "left", "right"
    >>> impute(G, "side").values.tolist()
    ['left', 'left', 'left', 'left', 'right', 'right', 'right', 'right']
    """
    check_strategy(strategy, alpha)
    problem = Problem(graph, values, kind, alpha, covariates, random_state, weight, direction)
    problem.require_auto(strategy)
    return _estimate(problem, strategy, True, bool(fallback))


def _estimate(problem: Problem, strategy: str, keep: bool, fallback: bool) -> Estimate:
    models = [Model(problem, column, strategy, lenient=keep) for column in problem.columns]
    fillings = []
    with Progress("Estimating", len(models), "auto" if len(models) > 1 else False) as progress:
        for model in models:
            fillings.append(Filling(model, problem.graph, keep, fallback))
            progress.advance()
    return Estimate(fillings, problem.several)
