"""Kernels on lists of neighbours, each sorted by distance and then, unless ties are shared, by row."""

from typing import Any

from graphknn.runtime.compiler import kernel


@kernel
def resort(indptr: Any, targets: Any, distances: Any, by_row: bool) -> None:
    """Restore, in place, the order of lists whose distances have moved by a rounding error."""
    for line in range(len(indptr) - 1):
        for entry in range(indptr[line] + 1, indptr[line + 1]):
            target, distance, at = targets[entry], distances[entry], entry
            while at > indptr[line] and (
                distances[at - 1] > distance or (by_row and distances[at - 1] == distance and targets[at - 1] > target)
            ):
                targets[at], distances[at] = targets[at - 1], distances[at - 1]
                at -= 1
            targets[at], distances[at] = target, distance


@kernel
def merge_lists(own: Any, offers: Any, lines: Any, order: Any, k: int, tie: float, merged: Any) -> None:
    """Fill `merged` with the k nearest of each own list and its offers. All three are (indptr, targets, distances).

    Offer order[i] is for line lines[order[i]], which ascends with i. If `tie` is not 0, whatever lies within that
    factor of the k-th distance is kept too. A list grows where it lies, from its end, so `merged` needs spare room.
    """
    indptr, targets, distances = merged
    start, turn = 0, 0
    for line in range(len(own[0]) - 1):
        stop = start
        for entry in range(own[0][line], own[0][line + 1]):
            targets[stop], distances[stop] = own[1][entry], own[2][entry]
            stop += 1
        while turn < len(order) and lines[order[turn]] == line:
            first, last = offers[0][order[turn]], offers[0][order[turn] + 1]
            turn += 1
            if stop - start >= k:
                while last > first and offers[2][last - 1] > distances[start + k - 1] * max(tie, 1.0):
                    last -= 1
            mine, stop = stop - 1, stop + last - first
            for theirs in range(last - 1, first - 1, -1):
                target, distance = offers[1][theirs], offers[2][theirs]
                ahead = theirs - first + 1
                while mine >= start and (
                    distances[mine] > distance or (distances[mine] == distance and targets[mine] > target)
                ):
                    targets[mine + ahead], distances[mine + ahead] = targets[mine], distances[mine]
                    mine -= 1
                targets[mine + ahead], distances[mine + ahead] = target, distance
            while stop - start > k and (tie == 0 or distances[stop - 1] > distances[start + k - 1] * tie):
                stop -= 1
        indptr[line + 1] = start = stop
