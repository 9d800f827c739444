"""Write a running maximum or minimum of floats in the form that LLVM vectorises.

    for i, m: x = load v, i                          for i, m: x = load v, i
        continue (x if m < x else m)     becomes         continue maximum(m, -inf if x is NaN else x)

Both skip a NaN item and keep a NaN start. Which zero comes of two may differ, so this is for group `fast`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import LESS, SELECT, is_float, like
from kernelyard.tasks.dialects.libm import intrinsic
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import Region, Statement, Value
from kernelyard.tasks.optimize.equivalence import Equivalence
from kernelyard.tasks.rewrite.clone import rebuilt, replace_statements


def vectorise_extremes(region: Region) -> Region:
    return replace_statements(region, _rewrite)


def _rewrite(loop: Statement) -> Sequence[Statement] | None:
    if loop.op is not flow.FOR or not any(is_float(result.type) for result in loop.results):
        return None
    region = loop.regions[0]
    if region.body[-1].op is not flow.CONTINUE or any(s.op.loop for s in region.walk()):
        return None
    equivalence, body = Equivalence(region), region.body
    for param, following in zip(loop.carried, body[-1].args, strict=True):
        s = equivalence.sources.get(following)
        if is_float(param.type) and s in body and (made := _as_extreme(s, param, equivalence)):
            body = [*body[: body.index(s)], *made, *body[body.index(s) + 1 :]]
    return [loop.with_regions([Region(region.params, body)])]


def _as_extreme(s: Statement, best: Value, equivalence: Equivalence) -> list[Statement]:
    test = equivalence.sources.get(s["condition"]) if s.op is SELECT or s.op is flow.IF else None
    if test is None or test.op is not LESS or best not in test.args or len(s.results) != 1:
        return []
    if not all(inner.op.removable or inner.op is flow.YIELD for region in s.regions for inner in region.body):
        return []
    greatest = test["x"] is best
    item = test["y" if greatest else "x"]
    taken, kept = (s["x"], s["y"]) if s.op is SELECT else (region.body[-1].args[0] for region in s.regions)
    if kept is not best or not equivalence.equal(item, taken):
        return []

    def build() -> None:
        # LLVM would move a `select` outside the maximum, and then no longer see a reduction.
        number = intrinsic("maxnum" if greatest else "minnum", item, like(item, -math.inf if greatest else math.inf))
        intrinsic("maximum" if greatest else "minimum", best, number)
        current().body[-1].results = s.results

    return rebuilt(build)
