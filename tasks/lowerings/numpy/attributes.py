"""The attributes of arrays and scalars, NumPy's scalar types, and what can be asked about dtypes."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import apply
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Array,
    Flags,
    Scalar,
    Static,
    Term,
    Tuple,
    is_big,
    kind_of,
    python_bool,
    python_int,
)
from kernelyard.tasks.analyze.terms.casting import astype, constructed, from_dtype
from kernelyard.tasks.dialects.arith import equals
from kernelyard.tasks.dialects.array import WRITABLE
from kernelyard.tasks.dialects.flow import check
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import FALSE, ZERO, Value
from kernelyard.tasks.lowerings.numpy import arrays
from kernelyard.tasks.lowerings.numpy.arrays import shape_of
from kernelyard.tasks.lowerings.numpy.creation import fortran_if_it_is, is_packed
from kernelyard.tasks.lowerings.numpy.registry import lowers, method
from kernelyard.tasks.lowerings.numpy.shapes import read_only
from kernelyard.tasks.lowerings.python.builtins import part_of
from kernelyard.tasks.lowerings.python.statements import NO_CONTEXT
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import BOOL, BOOLEAN, COMPLEX, FLOAT, MACHINE, ScalarType


def _dtype(x: Term) -> ScalarType:
    return arrays.type_of_items(arrays.as_operand(x))


def _shape(a: Term) -> Term:
    return Tuple([python_int(length) for length in shape_of(arrays.as_operand(a))])


def _ndim(a: Term) -> Term:
    return lift(len(shape_of(arrays.as_operand(a))))


def _size(a: Term, axis: Term = NOTHING) -> Term:
    if axis is not NOTHING:
        return apply(operator.getitem, _shape(a), axis)
    return python_int(arrays.size_of(shape_of(arrays.as_operand(a))))


def _numpy_only(name: str, getter: Callable[[Any], Term], owner: Term) -> Term:
    if isinstance(owner, Scalar) and owner.type.weak:
        raise CompileError(f"a Python {owner.type} has no attribute `{name}`")
    return getter(owner)


_GETTERS: dict[str, Callable[[Any], Term]] = {
    "shape": _shape,
    "ndim": _ndim,
    "size": _size,
    "dtype": lambda a: Static(to_dtype(_dtype(a))),
    "itemsize": lambda a: lift(_dtype(a).itemsize),
    "nbytes": lambda a: python_int(arrays.size_of(shape_of(a)) * _dtype(a).itemsize),
    "T": lambda a: a.transposed() if isinstance(a, Array) else a,
}
for _name, _getter in _GETTERS.items():
    lowers(*method(f".{_name}"))(partial(_numpy_only, _name, _getter))
lowers(np.shape)(_shape)
lowers(np.ndim)(_ndim)
lowers(np.size)(_size)


def _is_writeable(buffer: Value) -> Value:
    view = buffer
    while (s := view.source) is not None and s.op.pure and s.op.aliases:
        if s.op.read_only:
            return FALSE
        view = s["buffer"]
    return WRITABLE(buffer)


@lowers((Array, ".flags"))
def _flags(array: Array) -> Term:
    memory = Array(BOOLEAN, array.buffer, ZERO, (), ())  # Of one type, so that the flags of any two arrays join.
    flags = is_packed(array, "C"), is_packed(array, "F"), _is_writeable(array.buffer)
    return Flags((memory, *map(python_bool, flags)))


def _is_contiguous(item: int, flags: Flags) -> Term:
    arrays.as_array(flags.items[0]).inspect()
    return flags.items[item]


lowers((Flags, ".c_contiguous"), (Flags, ".contiguous"))(partial(_is_contiguous, 1))
lowers((Flags, ".f_contiguous"))(partial(_is_contiguous, 2))
lowers((Flags, ".writeable"))(lambda flags: flags.items[3])


def _part(part: int, val: Term) -> Term:
    if isinstance(val, Scalar):
        return part_of(val, part)
    array = arrays.as_array(val)
    if array.dtype.kind == "c":
        strides = tuple(stride * 2 for stride in array.strides)
        return Array(MACHINE[array.dtype], array.buffer, array.offset * 2 + part, array.shape, strides, array.nesting)
    if part == 0:
        return array
    zero = lift(np.zeros((), to_dtype(array.dtype)))  # Read-only, as NumPy's is.
    assert isinstance(zero, Array)
    zeros = zero.view(array.shape, [ZERO] * array.ndim)
    if array.ndim < 2 or not current().may_allocate:
        return zeros
    made = arrays.arranged(zeros, fortran_if_it_is(array, array.ndim))
    return made if made is zeros else read_only(made)


lowers(np.real, (Array, ".real"))(partial(_part, 0))
lowers(np.imag, (Array, ".imag"))(partial(_part, 1))


@lowers((Array, "conj"), (Array, "conjugate"))
def _conjugate(array: Array) -> Term:
    return apply(np.conjugate, array) if array.dtype.kind == "c" else array


@lowers(*method("item"))
def _item(a: Term, *index: Term) -> Term:
    if index:
        a = (
            apply(operator.getitem, apply(np.ravel, a), index[0])
            if len(index) == 1
            else apply(operator.getitem, a, Tuple(index))
        )
    elif isinstance(a, Array):
        check(equals(arrays.size_of(a.shape), 1), ValueError, "can only convert an array of size 1 to a Python scalar")
        a = arrays.load(a, ())
    x = arguments.number(a)
    return apply(int, x) if x.type.kind in "iu" else astype(x, {"b": BOOL, "f": FLOAT, "c": COMPLEX}[x.type.kind])


def _construct(kind: ScalarType, x: Term = python_int(ZERO), imag: Term = NOTHING, /) -> Term:
    if imag is not NOTHING:
        x = apply(complex, x, imag)
    if isinstance(x, Static) and not is_big(x):
        return _ask(to_dtype(kind).type, x)
    if isinstance(x, Scalar | Static):
        return constructed(x, kind)
    return arrays.scalar_if_0d(arrays.as_array(apply(np.asarray, x, Static(to_dtype(kind)))))


for _code in "?bhilqBHILQfdFD":
    lowers(np.dtype(_code).type)(partial(_construct, from_dtype(np.dtype(_code))))


def _sample(term: Term) -> Any:
    """An object with the type of a term, to put to a function that looks at nothing else."""
    if isinstance(term, Array):
        return np.zeros((1,) * term.ndim, to_dtype(term.dtype))
    if isinstance(term, Scalar):
        one = to_dtype(term.type).type(1)
        return one.item() if term.type.weak else one
    return arguments.known(term, "this argument")


def _ask(function: Callable[..., Any], /, *args: Term, **keywords: Term) -> Term:
    try:
        answer = function(*map(_sample, args), **{name: _sample(term) for name, term in keywords.items()})
    except (TypeError, ValueError) as error:
        raise CompileError(f"`np.{function.__name__}` raises {type(error).__name__}: {error}") from None
    return lift(answer)


_QUESTIONS = np.dtype, np.finfo, np.iinfo, np.result_type, np.promote_types, np.can_cast, np.issubdtype
for _question in (*_QUESTIONS, np.isdtype, np.common_type):
    lowers(_question)(partial(_ask, _question))


@lowers(np.isscalar)
def _isscalar(element: Term) -> Term:
    return lift(issubclass(kind_of(element).python_class(element), (np.generic, *np.ScalarType)))


def _ask_of_items(function: Callable[..., Any], /, x: Term) -> Term:
    return _ask(function, x if isinstance(x, Scalar | Static) else arrays.as_array(x))


for _test in np.iscomplexobj, np.isrealobj:
    lowers(_test)(partial(_ask_of_items, _test))


@lowers(np.errstate)
def _error_state(**states: Term) -> Term:
    for name, state in states.items():
        arguments.option(state, name, "ignore", "warn")
    return NO_CONTEXT
