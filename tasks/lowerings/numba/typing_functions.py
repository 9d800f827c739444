"""Running the typing function of an `@overload`, which Numba would have Python run as it compiles.

Analysis follows its control flow and makes its closures. Every other value in it is a constant, so Python itself
evaluates each operator and call.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.terms import (
    Closure,
    ExceptionObject,
    HashTable,
    ListLiteral,
    Range,
    Scalar,
    Slice,
    Static,
    Term,
    Tuple,
    kind_of,
    python_bool,
)
from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.builder import Diverged
from kernelyard.tasks.ir.core import Region, Statement
from kernelyard.tasks.lowerings.numba.flags import flags
from kernelyard.tasks.lowerings.numba.registry import lowers
from kernelyard.tasks.lowerings.python import dialect as python
from kernelyard.tasks.lowerings.python.iterating import fixed_items
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee
from kernelyard.tasks.model.jitted import NumbaName
from kernelyard.tasks.model.numba_types import NONE, NumbaType, made

#: Numba's exceptions whose names do not start with its own. Raising any of its exceptions passes a call on.
_DECLINING = "TypingError", "RequireLiteralValue", "UnsupportedError"
_MUTATING = operator.setitem, operator.delitem, operator.iadd, operator.imul, setattr
#: Their functions give the same in every build.
_PURE_PACKAGES = "builtins", "numpy", "math", "cmath", "operator", "_operator", "itertools"


class Declined(CompileError):
    """A typing function has raised one of Numba's exceptions."""


class _Unknown(Exception):
    pass


class _ByType(dict[Any, Any]):
    """A dict whose keys are types. No hash table of a kernel's could hold those."""

    __hash__ = object.__hash__  # type: ignore[assignment]


def _is_running() -> bool:
    return flags().typing and analysis().in_authors_code


def _value(term: Term) -> Any:
    if isinstance(term, Static):
        return term.value
    if isinstance(term, Scalar) and term.literal is not None:
        return kind_of(term).python_class(term)(term.literal)
    if isinstance(term, ListLiteral) or (isinstance(term, Tuple) and term.cls is None):
        return (tuple if isinstance(term, Tuple) else list)(map(_value, term.items))
    if isinstance(term, Range | Slice):
        return (range if isinstance(term, Range) else slice)(*map(_value, term.items))
    raise _Unknown


def _by_python(function: Callable[..., Any], args: Sequence[Term], keywords: Mapping[str, Term]) -> Term | None:
    try:
        given, named = [*map(_value, args)], {name: _value(term) for name, term in keywords.items()}
    except _Unknown:
        return None
    try:
        return lift(function(*given, **named))
    except Exception as error:
        raise CompileError(f"`{analysis().label}` raises {type(error).__name__}: {error}") from None


def evaluated(s: Statement, args: Sequence[Term]) -> Term | None:
    """The result of one of a typing function's statements, if its operands are constants."""
    if not _is_running():
        return None
    if (s.op is untyped.ATTRIBUTE or s.detail in _MUTATING) and isinstance(args[0], ListLiteral):
        return None  # Python would change a copy.
    return _by_python(lambda *operands: s.op.evaluate(None, s.detail, *operands), args, {})  # type: ignore[misc]


def call(callee: Term, args: Sequence[Term], keywords: Mapping[str, Term]) -> Term:
    a, function = analysis(), callee.value if isinstance(callee, Static) else None
    if isinstance(callee, Closure) or isinstance(function, Callee):
        return a.call(callee, args, keywords, inline=True)
    if isinstance(function, NumbaType):
        return _call_of_type(function, args)
    package = str(getattr(function, "__module__", None) or type(function).__module__).partition(".")[0]
    is_exception = isinstance(function, type) and issubclass(function, BaseException)
    is_pure = callable(function) and package in _PURE_PACKAGES and not is_exception
    return (_by_python(function, args, keywords) if is_pure else None) or a.call(callee, args, keywords)  # type: ignore[arg-type]


def _call_of_type(kind: NumbaType, args: Sequence[Term]) -> Term:
    """Of types it makes a signature, and a number it casts."""
    types = [arg.value for arg in args if isinstance(arg, Static) and isinstance(arg.value, NumbaType)]
    if len(types) == len(args) or kind.scalar is None:
        return Static(made("Signature", f"{kind}(...)", args=tuple(types), return_type=kind))
    return call(Static(to_dtype(kind.scalar).type), args, {})


def each(body: Region, iterable: Term, carried: Sequence[Term]) -> Sequence[Term]:
    a, statement = analysis(), analysis().frame.statement
    items = (_by_python(tuple, [iterable], {}) or iterable) if isinstance(iterable, Static) else iterable
    for position, item in enumerate(fixed_items(items)):
        a.frame.statement = statement
        a.loops.append([])
        try:
            with a.unrolled_copy(position), suppress(Diverged):
                a.run(body, [item, *carried])
        finally:
            exits = a.loops.pop()
        if not exits:
            raise Diverged
        if exits[1:] or exits[0].body is not a.body:
            raise CompileError("the course of this loop in a typing function is not known at compile time")
        carried = exits[0].terms
        if exits[0].op is flow.BREAK:
            break
    return carried


@lowers(untyped.FORMAT)
def _format(s: Statement, *values: Term) -> Any:
    return evaluated(s, values) or python.lowerings[untyped.FORMAT](s, *values)


@lowers(untyped.UNPACK)
def _unpack(s: Statement, whole: Term) -> Any:
    items = _by_python(tuple, [whole], {}) if _is_running() and isinstance(whole, Static) else None
    return python.lowerings[untyped.UNPACK](s, items or whole)


@lowers(untyped.RAISE)
def _raise(s: Statement, exception: Term, *cause: Term) -> NoReturn:
    if not _is_running():
        python.lowerings[untyped.RAISE](s, exception, *cause)
    exception = analysis().call(exception, (), {}) if isinstance(exception, Static) else exception
    assert isinstance(exception, ExceptionObject)
    name, texts = exception.cls.name, [str(item.value) for item in exception.items if isinstance(item, Static)]
    error = Declined if name.startswith("Numba") or name in _DECLINING else CompileError
    raise error(": ".join([f"its typing function raises {name}", *texts]))


@lowers(untyped.ATTEMPT)
def _attempt(s: Statement) -> Any:
    if _is_running():
        raise CompileError("`try` is not supported in a typing function", "test the types with `isinstance`")
    return python.lowerings[untyped.ATTEMPT](s)


def table_of_types(keys: Sequence[Term], values: Sequence[Term] | None) -> Term | None:
    """A constant for a dict or a set, if its keys are types or dtypes."""
    if keys and all(isinstance(key, Static) and isinstance(key.value, NumbaType | np.dtype | type) for key in keys):
        with suppress(_Unknown):
            names = [*map(_value, keys)]
            return Static(frozenset(names) if values is None else _ByType(zip(names, map(_value, values), strict=True)))
    return None


@lowers((HashTable, "constant"))
def _global_table(cls: type, keys: Sequence[Term], values: Sequence[Term] | None, table: Sequence[int]) -> Any:
    return table_of_types(keys, values) or python.lowerings[HashTable, "constant"](cls, keys, values)


@lowers(NumbaName("is_nonelike"))
def _is_nonelike(ty: Static) -> Term:
    return python_bool(ty.value is None or ty.value == NONE)
