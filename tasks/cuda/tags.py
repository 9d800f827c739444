"""Recognise the reductions of a loop in which a variable changes its type, as in `found = found or x[i] > 0`.

    tag, found = if found { yield tag, found } { yield true, x > 0 }

The tag says whether `found` is Python's bool or NumPy's. It depends on the running value, which no reduction may. But
if every change of the value sets the tag to one constant, the tag is a flag all the same: until it is set, each lane
has the value that the whole loop would have.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.core import Constant, Region, Statement, Value
from kernelyard.tasks.model.types import BOOLEAN
from kernelyard.tasks.optimize.threads.reductions import Flag, Reduction, recognize

#: An operand, by its statement and its position.
Use = tuple[Statement, int]


def recognize_with_tags(loop: Statement) -> list[Reduction] | None:
    if (reductions := recognize(loop)) is not None:
        return reductions
    # A union's value is the leaf after its tag.
    traces = [_Trace(loop, k) for k, result in enumerate(loop.results[:-1]) if result.type is BOOLEAN]
    tags = {trace.position: trace for trace in traces if trace.is_flag()}
    values = {value for trace in tags.values() for value in trace.pairs}
    uses = {use for trace in tags.values() for use in trace.uses}

    def without_tags(s: Statement) -> Statement:
        args = [arg for k, arg in enumerate(s.args) if (s, k) not in uses]
        regions = [Region([x for x in r.params if x not in values], [*map(without_tags, r.body)]) for r in s.regions]
        return Statement(s.op, args, s.detail, regions, s.site, [x for x in s.results if x not in values])

    if not tags or (others := recognize(without_tags(loop))) is None:
        return None
    return [Flag(*tags[k].constants) if k in tags else others.pop(0) for k in range(len(loop.results))]


class _Trace:
    """Follows a carried value and the one after it back together, to where an iteration began."""

    def __init__(self, loop: Statement, position: int) -> None:
        self.loop, self.position = loop, position
        self.uses: set[Use] = set()
        self.constants: set[Value] = set()
        #: Each value of the tag, with the running value that goes with it.
        self.pairs: dict[Value, Value] = {}
        self._inside = loop.regions[0].definitions()

    def is_flag(self) -> bool:
        if not self._loop(self.loop, self.position) or len(self.constants) != 1:
            return False
        everywhere = Counter(arg for s in self.loop.regions[0].walk() for arg in s.args)
        traced = Counter(s.args[k] for s, k in self.uses)
        self.uses.add((self.loop, self.loop.op.fixed + self.position))
        return all(everywhere[value] == traced[value] for value in self.pairs)

    def _loop(self, s: Statement, position: int) -> bool:
        self.pairs[s.carried[position]] = s.carried[position + 1]
        self.pairs[s.results[position]] = s.results[position + 1]
        return all(self._follow(jump, position) for jump in _exits(s.regions[0]))

    def _follow(self, user: Statement, place: int) -> bool:
        tag, value = user.args[place : place + 2]
        self.uses.add((user, place))
        if isinstance(tag, Constant):
            self.constants.add(tag)
            return True
        if tag in self.pairs:
            return self.pairs[tag] is value
        s = self._inside.get(tag)
        if s is None:
            return False
        position = s.results.index(tag)
        if value not in s.results[position + 1 : position + 2]:
            return False
        if s.op.loop:
            return self._loop(s, position) and self._follow(s, s.op.fixed + position)
        self.pairs[tag] = value
        ends = [region.body[-1] for region in s.regions]
        return s.op is flow.IF and all(self._follow(end, position) for end in ends if end.op is flow.YIELD)


def _exits(region: Region) -> Iterator[Statement]:
    for s in region.body:
        if s.op is flow.CONTINUE or s.op is flow.BREAK:
            yield s
        elif not s.op.loop:
            yield from (jump for inner in s.regions for jump in _exits(inner))
