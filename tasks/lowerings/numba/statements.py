"""The untyped statements that apply a function, and what the dialect says of operands and of the whole kernel."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.cases import takes_strings, takes_strings_whole
from kernelyard.tasks.analyze.terms import (
    Array,
    HashTable,
    List,
    ListLiteral,
    Maybe,
    Method,
    Scalar,
    Static,
    Term,
    Tuple,
    Union,
    holds,
    kind_of,
)
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.ir.core import Statement
from kernelyard.tasks.ir.units import Program, Unit
from kernelyard.tasks.lowerings.numba import typing_functions
from kernelyard.tasks.lowerings.numba.flags import flags, has_numbas_meaning, set_flags
from kernelyard.tasks.lowerings.numba.numbers import are_numbers, as_python, typed, unify
from kernelyard.tasks.lowerings.numba.registry import RULES, lowers
from kernelyard.tasks.lowerings.numba.sweeps import widest_so_far
from kernelyard.tasks.lowerings.python import dialect as python
from kernelyard.tasks.lowerings.python.iterating import fixed_items
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee
from kernelyard.tasks.model.interface import Convention

_signature_of = cache(inspect.signature)


@lowers((Statement, "operands"))
def _operands(terms: Sequence[Term]) -> list[Term]:
    """Comes before each of the author's statements."""
    set_flags()
    return [*map(typed, terms)] if has_numbas_meaning() else list(terms)


@lowers((Program, "convention"))
def _convention(program: Program, units: Mapping[str, Unit], entry: Unit) -> Program:
    declared = entry.options is not None and entry.options.signatures
    return replace(
        program,
        convention=Convention.NUMBA_DECLARED if declared else Convention.NUMBA,
        parallel=any(unit.options and unit.options.parallel for unit in units.values()),
        float_errors=(),
    )


def by_rules(
    subject: object, args: Sequence[Term], keywords: Mapping[str, Term], otherwise: Callable[..., Term]
) -> Term:
    """What the author's call of a function gives. `otherwise` takes the same arguments, and has Python's meaning."""
    a, rules = analysis(), RULES.get(subject, ())

    def lowering(*given: Term, **named: Term) -> Term:
        given, named = tuple(map(typed, given)), {name: typed(term) for name, term in named.items()}
        for rule in rules:
            if _takes(rule, given, named) and (result := rule(*given, **named)) is not None:
                return result  # type: ignore[no-any-return]
        return _leniently(otherwise, given, named)

    if takes_strings_whole(python.lowerings.get(subject)):
        takes_strings(lowering)
    split = any(type(term) in (Maybe, Union) for term in (*args, *keywords.values()))
    return a.lower(lowering, args, keywords) if rules and split else lowering(*args, **keywords)


def _takes(rule: Callable[..., Any], args: Sequence[Term], keywords: Mapping[str, Term]) -> bool:
    try:
        _signature_of(rule).bind(*args, **keywords)
    except TypeError:
        return False
    return True


def _leniently(lowering: Callable[..., Term], args: Sequence[Term], keywords: Mapping[str, Term]) -> Term:
    """Some of Python's functions take only Python's numbers."""
    a = analysis()
    mark, site = a.mark(), a.site
    try:
        return lowering(*args, **keywords)
    except CompileError as refusal:
        plain, named = [*map(as_python, args)], {name: as_python(term) for name, term in keywords.items()}
        if (plain, named) == (list(args), keywords):
            raise
        refusal.site = refusal.site or a.site
        a.undo(mark)
        a.site = site
        with suppress(CompileError):
            return lowering(*plain, **named)
        raise


@lowers(untyped.APPLY)
def _apply(s: Statement, *args: Term) -> Term:
    a, plain = analysis(), partial(python.lowerings[untyped.APPLY], s)
    if has_numbas_meaning():
        return widest_so_far(s, by_rules(s.detail, args, {}, partial(a.apply, s.detail)))
    return typing_functions.evaluated(s, args) or plain(*args)


@lowers(untyped.CALL)
def _call(s: Statement, callee: Term, *given: Term) -> Term:
    a, (starred, names) = analysis(), s.detail
    if not has_numbas_meaning() and not (a.in_authors_code and flags().typing):
        return python.lowerings[untyped.CALL](s, callee, *given)  # type: ignore[no-any-return]
    args, keywords = list[Term](), dict(zip(names, given[len(starred) :], strict=True))
    for term, star in zip(given, starred, strict=False):
        args += fixed_items(term) if star else (term,)
    if flags().typing:
        return typing_functions.call(callee, args, keywords)
    return widest_so_far(s, call(callee, args, keywords))


def call(callee: Term, args: Sequence[Term], keywords: Mapping[str, Term]) -> Term:
    """The author's call of anything."""
    a = analysis()
    if isinstance(callee, Method) and (subject := _method_subject(callee)):
        return by_rules(subject, [*callee.items, *args], keywords, partial(_lower, callee.lowering))
    if not isinstance(callee, Static):
        return a.call(callee, args, keywords)
    if isinstance(callee.value, Callee):
        may_lose = _may_lose_a_type(callee.value, [*args, *keywords.values()])
        return a.call(callee, args, keywords, inline=False if may_lose else None)
    if callee.value is print or (isinstance(callee.value, type) and issubclass(callee.value, BaseException)):
        args = [*map(as_python, args)]
        return a.call(callee, args, keywords)
    return by_rules(callee.value, args, keywords, lambda *given, **named: a.call(callee, given, named))


def _lower(lowering: Callable[..., Term], /, *args: Term, **keywords: Term) -> Term:
    return analysis().lower(lowering, args, keywords)


def _method_subject(method: Method) -> object:
    lowerings, owner = analysis().lowerings, type(method.items[0]) if method.items else None
    methods = (subject for subject in RULES if type(subject) is tuple and subject[0] is owner)
    return next((subject for subject in methods if lowerings.get(subject) is method.lowering), None)


def _may_lose_a_type(callee: Callee, args: Sequence[Term]) -> bool:
    """Whether a constant argument may decide a branch, whose other side has a say in the types under Numba."""
    has_constant = any(holds(arg, lambda x: type(x) is Scalar and x.literal is not None) for arg in args)
    return has_constant and any(s.op is flow.IF for s in analysis().unit(callee.key).entry.region.walk())


@lowers(untyped.ATTRIBUTE)
def _attribute(s: Statement, owner: Term) -> Any:
    if found := typing_functions.evaluated(s, [owner]):
        return found
    try:
        return python.lowerings[untyped.ATTRIBUTE](s, owner)
    except CompileError as error:
        is_built_in = isinstance(owner, Array | Scalar | Tuple | List | ListLiteral | HashTable)
        if is_built_in and not error.hint and not hasattr(kind_of(owner).python_class(owner), s.detail):
            error.hint = "if `overload_method` or `overload_attribute` adds it, make it a function with `@overload`"
        raise


@lowers(untyped.LIST)
def _list(s: Statement, *items: Any) -> Term:
    if items and has_numbas_meaning() and are_numbers(*items):
        kind = unify(item.type for item in items)
        items = tuple(astype(item, kind) for item in items)
    return python.lowerings[untyped.LIST](s, *items)  # type: ignore[no-any-return]
