"""Random arithmetic on Python ints, with intermediates beyond 64 bits."""

from random import Random

from support.generated.programs import Program

_PARAMETERS = "a", "b", "c"
_NARROW_LITERALS = 0, 1, 3, 4, -1, -7, -16, 0xCC9E2D51, 2**32 - 1
_LITERALS = *_NARROW_LITERALS, 2**61 - 1, 2**63 - 1, 2**63, 0x9E3779B97F4A7C15, 2**64 - 1, 2**64
_ARGUMENTS = 0, 1, -1, 2, 7, -3, 63, 64, 10**9 + 7, 2**32, -(10**12), 2**62 + 5, 2**63 - 1, -(2**63)
_COUNTS = "1", "13", "32", "56", "64", "70", "(a & 63)", "(b % 100)"
_EXPONENTS = "0", "2", "3", "5", "(b & 7 | 2)"

_RING = "+", "-", "*", "*", "**", "<<", "unary"
_MASKS = "{} & 0xFFFFFFFFFFFFFFFF", "{} & 0xFFFFFFFF", "{} & 0xFFFFFFFFFFFF", "{} & 255", "{} % 2**64"
#: Operators, and the endings under which any expression of those has to give Python's value.
_PROMISED = [((*_RING, "&", "|", "^"), _MASKS), (_RING, ("{} % 1000000007", "{} % c", "{} % (2**64 - 59)"))]
_ANY = [((*_RING, "&", "|", "^", "%", "//", ">>"), (*_MASKS, "{} % c", "{} >> 64", "{} < b", "{} == a", "{}"))]


def _expression(random: Random, names: list[str], operators: tuple[str, ...], depth: int) -> str:
    if depth == 0 or random.random() < 0.1:
        return random.choice(names) if random.random() < 0.7 else f"({random.choice(_LITERALS)})"
    x, operator = _expression(random, names, operators, depth - 1), random.choice(operators)
    if operator == "unary":
        return f"({random.choice('-~')}{x})"
    fixed = {"**": _EXPONENTS, "<<": _COUNTS, ">>": _COUNTS}.get(operator)
    return f"({x} {operator} {random.choice(fixed) if fixed else _expression(random, names, operators, depth - 1)})"


def wide_program(random: Random, *, promised: bool) -> Program:
    """Unless it is `promised`, the kernel may raise OverflowError where a value is beyond an int64."""
    names, body = list(_PARAMETERS), []

    def value(choices: list[tuple[tuple[str, ...], tuple[str, ...]]], depth: int) -> str:
        operators, endings = random.choice(choices)
        return random.choice(endings).format(_expression(random, names, operators, depth))

    for name in "xy"[: random.randrange(3)]:
        assignment = f"{name} = {value(_PROMISED, random.randrange(3))}"
        body += [assignment] if random.random() < 0.6 else [f"{name} = a", f"if b > c: {assignment}"]
        names += [name] * 3
    body.append(f"return {value(_PROMISED if promised else _ANY, random.randint(1, 3))}")
    calls = tuple(f"a, b, c = {tuple(random.choices(_ARGUMENTS, k=3))}" for _ in range(40))
    return Program(_PARAMETERS, tuple(body), calls)
