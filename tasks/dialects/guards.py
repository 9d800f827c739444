"""Which checks an access must stay behind, though it uses nothing that they have tested.

Most accesses have a check of their own index. But those of `a, b = x[i:j]` have only the check of the slice's length,
and that of `x[i]` is dropped after `if i >= len(x): raise`. A pass that goes on past a failed check, or moves an
access above one, must know.
"""

from __future__ import annotations

from collections.abc import Container

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import AND, EQUAL, LESS, LESS_EQUAL, OR, XOR, is_float
from kernelyard.tasks.dialects.array import INSIDE, WRITABLE
from kernelyard.tasks.ir.core import FALSE, Constant, Statement, Value

_ARITHMETIC_ERRORS = "OverflowError", "ZeroDivisionError"


def may_guard_access(check: Statement, staying: Container[Value] = ()) -> bool:
    """Whether it may be all that keeps a later access in range.

    A check of a float, or for an arithmetic error, matters only to accesses that use the value, and so follow it.
    The same goes for that of an index in `staying`, the values that the caller will not compute any sooner.
    """
    condition = check["condition"]
    if tested := condition.operands_if(INSIDE):
        return tested[0] not in staying
    if check.op is not flow.CHECK or condition is FALSE:
        return True
    return check.detail.exception.name not in _ARITHMETIC_ERRORS and _may_test_a_length(condition)


def _may_test_a_length(condition: Value) -> bool:
    s = condition.source
    if s is None:
        return not isinstance(condition, Constant)
    if s.op in (AND, OR, XOR):
        return any(map(_may_test_a_length, s.args))
    return s.op is not WRITABLE and not (s.op in (EQUAL, LESS, LESS_EQUAL) and is_float(s["x"].type))
