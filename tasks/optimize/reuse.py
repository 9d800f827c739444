"""Compute an array in the memory of a temporary that it is the last to read.

    t = a @ b                                               t = a @ b
    r = generate n, m { i, j: t[i, j] + 1 }     becomes     assign t { i, j: t[i, j] + 1 }, and t stands for r

Each element of t must be read only for the same element of r, and nothing may have kept hold of t.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from kernelyard.tasks.analyze.terms import packed_strides
from kernelyard.tasks.dialects.arith import strip_within
from kernelyard.tasks.dialects.heap import ALLOCATE
from kernelyard.tasks.dialects.whole_array import ASSIGN, ELEMENT, GENERATE, IndexedView, unstretched
from kernelyard.tasks.ir.builder import counter, current
from kernelyard.tasks.ir.core import ZERO, Region, Statement, Value
from kernelyard.tasks.model.types import BUFFER
from kernelyard.tasks.optimize.fuse import whole_axes
from kernelyard.tasks.rewrite.clone import Cloner


def reuse_temporaries(region: Region) -> Region:
    bodies = [region.body, *(inner.body for s in region.walk() for inner in s.regions)]
    donors = dict(pair for body in bodies if sum(s.op.allocates for s in body) > 1 for pair in _donors(body))
    if not donors:
        return region

    def generate(cloner: Cloner, s: Statement, shape: Sequence[Value]) -> Sequence[Value]:
        if s not in donors:
            return cloner.copy(s, shape)
        buffer, filling = cloner.values[donors[s]], cloner.region(s.regions[0], [counter(ZERO, n) for n in shape])
        current().append(ASSIGN, (buffer, ZERO, *shape, *packed_strides(shape)), (), s.detail, (filling,))
        return (buffer,)

    return Cloner({GENERATE: generate}).region(region)


def _donors(body: Sequence[Statement]) -> Iterator[tuple[Statement, Value]]:
    """Each `generate` of a body that has one, with the temporary that it can overwrite."""
    users: dict[Value, list[tuple[Statement, Statement]]] = defaultdict(list)
    for top in body:
        for s in Region((), [top]).walk():
            for arg in s.args:
                if arg.type is BUFFER:
                    users[arg.base()].append((top, s))

    taken = set()
    for made in body:
        if made.op not in (ALLOCATE, GENERATE) or not (uses := users[made.result]):
            continue
        last = uses[-1][0]
        if (
            last.op is GENERATE
            and last not in taken
            and last.detail is (made.detail if made.op is GENERATE else made.detail.dtype)
            and list(map(strip_within, last.args)) == list(map(strip_within, made.args))
            and all(
                _reads_own_element(s, last, made.result) if top is last else not _escapes(s, made.result)
                for top, s in uses
            )
        ):
            taken.add(last)
            yield last, made.result


def _escapes(s: Statement, buffer: Value) -> bool:
    return any(arg.base() is buffer for arg in s.escaping())


def _reads_own_element(s: Statement, generate: Statement, buffer: Value) -> bool:
    if s.op is not ELEMENT or s["buffer"] is not buffer:
        return False
    view = IndexedView.of(ELEMENT, s.args)
    indices = [unstretched(index) for index in view.indices]
    axes = whole_axes(generate, view, s)
    return axes is not None and all(
        axis is None or indices[axis] is index for axis, index in zip(axes, generate.regions[0].params, strict=True)
    )
