"""The distance of two dense rows, bit for bit as `graphknn.space` computes it, and the terms that bounds share."""

from collections.abc import Callable
from typing import Any

from graphknn.runtime.lanes import F64, Array, Value, Variable, cases, loop, vector_code, when
from graphknn.space.cosine import CLOSE, PARALLEL
from graphknn.space.metric import RUN
from graphknn.space.minkowski import ABSOLUTE, LARGEST, PLAIN, POWER, SAFE, SQUARE, TABLE

POWERS = (SQUARE, ABSOLUTE, LARGEST, POWER)
Term = Callable[[Value, int], Value]  # (first column, number of columns) -> their terms


def joiner(power: int) -> Callable[[Value, Value], Value]:
    return Value.max if power == LARGEST else Value.__add__


def scaled(mode: int, gap: Value, cost: Callable[[], Value], ruler: Any, column: Value, width: int = 1) -> Value:
    """A difference as the metric counts it: a category's at most 1, a gap's at its cost, times the factor."""
    if mode == TABLE:
        gap = gap.equals(gap).choose(abs(gap).min(ruler.caps.get(column, width=width)), cost())
    return gap if mode == PLAIN else gap * ruler.factors.get(column, width=width)


def raised(power: int, gap: Value, p: Value) -> Value:
    return gap * gap if power == SQUARE else abs(gap).call("pow", p) if power == POWER else abs(gap)


def _total(term: Term, columns: Value, join: Callable[[Value, Value], Value] = Value.__add__) -> Value:
    """Join the terms in the order of `graphknn.space.metric.row_sums`."""
    zero = columns.constant(0, F64)
    total = Variable(zero)
    for start in loop(0, columns, RUN):
        stop = columns.min(start + RUN)
        eights = Variable(zero.spread(8))
        for column in loop(start, stop & -8, 8):
            eights.set(join(eights.get(), term(column, 8)))
        part = Variable(eights.get().fold(join))
        for column in loop(stop & -8, stop):
            part.set(join(part.get(), term(column, 1)))
        total.set(join(total.get(), part.get()))
    return total.get()


def root(power: int, total: Value, p: Value) -> Value:
    return total.call("sqrt") if power == SQUARE else total.call("pow", p.constant(1) / p) if power == POWER else total


def _minkowski(ruler: Any, mode: int, query: Term, point: Term, cost: Term, columns: Value) -> Value:
    def gap(column: Value, width: int) -> Value:
        difference = query(column, width) - point(column, width)
        return scaled(mode, difference, lambda: cost(column, width), ruler, column, width)

    total, result = Variable(ruler.p), Variable(ruler.p)
    for power in cases(ruler.power, POWERS):
        total.set(_total(lambda c, w, power=power: raised(power, gap(c, w), ruler.p), columns, joiner(power)))  # type: ignore[misc]
        result.set(root(power, total.get(), ruler.p))
    with when((total.get() < 1 / SAFE) | (total.get() > SAFE)):
        largest = _total(lambda c, w: abs(gap(c, w)), columns, Value.max)
        with when((largest > 0) & (largest < float("inf")) & (ruler.p > 1) & (ruler.p < float("inf"))):
            shrunk = _total(lambda c, w: raised(POWER, gap(c, w) / largest, ruler.p), columns)
            result.set(root(POWER, shrunk, ruler.p) * largest)
    return result.get()


def cosine_from_sums(dot: Value, first: Value, second: Value) -> Value:
    """The cosine distance, given the dot product and the two squared lengths."""
    lengths = (first * second).call("sqrt")
    return (lengths > 0).choose((dot.constant(1) - dot / lengths).min(2).max(0), 1)


def _cosine(query: Term, point: Term, columns: Value) -> Value:
    dot, first, second = (
        _total(lambda c, w, a=a, b=b: a(c, w) * b(c, w), columns)  # type: ignore[misc]
        for a, b in ((query, point), (query, query), (point, point))
    )
    result = Variable(cosine_from_sums(dot, first, second))
    with when(result.get() < CLOSE):
        one, other = (dot.constant(1) / square.call("sqrt") for square in (first, second))
        half = _total(lambda c, w: raised(SQUARE, query(c, w) * one - point(c, w) * other, dot), columns) * 0.5
        result.set((half > PARALLEL).choose(half, 0))
    return result.get()


def _distance(ruler: Any, queries: Array, i: Value, points: Array, j: Value, costs: Array | None = None) -> Value:
    def reader(array: Any, row: Value) -> Term:
        return lambda column, width: array.get(row, column, width=width).to(F64)

    query, point, columns = reader(queries, i), reader(points, j), points.shape[1]
    result = Variable(ruler.p)
    for mode in cases(ruler.cosine.equals(1).choose(i.constant(-1), ruler.mode), range(-1, TABLE + bool(costs))):
        if mode < 0:
            result.set(_cosine(query, point, columns))
        else:
            result.set(_minkowski(ruler, mode, query, point, reader(costs, i), columns))
    return result.get()


def radius_of(ruler: Any, limit: Value) -> Value:
    """How far apart, by the engines' coordinates, two rows within distance `limit` can be, rounding included."""
    chord = Variable(limit)
    with when(ruler.cosine.equals(1)):
        chord.set((limit + limit).call("sqrt"))
    return chord.get() * ruler.stretch + ruler.leeway


distance = vector_code(float)(_distance)
