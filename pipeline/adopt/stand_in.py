"""Write a package's `_jit.py`: those parts of the template that its modules use."""

from __future__ import annotations

import ast
import hashlib
import re
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from kernelyard.pipeline.adopt import _jit

_TEMPLATE = Path(__file__).with_name("_jit.py")
#: What every copy has.
_BASE = {"jit", "njit", "kernel", "prange", "__getattr__"}
_OWN_LINE = re.compile(r'^(\w+) = from_numba\("([\w.]+)"\)', re.MULTILINE)
_SEAL = "# Unless it has been edited, `kernelyard adopt` keeps this file up to date: "


class Names:
    """What the package imports from Numba's submodules, beyond the names that the template has."""

    #: What `from numba import *` gives.
    public = frozenset({*_jit._NAMES, *_jit._TYPE_NAMES})

    def __init__(self, existing: str) -> None:
        #: Paths below `numba`, by the name that each has in `_jit.py`.
        self.extra: dict[str, str] = dict(_OWN_LINE.findall(existing))

    def name_for(self, path: str) -> str:
        """The name under which `_jit.py` offers what Numba has at this path."""
        name = path.rpartition(".")[2]
        wanted, is_taken = _jit.from_numba(path), name in _defined()
        if is_taken and vars(_jit).get(name) is wanted:
            return name
        if not is_taken and wanted == getattr(_jit, name, None):
            return name  # The module's `__getattr__` finds it.
        if is_taken or name in self.public or self.extra.get(name, path) != path:
            name = path.replace(".", "_") + "_" * (path == name)
        self.extra[name] = path
        return name

    def only_numbas(self, chain: Sequence[str]) -> str | None:
        """The path below `numba` of what these attributes of `_jit` lead to, if Python needs Numba to call that."""
        found: Any = _jit.from_numba(self.extra[chain[0]]) if chain[0] in self.extra else getattr(_jit, chain[0], None)
        for name in chain[1:]:
            found = getattr(found, name, None)
        if found in (_jit.stencil, _jit.cfunc):
            return chain[-1]
        needs_it = isinstance(found, _jit._Name) and not found._in_python
        return found.numba_name if needs_it and not found.numba_name.endswith(("Dispatcher", "UFunc")) else None


def _binds(node: ast.stmt) -> set[str]:
    """The names that a top-level statement defines or changes."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.Expr):
        return set() if isinstance(node.value, ast.Constant) else {ast.unparse(node).partition(".")[0]}
    return {x.id for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)} - {"name"}


@cache
def _statements() -> list[ast.stmt]:
    return ast.parse(_TEMPLATE.read_bytes()).body


@cache
def _defined() -> set[str]:
    imported = (x.asname or x.name for node in _statements() for x in ast.walk(node) if isinstance(x, ast.alias))
    return {*imported}.union(*map(_binds, _statements()))


def _needed(words: Collection[str]) -> list[ast.stmt]:
    names, kept = _BASE | (_jit._NAMES & {*words}), list[ast.stmt]()
    while new := [node for node in _statements() if node not in kept and (not _binds(node) or _binds(node) & names)]:
        kept += new
        names |= {x.id for node in new for x in ast.walk(node) if isinstance(x, ast.Name)}
    return kept


def stand_in_text(words: Collection[str], names: Names, kernels: str) -> str:
    """`words` are those in the modules that import it, and `kernels` is the built package as it would import that."""
    lines: list[str | None] = [*_TEMPLATE.read_text("utf-8").splitlines(keepends=True)]
    kept = _needed(words)
    used = {x.id for node in kept for x in ast.walk(node) if isinstance(x, ast.Name)} | {"annotations"}
    for node in _statements():
        first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
        if isinstance(node, ast.ImportFrom):
            listed = ", ".join(alias.name for alias in node.names if alias.name in used)
            lines[first - 1] = f"from {node.module} import {listed}\n" if listed else None
        elif node not in kept or (isinstance(node, ast.Import) and not _is_used(node.names[0], used)):
            lines[first - 1 : node.end_lineno] = [None] * ((node.end_lineno or first) - first + 1)
    text = "".join(filter(None, lines)).replace('"._kernels"', f'"{kernels}"')
    text = re.sub(r"^# .*\n\n+(?=# .*\n\n)", "", re.sub(r"\n{4,}", "\n\n\n", text), flags=re.MULTILINE).rstrip() + "\n"
    if names.extra:
        text += "\n\n" + "".join(f'{name} = from_numba("{path}")\n' for name, path in sorted(names.extra.items()))
    return f"{text}\n\n{_SEAL}{_digest(text)}\n"


def _is_used(alias: ast.alias, used: Collection[str]) -> bool:
    return (alias.asname or alias.name.partition(".")[0]) in used


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def is_unedited(text: str) -> bool:
    body, _, digest = text.rpartition(f"\n\n{_SEAL}")
    return digest.strip() == _digest(body)
