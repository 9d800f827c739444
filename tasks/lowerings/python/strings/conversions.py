"""Between strings and numbers. `formatting` has `str`, `repr` and `format`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.cases import takes_strings, takes_unions
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import Static, Term, as_string, python_int
from kernelyard.tasks.analyze.terms.casting import to_integer
from kernelyard.tasks.dialects.arith import equals
from kernelyard.tasks.dialects.flow import check
from kernelyard.tasks.lowerings.python.calling_python import call_python
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.lowerings.python.strings import in_python
from kernelyard.tasks.lowerings.python.strings.sequences import folded, string
from kernelyard.tasks.model.object_types import BYTES, STR
from kernelyard.tasks.model.types import WEAK_TYPES, Type


def _by_python(function: Callable[..., Any], result: Type, /, *args: Term, **keywords: Term) -> Term:
    return folded(function, *args, **keywords) or call_python(function, args, keywords, result)


for _function in bin, oct, hex, ascii:
    lowers(_function)(takes_unions(partial(_by_python, _function, STR)))
for _maker in bytes, bytes.fromhex:
    lowers(_maker)(takes_unions(partial(_by_python, _maker, BYTES)))


def parsed(cls: type, text: Term, *base: Term) -> Term:
    """`int`, `float` or `complex` of a string."""
    if isinstance(text, Static) and not base and not analysis().may_allocate:
        with arguments.at_compile_time():
            cls(text.value)
    if cls is int and not base and not isinstance(text, Static):
        return compiled(in_python.integer)(as_string(text))
    return _by_python(cls, WEAK_TYPES[cls], text, *base)


@lowers(ord)
@takes_strings
def _ord(character: Term, /) -> Term:
    if (known := folded(ord, character)) is not None:
        return known
    text = string(character)
    message = "ord() expected a character, but string of length {0} found"
    check(equals(text.length, 1), TypeError, message, text.length)
    return to_integer(arguments.load(text.codes, text.codes.offset))


@lowers(chr)
@takes_unions
def _chr(code: Term, /) -> Term:
    return folded(chr, code) or compiled(in_python.character)(python_int(arguments.index(code)))
