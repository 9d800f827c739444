"""Import the user's modules from their source, and note which files that reads. For the child process only."""

from __future__ import annotations

import importlib
import linecache
import marshal
import os
import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import decode_source
from io import StringIO
from os.path import normcase
from types import CodeType, ModuleType
from typing import Any

from kernelyard.tasks.resolve.built_packages import BuiltPackages
from kernelyard.tasks.resolve.suggestions import suggestion

_OURS = normcase(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))) + os.sep
_STANDARD_LIBRARY = normcase(os.path.dirname(os.__file__)) + os.sep


class Missing(Exception):
    """The config names a module or function that does not exist."""


class Importer:
    def __init__(self, roots: Sequence[str]) -> None:
        self.files: set[str] = set()
        self._roots = [os.path.abspath(root) for root in roots]
        self._importing = False
        self._packages: set[str] = set()
        self._built = BuiltPackages(self._is_users)
        sys.path[:0] = self._roots
        self._bypass_bytecode()
        self._compile_as_if_cached()
        sys.addaudithook(self._note_data_file)

    def load(self, name: str) -> ModuleType:
        """Import a module. Raises Missing if there is none of that name, and otherwise whatever the module raises."""
        self._unshadow(name.partition(".")[0])
        self._packages.add(name.partition(".")[0])
        self._importing = True
        try:
            return self._built.import_without(lambda: importlib.import_module(name))
        except ModuleNotFoundError as error:
            if error.name and f"{name}.".startswith(f"{error.name}."):
                raise Missing(self._explain(error.name)) from None
            raise
        finally:
            self._importing = False

    def _is_users(self, module: str, path: str) -> bool:
        return module.partition(".")[0] in self._packages or not is_installed(path)

    def _bypass_bytecode(self) -> None:
        """A `.pyc` is trusted by its source's size and time in seconds, which a quick edit can leave the same."""
        cached_code = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            if is_installed(loader.path):
                return cached_code(loader, name)
            self.files.add(loader.path)
            data = loader.get_data(loader.path)
            code = loader.source_to_code(data, loader.path)
            # With no time, the entry is never refreshed: we describe the text that ran, even if the file changes.
            linecache.cache[loader.path] = (len(data), None, StringIO(decode_source(data)).readlines(), loader.path)
            return code

        SourceFileLoader.get_code = get_code  # type: ignore[assignment, method-assign]

    @staticmethod
    def _compile_as_if_cached() -> None:
        """A set of literals has another order once it has been through a `.pyc`, and a global's order is in the key."""
        compile_source = SourceFileLoader.source_to_code

        def source_to_code(loader: SourceFileLoader, *args: Any, **keywords: Any) -> Any:
            code = compile_source(loader, *args, **keywords)
            return marshal.loads(marshal.dumps(code)) if is_installed(loader.path) else code

        SourceFileLoader.source_to_code = source_to_code  # type: ignore[assignment, method-assign]

    def _note_data_file(self, event: str, arguments: tuple[Any, ...]) -> None:
        """A table that a module loads while it is imported ends up in the kernels, so make must know of it."""
        if event != "open" or not self._importing:
            return
        path, _, flags = arguments
        if isinstance(path, str | os.PathLike) and not flags & (os.O_WRONLY | os.O_RDWR):
            path = os.path.abspath(os.fsdecode(path))
            inside = any(normcase(path).startswith(normcase(os.path.join(root, ""))) for root in self._roots)
            if inside and not is_installed(path) and "__pycache__" not in path:
                self.files.add(path)

    def _unshadow(self, package: str) -> None:
        """Let the user's `signal.py` or `types.py` be imported, though this process has loaded Python's own."""
        loaded = getattr(sys.modules.get(package), "__file__", None)
        spec = PathFinder.find_spec(package, self._roots) if package in sys.modules else None
        if spec and spec.origin and loaded and loaded != spec.origin:
            for name in [name for name in sys.modules if name.partition(".")[0] == package]:
                del sys.modules[name]

    def _explain(self, name: str) -> str:
        import pkgutil

        package = name.rpartition(".")[0]
        if package:
            modules = pkgutil.iter_modules(getattr(sys.modules.get(package), "__path__", []), f"{package}.")
            return f"there is no module `{name}`{suggestion(name, (module.name for module in modules))}"
        hint = suggestion(name, (module.name for module in pkgutil.iter_modules(self._roots)))
        hint = hint or suggestion(name, (module.name for module in pkgutil.iter_modules()))
        return f"there is no module `{name}` in {', '.join(self._roots)} or among the installed packages{hint}"


def is_installed(path: str) -> bool:
    """Whether a file belongs to Python, to kernelyard or to an installed package, so that nobody edits it."""
    path = normcase(path)
    parts = path.split(os.sep)
    return "site-packages" in parts or "dist-packages" in parts or path.startswith((_STANDARD_LIBRARY, _OURS))
