import enum

import numpy as np
import pytest

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
BOOLS = [True, np.True_]
WHOLE = [3, np.array(3, ">i2"), np.int8(3), np.uint64(3), np.longlong(3), enum.IntEnum("Level", {"HIGH": 3}).HIGH]
REAL = [2.5, np.float16(2.5), np.float32(2.5), np.float64(2.5), np.longdouble(2.5), type("Metres", (float,), {})(2.5)]
COMPLEX = [1 - 2j, np.complex64(1 - 2j), np.complex128(1 - 2j), np.clongdouble(1 - 2j)]
NOT_NUMBERS = [
    None,
    "1",
    b"1",
    [1],
    (1,),
    np.ma.array(1),
    np.array("1"),
    np.ones(1),
    np.timedelta64(1, "s"),
    np.str_("1"),
    object(),
]
KINDS = [BOOLS, WHOLE, REAL, COMPLEX]
TYPES = {
    "bool": (bool, 0),
    "boolean": (np.bool, 0),
    "int": (int, 1),
    **{name: (np.dtype(name).type, 1) for name in INTEGERS},
    "float": (float, 2),
    "float32": (np.float32, 2),
    "float64": (np.float64, 2),
    "complex": (complex, 3),
    "complex64": (np.complex64, 3),
    "complex128": (np.complex128, 3),
}


@pytest.mark.parametrize("name", TYPES)
def test_a_number_converts_within_and_up_the_kinds_only(k, name):
    echo, (declared, rank) = getattr(k, f"echo_{name}"), TYPES[name]
    for value in [value for kind in KINDS[: rank + 1] for value in kind]:
        assert type(echo(value)) is declared
        assert echo(value) == value
    for value in [*(value for kind in KINDS[rank + 1 :] for value in kind), *NOT_NUMBERS]:
        with pytest.raises(TypeError, match="has no signature"):
            echo(value)


@pytest.mark.parametrize("name", ["int", *INTEGERS])
def test_an_integer_that_does_not_fit_overflows(k, name):
    echo, limits = getattr(k, f"echo_{name}"), np.iinfo(name)
    assert (echo(limits.min), echo(limits.max)) == (limits.min, limits.max)
    foreign = np.int8(-1) if limits.min == 0 else np.uint64(2**63)
    for value in (limits.min - 1, limits.max + 1, 2**64, -(2**200), foreign):
        with pytest.raises(OverflowError, match=f"{value} out of bounds"):
            echo(value)
    with pytest.raises(OverflowError, match="out of bounds"):
        echo(10**5000)


def test_numbers_round_as_numpy_rounds_them(k):
    tie = 2**62 + 2**38 + 1
    assert k.echo_float32(np.int64(tie)) == np.int64(tie).astype(np.float32) != np.float32(float(tie))
    assert k.echo_float(2**70) == 2.0**70
    assert k.echo_float(np.uint64(2**64 - 1)) == 2.0**64
    assert k.echo_float32(1e300) == np.inf
    assert np.signbit(k.echo_complex64(complex(1, -0.0)).imag)
    with pytest.raises(OverflowError):
        k.echo_float(10**400)


def test_what_llvm_may_call_is_there(k):
    expected = (2.0, 2.0, 2.0, 7.25, np.sin(2.5) + np.cos(2.5), 2.5**-3, np.sin(2.5))
    assert k.library_calls(2.5, -3) == pytest.approx(expected, rel=1e-14)


def test_128_bit_arithmetic(k):
    numbers = np.random.default_rng(0).integers(-(2**63), 2**63, (300, 3)) >> np.arange(300)[:, None] % 60
    for a, b, c in numbers.tolist():
        quotient = abs(a * b) // abs(c or 1) * (-1 if (a * b < 0) != (c < 0) else 1)
        wrapped = (quotient + 2**63) % 2**64 - 2**63
        assert k.wide(a, b, c or 1) == (wrapped, a * b - quotient * (c or 1), float(a * b), int(float(a * b)) >> 64)
