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
from kernelyard.tasks.numba.shipped.facts import spell
from kernelyard.tasks.numba.shipped.fingerprint import Fingerprint, Unstorable
from kernelyard.tasks.numba.shipped.origins import full_name, in_toolchain, module_of, package_of

_MOVE_IT = "move it to a module that the workload imports, and add that to `modules`"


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
    if outside is None:
        return None
    if scope.is_script(module_of(outside)):
        return f"it is specialised on {full_name(outside)}, which is the workload's own; {_MOVE_IT}"
    return f"it is specialised on {full_name(outside)}, which is outside `modules`; {_add(module_of(outside))}"


def outside_refusal(scope: Scope, function: FunctionType, arguments: Sequence[Any]) -> Refusal | None:
    """For a function that does not concern the pack, unless it is Numba's own."""
    module = module_of(function)
    if in_toolchain(module):
        return None
    name, signature = full_name(function), spell(arguments)
    if scope.is_script(module):
        return Refusal(name, signature, f"it is the workload's own, so no other process has it; {_MOVE_IT}", True)
    reason = foreign_reason(scope, function, arguments)
    if reason and _MOVE_IT in reason:
        return Refusal(name, signature, reason, foreign=True)
    return Refusal(name, signature, f"it is outside `modules`; {_add(module)}", package=package_of(module))


def _add(module: str) -> str:
    return f'add "{package_of(module)}" to them'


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
