"""The one place that decides how kernels are compiled and cached."""

import gc
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.sigutils import normalize_signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from fastlogreg.kernels.linking import KernelCompiler, LoopCompiler

# Numba's cache does not notice an edit to a callee in another file, so every cache entry is
# named after the text of all kernels.
_VERSION = zlib.crc32(b"".join(p.read_bytes() for p in sorted(Path(__file__).parent.glob("*.py"))))

# Sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_LOOP_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": LoopCompiler}
# Code that names none of these does without Numba's allocator, and counts no references to arrays.
# The counts are atomic, so in an inner loop they can take ten times as long as its arithmetic.
_NEED_ALLOCATOR = {"borrowed", "empty", "flags", "scratch", "scratch_like", "zeros"}

# Unsigned indices spare Numba its test for negative ones, which stops loops from vectorising.
index = numba.uint64

Array = Any  # a NumPy array of a type that Numba works out at the call
Number = Any  # a float, or a `simd.Vector` of them


class Repairing:
    """For Numba's caches: a wrong entry is compiled and saved again.

    A crash or a full disk can damage a file. And two processes that compile a function at once,
    for different types, can save both under one name.
    """

    def load_overload(self: Any, signature: Any, context: Any) -> Any:
        with suppress(Exception):  # a damaged pickle can raise nearly anything
            loaded = super().load_overload(signature, context)  # type: ignore[misc]
            if loaded is None or loaded.signature.args == normalize_signature(signature)[0]:
                return loaded
        self.flush()
        return None


class QuickCache(FunctionCache):
    """Before it loads code, Numba imports all that it can compile. Only its allocator is needed."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(signature, context)


class RepairingCache(Repairing, QuickCache):
    pass


class WhileCompiling(event.Listener):
    """Tells a terminal why it waits, and pauses the garbage collector, which saves a tenth."""

    def __init__(self) -> None:
        self.outermost: Any = None  # a kernel's callees are compiled within its own compilation
        self.has_told = self.was_collecting = False

    def on_start(self, begun: event.Event) -> None:
        cache = getattr(begun.data["dispatcher"], "_cache", None)
        if self.outermost or not isinstance(cache, RepairingCache):
            return
        self.outermost, self.was_collecting = begun.data, gc.isenabled()
        gc.disable()
        if not self.has_told and sys.stderr and sys.stderr.isatty():
            self.has_told = True
            print("fastlogreg is compiling its loops. Later runs reuse them.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        if ended.data is self.outermost:
            self.outermost = None
            if self.was_collecting:
                gc.enable()


event.register("numba:compile", WhileCompiling())


class Kernel(CPUDispatcher):
    """Another kernel calls it as a `loop`, which spares compiling it for Python too."""

    @property
    def _numba_type_(self) -> Any:
        return _body(self.py_func)


def kernel(function: Callable[..., Any]) -> Any:
    """A loop that Python calls. It releases the GIL, so a thread pool can run many at once."""
    function.__qualname__ += f"_{_VERSION:08x}"
    compiled = _compiled(function, nogil=True, pipeline_class=KernelCompiler, **_OPTIONS)
    if compiled is not function:  # as it is with NUMBA_DISABLE_JIT
        compiled.__class__ = Kernel
        with suppress(RuntimeError):  # no writable folder for the cache
            compiled._cache = RepairingCache(function)
    return compiled


@cache
def loop(function: Callable[..., Any]) -> Any:
    """A loop that only kernels call. It must return part of an argument as `slices.borrowed`."""
    return _compiled(function, **_LOOP_OPTIONS)


def formula(function: Callable[..., Any]) -> Any:
    """Scalar arithmetic that is done in the order written, and inlined into its loop."""
    options = _LOOP_OPTIONS | {"fastmath": {"contract"}}
    return _compiled(function, forceinline=True, **options)


def dispatched(choose: Callable[..., Any]) -> Any:
    """A loop with several bodies: `choose` gets the argument types and returns the body to use.

    Passing a function as an argument would do the same, but defeats the cache. Numba's `overload`
    would compile a body again for each kind of caller.
    """

    def name_only(*arguments: Any) -> None:
        raise TypeError(f"{choose.__name__} can only be called from a kernel")

    class Typing(AbstractTemplate):
        key = staticmethod(name_only)

        def generic(self, kinds: Any, named: Any) -> Any:
            kinds = tuple(map(numba.types.unliteral, kinds))
            return _body(choose(*kinds)).get_call_type(self.context, kinds, named)

    @lower_builtin(name_only, numba.types.VarArg(numba.types.Any))
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_function(_body(choose(*signature.args)), signature)(builder, values)

    infer_global(name_only, numba.types.Function(Typing))
    return name_only


def _compiled(function: Callable[..., Any], **options: Any) -> Any:
    allocates = not _NEED_ALLOCATOR.isdisjoint(function.__code__.co_names)
    return numba.njit(function, _nrt=allocates, **options)


def _body(function: Any) -> Any:
    return numba.types.Dispatcher(loop(function))
