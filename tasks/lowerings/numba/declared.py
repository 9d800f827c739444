"""The types that a decorator declares for arguments, variables and results. See `parse/declared_types.py`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.cases import takes_anything
from kernelyard.tasks.analyze.terms import NOTHING, Array, Maybe, Scalar, Static, Term, Tuple, type_of
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.lowerings.numba.registry import lowers
from kernelyard.tasks.model import jitted
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.numba_typing import EXACT, IMPOSSIBLE, SAFE, cost
from kernelyard.tasks.model.types import NONE, ArrayType, NoneType, OptionalType, ScalarType, TupleType, Type, spell


def _cost(term: Term, kind: Type | None) -> int:
    match kind, term:
        case OptionalType(), _:
            return SAFE + (
                EXACT if term is NOTHING else _cost(term.term if isinstance(term, Maybe) else term, kind.present)
            )
        case _, Maybe():
            return _cost(term.term, kind)
        case ScalarType(), Scalar():
            return cost(term.type, kind)
        case ArrayType(), Array():
            return EXACT if (term.dtype, term.ndim) == (kind.dtype, kind.ndim) else IMPOSSIBLE
        case TupleType(), Tuple() if len(kind.items) == len(term.items):
            return sum(map(_cost, term.items, kind.items))
        case NoneType(), _:
            return EXACT if term is NOTHING else IMPOSSIBLE
    return IMPOSSIBLE if isinstance(kind, ScalarType | ArrayType | TupleType) else SAFE


def converted(term: Term, kind: Type | None) -> Term:
    """Only numbers change. Any other value that Numba would take for the type is one already."""
    match kind, term:
        case OptionalType(), Maybe():
            return replace(term, term=converted(term.term, kind.present))
        case OptionalType(), _:
            return converted(term, kind.present)
        case ScalarType(), Maybe():
            return analysis().narrow(term, lambda narrowed: as_declared(narrowed, Static(kind)))
        case ScalarType(), Scalar():
            return astype(term, kind)
        case TupleType(), Tuple():
            return replace(term, items=[*map(converted, term.items, kind.items)])
    return term


@lowers(jitted.declared_as)
@takes_anything
def as_declared(value: Term, declared: Static) -> Term:
    if _cost(value, declared.value) >= IMPOSSIBLE:
        raise CompileError(f"`{analysis().label}` is declared as {declared.value}, and is given {type_of(value)}")
    return converted(value, declared.value)


def _signature_for(arguments: Sequence[Term]) -> jitted.Declared:
    a = analysis()
    assert a.site is not None
    options = a.units[a.site.function].options
    assert options is not None
    best = min(options.signatures, key=lambda each: sum(map(_cost, arguments, each.parameters)))
    if sum(map(_cost, arguments, best.parameters)) >= IMPOSSIBLE:
        given = spell(tuple(map(type_of, arguments)))
        raise CompileError(f"none of the signatures that its decorator declares takes {given}", "add one that does")
    return best


@lowers(jitted.declared_arguments)
@takes_anything
def _arguments(*given: Term) -> Term:
    declared = _signature_for(given).parameters
    return Tuple([*map(converted, given, declared), *given[len(declared) :]])


@lowers(jitted.declared_result)
@takes_anything
def _result(value: Term, arguments: Tuple) -> Term:
    declared = _signature_for(arguments.items).result
    return value if declared is None else NOTHING if declared is NONE else as_declared(value, Static(declared))
