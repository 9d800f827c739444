"""The two entries of a kernel that takes several launches.

The control entry runs the serial code in one thread. At a `grid` it notes that grid's number in the state and returns,
and its next launch goes on from there. The grid entry runs the grid whose number it finds. So the host only launches
the two in turn, and need not wait to learn which way a branch went.

A launch keeps no registers. Code with no grid in it is emitted as usual, in runs that load from the state the values
that they use, and store there those that other code uses. The branches, loops and calls around grids are emitted here.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from kernelyard.tasks.codegen.emitter import Join
from kernelyard.tasks.codegen.module import Module
from kernelyard.tasks.cuda.emitter import DeviceEmitter
from kernelyard.tasks.cuda.entry import bind_parameters
from kernelyard.tasks.cuda.grid import GRID
from kernelyard.tasks.cuda.kernel import Kernel
from kernelyard.tasks.cuda.model import FINISHED_WORD, RESULT_WORD, TRIPS_WORD, Raised
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.core import Constant, Region, Statement, Value
from kernelyard.tasks.model.diagnostics import Site
from kernelyard.tasks.model.types import BUFFER, INT64


class State:
    """The words of the state that only the device reads."""

    def __init__(self, kernel: Kernel, step: int, free: int) -> None:
        self.kernel = kernel
        #: The word with the number of the current grid, from 1. It is 0 before the first and after the end.
        self.step = step
        self.size = free
        self.grids: list[tuple[Statement, Site | None]] = []
        self._words: dict[Value, int] = {}

    def word(self, value: Value) -> int:
        if value not in self._words:
            self._words[value] = self.size
            self.size += 2 if value.type is BUFFER else 1
        return self._words[value]


class _Entry(DeviceEmitter):
    def __init__(self, module: Module, errors: dict[Raised, int], state: State) -> None:
        super().__init__(module, errors)
        self.state, self.kernel = state, state.kernel
        self.header = bind_parameters(self, self.kernel.entry.region.params)

    def restore(self, values: Iterable[Value]) -> None:
        for value in values:
            given = value
            while given in self.kernel.arguments:
                given = self.kernel.arguments[given]
            if isinstance(given, Constant) or given in self.kernel.entry.region.params:
                if given is not value:
                    self.bind([value], iter(self.operands([given])))
                continue
            self.read_word(value, self.word("%call", word := self.state.word(given)))
            if value.type is BUFFER:
                self.owners[value] = self.temporary(f"load ptr, ptr {self.word('%call', word + 1)}")

    def get(self, word: int) -> str:
        return self.temporary(f"load i64, ptr {self.word('%call', word)}")

    def put(self, word: int, number: int | str) -> None:
        self.line(f"store i64 {number}, ptr {self.word('%call', word)}")

    def dispatch(self, default: str) -> None:
        """Go to the block `stepN`, for the current grid's number."""
        cases = " ".join(f"i64 {k}, label %step{k}" for k in range(1, len(self.state.grids) + 1))
        self.line(f"switch i64 {self.get(self.state.step)}, label %{default} [{cases}]")


class GridEntry(_Entry):
    def write(self, name: str) -> None:
        """After the control entry, which numbers the grids."""
        self.dispatch("failed")
        for number, (s, call) in enumerate(self.state.grids, 1):
            self.called_at = call
            self.block(f"step{number}")
            self.restore(s.regions[0].captured())
            self.region(Region((), [s]))
            self.line("ret void")
        self.lines += ["failed:", "ret void"]
        self.finish(f"ptx_kernel void @{name}({self.header})")


class ControlEntry(_Entry):
    def __init__(self, module: Module, errors: dict[Raised, int], state: State) -> None:
        super().__init__(module, errors, state)
        self._uses = Counter(arg for s, _ in self.kernel.walk(self.kernel.entry.region) for arg in s.args)
        self._returns = self.join()

    def write(self, name: str) -> None:
        self.line("br label %resume")
        self.block("begin")
        self._resumable(self.kernel.entry.region)
        self.arrive(self._returns, results := [Value(kind) for kind in self.kernel.entry.results])
        for word, value in enumerate(results, RESULT_WORD):
            self.write_word(value, self.word("%call", word))
        self.line("br label %failed")

        self.block("failed")
        self.put(FINISHED_WORD, 1)
        self.put(self.state.step, 0)
        self.line("ret void")

        self.block("resume")
        over = self.temporary(f"or i64 {self.get(0)}, {self.get(FINISHED_WORD)}")
        with self.unless(self.temporary(f"icmp eq i64 {over}, 0")):
            self.line("br label %failed")
        self.dispatch("begin")
        self.finish(f"ptx_kernel void @{name}({self.header})")

    def return_values(self, values: Sequence[Value]) -> None:
        self.jump(self._returns, values)

    def _save(self, values: Iterable[Value]) -> None:
        for value in values:
            self.write_word(value, self.word("%call", word := self.state.word(value)))
            if value.type is BUFFER:
                self.line(f"store ptr {self.owners[value]}, ptr {self.word('%call', word + 1)}")

    def _meet(self, join: Join, values: Sequence[Value]) -> None:
        self.arrive(join, values)
        self._save(values)

    def _has_grid(self, s: Statement) -> bool:
        return any(inner.op is GRID for inner, _ in self.kernel.walk(Region((), [s])))

    def _resumable(self, region: Region, **destinations: Join) -> None:
        outer, self.destinations = self.destinations, self.destinations | destinations
        for has_grid, statements in groupby(region.body, self._has_grid):
            if has_grid:
                for s in statements:
                    self.restore(s.args)
                    self._around_grid(s)
            else:
                self._run(Region((), list(statements)))
        self.destinations = outer

    def _run(self, run: Region) -> None:
        self.restore(run.captured())
        self.region(run)
        if not run.body[-1].op.terminator:
            own = Counter(arg for s in run.walk() for arg in s.args)
            self._save(value for s in run.body for value in s.results if self._uses[value] > own[value])

    def _around_grid(self, s: Statement) -> None:
        if s.op is GRID:
            self.state.grids.append((s, self.called_at))
            self.put(self.state.step, len(self.state.grids))
            self.put(TRIPS_WORD, self[s["trips"]])
            self.line("ret void")
            self.block(f"step{len(self.state.grids)}")
        elif s.op is flow.CALL:
            self._call(s)
        elif s.op is flow.FOR:
            self._for(s)
        elif s.op is flow.LOOP:
            head, end = self.join(), self.join()
            self.jump(head, s.args)
            self._meet(head, s.regions[0].params)
            self._resumable(s.regions[0], continues=head, breaks=end)
            self._meet(end, s.results)
        else:
            assert s.op is flow.IF, f"{s.op} holds a `prange`"
            then, otherwise, end = self.join(), self.join(), self.join()
            self.fork(self[s["condition"]], (then, ()), (otherwise, ()))
            for branch, region in zip((then, otherwise), s.regions, strict=True):
                self.arrive(branch, ())
                self._resumable(region, yields=end)
            self._meet(end, s.results)

    def _call(self, s: Statement) -> None:
        """The callee is this call's own, so it is emitted in place. A failure in it ends the kernel at once."""
        outer = self._returns, self.called_at
        self._returns, self.called_at = self.join(), s.site_under(self.called_at)
        self._resumable(s.detail.region)
        self.arrive(self._returns, s.results[:-1])
        self.succeeds(s, "true")
        self._save(s.results)
        self._returns, self.called_at = outer

    def _for(self, s: Statement) -> None:
        body, stepped, following = s.regions[0], Value(INT64), [Value(value.type) for value in s.results]
        head, latch, end = self.join(), self.join(), self.join()
        entered = self.temporary(f"icmp slt i64 {self[s['start']]}, {self[s['stop']]}")
        self.fork(entered, (head, [s["start"], *s.rest]), (end, s.rest))
        self._meet(head, body.params)
        self._resumable(body, continues=latch, breaks=end)
        self.arrive(latch, following)
        self.restore([body.params[0], s["stop"]])
        self.define(stepped, f"add nsw i64 {self[body.params[0]]}, 1")
        more = self.temporary(f"icmp slt i64 {self[stepped]}, {self[s['stop']]}")
        self.fork(more, (head, [stepped, *following]), (end, following))
        self._meet(end, s.results)
