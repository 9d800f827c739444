"""Tests as tables of one-line expressions over a fixed set of arguments."""

import ast
import cmath
import linecache
import math

import numpy as np

from support.compare import same

_random = np.random.default_rng(7)


def _normal(*shape):
    return np.round(_random.normal(size=shape) * 3, 2)


ARGUMENTS = {
    "v": _normal(9),
    "w": _normal(18)[::-2],
    "vn": np.array([1.5, np.nan, -2.0, 7.0, np.nan, 0.0, -np.inf, 7.0, 3.0]),
    "f": _normal(9).astype(np.float32),
    "i": np.array([3, -1, 4, 1, -5, 2, 0, 2, 3]),
    "u": np.array([3, 200, 4, 1, 255, 9, 0, 4, 3], np.uint8),
    "k": np.array([2, 0, 1, 2], np.int32),
    "b": np.array([1, 0, 0, 1, 1, 0, 1, 0, 0], bool),
    "z": _normal(9) + 1j * _normal(9),
    "e": np.zeros(0),
    "m": _normal(3, 4),
    "mf": np.asfortranarray(_normal(3, 4)),
    "ms": _normal(6, 8)[::2, 1::2],
    "mn": np.array([[1.0, np.nan, 3.0, 2.0], [np.nan, np.nan, -1.0, 2.0], [4.0, np.nan, 0.5, 8.0]]),
    "mi": _random.integers(-4, 5, (3, 4)).astype(np.int16),
    "s": _normal(4, 4) + 9 * np.eye(4),
    "big": _normal(20, 20),
    "t": _normal(2, 3, 4),
    "n": 2,
    "neg": -1,
    "x": 2.5,
    "y": -0.75,
    "c": 1.5 - 2j,
    "yes": True,
}


def fresh(value):
    """A copy with the same strides."""
    if not isinstance(value, np.ndarray) or value.base is None:
        return value.copy(order="K") if isinstance(value, np.ndarray) else value
    memory = value.base.copy()
    start = value.__array_interface__["data"][0] - value.base.__array_interface__["data"][0]
    return np.ndarray(value.shape, value.dtype, memory, start, value.strides)


def define(text, name="kernel"):
    """The function of that name in a module's text."""
    path = f"<{name} {hash(text)}>"
    linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
    namespace = {"np": np, "math": math, "cmath": cmath, "__name__": "table"}
    exec(compile(text, path, "exec"), namespace)
    return namespace[name]


def from_row(row):
    """A function of the arguments that a row names. It is statements between semicolons, and returns the last."""
    tree = ast.parse(row)
    names = sorted({node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} & ARGUMENTS.keys())
    if isinstance(last := tree.body[-1], ast.Expr):
        tree.body[-1] = ast.Return(last.value)
    body = "".join(f"    {line}\n" for line in ast.unparse(tree).splitlines())
    return define(f"def kernel({', '.join(names)}):\n{body}"), lambda: tuple(fresh(ARGUMENTS[name]) for name in names)


def check_row(row, group="numpy"):
    """A row that starts with `~` may differ in the last places."""
    function, arguments = from_row(row.lstrip("~"))
    tolerance = (2e-6 if "f" in function.__code__.co_varnames else 1e-12) if row[0] == "~" else 0
    same(function, None, arguments, group=group, rtol=tolerance, atol=tolerance)


def rows(text):
    return [line.strip() for line in text.splitlines() if line.strip()]
