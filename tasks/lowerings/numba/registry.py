"""The dialect that this package's modules add to, and its table of rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from kernelyard.tasks.ir.operations import Dialect

F = TypeVar("F", bound=Callable[..., Any])

dialect = Dialect("numba")
lowers = dialect.lowers

#: By function, or by `(term class, "name")` for a method. Each is tried in turn.
RULES: dict[object, list[Callable[..., Any]]] = {}


def rule(*subjects: object) -> Callable[[F], F]:
    """Like `lowers`, for the author's own calls alone.

    A rule passes a call on if it gives None, or if its parameters do not take the arguments.
    """

    def register(function: F) -> F:
        for subject in subjects:
            RULES.setdefault(subject, []).append(function)
        return function

    return register
