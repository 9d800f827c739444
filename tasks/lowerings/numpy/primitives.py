"""What the functions in `in_python` need and NumPy does not offer."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial, wraps
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments, cases
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Array,
    Compound,
    List,
    ListLiteral,
    Scalar,
    Static,
    Term,
    Tuple,
    extent,
    is_sequence,
    numpy_scalar,
    packed_strides,
    python_int,
)
from kernelyard.tasks.analyze.terms.casting import astype, operand
from kernelyard.tasks.analyze.terms.unions import unions_in
from kernelyard.tasks.dialects import flow, routines
from kernelyard.tasks.dialects.array import ADVANCE
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.core import Constant, Value, integer
from kernelyard.tasks.lowerings.numpy import arrays, creation, folds, gathering, orders, reductions, ufuncs
from kernelyard.tasks.lowerings.numpy.arrays import as_array
from kernelyard.tasks.lowerings.numpy.axes import with_axes, with_axis
from kernelyard.tasks.lowerings.numpy.discovery import with_dtype
from kernelyard.tasks.lowerings.numpy.registry import F, lowers, primitive
from kernelyard.tasks.lowerings.python import in_python
from kernelyard.tasks.lowerings.python.iterating import iterate, length_of
from kernelyard.tasks.lowerings.python.operators import test
from kernelyard.tasks.model import versions
from kernelyard.tasks.model.groups import NUMBA
from kernelyard.tasks.model.interface import Visible
from kernelyard.tasks.model.limit_errors import BeyondTypes
from kernelyard.tasks.model.types import BOOLEAN, INT64, MAX_EXTENT, STRONG, UINT64, UnionType


def implements_by_dtype(*subjects: Hashable) -> Callable[[F], F]:
    """As `implements`, for a function that branches on the dtype of its first argument.

    A list's may depend on its items. It becomes an array first, so that the function is compiled for each dtype.
    """

    def register(function: F) -> F:
        @wraps(function)
        def lowering(*args: Term, **keywords: Term) -> Term:
            return compiled(function)(*map(arrays.as_operand, args[:1]), *args[1:], **keywords)

        lowers(*subjects)(lowering)
        return function

    return register


@primitive
def strong(x: Term) -> Term:
    """`np.asarray`, but a number becomes one of NumPy's scalars, which needs no memory."""
    x = arrays.as_operand(x)
    if isinstance(x, Static):
        return operand(x, UINT64)
    return astype(x, STRONG[x.type]) if isinstance(x, Scalar) else x


@primitive
def as_indices(x: Term) -> Term:
    """A list as an array, which holds integers if the list is empty. Anything else is left as it is."""
    if not isinstance(x, List | ListLiteral):
        return x
    return with_dtype(x, lambda dtype: analysis().apply(np.array, x, Static(to_dtype(dtype))), if_empty=INT64)


@primitive
def as_mask(where: Term, a: Term) -> Term:
    return arrays.as_mask(where, arrays.shape_of(a))


@primitive
def is_everywhere(where: Term) -> Term:
    """Whether a `where` is True at build time."""
    return lift(ufuncs.is_everywhere(where))


@primitive
def require_cast(source: Term, target: Term, casting: Term) -> Term:
    """Raise TypeError unless the rule lets one dtype become the other."""
    creation.check_cast(arguments.dtype(source), arguments.dtype(target), casting)
    return NOTHING


@primitive
def under_numba() -> Term:
    """Whether the group is Numba's, which has none of NumPy's special cases."""
    return lift(NUMBA in analysis().group.extensions)


@primitive
def usually(condition: Scalar, then: Term, otherwise: Term) -> Term:
    """The result of one of two functions. The second may give another dtype, which later code need not support."""
    first, second = (partial(analysis().call, function, (), {}, inline=True) for function in (then, otherwise))
    return cases.usually(analysis(), condition.value, first, second)


@primitive
def rarely_other_rank(condition: Term, rare: Term, usual: Term, *args: Term) -> Term:
    """Call one of two functions whose results differ in rank. In a loop the choice costs too much, so it raises."""
    a, is_rare = analysis(), test(condition)
    if not isinstance(is_rare, Constant) and (a.loops or not a.may_allocate):
        flow.check(~is_rare, BeyondTypes, "the number of axes of this result depends on its lengths")
        return a.call(usual, args, {})
    return cases.usually(a, ~is_rare, lambda: a.call(usual, args, {}), lambda: a.call(rare, args, {}))


@primitive
def write_out(result: Term, out: Term) -> Term:
    assert isinstance(result, Scalar | Array)
    return reductions.write_out(result, out)


@primitive
def has_very_dtype(a: Term, dtype: Term) -> Term:
    """`a.dtype == dtype`, for where NumPy minds the byte order too."""
    array = as_array(a)
    array.inspect(Visible.BYTES)
    return lift(array.dtype is arguments.dtype(dtype))


@primitive
def each(function: Term, sequence: Term, *extra: Term) -> Term:
    """A function's result for each item, which in a tuple may all have different types."""
    if isinstance(sequence, Compound) and is_sequence(sequence):
        results = []
        for k, item in enumerate(sequence.items):
            with analysis().unrolled_copy(k):
                results.append(analysis().call(function, (item, *extra), {}))
        return Tuple(results)
    return compiled(in_python.mapped)(function, sequence, *extra)


@primitive
def in_one_dtype(function: Term, parts: Term, dtype: Term, *extra: Term) -> Term:
    """`function(parts, dtype, *extra)`. Parts with many combinations of dtypes are first converted to the result's."""
    a = analysis()
    if not (isinstance(parts.element, UnionType) if isinstance(parts, List) else len([*unions_in([parts])]) > 3):
        return a.call(function, (parts, dtype, *extra), {})

    def converted(to: Term) -> Term:
        return a.call(function, (each(Static(np.asarray), parts, to), to, *extra), {})

    if dtype is not NOTHING:
        return converted(dtype)
    return with_dtype(parts, lambda common: converted(Static(to_dtype(common))), at_once=True)


@primitive
def count_along(a: Term, axis: Term) -> Term:
    """How many items each result of a reduction is of."""
    shape = arrays.shape_of(a)
    return with_axes(axis, len(shape), lambda axes: numpy_scalar(arrays.size_of([shape[k] for k in axes])))


@primitive
def count_true(mask: Array) -> Term:
    """How many of an array's booleans hold. The runtime counts those that are in memory."""
    if analysis().may_allocate and mask.c_contiguous and arrays.size_of(mask.shape).high > folds.FEW:
        return numpy_scalar(gathering.count_where(mask))
    return analysis().apply(np.sum, mask)


@primitive
def rows_along(a: Term, axis: Term) -> Term:
    """A C-ordered copy, with the given axes made into one, which is the last."""
    array = as_array(a)

    def gathered(axes: Sequence[int]) -> Term:
        kept = [k for k in range(array.ndim) if k not in axes]
        copy = arrays.copy(array.transposed([*kept, *axes]), order="C")
        shape = [*copy.shape[: len(kept)], arrays.size_of(copy.shape[len(kept) :])]
        return copy.view(shape, packed_strides(shape))

    return with_axes(axis, array.ndim, gathered)


@primitive
def restore_axes(result: Term, a: Term, axis: Term, keepdims: Term) -> Term:
    """The result of reducing `a`, with the reduced axes put back if `keepdims` says so."""
    if not arguments.known(keepdims, "`keepdims`"):
        return result
    return with_axes(axis, len(arrays.shape_of(a)), lambda axes: as_array(result).expanded(axes))


@primitive
def resized(a: Array, axis: Term, length: Term) -> Term:
    """The shape of `a`, with another length for one axis."""
    return with_axis(
        axis, a.ndim, lambda k: Tuple([length if j == k else python_int(n) for j, n in enumerate(a.shape)])
    )


@primitive
def at_axis(function: Term, a: Array, axis: Term, *extra: Term) -> Term:
    """`function(a, axis, *extra)`, with the axis checked, counted from the first, and made a constant."""

    def along(k: int) -> Term:
        with analysis().unrolled_copy(k):
            return analysis().call(function, (a, python_int(integer(k)), *extra), {})

    return with_axis(axis, a.ndim, along)


@primitive
def require_writable(a: Term) -> Term:
    if not isinstance(a, Array):
        raise arguments.wrong(a, "an array")
    arrays.require_writable(a)
    return NOTHING


@primitive
def as_ufunc_orders(made: Array, *operands: Term) -> Term:
    """A new array, in the memory order that a ufunc of these operands would give it."""
    return arrays.arranged(made, orders.iterated(made.ndim, *operands))


@primitive
def outer_axes(a: Array) -> Term:
    """All but the last axis, as a model of memory order. It may have no elements to read."""
    return a.transposed(range(a.ndim - 1))


@primitive
def as_stack_orders(made: Array, model: Array) -> Term:
    """A copy in the memory order that a generalised ufunc along the model's last axis would give it."""
    outer = range(made.ndim - 1)
    rules = [orders.Rule(outer, [model.transposed(outer)], iterated=True), orders.Rule([made.ndim - 1])]
    return arrays.copy(made, made.dtype, orders.Order(rules))


@primitive
def with_leading_axes_as(made: Array, *models: Array) -> Term:
    """A new array whose first axes are ordered as a ufunc of the models would order them, and the rest as in C."""
    count = max((model.ndim for model in models), default=0)
    rules = [orders.Rule(range(count), models, iterated=True), orders.Rule(range(count, made.ndim))]
    return arrays.arranged(made, orders.Order(rules))


@primitive
def as_copy_orders(made: Array, model: Array) -> Term:
    """A new array, in the memory order of a copy of the model."""
    return arrays.arranged(made, orders.like(model))


@primitive
def empty_for(parts: Term, shape: Term, dtype: Term) -> Term:
    """An array in the memory order that NumPy gives to a concatenation of these."""
    lengths = creation.as_shape(shape)
    if isinstance(parts, Compound):
        order = orders.like(*map(as_array, parts.items))
    else:
        iteration = iterate(parts)
        first = as_array(iteration.item(iteration.start))

        def add_votes(k: Value, *votes: Value) -> Sequence[Value]:
            return [x | y for x, y in zip(votes, orders.votes_of(as_array(iteration.item(k))), strict=True)]

        order = orders.like(first)
        if not first.c_contiguous and first.ndim > 1:
            votes = flow.repeat(
                iteration.start, iteration.start + length_of(iteration), add_votes, *orders.votes_of(first)
            )
            order = orders.from_votes(first, votes)
    return arrays.allocate(lengths, arguments.dtype(dtype), replace(order, guess="C"))


@primitive
def index_along(shape: Term, axis: Term) -> Term:
    """An array in which each element is its own index along one axis. It fuses away."""
    lengths = creation.as_shape(shape)
    flow.check(arrays.all_of([n >= 0 for n in lengths]), ValueError, "negative dimensions are not allowed")
    flow.check(arrays.all_of([n <= MAX_EXTENT for n in lengths]), ValueError, "Maximum allowed size exceeded")
    k = arguments.known(axis, "the axis")
    return arrays.generate([extent(n) for n in lengths], INT64, lambda at: numpy_scalar(at[k]))


@primitive
def detached(x: Term, target: Array) -> Term:
    """`x` as an array that stores to the target cannot change."""
    return gathering.detached(as_array(x), target)


@lowers(np.nonzero, (Array, "nonzero"))
def _nonzero(a: Term) -> Term:
    array = as_array(a)
    if not array.ndim:
        if versions.nonzero_refuses_0d():
            flow.fail(ValueError, "Calling nonzero on 0d arrays is not allowed.")
        array = array.expanded([0])
    mask = array if array.dtype is BOOLEAN else arrays.copy(array, BOOLEAN)
    axes = range(array.ndim)
    columns = Tuple([gathering.offsets_where(mask, [integer(j == k) for j in axes]) for k in axes])
    as_numpy = analysis().in_authors_code and NUMBA not in analysis().group.extensions  # Numba's are contiguous.
    return compiled(interleaved)(columns) if as_numpy else columns


def interleaved(columns: Any) -> Any:
    """As the columns of one array, which is how NumPy gives several arrays of indices. So `ravel` copies each."""
    if len(columns) < 2:
        return columns
    stack = np.stack(columns, -1)
    if stack.ndim > 2:
        stack = with_leading_axes_as(stack, columns[0])
    return tuple([stack[..., k] for k in range(len(columns))])


@primitive
def routine(name: Term, *operands: Term) -> Term:
    """Call one of `routines.LINEAR`. The first array gives the dtype, a matrix is followed by its strides, and the last
    operand, which is contiguous, is written."""
    first = next(x for x in operands if isinstance(x, Array))
    values: list[Value] = []
    for x in operands:
        if isinstance(x, Array):
            values.append(ADVANCE(x.buffer, x.offset, detail=x.dtype))
            values += x.strides if x.ndim == 2 and x is not operands[-1] else ()
        else:
            values.append(arguments.index(x))
    routines.LINEAR[arguments.known(name, "the name")](*values, detail=first.dtype)
    return NOTHING


@lowers(np.broadcast_shapes)
def _broadcast_shapes(*given: Term) -> Term:
    lengths = [creation.as_shape(shape) for shape in given]
    flow.check(
        arrays.all_of([n >= 0 for shape in lengths for n in shape]), ValueError, "negative dimensions are not allowed"
    )
    return Tuple([python_int(n) for n in arrays.broadcast(*lengths)])
