"""The search in few dimensions: cut space into cells, and ask another cell only what it could answer.

A row is first searched in its own cell. That gives it a radius, and it visits only the cells whose boxes lie within it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknn.distributed.fitting import Fitted, Space, Survey, ranges
from graphknn.distributed.found import SLACK, Found, Neighbors, comparable, find, find_within, finish, merge
from graphknn.distributed.rows import Rows
from graphknn.distributed.tasks import Key, Tasks
from graphknn.graph import per_edge
from graphknn.space import Metric
from graphknn.space.cosine import Cosine
from graphknn.space.mapped import Mapped
from graphknn.space.minkowski import Minkowski

WIDEST = 8  # columns; beyond, boxes seldom rule out a cell
SAMPLE = 2048  # rows of each block that place the cuts


def has_boxes(metric: Metric) -> bool:
    """Whether a box around some rows bounds the distance to them."""
    return isinstance(metric, Minkowski | Cosine | Mapped)


def search(tasks: Tasks, fitted: Fitted) -> list[Key]:
    """Add the tasks that give each cell's `Neighbors`."""
    count, space = len(fitted.rows), fitted.space
    cuts = tasks.add(_plan_cuts, fitted.survey, space, cells=count)
    cells = tasks.each(_cell, tasks.exchange(tasks.each(_deal, fitted.rows, cuts, space), count))
    boxes = tasks.add(_all_boxes, tasks.each(_box, cells, space))
    searched = [tasks.add(_search_cell, cell, boxes, space, own=at) for at, cell in enumerate(cells)]
    questions, own = tasks.exchange(searched, count), [tasks.item(cell, count) for cell in searched]
    answers = tasks.exchange(tasks.each(_answer, cells, questions, space), count)
    return tasks.each(_settle, own, answers, space)


class Chart:
    """Coordinates in which the metric, or a bound on it, is of the Minkowski family."""

    def __init__(self, metric: Any, points: NDArray) -> None:
        self.metric, self.points = metric, metric.prepare(points)
        if isinstance(metric, Minkowski):
            self.coordinates, self.gauge = self.points, metric
        else:
            self.coordinates = (metric.embed if isinstance(metric, Mapped) else metric.coordinates)(self.points)
            self.gauge = Minkowski("euclidean", np.ones((1, self.coordinates.shape[1])))

    def reach(self, radii: NDArray) -> NDArray:
        """How far, by the gauge, a row within each of the radii can be."""
        if isinstance(self.metric, Cosine):
            return np.sqrt(2 * radii) * SLACK + self.metric.ruler.leeway + 1e-14
        if isinstance(self.metric, Mapped):
            radii = radii + 2 * self.metric.doubt(self.points, radii)
        return radii * SLACK

    def hulls(self, reach: NDArray) -> tuple[NDArray, NDArray]:
        """The corners of the box around each row's ball, as columns × rows."""
        ruler = self.gauge.ruler
        low, high = np.empty((2, *self.coordinates.shape[::-1]))
        with np.errstate(over="ignore"):
            for at, (factor, cap) in enumerate(zip(ruler.factors, ruler.caps, strict=True)):
                half = reach / factor + 1e-300 if factor else np.full(len(reach), np.inf)
                half[half >= cap] = np.inf
                np.fmax(self.coordinates[:, at] - half, -np.inf, out=low[at])  # a gap reaches everywhere
                np.fmin(self.coordinates[:, at] + half, np.inf, out=high[at])
        return low, high


class Cut(NamedTuple):
    """Rows above `value` on `axis` go right; the others, and gaps, go left. None is a cell."""

    axis: int
    value: float
    left: "Cut | None"
    right: "Cut | None"


class Question(NamedTuple):
    lines: NDArray  # in the asking cell
    rows: Rows
    radii: NDArray
    hull: NDArray  # the corners of a box around all their balls


def _plan_cuts(survey: Survey, space: Space, cells: int) -> Cut | None:
    chart = Chart(space.metric, survey.sample if len(space.gappy) else _usable(survey.sample, space))
    ruler, rows = chart.gauge.ruler, np.asarray(chart.coordinates, np.float64)
    worth = ruler.factors.copy()
    worth[space.gappy] *= 1e-3  # a box is open along a column with gaps

    def cut(rows: NDArray, cells: int) -> Cut | None:
        if cells == 1:
            return None
        axis, value = 0, np.inf
        if len(rows):
            ordered, last = np.sort(np.nan_to_num(rows, nan=-1e300).clip(-1e300, 1e300), axis=0), len(rows) - 1
            with np.errstate(over="ignore"):
                spread = np.minimum(ordered[last - last // 10] - ordered[last // 10], ruler.caps) * worth
            axis, place = int(spread.argmax()), len(rows) * (cells // 2) / cells
            values, counts = np.unique(ordered[:, axis], return_counts=True)
            value = values[np.abs(counts.cumsum() - place).argmin()]
        above = rows[:, axis] > value
        return Cut(axis, value, cut(rows[~above], cells // 2), cut(rows[above], cells - cells // 2))

    return cut(rows, cells)


def _usable(sample: NDArray, space: Space) -> NDArray:
    """A sample that the metric takes. If it refuses a row, the row's own block reports that, with its number."""
    try:
        space.metric.prepare(sample)
    except ValueError:
        return np.zeros_like(sample)
    return sample


def _deal(rows: Rows, cuts: Cut | None, space: Space) -> list[Rows]:
    coordinates = Chart(space.metric, rows.points).coordinates if len(rows.ids) else None

    def deal(lines: NDArray, cut: Cut | None) -> list[Rows]:
        if cut is None:
            return [rows.take(lines)]
        above = lines > 0 if coordinates is None else coordinates[:, cut.axis][lines] > cut.value
        return deal(lines.compress(~above), cut.left) + deal(lines.compress(above), cut.right)

    return deal(np.arange(len(rows.ids)), cuts)


def _cell(pieces: list[Rows]) -> Rows:
    return Rows.join(pieces)


def _box(rows: Rows, space: Space) -> NDArray | None:
    if not len(rows.ids):
        return None
    extremes, gappy = ranges(Chart(space.metric, rows.points).coordinates)
    return np.where(gappy, [[-np.inf], [np.inf]], extremes)


def _all_boxes(boxes: list[NDArray | None]) -> list[NDArray | None]:
    return boxes


def _search_cell(rows: Rows, boxes: list[NDArray | None], space: Space, own: int) -> list[Any]:
    """Return a question, or None, for each cell; and last, what `_settle` needs of this one."""
    found, questions = find(space, rows), dict.fromkeys(range(len(boxes)))
    blind = isinstance(space.metric, Minkowski) and space.metric.name != "gower"  # finishing looks at no point
    kept = rows._replace(points=np.empty((len(rows.ids), 0))) if blind else rows, found
    if (home := boxes[own]) is None:
        return [*questions.values(), kept]
    radii, chart = found.kth(space.request.k), Chart(space.metric, rows.points)
    reach = chart.reach(radii)
    low, high = chart.hulls(reach)
    lowest, highest = low.min(axis=1), high.max(axis=1)
    for at, box in enumerate(boxes):
        if at == own or box is None or (box[0] > highest).any() or (box[1] < lowest).any():
            continue
        axis = np.maximum(box[0] / 2 - home[1] / 2, home[0] / 2 - box[1] / 2).argmax()  # the one that parts the cells
        lines = np.flatnonzero((low[axis] <= box[1, axis]) & (high[axis] >= box[0, axis]))
        if len(lines):
            asking = chart.coordinates[lines]
            nearest = chart.gauge.measure(asking, asking.clip(box[0], box[1]), np.arange(len(lines))[:, None])
            lines = lines[nearest[:, 0] <= reach[lines]]
        if len(lines):
            hull = np.stack([low[:, lines].min(axis=1), high[:, lines].max(axis=1)])
            questions[at] = Question(lines, rows.take(lines), radii[lines], hull)
    return [*questions.values(), kept]


def _answer(rows: Rows, questions: list[Question | None], space: Space) -> list[tuple[NDArray, Found] | None]:
    """Return to each cell the rows that lie within its queries' radii."""
    answers: list[Any] = [None] * len(questions)
    asked = {at: question for at, question in enumerate(questions) if question is not None}
    if not asked:
        return answers
    columns, wanted = np.ascontiguousarray(Chart(space.metric, rows.points).coordinates.T), False
    for question in asked.values():
        low, high = question.hull[:, :, None]
        wanted = wanted | ~((columns < low) | (columns > high)).any(axis=0)
    rows, queries = rows.take(np.flatnonzero(wanted)), Rows.join([question.rows for question in asked.values()])
    found = find_within(space, rows, queries, np.concatenate([question.radii for question in asked.values()]))
    found, start = comparable(space, found, rows, queries), 0
    sizes = np.diff(found.indptr)
    for at, question in asked.items():
        useful = np.flatnonzero(sizes[start : start + len(question.lines)])
        answers[at] = question.lines[useful], found.take(start + useful)
        start += len(question.lines)
    return answers


def _settle(own: tuple[Rows, Found], answers: list[tuple[NDArray, Found] | None], space: Space) -> Neighbors:
    (rows, found), offers = own, [answer for answer in answers if answer is not None]
    if offers and isinstance(space.metric, Mapped):  # only the lists that meet others need to be measured alike
        lines = np.unique(np.concatenate([lines for lines, _ in offers]))
        offers.append((lines, comparable(space, found.take(lines), rows, rows.take(lines))))
        others = np.ones(len(rows.ids), bool)
        others[lines] = False
        found = found.keep(per_edge(others, found.indptr))
    return finish(space, merge(found, offers, space.request), rows)
