"""Numba's own functions and classes, or their stand-ins: the name of each, or why a kernel cannot use it."""

from __future__ import annotations

import ctypes
import sys
from types import FunctionType, MethodType
from typing import Any

from kernelyard.tasks.model.functions import Opaque
from kernelyard.tasks.model.jitted import FUNCTIONS, NumbaName
from kernelyard.tasks.resolve.stand_ins import is_numbas, is_stand_in_module, role_of

_BY_PYTHON = "write what it does as a jitted function"
_BY_ARRAYS = "pass an array in place of the pointer"
#: What completes a sentence about each, by the last part of its name or of its class's.
_REFUSED = {
    "intrinsic": f"is an `@intrinsic`, whose LLVM code only Numba can write; {_BY_PYTHON}, or as a dialect's operation",
    "stencil": "makes a stencil inside a function; put `@stencil` on a function of the module",
    "carray": f"makes an array of a pointer, and a kernel has no pointers; {_BY_ARRAYS}",
    "farray": f"makes an array of a pointer, and a kernel has no pointers; {_BY_ARRAYS}",
    "_LAPACK": "is private to Numba; use `np.linalg`",
    "_BLAS": "is private to Numba; use `np.dot` or `@`",
    "ExternalFunction": f"is a C function, which a kernel cannot call; {_BY_PYTHON}",
}
_REFUSED["_Intrinsic"] = _REFUSED["intrinsic"]
_ON_A_GPU = "belongs to `numba.cuda`; write the loop with `prange`, and build it for a GPU target"
_STRUCTREF = "is a structref, which only Numba can compile; use a `jitclass`, or a namedtuple of arrays"
_FOREIGN = f"is a ctypes or cffi function, which a kernel cannot call; {_BY_PYTHON}"


def numba_name(value: Any) -> NumbaName | Opaque | None:
    """None for what is not Numba's, and for `prange`, which every group has."""
    if isinstance(value, ctypes._CFuncPtr) or type(value).__module__ == "_cffi_backend":  # type: ignore[attr-defined]
        return Opaque(_FOREIGN)
    proxy = getattr(sys.modules.get("numba.experimental.structref"), "StructRefProxy", ())
    if isinstance(value, type) and issubclass(value, proxy):
        return Opaque(_STRUCTREF)
    path = _path_of(value)
    if path is None or path[-1] == "prange":
        return None
    if "cuda" in path:
        return Opaque(_ON_A_GPU)
    if "types" in path and (path[-1][0].isupper() or path[-1] == "optional") and path[-1] not in _REFUSED:
        return NumbaName(f"types.{path[-1][0].upper()}{path[-1][1:]}")
    start = next((place for place, part in enumerate(path) if part in ("List", "Dict")), None)
    name = path[-1] if start is None else ".".join(["typed", *path[start:]])
    if name in FUNCTIONS:
        return NumbaName(name)
    return Opaque(_REFUSED.get(name, f"is a part of Numba that only Numba can compile; {_BY_PYTHON}"))


def _path_of(value: Any) -> list[str] | None:
    """Below `numba`. An instance has its class's."""
    if role_of(value) == "name":
        return str(value.numba_name).split(".")
    if role_of(value) == "type":  # A class that the stand-ins have only as a name.
        return ["types", repr(value)]
    if isinstance(value, type) and getattr(value, "_kernelyard_role", None) == "type":
        return ["types", value.__name__]
    if isinstance(value, FunctionType) and is_stand_in_module(value.__globals__):
        return [value.__name__]
    if is_numbas(value, "numba.core.withcontexts", "_ObjModeContextType"):
        return ["objmode"]
    owner = value.__func__ if type(value) is MethodType else value
    owner = owner if isinstance(owner, FunctionType | type) else type(owner)
    home = owner.__globals__.get("__name__") if isinstance(owner, FunctionType) else owner.__module__
    package, *below = str(home).split(".")
    return [*below, *owner.__qualname__.split(".")] if package == "numba" else None
