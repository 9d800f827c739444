"""Sum up a Python file by its top-level statements, so that `plan` can say what an edit changed."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from kernelyard.tasks.numba.shipped.differences import UNSHOWN, Facts, opaque

#: A number or a truth value, as `ast.dump` spells it.
_CONSTANT = re.compile(r"(?<=Constant\(value=)(?:[0-9][0-9.e+j-]*|True|False)(?=\))")
_LONGEST_VALUE = 60
_MOST_CONSTANTS = 100


def facts_in(statements: Sequence[tuple[ast.stmt, str]]) -> Facts:
    """Each statement comes with its `ast.dump`."""
    seen: Counter[str] = Counter()
    facts = {}
    for statement, dump in statements:
        for name, value in _facts(statement, dump):
            facts[f"{name}{UNSHOWN}{seen[name]}"] = value
            seen[name] += 1
    return facts


def _facts(statement: ast.stmt, dump: str) -> Iterator[tuple[str, str]]:
    match statement:
        case (
            ast.Assign(targets=[ast.Name(id=name)], value=value)
            | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
        ):
            text = ast.unparse(value) if len(dump) < 20 * _LONGEST_VALUE else ""
            yield name, text if 0 < len(text) <= _LONGEST_VALUE else opaque(dump)
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            constants = _CONSTANT.findall(dump)
            if len(constants) > _MOST_CONSTANTS:
                yield f"the code of {name}", opaque(dump)
                return
            shape = opaque(_CONSTANT.sub("", dump))
            yield f"the code of {name}", shape
            yield from ((f"a constant in {name}{shape}", constant) for constant in constants)
        case _:
            # Nothing names it, so it can only be new or gone.
            yield f"a statement{opaque(dump)}", ""
