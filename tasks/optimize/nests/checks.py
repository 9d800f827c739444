"""Test before a whole nest what would otherwise be checked inside it.

    for 0, n { i:                               if n <= len(out) and m <= len(x) and writable(out):
        for 0, m { j:                               for 0, n { i: for 0, m { j: ... } store out, i }
            check inside(j, len(x))   becomes   else:
            ... }                                   the nest as it was, compiled small
        check inside(i, len(out))
        store out, i }

A test that fails for a correct program would leave it in the slow copy for good. So a check stays where something that
is not understood may keep its index in range, and an index that may be negative keeps its `wrap`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import AND, LESS, LESS_EQUAL, OR, OVERFLOWS, XOR
from kernelyard.tasks.dialects.array import INSIDE, LOAD, STORE, WRAP
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import FALSE, TRUE, Region, Statement, Value
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.types import BUFFER, INT64
from kernelyard.tasks.optimize.nests.bounds import Bounds, every
from kernelyard.tasks.optimize.nests.polynomials import Polynomial
from kernelyard.tasks.rewrite.clone import Cloner, made_cold, rebuilt, replace_statements

_MAX_STATEMENTS = 800
_SIMPLE = LOAD, STORE, flow.CHECK, flow.IF, flow.FOR, flow.LOOP, flow.CALL


def version_nests(region: Region) -> Region:
    return replace_statements(region, _version)


def version_plain_nests(region: Region) -> Region:
    """Those without a `prange`, which should reach the threads as one copy."""

    def replacement(s: Statement) -> Sequence[Statement] | None:
        if flow.hints_of(s).parallel:
            return [s]
        return None if any(flow.hints_of(k).parallel for r in s.regions for k in r.walk()) else _version(s)

    return replace_statements(region, replacement)


def _version(loop: Statement) -> Sequence[Statement] | None:
    if flow.hints_of(loop).cold:
        return [loop]
    if loop.op is not flow.FOR or not flow.hints_of(loop).authored:
        return None
    statements = loop.regions[0].walk()
    if (
        len(statements) > _MAX_STATEMENTS
        or not any(map(flow.repeats, statements))
        or not all(s.op.pure or s.op.terminator or s.op in _SIMPLE for s in statements)
        or any(flow.repeats(s) and not flow.hints_of(s).authored for s in statements)
        or any(result.type is BUFFER for result in loop.results)
    ):
        return None
    survey = _Survey(loop)

    def build() -> None:
        current().site = loop.site
        survey.visit(loop.regions[0], _Place(suspects=survey.left_early(loop)))
        if survey.settled:
            metrics.add("nests_versioned")
            _emit_copies(loop, reduce(AND, dict.fromkeys(survey.conditions), TRUE), survey.settled)

    replaced = rebuilt(build)
    return replaced if survey.settled else None


def _emit_copies(loop: Statement, safe: Value, settled: set[Statement]) -> None:
    def unchecked(cloner: Cloner, s: Statement, args: Sequence[Value]) -> Sequence[Value]:
        return args[:1] if s in settled else cloner.copy(s, args)

    def cold() -> Sequence[Value]:
        made = made_cold(loop)
        return current().append(made.op, made.args, [r.type for r in made.results], made.detail, made.regions)

    fast = Cloner({flow.CHECK: unchecked, WRAP: unchecked})
    flow.choose(safe, lambda: fast.copy(loop, loop.args), cold, flow.USUALLY)
    current().body[-1].results = loop.results


class _Place(NamedTuple):
    """What is known where a statement stands."""

    #: These are not negative.
    facts: tuple[Polynomial, ...] = ()
    #: The counters on which it depends, in a way that is not understood, whether the statement runs.
    suspects: frozenset[Value] = frozenset()
    #: It does not run if one of these holds. They are from before the nest.
    excuses: tuple[Value, ...] = ()


class _Survey:
    def __init__(self, loop: Statement) -> None:
        self.bounds = Bounds(loop)
        self.algebra = self.bounds.algebra
        self.conditions: list[Value] = []
        #: The checks that pass, and the `wrap`s that do nothing, if the conditions hold.
        self.settled: set[Statement] = set()

    def left_early(self, loop: Statement) -> frozenset[Value]:
        return frozenset(loop.regions[0].params[:1] if flow.exits_early(loop.regions[0]) else ())

    def visit(self, region: Region, place: _Place) -> None:
        for s in region.body:
            if s.op is flow.CHECK:
                if (test := self._test(s["condition"], place)) is not None and test is not FALSE:
                    self.settled.add(s)
                    self.conditions.append(reduce(OR, place.excuses, test))
            elif s.op is WRAP:
                index = s["index"]
                if self._holds(self.algebra.of(index), place, index) is TRUE:
                    self.settled.add(s)
            elif s.op is flow.IF:
                places = [self._under(s["condition"], truth, place) for truth in (True, False)]
                for inner, there in zip(s.regions, places, strict=True):
                    self.visit(inner, there)
                staying = [k for k, inner in enumerate(s.regions) if inner.body[-1].op is flow.YIELD]
                place = places[staying[0]] if len(staying) == 1 else self._after(s, place)
            elif s.op is flow.FOR:
                entered = self._ordered(s["start"], s["stop"], 1, place)
                self.visit(s.regions[0], entered._replace(suspects=place.suspects | self.left_early(s)))
            elif s.regions:
                self.visit(s.regions[0], place)

    # What a branch tells

    def _under(self, condition: Value, truth: bool, place: _Place) -> _Place:
        algebra = self.algebra
        if condition not in algebra.varying:
            before = algebra.before(condition)
            return place._replace(excuses=(*place.excuses, ~before if truth else before))
        s = algebra.sources[condition]
        if s is not None and s.op is XOR and s["y"] is TRUE:
            return self._under(s["x"], not truth, place)
        if s is not None and s.op in (LESS, LESS_EQUAL) and s["x"].type is INT64:
            x, y = s.args if truth else s.args[::-1]
            return self._ordered(x, y, (s.op is LESS) == truth, place)
        if s is not None and (parts := _conjuncts(s, condition, truth)):
            return reduce(lambda there, part: self._under(part[0], part[1], there), parts, place)
        return place._replace(suspects=place.suspects.union(self._counters_in(condition, set())))

    def _after(self, branch: Statement, place: _Place) -> _Place:
        """Some path through it may have left the iteration."""
        inside = [s for region in branch.regions for s in region.walk()]
        if not any(s.op in (flow.CONTINUE, flow.BREAK, flow.RETURN) for s in inside):
            return place
        tests = [s["condition"] for s in (branch, *inside) if s.op is flow.IF]
        return place._replace(suspects=place.suspects.union(*(self._counters_in(test, set()) for test in tests)))

    def _ordered(self, x: Value, y: Value, gap: int, place: _Place) -> _Place:
        if self.bounds.are_exact(x, y) is not TRUE:
            return place._replace(suspects=place.suspects.union(*(self._counters_in(v, set()) for v in (x, y))))
        return place._replace(facts=(*place.facts, self.algebra.of(y) - self.algebra.of(x) - gap))

    def _counters_in(self, value: Value, seen: set[Value]) -> Iterator[Value]:
        """Those that it is computed from, other than by way of memory."""
        if value in self.algebra.varying and value not in seen:
            seen.add(value)
            s = self.algebra.sources[value]
            if s is None:
                yield value
            elif s.op.pure or s.op is flow.IF:
                for arg in [*s.args, *(arg for region in s.regions for arg in region.body[-1].args)]:
                    yield from self._counters_in(arg, seen)

    # What a check needs

    def _test(self, condition: Value, place: _Place) -> Value | None:
        algebra = self.algebra
        if condition not in algebra.varying:
            return algebra.before(condition)
        s = algebra.sources[condition]
        if s is not None and s.op is INSIDE:
            return self._inside(s["index"], s["length"], place)
        inner = algebra.sources.get(s["x"]) if s is not None and s.op is XOR and s["y"] is TRUE else None
        if inner is not None and inner.op is OVERFLOWS:
            x, y = map(algebra.of, inner.args)
            result = x + y if inner.detail == "add" else x - y if inner.detail == "sub" else x * y
            return every([self.bounds.fits(result), self.bounds.are_exact(*inner.args)])
        return None

    def _inside(self, index: Value, length: Value, place: _Place) -> Value | None:
        algebra, s = self.algebra, self.algebra.sources.get(index)
        wraps = s is not None and s.op is WRAP and s["length"] is length
        if wraps and s is not None:
            index = s["index"]
        position, room = algebra.of(index), algebra.of(length)
        counters = [algebra.values[atom] for atom in algebra.moving(position)]
        if index not in counters and not place.suspects.isdisjoint(counters):
            return None
        above = TRUE if s in self.settled else self._holds(position + room if wraps else position, place, index)
        return every([above, self._holds(room - position - 1, place, index, length)])

    def _holds(self, polynomial: Polynomial, place: _Place, *values: Value) -> Value | None:
        return every([self.bounds.never_negative(polynomial, place.facts), self.bounds.are_exact(*values)])


def _conjuncts(s: Statement, condition: Value, truth: bool) -> list[tuple[Value, bool]]:
    """What follows from `a and b` being true, or `a or b` false, whether or not they short-circuit."""
    if s.op is (AND if truth else OR):
        return [(arg, truth) for arg in s.args]
    if s.op is not flow.IF or any(region.body[-1].op is not flow.YIELD for region in s.regions):
        return []
    then, otherwise = (region.body[-1].args[s.results.index(condition)] for region in s.regions)
    decided, rest = (otherwise, then) if truth else (then, otherwise)
    return [(s["condition"], truth), (rest, truth)] if decided in (s["condition"], FALSE if truth else TRUE) else []
