"""Buffers, lists and whole-array statements.

Every access is checked against the memory that it belongs to, so a pass that drops a needed check cannot go unnoticed.
"""

from __future__ import annotations

import itertools
import math
import operator
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from kernelyard.tasks.analyze.casting import to_dtype
from kernelyard.tasks.dialects import array, heap
from kernelyard.tasks.dialects.array import Access, Window, accesses
from kernelyard.tasks.interpret.interpreter import Exit, Frame, Machine, Step, Translation, meaning, stepping
from kernelyard.tasks.ir.core import Statement
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.model.types import MAX_EXTENT, ScalarType


class MemoryFault(Exception):
    """The IR reached outside a buffer, or wrote to a read-only one. Compiled code would have done harm."""


class Buffer(NamedTuple):
    """A place in a run of bytes."""

    #: An array of uint8.
    memory: Any
    start: int = 0

    @staticmethod
    def of(given: np.ndarray[Any, Any]) -> Buffer:
        """The first element of an array, in the bytes that the array spans."""
        address = given.__array_interface__["data"][0]
        low, high = np.lib.array_utils.byte_bounds(given) if given.size else (address, address)
        span = {"data": (low, not given.flags.writeable), "shape": (high - low,), "typestr": "|u1", "version": 3}
        return Buffer(np.asarray(SimpleNamespace(__array_interface__=span, owner=given)), address - low)

    def view(self, dtype: np.dtype[Any], shape: Sequence[int], strides: Sequence[int] | None = None) -> Any:
        """The strides count elements. Without them, it is in C order."""
        if 0 in shape:
            return np.empty(shape, dtype)
        steps = None if strides is None else [dtype.itemsize * k * (n > 1) for n, k in zip(shape, strides, strict=True)]
        try:
            return np.ndarray(shape, dtype, self.memory, self.start, steps)
        except (TypeError, ValueError) as error:
            raise MemoryFault(f"a view does not lie in its buffer: {error}") from None


NO_BUFFER = Buffer(np.empty(0, np.uint8))


def _allocate(dtype: ScalarType, shape: Sequence[int], zeroed: bool = False) -> Buffer:
    memory = np.empty(shape, to_dtype(dtype)).reshape(-1).view(np.uint8)
    # Reading what was never written then gives NaN or -1, rather than whatever NumPy had there.
    memory[...] = 0 if zeroed else 0xFF
    return Buffer(memory)


def _layout(access: Access) -> tuple[struct.Struct, Callable[[Buffer, int], int]]:
    """How the number is packed, and where it lies."""
    packing, itemsize = struct.Struct(to_dtype(access.type).char), access.dtype.itemsize
    inside = access.part * packing.size

    def place(buffer: Buffer, offset: int) -> int:
        position = buffer.start + offset * itemsize + inside
        if not 0 <= position <= len(buffer.memory) - packing.size:
            raise MemoryFault(f"byte {position} is outside a buffer of {len(buffer.memory)}")
        return position

    return packing, place


def _loader(access: Access) -> Callable[[Buffer, int], Any]:
    packing, place = _layout(access)
    return lambda buffer, offset: packing.unpack_from(buffer.memory, place(buffer, offset))[0]


def _storer(access: Access) -> Callable[[Buffer, int, Any], None]:
    packing, place = _layout(access)

    def store(buffer: Buffer, offset: int, number: Any) -> None:
        if not buffer.memory.flags.writeable:
            raise MemoryFault("a store to a read-only buffer")
        packing.pack_into(buffer.memory, place(buffer, offset), number)

    return store


def views(ndim: int, *rest: Any) -> list[Any]:
    """Views as the runtime takes them: their lengths, and then a buffer, an item size and strides for each."""
    shape, width = rest[:ndim], ndim + 2
    described = (rest[start : start + width] for start in range(ndim, len(rest), width))
    return [buffer.view(np.dtype((np.void, itemsize)), shape, strides) for buffer, itemsize, *strides in described]


def _overlaps(ndim: int, count: int, *rest: Any) -> bool:
    target, *sources = views(ndim, *rest)
    own = target.__array_interface__
    return any(np.may_share_memory(target, source) and source.__array_interface__ != own for source in sources)


meaning(array.LOAD)(lambda machine, s: _loader(s.detail))
meaning(array.STORE)(lambda machine, s: _storer(s.detail))
meaning(array.DATA)(lambda machine, s: lambda: Buffer(np.frombuffer(s.detail, np.uint8)))
meaning(array.ADVANCE)(lambda machine, s: lambda at, count: Buffer(at.memory, at.start + count * s.detail.itemsize))
meaning(heap.ALLOCATE)(lambda machine, s: lambda *shape: _allocate(s.detail[0], shape, s.detail[1]))
meaning(heap.STAGE)(lambda machine, s: lambda needed, to, *shape: _allocate(s.detail, shape) if needed else to)


# Lists


@dataclass
class Words:
    """A list. A buffer takes the place of its owner's word."""

    width: int
    words: list[Any] = field(default_factory=list)

    def insert(self, index: int) -> None:
        self.words[index * self.width : index * self.width] = [0] * self.width

    def reserve(self, count: int, times: int) -> None:
        """Ask for the memory that compiled code would, without touching it."""
        words = len(self.words) + max(count, 0) * max(times, 0) * self.width
        if words > MAX_EXTENT:
            raise MemoryError
        np.empty(words, np.int64)

    def delete(self, index: int) -> None:
        del self.words[self._checked(index * self.width) : (index + 1) * self.width]

    def get(self, position: int) -> Any:
        return self.words[self._checked(position)]

    def put(self, position: int, word: Any) -> None:
        self.words[self._checked(position)] = word

    def _checked(self, position: int) -> int:
        if not 0 <= position < len(self.words):
            raise MemoryFault(f"word {position} is outside a list of {len(self.words)}")
        return position


meaning(heap.NEW_LIST)(lambda machine, s: lambda: Words(s.detail[0]))

_PLAIN: dict[Operation, Callable[..., Any]] = {
    array.PROTECT: lambda buffer: buffer,
    array.WRITABLE: lambda buffer: buffer.memory.flags.writeable,
    heap.OVERLAPS: _overlaps,
    heap.RELEASE: lambda buffer: None,
    heap.LENGTH: lambda items: len(items.words) // items.width,
    heap.INSERT: Words.insert,
    heap.RESERVE: Words.reserve,
    heap.DELETE: Words.delete,
    heap.GET: Words.get,
    heap.PUT: Words.put,
}
meaning(*_PLAIN)(lambda machine, s: _PLAIN[s.op])


# Whole-array statements


def _offset(window: Any, indices: Sequence[int]) -> Any:
    return window.offset + sum(map(operator.mul, indices, window.strides))


@meaning(array.ELEMENT)
def _element(machine: Machine, s: Statement) -> Callable[..., Any]:
    load = _loader(s.detail)

    def element(*operands: Any) -> Any:
        window: Any = Window.of(array.ELEMENT, operands)
        return load(window.buffer, _offset(window, window.indices))

    return element


def _filler(t: Translation, s: Statement) -> Callable[[Frame, Any], None]:
    compute, stores = t.function(s.regions[0]), [_storer(access) for access in accesses(s.detail)]

    def fill(frame: Frame, window: Any) -> None:
        places = itertools.product(*map(range, window.shape)) if 0 not in window.shape else ()
        for indices, parts in [(indices, compute(frame, indices)) for indices in places]:
            for store, part in zip(stores, parts, strict=True):
                store(window.buffer, _offset(window, indices), part)

    return fill


@stepping(array.ASSIGN)
def _assign(t: Translation, s: Statement) -> Step:
    read, fill = t.reader(s.args), _filler(t, s)
    return lambda frame: fill(frame, Window.of(array.ASSIGN, read(frame)))


@stepping(heap.GENERATE)
def _generate(t: Translation, s: Statement) -> Step:
    read, fill, target = t.reader(s.args), _filler(t, s), t.slot(s.result)

    def generate(frame: Frame) -> None:
        shape = read(frame)
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        frame[target] = _allocate(s.detail, shape)
        operands: list[Any] = [frame[target], 0, *shape, *strides]
        fill(frame, Window.of(array.ASSIGN, operands))

    return generate


@stepping(array.SWEEP)
def _sweep(t: Translation, s: Statement) -> Step:
    body = t.region(s.regions[0], {Exit.YIELD: s.results})
    return lambda frame: None if (exit := body(frame)) is Exit.YIELD else exit
