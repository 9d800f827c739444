"""Grids of coordinates, and running over every index of an array."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply, refuse_operands
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Array,
    Compound,
    Iteration,
    List,
    ListLiteral,
    Maybe,
    Slice,
    Static,
    Term,
    Tuple,
    extent,
    numpy_scalar,
    python_bool,
    python_int,
)
from kernelyard.tasks.analyze.terms.casting import promote
from kernelyard.tasks.analyze.terms.compounds import PlainCompounds
from kernelyard.tasks.dialects.arith import QUOTIENT, REMAINDER, maximum, within
from kernelyard.tasks.dialects.flow import check
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.core import ZERO, Value, integer
from kernelyard.tasks.lowerings.numpy import arrays, creation
from kernelyard.tasks.lowerings.numpy.arrays import Indices, Shape, as_array
from kernelyard.tasks.lowerings.numpy.gathering import position
from kernelyard.tasks.lowerings.numpy.in_python import blocks, placing, series
from kernelyard.tasks.lowerings.numpy.primitives import index_along
from kernelyard.tasks.lowerings.numpy.registry import lowers
from kernelyard.tasks.lowerings.python.iterating import slice_steps
from kernelyard.tasks.model.types import FLOAT, INT, INT64, STRONG, ScalarType

_NO, _YES = python_bool(False), python_bool(True)


def _spread(vectors: Sequence[Array]) -> list[Array]:
    """Each vector along an axis of its own."""
    return [vector.expanded([j for j in range(len(vectors)) if j != k]) for k, vector in enumerate(vectors)]


def _stacked(vectors: Sequence[Array]) -> Array:
    grid = arrays.allocate([integer(len(vectors)), *(vector.shape[0] for vector in vectors)], vectors[0].dtype)
    for k, line in enumerate(_spread(vectors)):
        arrays.copy_into(grid.view(grid.shape[1:], grid.strides[1:], arrays.offset_of(grid, (integer(k),))), line)
    return grid


def _bound_type(bound: Term) -> ScalarType:
    if not isinstance(bound, Maybe):
        return arguments.number(bound).type
    kind = arguments.number(bound.term).type
    if kind.kind == "c":  # It would make a number of points of the 1 that None stands for.
        raise arguments.wrong(bound, "a real number, or a complex one that is never None")
    return kind


@lowers((Static, "__getitem__"))
def _grid(maker: Static, key: Term) -> Term:
    if maker.value is np.s_ or maker.value is np.index_exp:
        return key if maker.value is np.s_ or isinstance(key, Tuple) else Tuple([key])
    if maker.value is np.r_ or maker.value is np.c_:
        return compiled(blocks.by_rows if maker.value is np.r_ else blocks.by_columns)(key)
    slices = [item for item in arguments.items(key) if isinstance(item, Slice)]
    if not any(maker.value is known for known in (np.mgrid, np.ogrid)) or len(slices) != len(arguments.items(key)):
        refuse_operands(maker, key)
    kinds = [_bound_type(bound) for each in slices for bound in each.items if bound is not NOTHING]
    ends = [_bound_type(bound) for each in slices for bound in each.items[:2] if bound is not NOTHING]
    kind = STRONG[promote(INT, *ends, *(FLOAT if kind.kind == "c" else kind for kind in kinds))]
    if isinstance(key, Slice) and not any(kind.kind == "c" for kind in kinds):
        return compiled(series.grid_range)(*key.items)
    lines = [as_array(compiled(series.grid_line)(*each.items, Static(to_dtype(kind)))) for each in slices]
    return lines[0] if isinstance(key, Slice) else _stacked(lines) if maker.value is np.mgrid else Tuple(_spread(lines))


@lowers(np.meshgrid)
def _meshgrid(*xi: Term, copy: Term = _YES, sparse: Term = _NO, indexing: Term = Static("xy")) -> Term:
    arguments.option(copy, "copy", True)
    lines = _spread([as_array(apply(np.reshape, as_array(x), lift(-1))) for x in xi])
    if arguments.option(indexing, "indexing", "xy", "ij") == "xy" and len(lines) > 1:
        lines = [line.transposed([1, 0, *range(2, len(lines))]) for line in lines]
    shape = None if arguments.known(sparse, "`sparse`") else arrays.broadcast(*(line.shape for line in lines))
    return Tuple([arrays.generate(shape or line.shape, line.dtype, partial(arrays.element, line)) for line in lines])


@lowers(np.indices)
def _indices(dimensions: Term, dtype: Term = Static(int), sparse: Term = _NO) -> Term:
    lines = [arrays.copy(index_along(n, lift(0)), arguments.dtype(dtype)) for n in arguments.items(dimensions)]
    return Tuple(_spread(lines)) if arguments.known(sparse, "`sparse`") else _stacked(lines)


@lowers(np.fromfunction)
def _from_function(function: Term, shape: Term, *, dtype: Term = Static(float), **keywords: Term) -> Term:
    grids = [
        arrays.copy(index_along(shape, lift(k)), arguments.dtype(dtype)) for k in range(len(arguments.items(shape)))
    ]
    return analysis().call(function, grids, keywords)


def _unravel(flat: Value, shape: Shape) -> Indices:
    indices = []
    for length in shape[:0:-1]:
        indices.append(within(REMAINDER(flat, maximum(length, 1)), 0, length - 1))
        flat = QUOTIENT(flat, maximum(length, 1))
    return [within(flat, 0, shape[0] - 1), *indices[::-1]] if shape else []


def _over(shape: Shape, item: Callable[[Indices], Term]) -> Iteration:
    return Iteration(ZERO, arrays.size_of(shape), lambda k: item(_unravel(k, shape)), depth=len(analysis().loops))


@lowers(np.ndindex)
def _every_index(*shape: Term) -> Term:
    lengths = creation.as_shape(shape[0] if len(shape) == 1 else Tuple(shape))
    check(arrays.all_of([n >= 0 for n in lengths]), ValueError, "negative dimensions are not allowed")
    return _over([extent(n) for n in lengths], lambda at: Tuple([python_int(k) for k in at]))


@lowers(np.ndenumerate)
def _every_item(arr: Term) -> Term:
    array = as_array(arr)
    return _over(array.shape, lambda at: Tuple([Tuple([python_int(k) for k in at]), arrays.load(array, at)]))


class Flat(Compound):
    """The array that a `.flat` is of."""

    described = "a flat iterator"


class _Flats(PlainCompounds, classes=(Flat,)):
    pass


lowers((Array, ".flat"))(lambda array: Flat((array,)))


def _flat_element(flat: Flat, k: Value) -> Array:
    array = as_array(flat.items[0])
    return array.view(
        (), (), array.offset + k if array.c_contiguous else arrays.offset_of(array, _unravel(k, array.shape))
    )


def _flat_size(flat: Flat) -> Value:
    return arrays.size_of(arrays.shape_of(flat.items[0]))


@lowers((Flat, "__iter__"))
def _iterate_flat(flat: Flat) -> Iteration:
    return Iteration(ZERO, _flat_size(flat), lambda k: arrays.load(_flat_element(flat, k), ()))


lowers((Flat, "__len__"))(lambda flat: python_int(_flat_size(flat)))


def _flat_positions(flat: Flat, index: Term) -> Term | None:
    """The positions that a subscript chooses, unless it is one integer."""
    if isinstance(index, Slice):
        first, count, step = slice_steps(index, _flat_size(flat))
        return arrays.generate([count], INT64, lambda at: numpy_scalar(first + at[0] * step))
    if isinstance(index, List | ListLiteral) or (isinstance(index, Array) and index.ndim):
        return compiled(placing.flat_positions)(flat.items[0], index)
    return None


@lowers((Flat, "__getitem__"))
def _get_flat(flat: Flat, index: Term) -> Term:
    if (positions := _flat_positions(flat, index)) is not None:
        return apply(np.take, flat.items[0], positions)
    return arrays.load(_flat_element(flat, position(arguments.index(index), _flat_size(flat), 0)), ())


@lowers((Flat, "__setitem__"))
def _set_flat(flat: Flat, index: Term, value: Term) -> Term:
    if (positions := _flat_positions(flat, index)) is not None:
        return compiled(placing.store_flat)(flat.items[0], positions, value)
    return apply(
        operator.setitem, _flat_element(flat, position(arguments.index(index), _flat_size(flat), 0)), Tuple(()), value
    )
