"""Python ints whose intermediate values need more than 64 bits, and those that fit only unsigned."""

import itertools

import pytest

from support.compare import compiled, refusal
from support.snippets import snippet, snippet_program

EDGES = 0, 1, -1, 12345, -(10**12), 2**62 + 7, 2**63 - 1, -(2**63)
MODULI = 7, -7, 10**12 + 39, 2**63 - 25, -(2**63), 0
TRIPLES = [f"a, b, m = {a}, {b}, {m}" for a, b, m in itertools.product(EDGES, EDGES, MODULI)]
SEEDS = [f"s, n = {s}, {n}" for s in (0, 42, -5, 2**63 - 1) for n in (0, 1, 7, 64)]
M64 = "0xFFFFFFFFFFFFFFFF"


@pytest.mark.parametrize(
    "code",
    [
        "a * b % m, (a + b) % m, (a - b * b * b) % m, -a % m, (a * a + b) % 1000, a * b % 2**64, a**7 % m",
        f"(a * b + m) & {M64}, (a * b ^ m) & 0xFFFF, (a << 70 | b) & 255, ~(a * b) & {M64}, (a * b >> 64) & {M64}",
        "a * b >> 64, (a + b) >> 1, (a + b) // 2, a * b // 2**70, (a * b + m) * 3 >> 100",
        "a * b % (2**64 - 59), (a % 2**64) * (b % 2**64) % (2**64 - 59), (a % 2**64) * (b % 2**64) >> 64",
        f"x = a & {M64}\nx ^ x >> 12, x > b, x == b, x // 3, x % m, float(x), x + 0.5, x < 1e19, x.bit_length()",
        f"x = a & {M64}\nnp.uint64(x), np.array([x]), np.uint64(1) ^ (x | 1), int(np.uint64(x)), min(x, b), [x]",
        "float(a * b), (a + b) * 0.5, a * b * 1.0, math.sqrt(a * a + b * b)",
        "pow(a * b, 3, m), pow(a * b + 1, b & 7, 2**64 - 59), pow(a * b - 2, -1, 10**12 + 39)",
        "-(-a) & 255, -(-a) % 1000, (a**3 - -(b + 1)) % 1000",
        "a * (11400714819323198485**2) ** 2 % 1000000007, (9223372036854775807**5 - a * a) % m",
        "(0 * a + 2**127) ** 3 % 1000000007, (12345**30 | 0 * a) & 255, (3 * 2**64 - a * 0) ** 5 % m",
        "((b**3) ** 3) ** 3 & 0xFFFFFFFF, ((a**4) ** 4) ** 4 % m, (2**70 << a * 0 + 200) % 1009",
        "((a * b + a * m + b * m) ** 4 + m) % 1009, ((a * a + b) ** 2) ** 4 * b & 255, (((a**3) ** 4) ** 2) ** 2 % m",
        "pow(a, b & 0xFFFF, m), pow(a & 0xFF, 65537, 2**64 - 59)",
    ],
)
def test_intermediates(code):
    snippet(code, *TRIPLES)


DIVISORS = "4", "-4", "-1", "7", "-7", "2**64", "-(2**130)", "2**130 + 1"


def _divided_by_constants(dividend):
    return ", ".join(f"({dividend} {sign} ({divisor})) & {M64}" for sign in ("//", "%") for divisor in DIVISORS)


@pytest.mark.parametrize("dividend", ["a * b", "a * b * m", "a * b * m * 1234567"], ids=["128", "192", "256"])
def test_division_by_a_constant(dividend):
    snippet(_divided_by_constants(dividend), *TRIPLES)


@pytest.mark.parametrize("code", ["2**64", "-(10**30), n", "(n & 0) - 2**70", "2**200, [n]"])
def test_a_literal_result_beyond_64_bits(code):
    snippet(code, "n = 3")


LONGEST, TOO_LONG = 1 - 10**4300, 10**4300


def test_a_constant_result_is_no_longer_than_python_can_write():
    assert compiled(lambda: LONGEST, "()")() == LONGEST
    assert "cannot return an int of more than 4300 digits" in refusal(lambda: TOO_LONG, "()")


@pytest.mark.parametrize("group", ["numpy", "scalar", "fast"])
@pytest.mark.parametrize(
    "step",
    [
        f"s = (s * 6364136223846793005 + 1442695040888963407) & {M64}",
        f"s = ((s ^ k) * 0x100000001B3) % 2**64\n  s = (s ^ s >> 30) * 0xBF58476D1CE4E5B9 & {M64}",
        f"s &= {M64}\n  s ^= s << 13 & {M64}\n  s ^= s >> 7\n  s = (s << k | s >> 64 - k) & {M64}",
        "s = s * 31 + k\n  s %= 2**61 - 1",
        "s = (s * s + 3**k + (1 << k)) % 1000000007",
        f"s = (lambda x: x & {M64})(s * 0x9E3779B97F4A7C15 + 1)",
    ],
)
def test_generators(step, group):
    snippet(f"for k in range(n):\n  {step}\ns, (s >> 11) * 2.0**-53", *SEEDS, group=group)


@pytest.mark.parametrize("group", ["numpy", "loops", "fast"])
@pytest.mark.parametrize(
    "step",
    [
        "h = (h ^ int(b)) & 0xFFFFFFFF\n  h = (h ^ h >> 16) * 0xCC9E2D51 & 0xFFFFFFFF",
        "h = (h & 0xFFFFFFFF | 0xF0000000) * 0xF5EBCA6B\n  h ^= int(b)",
        "h = (h & 0xFFFFFFFFFFFF) << 16 & 0xFFFFFFFFFFFF | int(b) << 40",
        "h |= 1 << (int(b) & 63)",
        "for j in range(8): h |= int(b) << 8 * j",
        f"h ^= int(b) << 56\n  for _ in range(8): h = (h << 1 ^ (0x42F0E1EBA9EA3693 if h >> 63 else 0)) & {M64}",
    ],
)
def test_hashes_of_bytes_and_words(step, group):
    snippet(f"h = 0\nfor b in a:\n  {step}\nh", "a = np.array([3, 255, 200, 63, 9], np.uint8)", group=group)


@pytest.mark.parametrize(
    "code",
    [
        "x % 2**n, x * x % 10**n, x // 10**n % 10, divmod(x, 10**n), (x & 7) ** 2**n",
        "x << 2**n, (x + 1) >> 2**n, (2**n).bit_length()",
        "~(2**n)",
        "p = (x & 7) ** n\nif n > 0: return p + 1\n0",
    ],
)
def test_a_power_as_an_operand(code):
    calls = [f"x, n = {x}, {n}" for x in (0, 12345, 2**40 + 1) for n in (0, 3, -1)]
    snippet(code, *(call for call in calls if "bit_length" not in code or "-" not in call))


@pytest.mark.parametrize(
    "code",
    [
        "sum(1.5**k / math.factorial(k) for k in range(n))",
        "3**n / math.factorial(n), (2**n - 1) * 0.5, 1 / 2**n, float((-3) ** n), 1.0 * (1 << n)",
        "math.comb(n, n // 2) * 0.5**n, math.log(math.factorial(n)), math.perm(n, 3) / 2",
    ],
)
def test_intermediates_that_feed_a_float(code):
    snippet(code, *(f"n = {n}" for n in (0, 1, 20, 21, 25, 63, 64, 170)))


@pytest.mark.parametrize(
    "code",
    [
        "int(math.factorial(n) / (math.factorial(k) * math.factorial(n - k))), math.comb(2 * n, n) / math.comb(n, k)",
        "int(10**n / 10 ** (n - k)), (-7) ** n / (3**n + k), (k << n + 60) / 3, 0 * 9**n / -(5**n), float(5**n - 2**n)",
        "n * 10**17 * 48000 / (k * 10**9 + 7), (n * 0x9E3779B97F4A7C15 & 2**64 - 1) / (12345 - k), -n * 9**19 / 9**30",
        "1 / (n * 10**18 * (k - 1)), 9**n / (k - 2)",
    ],
)
def test_a_quotient_is_rounded_once(code):
    snippet(code, *(f"n, k = {n}, {k}" for n in range(9, 90) for k in (1, 2, 5, 9)))


@pytest.mark.parametrize("code", ["np.maximum(x, 1)", "np.add(x, x)", "np.sqrt(x), np.add(x, 0.5), np.less(1, x)"])
def test_a_ufunc_of_python_ints_alone(code):
    snippet(f"x = a & {M64}\n{code}", "a = 5", "a = -5")


def test_the_extreme_of_an_int_and_a_larger_literal():
    snippet("min(a, 2**70), max(a, -(2**70)), min(10**20, a)", "a = 5")


@pytest.mark.parametrize(
    "code",
    [
        "n * n",
        "n * n // 2",
        f"(n * n & {M64} | 1 << 63) * 4",
        "math.factorial(n % 100) % 7",
        "n / 10**400",
        "1.0 * (3**90 - 3 ** (n % 103))",
    ],
)
def test_a_true_big_integer_raises(code):
    kernel = compiled(snippet_program(code, "n = 1").function(), "(int,)")
    with pytest.raises(OverflowError):
        kernel(next(n for n in range(2**40, 2**41) if n % 100 == 90 and n % 103 == 90))
