"""Numba's types as plain data, with the attributes that an `@overload` function reads of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from kernelyard.tasks.model.types import DTYPES, ScalarType

_SEQUENCE = "Sequence Container Sized IterableType"
_TUPLE = "BaseTuple ConstSized Sized Hashable"
_UNIFORM = f"{_TUPLE} {_SEQUENCE}"
_LIST = f"MutableSequence {_SEQUENCE}"

#: The classes in `numba.types` that a kernel's values have, each with its ancestors other than `Type`.
_ANCESTORS = {
    "Boolean": "Hashable",
    "Integer": "Number Hashable",
    "Float": "Number Hashable",
    "Complex": "Number Hashable",
    "BooleanLiteral": "Literal Boolean Hashable",
    "IntegerLiteral": "Literal Integer Number Hashable",
    "StringLiteral": "Literal Dummy",
    "UnicodeType": "IterableType Hashable",
    "NoneType": "Opaque Dummy",
    "Optional": "",
    "Omitted": "Opaque Dummy",
    "Array": "Buffer ArrayCompatible IterableType",
    "Record": "",
    "Tuple": f"BaseAnonymousTuple {_TUPLE}",
    "UniTuple": f"BaseAnonymousTuple {_UNIFORM}",
    "NamedTuple": f"BaseNamedTuple {_TUPLE}",
    "NamedUniTuple": f"BaseNamedTuple {_UNIFORM}",
    "List": _LIST,
    "ListType": "IterableType",
    # A list that is passed in may have been either.
    "List or ListType": f"List ListType {_LIST}",
    "Set": "Container Sized IterableType",
    "DictType": "IterableType",
    "SliceType": "",
    "RangeType": "IterableType",
    "NumberClass": "Callable DTypeSpec Opaque Dummy",
    "DType": "DTypeSpec Opaque Dummy",
    "Dispatcher": "Callable Dummy",
    "ClassInstanceType": "",
    "NumPyRandomGeneratorType": "",
}


@dataclass(frozen=True)
class NumbaType:
    #: The name of its class. That of a type which no kernel's value has is `Type`.
    cls: str
    name: str
    attributes: tuple[tuple[str, Any], ...] = ()

    def __getattr__(self, name: str) -> Any:
        for key, value in vars(self).get("attributes", ()):
            if key == name:
                return value
        raise AttributeError(f"a Numba type has no attribute {name!r} here")

    def __str__(self) -> str:
        return self.name

    def __bool__(self) -> bool:
        return not self.is_a("BaseTuple") or bool(self.types)

    def __len__(self) -> int:
        return len(self.types)

    def __iter__(self) -> Iterator[NumbaType]:
        yield from self.types

    def __getitem__(self, index: Any) -> Any:
        if self.is_a("BaseTuple"):
            return self.types[index]
        steps = [axis.step for axis in (index if isinstance(index, tuple) else (index,))]
        return array(self, len(steps), "C" if steps[-1] == 1 else "F" if steps[0] == 1 else "A")

    def is_a(self, cls: str) -> bool:
        return cls in ("Type", self.cls) or cls in _ANCESTORS.get(self.cls, "").split()

    @property
    def scalar(self) -> ScalarType | None:
        """Ours, if it is a number's."""
        return _SCALARS.get(self.literal_type if self.is_a("Literal") else self)


def made(cls: str, name: str, /, **attributes: object) -> NumbaType:
    return NumbaType(cls, name, tuple(attributes.items()))


def number(kind: ScalarType) -> NumbaType:
    if kind.kind == "b":
        return made("Boolean", "bool")
    if kind.kind in "iu":
        low = -(2 ** (kind.bits - 1)) if kind.kind == "i" else 0
        limits = {"minval": low, "maxval": low + 2**kind.bits - 1}
        return made("Integer", kind.name, bitwidth=kind.bits, signed=kind.kind == "i", **limits)
    if kind.kind == "f":
        return made("Float", kind.name, bitwidth=kind.bits)
    part = next(each for each in DTYPES if each is kind.leaves[0])
    return made("Complex", kind.name, bitwidth=kind.bits, underlying_float=number(part))


_SCALARS = {number(kind): kind for kind in DTYPES}
NONE, STRING = made("NoneType", "none"), made("UnicodeType", "unicode_type")


def literal(value: object, kind: NumbaType) -> NumbaType:
    cls = {bool: "BooleanLiteral", int: "IntegerLiteral", str: "StringLiteral"}[type(value)]
    name = f"Literal[{type(value).__name__}]({value})"
    return made(cls, name, literal_value=value, literal_type=kind, **dict(kind.attributes))


def array(dtype: NumbaType, ndim: int, layout: str, readonly: bool = False, aligned: bool = True) -> NumbaType:
    """A kernel learns only at run time whether an array is read-only."""
    name, is_c, is_f = f"array({dtype}, {ndim}d, {layout})", layout == "C", layout == "F"
    contiguity = {"is_c_contig": is_c or (is_f and ndim <= 1), "is_f_contig": is_f or (is_c and ndim <= 1)}
    return made("Array", name, dtype=dtype, ndim=ndim, layout=layout, is_contig=is_c or is_f, **contiguity)


def tuple_of(types: Iterable[NumbaType], fields: tuple[str, ...] | None = None) -> NumbaType:
    items, prefix = tuple(types), "" if fields is None else "Named"
    common: dict[str, object] = {"types": items, "count": len(items)} | ({} if fields is None else {"fields": fields})
    if len(set(items)) == 1:
        return made(f"{prefix}UniTuple", f"UniTuple({items[0]} x {len(items)})", dtype=items[0], **common)
    return made(f"{prefix}Tuple", f"Tuple({', '.join(map(str, items))})", **common)


def container(cls: str, item: NumbaType) -> NumbaType:
    return made(cls, f"{cls}[{item}]", dtype=item, item_type=item)


def dictionary(keyty: NumbaType, valty: NumbaType) -> NumbaType:
    return made("DictType", f"DictType[{keyty},{valty}]", key_type=keyty, value_type=valty)


def optional(typ: NumbaType) -> NumbaType:
    return made("Optional", f"OptionalType({typ})", type=typ)


#: By class, with Numba's names for the parameters.
CONSTRUCTORS: dict[str, Callable[..., NumbaType]] = {
    "Array": array,
    "Tuple": tuple_of,
    "UniTuple": lambda dtype, count: tuple_of([dtype] * count),
    "List": lambda dtype, reflected=False: container("List", dtype),
    "ListType": lambda itemty: container("ListType", itemty),
    "Set": lambda dtype, reflected=False: container("Set", dtype),
    "DictType": dictionary,
    "Optional": optional,
}
