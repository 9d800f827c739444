"""What a call did, and whether two calls did the same."""

from __future__ import annotations

import random
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np

from kernelyard.tasks.resolve.callables import parameters
from kernelyard.tasks.tools.trials.coercion import bind
from kernelyard.tasks.tools.trials.objects import contents

#: Relative to an array's largest value. Sums in another order stay well within these.
_SINGLE_TOLERANCE, _DOUBLE_TOLERANCE = 1e-4, 1e-9


@dataclass(frozen=True)
class Outcome:
    result: Any
    error: Exception | None
    #: By name, as the call left them.
    arguments: dict[str, Any]
    #: Whether NumPy cast NaN or a float out of range to an integer, whose value is then the CPU's choice.
    undefined: bool


def attempt(function: Callable[..., Any], original: FunctionType, values: tuple[Any, ...]) -> Outcome:
    """Call the original, or the kernel that was built from it."""
    args, keywords = bind(original, values)
    result, error = None, None
    random.seed(0)
    np.random.seed(0)
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = function(*args, **keywords)
        except Exception as raised:
            error = raised
    names = (parameter.name for parameter in parameters(original))
    undefined = any("invalid value encountered in cast" in str(warning.message) for warning in caught or ())
    return Outcome(result, error, dict(zip(names, values, strict=False)), undefined)


def difference(expected: Outcome, got: Outcome, *, scalar_types: bool = True) -> str | None:
    """The first way in which a kernel's outcome is not its original's."""
    if (expected.error is None) != (got.error is None) or not _same_error(expected.error, got.error):
        return f"the original {_describe_outcome(expected)}, and the kernel {_describe_outcome(got)}"
    everything = (expected.result, got.result, *expected.arguments.values())
    tolerance = _SINGLE_TOLERANCE if _has_singles(everything) else _DOUBLE_TOLERANCE
    pairs = [("the result", expected.result, got.result)]
    pairs += ((f"afterwards, {name}", value, got.arguments[name]) for name, value in expected.arguments.items())
    return next(filter(None, (_compare(*pair, tolerance, scalar_types) for pair in pairs)), None)


def _same_error(expected: Exception | None, got: Exception | None) -> bool:
    """A package that cannot import a class of the user's own raises its nearest built-in ancestor."""
    public = (kind for kind in type(expected).__mro__ if kind.__module__ in ("builtins", "numpy.linalg"))
    return type(got) is type(expected) or type(got).__name__ == type(expected).__name__ or type(got) is next(public)


def _describe_outcome(outcome: Outcome) -> str:
    if outcome.error is None:
        return f"returns {brief(outcome.result)}"
    return f"raises {type(outcome.error).__name__}({str(outcome.error)!r})"


def brief(value: Any) -> str:
    """On one line, with every digit, but without the middle of a large array."""
    with np.printoptions(floatmode="unique", threshold=100):
        return " ".join(repr(value).split())


def _has_singles(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return any(map(_has_singles, value))
    if (parts := contents(value)) is not None:
        return any(map(_has_singles, parts.values()))
    if not isinstance(value, np.ndarray | np.generic):
        return False
    array: Any = np.asarray(value)
    return array.dtype.char in "fF" or any(_has_singles(array[name]) for name in array.dtype.names or ())


def _scalar_type(value: Any) -> object:
    """A subclass of Python's numbers, such as an enum, counts as its base. NumPy has two classes for some dtypes."""
    if isinstance(value, np.generic):
        return value.dtype.name
    return next(cls for cls in (bool, int, float, complex) if isinstance(value, cls))


def _compare(what: str, expected: Any, got: Any, tolerance: float, scalar_types: bool) -> str | None:
    def mismatch() -> str:
        return f"{what} is {brief(expected)} in the original, and {brief(got)} in the kernel"

    if (parts := contents(expected)) is not None:
        others = contents(got) if type(got) is type(expected) else None
        if others is None:
            return mismatch()
        found = (_compare(what + name, part, others.get(name), tolerance, scalar_types) for name, part in parts.items())
        return next(filter(None, found), None)
    if isinstance(expected, tuple | list):
        if not isinstance(got, tuple if isinstance(expected, tuple) else list) or len(got) != len(expected):
            return mismatch()
        pairs = enumerate(zip(expected, got, strict=True))
        return next(filter(None, (_compare(f"{what}[{k}]", *pair, tolerance, scalar_types) for k, pair in pairs)), None)
    if not isinstance(expected, np.ndarray | np.generic | int | float | complex):
        return None if type(got) is type(expected) and got == expected else mismatch()
    if not isinstance(got, np.ndarray | np.generic | int | float | complex):
        return mismatch()
    if isinstance(expected, np.ndarray) or isinstance(got, np.ndarray):
        kinds = [f"{x.dtype.name}{list(x.shape)}" if isinstance(x, np.ndarray) else "a scalar" for x in (expected, got)]
        if kinds[0] != kinds[1]:
            return f"{what} is {kinds[0]} in the original, and {kinds[1]} in the kernel"
    elif scalar_types and _scalar_type(got) != _scalar_type(expected):
        return mismatch()
    left, right = np.asarray(expected), np.asarray(got)
    if left.dtype.names or right.dtype.names:
        if left.dtype.names != right.dtype.names:
            return mismatch()
        names = left.dtype.names or ()
        fields = (_compare(f"{what}[{name!r}]", left[name], right[name], tolerance, scalar_types) for name in names)
        return next(filter(None, fields), None)
    wrong = np.argwhere(~_close(left, right, tolerance))
    if not len(wrong):
        return None
    if not left.ndim:
        return mismatch()
    index = tuple(map(int, wrong[0]))
    return f"{what}{list(index)} is {left[index]} in the original, and {right[index]} in the kernel"


def _close(expected: np.ndarray[Any, Any], got: np.ndarray[Any, Any], tolerance: float) -> np.ndarray[Any, Any]:
    if expected.dtype.kind not in "fc":
        return np.asarray(expected == got)
    with np.errstate(all="ignore"):
        scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        return np.asarray(np.isclose(got, expected, rtol=tolerance, atol=tolerance * scale / 100, equal_nan=True))
