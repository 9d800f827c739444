"""Computing, before a loop, the values inside it that no iteration changes."""

from __future__ import annotations

from kernelyard.tasks.dialects.arith import QUOTIENT, REMAINDER, WITHIN
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import Region, Statement, Value


class Invariants:
    """For a loop's body or, with what its arguments are before the loop, for a procedure that the loop calls."""

    def __init__(self, region: Region, arguments: dict[Value, Value | None] | None = None) -> None:
        self.sources = region.definitions()
        self.copies = arguments or {}

    def hoisted(self, value: Value) -> Value | None:
        """Emit the value here, unless it may vary.

        It may overflow where the loop would not have computed it, so `freeze` it before testing it.
        """
        if value not in self.sources:
            return value
        if value not in self.copies:
            self.copies[value] = self._copy(self.sources[value])
        return self.copies[value]

    def _copy(self, s: Statement | None) -> Value | None:
        if s is None or not is_movable(s):
            return None
        if s.op is WITHIN:
            return self.hoisted(s["x"])
        args = [copy for arg in s.args if (copy := self.hoisted(arg)) is not None]
        return current().emit(s.op, args, s.detail) if len(args) == len(s.args) else None

    def called(self, s: Statement) -> Invariants:
        """Those of the procedure that a statement calls."""
        region = s.detail.region
        return Invariants(region, {param: self.hoisted(arg) for param, arg in zip(region.params, s.rest, strict=True)})


def is_movable(s: Statement) -> bool:
    """Whether it can be computed ahead of its loop. A divisor may be safe only after some check."""
    safe = not s.op.guarded or (s.op in (QUOTIENT, REMAINDER) and s["y"].low == s["y"].high > 0)
    return s.op.pure and safe and s.op.dialect.listed_as.name in ("arith", "array")
