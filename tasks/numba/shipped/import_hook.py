"""An import hook that calls back once a library and Numba are both imported, before the library defines a function.

A pack's wheel runs this file in every Python that starts, so it imports nothing. Nor does it import Numba ahead of
the library, which may set Numba's environment variables first.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def watch(modules: "Sequence[str]", action: "Callable[[], object]") -> None:
    """Call `action` once, when Numba has been imported and the import of one of `modules` has begun."""
    watcher = _Watcher(modules, action)
    watcher.check("")
    if watcher.waiting:
        sys.meta_path.insert(0, watcher)


class _Watcher:
    def __init__(self, modules: "Sequence[str]", action: "Callable[[], object]") -> None:
        self.modules = modules
        self.action = action
        self.waiting = True

    def covers(self, name: str) -> bool:
        return any(name == module or name.startswith(module + ".") for module in self.modules)

    def check(self, importing: str) -> None:
        in_use = self.covers(importing) or any(module in sys.modules for module in self.modules)
        if self.waiting and in_use and hasattr(sys.modules.get("numba"), "njit"):
            self.waiting = False
            self.action()

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if not self.waiting or not (name == "numba" or self.covers(name)):
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: Any = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader, self)
                return spec  # type: ignore[no-any-return]
        return None


class _Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, loader: "Any", watcher: _Watcher) -> None:
        self._loader = loader
        self._watcher = watcher

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        spec: Any = module.__spec__
        spec.loader = module.__loader__ = self._loader
        self._watcher.check(spec.name)
        self._loader.exec_module(module)
        self._watcher.check(spec.name)
