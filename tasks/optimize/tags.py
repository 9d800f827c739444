"""Take the tag of a running maximum or minimum out of its loop.

With `best = 0.0` over an array, `best` is a Python float until some item is greater:

    tag, m = for ..., false, m0 { tag, m:                     m = for ..., m0 { m:
        c = lt m, x                              becomes          continue (x if m < x else m) }
        continue (true if c else tag), (x if c else m) }      tag = true if m0 < m else false

The loop is then a plain reduction, which threads and vector lanes can share.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import LESS, MAX, MIN, SELECT
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import Constant, Region, Statement, Value
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, UINT8
from kernelyard.tasks.optimize.equivalence import Equivalence
from kernelyard.tasks.rewrite.clone import rebuilt, replace_statements
from kernelyard.tasks.rewrite.dead import remove_dead


class _Step(NamedTuple):
    """What a loop does whenever an item beats the running value."""

    rises: bool
    tag: Value


class _Unrelated(Exception):
    """The tag does not follow from the running value."""


def derive_tags(region: Region) -> Region:
    derived = replace_statements(region, _rewrite)
    return region if derived is region else remove_dead(derived)


def _rewrite(loop: Statement) -> Sequence[Statement] | None:
    tags = [k for k, result in enumerate(loop.results) if result.type in (BOOLEAN, UINT8)]
    if not flow.repeats(loop) or not tags or len(loop.results) < 2:
        return None
    equivalence, results, after = Equivalence(loop.regions[0]), list(loop.results), list[Statement]()
    for tag in tags:
        # A union's promoted value is the leaf after its tag.
        if tag + 1 < len(results) and (step := _only_step(loop, tag, equivalence)) is not None:
            results[tag] = Value(results[tag].type)
            after += _tag_after(loop, tag, step)
    if not after:
        return None
    return [Statement(loop.op, loop.args, loop.detail, loop.regions, loop.site, results), *after]


def _only_step(loop: Statement, tag: int, equivalence: Equivalence) -> _Step | None:
    try:
        steps = _in_loop(loop, tag, tag + 1, equivalence)
    except _Unrelated:
        return None
    return steps.pop() if len(steps) == 1 and loop.results[tag + 1].type is not BUFFER else None


def _tag_after(loop: Statement, tag: int, step: _Step) -> list[Statement]:
    def build() -> None:
        first, last = loop.rest[tag + 1], loop.results[tag + 1]
        operands = first < last if step.rises else last < first, step.tag, loop.rest[tag]
        current().body.append(Statement(SELECT, operands, None, (), loop.site, (loop.results[tag],)))

    return rebuilt(build)


def _exits(region: Region) -> Iterator[Sequence[Value]]:
    for s in region.body:
        if s.op is flow.CONTINUE or s.op is flow.BREAK:
            yield s.args
        elif not s.op.loop:
            yield from (args for inner in s.regions for args in _exits(inner))


def _in_loop(loop: Statement, tag: int, running: int, equivalence: Equivalence) -> set[_Step]:
    trace = _Trace(loop.carried[tag], loop.carried[running], equivalence)
    for args in _exits(loop.regions[0]):
        trace.follow(args[tag], args[running])
    return trace.steps


class _Trace:
    """Follows a tag and a running value back, together, to where an iteration began."""

    def __init__(self, tag: Value, running: Value, equivalence: Equivalence) -> None:
        self.seen, self.equivalence = {(tag, running)}, equivalence
        self.steps: set[_Step] = set()

    def follow(self, tag: Value, running: Value) -> None:
        if (tag, running) in self.seen:
            return
        self.seen.add((tag, running))
        s, sources = self.equivalence.sources.get(running), self.equivalence.sources
        if s is not None and flow.repeats(s) and sources.get(tag) is s:
            places = s.results.index(tag), s.results.index(running)
            self.steps |= _in_loop(s, *places, self.equivalence)
            return self.follow(*(s.rest[place] for place in places))

        condition, new_tag, old_tag = self.choice(tag)
        test = sources.get(condition)
        if (
            s is not None
            and s.op in (MIN, MAX)
            and test is not None
            and test.op is LESS
            and set(test.args) == set(s.args)
        ):
            old, new = test.args if s.op is MAX else test.args[::-1]
        else:
            same_condition, new, old = self.choice(running)
            if same_condition is not condition:
                raise _Unrelated
        if isinstance(new_tag, Constant) and test is not None and test.op is LESS and old in test.args:
            rises = test["x"] is old
            if not self.equivalence.equal(test["y" if rises else "x"], new):
                raise _Unrelated
            self.steps.add(_Step(rises, new_tag))
        else:
            self.follow(new_tag, new)
        return self.follow(old_tag, old)

    def choice(self, value: Value) -> Sequence[Value]:
        """The condition that chooses a value, and what that is if the condition holds and if it does not."""
        s = self.equivalence.sources.get(value)
        if s is not None and s.op is SELECT:
            return s.args
        if s is None or s.op is not flow.IF or any(inner.body[-1].op is not flow.YIELD for inner in s.regions):
            raise _Unrelated
        return s["condition"], *(inner.body[-1].args[s.results.index(value)] for inner in s.regions)
