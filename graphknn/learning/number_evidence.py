"""The blend's smoothers for numbers: a linear fit, and several means of what it leaves unexplained nearby."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from graphknn.learning.designs import Designs
from graphknn.learning.evidence import Evidence, Feature, Opinions
from graphknn.learning.terrain import OPPOSITE, Outlook
from graphknn.runtime import spans
from graphknn.smoothing import Attribute, Targets
from graphknn.smoothing.harmonic import Harmonic


class NumberEvidence(Evidence):
    """Smoothers of an attribute in standard units.

    Each carries three things from the observed vertices: the linear fit's residuals, its fitted values, and a 1. The
    last divides the others, and tells how much evidence arrived.
    """

    def __init__(self, designs: Designs, attribute: Attribute, parent: Evidence | None) -> None:
        super().__init__(designs, attribute, parent)
        terrain, both = self.terrain, self.terrain.both
        self.centre = attribute.mean.astype(np.float32)
        values = np.nan_to_num(attribute.data - self.centre).astype(np.float32)
        for name in designs.by_name:
            self.fit(name, values)
        self.main: str = (
            parent.main
            if isinstance(parent, NumberEvidence)
            else min(self.fits, key=lambda name: self.fits[name].error)
        )
        fitted = np.zeros_like(values)
        for rows in spans(terrain.size, 2**15):
            fitted[rows] = self.fits[self.main](designs.table(self.main, rows))
        self.sources = sources = np.hstack([values - fitted, fitted, np.ones_like(self.mask)]) * self.mask
        self.near = both.mean(sources)
        self.twins = both.mean(sources / terrain.degree)
        self.quiet = sources / terrain.degree
        self.diffused = terrain.diffuse(sources / np.sqrt(terrain.degree), max(self.alpha, 0.8))
        self.shared = {name: terrain.views[OPPOSITE[name]].mean(sources) for name in terrain.views if name in OPPOSITE}
        self._propagate()

    def _means(self, carried: NDArray, doubt: float = 1e-12) -> NDArray:
        """Divide by the evidence that arrived, and by `doubt` more, which pulls toward 0."""
        return carried[:, :-1] / (np.maximum(carried[:, -1:], 0) + np.float32(doubt))

    def _propagate(self) -> None:
        """Approach the harmonic solution from the diffusion; on a deep graph, solve for it."""
        felt = self.diffused[:, -1] > 1e-6 * self.diffused[:, -1].max()
        self.late = np.hstack([self._means(self.diffused).clip(-9, 9), felt[:, None]]) * felt[:, None]
        if self.is_deep(felt):
            plain, unknown = self.terrain.plain, np.flatnonzero(~self.attribute.observed)
            carried = replace(self.attribute, data=np.where(self.mask > 0, self.sources[:, :-1].astype(float), np.nan))
            self.late[unknown] = np.column_stack(Harmonic(plain, carried, 1.0).numbers(Targets(plain, unknown)))
        for _ in range(6):
            self.late[self.known] = self.sources[self.known]
            self.late = self.terrain.both.mean(self.late)
        self.late[self.known] = self.sources[self.known]

    def opinions(self, outlook: Outlook) -> Opinions:
        both, width = outlook.both, self.attribute.width
        near = both.mean(self.sources) * both.count
        features = [
            Feature(name, self.fits[name](design(outlook)), *[float(name == self.main)] * 2, 0.7)
            for name, design in self.designs.by_name.items()
        ]
        means = [
            ("neighbours", self._means(near, 0.5), 0.1, 0.2),
            ("neighbours", self._means(both.mean(self.quiet), 1e-6), 0, 0),
            ("two steps", self._means(both.mean(self.near), 0.02), 0.1, 0.1),
            ("two steps", self._means(both.mean(self.twins), 1e-6), 0, 0),
            ("diffusion", self._means(both.mean(self.diffused)).clip(-9, 9), 0.2, 0.2),
            ("propagation", self._means(both.mean(self.late)), 0.5, 0.5),
        ]
        for name, view in outlook.views.items():
            if view is not both:
                means.append((name, self._means(view.mean(self.sources) * view.count, 0.5), 0, 0))
            if name in OPPOSITE:
                means.append((name, self._means(view.mean(self.shared[name]), 0.02), 0, 0))
        if self.designs.points is not None:
            means.append(
                ("similar vertices", self._means(outlook.own(self.designs.similar.mean(self.sources)), 0.1), 0, 0)
            )
        for name, mean, thin, rich in means:
            features += [Feature(name, mean[:, :width], thin, rich, 0.5), Feature(name, mean[:, width:], 0, 0, 0.5)]
        return Opinions(features, near[:, -1:])
