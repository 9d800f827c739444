"""Find the function behind a ufunc that Numba made for `target="parallel"`.

That is a bare `numpy.ufunc`, which keeps nothing of its Python function, so its making has to be watched.
"""

from __future__ import annotations

import functools
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_MODULE = "numba.np.ufunc.parallel"

#: Holding each ufunc stops its id from being reused.
_builders: dict[int, tuple[object, object]] = {}


def builder_of(value: object) -> Any:
    """Numba's builder of such a ufunc, or None for any other object."""
    return _builders.get(id(value), (None, None))[1]


@functools.cache
def watch_builders() -> None:
    """Call this before the user's code runs. It does not import Numba."""
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name == _MODULE else None
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_watch(module: ModuleType) -> None:
            execute(module)
            _watch(module.ParallelUFuncBuilder)
            _watch(module.ParallelGUFuncBuilder)

        spec.loader.exec_module = execute_and_watch
        return spec  # type: ignore[no-any-return]


def _watch(cls: Any) -> None:
    build = cls.build_ufunc

    def build_ufunc(builder: object) -> object:
        ufunc = build(builder)
        _builders[id(ufunc)] = ufunc, builder
        return ufunc

    cls.build_ufunc = build_ufunc
