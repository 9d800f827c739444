"""Which module a function or class comes from, and whether that is part of Python, NumPy or Numba.

Those are the *toolchain*. Their code is never hashed, since their versions are checked.
"""

from __future__ import annotations

import os
import sys

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def module_of(thing: object) -> str:
    """The name of the module that defines a function or class; empty for generated code that names none."""
    module = getattr(thing, "__module__", None)
    return module if isinstance(module, str) else ""


def package_of(module: str) -> str:
    return module.partition(".")[0]


def in_toolchain(module: str) -> bool:
    package = package_of(module)
    if package not in sys.stdlib_module_names or package == "__main__":
        return package in ("numba", "llvmlite", "numpy")
    # A library's own `wave.py` or `statistics.py` is not Python's.
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    return path.startswith(_STANDARD_LIBRARY) or not path.endswith(".py")


def is_installed(package: object) -> bool:
    """A frozen application, such as PyInstaller makes, has no site-packages, and nothing in it can be edited."""
    path = getattr(package, "__file__", None) or ""
    return "-packages" in path or bool(path and getattr(sys, "frozen", False))


def full_name(thing: object) -> str:
    name = getattr(thing, "__qualname__", None) or getattr(thing, "__name__", "")
    return f"{module_of(thing) or '<generated>'}.{name}"
