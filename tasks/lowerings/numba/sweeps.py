"""Numba infers types in sweeps over a function, and the result of an operation keeps each type that it has had.

h = np.uint32(1)
for c in data:          `h` is a uint32 in the first sweep, and an int64 once the loop's body has had its say
    h = h * 31 + c
return h * h            a uint64 and then an int64, and so a float64

The first sweep types what follows a `for` as if no iteration had ended. So where a `for` widens a number whose type can
have such an effect, the function is analysed twice.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NoReturn

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import Scalar, Term
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.builder import Diverged
from kernelyard.tasks.ir.core import Procedure, Region, Statement
from kernelyard.tasks.lowerings.numba.numbers import typed, unify
from kernelyard.tasks.lowerings.numba.registry import lowers
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import ScalarType


@dataclass
class _Sweeps:
    """Those over one function, for one set of argument types."""

    is_first: bool = True
    #: Whether some loop's result has been given less than its final type.
    lags: bool = False
    results: dict[Hashable, ScalarType] = field(default_factory=dict)
    #: What each `break` carried when it was first reached.
    breaks: dict[Statement, Sequence[Term]] = field(default_factory=dict)


_current: ContextVar[_Sweeps] = ContextVar("sweeps")


@lowers((Procedure, "body"))
def _body(region: Region, params: Sequence[Term]) -> None:
    a, sweeps = analysis(), _Sweeps()
    mark, site, returns, token = a.mark(), a.site, len(a.returns), _current.set(sweeps)
    try:
        a.run(region, params)
    except (Diverged, CompileError):  # A body ends by diverging.
        if not sweeps.lags:
            raise
        a.undo(mark)
        a.site, sweeps.is_first = site, False
        del a.returns[returns:]
        a.run(region, params)
    finally:
        _current.reset(token)


@lowers(flow.BREAK)
def _break(s: Statement, *terms: Term) -> NoReturn:
    if analysis().in_authors_code:
        _current.get().breaks.setdefault(s, terms)
    analysis().leave(s.op, terms)


def widest_so_far(s: Statement, result: Term) -> Term:
    """The result of one of the author's operations, in the type that holds those of earlier sweeps too."""
    if type(result) is not Scalar:
        return result
    seen, place, own = _current.get().results, (analysis().frame.path, s), unify([result.type])
    widest = seen[place] = unify([own, seen.get(place, own)])
    return result if widest is own else astype(result, widest)


def after_loop(body: Region, initial: Sequence[Term], results: Sequence[Term]) -> Sequence[Term]:
    """The results of one of the author's `for` loops, as this sweep sees them."""
    sweeps = _current.get()
    breaks = [sweeps.breaks[s] for s in _own_breaks(body) if s in sweeps.breaks]

    def as_first_seen(position: int, result: Term) -> Term:
        early = [initial[position], *(terms[position] for terms in breaks)]
        kinds = [term.type for term in early if type(term) is Scalar]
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


def _own_breaks(body: Region) -> Iterator[Statement]:
    for s in body.body:
        if s.op is flow.BREAK:
            yield s
        for region in () if s.op.loop else s.regions:
            yield from _own_breaks(region)
