"""What the lowerings of array functions are made from: new arrays, broadcasting, and whole-array statements."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import Undecided, analysis, apply
from kernelyard.tasks.analyze.terms import (
    Array,
    Scalar,
    Static,
    Term,
    Union,
    casting,
    extent,
    is_big,
    packed_strides,
    type_of,
)
from kernelyard.tasks.analyze.terms.casting import astype, stored, truth
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import (
    ADD,
    EXACT,
    FREEZE,
    MUL,
    QUOTIENT,
    equals,
    maximum,
    select,
    strip_within,
    within,
)
from kernelyard.tasks.dialects.array import ADVANCE, STORE, SWEEP, WRITABLE, accesses
from kernelyard.tasks.dialects.heap import ALLOCATE, Allocation
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.dialects.routines import COPY_VECTOR, on_views
from kernelyard.tasks.dialects.whole_array import (
    ASSIGN,
    BROADCAST,
    ELEMENT,
    GENERATE,
    GENERATE_STRIDED,
    MASKED,
    STRETCH,
    broadcasts_to,
)
from kernelyard.tasks.ir.builder import counter, current
from kernelyard.tasks.ir.core import FALSE, ONE, TRUE, ZERO, Region, Value
from kernelyard.tasks.ir.operations import View
from kernelyard.tasks.lowerings.numpy import orders
from kernelyard.tasks.lowerings.numpy.discovery import has_fixed_dtype, with_dtype
from kernelyard.tasks.lowerings.numpy.orders import Order, Plan
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, STRONG, UINT64, Layout, ScalarType

Shape = Sequence[Value]
Indices = Sequence[Value]
#: What a ufunc can take. A `Static` is an int beyond 64 bits.
Operand = Scalar | Array | Static

#: A shorter axis is a poor one for the innermost loop, however near its elements are.
MIN_INNER_LENGTH = 8
#: Up to this many elements are copied sooner by a loop than by a call to the runtime.
FEW = 16
#: LLVM's time grows with the cube of a nest's depth, so one loop runs over all the outer axes of a higher rank.
_MAX_NESTING = 6


def as_operand(term: Term) -> Operand:
    if isinstance(term, Scalar | Array) or (isinstance(term, Static) and is_big(term)):
        return term
    return as_array(term)


def wrapped(number: Scalar | Static, kind: ScalarType) -> Scalar:
    """A number as a dtype, where NumPy wraps a Python int that does not fit."""
    if isinstance(number, Static):
        number = casting.operand(number, UINT64 if kind.kind in "iu" else kind)
    return astype(number, kind)


def as_array(term: Term) -> Array:
    if isinstance(term, Array):
        return term
    if isinstance(term, Union):
        raise arguments.wrong(term, "an array of one dtype")
    if not has_fixed_dtype(term):
        raise Undecided(
            f"`{analysis().label}` is given {type_of(term)}, whose dtype as an array depends on its items",
            term,
            lambda use: with_dtype(term, lambda dtype: use(apply(np.array, term, Static(to_dtype(dtype))))),
        )
    made = apply(np.array, term)
    assert isinstance(made, Array)
    return made


def shape_of(operand: Term) -> Shape:
    return operand.shape if isinstance(operand, Array) else ()


def type_of_items(operand: Operand) -> ScalarType:
    if isinstance(operand, Static):
        return arguments.number(operand).type
    return operand.dtype if isinstance(operand, Array) else operand.type


def size_of(shape: Shape) -> Value:
    return extent(reduce(lambda x, y: MUL(x, y, detail=EXACT), shape[::-1], ONE))


def offset_of(array: Array, indices: Indices) -> Value:
    offset = array.offset
    for axis, (index, stride) in enumerate(zip(indices, array.strides, strict=False)):
        if axis == len(indices) - _MAX_NESTING and axis > _MAX_NESTING:
            offset = FREEZE(offset)  # LLVM's analysis of loops then takes this long sum as one term.
        offset = ADD(offset, MUL(index, stride, detail=EXACT), detail=EXACT)
    return offset


def load(array: Array, indices: Indices) -> Scalar:
    return arguments.load(array, offset_of(array, indices))


def store(array: Array, offset: Value, item: Scalar) -> None:
    for access, part in zip(accesses(array.dtype), item.parts, strict=True):
        STORE(array.buffer, offset, part, detail=access)


def described(array: Array) -> View:
    """A view as the runtime takes one: from its first element, with no stride for an axis of length one."""
    strides = [ZERO if length is ONE else stride for length, stride in zip(array.shape, array.strides, strict=True)]
    first = ADVANCE(array.buffer, array.offset, detail=array.dtype)
    return View(first, array.dtype.itemsize, array.shape, tuple(strides))


def require_writable(array: Array, message: str = "assignment destination is read-only") -> None:
    flow.check(WRITABLE(array.buffer), ValueError, message)


def allocate(shape: Shape, dtype: ScalarType, order: Order | Layout = "C", *, zeroed: bool = False) -> Array:
    buffer = ALLOCATE(*shape, detail=Allocation(dtype, zeroed))
    return _laid_out(dtype, buffer, shape := tuple(map(extent, shape)), orders.plan(shape, order))


def _laid_out(dtype: ScalarType, buffer: Value, shape: Shape, plan: Plan) -> Array:
    nesting = None if plan.strides else [axis for axis in plan.axes if shape[axis] is not ONE]
    return plan.mark(Array(dtype, buffer, ZERO, tuple(shape), plan.strides_for(shape), nesting))


def is_fortran_at_run_time(array: Array) -> Value:
    """A test at run time, for an array of any strides: whether to loop in Fortran's order."""
    if not orders.has_any_strides(array):
        return FALSE
    first, last = (maximum(stride, -stride) for stride in (array.strides[0], array.strides[-1]))
    return (first > 0) & (first < last) & (array.shape[0] >= MIN_INNER_LENGTH)


def _element_region(shape: Shape, axes: Sequence[int], compute: Callable[[Indices], Scalar]) -> Region:
    """A region whose parameters are in the order of the loops, outermost first."""
    indices = [counter(ZERO, length) for length in shape]
    region = Region([indices[axis] for axis in axes])
    builder = current()
    builder.bulk = True
    try:
        with builder.inside(region):
            builder.append(flow.YIELD, compute(indices).parts)
    finally:
        builder.bulk = False
    return region


def generate(
    shape: Shape, dtype: ScalarType, compute: Callable[[Indices], Scalar], order: Order | Layout | Plan = "C"
) -> Array:
    """A new array, given by a function of the indices that never raises."""
    plan = order if isinstance(order, Plan) else orders.plan(shape, order)
    region = _element_region(shape, plan.axes, compute)
    geometry = [part[axis] for part in (shape, plan.strides) if part for axis in plan.axes]
    (buffer,) = current().append(GENERATE_STRIDED if plan.strides else GENERATE, geometry, (BUFFER,), dtype, (region,))
    return _laid_out(dtype, buffer, shape, plan)


def generate_in_order(shape: Shape, dtype: ScalarType, compute: Callable[[Indices], Scalar]) -> Array:
    """A `generate` in C order, for the optimize stage, which has no use for marks."""
    region = _element_region(shape, range(len(shape)), compute)
    (buffer,) = current().append(GENERATE, shape, (BUFFER,), dtype, (region,))
    return Array(dtype, buffer, ZERO, tuple(shape), packed_strides(shape))


def arranged(array: Array, order: Order) -> Array:
    """A new array in the order that NumPy would have made it in. It is copied only if someone could tell."""
    if len(orders.long_axes(array.shape)) < 2:
        return array
    plan = orders.plan(array.shape, order, array.nesting or ())
    if plan.unchanged:
        return plan.mark(array)
    return generate(array.shape, array.dtype, partial(element, array), plan)


def assign(target: Array, compute: Callable[[Indices], Scalar]) -> None:
    """Fill a view from such a function, as though it read everything before storing anything."""
    axes = range(target.ndim)[:: 1 if orders.order_like(target) == "C" else -1]
    region, view = _element_region(target.shape, axes, compute), target.transposed(axes)
    current().append(ASSIGN, (view.buffer, view.offset, *view.shape, *view.strides), (), target.dtype, (region,))


def assign_where(target: Array, mask: Callable[[Indices], Scalar], compute: Callable[[Indices], Scalar]) -> None:
    """An `assign` that leaves the elements alone whose mask is false."""

    def item(at: Indices) -> Scalar:
        new, chosen, old = compute(at), truth(mask(at)), element(target, at)
        return Scalar(target.dtype, [MASKED(chosen, x, y) for x, y in zip(new.parts, old.parts, strict=True)])

    assign(target, item)


def sweep(shape: Shape, build: Callable[[], Sequence[Value] | None]) -> Sequence[Value]:
    """Build loops over a shape that read their operands with `element`, so that what computes those can move in."""
    builder, region = current(), Region()
    with builder.inside(region):
        builder.append(flow.YIELD, results := build() or ())
    rank = sum(length is not ONE for length in shape)
    return builder.append(SWEEP, (), [result.type for result in results], rank, (region,))


def nest(
    shape: Shape, step: Callable[..., Sequence[Value] | None], *carried: Value, independent: bool = False
) -> Sequence[Value]:
    """Loop over a shape in C order. `step` takes the indices and the carried values, and gives the next of those."""

    def level(indices: Indices, carried: Sequence[Value]) -> Sequence[Value]:
        if len(indices) == len(shape):
            return step(indices, *carried) or ()
        if shape[len(indices)] is ONE:
            return level([*indices, ZERO], carried)
        last = len(indices) + 1 == len(shape)
        hints = flow.Hints(independent=independent and last, rows=last and bool(indices))
        return flow.repeat(
            ZERO, shape[len(indices)], lambda k, *state: level([*indices, k], state), *carried, hints=hints
        )

    if sum(length is not ONE for length in shape) <= _MAX_NESTING:
        return level((), carried)
    outer = shape[: 1 - _MAX_NESTING]
    return flow.repeat(ZERO, size_of(outer), lambda k, *state: level(_unravel(k, outer), state), *carried)


def _unravel(position: Value, shape: Shape) -> Indices:
    """The indices of the element at a position in C order."""
    indices = []
    for length in shape[::-1]:
        rest = QUOTIENT(position, maximum(length, 1))
        indices.append(ZERO if length is ONE else within(position - rest * length, 0, length - 1))
        position = rest
    return indices[::-1]


def element(operand: Scalar | Array, indices: Indices) -> Scalar:
    """An operand's element at the indices of a shape that it broadcasts to."""
    if isinstance(operand, Scalar):
        return operand
    if not indices:
        return load(operand, ())
    own = [STRETCH(k, length) for k, length in zip(indices[len(indices) - operand.ndim :], operand.shape, strict=True)]
    window = (operand.buffer, operand.offset, *operand.shape, *operand.strides, *own)
    return Scalar(operand.dtype, [ELEMENT(*window, detail=access) for access in accesses(operand.dtype)])


def elementwise(dtype: ScalarType, compute: Callable[..., Scalar], *operands: Scalar | Array) -> Array:
    shape = broadcast(*map(shape_of, operands))
    order = orders.iterated(len(shape), *operands)
    return generate(shape, dtype, lambda at: compute(*(element(x, at) for x in operands)), order)


def copy(array: Scalar | Array, dtype: ScalarType | None = None, order: Order | Layout | None = None) -> Array:
    kind = dtype or STRONG[type_of_items(array)]
    order = order or (orders.like(array) if isinstance(array, Array) else "C")
    return generate(shape_of(array), kind, lambda at: astype(element(array, at), kind), order)


def contiguous(array: Array, dtype: ScalarType | None = None) -> Array:
    """The array in C order, for reading only: it may be a copy or not."""
    return array if array.c_contiguous and dtype in (None, array.dtype) else copy(array, dtype, "C")


def scalar_if_0d(array: Array) -> Scalar | Array:
    return array if array.ndim else load(array, ())


def check_shapes(condition: Value, exception: type[Exception], message: str, *shapes: Shape) -> None:
    """`message` has a `{}` for each shape."""
    if condition is TRUE:
        return
    lengths = [length for shape in shapes for length in shape][:32]
    fields = iter([*(f"{{{k}}}" for k in range(32)), *"?" * 256])
    spelt = ["(" + ",".join(next(fields) for _ in shape) + ("," if len(shape) == 1 else "") + ")" for shape in shapes]
    flow.check(condition, exception, message.format(*spelt), *lengths)


def all_of(conditions: Sequence[Value]) -> Value:
    return reduce(operator.and_, conditions, TRUE)


def same_shape(a: Shape, b: Shape) -> Value:
    return all_of(
        [equals(strip_within(x), strip_within(y)) for x, y in zip(a, b, strict=True)] if len(a) == len(b) else [FALSE]
    )


def broadcast(
    *shapes: Shape, exception: type[Exception] = ValueError, message: str = "operands could not be broadcast together"
) -> Shape:
    result: list[Value] = [ONE] * max(map(len, shapes), default=0)
    agree = []
    for shape in shapes:
        for axis, length in enumerate(shape, len(result) - len(shape)):
            so_far = result[axis]
            if not broadcasts_to(length, so_far) and not broadcasts_to(so_far, length):
                agree.append(equals(so_far, length) | equals(so_far, 1) | equals(length, 1))
            result[axis] = BROADCAST(so_far, length)
    check_shapes(all_of(agree), exception, f"{message} with shapes {' '.join(['{}'] * len(shapes))}", *shapes)
    return result


def fit(
    source: Shape, target: Shape, message: str = "could not broadcast input array from shape {} into shape {}"
) -> None:
    """Raise unless one shape broadcasts to another, but for leading axes of length one."""
    padded = [*[ONE] * (len(source) - len(target)), *target]
    pairs = zip(source[::-1], padded[::-1], strict=False)
    agree = [
        equals(length, wanted) | equals(length, 1)
        for length, wanted in pairs
        if strip_within(length) is not strip_within(wanted)
    ]
    check_shapes(all_of(agree), ValueError, message, source, target)


def fit_strictly(source: Shape, target: Shape, message: str) -> None:
    """As `fit`, but the source may have no more axes than the target."""
    check_shapes(TRUE if len(source) <= len(target) else FALSE, ValueError, message, source, target)
    fit(source, target, message)


def as_mask(where: Term, shape: Shape) -> Scalar | Array:
    """The `where` of a copy or a reduction. A number or a list counts by its truth, but an array must hold booleans."""
    if isinstance(where, Array) and where.dtype is not BOOLEAN:
        raise arguments.wrong(where, "booleans for `where`")
    mask = astype(where, BOOLEAN) if isinstance(where, Scalar) else as_array(where)
    fit_strictly(shape_of(mask), shape, "could not broadcast where mask from shape {} into shape {}")
    return copy(mask, BOOLEAN) if isinstance(mask, Array) and mask.dtype is not BOOLEAN else mask


def as_source(value: Term, dtype: ScalarType, shape: Shape) -> Scalar | Array:
    """The right-hand side of an assignment to elements of this dtype and shape."""
    if isinstance(value, Scalar | Static):
        return stored(value if is_big(value) else arguments.number(value), dtype)
    array = value if isinstance(value, Array) else as_array(apply(np.array, value, Static(to_dtype(dtype))))
    fit(array.shape, shape)
    extra = max(array.ndim - len(shape), 0)
    return array.view(array.shape[extra:], array.strides[extra:])


def copy_into(target: Array, value: Term) -> None:
    """`target[...] = value`, for a target that is known to be writable."""
    if isinstance(value, Array) and value.dtype is target.dtype and _window(value) == _window(target):
        return
    source = as_source(value, target.dtype, target.shape)
    if isinstance(value, Array) and isinstance(source, Array) and _may_smear(target, source):
        orders.overlapping(target, source)
        stride = select(equals(source.shape[0], 1), ZERO, source.strides[0])
        return on_views(COPY_VECTOR, described(target), described(source.view(target.shape, [stride])))
    assign(target, lambda at: astype(element(source, at), target.dtype))


def _may_smear(target: Array, source: Array) -> bool:
    """Whether NumPy, which does not guard against all overlap of two vectors, may read what it has just stored."""
    if not (target.ndim == source.ndim == 1 and target.dtype is source.dtype and current().may_allocate):
        return False
    length = min(target.shape[0].high, source.shape[0].high)
    if target.strides[0] is source.strides[0] or length < 2 or not analysis().in_authors_code:
        return False
    ours, theirs = target.buffer.base(), source.buffer.base()
    if [*(theirs.operands_if(GENERATE) or ())] == [*source.shape]:
        return False  # Nothing else in that memory is as long.
    new = any(base.source is not None and base.source.op.allocates for base in (ours, theirs))
    return ours is theirs or not new or target.shape[0].high > FEW


def _window(array: Array) -> tuple[object, ...]:
    return orders.unmarked(array.buffer), array.offset, array.shape, array.strides
