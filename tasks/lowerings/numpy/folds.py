"""Folding the items of a shape into one number, in loops that vectorise."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kernelyard.tasks.analyze.terms import Scalar, numpy_scalar, scalar
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import ADD, RELAXED, UNORDERED, equals, minimum, select, within
from kernelyard.tasks.dialects.libm import intrinsic, is_finite
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import FALSE, ONE, TRUE, ZERO, Value, constant, integer
from kernelyard.tasks.lowerings.numpy import arrays, ufunc_loops
from kernelyard.tasks.lowerings.numpy.arrays import Indices, Shape
from kernelyard.tasks.lowerings.numpy.ufuncs import choose_item
from kernelyard.tasks.model.types import BOOLEAN, COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, LIMITS, MACHINE, ScalarType

Item = Callable[[Indices], Scalar]

#: A float64 sum adds blocks of 2**9 items plainly, spread over vector lanes, and adds those sums with compensation.
#: Without unit stride there is one lane, so the blocks are shorter.
_BLOCK_BITS, _STRIDED_BLOCK_BITS = 9, 5
#: A fold of no more items than this is one plain nest.
FEW = 2**_STRIDED_BLOCK_BITS


def worst(kind: ScalarType, *, greatest: bool) -> Scalar:
    """What every item beats or equals."""
    if kind.kind in "fc":
        far = -math.inf if greatest else math.inf
        return scalar(kind, complex(far, far) if kind.kind == "c" else far)
    return scalar(kind, LIMITS.get(kind, (0, 1))[0 if greatest else 1])


def in_blocks(shape: Shape, bits: Value, step: Callable[..., Sequence[Value]], *carried: Value) -> Sequence[Value]:
    """Loop over each row in blocks of `2**bits`. `step` takes the row, the ends of the block and what is carried."""
    length = shape[-1]

    def block(row: Indices, number: Value, *state: Value) -> Sequence[Value]:
        first = within(number << bits, 0, length)
        return step(row, first, minimum(first + (ONE << bits), length), *state)

    blocks = ((length - 1) >> bits) + 1
    return arrays.nest(shape[:-1], lambda row, *state: flow.repeat(ZERO, blocks, partial(block, row), *state), *carried)


@dataclass(frozen=True)
class Fold:
    ufunc: np.ufunc
    dtype: ScalarType

    @property
    def wide(self) -> ScalarType:
        """The accumulator's type. Single precision is summed in double, which beats summing it pairwise."""
        widened = {FLOAT32: FLOAT64, COMPLEX64: COMPLEX128} if self.ufunc is np.add else {}
        return widened.get(self.dtype, self.dtype)

    @property
    def compensates(self) -> bool:
        return self.ufunc is np.add and MACHINE[self.dtype] is FLOAT64

    @property
    def neutral(self) -> Scalar | None:
        if self.ufunc in (np.fmax, np.fmin) and self.dtype.kind in "fc":
            return scalar(self.dtype, math.nan)
        if self.ufunc in (np.maximum, np.minimum, np.fmax, np.fmin):
            return worst(self.dtype, greatest=self.ufunc in (np.maximum, np.fmax))
        return None if self.ufunc.identity is None else scalar(self.wide, self.ufunc.identity)

    def step(self, total: Scalar, item: Scalar) -> Scalar:
        if self.ufunc is np.add and self.dtype.kind in "fc":
            mode = RELAXED if current().reassociate else UNORDERED
            return Scalar(total.type, [ADD(x, y, detail=mode) for x, y in zip(total.parts, item.parts, strict=True)])
        if self.ufunc in (np.maximum, np.minimum) and self.dtype.kind == "f":
            return numpy_scalar(intrinsic(self.ufunc.__name__, total.value, item.value))
        return ufunc_loops.compute(self.ufunc, total.type, total, item)

    def between(
        self, row: Indices, first: Value, end: Value, item: Item, start: Scalar, hints: flow.Hints | None = None
    ) -> Scalar:
        """The fold of a part of one row."""

        def step(k: Value, *total: Value) -> Sequence[Value]:
            return self.step(Scalar(start.type, total), item([*row, k])).parts

        return Scalar(start.type, flow.repeat(first, end, step, *start.parts, hints=hints))

    def over(self, shape: Shape, item: Item, start: Scalar | None, stride: Value, *, repeated: bool) -> Scalar:
        """The fold of a shape's items. `stride` is of its last axis, and `repeated` says that it is one of many."""
        wide = self.wide
        if start is None:

            def after_first(at: Indices, begun: Value, *total: Value) -> Sequence[Value]:
                new = item(at)
                return TRUE, *choose_item(numpy_scalar(begun), self.step(Scalar(wide, total), new), new).parts

            return Scalar(wide, arrays.nest(shape, after_first, FALSE, *scalar(wide, 0).parts)[1:])
        if arrays.size_of(shape).high > FEW:
            if self.compensates:
                hints = flow.Hints(rows=repeated or len(shape) > 1)
                halves = [Fold(np.add, FLOAT64)] * len(start.parts)
                totals = _in_blocks(halves, shape, lambda at: item(at).parts, start.parts, stride, hints)
                return Scalar(wide, totals)
            if self.ufunc in (np.logical_or, np.logical_and) and wide is BOOLEAN and not repeated:
                return self._until_decided(shape, item, start)
        return Scalar(
            wide, arrays.nest(shape, lambda at, *total: self.step(Scalar(wide, total), item(at)).parts, *start.parts)
        )

    def _until_decided(self, shape: Shape, item: Item, start: Scalar) -> Scalar:
        def block(row: Indices, first: Value, end: Value, so_far: Value) -> Sequence[Value]:
            flow.break_if(so_far if self.ufunc is np.logical_or else ~so_far, so_far)
            return self.between(row, first, end, item, numpy_scalar(so_far)).parts

        return Scalar(BOOLEAN, in_blocks(shape, integer(12), block, start.value))


def together(
    folds: Sequence[Fold], shape: Shape, items: Callable[[Indices], Sequence[Scalar]], stride: Value
) -> Sequence[Value]:
    """Several folds of real numbers in one nest, each from its neutral number."""
    starts = [fold.neutral.value for fold in folds if fold.neutral is not None]

    def values(at: Indices) -> Sequence[Value]:
        return [item.value for item in items(at)]

    if any(fold.compensates for fold in folds):
        return _in_blocks(folds, shape, values, starts, stride, flow.Hints(rows=len(shape) > 1))
    return arrays.nest(shape, lambda at, *totals: _steps(folds, totals, values(at)), *starts)


def _steps(folds: Sequence[Fold], totals: Sequence[Value], items: Sequence[Value]) -> Sequence[Value]:
    triples = zip(folds, totals, items, strict=True)
    return [fold.step(numpy_scalar(total), numpy_scalar(item)).value for fold, total, item in triples]


def _in_blocks(
    folds: Sequence[Fold],
    shape: Shape,
    items: Callable[[Indices], Sequence[Value]],
    starts: Sequence[Value],
    stride: Value,
    hints: flow.Hints,
) -> Sequence[Value]:
    """A fold that compensates starts each block from zero, and keeps an error beside its total."""
    zero, compensated = constant(FLOAT64, 0), [k for k, fold in enumerate(folds) if fold.compensates]

    def block(row: Indices, first: Value, end: Value, *state: Value) -> Sequence[Value]:
        def step(k: Value, *totals: Value) -> Sequence[Value]:
            return _steps(folds, totals, items([*row, k]))

        seeds = [zero if fold.compensates else total for fold, total in zip(folds, state, strict=False)]
        totals, errors = list(flow.repeat(first, end, step, *seeds, hints=hints)), []
        for k, error in zip(compensated, state[len(folds) :], strict=True):
            total, part = state[k], totals[k]
            totals[k] = new = total + part  # Knuth's two-sum recovers what this rounds away.
            errors.append(error + ((total - (new - (new - total))) + (part - (new - total))))
        return *totals, *errors

    bits = select(equals(stride, 1), integer(_BLOCK_BITS), _STRIDED_BLOCK_BITS)
    state = list(in_blocks(shape, bits, block, *starts, *[zero] * len(compensated)))
    for k, error in zip(compensated, state[len(folds) :], strict=True):
        state[k] = select(is_finite(error), state[k] + error, state[k])
    return state[: len(folds)]
