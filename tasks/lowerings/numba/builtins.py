"""The numeric builtins, `range`, and the questions that code asks about a number's type."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.constants import prange
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.in_python import intrinsic as intrinsic_function
from kernelyard.tasks.analyze.terms import Iteration, Range, Scalar, Static, Term, Tuple, scalar
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.dialects.arith import maximum, select
from kernelyard.tasks.dialects.libm import intrinsic, is_finite
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.core import ZERO, Value
from kernelyard.tasks.lowerings.numba.containers import is_typed_list
from kernelyard.tasks.lowerings.numba.flags import decorator_options, flags
from kernelyard.tasks.lowerings.numba.numbers import are_numbers, typed, unify
from kernelyard.tasks.lowerings.numba.operators import REALS, WORDS, alike, hidden, operate, power, resolved
from kernelyard.tasks.lowerings.numba.registry import lowers, rule
from kernelyard.tasks.lowerings.numpy.ufuncs import choose_item
from kernelyard.tasks.lowerings.python import dialect as python
from kernelyard.tasks.model.types import BOOLEAN, COMPLEX64, FLOAT32, FLOAT64, INT32, INT64, UINT64

_RANGES = INT32, INT64, UINT64
_NUMBER_CLASSES = bool, int, float, complex
_NUMBER_ATTRIBUTES = "real", "imag", "conjugate", "item", "view"
_ZERO = scalar(INT64, 0)


@rule(int)
def _int(x: Term, /) -> Term | None:
    if not isinstance(x, Scalar) or x.type.kind == "c":
        return None
    return x if x.type.kind in "iu" else astype(x, INT64)


@rule(float)
def _float(x: Term, /) -> Term | None:
    return x if isinstance(x, Scalar) and x.type is FLOAT32 else None


@rule(complex)
def _complex(*parts: Any) -> Term | None:
    if not parts or not are_numbers(*parts) or any(part.type is not FLOAT32 for part in parts):
        return None
    return astype(parts[0], COMPLEX64) if len(parts) == 1 else Scalar(COMPLEX64, [part.value for part in parts])


@rule(round)
def _round(number: Term, ndigits: Term | None = None) -> Term | None:
    if not isinstance(number, Scalar) or not isinstance(ndigits, Scalar | None):
        return None
    (x,), kind = resolved(alike(REALS, 1), number)
    if ndigits is None:
        return astype(Scalar(kind, (intrinsic("rint", x.value),)), INT64)
    # The number is scaled in double precision, and rounded in its own.
    digits, wide = astype(ndigits, INT64).value, astype(x, FLOAT64).value
    count = Scalar(INT64, (select(digits < 0, -digits, digits),))
    scale = power(scalar(FLOAT64, 10), count, checks_division=False).value
    scaled = select(digits < 0, wide / scale, wide * scale)
    whole = astype(Scalar(kind, (intrinsic("rint", astype(Scalar(FLOAT64, (scaled,)), kind).value),)), FLOAT64).value
    result = select(is_finite(scaled), select(digits < 0, whole * scale, whole / scale), wide)
    return astype(Scalar(FLOAT64, (result,)), kind)


@rule(divmod)
def _divmod(x: Any, y: Any, /) -> Term | None:
    if not are_numbers(x, y):
        return None
    operands, checks = resolved(alike(WORDS + REALS, 2), x, y)[0], flags().checks_division
    return Tuple([operate(each, *operands, checks_division=checks) for each in (operator.floordiv, operator.mod)])


def extreme(better: Callable[..., Any], *given: Any) -> Term | None:
    numbers: Any = given[0].items if len(given) == 1 and isinstance(given[0], Tuple) else given
    if not numbers or not are_numbers(*numbers) or (len(given) == 1 and numbers is given):
        return None

    def step(best: Scalar, other: Scalar) -> Scalar:
        x, y = (astype(each, unify((best.type, other.type))) for each in (best, other))
        if x.type.kind in "iu":  # Later passes know more of Python's `min` and `max` of integers than of a choice.
            return typed(apply(min if better is operator.lt else max, x, y))  # type: ignore[return-value]
        return choose_item(operate(better, y, x, checks_division=False), y, x)

    best: Scalar = reduce(step, numbers)
    return best


rule(min)(partial(extreme, operator.lt))
rule(max)(partial(extreme, operator.gt))


def _total(iterable: Any, total: Any, add: Any) -> Any:
    for item in iterable:
        total = add(total, item)
    return total


@intrinsic_function
def _add(total: Any, item: Any) -> Any:
    return total + item


@rule(sum)
def _sum(iterable: Term, /, start: Term = _ZERO) -> Term:
    return compiled(_total)(iterable, start, Static(_add))


@lowers(_add)
def _add_as_numba(total: Term, item: Term) -> Term:
    x, y = typed(total), typed(item)
    if isinstance(x, Scalar) and isinstance(y, Scalar):
        return operate(operator.add, x, y, checks_division=False)
    return apply(operator.add, x, y)


def _range(*bounds: Any, parallel: bool = False) -> Term | None:
    """Its items have the type that the bounds convert to best."""
    if not 1 <= len(bounds) <= 3 or not are_numbers(*bounds):
        return None
    given, kind = resolved(alike(_RANGES, len(bounds)), *bounds)
    made = apply(range, *given)
    assert isinstance(made, Range)
    return Range([astype(item, kind) for item in made.items if isinstance(item, Scalar)], parallel=parallel)


rule(range)(_range)


@rule(prange)
def _prange(*bounds: Term) -> Term | None:
    """Without a start, a parallel loop counts in `uint64`."""
    own = decorator_options()
    if own and own.parallel and len(bounds) == 1 and isinstance(stop := bounds[0], Scalar):
        count = maximum(astype(stop, INT64).value, ZERO)
        bounds = (astype(Scalar(INT64, (count,)), UINT64),)
    return _range(*bounds, parallel=analysis().parallel or own is None)


@lowers((Range, "__iter__"))
def _iterate_range(steps: Range) -> Iteration:
    plain: Iteration = python.lowerings[Range, "__iter__"](steps)
    if plain.stop is plain.start and analysis().in_authors_code:  # Its body still has a say in the types.
        plain = replace(plain, stop=hidden(plain.start))
    first = steps.items[0]
    if not isinstance(first, Scalar) or first.type not in (INT32, UINT64):
        return plain

    def item(k: Value) -> Term:
        return astype(plain.item(k), first.type)  # type: ignore[arg-type]

    return replace(plain, item=item)


@rule(isinstance)
def _isinstance(x: Term, classes: Term, /) -> Term | None:
    """Each class of numbers stands for one type: `int` is `int64`, so neither an `int32` nor a bool is one."""
    if not isinstance(x, Scalar) and not is_typed_list(x):
        return None
    if isinstance(classes, Tuple):
        return scalar(BOOLEAN, any(_is_instance(x, each) for each in classes.items))
    cls = classes.value if isinstance(classes, Static) else None
    if isinstance(x, Scalar) and cls in _NUMBER_CLASSES:
        return scalar(BOOLEAN, np.dtype(cls) == to_dtype(x.type))
    return scalar(BOOLEAN, False) if cls is list else None


def _is_instance(x: Term, cls: Term) -> bool:
    return bool(arguments.known(_isinstance(x, cls) or apply(isinstance, x, cls), "the answer"))


def _lacks(x: Term, name: Term) -> bool:
    """Whether it is a number without this attribute under Numba. NumPy's have an array's, such as `shape`."""
    text = name.value if isinstance(name, Static) else None
    return isinstance(x, Scalar) and isinstance(text, str) and text not in _NUMBER_ATTRIBUTES and text[:2] != "__"


rule(hasattr)(lambda x, name, /: scalar(BOOLEAN, False) if _lacks(x, name) else None)
rule(getattr)(lambda x, name, default, /: default if _lacks(x, name) else None)


@rule(repr)
def _repr(x: Term, /) -> Term | None:
    return apply(str, x) if isinstance(x, Scalar) else None


def _identity(test: Callable[..., Any], x: Term, y: Term, /) -> Term | None:
    """Two numbers are the same object if they have one type and are equal."""
    if not isinstance(x, Scalar) or not isinstance(y, Scalar):
        return None
    return operate(test, x, y, checks_division=False) if x.type is y.type else scalar(BOOLEAN, test is operator.ne)


rule(operator.is_)(partial(_identity, operator.eq))
rule(operator.is_not)(partial(_identity, operator.ne))
