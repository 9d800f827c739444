"""A loop's `else` sees only the types that reach it, and so does the way round it.

for i in range(n):
    if found(i):
        x = 0.5
        break
else:
    return x * x        `x` is still an int here

The parser gives such a loop a flag that only a `break` clears, and puts the `else` in a branch on that.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.terms import Maybe, Scalar, Static, Term, join, type_of
from kernelyard.tasks.analyze.terms.unions import known_to_be
from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.ir.core import TRUE, Constant, Statement, Value
from kernelyard.tasks.lowerings.numba.numbers import typed
from kernelyard.tasks.lowerings.numba.sweeps import as_swept, carried_by, own_jumps, swept_body

#: What a loop carries at one of the ways out of it.
_Row = Sequence[Term]


def loop_flagged_by(value: Value) -> Statement | None:
    """The loop of which it is the flag: True at first, and left alone by each jump but a `break` that clears it."""
    if value.source is None or not value.source.op.loop:
        return None
    # Its source is the loop as it was before dead variables were removed.
    if (loop := next((s for s in swept_body().walk() if value in s.results), None)) is None:
        return None
    position = loop.results.index(value)
    is_flag = _is(loop.rest[position], True) and all(
        s.args[position] is loop.carried[position] or (s.op is flow.BREAK and _is(s.args[position], False))
        for s in own_jumps(loop.regions[0])
    )
    return loop if is_flag else None


def _is(value: Value, truth: bool) -> bool:
    return isinstance(value, Constant) and value.value is truth


def branch_on_flag(s: Statement, condition: Scalar, loop: Statement) -> Sequence[Term]:
    a = analysis()
    terms = a.frame.terms
    whole = {result: terms[result] for result in loop.results}
    going_on: list[dict[Value, Term]] = []

    def side(number: int, rows: Sequence[_Row]) -> Sequence[Term]:
        narrowed: Sequence[Term] = [_narrowed(term, [row[k] for row in rows]) for k, term in enumerate(whole.values())]
        if rows is ended and loop.op is untyped.EACH:  # The first sweep reaches the `else` only from before the loop.
            narrowed = as_swept(narrowed, ended[:1])
        terms.update(known := dict(zip(whole, narrowed, strict=True)))
        yielded = a.run(s.regions[number])
        going_on.append(known)
        return yielded

    ended, broken = _ways_out(loop, loop.results.index(s.args[0]))
    results = a.branches(condition.value if broken else TRUE, partial(side, 0, ended), partial(side, 1, broken))
    terms.update(going_on[0] if len(going_on) == 1 else whole)
    return results


def _ways_out(loop: Statement, flag: int) -> tuple[list[_Row], list[_Row]]:
    """Those that lead to the `else`, and the others. A `for` may end wherever an iteration could start.

    The first that leads to the `else` of a `for` is the way in.
    """
    ended: list[_Row] = []
    broken: list[_Row] = []
    if loop.op is untyped.EACH:
        terms = analysis().frame.terms
        ended.append([typed(lift(x.value) if isinstance(x, Constant) else terms[x]) for x in loop.rest])
    for s in own_jumps(loop.regions[0]):
        if s.op is flow.BREAK or loop.op is untyped.EACH:
            (broken if _is(s.args[flag], False) else ended).extend(carried_by(s))
    return ended, broken


def _narrowed(term: Term, sources: Sequence[Term]) -> Term:
    if type(term) is Maybe:
        present = [each.term if type(each) is Maybe else each for each in sources if type(each) is not Static]
        return replace(term, term=_narrowed(term.term, present))
    return known_to_be(term, reduce(join, map(type_of, sources))) if sources else term
