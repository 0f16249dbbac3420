"""The blend's smoothers for classes. Their default weights were chosen on real and simulated networks."""

import numpy as np
from numpy.typing import NDArray

from graphknn.learning.designs import PIECE, Designs
from graphknn.learning.evidence import Evidence, Feature, Opinions, row_sums
from graphknn.learning.ridge import ridge
from graphknn.learning.terrain import OPPOSITE, Outlook
from graphknn.smoothing import Attribute, Targets
from graphknn.smoothing.harmonic import Harmonic
from graphknn.smoothing.poisson import Poisson

_TRUST = {"structure": 0.0, "covariates": 0.3, "neighbours' covariates": 2.0, "all covariates": 1.0}  # default weights


def _log(shares: NDArray) -> NDArray:
    return np.log(shares + np.float32(0.02))


def _standardized(centred: NDArray) -> NDArray:
    return centred / np.sqrt(row_sums(centred * centred) / centred.shape[1] + np.float32(1e-36))


class ClassEvidence(Evidence):
    """Smoothers that keep a score for every vertex and class."""

    def __init__(self, designs: Designs, attribute: Attribute, parent: Evidence | None) -> None:
        super().__init__(designs, attribute, parent)
        terrain, both = self.terrain, self.terrain.both
        self.codes = attribute.data[self.known]
        self.labels = labels = self._clamped(np.zeros((terrain.size, attribute.width), np.float32))
        self.counts = np.bincount(self.codes, minlength=attribute.width).astype(np.float32)
        self.prior = (self.counts + 0.5) / (self.counts + 0.5).sum()
        self.near = both.mean(labels)
        self.voted = self._shares(self.near * both.links, 0.5)
        self.twins = both.mean(labels / terrain.degree)
        self.shared = {name: terrain.views[OPPOSITE[name]].mean(labels) for name in terrain.views if name in OPPOSITE}
        self._spread()
        self._learn_mixing()
        self._learn_degrees()
        for name in designs.by_name:
            self.fit(name, self.design(name), labels[self.fitted])
        surroundings = self._surroundings(self.sample, own=labels[self.sample.rows])
        self.fit("class map", surroundings[self.visible], labels[self.fitted])
        if designs.points is not None:
            self._spread_covariates()

    def _clamped(self, scores: NDArray) -> NDArray:
        scores[self.known] = 0
        scores[self.known, self.codes] = 1
        return scores

    def _shares(self, votes: NDArray, doubt: float = 1e-12) -> NDArray:
        """Normalise votes, with `doubt` more votes spread by class frequency."""
        return (np.maximum(votes, 0) + np.float32(doubt) * self.prior) / (row_sums(np.maximum(votes, 0)) + doubt)

    def _spread(self) -> None:
        """Diffuse the labels as sources, as Poisson learning does; then sharpen that, and propagate it."""
        terrain = self.terrain
        root = np.sqrt(terrain.degree[self.known, 0])
        parts, part = np.unique(terrain.component[self.known], return_inverse=True)
        cells, size = part * len(self.counts) + self.codes, (len(parts) + 1) * len(self.counts)
        counts, volumes = np.bincount(cells, minlength=size), np.bincount(cells, root, size)
        sources = np.zeros_like(self.labels)
        sources[self.known, self.codes] = counts[cells] / volumes[cells] / root
        counts = counts.reshape(len(parts) + 1, -1).astype(np.float32)  # the last row is for unlabelled components
        lookup = np.full(terrain.component.max() + 1, -1)
        lookup[parts] = np.arange(len(parts))
        shares = (counts / np.maximum(row_sums(counts), 1))[lookup[terrain.component]]
        self.diffused = terrain.diffuse(sources, self.alpha)
        mass = row_sums(self.diffused)
        deep = self.is_deep(mass[:, 0] > 1e-6 * sources.max())
        if deep:
            centred = np.hstack([block for _, block in Poisson(terrain.plain, self.attribute).potentials()])
            centred[shares == 0] = 0
            centred = (centred / np.abs(centred).max(initial=1e-300)).astype(np.float32)
        else:
            centred = self.diffused - mass * shares
        self.leaning = _standardized(centred)
        if not counts[:-1].all():
            self.leaning = np.where(shares > 0, self.leaning, self._unseen(mass, counts, lookup[terrain.component]))
        guess = np.exp(2 * self.leaning)
        guess *= (row_sums(shares) > 0 if deep else mass > 0) / row_sums(guess)
        self.early = self.relaxed(self._clamped(guess))
        self.volumes = self._shares(np.ones((1, terrain.size), np.float32) @ self.early)
        self.late = self.early.copy()
        if deep:
            harmonic = Harmonic(terrain.plain, self.attribute, 1.0)
            blocks = harmonic.scores(Targets(terrain.plain, np.flatnonzero(~self.attribute.observed)))
            self.late = self.labels.copy()
            self.late[~self.attribute.observed] = np.hstack([block.values for block in blocks])
        for _ in range(0 if deep else 5 if self.alpha > 0.4 else 2):
            self.late = self.relaxed(self.late)

    def _unseen(self, mass: NDArray, counts: NDArray, part: NDArray) -> NDArray:
        """Return the leaning toward a class that has no label in a vertex's component. As a rule it comes last.

        But a large component that is most of the graph, and has only a label or so of each other class, surely holds
        this one too: where the least `mass` arrives from the labels.
        """
        sizes = np.bincount(part[part >= 0], minlength=len(counts))
        few = (counts > 0).sum(axis=1) / np.maximum(counts.sum(axis=1), 1)
        odds = (sizes / sizes.sum()) ** 2 * sizes / (sizes + 100) * few
        main = part == odds.argmax()
        leaning, logs = np.full_like(mass, -1), np.log(np.maximum(mass[main], 1e-12))
        leaning[main] = odds.max() * (1 + _standardized((logs.mean() - logs).T).T.clip(-1, 1)) - 1
        return leaning

    def _votes(self, outlook: Outlook) -> NDArray:
        """The observed neighbours by class, discounted as they are not independent."""
        votes = outlook.both.mean(self.labels) * outlook.both.links
        return votes / np.sqrt(np.maximum(row_sums(votes), 1))

    def _learn_mixing(self) -> None:
        """Estimate the chance that a vertex of each class has a neighbour of each class."""
        links = self.labels[self.sample.rows].T @ self._votes(self.sample)
        alike, overall = (links.trace() + 1) / (links.sum() + 2), links.sum(axis=0) / (links.sum() + 1e-9) + 1e-3
        links += 3 * (alike * np.eye(len(links), dtype=np.float32) + (1 - alike) * overall)
        self.mixing = np.log(links / row_sums(links)).T

    def _learn_degrees(self) -> None:
        """Model each class's log degree as a Gaussian. The means count only as far as they differ beyond chance."""
        sizes = self.terrain.standard_degree(self.terrain.both.links[self.known, 0])
        sums = np.bincount(self.codes, sizes, len(self.counts))
        means = sums / (self.counts + 2)
        variance = (((sizes - means[self.codes]) ** 2).sum() + 4) / (len(sizes) + 4)
        self.degrees = means.astype(np.float32), np.float32(variance)

    def _surroundings(self, outlook: Outlook, own: NDArray | None = None) -> NDArray:
        """The classes one and two steps away, without the targets' `own` labels coming back along their edges."""
        both = outlook.both
        farther = both.mean(self.near)
        if own is not None:
            farther -= own * self.terrain.returns[outlook.rows]
        views = [view for name, view in outlook.views.items() if name in OPPOSITE] or [both]
        nearer = [self._shares(view.mean(self.labels) * view.links, 0.5) for view in views]
        return np.hstack([*nearer, self._shares(farther, 1e-4)])

    def _spread_covariates(self) -> None:
        """Let the covariates label every vertex, and propagate those labels together with the real ones."""
        terrain, designs = self.terrain, self.designs
        names = "all covariates", "neighbours' covariates"
        guess = np.mean([designs.everywhere(name, self.fits[name]) for name in names], axis=0)
        first = self._propagated(self._sharpened(guess))
        rows = slice(0, min(terrain.size, PIECE))  # the unlabelled vertices too show which covariates go together
        taught = ridge(designs.table("covariates", rows), self._sharpened(first)[rows], 1.0)
        guess = self._sharpened(designs.everywhere("covariates", taught))
        self.guessed = self._propagated(guess)
        self.alike = self._shares(designs.similar.mean(self.labels), 0.1), designs.similar.mean(self._sharpened(first))

    def _sharpened(self, scores: NDArray) -> NDArray:
        return self._clamped(self._shares(np.maximum(scores, 0) ** 2))

    def _propagated(self, guess: NDArray) -> NDArray:
        spread = guess
        for _ in range(4):
            spread = self._clamped(0.25 * guess + 0.75 * self.terrain.both.mean(spread))
        return spread

    def opinions(self, outlook: Outlook) -> Opinions:
        both = outlook.both
        votes = both.mean(self.labels) * both.links
        likelihood = self._votes(outlook) @ self.mixing
        likelihood = -4 * np.log1p((likelihood.max(axis=1, keepdims=True) - likelihood) / 4)
        means, variance = self.degrees
        sizes = self.terrain.standard_degree(both.links)
        early = self._shares(both.mean(self.early))
        features = [
            Feature("class frequency", np.broadcast_to(np.log(self.prior), votes.shape), spread=0.35, rival=1),
            Feature("neighbours", np.log1p(votes), 0, 0.2, short=1),
            Feature("neighbours", self._shares(votes, 0.5), short=0.5),
            Feature("two steps", _log(self._shares(both.mean(self.voted))), spread=0.35),
            Feature("two steps", _log(self._shares(both.mean(self.twins))), spread=0.35),
            Feature("diffusion", _log(self._shares(both.mean(self.diffused))), spread=0.35),
            Feature("poisson", outlook.own(self.leaning), spread=0.35),
            Feature("propagation", _log(early), 0.4, 0.4, 0.35, short=0.2),
            Feature("propagation", (early - self.volumes) * np.sqrt(np.minimum(both.links, 100)), 1.2, 1.2, 0.35),
            Feature("propagation", _log(self._shares(both.mean(self.late))), spread=0.35),
            Feature("class map", likelihood, 0, 0.2, 0.35, rival=0.3),
            Feature("class map", self.fits["class map"](self._surroundings(outlook)) - self.prior),
            Feature("structure", ((sizes - means / 2) * means / variance).clip(-4, 4), spread=0.5, rival=0.7),
        ]
        for name, view in outlook.views.items():
            if view is not both:
                features.append(Feature(name, np.log1p(view.mean(self.labels) * view.links), 0, 0.05))
            if name in OPPOSITE:
                features.append(Feature(name, self._shares(view.mean(self.shared[name])), 0.25, 0.15))
        for name, design in self.designs.by_name.items():
            fitted, trust = self.fits[name](design(outlook)), _TRUST[name]
            features.append(Feature(name, fitted - self.prior, trust, trust, 1 + trust / 2, rival=1.5, short=trust))
            features.append(Feature(name, _log(np.maximum(fitted, 0)) - _log(self.prior), spread=0.35))
        if self.designs.points is not None:
            features = [each if each.smoother in _TRUST else _halved(each) for each in features]
            features += [
                Feature("neighbours' covariates", _log(self._shares(both.mean(self.guessed))), 0.6, 0.6, 0.35),
                Feature("similar vertices", outlook.own(self.alike[0]), 0.4, 0.4),
                Feature("similar vertices", _log(outlook.own(self.alike[1])), 0.4, 0.4, 0.35),
            ]
        return Opinions(features, row_sums(votes))


def _halved(feature: Feature) -> Feature:
    return feature._replace(thin=feature.thin / 2, rich=feature.rich / 2)
