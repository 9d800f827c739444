"""Import the two sides of a trial: a kernel's Python original, and the package that was built from it."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import sys
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

from kernelyard.tasks.resolve.callables import python_function
from kernelyard.tasks.resolve.dispatchers import intercepting
from kernelyard.tasks.resolve.importing import Importer
from kernelyard.tasks.resolve.parallel_ufuncs import watch_builders
from kernelyard.tasks.resolve.stand_ins import is_stand_in_module
from kernelyard.tasks.resolve.ufuncs import core_of

_importer = functools.cache(Importer)


@dataclass(frozen=True)
class KernelLocation:
    """Where a kernel's source is."""

    sources: tuple[str, ...]
    module: str
    #: It may be dotted.
    name: str
    #: Whether all its groups give Numba's answers, so that `measure` times Numba as its original.
    for_numba: bool = False
    #: None unless it is exported as a ufunc.
    layout: str | None = None


def original(location: KernelLocation) -> FunctionType:
    """The kernel as CPython runs it, or the core function of a ufunc."""
    function = python_function(core_of(find(location)))
    if function is None:
        raise TypeError(f"{location.module}:{location.name} is no longer a Python function")
    return function


def interpreting_dispatchers() -> contextlib.AbstractContextManager[None]:
    """Run `@njit` callees in CPython too: Numba does not check indices, and a stand-in may call what is on trial."""
    scopes = [vars(module) for module in list(sys.modules.values()) if type(module) is ModuleType]
    classes = {scope["Dispatcher"] for scope in scopes if is_stand_in_module(scope)}
    if registry := sys.modules.get("numba.core.registry"):
        classes.add(registry.CPUDispatcher)
    return intercepting(classes, lambda dispatcher, _, /, *args, **named: dispatcher.py_func(*args, **named))


def find(location: KernelLocation) -> Any:
    """The kernel as its module has it, with its decorators."""
    return functools.reduce(getattr, location.name.split("."), module_of(location))


def module_of(location: KernelLocation) -> ModuleType:
    watch_builders()
    return _importer(location.sources).load(location.module)


@functools.cache
def built_package(folder: str) -> ModuleType:
    """Imported under another name, since the package may be called what the user's own module is."""
    name = f"kernelyard_tried_{os.path.basename(folder)}"
    spec = importlib.util.spec_from_file_location(name, os.path.join(folder, "__init__.py"))
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
