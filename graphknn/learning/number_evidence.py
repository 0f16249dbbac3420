"""The blend's smoothers for numbers: a linear fit, and several means of what it leaves unexplained nearby."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.learning.designs import Designs
from graphknn.learning.evidence import Evidence, Feature, Opinions
from graphknn.learning.terrain import OPPOSITE, Outlook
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
        self._fit_designs(values[self.fitted])
        self.main: str = (
            parent.main
            if isinstance(parent, NumberEvidence)
            else min(self.fits, key=lambda name: self.fits[name].error)
        )
        fitted = designs.everywhere(self.main, self.fits[self.main])
        self.sources = sources = np.hstack([values - fitted, fitted, np.ones_like(self.mask)]) * self.mask
        self.near = both.mean(sources)
        self.twins = both.mean(sources / terrain.degree)
        self.quiet = sources / terrain.degree
        self.diffused = terrain.diffuse(sources / np.sqrt(terrain.degree), max(self.alpha, 0.8))
        self.shared = {name: terrain.views[OPPOSITE[name]].mean(sources) for name in terrain.views if name in OPPOSITE}
        if designs.points is not None:
            self.alike = designs.similar.mean(sources)
        self._propagate()

    def _fit_designs(self, values: NDArray) -> None:
        """Fit each design to the values less their local means, which the smoothers will supply anyway.

        Otherwise a fit would spend itself on telling regions apart, as neighbours are no independent examples.
        """
        steps = self.sample.both.steps[self.visible]
        among, (met, columns) = steps[:, self.fitted], np.unique(steps.indices, return_inverse=True)
        out = csr_array((steps.data, columns, steps.indptr), shape=(len(values), len(met)))
        back = (out * self.terrain.degree[self.fitted] / self.terrain.degree[met].T).T.tocsr()
        returns = self.terrain.returns[self.fitted]

        def nearby(table: NDArray) -> NDArray:
            return among @ table + out @ (back @ table) - returns * table

        weight = 1 / (nearby(np.ones_like(returns)).clip(0) + 0.02)

        def local(table: NDArray) -> NDArray:
            return table - self.pull * weight * nearby(table)

        if isinstance(self.parent, NumberEvidence):
            self.pull: float = self.parent.pull
        else:
            means = weight * nearby(values)
            self.pull = float(np.clip(np.vdot(means, values) / (np.vdot(means, means) + 1), 0, 1))
        for name in self.designs.by_name:
            design = self.design(name)
            centre = design.mean(axis=0)
            fit = self.fit(name, local(design - centre), local(values))
            self.fits[name] = fit._replace(intercept=-centre @ fit.slopes)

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
        self.late[self.known] = self.sources[self.known]
        for _ in range(8):
            self.relaxed(self.late)

    def opinions(self, outlook: Outlook) -> Opinions:
        both, width = outlook.both, self.attribute.width
        near = both.mean(self.sources) * both.links
        features = [
            Feature(name, self.fits[name](design(outlook)), spread=0.7, rival=float(name == self.main))
            for name, design in self.designs.by_name.items()
        ]
        means = [
            ("neighbours", self._means(near, 0.5), 0),
            ("neighbours", self._means(both.mean(self.quiet), 1e-6), 0),
            ("two steps", self._means(both.mean(self.near), 0.02), 0),
            ("two steps", self._means(both.mean(self.twins), 1e-6), 0),
            ("diffusion", self._means(both.mean(self.diffused)).clip(-9, 9), 0.25),
            ("propagation", self._means(both.mean(self.late)), 0.75),
        ]
        for name, view in outlook.views.items():
            if view is not both:
                means.append((name, self._means(view.mean(self.sources) * view.links, 0.5), 0))
            if name in OPPOSITE:
                means.append((name, self._means(view.mean(self.shared[name]), 0.02), 0))
        if self.designs.points is not None:
            means.append(("similar vertices", self._means(outlook.own(self.alike), 0.1), 0))
        # By default the values are smoothed whole. The rival view trusts the linear fit, and smooths only residuals.
        for name, mean, weight in means:
            features.append(Feature(name, mean[:, :width], weight, weight, 0.5, rival=weight / 2))
            features.append(Feature(name, mean[:, width:], weight, weight, 0.5))
        return Opinions(features, near[:, -1:])
