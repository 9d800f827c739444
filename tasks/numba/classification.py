"""Sort the things that Numba compiles into those that a pack should hold and the rest."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from types import FunctionType
from typing import Any

from numba.core import types
from numba.stencils.stencil import StencilFunc

from kernelyard.tasks.numba.model import Refusal
from kernelyard.tasks.numba.scope import Scope
from kernelyard.tasks.numba.shipped.fingerprint import Fingerprint, Unstorable
from kernelyard.tasks.numba.shipped.origins import full_name, module_of, package_of
from kernelyard.tasks.resolve.spelling import spell_array, spell_tuple


def concerns_pack(scope: Scope, function: FunctionType, implementation: bool, nested: bool) -> bool:
    """An overload's `implementation` lives on inside its callers, and needs no entry of its own.

    Numba's own functions count when Python calls them: the methods of a typed list, a structref's constructor.
    """
    if implementation and nested:
        return False
    module = module_of(function)
    if package_of(module) == "numba" and not scope.covers(function.__globals__.get("__name__", "")):
        return not nested and not module.startswith("numba.stencils")
    return scope.holds(function)


def foreign_reason(scope: Scope, function: FunctionType, arguments: Sequence[Any]) -> str | None:
    """Why no pack could hold this specialisation, if it is one on the user's own code."""
    fingerprint = Fingerprint()
    passed: list[object] = []
    with contextlib.suppress(Unstorable, RecursionError):
        fingerprint.describe(tuple(argument for argument in arguments if not isinstance(argument, types.Omitted)))
        passed += fingerprint.items
        fingerprint.digest(fingerprint.refer_jitted(function))
    instances = [argument for argument in arguments if isinstance(argument, types.ClassInstanceType)]
    methods = [method.py_func for instance in instances for method in instance.jit_methods.values()]
    outside = scope.foreign(passed, [*fingerprint.items, *methods])
    return outside and f"it is specialised on {outside}, which is outside `modules`"


def note_stencil_calls(scope: Scope, refusals: dict[Refusal, None]) -> None:
    """A stencil that Python calls is compiled outside any dispatcher."""
    call = StencilFunc.__call__

    def noting(stencil: Any, *arguments: object, **keywords: object) -> object:
        function = stencil.kernel_ir.func_id.func
        if scope.holds(function):
            reason = "Numba compiles a stencil at every call from Python; call it from an `@njit` function"
            refusals[Refusal(full_name(function), "(...)", reason)] = None
        return call(stencil, *arguments, **keywords)

    StencilFunc.__call__ = noting


def spell(arguments: Sequence[Any]) -> str:
    """A signature as a config would have it, as far as that goes, and without addresses."""
    return spell_tuple([_spell(argument) for argument in arguments])


def _spell(kind: Any) -> str:
    if type(kind) is types.Array:
        return ("" if kind.mutable else "readonly ") + spell_array(_spell(kind.dtype), kind.ndim, kind.layout)
    if isinstance(kind, types.Dispatcher):
        return full_name(kind.dispatcher.py_func)
    if isinstance(kind, types.Omitted):
        return f"default {getattr(kind.value, '__name__', None) or repr(kind.value)}"
    if isinstance(kind, types.BaseAnonymousTuple):
        return spell(kind.types)
    if isinstance(kind, types.ClassInstanceType):
        return str(kind.classname)
    return {types.none: "None", types.boolean: "boolean"}.get(kind) or str(kind)
