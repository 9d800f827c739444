"""What `adoption.discover` finds, apart from it so that the process which receives it need not import the compiler."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Found:
    #: As a config names it.
    function: str
    #: Whether it was written for Numba.
    jitted: bool
    #: Those of the workloads' calls.
    signatures: tuple[str, ...] = ()
    #: Whether its decorator has signatures.
    declared: bool = False
    #: For a plain function that is made a ufunc only when it is needed: the layout, or True.
    ufunc: str | bool = False
    parallel: bool = False
    #: Why some or all of its calls cannot be compiled.
    problem: str = ""


@dataclass(frozen=True)
class Discovery:
    functions: tuple[Found, ...]
    notes: tuple[str, ...]
    #: The modules that could not be imported.
    broken: tuple[str, ...] = ()
