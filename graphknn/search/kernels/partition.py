"""Splitting rows in space, and the kd-tree that the splits make.

Nodes are numbered from left to right: leaf i is node 2i, and the split between leaves i and i + 1 is node 2i + 1.
"""

from typing import Any

import numpy as np

from graphknn.runtime.compiler import kernel

SAMPLE = 32  # rows that choose a split


@kernel
def split(points: Any, factors: Any, caps: Any, order: Any, splits: Any, first: int, last: int, size: int) -> None:
    """Permute order[first:last] into runs of at most `size` rows, and record each split at its position.

    A run splits at the mean of its most spread column. The mean falls between clusters, cuts outliers off early and
    keeps equal values together, none of which the median does.
    """
    depths, axes, cuts = splits
    columns = points.shape[1]
    means, counts, spreads = np.empty(columns), np.empty(columns), np.empty(columns)
    stack = np.empty((66, 2), np.int64)
    stack[0, 0], stack[0, 1] = first, last
    top = 0
    while top >= 0:
        start, stop = stack[top, 0], stack[top, 1]
        top -= 1
        if stop - start <= size:
            continue
        axis, cut, middle = 0, 0.0, start
        for stride in ((stop - start + SAMPLE - 1) // SAMPLE, 1):  # all the rows, if the sample's are alike
            for c in range(columns):
                means[c] = counts[c] = spreads[c] = 0.0
            for i in range(start, stop, stride):
                row = np.uint64(order[i])
                for c in range(columns):
                    value = points[row, c]
                    means[c] += value if value == value else 0.0
                    counts[c] += value == value
            for c in range(columns):
                means[c] /= counts[c]
            for i in range(start, stop, stride):
                row = np.uint64(order[i])
                for c in range(columns):
                    gap = abs(points[row, c] - means[c])
                    gap = caps[c] if gap > caps[c] else gap
                    spreads[c] += gap if gap == gap else 0.0
            for c in range(columns):
                if spreads[c] * factors[c] > spreads[axis] * factors[axis]:
                    axis = c
            cut, middle = means[axis], start
            for i in range(start, stop):
                row = np.uint64(order[np.uint64(i)])
                order[np.uint64(i)] = order[np.uint64(middle)]
                order[np.uint64(middle)] = row
                middle += points[row, np.uint64(axis)] < cut
            if start < middle < stop:
                break
        if not start < middle < stop:
            middle = (start + stop) // 2
        depths[middle], axes[middle], cuts[middle] = 1 + max(depths[start], depths[stop]), axis, cut
        large, small = top + 1, top + 2  # the smaller half goes first, which keeps the stack shallow
        left, right = (large, small) if middle - start > stop - middle else (small, large)
        stack[left, 0], stack[left, 1], stack[right, 0], stack[right, 1] = start, middle, middle, stop
        top += 2


@kernel
def fill_leaves(points: Any, tree: Any, first: int, last: int) -> None:
    """Store leaves first to last by column, and box them. `points` holds just their rows, in the tree's order."""
    columns, base = points.shape[1], tree.starts[first]
    for leaf in range(first, last):
        start, count = tree.starts[leaf], tree.starts[leaf + 1] - tree.starts[leaf]
        tree.sizes[2 * leaf] = count
        for c in range(columns):
            low, high, hole = np.inf, -np.inf, False
            for i in range(count):
                value = points[np.uint64(start - base + i), np.uint64(c)]
                tree.leaves[np.uint64(start * columns + c * count + i)] = value
                low, high = value if value < low else low, value if value > high else high
                hole |= value != value
            tree.lows[2 * leaf, c], tree.highs[2 * leaf, c], tree.holes[2 * leaf, c] = low, high, hole


@kernel
def link(tree: Any, depths: Any) -> int:
    """Give each split its children, box and size, and return the root. `depths` has a 0 after the last split's."""
    waiting = np.empty(len(depths), np.int64)
    top, done = -1, 0
    for i in range(len(depths)):
        done = 2 * i
        while top >= 0 and depths[waiting[top] // 2] > depths[i]:
            node = waiting[top]
            top -= 1
            left = tree.children[node, 0]
            tree.children[node, 1] = done
            tree.sizes[node] = tree.sizes[left] + tree.sizes[done]
            for c in range(tree.lows.shape[1]):
                tree.lows[node, c] = min(tree.lows[left, c], tree.lows[done, c])
                tree.highs[node, c] = max(tree.highs[left, c], tree.highs[done, c])
                tree.holes[node, c] = tree.holes[left, c] | tree.holes[done, c]
            done = node
        if depths[i]:
            top += 1
            waiting[top] = 2 * i + 1
            tree.children[2 * i + 1, 0] = done
    return done


@kernel
def descend(tree: Any, root: int, points: Any, least: int, homes: Any) -> None:
    """Find each point's home: the last node on its way down that holds `least` rows."""
    for i in range(len(points)):
        node = root
        while node & 1:
            child = tree.children[node, 0 if points[i, tree.axes[node >> 1]] < tree.cuts[node >> 1] else 1]
            if tree.sizes[child] < least:
                break
            node = child
        homes[i] = node
