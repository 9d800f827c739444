"""How each value of a flattened loop differs from lane to lane.

A *uniform* value is the same in every lane, and stays scalar. A *linear* one moves by a fixed stride, so its first lane
stands for all. Any other needs a vector. A loop is *divergent* if its lanes may take different numbers of trips.
"""

from __future__ import annotations

from kernelyard.tasks.codegen.nests.operations import AGREE, Iteration
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import ADD, MUL, SUB, WITHIN
from kernelyard.tasks.ir.core import Region, Statement, Unused, Value
from kernelyard.tasks.model.types import INT64
from kernelyard.tasks.optimize.nests.polynomials import Algebra, Polynomial

_ARITHMETIC = ADD, SUB, MUL, WITHIN


class Shapes:
    def __init__(self, body: Region) -> None:
        self.algebra = Algebra(body)
        self.sources = self.algebra.sources
        self.lane = body.params[0]
        #: Every value that is not uniform.
        self.differing = set(body.params)
        self.divergent: set[Statement] = set()
        self._strides: dict[Value, Polynomial | None] = {}
        count = 0
        while count < (count := len(self.differing) + len(self.divergent)):
            self._strides.clear()
            self._scan(body)

    def is_uniform(self, value: Value) -> bool:
        return value not in self.differing

    def stride(self, value: Value) -> Polynomial | None:
        """Of a linear or uniform integer."""
        if value not in self._strides:
            found = None
            if value.type is INT64:
                algebra = self.algebra
                found, rest = algebra.of(value).split(algebra.atom(self.lane))
                if any(algebra.values[atom] in self.differing for atom in found.atoms | rest.atoms):
                    found = None
            self._strides[value] = found
        return self._strides[value]

    def is_scalar(self, value: Value) -> bool:
        return value not in self.differing or self.stride(value) is not None

    def likely_strides(self, offset: Polynomial) -> list[Value]:
        """The atoms that seem to be an array's strides, by axis: parameters that may be negative, and bound no loop."""
        algebra = self.algebra
        ends = [*(self.lane.span or ()), *(end for loop in algebra.loops.values() for end in loop.args[:2])]
        bounding = {atom for end in ends for atom in algebra.of(end).atoms}
        atoms = dict.fromkeys(
            algebra.values[atom] for m in offset.terms for atom in m if atom < 0 and atom not in bounding
        )
        return [atom for atom in atoms if atom.source is None and atom.span is None and atom.low < 0]

    def is_likely_adjacent(self, access: Statement, counter: Value | None = None) -> bool:
        """Whether it moves, by lane or by a counter, with the unknown stride of its array's last axis."""
        algebra = self.algebra
        offset = algebra.of(access["offset"])
        step, strides = (
            offset.split(algebra.atom(self.lane if counter is None else counter))[0],
            self.likely_strides(offset),
        )
        return bool(strides) and step.terms == {(algebra.atom(strides[-1]),): access.detail.type.itemsize}

    def is_adjacent(self, access: Statement) -> bool:
        """Whether its lanes are neighbouring elements, or are likely to be."""
        stride = self.stride(access["offset"])
        return stride is not None and (
            abs(stride.constant or 0) == access.detail.type.itemsize or self.is_likely_adjacent(access)
        )

    def _scan(self, region: Region) -> None:
        differing = self.differing
        for s in region.body:
            for inner in s.regions:
                self._scan(inner)
            if s.op is flow.IF:
                for result, *sides in zip(s.results, *(inner.body[-1].args for inner in s.regions), strict=False):
                    chooses = s["condition"] in differing and not any(isinstance(side, Unused) for side in sides)
                    if chooses or not differing.isdisjoint(sides):
                        differing.add(result)
            elif s.op.loop:
                self._loop(s)
            elif s.results and s.op is not AGREE and s.result not in differing and not differing.isdisjoint(s.args):
                differing.update(() if s.op in _ARITHMETIC and self._cancels(s.result) else s.results)

    def _cancels(self, value: Value) -> bool:
        """As in `(i + r) - (i - r)`."""
        algebra = self.algebra
        atoms = [algebra.values[atom] for atom in algebra.of(value).atoms] if value.type is INT64 else [value]
        return value not in atoms and self.differing.isdisjoint(atoms)

    def _loop(self, s: Statement) -> None:
        iteration = Iteration.of(s.regions[0])
        if not self.differing.isdisjoint([iteration.going, *s.args[: s.op.fixed]]):
            self.divergent.add(s)
        for values in zip(s.carried, s.results, s.rest, iteration.following, iteration.leaving, strict=True):
            if s in self.divergent or not self.differing.isdisjoint(values):
                self.differing.update(values[:2])
