"""Writing a lowering as ordinary kernel code, which is then compiled in place of the call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from kernelyard.tasks.analyze import library
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import Static, Term

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: Callable[..., Any]) -> Callable[..., Term]:
    """A lowering that compiles `function` in place, with the constants among its arguments known."""

    def lowering(*args: Term, **keywords: Term) -> Term:
        return analysis().call(Static(library.callee(function)), args, keywords)

    lowering.__wrapped__ = function  # type: ignore[attr-defined]
    return lowering


def intrinsic(function: F) -> F:
    """Mark a function whose calls are compiled by its lowering, and not from its body."""
    function.__kernelyard_intrinsic__ = True  # type: ignore[attr-defined]
    return function


@intrinsic
def unsupported(what: str) -> NoReturn:
    """Refuse the kernel, if analysis gets here."""
    raise NotImplementedError(what)


def out_of_line(function: F) -> F:
    """Mark such a function as large and seldom run, so that its callers share one copy."""
    library.OUT_OF_LINE.add(function)
    return function


def trusted(function: F) -> F:
    """Mark such a function as keeping its own indices in range, so that they are not checked in any group."""
    library.TRUSTED.add(function)
    return function
