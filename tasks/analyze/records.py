"""The terms for records and their arrays, and the making of namedtuples."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from kernelyard.tasks.analyze.terms import Array, Compound, Maybe, Method, Static, Term, Tuple
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.record_types import NamedTupleClass, RecordType
from kernelyard.tasks.model.types import ScalarType


class Holding(NamedTuple):
    element: RecordType | ScalarType
    #: Whether it is one record, which as in NumPy is a view too, and not an array.
    single: bool = False


class Carried(Compound):
    """An array whose strides do not count its elements. Its one item is the carrier: an array of the same shape, whose
    element type is the unit that they do count. The tag is a `Holding`."""

    @property
    def carrier(self) -> Array:
        (carrier,) = self.items
        assert isinstance(carrier, Array)
        return carrier


class Records(Carried):
    """An array of records, or one of them."""


class Packed(Carried):
    """A field of numbers that is not aligned, or whose size does not divide its records'."""


def carried(carrier: Array, element: RecordType | ScalarType, single: bool = False) -> Carried:
    return (Records if isinstance(element, RecordType) else Packed)((carrier,), Holding(element, single))


def constructor(cls: NamedTupleClass, lift: Callable[[object], Term]) -> Term:
    """A namedtuple's class, as something to call."""
    return Method((Static(cls), Tuple([lift(ast.literal_eval(text)) for _, text in cls.defaults])), _construct)


def _construct(maker: Static, defaults: Tuple, /, *args: Term, **keywords: Term) -> Term:
    cls: NamedTupleClass = maker.value
    given = dict(zip(cls.fields, args, strict=False))
    if len(args) > len(cls.fields):
        raise CompileError(f"`{cls.name}` has {len(cls.fields)} fields, and is given {len(args)}")
    for name in keywords:
        if name in given:
            raise CompileError(f"`{cls.name}` is given `{name}` twice")
        if name not in cls:
            raise CompileError(f"`{cls.name}` has no field `{name}`")
    given = {name: term for (name, _), term in zip(cls.defaults, defaults.items, strict=True)} | given | keywords
    if missing := next((name for name in cls.fields if name not in given), None):
        raise CompileError(f"`{cls.name}` is not given `{missing}`", "a field's default counts only if it is a literal")
    return Tuple([given[name] for name in cls.fields], replace(cls, defaults=()))


_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "ne": "eq", "truth": "bool", "bool": "len"}


def refuse_own_operators(function: object, operand: Term) -> None:
    """A namedtuple is compiled as a tuple, which is wrong for an operator that its class defines."""
    named = operand.term if isinstance(operand, Maybe) else operand
    cls = named.tag if isinstance(named, Tuple) else None
    if isinstance(cls, NamedTupleClass) and cls.overridden:
        name = getattr(function, "__name__", "").rstrip("_")
        stems = {name, _MIRRORED.get(name), "len" if name == "truth" else name.removeprefix("i")}
        for method in cls.overridden:
            if not stems.isdisjoint((method[2:-2], method[2:-2].removeprefix("r"))):
                raise CompileError(
                    f"`{cls.name}` has its own `{method}`, which a kernel cannot call", "work on its fields instead"
                )
