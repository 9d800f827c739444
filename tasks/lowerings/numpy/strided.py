"""Strides in bytes, views that are made from them, and `np.nditer`, which follows them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Array,
    Iteration,
    Static,
    Term,
    Tuple,
    extent,
    packed_strides,
    python_bool,
    python_int,
)
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import QUOTIENT, REMAINDER, equals, maximum, select
from kernelyard.tasks.ir.core import FALSE, ZERO, Value
from kernelyard.tasks.lowerings.numpy import arrays, creation, orders
from kernelyard.tasks.lowerings.numpy.arrays import Shape, all_of, as_array
from kernelyard.tasks.lowerings.numpy.axes import with_axis
from kernelyard.tasks.lowerings.numpy.registry import lowers
from kernelyard.tasks.lowerings.numpy.shapes import read_only
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.limit_errors import BeyondTypes
from kernelyard.tasks.model.types import MAX_EXTENT

_NO, _YES = python_bool(False), python_bool(True)


@lowers((Array, ".strides"))
def _strides(array: Array) -> Term:
    array.inspect()
    return Tuple([python_int(stride * array.dtype.itemsize) for stride in array.strides])


@lowers(as_strided)
def _as_strided(
    x: Term, shape: Term = NOTHING, strides: Term = NOTHING, subok: Term = _NO, writeable: Term = _YES
) -> Term:
    array = as_array(x)
    array.inspect()
    lengths = array.shape if shape is NOTHING else creation.as_shape(shape)
    flow.check(all_of([(n >= 0) & (n <= MAX_EXTENT) for n in lengths]), ValueError, "a length is negative or too large")
    lengths = [extent(n) for n in lengths]
    if strides is not NOTHING:
        steps = _in_elements(creation.as_shape(strides), lengths, array.dtype.itemsize)
    elif len(lengths) == array.ndim:  # An array in C order passes on no strides, and any other its own.
        in_c = creation.is_packed(array, "C")
        steps = [select(in_c, new, old) for new, old in zip(packed_strides(lengths), array.strides, strict=True)]
    else:
        flow.check(creation.is_packed(array, "C"), ValueError, "mismatch in length of strides and shape")
        steps = packed_strides(lengths)
    view = array.view(lengths, steps)
    return view if arguments.known(writeable, "`writeable`") else read_only(view)


def _in_elements(strides: Sequence[Value], shape: Shape, itemsize: int) -> Sequence[Value]:
    if len(strides) != len(shape):
        flow.fail(ValueError, "mismatch in length of strides and shape")
    whole = all_of([equals(stride & itemsize - 1, 0) | (n <= 1) for stride, n in zip(strides, shape, strict=True)])
    flow.check(whole, BeyondTypes, f"in a kernel, each stride must be a multiple of the item's size, {itemsize}")
    return [stride >> itemsize.bit_length() - 1 for stride in strides]


@lowers(sliding_window_view)
def _sliding_window_view(
    x: Term, window_shape: Term, axis: Term = NOTHING, *, subok: Term = _NO, writeable: Term = _NO
) -> Term:
    arguments.option(writeable, "writeable", False)
    array, widths = as_array(x), creation.as_shape(window_shape)
    flow.check(all_of([n >= 0 for n in widths]), ValueError, "`window_shape` cannot contain negative values")

    def windows(axes: Sequence[int]) -> Term:
        if len(axes) != len(widths):
            flow.fail(ValueError, f"`window_shape` has {len(widths)} lengths, for {len(axes)} axes")
        shape = list(array.shape)
        for k, width in zip(axes, widths, strict=True):
            flow.check(width <= shape[k], ValueError, "window shape cannot be larger than input array shape")
            shape[k] = extent(shape[k] - extent(width) + 1)
        strides = [*array.strides, *(array.strides[k] for k in axes)]
        return read_only(array.view([*shape, *map(extent, widths)], strides))

    def after(chosen: Sequence[int]) -> Term:  # Unlike most, this function takes an axis twice.
        rest = arguments.items(axis)[len(chosen) :]
        return with_axis(rest[0], array.ndim, lambda k: after([*chosen, k])) if rest else windows(chosen)

    return windows(range(array.ndim)) if axis is NOTHING else after(())


def _stretched(array: Array, shape: Shape) -> Array:
    """A view of a shape that the array is known to broadcast to."""
    whole = array.expanded(range(len(shape) - array.ndim))
    triples = zip(whole.shape, shape, whole.strides, strict=True)
    return whole.view(shape, [select(equals(own, wanted), stride, 0) for own, wanted, stride in triples])


@lowers(np.broadcast_arrays)
def _broadcast_arrays(*args: Term, subok: Term = _NO) -> Term:
    given = [as_array(arg) for arg in args]
    shape = arrays.broadcast(*(array.shape for array in given))
    return Tuple([read_only(_stretched(array, shape)) for array in given])


# np.nditer


def _words(flags: Term, what: str) -> tuple[str, ...]:
    words: tuple[str, ...] = arguments.known(flags, f"`{what}`") or ()
    return words


def _are_written(op_flags: Term, count: int) -> list[bool]:
    given = _words(op_flags, "op_flags") or ("readonly",)
    each = [given] * count if isinstance(given[0], str) else given
    if len(each) != count or any(flags not in (("readonly",), ("readwrite",), ("writeonly",)) for flags in each):
        raise CompileError("`np.nditer` supports one of 'readonly', 'readwrite' and 'writeonly' for each operand")
    return [flags != ("readonly",) for flags in each]


def _offsets(views: Sequence[Array], order: str) -> Callable[[Array, Value], Value]:
    """A function that gives the offset in one of the views of the element that comes after so many others."""
    shape = views[0].shape
    if all(view.c_contiguous for view in views) and order != "F":
        return lambda view, k: view.offset + k
    backwards: Sequence[Value] = [FALSE] * len(shape)
    if order == "K":  # An axis is turned round if some operand runs backwards along it, and none forwards.
        periods = orders.plan(shape, replace(orders.iterated(len(shape), *views), needed=True)).strides_for(shape)
        columns = list(zip(*(view.strides for view in views), strict=True))
        backwards = [all_of([s <= 0 for s in column]) & ~all_of([s >= 0 for s in column]) for column in columns]
    else:
        periods = packed_strides(shape, "C" if order == "C" else "F")

    def offset(view: Array, k: Value) -> Value:
        at = [REMAINDER(QUOTIENT(k, maximum(p, 1)), maximum(n, 1)) for p, n in zip(periods, shape, strict=True)]
        turned = zip(backwards, shape, [k] if len(shape) == 1 else at, strict=True)
        return arrays.offset_of(view, [select(back, n - 1 - i, i) for back, n, i in turned])

    return offset


@lowers(np.nditer)
def _nditer(op: Term, flags: Term = NOTHING, op_flags: Term = NOTHING, *, order: Term = Static("K")) -> Term:
    if other := set(words := _words(flags, "flags")) - {"zerosize_ok", "refs_ok"}:
        raise CompileError(f"`np.nditer` does not support the flag {min(other)!r}", "use `np.ndenumerate`")
    operands = [as_array(item) for item in arguments.items(op)]
    if not operands:
        flow.fail(ValueError, "Must provide at least one operand")
    written = _are_written(op_flags, len(operands))
    shape = arrays.broadcast(*(array.shape for array in operands))
    name = arguments.option(order, "order", "C", "F", "K")
    for array, is_written in zip(operands, written, strict=True):
        if name == "K":
            array.inspect()
        if is_written:
            arrays.require_writable(array, "operand array with iterator write flag set is read-only")
            whole = arrays.same_shape(array.expanded(range(len(shape) - array.ndim)).shape, shape)
            flow.check(whole, ValueError, "an operand that is written cannot be broadcast")
    size = arrays.size_of(shape)
    if "zerosize_ok" not in words:
        flow.check(size > 0, ValueError, "Iteration of zero-sized operands is not enabled")
    views = [array if array.shape == tuple(shape) else _stretched(array, shape) for array in operands]
    offset = _offsets(views, name)

    def item(k: Value) -> Term:
        found = [view.view((), (), offset(view, k)) for view in views]
        found = [x if is_written else read_only(x) for x, is_written in zip(found, written, strict=True)]
        return found[0] if len(found) == 1 else Tuple(found)

    return Iteration(ZERO, size, item, depth=len(analysis().loops))


@lowers(np.isfortran)
def _is_fortran(a: Term) -> Term:
    if not isinstance(a, Array):
        raise arguments.wrong(a, "an array")
    a.inspect()
    return python_bool(creation.is_fortran(a))
