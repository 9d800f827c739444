"""`argmax` and `argmin`: where the first of the greatest or least items is, or the first NaN."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kernelyard.tasks.analyze.terms import NOTHING, Array, Scalar, Static, Term, numpy_scalar, packed_strides
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import cast, minimum, select, within
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import ONE, TRUE, ZERO, Value, constant, integer
from kernelyard.tasks.lowerings.numpy import arrays, orders, ufunc_loops
from kernelyard.tasks.lowerings.numpy.arrays import Indices, Shape
from kernelyard.tasks.lowerings.numpy.axes import with_axis
from kernelyard.tasks.lowerings.numpy.creation import check_cast
from kernelyard.tasks.lowerings.numpy.folds import Fold, Item, in_blocks, worst
from kernelyard.tasks.lowerings.numpy.reductions import NO, as_one_axis, is_end, restore_axes, write_out
from kernelyard.tasks.lowerings.numpy.registry import lowers, method
from kernelyard.tasks.lowerings.numpy.ufuncs import choose_item
from kernelyard.tasks.model.types import BOOLEAN, INT32, INT64

_BLOCK_BITS = 8
#: In a row shorter than this, one plain pass beats two in vectors.
_SHORT_ROW = 48


def _has_nan(item: Scalar) -> Value:
    return ufunc_loops.compute(np.isnan, BOOLEAN, item).value


@dataclass(frozen=True)
class _Search:
    array: Array
    greatest: bool

    @property
    def start(self) -> Scalar:
        return worst(self.array.dtype, greatest=self.greatest)

    @property
    def fold(self) -> Fold:
        return Fold(np.maximum if self.greatest else np.minimum, self.array.dtype)

    def beats(self, item: Scalar, best: Scalar) -> Value:
        if item.type.kind == "f":  # The first test also holds if either is NaN.
            return ~(item.value <= best.value if self.greatest else item.value >= best.value) & ~_has_nan(best)
        ordered = ufunc_loops.compute(np.greater if self.greatest else np.less, BOOLEAN, item, best).value
        return ordered | (_has_nan(item) & ~_has_nan(best))

    def along(self, axes: Sequence[int]) -> Scalar | Array:
        array = self.array
        kept = [k for k in range(array.ndim) if k not in axes]
        view = array.transposed([*kept, *axes])
        outer, inner = view.shape[: len(kept)], view.shape[len(kept) :]
        # Fast math may round two copies of an expression differently, so there it is not fused into both passes.
        read = arrays.load if current().reassociate else arrays.element
        if not kept:
            return numpy_scalar(*arrays.sweep(array.shape, lambda: (self._among(inner, partial(read, view)),)))
        if axes[0] != (array.ndim - 1 if orders.order_like(array) == "C" else 0):
            return self._side_by_side(axes[0])

        def step(at: Indices) -> None:
            place = self._among(inner, lambda ks: read(view, [*at, *ks]))
            arrays.store(places, arrays.offset_of(places, at), numpy_scalar(place))

        places = arrays.allocate(outer, INT64)
        arrays.sweep(array.shape, lambda: arrays.nest(outer, step))
        return places

    def _among(self, shape: Shape, item: Item) -> Value:
        short = shape[-1] < _SHORT_ROW if shape and self.array.dtype.kind != "c" else TRUE
        return flow.choose(short, lambda: (self._one_by_one(shape, item),), lambda: (self._by_blocks(shape, item),))[0]

    def _one_by_one(self, shape: Shape, item: Item) -> Value:
        def step(at: Indices, count: Value, place: Value, *parts: Value) -> Sequence[Value]:
            best, new = Scalar(self.array.dtype, parts), item(at)
            better = self.beats(new, best)
            # A choice between floats would be a branch, which cannot be predicted.
            kept = self.fold.step(best, new) if new.type.kind == "f" else choose_item(numpy_scalar(better), new, best)
            return count + 1, select(better, count, place), *kept.parts

        return arrays.nest(shape, step, ZERO, ZERO, *self.start.parts)[1]

    def _by_blocks(self, shape: Shape, item: Item) -> Value:
        """Find the block that holds the extreme, and then its place there."""
        bits = integer(_BLOCK_BITS)

        def block(row: Indices, first: Value, end: Value, *state: Value) -> Sequence[Value]:
            extreme = self.fold.between(row, first, end, item, self.start)
            better = self.beats(extreme, Scalar(extreme.type, state[:1]))
            return [select(better, new, old) for new, old in zip((extreme.value, *row, first), state, strict=True)]

        best, *found = in_blocks(shape, bits, block, self.start.value, *[ZERO] * len(shape))
        *row, first = (within(index, 0, length - 1) for index, length in zip(found, shape, strict=True))
        nowhere = constant(INT32, 2**_BLOCK_BITS)

        def match(k: Value, place: Value) -> Sequence[Value]:
            new = item([*row, k])
            same = ufunc_loops.compute(np.equal, BOOLEAN, new, Scalar(new.type, (best,))).value | _has_nan(new)
            return (minimum(place, select(same, cast(k - first, INT32), nowhere)),)

        (place,) = flow.repeat(first, minimum(first + (ONE << bits), shape[-1]), match, nowhere)
        steps = (index * stride for index, stride in zip(row, packed_strides(shape), strict=False))
        return sum(steps, first + cast(place, INT64))

    def _side_by_side(self, axis: int) -> Array:
        """Along an axis that is not the fastest, loop in the order of memory and keep each result's best so far."""
        array, order = self.array, orders.order_like(self.array)
        shape = [length for k, length in enumerate(array.shape) if k != axis]
        places, bests = arrays.allocate(shape, INT64, order, zeroed=True), arrays.allocate(shape, array.dtype, order)
        arrays.copy_into(bests, self.start)
        direction = 1 if order == "C" else -1

        def step(loops: Indices) -> None:
            at = list(loops[::direction])
            new, here = arrays.element(array, at), numpy_scalar(at.pop(axis))
            best, place = arrays.load(bests, at), arrays.load(places, at)
            better = numpy_scalar(self.beats(new, best))
            arrays.store(bests, arrays.offset_of(bests, at), choose_item(better, new, best))
            arrays.store(places, arrays.offset_of(places, at), choose_item(better, here, place))

        arrays.sweep(array.shape, lambda: arrays.nest(array.shape[::direction], step, independent=True))
        return arrays.arranged(places, orders.fixed(range(places.ndim)))


def _position(greatest: bool, a: Term, axis: Term = NOTHING, out: Term = NOTHING, *, keepdims: Term = NO) -> Term:
    array = arrays.as_array(a)
    if isinstance(out, Array):
        check_cast(out.dtype, INT64, Static("safe"))

    def along(axes: Sequence[int]) -> Term:
        message = f"attempt to get arg{'max' if greatest else 'min'} of an empty sequence, of shape {{}}"
        arrays.check_shapes(arrays.size_of([array.shape[k] for k in axes]) > 0, ValueError, message, array.shape)
        vector = as_one_axis(array) if len(axes) == array.ndim and array.c_contiguous else None
        result = _Search(vector, greatest).along((0,)) if vector else _Search(array, greatest).along(axes)
        return write_out(restore_axes(result, array.ndim, axes, keepdims), out)

    if axis is NOTHING or (not array.ndim and is_end(axis)):
        return along(range(array.ndim))
    return with_axis(axis, array.ndim, lambda k: along((k,)))


lowers(np.argmax, *method("argmax"))(partial(_position, True))
lowers(np.argmin, *method("argmin"))(partial(_position, False))
