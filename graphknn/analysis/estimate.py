"""The result of `smooth` and `impute`."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from graphknn.analysis.filling import STATUSES, Filling
from graphknn.analysis.writing import write
from graphknn.graph import Graph, locate
from graphknn.graph.convert import read_newcomers
from graphknn.masking import check_count


class Estimate:
    """Values for the vertices of a graph, with what they rest on and how sure they are.

    One attribute gives Series, indexed by node. Several give DataFrames, and `estimate[name]` picks one.

    Examples
    --------
    >>> import networkx as nx
    >>> from graphknn import impute
    >>> estimate = impute(nx.path_graph(4), {0: 0.5, 3: 3.5}, strategy="propagate")
    >>> estimate.to_frame()
       value value_status  value_support
    0    0.5     observed              0
    1    1.5    estimated              1
    2    2.5    estimated              1
    3    3.5     observed              0
    """

    def __init__(self, fillings: list[Filling], several: bool, origins: list[Filling] | None = None) -> None:
        self._fillings, self._several, self._origins = fillings, several, origins or fillings

    def __getitem__(self, name: Hashable) -> "Estimate":
        for filling, origin in zip(self._fillings, self._origins, strict=True):
            if filling.label == name:
                return Estimate([filling], False, [origin])
        raise KeyError(f"{name!r} was not estimated; the attributes are {self.names}.")

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.names)

    def __repr__(self) -> str:
        counts = sum(np.bincount(filling.status, minlength=len(STATUSES)) for filling in self._fillings)
        parts = ", ".join(f"{count:,} {name}" for name, count in zip(STATUSES, np.ravel(counts), strict=True) if count)
        names = ", ".join([*map(repr, self.names[:5]), *["..."] * (len(self.names) > 5)])
        return f"<Estimate of {names} by {self.strategy!r}: {parts or 'no vertices'}>"

    def _repr_html_(self) -> str:
        from graphknn.analysis.display import estimate_html

        return estimate_html(self)

    def plot(self, node: Hashable = None, *, positions: Any = None, ax: Any = None) -> Any:
        """Draw the network, or with `node` the neighbours behind that vertex's estimate; return the axes."""
        from graphknn.analysis.plots import plot_estimate

        return plot_estimate(self, node, positions=positions, ax=ax)

    def _each(self, ask: Callable[[Filling], Any], axis: int = 1, kind: str | None = None) -> Any:
        """Ask of the one attribute, or join the answers of all (of one kind) under a first level of names."""
        if not self._several:
            return ask(self._fillings[0])
        fillings = [each for each in self._fillings if kind in (None, each.model.kind)] or self._fillings
        names = pd.Index([filling.label for filling in fillings], tupleize_cols=False)
        answers = [ask(filling) for filling in fillings]
        if isinstance(answers[0], pd.Series):
            return pd.concat(answers, axis=1, ignore_index=True).set_axis(names, axis=1)
        return pd.concat(answers, axis=axis, keys=names, names=["attribute"])

    @property
    def graph(self) -> Graph:
        """The graph that the values were smoothed over."""
        return self._origins[0].graph

    @property
    def names(self) -> list[Hashable]:
        """The attributes' names; "value" for one that has none."""
        return [filling.label for filling in self._fillings]

    @property
    def strategy(self) -> str:
        """The strategy that was asked for."""
        return self._fillings[0].model.strategy

    @property
    def kind(self) -> Any:
        """Either "number" or "class", or a dict of them by attribute. None for whole numbers that needed no kind."""
        kinds = {filling.label: filling.model.kind for filling in self._fillings}
        return kinds if self._several else kinds[self.names[0]]

    @cached_property
    def values(self) -> Any:
        """The values, in the attribute's own type. An unreached vertex stays missing."""
        return self._each(Filling.values)

    @cached_property
    def status(self) -> Any:
        """For each vertex "observed", "estimated", "unreached" or "fallback"."""
        return self._each(lambda filling: filling.series(pd.Index(STATUSES).take(filling.status).array))

    @cached_property
    def support(self) -> Any:
        """The number of each vertex's observed neighbours."""
        return self._each(lambda filling: filling.series(filling.support.copy()))

    @cached_property
    def probabilities(self) -> pd.DataFrame | None:
        """A column for each class, NaN where unreached; None for numbers. Built when first asked for."""
        if all(filling.model.kind != "class" for filling in self._fillings):
            return None
        return self._each(Filling.probabilities, kind="class")

    def to_frame(self) -> pd.DataFrame:
        """Return by node `<name>`, `<name>_status`, `<name>_support` and, for classes, `<name>_confidence`."""
        names, columns = [], []
        for filling in self._fillings:
            one = self[filling.label]
            names += [filling.label, f"{filling.label}_status", f"{filling.label}_support"]
            columns += [one.values, one.status, one.support]
            if filling.model.kind == "class":
                names.append(f"{filling.label}_confidence")
                columns.append(filling.series(filling.confidence()))
        return pd.concat(columns, axis=1, ignore_index=True).set_axis(pd.Index(names, tupleize_cols=False), axis=1)

    def write_to(self, G: Any) -> None:
        """Write the estimates into the gaps of a NetworkX graph, with a `<name>_status` on every vertex.

        Values are plain Python objects of the attribute's own type, rounded for integers. Missing markers that remain
        are removed, so that the graph can be saved as GraphML or GEXF.
        """
        write(self._fillings, G)

    def explain(self, node: Hashable, by: str = "neighbor") -> pd.DataFrame:
        """Show what a vertex's estimate rests on.

        By "neighbor": each one's `value`, `weight` (summing to 1) and `status`, heaviest first. By "smoother", for
        the strategy "auto": each smoother's `contribution` to the estimate and its `share` of them all; the table by
        neighbour carries those shares too, as `attrs["blend"]`.
        """
        if by not in ("neighbor", "smoother"):
            raise ValueError(f"by={by!r} is not known; use 'neighbor' or 'smoother'.")
        position = int(locate(self._fillings[0].graph.nodes, [node], "explain()")[0])
        if by == "smoother":
            return self._each(lambda filling: filling.contributions(position), axis=0)
        origins = dict(zip(self._fillings, self._origins, strict=True))
        frame = self._each(lambda filling: filling.explain(position, origins[filling]), axis=0)
        if not self._several and hasattr(self._fillings[0].model.smoother, "contributions"):
            frame.attrs["blend"] = self._fillings[0].contributions(position)["share"].to_dict()
        return frame

    def interval(self, level: float = 0.9) -> pd.DataFrame:
        """Return by node `lower` and `upper`, between which a share `level` of the true numbers should lie.

        The widths come from the errors on masked vertices, and are greater where fewer neighbours are observed.
        """
        if not (isinstance(level, Real) and 0 < level < 1):
            raise ValueError(f"level={level!r} is not a probability; use one between 0 and 1, such as 0.9.")
        return self._each(lambda filling: filling.interval(level), kind="number")

    def predict(self, neighbours: Mapping[Hashable, Any]) -> "Estimate":
        """Estimate new vertices, with no refit. Each maps to a list of its neighbours, or a dict of their weights."""
        graph = Graph(*read_newcomers(neighbours, self.graph.nodes))
        origins = [origin for origin in self._origins if origin.model.kind] or self._origins
        fillings = [Filling(origin.model, graph, False, origin.fallback, new=True) for origin in origins]
        return Estimate(fillings, self._several, origins)

    def suspects(self, n: int = 10) -> pd.DataFrame:
        """Return the n observed vertices whose values most deserve a second look.

        The columns are `score`, `value`, and the `estimate` made while the vertex was masked. For classes the score
        runs from 0 to 1; for numbers it is the error in units of the median error.
        """
        return self._each(lambda filling: filling.suspects(check_count(n, "n", 0)), axis=0)

    def suggest(self, n: int = 10) -> pd.DataFrame:
        """Return the n missing vertices whose values would help the most, with a `score`, best first."""
        return self._each(lambda filling: filling.suggest(check_count(n, "n", 0)), axis=0)
