"""A quick count of the functions that a kernel reaches, from bytecode alone.

Reading a function's source takes many times longer, so this is what refuses a kernel that reaches far too many. It
misses some ways to reach a function, such as an import inside another, and so gives a lower bound.
"""

from __future__ import annotations

import dis
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType

from kernelyard.tasks.resolve.constants import Freezer
from kernelyard.tasks.resolve.keys import Node

_LOAD_GLOBAL = dis.opmap["LOAD_GLOBAL"]
_LOAD_ATTRIBUTE = {dis.opmap[name] for name in ("LOAD_ATTR", "LOAD_METHOD") if name in dis.opmap}


def reaches_more_than(limit: int, root: object, substitute: Callable[[object], object]) -> bool:
    seen: set[FunctionType] = set()
    waiting: list[FunctionType] = []

    def note(function: FunctionType, options: object) -> Node:
        if function not in seen:
            seen.add(function)
            waiting.append(function)
        return Node()

    # It decides which values are functions to compile, and looks inside tuples, partials and dispatchers.
    freezer = Freezer(note, substitute)
    freezer.freeze(root)
    while waiting and len(seen) <= limit:
        for value in _values_read(waiting.pop()):
            if callable(value) or type(value) in (tuple, list):
                freezer.freeze(value)
    return len(seen) > limit


def _values_read(function: FunctionType) -> Iterator[object]:
    yield from function.__defaults__ or ()
    yield from (function.__kwdefaults__ or {}).values()
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The cell is empty.
            yield cell.cell_contents
    yield from _globals_read(function.__code__, function.__globals__)


def _globals_read(code: CodeType, namespace: dict[str, object]) -> Iterator[object]:
    """Each global that the code loads, followed through the attributes of modules."""
    value = None
    for instruction in dis.get_instructions(code):
        if instruction.opcode in _LOAD_ATTRIBUTE:
            value = vars(value).get(instruction.argval) if type(value) is ModuleType else None
        elif instruction.opcode != dis.EXTENDED_ARG:
            if value is not None:
                yield value
            value = namespace.get(instruction.argval) if instruction.opcode == _LOAD_GLOBAL else None
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals_read(constant, namespace)
