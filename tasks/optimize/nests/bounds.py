"""Testing before a nest that a polynomial is never negative inside it.

Each counter, from the innermost out, is replaced by the end of its range at which the polynomial is least. For
`j in range(i + 1, n)` inside `i in range(n)`, the index `j - i - 1` becomes 0, and needs no test at all.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce

from kernelyard.tasks.dialects.arith import ADD, AND, MAX, MIN, MUL, OR, OVERFLOWS, equals, maximum, minimum
from kernelyard.tasks.ir.core import FALSE, TRUE, Statement, Value
from kernelyard.tasks.optimize.nests.polynomials import Algebra, Polynomial

#: A sum of atoms that are no larger than this cannot overflow, and so needs no test of its own.
_SMALL = 2**52
_ROOM = 2**62
_MAX_STEPS = 400


class Bounds:
    """Its methods emit a condition that is enough, or give None if they know of none."""

    def __init__(self, loop: Statement) -> None:
        self.algebra = Algebra(loop.regions[0])
        self._loops = self.algebra.loops | {loop.regions[0].params[0]: loop}
        self._known: dict[Polynomial, Value | None] = {}

    def never_negative(self, polynomial: Polynomial, given: Sequence[Polynomial] = ()) -> Value | None:
        """At a place where the `given` are known not to be negative."""
        moving = self.algebra.moving(polynomial)
        helpful = [
            fact
            for fact in given
            if any(m and m[-1] in moving and c == polynomial.terms.get(m) for m, c in fact.terms.items())
        ]
        return _any(self._at_least(each) for each in [*(polynomial - fact for fact in helpful), polynomial])

    def fits(self, polynomial: Polynomial) -> Value | None:
        """That it is well within 64 bits."""
        return every([self._at_least(polynomial + _ROOM), self._at_least(-polynomial + _ROOM)])

    def are_exact(self, *values: Value) -> Value | None:
        """That no step wraps around on the way to these, so that they equal their polynomials."""
        algebra = self.algebra
        for value in values:
            algebra.of(value)
        return every(self.fits(algebra.of(step)) for value in values for step in algebra.wrapping.get(value, ()))

    def _at_least(self, polynomial: Polynomial) -> Value | None:
        if polynomial not in self._known and len(self._known) < _MAX_STEPS:
            self._known[polynomial] = None
            self._known[polynomial] = self._eliminate(polynomial)
        return self._known.get(polynomial)

    def _eliminate(self, polynomial: Polynomial) -> Value | None:
        algebra = self.algebra
        if any(abs(coefficient) >= 2**63 for coefficient in polynomial.terms.values()):
            return None
        if algebra.sign(polynomial) > 0:
            return TRUE
        if not (moving := algebra.moving(polynomial)):
            return self._test(polynomial)
        factor, rest = polynomial.split(moving[-1])
        if moving[-1] in factor.atoms:
            return None
        value, sign = algebra.values[moving[-1]], algebra.sign(factor)

        def at(end: Value, offset: int = 0) -> Value | None:
            return every([self.are_exact(end), self._at_least(factor * (algebra.of(end) + offset) + rest)])

        def towards(side: int) -> Value | None:
            if (loop := self._loops.get(value)) is not None:
                return at(loop["stop"], -1) if side > 0 else at(loop["start"])
            s = algebra.sources[value]
            if s is None or s.op not in (MIN, MAX):
                return None
            return (_any if sign and (s.op is MIN) == (side > 0) else every)(map(at, s.args))

        return every(map(towards, [-sign] if sign else [-1, 1]))

    def _test(self, polynomial: Polynomial) -> Value:
        needed = []

        def small(atom: Value) -> Value:
            value = self.algebra.before(atom)
            clamped = minimum(maximum(value, -_SMALL), _SMALL)
            needed.append(equals(clamped, value))
            return clamped

        def add(x: Value, y: Value) -> Value:
            needed.append(~OVERFLOWS(x, y, detail="add"))
            return ADD(x, y)

        def multiply(x: Value, y: Value) -> Value:
            needed.append(~OVERFLOWS(x, y, detail="mul"))
            return MUL(x, y)

        total = self.algebra.emit(polynomial, small, add, multiply)
        return reduce(AND, dict.fromkeys(needed), total >= 0)


def every(conditions: Iterable[Value | None]) -> Value | None:
    total = TRUE
    for condition in conditions:
        if condition is None:
            return None
        total &= condition
    return total


def _any(conditions: Iterable[Value | None]) -> Value | None:
    found = []
    for condition in conditions:
        if condition is TRUE:
            return TRUE
        found += [] if condition is None else [condition]
    return reduce(OR, found, FALSE) if found else None
