"""An adopted package's source. Its kernels keep checksums of it, so that none runs in place of a changed function.

A kernel depends on the files that it reaches, and on all in the package that those import, since a constant may come
from any of them. It also keeps a summary of each constant, since the same source may give another value elsewhere.
"""

from __future__ import annotations

import ast
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from kernelyard.tasks.model.functions import Callee, External, Function, reachable

STAND_IN = "_jit.py"
#: What tells it from another module of that name.
STAND_IN_MARK = b"_kernelyard_role"


class Adopted(NamedTuple):
    """A kernel, and how to find the object that it was made from."""

    name: str
    module: str
    path: str
    layout: str | None
    #: Of the functions that it reaches, below their import roots.
    files: frozenset[str]
    #: The key of its function.
    key: str


@dataclass(frozen=True)
class Snapshot:
    #: The package of each file, its path in that and its contents, by the name of its module.
    modules: Mapping[str, tuple[str, str, bytes]]

    def tables(self, kernels: Sequence[Adopted], functions: Mapping[str, Function]) -> str:
        """The text that fills in those of `shipped/adoption.py`."""
        from kernelyard.tasks.runtime.shipped.adoption import checksum  # Late, since it imports NumPy.

        keys = sorted({key for kernel in kernels for key in reachable(functions, kernel.key)})
        positions = {key: position for position, key in enumerate(keys)}
        imports = cache(lambda module: [*self._imports(module)])
        numbers: dict[str, int] = {}
        rows = []
        for kernel in kernels:
            own = (
                file.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for file in sorted(kernel.files)
            )
            needed = [module for module in dict.fromkeys((kernel.module, *own)) if module in self.modules]
            for module in needed:
                needed += [other for other in dict.fromkeys(imports(module)) if other not in needed]
            places = tuple(numbers.setdefault(module, len(numbers)) for module in needed)
            rows.append((*kernel[:4], places, positions[kernel.key]))
        files = [(*self.modules[module][:2], checksum(self.modules[module][2])) for module in numbers]
        described = [_described(functions[key], functions, positions) for key in keys]
        return f"\n\nKERNELS += {rows!a}\nFILES += {files!a}\nFUNCTIONS += {described!a}\n"

    def _imports(self, module: str) -> Iterator[str]:
        _, path, source = self.modules[module]
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source)
        except (SyntaxError, ValueError):
            return
        folders = module.split(".")[: None if path.endswith("__init__.py") else -1]
        for node in ast.walk(tree):
            names = []
            if isinstance(node, ast.Import):
                # Without `as`, it binds the top package, from which anything can be reached.
                names = [name for x in node.names for name in (x.name, x.asname or x.name.partition(".")[0])]
            elif isinstance(node, ast.ImportFrom):
                start = folders[: len(folders) - node.level + 1] if node.level else []
                home = ".".join([*start, *filter(None, [node.module])])
                members = (f"{home}.{alias.name}" for alias in node.names if alias.name != "_jit")
                names = [member if member in self.modules else home for member in members]
            yield from (name for name in names if name in self.modules)


def _described(
    function: Function, functions: Mapping[str, Function], positions: Mapping[str, int]
) -> tuple[object, ...]:
    """A row of `FUNCTIONS`."""
    import numpy as np

    from kernelyard.tasks.resolve import ufunc_calls
    from kernelyard.tasks.runtime.shipped.adoption import summary

    constants, callees = {}, {}
    for path, value in (*function.references.items(), *((f"={name}", x) for name, x in function.defaults.items())):
        if isinstance(value, External) and value.module == "numpy" and not path.endswith(f".{value.name}"):
            value = np.sctypeDict.get(value.name, value)
        if isinstance(value, Callee):
            # The call of a ufunc goes through a function that was made for it, which no module has.
            callee = functions[value.key]
            core = callee.references.get("_core") if callee.name == ufunc_calls.NAME else None
            callees[path] = positions[core.key if isinstance(core, Callee) else value.key]
        elif (summarised := summary(value)) is not None:
            constants[path] = summarised
    return function.name, constants, callees


def snapshot(modules: Iterable[str], roots: Sequence[Path]) -> Snapshot | None:
    """Of the adopted packages that hold these modules, if any do.

    Take it before the functions are read: a file that changes in between then counts as changed.
    """
    found = {}
    packages = {module.rsplit(".", count)[0] for module in modules for count in range(module.count(".") + 1)}
    for package in sorted(packages):
        folders = (Path(root, *package.split(".")) for root in (*roots, *map(Path, sys.path)))
        folder = next((folder for folder in folders if (folder / "__init__.py").is_file()), None)
        if folder and (folder / STAND_IN).is_file() and STAND_IN_MARK in (folder / STAND_IN).read_bytes():
            for file in sorted(folder.rglob("*.py")):
                path = file.relative_to(folder)
                if file.is_file() and path.name != STAND_IN and not is_built(file.parent):
                    name = ".".join((package, *path.with_suffix("").parts)).removesuffix(".__init__")
                    found[name] = package, path.as_posix(), file.read_bytes()
    return Snapshot(found) if found else None


def is_built(folder: Path) -> bool:
    """Whether it is a package that kernelyard wrote, or that package's own folder of support files."""
    return folder.name == "_kernelyard" or (folder / "_kernelyard").is_dir()
