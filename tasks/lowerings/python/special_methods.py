"""Operators and builtins on instances of the user's classes, which call their special methods."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply, refuse_operands
from kernelyard.tasks.analyze.cases import takes_unions
from kernelyard.tasks.analyze.constants import as_mixed_in, lift
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import (
    Array,
    ConstantObject,
    Instance,
    Iteration,
    Static,
    Term,
    class_of,
    python_bool,
)
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.lowerings.python import generators, in_python
from kernelyard.tasks.lowerings.python.iterating import iterate
from kernelyard.tasks.lowerings.python.objects import defines, special
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.diagnostics import CompileError


def _of_objects(name: str) -> list[tuple[type, str]]:
    return [(cls, name) for cls in (Instance, ConstantObject)]


for _name in ("__getitem__", "__setitem__", "__delitem__"):
    lowers(*_of_objects(_name))(takes_unions(partial(special, _name)))


@lowers(*_of_objects("__len__"))
def _length(owner: Term) -> Term:
    length = apply(operator.index, special("__len__", owner))
    flow.check(arguments.index(length) >= 0, ValueError, "__len__() should return >= 0")
    return length


@lowers(*_of_objects("__bool__"))
def _truth(owner: Term) -> Term:
    if defines(owner, "__bool__") or defines(owner, "__len__"):
        return apply(bool, special("__bool__", owner) if defines(owner, "__bool__") else _length(owner))
    return python_bool(True)


@lowers(*_of_objects("__contains__"))
def _contains(owner: Term, wanted: Term) -> Term:
    if defines(owner, "__contains__"):
        return apply(bool, special("__contains__", owner, wanted))
    return compiled(in_python.contains)(owner, wanted)


@lowers((Instance, "own iterator"))
def _own_iterator(owner: Term) -> Term:
    if defines(owner, "__getitem__") and not defines(owner, "__iter__"):
        return compiled(generators.by_subscript)(owner)
    return special("__iter__", owner)


@lowers(*_of_objects("__iter__"))
def _iterate(owner: Term) -> Iteration:
    iterator = _own_iterator(owner)
    with analysis().unrolled_copy("__next__"):
        return iterate(compiled(generators.by_next)(iterator) if class_of(iterator) else iterator)


@lowers(*_of_objects("__format__"))
def _format(owner: Term, conversion: str, spec: str) -> Term:
    if not conversion and defines(owner, "__format__"):
        return special("__format__", owner, Static(spec))
    text = special("__str__" if conversion in ("", "s") and defines(owner, "__str__") else "__repr__", owner)
    return apply(format, apply(ascii, text) if conversion == "a" else text, Static(spec))


@lowers(*_of_objects("is"))
def _is(x: Term, y: Term) -> Term:
    if isinstance(x, Instance) and isinstance(y, Instance):
        return apply(operator.is_, x.items[0], y.items[0]) if x.cls == y.cls else python_bool(False)
    if isinstance(x, ConstantObject) and isinstance(y, ConstantObject) and x.cls == y.cls:
        raise CompileError("a kernel has a copy of each global object, so it cannot tell whether two are the same")
    return python_bool(False)


_REFLECTED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}


@lowers((Instance, "own operator"))
def _operate(function: Callable[..., Any], *operands: Term, in_place: bool = False) -> Term:
    """An operator, of which some operand is an object or an enum's member."""
    plain = [*map(as_mixed_in, operands)]
    name = function.__name__.rstrip("_")
    if all(isinstance(each, Static) for each in operands):
        with arguments.at_compile_time():
            return lift(function(*(arguments.known(each, "") for each in operands)))
    if plain != list(operands):
        if any(isinstance(getattr(each, "value", None), enum.Flag) for each in operands) and name in (
            "and",
            "or",
            "xor",
        ):
            refuse_operands(*operands, hint="use the flag's `.value`")
        return apply(function, *plain)
    if len(operands) == 1:
        return special(f"__{name}__", *operands)
    x, y = operands
    if isinstance(x, Array) or (isinstance(y, Array) and not defines(x, f"__{name}__")):
        refuse_operands(x, y)
    ways = [(x, f"__{name}__", y), (y, f"__{_REFLECTED.get(name, 'r' + name)}__", x)]
    first, second = class_of(x), class_of(y)
    if first and second and first != second and first.ancestors[0] in second.ancestors:
        ways = ways[::-1] if name in _REFLECTED or second.member(ways[1][1]) != first.member(ways[1][1]) else ways
    for number, (owner, method, other) in enumerate([*[(x, f"__i{name}__", y)] * in_place, *ways]):
        if defines(owner, method):
            with analysis().unrolled_copy(number):
                result = special(method, owner, other)
            if not (isinstance(result, Static) and result.value is NotImplemented):
                return result
    if name == "ne":
        return apply(operator.not_, apply(operator.eq, x, y))
    return apply(operator.is_, x, y) if name == "eq" else refuse_operands(x, y)
