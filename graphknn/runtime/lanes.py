"""A small notation for portable vector code, which LLVM lowers to AVX-512, AVX2, SSE or NEON.

A function under `@vector_code` runs once, at compile time. Its arguments arrive as `Value`s and `Array`s, and
operating on them emits instructions. So Python's `if` and `for` act at compile time, and `when`, `loop` and `cases`
at run time. Arithmetic is IEEE, never fused or reordered.
"""

from collections.abc import Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

I16, I32, I64, F64 = ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.DoubleType()
WIDE_REGISTERS = not config.CPU_NAME and "+avx512bw" in binding.get_host_cpu_features().flatten()


def _lanes_of(kind: Any, width: int) -> Any:
    return ir.VectorType(kind, width) if width > 1 else kind


def _operator(on_floats: str, on_integers: str, *symbol: str) -> Callable[["Value", Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        left, right = self.alike(other)
        emit = getattr(self.builder, on_integers if left.integral else on_floats)
        return Value(self.builder, emit(*symbol, left.raw, right.raw))

    return apply


class Value:
    """A number or a vector of numbers. Scalars and Python numbers spread over the other operand's lanes."""

    def __init__(self, builder: Any, raw: Any) -> None:
        self.builder, self.raw = builder, raw
        self.width = getattr(raw.type, "count", 1)
        self.kind = getattr(raw.type, "element", raw.type)
        self.integral = isinstance(self.kind, ir.IntType)

    __add__, __sub__, __mul__ = _operator("fadd", "add"), _operator("fsub", "sub"), _operator("fmul", "mul")
    __truediv__, __and__, __or__ = _operator("fdiv", "sdiv"), _operator("", "and_"), _operator("", "or_")
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "ashr")
    __lt__, __le__, __gt__, __ge__, equals = (
        _operator("fcmp_ordered", "icmp_signed", symbol) for symbol in ("<", "<=", ">", ">=", "==")
    )

    def _new(self, raw: Any) -> "Value":
        return Value(self.builder, raw)

    def constant(self, number: float, kind: Any = None) -> "Value":
        kind = kind or self.kind
        return self._new(kind(int(number) if isinstance(kind, ir.IntType) else float(number)))

    def alike(self, other: Any) -> tuple["Value", "Value"]:
        other = other if isinstance(other, Value) else self.constant(other)
        width = max(self.width, other.width)
        return self.spread(width), other.spread(width)

    def spread(self, width: int) -> "Value":
        if width == self.width:
            return self
        one = self.builder.insert_element(ir.VectorType(self.kind, 1)(None), self.raw, I32(0))
        return self._new(one).pick([0] * width)

    def pick(self, lanes: Iterable[int], after: "Value | None" = None) -> "Value":
        """Gather lanes of this vector followed by `after`."""
        order = list(lanes)
        return self._new(self.builder.shuffle_vector(self.raw, (after or self).raw, _lanes_of(I32, len(order))(order)))

    def lane(self, position: int) -> "Value":
        return self._new(self.builder.extract_element(self.raw, I32(position)))

    def fold(self, join: Callable[["Value", "Value"], "Value"]) -> "Value":
        """Join neighbouring lanes, then neighbouring results, down to one number."""
        if self.width == 2:
            return join(self.lane(0), self.lane(1))
        return join(self.pick(range(0, self.width, 2)), self.pick(range(1, self.width, 2))).fold(join)

    def to(self, kind: Any) -> "Value":
        """Convert each lane. Bytes are unsigned, and wider integers signed."""
        if kind == self.kind:
            return self
        if not self.integral:
            convert = self.builder.fptosi if isinstance(kind, ir.IntType) else self.builder.fpext
        elif not isinstance(kind, ir.IntType):
            convert = self.builder.uitofp if self.kind.width <= 8 else self.builder.sitofp
        elif kind.width < self.kind.width:
            convert = self.builder.trunc
        else:
            convert = self.builder.zext if self.kind.width <= 8 else self.builder.sext
        return self._new(convert(self.raw, _lanes_of(kind, self.width)))

    def read_as(self, kind: Any, width: int) -> "Value":
        """The same bits as other lanes."""
        return self._new(self.builder.bitcast(self.raw, _lanes_of(kind, width)))

    def bits(self) -> "Value":
        """A vector of conditions as a bit mask."""
        return self._new(self.builder.zext(self.read_as(ir.IntType(self.width), 1).raw, I64))

    def call(self, name: str, *others: Any) -> "Value":
        """Apply the LLVM intrinsic of that name."""
        suffix = (f"v{self.width}" if self.width > 1 else "") + self.kind.intrinsic_name
        operands = [self.raw, *(self.alike(other)[1].raw for other in others)]
        signature = ir.FunctionType(self.raw.type, [self.raw.type] * len(operands))
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}.{suffix}")
        return self._new(self.builder.call(function, operands))

    def choose(self, yes: "Value", no: Any) -> "Value":
        yes, no = yes.spread(max(self.width, yes.width)).alike(no)
        return self._new(self.builder.select(self.raw, yes.raw, no.raw))

    def max(self, other: Any) -> "Value":
        """The larger; `other` where either is NaN. Likewise `min`."""
        return (self > other).choose(self, other)

    def min(self, other: Any) -> "Value":
        return (self < other).choose(self, other)

    def __abs__(self) -> "Value":
        return self.max(self.constant(0) - self) if self.integral else self.call("fabs")


class Variable:
    """A value that changes across loops and branches."""

    def __init__(self, first: Value) -> None:
        self.builder, self.slot = first.builder, cgutils.alloca_once(first.builder, first.raw.type)
        self.set(first)

    def get(self) -> Value:
        return Value(self.builder, self.builder.load(self.slot))

    def set(self, value: Value) -> None:
        self.builder.store(value.raw, self.slot)


class Array:
    """A C-contiguous array. Accesses are checked when numba's bounds checks are on."""

    def __init__(self, context: Any, builder: Any, kind: Any, raw: Any) -> None:
        self.context, self.builder = context, builder
        self.parts = context.make_array(kind)(context, builder, raw)
        self.shape = [Value(builder, size) for size in cgutils.unpack_tuple(builder, self.parts.shape)]

    def _address(self, index: tuple[Any, ...], width: int) -> Any:
        offset = self.shape[0].constant(0)
        for size, position in zip(self.shape, index, strict=True):
            offset = offset * size + position
        if self.context.enable_boundscheck:
            for end in (offset, offset + (width - 1)):
                cgutils.do_boundscheck(self.context, self.builder, end.raw, self.parts.nitems)
        address = self.builder.gep(self.parts.data, [offset.raw])
        return self.builder.bitcast(address, _lanes_of(self.parts.data.type.pointee, width).as_pointer())

    def get(self, *index: Any, width: int = 1) -> Value:
        return Value(self.builder, self.builder.load(self._address(index, width), align=1))

    def set(self, *index: Any, to: Value) -> None:
        self.builder.store(to.raw, self._address(index, to.width), align=1)

    def prefetch(self, *index: Any) -> None:
        """Ask the processor to start loading a cell."""
        pointer = ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [pointer, I32, I32, I32])
        function = self.builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        self.builder.call(function, [self.builder.bitcast(self._address(index, 1), pointer), I32(0), I32(3), I32(1)])


def loop(start: Any, stop: Value, step: int = 1) -> Iterator[Value]:
    """Repeat the body of a `for` at run time."""
    with cgutils.for_range_slice(stop.builder, stop.alike(start)[1].raw, stop.raw, I64(step)) as (index, _):
        yield Value(stop.builder, index)


def when(condition: Value) -> Any:
    """Run the body of a `with` only if the condition holds at run time."""
    return condition.builder.if_then(condition.raw)


def cases(value: Value, options: Iterable[int]) -> Iterator[int]:
    """Emit the body of a `for` once for each option, and run the one that equals `value`."""
    builder = value.builder
    end = builder.append_basic_block()
    switch = builder.switch(value.raw, end)
    for option in options:
        block = builder.append_basic_block()
        switch.add_case(option, block)
        builder.position_at_end(block)
        yield option
        builder.branch(end)
    builder.position_at_end(end)


def _wrap(context: Any, builder: Any, kind: Any, raw: Any) -> Any:
    if isinstance(kind, types.Array):
        return Array(context, builder, kind, raw)
    if isinstance(kind, types.BaseTuple):
        parts = [_wrap(context, builder, *part) for part in zip(kind, cgutils.unpack_tuple(builder, raw), strict=True)]
        named = isinstance(kind, types.BaseNamedTuple)
        return SimpleNamespace(**dict(zip(kind.fields, parts, strict=True))) if named else parts
    value = Value(builder, raw)
    return value.to(I64 if value.integral else F64)


def vector_code(returns: type | None) -> Callable[[Callable[..., Any]], Any]:
    """Make a function in this notation callable from kernels. It returns an int, a float or None."""
    result = types.none if returns is None else types.int64 if returns is int else types.float64

    def decorate(body: Callable[..., Any]) -> Any:
        def emit(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            value = body(*_wrap(context, builder, signature.args[0], packed[0]))
            return value.raw if returns else context.get_dummy_value()

        def typed(_: Any, *arguments: Any) -> Any:
            return result(types.StarArgTuple.from_types(arguments)), emit

        typed.__name__, typed.__doc__ = body.__name__, body.__doc__
        return intrinsic(typed)

    return decorate


@vector_code(None)
def prefetch_row(array: Array, row: Value) -> None:
    for column in loop(0, array.shape[1], 64 // array.context.get_abi_sizeof(array.parts.data.type.pointee)):
        array.prefetch(row, column)


@vector_code(int)
def bit_count(mask: Value) -> Value:
    return mask.call("ctpop")


@vector_code(int)
def lowest_bit(mask: Value) -> Value:
    """The position of the lowest bit set."""
    return ((mask - 1) & (mask.constant(-1) - mask)).call("ctpop")
