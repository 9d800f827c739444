"""NumPy computes an operator in the memory of a large operand that nothing else refers to.

    2 * a.T + b         has the memory order of `2 * a.T` if that is large, and otherwise the one that both decide

It shows only where the orders of the two operands disagree.
"""

from __future__ import annotations

import operator
from functools import reduce

import numpy as np

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import Array
from kernelyard.tasks.dialects.arith import equals, select
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.dialects.orders import REUSES_TEMPORARIES
from kernelyard.tasks.dialects.untyped import APPLY
from kernelyard.tasks.ir.core import FALSE, ZERO, Value
from kernelyard.tasks.model.diagnostics import Site

_LARGE_BYTES = 256 * 1024
#: The operators that reuse their left operand, and those that otherwise reuse their right.
_COMMUTATIVE = operator.add, operator.mul, operator.and_, operator.or_, operator.xor
_REUSING = (*_COMMUTATIVE, operator.sub, operator.truediv, operator.floordiv, operator.lshift, operator.rshift)
#: How the labels end of the code that gives a view of a new array in NumPy, and so none that it can reuse.
_GIVE_VIEWS = "[]", "linspace", "ravel", "reshape"


def deciding(left: Array, right: Array) -> list[Array]:
    """The operands of the statement that is being analysed. One has no say in the order if the other is reused."""
    a = analysis()
    s = a.frame.statement
    if not a.in_authors_code or s is None or s.op is not APPLY or s.detail not in _REUSING or left.ndim != right.ndim:
        return [left, right]
    divides_integers = s.detail is operator.truediv and left.dtype.kind not in "fc"
    in_left = FALSE if divides_integers else _is_reused(left, right)
    in_right = _is_reused(right, left) & ~in_left if s.detail in _COMMUTATIVE else FALSE
    return [_without_say(in_right, left), _without_say(in_left, right)]


def _without_say(condition: Value, model: Array) -> Array:
    return model.view(model.shape, [select(condition, ZERO, stride) for stride in model.strides])


def _is_reused(array: Array, other: Array) -> Value:
    if not _is_temporary(array) or not np.can_cast(to_dtype(other.dtype), to_dtype(array.dtype)):
        return FALSE
    large = reduce(operator.mul, array.shape) >= _LARGE_BYTES // array.dtype.itemsize
    return reduce(operator.and_, map(equals, array.shape, other.shape), large & REUSES_TEMPORARIES())


def _is_temporary(array: Array) -> bool:
    """Whether it was made within the operator's own expression, or by a function that is called there."""
    made, whole = array.made_at, analysis().site
    if made is None or whole is None or made.label.endswith(_GIVE_VIEWS):
        return False
    while made is not None and not _is_within(made, whole):
        made = made.caller
    return made is not None


def _is_within(part: Site, whole: Site) -> bool:
    starts, ends = (part.line, part.column), (part.end_line, part.end_column)
    inside = starts >= (whole.line, whole.column) and ends <= (whole.end_line, whole.end_column)
    return inside and (part.function, part.caller) == (whole.function, whole.caller) and part.node != whole.node
