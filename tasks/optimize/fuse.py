"""Fuse a generated array into its only consumer.

    t = generate n { i: a[i] + b[i] }
    r = generate n { i: t[i] * c[i] }       becomes      r = generate n { i: (a[i] + b[i]) * c[i] }

The consumer may also be an assignment or a reduction's sweep. A write that may alias an operand of t, between the two,
prevents it. So does a consumer with more loops than t has, which would compute each element many times.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

from kernelyard.tasks.analyze.terms import is_product
from kernelyard.tasks.dialects.aliasing import Aliases
from kernelyard.tasks.dialects.array import LOAD, SWEEP
from kernelyard.tasks.dialects.whole_array import ASSIGN, ELEMENT, GENERATE, GENERATORS, IndexedView, generated_shape
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import ONE, ZERO, Region, Statement, Value
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.types import BUFFER
from kernelyard.tasks.rewrite.clone import Cloner, rebuilt, replace_statements


def fuse(region: Region) -> Region:
    regions = [region, *(inner for s in region.walk() for inner in s.regions)]
    regions = [inner for inner in regions if any(s.op in GENERATORS for s in inner.body)]
    if not regions:
        return region
    aliases = Aliases(region)
    fused: dict[Value, Statement] = {}
    consumers: set[Statement] = set()
    for inner in regions:
        _plan(inner.body, aliases, fused, consumers)
    metrics.add("fused", len(fused))

    def element(cloner: Cloner, s: Statement, args: Sequence[Value]) -> Sequence[Value]:
        known, view = current().known, IndexedView.of(ELEMENT, args)
        producer = fused.get(view.buffer)
        if producer is None:
            key = (ELEMENT, s.detail, *args)
            if key not in known:
                known[key] = cloner.copy(s, args)[0]
            return (known[key],)
        places = whole_axes(producer, IndexedView.of(ELEMENT, s.args), s) or ()
        indices = [ZERO if place is None else view.indices[place] for place in places]
        if (producer, 0, *indices) not in known:
            for part, value in enumerate(Cloner(rules).inline(producer.regions[0], indices)):
                known[(producer, part, *indices)] = value
        return (known[(producer, s.detail.part, *indices)],)

    rules = {ELEMENT: element}

    def replacement(s: Statement) -> Sequence[Statement] | None:
        if s in consumers:
            (made,) = rebuilt(lambda: Cloner(rules).copy(s, s.args))
            return [s.with_regions(made.regions)]
        return () if s.op in GENERATORS and s.result in fused else None

    return replace_statements(region, replacement)


def keep_in_registers(region: Region) -> Region:
    """An array without axes that is only ever loaded from, such as `np.where` makes of numbers, needs no memory."""
    single = {s.result for s in region.walk() if s.op is GENERATE and not s.args and s.detail.kind != "c"}
    if single:
        single -= {
            arg
            for s in region.walk()
            for arg in s.args
            if s.op is not LOAD or arg.source is None or s.detail.dtype is not arg.source.detail
        }
    if not single:
        return region
    held: dict[Value, Sequence[Value]] = {}

    def generate(cloner: Cloner, s: Statement, args: Sequence[Value]) -> Sequence[Value]:
        if s.result not in single:
            return cloner.copy(s, args)
        held[s.result] = cloner.inline(s.regions[0])
        return ()

    def load(cloner: Cloner, s: Statement, args: Sequence[Value]) -> Sequence[Value]:
        return held[s["buffer"]] if s["buffer"] in held else cloner.copy(s, args)

    return Cloner({GENERATE: generate, LOAD: load}).region(region)


def whole_axes(producer: Statement, view: IndexedView, element: Statement) -> list[int | None] | None:
    """For each axis of a generated array, the axis of a view that is the same, if the view is all of it."""
    if view.offset is not ZERO or element.detail.dtype is not producer.detail:
        return None
    unmatched = [axis for axis, length in enumerate(view.shape) if length is not ONE]
    places: list[int | None] = []
    step = inner = ONE
    shape = generated_shape(producer)
    for length, stride in zip_longest(shape[::-1], producer.args[len(shape) :][::-1]):
        match = None
        if length is not ONE:
            for k in unmatched:
                alike = is_product(view.strides[k], step, inner) if stride is None else view.strides[k] is stride
                if alike and view.shape[k] is length:
                    match = k
                    break
            else:
                return None
            unmatched.remove(match)
            step, inner = view.strides[match], length
        places.append(match)
    return None if unmatched else places[::-1]


def rank_of(s: Statement) -> int:
    if s.op is SWEEP:
        return int(s.detail)
    shape = generated_shape(s) if s.op in GENERATORS else IndexedView.of(ASSIGN, s.args).shape
    return sum(length is not ONE for length in shape)


def _plan(
    body: Sequence[Statement], aliases: Aliases, fused: dict[Value, Statement], consumers: set[Statement]
) -> None:
    users: dict[Value, list[tuple[int, Statement]]] = defaultdict(list)
    writers: list[tuple[int, Statement]] = []
    for place, top in enumerate(body):
        for s in Region((), [top]).walk() if top.regions else (top,):
            if s.op.writes:
                writers.append((place, s))
            for arg in s.args:
                if arg.type is BUFFER:
                    users[arg].append((place, s))

    homes = list(range(len(body)))  # Where each statement's work ends up.
    for place, producer in reversed(list(enumerate(body))):
        if producer.op not in GENERATORS or len(targets := {homes[at] for at, _ in users[producer.result]}) != 1:
            continue
        consumer = body[home := targets.pop()]
        if consumer.op not in (*GENERATORS, ASSIGN, SWEEP) or rank_of(consumer) > rank_of(producer):
            continue
        if any(
            s.op is not ELEMENT or whole_axes(producer, IndexedView.of(ELEMENT, s.args), s) is None
            for _, s in users[producer.result]
        ):
            continue
        reads = [s for s in producer.regions[0].walk() if s.op.reads]
        if not any(_interferes(writer, reads, consumer, aliases) for at, writer in writers if place < at <= home):
            homes[place] = home
            fused[producer.result] = producer
            consumers.add(consumer)


def _interferes(writer: Statement, reads: Sequence[Statement], consumer: Statement, aliases: Aliases) -> bool:
    """Whether a statement may change what these read. An assignment tests its own elements for overlap at run time."""
    if reads and writer.reaches_kept:
        return True
    return any(
        aliases.may_share(buffer, written)
        for written in writer.buffers(writer.op.writes)
        for read in reads
        if not (read.op is ELEMENT and writer is consumer)
        for buffer in read.buffers(read.op.reads)
    )


def may_change(s: Statement, buffers: Sequence[Value], aliases: Aliases) -> bool:
    """Whether a statement, or one inside it, may write to the memory of any of these."""
    return any(
        inner.reaches_kept or any(aliases.may_share(x, y) for x in inner.buffers(inner.op.writes) for y in buffers)
        for inner in Region((), [s]).walk()
        if inner.op.writes
    )
