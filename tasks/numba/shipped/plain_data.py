"""*Plain data* is what a setting is made of: numbers, strings, dtypes, arrays, and flat containers of them.

It leads to no code, and its text is the same in every process. So it can be hashed wherever it is found, without
taking in the caches and handles that lie beside it.
"""

from __future__ import annotations

import enum
import hashlib
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core import types
from numba.core.dispatcher import Dispatcher

from .origins import in_toolchain, module_of

_SCALARS = (type(None), int, float, complex, str, bytes, np.number, np.bool_, np.dtype, types.Number, enum.Enum)
#: Numba's own public attributes of a dispatcher.
_DISPATCHERS_OWN = ("doc", "locals", "targetoptions")


def plain_text(value: Any) -> str | None:
    """None unless it is plain data. An empty list or dict is not, since it may be a cache that is yet to be filled."""
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return f"{value.dtype!r}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    if type(value) in (list, dict):
        members = value.items() if type(value) is dict else value
        return ascii(value) if value and all(map(_is_constant, members)) else None
    return ascii(value) if _is_constant(value) else None


def _is_constant(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_constant, value))
    return issubclass(type(value), _SCALARS) or (type(value) is type and in_toolchain(module_of(value)))


def own_attributes(item: object) -> dict[str, object]:
    """The attributes that a library has put on a function or on one of its own objects."""
    if isinstance(item, Dispatcher):
        return {name: value for name, value in vars(item).items() if name[0] != "_" and name not in _DISPATCHERS_OWN}
    if isinstance(item, type | ModuleType):
        return {}
    if not isinstance(item, FunctionType) and in_toolchain(module_of(type(item))):
        return {}
    return {name: value for name, value in getattr(item, "__dict__", {}).items() if not name.startswith("__")}


def plain_attributes(item: object) -> dict[str, object]:
    return {name: value for name, value in own_attributes(item).items() if plain_text(value) is not None}
