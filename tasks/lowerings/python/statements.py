"""The meaning of each untyped statement."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from kernelyard.tasks.analyze.analysis import analysis, refuse_escaping_closures
from kernelyard.tasks.analyze.arguments import known, wrong
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.deferral import OPERATORS
from kernelyard.tasks.analyze.terms import (
    UNBOUND,
    Closure,
    Compound,
    ExceptionObject,
    Maybe,
    Method,
    Scalar,
    Static,
    Term,
    Tuple,
    Union,
    is_big,
    is_sequence,
    type_of,
)
from kernelyard.tasks.analyze.terms.unions import substituted, unions_in
from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.dialects.arith import equals
from kernelyard.tasks.ir.core import FALSE, Statement
from kernelyard.tasks.lowerings.python import wide_ints
from kernelyard.tasks.lowerings.python.iterating import fixed_items, iterate, length_of
from kernelyard.tasks.lowerings.python.lists import new_list
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.lowerings.python.text import failure
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee

#: A context manager that changes nothing in compiled code.
NO_CONTEXT = Static("a context manager")
#: Each union in a message multiplies the code that raises it, so any after these are printed promoted.
_MAX_SPLITS = 3


@lowers(untyped.APPLY)
def _apply(s: Statement, *args: Term) -> Term:
    a = analysis()
    # Two constants are folded as they are, whatever their size.
    if s.detail in OPERATORS and not (any(map(is_big, args)) and all(map(wide_ints.is_literal, args))):
        result = wide_ints.operate(s.detail, args, may_defer=s.result in a.frame.intermediates)
        if result is not None:
            return result
    return a.apply(s.detail, *args)


def _spread(args: Sequence[Term], starred: Sequence[bool]) -> Sequence[Term]:
    if not any(starred):
        return args
    return [item for arg, star in zip(args, starred, strict=True) for item in (fixed_items(arg) if star else (arg,))]


@lowers(untyped.CALL)
def _call(s: Statement, callee: Term, *args: Term) -> Term:
    starred, names = s.detail
    a, count = analysis(), len(starred)
    function = callee.value if isinstance(callee, Static) else None
    if not names and not any(starred):
        result = wide_ints.call(function, args, may_defer=s.result in a.frame.intermediates)
        if result is not None:
            return result
    if (not isinstance(function, Callee) and not isinstance(callee, Closure)) or any(starred):
        callee, args = a.computed(callee), tuple(map(a.computed, args))
    return a.call(callee, _spread(args[:count], starred), dict(zip(names, args[count:], strict=True)))


@lowers(untyped.TUPLE)
def _tuple(s: Statement, *items: Term) -> Term:
    return Tuple(_spread(items, s.detail))


@lowers(untyped.LIST)
def _list(s: Statement, *items: Term) -> Term:
    return new_list(_spread(items, s.detail))


@lowers(untyped.UNPACK)
def _unpack(s: Statement, whole: Term) -> Sequence[Term]:
    count, star = s.detail
    if isinstance(whole, Compound) and is_sequence(whole):
        items = list(whole.items)
        if star is not None and len(items) >= count - 1:
            end = len(items) - (count - 1 - star)
            return [*items[:star], new_list(items[star:end]), *items[end:]]
        if len(items) != count:
            raise CompileError(f"{type_of(whole)} has {len(items)} items, and is unpacked into {count}")
        return items

    def unpack(narrowed: Term) -> Term:
        if is_sequence(narrowed):
            return Tuple(_unpack(s, narrowed))
        if star is not None:
            raise wrong(narrowed, "a tuple")
        iteration = iterate(narrowed)
        length = length_of(iteration)
        flow.check(equals(length, count), ValueError, f"expected {count} values to unpack, got {{0}}", length)
        return Tuple([iteration.item(iteration.start + k) for k in range(count)])

    unpacked = analysis().narrow(whole, unpack)
    assert isinstance(unpacked, Tuple)
    return unpacked.items


@lowers(untyped.ATTRIBUTE)
def _attribute(s: Statement, owner: Term) -> Term:
    return analysis().each_type(owner, lambda narrowed: attribute(narrowed, s.detail), AttributeError)


def attribute(owner: Term, name: str) -> Term:
    lowerings = analysis().lowerings
    if isinstance(owner, Tuple) and owner.cls and name in owner.cls:
        return owner.items[owner.cls.index(name)]
    if (getter := lowerings.get((type(owner), f".{name}"))) is not None:
        found: Term = getter(owner)
        return found
    if isinstance(owner, Static) and type(owner.value) is not str and owner.value is not None:
        if hasattr(owner.value, name) and type(owner.value).__module__.partition(".")[0] in ("numpy", "builtins"):
            return lift(getattr(owner.value, name))
    elif (method := lowerings.get((type(owner), name))) is not None:
        return Method((owner,), method)
    elif (getter := lowerings.get((type(owner), "__getattr__"))) is not None:
        field: Term = getter(owner, name)
        return field
    raise CompileError(f"the attribute `{name}` of {type_of(owner)} is not supported")


@lowers(untyped.BOUND)
def _bound(s: Statement, term: Term) -> Term:
    missing = isinstance(term, Maybe) and term.missing is UNBOUND
    if term is UNBOUND or missing:
        message = untyped.unbound_message(s.detail)
        flow.check(term.present if isinstance(term, Maybe) else FALSE, UnboundLocalError, message)
    return term.term if isinstance(term, Maybe) and missing else term


@lowers(untyped.CLOSURE)
def _closure(s: Statement, changing: Term, *held: Term) -> Term:
    return Closure(held, s.detail, known(changing, ""))


@lowers(untyped.ENTER)
def _enter(s: Statement, manager: Term) -> Sequence[Term]:
    if manager is not NO_CONTEXT:
        raise CompileError(untyped.ONLY_ERRSTATE)
    return ()


@lowers(untyped.UNSUPPORTED)
def _unsupported(s: Statement) -> NoReturn:
    raise CompileError(*s.detail)


@lowers(untyped.RAISE)
def _raise(s: Statement, exception: Term) -> NoReturn:
    if isinstance(exception, Static | Union):
        exception = analysis().call(exception, (), {})
    if not isinstance(exception, ExceptionObject):
        raise wrong(exception, "an exception")
    _raise_for_each_type(exception, _MAX_SPLITS)


def _raise_for_each_type(exception: Term, splits: int) -> NoReturn:
    union = next(unions_in((exception,)), None)
    if union is not None and (splits > 0 or not union.type.of_numbers):
        analysis().split(union, (exception,), lambda terms: _raise_for_each_type(terms[0], splits - 1))
    promoted = substituted(exception, lambda part: part.promoted if isinstance(part, Union) else part)
    assert isinstance(promoted, ExceptionObject)
    analysis().terminate(flow.FAIL, *failure(promoted))


@lowers(flow.IF)
def _if(s: Statement, condition: Scalar) -> Sequence[Term]:
    run = analysis().run
    return analysis().branches(condition.value, lambda: run(s.regions[0]), lambda: run(s.regions[1]))


@lowers(flow.BREAK, flow.CONTINUE)
def _leave(s: Statement, *terms: Term) -> NoReturn:
    analysis().leave(s.op, terms)


@lowers(flow.RETURN)
def _return(s: Statement, result: Term) -> NoReturn:
    refuse_escaping_closures(result)
    analysis().leave(s.op, (result,))


@lowers(flow.UNREACHABLE)
def _unreachable(s: Statement) -> NoReturn:
    analysis().terminate(s.op)
