"""Reductions and running totals: `ufunc.reduce`, `ufunc.accumulate`, and the functions that are names for them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import apply
from kernelyard.tasks.analyze.terms import NOTHING, Array, Scalar, Term, numpy_scalar, python_bool, python_int, scalar
from kernelyard.tasks.analyze.terms.casting import astype, constructed, promote
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import equals, maximum
from kernelyard.tasks.dialects.whole_array import ELEMENT, FOLD, GENERATE, GENERATE_STRIDED, IndexedView, Reduction
from kernelyard.tasks.ir.core import FALSE, ONE, ZERO, Constant, Value, integer
from kernelyard.tasks.lowerings.numpy import arrays, orders, ufunc_loops, ufuncs
from kernelyard.tasks.lowerings.numpy.arrays import Indices, element
from kernelyard.tasks.lowerings.numpy.axes import with_axes, with_axis
from kernelyard.tasks.lowerings.numpy.folds import FEW, Fold
from kernelyard.tasks.lowerings.numpy.registry import lowers, method
from kernelyard.tasks.lowerings.numpy.ufuncs import EVERYWHERE, choose_item
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import BOOLEAN, INT64, UINT64, ScalarType

NO = python_bool(False)
FIRST_AXIS = python_int(ZERO)
#: The longest last axes that are too short for vectors: one that is reduced, and one that is kept.
_SHORT_REDUCED, _SHORT_KEPT = 11, 7


def _operands(array: Array) -> list[Array]:
    """The arrays in memory, with as many axes, that an expression is of."""
    found, pending, seen = [], [array], set()
    while pending:
        view = pending.pop()
        producer = orders.unmarked(view.buffer).source
        if producer is None or not (producer.op is GENERATE_STRIDED or (producer.op is GENERATE and view.c_contiguous)):
            found.append(view)
        elif producer not in seen:
            seen.add(producer)
            windows = [IndexedView.of(ELEMENT, s.args) for s in producer.regions[0].body if s.op is ELEMENT]
            whole = [w for w in windows if len(w.shape) == array.ndim and ONE not in w.shape]
            pending += [Array(array.dtype, w.buffer, w.offset, tuple(w.shape), tuple(w.strides)) for w in whole]
    return found


def _runs_down_columns(array: Array) -> Value:
    """Whether NumPy would loop in Fortran's order. Where operands disagree it keeps C's, and sums rows pairwise."""
    operands = _operands(array)
    if not any(map(orders.has_any_strides, operands)):
        return FALSE
    some, against = FALSE, FALSE
    for view in operands:
        first, last = (maximum(stride, -stride) for stride in (view.strides[0], view.strides[-1]))
        counts = (view.shape[0] > 1) & (view.shape[-1] > 1)
        some |= counts & arrays.is_fortran_at_run_time(view)
        against |= counts & (last > 0) & (last < first)
    return some & ~against


def _is_plain(fold: Fold, array: Array) -> bool:
    """Whether a `fold` statement can stand for it, which leaves its loops to the optimize stage."""
    arithmetic = fold.ufunc in (np.add, np.multiply) and fold.dtype is not BOOLEAN
    extreme = fold.ufunc in (np.maximum, np.minimum) and fold.dtype is array.dtype
    real = "c" not in (fold.dtype.kind, array.dtype.kind)
    # A subclass has steps of its own, which the statement would lose.
    return type(fold) is Fold and (arithmetic or extreme) and real and arrays.size_of(array.shape).high > FEW


def fold_along(fold: Fold, array: Array, axes: Sequence[int], initial: Scalar | None) -> Scalar | Array:
    """Loop in the order of memory. Trailing reduced axes fold in a register, and others into the result."""
    start = fold.neutral if initial is None else astype(initial, fold.wide)
    order = orders.order_like(array)
    usual = list(range(array.ndim))[:: 1 if order == "C" else -1]
    if fold.neutral is None:
        usual.sort(key=axes.__contains__)
    fortran = _runs_down_columns(array) if fold.neutral is not None and order == "C" else FALSE
    nests = [usual] if fortran is FALSE else [usual, usual[::-1]]
    kept = [axis for axis in range(array.ndim) if axis not in axes]

    def split(loops: Sequence[int]) -> int:
        return max((place + 1 for place, axis in enumerate(loops) if axis in kept), default=0)

    def item_of(view: Array, at: Indices) -> Scalar:
        return astype(astype(element(view, at), fold.dtype), fold.wide)

    def total(loops: Sequence[int], at: Indices, start: Scalar | None) -> Scalar:
        view = array.transposed(loops)
        if len(at) == view.ndim and start is None:
            return item_of(view, at)
        shape, stride = view.shape[len(at) :], view.strides[-1] if view.ndim else ONE
        return fold.over(shape, lambda ks: item_of(view, [*at, *ks]), start, stride, repeated=bool(at))

    def in_either_order(build: Callable[[Sequence[int]], Sequence[Value]]) -> Sequence[Value]:
        return flow.choose(fortran, lambda: build(usual[::-1]), lambda: build(usual))

    if not kept and fortran is FALSE and initial is None and _is_plain(fold, array):
        view = array.transposed(usual)
        detail = Reduction(fold.ufunc.__name__, array.dtype, fold.dtype)
        return astype(
            numpy_scalar(FOLD(view.buffer, view.offset, *view.shape, *view.strides, detail=detail)), fold.dtype
        )
    if not kept:
        parts = arrays.sweep(array.shape, partial(in_either_order, lambda loops: total(loops, (), start).parts))
        return astype(Scalar(fold.wide, parts), fold.dtype)

    revisited = any(len(kept) < split(loops) for loops in nests)
    result = arrays.allocate([array.shape[axis] for axis in kept], fold.wide if revisited else fold.dtype, order)
    if revisited and start is not None:
        arrays.copy_into(result, start)

    def fill(loops: Sequence[int]) -> Sequence[Value]:
        def step(at: Indices) -> None:
            offset = arrays.offset_of(result, [at[loops.index(axis)] for axis in kept])
            found = total(loops, at, arguments.load(result, offset) if revisited else start)
            arrays.store(result, offset, astype(found, result.dtype))

        outer = [array.shape[axis] for axis in loops[: split(loops)]]
        return arrays.nest(outer, step, independent=len(outer) == array.ndim)

    def fill_by_items() -> Sequence[Value]:
        """One whole result at a time, in the form that `optimize/jam.py` looks for."""
        assert start is not None
        loops = [*(axis for axis in usual if axis in kept), *axes]
        view = array.transposed(loops)

        def step(at: Indices) -> None:
            found = fold.between(at, ZERO, view.shape[-1], partial(item_of, view), start, flow.Hints(cold=True))
            offset = arrays.offset_of(result, [at[loops.index(axis)] for axis in kept])
            arrays.store(result, offset, astype(found, result.dtype))

        return arrays.nest(view.shape[:-1], step, independent=True)

    short, last = FALSE, array.shape[usual[-1]]
    if len(axes) == 1 and start is not None and not isinstance(last, Constant):
        limit = _SHORT_KEPT if usual[-1] in kept else _SHORT_REDUCED
        short = (last <= limit) & (array.shape[axes[0]] > 0) & ~fortran
    arrays.sweep(array.shape, lambda: flow.choose(short, fill_by_items, partial(in_either_order, fill)))
    result = result if result.dtype is fold.dtype else arrays.copy(result, fold.dtype)
    if len(kept) < 2:
        return result
    return arrays.arranged(result.expanded(axes), orders.iterated(array.ndim, array)).transposed(kept)


def result_type(ufunc: np.ufunc, array: Array, dtype: Term, out: Term) -> ScalarType:
    if dtype is not NOTHING:
        kind = arguments.dtype(dtype)
    elif isinstance(out, Array):
        kind = promote(out.dtype, array.dtype)
    elif ufunc in (np.add, np.multiply) and array.dtype.kind in "biu":
        kind = UINT64 if array.dtype.kind == "u" else INT64
    else:
        kind = array.dtype
    loop = ufuncs.resolve(ufunc, (kind, kind))
    if loop[2] is not loop[0] and not ufunc.__name__.startswith("logical"):
        raise CompileError(f"NumPy cannot reduce {kind} with `{ufunc.__name__}`")
    return loop[2]


def write_out(result: Scalar | Array, out: Term) -> Term:
    """Put a result in `out`, if that is given."""
    if out is NOTHING:
        return result
    target = ufuncs.output(out)
    shape = arrays.shape_of(result)
    arrays.check_shapes(
        arrays.same_shape(shape, target.shape),
        ValueError,
        "a result of shape {} does not match `out`, of shape {}",
        shape,
        target.shape,
    )
    arrays.copy_into(target, astype(result, target.dtype) if isinstance(result, Scalar) else result)
    return target


def restore_axes(result: Scalar | Array, ndim: int, axes: Sequence[int], keepdims: Term) -> Scalar | Array:
    return arrays.as_array(result).expanded(axes) if arguments.known(keepdims, "`keepdims`") and ndim else result


def as_one_axis(array: Array) -> Array | None:
    """A contiguous array as a vector, unless it is an expression that should fuse into the loops that read it."""
    pending = orders.unmarked(array.buffer).operands_if(GENERATE) is not None
    whole = array.ndim > 1 and not pending and (array.c_contiguous or array.f_contiguous)
    return array.view([arrays.size_of(array.shape)], [ONE]) if whole else None


def reduce(
    ufunc: np.ufunc,
    /,
    array: Term,
    axis: Term = FIRST_AXIS,
    dtype: Term = NOTHING,
    out: Term = NOTHING,
    keepdims: Term = NO,
    initial: Term = NOTHING,
    where: Term = EVERYWHERE,
) -> Term:
    is_truth = ufunc in (np.logical_or, np.logical_and) and ufuncs.is_everywhere(where)
    if is_truth and isinstance(array, Scalar) and axis is NOTHING and dtype is NOTHING:
        return write_out(astype(array, BOOLEAN), out)
    source = arrays.as_array(array)
    fold = Fold(ufunc, result_type(ufunc, source, dtype, out))
    first = None if initial is NOTHING else constructed(arguments.number(initial), fold.dtype)
    if not ufuncs.is_everywhere(where):
        if fold.neutral is None:
            raise CompileError(f"reducing with `{ufunc.__name__}` and `where` is not supported")
        if ufunc.identity is None and first is None:
            raise CompileError(f"reducing with `{ufunc.__name__}` and `where` needs `initial`")
        mask = arrays.as_mask(where, source.shape)
        source = arrays.as_array(
            apply(np.where, mask, arrays.copy(source, fold.dtype), astype(fold.neutral, fold.dtype))
        )

    def along(axes: Sequence[int]) -> Term:
        if fold.neutral is None and len(axes) > 1:
            flow.fail(
                ValueError,
                f"reduction operation '{ufunc.__name__}' is not reorderable, so at most one axis may be specified",
            )

        def require_items() -> None:
            if ufunc.identity is None and first is None:
                message = f"zero-size array of shape {{}} to reduction operation {ufunc.__name__} which has no identity"
                filled = arrays.all_of([source.shape[k] > 0 for k in axes])
                arrays.check_shapes(filled, ValueError, message, source.shape)

        if len(axes) < source.ndim:
            require_items()
            result = fold_along(fold, source, axes, first)
        else:
            vector = as_one_axis(source)
            result = fold_along(fold, vector, (0,), first) if vector else fold_along(fold, source, axes, first)
            require_items()  # Afterwards, so that the items of a selection can be counted in the same loop.
        return write_out(restore_axes(result, source.ndim, axes, keepdims), out)

    return with_axes(axis if source.ndim or not is_end(axis) else NOTHING, source.ndim, along)


def is_end(axis: Term) -> bool:
    return isinstance(axis, Scalar) and axis.literal in (0, -1)


def _total(
    ufunc: np.ufunc,
    a: Term,
    axis: Term = NOTHING,
    dtype: Term = NOTHING,
    out: Term = NOTHING,
    keepdims: Term = NO,
    initial: Term = NOTHING,
    where: Term = EVERYWHERE,
) -> Term:
    return reduce(ufunc, a, axis, dtype, out, keepdims, initial, where)


def _extreme(
    ufunc: np.ufunc,
    a: Term,
    axis: Term = NOTHING,
    out: Term = NOTHING,
    keepdims: Term = NO,
    initial: Term = NOTHING,
    where: Term = EVERYWHERE,
) -> Term:
    return reduce(ufunc, a, axis, NOTHING, out, keepdims, initial, where)


def _test(
    ufunc: np.ufunc,
    a: Term,
    axis: Term = NOTHING,
    out: Term = NOTHING,
    keepdims: Term = NO,
    *,
    where: Term = EVERYWHERE,
) -> Term:
    return reduce(ufunc, a, axis, NOTHING, out, keepdims, NOTHING, where)


def accumulate(
    ufunc: np.ufunc, /, array: Term, axis: Term = FIRST_AXIS, dtype: Term = NOTHING, out: Term = NOTHING
) -> Term:
    source = arrays.as_array(array)
    kind = result_type(ufunc, source, dtype, out)

    def along(k: int) -> Term:
        result = arrays.allocate(source.shape, kind)

        def put(at: Indices, before: Scalar) -> Sequence[Value]:
            item = astype(element(source, at), kind)
            total = choose_item(numpy_scalar(equals(at[k], 0)), item, ufunc_loops.compute(ufunc, kind, before, item))
            arrays.store(result, arrays.offset_of(result, at), total)
            return total.parts

        def from_memory(at: Indices) -> None:
            put(at, arrays.load(result, [*at[:k], maximum(at[k] - 1, 0), *at[k + 1 :]]))

        def loops() -> None:
            if k == source.ndim - 1:
                arrays.nest(source.shape, lambda at, *total: put(at, Scalar(kind, total)), *scalar(kind, 0).parts)
            else:
                arrays.nest(source.shape, from_memory, independent=True)

        arrays.sweep(source.shape, loops)
        return write_out(arrays.arranged(result, orders.iterated(source.ndim, source)), out)

    return with_axis(axis, source.ndim, along)


def _running(ufunc: np.ufunc, a: Term, axis: Term = NOTHING, dtype: Term = NOTHING, out: Term = NOTHING) -> Term:
    a = arrays.as_operand(a)
    if axis is NOTHING or not arrays.shape_of(a):
        a, axis = apply(np.reshape, a, python_int(integer(-1))), FIRST_AXIS if axis is NOTHING else axis
    return accumulate(ufunc, a, axis, dtype, out)


for _ufunc in ufuncs.UFUNCS:
    if (_ufunc.nin, _ufunc.nout) == (2, 1) and _ufunc is not np.power:
        lowers(_ufunc.reduce)(partial(reduce, _ufunc))
        lowers(_ufunc.accumulate)(partial(accumulate, _ufunc))
for _name, _lowering, _ufunc in (
    ("sum", _total, np.add),
    ("prod", _total, np.multiply),
    ("max", _extreme, np.maximum),
    ("min", _extreme, np.minimum),
    ("any", _test, np.logical_or),
    ("all", _test, np.logical_and),
    ("cumsum", _running, np.add),
    ("cumprod", _running, np.multiply),
):
    lowers(getattr(np, _name), *method(_name))(partial(_lowering, _ufunc))
lowers(np.amax)(partial(_extreme, np.maximum))
lowers(np.amin)(partial(_extreme, np.minimum))
