"""What every group reads of Numba's objects and their stand-ins. `numba_reading` has what group `numba` adds."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FunctionType
from typing import Any

from kernelyard.tasks.model.functions import External, Opaque
from kernelyard.tasks.model.types import SCALARS
from kernelyard.tasks.resolve.numba_types import OMITTED, spell_signature, spell_type
from kernelyard.tasks.resolve.spelling import spell_tuple
from kernelyard.tasks.resolve.stand_ins import is_numbas, role_of
from kernelyard.tasks.resolve.ufuncs import is_ufunc

PRANGE = External("numba", "prange")
_ELSEWHERE = "only Numba and group `numba` can compile"


def is_dispatcher(value: object) -> bool:
    """Whether `@njit`, `@jit` or an adopted package's `@kernel` made this."""
    return is_numbas(value, "numba.core.dispatcher", "Dispatcher") or role_of(value) == "dispatcher"


def is_jitted(value: Any) -> bool:
    """Whether it is a dispatcher whose function was written for Numba."""
    return is_dispatcher(value) and (role_of(value) is None or value.options is not None)


@contextmanager
def intercepting(classes: Iterable[Any], handle: Callable[..., Any]) -> Iterator[None]:
    """Send the calls of these classes' dispatchers to `handle`, after the dispatcher and what it would have called."""

    def replacement(original: Any) -> property:
        """A stand-in's `__call__` is a slot, which it goes on assigning to."""
        return property(lambda self: partial(handle, self, original.__get__(self)), getattr(original, "__set__", None))

    originals = {cls: cls.__call__ for cls in classes}
    for cls, original in originals.items():
        cls.__call__ = replacement(original)
    try:
        yield
    finally:
        for cls, original in originals.items():
            cls.__call__ = original


def numba_constant(value: Any) -> External | Opaque | None:
    """What one of Numba's own objects, other than a dispatcher or a ufunc, means in a kernel."""
    numba, role = sys.modules.get("numba"), role_of(value)
    if (numba is None and role is None) or is_ufunc(value):
        return None
    if value is getattr(numba, "prange", ...) or (role == "name" and value.numba_name == "prange"):
        return PRANGE
    if not isinstance(value, str) and (dtype := spell_type(value)) in SCALARS:
        return External("numpy", "bool" if dtype == "boolean" else str(dtype))
    if role:
        return Opaque(f"stands for a part of Numba, which {_ELSEWHERE}")
    if is_numbas(value, "numba.experimental.jitclass.base", "JitClassType"):
        return Opaque(f"is a jitclass, which {_ELSEWHERE}")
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
    registered = registry is not None and any(overloaded is function for overloaded, _ in registry.globals)
    return registered or bool(getattr(function, "_kernelyard_overloads", ()))


def declared_signatures(dispatcher: Any) -> list[Any]:
    """The signatures given to the decorator, which then forbids others."""
    if role_of(dispatcher):
        return list(dispatcher.declared)
    return [] if dispatcher._can_compile else list(dispatcher.nopython_signatures)


def eager_signatures(dispatcher: Any) -> list[str]:
    """Those of the declared signatures that a kernel's can express."""
    return _spelt(declared_signatures(dispatcher))


def compiled_signatures(dispatcher: Any) -> list[str]:
    """Those of the specialisations that Numba has made."""
    real = dispatcher.made_by_numba if role_of(dispatcher) else dispatcher
    return _spelt(real.signatures if real else ())


def _spelt(signatures: Iterable[Any]) -> list[str]:
    spelt = []
    for signature in signatures:
        given = spell_signature(signature)[0]
        while given and given[-1] == OMITTED:
            given.pop()
        if all(given) and OMITTED not in given:
            spelt.append(spell_tuple([*map(str, given)]))
    return list(dict.fromkeys(spelt))
