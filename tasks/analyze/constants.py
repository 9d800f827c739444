"""From the constants that resolve recorded to terms."""

from __future__ import annotations

import builtins
import importlib
from enum import Enum
from functools import cache, reduce
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.cases import takes_anything
from kernelyard.tasks.analyze.namedtuples import constructor
from kernelyard.tasks.analyze.terms import (
    GLOBAL_LIST,
    Array,
    ConstantObject,
    HashTable,
    ListLiteral,
    Method,
    Range,
    Slice,
    Static,
    Term,
    Tuple,
    carried,
    packed_strides,
    scalar,
    static,
    type_of,
)
from kernelyard.tasks.analyze.terms.casting import from_dtype
from kernelyard.tasks.analyze.terms.compounds import PlainCompounds
from kernelyard.tasks.analyze.terms.objects import stand_in
from kernelyard.tasks.dialects.array import DATA
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import ZERO, integer
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import BoundMethod, Entries, External, NamedTuple, Opaque, UserClass, UserObject
from kernelyard.tasks.model.layouts import CARRIERS, grain
from kernelyard.tasks.model.object_types import EnumType, NamedFunctionType
from kernelyard.tasks.model.record_types import NamedTupleClass, RecordType, element_of
from kernelyard.tasks.model.types import UINT, WEAK_TYPES, Layout, Type, UnionType


def prange(*bounds: int) -> range:
    """Stands for Numba's `prange`."""
    return range(*bounds)


def lift(value: Any) -> Term:
    kind = type(value)
    if kind is int and not -(2**63) <= value < 2**63:
        return scalar(UINT, value) if 0 < value < 2**64 else Static(value)
    if kind in WEAK_TYPES:
        return scalar(WEAK_TYPES[kind], value)
    if kind is External:
        return static(_import(value))
    if kind is tuple:
        return Tuple([lift(item) for item in value])
    if kind is list:
        return ListLiteral([lift(item) for item in value], GLOBAL_LIST)
    if kind is Entries:
        keys, values = (None if column is None else [*map(lift, column)] for column in (value.keys, value.values))
        make = current().lowerings[HashTable, "constant"]  # type: ignore[attr-defined]
        table: Term = make(getattr(builtins, value.cls), keys, values, value.table)
        return table
    if kind is NamedTuple:
        module, name = value.home or ("", "")
        cls = NamedTupleClass(module, name, value.fields, (), value.overridden)
        return Tuple([lift(item) for item in value.values], cls)
    if kind is UserClass:
        return Static(stand_in(value))
    if kind is UserObject:
        if value.cls.enum_bases:
            return Static(stand_in(value.cls)(value.attributes["_value_"]))
        return ConstantObject([*map(lift, value.attributes.values())], value.cls, tuple(value.attributes))
    if kind is BoundMethod:
        return Method((lift(value.function), lift(value.owner)), call_with)
    if kind is NamedTupleClass:
        return constructor(value, lift)
    if isinstance(value, np.ndarray | np.void) and isinstance(record := element_of(value.dtype), RecordType):
        return _records(np.asarray(value), record, single=isinstance(value, np.void))
    if kind is slice or kind is range:
        return (Slice if kind is slice else Range)([lift(value.start), lift(value.stop), lift(value.step)])
    if isinstance(value, np.generic):
        return scalar(from_dtype(value.dtype), value.item())
    if isinstance(value, np.ndarray):
        order: Layout = "C" if value.flags.c_contiguous else "F"
        shape = tuple(map(integer, value.shape))
        dtype = from_dtype(value.dtype)
        return Array(dtype, DATA(detail=value.tobytes(order="A")), ZERO, shape, packed_strides(shape, order))
    return static(value)


def as_mixed_in(term: Term) -> Term:
    """The member of an `IntEnum` or the like as a plain value, and any other term as it is."""
    member = term.value if isinstance(term, Static) else None
    return lift(member.value) if isinstance(member, Enum) and isinstance(member, int | float | str | bytes) else term


@takes_anything
def call_with(function: Term, /, *args: Term, **keywords: Term) -> Term:
    """The lowering of a `Method` that holds a function and its first arguments."""
    result: Term = current().call(function, args, keywords)  # type: ignore[attr-defined]
    return result


class _Named(PlainCompounds, classes=(EnumType, NamedFunctionType)):
    """What a signature names becomes constants."""

    def from_signature(self, kind: Any) -> Type:
        if isinstance(kind, NamedFunctionType):
            return type_of(lift(kind.function))
        members = tuple(type_of(Static(stand_in(kind.cls)(value))) for value in kind.values)
        return UnionType(members, None) if members[1:] else members[0]


def _records(array: np.ndarray[Any, Any], record: RecordType, single: bool) -> Term:
    unit = CARRIERS[grain(record)]
    strides = tuple(integer(stride // unit.itemsize) for stride in array.strides)
    data = DATA(detail=array.view((np.void, array.itemsize)).tobytes(order="A"))
    return carried(Array(unit, data, ZERO, tuple(map(integer, array.shape)), strides), record, single)


@cache
def _import(external: External) -> object:
    if external == External("numba", "prange"):
        return prange
    try:
        found = reduce(getattr, filter(None, external.name.split(".")), importlib.import_module(external.module))
    except (ImportError, AttributeError) as error:
        raise CompileError(
            f"`{external.module}.{external.name}` cannot be loaded where it is compiled: {error}"
        ) from None
    try:
        hash(found)
    except TypeError:
        return Opaque(f"is a {type(found).__name__}")
    return found
