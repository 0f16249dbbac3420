"""The search in many dimensions: every two rows meet in exactly one group, and each group is searched in itself.

X is cut into q² slices, q a prime, laid out as a square. The groups are the square's q(q + 1) straight lines, taken
modulo q, so any two slices share one. A task holds 1/q of X, and looks at a pair once for both its rows, as one
machine does. In all, (q + 1)/q times as many pairs are compared as on one machine.
"""

import numpy as np

from graphknn.distributed.fitting import Fitted, Space
from graphknn.distributed.found import Found, Neighbors, comparable, find, finish, merge
from graphknn.distributed.rows import Rows
from graphknn.distributed.tasks import Key, Tasks
from graphknn.graph.edges import pointers


def side_for(blocks: int) -> int:
    """The greatest prime that is not above `blocks`; 1 for one block."""
    return next(q for q in range(blocks, 0, -1) if all(q % divisor for divisor in range(2, q)))


def groups_of(side: int) -> list[list[int]]:
    """The slices of each group, ascending. The first `side` groups are runs of consecutive slices."""
    steps = range(side)
    runs = [[side * row + column for column in steps] for row in steps]
    slanted = [[side * row + (start + slope * row) % side for row in steps] for slope in steps for start in steps]
    return runs + slanted if side > 1 else runs


def search(tasks: Tasks, fitted: Fitted) -> list[Key]:
    """Add the tasks that give the `Neighbors` of each run of slices."""
    blocks, space = len(fitted.rows), fitted.space
    side = side_for(blocks)
    count, slices = side**2, []
    for at in range(count):  # in units of 1/count of a block
        start, stop = at * blocks, (at + 1) * blocks
        first, last = start // count, (stop - 1) // count
        ends = {"start": start - first * count, "stop": stop - first * count, "count": count}
        slices.append(tasks.add(_slice, fitted.rows[first : last + 1], **ends))
    groups = groups_of(side)
    runs = [[slices[at] for at in group] for group in groups[:side]]
    best = tasks.each(_search_run, runs, space)
    for start in range(side, len(groups), side):  # parallel lines hold each slice once, and cross each run once
        members = [[slices[at] for at in group] for group in groups[start : start + side]]
        searched, slope = tasks.each(_search_group, members, space), start // side - 1
        offers = [[tasks.item(searched[(at - slope * run) % side], run) for at in range(side)] for run in range(side)]
        best = tasks.each(_merge_run, best, offers, space)
    return tasks.each(_settle, runs, best, space)


def _slice(blocks: list[Rows], start: int, stop: int, count: int) -> Rows:
    parts = []
    for at, rows in enumerate(blocks):
        first, last = (len(rows.ids) * min(max(end - at * count, 0), count) // count for end in (start, stop))
        parts.append(Rows(*(field[first:last] for field in rows)))
    return Rows.join(parts)


def _search_run(slices: list[Rows], space: Space) -> Found:
    rows = Rows.join(slices)
    return comparable(space, find(space, rows), rows, rows)


def _search_group(slices: list[Rows], space: Space) -> list[Found]:
    """Return each slice's lists. A slice meets itself in all its groups, and that counts only in its run."""
    rows = Rows.join(slices)
    found, bounds, parts = find(space, rows), pointers(np.array([len(part.ids) for part in slices])), []
    for at, own in enumerate(slices):
        part = found.between(bounds[at], bounds[at + 1])
        if len(own.ids):
            part = part.keep((part.targets < own.ids[0]) | (part.targets > own.ids[-1]))
        parts.append(comparable(space, part, rows, own))
    return parts


def _merge_run(best: Found, offers: list[Found], space: Space) -> Found:
    bounds = pointers(np.array([len(offer.indptr) - 1 for offer in offers]))
    return merge(best, [(np.arange(*bounds[at : at + 2]), offer) for at, offer in enumerate(offers)], space.request)


def _settle(slices: list[Rows], best: Found, space: Space) -> Neighbors:
    return finish(space, best._replace(distances=best.distances.copy()), Rows.join(slices))
