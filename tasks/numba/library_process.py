"""Set up a fresh process to import a library and run its workloads."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import os
import pkgutil
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from kernelyard.tasks.link.toolchain import cache_folder
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.workloads import Command
from kernelyard.tasks.numba.model import SWITCH_OFF, Library
from kernelyard.tasks.numba.scope import Scope
from kernelyard.tasks.numba.shipped.import_hook import watch
from kernelyard.tasks.resolve.suggestions import suggestion
from kernelyard.tasks.worker.workloads import import_modules, run_command

_UNPACKED_LIFETIME_S = 7 * 24 * 3600


def enter(library: Library, when_numba_is_imported: Callable[[Scope], None]) -> Scope:
    """Set up the path, folder and hooks. The library imports Numba itself, as it may first set Numba's variables."""
    assert "numba" not in sys.modules, "a library needs a fresh process"
    if library.files:
        library = replace(library, sources=(_unpack(library),))
    sys.path[:0] = map(str, library.sources)
    sys.dont_write_bytecode = True
    if library.project:
        os.chdir(library.project)
    scope = Scope(library)
    _ignore_bytecode(scope)

    def prepare() -> None:
        _disable_caches()
        when_numba_is_imported(scope)

    watch(["numba"], prepare)
    return scope


def hide_pack(library: Library) -> None:
    """A library or workload may import its own pack, which is out of date or does not exist yet."""
    sys.modules[library.pack] = ModuleType(library.pack)
    vars(sys.modules[library.pack]).update(__target__=None, stats=lambda: {"hits": 0, "misses": 0})


def load_pack(library: Library, folder: Path) -> Any:
    """Import the pack from this folder, whether or not one of its name is installed."""
    spec = importlib.util.spec_from_file_location(library.pack, folder / "__init__.py")
    assert spec and spec.loader
    pack = sys.modules[library.pack] = importlib.util.module_from_spec(spec)
    switch = os.environ.pop(SWITCH_OFF)
    spec.loader.exec_module(pack)
    os.environ[SWITCH_OFF] = switch
    return pack


def missing(module: str) -> str | None:
    """An error message if there is no such module. Its parents are imported on the way."""
    parent, _, child = module.rpartition(".")
    if parent:
        if problem := missing(parent):
            return problem
        import_modules([parent])
    path = getattr(sys.modules[parent], "__path__", []) if parent else None
    if module in sys.modules or (path != [] and importlib.util.find_spec(module)):
        return None
    nearest = suggestion(child, (found.name for found in pkgutil.iter_modules(path)))
    return f"there is no module `{module}` in `sources` or installed{nearest}"


def run(command: Command, scope: Scope) -> None:
    paths = (Path(os.path.abspath(each.partition("::")[0])) for each in (*command.arguments, str(command.script)))
    scope.workload_folders += (path if path.is_dir() else path.parent for path in paths if os.path.exists(path))
    run_command(command)


def _unpack(library: Library) -> Path:
    """Compile processes are killed rather than ended, so they leave these folders for later ones to reuse or remove."""
    name = hashlib.sha256(ascii(sorted(library.files.items())).encode()).hexdigest()[:32]
    cache = cache_folder() / "libraries"
    with contextlib.suppress(OSError):
        os.utime(cache / name)
    for folder in cache.glob("*"):
        with contextlib.suppress(OSError):
            if time.time() - folder.stat().st_mtime > _UNPACKED_LIFETIME_S:
                shutil.rmtree(folder)
    if not (cache / name).is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            for path, data in library.files.items():
                file = Path(scratch, name, path)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(data)
            try:
                Path(scratch, name).rename(cache / name)
            except OSError:
                if not (cache / name).is_dir():
                    raise
    return cache / name


def _ignore_bytecode(scope: Scope) -> None:
    """A `.pyc` passes for current after an edit that keeps the size, within the same second."""
    from_cache = SourceFileLoader.get_code

    def get_code(loader: Any, name: str) -> CodeType | None:
        if scope.in_project(Path(loader.path)) or (scope.covers(name) and "-packages" not in loader.path):
            return loader.source_to_code(loader.get_data(loader.path), loader.path)  # type: ignore[no-any-return]
        return from_cache(loader, name)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]


def _disable_caches() -> None:
    """Code from Numba's cache may be stale, and its symbols may collide."""
    from numba.core import caching, config

    if config.DISABLE_JIT:
        raise CompileError("Numba's JIT is switched off by NUMBA_DISABLE_JIT, so there is nothing to record")
    caching.Cache.__init__ = lambda cache, py_func: setattr(cache, "_cache_path", None)
    caching.Cache.load_overload = caching.Cache.save_overload = caching.Cache.flush = lambda *arguments: None
