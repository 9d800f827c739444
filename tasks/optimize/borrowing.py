"""Take no reference to what is read from an argument's list, where nothing can make that list drop it.

    parents = get self, 1               becomes     parents = peek self, 1
    hold parents;  ...;  release parents

It is prevented by anything in the procedure that may replace or delete an item of any list, such as a call.
"""

from __future__ import annotations

from kernelyard.tasks.dialects.aliasing import Aliases
from kernelyard.tasks.dialects.array import STORE
from kernelyard.tasks.dialects.lists import GET, INSERT, PEEK, PUT, RESERVE
from kernelyard.tasks.ir.core import Region, Statement
from kernelyard.tasks.model.types import BUFFER
from kernelyard.tasks.rewrite.clone import replace_statements


def _may_drop_items(s: Statement) -> bool:
    if s.op is PUT:
        return s["value"].type is BUFFER
    return s.op.opaque or (bool(s.op.writes) and s.op not in (STORE, INSERT, RESERVE))


def borrow_items(region: Region) -> Region:
    statements = region.walk()
    reads = [s for s in statements if s.op is GET and s.result.type is BUFFER]
    if not reads or any(map(_may_drop_items, statements)):
        return region
    aliases = Aliases(region)
    borrowed: dict[Statement, list[Statement]] = {}
    for s in reads:
        if all(origin in borrowed for origin in aliases.origins(s["list"]) if isinstance(origin, Statement)):
            borrowed[s] = [Statement(PEEK, s.args, s.detail, (), s.site, s.results)]
    return replace_statements(region, borrowed.get)
