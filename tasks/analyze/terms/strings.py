"""Strings and bytes. A constant one is a `Static`, and so are the cases of a choice among constants.

A `Text` is a string that has not been made yet: its literal pieces, and the values between them. An exception's message
stays one until Python formats it, so it needs no memory. Any other string is a `String`, an array of its codes.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kernelyard.tasks.analyze.terms.arrays import Array, extent
from kernelyard.tasks.analyze.terms.compounds import Compound, CompoundType, PlainCompounds
from kernelyard.tasks.analyze.terms.protocol import Kind, Term, flatten, to_result, type_of
from kernelyard.tasks.analyze.terms.statics import Static, StaticType
from kernelyard.tasks.analyze.terms.unions import Union, members_of
from kernelyard.tasks.dialects.arith import cast, differs
from kernelyard.tasks.dialects.array import DATA, LOOK_UP
from kernelyard.tasks.dialects.flow import choose
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import ONE, ZERO, Value, integer
from kernelyard.tasks.model.object_types import BYTES, STR, CalledType, StringType
from kernelyard.tasks.model.types import INT64, ArrayType, Type

_OF_CLASS: dict[type, StringType] = {str: STR, bytes: BYTES}


@dataclass(slots=True, eq=False)
class String(Term):
    type: StringType
    #: Contiguous, with one axis.
    codes: Array

    @staticmethod
    def at(kind: StringType, buffer: Value, offset: Value, length: Value) -> String:
        return String(kind, Array(kind.unit, buffer, offset, (length,), (ONE,)))

    @property
    def length(self) -> Value:
        return self.codes.shape[0]

    def part(self, first: Value, count: Value) -> String:
        return String.at(self.type, self.codes.buffer, self.codes.offset + first, count)


class Field(NamedTuple):
    """Where a value stands in a `Text`."""

    #: What follows the value in a replacement field, such as `:.2f`.
    format: str


@dataclass(slots=True, eq=False)
class Text(Compound):
    """The items are numbers, and choices among constant strings."""

    described = "str"
    pieces: tuple[str | Field, ...]


@dataclass(frozen=True, eq=False, repr=False)
class TextType(CompoundType):
    @property
    def holds_strings(self) -> bool:
        """Such a text may be made of an earlier one, as by `s += "a"` in a loop. Its type would grow for ever."""
        return any(map(string_type, self.items))


def string_type(kind: Type) -> StringType | None:
    """`str` or `bytes`, if that is what every value of a type is."""
    found = set()
    for member in members_of(kind):
        constant = _OF_CLASS.get(member.cls) if isinstance(member, StaticType) else None
        found.add(member if isinstance(member, StringType) else STR if isinstance(member, TextType) else constant)
    return found.pop() if len(found) == 1 else None


def string_type_of(term: Term) -> StringType | None:
    return string_type(type_of(term)) if isinstance(term, String | Text | Static | Union) else None


def _encoded(text: str | bytes) -> bytes:
    return text.encode("utf-32-le", "surrogatepass") if isinstance(text, str) else text


def as_string(term: Term) -> String:
    """Of any term that has a `string_type`."""
    if isinstance(term, String):
        return term
    kind = string_type_of(term)
    assert kind is not None
    if isinstance(term, Static):
        return String.at(kind, DATA(detail=_encoded(term.value)), ZERO, integer(len(term.value)))
    if isinstance(term, Union):
        return _one_of(term, kind)
    made: String = current().lowerings[Text, "__str__"](term)  # type: ignore[attr-defined]
    return made


def _one_of(union: Union, kind: StringType) -> String:
    if all(isinstance(case, Static) for case in union.cases):
        return constant_among([case.value for case in union.cases], union.tag, kind)  # type: ignore[attr-defined]

    def among(first: int, *others: int) -> Sequence[Value]:
        if not others:
            return flatten(union.cases[first], kind)
        return choose(union.is_case(first), lambda: among(first), lambda: among(*others))

    buffer, length = among(*range(len(union.cases)))
    return String.at(kind, buffer, ZERO, extent(length))


def constant_among(texts: Sequence[Any], position: Value, kind: StringType) -> String:
    """`texts[position]`, from a table."""
    ends = np.cumsum([0, *map(len, texts)], dtype=np.int64)
    k = cast(position, INT64)
    start, end = (LOOK_UP(k, detail=(INT64, part.tobytes())) for part in (ends[:-1], ends[1:]))
    return String.at(kind, DATA(detail=b"".join(map(_encoded, texts))), start, extent(end - start))


def _join(a: Type, b: Type) -> Type | None:
    kind = string_type(a)
    return kind if kind is string_type(b) else None


class _Strings(Kind[String, StringType], classes=(String, StringType)):
    def type_of(self, term: String, literals: bool) -> Type:
        return term.type

    def flatten(self, term: Term, kind: StringType) -> list[Value]:
        return flatten(as_string(term).codes, ArrayType(kind.unit, 1, "C"))

    def assemble(self, kind: StringType, leaves: Iterator[Value]) -> Term:
        return String.at(kind, next(leaves), ZERO, extent(next(leaves)))

    def join(self, a: Type, b: Type) -> Type | None:
        return _join(a, b)

    def truth(self, term: String) -> Value:
        return differs(term.length, 0)

    def python_class(self, term: String) -> type:
        return term.type.cls

    def to_result(self, kind: StringType) -> Type:
        return kind


class _Texts(PlainCompounds, classes=(Text, TextType)):
    type_class = TextType

    def join(self, a: Type, b: Type) -> Type | None:
        grows = any(isinstance(kind, TextType) and kind.holds_strings for kind in (a, b))
        return _join(a, b) if grows else super().join(a, b)

    def family(self, kind: Any) -> Hashable:
        return None if kind.holds_strings else "static"

    def truth(self, term: Compound) -> Value:
        return differs(as_string(term).length, 0)

    def python_class(self, term: Compound) -> type:
        return str

    def to_result(self, kind: Any) -> Type:
        return CalledType("str", tuple(map(to_result, kind.items)), template_of(kind.fields[0]))


def template_of(pieces: Sequence[str | Field]) -> str:
    """For `str.format`."""
    return "".join(
        piece.replace("{", "{{").replace("}", "}}") if isinstance(piece, str) else f"{{{piece.format}}}"
        for piece in pieces
    )
