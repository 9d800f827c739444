"""Track the files and environment variables that a library and its workload read."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from kernelyard.tasks.host.paths import relative
from kernelyard.tasks.numba.inputs import ENVIRONMENT, PROJECT, Input
from kernelyard.tasks.numba.scope import Scope
from kernelyard.tasks.numba.shipped.origins import in_toolchain, package_of

#: The build sets these itself, or they do not reach the code. The client puts Numba's other settings in the key.
_OUR_VARIABLES = ("NUMBA_", "KERNELYARD_", "PYTHONHASHSEED", "OPENBLAS_NUM_THREADS", "PYTEST_")


class InputTracker:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._variables: set[str] = set()
        self._inherited = dict(os.environ)
        self._listening = True
        sys.addaudithook(self._on_audit_event)
        environment: Any = type(os.environ)
        look_up = environment.__getitem__

        def noting(mapping: object, name: Any) -> Any:
            if isinstance(name, str) and scope.covers(_first_outside_stdlib(sys._getframe(1))):
                self._variables.add(name)
            return look_up(mapping, name)

        environment.__getitem__ = noting

    def watch_cpu_settings(self, config: ModuleType) -> None:
        def setting(name: str) -> property:
            def get(module: ModuleType) -> object:
                if self._scope.covers(sys._getframe(1).f_globals.get("__name__", "")):
                    self._variables.add(f"NUMBA_{name}")
                return vars(module)[name]

            return property(get, lambda module, value: vars(module).update({name: value}))

        config.__class__ = type("Config", (ModuleType,), {name: setting(name) for name in ("CPU_NAME", "CPU_FEATURES")})

    @property
    def asks_cpu(self) -> bool:
        return any(name.startswith("NUMBA_CPU_") for name in self._variables)

    def _on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self._listening and isinstance(arguments[0], str | bytes | os.PathLike):
            path, _, flags = arguments
            seen = self._written if flags & (os.O_WRONLY | os.O_RDWR) else self._read
            seen.add(os.path.abspath(os.fsdecode(path)))

    def inputs(self, reached: Iterable[str]) -> tuple[Input, ...]:
        """All that was read of the project, of the library, and of the packages whose code was `reached`."""
        self._listening = False
        locator = self._scope.locator
        found = dict.fromkeys(self._files({*map(package_of, self._scope.library.modules), *reached}))
        variables = sorted(name for name in self._variables if not name.startswith(_OUR_VARIABLES))
        # What counts is the value that a later build would start with, not one that the workload set.
        os.environ.clear()
        os.environ.update(self._inherited)
        return tuple(locator.read(*place) for place in (*found, *((ENVIRONMENT, name) for name in variables)))

    def _files(self, packages: set[str]) -> Iterator[tuple[str, str]]:
        locator, project = self._scope.locator, self._scope.library.project
        files = set(self._read)
        for name, module in list(sys.modules.items()):
            if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str):
                files.add(os.path.abspath(file))
                if not in_toolchain(name) and name != "__main__" and locator.in_sources(package_of(name)):
                    packages.add(package_of(name))
        homes = {home: package for package in packages if package and (home := locator.home(package))}
        ours = Path(__file__).parents[1]
        for path in sorted(map(Path, files - self._written)):
            if "__pycache__" in path.parts or not path.is_file() or path.is_relative_to(ours):
                continue
            home = next((folder for folder in (path, *path.parents) if folder in homes), None)
            if home:
                yield homes[home], path.relative_to(home.parent).as_posix()
            elif project and self._scope.in_project(path):
                yield PROJECT, relative(path, project)


def _first_outside_stdlib(frame: FrameType | None) -> str:
    while frame and package_of(frame.f_globals.get("__name__", "")) in ("os", "collections", "_collections_abc"):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__", "")) if frame else ""
