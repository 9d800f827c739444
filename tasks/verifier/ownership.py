"""On every path, each reference is given up exactly once, and nothing is used after that.

An exception needs no check here, since it releases whatever the procedure holds.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.references import HOLD, MOVE, RELEASE, RETAIN
from kernelyard.tasks.ir.core import NULL, Procedure, Region, Statement, Value
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.model.types import BUFFER
from kernelyard.tasks.verifier.structure import IllFormed


class _Destination(NamedTuple):
    #: For each value that a jump hands over, whether a reference must come with it.
    owning: Sequence[bool]
    #: What the procedure holds there, apart from those.
    held: frozenset[Value]


def verify_ownership(procedure: Procedure) -> None:
    returned = _Destination([kind is BUFFER for kind in procedure.results], frozenset())
    _Verifier(procedure.region).region(procedure.region, (), frozenset(), {flow.RETURN: returned})


class _Verifier:
    def __init__(self, region: Region) -> None:
        self._owned = {s["buffer"] for s in region.walk() if s.op is HOLD}
        self._bases = region.bases()

    def _base(self, value: Value) -> Value:
        return self._bases.get(value, value)

    def _destination(self, values: Sequence[Value], held: set[Value]) -> _Destination:
        return _Destination([value in self._owned for value in values], frozenset(held))

    def region(
        self, region: Region, params: Sequence[Value], outer: frozenset[Value], exits: Mapping[Operation, _Destination]
    ) -> None:
        held, arriving = set(outer), self._owned.intersection(params)
        #: The references that are ready for the next jump.
        leaving: Counter[Value] = Counter()
        for s in region.body:
            op = s.op
            if op is HOLD:
                if s["buffer"] not in arriving:
                    raise IllFormed("a reference is held, and none has arrived")
                arriving.remove(s["buffer"])
                held.add(s["buffer"])
                continue
            if op is flow.PROPAGATE:
                continue
            if arriving:
                raise IllFormed(f"a reference has arrived before {op}, and is not held")
            if any(base in self._owned and base not in held and not leaving[base] for base in map(self._base, s.args)):
                raise IllFormed(f"{op} uses a buffer that has been released")
            if op is RELEASE or op is MOVE:
                if s["buffer"] not in held:
                    raise IllFormed(f"{op} gives up a reference that is not held")
                held.remove(s["buffer"])
            if op is MOVE or op is RETAIN:
                leaving[self._base(s["buffer"])] += 1
                continue
            if op in exits:
                self._jump(s, s.args, exits[op], held, leaving)
            elif op.loop:
                self._loop(s, held, leaving, exits)
            elif leaving:
                raise IllFormed(f"a reference is made for a jump, and {op} follows")
            elif op.branch:
                for inner in s.regions:
                    self.region(inner, (), frozenset(held), {**exits, flow.YIELD: self._destination(s.results, held)})
            if op.loop or op.branch:
                arriving = self._owned.intersection(s.results)
            elif not op.pure and op.counted:
                arriving = {result for result in s.results if result.type is BUFFER}

    def _loop(
        self, s: Statement, held: set[Value], leaving: Counter[Value], exits: Mapping[Operation, _Destination]
    ) -> None:
        head, end = self._destination(s.carried, held), self._destination(s.results, held)
        if s.op.counters is not None and head != end:
            raise IllFormed(f"{s.op} hands its last values to its results, and holds only one of the two")
        self._jump(s, s.rest, head, held, leaving)
        self.region(s.regions[0], s.carried, frozenset(held), {**exits, flow.CONTINUE: head, flow.BREAK: end})

    def _jump(
        self, s: Statement, values: Sequence[Value], to: _Destination, held: set[Value], leaving: Counter[Value]
    ) -> None:
        handed = [(self._base(value), owning) for value, owning in zip(values, to.owning, strict=True)]
        if leaving != Counter(base for base, owning in handed if owning and base is not NULL):
            raise IllFormed(f"{s.op} does not hand over one reference for each value that is held at its end")
        if any(base in self._owned and not owning for base, owning in handed):
            raise IllFormed(f"{s.op} hands a counted buffer to a value that holds no reference")
        if held != to.held:
            raise IllFormed(f"{s.op} {'leaks a reference' if held - to.held else 'comes after one release too many'}")
        leaving.clear()
