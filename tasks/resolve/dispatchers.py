"""Read Numba's objects without importing Numba: if the user's module holds one, Numba is already loaded."""

from __future__ import annotations

import sys
from types import FunctionType
from typing import Any

from kernelyard.tasks.model.functions import External, Opaque
from kernelyard.tasks.resolve.spelling import spell_array, spell_tuple

PRANGE = External("numba", "prange")


def _is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_dispatcher(value: object) -> bool:
    """Whether `@njit` or `@jit` made this."""
    return _is_a(value, "numba.core.dispatcher", "Dispatcher")


def numba_constant(value: Any) -> External | Opaque | None:
    """What one of Numba's own objects, other than a dispatcher, means in a kernel."""
    numba = sys.modules.get("numba")
    if numba is None:
        return None
    if value is getattr(numba, "prange", None):
        return PRANGE
    if _is_a(value, "numba.core.types", "Number") or _is_a(value, "numba.core.types", "Boolean"):
        return External("numpy", value.name)
    if _is_a(value, "numba.experimental.jitclass.base", "JitClassType"):
        return Opaque("is a jitclass, which only Numba can compile")
    if isinstance(value, FunctionType):
        home = str(value.__globals__.get("__name__"))
    else:
        home = (value if isinstance(value, type) else type(value)).__module__
    if str(home).partition(".")[0] != "numba":
        return None
    if isinstance(value, FunctionType | type):
        return Opaque("belongs to Numba, and only Numba can compile it")
    return Opaque(f"is a Numba {type(value).__name__.lstrip('_')}, which only Numba can compile")


def is_overloaded(function: FunctionType) -> bool:
    """Whether `@overload` gives the function another body under Numba."""
    registry = getattr(sys.modules.get("numba.core.typing.templates"), "builtin_registry", None)
    return registry is not None and any(overloaded is function for overloaded, _ in registry.globals)


def eager_signatures(dispatcher: Any) -> list[str]:
    """The signatures given to the decorator, which then forbids others."""
    return [] if dispatcher._can_compile else compiled_signatures(dispatcher)


def compiled_signatures(dispatcher: Any) -> list[str]:
    """Those of the dispatcher's specialisations that a kernel's signature can express."""
    spelt = []
    for signature in dispatcher.signatures:
        given = list(signature)
        while given and _is_a(given[-1], "numba.core.types", "Omitted"):
            given.pop()
        if spelling := _spell_types(given):
            spelt.append(spelling)
    return spelt


def spell_type(numba_type: Any) -> str | None:
    """A Numba type in our spelling, or None for any other object and for the types that we lack."""
    types = "numba.core.types"
    if _is_a(numba_type, types, "Literal"):
        return spell_type(numba_type.literal_type)
    if _is_a(numba_type, types, "Boolean"):
        return "boolean"
    if _is_a(numba_type, types, "Number"):
        return str(numba_type.name)
    if _is_a(numba_type, types, "NoneType"):
        return "None"
    if _is_a(numba_type, types, "BaseAnonymousTuple"):
        return _spell_types(list(numba_type))
    if _is_a(numba_type, types, "Array") and (dtype := spell_type(numba_type.dtype)):
        return spell_array(dtype, numba_type.ndim, numba_type.layout)
    return None


def _spell_types(numba_types: list[Any]) -> str | None:
    items = [spelling for item in numba_types if (spelling := spell_type(item))]
    return spell_tuple(items) if len(items) == len(numba_types) else None
