"""What a condition says about the integers in it, so that `while n > 0: n -= 1` is known not to overflow."""

from __future__ import annotations

import operator
from collections.abc import Iterator

from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.ir.core import Value

#: A value, the name of a comparison in `operator`, and what it is compared with. None stands for zero.
Guard = tuple[Value, str, Value | None]

_NEGATED = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq"}
_SWAPPED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_NAMES = {getattr(operator, name): name for name in _NEGATED}


def guards(condition: Value, truth: bool) -> Iterator[Guard]:
    """What holds, if the operands are integers, once an untyped value has turned out to be true or false."""
    s = condition.source
    function = s.detail if s is not None and s.op is untyped.APPLY else None
    if s is not None and function in (operator.truth, operator.not_):
        yield from guards(s.args[0], truth == (function is operator.truth))
    elif s is not None and function in _NAMES:
        name = _NAMES[function] if truth else _NEGATED[_NAMES[function]]
        yield s.args[0], name, s.args[1]
        yield s.args[1], _SWAPPED[name], s.args[0]
    else:
        yield condition, "ne" if truth else "eq", None
    if s is not None and s.op is flow.IF and all(r.body and r.body[-1].op is flow.YIELD for r in s.regions):
        # A true `and` or a false `or` did not take the branch that gives its first operand.
        taken, other = (region.body[-1].args[s.results.index(condition)] for region in s.regions[:: 1 if truth else -1])
        if _tested(other) is _tested(s.args[0]):
            yield from guards(s.args[0], truth)
            yield from guards(taken, truth)


def _tested(value: Value) -> Value:
    while (s := value.source) is not None and s.op is untyped.APPLY and s.detail is operator.truth:
        value = s.args[0]
    return value
