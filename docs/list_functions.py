"""Write the list of functions from the dialects' own tables: `make docs/reference/functions.md`."""

from __future__ import annotations

import bisect
import builtins
import cmath
import collections
import copy
import dataclasses
import functools
import heapq
import inspect
import itertools
import math
import operator
import textwrap
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.terms import Array, Deque, Dict, List, Scalar, Set, String
from kernelyard.tasks.ir.operations import tables
from kernelyard.tasks.model.groups import GROUPS

LOWERINGS = tables(GROUPS["numpy"]).lowerings

MODULES = math, cmath, operator, itertools, functools, bisect, heapq, collections, copy, dataclasses

HEADER = """\
# Supported functions

<!-- Written by `make docs/reference/functions.md`. -->

A function or a parameter that is not listed is refused when the kernel is built, by name.
[differences.md](differences.md) says where answers differ from NumPy's.
"""

SPECIAL = """\
## `scipy.special`

Every ufunc, such as `erf`, `gammaln`, `jv` and `betainc`, with `out`, `dtype` and `casting`. On numbers they work in
every group, and on arrays they allocate. A package that calls one [needs SciPy](packages.md#scipy). The functions that
SciPy writes in Python are refused, such as `logsumexp`, `softmax`, `factorial`, `comb`, `zeta` and `lambertw`.
"""


def supported(module: ModuleType) -> dict[str, Any]:
    public = {name: value for name, value in sorted(vars(module).items()) if name[0] != "_" and callable(value)}
    return {name: value for name, value in public.items() if value in LOWERINGS}


def _is_public(name: str) -> bool:
    """The others are the compiler's own hooks."""
    return name[0] != "_" and name.lstrip(".").isidentifier() and name not in ("is", "compare")


def members(kind: type) -> list[str]:
    names = [key[1] for key in LOWERINGS if isinstance(key, tuple) and key[0] is kind]
    return sorted(name if name[0] == "." else f".{name}()" for name in names if _is_public(name))


def paragraph(title: str, names: Iterable[str], note: str = "") -> str:
    listed = textwrap.fill(", ".join(f"`{name}`" for name in names), 120)
    return f"## {title}\n\n{note + chr(10) * 2 if note else ''}{listed}\n"


def with_parameters(prefix: str, functions: dict[str, Any]) -> str:
    rows = []
    for name, function in functions.items():
        parameters = inspect.signature(LOWERINGS[function]).parameters.values()
        spelt = [{p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**"}.get(p.kind, "") + p.name for p in parameters]
        rows.append(f"| `{prefix}{name}` | {', '.join(spelt).replace('*', chr(92) + '*')} |")
    return "\n".join([f"## `{prefix.rstrip('.')}`\n", "| function | parameters |", "|---|---|", *rows, ""])


def page() -> str:
    numpy = supported(np)
    ufuncs = [name for name, value in numpy.items() if isinstance(value, np.ufunc) and value.signature is None]
    types = [name for name, value in numpy.items() if isinstance(value, type) and issubclass(value, np.generic)]
    rest = {name: value for name, value in numpy.items() if name not in ufuncs + types}
    keywords = (
        "Each takes `out`, `where`, `dtype` and `casting`. Those of two operands have `.outer`, and all of these but\n"
        "`power` have `.reduce` and `.accumulate`. `add`, `subtract`, `minimum` and `maximum` have `.at`."
    )
    return "\n".join(
        [
            HEADER,
            paragraph("Builtins", supported(builtins)),
            *(paragraph(f"`{module.__name__}`", supported(module)) for module in MODULES),
            paragraph("Lists", members(List)),
            paragraph("Dicts", members(Dict), "With those of `defaultdict` and `Counter`."),
            paragraph("Sets", members(Set)),
            paragraph("Deques", members(Deque)),
            paragraph("Strings and bytes", members(String)),
            paragraph("Numbers", members(Scalar)),
            paragraph("Arrays", members(Array), "A method takes the parameters of the function of the same name."),
            paragraph("Scalar types", types),
            paragraph("Ufuncs", ufuncs, keywords),
            with_parameters("np.", rest),
            "`np.mgrid` and `np.ogrid` can be subscripted with slices.\n",
            with_parameters("np.linalg.", supported(np.linalg)),
            with_parameters("np.fft.", supported(np.fft)),
            SPECIAL,
        ]
    )


if __name__ == "__main__":
    print(page(), end="")
