"""Strings, which exist to choose among options and to word exceptions."""

from __future__ import annotations

import re
import string
from collections.abc import Iterable, Sequence

from kernelyard.tasks.analyze.analysis import analysis, refuse_operands
from kernelyard.tasks.analyze.arguments import at_compile_time, items, wrong
from kernelyard.tasks.analyze.cases import takes_unions
from kernelyard.tasks.analyze.terms import ExceptionObject, Field, Scalar, Static, Term, Text, Tuple, Union, python_bool
from kernelyard.tasks.analyze.terms.casting import astype, to_integer
from kernelyard.tasks.analyze.terms.unions import holds_only
from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.dialects.flow import Failure
from kernelyard.tasks.ir.core import Statement, Value
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee, Opaque
from kernelyard.tasks.model.types import BOOLEAN, FLOAT, FLOAT32

#: Literal text, or a number and the rest of its replacement field.
Piece = str | tuple[Scalar | Union, str]

MAX_VALUES = 32
_PERCENT = re.compile(r"%(?:%|([+ ]?0?\d*(?:\.\d+)?)([sdifegEGr]))")


def _pieces(term: Term, conversion: str = "", spec: str = "") -> list[Piece]:
    if isinstance(term, Static) and not isinstance(term.value, Callee | Opaque):
        with at_compile_time():
            return [f"{{0{'!' + conversion if conversion else ''}:{spec}}}".format(term.value)]
    if isinstance(term, Text) and conversion in ("", "s") and not spec:
        numbers = iter(term.items)
        return [piece if isinstance(piece, str) else (next(numbers), piece.format) for piece in term.pieces]  # type: ignore[misc]
    if isinstance(term, Tuple) and term.cls is None and not spec:
        inner = [piece for item in term.items for piece in (", ", *_pieces(item, "r"))][1:]
        return ["(", *inner, ",)" if len(term.items) == 1 else ")"]
    if isinstance(term, Scalar) and term.type.kind != "c":
        if conversion in ("r", "a") and not term.type.weak and not spec:
            return ["np.", (term, ""), "_"] if term.type is BOOLEAN else [f"np.{term.type}(", (term, "!s"), ")"]
        if term.type is FLOAT32 and not conversion:  # `format` goes through a Python float, and `str` does not.
            term = astype(term, FLOAT)
        return [(term, ("!s" if conversion else "") + (f":{spec}" if spec else ""))]
    if holds_only(term, "biuf") and conversion in ("", "s") and FLOAT32 not in term.type.members:
        return [(term, ("!s" if conversion else "") + (f":{spec}" if spec else ""))]
    raise CompileError("only real numbers, tuples and strings can be put in a string")


def _text(pieces: Iterable[Piece]) -> Term:
    listed = list(pieces)
    numbers = [piece[0] for piece in listed if not isinstance(piece, str)]
    if not numbers:
        return Static("".join(map(str, listed)))
    return Text(numbers, tuple(piece if isinstance(piece, str) else Field(piece[1]) for piece in listed))


def _string(term: Term) -> str:
    if not (isinstance(term, Static) and isinstance(term.value, str)):
        raise wrong(term, "a constant string")
    return term.value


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
def _str(value: Term, /) -> Term:
    return _text(_pieces(value, "s"))


@lowers(repr)
def _repr(value: Term, /) -> Term:
    return _text(_pieces(value, "r"))


@lowers((Static, "__add__"), (Text, "__add__"))
def _concatenate(*parts: Term) -> Term:
    if not all(isinstance(part, Text) or (isinstance(part, Static) and isinstance(part.value, str)) for part in parts):
        refuse_operands(*parts)
    return _text(piece for part in parts for piece in _pieces(part))


@lowers((Static, "__contains__"))
def _contains(whole: Term, part: Term) -> Term:
    return python_bool(_string(part) in _string(whole))


@lowers((Static, "format"))
def _format_method(template: Term, /, *args: Term, **keywords: Term) -> Term:
    fields = {str(position): arg for position, arg in enumerate(args)} | keywords
    automatic = iter(range(len(args) + 1))
    pieces: list[Piece] = []
    with at_compile_time():
        parsed = list(string.Formatter().parse(_string(template)))
    for before, name, spec, conversion in parsed:
        pieces.append(before)
        if name is not None:
            value = fields.get(name or str(next(automatic)))
            if value is None or "{" in (spec or ""):
                raise CompileError(f"the field `{{{name}}}` of this template is missing or not supported")
            pieces += _pieces(value, conversion or "", spec or "")
    return _text(pieces)


@lowers((Static, "__mod__"))
def _percent(template: Term, values: Term) -> Term:
    text = _string(template)
    rest = list(items(values) if isinstance(values, Tuple) else (values,))
    fields = [match for match in _PERCENT.finditer(text) if match[2]]
    if len(fields) != len(rest) or "%" in _PERCENT.sub("", text) or any(m[1] and m[2] in "sr" for m in fields):
        raise CompileError("this `%` template is not supported, or does not match its values", "use an f-string")
    pieces: list[Piece] = []
    end = 0
    for match, value in zip(fields, rest, strict=True):
        pieces.append(text[end : match.start()].replace("%%", "%"))
        flags, code, end = match[1], match[2], match.end()
        if code in "sr":
            pieces += _pieces(value, code)
        elif isinstance(value, Scalar):
            whole = code in "di"
            pieces += _pieces(
                to_integer(value) if whole else astype(value, FLOAT), "", flags + ("d" if whole else code)
            )
        else:
            raise wrong(value, "a number")
    return _text([*pieces, text[end:].replace("%%", "%")])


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
