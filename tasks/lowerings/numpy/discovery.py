"""The dtype that NumPy finds for a nested sequence.

It promotes the items' dtypes one by one, and an empty list has `float64`. So with a list on the heap, or with unions
among the items, the dtype may be known only at run time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import reduce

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
    VariableTuple,
    VariableTupleType,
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

#: The dtypes that are yet to be promoted together.
_Seen = frozenset[ScalarType]
_See = Callable[[_Seen, ScalarType], _Seen]

_NO_ITEMS = Static("no items")


def _dtypes_in(kind: Type, *, promoted: bool = False) -> Iterator[ScalarType]:
    """With `promoted`, a union counts as its principal type, and not as each of its members."""
    if isinstance(kind, ScalarType | ArrayType):
        yield STRONG[kind] if isinstance(kind, ScalarType) else kind.dtype
    elif isinstance(kind, CompoundType) and kind.cls is Range:
        yield INT64
    elif isinstance(kind, TupleType | VariableTupleType | ListLiteralType | HeapListType):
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


def _after(so_far: Term, term: Term, see: _See) -> Term:
    """What is known once a term's dtypes have been seen too. It is a `Static`, or a union of those."""
    a = analysis()
    if isinstance(term, Union):
        return a.each_type(term, lambda case: _after(so_far, case, see))
    if isinstance(term, Compound) and is_sequence(term) and not _is_uniform(type_of(term)):
        for item in term.items:
            so_far = _after(so_far, item, see)
        return so_far
    if isinstance(term, VariableTuple):
        return _after(so_far, term.items[0], see)
    if not isinstance(term, List):
        return a.each_type(so_far, lambda seen: Static(reduce(see, _dtypes_in(type_of(term)), _value(seen))))
    items = iterate(term)
    if _is_uniform(term.element):
        return a.branch(length_of(items) > 0, lambda: _after(so_far, items.item(ZERO), see), lambda: so_far)
    return a.loop(items, [so_far], lambda terms: [_after(terms[1], terms[0], see)])[0]


def _value(seen: Term) -> _Seen:
    assert isinstance(seen, Static)
    return frozenset(seen.value)


def _one_by_one(seen: _Seen, new: ScalarType) -> _Seen:
    return frozenset({promote(*seen, new)})


def _all_at_once(seen: _Seen, new: ScalarType) -> _Seen:
    return seen | {new}


def with_dtype(
    term: Term, use: Callable[[ScalarType], Term], if_empty: ScalarType = FLOAT64, *, at_once: bool = False
) -> Term:
    """Call `use` for each dtype that an array made from the term may have.

    `np.concatenate` promotes `at_once`, so its `int16`, `uint16` and `float32` make `float32`, and not `float64`.
    """
    if _is_uniform(type_of(term)) or (has_fixed_dtype(term) and if_empty is FLOAT64):
        return use(usual_dtype(term, if_empty))
    a, usual = analysis(), usual_dtype(term)
    sets = _after(Static(frozenset()), term, _all_at_once if at_once else _one_by_one)
    found = a.each_type(sets, lambda seen: Static(promote(*_value(seen))) if _value(seen) else _NO_ITEMS)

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
