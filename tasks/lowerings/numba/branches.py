"""A branch that cannot run still has a say in Numba's types, unless its condition is written with constants.

s = 0
if len(a) < 0:      `s` is a float64 afterwards, though analysis knows that no length is negative
    s = 0.5
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from contextlib import suppress

from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.cases import takes_anything
from kernelyard.tasks.analyze.terms import Scalar, Term
from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.ir.core import Constant, Statement, Value
from kernelyard.tasks.lowerings.numba.flags import flags, has_numbas_meaning
from kernelyard.tasks.lowerings.numba.loop_else import branch_on_flag, loop_flagged_by
from kernelyard.tasks.lowerings.numba.operators import OPERATORS, hidden
from kernelyard.tasks.lowerings.numba.registry import lowers
from kernelyard.tasks.lowerings.python import dialect as python
from kernelyard.tasks.model import jitted
from kernelyard.tasks.model.diagnostics import CompileError

_TESTS = (
    operator.lt,
    operator.le,
    operator.gt,
    operator.ge,
    operator.eq,
    operator.ne,
    operator.truth,
    operator.not_,
    jitted.only_tested,
    bool,
)


def _is_computed(value: Value) -> bool:
    """Whether an untyped value comes of arithmetic, or of a number that only the run knows."""
    if isinstance(value, Constant):
        return False
    term, source = analysis().frame.terms.get(value), value.source
    if type(term) is not Scalar:
        return False
    if term.literal is None or source is None:
        return term.literal is None
    if source.op is untyped.APPLY and source.detail in _TESTS:
        return any(map(_is_computed, source.args))
    if source.op is untyped.CALL:  # Not `len` or `isinstance`, which ask about a type.
        return all(map(_is_number, source.args[1:]))
    return source.op is untyped.APPLY and source.detail in OPERATORS


def _is_number(value: Value) -> bool:
    if isinstance(value, Constant):
        return isinstance(value.value, int | float | complex)
    return type(analysis().frame.terms.get(value)) is Scalar


@lowers(flow.IF)
def _if(s: Statement, condition: Scalar) -> Sequence[Term]:
    a, plain = analysis(), python.lowerings[flow.IF]
    if has_numbas_meaning() and (loop := loop_flagged_by(s.args[0])):
        return branch_on_flag(s, condition, loop)
    if condition.literal is not None and a.in_authors_code and not flags().typing and _is_computed(s.args[0]):
        take_back = a.checkpoint()
        with suppress(CompileError):
            return plain(s, Scalar(condition.type, (hidden(condition.value),)))  # type: ignore[no-any-return]
        take_back()
    return plain(s, condition)  # type: ignore[no-any-return]


@lowers(jitted.only_tested)
@takes_anything
def _only_tested(term: Term) -> Term:
    """A bool promotes to any other number, and so has no say in a type."""
    return apply(bool, term) if has_numbas_meaning() and type(term) is Scalar else term
