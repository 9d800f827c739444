"""The functions of `operator` that no operator spells."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.cases import takes_anything
from kernelyard.tasks.analyze.constants import call_with
from kernelyard.tasks.analyze.in_python import unsupported
from kernelyard.tasks.analyze.terms import Method, Static, Term, Tuple
from kernelyard.tasks.lowerings.python.containers.tables import implements
from kernelyard.tasks.lowerings.python.in_python import is_match
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.lowerings.python.standard_library.functools import packed, unpacked
from kernelyard.tasks.lowerings.python.statements import attribute


def _get_each(keys: Sequence[Term], get: Callable[[Term], Term]) -> Term:
    found = []
    for number, key in enumerate(keys):
        with analysis().unrolled_copy(number):
            found.append(get(key))
    return Tuple(found) if found[1:] else found[0]


def _name(term: Term) -> str:
    name = arguments.known(term, "the name")
    if not isinstance(name, str):
        raise arguments.wrong(term, "a string")
    return name


def _attribute(owner: Term, name: str) -> Term:
    with analysis().unrolled_copy(name):
        return analysis().each_type(owner, lambda one: attribute(one, name), AttributeError)


@lowers(operator.itemgetter)
@takes_anything
def _itemgetter(item: Term, /, *items: Term) -> Term:
    return Method((Tuple([item, *items]),), _get_items)


@takes_anything
def _get_items(keys: Tuple, owner: Term, /) -> Term:
    return _get_each(keys.items, lambda key: apply(operator.getitem, owner, key))


@lowers(operator.attrgetter)
def _attrgetter(attr: Term, /, *attrs: Term) -> Term:
    return Method((Tuple([Static(_name(path)) for path in (attr, *attrs)]),), _get_attributes)


@takes_anything
def _get_attributes(paths: Tuple, owner: Term, /) -> Term:
    def follow(path: Term) -> Term:
        found = owner
        for name in _name(path).split("."):
            found = _attribute(found, name)
        return found

    return _get_each(paths.items, follow)


@lowers(operator.methodcaller)
@takes_anything
def _methodcaller(name: Term, /, *args: Term, **keywords: Term) -> Term:
    return Method((Static(_name(name)), Tuple(args), packed(keywords)), _call_method)


@takes_anything
def _call_method(name: Term, args: Tuple, keywords: Tuple, owner: Term, /) -> Term:
    return analysis().call(_attribute(owner, _name(name)), args.items, unpacked(keywords))


lowers(operator.call)(call_with)


@implements(operator.inv)
def inv(a: Any, /) -> Any:
    return ~a


def _require_sequences(a: Any, b: Any) -> None:
    if not isinstance(a, (list, tuple, str, bytes)) or not isinstance(b, (list, tuple, str, bytes)):
        unsupported("for anything but lists, tuples and strings")


@implements(operator.concat)
def concat(a: Any, b: Any, /) -> Any:
    _require_sequences(a, b)
    return a + b


@implements(operator.iconcat)
def iconcat(a: Any, b: Any, /) -> Any:
    _require_sequences(a, b)
    a += b
    return a


@implements(operator.countOf)
def count_of(a: Iterable[Any], b: Any, /) -> int:
    count = 0
    for item in a:
        count += is_match(item, b)
    return count


@implements(operator.indexOf)
def index_of(a: Iterable[Any], b: Any, /) -> int:
    at = 0
    for item in a:
        if is_match(item, b):
            break
        at += 1
    else:
        raise ValueError("sequence.index(x): x not in sequence")
    return at
