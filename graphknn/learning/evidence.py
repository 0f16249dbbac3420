"""What the blend's smoothers have in common: each offers features of some targets, to be weighed and added up."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknn.learning.designs import Designs, spread_sample
from graphknn.learning.ridge import Linear, ridge
from graphknn.learning.terrain import Outlook, View
from graphknn.smoothing import Attribute, Targets

_FITTED = 12_000  # the most vertices in a linear fit


class Feature(NamedTuple):
    """One smoother's opinion, targets × columns, with its default weight and how far the data may move that.

    Each feature has two weights: `thin` for a vertex with no observed neighbour, and `rich` for one with many.
    `rival` is its weight in a second set of defaults, for attributes that neighbours do not share, and `short` in a
    third, for attributes of which nothing carries farther than one step.
    """

    smoother: str
    values: NDArray
    thin: float = 0.0
    rich: float = 0.0
    spread: float = 1.0
    rival: float = 0.0
    short: float = 0.0


class Opinions(NamedTuple):
    """All the features of some targets. If their columns are a choice of classes, `classes` says which; −1 is none."""

    features: list[Feature]
    support: NDArray
    classes: NDArray | None = None


class Evidence:
    """The smoothers, run on one set of observed values.

    `parent` is the evidence of all the observed values, if these are what a fold leaves of them. It lends its design
    matrices and its choice of penalties, and no values.
    """

    def __init__(self, designs: Designs, attribute: Attribute, parent: "Evidence | None") -> None:
        self.designs, self.terrain, self.attribute, self.parent = designs, designs.terrain, attribute, parent
        self.known = np.flatnonzero(attribute.observed)
        self.mask = attribute.observed.astype(np.float32)[:, None]
        self.alpha = float(np.clip(1 - 0.8 * len(self.known) / len(attribute), 0.2, 0.99))
        self.fits: dict[str, Linear] = {}
        if parent is None:
            self.sample = self.terrain.outlook(Targets(self.terrain.graph, spread_sample(self.known, _FITTED)))
            self.tables: dict[str, NDArray] = {}
        else:
            self.sample, self.tables = parent.sample, parent.tables
        assert self.sample.rows is not None
        self.visible = attribute.observed[self.sample.rows]
        self.fitted = self.sample.rows[self.visible]

    def design(self, name: str) -> NDArray:
        """Return the design of that name for the vertices `fitted`."""
        if name not in self.tables:
            self.tables[name] = self.designs.by_name[name](self.sample)
        return self.tables[name][self.visible]

    def fit(self, name: str, design: NDArray, targets: NDArray) -> Linear:
        """Fit a ridge regression, under the penalty that the parent chose for it."""
        self.fits[name] = ridge(design, targets, None if self.parent is None else self.parent.fits[name].penalty)
        return self.fits[name]

    def support(self, outlook: Outlook) -> NDArray:
        """The targets' observed neighbours, counted by weight."""
        return outlook.both.mean(self.mask) * outlook.both.links

    @cached_property
    def _gaps(self) -> tuple[NDArray, View]:
        rows = np.flatnonzero(~self.attribute.observed)
        return rows, self.terrain.both.take(rows)

    def relaxed(self, values: NDArray) -> NDArray:
        """Give each missing vertex its neighbours' mean, in place."""
        rows, view = self._gaps
        values[rows] = view.mean(values)
        return values

    def is_deep(self, felt: NDArray) -> bool:
        """Tell whether a fixed number of steps leaves too much of the graph unlit, given where it was `felt`."""
        dark = self.terrain.reached(self.attribute.observed) & ~felt
        if dark.sum() > 0.05 * len(dark):
            return True
        for _ in range(4):
            if dark.any():
                rows = np.flatnonzero(dark)
                dark[rows[self.terrain.both.steps[rows] @ ~dark > 0]] = False
        return bool(dark.any())

    def opinions(self, outlook: Outlook) -> Opinions:
        raise NotImplementedError


def row_sums(values: NDArray) -> NDArray:
    """Sum each row, as a column. A product is several times faster than a reduction over short rows."""
    return values @ np.ones((values.shape[1], 1), values.dtype)


def softmax(scores: NDArray) -> NDArray:
    """Turn each row of scores into probabilities."""
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    return shares / row_sums(shares)
