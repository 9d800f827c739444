"""Arithmetic on Python ints that do not fit in an int64.

A variable keeps an int that fits in 64 bits, signed or unsigned. An intermediate may be larger, as a `Wide` term, and
what uses it decides how it is computed:

    (s * K + 1) & MASK              modulo 2**64
    a * b % m, a * b >> 64          in 64 bits, or if that overflows, in as many as it takes
    x**k / math.factorial(k)        in 64 bits, or if that overflows, as a float
    n = a * b + c                   step by step, raising OverflowError
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.cases import usually
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.deferral import COMPARISONS, OPERATORS
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Array,
    Scalar,
    Term,
    Tuple,
    Union,
    Wide,
    is_big,
    python_bool,
    python_int,
)
from kernelyard.tasks.dialects.arith import within
from kernelyard.tasks.dialects.flow import check
from kernelyard.tasks.ir.core import TRUE, Value
from kernelyard.tasks.lowerings.python import in_python
from kernelyard.tasks.lowerings.python.numbers import check_divisor
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.lowerings.python.wide_ints import evaluation
from kernelyard.tasks.lowerings.python.wide_ints.evaluation import RING_OPERATORS, kept, long_int
from kernelyard.tasks.lowerings.python.wide_ints.expressions import (
    KEPT,
    SIGNED,
    UNSIGNED,
    Function,
    bounds,
    fits,
    is_integer,
    is_long,
    literal,
    node,
    walk,
)

__all__ = ["call", "is_integer", "is_literal", "is_long", "long_int", "operate"]

#: An operand with this many operators and leaves is computed first, since each reuse of one can double the count.
_MAX_PARTS = 200
#: A constant power up to this is written as products, which have known bounds, if they make few enough parts.
_MAX_PRODUCTS, _MAX_PRODUCT_PARTS = 4, 48

_GROWING = *RING_OPERATORS, operator.neg, operator.pow, operator.lshift
_SHRINKING = operator.mod, operator.floordiv, operator.rshift, operator.and_
_COMPUTES_RIGHT = operator.mod, operator.floordiv, operator.lshift, operator.rshift, operator.pow
#: The operators that make a float of an int, if the other operand is one.
_CONVERTING = *RING_OPERATORS, operator.truediv, operator.floordiv, operator.mod
_WORD = 0, 2**32 - 1
#: The functions that make a float of an int before anything else.
_OF_FLOATS = float, math.sqrt, math.log, math.log2, math.log10, math.pow, math.fabs


def operate(operation: object, args: Sequence[Term], *, may_defer: bool) -> Term | None:
    """Apply an operator of `OPERATORS`, or return None if no int here needs more than an int64."""
    function = OPERATORS[operation]
    if function in _COMPUTES_RIGHT and isinstance(args[1], Wide) and is_integer(args[0]):
        return _with_right_operand(operation, args[0], _compute(args[1]), may_defer=may_defer)
    if not all(map(is_integer, args)):
        return _with_other(operation, args) if any(isinstance(arg, Wide) for arg in args) else None
    if all(isinstance(arg, Scalar) and not is_long(arg) for arg in args):
        if function not in _GROWING or not (may_defer or all(literal(x) is not None or fits(x, _WORD) for x in args)):
            return None
        made = _expression(function, args)
        if fits(made, SIGNED) or not (may_defer or _is_unsigned(made)):
            return None
    elif function in COMPARISONS:
        return _either_way(args, partial(apply, function), lambda: python_bool(evaluation.compare(function, *args)))
    elif function is operator.truediv:
        return _divide(*args)
    else:
        made = _expression(function, args)
    # A product of two 32-bit values is usually masked next, and then it need not become a long int.
    is_ready = fits(made, SIGNED) or (_is_unsigned(made) and (function not in RING_OPERATORS or _has_long([made])))
    return made if may_defer and not is_ready else _compute(made)


def _with_right_operand(operation: object, x: Term, y: Term, *, may_defer: bool) -> Term:
    """For a divisor, a count or an exponent that has just been computed. That of `x // 10**n` may be a float."""
    function = OPERATORS[operation]
    if is_integer(y) or not isinstance(y, Union):
        return operate(operation, (x, y), may_defer=may_defer) or apply(operation, x, y)
    if may_defer and function is not operator.mod and function is not operator.floordiv:
        # A wide int cannot be one case of a union, so a float raises TypeError here.
        return _with_right_operand(operation, x, _as_int64(y), may_defer=True)
    return analysis().each_type(y, lambda case: _with_right_operand(operation, x, case, may_defer=False))


def _is_unsigned(term: Term) -> bool:
    """Whether it is sure to fit in a uint64, and is likely to need one, as `high << 32 | low` is.

    An index such as `i * 65536` could in theory, but a long int would only slow it down.
    """
    variables = (part for part in walk(term) if not isinstance(part, Wide) and literal(part) is None)
    return fits(term, UNSIGNED) and (_has_long([term]) or _shrinks(term) or all(fits(v, _WORD) for v in variables))


def _shrinks(term: Term) -> bool:
    return any(isinstance(part, Wide) and part.function in _SHRINKING for part in walk(term))


def call(function: object, args: Sequence[Term], *, may_defer: bool) -> Term | None:
    """Call a function that gives or takes wide ints, or return None for any other."""
    if may_defer and function is math.factorial and len(args) == 1:
        return _counted(math.perm, [_compute(args[0])] * 2)
    if may_defer and (function is math.perm or function is math.comb) and len(args) == 2:
        return _counted(function, [*map(_compute, args)])
    if not any(isinstance(arg, Wide) for arg in args):
        return None
    if function is divmod and len(args) == 2:
        if not all(map(is_integer, args)):
            return None
        return Tuple([operate(each, args, may_defer=False) or NOTHING for each in (operator.floordiv, operator.mod)])
    if function is pow and len(args) == 3 and isinstance(args[0], Wide):
        return _modular_power(*args)
    return apply(function, *map(_as_float, args)) if any(function is each for each in _OF_FLOATS) else None


def _modular_power(base: Term, exponent: Term, modulus: Term) -> Term | None:
    """`pow(a * b, k, m)` reduces its base first."""
    exponent, modulus = _compute(exponent), _compute(modulus)
    if not is_integer(exponent) or not is_integer(modulus):
        return None
    check(arguments.number(apply(bool, modulus)).value, ValueError, "pow() 3rd argument cannot be 0")
    return apply(pow, operate(operator.mod, (base, modulus), may_defer=False) or NOTHING, exponent, modulus)


def is_literal(term: Term) -> bool:
    return is_integer(term) and not isinstance(term, Wide) and literal(term) is not None


def _counted(function: Function, args: Sequence[Term]) -> Term | None:
    if not all(isinstance(arg, Scalar) and arg.type.kind in "iu" for arg in args):
        return None
    n, k = map(arguments.exact_index, args)
    check((n >= 0) & (k >= 0), ValueError, "not defined for negative values")
    return Wide(function, (python_int(n), python_int(k)), None)


def _expression(function: Function, args: Sequence[Term]) -> Term:
    """This raises what Python would. A divisor, a count or an exponent has been computed."""
    x, *rest = (arg if _parts(arg) < _MAX_PARTS else _compute(arg) for arg in args)
    if function is operator.invert:
        check(_is_whole([x]), TypeError, "bad operand type for unary ~: 'float'")
    if not rest:
        return node(operator.sub, lift(0 if function is operator.neg else -1), x)
    (y,) = rest
    if function is operator.mod or function is operator.floordiv:
        check_divisor(evaluation.low_bits(y) if fits(y, KEPT) else arguments.index(y))
    elif function is operator.lshift or function is operator.rshift:
        count = arguments.index(y)
        check(count >= 0, ValueError, "negative shift count")
        y = python_int(within(count, 0, SIGNED[1]))
    elif function is operator.pow:
        y = _as_int64(y)
        _check_reciprocal(x, y)
        power = literal(y) or 0
        if 1 < power <= _MAX_PRODUCTS and power * (_parts(x) + 1) <= _MAX_PRODUCT_PARTS:
            return reduce(partial(node, operator.mul), [x] * power)
    return node(function, x, y)


def _parts(term: Term) -> int:
    return sum(1 for _ in walk(term))


def _check_reciprocal(x: Term, exponent: Term) -> None:
    """`0 ** -1` raises where it stands, though the power is computed later or never."""

    def check_base() -> Sequence[Term]:
        is_not_zero = arguments.number(apply(bool, _compute(x))).value
        check(is_not_zero, ZeroDivisionError, "0.0 cannot be raised to a negative power")
        return ()

    analysis().branches(arguments.index(exponent) < 0, check_base, tuple)


def _step_by_step(term: Term) -> Term:
    return apply(term.function, *map(_step_by_step, term.operands)) if isinstance(term, Wide) else term


def _is_whole(terms: Sequence[Term]) -> Value:
    """Whether no power in the terms is negative, and so a float."""
    powers = [part for term in terms for part in walk(term) if isinstance(part, Wide) and part.function is operator.pow]
    return reduce(operator.and_, (arguments.index(part.operands[1]) >= 0 for part in powers), TRUE)


def _unless_fractional(terms: Sequence[Term], whole: Callable[[], Term], use: Callable[..., Term]) -> Term:
    """With a float in them, there is nothing wide about the terms."""
    return usually(analysis(), _is_whole(terms), whole, lambda: use(*map(_as_python_computes, terms)))


def _as_python_computes(term: Term) -> Term:
    """With each power computed by itself, since it may be a float."""
    if not isinstance(term, Wide):
        return term
    operands = [*map(_as_python_computes, term.operands)]
    if term.function is operator.pow and is_long(operands[0]):
        operands[0] = apply(float, operands[0]) if (bounds(operands[1]) or SIGNED)[1] < 0 else _as_int64(operands[0])
    return apply(term.function, *operands)


def _as_int64(term: Term) -> Term:
    return python_int(arguments.exact_index(term))


def _has_long(terms: Sequence[Term]) -> bool:
    return any(is_long(part) for term in terms for part in walk(term))


def _is_unchecked_sum(terms: Sequence[Term]) -> bool:
    """In group `fast`, a sum is taken not to overflow, except beside the cost of a `%`."""
    functions = {part.function for term in terms for part in walk(term) if isinstance(part, Wide)}
    sums = functions <= {operator.add, operator.sub, operator.floordiv, operator.rshift}
    return sums and not analysis().checked and not _has_long(terms)


def _either_way(terms: Sequence[Term], narrow: Callable[..., Term], wide: Callable[[], Term]) -> Term:
    """`narrow` of the terms as int64s if they all fit on the way, and otherwise `wide`."""
    if _has_long(terms):
        return _unless_fractional(terms, wide, narrow)

    def whole() -> Term:
        values, tests = zip(*map(evaluation.in_64_bits, terms), strict=True)
        return usually(analysis(), reduce(evaluation.both, tests), lambda: narrow(*map(python_int, values)), wide)

    return _unless_fractional(terms, whole, narrow)


@lowers((Wide, "__index__"))
def _compute(term: Term) -> Term:
    """The value as a variable keeps it."""
    if not isinstance(term, Wide):
        return term
    function, operands = term.function, term.operands
    if literal(term) is not None:
        return _unless_fractional([term], lambda: kept(term), lambda value: value)
    if not _has_long([term]) and not _shrinks(term):
        # `-(-a)` is sure to fit in an int64, though its first step is not.
        needs_more = any(isinstance(each, Wide) for each in operands) if fits(term, SIGNED) else _is_unsigned(term)
        return kept(term) if needs_more else _step_by_step(term)
    if function is operator.mod and (modulus := literal(operands[1]) or 0) > 0 and modulus.bit_count() == 1:
        return _compute(node(operator.and_, operands[0], lift(modulus - 1)))
    if function is operator.and_ and fits(term, UNSIGNED):
        return _unless_fractional(operands, lambda: kept(term), partial(apply, function))
    if function is operator.mod:
        return _either_way(operands, partial(apply, function), lambda: _remainder(*operands))
    if _is_unchecked_sum([term]):
        return _step_by_step(term)
    return _either_way([term], lambda value: value, lambda: kept(term))


def _remainder(x: Term, modulus: Term) -> Term:
    """The operands of a large sum or product are reduced first, so that 128 bits are enough."""
    if isinstance(x, Wide) and x.function is operator.pow and x.bounds is None:
        return compiled(in_python.modular_power)(_remainder(x.operands[0], modulus), x.operands[1], modulus)
    is_large = not fits(x, (-(2**127), 2**127 - 1)) and not fits(x, (0, 2**128 - 1))
    if isinstance(x, Wide) and x.function is operator.lshift and is_large:
        return _remainder(node(operator.mul, x.operands[0], node(operator.pow, lift(2), x.operands[1])), modulus)
    if isinstance(x, Wide) and x.function in RING_OPERATORS and is_large and fits(modulus, KEPT):
        reduced = (_remainder(side, modulus) if isinstance(side, Wide) or is_big(side) else side for side in x.operands)
        x = node(x.function, *reduced)
    return kept(node(operator.mod, x, modulus))


def _as_float(term: Term) -> Term:
    if not isinstance(term, Wide) or _is_unchecked_sum([term]):
        return _compute(term)
    return _either_way([term], partial(apply, float), lambda: evaluation.large_as_float(term))


def _divide(x: Term, y: Term) -> Term:
    if _is_unchecked_sum((x, y)):
        return apply(operator.truediv, _compute(x), _compute(y))
    return _either_way((x, y), partial(apply, operator.truediv), lambda: evaluation.large_quotient(x, y))


def _is_inexact(term: Term) -> bool:
    """Whether it is made of floats or complex numbers, whatever the path."""
    if isinstance(term, Union):
        return all(map(_is_inexact, term.cases))
    return isinstance(term, Scalar | Array) and (term.dtype if isinstance(term, Array) else term.type).kind in "fc"


def _with_other(operation: object, args: Sequence[Term]) -> Term:
    """An operator with one wide operand, and one that is no Python int."""
    converts = OPERATORS[operation] in _CONVERTING and any(map(_is_inexact, args))
    return apply(operation, *map(_as_float if converts else _compute, args))
