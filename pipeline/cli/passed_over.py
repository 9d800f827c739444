"""For `kernelyard init`: what a module's files define that a survey of it leaves out, and why. Nothing is imported."""

from __future__ import annotations

import ast
import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from importlib.machinery import PathFinder
from pathlib import Path

from kernelyard.tasks.resolve.pythran import read_exports

_JIT = re.compile(r"\w*jit|(gu)?vectorize")
_NUMBA = re.compile(r"\w*jit|(gu)?vectorize|cfunc|jitclass|stencil|register_jitable|overload_\w+|intrinsic")

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def source_file(module: str, roots: Sequence[str]) -> Path | None:
    """The Python file that an import would run."""
    folders, origin = [*roots, *sys.path], None
    for part in module.split("."):
        if (spec := PathFinder.find_spec(part, folders)) is None:
            return None
        folders, origin = list(spec.submodule_search_locations or ()), spec.origin
    return Path(origin) if origin and origin.endswith(".py") and Path(origin).is_file() else None


def meant_for_compiling(path: Path) -> set[str]:
    """The functions at the top of a file that have a decorator such as `@njit`, or a Pythran export."""
    tree = _tree(path)
    jitted = {name for name, node in _definitions(tree) if _JIT.fullmatch(_numba_decorator(node))} if tree else set()
    return jitted | set(read_exports(path) if tree else ())


def passed_over(module: str, path: Path, tried: Collection[str]) -> dict[str, list[str]]:
    """Names, by the reason why they are not among those that were tried."""
    found: dict[str, list[str]] = defaultdict(list)
    for name, reason in _in_module(path, tried):
        found[reason].append(name)
    for file in sorted(path.parent.rglob("*.py")) if path.name == "__init__.py" else ():
        if file != path and (tree := _tree(file)):
            inner = ".".join([module, *file.relative_to(path.parent).with_suffix("").parts]).removesuffix(".__init__")
            marked = [name for name, node in _definitions(tree) if _numba_decorator(node)]
            for name in (*marked, *filter(None, read_exports(file))):
                if name not in tried:
                    found[f"in another module, so run `kernelyard init {inner}`"].append(name)
    return {reason: list(dict.fromkeys(names)) for reason, names in found.items()}


def _in_module(path: Path, tried: Collection[str]) -> Iterator[tuple[str, str]]:
    if (tree := _tree(path)) is None:
        return
    definitions, exports = dict(_definitions(tree)), read_exports(path)
    has_all = any(isinstance(node, ast.Name) and node.id == "__all__" for node in ast.walk(tree))
    for name, node in definitions.items():
        decorator = _numba_decorator(node)
        if name in tried or (not decorator and ("." in name or isinstance(node, ast.ClassDef))):
            continue
        if "." in name:
            yield name, "defined inside a class or a function"
        elif decorator and not _JIT.fullmatch(decorator):
            yield name, f"made by `@{decorator}`, which `init` does not try"
        elif name.startswith("_") and not decorator:
            yield name, "private, with no `@njit` or Pythran export"
        elif has_all and not name.startswith("_"):
            yield name, "not in `__all__`"
        else:
            yield name, "not a plain function once the module has been imported"
    for name, export in exports.items():
        if name not in tried and name not in definitions:
            if name:
                yield name, "exported for Pythran, but not a function of this module"
            else:
                yield "a line", export.problem


def _tree(path: Path) -> ast.Module | None:
    """None for a file that Python could not import either."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return None


def _definitions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Definition]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition):
            yield prefix + child.name, child
            yield from _definitions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _definitions(child, prefix)


def _numba_decorator(node: Definition) -> str:
    names = (ast.unparse(getattr(each, "func", each)).rpartition(".")[2] for each in node.decorator_list)
    return next((name for name in names if _NUMBA.fullmatch(name)), "")
