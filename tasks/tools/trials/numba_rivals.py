"""A kernel as someone would give it to Numba, with nothing compiled yet, and the time that Numba takes to compile it.

The kernel and all its callees are copied, and each copy gets a new dispatcher. So plain Python callees compile, and
neither an earlier signature nor `cache=True` can spare Numba any work.
"""

from __future__ import annotations

import contextlib
import dis
import functools
import importlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from kernelyard.tasks.host.clocks import refined_cpu_seconds
from kernelyard.tasks.model.types import Signature
from kernelyard.tasks.resolve.dispatchers import is_dispatcher
from kernelyard.tasks.resolve.lines import with_nested
from kernelyard.tasks.resolve.stand_ins import role_of
from kernelyard.tasks.resolve.ufuncs import read_ufunc
from kernelyard.tasks.tools.trials.importing import KernelLocation, find, original
from kernelyard.tasks.tools.trials.ufunc_operands import Operands


@dataclass
class CompileTime:
    wall_s: float = 0.0
    cpu_s: float = 0.0


def uncompiled(location: KernelLocation, signature: Signature) -> Any:
    """A dispatcher or a ufunc, with the options of the author's own decorator."""
    numba, value, copier = _started_numba(), find(location), _Copier()
    if location.layout is None:
        return copier.dispatcher(value if is_dispatcher(value) else original(location))
    core = copier.function(original(location))
    decorated = read_ufunc(value)
    options = {"fastmath": decorated.core.options.get("fastmath", False)} if decorated else {}
    if location.layout and Operands(location.layout, signature).returns:
        raise TypeError("`guvectorize` takes no function that returns its outputs")
    return (numba.guvectorize(location.layout, **options) if location.layout else numba.vectorize(**options))(core)


@contextlib.contextmanager
def compile_time() -> Iterator[CompileTime]:
    """The time in the block for which Numba holds its compiler's lock, and so without the call that it is for."""
    event = importlib.import_module("numba.core.event")
    total, starts = CompileTime(), []

    def on_start(self: object, _: object) -> None:
        starts.append((time.perf_counter(), time.process_time()))

    def on_end(self: object, _: object) -> None:
        wall, cpu = starts.pop()
        if not starts:
            wall = time.perf_counter() - wall
            total.wall_s += wall
            total.cpu_s += refined_cpu_seconds(time.process_time() - cpu, wall)

    listener = type("Timer", (event.Listener,), {"on_start": on_start, "on_end": on_end})()
    with event.install_listener("numba:compiler_lock", listener):
        yield total


@functools.cache
def _started_numba() -> Any:
    """Numba loads most of itself in its first compilation, which is no kernel's cost."""
    numba = importlib.import_module("numba")
    numba.njit(lambda x: x[0] + 1)(np.ones(1))
    return numba


class _Copier:
    def __init__(self) -> None:
        self._numba = _started_numba()
        self._typing = importlib.import_module("numba.core.registry").cpu_target.typing_context
        self._dispatchers: dict[Any, Any] = {}

    def dispatcher(self, value: Any) -> Any:
        if value not in self._dispatchers:
            real = value.in_numba() if role_of(value) else value
            function, options = real, {"nopython": True}
            if is_dispatcher(real):
                function, options = real.py_func, real.targetoptions | {"locals": real.locals}
            copy = _shallow_copy(function)
            self._dispatchers[value] = self._numba.jit(**options)(copy)  # Before its callees, as they may call it.
            self._replace_callees(copy)
        return self._dispatchers[value]

    def function(self, function: FunctionType) -> FunctionType:
        copy = _shallow_copy(function)
        self._replace_callees(copy)
        return copy

    def _replace_callees(self, copy: FunctionType) -> None:
        loads = [step for code in with_nested(copy.__code__) for step in dis.get_instructions(code)]
        attributes = {step.argval for step in loads if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
        for name in {step.argval for step in loads if step.opname == "LOAD_GLOBAL"} & copy.__globals__.keys():
            copy.__globals__[name] = self._replacement(copy.__globals__[name], attributes)
        for cell in copy.__closure__ or ():
            cell.cell_contents = self._replacement(cell.cell_contents, attributes)

    def _replacement(self, value: Any, attributes: set[str]) -> Any:
        if is_dispatcher(value) or (isinstance(value, FunctionType) and not self._is_known(value)):
            return self.dispatcher(value)
        if not isinstance(value, ModuleType) or value.__name__.partition(".")[0] in ("numpy", "numba"):
            return value
        # A name is followed once in a chain of attributes, since modules may import each other.
        members = vars(value)
        new = {name: self._replacement(members[name], attributes - {name}) for name in attributes & members.keys()}
        if all(new[name] is members[name] for name in new):
            return value
        module = ModuleType(value.__name__)
        vars(module).update(members | new)
        return module

    def _is_known(self, function: FunctionType) -> bool:
        """Whether Numba has an implementation of its own, as after `@overload` or `@register_jitable`."""
        self._typing.refresh()
        try:
            self._typing.resolve_value_type(function)
        except (ValueError, self._numba.core.errors.NumbaError):
            return False
        return True


def _shallow_copy(function: FunctionType) -> FunctionType:
    """With globals and cells of its own."""
    cells = tuple(CellType(cell.cell_contents) for cell in function.__closure__ or ())
    copy = FunctionType(function.__code__, dict(function.__globals__), function.__name__, function.__defaults__, cells)
    copy.__kwdefaults__, copy.__qualname__ = function.__kwdefaults__, function.__qualname__
    return copy
