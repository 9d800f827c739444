"""Dialect groups: which statements a kernel may use, and how it is rewritten."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Group:
    """Plain data, so that planning a build imports no dialect. Its `repr` is stable enough for a key."""

    name: str
    #: Built-in dialects, by name.
    dialects: tuple[str, ...]
    #: Whether indices and the arithmetic of Python ints are checked.
    checked: bool = True
    #: Whether floating-point sums and products may be reassociated and contracted.
    reassociate: bool = False
    #: Whether `prange` loops and large array expressions run on threads. A kernel's `parallel = true` sets it.
    parallel: bool = False
    #: Whether the parameters in the LLVM IR carry their type trees, as Enzyme reads them.
    enzyme_types: bool = False
    #: The dialects that change how functions are read: `NUMBA`, and the user's own as `module:attribute`. A function's
    #: key covers what it uses of them.
    extensions: tuple[str, ...] = field(default=(), repr=False)


NUMBA = "numba"

_SCALAR = ("flow", "arith", "libm", "python", "numpy", "custom")
_LOOPS = (*_SCALAR, "array")
_NUMPY = (*_LOOPS, "heap")

GROUPS = {
    group.name: group
    for group in (
        Group("numpy", _NUMPY),
        Group("loops", _LOOPS),
        Group("scalar", _SCALAR),
        Group("fast", _NUMPY, checked=False, reassociate=True),
        Group(NUMBA, (*_NUMPY, NUMBA), extensions=(NUMBA,)),
    )
}
