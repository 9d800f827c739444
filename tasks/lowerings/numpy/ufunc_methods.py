"""The ufuncs' `at` and `reduceat`. `ufuncs` has `outer`, and `reductions` has `reduce` and `accumulate`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import NOTHING, Array, Scalar, Static, Term
from kernelyard.tasks.analyze.terms.casting import astype, operand
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.lowerings.numpy import arrays, gathering, indexing, orders, reductions, ufunc_loops, ufuncs
from kernelyard.tasks.lowerings.numpy.arrays import Indices
from kernelyard.tasks.lowerings.numpy.axes import with_axis
from kernelyard.tasks.lowerings.numpy.in_python import segments
from kernelyard.tasks.lowerings.numpy.reductions import FIRST_AXIS
from kernelyard.tasks.lowerings.numpy.registry import lowers
from kernelyard.tasks.model import versions
from kernelyard.tasks.model.diagnostics import CompileError


def _at(ufunc: np.ufunc, a: Term, indices: Term, b: Term = NOTHING, /) -> Term:
    """Unbuffered, so that a repeated index counts each time."""
    if not isinstance(a, Array):
        raise arguments.wrong(a, "an array")
    if (b is NOTHING) != (ufunc.nin == 1):
        flow.fail(ValueError, f"`{ufunc.__name__}.at` takes {ufunc.nin + 1} arguments")
    arrays.require_writable(a)
    if isinstance(b, Scalar) and b.type.weak and versions.ufunc_at_takes_weak_scalars():
        b = operand(b, ufuncs.resolve(ufunc, (a.dtype, b.type), None, "same_kind")[1])
    others = [] if b is NOTHING else [gathering.detached(arrays.as_array(b), a)]
    loop = ufuncs.loop_for(ufunc, (a.dtype, *(x.dtype for x in others)))
    view, advanced, place, _ = indexing.subscript(a, indices)
    advanced = [replace(entry, index=gathering.detached(entry.index, a)) for entry in advanced]
    shape, address = gathering.addresses(view, advanced, place)
    for other in others:
        arrays.fit_strictly(other.shape, shape, "an operand of shape {} does not broadcast to the indexed shape {}")
        if ufunc is np.power and loop[1].kind == "i":
            ufuncs.refuse_negative_powers(other, shape)

    def step(at: Indices) -> None:
        offset = address(at)
        items = [arguments.load(a, offset), *(arrays.element(other, at) for other in others)]
        new = ufunc_loops.compute(ufunc, loop[-1], *map(astype, items, loop))
        arrays.store(a, offset, astype(new, a.dtype))

    arrays.sweep(shape, lambda: arrays.nest(shape, step))
    return NOTHING


def _reduceat(
    ufunc: np.ufunc, /, array: Term, indices: Term, axis: Term = FIRST_AXIS, dtype: Term = NOTHING, out: Term = NOTHING
) -> Term:
    source = arrays.as_array(array)
    if not source.ndim:
        flow.fail(TypeError, "cannot reduceat on a scalar")
    kind = Static(to_dtype(reductions.result_type(ufunc, source, dtype, out)))
    if ufunc is np.power:
        _refuse_floats(source, dtype, out)

    def along(k: int) -> Term:
        others = [j for j in range(source.ndim) if j != k]
        made = compiled(segments.reduced)(Static(ufunc), source.transposed([k, *others]), indices, kind)
        restored = arrays.as_array(made).transposed([[k, *others].index(j) for j in range(source.ndim)])
        model = source.transposed(others).expanded([k])  # The reduced axis has no say in the order.
        return reductions.write_out(arrays.arranged(restored, orders.iterated(source.ndim, model)), out)

    return with_axis(axis, source.ndim, along)


def _reduce_powers(
    array: Term, axis: Term = FIRST_AXIS, dtype: Term = NOTHING, out: Term = NOTHING, keepdims: Term = reductions.NO
) -> Term:
    _refuse_floats(arrays.as_array(array), dtype, out)
    _check_exponents(array, axis, dtype, out)
    return reductions.reduce(np.power, array, axis, dtype, out, keepdims)


def _accumulate_powers(array: Term, axis: Term = FIRST_AXIS, dtype: Term = NOTHING, out: Term = NOTHING) -> Term:
    _check_exponents(array, axis, dtype, out)
    return reductions.accumulate(np.power, array, axis, dtype, out)


def _refuse_floats(array: Array, dtype: Term, out: Term) -> None:
    """NumPy's vector loop for them does not reduce, so its answer depends on the CPU."""
    if reductions.result_type(np.power, array, dtype, out).kind == "f":
        raise CompileError("reducing floats with `np.power` is not supported", "write a loop")


def _check_exponents(array: Term, axis: Term, dtype: Term, out: Term) -> None:
    source = arrays.as_array(array)
    kind = reductions.result_type(np.power, source, dtype, out)
    if kind.kind == "i" and source.ndim:
        compiled(segments.check_exponents)(source, FIRST_AXIS if axis is NOTHING else axis, Static(to_dtype(kind)))


lowers(np.power.reduce)(_reduce_powers)
lowers(np.power.accumulate)(_accumulate_powers)
for _ufunc in ufuncs.UFUNCS:
    if _ufunc.nout == 1:
        lowers(_ufunc.at)(partial(_at, _ufunc))
    if (_ufunc.nin, _ufunc.nout) == (2, 1):
        lowers(_ufunc.reduceat)(partial(_reduceat, _ufunc))
