"""Refer to a library's objects by name, where Numba's pickles would copy them."""

from __future__ import annotations

import pkgutil
import sys
import weakref
from types import FrameType, FunctionType
from typing import Any

from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from kernelyard.tasks.numba.scope import Scope
from kernelyard.tasks.numba.shipped.origins import module_of


class ImportNames:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        #: Dispatchers created after the import. A process that has only imported cannot find them by name.
        self._made_by_calls: weakref.WeakSet[object] = weakref.WeakSet()
        for cls in (Dispatcher, UFuncDispatcher):
            self._track_construction(cls)

    def _track_construction(self, cls: Any) -> None:
        original = cls.__init__

        def initialise(dispatcher: object, *arguments: object, **keywords: object) -> None:
            original(dispatcher, *arguments, **keywords)
            if not self._importing(sys._getframe()):
                self._made_by_calls.add(dispatcher)

        cls.__init__ = initialise

    def _importing(self, frame: FrameType | None) -> bool:
        while frame:
            if frame.f_code.co_name == "<module>" and not self._scope.is_script(frame.f_globals.get("__name__", "")):
                spec = frame.f_globals.get("__spec__")
                if getattr(spec, "_initializing", False):
                    return True
            frame = frame.f_back
        return False

    def of(self, thing: Any) -> str | None:
        """A name for `pkgutil.resolve_name`, if importing gives this object one."""
        dispatcher = getattr(thing, "_dispatcher", thing) if not isinstance(thing, type) else None
        if isinstance(dispatcher, Dispatcher | UFuncDispatcher) and dispatcher in self._made_by_calls:
            return None
        home, qualname = module_of(thing), getattr(thing, "__qualname__", "")
        if home in sys.modules and not self._scope.is_script(home):
            found: Any = sys.modules[home]
            for part in qualname.split("."):
                found = getattr(found, part, None)
            if found is thing:
                return f"{home}:{qualname}"
            if isinstance(found, Dispatcher) and found.py_func is thing and found not in self._made_by_calls:
                return f"{home}:{qualname}.py_func"
        if isinstance(thing, FunctionType) and "<locals>" in qualname:
            return None
        for module in (home, *filter(self._scope.covers, list(sys.modules))):
            if module in sys.modules and not self._scope.is_script(module):
                for name, value in list(vars(sys.modules[module]).items()):
                    if value is thing and name.isidentifier():
                        return f"{module}:{name}"
        return None

    def reduce(self, thing: object) -> tuple[Any, ...] | None:
        name = self.of(thing)
        return None if name is None else (pkgutil.resolve_name, (name,))
