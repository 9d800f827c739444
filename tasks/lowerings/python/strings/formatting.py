"""Putting values into strings and into the messages of exceptions. `analyze.terms.strings` says what a `Text` is."""

from __future__ import annotations

import operator
import re
import string
from collections.abc import Iterable, Sequence
from functools import reduce

from kernelyard.tasks.analyze.analysis import analysis, refuse_operands
from kernelyard.tasks.analyze.arguments import at_compile_time, items
from kernelyard.tasks.analyze.cases import takes_strings, takes_unions
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import (
    ExceptionObject,
    Field,
    PythonObject,
    Scalar,
    Static,
    String,
    Term,
    Text,
    Tuple,
    Union,
    VariableTuple,
    as_string,
    holds,
    python_bool,
    string_type_of,
)
from kernelyard.tasks.analyze.terms.casting import astype, to_integer
from kernelyard.tasks.analyze.terms.unions import holds_only
from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.dialects.arith import cast, select
from kernelyard.tasks.dialects.flow import Failure
from kernelyard.tasks.ir.core import Statement, Value
from kernelyard.tasks.lowerings.python.calling_python import call_python
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.lowerings.python.strings import in_python
from kernelyard.tasks.lowerings.python.strings.sequences import concatenate, folded, of_strings, type_of_string
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee, Opaque
from kernelyard.tasks.model.object_types import BYTES, STR
from kernelyard.tasks.model.types import BOOLEAN, FLOAT, FLOAT32, INT64, UINT64

#: Literal text, or a value and the rest of its replacement field.
Piece = str | tuple[Term, str]

MAX_VALUES = 32
_PERCENT = re.compile(r"%(?:%|([+ ]?0?\d*(?:\.\d+)?)([sdifegEGr]))")


def _field(conversion: str, spec: str) -> str:
    return (f"!{conversion}" if conversion else "") + (f":{spec}" if spec else "")


def _pieces(term: Term, conversion: str = "", spec: str = "") -> list[Piece]:
    if isinstance(term, Static) and not isinstance(term.value, Callee | Opaque):
        with at_compile_time():
            return [f"{{0{_field(conversion, spec)}}}".format(term.value)]
    if string_type_of(term) is STR and conversion in ("", "s") and not spec:
        return _pieces_of_text(term) if isinstance(term, Text) else [(term, "")]
    if (own := analysis().lowerings.get((type(term), "__format__"))) is not None:
        return _pieces(own(term, conversion, spec))
    if isinstance(term, Tuple) and term.cls is None and not spec:
        inner = [piece for item in term.items for piece in (", ", *_pieces(item, "r"))][1:]
        return ["(", *inner, ",)" if len(term.items) == 1 else ")"]
    if isinstance(term, Scalar) and term.type.kind != "c":
        if conversion in ("r", "a") and not term.type.weak and not spec:
            return ["np.", (term, ""), "_"] if term.type is BOOLEAN else [f"np.{term.type}(", (term, "!s"), ")"]
        return [
            (term if conversion else _as_format_sees(term), ("!s" if conversion else "") + (f":{spec}" if spec else ""))
        ]
    if holds_only(term, "biuf") and not conversion and FLOAT32 in term.type.members:
        return _pieces(analysis().each_type(term, _as_format_sees), "", spec)
    if holds_only(term, "biuf") and conversion in ("", "s") and FLOAT32 not in term.type.members:
        return [(term, ("!s" if conversion else "") + (f":{spec}" if spec else ""))]
    if isinstance(term, Union):
        raise CompileError("this is formatted case by case")
    return [(_formatted(term, _field(conversion, spec)), "")]


def _as_format_sees(number: Term) -> Term:
    """`format` of a float32 goes through a Python float, and `str` does not."""
    return astype(number, FLOAT) if isinstance(number, Scalar) and number.type is FLOAT32 else number


def _pieces_of_text(text: Text) -> list[Piece]:
    """An item that was a choice among strings may by now be one of them."""
    values, pieces = iter(text.items), list[Piece]()
    for piece in text.pieces:
        if isinstance(piece, str):
            pieces.append(piece)
        else:
            pieces += _pieces(value) if string_type_of(value := next(values)) else [(value, piece.format)]
    return pieces


def _formatted(value: Term, field: str) -> String:
    if string_type_of(value) is STR and not field:
        return as_string(value)
    if isinstance(value, Scalar) and value.type.kind in "iu" and field in ("", "!s", ":d"):
        number = cast(value.value, INT64)
        negative = (number < 0) & python_bool(value.type.kind == "i").value
        magnitude = Scalar(UINT64, (cast(select(negative, -number, number), UINT64),))
        return as_string(compiled(in_python.decimal)(python_bool(negative), magnitude))
    return as_string(call_python(str.format, (Static(f"{{0{field}}}"), value), result=STR))


def _made_now(pieces: Iterable[Piece]) -> String:
    parts = [as_string(Static(piece)) if isinstance(piece, str) else _formatted(*piece) for piece in pieces]
    return reduce(concatenate, parts)


lowers((Text, "__str__"))(lambda text: _made_now(_pieces_of_text(text)))


def _text(pieces: Iterable[Piece]) -> Term:
    listed = list(pieces)
    values = [piece[0] for piece in listed if not isinstance(piece, str)]
    if not values:
        return Static("".join(map(str, listed)))
    if any(isinstance(value, String) for value in values):
        return _made_now(listed)
    return Text(values, tuple(piece if isinstance(piece, str) else Field(piece[1]) for piece in listed))


@lowers(untyped.FORMAT)
def _format_string(s: Statement, *values: Term) -> Term:
    @takes_unions
    def text(*values: Term) -> Term:
        return _text(
            piece
            for value, (before, conversion, spec) in zip(values, s.detail, strict=True)
            for piece in (before, *_pieces(value, conversion, spec))
        )

    return analysis().lower(text, values, {})


@lowers(str)
@takes_strings
def _str(value: Term = Static(""), /, *decoding: Term, **keywords: Term) -> Term:
    return call_python(str, (value, *decoding), keywords, STR) if decoding or keywords else _text(_pieces(value, "s"))


@lowers(repr)
def _repr(value: Term, /) -> Term:
    return _text(_pieces(value, "r"))


@lowers(format)
def _format(value: Term, spec: Term = Static(""), /) -> Term:
    if isinstance(spec, Static) and isinstance(spec.value, str) and not re.search("[{}]", spec.value):
        return _text(_pieces(value, "", spec.value))
    return call_python(format, (value, spec), result=STR)


@lowers(*of_strings("__add__"))
@takes_strings
def _concatenate(first: Term, second: Term) -> Term:
    kind = string_type_of(first)
    if kind is None or kind is not string_type_of(second):
        refuse_operands(first, second)
    if kind is BYTES:
        return folded(operator.add, first, second) or concatenate(as_string(first), as_string(second))
    return _text([*_pieces(first), *_pieces(second)])


@lowers(*of_strings("format"), str.format)
def _format_method(template: Term, /, *args: Term, **keywords: Term) -> Term:
    type_of_string(template, STR)
    if not isinstance(template, Static):
        return call_python(str.format, (template, *args), keywords, STR)
    fields = {str(position): arg for position, arg in enumerate(args)} | keywords
    automatic = iter(range(len(args) + 1))
    with at_compile_time():
        parsed = list(string.Formatter().parse(template.value))
    values = [None if name is None else fields.get(name or str(next(automatic, ""))) for _, name, _, _ in parsed]
    pieces: list[Piece] = []
    for (before, name, spec, conversion), value in zip(parsed, values, strict=True):
        if name is not None and (value is None or "{" in (spec or "")):
            return call_python(str.format, (template, *args), keywords, STR)
        pieces += [before, *(_pieces(value, conversion or "", spec or "") if value else ())]
    return _text(pieces)


@lowers(*of_strings("__mod__"))
def _percent(template: Term, values: Term) -> Term:
    kind = type_of_string(template)
    text = template.value if isinstance(template, Static) and kind is STR else "%"
    rest = list(items(values) if isinstance(values, Tuple) else (values,))
    fields = [match for match in _PERCENT.finditer(text) if match[2]]
    simple = len(fields) == len(rest) and "%" not in _PERCENT.sub("", text)
    simple &= not isinstance(values, VariableTuple | PythonObject)
    if any(isinstance(value, Union) for value in rest):
        raise CompileError("this is formatted case by case")
    if not simple or not all(map(_is_simple, fields, rest)):
        return folded(operator.mod, template, values) or call_python(operator.mod, (template, values), result=kind)
    pieces: list[Piece] = []
    end = 0
    for match, value in zip(fields, rest, strict=True):
        pieces.append(text[end : match.start()].replace("%%", "%"))
        flags, code, end = match[1], match[2], match.end()
        if isinstance(value, Scalar) and code not in "sr":
            whole = code in "di"
            pieces += _pieces(
                to_integer(value) if whole else astype(value, FLOAT), "", flags + ("d" if whole else code)
            )
        else:
            pieces += _pieces(value, code)
    return _text([*pieces, text[end:].replace("%%", "%")])


def _is_simple(field: re.Match[str], value: Term) -> bool:
    """Whether a replacement field of `str.format` does the same."""
    if field[2] in "sr":
        return not field[1]
    return isinstance(value, Scalar) and value.type.kind != "c" and not (field[2] in "di" and "." in field[1])


def fits_a_failure(argument: Term) -> bool:
    """Whether an exception's argument can be put together after the kernel has ended, from numbers alone."""
    return not holds(
        argument,
        lambda part: (
            not isinstance(part, Static | Text | Tuple) and not (isinstance(part, Scalar) and part.type.kind != "c")
        ),
    )


def failure(exception: ExceptionObject) -> tuple[Sequence[Value], Failure]:
    """The operands and the detail of the `fail` that raises an exception."""
    values: list[Value] = []

    def field(number: Term) -> int:
        assert isinstance(number, Scalar)
        values.append(number.value)
        return len(values) - 1

    def argument(term: Term) -> str:
        if isinstance(term, Scalar) and term.type.kind != "c":
            return f"\x1f{field(term)}"
        return "".join(
            re.sub("[\0\x1d-\x1f]", " ", piece).replace("{", "{{").replace("}", "}}")
            if isinstance(piece, str)
            else f"{{{field(piece[0])}{piece[1]}}}"
            for piece in _pieces(term)
        )

    arguments = tuple(map(argument, exception.items))
    if len(values) > MAX_VALUES:
        raise CompileError(f"an exception can hold at most {MAX_VALUES} numbers")
    return values, Failure(exception.cls, arguments)
