"""Reading a lowering's arguments as the kinds of thing that it needs, or refusing them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import (
    Array,
    Compound,
    Conflict,
    List,
    Maybe,
    Scalar,
    Static,
    Term,
    Union,
    VariableTuple,
    is_big,
    is_sequence,
    type_of,
)
from kernelyard.tasks.analyze.terms.casting import as_int64, from_dtype, stored
from kernelyard.tasks.analyze.terms.unions import by_case, holds_only
from kernelyard.tasks.dialects.array import LOAD, accesses
from kernelyard.tasks.dialects.flow import check
from kernelyard.tasks.ir.core import Value, integer
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import BOOLEAN, INT64, ScalarType


def wrong(term: Term, wanted: str, hint: str | None = None) -> CompileError:
    found = f"{type_of(term)}, depending on the path that led here" if isinstance(term, Conflict) else type_of(term)
    return CompileError(f"`{analysis().label}` needs {wanted} here, and is given {found}", hint)


def load(array: Array, offset: Value) -> Scalar:
    return Scalar(array.dtype, [LOAD(array.buffer, offset, detail=access) for access in accesses(array.dtype)])


def present(term: Term) -> Term:
    """A term where None would be a TypeError."""
    if isinstance(term, Maybe):
        check(term.present, TypeError, "a number is required, not 'NoneType'")
        return term.term
    return term


def number(term: Term) -> Scalar:
    term = present(term)
    if isinstance(term, Array) and term.ndim == 0:
        return load(term, term.offset)
    if not isinstance(term, Scalar):
        raise wrong(term, "a number of at most 64 bits" if is_big(term) else "a number")
    return term


def index(term: Term) -> Value:
    """An integer, as `operator.index` reads one."""
    term = present(term)
    if isinstance(term, Static) and is_big(term):
        return integer(2**63 - 1 if term.value > 0 else -(2**63))
    if holds_only(term, "iu"):
        return by_case(term, lambda case: (as_int64(case),))[0]
    found = number(term) if isinstance(term, Array) and term.ndim == 0 else term
    if not isinstance(found, Scalar) or found.type.kind not in "biu" or found.type is BOOLEAN:
        raise wrong(term, "an integer")
    return as_int64(found)


def exact_index(term: Term) -> Value:
    """An integer to count from. Where `index` gives the nearest int64, this raises OverflowError."""

    def exactly(term: Term) -> Term:
        index(term)
        return stored(term if isinstance(term, Static) else number(term), INT64)

    return number(analysis().each_type(term, exactly) if isinstance(term, Union) else exactly(term)).value


def known(term: Term, what: str) -> Any:
    """A number, string, None or tuple of them that must be known at compile time."""
    if isinstance(term, Static):
        return term.value
    if isinstance(term, Compound) and is_sequence(term):
        return tuple(known(item, what) for item in term.items)
    if not isinstance(term, Scalar) or term.literal is None:
        raise CompileError(
            f"`{analysis().label}` needs {what} to be a constant", "write it as a literal, a global or a default"
        )
    return term.literal


@contextmanager
def at_compile_time() -> Iterator[None]:
    """Around Python's own work on constants, whose exception is then a refusal."""
    try:
        yield
    except (TypeError, ValueError, OverflowError) as error:
        raise CompileError(f"`{analysis().label}` raises {type(error).__name__}: {error}") from None


def option(term: Term, what: str, *choices: Any) -> Any:
    value = known(term, f"`{what}`")
    if value not in choices:
        raise CompileError(f"`{analysis().label}` does not support {what}={value!r}")
    return value


def items(term: Term) -> Sequence[Term]:
    """The items of a tuple or of a list of fixed length, or else the term alone."""
    if isinstance(term, List | VariableTuple):
        raise wrong(term, "a sequence whose length is known at compile time")
    return term.items if isinstance(term, Compound) and is_sequence(term) else (term,)


def dtype(term: Term) -> ScalarType:
    if isinstance(term, Static):
        try:
            return from_dtype(np.dtype(term.value))
        except TypeError:
            pass
    raise wrong(term, "a dtype")
