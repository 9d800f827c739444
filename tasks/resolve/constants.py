"""Freeze a live value into a constant, as `model` defines one, with a fingerprint for the key."""

from __future__ import annotations

import dataclasses
import enum
import functools
import hashlib
import struct
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

from kernelyard.tasks.model.fingerprints import version
from kernelyard.tasks.model.functions import (
    BoundMethod,
    Callee,
    Entries,
    External,
    NamedTuple,
    Opaque,
    Shipped,
    UserClass,
    UserException,
    UserObject,
    Wrapped,
    ancestry,
)
from kernelyard.tasks.model.jitted import JitOptions, NumbaName, Overload, Overloaded, Stencil
from kernelyard.tasks.model.numba_types import NumbaType
from kernelyard.tasks.resolve import classes
from kernelyard.tasks.resolve.callables import WithOptions, python_function
from kernelyard.tasks.resolve.dispatchers import is_dispatcher, is_jitted, numba_constant
from kernelyard.tasks.resolve.externals import external, is_intrinsic, is_library
from kernelyard.tasks.resolve.keys import Node, digest
from kernelyard.tasks.resolve.limits import MAX_ARRAY_BYTES, MAX_ITEMS, MAX_NESTING
from kernelyard.tasks.resolve.named_types import changes_reading, is_named_tuple, named_tuple_class, own_methods
from kernelyard.tasks.resolve.set_tables import table_of

T = TypeVar("T")
_Reader = Callable[[FunctionType, JitOptions | None], Node | Opaque]

_SPELLINGS: dict[type, Callable[[Any], str]] = {
    type(None): repr,
    type(...): repr,
    bool: repr,
    int: hex,
    float: lambda value: struct.pack("<d", value).hex(),
    complex: lambda value: struct.pack("<dd", value.real, value.imag).hex(),
    str: digest,
    bytes: lambda value: hashlib.sha256(value).hexdigest(),
    range: lambda value: f"{value.start:x}:{value.stop:x}:{value.step:x}",
}
_RANDOM_SOURCES = {("numpy", "Generator"), ("numpy", "RandomState"), ("random", "Random")}


@dataclass(frozen=True)
class Frozen:
    """A constant whose callees have no keys yet: a `Node` stands for each."""

    value: object
    fingerprint: str
    callees: tuple[Node, ...] = ()
    #: How many items it holds, those of nested tuples and lists included.
    items: int = 0
    depth: int = 0

    def finish(self) -> object:
        """The constant itself, once the nodes have keys."""
        return _with_keys(self.value) if self.callees else self.value


@dataclass(frozen=True)
class Composed:
    """A substitute for a value: the constant that `make` gives for the constants of the parts."""

    make: Callable[..., object]
    parts: tuple[object, ...]


@dataclass(frozen=True)
class Verbatim:
    """A part of a value's substitute that is the value itself, and so is not to be substituted again."""

    value: object


def leaf(value: Shipped | External | UserException | Opaque | NumbaName | NumbaType | JitOptions) -> Frozen:
    # SciPy chooses among its loops when the kernel is built, and its version is in no other key.
    of_scipy = type(value) is External and value.module.partition(".")[0] == "scipy"
    return Frozen(value, repr(value) + (version("scipy") if of_scipy else ""))


def is_data(value: object) -> bool:
    """Whether the compiler reads this value's attributes itself, so that an attribute chain stops at it."""
    kind = type(value)
    if kind in _SPELLINGS or kind in (tuple, list, slice, dict, set, frozenset) or _is_namedtuple(value):
        return True
    numpy = sys.modules.get("numpy")
    return numpy is not None and issubclass(kind, numpy.ndarray | numpy.generic | numpy.dtype)


class _TooNested(Exception):
    pass


class Freezer:
    """Remembers values by identity, so that a table that many functions read is copied and hashed once."""

    def __init__(self, callee: _Reader, substitute: Callable[[object], object]) -> None:
        self._callee, self._substitute = callee, substitute
        #: The functions that were written for Numba, and have been read without their decorators' options.
        self.jitted: set[FunctionType] = set()
        # Holding the value stops its id from being reused.
        self._seen: dict[int, tuple[object, Frozen]] = {}

    def freeze(self, value: object) -> Frozen:
        try:
            return self._freeze(value, 0)
        except _TooNested:
            return leaf(Opaque(f"is nested more than {MAX_NESTING} levels deep"))

    def _freeze(self, value: Any, depth: int) -> Frozen:
        kind = type(value)
        if kind in _SPELLINGS:
            return Frozen(value, f"{kind.__name__} {_SPELLINGS[kind](value)}")
        if id(value) not in self._seen:
            if kind in (tuple, list, slice) or _is_namedtuple(value):
                self._seen[id(value)] = value, self._container(value, depth)
            elif kind in (dict, set, frozenset):
                self._seen[id(value)] = value, self._entries(value, depth)
            else:
                self._seen[id(value)] = value, leaf(Opaque("is, or holds, an object that refers to itself"))
                try:
                    self._seen[id(value)] = value, _numpy_data(value) or self._object(value, depth)
                except BaseException:
                    del self._seen[id(value)]
                    raise
        frozen = self._seen[id(value)][1]
        if depth + frozen.depth > MAX_NESTING:
            raise _TooNested
        return frozen

    def _container(self, value: Any, depth: int) -> Frozen:
        if depth >= MAX_NESTING:
            raise _TooNested
        kind = type(value)
        if _is_namedtuple(value) and changes_reading(kind):
            return leaf(Opaque("is a namedtuple whose class changes how it is read"))
        items = []
        count = 0
        for item in (value.start, value.stop, value.step) if kind is slice else value:
            items.append(self._freeze(item, depth + 1))
            count += 1 + items[-1].items
            if count > MAX_ITEMS:
                return leaf(Opaque(f"has more than {MAX_ITEMS:,} items; make it a NumPy array"))
        values = [item.value for item in items]
        if kind in (tuple, list, slice):
            label, built = kind.__name__, slice(*values) if kind is slice else kind(values)
        else:
            home = kind.__module__, kind.__qualname__
            built = NamedTuple(tuple(value._fields), tuple(values), home, own_methods(kind))
            label = repr((home, value._fields, own_methods(kind)))
        fingerprint = digest(label, *(item.fingerprint for item in items))
        callees = tuple(node for item in items for node in item.callees)
        return Frozen(built, fingerprint, callees, count, 1 + max((item.depth for item in items), default=0))

    def _entries(self, table: Any, depth: int) -> Frozen:
        has_order = type(table) is not dict and all(map(_has_fixed_hash, table))
        if type(table) is dict:
            columns = self._container((tuple(table), tuple(table.values())), depth)
        else:
            items = table if has_order else sorted(table, key=self._set_order)
            columns = self._container((tuple(items), None), depth)
        match columns.value:
            case (tuple() as keys, tuple() | None as values):
                made = Entries(type(table).__name__, keys, values, table_of(table) if has_order else ())
                return replace(columns, value=made, fingerprint=digest(made.cls, columns.fingerprint, repr(made.table)))
            case (Opaque() as refused, _) | (_, Opaque() as refused):
                return leaf(refused)
        return columns

    def _set_order(self, item: object) -> tuple[int, str]:
        """Python's own order changes with the seed of its hashes."""
        return (item, "") if type(item) is int else (0, self.freeze(item).fingerprint)

    def _object(self, value: Any, depth: int) -> Frozen:
        value = value.value if type(value) is Verbatim else self._substitute(value)
        if type(value) in (Shipped, Opaque, UserException, NumbaName, NumbaType, JitOptions):
            return leaf(value)
        if type(value) in (list, dict, frozenset):
            return self._freeze(value, depth)
        if type(value) is Composed:
            return self._made_of(value.make, value.parts, depth)
        if type(value) is WithOptions:
            return self._function(value.function, value.options)
        try:
            named = None if is_dispatcher(value) else numba_constant(value) or external(value)
            function = None if named else python_function(value)
            intrinsic = is_intrinsic(value) and not hasattr(value, "__wrapped__")
        except Exception:
            # Proxies and mocks may raise anything when asked for an attribute.
            return leaf(Opaque(_what_is(value)))
        if named:
            return leaf(named)
        if intrinsic:
            return leaf(Opaque("is an intrinsic that cannot be imported by name; define it at the top of a module"))
        if function and function is not value and (inner := numba_constant(function) or external(function)):
            return leaf(inner)
        if function and not is_library(function.__globals__):
            if is_jitted(value):
                self.jitted.add(function)
            return self._function(function, None)
        if is_named_tuple(value) and (cls := named_tuple_class(value)):
            return Frozen(cls, repr(cls))
        if isinstance(value, type) and issubclass(value, BaseException):
            return leaf(UserException(value.__module__, value.__qualname__, ancestry(value)))
        if type(value) is MethodType and python_function(value.__func__) and not _is_random_source(value.__self__):
            return self._made_of(BoundMethod, (value.__func__, value.__self__), depth)
        if type(value) in (property, classmethod, enum.property):
            parts = (value.__func__, None) if type(value) is classmethod else (value.fget, value.fset)
            return self._made_of(partial(Wrapped, type(value).__name__), parts, depth)
        if issubclass(type(value), type):
            return self._class(value, depth) if classes.is_users(value) else leaf(Opaque(_what_is(value)))
        return self._instance(value, depth) if classes.is_users(type(value)) else leaf(Opaque(_what_is(value)))

    def _function(self, function: FunctionType, options: JitOptions | None) -> Frozen:
        node = self._callee(function, options)
        return leaf(node) if isinstance(node, Opaque) else Frozen(node, "callee", (node,))

    def _made_of(self, make: Callable[..., object], parts: tuple[object, ...], depth: int) -> Frozen:
        frozen = self._container(parts, depth)
        if not isinstance(frozen.value, tuple):
            return frozen
        made = make(*frozen.value)
        return replace(
            frozen, value=made, fingerprint=digest(getattr(made, "how", ""), type(made).__name__, frozen.fingerprint)
        )

    def _class(self, cls: Any, depth: int) -> Frozen:
        if obstacle := classes.obstacle(cls):
            return leaf(Opaque(f"is a class that {obstacle}"))
        layers, parts = [], list[Frozen]()
        for each in classes.own_classes(cls):
            members = {name: self._member(value, depth + 1) for name, value in classes.members_of(each)}
            layers.append((f"{each.__module__}:{each.__qualname__}", {name: m.value for name, m in members.items()}))
            parts += members.values()
        made = UserClass(cls.__module__, cls.__qualname__, "", tuple(layers), classes.is_frozen(cls))
        if issubclass(cls, enum.Enum):
            values = tuple((name, member.value) for name, member in cls.__members__.items())
            made = replace(made, enum_bases=classes.enum_bases(cls), enum_values=values)
            own = [{k: v for k, v in vars(member).items() if k[0] != "_"} for member in cls.__members__.values()]
            for name in sorted(set().union(*own)):  # What an `__init__` has given the members, in their order.
                parts.append(column := self._freeze(tuple(each.get(name, ...) for each in own), depth + 1))
                layers[0][1][name] = Wrapped("attribute", column.value)
        names = [(name, list(members)) for name, members in layers]
        made = replace(made, digest=digest(repr((made, names)), *(part.fingerprint for part in parts)))
        return Frozen(made, made.digest, tuple(node for part in parts for node in part.callees))

    def _member(self, value: Any, depth: int) -> Frozen:
        if type(value) is staticmethod:
            return self._made_of(partial(Wrapped, "staticmethod"), (value.__func__,), depth)
        if type(value) is functools.cached_property:
            return self._made_of(partial(Wrapped, "cached_property"), (value.func,), depth)
        binds = type(value) in (FunctionType, property, classmethod, enum.property) or is_dispatcher(value)
        if hasattr(type(value), "__get__") and not binds:
            return leaf(Opaque(f"is a {type(value).__name__}"))
        if callable(value) and not binds:  # Such as `np.sin`, which is not given the instance.
            return self._made_of(partial(Wrapped, "staticmethod"), (value,), depth)
        return self._freeze(value, depth)

    def _instance(self, value: Any, depth: int) -> Frozen:
        cls = self._freeze(type(value), depth + 1)
        if not isinstance(cls.value, UserClass):
            return leaf(Opaque(_what_is(value)))
        attributes = {"_value_": value.value} if cls.value.enum_bases else classes.attributes_of(value)
        frozen = self._container(tuple(attributes.values()), depth)
        if not isinstance(frozen.value, tuple):
            return frozen
        made = UserObject(cls.value, dict(zip(attributes, frozen.value, strict=True)))
        fingerprint = digest(cls.fingerprint, *attributes, frozen.fingerprint)
        return replace(frozen, value=made, fingerprint=fingerprint, callees=cls.callees + frozen.callees)


def _has_fixed_hash(value: Any) -> bool:
    """Whether it is the same in every process. That of a NaN follows from its address."""
    hashing: object = type(value).__hash__  # A namedtuple and an `IntEnum` inherit theirs.
    if hashing in (tuple.__hash__, frozenset.__hash__):
        return all(map(_has_fixed_hash, value))
    if value is None:
        return sys.version_info >= (3, 12)
    numpy = sys.modules.get("numpy")
    of_numpy = numpy is not None and issubclass(type(value), numpy.number | numpy.bool_)
    return (of_numpy or hashing in (int.__hash__, float.__hash__, complex.__hash__)) and bool(value == value)


def _is_namedtuple(value: object) -> bool:
    return issubclass(type(value), tuple) and hasattr(type(value), "_fields")


def _is_random_source(value: object) -> bool:
    return (str(type(value).__module__).partition(".")[0], type(value).__name__) in _RANDOM_SOURCES


def _what_is(value: object) -> str:
    kind = type(value)
    if issubclass(kind, type):
        return "is a class"
    if issubclass(kind, ModuleType):
        return "is a module"
    if _is_random_source(getattr(value, "__self__", None) if kind in (MethodType, BuiltinMethodType) else value):
        return "draws from a global generator, whose state a kernel cannot share; pass the generator in as an argument"
    if kind is MethodType:
        return "is a method of an object"
    if kind in (FunctionType, BuiltinMethodType):
        return "has no source code of its own"
    return f"is {'an' if kind.__name__[:1].lower() in 'aeio' else 'a'} {kind.__name__}"


def _numpy_data(value: Any) -> Frozen | None:
    numpy = sys.modules.get("numpy")
    if numpy is None:
        return None
    kind = type(value)
    if issubclass(kind, numpy.dtype):
        return Frozen(value, repr(value)) if value.isnative else leaf(Opaque("is a byte-swapped dtype"))
    if kind not in (numpy.ndarray, numpy.memmap) and not issubclass(kind, numpy.generic):
        return None
    dtype = value.dtype.newbyteorder("=")
    if (dtype.kind not in "biufc" and not dtype.names) or dtype.hasobject or dtype.char in "gG":
        return leaf(Opaque(f"has dtype {dtype.name}"))
    if value.nbytes > MAX_ARRAY_BYTES:
        return leaf(Opaque(f"is an array of over {MAX_ARRAY_BYTES >> 20} MiB; pass it as an argument"))
    order = "F" if value.flags.f_contiguous and not value.flags.c_contiguous else "C"
    # Zeroed first, so that the padding in records does not reach the key.
    array = numpy.zeros(value.shape, dtype, order)
    array[...] = value
    array.flags.writeable = False
    data = hashlib.sha256(array.ravel(order).view(numpy.uint8)).hexdigest()
    if issubclass(kind, numpy.generic):
        return Frozen(array[()], f"scalar {dtype} {data}")
    return Frozen(array, f"array {dtype} {array.shape} {order} {data}")


def _with_keys(value: Any) -> Any:
    match value:
        case Node():
            return Callee(value.key)
        case NamedTuple():
            return NamedTuple(value.fields, _with_keys(value.values), value.home, value.overridden)
        case Entries():
            return Entries(value.cls, _with_keys(value.keys), _with_keys(value.values), value.table)
        case Wrapped():
            return Wrapped(value.how, _with_keys(value.function), _with_keys(value.setter))
        case BoundMethod():
            return BoundMethod(_with_keys(value.function), _with_keys(value.owner))
        case Overloaded():
            return Overloaded(_with_keys(value.original), _with_keys(value.overloads))
        case Stencil():
            return replace(value, function=_with_keys(value.function))
        case Overload():
            return replace(value, choose=_with_keys(value.choose))
        case UserObject():
            return UserObject(_with_keys(value.cls), _with_keys(value.attributes))
        case UserClass():
            keys = [node.key for node in found_in(value.layers, Node)]
            return (
                replace(value, digest=digest(value.digest, *keys), layers=_with_keys(value.layers)) if keys else value
            )
        case dict():
            return {name: _with_keys(item) for name, item in value.items()}
        case slice():
            return slice(*_with_keys((value.start, value.stop, value.step)))
        case tuple() | list():
            return type(value)(map(_with_keys, value))
    return value


def found_in(value: Any, cls: type[T]) -> Iterator[T]:
    """The instances of a class anywhere in a constant."""
    if isinstance(value, cls):
        yield value
    elif isinstance(value, tuple | list | dict) or dataclasses.is_dataclass(value):
        for part in (
            value if isinstance(value, tuple | list) else (value if type(value) is dict else vars(value)).values()
        ):
            yield from found_in(part, cls)
