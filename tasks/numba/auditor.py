"""For `kernelyard verify`: record what Numba still compiles while a pack is active, by watching its compiler."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numba.core.compiler import CompilerBase
from numba.core.targetconfig import ConfigStack

from kernelyard.tasks.numba.classification import concerns_pack, foreign_reason, note_stencil_calls, outside_refusal
from kernelyard.tasks.numba.model import Refusal
from kernelyard.tasks.numba.scope import Scope
from kernelyard.tasks.numba.shipped import hooks
from kernelyard.tasks.numba.shipped.facts import spell
from kernelyard.tasks.numba.shipped.hooks import Loop
from kernelyard.tasks.numba.shipped.origins import full_name


class Auditor:
    """Create it before the pack is activated, so that it sees only the ufunc loops that the pack does not supply."""

    def __init__(self, scope: Scope) -> None:
        self.compiled: dict[Refusal, None] = {}
        self._scope = scope
        self._judged: set[Any] = set()
        compile_core = CompilerBase._compile_core

        def watching(compiler: Any) -> Any:
            state, nested = compiler.state, bool(ConfigStack())
            function, arguments, flags = state.func_id.func, state.args, state.flags
            result = compile_core(compiler)
            self._judged.add(result.library)
            implementation = flags.no_cpython_wrapper or flags.no_compile
            if concerns_pack(scope, function, implementation, nested):
                reason = foreign_reason(scope, function, arguments)
                self.compiled[Refusal(full_name(function), spell(arguments), reason or "", bool(reason))] = None
            elif not (implementation and nested) and (refusal := outside_refusal(scope, function, arguments)):
                self.compiled[refusal] = None
            return result

        CompilerBase._compile_core = watching
        hooks.intercept_loops(self)
        note_stencil_calls(scope, self.compiled)

    def owns(self, library: Any) -> bool:
        return True

    def loop(self, loop: Loop, build: Callable[[], Any]) -> Any:
        module = loop.environment.globals.get("__name__", "")
        info = build()
        if loop.inner not in self._judged and self._scope.covers(module):
            self.compiled[Refusal(f"{module}.{loop.qualname}", f"({loop.kind} loop)", "")] = None
        self._judged.add(info.library)
        return info
