"""The ways to compute a `Wide` term: in 64 bits if nothing overflows, modulo 2**64, exactly, or as a float."""

from __future__ import annotations

import math
import operator

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import apply
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.terms import Scalar, Static, Term, Union, Wide, assemble, python_float, python_int
from kernelyard.tasks.analyze.terms.casting import astype, operand
from kernelyard.tasks.dialects.arith import EXACT, OVERFLOWS, RING, cast, differs, equals, minimum, select, within
from kernelyard.tasks.dialects.flow import check, choose, repeat_while
from kernelyard.tasks.dialects.libm import fabs, is_finite
from kernelyard.tasks.dialects.wide import COMPUTE, Expression
from kernelyard.tasks.ir.core import FALSE, ONE, TRUE, ZERO, Value, constant, integer
from kernelyard.tasks.lowerings import formulas
from kernelyard.tasks.lowerings.python.numbers import OVERFLOW
from kernelyard.tasks.lowerings.python.wide_ints import floats
from kernelyard.tasks.lowerings.python.wide_ints.expressions import (
    KEPT,
    MAX_SHIFT,
    SIGNED,
    UNSIGNED,
    bounds,
    fits,
    is_long,
    literal,
    node,
    walk,
)
from kernelyard.tasks.lowerings.python.wide_ints.floats import Estimate
from kernelyard.tasks.model.limit_errors import BeyondInt64
from kernelyard.tasks.model.types import FLOAT, FLOAT64, INT, INT64, UINT, UINT64, UnionType

RING_OPERATORS = operator.add, operator.sub, operator.mul
_BITWISE = operator.and_, operator.or_, operator.xor
#: The functions of `math` whose results outgrow 64 bits, each with its estimate.
COUNTING = {math.perm: floats.permutations, math.comb: floats.combinations}
#: The bits of a digit that a double holds exactly.
_DIGIT = 52


def both(first: Value, second: Value) -> Value:
    """The second may come of a value that overflowed, and then it counts only if the first holds."""
    return first if second is TRUE else select(first, second, FALSE)


def _plain(term: Term) -> Value:
    return astype(arguments.number(term), INT).value


def in_64_bits(term: Term) -> tuple[Value, Value]:
    """For a term with no long ints in it: its value, and whether that is right because nothing overflowed."""
    if not isinstance(term, Wide):
        return _plain(term), TRUE
    function = term.function
    if function in COUNTING:
        small = _estimate(term).value < 2.0**62
        return choose(small, lambda: [_plain(apply(function, *term.operands))], lambda: [ZERO])[0], small
    (x, first), (y, second) = map(in_64_bits, term.operands)
    so_far = both(first, second)
    if function in RING_OPERATORS:
        name = function.__name__
        return RING[name](x, y, detail=EXACT), both(so_far, ~OVERFLOWS(x, y, detail=name))
    if function in _BITWISE:
        return function(x, y), so_far
    if function is operator.rshift:
        return x >> minimum(y, 63), so_far
    if function is operator.lshift:
        by = minimum(y, 63)
        return x << by, both(so_far, TRUE if fits(term, SIGNED) else equals((x << by) >> by, x) & (y <= 63))
    if function is operator.pow:
        return _power_in_64_bits(select(so_far, x, 0), y, so_far)
    quotient, rest = formulas.int_divmod(select(so_far, x, 0), y)
    return (rest, so_far) if function is operator.mod else (quotient, both(so_far, differs(y, -1)))


def _power_in_64_bits(x: Value, y: Value, so_far: Value) -> tuple[Value, Value]:
    def step(result: Value, square: Value, rest: Value, right: Value) -> list[Value]:
        factor, again = select(differs(rest & 1, 0), square, 1), select(rest > 1, square, 1)
        overflows = OVERFLOWS(result, factor, detail="mul") | OVERFLOWS(square, again, detail="mul")
        return [result * factor, square * again, rest >> 1, right & ~overflows]

    result, _, _, right = repeat_while(lambda result, square, rest, right: rest > 0, step, ONE, x, y, so_far)
    return result, right


def low_bits(term: Term) -> Value:
    """The value modulo 2**64, as an int64."""
    if isinstance(term, Static) or literal(term) is not None:
        return integer(literal(term) or 0)
    if not isinstance(term, Wide):
        return cast(term.promoted.value if isinstance(term, Union) else arguments.number(term).value, INT64)
    function, (x, y) = term.function, term.operands
    if function in RING_OPERATORS or function in _BITWISE:
        return function(low_bits(x), low_bits(y))  # type: ignore[no-any-return]
    if function is operator.lshift:
        count = low_bits(y)
        return select(count < 64, low_bits(x) << minimum(count, 63), 0)
    if function is operator.pow:
        return formulas.power_by_squaring(low_bits(x), low_bits(y), operator.mul)
    exact = bounded(term)
    return _exactly(exact) if isinstance(exact, Wide) else low_bits(exact)


def bounded(term: Term) -> Term:
    """The same, but with each part that has no bounds computed first, which raises unless it fits in 64 bits."""
    if not isinstance(term, Wide):
        return term
    if term.function in COUNTING or term.function is operator.pow:
        return _power(term) if literal(term) is None else lift(literal(term))
    x, y = map(bounded, term.operands)
    if term.function is operator.lshift and not fits(y, (0, MAX_SHIFT)) and literal(y) is None:
        check((count := _plain(y)) <= MAX_SHIFT, BeyondInt64, OVERFLOW)
        y = python_int(within(count, 0, MAX_SHIFT))
    made = node(term.function, x, y)
    if made.bounds is None:
        made = node(term.function, *(kept(side) if isinstance(side, Wide) else side for side in (x, y)))
    check(TRUE if made.bounds else FALSE, BeyondInt64, OVERFLOW)
    return made


def _power(term: Wide) -> Term:
    """A power or a count, which must fit in an int64."""
    x, y = (python_int(arguments.exact_index(kept(side))) for side in term.operands)
    return apply(term.function, x, python_int(within(y.value, 0, SIGNED[1])))


def _exactly(term: Term, root: str | None = None, other: Term | None = None) -> Value:
    """For bounded terms: the low bits of one, or else it as a `float`, or its comparison with the other."""
    operands: dict[Value, int] = {}

    def leaf(value: Value) -> Expression:
        return "operand", operands.setdefault(value, len(operands))

    def expression(part: Term) -> Expression:
        if (number := literal(part)) is not None:
            return "constant", number
        if isinstance(part, Wide):
            return part.function.__name__, *map(expression, part.operands)
        if not isinstance(part, Union):
            return leaf(arguments.number(part).value)
        bits = low_bits(part)
        unsigned = leaf(cast(bits, UINT64))
        if fits(part, UNSIGNED):
            return unsigned
        return "sub", unsigned, ("lshift", leaf(~part.tag & (bits < 0)), ("constant", 64))

    terms = [term] if other is None else [term, other]
    ends = [end for each in terms for part in walk(each) for end in bounds(part) or ()]
    signed = min(ends) < 0
    bits = -(-max(65, max(map(abs, ends)).bit_length() + signed) // 64) * 64
    whole = expression(term) if root is None else (root, *map(expression, terms))
    return COMPUTE(*operands, detail=(whole, bits, signed))


def compare(function: object, x: Term, y: Term) -> Value:
    if function is operator.ne:
        return ~compare(operator.eq, x, y)
    if function is operator.gt or function is operator.ge:
        return compare(operator.lt if function is operator.gt else operator.le, y, x)
    return _exactly(bounded(x), function.__name__, bounded(y))  # type: ignore[attr-defined]


def kept(term: Term) -> Term:
    """The value as a variable keeps it. It is unsigned only if it is made from a long int, or is known to be."""
    if not isinstance(term, Wide):
        return term
    has_long = any(map(is_long, walk(term)))
    if (number := literal(term)) is not None and (has_long or fits(term, KEPT)):
        return lift(number)
    room = KEPT if has_long or fits(term, UNSIGNED) else SIGNED
    if not fits(term, SIGNED) and not fits(term, UNSIGNED):
        term = bounded(term)
        inside = compare(operator.le, lift(room[0]), term) & compare(operator.le, term, lift(room[1]))
        check(inside, BeyondInt64, OVERFLOW)
    bits, (low, high) = low_bits(term), bounds(term) or room
    if min(high, room[1]) <= SIGNED[1]:
        return python_int(within(bits, max(low, SIGNED[0]), min(high, SIGNED[1])))
    unsigned = bits < 0 if low >= 0 else compare(operator.gt, term, lift(SIGNED[1]))
    return long_int(bits, unsigned, usually_signed=not any(map(_is_usually_unsigned, walk(term))))


def _is_usually_unsigned(term: Term) -> bool:
    return term.type.principal is UINT if isinstance(term, Union) else is_long(term)


def long_int(bits: Value, unsigned: Value, *, usually_signed: bool) -> Term:
    """The Python int with these 64 bits. `unsigned` says that the highest is set, and is no sign."""
    kind = UnionType((INT, UINT), INT if usually_signed else UINT)
    return assemble(kind, iter([unsigned, *(cast(bits, INT64 if slot is INT else UINT64) for slot in kind.slots)]))


def _estimate(term: Term) -> Estimate:
    if not isinstance(term, Wide):
        return _by_digits(term)
    function, (left, right) = term.function, term.operands
    if function in COUNTING:
        return COUNTING[function](_plain(left), _plain(right))
    if term.bounds is not None or function not in (*RING_OPERATORS, operator.pow, operator.lshift):
        return _by_digits(bounded(term))
    if function is operator.lshift:
        return Estimate(*(formulas.scale(part, _plain(right)) for part in _estimate(left)))
    if function is operator.pow:
        return floats.power(_estimate(left), _plain(right))
    x, y = _estimate(left), _estimate(right)
    if function is operator.mul:
        return floats.multiply(x, y)
    result = (floats.add if function is operator.add else floats.subtract)(x, y)
    # A difference of nearly equal estimates has few right digits.
    small = (fabs(x.value) < 2.0**53) & (fabs(y.value) < 2.0**53)
    check(small | (4 * fabs(result.value) >= fabs(x.value)), BeyondInt64, OVERFLOW)
    return result


def _by_digits(term: Term) -> Estimate:
    """The estimate of a bounded term, from digits that are each exact as a float."""
    if (number := literal(term)) is not None:
        nearest = _nearest_float(lift(number))
        return Estimate(nearest, constant(FLOAT64, number - int(float(number))))
    top, *others = range((max(map(abs, bounds(term) or ())).bit_length() - 1) // _DIGIT * _DIGIT, -1, -_DIGIT)
    total = floats.exactly(low_bits(node(operator.rshift, term, lift(top))))
    for place in others:
        digit = low_bits(node(operator.rshift, term, lift(place))) & 2**_DIGIT - 1
        total = floats.add(Estimate(*(part * 2.0**_DIGIT for part in total)), floats.exactly(digit))
    return total


def _nearest_float(term: Term) -> Value:
    if isinstance(term, Wide) and term.bounds is None:
        return _estimate(term).rounded
    exact = bounded(term)
    if isinstance(exact, Wide):
        return _exactly(exact, "float")
    return (operand(exact, FLOAT) if isinstance(exact, Static) else arguments.number(apply(float, exact))).value


def _require_finite(value: Value) -> None:
    check(is_finite(value), OverflowError, "int too large to convert to float")


def large_as_float(term: Term) -> Scalar:
    _require_finite(value := _nearest_float(term))
    return python_float(value)


def large_quotient(x: Term, y: Term) -> Term:
    if (divisor := literal(y)) is not None and divisor.bit_count() == 1:  # Then the division does not round.
        return apply(operator.truediv, large_as_float(x), large_as_float(y))
    top, bottom = _estimate(x), _estimate(y)
    for each in top, bottom:
        _require_finite(each.rounded)
    check(differs(bottom.value, 0), ZeroDivisionError, "division by zero")
    return python_float(floats.divide(top, bottom).rounded)
