"""`cross_validate` and `missing_curve`."""

from collections.abc import Hashable, Iterable
from numbers import Real
from typing import Any

from graphknn.analysis.evaluation import Evaluation
from graphknn.analysis.problem import Problem
from graphknn.analysis.writing import warn_if_written
from graphknn.masking import Outcome, baseline, make_folds, masked_support, out_of_fold
from graphknn.runtime import Progress
from graphknn.smoothing import STRATEGIES, check_strategy


def cross_validate(
    graph: Any,
    values: Any,
    *,
    strategy: str | Iterable[str] | None = None,
    cv: Any = 10,
    repeats: int = 1,
    kind: Any = "auto",
    alpha: float = 0.9,
    covariates: Any = None,
    random_state: Any = 0,
    weight: Hashable = None,
    direction: str | None = None,
) -> Evaluation:
    """Mask known values, estimate them again, and compare the strategies with a baseline that ignores the graph.

    Masking a value is the same as deleting it and calling `impute` with `fallback=True`.

    Parameters
    ----------
    graph, values, kind, alpha, covariates, weight, direction
        As in `impute`, for one attribute.
    strategy : str or list of str, optional
        By default every strategy that applies. Only "auto" uses the covariates.
    cv : int, float, str, Series or splitter
        A number of folds (stratified for classes), "loo", a fraction of the observed vertices to hold out, "blocks"
        (ten connected patches), "like_missing" (ten masks that resemble the real gaps), fold labels by node, a
        scikit-learn splitter, or (train, test) pairs of positions among all the vertices.
    repeats : int
        How many times to draw the masks, where they are random.
    random_state : int
        Seeds the masks.

    Examples
    --------
    >>> import networkx as nx
    >>> result = cross_validate(nx.karate_club_graph(), "club", strategy="observed", cv="loo")
    >>> result.best, result.scores.loc["baseline", "error"].item()
    ('observed', 0.5)
    """
    problem = Problem(graph, values, kind, alpha, covariates, random_state, weight, direction)
    warn_if_written(graph, values)
    return _evaluate(problem, strategy, {None: cv}, repeats, random_state)


def missing_curve(
    graph: Any,
    values: Any,
    fractions: Iterable[float] = (0.1, 0.3, 0.5, 0.7, 0.9),
    *,
    strategy: str | Iterable[str] | None = None,
    repeats: int = 3,
    kind: Any = "auto",
    alpha: float = 0.9,
    covariates: Any = None,
    random_state: Any = 0,
    weight: Hashable = None,
    direction: str | None = None,
) -> Evaluation:
    """Measure each strategy's error as a growing share of the observed values is masked.

    `scores` has a first index level `fraction`. The other parameters are those of `cross_validate`.

    Examples
    --------
    >>> import networkx as nx
    >>> missing_curve(nx.karate_club_graph(), "club", [0.2, 0.8], strategy="mean").scores.index.tolist()
    [(0.2, 'mean'), (0.2, 'baseline'), (0.8, 'mean'), (0.8, 'baseline')]
    """
    shares = list(fractions) if isinstance(fractions, Iterable) else [fractions]
    if not shares or not all(isinstance(share, Real) and 0 < share < 1 for share in shares):
        raise ValueError(f"fractions={fractions!r} is not allowed; list one or more numbers between 0 and 1.")
    problem = Problem(graph, values, kind, alpha, covariates, random_state, weight, direction)
    warn_if_written(graph, values)
    return _evaluate(problem, strategy, {float(share): float(share) for share in shares}, repeats, random_state)


def _evaluate(problem: Problem, strategy: Any, schemes: dict[Any, Any], repeats: int, random_state: Any) -> Evaluation:
    if len(problem.columns) > 1:
        names = [column.name for column in problem.columns]
        raise ValueError(f"values holds {len(names)} attributes ({names[:5]}); evaluate one at a time.")
    graph, attribute = problem.graph, problem.attribute(problem.columns[0])
    if strategy is None:
        strategies = [name for name in STRATEGIES if name != "poisson" or attribute.kind == "class"]
    else:
        several = isinstance(strategy, Iterable) and not isinstance(strategy, str)
        strategies = list(dict.fromkeys(strategy)) if several else [strategy]
    for name in strategies or [strategy]:
        check_strategy(name, problem.alpha)
    if "auto" not in strategies:
        problem.require_auto(strategies[0])
    methods = {name: problem.method(name, attribute) for name in strategies}
    outcomes: dict[Any, Outcome] = {}
    with Progress("Cross-validating", len(schemes) * len(methods)) as progress:
        for fraction, cv in schemes.items():
            folds = make_folds(cv, attribute, repeats=repeats, random_state=random_state, graph=graph)
            support = masked_support(graph, attribute, folds)
            found = {name: out_of_fold(method, attribute, folds, progress) for name, method in methods.items()}
            for name, outcome in (found | {"baseline": baseline(attribute, folds)}).items():
                outcomes[name if fraction is None else (fraction, name)] = outcome._replace(support=support)
    return Evaluation(attribute, graph.nodes, outcomes, ("strategy",) if None in schemes else ("fraction", "strategy"))
