"""IR as text, and back. Only sites are lost on the way.

    Program((ArrayType(float64, 1, 'C'),), float64)

    procedure total_0(v0: buffer, v1: int64) -> float64 {
      v2: float64 = flow.for(0, v1, 0.0) { v3: int64, v4: float64 ->
        v5: float64 = array.load[Access(float64)](v0, v3)
        v6: float64 = arith.add(v4, v5)
        flow.continue(v6)
      }
      flow.return(v2)
    }

A detail stands in square brackets. An integer's interval follows its type, as in `int64[0, 9]`, where its statement
does not imply it. Untyped IR has `function` for `procedure`, and no types. A line that starts with `#` is a comment.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from kernelyard.tasks.ir.builder import counter
from kernelyard.tasks.ir.core import NULL, Constant, Parameters, Procedure, Region, Statement, Value, constant
from kernelyard.tasks.ir.literals import LiteralPrinter, read
from kernelyard.tasks.ir.operations import OPERATIONS, load_dialect
from kernelyard.tasks.ir.units import Program, Unit
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.model.types import BOOLEAN, FLOAT64, INT64, LIMITS, OBJECT, Type

#: The types of the constants that are written bare.
_BARE: dict[type, Type] = {bool: BOOLEAN, int: INT64, float: FLOAT64}

_HEADER = re.compile(r"(recursive )?(function|procedure) (\w+)(?:\[(.*)\])?\(([^()]*)\)(?: -> (.*))? \{")
_STATEMENT = re.compile(r"(?:([^=()'\"]*) = )?(\w+\.\w+)(.*\))( \{(?: ([^()'\"]*) ->)?)?")
_DECLARATION = re.compile(r"(\w+)(?:: (\w+)(?:\[(-?\d+), (-?\d+)\])?)?(?:, |$)")


class TextError(ValueError):
    """The text is not IR."""


def _implied(s: Statement) -> tuple[int, int]:
    """The interval that the builder would give a statement's only result."""
    least, greatest = LIMITS.get(s.result.type, (0, 0))
    if s.op.bounds is None or s.result.type not in LIMITS:
        return least, greatest
    low, high = s.op.bounds(s.detail, *s.args)
    return max(low, least), min(high, greatest)


def _counters(s: Statement) -> list[Value]:
    return [counter(*span) for span in s.op.counters(s.args)] if s.op.counters else []


def show(ir: Unit | Program, comment: Callable[[Statement], str | None] | None = None, *, data: bool = True) -> str:
    """`comment` gives what to say above a statement. Without `data`, long bytes are left out and it will not parse."""
    labels = {p: re.sub(r"\W", "", p.name) + f"_{number}" for number, p in enumerate(ir.entry.reachable())}
    spell = LiteralPrinter(labels)
    lines = [f"{type(ir).__name__}({', '.join(spell.fields(ir, skip=1))})"]
    with deep_recursion():
        for procedure, label in labels.items():
            lines += ["", *_Printer(spell, isinstance(ir, Program), comment).procedure(procedure, label)]
    lines += [""] * bool(spell.blobs)
    lines += [f"{name} = {blob.hex()}" if data else f"# {name}: {len(blob):,}" for blob, name in spell.blobs.items()]
    return "\n".join(lines) + "\n"


class _Printer:
    def __init__(self, spell: LiteralPrinter, typed: bool, comment: Callable[[Statement], str | None] | None) -> None:
        self._spell, self._typed, self._comment = spell, typed, comment
        self._names: dict[Value, str] = {}
        self._count = 0

    def procedure(self, procedure: Procedure, label: str) -> Iterator[str]:
        kind = "recursive " * procedure.recursive + ("procedure" if self._typed else "function")
        parameters = "" if procedure.parameters == Parameters() else f"[{self._spell(procedure.parameters)}]"
        results = f" -> {', '.join(map(self._spell, procedure.results))}" if procedure.results else ""
        yield f"{kind} {label}{parameters}({self._declare(procedure.region.params)}){results} {{"
        yield from self._body(procedure.region, "  ")
        yield "}"

    def _declare(self, values: Sequence[Value], implied: Sequence[tuple[int, int]] = ()) -> str:
        declared = []
        for position, value in enumerate(values):
            name = self._names[value] = f"v{self._count}"
            self._count += 1
            expected = implied[position] if position < len(implied) else LIMITS.get(value.type, (0, 0))
            interval = "" if (value.low, value.high) == expected else f"[{value.low}, {value.high}]"
            declared.append(f"{name}: {self._spell(value.type)}{interval}" if self._typed else name)
        return ", ".join(declared)

    def _operand(self, value: Value) -> str:
        if not isinstance(value, Constant):
            return self._names.get(value, "undefined")
        number = self._spell(value.value)
        if value.type is OBJECT or value.type is _BARE[type(value.value)]:
            return number
        return "null" if value is NULL else f"{self._spell(value.type)}({number})"

    def _body(self, region: Region, indent: str) -> Iterator[str]:
        for s in region.body:
            if self._comment and (said := self._comment(s)):
                yield f"{indent}# {said}"
            detail = "" if s.detail is None else f"[{self._spell(s.detail)}]"
            line = f"{s.op}{detail}({', '.join(map(self._operand, s.args))})"
            if s.results:
                line = f"{self._declare(s.results, [_implied(s)])} = {line}"
            for inner in s.regions:
                params = self._declare(inner.params, [(value.low, value.high) for value in _counters(s)])
                yield f"{indent}{line} {{{f' {params} ->' if params else ''}"
                yield from self._body(inner, indent + "  ")
                line = "}"
            yield indent + line


def parse_text(text: str) -> Unit | Program:
    """Raises TextError. What parses may still be ill-formed: see `verify`."""
    parser = _Parser(text)
    try:
        with deep_recursion():
            return parser.parse()
    except (ValueError, SyntaxError, TypeError, ImportError, AttributeError) as error:
        raise TextError(f"line {parser.number}: {error.args[0]}") from error


class _Parser:
    def __init__(self, text: str) -> None:
        numbered = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1)]
        self._lines = [(number, line) for number, line in reversed(numbered) if line and line[0] != "#"]
        self.number = 1
        self._names: dict[str, Any] = {}
        self._values: dict[str, Value] = {}
        self._typed = False

    def parse(self) -> Unit | Program:
        while self._lines and (blob := re.fullmatch(r"(bytes\d+) = ((?:[0-9a-f]{2})*)", self._lines[0][1])):
            self._names[blob[1]] = bytes.fromhex(blob[2])
            del self._lines[0]
        headers = [header for _, line in self._lines[::-1] if (header := _HEADER.fullmatch(line))]
        for header in headers:
            name = re.sub(r"_\d+$", "", header[3])
            self._names[header[3]] = Procedure("<lambda>" if name == "lambda" else name, recursive=bool(header[1]))
        match self._expression(self._next()):
            case ast.Call(ast.Name("Unit" | "Program" as kind), args, keywords) if headers:
                rest = [read(arg, self._names) for arg in args]
                named = {str(keyword.arg): read(keyword.value, self._names) for keyword in keywords}
            case _:
                raise ValueError("IR text is `Unit(...)` or `Program(...)`, and then at least one procedure")
        while self._lines:
            self._procedure(self._next())
        return (Unit if kind == "Unit" else Program)(self._names[headers[0][3]], *rest, **named)

    def _next(self) -> str:
        if not self._lines:
            raise ValueError("the text ends too soon")
        self.number, line = self._lines.pop()
        return line

    def _expression(self, text: str) -> ast.expr:
        return ast.parse(text, mode="eval").body

    def _read(self, text: str) -> Any:
        return read(self._expression(text), self._names)

    def _procedure(self, line: str) -> None:
        if not (header := _HEADER.fullmatch(line)):
            raise ValueError("expected a procedure")
        procedure = self._names[header[3]]
        self._values, self._typed = {}, header[2] == "procedure"
        procedure.parameters = self._read(header[4]) if header[4] else Parameters()
        procedure.results = self._read(f"{header[6]},") if header[6] else ()
        procedure.region = Region(self._declare(header[5]))
        if self._body(procedure.region) != "}":
            raise ValueError("a procedure has one region")

    def _declare(self, text: str | None, s: Statement | None = None, counters: Sequence[Value] = ()) -> list[Value]:
        found = list(_DECLARATION.finditer(text or ""))
        if "".join(match[0] for match in found) != (text or ""):
            raise ValueError(f"`{text}` does not declare values")
        values = [Value(self._read(match[2]) if match[2] else OBJECT, s) for match in found]
        for value, model in zip(values, counters, strict=False):
            value.low, value.high, value.span = model.low, model.high, model.span
        if s is not None and values:
            s.results = values
            s.result.low, s.result.high = _implied(s)
        for value, match in zip(values, found, strict=True):
            if self._values.setdefault(match[1], value) is not value:
                raise ValueError(f"`{match[1]}` is defined twice")
            if match[3]:
                value.low, value.high = int(match[3]), int(match[4])
        return values

    def _operand(self, node: ast.expr) -> Value:
        match node:
            case ast.Name(name) if name in self._values:
                return self._values[name]
            case ast.Name("null"):
                return NULL
            case ast.Call(kind, [number]) if self._typed:
                return constant(read(kind, self._names), read(number, self._names))
        value = read(node, self._names)
        if self._typed and type(value) not in _BARE:
            raise ValueError(f"{value!r} is not a machine number")
        return constant(_BARE[type(value)], value) if self._typed else Constant(OBJECT, value)

    def _body(self, region: Region) -> str:
        """Fill a region, and return the line that closes it."""
        while not (line := self._next()).startswith("}"):
            region.body.append(self._statement(line))
        return line

    def _statement(self, line: str) -> Statement:
        parts = _STATEMENT.fullmatch(line)
        call = self._expression(f"_{parts[3]}") if parts else None
        if parts is None or not isinstance(call, ast.Call):
            raise ValueError(f"`{line}` is not a statement")
        if parts[2] not in OPERATIONS:
            load_dialect(parts[2].partition(".")[0])
        if parts[2] not in OPERATIONS:
            raise ValueError(f"there is no operation `{parts[2]}`")
        detail = read(call.func.slice, self._names) if isinstance(call.func, ast.Subscript) else None
        regions: list[Region] = []
        s = Statement(OPERATIONS[parts[2]], [self._operand(arg) for arg in call.args], detail, regions)
        self._declare(parts[1], s)
        opening = parts[4]
        while opening:
            if not (params := re.fullmatch(r" \{(?: (.*) ->)?", opening)):
                raise ValueError("expected `}`, or `} {` and another region")
            regions.append(Region(self._declare(params[1], None, _counters(s))))
            opening = self._body(regions[-1])[1:]
        return s
