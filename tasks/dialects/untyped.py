"""The untyped statements that the parser writes. Type analysis replaces every one of them."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from kernelyard.tasks.ir.core import Constant, Value
from kernelyard.tasks.ir.operations import Dialect, Operation, Trait
from kernelyard.tasks.model.types import OBJECT

dialect = Dialect("untyped")

_ANYTHING = Trait.READS | Trait.WRITES | Trait.RAISES


class Unbound(enum.Enum):
    """What a variable holds before it is assigned."""

    UNBOUND = "unbound"


class CallShape(NamedTuple):
    """Which of a call's positional arguments are starred, and the names of those that follow them."""

    starred: tuple[bool, ...]
    keywords: tuple[str, ...]


class Targets(NamedTuple):
    """What a value is unpacked into."""

    total: int
    #: The position of the starred target.
    star: int | None = None


class Refusal(NamedTuple):
    message: str
    hint: str | None = None


def _object(name: str, traits: Trait, **rules: Any) -> Operation:
    return dialect.define(name, traits, infer=lambda detail, *operands: OBJECT, **rules)


def _fold(function: Callable[..., Any], *operands: Value) -> Value | None:
    """Apply an operator to literals, where the result is a literal that does not depend on the C library."""
    literals = []
    for operand in operands:
        if not isinstance(operand, Constant) or type(operand.value) not in (bool, int, float, complex):
            return None
        literals.append(operand.value)
    if function in (operator.pow, operator.ipow, operator.lshift, operator.ilshift):
        if not all(isinstance(literal, int) for literal in literals) or not 0 <= literals[1] <= 1024:
            return None
        if literals[0].bit_length() > 1024:
            return None
    try:
        result = function(*literals)
    except (ArithmeticError, TypeError, ValueError):
        return None
    return Constant(OBJECT, result) if type(result) in (bool, int, float, complex) else None


#: Applies the function in its detail: every operator, subscript and truth test is one of these.
APPLY = _object("apply", _ANYTHING, simplify=_fold)
CALL = _object("call", _ANYTHING)
ATTRIBUTE = _object("attribute", _ANYTHING)
#: The detail says which items are starred.
TUPLE = _object("tuple", _ANYTHING)
LIST = _object("list", _ANYTHING)
#: A comprehension's list, with one more item.
COLLECT = _object("collect", _ANYTHING)
UNPACK = dialect.define("unpack", _ANYTHING)
#: The operands are whether the captured variables may yet change, those variables, and the defaults.
CLOSURE = _object("closure", Trait.READS)
#: Its operand, or an exception if the variable that the detail names is unbound.
BOUND = _object("bound", Trait.RAISES)
#: An f-string: the detail has the text before, and the conversion and format of, each operand.
FORMAT = _object("format", _ANYTHING)
#: The start of a `with` block.
ENTER = dialect.define("enter", _ANYTHING)
#: `x.shape = s`, as a new value for `x`. The operands after those two are the function's other variables.
SET_SHAPE = _object("set_shape", _ANYTHING)
#: A `for` statement: like `flow.for`, over the items of its first operand.
EACH = dialect.define("each", _ANYTHING | Trait.LOOP)
RAISE = dialect.define("raise", Trait.TERMINATOR | Trait.RAISES)
#: Stands for code that cannot be compiled, and for its value. It is an error only if analysis reaches it.
UNSUPPORTED = _object("unsupported", _ANYTHING)
