"""Reductions and running totals: `ufunc.reduce`, `ufunc.accumulate`, and the functions that are names for them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import apply
from kernelyard.tasks.analyze.casting import astype, constructed, promote
from kernelyard.tasks.analyze.terms import (
    MACHINE,
    NOTHING,
    Array,
    Scalar,
    Term,
    numpy_scalar,
    python_bool,
    python_int,
    scalar,
)
from kernelyard.tasks.diagnostics import CompileError
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import ADD, RELAXED, UNORDERED, equals, maximum, minimum, select, within
from kernelyard.tasks.dialects.heap import GENERATE
from kernelyard.tasks.dialects.libm import intrinsic, is_finite
from kernelyard.tasks.dialects.numpy import arrays, kernels, ufuncs
from kernelyard.tasks.dialects.numpy.arrays import Indices, Shape, element
from kernelyard.tasks.dialects.numpy.axes import with_axes, with_axis
from kernelyard.tasks.dialects.numpy.registry import lowers, method
from kernelyard.tasks.dialects.numpy.shapes import expanded
from kernelyard.tasks.dialects.numpy.ufuncs import EVERYWHERE, choose_item
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import FALSE, ONE, TRUE, ZERO, Value, integer
from kernelyard.tasks.ir.types import (
    BOOLEAN,
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    INT64,
    LIMITS,
    UINT64,
    ScalarType,
)

NO = python_bool(False)
FIRST_AXIS = python_int(ZERO)

#: A float64 sum adds this many items plainly, spread over vector lanes, and adds those partial sums with compensation.
#: Without unit stride there is one lane, so the blocks are shorter.
_BLOCK, _STRIDED_BLOCK = 512, 32


def _worst(kind: ScalarType, *, greatest: bool) -> Scalar:
    """What every item beats or equals."""
    if kind.kind in "fc":
        far = -math.inf if greatest else math.inf
        return scalar(kind, complex(far, far) if kind.kind == "c" else far)
    return scalar(kind, LIMITS.get(kind, (0, 1))[0 if greatest else 1])


@dataclass(frozen=True)
class _Fold:
    ufunc: np.ufunc
    dtype: ScalarType

    @property
    def wide(self) -> ScalarType:
        """The accumulator's type. Single precision is summed in double, which beats summing it pairwise."""
        return (
            {FLOAT32: FLOAT64, COMPLEX64: COMPLEX128}.get(self.dtype, self.dtype)
            if self.ufunc is np.add
            else self.dtype
        )

    @property
    def neutral(self) -> Scalar | None:
        if self.ufunc in (np.maximum, np.minimum):
            return _worst(self.dtype, greatest=self.ufunc is np.maximum)
        if self.ufunc in (np.fmax, np.fmin):
            return (
                scalar(self.dtype, math.nan)
                if self.dtype.kind in "fc"
                else _worst(self.dtype, greatest=self.ufunc is np.fmax)
            )
        return None if self.ufunc.identity is None else scalar(self.wide, self.ufunc.identity)

    def step(self, total: Scalar, item: Scalar) -> Scalar:
        if self.ufunc is np.add and self.dtype.kind in "fc":
            mode = RELAXED if current().reassociate else UNORDERED
            return Scalar(total.type, [ADD(x, y, detail=mode) for x, y in zip(total.parts, item.parts, strict=True)])
        if self.ufunc in (np.maximum, np.minimum) and self.dtype.kind == "f":
            return numpy_scalar(intrinsic(self.ufunc.__name__, total.value, item.value))
        return kernels.compute(self.ufunc, total.type, total, item)

    def over(self, shape: Shape, item: Callable[[Indices], Scalar], start: Scalar | None, stride: Value) -> Scalar:
        """The fold of the items of a shape, in a register."""
        wide = self.wide
        if start is None:

            def after_first(at: Indices, begun: Value, *total: Value) -> Sequence[Value]:
                new = item(at)
                return TRUE, *choose_item(numpy_scalar(begun), self.step(Scalar(wide, total), new), new).parts

            return Scalar(wide, arrays.nest(shape, after_first, FALSE, *scalar(wide, 0).parts)[1:])
        if self.ufunc is np.add and MACHINE[self.dtype] is FLOAT64 and arrays.size_of(shape).high > _STRIDED_BLOCK:
            return self._compensated(shape, item, start, stride)
        return Scalar(
            wide, arrays.nest(shape, lambda at, *total: self.step(Scalar(wide, total), item(at)).parts, *start.parts)
        )

    def _compensated(self, shape: Shape, item: Callable[[Indices], Scalar], start: Scalar, stride: Value) -> Scalar:
        length, zero, count = shape[-1], scalar(self.dtype, 0), len(start.parts)
        shift = select(equals(stride, 1), integer(_BLOCK.bit_length() - 1), _STRIDED_BLOCK.bit_length() - 1)

        def block(outer: Indices, number: Value, *state: Value) -> Sequence[Value]:
            first = within(number << shift, 0, length)

            def add(k: Value, *total: Value) -> Sequence[Value]:
                return self.step(Scalar(self.dtype, total), item([*outer, k])).parts

            partials = flow.repeat(first, minimum(first + (ONE << shift), length), add, *zero.parts)
            totals, errors = [], []
            for total, error, part in zip(state[:count], state[count:], partials, strict=True):
                totals.append(new := total + part)  # Knuth's two-sum recovers what this rounds away.
                errors.append(error + ((total - (new - (new - total))) + (part - (new - total))))
            return *totals, *errors

        def row(outer: Indices, *state: Value) -> Sequence[Value]:
            return flow.repeat(ZERO, ((length - 1) >> shift) + 1, partial(block, outer), *state)

        state = arrays.nest(shape[:-1], row, *start.parts, *zero.parts)
        return Scalar(
            self.dtype, [select(is_finite(e), t + e, t) for t, e in zip(state[:count], state[count:], strict=True)]
        )

    def along(self, array: Array, axes: Sequence[int], initial: Scalar | None) -> Scalar | Array:
        """Loop in the order of memory. Trailing reduced axes fold in a register, and others into the result."""
        start = self.neutral if initial is None else astype(initial, self.wide)
        order = arrays.order_like(array)
        loops = list(range(array.ndim))[:: 1 if order == "C" else -1]
        if self.neutral is None:
            loops.sort(key=axes.__contains__)
        split = max((place + 1 for place, axis in enumerate(loops) if axis not in axes), default=0)
        outer, inner = ([array.shape[axis] for axis in part] for part in (loops[:split], loops[split:]))
        view = array.transposed(loops)

        def fold(at: Indices, start: Scalar | None) -> Scalar:
            def item(ks: Indices) -> Scalar:
                return astype(astype(element(view, [*at, *ks]), self.dtype), self.wide)

            if not inner and start is None:
                return item(())
            return self.over(inner, item, start, view.strides[-1] if inner else ONE)

        if not outer:
            return astype(Scalar(self.wide, arrays.sweep(array.shape, lambda: fold((), start).parts)), self.dtype)

        kept = [axis for axis in range(array.ndim) if axis not in axes]
        revisited = len(kept) < split
        result = arrays.allocate([array.shape[axis] for axis in kept], self.wide if revisited else self.dtype, order)
        if revisited and start is not None:
            arrays.copy_into(result, start)

        def step(at: Indices) -> None:
            offset = arrays.offset_of(result, [at[loops.index(axis)] for axis in kept])
            total = fold(at, arguments.load(result, offset) if revisited else start)
            arrays.store(result, offset, astype(total, result.dtype))

        arrays.sweep(array.shape, lambda: arrays.nest(outer, step, independent=not inner))
        return result if result.dtype is self.dtype else arrays.copy(result, self.dtype)


def _result_type(ufunc: np.ufunc, array: Array, dtype: Term, out: Term) -> ScalarType:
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


def deliver(result: Scalar | Array, out: Term) -> Term:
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


def _keeping(result: Scalar | Array, ndim: int, axes: Sequence[int], keepdims: Term) -> Scalar | Array:
    return expanded(arrays.as_array(result), axes) if arguments.known(keepdims, "`keepdims`") and ndim else result


def _as_one_axis(array: Array) -> Array | None:
    """A contiguous array as a vector, unless it is an expression that should fuse into the loops that read it."""
    pending = array.buffer.source is not None and array.buffer.source.op is GENERATE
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
    if isinstance(array, Scalar) and axis is NOTHING and dtype is NOTHING and ufunc in (np.logical_or, np.logical_and):
        return deliver(astype(array, BOOLEAN), out)
    source = arrays.as_array(array)
    fold = _Fold(ufunc, _result_type(ufunc, source, dtype, out))
    first = None if initial is NOTHING else constructed(arguments.number(initial), fold.dtype)
    if not ufuncs.is_everywhere(where):
        if fold.neutral is None or (ufunc.identity is None and first is None):
            raise CompileError(f"reducing with `{ufunc.__name__}` and `where` needs `initial`, or is not supported")
        arrays.fit(arrays.as_array(where).shape, source.shape)
        source = arrays.as_array(
            apply(np.where, where, arrays.copy(source, fold.dtype), astype(fold.neutral, fold.dtype))
        )

    def along(axes: Sequence[int]) -> Term:
        if fold.neutral is None and len(axes) > 1:
            flow.fail(
                ValueError,
                f"reduction operation '{ufunc.__name__}' is not reorderable, so at most one axis may be specified",
            )
        if ufunc.identity is None and first is None:
            message = f"zero-size array of shape {{}} to reduction operation {ufunc.__name__} which has no identity"
            arrays.check_shapes(arrays.all_of([source.shape[k] > 0 for k in axes]), ValueError, message, source.shape)
        vector = _as_one_axis(source) if len(axes) == source.ndim else None
        result = fold.along(vector, (0,), first) if vector else fold.along(source, axes, first)
        return deliver(_keeping(result, source.ndim, axes, keepdims), out)

    return with_axes(axis if source.ndim or not _is_end(axis) else NOTHING, source.ndim, along)


def _is_end(axis: Term) -> bool:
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


def _best(ufunc: np.ufunc, a: Term, axis: Term = NOTHING, out: Term = NOTHING, *, keepdims: Term = NO) -> Term:
    """Where the first of the greatest or least items is, or the first NaN."""
    array = arrays.as_array(a)
    greatest = ufunc is np.greater

    def has_nan(item: Scalar) -> Value:
        return kernels.compute(np.isnan, BOOLEAN, item).value

    def along(axes: Sequence[int]) -> Term:
        kept = [k for k in range(array.ndim) if k not in axes]
        view = array.transposed([*kept, *axes])
        outer, inner = view.shape[: len(kept)], view.shape[len(kept) :]
        message = f"attempt to get arg{'max' if greatest else 'min'} of an empty sequence, of shape {{}}"
        arrays.check_shapes(arrays.size_of(inner) > 0, ValueError, message, array.shape)

        def search(at: Indices) -> Value:
            def step(ks: Indices, count: Value, place: Value, *parts: Value) -> Sequence[Value]:
                best, item = Scalar(array.dtype, parts), element(view, [*at, *ks])
                better = kernels.compute(ufunc, BOOLEAN, item, best).value | (has_nan(item) & ~has_nan(best))
                return count + 1, *flow.choose(better, lambda: (count, *item.parts), lambda: (place, *parts))

            return arrays.nest(inner, step, ZERO, ZERO, *_worst(array.dtype, greatest=greatest).parts)[1]

        result: Scalar | Array
        if outer:
            places = result = arrays.allocate(outer, INT64)
            arrays.sweep(
                array.shape,
                lambda: arrays.nest(
                    outer, lambda at: arrays.store(places, arrays.offset_of(places, at), numpy_scalar(search(at)))
                ),
            )
        else:
            result = numpy_scalar(*arrays.sweep(array.shape, lambda: (search(()),)))
        return deliver(_keeping(result, array.ndim, axes, keepdims), out)

    if axis is NOTHING or (not array.ndim and _is_end(axis)):
        return along(range(array.ndim))
    return with_axis(axis, array.ndim, lambda k: along((k,)))


def accumulate(
    ufunc: np.ufunc, /, array: Term, axis: Term = FIRST_AXIS, dtype: Term = NOTHING, out: Term = NOTHING
) -> Term:
    source = arrays.as_array(array)
    kind = _result_type(ufunc, source, dtype, out)

    def along(k: int) -> Term:
        result = arrays.allocate(source.shape, kind)

        def put(at: Indices, before: Scalar) -> Sequence[Value]:
            item = astype(element(source, at), kind)
            total = choose_item(numpy_scalar(equals(at[k], 0)), item, kernels.compute(ufunc, kind, before, item))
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
        return deliver(result, out)

    return with_axis(axis, source.ndim, along)


def _running(ufunc: np.ufunc, a: Term, axis: Term = NOTHING, dtype: Term = NOTHING, out: Term = NOTHING) -> Term:
    if axis is NOTHING or not arrays.shape_of(a := arrays.as_operand(a)):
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
    ("argmax", _best, np.greater),
    ("argmin", _best, np.less),
    ("cumsum", _running, np.add),
    ("cumprod", _running, np.multiply),
):
    lowers(getattr(np, _name), *method(_name))(partial(_lowering, _ufunc))
lowers(np.amax)(partial(_extreme, np.maximum))
lowers(np.amin)(partial(_extreme, np.minimum))
