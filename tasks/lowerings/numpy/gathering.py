"""Subscripts by arrays of integers or booleans. All of them become one array of offsets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import Array, Scalar, Term
from kernelyard.tasks.analyze.terms.casting import as_int64, astype, constructed
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import cast, equals, maximum, minimum, select, within
from kernelyard.tasks.dialects.array import INSIDE, WRAP
from kernelyard.tasks.dialects.heap import overlaps
from kernelyard.tasks.dialects.masked import PLACE, SELECTED, TALLY
from kernelyard.tasks.dialects.routines import OFFSETS, on_views, store_in_step
from kernelyard.tasks.dialects.whole_array import GENERATE, GENERATORS
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import FALSE, NULL, ONE, ZERO, Value, constant, integer
from kernelyard.tasks.ir.operations import View
from kernelyard.tasks.lowerings.numpy import arrays, orders
from kernelyard.tasks.lowerings.numpy.arrays import Indices, Shape, element
from kernelyard.tasks.model import versions
from kernelyard.tasks.model.types import INT64, UINT64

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


def count_where(mask: Array) -> Value:
    return within(TALLY(mask.buffer, mask.offset, *mask.shape, *mask.strides), 0, arrays.size_of(mask.shape))


def offsets_where(mask: Array, strides: Sequence[Value], count: Value | None = None) -> Array:
    """A vector of the offsets, by these strides, of the places where a mask holds, in C order."""
    made = arrays.allocate([count_where(mask) if count is None else count], INT64)
    on_views(OFFSETS, arrays.described(mask), View(NULL, 0, mask.shape, strides), out=made.buffer)
    return made


def _masked_operands(view: Array, entry: AdvancedIndex) -> list[Value]:
    mask = entry.index
    return [mask.buffer, mask.offset, view.buffer, view.offset, *mask.shape, *mask.strides, *entry.strides]


def _check_mask(entry: AdvancedIndex) -> None:
    message = "boolean index of shape {} did not match the indexed axes, of shape {}"
    # NumPy lets an empty axis of a mask stand for one of any length.
    axes = zip(entry.index.shape, entry.shape, strict=True)
    fits = arrays.all_of([arrays.same_shape([own], [indexed]) | equals(own, 0) for own, indexed in axes])
    arrays.check_shapes(fits, IndexError, message, entry.index.shape, entry.shape)


def _is_mask(entry: AdvancedIndex) -> bool:
    return entry.index.dtype.kind == "b"


def _check_bounds(entry: AdvancedIndex, index: Array, shape: Shape, others: Shape) -> None:
    """All at once, since a loop that cannot raise runs in vectors."""
    (length,) = entry.shape

    def farthest(at: Indices, so_far: Value) -> Sequence[Value]:
        # Counted from the least index that is in bounds, and without a sign, one below that is the farthest of all.
        return (maximum(so_far, cast(as_int64(element(index, at)) + length, UINT64)),)

    (distance,) = arrays.sweep(shape, lambda: arrays.nest(shape, farthest, constant(UINT64, 0)))
    inside = (distance < cast(2 * length, UINT64)) | equals(arrays.size_of(shape), 0)
    if not versions.empty_subscript_checks_indices():
        inside |= equals(arrays.size_of(others), 0)
    flow.check(inside, IndexError, _OUT_OF_BOUNDS, cast(distance, INT64) - length, integer(entry.axis), length)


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


def gather(view: Array, advanced: Sequence[AdvancedIndex], at: int) -> Array:
    if len(advanced) == 1 and _is_mask(entry := advanced[0]) and not view.ndim:
        _check_mask(entry)
        count = count_where(entry.index)
        buffer = SELECTED(count, *_masked_operands(view, entry), detail=view.dtype)
        return Array(view.dtype, buffer, ZERO, (count,), (ONE,))
    shape, address = addresses(view, advanced, at)
    # NumPy makes the indexed axes the slowest, wherever they stand in the result.
    indexed = range(at, at + len(shape) - view.ndim)
    single = equals(arrays.size_of(view.shape), 1)  # Only then do those follow the index arrays.
    indices = orders.Rule(
        indexed, [orders.only_if(single, c.index) for c in advanced if not _is_mask(c)], iterated=True
    )
    order = orders.Order([indices, orders.Rule([k for k in range(len(shape)) if k not in indexed], [view])])
    return arrays.generate(shape, view.dtype, lambda ks: arrays.load(view.view((), (), address(ks)), ()), order)


def detached(operand: Array, target: Array) -> Array:
    """An operand that stores to the target cannot change. If either is new, fusion removes the needless copy."""
    if any((made := x.buffer.base().source) is not None and made.op.allocates for x in (operand, target)):
        return arrays.copy(operand)
    shared = _shares_memory(operand, target)
    return arrays.as_array(analysis().branch(shared, lambda: arrays.copy(operand, order="C"), lambda: operand))


def _shares_memory(operand: Array, target: Array) -> Value:
    shape = [*target.shape, *operand.shape]
    written = target.view(shape, [*target.strides, *[ZERO] * operand.ndim])
    read = operand.view(shape, [*[ZERO] * target.ndim, *operand.strides])
    # `overlaps` passes an operand that is the very same view.
    return overlaps(arrays.described(written), [arrays.described(read)]) | (arrays.size_of(target.shape) <= 1)


def scatter(view: Array, advanced: Sequence[AdvancedIndex], at: int, value: Term, *, alone: bool = False) -> None:
    """`alone` says that the subscript has only one item."""
    # For one mask of all the axes, NumPy reads the mask and each value only when it comes to store it.
    whole_mask = alone and _is_mask(advanced[0]) and not view.ndim
    if isinstance(value, Scalar):
        value = constructed(value, view.dtype)
        if len(advanced) == 1 and _is_mask(entry := advanced[0]):
            return _fill_where(view, entry, value, in_step=whole_mask)
    elif whole_mask and isinstance(value, Array) and _is_new_vector(value, view, advanced[0].index):
        return _place(view, advanced[0], value)
    reach = view.view(
        [*view.shape, *(n for c in advanced for n in c.shape)],
        [*view.strides, *(n for c in advanced for n in c.strides)],
    )
    guarded = versions.store_by_index_reads_first() or not analysis().in_authors_code
    steady = [replace(c, index=detached(c.index, reach)) if guarded and not _is_mask(c) else c for c in advanced]
    shape, address = addresses(view, steady, at, changing=not guarded)
    source = arrays.as_source(value, view.dtype, shape)
    indexed = slice(at, at + len(shape) - view.ndim)
    lengths = [*shape]
    visited: Callable[[Indices], Indices] = tuple
    if isinstance(source, Array):
        if analysis().in_authors_code and not all(map(_is_mask, advanced)):
            values = source.expanded(range(len(shape) - source.ndim)).transposed(range(len(shape))[indexed])
            lengths[indexed], visited = _order_of_stores(shape[indexed], view, advanced, values)
        source = detached(source, reach) if guarded and not whole_mask else source

    def step(counters: Indices) -> None:
        ks = [*counters]
        ks[indexed] = visited(counters[indexed])
        arrays.store(view, address(ks), astype(element(source, ks), view.dtype))

    def store() -> Sequence[Value]:
        arrays.sweep(shape, lambda: arrays.nest(lengths, step))
        return ()

    if not (whole_mask and isinstance(source, Array) and source.ndim and _may_be_view(source, reach)):
        store()
        return
    if _base(reach) is _base(source):
        reach.inspect()
    values = source.view(shape, [select(equals(source.shape[0], 1), ZERO, source.strides[0])])
    _in_step_if(_shares_memory(source, reach), reach, advanced[0].index, lambda: values, store)


def _is_new_vector(values: Array, target: Array, mask: Array) -> bool:
    """Whether the values were computed here after the target existed, so that they cannot share its memory."""
    made, body = values.buffer.source, current().body
    if made is None or made.op not in (SELECTED, GENERATE) or made not in body or target.dtype is mask.dtype:
        return False
    whole = values.offset is ZERO and values.strides == (ONE,)
    return whole and _base(target).source not in body[body.index(made) :]


def _place(view: Array, entry: AdvancedIndex, values: Array) -> None:
    _check_mask(entry)
    count = count_where(entry.index)
    arrays.fit(values.shape, [count])
    values = values if values.dtype is view.dtype else arrays.copy(values, view.dtype)
    PLACE(values.buffer, values.shape[0], count, *_masked_operands(view, entry), detail=view.dtype)


def _order_of_stores(
    shape: Shape, view: Array, advanced: Sequence[AdvancedIndex], values: Array
) -> tuple[Shape, Callable[[Indices], Indices]]:
    """The order in which NumPy visits the index arrays, which decides the value that a repeated index is left with.

    Where each index chooses one element, it follows the memory of those arrays and the values. Otherwise it is C's.
    """
    single = equals(arrays.size_of(view.shape), 1)
    if len(advanced) == len(shape) == 1 or single is FALSE:
        return shape, tuple
    # A mask becomes a vector of positions, which run forwards.
    models = [c.index.view(shape[-1:], [ONE]) if _is_mask(c) else c.index for c in advanced]
    return orders.visit(shape, [*models, values], single)


def _fill_where(view: Array, entry: AdvancedIndex, value: Scalar, *, in_step: bool) -> None:
    _check_mask(entry)
    mask, rank = entry.index, len(entry.shape)
    whole = view.view([*mask.shape, *view.shape], [*entry.strides, *view.strides])

    def fill() -> Sequence[Value]:
        arrays.assign_where(whole, lambda ks: element(mask, ks[:rank]), lambda ks: value)
        return ()

    if not (in_step and _may_hold(whole, mask)):
        fill()
        return
    if rank > 1 and _base(whole) is _base(mask):
        whole.inspect()  # A run of places goes on into the next row only where the rows are adjacent.
    shared = overlaps(arrays.described(whole), [arrays.described(mask.view(whole.shape, mask.strides))])
    _in_step_if(shared, whole, mask, lambda: arrays.copy(value).view([arrays.size_of(whole.shape)], [ZERO]), fill)


def _in_step_if(
    shared: Value, target: Array, mask: Array, values: Callable[[], Array], otherwise: Callable[[], Sequence[Value]]
) -> None:
    def in_step() -> Sequence[Value]:
        store_in_step(*map(arrays.described, (target, mask.view(target.shape, mask.strides), values())))
        return ()

    flow.choose(shared, in_step, otherwise, flow.RARELY)


def _base(array: Array) -> Value:
    return orders.unmarked(array.buffer).base()


def _may_hold(target: Array, mask: Array) -> bool:
    """Whether a mask may be a view of its target, other than the very same one."""
    same = (target.buffer, target.offset, target.strides) == (mask.buffer, mask.offset, mask.strides)
    return not same and _may_be_view(mask, target)


def _may_be_view(operand: Array, target: Array) -> bool:
    """Whether an operand may be a view of the target. One that was just computed is not, and should fuse."""
    if target.dtype is not operand.dtype or not current().may_allocate or not analysis().in_authors_code:
        return False
    if _base(target) is _base(operand):
        return True
    return not any((made := _base(x).source) is not None and made.op in GENERATORS for x in (target, operand))
