"""A copy of a program in which each call that passes an array, or leads to a `prange`, has a callee of its own.

So a value in such a callee stands for one thing, whatever the path, and a statement can be changed for one caller.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernelyard.tasks.cuda.int_sums import without_room_tests
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.aliasing import analyze_aliases
from kernelyard.tasks.dialects.arith import FREEZE, WITHIN
from kernelyard.tasks.ir.core import Procedure, Region, Statement, Value
from kernelyard.tasks.ir.units import Program
from kernelyard.tasks.model.diagnostics import Site


def is_parallel(s: Statement) -> bool:
    return s.op is flow.FOR and flow.hints_of(s).parallel


class Kernel:
    """The program must not be recursive."""

    def __init__(self, program: Program) -> None:
        self.signature = program.parameters
        #: The argument that each parameter of a copied callee is.
        self.arguments: dict[Value, Value] = {}
        #: The statement that each parameter of a region belongs to.
        self.binders: dict[Value, Statement] = {}
        self._returned: dict[Value, Value] = {}
        self._homes: dict[Value, Procedure] = {}
        self._copies: set[Procedure] = set()
        self.entry = self._procedure(program.entry)
        self.aliases = analyze_aliases(self.entry)
        self.uses = Counter(arg for s, _ in self.walk(self.entry.region) for arg in s.args)

    def _procedure(self, original: Procedure) -> Procedure:
        self._copies.add(copy := replace(original))
        copy.region = self._region(without_room_tests(original.region), copy, {})
        return copy

    def _region(self, region: Region, home: Procedure, values: dict[Value, Value]) -> Region:
        def define(originals: Sequence[Value], source: Statement | None) -> list[Value]:
            for original in originals:
                values[original] = copy = Value(original.type, source)
                copy.low, copy.high, self._homes[copy] = original.low, original.high, home
            return [values[original] for original in originals]

        copied = Region(define(region.params, None))
        for s in region.body:
            args = [values.get(arg, arg) for arg in s.args]
            made = Statement(s.op, args, s.detail, [self._region(inner, home, values) for inner in s.regions], s.site)
            made.results = define(s.results, made)
            self.binders.update((param, made) for inner in made.regions for param in inner.params)
            if s.op is flow.CALL and (s.takes_buffer or _reaches_prange(s.detail)):
                made.detail = self._procedure(s.detail)
                self.arguments.update(zip(made.detail.region.params, args, strict=True))
                if len(returns := [k for k in made.detail.region.walk() if k.op is flow.RETURN]) == 1:
                    self._returned.update(zip(made.results, returns[0].args, strict=False))
            copied.body.append(made)
        return copied

    def regions(self, s: Statement) -> Sequence[Region]:
        """Its own, or that of its copied callee."""
        return [s.detail.region] if s.op is flow.CALL and s.detail in self._copies else s.regions

    def walk(self, region: Region, call: Site | None = None) -> Iterator[tuple[Statement, Site | None]]:
        """Every statement inside and in the copied callees, in order, with the chain of calls that leads to it."""
        for s in region.body:
            yield s, s.site_under(call)
            for inner in self.regions(s):
                yield from self.walk(inner, s.site_under(call) if s.op.call else call)

    def plain(self, value: Value) -> Value:
        """The value that this one only hands on."""
        while True:
            operands = value.operands_if(WITHIN) or value.operands_if(FREEZE)
            earlier = operands[0] if operands else self.arguments.get(value, self._returned.get(value))
            if earlier is None:
                return value
            value = earlier

    def arrays(self, buffer: Value) -> frozenset[int]:
        """The positions of the entry's parameters that a buffer may be a view of."""
        if (home := self._homes.get(buffer)) is None:
            return frozenset()
        own = frozenset(origin for origin in self.aliases[home].origins(buffer) if isinstance(origin, int))
        if home is self.entry:
            return own
        return frozenset().union(*(self.arrays(self.arguments[home.region.params[k]]) for k in own))


def _reaches_prange(procedure: Procedure) -> bool:
    return any(is_parallel(s) for each in procedure.reachable() for s in each.region.walk())
