"""Find the compiled code for the decorated functions of an adopted package.

Its `_jit.py` calls `kernel_for` and `ufunc_for`, so neither may change. Each raises LookupError with a reason.
"""

from __future__ import annotations

import math
import os
import sys
import zlib
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from . import values

#: Each kernel's exported name, the module and path by which the config names it, its layout if it is a ufunc, the
#: positions in `FILES` of those that it depends on, and its own in `FUNCTIONS`. The build fills in the tables.
KERNELS: list[tuple[str, str, str, str | None, tuple[int, ...], int]] = []
#: Each source file's package, its path in that, and its `checksum`.
FILES: list[tuple[str, str, int]] = []
#: Each function's name, the `summary` of each constant that it reads, and the position here of each that it calls.
#: Those two are by their dotted paths in its text, and a default is by its parameter's name after a `=`.
FUNCTIONS: list[tuple[str, dict[str, list[object]], dict[str, int]]] = []

#: A constant that was computed at import may differ in its last bits from one CPU or libm to the next.
_TOLERANCE = 1e-6
_MAX_ITEMS = 64
_UNKNOWN = object()


def _limit_threads() -> None:
    """A user who has limited Numba's threads means the same for the kernels that take its place."""
    if "NUMBA_NUM_THREADS" in os.environ:
        os.environ.setdefault("KERNELYARD_NUM_THREADS", os.environ["NUMBA_NUM_THREADS"])


def checksum(source: bytes) -> int:
    return zlib.crc32(source.replace(b"\r\n", b"\n"))


def summary(value: Any) -> list[object] | None:
    """A few literals that tell one constant from another, or None for a kind that is not compared."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufc":
        value = value.item()
    if value is None or type(value) in (bool, int, str, bytes):
        return [value]
    if type(value) in (float, complex):
        return [part if math.isfinite(part) else repr(part) for part in (value.real, value.imag)]
    if isinstance(value, np.dtype) or (isinstance(value, type) and value in np.sctypeDict.values()):
        return [np.dtype(value).kind, np.dtype(value).itemsize]
    if type(value) in (tuple, list):
        parts = [summary(item) for item in value[:_MAX_ITEMS]]
        return [len(value), *(each for part in parts for each in part or ())] if all(parts) else None
    if type(value) is np.ndarray and value.dtype.kind in "biufc":
        with np.errstate(all="ignore"):
            return summary([*value.shape, np.abs(value).sum(dtype=np.float64)])
    return None


def kernel_for(subject: Any, otherwise: Callable[..., object], exact: bool) -> Any:
    """A kernel that passes the calls which it cannot take to `otherwise`, after a reason."""
    library, name = _library(), _export_of([subject], None)
    found = [export for export in library.native.exports(name) if export[3]]
    if not found:
        raise LookupError("its kernel failed to build")
    kernel = library._kernel_class(found[0][0], name, library.package, library.native.description(found[0][0]), exact)
    kernel._refuse = lambda args, kwargs: otherwise(_Missing(args, kwargs or {}), *args, **kwargs or {})
    kernel._reconsider = lambda refusal, args, kwargs: otherwise(refusal, *args, **kwargs or {})
    return kernel


def ufunc_for(subject: Any, loops: Sequence[Any]) -> Any:
    """A ufunc with these loops. A config names its plain function if it is decorated only when it is needed."""
    candidates = [subject] if subject.options.get("locals") else [subject, subject.py_func]
    name = _export_of(candidates, "".join((subject.layout or "").split()))
    return _library().ufunc_with(name, loops, subject.options.get("identity"))


class _Missing:
    """The reason for a call that fits no signature. Numba takes such calls without a word, so it is spelt on demand."""

    def __init__(self, args: Sequence[object], kwargs: dict[str, object]) -> None:
        self.args, self.kwargs = args, kwargs

    def __str__(self) -> str:
        given = [*map(values.describe, self.args), *(f"{k}={values.describe(v)}" for k, v in self.kwargs.items())]
        return f"it was not compiled for ({', '.join(given)})"


def _library() -> Any:
    _limit_threads()
    return sys.modules[__name__.rsplit(".", 2)[0]]._kernelyard_library


def _export_of(candidates: Sequence[object], layout: str | None) -> str:
    for name, module, path, own_layout, files, function in KERNELS:
        if own_layout == layout and any(_at(module, path) is candidate for candidate in candidates):
            for position in files:
                _check(*FILES[position])
            _check_values(candidates[0], function, set())
            return name
    raise LookupError("it was not compiled" + (f" for the layout {layout}" if layout else ""))


def _at(module: str, path: str) -> object:
    """What is there already. Nothing is imported, and no property runs."""
    found = sys.modules.get(module)
    for name in path.split("."):
        found = getattr(found, "__dict__", {}).get(name)
    return found.__func__ if isinstance(found, staticmethod) else found


def _check(package: str, path: str, expected: int) -> None:
    try:
        with open(os.path.join(sys.modules[package].__path__[0], path), "rb") as file:
            source = file.read()
    except (FileNotFoundError, NotADirectoryError):  # A frozen application has no source, and so none that can change.
        return
    if checksum(source) != expected:
        raise LookupError(f"{package.replace('.', '/')}/{path} has changed since it was compiled")


def _check_values(subject: Any, position: int, seen: set[tuple[object, int]]) -> None:
    """The same source may give other values: from the environment, or because the program has assigned to a global."""
    function = getattr(subject, "py_func", subject)
    if type(function) is not FunctionType or (function, position) in seen:
        return
    seen.add((function, position))
    name, constants, callees = FUNCTIONS[position]
    if function.__code__.co_name != name:
        raise LookupError(f"it was compiled with the function `{name}`, and now has `{function.__name__}` in its place")
    for path, expected in constants.items():
        found = summary(_read(function, path))
        if found is not None and not (len(found) == len(expected) and all(map(_agree, found, expected))):
            raise LookupError(f"`{path.lstrip('=')}` had another value when `{name}` was compiled")
    for path, callee in callees.items():
        _check_values(_read(function, path), callee, seen)


def _agree(one: object, other: object) -> bool:
    if type(one) is float and type(other) is float:
        return math.isclose(one, other, rel_tol=_TOLERANCE)
    return one == other


def _read(function: FunctionType, path: str) -> object:
    code, (first, *attributes) = function.__code__, path.split(".")
    found: object
    if first.startswith("="):
        defaults = dict(
            zip(code.co_varnames[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1], strict=False)
        )
        return {**defaults, **(function.__kwdefaults__ or {})}.get(first[1:], _UNKNOWN)
    if first in code.co_freevars and function.__closure__:
        found = function.__closure__[code.co_freevars.index(first)].cell_contents
    else:
        found = function.__globals__.get(first, _UNKNOWN)
    for name in attributes:
        found = getattr(found, name, _UNKNOWN)
    return found
