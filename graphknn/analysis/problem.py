"""The arguments that `smooth`, `impute` and the evaluations share, read once."""

import warnings
from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from graphknn.analysis.covariates import apart_from, encode_covariate, read_sparse
from graphknn.analysis.values import Column, kinds_of, read_columns
from graphknn.graph import Graph, as_graph
from graphknn.masking import generator
from graphknn.smoothing import Attribute, Smoother
from graphknn.smoothing.strategies import Piecewise, named


class Problem:
    """A graph, the attributes to estimate on it, and the covariates that may help."""

    def __init__(
        self,
        graph: Any,
        values: Any,
        kind: Any,
        alpha: float,
        covariates: Any,
        random_state: Any,
        weight: Hashable,
        direction: str | None,
    ) -> None:
        self.graph, self.alpha = as_graph(graph, weight, direction), alpha
        if not len(self.graph):
            raise ValueError("The graph has 0 vertices; add some.")
        self.columns, self.several = read_columns(graph, self.graph.nodes, values)
        # One seed serves every fit, so that a masked run and a run on deleted values draw the same folds.
        self.seed = int(generator(random_state).integers(2**31))
        self.covariates: list[tuple[Hashable, Any]] = []
        others: list[Column] = []
        count = len(self.graph)
        if issparse(covariates):
            self.covariates = [(None, read_sparse(covariates, count))]
        elif covariates is not None and not (isinstance(covariates, list | tuple) and not covariates):
            others = read_columns(graph, self.graph.nodes, covariates, "covariates")[0]
        self.kinds = kinds_of(kind, self.columns, others)
        for column in others:
            asked = "auto" if column.name is None else self.kinds[column.name]
            self.covariates.append((column.name, encode_covariate(column, asked, count)))
        by_position = issparse(covariates) or isinstance(covariates, np.ndarray)
        reordered = isinstance(values, pd.Series | pd.DataFrame) and self.columns[0].positions is not None
        if by_position and reordered and len(values) == count:
            warnings.warn(
                "The rows of covariates follow the graph's nodes, but values lists the nodes in another order. If "
                "the rows follow values, reorder them; if not, pass values.loc[nodes] in the graph's order.",
                stacklevel=3,
            )

    def attribute(self, column: Column) -> Attribute:
        """Encode one of the columns, which must have something to estimate from."""
        attribute = column.encoded(self.kinds[column.name], len(self.graph))
        if not attribute.observed.any() and (attribute.kind == "class" or np.isnan(attribute.data).all(axis=0).any()):
            title = "values" if column.name is None else repr(column.name)
            raise ValueError(f"There is no observed value in {title}; give at least one vertex a value.")
        return attribute

    def require_auto(self, strategy: str) -> None:
        """Raise if there are covariates that the strategy would ignore."""
        if self.covariates and strategy != "auto":
            raise ValueError(f"strategy={strategy!r} cannot use covariates; use strategy='auto', or leave them out.")

    @cached_property
    def _terrain(self) -> Any:
        from graphknn.learning.terrain import Terrain

        return Terrain(self.graph)

    def method(self, strategy: str, attribute: Attribute) -> Callable[[Attribute], Smoother]:
        """Return the function that applies a strategy to this attribute, or to a masked copy of it."""
        if strategy != "auto":
            return partial(_apply, partial(named, strategy, self.graph, self.alpha), self.graph)
        from graphknn.learning.blend import Blend
        from graphknn.learning.designs import Designs

        designs = Designs(self._terrain, apart_from(attribute, self.covariates) if self.covariates else [])
        return partial(_apply, partial(Blend, designs, self.seed), self.graph)


def _apply(method: Callable[[Attribute], Smoother], graph: Graph, attribute: Attribute) -> Smoother:
    return Piecewise(graph, attribute, method) if attribute.ragged else method(attribute)
