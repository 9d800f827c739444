"""Pass quickly over the items that cannot change a running maximum or minimum which has a flag for its first item.

    if x > best or (first and x == x):      becomes     if rarely (x > best) | first:
        best, first = x, False                              the same

LLVM would compute the whole condition for every item, and each item would then wait for the flag of the one before.
"""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import LESS, LESS_EQUAL
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import Region, Statement, Value
from kernelyard.tasks.rewrite.clone import Cloner, rebuilt, replace_statements


def expect_few_records(region: Region) -> Region:
    return replace_statements(region, _rewrite)


def _rewrite(loop: Statement) -> Sequence[Statement] | None:
    if loop.op is not flow.FOR or not flow.hints_of(loop).authored:
        return None
    region = loop.regions[0]
    for place, (either, update) in enumerate(zip(region.body, region.body[1:], strict=False)):
        if (flag := _flag(either)) in loop.carried and _keeps_a_record(loop, either, update):
            assert flag is not None
            body = [*region.body[:place], *_guarded(either, update, flag), *region.body[place + 2 :]]
            return [loop.with_regions([Region(region.params, body)])]
    return None


def _gives_its_condition(s: Statement, side: int) -> bool:
    if s.op is not flow.IF:
        return False
    first = s.regions[side].body[0]
    return first.op is flow.YIELD and [*first.args] == [s["condition"]]


def _flag(s: Statement) -> Value | None:
    """The flag in `test or (flag and ...)`."""
    if not _gives_its_condition(s, 0) or len(s.regions[1].body) != 2:
        return None
    both, last = s.regions[1].body
    fits = _gives_its_condition(both, 1) and last.op is flow.YIELD and [*last.args] == [both.result]
    return both["condition"] if fits else None


def _keeps_a_record(loop: Statement, either: Statement, update: Statement) -> bool:
    """Whether the test compares an item with a carried value, and is used only to choose that item."""
    test, region = either["condition"].source, loop.regions[0]
    if test is None or test.op not in (LESS, LESS_EQUAL) or len(items := {*test.args} - {*loop.carried}) != 1:
        return False
    if update.op is not flow.IF or [s for s in region.walk() if either.result in s.args] != [update]:
        return False
    return update.regions[1].body[0].op is flow.YIELD and items <= {*update.regions[0].body[-1].args}


def _guarded(either: Statement, update: Statement, flag: Value) -> list[Statement]:
    original = Region((), [either, update, Statement(flow.YIELD, update.results)])
    unchanged = update.regions[1].body[0].args
    current().site = update.site
    made = rebuilt(
        lambda: flow.choose(
            either["condition"] | flag, lambda: Cloner().inline(original), lambda: unchanged, flow.RARELY
        )
    )
    made[-1].results = update.results
    return made
