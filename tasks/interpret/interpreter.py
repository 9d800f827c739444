"""Running a procedure's statements: frames, control flow, and each operation's evaluator.

A procedure is translated once, when it is first called, into a closure for each statement. A frame is a list with a
slot for each value. So a call looks nothing up, and costs the same in every group.
"""

from __future__ import annotations

import enum
import itertools
import math
import struct
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NoReturn, TypeVar

from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.ir.core import Constant, Procedure, Region, Statement, Value
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.model.types import FLOAT32, FLOAT64, LIMITS, Type

F = TypeVar("F", bound=Callable[..., Any])


class Exit(enum.Enum):
    """How control leaves a region. The terminator has already put its operands where they are wanted."""

    YIELD = enum.auto()
    CONTINUE = enum.auto()
    BREAK = enum.auto()
    RETURN = enum.auto()


Frame = list[Any]
Step = Callable[[Frame], Exit | None]

_YIELD, _CONTINUE, _BREAK, _RETURN = Exit
_EXITS = {flow.YIELD: _YIELD, flow.CONTINUE: _CONTINUE, flow.BREAK: _BREAK}

#: For a statement without regions, what gives its function of the operands. This serves where its operation has no
#: evaluator, and where the evaluator declines to fold.
MEANINGS: dict[Operation, Callable[[Machine, Statement], Callable[..., Any]]] = {}
#: For any other statement, what makes its step.
STEPS: dict[Operation, Callable[[Translation, Statement], Step]] = {}


def _registrar(table: dict[Operation, Any]) -> Callable[..., Callable[[F], F]]:
    def registering(*operations: Operation) -> Callable[[F], F]:
        def register(function: F) -> F:
            table.update(dict.fromkeys(operations, function))
            return function

        return register

    return registering


meaning, stepping = _registrar(MEANINGS), _registrar(STEPS)


class Machine:
    """Runs procedures of one stage. `literal` gives the object or number that a constant stands for."""

    def __init__(self, literal: Callable[[Constant], Any]) -> None:
        self.literal = literal
        self._entries: dict[Procedure, Callable[..., Sequence[Any]]] = {}

    def entry(self, procedure: Procedure) -> Callable[..., Sequence[Any]]:
        """A function from the procedure's parameters to its results."""
        if procedure not in self._entries:
            self._entries[procedure] = Translation(self, procedure).entry
        return self._entries[procedure]


class Translation:
    def __init__(self, machine: Machine, procedure: Procedure) -> None:
        self.machine = machine
        self._slots = {param: slot for slot, param in enumerate(procedure.region.params)}
        count = len(self._slots)
        self._initial: Frame = [None] * count
        self._destinations: dict[Exit, Sequence[Value]] = {}
        body = self.region(procedure.region)
        rest = [*self._initial[count:], None]

        def entry(*arguments: Any) -> Sequence[Any]:
            frame: Frame = [*arguments, *rest]
            body(frame)
            return frame[-1]  # type: ignore[no-any-return]

        self.entry = entry

    def slot(self, value: Value) -> int:
        if value not in self._slots:
            self._slots[value] = len(self._initial)
            self._initial.append(self.machine.literal(value) if isinstance(value, Constant) else None)
        return self._slots[value]

    def reader(self, values: Sequence[Value]) -> Callable[[Frame], Sequence[Any]]:
        slots = [self.slot(value) for value in values]
        return (
            itemgetter(*slots) if len(slots) > 1 else itemgetter(slice(slots[0], slots[0] + 1) if slots else slice(0))
        )

    def writer(self, values: Sequence[Value]) -> Callable[[Frame, Sequence[Any]], None]:
        slots = [self.slot(value) for value in values]

        def write(frame: Frame, items: Sequence[Any]) -> None:
            for slot, item in zip(slots, items, strict=True):
                frame[slot] = item

        return write

    def region(self, region: Region, destinations: dict[Exit, Sequence[Value]] | None = None) -> Step:
        outer, self._destinations = self._destinations, self._destinations | (destinations or {})
        steps = [self._step(statement) for statement in region.body]
        self._destinations = outer

        def run(frame: Frame) -> Exit | None:
            for step in steps:
                if (exit := step(frame)) is not None:
                    return exit
            raise AssertionError("a region has no terminator")

        return run

    def function(self, region: Region) -> Callable[[Frame, Sequence[Any]], Sequence[Any]]:
        """A region that only yields, as a function of its parameters."""
        yielded = [Value(value.type) for value in region.body[-1].args]
        write, body, read = self.writer(region.params), self.region(region, {_YIELD: yielded}), self.reader(yielded)

        def call(frame: Frame, arguments: Sequence[Any]) -> Sequence[Any]:
            write(frame, arguments)
            body(frame)
            return read(frame)

        return call

    def _step(self, s: Statement) -> Step:
        if s.op in _EXITS:
            return self._leave(s, _EXITS[s.op])
        if s.op in STEPS:
            return STEPS[s.op](self, s)
        function = _function_of(self.machine, s)
        target = self.slot(s.result if s.results else Value(FLOAT64))
        slots, read = [self.slot(arg) for arg in s.args], self.reader(s.args)
        if len(slots) != 2:
            return lambda frame: frame.__setitem__(target, function(*read(frame)))
        x, y = slots

        def binary(frame: Frame) -> None:
            frame[target] = function(frame[x], frame[y])

        if s.op.evaluate is None or not s.op.pure or s.result.type is FLOAT32:
            return binary
        evaluate, kind, detail = s.op.evaluate, s.result.type, s.detail
        cls, (low, high) = type(fitter(kind)(0)), LIMITS.get(kind, (-math.inf, math.inf))

        def usual(frame: Frame) -> None:
            """Most statements are of this shape, and most results fit as they are."""
            result = evaluate(kind, detail, frame[x], frame[y])
            frame[target] = result if type(result) is cls and low <= result <= high else function(frame[x], frame[y])

        return usual

    def _leave(self, s: Statement, exit: Exit) -> Step:
        read, write = self.reader(s.args), self.writer(self._destinations[exit])

        def leave(frame: Frame) -> Exit:
            write(frame, read(frame))
            return exit

        return leave if s.args else lambda frame: exit


def _function_of(machine: Machine, s: Statement) -> Callable[..., Any]:
    def missing(*operands: Any) -> NoReturn:
        raise NotImplementedError(f"{s.op} cannot be evaluated for {operands}")

    otherwise = MEANINGS[s.op](machine, s) if s.op in MEANINGS else missing
    if s.op.evaluate is None:
        return otherwise
    if not s.results:
        return partial(s.op.evaluate, None, s.detail)
    evaluate, kind, detail, fit = s.op.evaluate, s.result.type, s.detail, fitter(s.result.type)

    def function(*numbers: Any) -> Any:
        result = evaluate(kind, detail, *numbers)
        return fit(otherwise(*numbers) if result is None else result)

    return function


def fitter(kind: Type) -> Callable[[Any], Any]:
    """What wraps or rounds a number to fit a machine type."""
    if kind not in LIMITS:
        return float if kind is FLOAT64 else _single if kind is FLOAT32 else bool
    low, high = LIMITS[kind]
    return lambda x: x if type(x) is int and low <= x <= high else (int(x) - low) % (high - low + 1) + low


def _single(x: float) -> float:
    try:
        return float(struct.unpack("f", struct.pack("f", x))[0])
    except OverflowError:
        return x * float("inf")


# Control flow


@stepping(flow.RETURN)
def _return(t: Translation, s: Statement) -> Step:
    read = t.reader(s.args)

    def step(frame: Frame) -> Exit:
        frame[-1] = read(frame)
        return _RETURN

    return step


@stepping(flow.IF)
def _if(t: Translation, s: Statement) -> Step:
    condition = t.slot(s.args[0])
    then, otherwise = (t.region(region, {_YIELD: s.results}) for region in s.regions)

    def step(frame: Frame) -> Exit | None:
        exit = then(frame) if frame[condition] else otherwise(frame)
        return None if exit is _YIELD else exit

    return step


#: What each loop runs over, from its leading operands.
_TRIPS: dict[Operation, Callable[..., Any]] = {flow.LOOP: itertools.count, flow.FOR: range, untyped.EACH: iter}


@stepping(*_TRIPS)
def _loop(t: Translation, s: Statement) -> Step:
    region, count = s.regions[0], len(s.results)
    carried, leading = region.params[len(region.params) - count :], s.args[: len(s.args) - count]
    item = t.slot(Value(FLOAT64) if s.op is flow.LOOP else region.params[0])
    bounds, initial, current = t.reader(leading), t.reader(s.args[len(leading) :]), t.reader(carried)
    begin, finish, trips = t.writer(carried), t.writer(s.results), _TRIPS[s.op]
    body = t.region(region, {_CONTINUE: carried, _BREAK: carried})

    def step(frame: Frame) -> Exit | None:
        begin(frame, initial(frame))
        for frame[item] in trips(*bounds(frame)):  # noqa: B020
            if (exit := body(frame)) is _BREAK:
                break
            if exit is not _CONTINUE:
                return exit
        finish(frame, current(frame))
        return None

    return step


@stepping(flow.CALL)
def _call(t: Translation, s: Statement) -> Step:
    read, write, entry, callee = t.reader(s.args), t.writer(s.results), t.machine.entry, s.detail
    return lambda frame: write(frame, entry(callee)(*read(frame)))


@stepping(flow.UNREACHABLE)
def _unreachable(t: Translation, s: Statement) -> Step:
    def step(frame: Frame) -> Exit:
        raise AssertionError("control reached `unreachable`")

    return step
