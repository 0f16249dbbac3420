"""The blend's smoothers for very many classes. Each vertex keeps its few likeliest, so memory follows the edges."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from graphknn.graph import per_edge, per_row, row_numbers
from graphknn.graph.edges import kept_pointers
from graphknn.learning.designs import Designs
from graphknn.learning.evidence import Evidence, Feature, Opinions
from graphknn.learning.terrain import OPPOSITE, Outlook, View
from graphknn.runtime import run, spans, thread_count
from graphknn.smoothing import Attribute, Sources, divide_rows

_KEPT, _CANDIDATES, _STEPS = 4, 8, 3


def _leaders(scores: sparse.csr_array, count: int) -> sparse.csr_array:
    """Keep the `count` highest scores of each row."""
    if np.diff(scores.indptr).max(initial=0) <= count:
        return scores
    tops = per_edge(per_row(np.maximum, scores.data, scores.indptr), scores.indptr)
    order = np.argsort(row_numbers(scores.indptr) - 0.5 * (scores.data / tops).astype(float), kind="stable")
    keep = np.zeros(scores.nnz, bool)
    keep[order] = np.arange(scores.nnz) - per_edge(scores.indptr[:-1], scores.indptr) < count
    return sparse.csr_array((scores.data[keep], scores.indices[keep], kept_pointers(scores.indptr, keep)), scores.shape)


def _normalized(scores: sparse.csr_array) -> sparse.csr_array:
    return divide_rows(scores.copy(), per_row(np.add, scores.data, scores.indptr))


class WideEvidence(Evidence):
    """Votes at one and two steps, and a few steps of propagation that start from each vertex's nearest label."""

    def __init__(self, designs: Designs, attribute: Attribute, parent: Evidence | None) -> None:
        from scipy.sparse.csgraph import dijkstra

        super().__init__(designs, attribute, parent)
        both, size = self.terrain.both, self.terrain.size
        self.labels = Sources.of(attribute).sums.astype(np.float32)
        self.near = self._step(both, self.labels)
        hops, _, nearest = dijkstra(both.steps, True, self.known, True, True, min_only=True)
        found = np.flatnonzero(nearest >= 0)
        entries = (0.5 ** hops[found].clip(max=20)).astype(np.float32), (found, attribute.data[nearest[found]])
        self.late = sparse.csr_array(entries, shape=(size, attribute.width))
        fading = sparse.diags_array(np.float32(0.8) * (1 - self.mask[:, 0]))
        for _ in range(_STEPS):
            self.late = self.labels + fading @ self._step(both, self.late)

    @staticmethod
    def _step(view: View, scores: sparse.csr_array) -> sparse.csr_array:
        pieces = spans(view.steps.shape[0], 2**15)
        return sparse.vstack(
            run(lambda rows: _leaders(view.steps[rows] @ scores, _KEPT), pieces, thread_count()), "csr"
        )

    def opinions(self, outlook: Outlook) -> Opinions:
        both = outlook.both
        votes = [
            ("neighbours", both.steps @ self.labels, 0.1, 0.3),
            ("two steps", both.steps @ self.near, 0.2, 0.3),
            ("propagation", both.steps @ self.late, 1.0, 1.0),
            *((name, view.steps @ self.labels, 0, 0) for name, view in outlook.views.items() if name in OPPOSITE),
        ]
        if self.designs.points is not None:
            similar = self.designs.similar.steps
            votes.append(
                (
                    "similar vertices",
                    (both.steps @ similar if outlook.rows is None else similar[outlook.rows]) @ self.labels,
                    0.3,
                    0.3,
                )
            )
        tables = [_normalized(table) for _, table, _, _ in votes]
        leaders = _leaders(sum(tables[1:], tables[0]), _CANDIDATES)
        rows = row_numbers(leaders.indptr)
        slots = rows, np.arange(leaders.nnz) - leaders.indptr[rows]

        def laid_out(values: NDArray, empty: float = 0) -> NDArray:
            """The last column stands for all the other classes."""
            table = np.full((leaders.shape[0], _CANDIDATES + 1), empty, np.float32)
            table[slots] = values
            return table

        others = laid_out(np.zeros(leaders.nnz))
        others[:, -1] = 1
        frequency = self.attribute.mean[leaders.indices] * self.attribute.width
        features = [
            Feature("class frequency", others, 2.0, 1.0, 2.0),
            Feature("class frequency", laid_out(np.log(frequency + 1e-3)), spread=0.35),
        ]
        for (name, _, thin, rich), table in zip(votes, tables, strict=True):
            table.sort_indices()
            shares = laid_out(table[rows, leaders.indices] if leaders.nnz else np.zeros(0))
            features += [Feature(name, np.log1p(shares * 50), thin, rich, 0.35), Feature(name, shares)]
        classes = np.full(others.shape, -1)
        classes[slots] = leaders.indices
        return Opinions(features, self.support(outlook), classes)
