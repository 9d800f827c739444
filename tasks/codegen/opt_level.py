"""Which of a program's code needs LLVM's optimiser, which takes as long as all the rest of a job.

If some does, what does not goes in a module that is only tidied: the blocks that `nests/` has vectorised, and the
copies of loops that run when a test has failed.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.array import LOAD, STORE
from kernelyard.tasks.ir.core import Procedure, Region, Statement, Value
from kernelyard.tasks.ir.effects import Trait
from kernelyard.tasks.ir.operations import Dialect
from kernelyard.tasks.model.types import BOOLEAN, BUFFER
from kernelyard.tasks.rewrite.clone import replace_statements

#: A `call` of a procedure that the optimiser must not see.
CALL_APART = Dialect("modules").define("call", "*arguments", traits=Trait.CALL, emit=flow.emit_call)

_MOVABLE = LOAD, STORE, flow.CHECK, flow.IF, flow.FOR, flow.LOOP, flow.CALL, flow.PROPAGATE, flow.FAIL, CALL_APART
#: A smaller loop costs less to optimise than a procedure does to compile.
_MIN_MOVED = 16


def level(procedures: Iterable[Procedure]) -> int:
    """As in `-O3`. Time may go to the author's own scalar code in recursion, or in an innermost loop."""
    found = 0
    for procedure in procedures:
        loops = [s for s in procedure.region.walk() if _is_user_loop(s) and not _has_array_work(s.regions[0])]
        found = max(found, 3 * procedure.recursive, *(1 if s.detail.spare else 3 for s in loops))
    return found


def _is_user_loop(s: Statement) -> bool:
    return s.op.loop and flow.hints_of(s).authored and not flow.hints_of(s).cold


def _has_array_work(region: Region) -> bool:
    """Whether it holds a loop, a routine or an allocation, beside which its scalar work counts for little."""
    return any(_is_array_work(s) for s in region.body)


def _is_array_work(s: Statement) -> bool:
    if s.op.call:
        return any(map(flow.repeats, s.detail.region.walk()))
    if s.op.cost == math.inf or s.op.allocates or flow.repeats(s):
        return True
    return any(map(_has_array_work, s.regions))


def set_cold_loops_apart(procedure: Procedure) -> None:
    """Change a procedure in place, so it must be the caller's own copy."""

    def replacement(s: Statement) -> Sequence[Statement] | None:
        if not (flow.hints_of(s).cold and flow.hints_of(s).authored):
            return None
        body = Region((), [s, Statement(flow.RETURN, s.results)])
        statements, shared = s.regions[0].walk(), body.captured()
        if len(statements) < _MIN_MOVED or not all(map(_can_move, [s, *statements])) or any(map(_is_in_frame, shared)):
            return [s]
        kinds, status = tuple(result.type for result in s.results), Value(BOOLEAN)
        callee = Procedure(f"{procedure.name}.loop", Region(shared, body.body), results=kinds)
        return [
            Statement(CALL_APART, shared, callee, results=[*s.results, status]),
            Statement(flow.PROPAGATE, [status]),
        ]

    procedure.region = replace_statements(procedure.region, replacement)


def _can_move(s: Statement) -> bool:
    if s.op.call and any(procedure.recursive for procedure in s.detail.reachable()):
        return False
    return s.op.pure or ((s.op in _MOVABLE or s.op in flow.JUMPS) and not any(r.type is BUFFER for r in s.results))


def _is_in_frame(value: Value) -> bool:
    """LLVM can keep a small array in registers only if its address goes nowhere."""
    s = value.base().source if value.type is BUFFER else None
    return s is not None and s.op.allocates and all(length.high <= 64 for length in s.args)


def split(entry: Procedure) -> tuple[list[Procedure], list[Procedure]]:
    """The procedures that the optimiser sees, and those that they call apart."""
    seen, apart = {entry: None}, dict[Procedure, None]()
    pending = [entry]
    while pending:
        for s in pending.pop().region.walk():
            if s.op is CALL_APART:
                apart[s.detail] = None
            elif isinstance(s.detail, Procedure) and s.detail not in seen:
                seen[s.detail] = None
                pending.append(s.detail)
    return list(seen), list(apart)
