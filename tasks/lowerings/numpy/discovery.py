"""The dtype that NumPy finds for a nested sequence.

It promotes the items' dtypes one by one, and an empty list has `float64`. So with a list on the heap, or with unions
among the items, the dtype may be known only at run time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import (
    Compound,
    CompoundType,
    HeapListType,
    List,
    ListLiteralType,
    Range,
    Static,
    Term,
    Union,
    is_sequence,
    type_of,
)
from kernelyard.tasks.analyze.terms.casting import promote
from kernelyard.tasks.ir.core import ZERO
from kernelyard.tasks.lowerings.python.iterating import iterate, length_of
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import (
    FLOAT64,
    INT64,
    STRONG,
    ArrayType,
    ScalarType,
    TupleType,
    Type,
    UnionType,
)

_NO_ITEMS = Static("no items")


def _dtypes_in(kind: Type, *, promoted: bool = False) -> Iterator[ScalarType]:
    """With `promoted`, a union counts as its principal type, and not as each of its members."""
    if isinstance(kind, ScalarType | ArrayType):
        yield STRONG[kind] if isinstance(kind, ScalarType) else kind.dtype
    elif isinstance(kind, CompoundType) and kind.cls is Range:
        yield INT64
    elif isinstance(kind, TupleType | ListLiteralType | HeapListType):
        yield from (found for part in kind.parts for found in _dtypes_in(part, promoted=promoted))
    elif isinstance(kind, UnionType) and kind.principal is not None and (kind.of_numbers or kind.of_arrays):
        yield from (STRONG[kind.principal],) if promoted else (d for member in kind.members for d in _dtypes_in(member))
    else:
        raise CompileError(f"`{analysis().label}` needs numbers here, and is given {kind}")


def usual_dtype(term: Term, if_empty: ScalarType = FLOAT64) -> ScalarType:
    """The dtype if no list is empty, and every union has its principal type."""
    found = dict.fromkeys(_dtypes_in(type_of(term), promoted=True))
    return promote(*found) if found else if_empty


def _is_uniform(kind: Type) -> bool:
    """Whether every value of the type holds the same dtypes."""
    return not any(
        isinstance(part, HeapListType) or (isinstance(part, UnionType) and len(set(_dtypes_in(part))) > 1)
        for part in kind.walk()
    )


def has_fixed_dtype(term: Term) -> bool:
    return _is_uniform(kind := type_of(term)) or set(_dtypes_in(kind)) == {FLOAT64}


def _after(so_far: Term, term: Term) -> Term:
    """The dtype once a term has been seen too. It is a `Static`, or a union of those."""
    a = analysis()
    if isinstance(term, Union):
        return a.each_type(term, partial(_after, so_far))
    if isinstance(term, Compound) and is_sequence(term) and not _is_uniform(type_of(term)):
        for item in term.items:
            so_far = _after(so_far, item)
        return so_far
    if not isinstance(term, List):
        return a.each_type(so_far, partial(_promoted, type_of(term)))
    items = iterate(term)
    if _is_uniform(term.element):
        return a.branch(length_of(items) > 0, lambda: _after(so_far, items.item(ZERO)), lambda: so_far)
    return a.loop(items, [so_far], lambda terms: [_after(terms[1], terms[0])])[0]


def _promoted(kind: Type, so_far: Term) -> Term:
    assert isinstance(so_far, Static)
    dtype = so_far.value
    for new in _dtypes_in(kind):
        dtype = promote(dtype, new) if isinstance(dtype, ScalarType) else new
    return Static(dtype)


def with_dtype(term: Term, use: Callable[[ScalarType], Term], if_empty: ScalarType = FLOAT64) -> Term:
    """Call `use` for each dtype that an array made from the term may have."""
    if _is_uniform(type_of(term)) or (has_fixed_dtype(term) and if_empty is FLOAT64):
        return use(usual_dtype(term, if_empty))
    a, usual, found = analysis(), usual_dtype(term), _after(_NO_ITEMS, term)

    def in_case(dtype: Term) -> Term:
        assert isinstance(dtype, Static)
        if isinstance(dtype.value, ScalarType):
            return use(dtype.value)
        mark, site = a.mark(), a.site
        with suppress(CompileError):
            return use(if_empty)
        a.undo(mark)  # What cannot take floats wants indices, and for those NumPy reads an empty list as integers.
        a.site = site
        return use(INT64)

    if not isinstance(found, Union):
        return in_case(found)
    dtypes = [case.value for case in found.cases if isinstance(case, Static)]
    return a.split(
        found, (found,), lambda terms: in_case(*terms), principal=dtypes.index(usual) if usual in dtypes else None
    )
