"""Calling the author's function on each item, row or piece of an array."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.in_python import compiled, unsupported
from kernelyard.tasks.analyze.terms import NOTHING, Closure, Method, Static, Term, Tuple, is_big, python_bool
from kernelyard.tasks.lowerings.numpy.primitives import as_ufunc_orders, at_axis, each, strong
from kernelyard.tasks.lowerings.numpy.reductions import NO
from kernelyard.tasks.lowerings.numpy.registry import implements, lowers, primitive


@implements(np.apply_along_axis)
def apply_along_axis(func1d: Any, axis: int, arr: Any, *args: Any) -> Any:
    return at_axis(_apply_along, np.asarray(arr), axis, func1d, args)


def _apply_along(a: Any, axis: int, function: Any, args: Any) -> Any:
    """The first result gives the dtype and the shape for all."""
    rows = np.moveaxis(a, axis, -1)
    outer = rows.shape[:-1]
    if 0 in outer:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    first = strong(function(rows[(0,) * len(outer)], *args))
    if a.ndim == 1:
        return np.array(first)
    made = np.empty(outer + first.shape, first.dtype)
    made[(0,) * len(outer)] = first
    for k, at in enumerate(np.ndindex(outer)):
        if k:
            made[at] = strong(function(rows[at], *args)).astype(made.dtype, copy=False)
    return np.moveaxis(made, tuple(range(len(outer), made.ndim)), tuple(range(axis, axis + first.ndim)))


@implements(np.apply_over_axes)
def apply_over_axes(func: Any, a: Any, axes: Any) -> Any:
    for given in (axes,) if np.ndim(axes) == 0 else tuple(axes):
        axis = given + a.ndim if given < 0 else given
        result = func(a, axis)
        if not a.ndim - 1 <= result.ndim <= a.ndim:
            raise ValueError("function is not returning an array of the correct shape")
        a = result if result.ndim == a.ndim else np.expand_dims(result, axis)
    return a


@lowers(np.vectorize)
def _vectorize(pyfunc: Term, otypes: Term = NOTHING, *, cache: Term = NO) -> Term:
    arguments.option(cache, "cache", False)
    codes = arguments.known(otypes, "`otypes`")
    with arguments.at_compile_time():
        dtypes = NOTHING if codes is None else Tuple([Static(np.dtype(code)) for code in codes])
    return Method((pyfunc, dtypes), _call_vectorized)


def _first(a: Any) -> Any:
    if a.size == 0:
        raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
    return a[(0,) * a.ndim]


def _item(given: Any, view: Any, at: Any) -> Any:
    """As an array of objects would hold it: an array's is a Python number, and any other is as it was given."""
    if isinstance(given, np.ndarray):
        return view[at].item()
    if np.ndim(given) > 1:
        unsupported("for nested lists")
    return given[at[-1] if len(given) > 1 else 0] if np.ndim(given) else given


def _items(given: Any, views: Any, at: Any) -> Any:
    return (_item(given[0], views[0], at), *_items(given[1:], views[1:], at)) if given else ()


def _dtype_of(x: Any) -> Any:
    if np.ndim(x):
        unsupported("for a function that does not give numbers")
    return strong(x).dtype


def _as_tuple(x: Any) -> Any:
    return x if isinstance(x, tuple) else (x,)


def _empty(dtype: Any, shape: Any) -> Any:
    return np.empty(shape, dtype)


def _store(outputs: Any, at: Any, results: Any) -> None:
    if len(outputs) != len(results):
        unsupported("for a function whose number of results is not that of `otypes`")
    if outputs:
        outputs[0][at] = results[0]
        _store(outputs[1:], at, results[1:])


def vectorized(function: Any, otypes: Any, *args: Any) -> Any:
    """As in NumPy, a trial on NumPy's scalars gives the dtypes, and the calls that count are on Python's numbers."""
    operands = each(np.asarray, args)
    dtypes = each(_dtype_of, _as_tuple(function(*each(_first, operands)))) if otypes is None else otypes
    views = np.broadcast_arrays(*operands)
    outputs = each(_empty, dtypes, views[0].shape)
    for at in np.ndindex(views[0].shape):
        _store(outputs, at, _as_tuple(function(*_items(args, views, at))))
    made = each(as_ufunc_orders, outputs, *operands)
    return made if len(made) > 1 else made[0]


_call_vectorized = compiled(vectorized)


@primitive
def is_function(x: Term) -> Term:
    return python_bool(isinstance(x, Closure | Method) or (isinstance(x, Static) and not is_big(x)))


@implements(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any) -> Any:
    x, conditions, pieces = np.asarray(x), np.asarray(condlist, np.bool_), tuple(funclist)
    if conditions.ndim == x.ndim <= 1:
        if x.ndim and len(conditions) == 0:
            raise IndexError("index 0 is out of bounds for axis 0 with size 0")
        conditions = conditions[None]
    if conditions.ndim != x.ndim + 1:
        unsupported("with conditions that have another number of axes than `x`")
    if not len(pieces) - 1 <= len(conditions) <= len(pieces):
        raise ValueError(f"{len(conditions)} conditions need as many functions, or one more")
    made = np.zeros_like(x)
    _fill_pieces(made[None], x[None], conditions, pieces, 0, args)
    return made


def _fill_pieces(made: Any, x: Any, conditions: Any, pieces: Any, k: int, args: Any) -> None:
    if k == len(pieces):
        return
    mask = conditions[k : k + 1] if k < len(conditions) else ~np.any(conditions, 0, keepdims=True)
    if not is_function(pieces[k]):
        made[mask] = pieces[k]
    elif len(chosen := x[mask]):
        made[mask] = pieces[k](chosen, *args)
    _fill_pieces(made, x, conditions, pieces, k + 1, args)


@implements(np.fromiter)
def fromiter(iter: Any, dtype: Any, count: int = -1) -> Any:
    made, filled = np.empty(count if count >= 0 else 16, dtype), 0
    if count > 0 or count == -1:  # For a lesser count, NumPy reads nothing.
        for item in iter:
            if filled == len(made):
                made = np.concatenate((made, made))
            made[filled] = item
            filled += 1
            if filled == count:
                break
    if filled < count:
        raise ValueError(f"iterator too short: Expected {count} but iterator had only {filled} items.")
    return made[:filled]
