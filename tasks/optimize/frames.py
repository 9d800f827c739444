"""Put small temporaries in the procedure's frame, where they cost nothing and LLVM can keep them in registers.

    t = allocate 3          becomes     t = local 3

A buffer that does not escape is dead before its `allocate` can run again, so every run can have the same memory.
"""

from __future__ import annotations

from kernelyard.tasks.dialects.heap import ALLOCATE, LOCAL
from kernelyard.tasks.ir.core import Region, Statement
from kernelyard.tasks.rewrite.clone import replace_statements

_MAX_BYTES, _MAX_FRAME_BYTES = 512, 4096


def allocate_in_frame(region: Region) -> Region:
    statements = region.walk()
    sizes = {
        s: size
        for s in statements
        if s.op is ALLOCATE and all(length.low >= 0 for length in s.args)
        if (size := s.detail.most_bytes(s.args)) <= _MAX_BYTES
    }
    if not sizes:
        return region
    escaping = {buffer.base() for s in statements for buffer in s.escaping()}
    local: dict[Statement, list[Statement]] = {}
    room = _MAX_FRAME_BYTES
    for s, size in sizes.items():
        if s.result not in escaping and size <= room:
            local[s] = [Statement(LOCAL, s.args, s.detail, (), s.site, s.results)]
            room -= size
    return replace_statements(region, local.get)
