"""The memory order of each function in `in_python` whose steps would not give it NumPy's by themselves."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import NOTHING, Array, ListLiteral, Scalar, Term, Tuple, Union, packed_strides
from kernelyard.tasks.dialects.arith import differs, equals, select
from kernelyard.tasks.ir.core import FALSE, TRUE, ZERO, Value, integer
from kernelyard.tasks.lowerings.numpy import arrays, creation, orders
from kernelyard.tasks.lowerings.numpy.axes import with_axes, with_axis
from kernelyard.tasks.lowerings.numpy.in_python import (
    arranging,
    blocks,
    elementwise,
    linalg,
    ordering,
    series,
    statistics,
)
from kernelyard.tasks.lowerings.numpy.orders import Order, Rule
from kernelyard.tasks.lowerings.numpy.registry import dialect, lowers

#: The modules that must have registered their functions first.
_AFTER = arranging, blocks, elementwise, linalg, ordering, series, statistics

#: From this length, `np.nanmedian` takes one row at a time, into an array in C's order.
_LONG_ROW = 600
#: `np.block` is large if its size times the depth of its lists is more than this.
_LARGE_BLOCK = 2**19

#: It takes the result, the first argument, and all the arguments that were given, by name.
_Arrange = Callable[[Array, Term, Mapping[str, Term]], Term]


def _arranges(*subjects: object) -> Callable[[_Arrange], _Arrange]:
    def register(arrange: _Arrange) -> _Arrange:
        for subject in subjects:
            lowers(subject)(_arranged(dialect.lowerings[subject], arrange))
        return arrange

    return register


def _arranged(ordinary: Callable[..., Term], arrange: _Arrange) -> Callable[..., Term]:
    def each(result: Term, given: Mapping[str, Term]) -> Term:
        if isinstance(result, Union) and any(isinstance(case, Array) and case.ndim > 1 for case in result.cases):
            return analysis().split(result, (result,), lambda terms: each(terms[0], given))
        if isinstance(result, Tuple):
            return Tuple([each(item, given) for item in result.items], result.cls)
        if not isinstance(result, Array) or result.ndim < 2 or any(result is term for term in given.values()):
            return result
        return arrange(result, next(iter(given.values())), given)

    @functools.wraps(ordinary)
    def lowering(*args: Term, **keywords: Term) -> Term:
        result = ordinary(*args, **keywords)
        if not isinstance(result, Array | Tuple | Union) or (isinstance(result, Array) and result.ndim < 2):
            return result
        given: Any = inspect.signature(ordinary).bind(*args, **keywords).arguments
        return each(result, given) if given.get("out", NOTHING) is NOTHING else result

    return lowering


def _kept(made: Array, *models: Term) -> Array:
    """The result as it is, which suits models in C's order. Theirs may be only a guess, so it follows them."""
    buffers = [x.buffer for x in models if isinstance(x, Array) and len(orders.long_axes(x.shape)) > 1]
    return orders.Plan(range(made.ndim), models=buffers).mark(made)


def _copy_of(model: Term, ndim: int) -> Order:
    return orders.like(model) if isinstance(model, Array) and model.ndim == ndim else orders.fixed(range(ndim))


@_arranges(np.take, (Array, "take"), np.select, np.isin)
def _in_c_order(made: Array, first: Term, given: Mapping[str, Term]) -> Term:
    return arrays.arranged(made, orders.fixed(range(made.ndim)))


@_arranges(np.linspace)
def _spaced(made: Array, start: Term, given: Mapping[str, Term]) -> Term:
    ends = [end for end in (start, given["stop"]) if isinstance(end, Array) and end.ndim > 1]
    if made.ndim <= max((end.ndim for end in ends), default=made.ndim):
        return made

    def along(axis: int) -> Term:
        others = [k for k in range(made.ndim) if k != axis]
        return arrays.arranged(made, Order([Rule([axis]), Rule(others, ends, iterated=True)]))

    return with_axis(given["axis"], made.ndim, along) if "axis" in given else along(0)


@_arranges(np.iscomplex)
def _plain_if_real(made: Array, x: Term, given: Mapping[str, Term]) -> Term:
    return _in_c_order(made, x, given) if isinstance(x, Array) and x.dtype.kind != "c" else made


@_arranges(np.unique)
def _unique_rows(made: Array, ar: Term, given: Mapping[str, Term]) -> Term:
    def along(axis: int) -> Term:
        return arrays.arranged(made, orders.fixed([axis, *(k for k in range(made.ndim) if k != axis)]))

    axis = given.get("axis", NOTHING)
    return made if axis is NOTHING else with_axis(axis, made.ndim, along)


@_arranges(np.linalg.matrix_power)
def _power(made: Array, a: Term, given: Mapping[str, Term]) -> Term:
    if not isinstance(a, Array) or a.c_contiguous:
        return _kept(made, a)
    return analysis().branch(differs(arguments.index(given["n"]), 0), lambda: made, lambda: _as_a_copy(made, a, given))


@_arranges(np.argwhere)
def _transposed(made: Array, first: Term, given: Mapping[str, Term]) -> Term:
    return arrays.arranged(made, orders.fixed((1, 0)))


@_arranges(np.sort, np.gradient, np.polyval, np.nancumsum, np.nancumprod)
def _as_a_copy(made: Array, first: Term, given: Mapping[str, Term]) -> Term:
    return arrays.arranged(made, _copy_of(given.get("x", first), made.ndim))


@_arranges(np.nan_to_num)
def _cleaned(made: Array, x: Term, given: Mapping[str, Term]) -> Term:
    copy = given.get("copy")
    return _as_a_copy(made, x, given) if copy is None or (isinstance(copy, Scalar) and copy.literal) else made


@_arranges(np.pad)
def _fortran_if_it_was(made: Array, array: Term, given: Mapping[str, Term]) -> Term:
    if not isinstance(array, Array):
        return made
    return arrays.arranged(made, creation.fortran_if_it_is(array, made.ndim, resized=made.shape != array.shape))


@_arranges(np.round, np.around, (Array, "round"))
def _rounded(made: Array, a: Term, given: Mapping[str, Term]) -> Term:
    """`np.rint` is a ufunc. Any other rounding starts with a copy, or with a new array in Fortran's order or C's."""
    if not isinstance(a, Array) or a.dtype.kind == "c":
        return _as_a_copy(made, a, given)
    decimals = arguments.index(given["decimals"]) if "decimals" in given else ZERO
    scaled = differs(decimals, 0) if a.dtype.kind in "bf" else decimals < 0
    return analysis().branch(scaled, lambda: _fortran_if_it_was(made, a, given), lambda: made)


@_arranges(np.tile)
def _tiled(made: Array, a: Term, given: Mapping[str, Term]) -> Term:
    """Once along every axis, it is a plain copy."""
    if not isinstance(a, Array) or a.c_contiguous:
        return _kept(made, a)
    model = a.expanded(range(made.ndim - a.ndim))
    once = arrays.same_shape(model.shape, made.shape)
    return arrays.arranged(made, orders.like(model.view(model.shape, [select(once, s, 0) for s in model.strides])))


@_arranges(np.clip, (Array, "clip"))
def _as_one_ufunc(made: Array, first: Term, given: Mapping[str, Term]) -> Term:
    return arrays.arranged(made, orders.iterated(made.ndim, *given.values()))


@_arranges(np.triu, np.tril)
def _as_chosen_by_a_mask(made: Array, m: Term, given: Mapping[str, Term]) -> Term:
    mask = made.view(made.shape[-2:], packed_strides(made.shape[-2:]))
    return arrays.arranged(made, orders.iterated(made.ndim, mask, m)) if made.ndim > 2 else made


def _reduced(made: Array, a: Term, given: Mapping[str, Term], order: Callable[[Array, Sequence[int]], Order]) -> Term:
    """The result of reducing some axes of a copy, which is in the order that a function of those axes gives."""
    axis = given.get("axis", NOTHING)
    if not isinstance(a, Array) or axis is NOTHING or a.c_contiguous:
        return _kept(made, a)

    def along(axes: Sequence[int]) -> Term:
        if made.ndim == a.ndim:
            return arrays.arranged(made, order(a, axes))
        kept = [k for k in range(a.ndim) if k not in axes]
        return arrays.arranged(made.expanded(axes), order(a, axes)).transposed(kept)

    return with_axes(axis, a.ndim, along)


@_arranges(np.nansum, np.nanprod, np.nanmean, np.nanvar, np.nanstd)
def _without_nans(made: Array, a: Term, given: Mapping[str, Term]) -> Term:
    if not isinstance(a, Array) or a.dtype.kind not in "fc" or isinstance(given.get("where"), Array):
        return made
    return _reduced(made, a, given, lambda a, axes: orders.like(a))


def _merged(a: Array, axes: Sequence[int], condition: Value = TRUE) -> Order:
    """A copy's order once `reshape` has made one axis of these. It is C's if that copies, or without `condition`."""
    step, started = ZERO, FALSE
    for k in sorted(axes, reverse=True):
        long = differs(a.shape[k], 1)
        condition &= ~(long & started & differs(a.strides[k], step))
        step, started = select(long, a.strides[k] * a.shape[k], step), started | long
    return replace(orders.like(orders.only_if(condition, a)), by_strides=len(axes) > 1)


@_arranges(np.median)
def _median(made: Array, a: Term, given: Mapping[str, Term]) -> Term:
    return _reduced(made, a, given, _merged)


@_arranges(np.nanmedian)
def _nanmedian(made: Array, a: Term, given: Mapping[str, Term]) -> Term:
    def order(a: Array, axes: Sequence[int]) -> Order:
        return _merged(a, axes, arrays.size_of([a.shape[k] for k in axes]) < _LONG_ROW)

    return _reduced(made, a, given, order)


def _blocks_in(term: Term) -> list[Array]:
    if isinstance(term, ListLiteral):
        return [block for item in term.items for block in _blocks_in(item)]
    return [term] if isinstance(term, Array) else []


@_arranges(np.block)
def _filled_if_large(made: Array, nested: Term, given: Mapping[str, Term]) -> Term:
    """A large one is not concatenated. It is in Fortran's order if all its blocks are and some are not in C's."""
    parts, depth = _blocks_in(nested), 0
    while isinstance(nested, ListLiteral):
        nested, depth = nested.items[0], depth + 1
    if not depth or all(x.c_contiguous for x in parts):
        return _kept(made, *parts)
    large = arrays.size_of(made.shape) > _LARGE_BLOCK // depth
    all_c, all_fortran = (arrays.all_of([_is_packed(x, order) for x in parts]) for order in (1, -1))
    steps = [select(large & all_fortran & ~all_c, integer(k + 1), 0) for k in range(made.ndim)]
    models = [orders.only_if(~large, made), *(x.view(made.shape, steps) for x in parts)]
    rule = Rule(range(made.ndim), models, iterated=True)
    return arrays.arranged(made, Order([rule], orders.order_like(made), by_strides=True))


def _is_packed(x: Array, direction: int) -> Value:
    """As a flag of contiguity, C's or backwards Fortran's, but it does not count as a look at the array."""
    shape, strides = x.shape[::direction], x.strides[::direction]
    fits = [equals(n, 1) | equals(s, t) for n, s, t in zip(shape, strides, packed_strides(shape), strict=True)]
    return arrays.all_of(fits) | equals(arrays.size_of(shape), 0)
