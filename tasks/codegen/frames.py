"""Which new arrays can live in a procedure's frame, where they cost nothing and LLVM can keep them in registers."""

from __future__ import annotations

import math

from kernelyard.tasks.dialects.array import ADVANCE, LOAD, PROTECT, STORE, WRITABLE, base
from kernelyard.tasks.dialects.heap import ALLOCATE, OVERLAPS, RELEASE, ROUTINE
from kernelyard.tasks.ir.core import Region, Value
from kernelyard.tasks.model.types import BUFFER

_MAX_BYTES, _MAX_FRAME_BYTES = 512, 4096
#: These keep no hold of a buffer. So one that only they use is dead before its `allocate` can run again.
_BORROWING = frozenset((ADVANCE, LOAD, OVERLAPS, PROTECT, RELEASE, ROUTINE, STORE, WRITABLE))


def frame_buffers(region: Region) -> dict[Value, int]:
    """The buffers, each with the most bytes that it can need."""
    sizes = {
        s.result: s.detail[0].itemsize * math.prod(max(length.high, 1) for length in s.args)
        for s in region.walk()
        if s.op is ALLOCATE and all(length.low >= 0 for length in s.args)
    }
    small = {buffer: size for buffer, size in sizes.items() if size <= _MAX_BYTES}
    if not small:
        return {}
    kept = {base(arg) for s in region.walk() if s.op not in _BORROWING for arg in s.args if arg.type is BUFFER}
    chosen: dict[Value, int] = {}
    for buffer, size in small.items():
        if buffer not in kept and sum(chosen.values()) + size <= _MAX_FRAME_BYTES:
            chosen[buffer] = size
    return chosen
