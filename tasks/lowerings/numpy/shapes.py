"""Other views of the same elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Array,
    List,
    Scalar,
    Term,
    Tuple,
    extent,
    holds,
    packed_strides,
    python_int,
)
from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.dialects.arith import (
    OVERFLOWS,
    QUOTIENT,
    REINTERPRET,
    cast,
    differs,
    equals,
    maximum,
    minimum,
    select,
)
from kernelyard.tasks.dialects.array import ADVANCE, PROTECT, RESTRIDE
from kernelyard.tasks.dialects.orders import TURNS
from kernelyard.tasks.ir.core import FALSE, ONE, TRUE, ZERO, Statement, Value, integer
from kernelyard.tasks.lowerings.numpy import arrays, creation, orders
from kernelyard.tasks.lowerings.numpy.arrays import Shape, as_array
from kernelyard.tasks.lowerings.numpy.axes import with_axes, with_axis
from kernelyard.tasks.lowerings.numpy.creation import C_ORDER
from kernelyard.tasks.lowerings.numpy.orders import Order
from kernelyard.tasks.lowerings.numpy.registry import lowers, method
from kernelyard.tasks.lowerings.python.iterating import iterate, length_of
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.interface import Visible
from kernelyard.tasks.model.limit_errors import BeyondTypes
from kernelyard.tasks.model.types import INT64, MAX_EXTENT

_FLAT = python_int(integer(-1))


def _complete(array: Array, wanted: Shape) -> Shape:
    """A shape for the same number of elements, with its one negative length worked out."""
    size = arrays.size_of(array.shape)
    unknown = [length < 0 for length in wanted]
    product: Value = ONE
    count: Value = ZERO
    too_large: Value = FALSE
    for length, is_unknown in zip(wanted[::-1], unknown[::-1], strict=True):
        factor = select(is_unknown, ONE, length)
        too_large |= OVERFLOWS(product, factor, detail="mul")
        product, count = product * factor, count + cast(is_unknown, INT64)
    flow.check(count <= 1, ValueError, "can only specify one unknown dimension")
    rest = QUOTIENT(size, maximum(product, 1))
    fits = select(equals(count, 1), (product > 0) & equals(rest * product, size), equals(product, size))
    arrays.check_shapes(
        fits & ~too_large, ValueError, "cannot reshape array of shape {} into shape {}", array.shape, wanted
    )
    return [extent(select(is_unknown, rest, length)) for length, is_unknown in zip(wanted, unknown, strict=True)]


def _restrided(array: Array, shape: Shape) -> tuple[Value, Array]:
    """Whether the elements can take another shape in C order without moving, and the view if so."""
    if array.c_contiguous or array.ndim == 1:
        step = ONE if array.c_contiguous else array.strides[0]
        return TRUE, array.view(shape, [stride * step for stride in packed_strides(shape)])
    operands = integer(array.ndim), integer(len(shape)), *array.shape, *array.strides, *shape
    possible, *strides = (RESTRIDE(integer(axis), *operands) for axis in range(-1, len(shape)))
    return differs(possible, 0), array.view(shape, strides)


def _in_order(order: Term, array: Array, build: Callable[[bool], Term]) -> Term:
    """Build for reading the elements in Fortran's order or in C's. The order "A" leaves that to the array's flags."""
    name = arguments.option(order, "order", "C", "F", "A", *("K" if array.ndim < 2 else ""))
    if name != "A" or array.ndim < 2:
        return build(name == "F")
    array.inspect()
    return analysis().branch(creation.is_fortran(array), lambda: build(True), lambda: build(False))


@lowers(np.reshape)
def reshape(a: Term, /, shape: Term, order: Term = C_ORDER) -> Term:
    array = as_array(a)
    lengths = _complete(array, creation.as_shape(shape))
    return _in_order(
        order,
        array,
        lambda fortran: (
            _reshaped(array.transposed(), lengths[::-1]).transposed() if fortran else _reshaped(array, lengths)
        ),
    )


def _reshaped(array: Array, shape: Shape) -> Array:
    possible, view = _restrided(array, shape)
    if array.ndim < 2:
        return view
    if any(stride.low < 0 for stride in array.strides):  # A view may run backwards, and a copy does not.
        TURNS(array.buffer, detail=Visible.STRIDES)
    made = analysis().branch(
        possible, lambda: view, lambda: arrays.copy(array, order="C").view(shape, packed_strides(shape))
    )
    return orders.view_or_copy(as_array(made), array, contiguous=False)


@lowers(*method("reshape"))
def _reshape_method(a: Term, /, *shape: Term, order: Term = C_ORDER) -> Term:
    return reshape(a, shape[0] if len(shape) == 1 else Tuple(shape), order)


@lowers(untyped.SET_SHAPE)
def _set_shape(s: Statement, array: Term, shape: Term, *others: Term) -> Term:
    """The variable gets a new view. That is the same only if nothing else can be the object whose shape is set."""
    if not isinstance(array, Array):
        raise arguments.wrong(array, "an array")
    source = array.buffer.base().source
    made_here = source is not None and source.op.allocates

    def may_be_it(term: Term) -> bool:
        if not isinstance(term, Array):
            return isinstance(term, List)
        other = term.buffer.base().source
        return term is array or (other is not None and not other.op.allocates and term.ndim == array.ndim)

    if not made_here or any(holds(other, may_be_it) for other in (*others, *analysis().frame.arguments)):
        raise CompileError(
            "`.shape =` is supported only for an array that this function made and that has no other name",
            "write `x = x.reshape(...)`",
        )
    if array.ndim > 1:
        array.inspect()
    possible, view = _restrided(array, _complete(array, creation.as_shape(shape)))
    flow.check(
        possible,
        AttributeError,
        "Incompatible shape for in-place modification. Use `.reshape()` to make a copy with the desired shape.",
    )
    return view


def _vector(array: Array) -> Array:
    return array.view([arrays.size_of(array.shape)], [ONE])


def _follows_memory(order: Term, array: Array) -> bool:
    return array.ndim > 1 and arguments.known(order, "`order`") == "K"


def _as_stored(array: Array) -> Order:
    array.inspect(Visible.ORDER)
    return replace(orders.iterated(array.ndim, array), needed=True)


@lowers(np.ravel, *method("ravel"))
def _ravel(a: Term, order: Term = C_ORDER) -> Term:
    array = as_array(a)
    if not _follows_memory(order, array):
        return _in_order(
            order, array, lambda fortran: _vector(creation.packed(array.transposed() if fortran else array, "C"))
        )
    wanted = orders.plan(array.shape, _as_stored(array)).strides_for(array.shape)
    pairs = zip(array.shape, array.strides, wanted, strict=True)
    dense = arrays.all_of([equals(stride, step) | equals(length, 1) for length, stride, step in pairs])
    made = analysis().branch(dense, lambda: _vector(array), lambda: _flatten(array, order))
    return orders.view_or_copy(as_array(made), array, contiguous=True)


@lowers(*method("flatten"))
def _flatten(a: Term, order: Term = C_ORDER) -> Term:
    array = as_array(a)
    if _follows_memory(order, array):
        return _vector(arrays.copy(array, order=_as_stored(array)))
    return _in_order(
        order, array, lambda fortran: _vector(arrays.copy(array.transposed() if fortran else array, order="C"))
    )


@lowers(np.transpose, np.permute_dims)
def _transpose(a: Term, axes: Term = NOTHING) -> Term:
    if isinstance(a, Scalar) and not a.type.weak and axes is NOTHING:
        return a
    array = as_array(a)
    if axes is NOTHING:
        return array.transposed()
    if isinstance(axes, List) or (isinstance(axes, Array) and axes.ndim):
        listed = iterate(axes)
        flow.check(equals(length_of(listed), array.ndim), ValueError, "axes don't match array")
        axes = Tuple([listed.item(integer(k)) for k in range(array.ndim)])
    if len(arguments.items(axes)) != array.ndim:
        flow.fail(ValueError, "axes don't match array")
    return with_axes(axes, array.ndim, array.transposed)


@lowers((Array, "transpose"))
def _transpose_method(a: Term, *axes: Term) -> Term:
    return _transpose(a, Tuple(axes) if len(axes) > 1 else axes[0] if axes else NOTHING)


@lowers(np.swapaxes, (Array, "swapaxes"))
def _swap_axes(a: Term, axis1: Term, axis2: Term) -> Term:
    array = as_array(a)

    def swapped(first: int, second: int) -> Term:
        return array.transposed([{first: second, second: first}.get(axis, axis) for axis in range(array.ndim)])

    return with_axis(
        axis1, array.ndim, lambda first: with_axis(axis2, array.ndim, lambda second: swapped(first, second))
    )


lowers(np.matrix_transpose, (Array, ".mT"))(lambda x: _swap_axes(x, _FLAT, python_int(integer(-2))))


@lowers(np.moveaxis)
def _move_axis(a: Term, source: Term, destination: Term) -> Term:
    array = as_array(a)

    def moved(sources: Sequence[int], places: Sequence[int]) -> Term:
        if len(sources) != len(places):
            flow.fail(ValueError, "`source` and `destination` arguments must have the same number of elements")
        rest, at = (axis for axis in range(array.ndim) if axis not in sources), dict(zip(places, sources, strict=True))
        return array.transposed([at[place] if place in at else next(rest) for place in range(array.ndim)])

    return with_axes(
        source, array.ndim, lambda sources: with_axes(destination, array.ndim, lambda places: moved(sources, places))
    )


@lowers(np.expand_dims)
def _expand(a: Term, axis: Term) -> Term:
    array = as_array(a)
    return with_axes(Tuple(given := arguments.items(axis)), array.ndim + len(given), array.expanded)


@lowers(np.squeeze, *method("squeeze"))
def _squeeze(a: Term, axis: Term = NOTHING) -> Term:
    if isinstance(a, Scalar) and not a.type.weak and axis is NOTHING:
        return a
    array = as_array(a)

    def without(axes: Sequence[int]) -> Term:
        message = "cannot select an axis to squeeze out which has size not equal to one, in shape {}"
        arrays.check_shapes(arrays.all_of([equals(array.shape[k], 1) for k in axes]), ValueError, message, array.shape)
        kept = [k for k in range(array.ndim) if k not in axes]
        return array.transposed(kept)

    if axis is not NOTHING:
        return with_axes(axis, array.ndim, without)
    message = "how many axes squeeze leaves of shape {} depends on its lengths: give it `axis`"
    arrays.check_shapes(
        arrays.all_of([differs(n, 1) for n in array.shape if n.high > 1]), BeyondTypes, message, array.shape
    )
    return without([k for k, length in enumerate(array.shape) if length.high == 1])


@lowers(np.flip)
def _flip(m: Term, axis: Term = NOTHING) -> Term:
    array = as_array(m)

    def flipped(axes: Sequence[int]) -> Term:
        last = [array.shape[k] - 1 if k in axes else ZERO for k in range(array.ndim)]
        strides = [-stride if k in axes else stride for k, stride in enumerate(array.strides)]
        return arrays.scalar_if_0d(array.part(range(array.ndim), array.shape, strides, arrays.offset_of(array, last)))

    return with_axes(axis, array.ndim, flipped)


@lowers(np.diagonal, (Array, "diagonal"))
def _diagonal(
    a: Term, offset: Term = python_int(ZERO), axis1: Term = python_int(ZERO), axis2: Term = python_int(ONE)
) -> Term:
    array, k = as_array(a), arguments.index(offset)
    if array.ndim < 2:
        flow.fail(ValueError, "diag requires an array of at least two dimensions")

    def along(axes: Sequence[int]) -> Term:
        view = array.transposed([*(axis for axis in range(array.ndim) if axis not in axes), *axes])
        (*shape, rows, columns), (*strides, down, right) = view.shape, view.strides
        row, column = minimum(maximum(-maximum(k, -MAX_EXTENT), 0), rows), minimum(maximum(k, 0), columns)
        length = extent(minimum(rows - row, columns - column))
        step = orders.diagonal_stride(view, [down, right])
        return read_only(view.view([*shape, length], [*strides, step], view.offset + row * down + column * right))

    return with_axes(Tuple([axis1, axis2]), array.ndim, along)


def read_only(array: Array) -> Array:
    return Array(array.dtype, PROTECT(array.buffer), array.offset, array.shape, array.strides)


@lowers(np.broadcast_to)
def _broadcast_to(array: Term, shape: Term) -> Term:
    source, lengths = as_array(array), creation.as_shape(shape)
    valid = arrays.all_of([(n >= 0) & (n <= MAX_EXTENT) for n in lengths] if source.ndim <= len(lengths) else [FALSE])
    arrays.check_shapes(valid, ValueError, "cannot broadcast shape {} to {}", source.shape, lengths)
    arrays.fit(source.shape, lengths)
    source = source.expanded(range(len(lengths) - source.ndim))
    strides = [select(equals(n, 1), ZERO, stride) for n, stride in zip(source.shape, source.strides, strict=True)]
    return read_only(source.view([extent(n) for n in lengths], strides))


@lowers(*method("view"))
def _view(a: Term, dtype: Term = NOTHING) -> Term:
    """The same bytes, as another dtype."""
    old = arrays.type_of_items(arrays.as_operand(a))
    new = creation.dtype_or(dtype, old)
    if "b" in (old.kind, new.kind) and (new.kind == "b" or isinstance(a, Scalar)) and old is not new:
        raise CompileError("a view as booleans is not supported", "use `astype`")
    if isinstance(a, Scalar):
        if old.weak or old.bits != new.bits or "c" in (old.kind, new.kind):
            raise CompileError(f"a scalar {old} cannot be viewed as {new}")
        return Scalar(new, (REINTERPRET(a.value, detail=new),))
    array = as_array(a)
    if dtype is not NOTHING:
        array.inspect(Visible.BYTES if old.bits == new.bits else Visible.BYTES | Visible.STRIDES)
    start = ADVANCE(array.buffer, array.offset, detail=old)
    if old.bits == new.bits:
        return Array(new, start, ZERO, array.shape, array.strides, array.nesting)
    if not array.ndim:
        flow.fail(ValueError, "Changing the dtype of a 0d array is only supported if the itemsize is unchanged")
    size, steps = array.shape[-1] * old.itemsize, [stride * old.itemsize for stride in array.strides[:-1]]
    packed = equals(array.strides[-1], 1) | (array.shape[-1] <= 1)
    whole = arrays.all_of([equals(count & new.itemsize - 1, 0) for count in (size, *steps)])
    flow.check(
        packed & whole, ValueError, f"the last axis must be contiguous, and each row a whole number of {new} items"
    )
    shift = new.itemsize.bit_length() - 1
    return Array(
        new, start, ZERO, (*array.shape[:-1], extent(size >> shift)), (*(step >> shift for step in steps), ONE)
    )
