"""A loop's integers as polynomials, in which `(i + 1) * m - i * m` is plainly `m`.

An *atom* is a value that is not taken apart: a counter, a length, something loaded. Atoms are numbered in the order of
their definition, so the greatest belongs to the innermost loop, and those from outside the loop are negative.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import reduce

from kernelyard.tasks.dialects.arith import ADD, CONVERT, EXACT, FREEZE, MUL, SUB, WITHIN
from kernelyard.tasks.ir.core import ZERO, Constant, Region, Statement, Value, integer
from kernelyard.tasks.model.types import INT64
from kernelyard.tasks.optimize.invariants import Invariants, is_movable

#: The atoms that are multiplied, in order.
Monomial = tuple[int, ...]

_MAX_TERMS, _MAX_DEGREE, _MAX_COEFFICIENT = 16, 5, 2**48


class Polynomial:
    __slots__ = ("terms",)

    def __init__(self, terms: Iterable[tuple[Monomial, int]] = ()) -> None:
        sums: dict[Monomial, int] = {}
        for monomial, coefficient in terms:
            sums[monomial] = sums.get(monomial, 0) + coefficient
        self.terms = {monomial: coefficient for monomial, coefficient in sums.items() if coefficient}

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return Polynomial([*self.terms.items(), *([((), other)] if isinstance(other, int) else other.terms.items())])

    def __neg__(self) -> Polynomial:
        return Polynomial((monomial, -coefficient) for monomial, coefficient in self.terms.items())

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial) -> Polynomial:
        return Polynomial((tuple(sorted(m + n)), c * d) for m, c in self.terms.items() for n, d in other.terms.items())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    @property
    def atoms(self) -> set[int]:
        return {atom for monomial in self.terms for atom in monomial}

    @property
    def constant(self) -> int | None:
        """Its value, if it has no atoms."""
        return None if any(self.terms) else self.terms.get((), 0)

    def split(self, atom: int) -> tuple[Polynomial, Polynomial]:
        """`a` and `b` such that it is `a * atom + b`, and `b` is free of the atom."""
        factor = [(m[: m.index(atom)] + m[m.index(atom) + 1 :], c) for m, c in self.terms.items() if atom in m]
        return Polynomial(factor), Polynomial((m, c) for m, c in self.terms.items() if atom not in m)


class Algebra:
    """The polynomials of one loop's body. They are true modulo 2**64, and exactly so but for `wrapping`."""

    def __init__(self, body: Region) -> None:
        self.invariants = Invariants(body)
        self.sources = self.invariants.sources
        self.numbers = {value: number for number, value in enumerate(self.sources)}
        self.values = dict(enumerate(self.sources))
        #: The values that may differ from one iteration to the next, of this loop or one inside it.
        self.varying: set[Value] = set()
        #: The loop that each counter counts, for those inside.
        self.loops: dict[Value, Statement] = {}
        for value, s in self.sources.items():
            if s is None or not is_movable(s) or not self.varying.isdisjoint(s.args):
                self.varying.add(value)
        for s in body.walk():
            if s.op.loop and s.op.counters:
                self.loops[s.regions[0].params[0]] = s
        #: For each value, those that went into its polynomial and may have wrapped around.
        self.wrapping: dict[Value, tuple[Value, ...]] = {}
        self._polynomials: dict[Value, Polynomial] = {}

    def of(self, value: Value) -> Polynomial:
        if value not in self._polynomials:
            self._polynomials[value] = self._expand(value) or Polynomial([((self.atom(value),), 1)])
        return self._polynomials[value]

    def atom(self, value: Value) -> int:
        if value not in self.numbers:
            self.numbers[value] = number = -len(self.numbers) - 1
            self.values[number] = value
        return self.numbers[value]

    def _expand(self, value: Value) -> Polynomial | None:
        if isinstance(value, Constant):
            return Polynomial([((), value.value)])
        inside = value in self.sources
        s = self.sources[value] if inside else value.source
        if s is None or value.type is not INT64:
            return None
        # A `within` outside is likely a length, and so a factor of strides. That of an element is all that bounds it.
        if s.op is WITHIN and inside and not ((source := self.sources.get(s["x"])) and _is_element(source)):
            found, operands = self.of(s["x"]), s.args[:1]
        elif s.op in (ADD, SUB, MUL) and (inside or s.detail == EXACT):
            x, y = map(self.of, operands := s.args)
            found = x + y if s.op is ADD else x - y if s.op is SUB else x * y
        else:
            return None
        terms = found.terms
        if len(terms) > _MAX_TERMS or any(len(m) > _MAX_DEGREE or abs(c) > _MAX_COEFFICIENT for m, c in terms.items()):
            return None
        own = [value] if s.op is not WITHIN and s.detail != EXACT else []
        self.wrapping[value] = tuple(
            dict.fromkeys([*own, *(v for arg in operands for v in self.wrapping.get(arg, ()))])
        )
        return found

    def moving(self, polynomial: Polynomial) -> list[int]:
        """Its varying atoms, innermost last."""
        return sorted(atom for atom in polynomial.atoms if self.values[atom] in self.varying)

    def sign(self, polynomial: Polynomial) -> int:
        """1 if it is never negative, -1 if never positive, and otherwise 0."""
        if any(self.values[atom].low < 0 for atom in polynomial.atoms):
            return 0
        signs = {coefficient > 0 for coefficient in polynomial.terms.values()}
        return 0 if len(signs) > 1 else -1 if signs == {False} else 1

    def before(self, value: Value) -> Value:
        """Emit a value that does not vary, ahead of the loop."""
        hoisted = self.invariants.hoisted(value)
        assert hoisted is not None
        return hoisted if hoisted is value else FREEZE(hoisted)

    def emit(
        self,
        polynomial: Polynomial,
        read: Callable[[Value], Value] | None = None,
        add: Callable[[Value, Value], Value] = ADD,
        multiply: Callable[[Value, Value], Value] = MUL,
    ) -> Value:
        """`read` gives an atom's value. By default that is from before the loop."""
        total = ZERO
        for monomial, coefficient in sorted(polynomial.terms.items(), key=lambda term: (not term[0], term[0])):
            factors = [(read or self.before)(self.values[atom]) for atom in monomial]
            total = add(total, reduce(multiply, [*factors, integer(coefficient)]))
        return total


def _is_element(s: Statement) -> bool:
    return bool(s.op.reads) or s.op is CONVERT
