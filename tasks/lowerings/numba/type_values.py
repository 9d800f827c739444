"""Numba's types as values in code: making them, finding a term's, and reading one as a type of ours."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.cases import takes_anything
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Array,
    Closure,
    Compound,
    Dict,
    Handle,
    Instance,
    List,
    ListLiteral,
    Maybe,
    Range,
    Records,
    Scalar,
    Set,
    Slice,
    Static,
    Term,
    Tuple,
    assemble,
    is_sequence,
    string_type_of,
    type_of,
)
from kernelyard.tasks.analyze.terms.casting import from_dtype
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.lowerings.numba.numbers import typed
from kernelyard.tasks.lowerings.numba.registry import lowers, rule
from kernelyard.tasks.model import numba_types
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee
from kernelyard.tasks.model.jitted import NumbaName
from kernelyard.tasks.model.numba_types import NumbaType, made
from kernelyard.tasks.model.object_types import GENERATOR, STR
from kernelyard.tasks.model.types import NONE, STRONG, ArrayType, OptionalType, TupleType, Type
from kernelyard.tasks.resolve.numba_types import read_type

_CLASSES = {Slice: "SliceType", Range: "RangeType", Closure: "Dispatcher", Instance: "ClassInstanceType"}


def _is_dtype(value: object) -> bool:
    return isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic))


def _of_dtype(dtype: Any) -> NumbaType:
    return numba_types.number(from_dtype(np.dtype(dtype)))


def as_type(term: Term) -> NumbaType:
    """The type that a term names."""
    value = term.value if isinstance(term, Static) else None
    if isinstance(value, NumbaType):
        return value
    if isinstance(value, str):
        return read_type(value)
    if not _is_dtype(value) and value not in (bool, int, float, complex):
        raise arguments.wrong(term, "one of Numba's types")
    return _of_dtype(value)


def declared_type(kind: NumbaType) -> Type | None:
    """Ours, as far as numbers and arrays go. A tuple has None for its other items."""
    if kind.is_a("Array") and kind.dtype.scalar:
        return ArrayType(kind.dtype.scalar, kind.ndim, "C" if kind.ndim < 2 and kind.is_contig else kind.layout)
    if kind.is_a("BaseTuple"):
        return TupleType(tuple(map(declared_type, kind)))  # type: ignore[arg-type]
    if kind.is_a("Optional"):
        return (present := declared_type(kind.type)) and OptionalType(present)
    return NONE if kind == numba_types.NONE else kind.scalar


def typeof(term: Term, literals: bool = False) -> NumbaType:
    """With `literals`, an int, a bool or a string that is a constant has a type of its own."""
    term = typed(term)
    if isinstance(term, Scalar):
        kind = numba_types.number(STRONG[term.type])
        is_literal = literals and term.literal is not None and kind.name in ("int64", "bool")
        return numba_types.literal((bool if kind.name == "bool" else int)(term.literal), kind) if is_literal else kind
    if isinstance(term, Array):
        layout = term.layout if term.layout in ("C", "F") else "A"
        return numba_types.array(numba_types.number(term.dtype), term.ndim, layout)
    if isinstance(term, Tuple):
        return numba_types.tuple_of(
            (typeof(item, literals) for item in term.items), term.cls.fields if term.cls else None
        )
    if isinstance(term, Maybe):
        return numba_types.optional(typeof(term.term))
    if string_type_of(term) is STR:
        is_literal = literals and isinstance(term, Static)
        return numba_types.literal(arguments.known(term, ""), numba_types.STRING) if is_literal else numba_types.STRING
    if isinstance(term, List | ListLiteral):
        lists = analysis().lists
        cls = "ListType" if term.origins & lists.declared else "List"
        return numba_types.container("List or ListType" if term.origins & lists.passed_in else cls, _item_of(term))
    if isinstance(term, Dict):
        return numba_types.dictionary(*map(_item_of, term.columns[2:]))
    if isinstance(term, Set):
        return numba_types.container("Set", _item_of(term.columns[2]))
    return _of_other(term)


def _item_of(items: Term) -> NumbaType:
    a, items = analysis(), analysis().lists.refreshed(items)
    if isinstance(items, ListLiteral):
        return typeof(items.items[0]) if items.items else made("Type", "undefined")
    assert isinstance(items, List)
    mark = a.mark()
    found = typeof(assemble(items.element, map(Value, items.element.leaves)))
    a.undo(mark)
    return found


def _of_other(term: Term) -> NumbaType:
    value, kind = term.value if isinstance(term, Static) else None, type_of(term)
    if term is NOTHING:
        return numba_types.NONE
    if isinstance(value, np.dtype):
        return made("DType", f"dtype({value})", dtype=_of_dtype(value))
    if _is_dtype(value):
        return made("NumberClass", f"class({_of_dtype(value)})", dtype=_of_dtype(value), instance_type=_of_dtype(value))
    if isinstance(value, Callee) or type(term) in _CLASSES:
        return made(_CLASSES.get(type(term), "Dispatcher"), str(kind))
    if isinstance(term, Handle) and term.type is GENERATOR:
        return made("NumPyRandomGeneratorType", "NumPyRandomGeneratorType")
    if isinstance(term, Records):
        record = made("Record", str(term.element))
        return record if term.single else numba_types.array(record, term.carrier.ndim, "A")
    raise CompileError(f"`{analysis().label}` needs Numba's type for {kind}, and that is not known")


def _operand(term: Term) -> Any:
    if isinstance(term, Compound) and (is_sequence(term) or isinstance(term, Slice)):
        parts = tuple(map(_operand, term.items))
        return slice(*parts) if isinstance(term, Slice) else parts
    value = arguments.known(term, "each part of a type")
    return _of_dtype(value) if _is_dtype(value) else value


def _construct(make: Callable[..., NumbaType], /, *args: Term, **keywords: Term) -> Term:
    with arguments.at_compile_time():
        return Static(make(*map(_operand, args), **{name: _operand(term) for name, term in keywords.items()}))


for _cls, _make in numba_types.CONSTRUCTORS.items():
    lowers(NumbaName(f"types.{_cls}"))(partial(_construct, _make))


@rule(operator.getitem)
def _array_type(item: Term, axes: Term, /) -> Term | None:
    is_dtype = isinstance(item, Static) and _is_dtype(item.value)
    return _construct(operator.getitem, item, axes) if is_dtype else None


lowers(NumbaName("typeof"))(takes_anything(lambda val: Static(typeof(val))))
lowers(NumbaName("from_dtype"))(lambda dtype: Static(numba_types.number(arguments.dtype(dtype))))


@lowers(NumbaName("as_dtype"))
def _as_dtype(nbtype: Term) -> Term:
    kind = as_type(nbtype)
    found = (kind.dtype if kind.is_a("DTypeSpec") else kind).scalar
    if found is None:
        raise arguments.wrong(nbtype, "the type of a number")
    return Static(to_dtype(found))


@lowers(NumbaName("unliteral"))
def _unliteral(lit_type: Term) -> Term:
    kind = as_type(lit_type)
    return Static(kind.literal_type if kind.is_a("Literal") else kind)
