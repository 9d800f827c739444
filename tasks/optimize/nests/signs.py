"""Drop the check that the square root of a sum of squares has no negative operand.

    s = for 0, n, 0.0 { k, s: continue (add s, (mul d, d)) }
    check not (s < 0.0)                                             goes

A float counts as not negative if it is zero of either sign, positive or NaN.
"""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import ADD, CONVERT, LESS, MUL, SELECT, XOR, is_float, like
from kernelyard.tasks.dialects.libm import INTRINSIC
from kernelyard.tasks.ir.core import TRUE, Constant, Region, Value
from kernelyard.tasks.optimize.equivalence import Equivalence
from kernelyard.tasks.rewrite.clone import replace_statements


def drop_sign_checks(region: Region) -> Region:
    tested = {s: x for s in region.walk() if s.op is flow.CHECK and (x := _denied_negative(s["condition"])) is not None}
    if not tested:
        return region
    signs = _Signs(region)
    return replace_statements(region, lambda s: () if s in tested and signs.not_negative(tested[s], set()) else None)


def _denied_negative(condition: Value) -> Value | None:
    negated = condition.operands_if(XOR)
    compared = negated[0].operands_if(LESS) if negated and negated[1] is TRUE else None
    return compared[0] if compared and is_float(compared[0].type) and compared[1] is like(compared[0], 0) else None


class _Signs:
    def __init__(self, region: Region) -> None:
        self.equivalence = Equivalence(region)
        #: For a value at a join, all that may arrive there.
        self.arriving: dict[Value, list[Value]] = {}
        self._scan(region, (), ())

    def _scan(self, region: Region, yielded: Sequence[Value], carried: Sequence[Value]) -> None:
        for s in region.body:
            if s.op in flow.JUMPS:
                for target, value in zip(yielded if s.op is flow.YIELD else carried, s.args, strict=False):
                    self.arriving.setdefault(target, []).append(value)
            elif s.op is flow.FOR or s.op is flow.LOOP:
                for result, param, initial in zip(s.results, s.carried, s.rest, strict=True):
                    self.arriving[result], self.arriving[param] = [initial], [result]
                self._scan(s.regions[0], (), s.results)
            elif s.op.branch:
                for inner in s.regions:
                    self._scan(inner, s.results, carried)

    def not_negative(self, value: Value, assumed: set[Value]) -> bool:
        """What a loop carries is assumed to be so while each way of making it is looked at."""
        if isinstance(value, Constant):
            return not value.value < 0
        if not is_float(value.type):
            return value.low >= 0
        if value in assumed:
            return True
        assumed.add(value)
        s = self.equivalence.sources.get(value)
        if value in self.arriving:
            operands: Sequence[Value] = self.arriving[value]
        elif s is None:
            return False
        elif (s.op is MUL and self.equivalence.equal(*s.args)) or (s.op is INTRINSIC and s.detail in ("fabs", "sqrt")):
            return True
        elif s.op in (ADD, MUL, CONVERT, SELECT):
            operands = s.args[s.op is SELECT :]
        else:
            return False
        return all(self.not_negative(operand, assumed) for operand in operands)
