"""How a stub spells the types of parameters and results. The names are those that the head of a stub defines."""

from __future__ import annotations

import copy
import functools
import keyword
import math
from collections.abc import Iterable, Iterator

from kernelyard.tasks.model.interface import Interface
from kernelyard.tasks.model.object_types import (
    FOREIGN_TYPES,
    SLICE,
    CalledType,
    ConstantType,
    EnumType,
    ForeignType,
    HashTableType,
    InstanceType,
    NamedFunctionType,
    StringType,
)
from kernelyard.tasks.model.record_types import NamedTupleType, RecordsType
from kernelyard.tasks.model.types import (
    NONE,
    ArrayType,
    ListType,
    OptionalType,
    ScalarType,
    TupleType,
    Type,
    UnionType,
)

#: A parameter's position, and then positions in the tuples inside it.
Path = tuple[int, ...]

_ANY_NUMBER = {"b": "_Bool", "i": "_Int", "u": "_Int", "f": "_Float", "c": "_Complex"}
#: To a type checker, each also takes those before it.
_PYTHON_NUMBER = {"b": "bool", "i": "int", "u": "int", "f": "float", "c": "complex"}


@functools.cache
def of_result(type_: Type) -> str:
    """An array has no rank here, since a variable that took one could not then be given another."""
    match type_:
        case ScalarType():
            return f"_builtins.{type_}" if type_.weak else f"_numpy.{'bool' if type_.kind == 'b' else type_}"
        case ArrayType():
            return f"_numpy_typing.NDArray[{of_result(type_.dtype)}]"
        case RecordsType():
            element = of_result(type_.element) if isinstance(type_.element, ScalarType) else "_numpy.void"
            return element if type_.single else f"_numpy_typing.NDArray[{element}]"
        case NamedTupleType():
            return "_typing.Any"  # Its class is in a module that the package does not depend on.
        case TupleType():
            return _tuple(map(of_result, type_.items))
        case ListType():
            return f"_builtins.list[{of_result(type_.element)}]"
        case OptionalType():
            return f"{of_result(type_.present)} | None"
        case ConstantType() | StringType() | CalledType():
            return f"_builtins.{type_}"
        case ForeignType() if type_ in FOREIGN_TYPES.values():
            return f"_numpy_random.{type_}"
        case HashTableType():
            items = (dict.fromkeys(map(of_result, kinds)) for kinds in type_.item_types)
            base = type_.name if len(type_.item_types) == 1 else "dict"
            return f"_builtins.{base}[{', '.join(' | '.join(item) or '_typing.Any' for item in items)}]"
        case UnionType():
            return " | ".join(dict.fromkeys(map(of_result, type_.members)))
    return "None" if type_ is NONE else "_typing.Any"


def literal(value: object) -> str | None:
    """The type that has only this value, if there is one."""
    if value is None:
        return "None"
    if type(value) in (bool, int, str, bytes):
        return f"_typing.Literal[{value!a}]"
    if type(value) is tuple:
        items = [spelling for item in value if (spelling := literal(item))]
        return _tuple(items) if len(items) == len(value) else None
    return None


def telling_scalars(interface: Interface) -> frozenset[Path]:
    """The scalars whose types the kernel might tell, so that a call may refuse a NumPy scalar of another type."""
    return _parameters_in(interface.uses) if interface.uses else frozenset()


@functools.lru_cache(maxsize=1024)
def _parameters_in(uses: str) -> frozenset[Path]:
    _, nodes, _ = eval(uses, {"inf": math.inf})  # The compiler wrote it.
    return frozenset(tuple(detail[0]) for rule, detail, *_ in nodes if rule == "parameter")


def scalar_ranks(interface: Interface) -> list[int]:
    """A key that sorts a signature before any other whose scalars a type checker would take for its own."""
    parts = TupleType(interface.parameters).walk()
    leaves = (part for part in parts if not isinstance(part, TupleType))
    return [2 * "buifc".index(leaf.kind) + leaf.weak if isinstance(leaf, ScalarType) else 0 for leaf in leaves]


def _tuple(items: Iterable[str]) -> str:
    return f"_builtins.tuple[{', '.join(items) or '()'}]"


def _array(element: str, ndim: int) -> str:
    return f"_numpy.ndarray[{_tuple(['_builtins.int'] * ndim)}, _numpy.dtype[{element}]]"


class Annotations:
    """Spells the parameters of one stub. A user's class becomes a protocol, as the package cannot import its module."""

    def __init__(self) -> None:
        self._protocols: dict[tuple[str, tuple[tuple[str, str], ...]], str] = {}
        self._on_gpus = False

    def on_gpus(self) -> Annotations:
        """One that spells arrays on a GPU, and shares this one's protocols."""
        other = copy.copy(self)
        other._on_gpus = True
        return other

    def of_parameter(self, type_: Type, telling: frozenset[Path] | None = None, path: Path = ()) -> str:
        """With `telling`, scalars convert. Without it, they have exactly their own types."""
        match type_:
            case ScalarType() if telling is not None:
                if path and path not in telling:
                    return _ANY_NUMBER[type_.kind]
                return " | ".join(dict.fromkeys([f"_builtins.{_PYTHON_NUMBER[type_.kind]}", of_result(type_)]))
            case ArrayType() | RecordsType() if self._on_gpus:
                return "_DeviceArray"
            case ArrayType():
                return _array(of_result(type_.dtype), type_.ndim)
            case RecordsType() if not type_.single:
                return _array("_numpy.void", type_.carrier.ndim)
            case TupleType():
                items = [self.of_parameter(item, telling, path and (*path, k)) for k, item in enumerate(type_.items)]
                if isinstance(type_, NamedTupleType):
                    fields = _tuple(["_builtins.str"] * len(items))
                    members = [("_fields", fields), *zip(type_.cls.fields, items, strict=True)]
                    return self._protocol(type_.cls.name, members)
                return _tuple(items)
            case OptionalType():
                return f"{self.of_parameter(type_.present, telling)} | None"
            case ListType():
                return f"_builtins.list[{self._item(type_.element)}]"
            case HashTableType():
                return f"_builtins.{type_.name}[{', '.join(self._item(kinds[0]) for kinds in type_.item_types)}]"
            case InstanceType():
                items = [self.of_parameter(item, frozenset()) for item in type_.items]
                return self._protocol(type_.cls.name, zip(type_.names, items, strict=True))
            case EnumType():
                names = ["_name_", *(name for name, _ in type_.cls.enum_values)]
                return self._protocol(type_.cls.name, ((name, "_builtins.object") for name in names))
            case NamedFunctionType():
                return "_typing.Callable[..., _builtins.object]"
            case CalledType() if type_ is SLICE:
                return f"_builtins.slice[{', '.join(['_builtins.int | None'] * 3)}]"
        return of_result(type_)

    def _item(self, type_: Type) -> str:
        """A container is invariant, so one of a protocol would refuse one of the class itself."""
        has_class = any(isinstance(part, NamedTupleType | InstanceType | EnumType) for part in type_.walk())
        return of_result(type_) if has_class else self.of_parameter(type_)

    def _protocol(self, name: str, members: Iterable[tuple[str, str]]) -> str:
        usable = tuple(
            (member, annotation)
            for member, annotation in members
            if member.isidentifier() and not keyword.iskeyword(member) and "__" not in member
        )
        return self._protocols.setdefault((name, usable), f"_{name.rpartition('.')[2]}Like{len(self._protocols)}")

    def protocols(self) -> Iterator[list[str]]:
        """The lines of each protocol that the annotations so far have named."""
        for (_, members), name in self._protocols.items():
            body = [f"    @_builtins.property\n    def {member}(self) -> {kind}: ..." for member, kind in members]
            yield [f"class {name}(_typing.Protocol):", *(body or ["    ..."])]
