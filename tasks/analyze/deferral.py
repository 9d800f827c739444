"""Which values of an untyped procedure are only intermediates, and so may be Python ints of any size.

In `a * b % m` the product is used by nothing but an operator. It is left as a `Wide` term, and that operator decides
how to compute it. A value that a variable carries to a join, or into an inner loop, is computed where it stands.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.ir.core import Procedure, Region, Statement, Value

_BINARY = "add sub mul truediv floordiv mod pow lshift rshift and_ or_ xor".split()  # noqa: SIM905
COMPARISONS = frozenset(getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne"))

#: The operators that take wide ints, each with the plain one that does the same to an int.
OPERATORS: dict[object, Callable[..., Any]] = {
    **{getattr(operator, name): getattr(operator, name) for name in (*_BINARY, "neg", "invert")},
    **{getattr(operator, f"i{name.rstrip('_')}"): getattr(operator, name) for name in _BINARY},
    **{function: function for function in COMPARISONS},
}


def _takes_wide_ints(s: Statement) -> bool:
    return s.op is untyped.CALL or (s.op is untyped.APPLY and s.detail in OPERATORS)


@lru_cache(maxsize=1024)
def intermediates(procedure: Procedure) -> frozenset[Value]:
    loop_of: dict[Value, Region] = dict.fromkeys(procedure.region.params, procedure.region)
    computed_with, kept = set[Value](), set[Value]()

    def visit(region: Region, loop: Region) -> None:
        for s in region.body:
            for arg in s.args:
                if not _takes_wide_ints(s) or loop_of.get(arg) is not loop:
                    kept.add(arg)
                elif s.detail not in COMPARISONS:  # A comparison alone is faster with a check for overflow.
                    computed_with.add(arg)
            loop_of.update(dict.fromkeys(s.results, loop))
            for inner in s.regions:
                visit(inner, inner if s.op.loop else loop)

    visit(procedure.region, procedure.region)
    return frozenset(computed_with - kept)
