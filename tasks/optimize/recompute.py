"""Compute a cheap array again for each slice of it that is read, so that it needs no memory.

    t = generate n { i: a[i] * 2 }
    r = generate m { i: t[1:][i] - t[:-1][i] }      becomes     r = generate m { i: a[1:][i] * 2 - a[:-1][i] * 2 }

Each slice gets a `generate` of its own, which fusion then moves into the reader. The same serves an array with several
readers, if it is made from no more memory than it would take itself. What prevents fusion prevents this.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from kernelyard.tasks.analyze.terms import Array, Scalar, is_product
from kernelyard.tasks.dialects.aliasing import Aliases
from kernelyard.tasks.dialects.arith import ADD, DIVIDE, MAX, MUL, RELAXED, SUB, equals, select, strip_within
from kernelyard.tasks.dialects.array import SWEEP
from kernelyard.tasks.dialects.whole_array import (
    ASSIGN,
    ELEMENT,
    GENERATE,
    GENERATORS,
    STRETCH,
    IndexedView,
    unstretched,
)
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import ONE, ZERO, Constant, Region, Statement, Value, integer
from kernelyard.tasks.lowerings.numpy import arrays
from kernelyard.tasks.model.types import BUFFER
from kernelyard.tasks.optimize.fuse import fuse, may_change, rank_of, whole_axes
from kernelyard.tasks.rewrite.clone import Cloner, rebuilt, replace_statements

#: The most statements in all the copies of an array's body.
_MAX_WORK = 24
#: Each round takes one link of a chain, such as the differences of differences.
_ROUNDS = 3


class _Slice(NamedTuple):
    """A part of a generated array, by the array's axes."""

    starts: tuple[Value, ...]
    shape: tuple[Value, ...]
    #: The axis of the reader's view for each, or None where the length is one.
    axes: tuple[int | None, ...]


def recompute(region: Region) -> Region:
    for _ in range(_ROUNDS):
        bodies = [region.body, *(inner.body for s in region.walk() for inner in s.regions)]
        found = [(body, *each) for body in bodies if any(s.op is GENERATE for s in body) for each in _candidates(body)]
        aliases, replaced = Aliases(region) if found else None, dict[Statement, Sequence[Statement]]()
        for body, producer, reads in found:
            assert aliases is not None
            sources = [buffer for s in producer.regions[0].body for buffer in s.buffers(s.op.reads)]
            last = max(map(body.index, reads))
            # An assignment tests its own elements for overlap at run time.
            between = body[body.index(producer) : last + (body[last].op is not ASSIGN)]
            if not any(may_change(s, sources, aliases) for s in between):
                copies = sum(len(set(slices.values())) for slices in reads.values())
                for reader, slices in reads.items():
                    *made, latest = replaced.get(reader, [reader])
                    replaced[reader] = [*made, *_with_own_copies(latest, producer, slices, exactly=copies > 1)]
                replaced[producer] = []
        if not replaced:
            break
        region = fuse(replace_statements(region, replaced.get))
    return region


def _candidates(body: Sequence[Statement]) -> Iterator[tuple[Statement, dict[Statement, dict[Statement, _Slice]]]]:
    """Each array that is worth it, with the slice that each element of each of its readers takes."""
    users: dict[Value, list[tuple[Statement, Statement]]] = defaultdict(list)
    for top in body:
        for s in Region((), [top]).walk() if top.regions else (top,):
            for arg in s.args:
                if arg.type is BUFFER:
                    users[arg].append((top, s))

    taken: set[Statement] = set()
    for producer in body[::-1]:
        if producer.op is not GENERATE or not users[producer.result] or not _reads_by_its_indices(producer):
            continue
        reads: dict[Statement, dict[Statement, _Slice]] = defaultdict(dict)
        for top, s in users[producer.result]:
            fuses = s.op is ELEMENT and top.op in (*GENERATORS, ASSIGN, SWEEP) and rank_of(top) <= rank_of(producer)
            if not fuses or top in taken or (part := _slice(producer, s)) is None:
                break
            reads[top][s] = part
        else:
            if _pays(producer, reads):
                taken.add(producer)
                yield producer, reads


def _reads_by_its_indices(producer: Statement) -> bool:
    """Whether it is straight arithmetic on elements, and uses its indices for nothing else."""
    region = producer.regions[0]
    indices = {*region.params, *(s.result for s in region.body if s.op is STRETCH)}
    return all(
        s.op is STRETCH or s.op is ELEMENT or (not s.regions and not s.op.reads and indices.isdisjoint(s.args))
        for s in region.body
    )


def _pays(producer: Statement, reads: dict[Statement, dict[Statement, _Slice]]) -> bool:
    copies = sum(len(set(slices.values())) for slices in reads.values())
    if copies == 1:
        return True
    body = [s for s in producer.regions[0].body[:-1] if s.op is not STRETCH]
    if any(s.op is not ELEMENT and (not s.op.lanewise or s.op.cost or s.op.guarded) for s in body):
        return False
    work = sum(8 if s.op is DIVIDE or s.detail == "sqrt" else 1 for s in body)
    # An operand that is broadcast along some axis is small, and stays in cache.
    large = {
        s["buffer"]: s.detail.dtype.itemsize
        for s in body
        if s.op is ELEMENT and sum(k is not ZERO for k in IndexedView.of(ELEMENT, s.args).indices) == rank_of(producer)
    }
    return copies * work <= _MAX_WORK and (len(reads) == 1 or sum(large.values()) <= producer.detail.itemsize)


def _slice(producer: Statement, element: Statement) -> _Slice | None:
    view, shape = IndexedView.of(ELEMENT, element.args), producer.args
    if (axes := whole_axes(producer, view, element)) is not None:
        return _Slice((ZERO,) * len(shape), tuple(shape), tuple(axes))
    if element.detail.dtype is not producer.detail or len(view.shape) != len(shape) or ONE in (*shape, *view.shape):
        return None
    steps = zip(view.strides, view.strides[1:], shape[1:], strict=False)
    if not shape or view.strides[-1] is not ONE or not all(is_product(*step) for step in steps):
        return None
    starts = [view.offset] if len(shape) == 1 else _starts(view.offset, view.strides)
    # Or the view could run on from the end of one row into the next.
    if starts is None or not all(map(_is_inside, starts[1:], view.shape[1:], shape[1:])):
        return None
    return _Slice(tuple(starts), tuple(view.shape), tuple(range(len(shape))))


def _starts(offset: Value, strides: Sequence[Value]) -> list[Value] | None:
    """The constant indices that an offset was computed from."""
    counts, pending = [0] * len(strides), [offset]
    while pending:
        term = pending.pop()
        stride, times = (ONE, term) if isinstance(term, Constant) else (term, ONE)
        if stride not in strides and (terms := term.operands_if(ADD)):
            pending += terms
            continue
        if stride not in strides:
            stride, times = term.operands_if(MUL) or (term, term)
        if stride not in strides or not isinstance(times, Constant) or times.value < 0:
            return None
        counts[strides.index(stride)] += times.value
    return [integer(count) for count in counts]


def _is_inside(start: Value, length: Value, whole: Value) -> bool:
    """Whether so many indices from a constant start are certain to be less than `whole`."""
    length, spare = strip_within(length), 0
    while length is not strip_within(whole):  # It may be `max(whole - spare, 0)`, or a slice of such a slice.
        clamped = length.operands_if(MAX)
        terms = (clamped[0] if clamped and clamped[1] is ZERO else length).operands_if(ADD)
        if terms is None or not isinstance(terms[1], Constant) or terms[1].value > 0:
            return start.high + length.high <= whole.low and not spare
        length, spare = strip_within(terms[0]), spare - terms[1].value
    return start.high <= spare


def _with_own_copies(
    reader: Statement, producer: Statement, slices: dict[Statement, _Slice], *, exactly: bool
) -> list[Statement]:
    current().site = producer.site
    copies: dict[_Slice, Array] = {}

    def generate() -> None:
        for part in dict.fromkeys(slices.values()):
            item = partial(_item, producer, _views(producer, part), exactly)
            copies[part] = arrays.generate_in_order(part.shape, producer.detail, item)

    def element(s: Statement) -> list[Statement] | None:
        if s not in slices:
            return None
        copy, indices = copies[slices[s]], IndexedView.of(ELEMENT, s.args).indices
        own = [ZERO if axis is None else indices[axis] for axis in slices[s].axes]
        return [
            Statement(ELEMENT, (copy.buffer, ZERO, *copy.shape, *copy.strides, *own), s.detail, (), s.site, s.results)
        ]

    return [*rebuilt(generate), reader.with_regions([replace_statements(reader.regions[0], element)])]


def _views(producer: Statement, part: _Slice) -> dict[Statement, tuple[Array, list[int | None]]]:
    """For each of the producer's elements, the same slice of its array, and the producer's axis for each axis."""
    region, found = producer.regions[0], {}
    for s in (s for s in region.body if s.op is ELEMENT):
        view = IndexedView.of(ELEMENT, s.args)
        offset, shape, strides = view.offset, list(view.shape), list(view.strides)
        axes = [None if index is ZERO else region.params.index(unstretched(index)) for index in view.indices]
        for k, axis in enumerate(axes):
            if axis is not None and (part.shape[axis] is not producer.args[axis] or part.starts[axis] is not ZERO):
                stretched = view.indices[k] is not region.params[axis]
                strides[k] = select(equals(shape[k], 1), ZERO, strides[k]) if stretched else strides[k]
                offset, shape[k] = offset + part.starts[axis] * strides[k], part.shape[axis]
        found[s] = Array(s.detail.dtype, view.buffer, offset, tuple(shape), tuple(strides)), axes
    return found


def _item(
    producer: Statement,
    views: dict[Statement, tuple[Array, list[int | None]]],
    exactly: bool,
    at: arrays.Indices,
) -> Scalar:
    def element(cloner: Cloner, s: Statement, args: Sequence[Value]) -> Sequence[Value]:
        view, axes = views[s]
        own = [
            ZERO if axis is None else STRETCH(at[axis], length) for axis, length in zip(axes, view.shape, strict=True)
        ]
        return (ELEMENT(view.buffer, view.offset, *view.shape, *view.strides, *own, detail=s.detail),)

    def arithmetic(cloner: Cloner, s: Statement, args: Sequence[Value]) -> Sequence[Value]:
        """Fast math may round each copy differently, and then an array's maximum might equal none of its items."""
        return (s.op(*args, detail=None if exactly and s.detail == RELAXED else s.detail),)

    rules = {
        ELEMENT: element,
        STRETCH: lambda cloner, s, args: (ZERO,),
        ADD: arithmetic,
        SUB: arithmetic,
        MUL: arithmetic,
    }
    return Scalar(producer.detail, Cloner(rules).inline(producer.regions[0], at))
