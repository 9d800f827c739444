"""Hash a code object without its file and line numbers, and list the names that it reads from outside."""

from __future__ import annotations

import dis
import hashlib
import re
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import NamedTuple

KEY = "["


class Read(NamedTuple):
    """`path` is a name, then the attributes that the code takes from it at once. `["key"]` is spelt `[key`."""

    #: "global", "cell" or "import". An import's name is spelt as in the source, with its leading dots.
    #: "package" is a guess at what is taken from the `a` that `import a.b` binds.
    scope: str
    path: tuple[str, ...]


class Outline(NamedTuple):
    digest: str
    reads: tuple[Read, ...]
    names: frozenset[str]


#: By identity, since equal code objects can differ in their constants' signs and types. It keeps the code alive.
_outlines: dict[int, tuple[CodeType, Outline]] = {}


def outline(code: CodeType) -> Outline:
    if id(code) not in _outlines:
        codes = list(nested(code))
        reads = dict.fromkeys(read for inner in codes for read in _reads(inner))
        _outlines[id(code)] = (
            code,
            Outline(
                hashlib.sha256(_spell(code).encode()).hexdigest(),
                tuple(read for read in reads if read.scope != "cell" or read.path[0] in code.co_freevars),
                frozenset(name for inner in codes for name in inner.co_names),
            ),
        )
    return _outlines[id(code)][1]


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def quoted_words(function: FunctionType) -> list[str]:
    """The names that its strings may spell, apart from its docstring."""
    constants = (one for inner in nested(function.__code__) for one in inner.co_consts if one is not function.__doc__)
    parts = (part for one in constants for part in (one if isinstance(one, tuple) else [one]))
    return sorted({word for part in parts if isinstance(part, str) for word in re.findall(r"\w+", part)})


def _spell(constant: object) -> str:
    if isinstance(constant, CodeType):
        code = constant
        shape = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
        names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
        return f"code({code.co_code.hex()},{code.co_exceptiontable.hex()},{shape},{names},{_spell(code.co_consts)})"
    if isinstance(constant, tuple):
        return f"({','.join(map(_spell, constant))})"
    if isinstance(constant, frozenset):
        return f"{{{','.join(sorted(map(_spell, constant)))}}}"
    return ascii(constant)


def _taken(steps: list[dis.Instruction], position: int) -> Iterator[str]:
    while True:
        step = steps[position]
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            yield step.argval
            position += 1
        elif step.opname == "LOAD_CONST" and isinstance(step.argval, str) and _is_subscript(steps[position + 1]):
            yield KEY + step.argval
            position += 2
        else:
            return


def _is_subscript(step: dis.Instruction) -> bool:
    return step.opname == "BINARY_SUBSCR" or (step.opname, step.argrepr) == ("BINARY_OP", "[]")


def _reads(code: CodeType) -> Iterator[Read]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    module = ""
    for position, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"):
            path = step.argval, *_taken(steps, position + 1)
            yield Read("cell" if step.opname == "LOAD_DEREF" else "global", path)
        elif step.opname == "IMPORT_NAME":
            level, taken = steps[position - 2].argval, steps[position - 1].argval
            module = "." * level + step.argval
            if not taken:
                yield Read("import", (module,))
            if not taken and "." in module and steps[position + 1].opname.startswith("STORE"):
                names = sorted({name for inner in nested(code) for name in inner.co_names})
                yield from (Read("package", (module.partition(".")[0], name)) for name in names)
        elif step.opname == "IMPORT_FROM":
            yield Read("import", (module, step.argval))
