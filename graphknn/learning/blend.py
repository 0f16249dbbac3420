"""The strategy "auto": many smoothers, weighed by how well they predict masked vertices.

The observed vertices are dealt into folds. With one fold deleted at a time, each smoother gives its opinion of that
fold, and `stacking` fits the weights to those opinions. The estimates apply the weights to the smoothers' opinions
given all the observed values. The fit sees nothing but the attribute it is handed, so masking equals deleting.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.graph import Edges
from graphknn.learning import stacking
from graphknn.learning.class_evidence import ClassEvidence
from graphknn.learning.designs import Designs, spread_sample
from graphknn.learning.evidence import Evidence, Opinions, softmax
from graphknn.learning.number_evidence import NumberEvidence
from graphknn.learning.wide_evidence import WideEvidence
from graphknn.masking import Outcome, deal
from graphknn.runtime import one_blas_thread, require_memory, run, spans, thread_count
from graphknn.smoothing import Attribute, Scores, Smoother, Targets

_FOLDS = 10
_MOST_CLASSES, _MOST_CELLS = 100, 40_000_000  # beyond either, each vertex keeps only its likeliest classes
_EXAMPLES, _CELLS = 8000, 120_000  # masked vertices, and masked vertices × classes, that suffice for the weights
_WORK = 150_000_000  # edges × classes × folds


class Blend(Smoother):
    """The fitted blend."""

    def __init__(self, designs: Designs, seed: int, attribute: Attribute) -> None:
        super().__init__(designs.terrain.graph, attribute)
        self.designs, self.terrain, self.seed = designs, designs.terrain, seed
        self.usable = self.terrain.reached(attribute.observed) | designs.described
        self.inner = self._simplified()
        self.width = self.inner.width
        self.family: type[Evidence] = NumberEvidence if attribute.kind == "number" else ClassEvidence
        if attribute.kind == "class" and (self.width > _MOST_CLASSES or self.width * len(attribute) > _MOST_CELLS):
            self.family, self.width = WideEvidence, 9
        require_memory(60 * len(attribute) * self.width, "strategy='auto'", "use 'diffuse', or fewer columns at a time")
        self.honest: tuple[NDArray, NDArray] | None = None
        with one_blas_thread():
            self.evidence: Evidence = self.family(designs, self.inner, None)
            self.weights = self._fit()
            self.shift = self._class_shift() if self.family is ClassEvidence else np.zeros(self.width)

    def _simplified(self) -> Attribute:
        """Return the attribute with only its observed classes, or with its numbers in standard units."""
        attribute, known = self.attribute, self.attribute.data[self.attribute.observed]
        if attribute.kind == "class":
            self.present = np.flatnonzero(attribute.mean)
            codes = np.where(attribute.observed, np.searchsorted(self.present, attribute.data), -1)
            return replace(attribute, data=codes, classes=attribute.classes[self.present])
        self.range = known.min(axis=0), known.max(axis=0)
        halves = attribute.data / 2 - attribute.mean / 2  # cannot overflow
        peak = np.where(self.range[0] < self.range[1], np.nanmax(np.abs(halves), axis=0), np.inf)
        spread = np.nanstd(halves / peak, axis=0)
        self.unit = np.where(spread > 0, peak, 0) * spread
        return replace(attribute, data=halves / np.where(self.unit > 0, self.unit, np.inf))

    def _folds(self) -> list[NDArray]:
        count = _FOLDS
        if self.attribute.kind == "class":  # with a few labels in each class, every fold takes one of each
            count = max(2, min(count, np.bincount(self.inner.data[self.inner.observed]).max()))
        return deal(self.inner, count, np.random.default_rng(self.seed))

    def _opinions(self, evidence: Evidence, targets: Targets) -> Opinions:
        return evidence.opinions(self.terrain.outlook(targets))

    def _fit(self) -> NDArray:
        wanted = min(_EXAMPLES, max(_CELLS // self.width, 200))
        passes = max(1, _WORK // ((self.terrain.both.steps.nnz + 4 * len(self.graph)) * max(self.width, 4)))
        lessons: list[tuple[NDArray, NDArray]] = []
        for held in self._folds():
            rows = held
            if self.attribute.kind == "class":  # nothing can be learned from a class that the fold takes away
                codes = self.inner.data[held]
                left = np.bincount(self.inner.data[self.inner.observed]) - np.bincount(
                    codes, minlength=self.inner.width
                )
                rows = held[left[codes] > 0]
            if len(rows) and len(held) < len(self.evidence.known) and wanted > 0 and len(lessons) < passes:
                lessons.append((held, spread_sample(rows, wanted)))
                wanted -= len(rows)
        if not lessons or (self.inner.width == 1 and self.attribute.kind == "class"):
            return stacking.defaults(self._opinions(self.evidence, Targets(self.graph, self.evidence.known[:1])))

        def study(lesson: tuple[NDArray, NDArray]) -> tuple[Opinions, NDArray]:
            evidence = self.family(self.designs, self.inner.without(lesson[0]), self.evidence)
            truth = self.inner.data[lesson[1]] - getattr(evidence, "centre", 0)
            return self._opinions(evidence, Targets(self.graph, lesson[1])), truth

        opinions, truths = zip(*run(study, lessons, self._threads()), strict=True)
        table, truth = np.concatenate([stacking.stacked(each) for each in opinions]), np.concatenate(truths)
        if self.attribute.kind == "number":
            weights, errors = stacking.fit_numbers(opinions[0], table, truth)
            self.honest = np.concatenate([rows for _, rows in lessons]), errors
            return weights
        offset = np.concatenate(
            [np.broadcast_to(stacking.closed(each), each.features[0].values.shape) for each in opinions]
        )
        if self.family is WideEvidence:
            hits = np.concatenate([each.classes for each in opinions]) == truth[:, None]
            truth = np.where(hits.any(axis=1), hits.argmax(axis=1), self.width - 1)
        return stacking.fit_classes(opinions[0], table, offset.astype(np.float32), truth)

    def _class_shift(self) -> NDArray:
        """Correct the log odds for classes that seem more common, or less, in the gaps than among the labels."""
        rows = spread_sample(np.flatnonzero(self.usable & ~self.attribute.observed), _CELLS // max(self.width, 60))
        if not len(rows):
            return np.zeros(self.width)
        opinions = self._opinions(self.evidence, Targets(self.graph, rows))
        chances = softmax(np.sum(stacking.terms(opinions, self.weights), axis=0))
        frequency, doubt = self.inner.mean, self.width + 20
        return 0.5 * np.log((chances.sum(axis=0) / frequency + doubt) / (len(rows) + doubt))

    def _threads(self) -> int:
        """Folds run side by side on graphs large enough to repay that, and small enough to fit in memory together."""
        return thread_count() if 30_000 < len(self.graph) * self.width < 3_000_000 else 1

    def _blended(self, targets: Targets) -> tuple[NDArray, NDArray | None, NDArray]:
        """Return the weighted sums of the opinions, the classes that they are for, and who was reached."""
        if targets.new or self.evidence.attribute.observed[targets.rows].any() or self.evidence.parent:
            return self._weighed(targets)
        missing, (sums, classes, reached) = self._all_missing
        places = np.searchsorted(missing, targets.rows)
        return sums[places], None if classes is None else classes[places], reached[places]

    @cached_property
    def _all_missing(self) -> tuple[NDArray, tuple[NDArray, NDArray | None, NDArray]]:
        """Rounding depends on the batch, so the missing vertices always go as one, whichever are asked for."""
        missing = np.flatnonzero(~self.attribute.observed)
        return missing, self._weighed(Targets(self.graph, missing))

    def _weighed(self, targets: Targets) -> tuple[NDArray, NDArray | None, NDArray]:
        def work(piece: slice) -> tuple[Any, NDArray | None]:
            opinions = self._opinions(self.evidence, targets._replace(rows=targets.rows[piece]))
            return sum(stacking.terms(opinions, self.weights)) + stacking.closed(opinions), opinions.classes

        pieces = spans(len(targets.rows), max(256, 2**17 // max(self.width, 8)))
        with one_blas_thread():
            sums, classes = zip(*run(work, pieces, thread_count()), strict=True)
        reached = targets.support(self.usable) > 0 if targets.new else self.usable[targets.rows]
        return np.concatenate(sums) + self.shift, None if classes[0] is None else np.concatenate(classes), reached

    def numbers(self, targets: Targets) -> tuple[NDArray, NDArray]:
        sums, _, reached = self._blended(targets)
        return self._restored(sums + getattr(self.evidence, "centre", 0)), reached

    def _restored(self, standard: NDArray) -> NDArray:
        """Return to the attribute's units. An estimate never leaves the range of the observed values."""
        low, high = self.range
        with np.errstate(over="ignore"):
            return 2 * (standard * self.unit + self.attribute.mean / 2).clip(low / 2, high / 2)

    def scores(self, targets: Targets) -> Iterator[Scores]:
        sums, classes, reached = self._blended(targets)
        chances = softmax(sums) * reached[:, None]
        shape = len(chances), self.attribute.width
        if classes is not None:
            rows, slots = (classes >= 0).nonzero()
            table = csr_array((chances[rows, slots], (rows, self.present[classes[rows, slots]])), shape=shape)
            yield Scores(table, rest=chances[:, -1])
        elif len(self.present) == shape[1]:
            yield Scores(chances)
        else:
            indptr = np.arange(shape[0] + 1) * len(self.present)
            yield Scores(csr_array((chances.ravel(), np.tile(self.present, shape[0]), indptr), shape=shape))

    def neighbours(self, targets: Targets) -> tuple[Edges, NDArray | None]:
        return (targets if targets.new else targets._replace(graph=self.terrain.undirected)).edges(), None

    def contributions(self, targets: Targets) -> pd.DataFrame:
        """What each smoother adds to one estimate: to a number, or to the log odds of the winner over the runner-up."""
        opinions = self._opinions(self.evidence, targets)
        terms = np.array(stacking.terms(opinions, self.weights), float)[:, 0]
        terms[0] += self.shift  # the first feature of classes is their frequency
        if self.attribute.kind == "number":
            amounts = (
                2 * terms[:, 0] * self.unit[0] if self.width == 1 else np.linalg.norm(2 * terms * self.unit, axis=1)
            )
        else:
            order = np.argsort(-(terms.sum(axis=0) + np.ravel(stacking.closed(opinions))), kind="stable")
            amounts = terms[:, order[0]] - terms[:, order[:2][-1]]
        names = pd.Index([feature.smoother for feature in opinions.features], name="smoother")
        frame = pd.DataFrame({"contribution": amounts}, names).groupby(level=0, sort=False).sum()
        frame["share"] = frame["contribution"].abs() / (frame["contribution"].abs().sum() or 1)
        return frame.sort_values("share", ascending=False, kind="stable")

    def masked(self) -> Outcome:
        """Estimate each observed vertex with its fold deleted, under the weights as they are."""
        parts = []
        for held in self._folds():
            twin, inner = copy(self), self.inner.without(held)
            twin.shift = 0 * self.shift
            twin.usable = self.terrain.reached(inner.observed) | self.designs.described
            with one_blas_thread():
                twin.evidence = self.family(self.designs, inner, self.evidence)
            targets = Targets(self.graph, held)
            guess = twin.guess(targets, self.attribute.data[held])
            support = targets.support(inner.observed)
            parts.append(Outcome(np.zeros(len(held), int), held, guess.estimates, guess.reached, guess.brier, support))
        outcome = Outcome.join(parts)
        outcome = outcome.take(outcome.rows.argsort())
        if self.honest is not None:  # the weights were fitted to these vertices, which flatters their errors
            rows, errors = self.honest
            places = np.searchsorted(outcome.rows, rows)
            honest = self._restored(self.inner.data[rows] - errors)
            outcome.estimates[places] = np.where(outcome.reached[places, None], honest, outcome.estimates[places])
        return outcome
