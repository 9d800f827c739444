"""Going on past refused code, to find a kernel's other errors.

Analysis backtracks, so an error counts only once it has ended a whole attempt. The next attempt skips that code. Its
results are poison, and whatever uses poison is skipped too.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from kernelyard.tasks.analyze.control import CarriedConflict
from kernelyard.tasks.analyze.terms import POISON, Iteration, List, ListLiteral, Term, holds
from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.ir.core import ZERO, Statement, Value
from kernelyard.tasks.model.types import BOOLEAN, INT64

if TYPE_CHECKING:
    from kernelyard.tasks.analyze.analysis import Analysis


def skip(s: Statement, args: Sequence[Term], analysis: Analysis) -> Sequence[Term] | None:
    """The results of a statement that cannot be analysed as usual, or None if it can. Its regions still are."""
    is_jump = s.op.terminator or s.op.loop  # Poison flows through a jump, like any other term.
    used = args[: s.op.fixed] if is_jump else args
    refused = s.site is not None and s.site.place in analysis.refused
    if not refused and not any(holds(arg, lambda term: term is POISON) for arg in used):
        return None
    run = analysis.run
    if s.op is flow.IF:
        return analysis.branches(Value(BOOLEAN), lambda: run(s.regions[0]), lambda: run(s.regions[1]))
    if s.op is untyped.EACH:
        unknown = Iteration(ZERO, Value(INT64), lambda k: POISON)
        try:
            return analysis.loop(unknown, args[1:], partial(run, s.regions[0]))
        except CarriedConflict:  # The real loop might have been peeled.
            return analysis.loop(unknown, [POISON] * len(s.results), partial(run, s.regions[0]))
    if s.op is untyped.RAISE or s.op is flow.RETURN:
        analysis.leave(flow.RETURN, (POISON,))
    if is_jump:
        return None
    _poison_lists(args, analysis.frame.terms)
    return [POISON] * len(s.results)


def _poison_lists(args: Sequence[Term], terms: dict[Value, Term]) -> None:
    """The skipped statement might have changed the lists that it was given."""
    for value, term in terms.items():
        if isinstance(term, ListLiteral | List) and any(holds(arg, partial(operator.is_, term)) for arg in args):
            terms[value] = POISON
