"""Operators and ufuncs, on numbers and on arrays.

Numba takes an array's dtype from the ufunc's loops, and its elements from the whole expression, which it computes as it
would for numbers. So `(a + b) // 2` of two `uint8` arrays is a `uint8` array, and yet the sum does not wrap around.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.analysis import analysis, apply, refuse_operands
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import Array, Scalar, Static, Term, Tuple, python_int, scalar
from kernelyard.tasks.analyze.terms.casting import astype, from_dtype
from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.core import FALSE, ONE, TRUE, ZERO, Constant, Statement, Value
from kernelyard.tasks.lowerings.numba.flags import flags
from kernelyard.tasks.lowerings.numba.numbers import are_numbers, typed
from kernelyard.tasks.lowerings.numba.operators import IN_PLACE, OPERATORS, operate, power, signed_quotient
from kernelyard.tasks.lowerings.numba.registry import rule
from kernelyard.tasks.lowerings.numpy import arrays, orders, ufunc_loops, ufuncs
from kernelyard.tasks.lowerings.numpy.arrays import Indices, element, shape_of, type_of_items
from kernelyard.tasks.model.types import BOOLEAN, INT8, ScalarType

_Items = Callable[[Indices], Scalar]

_UFUNCS = [ufunc for ufunc in ufuncs.UFUNCS if ufunc.nout == 1]
#: NumPy's letters for the dtypes of the loops that Numba passes over.
_SKIPPED = frozenset("egGmMO")
#: Numba reads the bits of these integers as those of the other sign.
_WRONG_SIGN = (np.fmod, "i"), (np.sign, "u")
_KINDS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


@cache
def _find_loop(ufunc: np.ufunc, kinds: tuple[ScalarType, ...]) -> tuple[ScalarType, ...] | None:
    """The first that takes the operands safely. Beside a float of any width, an integer of any width counts as safe."""
    mixed = any(kind.kind in "iu" for kind in kinds) and any(kind.kind in "fc" for kind in kinds)

    def takes(kind: ScalarType, letter: str) -> bool:
        return (mixed and kind.kind in "iu" and letter in "fdFD") or np.can_cast(to_dtype(kind), letter)

    for letters in (loop.replace("->", "") for loop in ufunc.types if _SKIPPED.isdisjoint(loop)):
        if all(map(takes, kinds, letters)):
            return tuple(from_dtype(np.dtype(letter)) for letter in letters)
    return None


def loop_for(ufunc: np.ufunc, operands: Sequence[Scalar | Array]) -> tuple[ScalarType, ...]:
    return _find_loop(ufunc, tuple(map(type_of_items, operands))) or refuse_operands(*operands)


def _by_loop(ufunc: np.ufunc, *operands: Scalar) -> Scalar:
    loop = loop_for(ufunc, operands)
    given = [*map(astype, operands, loop)]
    if ufunc is np.power and loop[0].kind in "iu":
        return power(*given, checks_division=False)
    if (ufunc, loop[0].kind) in _WRONG_SIGN:
        other = from_dtype(np.dtype(f"{'u' if loop[0].kind == 'i' else 'i'}{loop[0].itemsize}"))
        return astype(ufunc_loops.compute(ufunc, other, *(astype(x, other) for x in given)), loop[-1])
    if ufunc is np.floor_divide and loop[0].kind == "f":  # Unlike the operator, which gives 9 for `1 // 0.1`.
        return _by_loop(np.floor, _by_loop(np.true_divide, *given))
    if ufunc is np.floor_divide and loop[0].kind == "i":
        return signed_quotient(*given)
    if ufunc is np.remainder and loop[0].kind == "f":  # A zero is always positive.
        return _by_loop(np.add, ufunc_loops.compute(ufunc, loop[-1], *given), scalar(loop[-1], 0))
    if ufunc is np.sign and loop[0].kind == "f":  # A zero keeps its sign.
        return _by_loop(np.copysign, ufunc_loops.compute(ufunc, loop[-1], *given), *given)
    return ufunc_loops.compute(ufunc, loop[-1], *given)


def _on_numbers(function: Any, operands: Sequence[Scalar]) -> Scalar:
    return (
        operate(function, *operands, checks_division=False) if function in OPERATORS else _by_loop(function, *operands)
    )


def _is_elementwise(function: Any, operands: Sequence[Term]) -> bool:
    if not all(type(x) is Scalar or type(x) is Array for x in operands):
        return False
    return function in OPERATORS or (function in _UFUNCS and len(operands) == function.nin)


def _term_of(value: Value) -> Term:
    return typed(lift(value.value) if isinstance(value, Constant) else analysis().frame.terms[value])


def _parts_of(s: Statement) -> tuple[Any, Sequence[Value]]:
    """The function and the operands of an operator, or of a call without stars or keywords."""
    if s.op is untyped.APPLY:
        return s.detail, s.args
    if s.op is untyped.CALL and not s.detail.keywords and not any(s.detail.starred):
        callee = _term_of(s.args[0])
        return callee.value if isinstance(callee, Static) else None, s.args[1:]
    return None, ()


def _is_written_inside(inner: Statement, outer: Statement) -> bool:
    """As opposed to reaching it through a variable."""
    a, b = inner.site, outer.site
    if a is None or b is None:
        return False
    return (b.line, b.column) <= (a.line, a.column) and (a.end_line, a.end_column) <= (b.end_line, b.end_column)


def _expression(function: Any, operands: Sequence[Term], s: Statement | None, leaves: list[Array]) -> _Items:
    """How to compute an element, with the expressions that are written as its operands. It adds to `leaves`."""
    values = _parts_of(s)[1] if s else ()

    def items_of(position: int, operand: Any) -> _Items:
        source = values[position].source if len(values) == len(operands) else None
        if type(operand) is Array and s and source and _is_written_inside(source, s):
            inner, inner_values = _parts_of(source)
            if _is_elementwise(inner, terms := [*map(_term_of, inner_values)]):
                return _expression(inner, terms, source, leaves)
        if type(operand) is Array:
            leaves.append(operand)
        return partial(element, operand)

    parts = [items_of(*pair) for pair in enumerate(operands)]
    return lambda at: _on_numbers(function, [part(at) for part in parts])


def _require_no_zero(divisor: Any) -> None:
    """A complex division raises whatever the `error_model`, and in an array too."""
    if not np.all(divisor):
        raise ZeroDivisionError("complex division by zero")


def elementwise(function: Any, *operands: Any) -> Term | None:
    if function in _UFUNCS and len(operands) == function.nin + 1:
        return _into(function, operands[:-1], operands[-1])
    if not _is_elementwise(function, operands):
        return None
    if function is operator.truediv and any(type_of_items(x).kind == "c" for x in operands):
        compiled(_require_no_zero)(operands[1])
    if are_numbers(*operands):
        if function in OPERATORS:
            return operate(function, *operands, checks_division=flags().checks_division)
        return _by_loop(function, *operands)
    dtype = loop_for(OPERATORS[function][0] if function in OPERATORS else function, operands)[-1]
    leaves: list[Array] = []
    items = _expression(function, operands, analysis().frame.statement, leaves)
    shape = arrays.broadcast(*map(shape_of, operands))
    if not shape:
        return astype(items(()), dtype)
    return arrays.generate(shape, dtype, lambda at: astype(items(at), dtype), orders.iterated(len(shape), *leaves))


def _into(ufunc: np.ufunc, operands: Sequence[Any], target: Term) -> Term | None:
    """A ufunc with an output. Any integer is cast to any other, and NumPy's lowering refuses a change of kind."""
    if not isinstance(target, Array) or not _is_elementwise(ufunc, operands):
        return None
    if _KINDS[loop_for(ufunc, operands)[-1].kind] > _KINDS[target.dtype.kind]:
        return None
    arrays.require_writable(target, "output array is read-only")
    shape = arrays.broadcast(*map(shape_of, operands))
    message = "operands with broadcast shape {} do not fit an output of shape {}"
    arrays.check_shapes(TRUE if len(shape) <= target.ndim else FALSE, ValueError, message, shape, target.shape)
    arrays.fit(shape, target.shape, message)
    if analysis().parallel or not any(_may_overlap(target, x) for x in operands):
        arrays.assign(target, lambda at: astype(_by_loop(ufunc, *(element(x, at) for x in operands)), target.dtype))
    else:
        _one_by_one(ufunc, operands, target)
    return target


def _one_by_one(ufunc: np.ufunc, operands: Sequence[Any], target: Array) -> None:
    """Numba does not guard against overlap, so `a[1:] += a[:-1]` is a running total."""
    direction = -1 if orders.order_like(target, *operands) == "F" else 1

    def loops(views: Sequence[Any]) -> Sequence[Value]:
        def step(counters: Indices) -> None:
            at = counters[::direction][: target.ndim]
            items = (arrays.load(x, at[len(at) - x.ndim :]) if isinstance(x, Array) else x for x in views)
            arrays.store(target, arrays.offset_of(target, at), astype(_by_loop(ufunc, *items), target.dtype))

        *outer, length = target.shape[::direction] or (ONE,)
        hints = flow.Hints(authored=True)  # LLVM vectorises only such loops, behind its own test for overlap.
        return arrays.nest(outer, lambda row: flow.repeat(ZERO, length, lambda k: step([*row, k]), hints=hints))

    def stretched() -> Sequence[Value]:
        lengths = Tuple([*map(python_int, target.shape)])
        return loops(
            [apply(np.broadcast_to, x, lengths) if isinstance(x, Array) and x is not target else x for x in operands]
        )

    # A stride that may be zero would keep the usual case from being vectorised.
    shapes = [x.shape for x in operands if isinstance(x, Array)]
    exact = arrays.all_of([arrays.same_shape(shape, target.shape[target.ndim - len(shape) :]) for shape in shapes])
    flow.choose(exact, partial(loops, operands), stretched)


def _may_overlap(target: Array, source: Term) -> bool:
    """Whether they may share memory without being the same view."""
    if not isinstance(source, Array) or _window(source) == _window(target):
        return False
    bases = target.buffer.base(), source.buffer.base()
    return bases[0] is bases[1] or not any(base.source is not None and base.source.op.allocates for base in bases)


def _window(array: Array) -> tuple[object, ...]:
    return array.buffer, array.offset, array.shape, array.strides


def _in_place(function: Callable[..., Any], x: Term, y: Term) -> Term | None:
    return _into(OPERATORS[function][0], (x, y), x) if isinstance(x, Array) else elementwise(function, x, y)


for _function in (*OPERATORS, *_UFUNCS):
    rule(_function)(partial(elementwise, _function))
for _augmented, _function in IN_PLACE.items():
    rule(_augmented)(partial(_in_place, _function))
rule(pow)(lambda x, y, /: elementwise(operator.pow, x, y))


@rule(np.divmod)
def _divmod(x: Term, y: Term, /) -> Term | None:
    parts = [elementwise(ufunc, x, y) for ufunc in (np.floor_divide, np.remainder)]
    return Tuple([*filter(None, parts)]) if all(parts) else None


@rule(abs, operator.abs)
def _abs(x: Term, /) -> Term | None:
    x = astype(x, INT8) if isinstance(x, Scalar) and x.type is BOOLEAN else x
    return apply(np.absolute, x) if isinstance(x, Array | Scalar) else None
