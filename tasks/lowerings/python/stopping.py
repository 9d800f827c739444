"""A `StopIteration` that leaves an iterator's own code: it ends a `map`, and in a generator is a `RuntimeError`.

Catching costs a call and hinders optimisation. So the code is built first, and put in a `try` only if it needs one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NoReturn

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import Either, Term, Tuple, assemble, flatten, type_of
from kernelyard.tasks.dialects import catching, flow
from kernelyard.tasks.ir.builder import Diverged
from kernelyard.tasks.ir.core import TRUE, Constant, Procedure, Region, Statement
from kernelyard.tasks.lowerings.python.exceptions import call_outlined, reraise
from kernelyard.tasks.model.functions import External, UserException
from kernelyard.tasks.model.limit_errors import BeyondTypes
from kernelyard.tasks.model.types import BOOLEAN

_STOP = "builtins:StopIteration"
_SOURCES = External("builtins", "next"), External("builtins", "StopIteration")


def fail_in_generator() -> NoReturn:
    flow.fail(RuntimeError, "generator raised StopIteration")


def guarded(build: Callable[[], Term], stopped: Callable[[], Term]) -> Term:
    """What `build` gives, or what `stopped` does if that raises `StopIteration`. It may not `break` or `return`."""
    a = analysis()
    mark, site = a.mark(), a.site
    try:
        result = build()
        if not may_stop(a.body[mark[0] :]):
            return result
        result = Tuple([*map(_decided, result.items)]) if type(result) is Tuple and not result.cls else result
        kind = type_of(result)
        a.terminate(flow.RETURN, [TRUE, *flatten(result, kind)])
    except Diverged:
        if not may_stop(a.body[mark[0] :]):
            raise
    body = Region((), [Statement(catching.CATCH, ()), *a.body[mark[0] :]])
    a.undo(mark)
    a.site = site

    def failed() -> Term:
        return a.branch(catching.MATCHES(detail=(_STOP,)), stopped, reraise)

    if body.body[-1].op is not flow.RETURN:
        call_outlined(body, ())
        return failed()
    ended, *leaves = call_outlined(body, (BOOLEAN, *kind.leaves))
    return a.branch(ended, lambda: assemble(kind, iter(leaves)), failed)


def _decided(term: Term) -> Term:
    """A procedure's result needs one type."""
    if not isinstance(term, Either):
        return term
    flow.check(term.ran, BeyondTypes, "the type of this result depends on whether there are items, and there are none")
    return term.after


def may_stop(statements: Sequence[Statement]) -> bool:
    """Whether a `StopIteration` may leave these typed statements."""
    unfinished = {made.procedure for made in analysis().specializer.open.values()}
    answers: dict[Procedure, bool] = {}

    def in_procedure(procedure: Procedure) -> bool:
        if procedure not in answers:
            answers[procedure] = False  # A recursive call adds nothing.
            answers[procedure] = _is_mentioned() if procedure in unfinished else leaves(procedure.region.body, False)
        return answers[procedure]

    def leaves(body: Sequence[Statement], caught: bool) -> bool:
        """`caught` says whether the last failure may be one."""
        for s in body:
            if s.op is flow.CALL and in_procedure(s.detail):
                if not any(first.op is catching.CATCH for first in s.detail.region.body[:1]):
                    return True
                caught = True
            elif (s.op is catching.RERAISE and caught) or (s.op is flow.FAIL and _STOP in str(s.detail.exception)):
                return True
            if any(leaves(part.body, caught and not (k and _tests_for_stop(s))) for k, part in enumerate(s.regions)):
                return True
        return False

    return leaves(statements, False)


def _tests_for_stop(s: Statement) -> bool:
    test = s["condition"].source if s.op is flow.IF else None
    return test is not None and test.op is catching.MATCHES and _STOP in test.detail


def _is_mentioned() -> bool:
    """Whether any of the author's functions names a source of one. That must do for a function that is being built."""
    procedures = (procedure for unit in analysis().units.values() for procedure in unit.entry.reachable())
    statements = [s for procedure in procedures for s in procedure.region.walk()]
    constants = [arg.value for s in statements for arg in s.args if isinstance(arg, Constant)]
    return (
        any(type(each) is External and each in _SOURCES for each in constants)
        or any(type(each) is UserException and _STOP in each.base for each in constants)
        or any(isinstance(s.detail, str) and s.detail == "__next__" for s in statements)
    )
