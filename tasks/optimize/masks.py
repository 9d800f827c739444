"""Work on the items that a mask selects where they lie, without gathering them.

    n = tally m
    t = selected n, m, a
    u = generate n { i: t[i] * 2 }      becomes     assign a { i: a[i] * 2 if m[i] else a[i] }
    place u, m, a

A reduction of u likewise takes a number that changes nothing for each item that is left out. All the vectors of one
count are rewritten, or none: any other use of one, or costly work on it, leaves them to the runtime's routines.

A mask that was in memory already may select so few items that a pass over all the others would cost more than it saves.
Then both forms are kept, and the count decides which of them has nothing to do.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from kernelyard.tasks.analyze.terms import Array, Scalar, scalar
from kernelyard.tasks.dialects.aliasing import Aliases
from kernelyard.tasks.dialects.arith import (
    ADD,
    CONVERT,
    DIVIDE,
    EQUAL,
    FREEZE,
    MUL,
    NEGATE,
    REINTERPRET,
    SELECT,
    SUB,
    is_float,
    select,
    strip_within,
)
from kernelyard.tasks.dialects.array import LOAD, Access
from kernelyard.tasks.dialects.heap import ALLOCATE, Allocation
from kernelyard.tasks.dialects.libm import INTRINSIC
from kernelyard.tasks.dialects.masked import PLACE, SELECTED, TALLY, Masked
from kernelyard.tasks.dialects.routines import COMPRESS, COUNT, on_views
from kernelyard.tasks.dialects.whole_array import (
    ASSIGN,
    ELEMENT,
    FOLD,
    GENERATE,
    GENERATORS,
    MASKED,
    IndexedView,
    Reduction,
)
from kernelyard.tasks.ir.core import ONE, TRUE, ZERO, Region, Statement, Value
from kernelyard.tasks.lowerings.numpy import arrays, gathering
from kernelyard.tasks.lowerings.numpy.folds import worst
from kernelyard.tasks.lowerings.numpy.ufuncs import choose_item
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, INT64, ScalarType
from kernelyard.tasks.optimize.fuse import may_change
from kernelyard.tasks.optimize.same_masks import share_tallies
from kernelyard.tasks.rewrite.clone import Cloner

#: Gathering is the quicker where a mask in memory selects less than one item in 2**5.
_SPARSE_BITS = 5
#: The most statements that are spent on each item that is left out.
_MAX_WORK = 48


@dataclass(eq=False)
class _Selection:
    """A tally, and the statements that make and use the vectors of its count."""

    tally: Statement
    #: Whether the mask is computed in the same region, which takes a pass over all the items anyway.
    is_computed: bool
    statements: list[Statement] = field(default_factory=list)


def lower_masks(region: Region) -> Region:
    count = sum(s.op is TALLY for s in region.walk())
    if not count:
        return region
    region = share_tallies(region) if count > 1 else region
    aliases, rewriter = Aliases(region), _Rewriter()
    for body in [region.body, *(inner.body for s in region.walk() for inner in s.regions)]:
        for place, s in enumerate(body):
            if s.op is TALLY and (selection := _selection(body, place, aliases)):
                rewriter.selections.update(dict.fromkeys([s, *selection.statements], selection))
    return Cloner(dict.fromkeys((TALLY, SELECTED, GENERATE, ASSIGN, FOLD, PLACE), rewriter.rewrite)).region(region)


# Which selections need no gathering


def _selection(body: Sequence[Statement], place: int, aliases: Aliases) -> _Selection | None:
    tally = body[place]
    mask = IndexedView.of(TALLY, tally.args)
    found = _Selection(tally, any(s.op in GENERATORS and s.result is mask.buffer for s in body[:place]))
    vectors: dict[Value, ScalarType] = {}
    changed = False

    def is_whole(s: Statement, dtype: ScalarType) -> bool:
        view = IndexedView.of(s.op, s.args)
        geometry = [*map(strip_within, view.shape), *view.strides, view.offset]
        return vectors.get(view.buffer) is dtype and geometry == [tally.result, ONE, ZERO]

    def is_elementwise(s: Statement) -> bool:
        (index,), inside = s.regions[0].params, s.regions[0].body[:-1]
        return index not in s.regions[0].body[-1].args and all(
            is_whole(inner, inner.detail.dtype) and inner.args[-1] is index
            if inner.op is ELEMENT
            else inner.op.lanewise and not (inner.op.cost or inner.op.guarded or index in inner.args)
            for inner in inside
        )

    for s in body[place + 1 :]:
        inside = Region((), [s]).walk()
        if s.op is SELECTED and strip_within(s["count"]) is tally.result and s["buffer"] not in vectors:
            fits = True
        elif vectors.keys().isdisjoint(arg for inner in inside for arg in inner.args if arg.type is BUFFER):
            changed = changed or may_change(s, [mask.buffer], aliases)
            continue
        elif s.op is GENERATE:
            fits = [*map(strip_within, s.args)] == [tally.result] and is_elementwise(s)
        elif s.op is ASSIGN:
            fits = is_whole(s, s.detail) and is_elementwise(s)
        elif s.op is FOLD:
            fits = is_whole(s, s.detail.source)
        else:
            fits = (
                s.op is PLACE
                and strip_within(s["length"]) is strip_within(s["count"]) is tally.result
                and vectors.get(s["values"]) is s.detail
                and vectors.keys().isdisjoint((s["buffer"], s["mask"]))
            )
        if changed or not fits:
            return None
        changed = s.op is PLACE and may_change(s, [mask.buffer], aliases)
        found.statements.append(s)
        vectors.update(dict.fromkeys(s.results if s.op is not FOLD else (), s.detail))
    return found if _pays(found) else None


def _pays(selection: _Selection) -> bool:
    """It does not if the items are reduced in several passes, as for a variance: those are short once gathered."""
    statements = selection.statements
    gathered = {s.result for s in statements if s.op is SELECTED}
    folds = [s for s in statements if s.op is FOLD]
    work = sum(inner.op is not ELEMENT for s in statements for region in s.regions for inner in region.body[:-1])
    in_one_pass = len(folds) < 2 or all(s["buffer"] in gathered for s in folds)
    return in_one_pass and work <= _MAX_WORK and (selection.is_computed or bool(statements))


# Rewriting


def _array(view: IndexedView, dtype: ScalarType, shape: Sequence[Value] | None = None) -> Array:
    return Array(dtype, view.buffer, view.offset, tuple(shape or view.shape), tuple(view.strides))


def _unless(condition: Value, shape: Sequence[Value]) -> list[Value]:
    """The shape, or an empty one if the condition holds."""
    return [select(condition, ZERO, shape[0]), *shape[1:]]


class _Rewriter:
    def __init__(self) -> None:
        self.selections: dict[Statement, _Selection] = {}
        #: For each selection: its mask, and whether the work is done in place.
        self.masks: dict[_Selection, Array] = {}
        self.in_place: dict[_Selection, Value] = {}
        #: For each vector, the array that has its items at the places that they were selected from.
        self.spread: dict[Value, Array] = {}
        #: Those whose other items are NaN.
        self.blank: set[Value] = set()

    def rewrite(self, cloner: Cloner, s: Statement, args: Sequence[Value]) -> Sequence[Value]:
        selection = self.selections.get(s)
        if selection is None:
            return _by_gathering(cloner, s, args, TRUE)
        if s.op is TALLY:
            return (self._tally(selection, args),)
        in_place, result = self.in_place[selection], self._in_place(cloner, s, args, self.masks[selection])
        if in_place is TRUE:
            return result
        # The same statement with a count of zero, if the other form has done the work.
        lengths = [arg for inner in Region((), [s]).walk() for arg in inner.args]
        real = {
            n: cloner.values[n] for n in lengths if n in cloner.values and strip_within(n) is selection.tally.result
        }
        cloner.values.update({n: select(in_place, ZERO, count) for n, count in real.items()})
        gathered = _by_gathering(cloner, s, [cloner.values.get(arg, arg) for arg in s.args], ~in_place)
        cloner.values.update(real)
        return (select(in_place, result[0], gathered[0]),) if s.op is FOLD else gathered

    def _tally(self, selection: _Selection, args: Sequence[Value]) -> Value:
        mask = _array(IndexedView.of(TALLY, args), BOOLEAN)
        if selection.is_computed:
            self.masks[selection], self.in_place[selection] = mask, TRUE
            return FOLD(*args, detail=Reduction("add", BOOLEAN, INT64))
        count = _count(mask)
        self.in_place[selection] = in_place = count > arrays.size_of(mask.shape) >> _SPARSE_BITS
        self.masks[selection] = mask.view(_unless(~in_place, mask.shape), mask.strides)
        return count

    def _in_place(self, cloner: Cloner, s: Statement, args: Sequence[Value], mask: Array) -> Sequence[Value]:
        if s.op is SELECTED:  # A copy, in case the source changes. If it does not, fusion removes the copy.
            source = _array(Masked.of(args[1:]).view, s.detail, mask.shape)
            self.spread[s.result] = arrays.generate_in_order(mask.shape, s.detail, partial(arrays.element, source))
        elif s.op is FOLD:
            items, ufunc = self.spread[s["buffer"]], getattr(np, s.detail.ufunc)
            is_extreme = ufunc.identity is None
            neutral = (
                worst(items.dtype, greatest=ufunc is np.maximum) if is_extreme else scalar(items.dtype, ufunc.identity)
            )
            kept = arrays.generate_in_order(mask.shape, items.dtype, partial(_chosen, mask, items, neutral))
            return (FOLD(kept.buffer, ZERO, *kept.shape, *kept.strides, detail=s.detail),)
        elif s.op is PLACE:
            target = _array(Masked.of(args[3:]).view, s.detail, mask.shape)
            values = self.spread[s["values"]]
            arrays.assign_where(target, partial(arrays.element, mask), partial(arrays.element, values))
        else:
            vector = s.result if s.op is GENERATE else s["buffer"]
            self.spread[vector] = arrays.generate_in_order(
                mask.shape, s.detail, partial(self._item, cloner, s, vector, mask)
            )
        return ()

    def _item(self, outer: Cloner, s: Statement, vector: Value, mask: Array, at: arrays.Indices) -> Scalar:
        """An item that is left out must cause no floating-point error. Arithmetic on a NaN causes none, and keeps
        giving NaN, so one takes the item's place. Anything else that could cause one is given a 1."""
        chosen, (*body, last) = arrays.element(mask, at).value, s.regions[0].body
        values: dict[Value, Value] = {}
        blank: set[Value] = set()

        def own(arg: Value) -> Value:
            return values.get(arg, outer.values.get(arg, arg))

        def guarded(arg: Value, filler: float) -> Value:
            if arg not in values or not is_float(arg.type) or (arg in blank and math.isnan(filler)):
                return own(arg)
            # Without the freeze, LLVM moves the choice after the operation.
            return FREEZE(select(chosen, values[arg], filler))

        for inner in body:
            if inner.op is ELEMENT:
                values[inner.result] = arrays.element(self.spread[inner["buffer"]], at).parts[inner.detail.part]
                blank.update(inner.results if inner["buffer"] in self.blank else ())
                continue
            if _is_silent(inner):
                operands = [*map(own, inner.args)]
            else:
                arithmetic = _keeps_nan(inner)
                operands = [guarded(arg, math.nan if arithmetic else 1) for arg in inner.args]
                blank.update(inner.results if arithmetic and not values.keys().isdisjoint(inner.args) else ())
            # Its `assign` has become a `generate`, which has no elements to leave alone.
            values[inner.result] = (SELECT if inner.op is MASKED else inner.op)(*operands, detail=inner.detail)
        (self.blank.add if blank.issuperset(last.args) else self.blank.discard)(vector)
        return Scalar(s.detail, [*map(own, last.args)])


def _is_silent(s: Statement) -> bool:
    """Whether it sets no floating-point flag, whatever its operands are."""
    moves_bits = s.op in (SELECT, MASKED, NEGATE, FREEZE, REINTERPRET) or (
        s.op is INTRINSIC and s.detail in ("fabs", "copysign")
    )
    return moves_bits or s.op is EQUAL or not any(is_float(arg.type) for arg in s.args)


def _keeps_nan(s: Statement) -> bool:
    return is_float(s.result.type) and (s.op in (ADD, SUB, MUL, DIVIDE, CONVERT) or s.detail == "sqrt")


def _chosen(mask: Array, items: Array, other: Scalar, at: arrays.Indices) -> Scalar:
    item = choose_item(arrays.element(mask, at), arrays.element(items, at), other)
    return Scalar(item.type, [*map(FREEZE, item.parts)])


def _count(mask: Array) -> Value:
    cell = ALLOCATE(detail=Allocation(INT64))
    on_views(COUNT, arrays.described(mask), out=cell)
    return LOAD(cell, ZERO, detail=Access(INT64))


def _by_gathering(cloner: Cloner, s: Statement, args: Sequence[Value], wanted: Value) -> Sequence[Value]:
    if s.op is TALLY:
        return (_count(_array(IndexedView.of(TALLY, args), BOOLEAN)),)
    if s.op is not SELECTED and s.op is not PLACE:
        return cloner.copy(s, args)
    first = s.op.positions["mask"]
    masked, count = Masked.of(args[first:]), args[first - 1]
    shape = _unless(~wanted, masked.mask.shape)
    mask, view = _array(masked.mask, BOOLEAN, shape), _array(masked.view, s.detail, shape)
    if s.op is SELECTED:
        made = ALLOCATE(count, detail=Allocation(s.detail))
        on_views(COMPRESS, arrays.described(mask), arrays.described(view), out=made)
        return (made,)
    offsets, values = (
        gathering.offsets_where(mask, view.strides, count),
        Array(s.detail, args[0], ZERO, (args[1],), (ONE,)),
    )

    def step(at: arrays.Indices) -> None:
        arrays.store(view, view.offset + arrays.element(offsets, at).value, arrays.element(values, at))

    arrays.sweep([count], lambda: arrays.nest([count], step))
    return ()
