"""The user's classes and enums: making instances, their attributes, and their special methods."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable
from dataclasses import FrozenInstanceError, dataclass
from functools import partial
from typing import Any

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply, refuse_escaping_closures, refuse_operands
from kernelyard.tasks.analyze.cases import takes_anything, takes_unions
from kernelyard.tasks.analyze.constants import as_mixed_in, call_with, lift
from kernelyard.tasks.analyze.in_python import compiled, intrinsic, unsupported
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Array,
    Compound,
    ConstantObject,
    Instance,
    Iteration,
    Method,
    Static,
    Term,
    Tuple,
    class_of,
    described_by,
    python_bool,
    type_of,
)
from kernelyard.tasks.analyze.terms.compounds import PlainCompounds
from kernelyard.tasks.analyze.terms.objects import stand_in
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.core import FALSE
from kernelyard.tasks.lowerings.python import generators, in_python
from kernelyard.tasks.lowerings.python.fields import is_set, new_instance, read_field, write_field
from kernelyard.tasks.lowerings.python.iterating import iterate
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee, Opaque, UserClass, Wrapped

_OBJECTS = Instance, ConstantObject
_ABSENT = object()


def _of_objects(name: str) -> list[tuple[type, str]]:
    return [(cls, name) for cls in _OBJECTS]


def _class(term: Term) -> UserClass:
    """That of an object, or the class that the term is."""
    cls = class_of(term) or described_by(getattr(term, "value", None))
    assert cls is not None
    return cls


def _has(term: Term, name: str) -> bool:
    cls = class_of(term)
    return cls is not None and cls.member(name) is not None


# Attributes


def attribute(owner: Term, name: str) -> Term:
    cls = _class(owner)
    member = cls.member(name, _ABSENT)
    if isinstance(owner, Instance) and not (isinstance(member, Wrapped) and member.how == "property"):
        return read_field(owner, name, partial(_from_class, owner, name))
    if isinstance(owner, ConstantObject) and name in owner.names:
        return owner.items[owner.names.index(name)]
    if isinstance(owner, Static) and cls.enum_bases and member is _ABSENT:
        if name in ("name", "value", "_name_", "_value_", "__name__") or name in dict(cls.enum_values):
            with arguments.at_compile_time():
                return lift(getattr(owner.value, name))
        if (plain := as_mixed_in(owner)) is not owner:
            return apply(getattr, plain, Static(name))
    return _from_class(owner, name)


def _from_class(owner: Term, name: str, after: UserClass | None = None) -> Term:
    a, cls, is_class = analysis(), _class(owner), class_of(owner) is None
    member = cls.member(name, _ABSENT, after)
    if isinstance(member, Opaque):
        raise CompileError(f"`{cls}.{name}` {member.reason}")
    if name == "__class__" or (name == "__name__" and is_class):
        return Static(str(cls) if is_class else stand_in(cls))
    if member is _ABSENT:
        if after and name == "__init__":
            return Method((), _do_nothing)
        if not isinstance(owner, Instance) or is_set(owner, name) is FALSE:
            hint = "set it in `__init__`; for an object that is passed in, annotate it or name it in the signature"
            a.lists.missing.append(CompileError(f"`{cls}` has no attribute `{name}`", hint, a.site))
        flow.fail(AttributeError, f"'{cls}' object has no attribute '{name}'")
    if isinstance(member, Callee) and not is_class:
        # Looking it up again at the call keeps an object and its own method together, if it is of several classes.
        return Method((lift(member), owner), call_with) if after else Method((owner, Static(name)), call_method)
    if not isinstance(member, Wrapped):
        return lift(member)
    function = lift(member.function)
    if member.how in ("staticmethod", "classmethod"):
        return function if member.how == "staticmethod" else Method((function, Static(stand_in(cls))), call_with)
    if is_class or (member.how == "cached_property" and not isinstance(owner, Instance)):
        raise CompileError(f"`{cls}.{name}` can be read only from an instance that the kernel has made or is given")
    if member.how == "attribute":
        assert isinstance(owner, Static) and isinstance(function, Tuple)
        return function.items[[each for each, _ in cls.enum_values].index(owner.value.name)]
    value = a.call(function, (owner,), {})
    if member.how == "cached_property" and isinstance(owner, Instance):
        write_field(owner, name, value)
    return value


def _do_nothing() -> Term:
    return NOTHING


@takes_anything
def call_method(owner: Term, name: Term, /, *args: Term, **keywords: Term) -> Term:
    a = analysis()

    def call(one: Term) -> Term:
        member = _class(one).member(arguments.known(name, "the name"))
        if not isinstance(member, Callee):
            return a.call(_from_class(one, arguments.known(name, "the name")), args, keywords)
        return a.call(lift(member), (one, *args), keywords)

    return a.each_type(owner, call)


def special(name: str, owner: Term, /, *args: Term, **keywords: Term) -> Term:
    if not _has(owner, name):
        raise CompileError(f"`{analysis().label}` needs `{_class(owner)}` to have `{name}`")
    return call_method(owner, Static(name), *args, **keywords)


def _store(owner: Term, name: Term, value: Term, /) -> Term:
    if not isinstance(owner, Instance):
        raise CompileError(f"the attributes of {type_of(owner)} cannot be changed", "globals are frozen at build time")
    a, cls, field = analysis(), _class(owner), arguments.known(name, "the name")
    member = cls.member(field)
    if isinstance(member, Wrapped) and member.how == "property":
        if member.setter is None:
            flow.fail(AttributeError, f"property '{field}' of '{cls}' object has no setter")
        a.call(lift(member.setter), (owner, value), {})
        return NOTHING
    if isinstance(member, Opaque):
        raise CompileError(f"`{cls}.{field}` {member.reason}")
    refuse_escaping_closures(value)
    return write_field(owner, field, value)


def _assign(owner: Term, name: Term, value: Term, /) -> Term:
    if _class(owner).frozen:
        flow.fail(FrozenInstanceError, f"cannot assign to field '{arguments.known(name, 'the name')}'")
    return _store(owner, name, value)


def _whole_value(lowering: Callable[..., Term]) -> Callable[..., Term]:
    """The object is taken case by case, and the value as it is."""

    def whole(owner: Term, name: Term, value: Term, /) -> Term:
        return analysis().each_type(owner, lambda one: lowering(one, name, value), AttributeError)

    return takes_anything(whole)


def _set_attribute(owner: Term, name: Term, value: Term, /) -> Term:
    if class_of(owner):
        return _assign(owner, name, value)
    lowering = analysis().lowerings.get((type(owner), "__setattr__"))
    if lowering is None:
        raise CompileError(f"assigning to an attribute is not supported for {type_of(owner)}")
    return analysis().lower(lowering, (owner, name, value), {})


lowers(setattr)(_whole_value(_set_attribute))
lowers(object.__setattr__)(_whole_value(_store))


@dataclass(slots=True, eq=False)
class Super(Compound):
    """The object."""

    described = "what `super` gives"
    after: UserClass


class _Supers(PlainCompounds, classes=(Super,)):
    pass


lowers(super)(lambda cls, owner: Super((owner,), _class(cls)))
lowers((Super, "__getattr__"))(lambda found, name: _from_class(found.items[0], name, found.after))


# Calls


@lowers((Instance, "__call__"))
@takes_anything
def _call(callee: Term, /, *args: Term, **keywords: Term) -> Term:
    if class_of(callee):
        return special("__call__", callee, *args, **keywords)
    cls = _class(callee)
    if cls.enum_bases:
        return analysis().lower(compiled(_by_value), (callee, *args), keywords)
    made = new_instance(cls)
    if _has(made, "__init__"):
        with analysis().unrolled_copy("__init__"):
            special("__init__", made, *args, **keywords)
    elif args or keywords:
        raise CompileError(f"`{cls}` takes no arguments")
    return made


def _by_value(cls: Any, value: Any) -> Any:
    if issubclass(cls, enum.Flag):
        unsupported("for flags: combine their members with `|`")
    found = None
    for member in cls:
        if member is value or member.value == value:
            found = member
    if found is None:
        raise ValueError(f"{value!r} is not a valid {cls.__name__}")
    return found


def _by_name(cls: Any, name: Any) -> Any:
    found = None
    for key, member in members(cls):
        if key == name:
            found = member
    if found is None:
        raise KeyError(name)
    return found


@intrinsic
def members(cls: Any) -> Any:
    """An enum's names, aliases included, each with its member."""


lowers(members)(lambda cls: Tuple([Tuple([Static(k), Static(v)]) for k, v in cls.value.__members__.items()]))


@lowers((Instance, "of an enum"))
def _enum_method(owner: Static, method: Static, *args: Term) -> Term:
    """A special method of an enum or of its member."""
    name = method.value
    if isinstance(owner.value, enum.EnumType) and name == "__getitem__":
        return analysis().lower(compiled(_by_name), (owner, *args), {})
    known = [arguments.known(arg, "its operand") for arg in args] if name == "__contains__" else []
    if name == "__len__" or (name == "__contains__" and isinstance(known[0], enum.Enum)):
        with arguments.at_compile_time():
            return lift(getattr(operator, name, len)(owner.value, *known))
    refuse_operands(owner, *args)


# Special methods

for _name in ("__getitem__", "__setitem__", "__delitem__"):
    lowers(*_of_objects(_name))(takes_unions(partial(special, _name)))


@lowers(*_of_objects("__len__"))
def _length(owner: Term) -> Term:
    length = apply(operator.index, special("__len__", owner))
    flow.check(arguments.index(length) >= 0, ValueError, "__len__() should return >= 0")
    return length


@lowers(*_of_objects("__bool__"))
def _truth(owner: Term) -> Term:
    if _has(owner, "__bool__") or _has(owner, "__len__"):
        return apply(bool, special("__bool__", owner) if _has(owner, "__bool__") else _length(owner))
    return python_bool(True)


@lowers(*_of_objects("__contains__"))
def _contains(owner: Term, wanted: Term) -> Term:
    if _has(owner, "__contains__"):
        return apply(bool, special("__contains__", owner, wanted))
    return compiled(in_python.contains)(owner, wanted)


@lowers((Instance, "own iterator"))
def _own_iterator(owner: Term) -> Term:
    if _has(owner, "__getitem__") and not _has(owner, "__iter__"):
        return compiled(generators.by_subscript)(owner)
    return special("__iter__", owner)


@lowers(*_of_objects("__iter__"))
def _iterate(owner: Term) -> Iteration:
    iterator = _own_iterator(owner)
    with analysis().unrolled_copy("__next__"):
        return iterate(compiled(generators.by_next)(iterator) if class_of(iterator) else iterator)


@lowers(*_of_objects("__format__"))
def _format(owner: Term, conversion: str, spec: str) -> Term:
    if not conversion and _has(owner, "__format__"):
        return special("__format__", owner, Static(spec))
    text = special("__str__" if conversion in ("", "s") and _has(owner, "__str__") else "__repr__", owner)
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
    if isinstance(x, Array) or (isinstance(y, Array) and not _has(x, f"__{name}__")):
        refuse_operands(x, y)
    ways = [(x, f"__{name}__", y), (y, f"__{_REFLECTED.get(name, 'r' + name)}__", x)]
    first, second = class_of(x), class_of(y)
    if first and second and first != second and first.ancestors[0] in second.ancestors:
        ways = ways[::-1] if name in _REFLECTED or second.member(ways[1][1]) != first.member(ways[1][1]) else ways
    for number, (owner, method, other) in enumerate([*[(x, f"__i{name}__", y)] * in_place, *ways]):
        if _has(owner, method):
            with analysis().unrolled_copy(number):
                result = special(method, owner, other)
            if not (isinstance(result, Static) and result.value is NotImplemented):
                return result
    if name == "ne":
        return apply(operator.not_, apply(operator.eq, x, y))
    return apply(operator.is_, x, y) if name == "eq" else refuse_operands(x, y)


def is_instance(x: Term, cls: UserClass) -> bool:
    own = class_of(x)
    return own is not None and cls.ancestors[0] in own.ancestors
