"""Release each buffer after its last use.

    t = allocate n                      t = allocate n
    s = load t, 0           becomes     s = load t, 0
    ...                                 release t

A path that leaves early skips the release. The buffer's slot then lets go of it when it is next filled, or when the
procedure returns or fails, so nothing leaks and a loop runs in constant memory.
"""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.tasks.dialects.aliasing import Aliases
from kernelyard.tasks.dialects.array import base
from kernelyard.tasks.dialects.flow import RETURN
from kernelyard.tasks.dialects.heap import RELEASE, STAGE
from kernelyard.tasks.ir.core import Region, Statement, Value
from kernelyard.tasks.model.types import BUFFER


def release_buffers(region: Region) -> Region:
    aliases = Aliases(region)
    if not any(map(aliases.is_counted, aliases.direct)):
        return region

    def visit(region: Region) -> tuple[Region, set[Value]]:
        """Backwards. Also gives the buffers that the region uses."""
        used: set[Value] = set()
        body: list[Statement] = []

        def release(values: Sequence[Value]) -> None:
            if body[-1].op is not RETURN:
                body.extend(Statement(RELEASE, (value,)) for value in values if value in own and value not in used)

        defined = [*region.params, *(r for s in region.body if not s.op.pure and s.op is not STAGE for r in s.results)]
        own = {value: None for value in defined if value.type is BUFFER and aliases.is_counted(value)}
        for s in region.body[::-1]:
            uses = {base(arg) for arg in s.args if arg.type is BUFFER}
            if s.regions:
                inner = [visit(inner) for inner in s.regions]
                s = s.with_regions([made for made, _ in inner])
                uses.update(*(inner_uses for _, inner_uses in inner))
            if body and own and (uses or not s.op.pure):
                release([value for value in own if value in uses or value in s.results])
            used |= uses
            body.append(s)
        release(region.params)
        return Region(region.params, body[::-1]), used

    return visit(region)[0]
