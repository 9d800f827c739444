"""The untyped statements that the parser writes. Type analysis replaces every one of them.

Their evaluators work on Python's and NumPy's own objects.
"""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, NoReturn

import numpy as np

from kernelyard.tasks.dialects import catching
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import Constant, Value
from kernelyard.tasks.ir.effects import UNKNOWN, Effects, Trait
from kernelyard.tasks.ir.operations import Dialect, Operation
from kernelyard.tasks.model import jitted, summation
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Opaque
from kernelyard.tasks.model.types import OBJECT

dialect = Dialect("untyped")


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


def _object(name: str, operands: str, effects: Effects = UNKNOWN, **rules: Any) -> Operation:
    return dialect.define(name, operands, effects, infer=lambda detail, *operands: OBJECT, **rules)


def _fold(function: Callable[..., Any], *operands: Value) -> Constant | None:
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


def _numba_may_differ(function: Callable[..., Any], operands: Sequence[Any], result: Any) -> bool:
    """Its ints wrap, and round when they meet floats. Its `~` of a bool is a bool."""
    if any(type(x) is int and not -(2**63) <= x < 2**64 for x in operands):  # It refuses these.
        return False
    if function is operator.invert and type(operands[0]) is bool:
        return True
    return any(type(x) is complex or (type(x) is int and abs(x) > 2**53) for x in (*operands, result))


def _fold_for_group(function: Callable[..., Any], *operands: Any) -> Value | None:
    """Fold, unless the group is `numba` and may give another value. The parser has no group, and so holds back too."""
    if function is jitted.only_tested:
        return None if current().may_follow_numba else operands[0]
    folded = _fold(function, *operands)
    if folded is None or not current().may_follow_numba:
        return folded
    return None if _numba_may_differ(function, [x.value for x in operands], folded.value) else folded


#: Applies the function in its detail: every operator, subscript and truth test is one of these.
APPLY = _object(
    "apply", "*operands", simplify=_fold_for_group, evaluate=lambda kind, function, *operands: function(*operands)
)
ATTRIBUTE = _object("attribute", "owner", evaluate=lambda kind, name, owner: getattr(owner, name))


def _expand_starred(items: Sequence[Any], starred: Sequence[bool]) -> Iterator[Any]:
    for item, star in zip(items, starred, strict=False):
        yield from item if star else (item,)


def _call(kind: object, shape: CallShape, callee: Any, *args: Any) -> Any:
    if type(callee) is Opaque:
        raise CompileError(f"this {callee.reason}")
    starred, names = shape
    if not names and True not in starred:
        return callee(*args)
    return callee(*_expand_starred(args, starred), **dict(zip(names, args[len(starred) :], strict=True)))


CALL = _object("call", "callee *arguments", evaluate=_call)
#: The detail says which items are starred.
TUPLE = _object("tuple", "*items", evaluate=lambda kind, starred, *items: tuple(_expand_starred(items, starred)))
LIST = _object("list", "*items", evaluate=lambda kind, starred, *items: list(_expand_starred(items, starred)))
#: A starred item as it is now, in case a property, a special method or a generator among the later items changes it.
SNAPSHOT = _object("snapshot", "items", evaluate=lambda kind, detail, items: list(items))
#: Keys and values, in turn.
DICT = _object("dict", "*items", evaluate=lambda kind, detail, *items: dict(zip(items[::2], items[1::2], strict=True)))
SET = _object("set", "*items", evaluate=lambda kind, detail, *items: set(items))
#: The detail of one that Python's compiler makes a frozen set, to loop over or to copy. That affects its order.
FROZEN, COPIED = "frozen", "copied"
#: A comprehension's list, with one more item.
COLLECT = _object("collect", "list item", evaluate=lambda kind, detail, items, item: items.append(item) or items)


#: A step of the builtin `sum` that keeps rounding errors. The detail names a function of `model.summation`.
SUM = _object("sum", "total error *item", evaluate=lambda kind, step, *state: getattr(summation, step)(*state))


def _unpack(kind: None, targets: Targets, iterable: Any) -> Sequence[Any]:
    count, star = targets
    items = list(islice(iterable, count + 1 if star is None else None))
    if star is None and len(items) == count:
        return items
    if star is None or len(items) < count - 1:
        raise ValueError(f"{'too many' if len(items) > count else 'not enough'} values to unpack")
    end = len(items) - (count - 1 - star)
    return [*items[:star], items[star:end], *items[end:]]


UNPACK = dialect.define("unpack", "iterable", evaluate=_unpack)

#: A nested function, whose procedure is the detail. `changing` says whether its captured variables may yet change,
#: and `held` has those variables and then its defaults.
CLOSURE = _object("closure", "changing *held", Effects(allocates=True))


def unbound_message(name: str) -> str:
    return f"cannot access local variable '{name}' where it is not associated with a value"


def _bound(kind: object, name: str, value: Any) -> Any:
    if value is Unbound.UNBOUND:
        raise UnboundLocalError(unbound_message(name))
    return value


#: Its operand, or an exception if the variable that the detail names is unbound.
BOUND = _object("bound", "value", Effects(raises=True), evaluate=_bound)


#: Whether it is anything but `UNBOUND`.
IS_BOUND = _object("is_bound", "value", Effects(reads="value"), evaluate=lambda kind, _, x: x is not Unbound.UNBOUND)

#: A place on the heap for variables that outlive their SSA values: those of a generator, a `try` or a `nonlocal`.
CELLS = _object("cells", "", Effects(allocates=True), evaluate=lambda kind, detail: {})
#: The variable that the detail names, or `UNBOUND`.
LOAD = _object(
    "load", "cells", Effects(reads="cells"), evaluate=lambda kind, name, cells: cells.get(name, Unbound.UNBOUND)
)
STORE = _object("store", "cells value", evaluate=lambda kind, name, cells, value: cells.__setitem__(name, value))

#: Refuses a value that holds a closure whose variables may yet change.
KEEP = _object("keep", "value", evaluate=lambda kind, detail, value: None)


def _generator(kind: object, detail: None, cells: object, resume: Callable[[], Any]) -> Iterator[Any]:
    while (item := resume()) is not Unbound.UNBOUND:
        yield item


#: `resume` gives the next item, or `UNBOUND` at the end, and keeps its state in the cells.
GENERATOR = _object("generator", "cells resume", evaluate=_generator)
#: What a generator keeps of an iterable while it loops over that.
CURSOR = _object("cursor", "iterable", evaluate=lambda kind, detail, iterable: iter(iterable))
#: The item after so many, or `UNBOUND`.
STEP = _object("step", "cursor count", evaluate=lambda kind, detail, cursor, count: next(cursor, Unbound.UNBOUND))


def _format(kind: object, fields: Sequence[tuple[str, str, str]], *values: Any) -> str:
    conversions: dict[str, Callable[[Any], Any]] = {"": lambda value: value, "r": repr, "s": str, "a": ascii}
    return "".join(
        text + format(conversions[conversion](value), spec)
        for (text, conversion, spec), value in zip(fields, values, strict=True)
    )


#: An f-string: the detail has the text before, and the conversion and format of, each operand.
FORMAT = _object("format", "*values", evaluate=_format)

ONLY_ERRSTATE = "`with` is supported only for `np.errstate`"


def _enter(kind: None, detail: None, manager: Any) -> None:
    if not isinstance(manager, np.errstate):
        raise CompileError(ONLY_ERRSTATE)


#: The start of a `with` block.
ENTER = dialect.define("enter", "manager", evaluate=_enter)


def _set_shape(kind: object, detail: None, array: Any, shape: Any, *others: Any) -> Any:
    array.shape = shape
    return array


#: `x.shape = s`, as a new value for `x`. The others are the function's other variables.
SET_SHAPE = _object("set_shape", "array shape *others", evaluate=_set_shape)
#: A `for` statement: like `flow.for`, over the items of an iterable.
EACH = dialect.define("each", "iterable *initial", traits=Trait.LOOP)
#: The detail of one that stands for a generator expression, and so lets no `StopIteration` out.
OF_GENERATOR = "generator"


def _raise(kind: None, detail: None, exception: Any, *cause: Any) -> NoReturn:
    if cause:
        raise exception from cause[0]
    raise exception


RAISE = dialect.define("raise", "exception *cause", traits=Trait.TERMINATOR, evaluate=_raise)


#: Runs its region, which gives its results. If that raises, they are all `UNBOUND`, and the next three are about why.
ATTEMPT = dialect.define("attempt", "", traits=Trait.BRANCH)
MATCHES = _object("matches", "classes", evaluate=lambda kind, _, cls: isinstance(catching.last_failure.get(), cls))
CAUGHT = _object("caught", "", evaluate=lambda kind, detail: catching.last_failure.get())
RERAISE = dialect.define("reraise", "", traits=Trait.TERMINATOR, evaluate=catching.raise_again)


def _refuse(kind: object, refusal: Refusal) -> NoReturn:
    raise CompileError(refusal.message, refusal.hint)


#: Stands for code that cannot be compiled, and for its value. It is an error only if analysis reaches it.
UNSUPPORTED = _object("unsupported", "", evaluate=_refuse)
