"""Numba infers types in sweeps over a function, and the result of an operation keeps each type that it has had.

h = np.uint32(1)
for c in data:          `h` is a uint32 in the first sweep, and an int64 once the loop's body has had its say
    h = h * 31 + c
return h * h            a uint64 and then an int64, and so a float64

Outside parallel loops, the first sweep types what follows a `for` as if no iteration had ended. So where a `for` widens
a number whose type can have such an effect, the function is analysed twice.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NoReturn

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import Scalar, Term
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.ir.builder import Diverged
from kernelyard.tasks.ir.core import Procedure, Region, Statement
from kernelyard.tasks.lowerings.numba.numbers import typed, unify
from kernelyard.tasks.lowerings.numba.operators import IN_PLACE
from kernelyard.tasks.lowerings.numba.registry import lowers
from kernelyard.tasks.model import jitted
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import ScalarType


@dataclass
class _Sweeps:
    """Those over one function, for one set of argument types."""

    body: Region
    #: Whether what follows a `for` is typed as in the first sweep, and whether that has hidden some type.
    is_first: bool = True
    lags: bool = False
    #: Whether results keep their earlier types, and whether that has changed one.
    keeps_types: bool = True
    has_widened: bool = False
    results: dict[Hashable, ScalarType] = field(default_factory=dict)
    #: What each `break` and `continue` carried, each time that it was reached.
    jumps: dict[Statement, list[Sequence[Term]]] = field(default_factory=dict)


_current: ContextVar[_Sweeps] = ContextVar("sweeps")


@lowers((Procedure, "body"))
def _body(region: Region, params: Sequence[Term]) -> None:
    """Numba refuses a function that needs an integer where a sweep has left a float. That one gets the integer."""
    a, sweeps = analysis(), _Sweeps(region)
    take_back, token = a.checkpoint(), _current.set(sweeps)
    try:
        while True:
            try:
                a.run(region, params)
            except (Diverged, CompileError) as end:  # A body that compiles ends by diverging.
                if sweeps.is_first and sweeps.lags:
                    sweeps.is_first = False
                elif isinstance(end, CompileError) and sweeps.keeps_types and sweeps.has_widened:
                    sweeps.is_first = sweeps.keeps_types = False
                    a.frame.path = (a.frame.path, "without sweeps")  # So that its loops forget their types.
                    sweeps.jumps.clear()
                else:
                    raise
            take_back()
    finally:
        _current.reset(token)


@contextmanager
def typed_afresh(body: Region) -> Iterator[None]:
    """Numba makes a function of a parallel loop's body, whose inputs have their final types from the start."""
    outer = _current.get()
    token = _current.set(inner := _Sweeps(body, is_first=False, keeps_types=outer.keeps_types))
    try:
        yield
    finally:
        outer.has_widened |= inner.has_widened
        _current.reset(token)


@lowers(flow.BREAK, flow.CONTINUE)
def _jump(s: Statement, *terms: Term) -> NoReturn:
    if analysis().in_authors_code:
        _current.get().jumps.setdefault(s, []).append(terms)
    analysis().leave(s.op, terms)


def swept_body() -> Region:
    return _current.get().body


def carried_by(jump: Statement) -> Sequence[Sequence[Term]]:
    return _current.get().jumps.get(jump, ())


def widest_so_far(s: Statement, result: Term) -> Term:
    """The result of one of the author's operations, in the type that holds those of earlier sweeps too."""
    sweeps = _current.get()
    if type(result) is not Scalar or not sweeps.keeps_types:
        return result
    place, own = (analysis().frame.path, s), unify([result.type])
    widest = sweeps.results[place] = unify([own, sweeps.results.get(place, own)])
    if widest is own or _goes_straight_to_a_declared_type(s, sweeps.body):
        return result
    sweeps.has_widened = True
    return astype(result, widest)


def _goes_straight_to_a_declared_type(s: Statement, body: Region) -> bool:
    """In `x = h ^ c`, the result is `x` itself, whose type `locals` may fix. In `x ^= c` it is a temporary.

    The target of its own assignment stands before it in the source. That of a later `y = x` does not.
    """
    if s.site is None or (s.op is untyped.APPLY and s.detail in IN_PLACE):
        return False
    targets = [user.site for user in body.walk() if user.detail is jitted.declared_as and user.args[0] is s.result]
    return any(target and (target.line, target.column) < (s.site.line, s.site.column) for target in targets)


def after_loop(body: Region, initial: Sequence[Term], results: Sequence[Term]) -> Sequence[Term]:
    """The results of one of the author's `for` loops, as this sweep sees them."""
    breaks = [terms for s in own_jumps(body) if s.op is flow.BREAK for terms in carried_by(s)[:1]]
    return as_swept(results, [initial, *breaks])


def as_swept(results: Sequence[Term], early: Sequence[Sequence[Term]]) -> Sequence[Term]:
    """`early` has what a `for` carries at each way to here, before any iteration has ended."""
    sweeps = _current.get()

    def as_first_seen(position: int, result: Term) -> Term:
        kinds = [term.type for terms in early if type(term := terms[position]) is Scalar]
        if len(kinds) < len(early) or not _may_leave_a_trace(first := unify(kinds)):
            return result
        if type(final := typed(result)) is not Scalar or final.type is first:
            return result
        sweeps.lags = True
        return astype(final, first)

    return [as_first_seen(*pair) for pair in enumerate(results)] if sweeps.is_first else results


def _may_leave_a_trace(kind: ScalarType) -> bool:
    """Whether an operation on it may give a type that the same operation on a wider type does not hold."""
    return kind.kind == "u" or kind.bits < 32


def own_jumps(body: Region) -> Iterator[Statement]:
    """The `break`s and `continue`s of the loop with this body."""
    for s in body.body:
        if s.op is flow.BREAK or s.op is flow.CONTINUE:
            yield s
        for region in () if s.op.loop else s.regions:
            yield from own_jumps(region)
