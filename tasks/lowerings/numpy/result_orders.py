"""The memory order of each function in `in_python` whose steps would not give it NumPy's by themselves."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import NOTHING, Array, Scalar, Term, Tuple, packed_strides
from kernelyard.tasks.dialects.arith import differs, select
from kernelyard.tasks.ir.core import ZERO
from kernelyard.tasks.lowerings.numpy import arrays, creation, orders
from kernelyard.tasks.lowerings.numpy.axes import with_axes, with_axis
from kernelyard.tasks.lowerings.numpy.in_python import arranging, elementwise, linalg, ordering, series, statistics
from kernelyard.tasks.lowerings.numpy.orders import Order, Rule
from kernelyard.tasks.lowerings.numpy.registry import dialect, lowers

#: The modules that must have registered their functions first.
_AFTER = arranging, elementwise, linalg, ordering, series, statistics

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
        if isinstance(result, Tuple):
            return Tuple([each(item, given) for item in result.items], result.cls)
        if not isinstance(result, Array) or result.ndim < 2 or any(result is term for term in given.values()):
            return result
        return arrange(result, next(iter(given.values())), given)

    @functools.wraps(ordinary)
    def lowering(*args: Term, **keywords: Term) -> Term:
        result = ordinary(*args, **keywords)
        if not isinstance(result, Array | Tuple) or (isinstance(result, Array) and result.ndim < 2):
            return result
        given: Any = inspect.signature(ordinary).bind(*args, **keywords).arguments
        return each(result, given) if given.get("out", NOTHING) is NOTHING else result

    return lowering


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
        return made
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
        return made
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


@_arranges(np.median, np.nanmedian)
def _as_a_copy_reduced(made: Array, a: Term, given: Mapping[str, Term]) -> Term:
    axis = given.get("axis", NOTHING)
    if not isinstance(a, Array) or axis is NOTHING or len(arguments.items(axis)) > 1:
        return made
    if made.ndim == a.ndim:
        return arrays.arranged(made, orders.like(a))

    def along(axes: Any) -> Term:
        kept = [k for k in range(a.ndim) if k not in axes]
        return arrays.arranged(made.expanded(axes), orders.like(a)).transposed(kept)

    return with_axes(axis, a.ndim, along)
