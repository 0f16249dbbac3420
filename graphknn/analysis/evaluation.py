"""The result of masking known values and predicting them again."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from graphknn.graph import label_at
from graphknn.masking import Outcome, summarize
from graphknn.smoothing import Attribute

_SUPPORT_STARTS = np.array([0, 1, 2, 3, 5, 10, 20])


class Evaluation:
    """The errors of several strategies, or of several K, on the same masked vertices.

    `cross_validate`, `missing_curve` and `choose_k` return one.

    Attributes
    ----------
    scores : DataFrame
        A row for each strategy or K, under a first level `fraction` where there are several. For classes: `error`,
        `balanced_error` and `brier`. For numbers: `rmse`, `mae` and `r2`. For both, `stderr` (of `error` or `rmse`)
        and `reached`, the share of vertices not left to the fallback.
    kind : {"class", "number"}
    name : hashable
        The attribute's name, if it has one.
    """

    def __init__(
        self,
        attribute: Attribute,
        nodes: pd.Index,
        outcomes: Mapping[Any, Outcome],
        levels: Sequence[str] = ("strategy",),
    ) -> None:
        self._attribute, self._nodes, self._outcomes = attribute, nodes, list(outcomes.values())
        self.kind, self.name = attribute.kind, attribute.name
        labels = list(outcomes)
        index = pd.MultiIndex.from_tuples(labels, names=levels) if len(levels) > 1 else pd.Index(labels, name=levels[0])
        self.scores = pd.DataFrame([summarize(attribute, outcome) for outcome in self._outcomes], index)

    def __repr__(self) -> str:
        table = self.scores.to_string(float_format="{:.4g}".format, max_rows=14)
        return f"<Evaluation: best {self.scores.index.names[-1]} {self.best!r}, by {self.measure}>\n{table}"

    def _repr_html_(self) -> str:
        from graphknn.analysis.display import evaluation_html

        return evaluation_html(self)

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the errors against K, against the missing share, or by strategy; return the axes."""
        from graphknn.analysis.plots import plot_evaluation

        return plot_evaluation(self, ax=ax)

    @property
    def measure(self) -> str:
        """The column that decides `best`: "error" or "rmse"."""
        return "error" if self.kind == "class" else "rmse"

    @cached_property
    def best(self) -> Hashable:
        """The strategy or K with the least error, averaged over fractions; of equals, the first."""
        errors = self.scores[self.measure].groupby(level=-1, sort=False).mean()
        return label_at(errors.index, (errors <= errors.min() * (1 + 1e-12)).argmax())

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The masked estimates, indexed by (repeat, node), with a column for each row of `scores`."""
        keys = [outcome.repeats.astype(np.int64) * len(self._nodes) + outcome.rows for outcome in self._outcomes]
        every = np.unique(keys[0] if all(np.array_equal(key, keys[0]) for key in keys) else np.concatenate(keys))
        columns = []
        for key, outcome in zip(keys, self._outcomes, strict=True):
            shape = (len(every), *outcome.estimates.shape[1:])
            data = np.full(shape, -1 if self.kind == "class" else np.nan)
            data[np.searchsorted(every, key)] = outcome.estimates
            columns.append(self._attribute.decode(data))
        repeats, rows = np.divmod(every, len(self._nodes))
        codes, nodes = self._nodes.to_flat_index().factorize()
        index = pd.MultiIndex([np.arange(repeats[-1] + 1), nodes], [repeats, codes[rows]], names=["repeat", "node"])
        return pd.concat(columns, axis=1, ignore_index=True).set_axis(self.scores.index, axis=1).set_axis(index)

    @cached_property
    def by_support(self) -> pd.DataFrame:
        """`scores`, split by the number of observed neighbours that a masked vertex had, with each row's `count`.

        The last index level, `support`, is the least number in a row's range: 0, 1, 2, 3, 5, 10 or 20.
        """
        records, labels = [], []
        for label, outcome in zip(self.scores.index, self._outcomes, strict=True):
            label = label if isinstance(label, tuple) else (label,)
            support = np.full(len(outcome.rows), label[-1]) if outcome.support is None else outcome.support
            bands = _SUPPORT_STARTS[np.searchsorted(_SUPPORT_STARTS, support, side="right") - 1]
            for band in np.unique(bands).tolist():
                part = outcome.take(bands == band)
                records.append(summarize(self._attribute, part) | {"count": len(part.rows)})
                labels.append((*label, band))
        return pd.DataFrame(records, pd.MultiIndex.from_tuples(labels, names=[*self.scores.index.names, "support"]))
