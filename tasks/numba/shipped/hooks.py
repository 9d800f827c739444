"""Patch Numba so that it consults a pack before it compiles. The patches of several packs can be stacked."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from numba.core import sigutils
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import NullCache
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.cpu_options import FastMathOptions
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack
from numba.np.ufunc import parallel, ufuncbuilder, wrappers

from .requests import Inherited, Request, inherited_by
from .stacking import Stack, is_layer


class Loop(NamedTuple):
    """A ufunc loop that Numba is about to build."""

    #: "ufunc" and "gufunc" wrap a kernel. "parallel" shares one of those among threads.
    kind: str
    #: The library of the code that it wraps.
    inner: Any
    #: What else its builder is told, as plain data.
    shape: tuple[object, ...]
    #: The kernel's name and Numba environment.
    qualname: str
    environment: Any


class LoopSupplier(Protocol):
    def owns(self, library: Any) -> bool:
        """Whether `loop` should be asked about the loops around this code."""

    def loop(self, loop: Loop, build: Callable[[], Any]) -> Any:
        """What `build` would return."""


class Supplier(LoopSupplier, Protocol):
    def wants(self, function: Any) -> bool:
        """A cheap first test. The functions that fail it are left wholly alone."""

    def load(self, request: Request) -> Any:
        """A CompileResult, or None to have it compiled."""

    def outdates(self, request: Request) -> bool:
        """Whether the function is known to have changed in a way that Numba's own cache may not notice."""

    def unserved(self, request: Request) -> None:
        """Called when no pack has it, before Numba does anything about that."""

    def save(self, request: Request, result: Any) -> None:
        """Called with what Numba compiled or had cached, after no pack had it."""


def install(supplier: Supplier) -> None:
    _make_symbols_unique()
    calls: dict[int, _Call] = {}
    pending: dict[tuple[int, tuple[Any, ...]], Request] = {}

    def intercept(owner: Any, own: Any) -> Any:
        if isinstance(owner, Dispatcher) and owner.targetdescr is not cpu_target:
            return own
        function = owner.py_func if isinstance(owner, ufuncbuilder.UFuncDispatcher) else owner._compiler.py_func
        if not supplier.wants(function):
            return own
        return _Cache(supplier, owner, function, own, calls.get(id(owner)), pending)

    for cls, name in (Dispatcher, "_cache"), (CFunc, "_cache"), (ufuncbuilder.UFuncDispatcher, "cache"):
        _intercept_cache(cls, name, intercept)
        _keep_stack_on_top(cls, name)
    _note_ufunc_calls(calls)
    intercept_loops(supplier)


def _make_symbols_unique() -> None:
    """Numba numbers functions from 1 in each process, and the linker takes equal names for equal code."""
    FunctionIdentity._unique_ids = itertools.count(int.from_bytes(os.urandom(8), "little"))
    # A recursive call spells out its callee's symbol, options included, so their order must not follow string hashes.
    FastMathOptions.encode = lambda self: str(sorted(self.flags))


def _intercept_cache(cls: type, name: str, intercept: Callable[[Any, Any], Any]) -> None:
    """A property on the class reaches instances that exist already, and those that compile while being made."""
    earlier = vars(cls).get(name)

    def get(owner: Any) -> Any:
        return intercept(owner, earlier.fget(owner) if earlier else vars(owner)[name])

    def put(owner: Any, cache: Any) -> None:
        vars(owner)[name] = cache

    setattr(cls, name, property(get, earlier.fset if earlier else put))


def _keep_stack_on_top(cls: Any, name: str) -> None:
    """Any pack may be switched on later, even one that has no stack, so this is checked at each compilation."""
    original = cls.compile

    @functools.wraps(original)
    def compile(owner: Any, *arguments: object, **options: object) -> Any:
        if not hasattr(vars(cls)[name].fget, "gives_stack"):
            _intercept_cache(cls, name, lambda _, cache: Stack(cache) if is_layer(cache) else cache)
            vars(cls)[name].fget.gives_stack = True
        return original(owner, *arguments, **options)

    cls.compile = compile


class _Call(NamedTuple):
    options: Mapping[str, object]
    inherited: Inherited
    nested: bool


def _note_ufunc_calls(calls: dict[int, _Call]) -> None:
    """A ufunc's options arrive with each signature, and are gone by the time that its cache is asked."""
    original = ufuncbuilder.UFuncDispatcher.compile

    @functools.wraps(original)
    def compile(owner: Any, sig: Any, locals: Any = None, **options: object) -> Any:
        with global_compiler_lock:
            inherited = inherited_by({**owner.targetoptions, **options, "error_model": "numpy"})
            given = {**options, "locals": locals} if locals else options
            calls[id(owner)] = _Call(given, inherited, bool(ConfigStack()))
            try:
                return original(owner, sig, locals or {}, **options)
            finally:
                calls.pop(id(owner), None)

    ufuncbuilder.UFuncDispatcher.compile = compile


class _Cache:
    """Wraps a function's own Numba cache, and asks the pack first. It is a layer, in the words of `stacking`."""

    def __init__(
        self,
        supplier: Supplier,
        owner: Any,
        function: Any,
        own: Any,
        call: _Call | None,
        pending: dict[tuple[int, tuple[Any, ...]], Request],
    ) -> None:
        self._supplier, self._owner, self._function = supplier, owner, function
        self._own, self._call, self._pending = own, call, pending

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def load_overload(self, sig: Any, context: Any) -> Any:
        arguments, return_type = sigutils.normalize_signature(sig)
        if isinstance(self._owner, ufuncbuilder.UFuncDispatcher):
            if self._call is None:
                return self._own.load_overload(sig, context)
            call = self._call
        else:
            call = _Call({}, inherited_by(self._owner._compiler.targetoptions), bool(ConfigStack()))
        request = Request(self._owner, self._function, tuple(arguments), return_type, *call)
        result = self._supplier.load(request)
        if result is None and not self._supplier.outdates(request):
            result = self._own.load_overload(sig, context)
        if result is None:
            self._pending[id(self._owner), request.arguments] = request
        return result

    def unserved(self, sig: Any) -> None:
        if request := self._pending.get(self._place(sig)):
            self._supplier.unserved(request)

    def forget(self, sig: Any) -> None:
        self._pending.pop(self._place(sig), None)

    def save_overload(self, sig: Any, result: Any) -> None:
        if request := self._pending.pop(self._place(sig), None):
            self._supplier.save(request, result)
        self._own.save_overload(sig, result)

    def _place(self, sig: Any) -> tuple[int, tuple[Any, ...]]:
        return id(self._owner), tuple(sigutils.normalize_signature(sig)[0])


def intercept_loops(supplier: LoopSupplier) -> None:
    build_ufunc, build_parallel = ufuncbuilder.build_ufunc_wrapper, parallel.build_gufunc_kernel
    build_gufunc = wrappers._GufuncWrapper.build

    def ask(loop: Loop, build: Callable[[], Any]) -> Any:
        with global_compiler_lock:
            return supplier.loop(loop, build) if supplier.owns(loop.inner) else build()

    def ufunc(library: Any, context: Any, fname: str, signature: Any, objmode: bool, cres: Any) -> Any:
        loop = Loop("ufunc", library, (bool(objmode),), library.name, cres.environment)
        return ask(loop, lambda: build_ufunc(library, context, fname, signature, objmode, cres))

    def gufunc(wrapper: Any) -> Any:
        if supplier.owns(wrapper.library):
            # A loop from Numba's cache would call the kernel by the symbol that it had in another process.
            wrapper.cache = NullCache()
        shape = tuple(map(tuple, wrapper.sin)), tuple(map(tuple, wrapper.sout))
        return ask(
            Loop("gufunc", wrapper.library, shape, wrapper.library.name, wrapper.env), lambda: build_gufunc(wrapper)
        )

    def threaded(library: Any, context: Any, info: Any, signature: Any, inner_ndim: int) -> Any:
        loop = Loop("parallel", info.library, (inner_ndim,), library.name, info.env)
        return ask(loop, lambda: build_parallel(library, context, info, signature, inner_ndim))

    ufuncbuilder.build_ufunc_wrapper = ufunc
    wrappers._GufuncWrapper.build = gufunc
    parallel.build_gufunc_kernel = threaded
