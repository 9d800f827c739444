"""Whether a kernel could tell an array's byte order from its dtype.

    np.zeros(3, a.dtype)            cannot
    a.dtype.kind == "f"             cannot
    a.dtype == np.float64           can: it is false for `>f8`

A dtype is a constant and leaves no mark in typed IR, so this reads the author's untyped statements, and never library
code. It does not ask which array a dtype came from. A use that is not listed here counts as telling.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np

from kernelyard.tasks.analyze.specialize import Specialization
from kernelyard.tasks.analyze.terms import NOTHING, Closure, Scalar, Static, Term, holds
from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.ir.core import Statement
from kernelyard.tasks.model.functions import Callee

#: What is the same for either byte order, or only hands the dtype on.
_ATTRIBUTES = frozenset(("char", "itemsize", "kind", "name", "names", "num", "type"))
_OPERATIONS = untyped.TUPLE, untyped.SNAPSHOT, untyped.UNPACK, untyped.BOUND, untyped.CLOSURE, untyped.EACH
_FUNCTIONS = (
    *(np.empty, np.zeros, np.ones, np.full, np.empty_like, np.zeros_like, np.ones_like, np.full_like),
    *(np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.asfortranarray, np.astype),
    *(np.arange, np.linspace, np.eye, np.identity),
    *(np.dtype, np.finfo, np.iinfo, np.result_type, np.promote_types, np.can_cast, np.issubdtype),
)


def tells_byte_order(made: Specialization) -> bool:
    seen = [entry for each in made.reachable() for entry in each.seen]
    if any(s.op is untyped.CALL and any(holds(arg, _forbids_casts) for arg in args) for s, args in seen):
        return True
    # A scalar always has the machine's byte order.
    if not any(s.op is untyped.ATTRIBUTE and s.detail == "dtype" and type(args[0]) is not Scalar for s, args in seen):
        return False
    return any(any(holds(arg, _is_dtype) for arg in args) and not _is_blind(s, args) for s, args in seen)


def _forbids_casts(term: Term) -> bool:
    """Of the rules for `casting`, only this one minds the byte order."""
    return isinstance(term, Static) and type(term.value) is str and term.value == "no"


def _is_dtype(term: Term) -> bool:
    return isinstance(term, Static) and isinstance(term.value, np.dtype)


def _is_blind(s: Statement, args: Sequence[Term]) -> bool:
    """Whether a statement that is given a dtype does the same for either byte order."""
    if s.op is untyped.ATTRIBUTE:
        return s.detail in _ATTRIBUTES
    if s.op is untyped.APPLY:
        return s.detail in (operator.is_, operator.is_not) and any(arg is NOTHING for arg in args)
    if s.op is not untyped.CALL:
        return s.op in _OPERATIONS or s.op.terminator or s.op.loop
    if isinstance(callee := args[0], Static):
        return isinstance(callee.value, Callee) or any(callee.value is function for function in _FUNCTIONS)
    source = s.args[0].source
    return isinstance(callee, Closure) or bool(source and source.op is untyped.ATTRIBUTE and source.detail == "astype")
