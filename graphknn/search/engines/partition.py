"""Rows dealt into k-means cells, and visits to the cells near a query. The tile kernel does all the arithmetic."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.runtime import spans
from graphknn.search.engines.codes import Coder
from graphknn.search.engines.layout import Layout, Side, lay_out, side_of
from graphknn.search.engines.splitting import into_runs
from graphknn.search.engines.tiles import EFFORT, visits
from graphknn.search.job import Job
from graphknn.search.kernels.nearest import deliver_all
from graphknn.search.kernels.scan import OPEN, ROUGH, scan
from graphknn.search.lists import Lists, blank

ROUNDS = 4  # of k-means
SAMPLE = 32  # rows for each centre


class Coded(NamedTuple):
    """What every layout of one engine shares."""

    coder: Coder
    points: NDArray
    leading: NDArray

    def layout(self, codes: NDArray, order: NDArray, sizes: Any, job: Job) -> Layout:
        """A layout whose bounds stand for the distances."""
        bounds = np.append(0, np.cumsum(sizes))
        return lay_out(self.coder, self.points, codes, self.leading, order, bounds, job)._replace(step=ROUGH)

    def side(self, codes: NDArray, k: int, own: NDArray | None = None) -> Side:
        nobody = np.full(len(codes), -1, np.int32)
        return side_of(self.coder, codes, self.leading, self.points, nobody, nobody if own is None else own, k)

    def meet(self, layout: Layout, side: Side, members: NDArray, tiles: NDArray, k: int) -> Lists:
        """Take each member to its tile, and return all the side's lists."""
        work = (layout.stops - layout.starts)[tiles].sum() * self.coder.width
        for jobs in np.array_split(visits(tiles), work // EFFORT + 1):
            scan(self.coder.metric.ruler, layout, side, members, jobs, k, OPEN)
        every, lists = np.arange(len(side.best)), blank(len(side.best), k)
        deliver_all(side.best, side.who, every, *lists, every.astype(np.int32))
        return lists


class Centers:
    def __init__(self, coded: Coded, codes: NDArray[np.int16]) -> None:
        self.coded, self.codes = coded, codes
        self.layout = coded.layout(codes, np.arange(len(codes)), len(codes), Job.alone())

    @classmethod
    def fit(cls, coded: Coded, sample: NDArray[np.int16], job: Job, angles: bool) -> "Centers":
        """K-means on rows in a random order; by their `angles` alone, if a cell at the origin would take them all."""

        def rounded(centers: NDArray) -> NDArray[np.int16]:
            if angles:
                lengths = np.linalg.norm(centers, axis=1, keepdims=True) + 1
                centers = centers * (np.median(lengths) / lengths)
            return centers.astype(np.int16)

        floats = sample.astype(np.float32)
        centers = rounded(floats[: max(1, len(sample) // SAMPLE)])
        for _ in range(ROUNDS):
            homes = np.unique(cls(coded, centers).homes(sample, job), return_inverse=True)[1]
            shares = (1 / np.bincount(homes))[homes].astype(np.float32)
            centers = rounded(csr_array((shares, (homes, np.arange(len(sample))))) @ floats)
        leading = centers[:, np.argsort(-centers.var(axis=0))[:32]]
        ones = np.ones(leading.shape[1])
        chain = into_runs(leading, ones, ones * np.inf, 1, 1).order  # near cells in a row share the processor's caches
        return cls(coded, centers[chain])

    def nearest(self, keys: NDArray, count: int) -> Lists:
        members = np.arange(len(keys))
        return self.coded.meet(self.layout, self.coded.side(keys, count), members, members * 0, count)

    def homes(self, keys: NDArray, job: Job) -> NDArray:
        return np.concatenate(job.run(lambda part: self.nearest(keys[part], 1)[1][:, 0], spans(len(keys), 2048)))

    def detours(self, keys: NDArray, count: int) -> Lists:
        """The nearest centres, and how much farther each is than the first, as a share of its distance."""
        apart, cells = self.nearest(keys, min(count, len(self.codes)))
        return 1 - (apart[:, :1] + 1) / (apart + 1), cells


class Partition:
    """Cells of the rows by their keys, which are codes too."""

    def __init__(self, coded: Coded, keys: NDArray, rng: np.random.Generator, job: Job, angles: bool = False) -> None:
        count = max(1, min(int(1.5 * len(keys) ** 0.5), len(keys) // (2 * SAMPLE)))
        some = rng.choice(len(keys), min(len(keys), SAMPLE * count), replace=False)
        centers = Centers.fit(coded, keys[some], job.part(0), angles)
        used, self.home_of = np.unique(centers.homes(keys, job), return_inverse=True)
        self.coded, self.centers, self.sizes = coded, Centers(coded, centers.codes[used]), np.bincount(self.home_of)
        self.order = self.home_of.argsort(kind="stable").astype(np.int32)

    def visit(self, layout: Layout, side: Side, keys: NDArray, k: int, most: int, width: float = 1.0) -> Lists:
        """Search each query's `most` nearest cells, as far as a detour of `width`."""
        detours, cells = self.centers.detours(keys, most)
        members, places = np.nonzero(detours <= width)
        cells = cells[members, places]
        rings = np.minimum(places, 1) * len(self.sizes) + cells  # homes go first, to tighten the limits
        order = rings.astype(np.min_scalar_type(2 * len(self.sizes))).argsort(kind="stable")
        return self.coded.meet(layout, side, members[order], cells[order], k)


def chunks(count: int, k: int, job: Job) -> list[slice]:
    """Large enough that many of a chunk's queries visit each cell together."""
    return spans(count, count / max(4 * job.threads, count * max(k, 16) // 2**17) + 1)
