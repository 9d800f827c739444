"""Derive `constants.h`, in exact arithmetic. Running this module prints the file.

Each polynomial is a function interpolated at Chebyshev's nodes, which is within a bit of the best of its degree.
"""

from __future__ import annotations

import math
import struct
import textwrap
from collections.abc import Callable, Iterator, Sequence
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from functools import partial
from itertools import accumulate, zip_longest

Series = Sequence[Fraction]

_TERMS = 48
_DECIMAL = Context(prec=60)
_STEPS = 16
#: The bits of the least significand that the logarithm reduces to. It puts 1.0 in the middle of a step.
_LOG_START = 0x3FE6800000000000


def _log(x: Fraction) -> Fraction:
    return Fraction(_DECIMAL.ln(_DECIMAL.divide(x.numerator, x.denominator)))


def _value(series: Series, x: Fraction) -> Fraction:
    return sum((term * x**k for k, term in enumerate(series)), Fraction())


def _arctan(x: Fraction) -> Fraction:
    return x * _value([Fraction((-1) ** k, 2 * k + 1) for k in range(_TERMS)], x * x)


def _tanh_series() -> Series:
    """Of the odd powers, from tanh' = 1 - tanh^2."""
    terms = [Fraction(1)]
    for k in range(1, _TERMS // 2):
        terms.append(-sum((terms[j] * terms[k - 1 - j] for j in range(k)), Fraction()) / (2 * k + 1))
    return terms


def _tan_ratio(depth: int) -> tuple[Series, Series]:
    """The two sides, in powers of s = r^2, of tan(r) / r = 1 / (1 - s / (3 - s / (5 - ...))) cut off at a depth."""
    top: Series = []
    bottom: Series = [Fraction(1)]
    for odd in range(2 * depth - 1, 0, -2):
        top, bottom = bottom, [odd * a - b for a, b in zip_longest(bottom, [Fraction(), *top], fillvalue=Fraction())]
    return [term / top[0] for term in top], [term / top[0] for term in bottom]


def _scaled_erfc(x: Fraction, root_pi: Fraction) -> Fraction:
    """exp(x^2) erfc(x), where exp(x^2) erf(x) is a series of positive terms."""
    with localcontext(_DECIMAL):
        point = Decimal(x.numerator) / x.denominator
        terms = accumulate(range(3, 400, 2), lambda term, odd: term * 2 * point * point / odd, initial=point)
        return Fraction((point * point).exp()) - 2 / root_pi * Fraction(sum(terms))


def _fit(series: Series, low: float, high: float, count: int) -> Series:
    return _interpolate(partial(_value, series), low, high, count)


def _interpolate(function: Callable[[Fraction], Fraction], low: float, high: float, count: int) -> Series:
    """`count` coefficients, lowest first."""
    cosines = [round(math.cos(math.pi * (k + 0.5) / count), 6) for k in range(count)]
    nodes = [Fraction(round(((low + high) + (high - low) * cosine) * 2**23), 2**24) for cosine in cosines]
    differences = [function(node) for node in nodes]
    for order in range(1, count):
        for k in range(count - 1, order - 1, -1):
            differences[k] = (differences[k] - differences[k - 1]) / (nodes[k] - nodes[k - order])
    fitted: list[Fraction] = []
    for node, difference in zip(nodes[::-1], differences[::-1], strict=True):
        fitted = [up - node * same for up, same in zip([difference, *fitted], [*fitted, Fraction()], strict=True)]
    return fitted


def _pieces(x: Fraction, *places: int) -> Series:
    """Numbers that add up to `x`: one that ends at each of these binary places, and the rest."""
    pieces: list[Fraction] = []
    for place in places:
        pieces.append(Fraction(round((x - sum(pieces)) * 2**place), 2**place))
    return [*pieces, x - sum(pieces)]


def _double(bits: int) -> Fraction:
    return Fraction(struct.unpack("d", struct.pack("Q", bits))[0])


def _inverse(step: int) -> tuple[Fraction, Fraction]:
    """The bound on |z * inverse - 1| over a step, and the best inverse that leaves that exact in either type."""
    low, high = (_double(_LOG_START + (k << 48)) for k in (step, step + 1))
    if low < 1 < high:
        return high - 1, Fraction(1)
    unit = Fraction(1, 2**52 if low > 1 else 2**53)
    inverses = [Fraction(k, 256) for k in range(128, 512)]
    bounded = [(max(1 - low * inverse, high * inverse - 1), inverse) for inverse in inverses]
    return min((bound, inverse) for bound, inverse in bounded if bound * inverse.denominator <= unit * 2**53)


def _rounded(kind: str, number: Fraction) -> float:
    return float(struct.unpack(kind[0], struct.pack(kind[0], number))[0])


def _array(kind: str, name: str, numbers: Series, *, table: bool = False) -> str:
    rounded = [_rounded(kind, number).hex().split("p") for number in numbers]
    spelt = [f"{digits.rstrip('0')}p{exponent}{'f' if kind == 'float' else ''}" for digits, exponent in rounded]
    line = f"static const {'_Alignas(64) ' if table else ''}{kind} {name}[] = {{{', '.join(spelt)}}};"
    return textwrap.fill(line, 120, subsequent_indent="    ", break_on_hyphens=False)


def _both(name: str, for_64: Series, for_32: Series) -> str:
    return f"{_array('double', f'{name}_64', for_64)}\n{_array('float', f'{name}_32', for_32)}"


def _fit_both(name: str, series: Series, low: float, high: float, count_64: int, count_32: int) -> str:
    return _both(name, _fit(series, low, high, count_64), _fit(series, low, high, count_32))


def _definitions() -> Iterator[str]:
    ln2, half_pi = _log(Fraction(2)), 8 * _arctan(Fraction(1, 5)) - 2 * _arctan(Fraction(1, 239))
    exp = [Fraction(1, math.factorial(k)) for k in range(_TERMS)]
    log = [Fraction(), *(Fraction(-((-1) ** k), k) for k in range(1, _TERMS))]
    sin, cos = ([term * (-1) ** k for k, term in enumerate(exp[first::2])] for first in (1, 0))
    tanh = _tanh_series()

    yield "\n/* Constants in pieces, short enough for their products with a whole number to be exact. */"
    yield _array("double", "LN2_64", _pieces(ln2, 38))
    yield _array("float", "LN2_32", _pieces(ln2, 15))
    yield _array("float", "LN2_FOR_POW_32", _pieces(ln2, 12))
    yield _array("double", "HALF_PI_64", _pieces(half_pi, 32, 53, 86))
    yield _array("float", "HALF_PI_32", _pieces(half_pi, 23, 48))

    powers = [_value(exp, Fraction(round(ln2 * j / _STEPS * 2**128), 2**128)) for j in range(_STEPS)]
    bounds, inverses = zip(*map(_inverse, range(_STEPS)), strict=True)
    yield "\n/* 2^(j/16) = POWER[j] * (1 + POWER_ERROR[j]), and"
    yield " * -log(INVERSE[j]) = LOG_HIGH[j] + LOG_LOW[j] for the significands j steps above LOG_START. */"
    yield f"#define LOG_START {float(_double(_LOG_START))}"
    for kind, bits, place in (("double", 64, 38), ("float", 32, 15)):
        highs, lows = zip(*(_pieces(-_log(inverse), place) for inverse in inverses), strict=True)
        errors = [power / Fraction(_rounded(kind, power)) - 1 for power in powers]
        tables = {"POWER": powers, "POWER_ERROR": errors, "INVERSE": inverses, "LOG_HIGH": highs, "LOG_LOW": lows}
        yield from (_array(kind, f"{name}_{bits}", numbers, table=True) for name, numbers in tables.items())

    step, reach = 0.0217, float(max(bounds))
    yield "\n/* exp(r) = 1 + r + r^2 P(r) */"
    yield _array("double", "EXP_64", _fit(exp[2:], -step, step, 6))
    yield _array("float", "EXP_FOR_POW_32", _fit(exp[2:], -step, step, 2))
    yield _array("float", "EXP_32", _fit(exp[2:], -0.347, 0.347, 5))
    yield "\n/* log(1 + r) = r + r^2 P(r), and for pow r - r^2 / 2 + r^3 P(r) */"
    yield _array("double", "LOG_64", _fit(log[2:], -reach, reach, 9))
    yield _array("double", "LOG_FOR_POW_64", _fit(log[3:], -reach, reach, 10))
    yield _array("float", "LOG_FOR_POW_32", _fit(log[3:], -reach, reach, 4))
    yield _array("float", "LOG_32", _fit(log[2:], -0.293, 0.415, 9))
    yield "\n/* sin(r) and tanh(r) = r + r^3 P(r^2), and cos(r) = 1 - r^2 / 2 + r^4 P(r^2) */"
    yield _array("double", "SIN_64", _fit(sin[1:], 0, 0.617, 7))
    yield _array("float", "SIN_32", _fit(sin[1:], 0, 0.63, 3))
    yield _array("double", "COS_64", _fit(cos[2:], 0, 0.617, 6))
    yield _array("float", "COS_32", _fit(cos[2:], 0, 0.63, 3))
    yield _array("double", "TANH_64", _fit(tanh[1:], 0, 0.1202, 9))
    yield _array("float", "TANH_32", _fit(tanh[1:], 0, 0.1202, 4))

    yield "\n/* In two pieces, the first of which has an exact product with the high half of a number. */"
    for name, unit in (("LOG2_E", 1 / ln2), ("LOG10_E", 1 / _log(Fraction(10)))):
        yield _both(name, _pieces(unit, 25), _pieces(unit, 11))
    yield "\n/* 2^r = 1 + r P(r), sinh(r) = r + r^3 P(r^2), and cosh(r) = 1 + r^2 P(r^2) */"
    yield _array("float", "EXP2_32", _fit([term * ln2**k for k, term in enumerate(exp[:16])][1:], -0.5, 0.5, 6))
    yield _fit_both("SINH", exp[3::2], 0, 0.1202, 5, 3)
    yield _fit_both("COSH", exp[2::2], 0, 0.1202, 6, 3)

    atan = [Fraction((-1) ** k, 2 * k + 1) for k in range(_TERMS)]
    asin = [Fraction(math.comb(2 * k, k), 4**k * (2 * k + 1)) for k in range(_TERMS)]
    yield "\n/* atan(t) and asin(t) = t + t^3 P(t^2). The first piece of pi / 4 has exact multiples up to 4. */"
    yield _fit_both("ATAN", atan[1:], 0, 0.25, 13, 6)
    yield _fit_both("ASIN", asin[1:], 0, 0.25, 13, 6)
    yield _both("QUARTER_PI", _pieces(half_pi / 2, 51), _pieces(half_pi / 2, 22))

    yield "\n/* tan(r) = (r + r^3 RISE(r^2)) / (1 + r^2 RUN(r^2)) */"
    for name, for_64, for_32 in zip(("TAN_RISE", "TAN_RUN"), _tan_ratio(9), _tan_ratio(5), strict=True):
        yield _both(name, for_64[1:], for_32[1:])

    cbrt = list(accumulate(range(1, _TERMS), lambda term, k: term * Fraction(3 * k - 2, 3 * k), initial=Fraction(1)))
    yield "\n/* (1 - e)^(-1/3) = 1 + e P(e) */"
    yield _fit_both("CBRT", cbrt[1:], -0.11, 0.11, 7, 3)

    root_pi = Fraction(math.isqrt(int(2 * half_pi * 4**200)), 2**200)
    erf = [2 / root_pi * (-1) ** k * term / (2 * k + 1) for k, term in enumerate(exp)]
    yield "\n/* erf(x) = x + x P(x^2), and erfc(x) = exp(-x^2) P(1 / (x + 2) - 1 / 4) */"
    yield _fit_both("ERF", [erf[0] - 1, *erf[1:]], 0, 1, 13, 7)

    def erfc(t: Fraction) -> Fraction:
        return _scaled_erfc(1 / (t + Fraction(1, 4)) - 2, root_pi)

    yield _both("ERFC", _interpolate(erfc, -0.125, 0.0834, 15), _interpolate(erfc, -0.0834, 0.0834, 6))


def header() -> str:
    return "\n".join(["/* Printed by `python -m kernelyard.tasks.runtime.elementary.derive`. */", *_definitions()])


if __name__ == "__main__":
    print(header())
