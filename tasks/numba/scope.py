"""Tell the library's code, which a pack holds, from the code of its workloads and users."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from types import FunctionType

from kernelyard.tasks.numba.inputs import InputLocator
from kernelyard.tasks.numba.model import Library
from kernelyard.tasks.numba.shipped.origins import in_toolchain, module_of, package_of


class Scope:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.locator = InputLocator(library.sources, library.project)
        #: Folders that count as the project's, besides the config's own.
        self.workload_folders: list[Path] = []
        self._search_path = {Path(os.path.abspath(entry)) for entry in sys.path}

    def covers(self, module: str) -> bool:
        named = any(module == name or module.startswith(name + ".") for name in self.library.modules)
        return named and not _is_test(module)

    def holds(self, function: FunctionType) -> bool:
        """Whether the pack is to hold it. Generated code often names no module, and is taken to be the library's."""
        modules = module_of(function), function.__globals__.get("__name__", "")
        return any(map(self.covers, modules)) or not any(module in sys.modules for module in modules)

    def in_project(self, path: Path) -> bool:
        folders = (self.library.project, *self.library.sources, *self.workload_folders)
        installed = path.is_relative_to(sys.base_prefix + "/lib") or any("-packages" in part for part in path.parts)
        return not installed and any(folder and path.is_relative_to(folder) for folder in folders)

    def is_script(self, module: str) -> bool:
        """Whether only the workload has it, so that no other process could import it."""
        if module == "__main__" or _is_test(module):
            return True
        if self.covers(module) or in_toolchain(module):
            return False
        file = getattr(sys.modules.get(package_of(module)), "__file__", None)
        if file is None:
            return False
        path = Path(os.path.abspath(file))
        root = path.parents[1 if path.stem == "__init__" else 0]
        added = {Path(os.path.abspath(entry)) for entry in sys.path} - self._search_path
        return root in added and self.in_project(path)

    def foreign(self, passed: Iterable[object], reached: Iterable[object]) -> object:
        """The outside code on which a function is specialised, given its arguments' items and all its items."""
        for item in passed:
            function = getattr(item, "py_func", None) if not isinstance(item, type) else None
            if isinstance(function, FunctionType) and not self.holds(function):
                return function
        for item in reached:
            if isinstance(item, FunctionType | type) and self.is_script(module_of(item)):
                return item
        return None


def _is_test(module: str) -> bool:
    """Whether pytest loaded it as a test or a plugin."""
    return "@pytest_ar" in getattr(sys.modules.get(module), "__dict__", ())
