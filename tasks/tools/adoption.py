"""Import an adopted package and run its workloads, to find its decorated functions and the types of their calls.

This runs in a process of its own. The calls run in Numba if that is installed, and otherwise in Python.
"""

from __future__ import annotations

import importlib.util
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.ufuncs import parse_layout
from kernelyard.tasks.model.workloads import Command
from kernelyard.tasks.resolve.dispatchers import compiled_signatures
from kernelyard.tasks.resolve.kernels import naming_for
from kernelyard.tasks.resolve.numba_types import spell_signature
from kernelyard.tasks.resolve.recording import Calls
from kernelyard.tasks.resolve.spelling import spell_array, spell_tuple
from kernelyard.tasks.resolve.stand_ins import is_numbas, role_of
from kernelyard.tasks.tools.adoption_results import Discovery, Found
from kernelyard.tasks.worker.workloads import TestsFailed, import_modules, run_command

#: How many attributes may lie between a module and a function.
_MAX_DEPTH = 3
_TESTS = re.compile(r"(^|\.)(tests?|testing|conftest|test_\w*|\w*_test|__main__|setup)(\.|$)")
#: Under Numba these are one type, so one signature serves both.
_PYTHONS = {"int64": "int", "float64": "float", "boolean": "bool", "complex128": "complex"}
_SCALAR = re.compile(rf"\b({'|'.join(_PYTHONS)})\b(?!\[)")


def discover(
    package: str, roots: Sequence[Path], modules: Sequence[str], commands: Sequence[Command], folder: Path
) -> Discovery:
    """`modules` are those that may have decorated functions, and the workloads run in `folder`."""
    sys.path[:0] = map(str, roots)
    sys.dont_write_bytecode = True
    os.chdir(folder)
    watch, notes, broken = _Watch(package, roots[0]), [], []
    import_modules([package])
    for module in modules:
        try:
            import_modules([module] if not _TESTS.search(module.removeprefix(package)) else [])
        except CompileError as error:
            broken.append(module)
            notes.append(f"`{module}` is left as it is, since importing it failed: {error.message.splitlines()[-1]}")
    for command in commands:
        try:
            run_command(command)
        except TestsFailed as error:
            notes.append(
                f"some of a workload's tests failed, and their calls still count: {error.message.splitlines()[-1]}"
            )
        except CompileError as error:
            raise CompileError(f"the workload `{command}` failed: {error.message}") from None
    return Discovery(tuple(watch.found()), tuple(notes), tuple(broken))


@dataclass
class _Watch:
    """Takes the place of the compiled package, which `_jit.py` asks before each function's first call."""

    package: str
    root: Path
    calls: dict[Any, Calls] = field(default_factory=dict)
    loops: dict[Any, dict[Any, None]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Loaded ahead of its package, whose import may already make calls.
        name = f"{self.package}._jit"
        spec = importlib.util.spec_from_file_location(name, self.root.joinpath(*name.split(".")).with_suffix(".py"))
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        vars(module).update(_compiled=lambda lookup, *arguments: getattr(self, lookup)(*arguments))
        vars(module).update(warnings=self)

    def warn(self, *arguments: object, **keywords: object) -> None:
        """That a function runs in Python is no news here, and may fail a test."""

    def kernel_for(self, subject: Any, otherwise: Callable[..., object], exact: bool) -> Callable[..., object]:
        function = subject.py_func
        calls = self.calls.setdefault(subject, Calls(subject, function, naming_for(function.__module__, function)))

        def noting(*args: object, **kwargs: object) -> object:
            calls.note_call([*map(_without_numba, args)], {name: _without_numba(x) for name, x in kwargs.items()})
            return otherwise("", *args, **kwargs)

        return noting

    def ufunc_for(self, subject: Any, loops: Any) -> None:
        self.loops.setdefault(subject, {}).update(dict.fromkeys(loops))
        raise LookupError

    def found(self) -> Iterator[Found]:
        names = _names_in(self.package)
        for subject, name in names.values():
            if role_of(subject) and self._is_ours(subject.py_func):
                yield self._named(subject, name)
        for subject in (*self.calls, *self.loops):
            function = subject.py_func
            if id(subject) in names or not self._is_ours(function):
                continue
            if role_of(subject) == "ufunc" and id(function) in names and not subject.options.get("locals"):
                parallel = subject.options.get("target") == "parallel"
                signatures = self._ufunc_signatures(subject)
                yield Found(names[id(function)][1], True, signatures, ufunc=subject.layout or True, parallel=parallel)
            else:
                where = f"{function.__module__}:{function.__qualname__}"
                yield Found(
                    where, True, problem="it is made at run time, so no config can name it; assign it to a global"
                )

    def _is_ours(self, function: Any) -> bool:
        return _is_library_module(str(getattr(function, "__module__", "")), self.package)

    def _named(self, subject: Any, name: str) -> Found:
        jitted = subject.options is not None
        if subject.declared:
            return Found(name, jitted, declared=True)
        if role_of(subject) == "ufunc":
            return Found(name, jitted, self._ufunc_signatures(subject))
        calls = self.calls.get(subject)
        # One that only compiled code calls leaves no trace but Numba's specialisations.
        texts = calls.signatures() if calls else compiled_signatures(subject)
        callees = {text: re.findall(r"function\[([\w.]+):", text) for text in texts}
        own = [text for text in texts if all(_is_library_module(module, self.package) for module in callees[text])]
        refusal = calls.refusal if calls else ""
        if own != texts or re.search("`(function|\\w*Dispatcher)`", refusal):
            refusal = "it takes a function of its caller's, which only a JIT can compile"
        own = [_SCALAR.sub(lambda match: _PYTHONS[match[0]], text) for text in own] if jitted else own
        return Found(name, jitted, tuple(dict.fromkeys(own)), problem=refusal)

    def _ufunc_signatures(self, subject: Any) -> tuple[str, ...]:
        if subject.declared:
            declared = (spell_signature(signature)[0] for signature in subject.declared)
            return tuple(spell_tuple([*map(str, types)]) for types in declared if all(types))
        inputs, outputs = parse_layout(subject.layout) if subject.layout else ((), ())
        ranks = [*map(len, inputs), *(len(core) or 1 for core in outputs)]
        return tuple(
            spell_tuple([_operand(dtype, ranks[k] if ranks else 0) for k, dtype in enumerate(loop)])
            for loop in self.loops.get(subject, ())
        )


def _without_numba(value: Any) -> object:
    """For a typed container, a plain one of the type that the call has where Numba is not installed."""
    if is_numbas(value, "numba.typed.typedlist", "List") or is_numbas(value, "numba.typed.typeddict", "Dict"):
        with suppress(KeyError, RuntimeError):  # The second if it has had no item yet.
            return _sample(value._numba_type_)
    return value


def _sample(kind: Any) -> object:
    """A value of one of Numba's types. Raises KeyError if Python's own containers hold none."""
    match type(kind).__name__:
        case "ListType":
            return [_sample(kind.item_type)]
        case "DictType":
            return {_sample(kind.key_type): _sample(kind.value_type)}
        case "Tuple" | "UniTuple":
            return tuple(map(_sample, kind))
        case "Array" if kind.layout == "C" and type(kind.dtype).__name__ != "Record":
            return np.zeros((1,) * kind.ndim, str(kind.dtype))
    return {"bool": False, "int64": 0, "float64": 0.0, "complex128": 0j, "unicode_type": ""}[str(kind)]


def _operand(dtype: Any, rank: int) -> str:
    name = "boolean" if dtype.kind == "b" else dtype.name
    return spell_array(name, rank, "A") if rank else name


def _is_library_module(module: str, package: str) -> bool:
    return f"{module}.".startswith(f"{package}.") and not _TESTS.search(module.removeprefix(package))


def _names_in(package: str) -> dict[int, tuple[Any, str]]:
    """Each function and decorated function that has a `module:path` in the package, by its id.

    The shortest path counts, and of those one in the function's own module.
    """
    level: list[tuple[Any, str, str]] = [
        (module, name, "")
        for name, module in sorted(sys.modules.items())
        if _is_library_module(name, package) and name != f"{package}._jit" and isinstance(module, ModuleType)
    ]
    found: dict[int, tuple[Any, str]] = {}
    entered: set[int] = set()
    for _ in range(_MAX_DEPTH):
        members = [
            (value.__func__ if type(value) is staticmethod else value, module, f"{path}.{name}".lstrip("."))
            for owner, module, path in level
            for name, value in list(vars(owner).items())
            if name.isidentifier() and (name == "__wrapped__" or not name.startswith("__"))
        ]
        wanted = [member for member in members if _is_function(member[0]) or _is_made_by(member[0], package)]
        level = []
        for value, module, path in sorted(wanted, key=lambda member: _is_an_alias(*member)):
            if _is_function(value):
                found.setdefault(id(value), (value, f"{module}:{path}"))
                if type(value) is FunctionType and "__wrapped__" in vars(value):
                    level.append((value, module, path))
            elif id(value) not in entered:
                entered.add(id(value))
                level.append((value, module, path))
    return found


def _is_function(value: object) -> bool:
    return type(value) is FunctionType or role_of(value) in ("dispatcher", "ufunc")


def _is_made_by(value: Any, package: str) -> bool:
    """Whether it is one of the package's classes, or an instance of one that has attributes."""
    cls = value if issubclass(type(value), type) else type(value)
    return _is_library_module(str(cls.__module__), package) and not role_of(value) and hasattr(value, "__dict__")


def _is_an_alias(value: Any, module: str, path: str) -> tuple[bool, bool]:
    return getattr(value, "__module__", module) != module, getattr(value, "__name__", "") != path.rpartition(".")[2]
