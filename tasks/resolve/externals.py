"""Name the objects of NumPy, SciPy and the standard library by a path that a worker can import."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

from kernelyard.tasks.model.functions import External

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def is_library(namespace: Mapping[str, Any]) -> bool:
    """Whether these globals belong to NumPy, SciPy or the standard library, whose source is never compiled."""
    package = str(namespace.get("__name__")).partition(".")[0]
    if package in sys.stdlib_module_names:
        # A user's own `statistics.py` or `signal.py` is not the standard library's.
        path = namespace.get("__file__")
        return path is None or path.startswith(_STANDARD_LIBRARY) or not path.endswith(".py")
    return package in ("numpy", "scipy")


def external(value: object) -> External | None:
    """The public path of a library's object or of an intrinsic. Importing it gives the same object back."""
    if isinstance(value, ModuleType):
        return External(value.__name__, "") if is_library(vars(value)) else None
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
    name = name if isinstance(name, str) else ""
    if is_intrinsic(value) and _attribute(sys.modules.get(value.__module__), name) is value:
        return External(value.__module__, name)
    if isinstance(value, FunctionType) and not is_library(value.__globals__):
        return None
    homes = list(_homes(value))
    for module in homes:
        if _attribute(module, name) is value:
            return External(module.__name__, name)
    # Objects such as `np.mgrid` do not know their own names.
    for module in homes:
        aliases = [alias for alias, found in vars(module).items() if found is value and not alias.startswith("_")]
        if aliases:
            return External(module.__name__, min(aliases))
    return _method(value, name.rpartition(".")[2])


def is_intrinsic(value: object) -> bool:
    """Whether a dialect implements this function or class, so that its Python body is not to be compiled."""
    return callable(value) and bool(getattr(value, "__kernelyard_intrinsic__", False))


def _attribute(owner: object, path: str) -> object:
    for name in path.split("."):
        owner = getattr(owner, name, None)
    return owner


def _homes(value: object) -> Iterator[ModuleType]:
    """The imported library modules that may export the value, the most public first."""
    home = getattr(value, "__module__", None)
    parts = (home if isinstance(home, str) else type(value).__module__).split(".")
    names = [parts[0].lstrip("_"), *(".".join(parts[:count]) for count in range(1, len(parts) + 1))]
    if (owner := getattr(value, "__self__", None)) is not None:  # `random.random` is a method of a hidden object.
        names.append(type(owner).__module__.removesuffix(".mtrand"))
    if type(value).__name__ == "ufunc":
        names += ["numpy", "scipy.special"]
    for name in dict.fromkeys(names):
        module = sys.modules.get(name)
        if isinstance(module, ModuleType) and is_library(vars(module)):
            yield module


def _method(value: object, name: str) -> External | None:
    """`np.add.outer` or `np.ndarray.sum`."""
    owner = getattr(value, "__self__", None)
    if owner is None:
        owner = getattr(value, "__objclass__", None)
    if owner is None or not name or getattr(owner, name, None) != value:
        return None
    parent = external(owner)
    return parent and External(parent.module, f"{parent.name}.{name}".lstrip("."))
