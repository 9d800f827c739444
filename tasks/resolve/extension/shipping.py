"""An operation as bytes that a worker can load without the user's files, with a key for what those bytes do."""

from __future__ import annotations

import dis
import functools
import hashlib
import io
import pickle
import sys
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from kernelyard.tasks.model.functions import Shipped
from kernelyard.tasks.resolve.extension.declarations import Operation
from kernelyard.tasks.resolve.externals import is_library
from kernelyard.tasks.resolve.importing import is_installed
from kernelyard.tasks.resolve.lazy_annotations import make_readable

_CACHED = type(functools.cache(len))
#: What a class or a module holds that says nothing of what it does.
_INCIDENTAL = {"__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"}
_INCIDENTAL |= {"__file__", "__path__", "__cached__", "__spec__", "__loader__", "__builtins__", "__warningregistry__"}
_INCIDENTAL |= {"__annotate_func__", "__annotations_cache__"}


def ship(operation: Operation) -> Shipped:
    """Raises what pickle does, if the operation reads something that cannot travel."""
    own = _own_modules(operation._evaluate.__module__)
    payload, key_data = io.BytesIO(), io.BytesIO()
    with _by_value(own):
        key_pickler = _KeyPickler(key_data, own)
        key_pickler.dump(operation)
        named = {repr(reached): reached for reached in key_pickler.operations}
        if len(named) < len(set(key_pickler.operations)):
            raise pickle.PicklingError("it uses operations of two dialects that have one name")
        _PayloadPickler(payload).dump(named)
    _WorkerUnpickler(io.BytesIO(payload.getvalue()), own).load()
    key_data.write(repr(sorted(key_pickler.versions.items())).encode())
    return Shipped(repr(operation), hashlib.sha256(key_data.getvalue()).hexdigest()[:32], payload.getvalue())


@functools.lru_cache(maxsize=1024)
def unpack(shipped: Shipped) -> dict[str, Operation]:
    """The operation and every other that its code names."""
    operations: dict[str, Operation] = pickle.loads(shipped.payload)
    return operations


def _own_modules(home: str | None) -> set[str]:
    """The modules that travel: the dialect's package, and whatever else is not installed."""
    own = {"__main__"}
    for name, module in list(sys.modules.items()):
        namespace, package = vars(module) if type(module) is ModuleType else {}, name.partition(".")[0]
        path = str(namespace.get("__file__"))
        if not path.endswith(".py") or namespace.get("__name__") != name or package == "kernelyard":
            continue
        if (package == str(home).partition(".")[0] or not is_installed(path)) and not is_library(namespace):
            own.add(name)
    return own


@contextmanager
def _by_value(names: Set[str]) -> Iterator[None]:
    added = [sys.modules[name] for name in names - cloudpickle.list_registry_pickle_by_value() if name in sys.modules]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


class _PayloadPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if type(value) is _CACHED:  # It would go by name.
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, FunctionType):
            make_readable(value)
        return super().reducer_override(value)


def _cached(function: FunctionType, parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(function)


class _WorkerUnpickler(pickle.Unpickler):
    """Loads as a worker would, so that what would fail there fails on every machine."""

    def __init__(self, file: io.BytesIO, own: Set[str]) -> None:
        super().__init__(file)
        self._own = own

    def find_class(self, module: str, name: str) -> Any:
        if module in self._own:
            raise pickle.PicklingError(f"`{module}.{name}` can only be pickled by name")
        return super().find_class(module, name)


class _KeyPickler(_PayloadPickler):
    """Writes what the payload means, without its paths, line numbers and docstrings. Nothing loads this."""

    def __init__(self, file: io.BytesIO, own: Set[str]) -> None:
        super().__init__(file)
        self._own = own
        self.operations: list[Operation] = []
        #: Of the installed packages that it names, and that a worker must therefore have.
        self.versions: dict[str, str] = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Operation):
            self.operations.append(value)
        if isinstance(value, CodeType):
            return tuple, (_instructions(value),)
        if isinstance(value, FunctionType | type | ModuleType):
            home = value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
            if home in self._own:
                return list, (), _contents(value)  # As a state, which may refer back to its owner.
            package = home.partition(".")[0]
            self.versions[package] = str(getattr(sys.modules.get(package), "__version__", ""))
        return super().reducer_override(value)


def _instructions(code: CodeType) -> tuple[object, ...]:
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    return code.co_code, code.co_consts, code.co_exceptiontable, names, counts


def _contents(value: FunctionType | type | ModuleType) -> object:
    held = {name: item for name, item in vars(value).items() if name not in _INCIDENTAL}
    if not isinstance(value, FunctionType):
        return value.__name__, getattr(value, "__bases__", ()), held
    code, cells = value.__code__, []
    for cell in value.__closure__ or ():
        with suppress(ValueError):
            cells.append(cell.cell_contents)
    if value.__doc__ is not None and code.co_consts[:1] == (value.__doc__,) and not _loads_docstring(code):
        code = code.replace(co_consts=(None, *code.co_consts[1:]))
    read = {name: value.__globals__[name] for name in _names(code) if name in value.__globals__}
    return code, read, cells, value.__defaults__, value.__kwdefaults__, held


def _loads_docstring(code: CodeType) -> bool:
    return any(step.opcode in dis.hasconst and step.arg == 0 for step in dis.get_instructions(code))


def _names(code: CodeType) -> Iterator[str]:
    """The globals that the code reads."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
