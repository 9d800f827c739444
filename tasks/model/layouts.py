"""Layout trees: which bytes of an element hold what.

    record(id: int32, position: float64[3], mass: float64), aligned

    is      Run(offset 0, stride 4, count 1, int32), Run(offset 8, stride 8, count 4, float64)

A run of a sub-array's records holds their tree. Nothing here depends on a count, so a sub-array of any length costs
what a scalar does, and each operation is linear in the runs.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from functools import cache
from math import gcd, prod
from typing import NamedTuple

from kernelyard.tasks.model.record_types import Element, OpaqueType, RecordsType, RecordType, SubArrayType
from kernelyard.tasks.model.types import (
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    UINT8,
    UINT16,
    UINT32,
    UINT64,
    ArrayType,
    Layout,
    ScalarType,
)

#: A type for each size of grain. A grain of 16 bytes, like a complex128, is aligned only to 8.
CARRIERS = {kind.itemsize: kind for kind in (UINT8, UINT16, UINT32, UINT64, COMPLEX128)}


class Run(NamedTuple):
    offset: int
    stride: int
    length: int
    #: A real scalar, whose size is the stride, or the tree of what repeats.
    content: ScalarType | Tree


#: In order of offset.
Tree = tuple[Run, ...]


def shift(tree: Tree, distance: int) -> Tree:
    return tuple(Run(run.offset + distance, *run[1:]) for run in tree) if distance else tree


def merge(*trees: Tree) -> Tree:
    """One tree of several that do not overlap."""
    return _joined(heapq.merge(*trees, key=lambda run: run.offset))


def _joined(runs: Iterable[Run]) -> Tree:
    joined: list[Run] = []
    for run in runs:
        last = joined[-1] if joined else None
        alike = last and last.content is run.content and last.stride == run.stride
        if last and alike and last.offset + last.stride * last.length == run.offset:
            joined[-1] = Run(last.offset, last.stride, last.length + run.length, last.content)
        else:
            joined.append(run)
    return tuple(joined)


def _repeated(tree: Tree, stride: int, length: int) -> Tree:
    if not tree or length <= 1:
        return tree if length else ()
    if len(tree) == 1 and tree[0].stride * tree[0].length == stride:
        return (Run(0, tree[0].stride, tree[0].length * length, tree[0].content),)
    return (Run(0, stride, length, tree),)


@cache
def layout_of(element: Element) -> Tree:
    match element:
        case RecordType(fields):
            # Fields do not overlap, so in order of offset their trees need only be joined end to end.
            ordered = sorted(fields, key=lambda field: field[2])
            return merge(tuple(run for _, kind, offset in ordered for run in shift(layout_of(kind), offset)))
        case SubArrayType(inner, shape):
            return _repeated(layout_of(inner), inner.itemsize, prod(shape))
        case OpaqueType():
            return _repeated(layout_of(UINT8), 1, element.itemsize)
        case ScalarType(kind="c"):
            return (Run(0, element.itemsize // 2, 2, FLOAT32 if element.bits == 64 else FLOAT64),)
    return (Run(0, element.itemsize, 1, element),)


@cache
def _occupied(tree: Tree) -> Tree:
    """The same tree with every scalar taken as bytes, so that only padding keeps runs apart."""
    parts = (
        _repeated(layout_of(UINT8), 1, run.stride * run.length)
        if isinstance(run.content, ScalarType)
        else _repeated(_occupied(run.content), run.stride, run.length)
        for run in tree
    )
    return _joined(part for run, repeated in zip(tree, parts, strict=True) for part in shift(repeated, run.offset))


class Span(NamedTuple):
    """Bytes without padding, repeated along some axes."""

    offset: int
    size: int
    #: The length and stride of each.
    axes: tuple[tuple[int, int], ...] = ()


def spans(element: Element) -> list[Span]:
    """What copying an element must copy. Its padding may be another dtype's fields."""

    def walk(tree: Tree, start: int, axes: tuple[tuple[int, int], ...]) -> Iterator[Span]:
        for run in tree:
            if isinstance(run.content, ScalarType):
                yield Span(start + run.offset, run.length, axes)
            else:
                yield from walk(run.content, start + run.offset, (*axes, (run.length, run.stride)))

    return list(walk(_occupied(layout_of(element)), 0, ()))


def scalars(tree: Tree, limit: int, start: int = 0) -> Iterator[tuple[int, ScalarType]]:
    """The offset and type of each scalar, up to an offset."""
    for run in tree:
        if start + run.offset > limit:
            break
        for offset in range(start + run.offset, limit + 1, run.stride)[: run.length]:
            if isinstance(run.content, ScalarType):
                yield offset, run.content
            else:
                yield from scalars(run.content, limit, offset)


@cache
def grain(element: Element) -> int:
    """The unit in which an array of these counts its strides: its widest number, as far as that divides its size.

    A field whose size divides the grain is then an ordinary array, with strides that count its own elements.
    """
    match element:
        case RecordType(fields, itemsize):
            return gcd(itemsize, max((grain(kind) for _, kind, _ in fields), default=1))
        case SubArrayType(inner):
            return grain(inner)
    return 1 if isinstance(element, OpaqueType) else element.itemsize


def records_type(record: RecordType, ndim: int | None, layout: Layout = "C", name: str = "") -> RecordsType:
    """The type of a parameter: an array with that many axes, or with None a single record."""
    carrier = ArrayType(CARRIERS[grain(record)], ndim or 0, "A" if ndim else "C")
    return RecordsType(record, carrier, layout, ndim is None, name)
