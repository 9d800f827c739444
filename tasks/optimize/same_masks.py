"""Count a mask once, so that all that it selects is known to be of one length.

    n = tally m                             n = tally m
    ...                         becomes     ...
    k = tally m                             and n stands for k

A mask that is computed again in the same way, as in `a[a > 0] = f(a[a > 0])`, is the same mask. A write between the two
that may change the mask, or what it was computed from, prevents it.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from kernelyard.tasks.dialects.aliasing import Aliases
from kernelyard.tasks.dialects.arith import strip_within
from kernelyard.tasks.dialects.masked import PLACE, SELECTED, TALLY
from kernelyard.tasks.dialects.whole_array import GENERATORS
from kernelyard.tasks.ir.core import Region, Statement, Value
from kernelyard.tasks.model.types import BUFFER
from kernelyard.tasks.optimize.fuse import may_change
from kernelyard.tasks.rewrite.clone import Cloner
from kernelyard.tasks.rewrite.dead import remove_dead


def share_tallies(region: Region) -> Region:
    aliases, earlier = Aliases(region), dict[Statement, Statement]()
    for body in [region.body, *(inner.body for s in region.walk() for inner in s.regions)]:
        if sum(s.op is TALLY for s in body) > 1:
            _find_repeats(body, aliases, earlier)
    if not earlier:
        return region
    masks = {s.result: first["mask"] for s, first in earlier.items()}

    def tally(cloner: Cloner, s: Statement, args: Sequence[Value]) -> Sequence[Value]:
        return (cloner.values[earlier[s].result],) if s in earlier else cloner.copy(s, args)

    def through_mask(cloner: Cloner, s: Statement, args: Sequence[Value]) -> Sequence[Value]:
        mask, place = masks.get(strip_within(s["count"]), s["mask"]), s.op.positions["mask"]
        return cloner.copy(s, [*args[:place], cloner.values.get(mask, mask), *args[place + 1 :]])

    return remove_dead(Cloner({TALLY: tally, SELECTED: through_mask, PLACE: through_mask}).region(region))


def _find_repeats(body: Sequence[Statement], aliases: Aliases, earlier: dict[Statement, Statement]) -> None:
    seen: dict[Hashable, Statement] = {}
    #: For each array that is computed a second time, the first, while neither has changed.
    twins: dict[Value, Value] = {}
    for s in body:
        if s.op is TALLY or s.op in GENERATORS:
            first = seen.setdefault(_key(s, twins), s)
            if first is not s and s.op is TALLY:
                earlier[s] = first
            elif first is not s:
                twins[s.result] = first.result
        elif s.op.writes or s.regions:
            seen = {key: kept for key, kept in seen.items() if not may_change(s, _buffers(kept, twins), aliases)}
            twins = {twin: first for twin, first in twins.items() if not may_change(s, (twin, first), aliases)}


def _buffers(s: Statement, twins: dict[Value, Value]) -> list[Value]:
    found = [
        value for inner in Region((), [s]).walk() for value in (*inner.args, *inner.results) if value.type is BUFFER
    ]
    return [*found, *(twins[value] for value in found if value in twins)]


def _key(s: Statement, twins: dict[Value, Value]) -> Hashable:
    """Equal for statements that differ only in the names of what they define, and in which twin they read."""
    names: dict[Value, Hashable] = {}
    key: list[Hashable] = []
    for inner in Region((), [s]).walk():
        key.append((inner.op, inner.detail, *(names.get(arg, twins.get(arg, arg)) for arg in inner.args)))
        for value in (*inner.results, *(param for region in inner.regions for param in region.params)):
            names[value] = len(names)
    return tuple(key)
