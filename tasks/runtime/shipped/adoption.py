"""Find the compiled code for the decorated functions of an adopted package.

Its `_jit.py` calls `kernel_for` and `ufunc_for`, so neither may change. Each raises LookupError with a reason.
"""

from __future__ import annotations

import os
import sys
import zlib
from collections.abc import Callable, Sequence
from typing import Any

from . import values

#: Each kernel's exported name, the module and path by which the config names it, its layout if it is a ufunc, and the
#: positions in `FILES` of those that it depends on. The build fills in both tables.
KERNELS: list[tuple[str, str, str, str | None, tuple[int, ...]]] = []
#: Each source file's package, its path in that, and its `checksum`.
FILES: list[tuple[str, str, int]] = []


def _limit_threads() -> None:
    """A user who has limited Numba's threads means the same for the kernels that take its place."""
    if "NUMBA_NUM_THREADS" in os.environ:
        os.environ.setdefault("KERNELYARD_NUM_THREADS", os.environ["NUMBA_NUM_THREADS"])


def checksum(source: bytes) -> int:
    return zlib.crc32(source.replace(b"\r\n", b"\n"))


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
    for name, module, path, own_layout, files in KERNELS:
        if own_layout == layout and any(_at(module, path) is candidate for candidate in candidates):
            for position in files:
                _check(*FILES[position])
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
