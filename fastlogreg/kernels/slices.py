"""Short slices of an array, which are read and written as the vectors of `simd.py`.

`for j in lanes(n)` cuts range(n) into slices that each fill a register, and `runs(n)` into slices
that fill four, so that four chains of arithmetic overlap. Then `w[j]` and `X[i, j]` mean what they
do in NumPy, except that they are float64 whatever the array holds. The array must be contiguous
along the last slice. A loop's last slice may be short: its missing lanes read as zero, and are
not written.

LLVM can vectorise a plain loop by itself, but only along one index, and with a prologue and a
scalar remainder that take longer than a whole row of 10 or 20 columns should.
"""

import operator
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from fastlogreg.kernels.simd import (
    DOUBLE,
    INT32,
    INT64,
    LANES,
    OwnModel,
    Value,
    Vector,
    call,
    pick,
    repeat,
)

RUN = 4 * LANES
CACHE_LINE = 64  # bytes
MOST_TILE_ROWS = 1024


class Slice(types.Type):
    """A start and the end of the loop. It is ragged if it is often short, and unforeseeably so."""

    llvm = ir.ArrayType(INT64, 2)

    def __init__(self, width: int, is_ragged: bool = False) -> None:
        super().__init__(f"Slice({width}, {is_ragged})")
        self.width, self.is_ragged = width, is_ragged


class Slices(types.SimpleIteratorType):
    llvm = Slice.llvm.as_pointer()

    def __init__(self, each: Slice) -> None:
        super().__init__(f"Slices({each})", each)


register_model(Slice)(OwnModel)
register_model(Slices)(OwnModel)
LANE_SLICE, RUN_SLICE, RAGGED_SLICE = Slice(LANES), Slice(RUN), Slice(LANES, is_ragged=True)


def _begin(context: Any, builder: Any, signature: Any, ends: Any) -> Value:
    builder.function.attributes.add("optsize")  # to unroll these loops would only slow compiling
    return cgutils.alloca_once_value(builder, cgutils.pack_array(builder, [INT64(0), *ends][-2:]))


lanes = intrinsic(lambda _, stop: (Slices(LANE_SLICE)(types.intp), _begin))
runs = intrinsic(lambda _, stop: (Slices(RUN_SLICE)(types.intp), _begin))


@intrinsic
def each(_: Any, start: Any, stop: Any) -> Any:
    """`range`, for short loops. It is not unrolled, and is unsigned so that it indexes faster."""

    def build(context: Any, builder: Any, signature: Any, ends: Any) -> Value:
        builder.function.attributes.add("optsize")
        return context.get_function(range, signature)(builder, ends)

    return types.unsigned_range_state64_type(types.uint64, types.uint64), build


ragged = intrinsic(lambda _, start, stop: (Slices(RAGGED_SLICE)(types.intp, types.intp), _begin))


@lower_builtin("iternext", Slices)
@iternext_impl(RefType.UNTRACKED)
def _next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    ends = builder.load(values[0])
    start, stop = cgutils.unpack_tuple(builder, ends)
    result.set_valid(builder.icmp_signed("<", start, stop))
    result.yield_(ends)
    start = builder.add(start, INT64(signature.args[0].yield_type.width), flags=["nsw"])
    builder.store(builder.insert_value(ends, start, 0), values[0])


class Span(NamedTuple):
    """A slice while its code is being written."""

    kind: Slice
    start: Value
    count: Value  # from here to the end of the loop

    @classmethod
    def of(cls, builder: Any, kind: Slice, ends: Value) -> Span:
        start, stop = cgutils.unpack_tuple(builder, ends)
        return cls(kind, start, builder.sub(stop, start))

    def mask(self, builder: Any) -> Value:
        width = self.kind.width
        count = builder.trunc(
            call(builder, "llvm.smin.i64", INT64, self.count, INT64(width)), INT32
        )
        numbers = ir.VectorType(INT32, width)(list(range(width)))
        return builder.icmp_signed("<", numbers, repeat(builder, count, width))

    def either(self, builder: Any, whole: Callable[[], Any], masked: Callable[[Value], Any]) -> Any:
        """Masks are slower than a branch that can be foreseen. Each way gives a list of values."""
        if self.kind.is_ragged:
            return masked(self.mask(builder))
        is_whole = builder.icmp_signed(">=", self.count, INT64(self.kind.width))
        with builder.if_else(is_whole, likely=True) as (then, otherwise):
            with then:
                ways = [(whole(), builder.block)]
            with otherwise:
                ways.append((masked(self.mask(builder)), builder.block))
        joined = [builder.phi(value.type) for value in ways[0][0]]
        for values, block in ways:
            for phi, value in zip(joined, values, strict=True):
                phi.add_incoming(value, block)
        return joined


def _parts(index: Any) -> list[Any]:
    return list(index) if isinstance(index, types.BaseTuple) else [index]


def _normalised(index: Any) -> Any:
    """The type of an index that holds a slice, with one type for all whole numbers."""
    parts = [part if isinstance(part, Slice) else types.intp for part in _parts(index)]
    if any(isinstance(part, Slice) for part in parts):
        return types.Tuple(parts) if len(parts) > 1 else parts[0]
    return None


def _locate(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Span, list[Value]]:
    """The last slice of an index, and where it begins in each row. Missing rows repeat the last."""
    kind, index = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    given = cgutils.unpack_tuple(builder, values[1]) if kind.ndim > 1 else [values[1]]
    axes = [
        Span.of(builder, part, value) if isinstance(part, Slice) else value
        for part, value in zip(_parts(index), given, strict=True)
    ]
    *_, span = (axis for axis in axes if isinstance(axis, Span))

    def places(axis: Any, offsets: Any) -> list[Value]:
        if not isinstance(axis, Span):
            return [axis]
        last = builder.sub(axis.count, INT64(1))
        steps = [
            call(builder, "llvm.smin.i64", INT64, INT64(k), last) if k else INT64(0)
            for k in offsets
        ]
        return [builder.add(axis.start, step) for step in steps]

    if context.enable_boundscheck:
        for axis, size in zip(axes, cgutils.unpack_tuple(builder, array.shape), strict=True):
            for place in places(axis, [0, axis.kind.width - 1] if isinstance(axis, Span) else []):
                cgutils.do_boundscheck(context, builder, place, size)
    rows = product(*(places(axis, [0] if axis is span else range(LANES)) for axis in axes))
    return span, [cgutils.get_item_pointer(context, builder, kind, array, row) for row in rows]


def _as_vector(builder: Any, pointer: Value, width: int) -> tuple[Value, Any, str]:
    """A pointer to a vector, the vector's type, and how LLVM's functions spell that."""
    vector = ir.VectorType(pointer.type.pointee, width)
    spelling = f"v{width}{vector.element.intrinsic_name}.p0"
    return builder.bitcast(pointer, vector.as_pointer()), vector, spelling


def _load(builder: Any, span: Span, pointers: list[Value]) -> list[Value]:
    rows = [_as_vector(builder, pointer, span.kind.width) for pointer in pointers]
    return span.either(
        builder,
        lambda: [builder.load(pointer, align=1) for pointer, _, _ in rows],
        lambda mask: [
            call(builder, f"llvm.masked.load.{name}", vector, pointer, INT32(1), mask, vector(None))
            for pointer, vector, name in rows
        ],
    )


@type_callable(operator.getitem)
def _type_get(_: Any) -> Any:
    def typer(array: Any, index: Any) -> Any:
        if isinstance(array, types.Array) and (index := _normalised(index)):
            *rows, width = (part.width for part in _parts(index) if isinstance(part, Slice))
            return Vector(width * (LANES if rows else 1))(array, index)
        return None

    return typer


def _as_float64(builder: Any, dtype: Any, vector: Value) -> Value:
    if dtype == types.float64:
        return vector
    is_float = isinstance(dtype, types.Float)
    convert = builder.fpext if is_float else builder.sitofp if dtype.signed else builder.uitofp
    return convert(vector, ir.VectorType(DOUBLE, vector.type.count))


def _get(context: Any, builder: Any, signature: Any, values: Any) -> Value:
    rows = _load(builder, *_locate(context, builder, signature, values))
    rows = [_as_float64(builder, signature.args[0].dtype, row) for row in rows]
    while len(rows) > 1:
        pairs = zip(rows[::2], rows[1::2], strict=True)
        rows = [pick(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
    return rows[0]


@type_callable(operator.setitem)
def _type_set(_: Any) -> Any:
    def typer(array: Any, index: Any, value: Any) -> Any:
        if index := _normalised(index):
            (width,) = (part.width for part in _parts(index) if isinstance(part, Slice))
            return types.none(array, index, Vector(width))
        return None

    return typer


def _set(context: Any, builder: Any, signature: Any, values: Any) -> Value:
    span, (pointer,) = _locate(context, builder, signature, values)
    pointer, vector, name = _as_vector(builder, pointer, span.kind.width)
    value, name = builder.fptrunc(values[2], vector), f"llvm.masked.store.{name}"
    span.either(
        builder,
        lambda: [builder.store(value, pointer, align=1)][:0],
        lambda mask: [call(builder, name, ir.VoidType(), value, pointer, INT32(1), mask)][:0],
    )
    return context.get_dummy_value()


for _slice in LANE_SLICE, RUN_SLICE, RAGGED_SLICE:
    for _index in _slice, (_slice, _slice), (_slice, types.intp), (types.intp, _slice):
        lower_builtin(
            operator.getitem,
            types.Array,
            _normalised(types.Tuple(_index) if isinstance(_index, tuple) else _index),
        )(_get)
        lower_builtin(
            operator.setitem,
            types.Array,
            _normalised(types.Tuple(_index) if isinstance(_index, tuple) else _index),
            Vector,
        )(_set)


@intrinsic
def ones(_: Any, part: Slice) -> Any:
    """1 in each lane that the slice has, and 0 in those that it lacks."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Value:
        span, vector = Span.of(builder, part, values[0]), signature.return_type.llvm
        return span.either(
            builder, lambda: [vector(1.0)], lambda mask: [builder.uitofp(mask, vector)]
        )[0]

    return Vector(part.width)(part), build


@intrinsic
def take(_: Any, numbers: Any, part: Slice, source: Any) -> Any:
    """`source[numbers[part]]`. Separate loads are faster than the processors' own gather."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Value:
        (places,) = _load(builder, *_locate(context, builder, signature, values))
        array, result = (
            context.make_array(source)(context, builder, values[2]),
            signature.return_type.llvm(None),
        )
        for lane in map(INT32, range(part.width)):
            place = builder.zext(builder.extract_element(places, lane), INT64)
            pointer = cgutils.get_item_pointer(
                context, builder, source, array, [place], boundscheck=context.enable_boundscheck
            )
            result = builder.insert_element(result, builder.load(pointer), lane)
        return result

    return Vector(part.width)(numbers, part, source), build


@intrinsic
def four_columns(_: Any, X: Any, i: Slice) -> Any:
    """`X[i, 0]` to `X[i, 3]` of a C-ordered X that has up to four columns. Missing ones are zero.

    The rows are loaded whole. To sort their numbers takes different code for each width.
    """
    kind = types.UniTuple(Vector(i.width), 4)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Value:
        array = context.make_array(X)(context, builder, values[0])
        rows, n = Span.of(builder, i, values[1]), builder.extract_value(array.shape, 1)
        first = cgutils.get_item_pointer(context, builder, X, array, [rows.start, INT64(0)])
        count = builder.mul(rows.count, n)
        *cases, done = (builder.append_basic_block() for _ in range(5))
        switch = builder.switch(n, cases[0])
        builder.position_at_end(done)
        columns = [builder.phi(kind.dtype.llvm) for _ in cases]
        for width, case in enumerate(cases, 1):
            switch.add_case(INT64(width), case)
            builder.position_at_end(case)
            (flat,) = _load(builder, Span(Slice(width * i.width), None, count), [first])
            for j, column in enumerate(columns):
                numbers = pick(builder, flat, flat, range(j % width, width * i.width, width))
                numbers = _as_float64(builder, X.dtype, numbers)
                column.add_incoming(numbers if j < width else column.type(None), builder.block)
            builder.branch(done)
        builder.position_at_end(done)
        return context.make_tuple(builder, kind, columns)

    return kind(X, i), build


@intrinsic(prefer_literal=True)
def prefetch(_: Any, array: Any, place: Any, count: Any) -> Any:
    """Ask memory for `count` numbers, which begin `place` numbers after the array's first.

    It is only a hint, so they may lie outside the array. Returns the place after them.
    """

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Value:
        first = builder.gep(
            context.make_array(array)(context, builder, values[0]).data, values[1:2]
        )
        for step in range(0, count.literal_value, 8 * CACHE_LINE // array.dtype.bitwidth):
            line = builder.bitcast(builder.gep(first, [INT64(step)]), cgutils.voidptr_t)
            # For reading, into the second level of the data cache.
            call(builder, "llvm.prefetch.p0", ir.VoidType(), line, INT32(0), INT32(2), INT32(1))
        return builder.add(values[1], INT64(count.literal_value))

    return types.intp(array, types.intp, count), build


def _populate(*parts: Any) -> None:
    from numba.np.arrayobj import populate_array  # slow to import, and needed only to compile

    populate_array(*parts)


def _allocate(context: Any, builder: Any, signature: Any, values: Any) -> Value:
    kind, shape = signature.return_type, values[-2:]
    array, size = context.make_array(kind)(context, builder), INT64(kind.dtype.bitwidth // 8)
    row = builder.mul(shape[1], size)
    memory = context.nrt.meminfo_alloc_aligned(builder, builder.mul(shape[0], row), CACHE_LINE)
    data = builder.bitcast(context.nrt.meminfo_data(builder, memory), array.data.type)
    _populate(array, data, shape, [row, size], size, memory)
    return array._getvalue()


@intrinsic
def scratch(_: Any, rows: Any, columns: Any) -> Any:
    """`np.empty((rows, columns))`, but it begins a cache line, and compiles faster."""
    return types.float64[:, ::1](types.intp, types.intp), _allocate


@intrinsic
def scratch_like(_: Any, array: Any, rows: Any, columns: Any) -> Any:
    """The same, with the array's type of number."""
    return array.dtype[:, ::1](array, types.intp, types.intp), _allocate


@intrinsic
def tile_scratch(_: Any) -> Any:
    """`np.empty(MOST_TILE_ROWS)` on the stack, so it lasts only until the caller returns."""
    kind = types.float64[::1]

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Value:
        array = context.make_array(kind)(context, builder)
        data = cgutils.alloca_once(builder, ir.ArrayType(DOUBLE, MOST_TILE_ROWS))
        data.align = CACHE_LINE
        data = builder.bitcast(data, DOUBLE.as_pointer())
        _populate(array, data, [INT64(MOST_TILE_ROWS)], [INT64(8)], INT64(8), None)
        return array._getvalue()

    return kind(), build


@intrinsic
def borrowed(_: Any, view: Any) -> Any:
    """An array, or a tuple of them, that owns no memory, and so has no references to count."""

    def disowned(context: Any, builder: Any, kind: Any, value: Value) -> Value:
        if isinstance(kind, types.BaseTuple):
            parts = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
            return context.make_tuple(
                builder, kind, [disowned(context, builder, *p) for p in parts]
            )
        array = context.make_array(kind)(context, builder, value)
        array.meminfo = array.meminfo.type(None)
        return array._getvalue()

    return view(view), lambda context, to, _, values: disowned(context, to, view, values[0])


class Absent(types.Dummy):
    """In place of an array that was not given. Its length is 0, and it reads as zeros."""


register_model(Absent)(models.OpaqueModel)
ABSENT = Absent("Absent")


@intrinsic
def optional(_: Any, array: Any) -> Any:
    """The array or, for None, an `Absent`. The work that it would take is then not compiled."""
    kind = ABSENT if array == types.none else array
    return kind(array), lambda _, __, ___, values: values[0]


@type_callable(len)
def _type_absent_length(_: Any) -> Any:
    return lambda array: types.intp if array == ABSENT else None


@type_callable(operator.getitem)
def _type_absent_item(_: Any) -> Any:
    def typer(array: Any, index: Any) -> Any:
        if array == ABSENT:
            return ABSENT if isinstance(index, types.SliceType) else types.float64
        return None

    return typer


lower_builtin(len, Absent)(lambda *_: INT64(0))
lower_builtin(operator.getitem, Absent, types.Any)(
    lambda context, _, signature, __: context.get_constant_null(signature.return_type)
)
