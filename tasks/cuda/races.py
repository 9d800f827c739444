"""Decide what the uses of memory in a parallel loop allow.

    y[i] += x                     each iteration has its own element
    counts[k] += 1                iterations may meet, so it is atomic
    out[0] = 2 * out[0] + x       refused: all iterations meet, and their order matters
    slot = counts[k]              in doubt: if two iterations meet, they read one value
    counts[k] += 1
    y[i] = y[i - 1]               in doubt too: the order matters, and one thread can keep it

That the iterations are otherwise independent is what the author promises by writing `prange`.
"""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.tasks.cuda.accesses import Accesses, Polynomial, Touch
from kernelyard.tasks.cuda.atomics import Update, find_updates
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import ADD, AND, CONVERT, QUOTIENT, REMAINDER, SELECT, SHIFT_RIGHT, SUB
from kernelyard.tasks.dialects.array import STORE
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model.diagnostics import CompileError

_ATOMIC = "`+=`, `-=`, `*=`, `&=`, `|=`, `^=`, `min` and `max` are atomic, if the loop uses the array in no other way"
_HIGH_PARTS, _LOW_PARTS = (QUOTIENT, SHIFT_RIGHT), (REMAINDER, AND)


class Races:
    def __init__(self, loop: Accesses) -> None:
        self._loop, self._updates = loop, list(find_updates(loop))
        self._kinds = {touch.statement: each.kind for each in self._updates for touch in (each.read, each.write)}
        kernel = loop.kernel
        statements = [s for s, _ in kernel.walk(loop.loop.regions[0])]
        branches = [s for s in statements if s.op is flow.IF]
        alone = (s.regions[0] for s in branches if loop.picks_one_iteration(s["condition"]))
        self._in_one_iteration = {s for region in alone for s, _ in kernel.walk(region)}
        self._counters = {s.regions[0].params[0]: s for s in (loop.loop, *statements) if s.op is flow.FOR}
        #: Those of the inner loops that have the same bounds in every iteration.
        self._steady_counters = {
            counter
            for counter, s in self._counters.items()
            if s is not loop.loop and not loop.varies(s["start"]) and not loop.varies(s["stop"])
        }
        #: Whether some iterations may pass over a read or a write that others make.
        touching = {touch.statement for touch in loop.touches}
        self._branches = any(
            k in touching or (k.op.terminator and k.op is not flow.YIELD)
            for s in branches
            if loop.varies(s["condition"])
            for region in s.regions
            for k, _ in kernel.walk(region)
        )

    def _only_updated(self, write: Touch) -> bool:
        kinds = {self._kinds.get(peer.statement) for peer in self._loop.peers(write)}
        return len(kinds) == 1 and None not in kinds

    def doubts(self) -> list[CompileError]:
        """The writes that are wrong if the data sends two iterations to one element. It raises if that is certain."""
        loop, found = self._loop, []
        for write in (touch for touch in loop.touches if touch.writes and touch.arrays):
            reads = [peer for peer in loop.peers(write) if not peer.writes]
            if not reads or write.statement in self._in_one_iteration:
                continue
            if any(self._are_neighbours(read, write) for read in reads):
                message = "each iteration of the `prange` loop reads the element that its neighbour writes here"
                found.append(CompileError(message, "read from one array, and write to another", write.site))
                continue
            if loop.is_private(write) or self._only_updated(write):
                continue
            if loop.counter not in loop.sources(loop.locators(write)):
                raise CompileError(
                    "every iteration of the `prange` loop writes this same element of an array that it also reads, "
                    "and on a GPU they all run at once",
                    f"reduce into a variable, or give each iteration elements of its own; {_ATOMIC}",
                    write.site,
                )
            earlier = [read for read in reads if loop.same_element(read, write)]
            meets = bool(earlier) and (self._is_scattered(write) or self._slides(write))
            if meets or any(self._is_plain_sum(read, write) for read in earlier):
                message = (
                    "iterations of the `prange` loop may meet at the element that this reads and writes, "
                    "and a GPU cannot do that in one step"
                )
                found.append(
                    CompileError(message, f"{_ATOMIC}, it is aligned, and no float becomes an int", write.site)
                )
        return found

    def _is_scattered(self, write: Touch) -> bool:
        """Whether only data keeps the iterations apart, as in `a[k[i], j]`, or a part of a counter, as in `i % 4`."""
        loop = self._loop
        sources = loop.sources(loop.locators(write), through_memory=False)
        if sources.isdisjoint(self._counters.keys() - self._steady_counters):
            return True
        ops = {x.source.op for x in sources if x.source is not None and loop.counter in loop.sources([x])}
        # A flattened nest takes both parts.
        return ops.isdisjoint(_HIGH_PARTS) != ops.isdisjoint(_LOW_PARTS) and not loop.is_private(write, unwrapped=True)

    def _slides(self, write: Touch) -> bool:
        """Whether an inner loop's step moves it as far as the next iteration does, as in `y[i + j]`."""
        loop = self._loop
        if not (step := loop.step(write, loop.counter)) or loop.is_private(write, unwrapped=True):
            return False
        return any(loop.step(write, counter) in (step, _negated(step)) for counter in self._steady_counters)

    def _are_neighbours(self, read: Touch, write: Touch) -> bool:
        """As in `y[i] = y[i - 1]`. A branch, or an inner loop's bounds, may keep them apart, as red and black cells."""
        loop = self._loop
        if self._branches or self._only_updated(write) or not (step := loop.step(write, loop.counter)):
            return False
        offset = loop.address(write, unwrapped=True)[1] or {}
        moving = {x for factors in offset for x in factors if loop.varies(x)}
        return moving <= {loop.counter, *self._steady_counters} and loop.distance(read, write) in (step, _negated(step))

    def _is_plain_sum(self, read: Touch, write: Touch) -> bool:
        """Whether they are a `+=` that cannot be made atomic, on an element that may not be the iteration's own."""
        loop, old, store = self._loop, read.statement.result, write.statement
        if store.op is not STORE or store in self._kinds or loop.is_private(write, unwrapped=True):
            return False
        for value in _cases(store["value"]):
            added, subtracted = value.operands_if(ADD), value.operands_if(SUB)
            orders = [added, added[::-1]] if added else [subtracted] if subtracted else []
            if any(old in _cases(term) and old not in loop.sources([other]) for term, other in orders):
                return True
        return False

    def may_split(self, inner: Accesses) -> bool:
        """Whether an inner `prange` loop looks as independent as it claims to be. If not, it runs in order."""
        for write in (touch for touch in inner.touches if touch.writes):
            if self._only_updated(write) and not self._loop.is_private(write):
                continue  # It is atomic already.
            offset = inner.address(write, unwrapped=True)[1] or {}
            moves = any(inner.counter in factors for factors in offset)
            apart = inner.is_private(write, unwrapped=True) if inner.has_known_axes(write) else moves
            if not apart or not all(inner.same_element(peer, write) for peer in inner.peers(write)):
                return False
        return True

    def contended(self, shared: Sequence[Accesses]) -> list[Update]:
        """The updates at which two threads may meet, when these loops are shared among threads."""

        def is_private(write: Touch, loop: Accesses) -> bool:
            return all(touch.statement is not write.statement for touch in loop.touches) or loop.is_private(write)

        def may_meet(write: Touch) -> bool:
            return not all(is_private(write, loop) for loop in shared) or self._loop.may_be_flattened(write)

        return [each for each in self._updates if may_meet(each.write)]


def _negated(x: Polynomial) -> Polynomial:
    return {factors: -coefficient for factors, coefficient in x.items()}


def _cases(value: Value) -> list[Value]:
    """What it may be a conversion of, or a choice among."""
    s = value.source
    if s is not None and s.op is flow.IF:
        ends = [region.body[-1] for region in s.regions]
        return [case for end in ends if end.op is flow.YIELD for case in _cases(end.args[s.results.index(value)])]
    if s is not None and s.op in (CONVERT, SELECT):
        return [case for operand in s.args[-2:] for case in _cases(operand)]
    return [value]
