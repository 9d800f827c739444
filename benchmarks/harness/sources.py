"""One kernel as a module of its own, in the form that each compiler wants. The functions' bodies never change."""

from __future__ import annotations

import ast
import inspect
from typing import Any

import numpy as np

from benchmarks.harness.cases import Case
from kernelyard.tasks.resolve.declared import spell_value


def signature(case: Case) -> str:
    spelt = spell_value(case.arguments(large=False))
    assert spelt is not None
    return spelt


def plain(case: Case) -> str:
    return "\n".join(map(ast.unparse, _reached(case, through_constants=True))) + "\n"


def for_numba(case: Case) -> str:
    """Importing it compiles nothing. A function that only computes a constant stays as it is."""
    called = {node.name for node in _reached(case, through_constants=False) if isinstance(node, ast.FunctionDef)}
    lines = ["import numba"]
    for node in _reached(case, through_constants=True):
        decorator = "@numba.njit(cache=True)\n" if isinstance(node, ast.FunctionDef) and node.name in called else ""
        lines.append(decorator + ast.unparse(node))
    return "\n".join(lines) + "\n"


def for_pythran(case: Case) -> str:
    return f"# pythran export {case.name}({', '.join(map(_pythran_type, case.arguments(large=False)))})\n{plain(case)}"


def _pythran_type(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return type(value).__name__
    # Without the order, Pythran would also compile each combination of transposed matrices.
    return f"{value.dtype}{'[]' * value.ndim}{' order(C)' if value.ndim == 2 else ''}"


def _reached(case: Case, *, through_constants: bool) -> list[ast.stmt]:
    """The imports of the kernel's module, and the definitions there that it needs, in their order."""
    body = ast.parse(inspect.getsource(inspect.getmodule(case.original))).body
    defined: dict[str, ast.stmt] = {node.name: node for node in body if isinstance(node, ast.FunctionDef)}
    if through_constants:
        defined |= {ast.unparse(node.targets[0]): node for node in body if isinstance(node, ast.Assign)}
    needed = [defined[case.name]]
    for node in needed:
        names = {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}
        needed += [defined[name] for name in names & defined.keys() if defined[name] not in needed]
    return [node for node in body if node in needed or isinstance(node, ast.Import | ast.ImportFrom)]
