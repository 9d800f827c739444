"""The options that hold for a statement: those of its function's decorator, or else those of its caller."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, cast

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import Range, Term
from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.ir.core import Statement
from kernelyard.tasks.lowerings.numba.registry import lowers
from kernelyard.tasks.lowerings.python import dialect as python
from kernelyard.tasks.model.jitted import JitOptions


class Flags(NamedTuple):
    checks_division: bool = True
    fastmath: bool = False
    #: Whether the function's own `error_model` is set aside, as it is in the body of a parallel loop.
    overruled: bool = False


def decorator_options() -> JitOptions | None:
    """Those of the function whose statement is being analysed. None if it has no decorator."""
    a = analysis()
    return a.units[a.site.function].options if a.site and a.site.function in a.units else None


def flags() -> Flags:
    return cast(Flags | None, analysis().context) or Flags()


def set_flags() -> None:
    """For the author's statement that comes next."""
    a, own = analysis(), decorator_options() or JitOptions()
    given = cast(Flags | None, a.frame.context) or Flags()
    now = Flags(
        given.checks_division if own.checks_division is None or given.overruled else own.checks_division,
        given.fastmath if own.fastmath is None else own.fastmath,
    )
    a.context = None if now == Flags() else now  # As for the kernel itself, which may recurse.
    a.reassociate, a.parallel = a.group.reassociate or now.fastmath, a.group.parallel or own.parallel


@lowers(untyped.EACH)
def _each(s: Statement, iterable: Term, *initial: Term) -> Sequence[Term]:
    frame, own = analysis().frame, decorator_options()
    outer = frame.context
    if frame.authored and own and own.parallel and isinstance(iterable, Range) and iterable.parallel:
        frame.context = flags()._replace(checks_division=False, overruled=True)
    try:
        return cast(Sequence[Term], python.lowerings[untyped.EACH](s, iterable, *initial))
    finally:
        frame.context = outer
