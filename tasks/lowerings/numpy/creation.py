"""Making arrays."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Array,
    Compound,
    List,
    Range,
    Scalar,
    Static,
    Term,
    Union,
    VariableTuple,
    is_big,
    is_sequence,
    packed_strides,
    python_bool,
    python_int,
)
from kernelyard.tasks.analyze.terms.casting import astype, constructed, operand, promote, stored
from kernelyard.tasks.analyze.terms.unions import members_of
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import equals, select
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.core import FALSE, ONE, ZERO, Value, integer
from kernelyard.tasks.lowerings.numpy import arrays, orders
from kernelyard.tasks.lowerings.numpy.arrays import Shape
from kernelyard.tasks.lowerings.numpy.discovery import usual_dtype, with_dtype
from kernelyard.tasks.lowerings.numpy.orders import Order
from kernelyard.tasks.lowerings.numpy.registry import lowers, method
from kernelyard.tasks.lowerings.numpy.ufuncs import harmless_unless
from kernelyard.tasks.lowerings.python.iterating import fixed_items, iterate, length_of
from kernelyard.tasks.lowerings.python.tables import is_table
from kernelyard.tasks.model import versions
from kernelyard.tasks.model.interface import Visible
from kernelyard.tasks.model.limit_errors import BeyondTypes
from kernelyard.tasks.model.types import (
    COMPLEX,
    FLOAT64,
    LIMITS,
    STRONG,
    UINT64,
    Layout,
    ScalarType,
)

C_ORDER, KEEP_ORDER = Static("C"), Static("K")
_YES = python_bool(True)


def as_shape(term: Term) -> Shape:
    if isinstance(term, List) or (isinstance(term, Array) and term.ndim == 1):
        return [arguments.index(item) for item in fixed_items(term)]
    return [arguments.index(item) for item in arguments.items(term)]


def dtype_or(dtype: Term, default: ScalarType) -> ScalarType:
    return default if dtype is NOTHING else arguments.dtype(dtype)


def order_for(order: Term, model: Term = NOTHING, shape: Shape | None = None) -> Order | Layout:
    """What an `order` argument means, for a copy of the model or for an array like it of another shape."""
    name = arguments.option(order, "order", "C", "F", "K", "A", None)
    if name in ("C", "F"):
        return "C" if name == "C" else "F"
    if not isinstance(model, Array) or model.ndim < 2:
        return "C"
    if name == "A":
        return fortran_if_it_is(model, model.ndim if shape is None else len(shape), resized=shape is not None)
    if shape is None:
        return orders.like(model)
    if len(shape) != model.ndim:
        return "C"
    # Even an axis of length one has a say here, unless the model is contiguous.
    in_c, in_fortran = is_packed(model, "C"), is_packed(model, "F")
    strides = [
        select(in_c, integer(model.ndim - axis), select(in_fortran, integer(axis + 1), stride))
        for axis, stride in enumerate(model.strides)
    ]
    stand_in = model.view(shape, strides)
    stand_in.inherited = orders.long_axes(shape) if model.c_contiguous else None
    return replace(orders.like(stand_in), guess=orders.order_like(model), by_strides=True)


def is_fortran(array: Array) -> Value:
    """Whether it is contiguous in Fortran's order and not in C's, which is what the order "A" asks."""
    return FALSE if array.c_contiguous else is_packed(array, "F") & ~is_packed(array, "C")


def fortran_if_it_is(model: Array, ndim: int, *, resized: bool = False) -> Order:
    """With `resized`, an axis of length one in the model may be longer in the new array."""
    fortran = is_fortran(model)
    strides = [select(fortran, integer(axis + 1), ndim - axis) for axis in range(ndim)]
    stand_in = model.view([integer(2)] * ndim, strides)
    stand_in.inherited = range(ndim) if fortran is FALSE else None
    if model.f_contiguous and model.ndim == ndim and fortran is not FALSE and not (resized and ndim > 2):
        stand_in = model
    return Order(
        [orders.Rule(range(ndim), [stand_in])],
        "F" if model.f_contiguous and fortran is not FALSE else "C",
        by_strides=True,
    )


def _new(fill: int | None, shape: Term, dtype: Term = NOTHING, order: Term = C_ORDER) -> Term:
    made = arrays.allocate(as_shape(shape), dtype_or(dtype, FLOAT64), order_for(order), zeroed=fill == 0)
    if fill:
        arrays.copy_into(made, python_int(ONE))
    return made


def _like(model: Term, dtype: Term, order: Term, shape: Term, *, zeroed: bool = False) -> Array:
    array = arrays.as_array(model)
    lengths = array.shape if shape is NOTHING else as_shape(shape)
    layout = order_for(order, array, None if shape is NOTHING else lengths)
    return arrays.allocate(lengths, dtype_or(dtype, array.dtype), layout, zeroed=zeroed)


def _new_like(
    fill: int | None, a: Term, dtype: Term = NOTHING, order: Term = KEEP_ORDER, *, shape: Term = NOTHING
) -> Term:
    made = _like(a, dtype, order, shape, zeroed=fill == 0)
    if fill:
        arrays.copy_into(made, python_int(ONE))
    return made


for _name, _fill in (("empty", None), ("zeros", 0), ("ones", 1)):
    lowers(getattr(np, _name))(partial(_new, _fill))
    lowers(getattr(np, f"{_name}_like"))(partial(_new_like, _fill))
lowers(np.ndarray)(lambda shape, dtype=NOTHING, *, order=C_ORDER: _new(None, shape, dtype, order))


def _filled(made: Array, value: Term) -> Array:
    source = arrays.as_operand(value)
    convert = operand if versions.full_checks_python_ints() else arrays.wrapped
    arrays.copy_into(made, source if isinstance(source, Array) else convert(source, made.dtype))
    return made


@lowers(np.full)
def _full(shape: Term, fill_value: Term, dtype: Term = NOTHING, order: Term = C_ORDER) -> Term:
    value = arrays.as_operand(fill_value)
    kind = arguments.dtype(dtype) if dtype is not NOTHING else usual_dtype(value)
    return _filled(arrays.allocate(as_shape(shape), kind, order_for(order)), value)


@lowers(np.full_like)
def _full_like(
    a: Term, fill_value: Term, dtype: Term = NOTHING, order: Term = KEEP_ORDER, *, shape: Term = NOTHING
) -> Term:
    return _filled(_like(a, dtype, order, shape), fill_value)


@lowers((Array, "fill"))
def _fill_method(array: Array, value: Term) -> Term:
    arrays.require_writable(array)
    arrays.copy_into(array, value if is_big(value) else arguments.number(value))
    return NOTHING


@lowers(np.copyto)
def _copy_to(dst: Term, src: Term, casting: Term = Static("same_kind"), where: Term = _YES) -> Term:
    if not isinstance(dst, Array):
        raise arguments.wrong(dst, "an array")
    source = arrays.as_operand(src)
    kind = UINT64 if isinstance(source, Static) else arrays.type_of_items(source)
    if versions.copyto_ignores_values() or arrays.shape_of(source) or kind.kind not in "iu":
        check_cast(promote(kind, dst.dtype) if kind.weak else kind, dst.dtype, casting)
        arrays.require_writable(dst)
        source = source if isinstance(source, Array) else operand(source, dst.dtype)
    else:
        number = operand(source, UINT64) if isinstance(source, Static) else arguments.number(source)
        _check_cast_by_value(number, dst.dtype, casting)
        arrays.require_writable(dst)
        source = astype(number, dst.dtype)
    if where is _YES:
        arrays.copy_into(dst, source)
    else:
        _copy_where(dst, arrays.as_source(source, dst.dtype, dst.shape), where)
    return NOTHING


def _copy_where(target: Array, source: Scalar | Array, where: Term) -> None:
    mask = arrays.as_mask(where, target.shape)

    def item(at: arrays.Indices) -> Scalar:
        found = arrays.element(source, at)
        may_overflow = found.type.kind in "fc" and found.type is not target.dtype
        return astype(harmless_unless(arrays.element(mask, at), found, 0) if may_overflow else found, target.dtype)

    arrays.assign_where(target, partial(arrays.element, mask), item)


def _check_cast_by_value(number: Scalar, target: ScalarType, casting: Term) -> None:
    """NumPy's answer for an integer changes only at the limits of the integer types, so it is asked once between."""
    rule = arguments.option(casting, "casting", "no", "equiv", "safe", "same_kind", "unsafe")
    source = to_dtype(STRONG[number.type])
    least, greatest = LIMITS[number.value.type]
    edges = sorted({edge for low, high in LIMITS.values() for edge in (low, high + 1) if least <= edge <= greatest + 1})
    allowed = FALSE
    for low, end in pairwise(edges):
        with suppress(TypeError):
            np.copyto(np.zeros(1, to_dtype(target)), source.type(low), rule)
            allowed |= (number.value >= low) & (number.value <= end - 1)
    message = f"Cannot cast scalar from {source!r} to {to_dtype(target)!r} according to the rule '{rule}'"
    flow.check(allowed, TypeError, message)


def check_cast(source: ScalarType, target: ScalarType, casting: Term) -> None:
    rule = arguments.option(casting, "casting", "no", "equiv", "safe", "same_kind", "unsafe")
    if not np.can_cast(to_dtype(source), to_dtype(target), rule):
        flow.fail(
            TypeError,
            f"Cannot cast array data from {to_dtype(source)!r} to {to_dtype(target)!r} according to the rule '{rule}'",
        )


# From other arrays


@lowers(np.copy)
def _copy(a: Term, order: Term = KEEP_ORDER) -> Term:
    return _array(a, order=order)


@lowers(*method("copy"))
def _copy_method(a: Term, order: Term = C_ORDER) -> Term:
    return a if isinstance(a, Scalar) else _array(a, order=order)


@lowers(*method("astype"))
def _astype(
    a: Term, dtype: Term, order: Term = KEEP_ORDER, casting: Term = Static("unsafe"), *, copy: Term = _YES
) -> Term:
    kind = arguments.dtype(dtype)
    check_cast(arrays.type_of_items(arrays.as_operand(a)), kind, casting)
    if isinstance(a, Scalar):
        return astype(a, kind)
    copying = arguments.known(copy, "`copy`")
    if not copying and isinstance(a, Array) and a.dtype is kind and arguments.known(order, "`order`") == "A":
        either = is_packed(a, "C") | is_packed(a, "F")
        made = analysis().branch(either, lambda: a, lambda: arrays.copy(a, order="C"))
        return orders.view_or_copy(arrays.as_array(made), a, Visible.STRIDES | Visible.BYTES, contiguous=False)
    return _array(a, dtype, order=order, copy=_YES if copying else NOTHING)


lowers(np.astype)(lambda x, dtype, *, copy=_YES: _astype(x, dtype, copy=copy))


def is_packed(array: Array, order: Layout) -> Value:
    """Whether an array is contiguous at run time, as its flags would say."""
    if array.c_contiguous if order == "C" else array.f_contiguous:
        return _YES.value
    packed = zip(array.shape, array.strides, packed_strides(array.shape, order), strict=True)
    return arrays.all_of([equals(stride, wanted) | equals(n, 1) for n, stride, wanted in packed]) | equals(
        arrays.size_of(array.shape), 0
    )


def packed(array: Array, order: Layout) -> Array:
    """The array itself if it is contiguous in that order, and otherwise a copy that is."""
    if array.c_contiguous if order == "C" else array.f_contiguous:
        return orders.view_or_copy(array, array, contiguous=True)
    made = analysis().branch(
        is_packed(array, order),
        lambda: array.view(array.shape, packed_strides(array.shape, order)),
        lambda: arrays.copy(array, order=order),
    )
    return orders.view_or_copy(arrays.as_array(made), array, contiguous=True)


def _as_it_is(array: Array, dtype: Term, order: Term) -> Array:
    """What `np.asarray` gives for an array that has the dtype already."""
    if dtype is not NOTHING and analysis().in_authors_code:
        array = orders.view_or_copy(array, array, Visible.BYTES, contiguous=False)
    name = arguments.option(order, "order", "C", "F", "K", "A", None)
    return packed(array, "C" if name == "C" else "F") if name in ("C", "F") else array


@lowers(np.array)
def _array(
    object: Term, dtype: Term = NOTHING, *, copy: Term = _YES, order: Term = KEEP_ORDER, ndmin: Term = python_int(ZERO)
) -> Term:
    copying = arguments.option(copy, "copy", True, None)
    made: Term
    if isinstance(object, Array):
        kind = dtype_or(dtype, object.dtype)
        if copying or kind is not object.dtype:
            made = arrays.copy(object, kind, order_for(order, object))
        else:
            made = _as_it_is(object, dtype, order)
    elif isinstance(object, Scalar):
        made = arrays.copy(constructed(object, dtype_or(dtype, STRONG[object.type])))
    elif dtype is NOTHING:
        return with_dtype(object, lambda found: _array(object, Static(to_dtype(found)), order=order, ndmin=ndmin))
    else:
        made = arrays.allocate(_nested_shape(object), arguments.dtype(dtype), order_for(order))
        _store_nested(made, object)
    assert isinstance(made, Array)
    extra = max(arguments.known(python_int(arguments.index(ndmin)), "`ndmin`") - made.ndim, 0)
    return made.expanded(range(extra)) if extra else made


@lowers(np.asarray, np.asanyarray)
def _asarray(a: Term, dtype: Term = NOTHING, order: Term = NOTHING, *, copy: Term = NOTHING) -> Term:
    return _array(a, dtype, copy=copy, order=order)


def _as_packed(order: Term, a: Term, dtype: Term = NOTHING) -> Term:
    return _array(a, dtype, copy=NOTHING, order=order, ndmin=python_int(ONE))


lowers(np.ascontiguousarray)(partial(_as_packed, C_ORDER))
lowers(np.asfortranarray)(partial(_as_packed, Static("F")))


# From nested sequences


def _nested_shape(term: Term) -> Shape:
    """By the first item at each level. Storing checks the others."""
    if isinstance(term, Compound) and is_sequence(term):
        return [integer(len(term.items)), *(_nested_shape(term.items[0]) if term.items else ())]
    if isinstance(term, Union) and not term.type.of_numbers:
        return as_shape(analysis().apply(np.shape, term))
    if isinstance(term, VariableTuple):
        return _nested_shape(term.items[0])
    if not isinstance(term, List | Range):
        return arrays.shape_of(term)
    iteration = iterate(term)
    length = length_of(iteration)
    if isinstance(term, Range) or isinstance(members_of(term.element)[0], ScalarType):
        return [length]
    flow.check(length > 0, BeyondTypes, "the number of axes of an array made from this list depends on its being empty")
    return [length, *_nested_shape(iteration.item(ZERO))]


def _store_nested(target: Array, term: Term) -> None:
    def expect(shape: Shape, wanted: Shape) -> None:
        message = "setting an array element with a sequence: the items' shapes are inhomogeneous, {} and {}"
        arrays.check_shapes(arrays.same_shape(shape, wanted), ValueError, message, wanted, shape)

    def row(k: Value) -> Array:
        return target.view(target.shape[1:], target.strides[1:], arrays.offset_of(target, (k,)))

    if isinstance(term, Compound) and is_sequence(term) and not is_table(term.items):
        expect([integer(len(term.items))], target.shape[:1])
        for k, item in enumerate(term.items):
            _store_nested(row(integer(k)), item)
    elif isinstance(term, List | Range | VariableTuple) or is_sequence(term):
        iteration = iterate(term)
        expect([length_of(iteration)], target.shape[:1])
        flow.repeat(ZERO, target.shape[0], lambda k: _store_nested(row(k), iteration.item(iteration.start + k)))
    elif isinstance(term, Union):
        analysis().each_type(term, partial(_store_case, target))
    else:
        expect(arrays.shape_of(term), target.shape)
        if isinstance(term, Array):
            arrays.copy_into(target, term)
        else:
            item = term if isinstance(term, Static) and is_big(term) else arguments.number(term)
            arrays.store(target, target.offset, stored(item, target.dtype))


def _store_case(target: Array, case: Term) -> Term:
    if isinstance(case, Scalar) and case.type is COMPLEX and target.dtype.kind not in "bc":
        flow.fail(TypeError, f"a complex number cannot be converted to {target.dtype}")
    _store_nested(target, case)
    return NOTHING
