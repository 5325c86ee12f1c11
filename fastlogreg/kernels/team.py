"""Several threads in one call of a kernel, with no Python between them.

A sleeping thread takes tens of microseconds to wake, and as long again whenever it has to wait for
the GIL. A pass over data in cache is over by then. So helper threads wait in compiled code for a
short while after each pass, and watch a small array of integers, the `team`. The thread that calls
a kernel is the leader:

    invited = invite(team, this_call())  # helpers begin the same call, with the same arguments
    ...                                  # every thread takes blocks of rows by `next_block`
    wait_for_helpers(team, invited)

The kernel must not raise an error in between. An empty team means that the leader works alone.
"""

import ctypes
import sys
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastlogreg.kernels.compiler import Array, kernel, loop
from fastlogreg.kernels.simd import INT32, INT64, Value, call
from fastlogreg.kernels.slices import RUN

# The places in a team, each in a cache line of its own.
(
    WANTED,  # how many helpers may join a call. It is zero while one is under way.
    VACANT,  # how many more may join the present call
    FINISHED,  # how many have joined it and left again
    NEXT_BLOCK,
    PATIENCE,  # how many more times the idle helpers, between them, will look for a call
    RETIRED,  # how many have ever run out of patience
    LEADING,  # whether a leader is in its kernel, which may make many calls. Helpers then stay.
    TEAM_SIZE,
) = range(0, 64, 8)
CALL = VACANT + 1  # the address of the leader's arguments, which begin with that of an entry point
LOOKS = 1000  # the patience of each helper, which lasts for a few tenths of a millisecond
IS_HELPER = -1
ENTRY_POINT = ir.FunctionType(ir.VoidType(), [INT64])

if sys.platform == "win32":
    _yield = ctypes.windll.kernel32.SwitchToThread
else:
    _yield = ctypes.CDLL(None).sched_yield
binding.add_symbol("fastlogreg_yield", ctypes.cast(_yield, ctypes.c_void_p).value)


def _atomic(operands: int, emit: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Value:
        team = context.make_array(signature.args[0])(context, builder, values[0])
        return emit(builder, builder.gep(team.data, values[1:2]), *values[2:])

    return types.int64(types.int64[::1], *[types.int64] * (1 + operands)), build


@intrinsic
def read(_: Any, team: Any, place: Any) -> Any:
    return _atomic(0, lambda builder, at: builder.load_atomic(at, "acquire", 8, typ=INT64))


@intrinsic
def add(_: Any, team: Any, place: Any, value: Any) -> Any:
    """Add in one indivisible step. Like the next two, it returns what was there before."""
    return _atomic(1, lambda builder, at, value: builder.atomic_rmw("add", at, value, "acq_rel"))


@intrinsic
def swap(_: Any, team: Any, place: Any, value: Any) -> Any:
    return _atomic(1, lambda builder, at, value: builder.atomic_rmw("xchg", at, value, "acq_rel"))


@intrinsic
def swap_if(_: Any, team: Any, place: Any, expected: Any, value: Any) -> Any:
    def emit(builder: Any, *values: Value) -> Value:
        return builder.extract_value(builder.cmpxchg(*values, "acq_rel", "acquire"), 0)

    return _atomic(2, emit)


@intrinsic
def give_way(_: Any) -> Any:
    """Let any other thread have this core, so that waiting slows nobody."""
    return types.int32(), lambda _, builder, *__: call(builder, "fastlogreg_yield", INT32)


@intrinsic
def this_call(_: Any) -> Any:
    """An address by which `repeat_call` can call this kernel again, until this call returns."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Value:
        function = builder.function
        result, error, *arguments = function.args  # as Numba passes them
        entry = ir.Function(builder.module, ENTRY_POINT, f"{function.name}.entry")
        entry.linkage = "internal"
        saved = cgutils.make_anonymous_struct(builder, [entry, *arguments])
        address = cgutils.alloca_once_value(builder, saved)
        inner = ir.IRBuilder(entry.append_basic_block())
        loaded = inner.load(inner.inttoptr(entry.args[0], address.type))
        unread = [inner.alloca(pointer.type.pointee) for pointer in (result, error)]
        given = [inner.extract_value(loaded, k + 1) for k in range(len(arguments))]
        inner.call(function, unread + given, attrs=["noinline"])
        inner.ret_void()
        return builder.ptrtoint(address, INT64)

    return types.int64(), build


@intrinsic
def repeat_call(_: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Value:
        entry = builder.load(builder.inttoptr(values[0], ENTRY_POINT.as_pointer().as_pointer()))
        builder.call(entry, values)
        return context.get_dummy_value()

    return types.none(types.int64), build


@loop
def invite(team: Array, address: int) -> int:
    """Returns how many helpers were invited or, to a helper, IS_HELPER."""
    if not len(team):
        return 0
    invited: int = swap(team, WANTED, 0)
    if not invited:
        return IS_HELPER
    team[CALL], team[NEXT_BLOCK], team[FINISHED] = address, 0, 0
    swap(team, VACANT, invited)
    return invited


@loop
def block_size(rows: int, blocks: int) -> int:
    """A whole number of runs, so that only the last block ends in a short one."""
    return RUN * -(-rows // (RUN * blocks))


@loop
def next_block(team: Array, turn: int) -> int:
    """The first block that nobody has taken, for a thread that has had this many turns."""
    return int(add(team, NEXT_BLOCK, 1)) if len(team) else turn


@loop
def wait_for_helpers(team: Array, invited: int) -> None:
    """The leader waits for those that have joined, but not for one that is still waking up."""
    if invited > 0:
        joined = invited - swap(team, VACANT, 0)
        while read(team, FINISHED) < joined:
            give_way()
        team[WANTED], team[PATIENCE] = invited, invited * LOOKS


@kernel
def help_out(team: Array) -> None:
    """Join each call that has room, until there has been none for a while."""
    while True:
        vacant = read(team, VACANT)
        if vacant and swap_if(team, VACANT, vacant, vacant - 1) == vacant:
            repeat_call(team[CALL])
            add(team, FINISHED, 1)
        elif read(team, LEADING) or add(team, PATIENCE, -1) > 0:
            give_way()
        else:
            add(team, RETIRED, 1)
            return
