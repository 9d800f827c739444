"""The options that hold for a statement: those of its function's decorator, or else those of its caller."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple, cast

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.ir.core import Region, Statement
from kernelyard.tasks.ir.units import Unit
from kernelyard.tasks.model.jitted import ENTER, LEAVE, JitOptions


class Flags(NamedTuple):
    checks_division: bool = True
    fastmath: bool = False
    #: Whether the function's own `error_model` is set aside, as it is in the body of a parallel loop.
    overruled: bool = False
    #: In an `objmode` block, one more than the calls of plain functions that have led from it to here. Otherwise zero.
    python_depth: int = 0
    #: Whether this is the typing function of an `@overload`, or one that it calls.
    typing: bool = False
    #: Whether this is an implementation that was chosen without regard to the values of constant arguments.
    unliteral: bool = False


#: Only a warning's `stacklevel` can tell the depth, and a function that recurses is compiled once for each.
_MAX_PYTHON_DEPTH = 3


def decorator_options() -> JitOptions | None:
    """Those of the function whose statement is being analysed. None if it has no decorator."""
    a = analysis()
    return a.units[a.site.function].options if a.site and a.site.function in a.units else None


def flags() -> Flags:
    return cast(Flags | None, analysis().context) or Flags()


def has_numbas_meaning() -> bool:
    """Whether Numba would compile the statement. Library code, and what Numba leaves to Python, keep Python's."""
    return analysis().in_authors_code and not flags().python_depth and not flags().typing


def under(own: JitOptions, given: Flags) -> Flags:
    """Those of a function with these options, whose caller has the given ones."""
    return Flags(
        given.checks_division if own.checks_division is None or given.overruled else own.checks_division,
        given.fastmath if own.fastmath is None else own.fastmath,
    )


@lru_cache(maxsize=1024)
def _in_object_mode(unit: Unit) -> frozenset[Statement]:
    """The statements of its `objmode` blocks. See `parse/object_mode.py`."""
    found: set[Statement] = set()
    tops = [procedure.region for procedure in unit.entry.reachable()]
    for region in (*tops, *(inner for top in tops for s in top.walk() for inner in s.regions)):
        depth = 0
        for s in region.body:
            depth += (s.detail == ENTER) - (s.detail == LEAVE) if s.op is untyped.APPLY else 0
            if depth:
                found.update(Region((), [s]).walk())
    return frozenset(found)


def set_flags() -> None:
    """For the author's statement that comes next."""
    a, own = analysis(), decorator_options() or JitOptions()
    given = cast(Flags | None, a.frame.context) or Flags()
    now, is_plain = under(own, given), decorator_options() is None
    if given.typing:
        now = given
    elif a.site and a.site.function in a.units and a.frame.statement in _in_object_mode(a.units[a.site.function]):
        now = Flags(python_depth=1)
    elif is_plain and given.python_depth:
        now = Flags(python_depth=min(given.python_depth + 1, _MAX_PYTHON_DEPTH))
    elif is_plain and given.unliteral:
        now = now._replace(unliteral=True)
    a.context = None if now == Flags() else now  # As for the kernel itself, which may recurse.
    a.reassociate, a.parallel = a.group.reassociate or now.fastmath, a.group.parallel or own.parallel
