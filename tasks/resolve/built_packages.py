"""Keep a package that an earlier build left from taking the place of the functions that it was built from.

A library may prefer its kernels, as in `try: from ._kernels import f`. It is imported as before its first build, with
the built package hidden. One that cannot do without it is shown it, and has its own functions put back afterwards.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from importlib.machinery import FileFinder, ModuleSpec
from types import ModuleType
from typing import Any

from kernelyard.tasks.resolve.stand_ins import is_stand_in_module


class BuiltPackages:
    def __init__(self, is_users: Callable[[str, str], bool]) -> None:
        """`is_users` takes a module's name and file."""
        self._is_users = is_users
        #: The folders of those that an import has failed without.
        self._needed: set[str] = set()
        #: Those that the import in progress has asked for in vain. None between imports.
        self._hidden: list[str] | None = None
        #: By module and name, the last callable other than a kernel that was seen there.
        self._bindings: dict[tuple[str, str], object] = {}
        find_spec = FileFinder.find_spec

        def find(finder: FileFinder, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
            spec = find_spec(finder, name, target)
            return self._screen(spec) if spec else None

        FileFinder.find_spec = find  # type: ignore[assignment, method-assign]

    def import_without(self, load: Callable[[], ModuleType]) -> ModuleType:
        while True:
            self._hidden, before = [], set(sys.modules)
            try:
                module = load()
            except BaseException:
                if not self._hidden:
                    raise
                self._needed.add(self._hidden[-1])
                for name in self._users_modules().keys() - before:
                    del sys.modules[name]
            else:
                self._restore_functions()
                return module
            finally:
                self._hidden = None

    def _screen(self, spec: ModuleSpec) -> ModuleSpec | None:
        folder = os.path.dirname(spec.origin or "")
        if not folder or not self._is_users(spec.name, folder) or not _is_built(folder):
            return spec
        if spec.submodule_search_locations and folder not in self._needed:
            if self._hidden is not None:
                self._hidden.append(folder)
                return None
            if _stand_in_is_asking():  # A workload may import the package for itself.
                return None
        note_bindings = self._note_bindings

        class Watched(ModuleType):
            def __getattribute__(self, name: str) -> Any:
                if not name.startswith("__"):
                    note_bindings()
                return super().__getattribute__(name)

        spec.loader.create_module = lambda spec: Watched(spec.name)  # type: ignore[method-assign, union-attr]
        return spec

    def _users_modules(self) -> dict[str, dict[str, Any]]:
        scopes = {name: vars(module) for name, module in list(sys.modules.items()) if type(module) is ModuleType}
        files = {name: str(scope.get("__file__")) for name, scope in scopes.items()}
        return {name: scopes[name] for name, file in files.items() if file[-3:] == ".py" and self._is_users(name, file)}

    def _note_bindings(self) -> None:
        """A kernel is about to be handed out, and may then be bound to one of these names."""
        for module, scope in self._users_modules().items() if self._hidden is not None else ():
            own = {(module, name): value for name, value in scope.items() if callable(value) and not _is_kernel(value)}
            self._bindings.update(own)

    def _restore_functions(self) -> None:
        scopes = self._users_modules() if self._bindings else {}
        replaced = {}
        for (module, name), function in self._bindings.items():
            if _is_kernel(kernel := scopes.get(module, {}).get(name)):
                scopes[module][name] = replaced[id(kernel)] = function
        for scope in scopes.values():
            scope.update({name: replaced[id(value)] for name, value in scope.items() if id(value) in replaced})


def _is_built(folder: str) -> bool:
    return os.path.isdir(os.path.join(folder, "_kernelyard"))


def _is_kernel(value: object) -> bool:
    return "._kernelyard." in str(type(value).__module__)


def _stand_in_is_asking() -> bool:
    frame: Any = sys._getframe()
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith((__name__, "importlib", "_frozen_import")):
        frame = frame.f_back
    return is_stand_in_module(frame.f_globals)
