"""Recognising the values that a loop carries as reductions, whose chunks can be computed apart and then merged.

    for 0, n, s0, m0 { i, s, m:
        x = load a, i                               s is a sum, and m a maximum
        continue (add s, x), (select (lt m, x), x, m) }

The running value may pass through branches and inner loops, but nothing other than its next value may depend on it.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kernelyard.tasks.dialects import arith, flow
from kernelyard.tasks.dialects.libm import INTRINSIC, is_nan
from kernelyard.tasks.ir.core import FALSE, TRUE, Constant, Region, Statement, Value, constant
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.lowerings.python.numbers import exact
from kernelyard.tasks.model.types import BOOLEAN, BUFFER
from kernelyard.tasks.optimize.equivalence import Equivalence

#: A running value and an item: the item is greater, is less, is NaN, or follows a NaN.
_CASES = ((0.0, 1.0), (1.0, 0.0), (0.0, math.nan), (math.nan, 0.0))
_COMPARISONS: dict[Operation, Callable[[float, float], bool]] = {
    arith.LESS: operator.lt,
    arith.LESS_EQUAL: operator.le,
    arith.EQUAL: operator.eq,
}
_LOGIC: dict[Operation, Callable[[bool, bool], bool]] = {
    arith.AND: operator.and_,
    arith.OR: operator.or_,
    arith.XOR: operator.xor,
}


@dataclass(frozen=True)
class Total:
    """A sum, a product or an exclusive or. Each chunk starts from the identity."""

    op: Operation

    def seed(self, initial: Value) -> Value:
        return constant(initial.type, 1 if self.op is arith.MUL else -0.0)

    def merge(self, initial: Value, total: Value, part: Value) -> Value:
        return self.op(total, part)


@dataclass(frozen=True)
class CheckedTotal(Total):
    """Of Python ints, which raise when they overflow."""

    def merge(self, initial: Value, total: Value, part: Value) -> Value:
        return exact("mul" if self.op is arith.MUL else "add", total, part)


class _StartsFromInitial:
    """Taking a value in twice changes nothing, so each chunk can start from the loop's initial value."""

    def seed(self, initial: Value) -> Value:
        return initial


@dataclass(frozen=True)
class Idempotent(_StartsFromInitial):
    op: Operation
    detail: str | None = None

    def merge(self, initial: Value, total: Value, part: Value) -> Value:
        return self.op(total, part, detail=self.detail)


@dataclass(frozen=True)
class Flag(_StartsFromInitial):
    """An integer that some iterations set to one constant, or a value that none changes."""

    value: Value

    def merge(self, initial: Value, total: Value, part: Value) -> Value:
        return arith.select(arith.equals(part, initial), total, part)


@dataclass(frozen=True)
class Extreme(_StartsFromInitial):
    """A choice by comparison: whether the item replaces the running value, in each of `_CASES`."""

    greater: bool
    less: bool
    nan: bool
    after_nan: bool

    def merge(self, initial: Value, total: Value, part: Value) -> Value:
        taken = total < part if self.greater else part < total
        if arith.is_float(part.type):
            taken |= is_nan(part) if self.nan else FALSE
            taken |= is_nan(total) if self.after_nan else FALSE
        return arith.select(taken, part, total)


Reduction = Total | Idempotent | Flag | Extreme


class _Test(NamedTuple):
    """A condition on a running value and one item, by its truth in each of `_CASES`."""

    running: Value
    item: Value | None
    truths: tuple[bool, ...]
    #: Whether some other condition may make it false.
    guarded: bool = False


class _NotAReduction(Exception):
    pass


def recognize(loop: Statement) -> list[Reduction] | None:
    """One for each carried value, or None unless all are reductions."""
    body = loop.regions[0]
    # Only our own sums are known to do nothing with their rounding errors but add them back.
    ignored = set() if flow.hints_of(loop).parallel else {v for s in body.walk() for v in _rounding_error(s)}
    try:
        return [_Chain(body, position, ignored).reduction() for position in range(len(loop.results))]
    except _NotAReduction:
        return None


def _rounding_error(s: Statement) -> Sequence[Value]:
    """If this ends Knuth's two-sum, its differences. In a chunk they give what that chunk's own sum rounds away."""
    if s.op is not arith.ADD:
        return ()
    left, right = (arg.operands_if(arith.SUB) for arg in s.args)
    if not left or not right:
        return ()
    (total, kept), (part, added) = left, right
    new = (added.operands_if(arith.SUB) or (part,))[0]
    expected = (new, arith.ADD, [total, part]), (added, arith.SUB, [new, total]), (kept, arith.SUB, [new, added])
    matches = all(list(value.operands_if(op) or ()) == operands for value, op, operands in expected)
    return (added, kept, s["x"]) if matches else ()


class _Chain:
    """Follows one carried value through the loop's body."""

    def __init__(self, body: Region, position: int, ignored: set[Value]) -> None:
        self.body, self.position, self.ignored = body, position, ignored
        self.equivalence = Equivalence(body)
        self.running = {body.params[1 + position]}
        self.tests: dict[Value, _Test] = {}
        #: Conditions that a Python int has not overflowed, which only a check may use.
        self.overflows: set[Value] = set()
        self.steps: set[Reduction] = set()

    def reduction(self) -> Reduction:
        param = self.body.params[1 + self.position]
        if param.type is BUFFER:
            raise _NotAReduction
        exits: list[Sequence[Value]] = []
        self.visit(self.body, exits)
        # A loop of no trips hands its initial value over too.
        if self.joined([self.body.params[1:], *exits]) != {self.position} or len(self.steps) > 1:
            raise _NotAReduction
        step = next(iter(self.steps), Flag(param))
        return CheckedTotal(step.op) if self.overflows and isinstance(step, Total) else step

    def visit(self, region: Region, exits: list[Sequence[Value]]) -> Sequence[Value] | None:
        """Add what each `continue` and `break` hands over to `exits`, and return what the region yields."""
        for s in region.body:
            if s.op is flow.YIELD:
                return s.args
            if s.op is flow.CONTINUE or s.op is flow.BREAK:
                exits.append(s.args)
            elif s.op is flow.IF or (s.op.branch and not s.args):
                self.branches(s, exits)
            elif s.op.loop:
                self.loop(s)
            elif s.regions or (any(map(self.depends, s.args)) and self.ignored.isdisjoint(s.results)):
                self.step(s)
        return None

    def depends(self, value: Value) -> bool:
        return value in self.running or value in self.tests or value in self.overflows

    def joined(self, rows: Sequence[Sequence[Value]]) -> set[int]:
        """The places at which paths that meet hand over the running value."""
        places = set()
        for place, column in enumerate(zip(*rows, strict=True)):
            if any(map(self.depends, column)):
                for value in column:
                    if value not in self.running:
                        self.overwrite(value)
                places.add(place)
        return places

    def overwrite(self, value: Value) -> None:
        if not isinstance(value, Constant) or arith.is_float(value.type):
            raise _NotAReduction
        self.steps.add(Idempotent(arith.OR if value.value else arith.AND) if value.type is BOOLEAN else Flag(value))

    def loop(self, s: Statement) -> None:
        initial, params, body = s.rest, s.carried, s.regions[0]
        if any(map(self.depends, s.args[: s.op.fixed])):
            raise _NotAReduction
        self.running.update(params[place] for place in self.joined([initial]))
        exits: list[Sequence[Value]] = []
        self.visit(body, exits)
        # A loop that is there only to be broken out of never uses its initial values.
        places = self.joined([initial, *exits] if flow.repeats(s) else exits)
        if flow.repeats(s) and any(params[place] not in self.running for place in places):
            raise _NotAReduction
        self.running.update(s.results[place] for place in places)

    def branches(self, s: Statement, exits: list[Sequence[Value]]) -> None:
        count = len(exits)
        rows = [row for region in s.regions if (row := self.visit(region, exits)) is not None]
        if s.args and self.depends(s["condition"]):
            if len(exits) > count or len(rows) != 2 or len(s.results) != 1 or not all(map(_only_computes, s.regions)):
                raise _NotAReduction
            self.choose(s.result, s["condition"], rows[0][0], rows[1][0])
        elif s.args and len(rows) == 2 and len(s.results) == 1:
            self.choose(s.result, s["condition"], rows[0][0], rows[1][0])
        else:
            self.running.update(s.results[place] for place in self.joined(rows))

    def choose(self, result: Value, condition: Value, then: Value, otherwise: Value) -> None:
        if condition in self.tests:
            self.compare_and_choose(self.tests[condition], then, otherwise)
        elif condition in self.running and then in (condition, TRUE) and not self.depends(otherwise):
            self.steps.add(Idempotent(arith.OR))
        elif condition in self.running and otherwise in (condition, FALSE) and not self.depends(then):
            self.steps.add(Idempotent(arith.AND))
        elif self.depends(condition):
            raise _NotAReduction
        elif then in self.tests and otherwise in (condition, FALSE):
            self.tests[result] = self.tests[then]._replace(guarded=True)
            return
        elif otherwise in self.running and then is condition:
            self.steps.add(Idempotent(arith.OR))
        elif then in self.running and otherwise is condition:
            self.steps.add(Idempotent(arith.AND))
        elif not self.joined([(then,), (otherwise,)]):
            return
        self.running.add(result)

    def compare_and_choose(self, test: _Test, then: Value, otherwise: Value) -> None:
        keeps = then is test.running
        item = otherwise if keeps else then
        extreme = Extreme(*(truth != keeps for truth in test.truths))
        if test.running not in (then, otherwise) or (keeps and test.guarded) or extreme.greater == extreme.less:
            raise _NotAReduction
        if test.item is None or self.depends(item) or not self.equivalence.equal(item, test.item):
            raise _NotAReduction
        integers = Idempotent(arith.MAX if extreme.greater else arith.MIN)
        self.steps.add(extreme if arith.is_float(item.type) else integers)

    def step(self, s: Statement) -> None:
        op, running = s.op, [arg in self.running for arg in s.args]
        if op is flow.CHECK and s["condition"] in self.overflows and not any(map(self.depends, s.rest)):
            return
        if op is arith.SELECT:
            self.choose(s.result, *s.args)
        elif op is arith.OVERFLOWS or (op is arith.XOR and s["x"] in self.overflows and s["y"] is TRUE):
            self.overflows.add(s.result)
        elif op in _COMPARISONS or (op in _LOGIC and not any(running)) or op is arith.CONVERT:
            self.tests[s.result] = self.test(s)
        elif sum(running) != 1 or sum(map(self.depends, s.args)) != 1:
            raise _NotAReduction
        else:
            self.steps.add(_arithmetic(s, running[0]))
            self.running.add(s.result)

    def test(self, s: Statement) -> _Test:
        x, y = s["x"], s["x" if s.op is arith.CONVERT else "y"]
        if s.op is arith.CONVERT or (s.op is arith.EQUAL and x in self.tests and y is constant(y.type, 1)):
            if x not in self.tests:  # A truth is converted to pick by it, as `max` does.
                raise _NotAReduction
            return self.tests[x]
        if s.op in _COMPARISONS:
            running, item = (x, y) if x in self.running else (y, x)
            if running not in self.running or (item is not running and self.depends(item)):
                raise _NotAReduction
            truths = tuple(_COMPARISONS[s.op](case[x is not running], case[y is not running]) for case in _CASES)
            return _Test(running, None if item is running else item, truths)

        test, other = (self.tests.get(x), y) if x in self.tests else (self.tests.get(y), x)
        if test is None or other in self.overflows or s.result.type is not BOOLEAN:
            raise _NotAReduction
        second = self.tests.get(other) or self.about_item(other, test)
        if second is None and s.op is arith.AND:
            return test._replace(guarded=True)
        if second is None or test.guarded or second.guarded or second.running is not test.running:
            raise _NotAReduction
        items = {item for item in (test.item, second.item) if item is not None}
        if len(items) > 1:
            raise _NotAReduction
        return _Test(test.running, next(iter(items), None), tuple(map(_LOGIC[s.op], test.truths, second.truths)))

    def about_item(self, condition: Value, test: _Test) -> _Test | None:
        """A condition that does not depend on the running value, if it is constant or asks if the item is NaN."""
        if condition is TRUE:
            return test._replace(truths=(True,) * len(_CASES))
        negated = condition.operands_if(arith.XOR)
        compared = negated[0].operands_if(arith.EQUAL) if negated and negated[1] is TRUE else None
        if compared and compared[0] is test.item and compared[1] is test.item:
            return test._replace(truths=tuple(math.isnan(item) for _, item in _CASES))
        return None


def _arithmetic(s: Statement, first: bool) -> Reduction:
    """The reduction that a statement is a step of. `first` says whether its first operand is the running value."""
    if s.op is arith.ADD or (s.op is arith.SUB and first):
        return Total(arith.ADD)
    if s.op is arith.MUL or s.op is arith.XOR:
        return Total(s.op)
    if s.op in (arith.AND, arith.OR, arith.MIN, arith.MAX):
        return Idempotent(s.op)
    if s.op is INTRINSIC and s.detail in ("maximum", "minimum", "maxnum", "minnum"):
        return Idempotent(s.op, s.detail)
    raise _NotAReduction


def _only_computes(region: Region) -> bool:
    return all(s.op.removable or s.op.branch or s.op in (flow.CHECK, flow.YIELD) for s in region.walk())
