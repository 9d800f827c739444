"""Run a workload script, and note the argument types of its calls to the kernels."""

from __future__ import annotations

import os
import runpy
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from types import FrameType, FunctionType
from typing import Any

from kernelyard.tasks.resolve.callables import parameters, python_function
from kernelyard.tasks.resolve.declared import Unspellable, called_signature
from kernelyard.tasks.resolve.dispatchers import compiled_signatures, intercepting, is_dispatcher
from kernelyard.tasks.resolve.named_types import ANY_MODULE, Naming
from kernelyard.tasks.resolve.parallel_ufuncs import builder_of
from kernelyard.tasks.resolve.ufuncs import is_ufunc, used_signatures


class Calls:
    """What was seen of one kernel."""

    def __init__(self, kernel: Any, function: FunctionType, naming: Naming = ANY_MODULE) -> None:
        self.kernel = kernel
        self.function = function
        self.refusal = ""
        self.naming = naming
        self._parameters = parameters(function)
        self._seen: dict[str, None] = {}

    def note(self, values: Mapping[str, object]) -> None:
        arguments = [(p.name, values.get(p.name, p.default), p.default) for p in self._parameters]
        try:
            self._seen[called_signature(arguments, self.naming)] = None
        except Unspellable as error:
            self.refusal = str(error)

    def note_call(self, args: Sequence[object], kwargs: Mapping[str, object]) -> None:
        self.note({**dict(zip((p.name for p in self._parameters), args, strict=False)), **kwargs})

    def signatures(self) -> list[str]:
        if is_ufunc(self.kernel):
            return used_signatures(self.kernel)
        # A dispatcher that only compiled code calls leaves no trace but its specialisations.
        return list(self._seen) or (compiled_signatures(self.kernel) if is_dispatcher(self.kernel) else [])


def run_workload(path: str, watched: Sequence[Calls]) -> None:
    """Run the script as `python path` would."""
    folder = os.path.dirname(path)
    sys.argv = [path]
    sys.path.insert(0, folder)
    try:
        with _watching_functions(watched), _watching_dispatchers(watched):
            runpy.run_path(path, run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            raise
    finally:
        with suppress(ValueError):
            sys.path.remove(folder)


@contextmanager
def _watching_functions(watched: Sequence[Calls]) -> Iterator[None]:
    """A trace function sees a call under any alias. It asks for no line events, so it costs little."""
    direct: dict[int, list[Calls]] = {}
    for calls in watched:
        # A partial has no frame of its own, so its calls are read from those of the function inside it.
        running = python_function(getattr(calls.kernel, "func", None)) or calls.function
        direct.setdefault(id(running.__code__), []).append(calls)

    def trace(frame: FrameType, event: str, argument: object) -> None:
        for calls in direct.get(id(frame.f_code), ()):
            if _is_running(calls.function, frame):
                calls.note(frame.f_locals)

    threading.settrace(trace)
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(None)
        threading.settrace(None)


def _is_running(function: FunctionType, frame: FrameType) -> bool:
    """The closures from one factory share their code, and differ in their cells."""
    values = frame.f_locals
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return all(name not in values or values[name] is _contents(cell) for name, cell in cells)


def _contents(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return cell


@contextmanager
def _watching_dispatchers(watched: Sequence[Calls]) -> Iterator[None]:
    """Compiled code has no frames, so the dispatcher's own class reports the calls."""
    by_dispatcher: dict[int, list[Calls]] = {}
    for calls in watched:
        by_dispatcher.setdefault(id(calls.kernel), []).append(calls)

    def reporting(dispatcher: object, call: Callable[..., Any], /, *args: object, **kwargs: object) -> object:
        for calls in by_dispatcher.get(id(dispatcher), ()):
            calls.note_call(args, kwargs)
        return call(*args, **kwargs)

    kernels = (calls.kernel for calls in watched if not builder_of(calls.kernel))  # NumPy's class cannot be changed.
    with intercepting({type(kernel) for kernel in kernels if is_dispatcher(kernel) or is_ufunc(kernel)}, reporting):
        yield
