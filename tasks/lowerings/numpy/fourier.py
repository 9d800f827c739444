"""`np.fft`. Each transform along one axis is NumPy's own loop, which also pads or cuts its input."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Array,
    Compound,
    Term,
    Tuple,
    extent,
    is_sequence,
    python_int,
    scalar,
)
from kernelyard.tasks.analyze.terms.casting import astype, from_dtype, promote
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import equals
from kernelyard.tasks.dialects.inner_loops import find_ufunc
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.core import FALSE, Value
from kernelyard.tasks.lowerings.numpy import arrays, creation, inner_loops, ufuncs
from kernelyard.tasks.lowerings.numpy.axes import with_axis
from kernelyard.tasks.lowerings.numpy.registry import implements, lowers
from kernelyard.tasks.model import versions
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.inner_loops import Loop
from kernelyard.tasks.model.limit_errors import BeyondTypes
from kernelyard.tasks.model.types import COMPLEX, FLOAT, INT, MACHINE, MAX_EXTENT, ScalarType

_LAST = scalar(INT, -1)
_LAST_TWO = Tuple([scalar(INT, -2), _LAST])

#: The `norm` with which each transform is divided by its length.
_SCALED = {"fft": "forward", "rfft": "forward", "hfft": "forward"} | dict.fromkeys(
    ("ifft", "irfft", "ihfft"), "backward"
)


@cache
def _loop(name: str, given: ScalarType, factor: ScalarType, wanted: ScalarType) -> Loop | None:
    """The one that NumPy would choose, which is not always the narrowest."""
    dtypes = to_dtype(given), int if factor is INT else to_dtype(factor), to_dtype(wanted)
    try:
        *inputs, output = map(from_dtype, find_ufunc(Loop(name, (), ())).resolve_dtypes(dtypes))
    except TypeError:
        return None
    return Loop(name, tuple(inputs), (output,))


def _length(a: Array, axis: Term) -> Value:
    return arguments.index(apply(operator.getitem, Tuple([python_int(n) for n in a.shape]), axis))


def _transform(
    name: str, a: Term, n: Term = NOTHING, axis: Term = _LAST, norm: Term = NOTHING, out: Term = NOTHING
) -> Term:
    array, to_real, from_real = arrays.as_array(a), name in ("irfft", "hfft"), name in ("rfft", "ihfft")
    if n is NOTHING:
        count = 2 * (_length(array, axis) - 1) if to_real else _length(array, axis)
    else:
        count = arguments.index(n)
    flow.check(count > 0, ValueError, "Invalid number of FFT data points ({0}) specified.", count)
    flow.check(count <= MAX_EXTENT, ValueError, "Maximum allowed dimension exceeded")
    count = extent(count)

    rule = "backward" if norm is NOTHING else arguments.known(norm, "`norm`")
    if rule not in ("backward", "ortho", "forward"):
        flow.fail(ValueError, 'Invalid norm value; should be "backward", "ortho" or "forward".')
    real, factor = MACHINE[promote(array.dtype, FLOAT)], scalar(INT, 1)
    if rule in ("ortho", _SCALED[name]):
        size = astype(python_int(count), real)
        factor = arguments.number(apply(np.reciprocal, apply(np.sqrt, size) if rule == "ortho" else size))
    if name == "hfft" and array.dtype.kind == "c":
        array = arrays.as_array(apply(np.conjugate, array))
    length = extent((count >> 1) + 1) if from_real else count

    def along(k: int) -> Term:
        shape = [length if j == k else each for j, each in enumerate(array.shape)]
        target = None if out is NOTHING else ufuncs.output(out)
        if target is not None:
            fits = equals(target.shape[k], length) if target.ndim == array.ndim else FALSE
            flow.check(fits, ValueError, "output array has wrong shape.")
        dtype = (real if to_real else promote(real, COMPLEX)) if target is None else target.dtype
        names = ("rfft_even", "rfft_odd") if from_real else ("irfft" if to_real else name,)
        loops = [loop for each in names if (loop := _loop(each, array.dtype, factor.type, dtype))]
        if not loops:
            raise CompileError(f"NumPy has no `{name}` from {array.dtype} to {dtype}")
        if to_real:  # NumPy would read an element that is not there.
            flow.check((array.shape[k] > 0) | equals(arrays.size_of(shape), 0), BeyondTypes, "there are no frequencies")

        order = creation.order_for(creation.KEEP_ORDER, array, shape) if versions.fft_keeps_order() else "C"
        made = arrays.allocate(shape, loops[0].outputs[0], order)
        axes = [*(j for j in range(array.ndim) if j != k), k]
        source = inner_loops.converted(array, loops[0].inputs[0]).transposed(axes)
        inputs = source, arrays.copy(factor, loops[0].inputs[1])

        def run(loop: Loop) -> Term:
            inner_loops.run(loop, inputs, [made.transposed(axes)])
            return NOTHING

        if from_real:
            analysis().branch(equals(count & 1, 0), partial(run, loops[0]), partial(run, loops[1]))
        else:
            run(loops[0])
        result = arrays.as_array(apply(np.conjugate, made)) if name == "ihfft" else made
        if target is None:
            return inner_loops.converted(result, dtype)
        arrays.copy_into(target, result)
        return NOTHING

    transformed = with_axis(axis, array.ndim, along)
    return transformed if out is NOTHING else out


def _listed(term: Term, what: str) -> Sequence[Term]:
    if not (isinstance(term, Compound) and is_sequence(term)):
        raise arguments.wrong(term, f"a tuple for `{what}`")
    return term.items


def _transform_axes(
    name: str, a: Term, s: Term = NOTHING, axes: Term = NOTHING, norm: Term = NOTHING, out: Term = NOTHING
) -> Term:
    """`name` is that of the transform along the last of the axes."""
    array = arrays.as_array(a)
    rank = array.ndim if s is NOTHING else len(_listed(s, "s"))
    places = [scalar(INT, k) for k in range(-rank, 0)] if axes is NOTHING else _listed(axes, "axes")
    counts: list[Term] = []
    if s is NOTHING:
        counts += [python_int(_length(array, axis)) for axis in places]
    elif rank != len(places):
        flow.fail(ValueError, "Shape and axes have different lengths.")
    else:
        counts += [_count(array, n, axis) for n, axis in zip(_listed(s, "s"), places, strict=True)]
    if not places and name in ("rfft", "irfft"):
        flow.fail(IndexError, "list index out of range")
    if s is NOTHING and name == "irfft":
        counts[-1] = python_int(2 * (_length(array, places[-1]) - 1))

    steps = [("ifft" if name[0] == "i" else "fft", n, axis, out) for n, axis in zip(counts, places, strict=True)]
    if name == "irfft":
        steps = [*((*step[:3], NOTHING) for step in steps[:-1]), (name, *steps[-1][1:])]
    elif name == "rfft":
        steps = [(name, *steps[-1][1:]), *steps[:-1][:: -1 if versions.rfftn_goes_backwards() else 1]]
    else:
        steps.reverse()
    result: Term = array
    for k, (each, n, axis, target) in enumerate(steps):
        with analysis().unrolled_copy(k):
            result = analysis().lower(partial(_transform, each), (result, n, axis, norm, target), {})
    return result


def _count(a: Array, n: Term, axis: Term) -> Term:
    """In `s`, -1 stands for the length that the axis has."""
    if n is NOTHING:
        return n
    count = arguments.index(n)
    return analysis().branch(equals(count, -1), lambda: python_int(_length(a, axis)), lambda: python_int(count))


def _transform_plane(
    name: str, a: Term, s: Term = NOTHING, axes: Term = _LAST_TWO, norm: Term = NOTHING, out: Term = NOTHING
) -> Term:
    used = name[0] != "i" or versions.every_fft_uses_out()
    return _transform_axes(name, a, s, axes, norm, out if used else NOTHING)


@lowers(np.fft.hfft)
def _hfft(a: Term, n: Term = NOTHING, axis: Term = _LAST, norm: Term = NOTHING, out: Term = NOTHING) -> Term:
    return _transform("hfft", a, n, axis, norm, out if versions.every_fft_uses_out() else NOTHING)


lowers(np.fft.ihfft)(partial(_transform, "ihfft"))
for _name in ("fft", "ifft", "rfft", "irfft"):
    for _suffix, _lowering in {"": _transform, "2": _transform_plane, "n": _transform_axes}.items():
        lowers(getattr(np.fft, _name + _suffix))(partial(_lowering, _name))


def _shift(sign: int, x: Term, axes: Term = NOTHING) -> Term:
    array = arrays.as_array(x)
    places = [scalar(INT, k) for k in range(array.ndim)] if axes is NOTHING else arguments.items(axes)
    shifts = [python_int(sign * (_length(array, axis) >> 1)) for axis in places]
    return apply(np.roll, array, Tuple(shifts), Tuple(places))


lowers(np.fft.fftshift)(partial(_shift, 1))
lowers(np.fft.ifftshift)(partial(_shift, -1))


def _spacing(n: Any, d: Any) -> Any:
    if not isinstance(n, (int, np.integer)):
        raise ValueError("n should be an integer")
    return 1.0 / (n * d)


@implements(np.fft.fftfreq)
def fftfreq(n: Any, d: Any = 1.0) -> Any:
    spacing = _spacing(n, d)
    if -(n // 2) > 0:  # That includes an unsigned integer, as in NumPy.
        raise ValueError("negative dimensions are not allowed")
    count = int(n)
    k = np.arange(count)
    return np.where(2 * k < count, k, k - count) * spacing


@implements(np.fft.rfftfreq)
def rfftfreq(n: Any, d: Any = 1.0) -> Any:
    return _spacing(n, d) * np.arange(int(n) // 2 + 1)
