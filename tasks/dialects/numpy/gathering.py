"""Subscripts by arrays of integers or booleans. All of them become one array of offsets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kernelyard.tasks.analyze.casting import as_int64, astype, constructed
from kernelyard.tasks.analyze.terms import Array, Scalar, Term, numpy_scalar
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import cast, within
from kernelyard.tasks.dialects.array import INSIDE, WRAP
from kernelyard.tasks.dialects.numpy import arrays
from kernelyard.tasks.dialects.numpy.arrays import Indices, Shape, element
from kernelyard.tasks.dialects.numpy.ufuncs import choose_item
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import ONE, ZERO, Value, integer
from kernelyard.tasks.ir.types import INT64, ScalarType


@dataclass(frozen=True)
class Chooser:
    """An array that is an index, and the axes that it chooses along: one, or as many as a mask has."""

    index: Array
    axis: int
    shape: Shape
    strides: Sequence[Value]


def position(index: Value, length: Value, axis: int) -> Value:
    wrapped = WRAP(index, length)
    if current().checked:
        message = "index {0} is out of bounds for axis {1} with size {2}"
        flow.check(INSIDE(wrapped, length), IndexError, message, index, integer(axis), length)
    # Before threads share a loop, they must know how far any index can reach.
    return within(wrapped, 0, length - 1) if current().parallel else wrapped


def compress(mask: Array, dtype: ScalarType, item: Callable[[Indices], Scalar]) -> Array:
    """A vector of the items at the places where a mask holds, in C order."""
    (count,) = arrays.nest(mask.shape, lambda at, n: (n + cast(arrays.load(mask, at).value, INT64),), ZERO)
    count = within(count, 0, arrays.size_of(mask.shape))
    made = arrays.allocate([count + 1], dtype)  # Storing every item, one place further if it counts, needs no branch.

    def step(at: Indices, n: Value) -> Sequence[Value]:
        arrays.store(made, n, item(at))
        return (n + cast(arrays.load(mask, at).value, INT64),)

    arrays.nest(mask.shape, step, ZERO)
    return made.view([count], [ONE])


def _check_mask(chooser: Chooser) -> None:
    message = "boolean index of shape {} did not match the indexed axes, of shape {}"
    fits = arrays.same_shape(chooser.index.shape, chooser.shape)
    arrays.check_shapes(fits, IndexError, message, chooser.index.shape, chooser.shape)


def _is_mask(chooser: Chooser) -> bool:
    return chooser.index.dtype.kind == "b"


def _offsets(choosers: Sequence[Chooser]) -> tuple[Shape, Callable[[Indices], Value]]:
    """The shape that the indices broadcast to, and the offset that they choose at each place in it."""

    def numbers(chooser: Chooser) -> Array:
        if not _is_mask(chooser):
            return chooser.index
        _check_mask(chooser)
        axes = Array(INT64, chooser.index.buffer, ZERO, tuple(chooser.shape), tuple(chooser.strides))
        return compress(chooser.index, INT64, lambda at: numpy_scalar(arrays.offset_of(axes, at)))

    pairs = [(chooser, numbers(chooser)) for chooser in choosers]
    message = "shape mismatch: indexing arrays could not be broadcast together"
    shape = arrays.broadcast(*(index.shape for _, index in pairs), exception=IndexError, message=message)

    def check_bounds(at: Indices) -> None:
        for chooser, index in pairs:
            if not _is_mask(chooser):
                position(as_int64(element(index, at)), chooser.shape[0], chooser.axis)

    if current().checked and not all(map(_is_mask, choosers)):  # First, so that a failed store changes nothing.
        arrays.sweep(shape, lambda: arrays.nest(shape, check_bounds))

    def offset(at: Indices) -> Value:
        total: Value = ZERO
        for chooser, index in pairs:
            chosen = as_int64(element(index, at))
            total += chosen if _is_mask(chooser) else WRAP(chosen, chooser.shape[0]) * chooser.strides[0]
        return total

    return shape, offset


def addresses(view: Array, choosers: Sequence[Chooser], at: int) -> tuple[Shape, Callable[[Indices], Value]]:
    """The shape of a subscript's result, and the offset in the buffer of each of its elements."""
    chosen, offset = _offsets(choosers)
    end = at + len(chosen)
    shape = [*view.shape[:at], *chosen, *view.shape[at:]]
    return shape, lambda ks: arrays.offset_of(view, [*ks[:at], *ks[end:]]) + offset(ks[at:end])


def gather(view: Array, choosers: Sequence[Chooser], at: int) -> Array:
    if len(choosers) == 1 and _is_mask(chooser := choosers[0]) and not view.ndim:
        _check_mask(chooser)
        whole = view.view(chooser.shape, chooser.strides)
        return compress(chooser.index, view.dtype, lambda ks: arrays.load(whole, ks))
    shape, address = addresses(view, choosers, at)
    return arrays.generate(shape, view.dtype, lambda ks: arrays.load(view.view((), (), address(ks)), ()))


def detached(choosers: Sequence[Chooser]) -> list[Chooser]:
    """Copies of the indices, which storing cannot change. Fusion removes a copy that it can prove needless."""
    return [c if _is_mask(c) else Chooser(arrays.copy(c.index), c.axis, c.shape, c.strides) for c in choosers]


def scatter(view: Array, choosers: Sequence[Chooser], at: int, value: Term) -> None:
    if isinstance(value, Scalar):
        value = constructed(value, view.dtype)
        if len(choosers) == 1 and _is_mask(chooser := choosers[0]):
            return _fill_where(view, chooser, value)
    shape, address = addresses(view, detached(choosers), at)
    source = arrays.as_source(value, view.dtype, shape)
    source = arrays.copy(source) if isinstance(source, Array) else source

    def step(ks: Indices) -> None:
        arrays.store(view, address(ks), astype(element(source, ks), view.dtype))

    arrays.sweep(shape, lambda: arrays.nest(shape, step))


def _fill_where(view: Array, chooser: Chooser, value: Scalar) -> None:
    _check_mask(chooser)
    whole = view.view([*chooser.shape, *view.shape], [*chooser.strides, *view.strides])
    mask, rank = chooser.index, len(chooser.shape)
    arrays.assign(whole, lambda ks: choose_item(element(mask, ks[:rank]), value, element(whole, ks)))
