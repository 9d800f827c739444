"""The memory order of a new array, which NumPy takes from the strides of others, its models.

That order is often certain at build time. Where it is not, the array gets C's or Fortran's, as a guess, and a mark. If
`analyze.visibility` then finds that someone can tell, the kernel is analysed again, and that array's strides are worked
out at run time.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from typing import NamedTuple

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import Array, Term, packed_strides
from kernelyard.tasks.analyze.visibility import place_of
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import cast, differs, equals, maximum, select, strip_within
from kernelyard.tasks.dialects.orders import (
    ANY,
    FASTEST,
    FOLLOWS,
    MAY_OVERLAP,
    MAY_SHARE,
    SLOWER,
    SORTED_STRIDE,
    STRIDE,
    TURNS,
    Following,
    Sharing,
)
from kernelyard.tasks.ir.core import FALSE, ONE, TRUE, ZERO, Constant, Value, integer
from kernelyard.tasks.lowerings.numpy import temporaries
from kernelyard.tasks.model.interface import Visible
from kernelyard.tasks.model.limit_errors import BeyondTypes
from kernelyard.tasks.model.types import BUFFER, INT64, Layout

Shape = Sequence[Value]

_NO_SAY: Value = integer(-1)


def order_like(*operands: Term) -> Layout:
    """The order to loop in, and to guess: Fortran's if that seems to be the order of every operand that has one."""
    ordered = [x for x in operands if isinstance(x, Array) and len(long_axes(x.shape)) > 1]
    return "F" if ordered and all(map(_first_axis_is_fastest, ordered)) else "C"


def _first_axis_is_fastest(array: Array) -> bool:
    first, *_, last = (array.strides[axis] for axis in long_axes(array.shape))
    if first.source is not None and first.source.op is STRIDE:
        return bool(first.source.detail == FASTEST)
    stepped = isinstance(first, Constant) and first is not ZERO and not isinstance(last, Constant)
    return stepped or array.layout in ("F", "f")


def has_any_strides(array: Array) -> bool:
    """Whether it has several axes, and nothing is known of their order in memory."""
    ends = [array.strides[axis] for axis in long_axes(array.shape)]
    return len(ends) > 1 and all(stride.low < 0 < stride.high for stride in (ends[0], ends[-1]))


def long_axes(shape: Shape) -> list[int]:
    return [axis for axis, length in enumerate(shape) if length is not ONE]


class Rule(NamedTuple):
    """How NumPy orders some axes of a new array among themselves."""

    axes: Sequence[int]
    #: Their last axes go with the last of `axes`. Without any, the order is that of `axes`.
    models: Sequence[Array] = ()
    #: Whether its iterator decides, as for a ufunc. That gives a stride of zero no say, and sorts from the other end.
    iterated: bool = False


@dataclass(frozen=True)
class Order:
    """The memory order that is wanted."""

    #: The slowest axes first.
    rules: Sequence[Rule]
    guess: Layout = "C"
    #: Whether a guess will not do.
    needed: bool = False
    #: Whether it depends on a model's being contiguous, and not only on which of its axes are the faster.
    by_strides: bool = False


def fixed(axes: Sequence[int]) -> Order:
    """These axes, from the slowest to the fastest."""
    return Order([Rule(axes)])


def like(*models: Array) -> Order:
    """The order "K" of a copy, and of a concatenation."""
    return Order([Rule(range(models[0].ndim), models)], order_like(*models))


def iterated(ndim: int, *operands: Term) -> Order:
    """The order of a ufunc's result."""
    return Order([Rule(range(ndim), [x for x in operands if isinstance(x, Array)], True)], order_like(*operands))


@dataclass(frozen=True)
class Plan:
    """The memory order that an array gets."""

    #: The slowest first. It is the order of the loops that fill the array and, without `strides`, of its memory.
    axes: Sequence[int]
    strides: Sequence[Value] | None = None
    #: The buffers that NumPy's order depends on.
    models: Sequence[Value] = ()
    guessed: bool = False
    by_strides: bool = False
    #: Whether it is the order that was guessed, or that the array has already.
    unchanged: bool = True

    def strides_for(self, shape: Shape) -> tuple[Value, ...]:
        if self.strides is not None:
            return tuple(self.strides)
        return _unsorted(packed_strides([shape[axis] for axis in self.axes]), self.axes)

    def mark(self, made: Array) -> Array:
        made.made_at = analysis().site
        if self.models or self.guessed:
            FOLLOWS(
                made.buffer,
                *self.models,
                detail=Following(self.guessed, Visible.STRIDES if self.by_strides else Visible.ORDER),
            )
        return made


def _unsorted(values: Sequence[Value], axes: Sequence[int]) -> tuple[Value, ...]:
    return tuple(value for _, value in sorted(zip(axes, values, strict=True), key=operator.itemgetter(0)))


def plan(shape: Shape, order: Order | Layout, present: Sequence[int] | None = None) -> Plan:
    """`present` is for an array that exists already: the order of its long axes, which then takes the guess's place."""
    guess = order if isinstance(order, str) else order.guess
    axes = range(len(shape))[:: -1 if guess == "F" else 1]
    if isinstance(order, str) or len(long := long_axes(shape)) < 2:
        return Plan(axes)
    models = [*dict.fromkeys(x.buffer for rule in order.rules for x in rule.models if len(long_axes(x.shape)) > 1)]
    guessing = Plan(axes, None, models, by_strides=order.by_strides)
    parts = [_certain(rule, shape) for rule in order.rules]
    certain = None if None in parts else [axis for part in parts for axis in part or ()]
    expected = [axis for axis in axes if axis in long] if present is None else present
    if certain is not None and [axis for axis in certain if axis in long] == expected:
        return guessing

    known, place = analysis().orders, place_of(analysis().site)
    if not order.needed and place not in known.exact:
        if place not in known.checked:
            return replace(guessing, guessed=True)
        _check(shape, _strides(shape, order), [*expected, *(axis for axis in axes if axis not in expected)])
        return guessing
    if certain is not None:
        return replace(guessing, axes=certain, unchanged=False)
    unknown = any(has_any_strides(x) for rule in order.rules for x in rule.models)
    fastest = long[0 if guess == "F" else -1]
    strides = [
        ZERO if length is ONE else STRIDE(stride, detail=ANY if unknown else FASTEST if axis == fastest else SLOWER)
        for axis, (length, stride) in enumerate(zip(shape, _strides(shape, order), strict=True))
    ]
    return replace(guessing, strides=strides, unchanged=False)


def _check(shape: Shape, strides: Sequence[Value], axes: Sequence[int]) -> None:
    guessed = Plan(axes).strides_for(shape)
    same = [equals(x, y) | equals(n, 1) for n, x, y in zip(shape, strides, guessed, strict=True)]
    empty = reduce(operator.or_, [equals(n, 0) for n in shape])
    message = "the result depends on this array's memory order, and NumPy's is not the one that was compiled"
    flow.check(reduce(operator.and_, same) | empty, BeyondTypes, message)


def _certain(rule: Rule, shape: Shape) -> Sequence[int] | None:
    """The rule's axes in order, if that is the same whatever the lengths and strides turn out to be."""
    count, long = len(rule.axes), [k for k, axis in enumerate(rule.axes) if shape[axis] is not ONE]
    nestings = []
    for model in rule.models if len(long) > 1 else ():
        if len(long_axes(model.shape)) > 1:
            if (nesting := _nesting(model, rule.iterated)) is None:
                return None
            nestings.append((model, [axis + count - model.ndim for axis in nesting]))
    if all(nesting == sorted(nesting) for _, nesting in nestings):
        return rule.axes

    # An axis of length one has no say, so any other order needs a model that is as long as the result in every axis.
    for model, whole in nestings:
        lengths = [*[ONE] * (count - model.ndim), *model.shape]
        if all(strip_within(lengths[k]) is strip_within(shape[rule.axes[k]]) for k in long) and all(
            nesting == [k for k in whole if k in nesting] for _, nesting in nestings
        ):
            return [rule.axes[k] for k in (*(k for k in range(count) if k not in whole), *whole)]
    return None


def _nesting(model: Array, iterated: bool) -> Sequence[int] | None:
    if (known := model.nesting) is not None:
        return known
    long = long_axes(model.shape)
    # No stride but zero is less than one, and to the iterator zero is no reason to change the order.
    return long if iterated and len(long) == 2 and model.strides[long[1]] is ONE else None


def _strides(shape: Shape, order: Order) -> Sequence[Value]:
    strides: dict[int, Value] = {}
    size = ONE
    for rule in order.rules[::-1]:
        lengths = [shape[axis] for axis in rule.axes]
        certain = _certain(rule, shape)
        own = _sorted(rule, lengths) if certain is None else packed_strides([shape[axis] for axis in certain])
        strides |= {axis: stride * size for axis, stride in zip(certain or rule.axes, own, strict=True)}
        size = reduce(operator.mul, lengths, size)
    return [strides[axis] for axis in range(len(shape))]


def _steps(model: Array, ndim: int, iterated: bool) -> list[Value]:
    """The distance between a model's elements along each axis, or -1 where it has no say."""
    steps = [_NO_SAY] * (ndim - model.ndim)
    for length, stride in zip(model.shape, model.strides, strict=True):
        counts = differs(length, 1) & (differs(stride, 0) if iterated else TRUE)
        steps.append(select(counts, stride if stride.low >= 0 else maximum(stride, -stride), _NO_SAY))
    return steps


def _sorted(rule: Rule, lengths: Shape) -> Sequence[Value]:
    models = [model for model in rule.models if len(long_axes(model.shape)) > 1]
    if rule.iterated and len(models) == 2:
        models = temporaries.deciding(*models)
    rows = list(dict.fromkeys(tuple(_steps(model, len(lengths), rule.iterated)) for model in models))
    axes = [k for k, length in enumerate(lengths) if length is not ONE or any(row[k] is not _NO_SAY for row in rows)]
    strides = [ZERO] * len(lengths)
    if len(axes) == 2:
        outer, inner = axes
        kept, swapped = _votes([(row[outer], row[inner]) for row in rows])
        strides[outer] = select(swapped & ~kept, ONE, lengths[inner])
        strides[inner] = select(swapped & ~kept, lengths[outer], ONE)
        return strides
    numbers = [values[k] for values in (lengths, *rows) for k in axes]
    for place, k in enumerate(axes):
        strides[k] = SORTED_STRIDE(*map(integer, (place, rule.iterated, len(axes), len(rows))), *numbers)
    return strides


def _votes(pairs: Sequence[tuple[Value, Value]]) -> tuple[Value, Value]:
    """Whether any model is for keeping two axes in C's order, and whether any is against."""
    kept, swapped = FALSE, FALSE
    for outer, inner in pairs:
        kept |= (inner >= 0) & (inner <= outer)
        swapped |= (outer >= 0) & (outer < inner)
    return kept, swapped


def votes_of(model: Array) -> list[Value]:
    """A model's two votes on each pair of axes. Those of any number of models can be merged with `|`."""
    return [vote for pair in combinations(_steps(model, model.ndim, False), 2) for vote in _votes([pair])]


def from_votes(first: Array, votes: Sequence[Value]) -> Order:
    """The order `like` all the models that gave these votes, of which `first` is one."""
    stand_ins, pairs = [], combinations(range(first.ndim), 2)
    for (outer, inner), kept, swapped in zip(pairs, votes[::2], votes[1::2], strict=True):
        shape, strides = [ONE] * first.ndim, [ZERO] * first.ndim
        shape[outer] = shape[inner] = select(kept | swapped, integer(2), ONE)
        strides[outer], strides[inner] = select(kept, integer(2), ONE), select(kept, ONE, 2)
        stand_ins.append(first.view(shape, strides))
    return Order([Rule(range(first.ndim), stand_ins)])


def only_if(condition: Value, model: Array) -> Array:
    """A model that has a say in an array's order only if a condition holds."""
    if condition is TRUE or model.ndim < 2 or model.c_contiguous:
        return model
    return model.view(model.shape, [select(condition, stride, 0) for stride in model.strides])


def visit(shape: Shape, operands: Sequence[Array], condition: Value) -> tuple[Shape, Callable[[Shape], Shape]]:
    """The loops of NumPy's iterator over these if a condition holds, and otherwise C's.

    That is their lengths, outermost first, and a function from their counters to the indices.
    """
    axes = range(len(shape))
    for operand in operands:
        if long := long_axes(operand.shape):
            operand.inspect(Visible.DIRECTION | Visible.ORDER if len(long) > 1 else Visible.DIRECTION)
    found = plan(shape, replace(iterated(len(shape), *(only_if(condition, x) for x in operands)), needed=True))
    depths: Shape = [integer(found.axes.index(axis)) for axis in axes]
    if (strides := found.strides) is not None:
        outside = [[strides[j] >= strides[k] if j < k else strides[j] > strides[k] for j in axes] for k in axes]
        depths = [sum((cast(flag, INT64) for flag in flags), ZERO) for flags in outside]
    backwards = [condition & _runs_backwards(operands, axis - len(shape)) for axis in axes]

    def pick(keys: Shape, key: Value, values: Shape) -> Value:
        return reduce(lambda rest, k: select(equals(keys[k], key), values[k], rest), axes[1:], values[0])

    def indices(counters: Shape) -> Shape:
        own = [pick([*map(integer, axes)], depth, counters) for depth in depths]
        return [select(back, n - 1 - k, k) for back, n, k in zip(backwards, shape, own, strict=True)]

    return [pick(depths, integer(depth), shape) for depth in axes], indices


def _runs_backwards(operands: Sequence[Array], axis: int) -> Value:
    """Whether some operand steps back along an axis, which is counted from the last, and none steps forwards."""
    steps = [(differs(x.shape[axis], 1), x.strides[axis]) for x in operands if x.ndim >= -axis]
    back = reduce(operator.or_, [long & (stride < 0) for long, stride in steps], FALSE)
    return back & ~reduce(operator.or_, [long & (stride > 0) for long, stride in steps], FALSE)


def diagonal_stride(array: Array, strides: Sequence[Value]) -> Value:
    """The step along several of an array's axes at once. Where they run different ways, the slowest has its way."""
    if len(strides) > 1 and any(stride.low < 0 for stride in strides):
        TURNS(array.buffer, detail=Visible.ORDER)
    return reduce(operator.add, strides)


def overlapping(target: Array, source: Array) -> None:
    """Mark a store between two vectors, for which NumPy chooses the end to start from by their addresses."""
    ours, theirs = target.strides[0], source.strides[0]
    if not (isinstance(ours, Constant) and isinstance(theirs, Constant)):
        MAY_OVERLAP(target.buffer, source.buffer, detail=Visible.DIRECTION | Visible.ORDER)
    elif ours.value * theirs.value > 0:  # They lie along one axis. For two that run opposite ways, NumPy reads first.
        MAY_OVERLAP(target.buffer, source.buffer, detail=Visible.DIRECTION)


def unmarked(buffer: Value) -> Value:
    while operands := buffer.operands_if(MAY_SHARE):
        buffer = operands[0]
    return buffer


def view_or_copy(made: Array, source: Array, depends_on: Visible = Visible.STRIDES, *, contiguous: bool) -> Array:
    """Mark the result of an operation that copies its source only if it must."""
    sharing = Sharing(depends_on, contiguous, made.buffer is source.buffer)
    # Not shared with an equal statement, because it matters what is written between the two.
    (buffer,) = analysis().append(MAY_SHARE, (made.buffer, source.buffer), (BUFFER,), sharing)
    return replace(made, buffer=buffer, original=(source.original or source) if made is source else None)
