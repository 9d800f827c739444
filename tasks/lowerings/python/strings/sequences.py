"""Strings as sequences: their items, slices, operators and comparisons."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import apply, refuse_operands
from kernelyard.tasks.analyze.cases import takes_unions
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import (
    Array,
    Iteration,
    ListLiteral,
    Scalar,
    Slice,
    Static,
    String,
    Term,
    Text,
    Tuple,
    Union,
    as_string,
    flatten,
    kind_of,
    python_bool,
    python_int,
    string_type_of,
)
from kernelyard.tasks.analyze.terms.arrays import extent
from kernelyard.tasks.analyze.terms.casting import to_integer
from kernelyard.tasks.dialects.strings import CONCATENATE
from kernelyard.tasks.ir.core import ONE, ZERO, Value
from kernelyard.tasks.lowerings.python.iterating import position, slice_steps
from kernelyard.tasks.lowerings.python.lists import new_list
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.lowerings.python.strings import in_python
from kernelyard.tasks.model.object_types import BYTES, StringType

#: A constant that would be longer is made at run time.
_MAX_FOLDED = 10_000


def of_strings(name: str) -> list[tuple[type, str]]:
    """The subjects for a method of every kind of string."""
    return [(cls, name) for cls in (Static, Text, String)]


def type_of_string(term: Term, wanted: StringType | None = None) -> StringType:
    kind = string_type_of(term)
    if kind is None or kind is not (wanted or kind):
        raise arguments.wrong(term, f"a `{wanted}`" if wanted else "a string")
    return kind


def string(term: Term, wanted: StringType | None = None) -> String:
    type_of_string(term, wanted)
    return as_string(term)


class _NotConstant(Exception):
    pass


def _constant(term: Term) -> Any:
    if isinstance(term, Tuple | ListLiteral | Slice) and getattr(term, "cls", None) is None:
        items = [*map(_constant, term.items)]
        return slice(*items) if isinstance(term, Slice) else kind_of(term).python_class(term)(items)
    if isinstance(term, Scalar) and term.literal is not None:
        return kind_of(term).python_class(term)(term.literal)
    if isinstance(term, Static) and isinstance(term.value, str | bytes | int | None):
        return term.value
    raise _NotConstant


def folded(function: Callable[..., Any], *args: Term, **keywords: Term) -> Term | None:
    """The result, if the arguments are constants. An exception is left for run time, where it may be caught."""
    with suppress(_NotConstant, TypeError, ValueError, LookupError, OverflowError, MemoryError):
        made = function(*map(_constant, args), **{name: _constant(term) for name, term in keywords.items()})
        if not isinstance(made, str | bytes | list) or len(made) <= _MAX_FOLDED:
            return new_list([*map(lift, made)]) if isinstance(made, list) else lift(made)
    return None


lowers(in_python.codes)(takes_unions(lambda text: string(text).codes))


@lowers(in_python.like)
@takes_unions
def _like(model: Term, made: Term) -> Term:
    kind = type_of_string(model)
    if not isinstance(made, Array):
        return string(made, kind)
    assert made.c_contiguous
    return String.at(kind, made.buffer, made.offset, made.shape[0])


def concatenate(first: String, second: String) -> String:
    if first.length is ZERO or second.length is ZERO:
        return first if second.length is ZERO else second
    kind = first.type
    (x, _), (y, _) = flatten(first, kind), flatten(second, kind)
    made = CONCATENATE(x, first.length * kind.unit.itemsize, y, second.length * kind.unit.itemsize)
    return String.at(kind, made, ZERO, extent(first.length + second.length))


@lowers(*of_strings("__mul__"))
@takes_unions
def _repeat(text: Term, count: Term) -> Term:
    times = arguments.exact_index(count)
    short = isinstance(text, Static) and times.high <= _MAX_FOLDED
    repeated = folded(operator.mul, text, count) if short else None
    return repeated or compiled(in_python.repeat)(string(text), python_int(times))


lowers(*of_strings("__len__"))(lambda text: python_int(string(text).length))


def _item_at(text: String, k: Value) -> Term:
    if text.type is BYTES:
        return to_integer(arguments.load(text.codes, text.codes.offset + k))
    return text.part(k, ONE)


@lowers((String, "__getitem__"))
@takes_unions
def _item(text: Term, index: Term) -> Term:
    type_of_string(text)
    if (known := folded(operator.getitem, text, index)) is not None:
        return known
    whole = as_string(text)
    if not isinstance(index, Slice):
        return _item_at(whole, position(index, whole.length, "string"))
    first, count, step = slice_steps(index, whole.length)
    return whole.part(first, count) if step is ONE else compiled(in_python.take)(whole, index)


@lowers(*of_strings("__iter__"))
def iterate_string(text: Term) -> Iteration:
    if string_type_of(text) is None:
        raise arguments.wrong(text, "something to loop over")
    whole = as_string(text)
    return Iteration(ZERO, whole.length, lambda k: _item_at(whole, k))


@lowers(*of_strings("__contains__"))
@takes_unions
def _contains(text: Term, part: Term) -> Term:
    kind = type_of_string(text)
    if (known := folded(operator.contains, text, part)) is not None:
        return known
    if kind is BYTES and isinstance(part, Scalar):
        part = apply(bytes, Tuple([part]))
    return compiled(in_python.contains)(as_string(text), _part_of(text, part))


def _part_of(text: Term, part: Term) -> String:
    """Refusing a choice among constants has it taken case by case, which needs no arrays."""
    if isinstance(text, Static) and isinstance(part, Union):
        raise arguments.wrong(part, "a string")
    return string(part, string_type_of(text))


@lowers((String, "compare"))
def _compare(function: Callable[[Any, Any], Any], x: Term, y: Term) -> Term:
    """At least one is a string that is not a constant. The caller makes `!=` of `==`."""
    if string_type_of(x) is string_type_of(y):
        return compiled(in_python.compare)(Static(function), as_string(x), as_string(y))
    if function is not operator.eq or isinstance(x, Array) or isinstance(y, Array):
        refuse_operands(x, y)
    return python_bool(False)
