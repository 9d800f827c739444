"""Structured SSA: values, statements, regions and procedures.

Before type analysis a value is any Python object. After it, values are machine numbers and buffers: tuples, complex
numbers and array views have been taken apart. Passes build new statements and never change old ones, so procedures
can be shared between jobs.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

from kernelyard.tasks.model.diagnostics import Site
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, FLOAT32, FLOAT64, INT64, LIMITS, Type

if TYPE_CHECKING:
    from kernelyard.tasks.ir.operations import Operation

#: What the operators of `Value` emit. The `arith` dialect fills it in.
OPERATORS: dict[str, Callable[[Value, Value], Value]] = {}


def _operator(symbol: str, *, swapped: bool = False) -> Callable[[Value, Value | float], Value]:
    def apply(value: Value, other: Value | float) -> Value:
        if not isinstance(other, Value):
            other = constant(value.type, other)
        return OPERATORS[symbol](other, value) if swapped else OPERATORS[symbol](value, other)

    return apply


class Value:
    """One SSA value. Its operators emit machine arithmetic into the current builder; `==` is identity."""

    __slots__ = ("high", "low", "source", "span", "type")

    def __init__(self, type: Type, source: Statement | None = None) -> None:
        self.type = type
        self.source = source
        #: For an integer, an interval that is known to hold it.
        self.low, self.high = LIMITS.get(type, (0, 0))
        #: For a loop counter, the loop's start and stop.
        self.span: tuple[Value, Value] | None = None

    def operands_if(self, op: Operation) -> Sequence[Value] | None:
        """The operands of the statement that defines this value, if it is an `op`."""
        source = self.source
        return source.args if source is not None and source.op is op else None

    def base(self) -> Value:
        """The buffer that this one is a view of, or else itself."""
        buffer = self
        while (s := buffer.source) is not None and s.op.pure and (viewed := s.buffers(s.op.aliases)):
            buffer = viewed[0]
        return buffer

    def __bool__(self) -> bool:
        raise TypeError("an IR value has no truth at compile time")

    def __neg__(self) -> Value:
        return OPERATORS["neg"](self, self)

    def __invert__(self) -> Value:
        return self ^ (True if self.type is BOOLEAN else -1)

    __add__, __radd__ = _operator("+"), _operator("+", swapped=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", swapped=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", swapped=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", swapped=True)
    __and__, __or__, __xor__ = _operator("&"), _operator("|"), _operator("^")
    __lshift__, __rshift__ = _operator("<<"), _operator(">>")
    __lt__, __gt__ = _operator("<"), _operator("<", swapped=True)
    __le__, __ge__ = _operator("<="), _operator("<=", swapped=True)


class Constant(Value):
    """A value that needs no statement. Typed ones come from `constant`, which interns them."""

    __slots__ = ("value",)

    def __init__(self, type: Type, value: Any) -> None:
        super().__init__(type)
        self.value = value
        if type in LIMITS:
            self.low = self.high = value


_constants: dict[tuple[Type, object], Constant] = {}


def constant(type: Type, value: Any) -> Constant:
    """The constant of a machine type, wrapped or rounded to fit it."""
    key: object
    if type is INT64 and (known := _constants.get((type, value))) is not None:
        return known
    if type in LIMITS:
        low, high = LIMITS[type]
        key = value = (int(value) - low) % (high - low + 1) + low
    elif type is FLOAT64 or type is FLOAT32:
        value = float(value) if type is FLOAT64 else to_float32(value)
        key = struct.pack("d", value)  # Tells the zeros apart, and lets a NaN find itself.
    else:
        key = value = bool(value)
    found = _constants.get((type, key))
    if found is None:
        found = _constants[type, key] = Constant(type, value)
    return found


class Unused(Constant):
    """A zero that fills a place which nothing will read. Any other value of its type would do."""

    __slots__ = ()


@cache
def unused(type: Type) -> Value:
    return NULL if type is BUFFER else Unused(type, constant(type, 0).value)


def to_float32(value: float) -> float:
    try:
        return float(struct.unpack("f", struct.pack("f", value))[0])
    except OverflowError:
        return value * float("inf")


def integer(value: int) -> Constant:
    return constant(INT64, value)


ZERO: Value = integer(0)
ONE: Value = integer(1)
TRUE: Value = constant(BOOLEAN, True)
FALSE: Value = constant(BOOLEAN, False)
NULL: Value = constant(BUFFER, False)


class Statement:
    """An operation applied to values. `detail` is whatever else the operation needs, fixed at compile time."""

    __slots__ = ("args", "detail", "op", "regions", "results", "site")

    def __init__(
        self,
        op: Operation,
        args: Sequence[Value],
        detail: Any = None,
        regions: Sequence[Region] = (),
        site: Site | None = None,
        results: Sequence[Value] = (),
    ) -> None:
        self.op = op
        self.args = args
        self.detail = detail
        self.regions = regions
        self.site = site
        self.results = results

    @property
    def result(self) -> Value:
        return self.results[0]

    def __getitem__(self, name: str) -> Value:
        """An operand, by the name that its operation gives it."""
        return self.args[self.op.positions[name]]

    @property
    def rest(self) -> Sequence[Value]:
        """The variadic operands."""
        return self.args[self.op.fixed :]

    @property
    def carried(self) -> Sequence[Value]:
        """For a loop, the parameters of its region that are not counters or items."""
        params = self.regions[0].params
        return params[len(params) - len(self.results) :]

    def buffers(self, which: Sequence[slice]) -> list[Value]:
        """The buffers among some operands, such as `s.op.writes`."""
        return [arg for part in which for arg in self.args[part] if arg.type is BUFFER]

    @property
    def has_unknown_origin(self) -> bool:
        """Whether it returns a buffer, and its effects do not say where that comes from. It may then be any."""
        effects = self.op.effects
        explained = effects.aliases or effects.allocates or effects.fetches or self.op.pure
        return not explained and any(result.type is BUFFER for result in self.results)

    @property
    def reaches_kept(self) -> bool:
        """Whether it may get at buffers that other statements have kept, and so return them or write to them."""
        if not self.op.call or self.takes_buffer:
            return self.op.effects.fetches
        # A callee that is passed no buffer can get at them only by an operation that needs none.
        inside = (s for procedure in self.detail.reachable() for s in procedure.region.walk())
        return any(s.op.effects.fetches and not s.op.call and not s.takes_buffer for s in inside)

    @property
    def takes_buffer(self) -> bool:
        return any(arg.type is BUFFER for arg in self.args)

    def escaping(self) -> list[Value]:
        """The buffers among its operands that may be used after it, under another name."""
        return self.buffers([slice(None)] if self.has_unknown_origin else self.op.escapes)

    def site_under(self, call: Site | None) -> Site | None:
        """Its site, when its procedure was reached through this call."""
        return self.site.called_from(call) if self.site else call

    def with_regions(self, regions: Sequence[Region]) -> Statement:
        return Statement(self.op, self.args, self.detail, regions, self.site, self.results)


class Region:
    """Statements that run in order. The last is a terminator."""

    __slots__ = ("body", "params")

    def __init__(self, params: Sequence[Value] = (), body: list[Statement] | None = None) -> None:
        self.params = params
        self.body = [] if body is None else body

    def walk(self) -> list[Statement]:
        """Every statement inside, each before those that it holds."""
        found = []
        for statement in self.body:
            found.append(statement)
            if statement.regions:
                for region in statement.regions:
                    found += region.walk()
        return found

    def captured(self) -> list[Value]:
        """The values that are used inside and defined outside, other than constants."""
        inside, used = self.definitions(), (arg for s in self.walk() for arg in s.args)
        return list(dict.fromkeys(arg for arg in used if arg not in inside and not isinstance(arg, Constant)))

    def bases(self) -> dict[Value, Value]:
        """Each view that is defined inside, with the buffer that it is a view of."""
        found: dict[Value, Value] = {}
        for s in self.walk():
            if s.op.pure and s.op.aliases:
                (viewed,) = s.buffers(s.op.aliases)
                found[s.result] = found.get(viewed, viewed)
        return found

    def definitions(self) -> dict[Value, Statement | None]:
        """Each value that is defined inside, with its statement unless it is a parameter."""
        found: dict[Value, Statement | None] = dict.fromkeys(self.params)
        for statement in self.walk():
            for result in statement.results:
                found[result] = statement
            for region in statement.regions:
                found.update(dict.fromkeys(region.params))
        return found


@dataclass(frozen=True)
class Parameters:
    """How a call's arguments reach an untyped procedure's parameters, which follow the variables that it captures."""

    names: tuple[str, ...] = ()
    positional_only: int = 0
    positional: int = 0
    #: Whether the last name is a `*args`.
    variadic: bool = False
    #: For a nested function, the parameters whose defaults its closure holds.
    defaulted: tuple[str, ...] = ()


@dataclass(eq=False)
class Procedure:
    name: str
    region: Region = field(default_factory=Region)
    parameters: Parameters = Parameters()
    #: Empty before type analysis, where a procedure returns one object.
    results: tuple[Type, ...] = ()
    #: Whether it must guard the stack, being the way into a cycle of calls.
    recursive: bool = False

    def reachable(self) -> list[Procedure]:
        """This procedure, then every one that its statements name, directly or not."""
        found = {self: None}
        pending = [self]
        while pending:
            for statement in pending.pop().region.walk():
                if isinstance(statement.detail, Procedure) and statement.detail not in found:
                    found[statement.detail] = None
                    pending.append(statement.detail)
        return list(found)
