"""The arguments of one call, kept so that the call can be made again and again.

Pickling an array would make it contiguous and separate it from the views that overlap it. Both change how long a kernel
takes and what it answers, so a call keeps blocks of memory, and arrays as views of them.
"""

from __future__ import annotations

import ctypes
import io
import pickle
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from kernelyard.tasks.runtime.shipped.values import look_up

#: A copy starts at the same place within a cache line each time, so that vector loops take the same time.
_LINE = 64
_NUMBERS = bool, int, float, complex


@dataclass(frozen=True)
class _View:
    block: int
    offset: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    writeable: bool


@dataclass(frozen=True)
class _Object:
    """A container or an instance, by its position among those that are pickled."""

    position: int
    spelling: str


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A function goes by the name that a module has for it. One from a factory or a decorator has no other."""
        if callable(value) and not isinstance(value, type) and value is not look_up:
            home = sys.modules.get(getattr(value, "__module__", None) or "")
            for module in filter(None, [home, *sys.modules.copy().values()]):
                for name, known in getattr(module, "__dict__", {}).items():
                    if known is value and module.__name__ != "__main__":
                        return look_up, (module.__name__, name)
        return NotImplemented


def _pickled(objects: list[Any]) -> bytes:
    _Pickler(file := io.BytesIO()).dump(objects)
    return file.getvalue()


@dataclass(frozen=True)
class Call:
    #: In the order of the parameters, with a `_View` for each array.
    template: tuple[Any, ...]
    #: For each block, its address modulo 16 and its bytes.
    blocks: tuple[tuple[int, bytes], ...]
    #: The other objects, pickled together. Only a process that has the user's modules can read them.
    objects: bytes = b""

    @classmethod
    def of(cls, values: Sequence[Any]) -> Call:
        arrays = list(arrays_in(values))
        spans: list[list[int]] = []
        for low, high in sorted(byte_bounds(array) for array in arrays if array.size):
            if spans and low < spans[-1][1]:
                spans[-1][1] = max(spans[-1][1], high)
            else:
                spans.append([low, high])
        views: dict[int, _View] = {}
        for array in arrays:
            start = array.ctypes.data
            block = next((k for k, (low, high) in enumerate(spans) if array.size and low <= start < high), -1)
            offset = start - spans[block][0] if array.size else 0
            views[id(array)] = _View(block, offset, array.dtype.str, array.shape, array.strides, array.flags.writeable)

        objects: list[Any] = []

        def outline(value: Any) -> Any:
            if (
                value is not None
                and not isinstance(value, tuple | np.ndarray | np.generic)
                and type(value) not in _NUMBERS
            ):
                objects.append(value)
                size = f" of {len(value)}" if type(value) in (list, dict, set, frozenset, str, bytes) else ""
                return _Object(len(objects) - 1, type(value).__name__ + size)
            return tuple(map(outline, value)) if isinstance(value, tuple) else views.get(id(value), value)

        blocks = tuple((low % 16, ctypes.string_at(low, high - low)) for low, high in spans)
        return cls(outline(tuple(values)), blocks, _pickled(objects) if objects else b"")

    def values(self) -> tuple[Any, ...]:
        """A new copy, in which an array that was passed twice is again one object."""
        blocks = []
        for misalignment, data in self.blocks:
            room = np.empty(len(data) + 2 * _LINE, np.uint8)
            start = -room.ctypes.data % _LINE + misalignment
            blocks.append(room[start : start + len(data)])
            blocks[-1][:] = np.frombuffer(data, np.uint8)
        made: dict[int, Any] = {}

        objects = pickle.loads(self.objects) if self.objects else []

        def fill(part: Any) -> Any:
            if isinstance(part, _Object):
                return objects[part.position]
            if not isinstance(part, _View):
                return tuple(map(fill, part)) if isinstance(part, tuple) else part
            if id(part) not in made:
                memory = (blocks[part.block], part.offset, part.strides) if part.block >= 0 else ()
                made[id(part)] = np.ndarray(part.shape, part.dtype, *memory)
                made[id(part)].flags.writeable = part.writeable
            return made[id(part)]

        return tuple(map(fill, self.template))

    @property
    def size(self) -> int:
        """In bytes."""
        return len(self.objects) + sum(len(data) for _, data in self.blocks)

    def describe(self) -> str:
        """Numbers by value and arrays by shape: `(10, float64[300, 300])`."""

        def spell(part: Any) -> str:
            if isinstance(part, _Object):
                return part.spelling
            if isinstance(part, _View):
                return f"{np.dtype(part.dtype).name}[{', '.join(map(str, part.shape)) or '()'}]"
            return f"({', '.join(map(spell, part))})" if isinstance(part, tuple) else str(part)

        return spell(self.template)


def arrays_in(values: Sequence[Any]) -> Iterator[np.ndarray[Any, Any]]:
    for value in values:
        if isinstance(value, tuple):
            yield from arrays_in(value)
        elif isinstance(value, np.ndarray):
            yield value


def estimated_work(values: Sequence[Any]) -> tuple[int, int]:
    """A sort key for calls: the number of elements, and then the size of the integer arguments."""
    counts = (abs(int(value)) for value in values if isinstance(value, int | np.integer))
    items = sum(len(value) for value in values if type(value) in (list, dict, set, str, bytes))
    return items + sum(array.size for array in arrays_in(values)), sum(counts)
