"""Describe everything that Numba would freeze into a function's code, alike in every process.

That is the function's bytecode and options, the values of the globals, module attributes and cells that it reads,
and the same again for each callee and extension. Paths, line numbers and addresses play no part.
"""

from __future__ import annotations

import builtins
import copyreg
import ctypes
import enum
import functools
import hashlib
import importlib
import io
import os
import struct
import sys
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from types import (
    BuiltinFunctionType,
    CodeType,
    DynamicClassAttribute,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import config, types
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.typing.templates import Signature
from numba.core.typing.typeof import typeof_impl
from numba.experimental.jitclass.base import JitClassType
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher
from numba.stencils.stencil import StencilFunc

from .bytecode import KEY, Outline, Read, outline, quoted_words
from .origins import full_name, in_toolchain, is_installed, module_of, package_of
from .plain_data import own_attributes, plain_text
from .registries import Extension, Extensions, in_order

#: Stands before the number of an item in a text. `ascii` escapes it, so no data can look like one.
MARK = "\0"
JITCLASS = "it uses a jitclass, whose type is tied to an address"

_MISSING = object()
_JITTED = (Dispatcher, UFuncDispatcher, DUFunc, GUFunc, CFunc, _Intrinsic, StencilFunc)
#: The special methods by which code makes an object or gets a value out of it.
_DEFINING_METHODS = frozenset(
    f"__{name}__"
    for names in (
        "new init post_init call enter exit get set getattr getattribute getitem missing contains",
        "iter next len bool int float index eq ne lt le gt ge",
    )
    for name in names.split()
)
#: The attributes by which code gets at the Python function behind a compiled or an overloaded one.
_UNWRAPPERS = frozenset({"py_func", "__wrapped__", "typing_key"})
#: The functions with which code reads an attribute whose name is in a string.
_GETTERS = frozenset({"getattr", "hasattr", "attrgetter", "vars", "__dict__"})
#: The builtins with which code reads a global whose name is in a string.
_LOOKUPS = frozenset({"globals", "eval", "exec"})
#: `np.random.rand` and its kin are methods of one of these, but Numba has a generator of its own.
_GENERATORS = ("numpy.random.mtrand.RandomState", "random.Random")
_MAX_VALUES = 500_000

_extensions = Extensions()


class Unstorable(Exception):
    """Why a function has to stay with the JIT."""


class Fingerprint:
    """Functions, classes and other objects with an identity are *items*: numbered when first met, described once."""

    def __init__(self) -> None:
        #: Equal fingerprints have corresponding items, so stored code can refer to one by its number.
        self.items: list[object] = []
        self.texts: list[str] = []
        #: The values that were read from libraries' modules, by module, name and any attributes or keys.
        self.globals: dict[tuple[str, ...], object] = {}
        #: Each value that a function reads, with its path and its text, and the functions whose code was looked into.
        self.reads: list[tuple[str, object, str]] = []
        self.outlined: set[FunctionType] = set()
        #: Every name that those functions spell, and so every attribute that they may read.
        self.names: set[str] = set()
        #: For each item: the number of the one that first led to it, and the path if that one read it by name.
        self._sources: list[tuple[int | None, str]] = []
        self._source: tuple[int | None, str] = None, ""
        #: The functions that reach themselves by name.
        self.recursive: set[FunctionType] = set()
        #: The overloaded functions whose Python bodies are left out, since nothing can run them while Numba compiles.
        self.stubs: dict[FunctionType, None] = {}
        #: The functions that something other than compiled code holds, and the compiled callers of each function.
        self._runnable: set[FunctionType] = set()
        self._callers: dict[FunctionType, set[FunctionType]] = defaultdict(set)
        self._numbers: dict[int, int] = {}
        self._jitted: set[FunctionType] = set()
        self._packages: dict[str, None] = {}
        self._waiting: list[Extension] = []
        self._count = 0
        _extensions.refresh()

    def digest(self, *texts: str) -> str:
        """A hash of `texts`, which `describe` and `refer` gave, and of all that they lead to."""
        applied: dict[int, tuple[Extension, str]] = {}
        methods: dict[tuple[int, str], str] = {}
        while True:
            while len(self.texts) < len(self.items):
                self._source = len(self.texts), ""
                self.texts.append(self._item(self.items[len(self.texts)]))
            self._source = None, ""
            implicit = [found for package in self._packages for found in in_order(_extensions.implicit(package))]
            due = [
                extension
                for extension in (*self._waiting, *implicit)
                if id(extension) not in applied and (extension.attribute is None or extension.attribute in self.names)
            ]
            needed = [stub for stub in self.stubs if self._may_run(stub)]
            named = {place: value for place, value in self._named_members() if place not in methods}
            if not due and not needed and not named:
                break
            methods |= {place: self.describe(value) for place, value in named.items()}
            for extension in due:
                self._packages[package_of(module_of(extension.author))] = None
                subjects = (
                    self.refer(one) if isinstance(one, FunctionType) else self.describe(one)
                    for one in extension.subjects
                )
                applied[id(extension)] = extension, ",".join(subjects) + self.describe(extension.parts)
            for stub in needed:
                del self.stubs[stub]
                number = self._numbers[id(stub)]
                self._source = number, ""
                self.texts[number] = self._function(stub)
        lines = [*texts, *self.texts, *(text for _, text in applied.values())]
        lines += (f"{number}.{name}={text}" for (number, name), text in (*methods.items(), *self.named_attributes()))
        return hashlib.sha256("\n".join(lines).encode(errors="backslashreplace")).hexdigest()

    def _named_members(self) -> Iterator[tuple[tuple[int, str], object]]:
        """The methods and constants of an enum or a named tuple. Only Python can use them, so most play no part."""
        for number, item in enumerate(list(self.items)):
            if isinstance(item, type) and issubclass(item, enum.Enum | tuple):
                for name, value in _own_members(item).items():
                    if name in self.names or name == "__init__":
                        yield (number, name), value

    def named_attributes(self) -> Iterator[tuple[tuple[int, str], str]]:
        """An item's text lacks the attributes of a function or a container, and those that pickle leaves out."""
        for number, item in enumerate(self.items):
            attributes = own_attributes(item)
            for name in sorted(self.names.intersection(attributes)):
                if text := plain_text(attributes[name]):
                    yield (number, name), text

    def _may_run(self, function: FunctionType) -> bool:
        held = not self._runnable.isdisjoint({function, *self._callers[function]})
        return held or function in self._jitted or not _UNWRAPPERS.isdisjoint(self.names)

    def refer(self, item: object) -> str:
        if id(item) not in self._numbers:
            self._numbers[id(item)] = len(self.items)
            self.items.append(item)
            self._sources.append(self._source)
            self._waiting += in_order(_extensions.of(item))
        return f"{MARK}{self._numbers[id(item)]};"

    def path_to(self, number: int, key: object = _MISSING) -> str:
        """How code reaches an item, or its value for a key, as near to Python's spelling as can be told."""
        item, (holder, path) = self.items[number], self._sources[number]
        is_state = False
        if not path and holder is not None and not isinstance(item, FunctionType | type):
            place = _place_in(self.items[holder], item)
            path = self.path_to(holder, place)
            is_state = place is _MISSING and type(item) is dict and not isinstance(self.items[holder], Mapping | list)
        path = path or (full_name(item) if isinstance(item, FunctionType | type) else f"a {type(item).__name__}")
        if key is _MISSING:
            return path
        if is_state or not isinstance(item, Mapping | list):
            return f"{path}.{key}"
        return f"{path}[{key!r}]" if type(key) in (str, int) else f"{path}[...]"

    def refer_jitted(self, function: FunctionType) -> str:
        """Refer to a function that Numba compiles as it stands, as opposed to one that it may run while compiling."""
        self._jitted.add(function)
        self._packages[package_of(module_of(function))] = None
        return self.refer(function)

    def describe(self, value: Any) -> str:
        self._count += 1
        if self._count > _MAX_VALUES:
            raise Unstorable("it reaches too much data to check")
        kind = type(value)
        if value is None or value is Ellipsis or kind in (bool, int, str, bytes):
            return ascii(value)
        if kind in (float, complex):
            return f"{kind.__name__}({struct.pack('dd', value.real, value.imag).hex()})"
        if kind is tuple:
            return self._all(value)
        if isinstance(value, FunctionType):
            self._runnable.add(value)
        if isinstance(value, types.Type):
            return self._type(value)
        if isinstance(value, np.ndarray | np.generic):
            return self._array(value)
        if isinstance(value, np.dtype):
            return f"dtype({value!r},{value.str},{value.isalignedstruct})"
        if isinstance(value, tuple):
            return self.refer(kind) + self._all(value)
        if isinstance(value, set | frozenset):
            return f"set{self._all(sorted(value, key=repr))}"
        if isinstance(value, Signature):
            return f"signature{self._all((value.return_type, *value.args))}"
        if isinstance(value, CodeType):
            return outline(value).digest
        if isinstance(value, weakref.ref):
            return self.describe(value())
        if isinstance(value, MethodType):
            if full_name(type(value.__self__)) in _GENERATORS:
                return self.refer(value.__func__)
            return f"method{self._all((value.__self__, value.__func__))}"
        if isinstance(value, staticmethod | classmethod):
            return self.describe(value.__func__)
        if isinstance(value, functools.cached_property):
            return self.describe(value.func)
        if isinstance(value, property | DynamicClassAttribute):
            return self._all((value.fget, value.fset))
        return "missing" if value is _MISSING else self.refer(value) + self._fixed_signatures(value)

    def _all(self, values: Iterable[object]) -> str:
        return f"({','.join(map(self.describe, values))})"

    def options(self, options: Mapping[str, object]) -> str:
        return self._all(sorted(options.items()))

    def _locals(self, declared: Mapping[str, object]) -> str:
        """Compiling adds the versions of each variable, `x.1` and so on, to the dispatcher's own table."""
        return self.options({name: kind for name, kind in declared.items() if name.isidentifier()})

    def _fixed_signatures(self, callee: Any) -> str:
        """A caller converts its arguments to suit a callee that takes no new signatures."""
        if isinstance(callee, Dispatcher) and not callee._can_compile:
            return self._all(result.signature for result in callee.overloads.values())
        if isinstance(callee, DUFunc | GUFunc) and callee._frozen:
            return self._all(callee._dispatcher.overloads)
        return ""

    def _array(self, value: Any) -> str:
        data = self._all(value.flat) if value.dtype.hasobject else hashlib.sha256(value.tobytes()).hexdigest()
        form = value.shape, value.strides, value.flags.aligned
        return f"{self.refer(type(value))}({self.describe(value.dtype)},{form},{data})"

    def _type(self, value: Any) -> str:
        parts: tuple[object, ...]
        if isinstance(value, types.ClassType | types.ClassInstanceType | types.DeferredType):
            raise Unstorable(JITCLASS)
        if isinstance(value, types.Omitted):
            parts = (value.value,)
        elif isinstance(value, types.Literal):
            parts = (value.literal_value,)
        elif isinstance(value, types.StructRef):
            parts = value._fields
        elif isinstance(value, types.FunctionType):
            parts = (value.signature,)
        elif isinstance(value, types.Function):
            parts = (value.typing_key,)
        elif isinstance(value, types.DictType):
            parts = (value.key_type, value.value_type)
        else:
            parts = (value.key,)
        return self.refer(type(value)) + self._all(parts)

    def _item(self, item: Any) -> str:
        if isinstance(item, FunctionType):
            if _extensions.of(item) and not self._may_run(item):
                self.stubs[item] = None
                return f"stub {full_name(item)}"
            return self._function(item)
        if isinstance(item, type):
            return self._class(item)
        if isinstance(item, ModuleType):
            return self._module(item)
        if isinstance(item, _JITTED):
            return type(item).__name__ + self._jitted_object(item)
        if isinstance(item, BuiltinFunctionType | np.ufunc):
            owner = getattr(item, "__self__", None)
            stateless = isinstance(owner, ModuleType) or full_name(type(owner)) in _GENERATORS
            return full_name(item) + self.describe(None if stateless else owner)
        if isinstance(item, ctypes._CFuncPtr):  # type: ignore[attr-defined]
            # Code that calls it holds its address, and is refused for that.
            return "foreign function"
        if isinstance(item, list):
            return f"list{self._all(item)}"
        if isinstance(item, Mapping):
            factory = item.default_factory if isinstance(item, defaultdict) else None
            return self.refer(type(item)) + self._all((factory, *item.items()))
        if isinstance(item, enum.Enum):
            return self.refer(type(item)) + self._all((item.name, item.value))
        return self._state(item)

    def _jitted_object(self, item: Any) -> str:
        if isinstance(item, Dispatcher | CFunc):
            compiler = item._compiler
            fixed = self._all((compiler.pipeline_class, item._sig if isinstance(item, CFunc) else None))
            options = self.options(compiler.targetoptions) + self._locals(compiler.locals)
            return self.refer_jitted(compiler.py_func) + options + fixed
        if isinstance(item, UFuncDispatcher):
            return self.refer_jitted(item.py_func) + self.options(item.targetoptions) + self._locals(item.locals)
        if isinstance(item, DUFunc):
            return self._all((item._dispatcher, item.identity, item.reorderable))
        if isinstance(item, GUFunc):
            builder = item.gufunc_builder
            return self._all((item._dispatcher, builder.signature)) + self.options(builder.targetoptions)
        if isinstance(item, StencilFunc):
            return self.refer_jitted(item.kernel_ir.func_id.func) + self.options(item.options) + ascii(item.mode)
        self._packages[package_of(module_of(item._defn))] = None
        return self._all((item._defn, item._prefer_literal))

    def _package_version(self, module: str) -> str | None:
        """The version of an installed package that only helps while Numba compiles. It stands for all its code."""
        package = sys.modules.get(package_of(module))
        if package_of(module) in self._packages or not is_installed(package):
            return None
        version = vars(package).get("__version__")
        return version if isinstance(version, str) else None

    def _function(self, function: FunctionType) -> str:
        module, name = module_of(function), full_name(function)
        cells = dict(zip(function.__code__.co_freevars, map(_contents, function.__closure__ or ()), strict=True))
        # The module that a wrapper claims is not the one whose code it runs.
        if in_toolchain(module) and in_toolchain(function.__globals__.get("__name__", "")):
            return f"{name}:{function.__code__.co_firstlineno}{self._all(cells.values())}" if "<" in name else name
        if not _extensions.of(function) and not cells and (release := self._package_version(module)):
            return f"{name}=={release}"
        code = outline(function.__code__)
        self.names |= code.names
        if not _GETTERS.isdisjoint(code.names):
            self.names.update(quoted_words(function))
        self.outlined.add(function)
        reads = [self._read(function, cells, read) for read in code.reads]
        reads += self._read_by_string(function, code)
        keywords = {name: _unless_output(value) for name, value in (function.__kwdefaults__ or {}).items()}
        defaults = self._all(map(_unless_output, function.__defaults__ or ())) + self.options(keywords)
        return f"{name}({code.digest},{defaults},{','.join(reads)})"

    def _read_by_string(self, function: FunctionType, code: Outline) -> list[str]:
        """As in `globals()["SCALE"]`, `eval("SCALE * x")` and `os.getenv("SCALE")`."""
        texts: list[str] = []
        if any(read.path[0] in _LOOKUPS for read in code.reads):
            words = (word for word in quoted_words(function) if word in function.__globals__ and word[:2] != "__")
            texts += (f"{word}={self._read(function, {}, Read('global', (word,)))}" for word in words)
        if "getenv" in code.names:
            for word in filter(os.environ.__contains__, quoted_words(function)):
                texts.append(f"${word}={os.environ[word]!a}")
                # Its value may be secret, so an explanation does not get it.
                self.reads.append((f"the variable {word}", Ellipsis, texts[-1]))
        return texts

    def _read(self, function: FunctionType, cells: Mapping[str, object], read: Read) -> str:
        name, *attributes = read.path
        module = function.__globals__.get("__name__", "")
        place: tuple[str, ...] = ()
        if read.scope == "cell":
            value, path = cells[name], f"{full_name(function)}'s {name}"
        elif read.scope == "global":
            value = function.__globals__.get(name, vars(builtins).get(name, _MISSING))
            place, path = (module, name) if name in function.__globals__ else (), f"{module}.{name}".lstrip(".")
        else:
            value, path = _imported(name, function.__globals__.get("__package__")), name
            if read.scope == "package" and attributes[0] not in getattr(value, "__dict__", ()):
                return ""
        for step in attributes:
            if isinstance(value, ModuleType):
                if value is config and step == "NUMBA_NUM_THREADS" and function in self._jitted:
                    # The build turns this into a load, so that one entry suits every machine.
                    return "threads"
                if value is sys and step in ("stdout", "stderr"):
                    # What is printed while compiling is not in the code.
                    return step
                self._note_global(place, value)
                place, path = (value.__name__, step) if step in vars(value) else (), f"{value.__name__}.{step}"
                value = getattr(value, step, _MISSING)
            elif (part := _part(value, step)) is not _MISSING:
                value, place = part, (*place, step) if place else ()
                path += f"[{step[1:]!r}]" if step.startswith(KEY) else f".{step}"
            else:
                break
        self._note_global(place, value)
        # While a decorator compiles a recursive function, its name is not yet bound.
        unbound = value is _MISSING and name == function.__name__
        if unbound or (isinstance(value, Dispatcher) and value.py_func is function):
            self.recursive.add(function)
            return "itself"
        holder, _ = self._source
        self._source = holder, path
        if function in self._jitted and isinstance(value, FunctionType):
            self._callers[value].add(function)
            text = self.refer(value)
        else:
            text = self.describe(value)
        self._source = holder, ""
        self.reads.append((path, value, text))
        return text

    def _note_global(self, place: tuple[str, ...], value: object) -> object:
        if place and not in_toolchain(place[0]):
            self.globals[place] = value
        return value

    def _module(self, module: ModuleType) -> str:
        """A module that code passes around, so that any of its attributes may be read."""
        name = module.__name__
        if in_toolchain(name) or self._package_version(name):
            return f"{name}=={self._package_version(name)}"
        members = {
            attribute: self._note_global((name, attribute), value)
            for attribute, value in list(vars(module).items())
            if not attribute.startswith("__")
            if not isinstance(value, ModuleType) or package_of(value.__name__) == package_of(name)
        }
        return name + self.options(members)

    def _class(self, cls: Any) -> str:
        name = full_name(cls)
        if isinstance(cls, JitClassType):
            raise Unstorable(JITCLASS)
        if hasattr(cls, "_fields") and issubclass(cls, tuple):
            return name + self._all((cls._fields, getattr(cls.__new__, "__defaults__", None)))
        if issubclass(cls, enum.Enum):
            members = ((label, member.value) for label, member in cls.__members__.items())
            return name + self._all((*cls.__bases__, *members))
        if in_toolchain(module_of(cls)):
            return name
        if issubclass(cls, BaseException) or hasattr(cls, "_numba_box_"):
            # Compiled code calls these through Python, so their bodies are not in it.
            return name + self._all(cls.__bases__)
        if not issubclass(cls, types.Type) and (release := self._package_version(module_of(cls))):
            return f"{name}=={release}"
        members = (
            (attribute, value)
            for attribute, value in sorted(vars(cls).items())
            if attribute in _DEFINING_METHODS or not attribute.startswith(("__", "_abc_"))
        )
        return name + self._all((*cls.__bases__, *members))

    def _state(self, item: Any) -> str:
        """Any other object, by what pickle would keep of it."""
        if wrapped := getattr(item, "__dict__", {}).get("__wrapped__"):
            return self._all((type(item), wrapped))
        if isinstance(item, ir.Type | ir.Constant):
            # Such as `cgutils.int32_t`. It caches its text once anything has been compiled with it.
            members = {name: value for name, value in vars(item).items() if "__cached_" not in name}
            return self.refer(type(item)) + self.options(members)
        try:
            reduce = copyreg.dispatch_table.get(type(item))
            reduced: Any = reduce(item) if reduce else item.__reduce_ex__(4)
        except Exception:
            path, kind = self.path_to(self._numbers[id(item)]), full_name(type(item))
            raise Unstorable(
                f"it reaches {path}, a {kind}, whose value cannot be checked; read only the attributes that it needs"
            ) from None
        if isinstance(reduced, str):
            return f"{module_of(item)}.{reduced}"
        return self._all(tuple(part) if hasattr(part, "__next__") else part for part in reduced)


def _part(holder: Any, step: str) -> object:
    """An attribute or item of something that Numba has no type for, so that only Python can read it."""
    if step.startswith(KEY):
        return holder.get(step[1:], _MISSING) if type(holder) is dict else _MISSING
    if isinstance(holder, FunctionType) and not step.startswith("__"):
        return vars(holder).get(step, _MISSING)
    kind = holder if isinstance(holder, type) else type(holder)
    if (in_toolchain(module_of(kind)) and kind is not SimpleNamespace) or _extensions.of(holder):
        return _MISSING
    if issubclass(kind, types.Type | BaseException) or isinstance(kind, JitClassType):
        return _MISSING
    try:
        if typeof_impl.dispatch(kind) is not typeof_impl.dispatch(object) or hasattr(holder, "_numba_type_"):
            return _MISSING
        # A method may read any of its object, and `describe` takes that in.
        return getattr(holder, step)
    except Exception:
        return _MISSING


def _own_members(cls: type) -> dict[str, object]:
    """What a library's `class` statements define, without the parts that `enum` and `namedtuple` add."""
    kinds = FunctionType, property, DynamicClassAttribute, staticmethod, classmethod, functools.cached_property
    return {
        name: value
        for base in reversed(cls.__mro__)
        if not in_toolchain(module_of(base))
        for name, value in sorted(vars(base).items())
        if isinstance(value, kinds) or (name[0] != "_" and plain_text(value))
    }


def _unless_output(default: object) -> object:
    """As in `file=sys.stdout`."""
    return Ellipsis if isinstance(default, io.TextIOWrapper) and (default.closed or default.writable()) else default


def _place_in(holder: Any, item: object) -> object:
    """The key, index or attribute under which `holder` has the item, or a tuple with it."""
    if isinstance(holder, Mapping | list):
        members = holder.items() if isinstance(holder, Mapping) else enumerate(holder)
    else:
        members = getattr(holder, "__dict__", {}).items()
    for place, value in members:
        if value is item or (isinstance(value, tuple) and any(part is item for part in value)):
            return place
    return _MISSING


def _contents(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _imported(name: str, package: str | None) -> object:
    """The module of an import statement inside a function. Numba would run it too, were it to compile."""
    try:
        return importlib.import_module(name, package)
    except (ImportError, TypeError):
        return _MISSING
