"""Whose code something is. The toolchain's own needs no inspection, since its version is checked."""

from __future__ import annotations

import sys

_TOOLCHAIN = sys.stdlib_module_names - {"__main__"} | {"numba", "llvmlite", "numpy"}


def module_of(thing: object) -> str:
    """The name of the module that defines a function or class; empty for generated code that names none."""
    module = getattr(thing, "__module__", None)
    return module if isinstance(module, str) else ""


def package_of(module: str) -> str:
    return module.partition(".")[0]


def in_toolchain(module: str) -> bool:
    return package_of(module) in _TOOLCHAIN


def full_name(thing: object) -> str:
    name = getattr(thing, "__qualname__", None) or getattr(thing, "__name__", "")
    return f"{module_of(thing) or '<generated>'}.{name}"
