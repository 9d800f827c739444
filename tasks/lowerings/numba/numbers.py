"""Numba's numbers: none is weak, and a variable has one type, which those of all its paths promote to."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from kernelyard.tasks.analyze.terms import Maybe, Scalar, Static, Term, Union
from kernelyard.tasks.analyze.terms.casting import astype, promote
from kernelyard.tasks.analyze.terms.unions import by_case, substituted
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.model.numba_types import NumbaType
from kernelyard.tasks.model.types import INT, STRONG, UINT, UINT64, ScalarType

_WEAK = {strong: weak for weak, strong in STRONG.items() if weak.weak and weak is not UINT}


def unify(kinds: Iterable[ScalarType]) -> ScalarType:
    return promote(*(STRONG[kind] for kind in kinds))


def typed(term: Term) -> Term:
    """A term whose numbers have Numba's types."""
    return substituted(term, _typed)


def _typed(term: Term) -> Term:
    if type(term) is Scalar:
        return Scalar(STRONG[term.type], term.parts) if term.type.weak else term
    if type(term) is Static and type(term.value) is NumbaType and (dtype := term.value.scalar):
        return Static(to_dtype(dtype).type)  # In compiled code, `numba.int8` does all that `np.int8` does.
    if type(term) is Maybe:
        return term if (inner := typed(term.term)) is term.term else replace(term, term=inner)
    if type(term) is not Union or not term.type.of_numbers:
        return term
    members = [case.type for case in term.cases if isinstance(case, Scalar)]
    kind = UINT64 if members == [INT, UINT] else unify(members)  # Library code has made a Python int of a `uint64`.
    return Scalar(kind, by_case(term, lambda case: astype(case, kind).parts))


def as_python(term: Term) -> Term:
    """A term whose numbers are Python's wherever that has one of the same width."""
    return substituted(term, lambda x: Scalar(_WEAK[x.type], x.parts) if type(x) is Scalar and x.type in _WEAK else x)


def are_numbers(*terms: Term) -> bool:
    return all(type(term) is Scalar for term in terms)
