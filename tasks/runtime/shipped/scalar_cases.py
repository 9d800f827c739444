"""Whether one operation gives the same value for a NumPy scalar as for the type that a signature declares.

Python and NumPy are asked for the types, with ones as operands. Integers also have an interval, which says whether one
of the two computations may overflow where the other does not.
"""

from __future__ import annotations

import enum
import functools
import itertools
import math
import operator
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

Interval = tuple[Any, Any]
ANY: Interval = -math.inf, math.inf


class State(enum.Enum):
    """How the kernel's value relates to Python's."""

    EQUAL = enum.auto()
    #: Equal, but Python's is an array without axes.
    BOXED = enum.auto()
    #: The kernel's is an int that may have more than 64 bits, where Python's has wrapped around.
    WRAPPED = enum.auto()
    #: The kernel's was rounded to the declared type.
    ROUNDED = enum.auto()


class Case(NamedTuple):
    """One of the things that a value may be: its class in the kernel, and its class in Python."""

    declared: Any
    actual: Any
    #: If it is an array, its classes are those of its elements.
    ndim: int = 0
    state: State = State.EQUAL

    def of(self, side: int) -> Any:
        """Its class in the kernel for side 0, and in Python for side 1."""
        return self.actual if side else self.declared

    @property
    def differs(self) -> bool:
        return self.declared is not self.actual or self.state is not State.EQUAL


#: A number or an array, with an interval that holds the number, or the array's size and lengths.
Known = tuple[Case, Interval]
#: What is neither, and a string that Python would word otherwise.
OTHER, REWORDED = Case(object, object), Case(str, object)


class TellsError(Exception):
    """The kernel could tell."""


_COMPARISONS = frozenset(("lt", "le", "gt", "ge", "eq", "ne"))
#: Their results are the same modulo a power of two, whatever the width that they are computed in.
_MODULAR = frozenset(("add", "sub", "mul", "neg", "and_", "or_", "xor", "invert"))
_NEVER_ROUND = frozenset(("neg", "pos", "abs"))
#: No other integer rounds to one of these doubles.
BELOW_ROUNDING: Interval = 1 - 2**53, 2**53 - 1


def kind(cls: type) -> str:
    letter = np.dtype(cls).kind
    return "i" if letter == "u" else letter


def limits(cls: type) -> Interval:
    if kind(cls) != "i":
        return (0, 1) if kind(cls) == "b" else ANY
    return (-(2**63), 2**64 - 1) if cls is int else (int(np.iinfo(cls).min), int(np.iinfo(cls).max))


def within(inner: Interval, outer: Interval) -> bool:
    return bool(outer[0] <= inner[0] and inner[1] <= outer[1])


def holds(cls: type, source: type, interval: Interval) -> bool:
    """Whether a class has the exact value of every number of another in an interval."""
    if kind(source) in "bi":
        if kind(cls) in "bi":
            return within(interval, limits(cls))
        most = 2 ** (np.finfo(cls).nmant + 1)
        return within(interval, (-most, most))
    if np.can_cast(source, cls):
        return True
    with np.errstate(all="ignore"):
        return kind(cls) in "fc" and interval[0] == interval[1] and complex(cls(interval[0])) == interval[0]


def _sample(case: Case, side: int) -> Any:
    if case.ndim or (side and case.state is State.BOXED):
        return np.ones(1 if case.ndim else (), case.of(side))
    return case.of(side)(1)


@functools.cache
def answers(function: Callable[..., Any], cases: tuple[Case, ...]) -> Case | None:
    """The class of a result in both, which is `object` where Python would raise. None if the kernel would."""
    found: list[Any] = []
    for side in range(2):
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                result = function(*(_sample(case, side) for case in cases))
        except (TypeError, ValueError):
            if not side:
                return None
            result = object()
        cls = result.dtype.type if isinstance(result, np.ndarray) else type(result)
        found.append(cls if issubclass(cls, int | float | complex | np.generic) else object)
    return Case(found[0], found[1], max(case.ndim for case in cases))


def promotion(cases: Sequence[Case], side: int) -> type:
    """What NumPy converts operands to."""
    return np.result_type(*(_sample(case, side) for case in cases)).type


def bounds_of(name: str, x: Interval, y: Interval = (0, 0)) -> Interval:
    """An interval that holds the result of an operation on integers of any size."""
    most, other = max(map(abs, x)), max(map(abs, y))
    natural = x[0] >= 0 and y[0] >= 0
    if name in ("add", "sub", "mul", "neg", "pos", "invert"):
        pairs = itertools.product(x, y) if name in ("add", "sub", "mul") else zip(x)
        ends = [getattr(operator, name)(*pair) for pair in pairs]
        return min(ends), max(ends)
    if name == "floordiv" and y[0] > 0:
        ends = [a // b for a in x for b in y]
        return min(ends), max(ends)
    if name in ("floordiv", "abs"):
        return 0 if natural or name == "abs" else -most, most
    if name in ("minimum", "maximum"):
        choose = min if name == "minimum" else max
        return choose(x[0], y[0]), choose(x[1], y[1])
    if name == "mod":
        return min(y[0] + 1, 0), max(y[1] - 1, 0)
    if name == "rshift":
        return min(x[0], 0), max(x[1], 0)
    if name == "and_" and (x[0] >= 0 or y[0] >= 0):
        return 0, min(high for low, high in (x, y) if low >= 0)
    if name in ("and_", "or_", "xor"):
        ones = 2 ** max(most, other).bit_length() - 1
        return 0 if natural else ~ones, ones
    if name in ("lshift", "pow"):
        exponent = max(min(y[1], 130), 0)  # That is enough to overflow.
        most = most << exponent if name == "lshift" else max(most**exponent, 1)
        return 0 if x[0] >= 0 else -most, most
    return -(2**130), 2**130


def _zero_keeps_sign(name: str, operands: Sequence[Known]) -> bool:
    """Whether an operation on floats that hold integers never gives the negative zero, which integers lack."""
    intervals = [interval for _, interval in operands]
    if name in ("add", "sub", "pos", "abs") or (name != "neg" and all(low >= 0 for low, _ in intervals)):
        return True
    return name in ("neg", "mul") and all(low > 0 or high < 0 for low, high in intervals)


def _compares_exactly(operands: Sequence[Known], side: int) -> bool:
    cases = [case for case, _ in operands]
    if all(kind(case.of(side)) in "bi" for case in cases) or not any(issubclass(c.of(side), np.generic) for c in cases):
        return True
    common = promotion(cases, side)
    for case, interval in operands:
        left_to_caller = kind(case.actual) == "i" and common is np.float64  # See `rounds_an_int`.
        if not left_to_caller and not holds(common, case.actual, limits(case.actual) if case.ndim else interval):
            return False
    return True


def _converts_to_double(name: str, cases: Sequence[Case], side: int) -> bool:
    """NumPy rounds ints before it divides them, or compares them with floats. Python does not."""
    classes = [case.of(side) for case in cases]
    if name == "truediv":
        return not all(cls in (int, bool) for cls in classes)
    return any(issubclass(cls, np.generic) for cls in classes) and any(kind(cls) in "fc" for cls in classes)


def rounds_an_int(name: str, operands: Sequence[Known]) -> bool:
    """Whether only one of the two may round an int beyond 2**53. `apply` and `compare` leave that to their caller."""
    cases = [case for case, _ in operands]
    if name not in _COMPARISONS and name != "truediv":
        return False
    if _converts_to_double(name, cases, 0) == _converts_to_double(name, cases, 1):
        return False
    large = [case for case, interval in operands if case.ndim or not within(interval, BELOW_ROUNDING)]
    # In a comparison, it takes a second number as large for the rounding to show.
    shows = name == "truediv" or len(large) == len(cases)
    return shows and any(kind(case.actual) == "i" and not case.ndim for case in large)


def compare(operands: Sequence[Known]) -> None:
    """Raise unless these numbers or arrays compare alike in both."""
    cases = [case for case, _ in operands]
    if any(case.state in (State.WRAPPED, State.ROUNDED) or case.actual is object for case in cases):
        raise TellsError
    # NumPy makes an int64 of an int that meets one of its bools.
    wide = any(case.actual is int and not within(interval, limits(np.int64)) for case, interval in operands)
    if wide and any(case.actual is np.bool and case.differs for case in cases):
        raise TellsError
    if _compares_exactly(operands, 0) and _compares_exactly(operands, 1):
        return
    numpys = all(any(issubclass(case.of(side), np.generic) for case in cases) for side in range(2))
    if not numpys or promotion(cases, 0) is not promotion(cases, 1):
        raise TellsError


class Operation(NamedTuple):
    #: An operator or a ufunc.
    function: Callable[..., Any]
    #: The name in `operator` of what it does to integers, if there is one.
    name: str
    in_place: bool
    #: Whether the kernel may go on with an int of more than 64 bits as its result, and not raise.
    wide: bool


def apply(operation: Operation, operands: Sequence[Known], raised: set[type[Exception]]) -> Known | None:
    """The result, or None if the kernel has none. `raised` gets what the kernel may raise where Python would not."""
    name, cases = operation.name, tuple(case for case, _ in operands)
    differs = any(case.differs for case in cases)
    if any(case.actual is object for case in cases):
        if differs:
            raise TellsError
        return OTHER, ANY
    if (result := answers(operation.function, cases)) is None:
        return None
    if differs:
        _check_operands(operation, cases, result)
        if name in _COMPARISONS:
            compare(operands)
    if result.declared is object:
        return OTHER, ANY
    if result.ndim:
        if differs:
            raised.add(OverflowError)
        dtype = cases[0].declared if operation.in_place and cases[0].ndim else result.declared
        return Case(dtype, dtype, result.ndim), (0, 2**48)
    if differs and name in ("truediv", "floordiv", "mod", "pow", "lshift", "rshift"):
        raised.update((ArithmeticError, ValueError) if name in ("pow", "lshift", "rshift") else (ZeroDivisionError,))
    integers = all(kind(case.actual) in "bi" for case in cases)
    if kind(result.actual) == "i" and integers:
        return _integer(operation, operands, result, raised)
    if differs and np.dtype(result.declared) != np.dtype(result.actual):
        exact = name in _NEVER_ROUND and kind(result.declared) == kind(result.actual) == "f"
        if not exact:
            raise TellsError
    return result, limits(result.actual)


def _check_operands(operation: Operation, cases: tuple[Case, ...], result: Case) -> None:
    states = {case.state for case in cases}
    if result.actual is object or State.ROUNDED in states or (operation.in_place and cases[0].state is State.BOXED):
        raise TellsError
    if State.WRAPPED in states and (operation.name not in _MODULAR or result[:3] != (int, np.int64, 0)):
        raise TellsError
    if operation.name == "pow" and cases[0].ndim and cases[0].actual is np.bool:
        raise TellsError  # Only Python's 2 makes it `np.square`, which has another dtype.
    if result.ndim and result.declared is not result.actual:
        target = cases[0].actual if operation.in_place and cases[0].ndim else object
        integers = kind(target) == kind(result.declared) == kind(result.actual) == "i"
        if not (integers and operation.name in _MODULAR and np.can_cast(result.actual, target, "same_kind")):
            raise TellsError


def _integer(operation: Operation, operands: Sequence[Known], result: Case, raised: set[type[Exception]]) -> Known:
    name, intervals = operation.name, [interval for _, interval in operands]
    bounds, room = bounds_of(name, *intervals), limits(result.actual)
    fits = within(bounds, room)
    if not any(case.differs for case, _ in operands):
        if result.actual is int:
            most = (-(2**130), 2**130) if operation.wide else (-(2**63), 2**63 - 1)
            return result, (min(max(bounds[0], most[0]), most[1]), max(min(bounds[1], most[1]), most[0]))
        return result, bounds if fits else room
    raised.add(OverflowError)
    wrapped = any(case.state is State.WRAPPED for case, _ in operands)
    # NumPy refuses a Python int that does not fit the other operand's type, and a negative power of an integer.
    for case, interval in operands:
        if (
            case.actual is int
            and not within(interval, room)
            and (result.declared, case.declared) != (result.actual, int)
        ):
            raise TellsError
    if name == "pow" and intervals[1][0] < 0 and result.declared is not result.actual:
        raise TellsError
    if result.declared is result.actual:
        return result, bounds if fits else room
    if (result.declared, result.actual) == (int, np.int64):
        state = State.WRAPPED if operation.wide and (wrapped or not fits) else State.EQUAL
        return result._replace(state=state), bounds if fits and not wrapped else room
    if not fits or not all(holds(result.declared, int, interval) for interval in (bounds, *intervals)):
        raise TellsError
    if kind(result.declared) != "i" and (kind(result.declared) != "f" or not _zero_keeps_sign(name, operands)):
        raise TellsError
    if kind(result.declared) == "f" and name in ("floordiv", "mod") and within((0, 0), intervals[1]):
        raise TellsError  # NumPy's integers give zero, and its floats NaN or infinity.
    return result, bounds
