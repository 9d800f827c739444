"""Make error paths explicit: a statement that may fail gives a status, which the next statement acts on.

    t = allocate n          becomes     t, ok = allocate n
                                        propagate ok

Each `propagate` has the site of its statement, and adds that to the exception's traceback as it leaves. A recursive
procedure also starts by testing the stack.
"""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import Procedure, Region, Statement, Value
from kernelyard.tasks.model.types import BOOLEAN
from kernelyard.tasks.rewrite.clone import rebuilt, replace_statements


def propagate_errors(region: Region) -> Region:
    return replace_statements(region, _with_status)


def _with_status(s: Statement) -> Sequence[Statement] | None:
    if not s.op.has_status:
        return None
    status = Value(BOOLEAN)
    return [
        Statement(s.op, s.args, s.detail, s.regions, s.site, [*s.results, status]),
        Statement(flow.PROPAGATE, (status,), None, (), s.site),
    ]


def guard_stack(procedure: Procedure) -> None:
    """Change a recursive procedure in place, so it must be the caller's own copy."""
    current().site = None  # The caller's `propagate` names the call.
    guard = rebuilt(lambda: flow.check(flow.STACK_LEFT(), RecursionError, "maximum recursion depth exceeded"))
    procedure.region = Region(procedure.region.params, [*guard, *procedure.region.body])
