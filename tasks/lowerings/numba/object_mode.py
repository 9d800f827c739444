"""The edges of an `objmode` block, and the warnings that such blocks are often written for."""

from __future__ import annotations

import warnings
from dataclasses import replace

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import apply
from kernelyard.tasks.analyze.cases import takes_anything
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.terms import NOTHING, ExceptionObject, Maybe, Scalar, Static, Term, python_int
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.analyze.terms.unions import substituted
from kernelyard.tasks.dialects.arith import maximum
from kernelyard.tasks.lowerings.numba.declared import as_declared
from kernelyard.tasks.lowerings.numba.flags import flags
from kernelyard.tasks.lowerings.numba.numbers import typed
from kernelyard.tasks.lowerings.numba.registry import lowers
from kernelyard.tasks.lowerings.numba.type_values import as_type, declared_type
from kernelyard.tasks.lowerings.python.calling_python import call_python
from kernelyard.tasks.model import jitted
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import External, UserException
from kernelyard.tasks.model.types import BOOL, COMPLEX, FLOAT, INT, UINT64

_ONE = lift(1)
_PYTHONS = {"b": BOOL, "i": INT, "u": INT, "f": FLOAT, "c": COMPLEX}

lowers(jitted.ENTER, jitted.LEAVE)(lambda: NOTHING)


@lowers(jitted.OBJMODE)
def _elsewhere(**outputs: Term) -> Term:
    raise CompileError("`objmode` must be the only item of a `with`")


@lowers(jitted.BOX)
@takes_anything
def _box(value: Term) -> Term:
    def boxed(term: Term) -> Term:
        if isinstance(term, Maybe):
            return replace(term, term=_box(term.term))
        if not isinstance(term, Scalar):
            return term
        return apply(int, term) if term.type is UINT64 else astype(term, _PYTHONS[term.type.kind])

    return substituted(typed(value), boxed)


@lowers(jitted.UNBOX)
@takes_anything
def _unbox(value: Term, declared: Term) -> Term:
    return as_declared(value, Static(declared_type(as_type(declared))))


@lowers(warnings.warn)
def _warn(message: Term, category: Term = NOTHING, stacklevel: Term = _ONE) -> Term:
    """A plain function that the block calls has a frame under Numba, and none here. The block has none in either."""
    if isinstance(message, ExceptionObject) and len(message.items) == 1:
        category, message = Static(External(message.cls.module, message.cls.name)), message.items[0]
    elif isinstance(category, Static) and isinstance(category.value, UserException):
        category = Static(External(category.value.module, category.value.name))
    level = maximum(arguments.index(stacklevel) - max(flags().python_depth - 1, 0), 1)
    return call_python(warnings.warn, (message, category, python_int(level)))
