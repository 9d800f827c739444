"""The meaning of each untyped statement."""

from __future__ import annotations

import operator
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from types import MethodDescriptorType, NoneType
from typing import NoReturn

from kernelyard.tasks.analyze.analysis import analysis, apply, refuse_escaping_closures
from kernelyard.tasks.analyze.arguments import known, wrong
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.deferral import OPERATORS
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Closure,
    Compound,
    Generator,
    Iteration,
    ListLiteral,
    Method,
    Scalar,
    Slice,
    Static,
    Term,
    Tuple,
    VariableTuple,
    class_of,
    described_by,
    is_sequence,
    kind_of,
    python_int,
    type_of,
)
from kernelyard.tasks.analyze.terms.fields import FieldsType
from kernelyard.tasks.analyze.terms.transient import rewinder
from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.dialects.arith import equals
from kernelyard.tasks.ir.core import Statement, integer
from kernelyard.tasks.lowerings.python import generators, objects, wide_ints
from kernelyard.tasks.lowerings.python.fields import bound_part, presence
from kernelyard.tasks.lowerings.python.iterating import fixed_items, fixed_or_variable, iterate, length_of
from kernelyard.tasks.lowerings.python.lists import new_list
from kernelyard.tasks.lowerings.python.operators import is_folded, test
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee

#: A context manager that changes nothing in compiled code.
NO_CONTEXT = Static("a context manager")


@lowers(untyped.APPLY)
def _apply(s: Statement, *args: Term) -> Term:
    a = analysis()
    if s.detail in OPERATORS and not is_folded(OPERATORS[s.detail], args):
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
    keywords = dict(zip(names, args[count:], strict=True))
    if any(starred):
        return _call_with_stars(callee, _spread_tuple(args[:count], starred), keywords)
    return a.call(callee, args[:count], keywords)


def _call_with_stars(callee: Term, given: Term, keywords: dict[str, Term]) -> Term:
    """If the arguments' number is not a constant, the callee must take only one number, or have a lowering for `*`."""
    a = analysis()
    if isinstance(given, Tuple):
        return a.call(callee, given.items, keywords)
    function = callee.value if isinstance(callee, Static) else None
    if (lowering := a.lowerings.get((function, "*"))) is not None:
        return a.lower(lowering, (given,), keywords)
    count = _only_count(callee, keywords)
    if count is None:
        raise CompileError(f"`{a.label}` needs the number of its arguments to be a constant", "pass a list instead")
    items = iterate(given)
    length = length_of(items)
    flow.check(equals(length, count), TypeError, f"the function takes {count} arguments here, not {{0}}", length)
    return a.call(callee, [items.item(integer(k)) for k in range(count)], keywords)


def _only_count(callee: Term, keywords: Collection[str]) -> int | None:
    """How many positional arguments one of the author's functions takes, if there is no choice."""
    if isinstance(callee, Closure):
        parameters, defaulted = callee.procedure.parameters, set(callee.procedure.parameters.defaulted)
    elif isinstance(callee, Static) and isinstance(callee.value, Callee):
        unit = analysis().unit(callee.value.key)
        parameters, defaulted = unit.entry.parameters, set(unit.defaults)
    else:
        return None
    names = set(parameters.names[: parameters.positional]).difference(keywords)
    return None if parameters.variadic or names & defaulted else len(names)


@lowers(untyped.TUPLE)
def _tuple(s: Statement, *items: Term) -> Term:
    return _spread_tuple(items, s.detail) if any(s.detail) else Tuple(items)


def _spread_tuple(items: Sequence[Term], starred: Sequence[bool]) -> Term:
    def listed() -> Term:
        with analysis().unrolled_copy("*"):
            return _extended(items, starred)

    return fixed_or_variable(lambda: Tuple(_spread(items, starred)), listed, *items)


@lowers(untyped.LIST)
def _list(s: Statement, *items: Term) -> Term:
    return _listed(items, s.detail)


def _listed(items: Sequence[Term], starred: Sequence[bool]) -> Term:
    mark, rewind = analysis().mark(), rewinder(items)
    try:
        spread = _spread(items, starred)
    except CompileError:  # Some length is not known.
        analysis().undo(mark)
        rewind()
    else:
        return new_list(spread)
    return _extended(items, starred)


@lowers(untyped.SNAPSHOT)
def _snapshot(s: Statement, items: Term) -> Term:
    """Without an instance or a generator, only a call runs the author's code."""
    has_objects = any(isinstance(element, FieldsType) for element in analysis().lists.elements.values())
    return _listed((items,), (True,)) if has_objects and not isinstance(items, Tuple | VariableTuple) else items


def _extended(items: Sequence[Term], starred: Sequence[bool]) -> Term:
    made = new_list([])
    for position, (item, star) in enumerate(zip(items, starred, strict=True)):
        with analysis().unrolled_copy(position):
            analysis().call(attribute(made, "extend" if star else "append"), (item,), {})
    return made


@lowers(untyped.UNPACK)
def _unpack(s: Statement, whole: Term) -> Sequence[Term]:
    count, star = s.detail
    if isinstance(whole, Compound) and is_sequence(whole):
        items = list(whole.items)
        if star is not None and len(items) >= count - 1:
            end = len(items) - (count - 1 - star)
            return [*items[:star], new_list(items[star:end]), *items[end:]]
        if len(items) != count and isinstance(whole, ListLiteral):  # A later pass may find that it changes.
            flow.fail(ValueError, f"expected {count} values to unpack, got {len(items)}")
        if len(items) != count:
            raise CompileError(f"{type_of(whole)} has {len(items)} items, and is unpacked into {count}")
        return items

    def unpack(narrowed: Term) -> Term:
        if is_sequence(narrowed):
            return Tuple(_unpack(s, narrowed))
        if star is not None:
            return _unpack_around_star(apply(list, narrowed), star, count - 1 - star)
        iteration = iterate(narrowed)
        if iteration.more and not iteration.size:
            iteration = iterate(
                compiled(generators.at_most)(replace(iteration, depth=len(analysis().loops)), lift(count + 1))
            )
        length = length_of(iteration)
        flow.check(equals(length, count), ValueError, f"expected {count} values to unpack, got {{0}}", length)
        return Tuple([iteration.item(iteration.start + k) for k in range(count)])

    unpacked = analysis().narrow(whole, unpack)
    assert isinstance(unpacked, Tuple)
    return unpacked.items


def _unpack_around_star(items: Term, before: int, after: int) -> Term:
    length = length_of(iterate(items))
    message = f"not enough values to unpack (expected at least {before + after}, got {{0}})"
    flow.check(length >= before + after, ValueError, message, length)
    middle = Slice([lift(before), python_int(length - after), NOTHING])
    indices = [*map(lift, range(before)), middle, *map(lift, range(-after, 0))]
    return Tuple([apply(operator.getitem, items, index) for index in indices])


@lowers(untyped.ATTRIBUTE)
def _attribute(s: Statement, owner: Term) -> Term:
    return analysis().each_type(owner, lambda narrowed: attribute(narrowed, s.detail), AttributeError)


@lowers(getattr)
def _getattr(owner: Term, name: Term, default: Term | None = None, /) -> Term:
    def read() -> Term:
        return attribute(owner, known(name, "the name"))

    return read() if default is None else analysis().branch(test(apply(hasattr, owner, name)), read, lambda: default)


def _unbound_method(cls: type, name: str, owner: Term, /, *args: Term, **keywords: Term) -> Term:
    if kind_of(owner).python_class(owner) is not cls:
        raise wrong(owner, f"a plain `{cls.__name__}`", "call the object's own method")
    return analysis().call(attribute(owner, name), args, keywords)


for _cls in list, tuple, dict, set, int, float, complex:
    for _name, _member in vars(_cls).items():
        if isinstance(_member, MethodDescriptorType):
            lowers(_member)(partial(_unbound_method, _cls, _name))


def attribute(owner: Term, name: str) -> Term:
    lowerings = analysis().lowerings
    if isinstance(owner, Tuple) and owner.cls and name in owner.cls:
        return owner.items[owner.cls.index(name)]
    if class_of(owner) or (isinstance(owner, Static) and described_by(owner.value)):
        return objects.attribute(owner, name)
    if (getter := lowerings.get((type(owner), f".{name}"))) is not None:
        found: Term = getter(owner)
        return found
    if isinstance(owner, Static) and type(owner.value) not in (str, bytes, NoneType):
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
    flow.check(presence(term), UnboundLocalError, untyped.unbound_message(s.detail))
    return bound_part(term)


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


@lowers(flow.IF)
def _if(s: Statement, condition: Scalar) -> Sequence[Term]:
    run = analysis().run
    return analysis().branches(condition.value, lambda: run(s.regions[0]), lambda: run(s.regions[1]))


@lowers(flow.BREAK, flow.CONTINUE)
def _leave(s: Statement, *terms: Term) -> NoReturn:
    analysis().leave(s.op, terms)


@lowers(flow.RETURN)
def _return(s: Statement, result: Term) -> NoReturn:
    if not isinstance(result, Generator | Iteration):  # The parser has its caller check where that goes.
        refuse_escaping_closures(result)
    analysis().leave(s.op, (result,))


@lowers(flow.UNREACHABLE)
def _unreachable(s: Statement) -> NoReturn:
    analysis().terminate(s.op)
