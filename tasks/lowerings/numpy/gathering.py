"""Subscripts by arrays of integers or booleans. All of them become one array of offsets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import Array, Scalar, Term
from kernelyard.tasks.analyze.terms.casting import as_int64, astype, constructed
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import equals, maximum, minimum, select, within
from kernelyard.tasks.dialects.array import INSIDE, WRAP
from kernelyard.tasks.dialects.heap import overlaps
from kernelyard.tasks.dialects.routines import COMPRESS, COUNT, OFFSETS, on_views
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import NULL, TRUE, ZERO, Value, integer
from kernelyard.tasks.ir.operations import Operation, View
from kernelyard.tasks.lowerings.numpy import arrays, orders
from kernelyard.tasks.lowerings.numpy.arrays import Indices, Shape, element
from kernelyard.tasks.lowerings.numpy.ufuncs import choose_item
from kernelyard.tasks.model import versions
from kernelyard.tasks.model.types import INT64, ScalarType

_OUT_OF_BOUNDS = "index {0} is out of bounds for axis {1} with size {2}"


@dataclass(frozen=True)
class AdvancedIndex:
    """An array in a subscript, and the axes that it indexes: one, or as many as a mask has."""

    index: Array
    axis: int
    shape: Shape
    strides: Sequence[Value]


def position(index: Value, length: Value, axis: int) -> Value:
    wrapped = WRAP(index, length)
    if current().checked:
        flow.check(INSIDE(wrapped, length), IndexError, _OUT_OF_BOUNDS, index, integer(axis), length)
    # Before threads share a loop, they must know how far any index can reach.
    return within(wrapped, 0, length - 1) if current().parallel else wrapped


def _compressed(mask: Array, dtype: ScalarType, routine: Operation, source: View) -> Array:
    count = arrays.allocate((), INT64)
    on_views(COUNT, arrays.described(mask), out=count.buffer)
    made = arrays.allocate([within(arrays.load(count, ()).value, 0, arrays.size_of(mask.shape))], dtype)
    on_views(routine, arrays.described(mask), source, out=made.buffer)
    return made


def offsets_where(mask: Array, strides: Sequence[Value]) -> Array:
    """A vector of the offsets, by these strides, of the places where a mask holds, in C order."""
    return _compressed(mask, INT64, OFFSETS, View(NULL, 0, mask.shape, strides))


def _check_mask(entry: AdvancedIndex) -> None:
    message = "boolean index of shape {} did not match the indexed axes, of shape {}"
    fits = arrays.same_shape(entry.index.shape, entry.shape)
    arrays.check_shapes(fits, IndexError, message, entry.index.shape, entry.shape)


def _is_mask(entry: AdvancedIndex) -> bool:
    return entry.index.dtype.kind == "b"


def _check_bounds(entry: AdvancedIndex, index: Array, shape: Shape, others: Shape) -> None:
    """By the least and the greatest index, since a loop that cannot raise runs in vectors."""

    def widen(at: Indices, least: Value, greatest: Value) -> Sequence[Value]:
        chosen = as_int64(element(index, at))
        return minimum(least, chosen), maximum(greatest, chosen)

    least, greatest = arrays.sweep(shape, lambda: arrays.nest(shape, widen, ZERO, integer(-1)))
    (length,) = entry.shape
    worst = select(greatest >= length, greatest, least)
    inside = (least >= -length) & (greatest < length)
    if not versions.empty_subscript_checks_indices():
        inside |= equals(arrays.size_of(others), 0)
    flow.check(inside, IndexError, _OUT_OF_BOUNDS, worst, integer(entry.axis), length)


def _offsets(
    advanced: Sequence[AdvancedIndex], others: Shape, changing: bool
) -> tuple[Shape, Callable[[Indices], Value]]:
    """The shape that the indices broadcast to, and the offset that they choose at each place in it.

    `others` has the lengths of the axes that they do not index.
    """

    def numbers(entry: AdvancedIndex) -> Array:
        if not _is_mask(entry):
            return entry.index
        _check_mask(entry)
        return offsets_where(entry.index, entry.strides)

    pairs = [(entry, numbers(entry)) for entry in advanced]
    message = "shape mismatch: indexing arrays could not be broadcast together"
    shape = arrays.broadcast(*(index.shape for _, index in pairs), exception=IndexError, message=message)

    if current().checked:  # First, so that a failed store changes nothing.
        for entry, index in pairs:
            if not _is_mask(entry):
                _check_bounds(entry, index, shape, others)

    def offset(at: Indices) -> Value:
        total: Value = ZERO
        for entry, index in pairs:
            chosen = as_int64(element(index, at))
            if changing and not _is_mask(entry):  # Since it was checked. NumPy would then go outside the array.
                chosen = minimum(maximum(chosen, -entry.shape[0]), entry.shape[0] - 1)
            total += chosen if _is_mask(entry) else WRAP(chosen, entry.shape[0]) * entry.strides[0]
        return total

    return shape, offset


def addresses(
    view: Array, advanced: Sequence[AdvancedIndex], at: int, *, changing: bool = False
) -> tuple[Shape, Callable[[Indices], Value]]:
    """The shape of a subscript's result, and the offset in the buffer of each of its elements."""
    chosen, offset = _offsets(advanced, view.shape, changing)
    end = at + len(chosen)
    shape = [*view.shape[:at], *chosen, *view.shape[at:]]
    return shape, lambda ks: arrays.offset_of(view, [*ks[:at], *ks[end:]]) + offset(ks[at:end])


def _only_if(condition: Value, model: Array) -> Array:
    """A model that has a say in an array's order only if a condition holds."""
    if condition is TRUE or model.ndim < 2 or model.c_contiguous:
        return model
    return model.view(model.shape, [select(condition, stride, 0) for stride in model.strides])


def gather(view: Array, advanced: Sequence[AdvancedIndex], at: int) -> Array:
    if len(advanced) == 1 and _is_mask(entry := advanced[0]) and not view.ndim:
        _check_mask(entry)
        whole = view.view(entry.shape, entry.strides)
        return _compressed(entry.index, view.dtype, COMPRESS, arrays.described(whole))
    shape, address = addresses(view, advanced, at)
    # NumPy makes the indexed axes the slowest, wherever they stand in the result.
    indexed = range(at, at + len(shape) - view.ndim)
    single = equals(arrays.size_of(view.shape), 1)  # Only then do those follow the index arrays.
    indices = orders.Rule(indexed, [_only_if(single, c.index) for c in advanced if not _is_mask(c)], iterated=True)
    order = orders.Order([indices, orders.Rule([k for k in range(len(shape)) if k not in indexed], [view])])
    return arrays.generate(shape, view.dtype, lambda ks: arrays.load(view.view((), (), address(ks)), ()), order)


def detached(operand: Array, target: Array) -> Array:
    """An operand that stores to the target cannot change. If either is new, fusion removes the needless copy."""
    if any((made := x.buffer.base().source) is not None and made.op.allocates for x in (operand, target)):
        return arrays.copy(operand)
    shape = [*target.shape, *operand.shape]
    written = target.view(shape, [*target.strides, *[ZERO] * operand.ndim])
    read = operand.view(shape, [*[ZERO] * target.ndim, *operand.strides])
    shared = overlaps(arrays.described(written), [arrays.described(read)])
    shared |= arrays.size_of(target.shape) <= 1  # `overlaps` passes an operand that is the very same view.
    return arrays.as_array(analysis().branch(shared, lambda: arrays.copy(operand, order="C"), lambda: operand))


def scatter(view: Array, advanced: Sequence[AdvancedIndex], at: int, value: Term) -> None:
    if isinstance(value, Scalar):
        value = constructed(value, view.dtype)
        if len(advanced) == 1 and _is_mask(entry := advanced[0]):
            return _fill_where(view, entry, value)
    reach = view.view(
        [*view.shape, *(n for c in advanced for n in c.shape)],
        [*view.strides, *(n for c in advanced for n in c.strides)],
    )
    # For one mask of all the axes, NumPy reads each value only when it comes to store it.
    guarded = versions.store_by_index_reads_first() or not analysis().in_authors_code
    in_step = not guarded or (len(advanced) == 1 and _is_mask(advanced[0]) and not view.ndim)
    if guarded:
        advanced = [c if _is_mask(c) else replace(c, index=detached(c.index, reach)) for c in advanced]
    shape, address = addresses(view, advanced, at, changing=not guarded)
    source = arrays.as_source(value, view.dtype, shape)
    source = detached(source, reach) if isinstance(source, Array) and not in_step else source

    def step(ks: Indices) -> None:
        arrays.store(view, address(ks), astype(element(source, ks), view.dtype))

    arrays.sweep(shape, lambda: arrays.nest(shape, step))


def _fill_where(view: Array, entry: AdvancedIndex, value: Scalar) -> None:
    _check_mask(entry)
    whole = view.view([*entry.shape, *view.shape], [*entry.strides, *view.strides])
    mask, rank = entry.index, len(entry.shape)
    arrays.assign(whole, lambda ks: choose_item(element(mask, ks[:rank]), value, element(whole, ks)))
