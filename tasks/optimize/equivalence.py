"""Telling that two values are equal although the builder could not share them, because each comes of its own load."""

from __future__ import annotations

from kernelyard.tasks.ir.core import Region, Value


class Equivalence:
    def __init__(self, region: Region) -> None:
        self.statements = region.walk()
        self.sources = {result: s for s in self.statements for result in s.results}

    def equal(self, x: Value, y: Value) -> bool:
        """Whether two values are computed alike, as in `if a[i] > best: best = a[i]`."""
        first, second = self.sources.get(x), self.sources.get(y)
        if x is y or first is None or second is None:
            return x is y
        if first.op is not second.op or first.detail != second.detail or len(first.args) != len(second.args):
            return False
        if first.op.reads:
            start, stop = sorted(map(self.statements.index, (first, second)))
            if any(s.op.writes or s.op.loop for s in self.statements[start:stop]):
                return False
        repeatable = first.op.removable and not first.op.effects.allocates and not first.regions
        same_result = first.results.index(x) == second.results.index(y)
        return repeatable and same_result and all(map(self.equal, first.args, second.args))
