"""Memory as the operations' evaluators see it.

Every access is checked against its buffer, and every heap object is counted. So the interpreter notices a pass that
drops a needed check, releases too soon or leaks.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from kernelyard.tasks.model.types import ScalarType


class MemoryFault(Exception):
    """The IR misused memory. Compiled code would have done harm, or leaked."""


_live: ContextVar[set[HeapObject] | None] = ContextVar("live", default=None)


class HeapObject:
    """The twin of the runtime's `ky_object`. It starts with one reference."""

    def __init__(self) -> None:
        self.references = 1
        if (live := _live.get()) is not None:
            live.add(self)

    def destroy(self) -> None:
        """Release whatever this object keeps."""


class HeldObject(HeapObject):
    """What holds one of Python's own objects."""

    def __init__(self, value: Any) -> None:
        super().__init__()
        self.value = value


@contextmanager
def no_leaks() -> Iterator[None]:
    """Insist that every heap object made inside is freed by the end."""
    live: set[HeapObject] = set()
    token = _live.set(live)
    try:
        yield
    except MemoryFault:
        live.clear()  # The first fault is the one to report.
        raise
    finally:
        _live.reset(token)
        if live:
            raise MemoryFault(f"{len(live)} heap objects were never released")


class Buffer(NamedTuple):
    """A place in a run of bytes, with the heap object that owns them. Arguments and constants have no owner."""

    #: An array of uint8.
    memory: Any = np.empty(0, np.uint8)
    start: int = 0
    owner: HeapObject | None = None

    @staticmethod
    def of(given: np.ndarray[Any, Any]) -> Buffer:
        """The first element of an array, in the bytes that the array spans."""
        address = given.__array_interface__["data"][0]
        low, high = np.lib.array_utils.byte_bounds(given) if given.size else (address, address)
        span = {"data": (low, not given.flags.writeable), "shape": (high - low,), "typestr": "|u1", "version": 3}
        return Buffer(np.asarray(SimpleNamespace(__array_interface__=span, owner=given)), address - low)

    @staticmethod
    def new(dtype: ScalarType, shape: Sequence[int], zeroed: bool = False, counted: bool = True) -> Buffer:
        memory = np.empty(shape, to_dtype(dtype)).reshape(-1).view(np.uint8)
        # Reading what was never written then gives NaN or -1, rather than whatever NumPy had there.
        memory[...] = 0 if zeroed else 0xFF
        return Buffer(memory, 0, HeapObject() if counted else None)

    def alive(self) -> Any:
        """The owner, which must not have been freed."""
        if self.owner is not None and not self.owner.references:
            raise MemoryFault("a buffer is used after its last release")
        return self.owner

    def retain(self) -> Buffer:
        if (owner := self.alive()) is not None:
            owner.references += 1
        return self

    def release(self) -> None:
        if (owner := self.alive()) is not None:
            owner.references -= 1
            if not owner.references:
                (_live.get() or set()).discard(owner)
                owner.destroy()

    def view(self, dtype: np.dtype[Any], shape: Sequence[int], strides: Sequence[int] | None = None) -> Any:
        """The strides count elements. Without them, it is in C order."""
        self.alive()
        if 0 in shape:
            return np.empty(shape, dtype)
        steps = None if strides is None else [dtype.itemsize * k * (n > 1) for n, k in zip(shape, strides, strict=True)]
        try:
            return np.ndarray(shape, dtype, self.memory, self.start, steps)
        except (TypeError, ValueError) as error:
            raise MemoryFault(f"a view does not lie in its buffer: {error}") from None

    def position(self, distance: int, size: int) -> int:
        """Where in `memory` so many bytes lie, at a distance from the start."""
        self.alive()
        position = self.start + distance
        if not 0 <= position <= len(self.memory) - size:
            raise MemoryFault(f"byte {position} is outside a buffer of {len(self.memory)}")
        return position


@cache
def to_dtype(kind: ScalarType) -> np.dtype[Any]:
    return np.dtype(f"{kind.kind}{kind.itemsize}")
