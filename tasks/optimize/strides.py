"""What stays the same through a straight loop, what moves by a fixed stride, and what is only folded into a total."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import ADD, AND, MAX, MIN, MUL, OR, SUB, WITHIN, XOR, is_float
from kernelyard.tasks.dialects.array import LOAD, STORE
from kernelyard.tasks.dialects.libm import INTRINSIC
from kernelyard.tasks.ir.core import ONE, ZERO, Statement, Value
from kernelyard.tasks.model.types import BUFFER, INT64

_EXTREMES = "maximum", "minimum", "maxnum", "minnum"


def is_straight(loop: Statement) -> bool:
    """Whether each iteration runs the same loads, stores and arithmetic, and carries only numbers."""
    *body, last = loop.regions[0].body
    return (
        last.op is flow.CONTINUE
        and all(s.op.pure or s.op is LOAD or s.op is STORE for s in body)
        and all(result.type is not BUFFER for result in loop.results)
    )


class Strides:
    """Of a straight loop. Its methods emit statements, which belong before the loop."""

    def __init__(self, loop: Statement) -> None:
        region = loop.regions[0]
        self.index, *self.carried = region.params
        self.following = region.body[-1].args
        self.stores = [s for s in region.body if s.op is STORE]
        #: Whether no iteration can tell if another has run, but by the carried values.
        self.independent = not self.stores or flow.hints_of(loop).independent
        self.varying = set(region.params)
        self.unchanging: list[Statement] = []
        self.changing: list[Statement] = []
        self._affine: dict[Value, Statement | None] = {self.index: None}
        self._strides: dict[Value, Value] = {self.index: ONE}
        self._firsts: dict[Value, Value] = {self.index: loop["start"]}

        loads_invariant = self.independent  # Whether a load from one place always gives the same.
        for s in region.body[:-1]:
            loads_invariant &= s.op is not STORE
            moving = [arg for arg in s.args if arg in self.varying]
            if not moving and (s.op.pure or (s.op is LOAD and loads_invariant)):
                self.unchanging.append(s)
                continue
            self.changing.append(s)
            self.varying.update(s.results)
            if s.op is WITHIN:
                moving = [s["x"]]
            linear = s.op is ADD or s.op is SUB or s.op is WITHIN or (s.op is MUL and len(moving) == 1)
            if linear and s.result.type is INT64 and all(arg in self._affine for arg in moving):
                self._affine[s.result] = s

    def is_affine(self, value: Value) -> bool:
        return value in self._affine

    def stride(self, value: Value) -> Value:
        """Of an affine or unchanging value."""
        if value not in self.varying:
            return ZERO
        if value not in self._strides:
            s = self._affine[value]
            assert s is not None
            x, y = s["x"], ZERO if s.op is WITHIN else s["y"]
            if s.op is MUL and x not in self.varying:
                x, y = y, x
            self._strides[value] = (
                self.stride(x) if s.op is WITHIN else s.op(self.stride(x), y if s.op is MUL else self.stride(y))
            )
        return self._strides[value]

    def first(self, value: Value) -> Value:
        """An affine or unchanging value in the first iteration."""
        s = self._affine.get(value)
        if s is not None and value not in self._firsts:
            self._firsts[value] = self.first(s["x"]) if s.op is WITHIN else s.op(*map(self.first, s.args))
        return self._firsts.get(value, value)

    def folds(self) -> Sequence[Statement] | None:
        """For each carried value, the statement that folds an item into it, if all may take items in any order."""
        uses = Counter([*self.following, *(arg for s in self.changing for arg in s.args)])
        sources = {s.result: s for s in self.changing if s.results}
        found = []
        for total, following in zip(self.carried, self.following, strict=True):
            s = sources.get(following)
            if s is None or total not in s.args or uses[total] != 1 or uses[following] != 1 or not _commutes(s):
                return None
            found.append(s)
        return found


def _commutes(s: Statement) -> bool:
    if s.op is ADD or s.op is MUL:
        return s.detail is not None or not is_float(s.result.type)
    return s.op is XOR or ignores_repeats(s)


def ignores_repeats(fold: Statement) -> bool:
    return fold.op in (AND, OR, MIN, MAX) or (fold.op is INTRINSIC and fold.detail in _EXTREMES)
