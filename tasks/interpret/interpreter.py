"""Running a procedure's statements: frames, control flow, and each operation's evaluator.

A procedure is translated once, when it is first called, into a closure for each statement. A frame is a list with a
slot for each value. So a call looks nothing up, and costs the same in every group.
"""

from __future__ import annotations

import enum
import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NoReturn, TypeVar

import numpy as np

from kernelyard.tasks.dialects import catching, flow, references, untyped
from kernelyard.tasks.dialects.memory import MemoryFault
from kernelyard.tasks.ir.core import TRUE, Constant, Procedure, Region, Statement, Value, constant, to_float32
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.model.types import BOOLEAN, FLOAT32, FLOAT64, LIMITS, ScalarType, Type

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

#: What makes the step of an operation that works on the interpreter's own state, as jumps and calls do. Every other
#: operation has an evaluator.
STEPS: dict[Operation, Callable[[Translation, Statement], Step]] = {}


def stepping(*operations: Operation) -> Callable[[F], F]:
    def register(function: F) -> F:
        STEPS.update(dict.fromkeys(operations, function))
        return function

    return register


class Interpreter:
    """Runs procedures of one stage. `literal` gives the object or number that a constant stands for."""

    def __init__(self, literal: Callable[[Constant], Any], *, explicit: bool = False) -> None:
        self.literal = literal
        #: As `Program.explicit`.
        self.explicit = explicit
        self._entries: dict[Procedure, Callable[..., Sequence[Any]]] = {}

    def entry(self, procedure: Procedure) -> Callable[..., Sequence[Any]]:
        """A function from the procedure's parameters to its results."""
        if procedure not in self._entries:
            self._entries[procedure] = Translation(self, procedure).entry
        return self._entries[procedure]


class Translation:
    def __init__(self, interpreter: Interpreter, procedure: Procedure) -> None:
        self.interpreter = interpreter
        self._slots = {param: slot for slot, param in enumerate(procedure.region.params)}
        count = len(self._slots)
        self._initial: Frame = [None] * count
        self._destinations: dict[Exit, Sequence[Value]] = {}
        #: The slots of the values that may be held, each with the slot that says whether it is.
        self.holds: dict[int, int] = {}
        body = self.region(procedure.region)
        rest, holds = [*self._initial[count:], None], self.holds
        catches = any(s.op is catching.CATCH for s in procedure.region.body)

        def entry(*arguments: Any) -> Sequence[Any]:
            frame: Frame = [*arguments, *rest]
            try:
                body(frame)
            except Exception as error:
                for buffer, held in holds.items():
                    if frame[held]:
                        frame[buffer].release()
                if not catches or isinstance(error, MemoryFault):
                    raise
                catching.last_failure.set(error)
                return [interpreter.literal(constant(kind, 0)) for kind in procedure.results]
            return frame[-1]  # type: ignore[no-any-return]

        self.entry = entry

    def slot(self, value: Value) -> int:
        if value not in self._slots:
            self._slots[value] = len(self._initial)
            self._initial.append(self.interpreter.literal(value) if isinstance(value, Constant) else None)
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
        return _branch(self, s) if s.op.branch else self._evaluating(s)

    def results(self, s: Statement) -> Sequence[Value]:
        """Without the status of a statement that may fail, for which Python's own exception stands."""
        return s.results[:-1] if self.interpreter.explicit and s.op.has_status else s.results

    def _evaluating(self, s: Statement) -> Step:
        if s.op.evaluate is None:
            return _raising(NotImplementedError(f"{s.op} has no evaluator"))
        results, read = self.results(s), self.reader(s.args)
        kind = results[0].type if len(results) == 1 and (s.regions or s.op.infer(s.detail, *s.args)) else None
        evaluate = partial(s.op.evaluate, kind, s.detail)
        singles = [position for position, arg in enumerate(s.args) if arg.type is FLOAT32]
        if singles and isinstance(s.detail, flow.Failure):  # A message shows a float32 with fewer digits.
            read = _as_float32(read, singles)
        if s.regions:
            region, target = self.function(s.regions[0]), self.slot(results[0] if results else Value(FLOAT64))
            return lambda frame: frame.__setitem__(
                target, evaluate(lambda *params: region(frame, params), *read(frame))
            )
        if kind is None:
            write = self.writer(results)
            return lambda frame: write(frame, evaluate(*read(frame)) or ())

        target, slots = self.slot(results[0]), [self.slot(arg) for arg in s.args]
        if not isinstance(kind, ScalarType):
            return lambda frame: frame.__setitem__(target, evaluate(*read(frame)))
        fit = _fitter(kind)
        if len(slots) != 2 or kind is FLOAT32:
            return lambda frame: frame.__setitem__(target, fit(evaluate(*read(frame))))
        (x, y), cls, (low, high) = slots, type(fit(0)), LIMITS.get(kind, (-math.inf, math.inf))

        def binary(frame: Frame) -> None:
            """Most statements are of this shape, and most results fit as they are."""
            result = evaluate(frame[x], frame[y])
            frame[target] = result if type(result) is cls and low <= result <= high else fit(result)

        return binary

    def _leave(self, s: Statement, exit: Exit) -> Step:
        read, write = self.reader(s.args), self.writer(self._destinations[exit])

        def leave(frame: Frame) -> Exit:
            write(frame, read(frame))
            return exit

        return leave if s.args else lambda frame: exit


def _raising(error: Exception) -> Step:
    def step(frame: Frame) -> NoReturn:
        raise error

    return step


def _as_float32(read: Callable[[Frame], Sequence[Any]], positions: Sequence[int]) -> Callable[[Frame], Sequence[Any]]:
    return lambda frame: [np.float32(x) if k in positions else x for k, x in enumerate(read(frame))]


def _fitter(kind: Type) -> Callable[[Any], Any]:
    """What wraps or rounds a number to fit a machine type."""
    if kind not in LIMITS:
        return float if kind is FLOAT64 else to_float32 if kind is FLOAT32 else bool
    low, high = LIMITS[kind]
    return lambda x: x if type(x) is int and low <= x <= high else (int(x) - low) % (high - low + 1) + low


# Control flow


@stepping(flow.RETURN)
def _return(t: Translation, s: Statement) -> Step:
    read = t.reader(s.args)

    def step(frame: Frame) -> Exit:
        frame[-1] = read(frame)
        return _RETURN

    return step


def _branch(t: Translation, s: Statement) -> Step:
    regions = [t.region(region, {_YIELD: s.results}) for region in s.regions]
    then, otherwise, condition = regions[0], regions[-1], t.slot(s["condition"] if s.args else TRUE)

    def step(frame: Frame) -> Exit | None:
        exit = then(frame) if frame[condition] else otherwise(frame)
        return None if exit is _YIELD else exit

    return step


@stepping(untyped.ATTEMPT)
def _attempt(t: Translation, s: Statement) -> Step:
    body, write = _branch(t, s), t.writer(s.results)

    def step(frame: Frame) -> Exit | None:
        try:
            return body(frame)
        except Exception as error:
            catching.last_failure.set(error)
            write(frame, [untyped.Unbound.UNBOUND] * len(s.results))
            return None

    return step


#: What each loop runs over, from its leading operands.
_ITERATORS: dict[Operation, Callable[..., Any]] = {flow.LOOP: itertools.count, flow.FOR: range, untyped.EACH: iter}


@stepping(*_ITERATORS)
def _loop(t: Translation, s: Statement) -> Step:
    region, carried, leading = s.regions[0], s.carried, s.args[: s.op.fixed]
    item = t.slot(Value(FLOAT64) if s.op is flow.LOOP else region.params[0])
    bounds, initial, current = t.reader(leading), t.reader(s.rest), t.reader(carried)
    begin, finish, iterate = t.writer(carried), t.writer(s.results), _ITERATORS[s.op]
    body = t.region(region, {_CONTINUE: carried, _BREAK: carried})

    def step(frame: Frame) -> Exit | None:
        begin(frame, initial(frame))
        for frame[item] in iterate(*bounds(frame)):  # noqa: B020
            if (exit := body(frame)) is _BREAK:
                break
            if exit is not _CONTINUE:
                return exit
        finish(frame, current(frame))
        return None

    return step


@stepping(flow.CALL)
def _call(t: Translation, s: Statement) -> Step:
    read, write, entry, callee = t.reader(s.args), t.writer(t.results(s)), t.interpreter.entry, s.detail
    return lambda frame: write(frame, entry(callee)(*read(frame)))


@stepping(flow.UNREACHABLE)
def _unreachable(t: Translation, s: Statement) -> Step:
    return _raising(AssertionError("control reached `unreachable`"))


@stepping(flow.PROPAGATE)
def _propagate(t: Translation, s: Statement) -> Step:
    return lambda frame: None


# References


@stepping(references.HOLD, references.MOVE, references.RELEASE)
def _hold_or_give_up(t: Translation, s: Statement) -> Step:
    buffer = t.slot(s["buffer"])
    held = t.holds.setdefault(buffer, t.slot(Value(BOOLEAN)))
    holding, releasing = s.op is references.HOLD, s.op is references.RELEASE

    def step(frame: Frame) -> None:
        frame[held] = holding
        if releasing:
            frame[buffer].release()

    return step
