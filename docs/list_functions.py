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
import random
import re
import textwrap
import time
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.terms import Array, Deque, Dict, List, Scalar, Set, String
from kernelyard.tasks.ir.operations import tables
from kernelyard.tasks.lowerings.python.sampling import METHODS
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.model.object_types import GENERATOR

LOWERINGS = tables(GROUPS["numpy"]).lowerings

MODULES = math, cmath, operator, itertools, functools, bisect, heapq, collections, copy, dataclasses, time

HEADER = """\
# Supported functions

<!-- Written by `make docs/reference/functions.md`. -->

A function or a parameter that is not listed is refused when the kernel is built, by name.
[differences.md](differences.md) says where answers differ from NumPy's.
"""

NOTES = """\
| subject | what is supported |
|---|---|
| `np.mgrid`, `np.ogrid`, `np.r_`, `np.c_`, `np.s_`, `np.index_exp` | Subscripts, but no string of options. |
| `.flat` | A loop, `len`, and subscripts by an integer, a slice, integers or a mask. |
| `np.nditer` | A loop over one array or several, in order "K", "C" or "F". Of the flags, `zerosize_ok`. |
| `np.vectorize` | A call of it inside a kernel, which gives a function. That takes no nested lists. |
| `sliding_window_view`, `np.broadcast_arrays` | Views that are only read. |
| `np.pad` | Every mode but `linear_ramp` and a function. |
| `np.quantile` and its kin | Every method but `closest_observation`. |
| `np.histogram` | A count or the edges for `bins`, and no named rule. |
| `np.in1d`, `np.trapz` | Both, with a NumPy that still has them. |
| `np.unstack`, `np.histogramdd` | The number of results, or of variables, must be known at build time. |
"""

#: Why names are refused, with a way round if there is one. A pattern matches a whole name, and the first one counts.
REASONS = {
    "Files": r"load.*|save.*|genfromtxt|from(file|regex|string)|memmap|\.(dumps?|tofile)",
    "Dates and times": r".*(datetime|timedelta|busday).*|isnat",
    "Text. Format the result in the caller.": r"array(2string|_repr|_str)|.*_repr|format_float.*|.*print.*|typename",
    "Other dtypes": r"half|float(16|128)|c?longdouble|complex256|(bytes|str|object)_|void|record|recarray",
    "Other classes. Use plain arrays.": r".*mat(rix)?|poly1d|flatiter|broadcast|nested_iters|ufunc|frompyfunc",
    "Settings and information": r"[gs]et(err.*|bufsize)|get_include|show_.*|info|test|einsum_path",
    "An array's own memory and flags": (
        r".*share.*|require|frombuffer|from_dlpack|"
        r"\.(base|byteswap|ctypes|data|(to_)?device|[gs]etfield|resize|setflags|tobytes)"
    ),
    "Others": r".*",
}
RANDOM = "Each takes all its parameters, and {} has the same methods. See [random numbers](packages.md#random-numbers)."

SPECIAL = """\
## `scipy.special`

Every ufunc, such as `erf`, `gammaln`, `jv` and `betainc`, with `out`, `dtype` and `casting`. On numbers they work in
every group, and on arrays they allocate. A package that calls one [needs SciPy](packages.md#scipy).

Of the functions that SciPy writes in Python, a kernel may call `comb`, `factorial` and `perm` without `exact`,
`lambertw`, `logsumexp`, `softmax`, `log_softmax`, `multigammaln`, `polygamma`, `zeta`, the spherical Bessel functions
and the derivatives such as `jvp`. Each call runs that Python, so it is no quicker than outside a kernel. A result
whose type depends on a value, such as `factorial` of an empty array, raises TypeError.
"""


def supported(module: ModuleType) -> dict[str, Any]:
    public = {name: value for name, value in sorted(vars(module).items()) if name[0] != "_" and callable(value)}
    return {name: value for name, value in public.items() if LOWERINGS.get(value)}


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
        parameters = inspect.signature(LOWERINGS.get(function)).parameters.values()
        spelt = [{p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**"}.get(p.kind, "") + p.name for p in parameters]
        rows.append(f"| `{prefix}{name}` | {', '.join(spelt).replace('*', chr(92) + '*')} |")
    return "\n".join([f"## `{prefix.rstrip('.')}`\n", "| function | parameters |", "|---|---|", *rows, ""])


def refused(module: ModuleType) -> list[str]:
    """Its functions and classes, but for exceptions and the abstract scalar types, which are only ever named."""
    abstract = {base for kind in np.sctypeDict.values() for base in kind.__mro__} - set(np.sctypeDict.values())
    public = {name: getattr(module, name) for name in sorted(module.__all__) if name[0] != "_"}
    return [
        name
        for name, value in public.items()
        if callable(value) and not LOWERINGS.get(value) and value not in abstract
        if not (isinstance(value, type) and issubclass(value, BaseException))
    ]


def refusals() -> str:
    ours = {name.strip(".()") for name in members(Array)}
    names = refused(np) + [f".{name}" for name in dir(np.ndarray) if name[0] != "_" and name not in ours]
    groups: dict[str, list[str]] = {reason: [] for reason in REASONS}
    for name in names:
        groups[next(reason for reason, pattern in REASONS.items() if re.fullmatch(pattern, name))].append(name)
    for module in (np.linalg, np.fft, np.polynomial.polynomial):
        groups[f"In `{module.__name__.replace('numpy', 'np')}`"] = refused(module)
    packages = [name for name in sorted(np.__all__) if name[0] != "_" and isinstance(getattr(np, name), ModuleType)]
    used = ("exceptions", "fft", "lib", "linalg", "polynomial", "random")
    groups["Whole modules"] = [name for name in packages if name not in used]
    rows = [f"| {reason} | {', '.join(f'`{name}`' for name in found)} |" for reason, found in groups.items() if found]
    intro = (
        "These are the rest of NumPy's public names. One that starts with a dot is an attribute of arrays. What is\n"
        "not listed above of `np.lib` and `np.polynomial` is refused too.\n"
    )
    return "\n".join(["## Refused\n", intro, "| subject | names |", "|---|---|", *rows, ""])


def page() -> str:
    numpy = supported(np)
    ufuncs = [name for name, value in numpy.items() if isinstance(value, np.ufunc) and value.signature is None]
    types = [name for name, value in numpy.items() if isinstance(value, type) and issubclass(value, np.generic)]
    rest = {name: value for name, value in numpy.items() if name not in ufuncs + types}
    keywords = (
        "Each takes `out`, `where`, `dtype` and `casting`. Those with one result have `.at`. Those of two operands\n"
        "have `.outer` and, with one result, `.reduce`, `.accumulate` and `.reduceat`, except that `power` reduces no\n"
        "floats."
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
            NOTES,
            with_parameters("np.lib.stride_tricks.", supported(np.lib.stride_tricks)),
            with_parameters("np.polynomial.polynomial.", supported(np.polynomial.polynomial)),
            with_parameters("np.polynomial.polyutils.", supported(np.polynomial.polyutils)),
            with_parameters("np.linalg.", supported(np.linalg)),
            with_parameters("np.fft.", supported(np.fft)),
            paragraph("`np.random`", supported(np.random), RANDOM.format("`RandomState`")),
            paragraph("`np.random.Generator`", sorted(f".{name}()" for cls, name in METHODS if cls is GENERATOR)),
            paragraph("`random`", supported(random), RANDOM.format("`Random`")),
            "From Python 3.12 there is also `binomialvariate`.\n",
            SPECIAL,
            refusals(),
        ]
    )


if __name__ == "__main__":
    print(page(), end="")
