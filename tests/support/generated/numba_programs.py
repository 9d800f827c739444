"""Random programs to compare with Numba: `scalars`' own, and array expressions of the sort that Numba compiles."""

import ast
from dataclasses import replace

import numba
import numpy as np
from numba.extending import overload

from support.generated.programs import DTYPES, Program, namespace
from support.generated.scalars import scalar_program

_TO_INTEGER = {"int", "round", "math.floor", "math.ceil", "math.trunc"}
_OPERATORS = ["+", "-", "*", "+", "-", "*", "/", "//", "%", "<", "==", ">="]
_UNARY = ["(-{})", "np.abs({})", "np.sqrt(np.abs({}))", "np.sign({})", "({} ** 2)", "np.floor({})", "{}[::-1]"]
_UNARY += ["{}.astype(np.float32)", "np.cumsum({})", "np.sort({})", "np.clip({}, 1, 5)", "{}.copy()"]
_BINARY = ["np.minimum({}, {})", "np.add({}, {})", "np.where(a > 1, {}, {})", "np.multiply({}, {})"]
#: No sum cancels, which would show the order of its additions.
_REDUCTIONS = [
    "np.sum(np.abs({}))",
    "np.max({})",
    "np.argmin({})",
    "np.mean(np.abs({} * 1.0))",
    "{}[1]",
    "np.argsort({})",
]
_NUMBERS = ["s", "s", "1", "3", "(-2)", "200", "0.5", "True", "np.float32(1.5)", "np.uint8(7)"]


class Undefined(Exception):
    """A float is cast to an integer type that cannot hold it."""


def _castable(value, low, high, through_float):
    raise NotImplementedError


@overload(_castable)
def _(value, low, high, through_float):
    is_float = isinstance(getattr(value, "dtype", value), numba.types.Float)

    def check(value, low, high, through_float):
        if (is_float or through_float) and not np.all((np.asarray(value) >= low) & (np.asarray(value) <= high)):
            raise Undefined
        return value

    return check


def reference(program):
    """The program under Numba, with its indices checked, and raising Undefined where a cast has no defined result."""

    def checked(node, low, high, through_float=False):
        return ast.parse(f"castable({ast.unparse(node)}, {low}, {high}, {through_float})", mode="eval").body

    tree, stored = ast.parse(program.source), program.arguments(program.calls[0])[-1]
    for node in reversed([*ast.walk(tree)]):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in _TO_INTEGER:
            node.args = [checked(node.args[0], -1e18, 1e18, ast.unparse(node.func).startswith("math."))]
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript) and stored.dtype.kind in "iu":
            node.value = checked(node.value, 0, 127)
    scope = namespace() | {"castable": _castable}
    exec(ast.unparse(tree), scope)
    return numba.njit(scope["kernel"], boundscheck=True)


def numba_scalar_program(random):
    program = scalar_program(random)
    return replace(program, body=tuple(line.replace("math.fmod", "np.fmod") for line in program.body))


def numba_array_program(random):
    def operand(depth):
        return random.choice(_NUMBERS) if random.random() < 0.4 else array(depth)

    def array(depth):
        if depth == 0:
            return random.choice("av")
        form, pair = random.randrange(6), random.sample([array(depth - 1), operand(random.randrange(depth))], 2)
        if form == 0:
            return random.choice(_UNARY).format(array(depth - 1))
        return random.choice(_BINARY).format(*pair) if form == 1 else f"({f' {random.choice(_OPERATORS)} '.join(pair)})"

    statements = [
        lambda: f"v[:] = {operand(2)}",
        lambda: f"v[1:] = {array(1)}[:-1]",
        lambda: f"v[a > 2] = {random.choice(_NUMBERS)}",
        lambda: f"v {random.choice('+-*')}= {random.choice(['v', 'True', '3', '(v + v)'])}",
    ]
    body = [random.choice(statements)() for _ in range(random.randrange(2))]
    body.append(f"return {array(random.randint(1, 3))}, {random.choice(_REDUCTIONS).format(array(1))}")
    first, second, third = (random.choice([name for name in DTYPES if "complex" not in name]) for _ in range(3))
    calls = (
        f"a = sample({seed}, {length}, '{first}', {wild}); v = sample({seed + 1}, {length}, '{second}', {wild}); "
        f"s = sample({seed + 2}, 1, '{third}')[0]"
        for seed, length, wild in ((random.randrange(100), 19, False), (random.randrange(100), 5, True))
    )
    return Program(("a", "s", "v"), tuple(body), tuple(calls), rounds=True)
