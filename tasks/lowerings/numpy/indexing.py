"""Subscripts of arrays, by integers, slices, None and `...`. Those by arrays go on to `gathering`."""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.cases import BadIndex, takes_unions
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Array,
    Iteration,
    List,
    ListLiteral,
    Range,
    Scalar,
    Slice,
    Static,
    Term,
    Tuple,
    is_big,
    python_bool,
    python_int,
)
from kernelyard.tasks.analyze.terms.casting import astype, stored, truth
from kernelyard.tasks.analyze.terms.unions import holds_only
from kernelyard.tasks.dialects.arith import ADD, EXACT, MUL, equals
from kernelyard.tasks.dialects.flow import check, choose
from kernelyard.tasks.ir.core import FALSE, ONE, ZERO
from kernelyard.tasks.lowerings.numpy import arrays, gathering
from kernelyard.tasks.lowerings.numpy.gathering import AdvancedIndex, position
from kernelyard.tasks.lowerings.numpy.registry import lowers
from kernelyard.tasks.lowerings.python.iterating import slice_steps
from kernelyard.tasks.model import versions
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import INT64


def _is_ellipsis(term: Term) -> bool:
    return isinstance(term, Static) and term.value is Ellipsis


def _index_array(term: Term) -> Term:
    if isinstance(term, Tuple | ListLiteral) and not term.items:
        return arrays.allocate([ZERO], INT64)
    if isinstance(term, Tuple | ListLiteral | List | Range):
        term = arrays.as_array(term)
    if isinstance(term, Scalar | Array) and arrays.type_of_items(term).kind == "b" and not arrays.shape_of(term):
        raise CompileError(
            "a single boolean as an index adds an axis in NumPy, which is not supported", "use `int(...)`"
        )
    if isinstance(term, Array) and term.dtype.kind not in "biu":
        raise BadIndex(arguments.wrong(term, "integers or booleans as an index").message)
    if isinstance(term, Scalar) and term.type.kind in "fc":
        raise BadIndex(arguments.wrong(term, "an integer").message)
    return term


def _axes_used(term: Term) -> int:
    if isinstance(term, Array) and term.dtype.kind == "b":
        return term.ndim
    return 0 if term is NOTHING or _is_ellipsis(term) else 1


def subscript(array: Array, index: Term) -> tuple[Array, Sequence[AdvancedIndex], int, bool]:
    """The view that the basic indices give, the arrays among the indices, the axis at which their shape goes, and
    whether a view without axes stays an array."""
    items = [_index_array(item) for item in (index.items if isinstance(index, Tuple) else (index,))]
    used, ellipses = sum(map(_axes_used, items)), sum(map(_is_ellipsis, items))
    if used > array.ndim or ellipses > 1:
        problem = "more than one `...`" if ellipses > 1 else f"{used} indices, for an array with {array.ndim} axes"
        raise BadIndex(f"this subscript has {problem}")

    offset, axis = array.offset, 0
    shape, strides, advanced = [], [], []
    sources: list[int | None] = []  # The axis of the array that each of the view's is a slice of.
    places: list[tuple[int, int]] = []  # Of each integer or array: its place among the items, and in the view.
    for number, item in enumerate(items if ellipses else [*items, Static(Ellipsis)]):
        if item is NOTHING:
            shape.append(ONE)
            strides.append(ZERO)
            sources.append(None)
        elif _is_ellipsis(item):
            rest = slice(axis, axis := axis + array.ndim - used)
            shape += array.shape[rest]
            strides += array.strides[rest]
            sources += range(rest.start, rest.stop)
        elif isinstance(item, Slice):
            first, count, step = slice_steps(item, array.shape[axis])
            offset = offset + first * array.strides[axis]
            shape.append(count)
            strides.append(array.strides[axis] * step)
            sources.append(axis)
            axis += 1
        elif isinstance(item, Array):
            places.append((number, len(shape)))
            taken = slice(axis, axis + _axes_used(item))
            advanced.append(AdvancedIndex(item, axis, array.shape[taken], array.strides[taken]))
            axis = taken.stop
        else:
            places.append((number, len(shape)))
            step = MUL(position(arguments.index(item), array.shape[axis], axis), array.strides[axis], detail=EXACT)
            offset = ADD(offset, step, detail=EXACT)
            axis += 1
    adjacent = bool(places) and places[-1][0] - places[0][0] == len(places) - 1
    return array.part(sources, shape, strides, offset), advanced, places[0][1] if adjacent else 0, bool(ellipses)


@lowers((Array, "__getitem__"))
@takes_unions
def get(array: Array, index: Term) -> Term:
    view, advanced, at, stays_array = subscript(array, index)
    if advanced:
        view = gathering.gather(view, advanced, at)
    return view if stays_array else arrays.scalar_if_0d(view)


@lowers((Scalar, "__getitem__"))
def _get_from_scalar(number: Scalar, index: Term) -> Term:
    if number.type.weak:
        raise arguments.wrong(number, "an array or a sequence")
    return number if isinstance(index, Tuple) and not index.items else get(arrays.as_array(number), index)


@lowers((Array, "__setitem__"))
@takes_unions
def put(array: Array, index: Term, value: Term) -> Term:
    arrays.require_writable(array)
    view, advanced, at, stays_array = subscript(array, index)
    if holds_only(value, "biufc") and not advanced:
        value = analysis().each_type(value, lambda case: stored(arguments.number(case), view.dtype))
    if advanced:
        gathering.scatter(view, advanced, at, value, alone=not isinstance(index, Tuple) or len(index.items) == 1)
    elif view.ndim or (stays_array and isinstance(value, Array)):
        arrays.copy_into(view, value)
    elif isinstance(value, Array):
        arrays.store(view, view.offset, astype(arguments.number(value), view.dtype))
    else:
        item = value if isinstance(value, Static) and is_big(value) else arguments.number(value)
        arrays.store(view, view.offset, stored(item, view.dtype))
    return NOTHING


@lowers((Array, "__len__"))
def _length(array: Array) -> Term:
    if not array.ndim:
        raise CompileError("an array with no axes has no length, and cannot be looped over")
    return python_int(array.shape[0])


@lowers((Array, "__iter__"))
def _iterate(array: Array) -> Iteration:
    _length(array)
    rest = range(1, array.ndim), array.shape[1:], array.strides[1:]
    return Iteration(
        ZERO, array.shape[0], lambda k: arrays.scalar_if_0d(array.part(*rest, arrays.offset_of(array, (k,))))
    )


@lowers((Array, "__bool__"))
def _truth(array: Array) -> Term:
    message = "The truth value of an array with {0} elements is ambiguous. Use a.any() or a.all()"
    size = arrays.size_of(array.shape)
    if versions.empty_array_has_no_truth():
        check(equals(size, 1), ValueError, message, size)
        return python_bool(truth(arrays.load(array, ())))
    check(size <= 1, ValueError, message, size)
    return python_bool(*choose(equals(size, 1), lambda: (truth(arrays.load(array, ())),), lambda: (FALSE,)))
