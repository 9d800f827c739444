"""Raising and catching. `dialects/catching.py` says what the body of a `try` becomes."""

from __future__ import annotations

import builtins
import errno
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NoReturn, TypeGuard

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.control import Exit
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    UNBOUND,
    ExceptionObject,
    Handle,
    Maybe,
    Mode,
    Scalar,
    Static,
    Term,
    Tuple,
    Union,
    assemble,
    join,
    python_bool,
    string_type_of,
    type_of,
)
from kernelyard.tasks.analyze.terms.protocol import blank_leaves
from kernelyard.tasks.analyze.terms.unions import substituted, unions_in
from kernelyard.tasks.dialects import catching, flow, untyped
from kernelyard.tasks.dialects.arith import equals
from kernelyard.tasks.ir.core import FALSE, Procedure, Region, Statement, Value, constant
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.lowerings.python.calling_python import call_python
from kernelyard.tasks.lowerings.python.fields import bound_part, presence
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.lowerings.python.strings.formatting import failure, fits_a_failure
from kernelyard.tasks.model.functions import External, UserException
from kernelyard.tasks.model.object_types import STR, CaughtType
from kernelyard.tasks.model.types import INT, UINT8, TupleType, Type
from kernelyard.tasks.rewrite.clone import Cloner

#: Each union in a message multiplies the code that raises it, so any after these are printed promoted.
_MAX_SPLITS = 3
#: The classes that NumPy's functions raise in a kernel, as their failures spell them.
_NUMPYS = {
    "numpy.exceptions:AxisError": np.exceptions.AxisError,
    "numpy.linalg:LinAlgError": np.linalg.LinAlgError,
    "numpy._core._exceptions:_UFuncOutputCastingError": TypeError,
}


def is_caught(term: Term) -> TypeGuard[Handle]:
    return isinstance(term, Handle) and term.type is CaughtType()


@lowers(untyped.RAISE)
def _raise(s: Statement, exception: Term, cause: Term = NOTHING) -> NoReturn:
    a = analysis()
    if isinstance(exception, Maybe):
        a.narrow(exception, lambda present: _raise(s, present, cause))
    if isinstance(exception, Static | Union):
        exception = a.call(exception, (), {})
    if is_caught(exception):
        catching.RESTORE(exception.buffer)
        reraise()
    if not isinstance(exception, ExceptionObject):
        raise arguments.wrong(exception, "an exception")
    if isinstance(cause, Maybe) and is_caught(cause.term):
        a.branches(cause.present, partial(_raise, s, exception, cause.term), tuple)
    _raise_for_each_type(exception, cause, _MAX_SPLITS)


def _raise_for_each_type(exception: Term, cause: Term, splits: int) -> NoReturn:
    union = next(unions_in((exception,)), None)
    if union is not None and (splits > 0 or not union.type.of_numbers):
        analysis().split(union, (exception,), lambda terms: _raise_for_each_type(terms[0], cause, splits - 1))
    promoted = substituted(exception, lambda part: part.promoted if isinstance(part, Union) else part)
    assert isinstance(promoted, ExceptionObject)
    if promoted.cls == flow.ExceptionClass.of(OSError) and 2 <= len(promoted.items) <= 5:
        _raise_by_errno(promoted.items, cause)
    _throw(promoted, cause)


def _raise_by_errno(items: Sequence[Term], cause: Term) -> None:
    """`OSError` of some numbers makes an instance of a subclass, which an `except` may name."""
    number = items[0]
    if isinstance(number, Scalar) and number.type is INT:
        for code in errno.errorcode:
            if (cls := type(OSError(code, ""))) is not OSError:
                subclassed = ExceptionObject(items, flow.ExceptionClass.of(cls))
                analysis().branches(equals(number.value, code), partial(_throw, subclassed, cause), tuple)


def _throw(exception: ExceptionObject, cause: Term) -> NoReturn:
    exact = Mode.EXACT_EXCEPTIONS in analysis().lists.modes
    if all(map(_keeps_its_type if exact else fits_a_failure, exception.items)):
        values, detail = failure(exception)
        if is_caught(cause):
            catching.CAUSE(cause.buffer)
        analysis().terminate(flow.FAIL, values, detail._replace(caused=is_caught(cause)))
    keywords = {"cause": cause} if is_caught(cause) else {}
    call_python(External("", "throw"), (Static(str(exception.cls)), *exception.items), keywords)
    analysis().terminate(flow.UNREACHABLE)


def _keeps_its_type(argument: Term) -> bool:
    return fits_a_failure(argument) and (isinstance(argument, Scalar) or string_type_of(argument) is STR)


def reraise() -> NoReturn:
    a = analysis()
    a.site = None  # The traceback has the line that failed, and the calls that it was inlined at.
    catching.RERAISE()
    a.terminate(flow.UNREACHABLE)


lowers(untyped.RERAISE)(lambda s: reraise())
lowers(untyped.CAUGHT)(lambda s: Handle(CaughtType(), catching.KEEP()))


@cache
def _spellings(cls: type | UserException) -> list[str]:
    """A failure lists its ancestors only as far as the nearest class of Python's or NumPy's."""
    own = f"{cls.module}:{cls.name}" if isinstance(cls, UserException) else f"{cls.__module__}:{cls.__qualname__}"
    known = {f"builtins:{each.__name__}": each for each in vars(builtins).values() if isinstance(each, type)} | _NUMPYS
    return [own, *(name for name, each in known.items() if isinstance(cls, type) and issubclass(each, cls))]


def _classes(term: Term) -> Iterator[type | UserException]:
    value = term.value if isinstance(term, Static) else None
    if isinstance(term, Tuple):
        yield from (cls for item in term.items for cls in _classes(item))
    elif isinstance(value, UserException) or (isinstance(value, type) and issubclass(value, BaseException)):
        yield value
    else:
        raise arguments.wrong(term, "a class of exceptions")


@lowers(untyped.MATCHES)
def _matches(s: Statement | None, classes: Term) -> Term:
    names = {name for cls in _classes(classes) for name in _spellings(cls)}
    return python_bool(catching.MATCHES(detail=tuple(sorted(names))))


def is_instance(handle: Handle, classes: Term) -> Term:
    catching.RESTORE(handle.buffer)
    return _matches(None, classes)


@lowers(untyped.ATTEMPT)
def _attempt(s: Statement) -> Sequence[Term]:
    """The procedure returns which way its body was left, or zero if it failed, and then what each way takes along."""
    a = analysis()
    body, exits = _build(s.regions[0])
    ways: dict[Operation, Type] = {}
    for exit in exits:
        kind = TupleType(tuple(map(type_of, exit.terms)))
        ways[exit.op] = join(ways.get(exit.op, kind), kind)
    for exit in exits:
        own = Exit(exit.body, exit.op, [Tuple(exit.terms)])
        rows = [a.leaves_at(own, 0, kind) if op is exit.op else blank_leaves(kind) for op, kind in ways.items()]
        code = constant(UINT8, 1 + list(ways).index(exit.op))
        exit.body.append(Statement(flow.RETURN, [code, *(leaf for row in rows for leaf in row)]))

    way, *results = call_outlined(body, (UINT8, *(leaf for kind in ways.values() for leaf in kind.leaves)))
    leaves = iter(results)
    taken = {op: arguments.items(assemble(kind, leaves)) for op, kind in ways.items()}
    ended: Value = FALSE
    for number, (op, terms) in enumerate(taken.items(), 1):
        if op is flow.YIELD:
            ended = equals(way, number)
        else:
            a.branches(equals(way, number), partial(a.leave, op, terms), tuple)
    return [_bound_if(ended, term) for term in taken.get(flow.YIELD, [UNBOUND] * len(s.results))]


def _bound_if(condition: Value, term: Term) -> Term:
    return term if term is UNBOUND else Maybe(condition & presence(term), bound_part(term), UNBOUND)


def _build(untyped_body: Region) -> tuple[Region, list[Exit]]:
    """The body is analysed in place, so it knows all that the code around it does."""
    a, body, exits = analysis(), Region(), list[Exit]()
    outer = a.returns, a.loops
    a.returns, a.loops = exits, [*a.loops[:-1], exits] if a.loops else []
    try:
        with a.inside(body):
            catching.CATCH()
            exits.append(Exit(body.body, flow.YIELD, a.run(untyped_body)))
    finally:
        a.returns, a.loops = outer
    return body, exits


def call_outlined(body: Region, results: tuple[Type, ...]) -> Sequence[Value]:
    a, captured = analysis(), body.captured()
    procedure = Procedure("try", Region([Value(value.type) for value in captured]), results=results)
    for param, value in zip(procedure.region.params, captured, strict=True):
        param.low, param.high = value.low, value.high
    with a.resume(procedure.region.body):
        Cloner().inline(Region(captured, body.body), procedure.region.params)
    site, a.site = a.site, None  # Each statement inside has its whole chain of calls already.
    values = a.append(flow.CALL, captured, results, procedure)
    a.site = site
    return values
