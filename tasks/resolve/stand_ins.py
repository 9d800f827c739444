"""Recognise Numba's objects, and those that stand for them in an adopted package's `_jit.py`.

Numba is never imported for this: if the user's module holds one of its objects, it is already loaded.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Literal

#: `_jit.py` files are in users' repositories, so these values and the attributes that go with them cannot change.
#:
#: - A dispatcher has `py_func`, `declared` signatures, and the `options` of its decorator, or None for `@kernel`.
#: - A ufunc has those three, and a `layout`, which is None for `@vectorize`.
#: - A type has as its `repr` an expression in the names of `numba.types`.
#: - A name has a `numba_name`, its path below `numba`. What that decorator has made of a function also has the
#:   `py_func`, and the decorator's `arguments` and `options`.
#:
#: Three more have no role, since they are plain functions and classes.
#:
#: - An overloaded function has `_kernelyard_overloads`: pairs of a typing function and the keywords of `overload`.
#: - One under `register_jitable` has that decorator's keywords as `_kernelyard_options`.
#: - A jitclass derives from the plain class, and has the decorator's argument as its own `_kernelyard_spec`.
Role = Literal["dispatcher", "ufunc", "type", "name"]


def role_of(value: object) -> Role | None:
    role: Role | None = getattr(type(value), "_kernelyard_role", None)
    return role


def is_stand_in_module(scope: Mapping[str, object]) -> bool:
    """Whether these are the globals of a `_jit.py`."""
    cls = scope.get("Dispatcher")
    return isinstance(cls, type) and getattr(cls, "_kernelyard_role", None) == "dispatcher"


def is_numbas(value: object, module: str, cls: str) -> bool:
    """Whether it is an instance of one of Numba's classes."""
    return isinstance(value, getattr(sys.modules.get(module), cls, ()))
