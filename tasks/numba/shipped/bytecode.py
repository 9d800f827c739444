"""Hash a code object without its file and line numbers, and list the names that it reads from outside."""

from __future__ import annotations

import dis
import hashlib
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple


class Read(NamedTuple):
    """`path` is a name, then the attributes that the code takes from it at once."""

    #: "global", "cell" or "import". An import's name is spelt as in the source, with its leading dots.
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
        codes = list(_nested(code))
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


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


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


def _reads(code: CodeType) -> Iterator[Read]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    module = ""
    for position, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"):
            path = [step.argval]
            while steps[position + len(path)].opname in ("LOAD_ATTR", "LOAD_METHOD"):
                path.append(steps[position + len(path)].argval)
            yield Read("cell" if step.opname == "LOAD_DEREF" else "global", tuple(path))
        elif step.opname == "IMPORT_NAME":
            level, taken = steps[position - 2].argval, steps[position - 1].argval
            module = "." * level + step.argval
            if not taken:
                yield Read("import", (module,))
        elif step.opname == "IMPORT_FROM":
            yield Read("import", (module, step.argval))
