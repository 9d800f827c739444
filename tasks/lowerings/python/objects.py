"""The user's classes: making instances, and their attributes and methods."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import FrozenInstanceError, dataclass
from functools import partial

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply, refuse_escaping_closures
from kernelyard.tasks.analyze.cases import takes_anything
from kernelyard.tasks.analyze.constants import as_mixed_in, call_with, lift
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Compound,
    ConstantObject,
    Instance,
    Method,
    Static,
    Term,
    Tuple,
    class_of,
    described_by,
    type_of,
)
from kernelyard.tasks.analyze.terms.compounds import PlainCompounds
from kernelyard.tasks.analyze.terms.objects import stand_in
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.core import FALSE
from kernelyard.tasks.lowerings.python import enums
from kernelyard.tasks.lowerings.python.fields import is_set, new_instance, read_field, write_field
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee, Opaque, UserClass, Wrapped
from kernelyard.tasks.resolve.classes import SLOTS

_ABSENT = object()


def _class(term: Term) -> UserClass:
    """That of an object, or the class that the term is."""
    cls = class_of(term) or described_by(getattr(term, "value", None))
    assert cls is not None
    return cls


def defines(term: Term, name: str) -> bool:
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
    if member.how == "cached_property" and cls.member(SLOTS) is not None:
        flow.fail(TypeError, f"No '__dict__' attribute on '{cls}' instance to cache '{name}' property.")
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
    if not defines(owner, name):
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
    if (slots := cls.member(SLOTS)) is not None and field not in slots:
        flow.fail(AttributeError, f"'{cls}' object has no attribute '{field}'")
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
        return analysis().lower(compiled(enums.by_value), (callee, *args), keywords)
    made = new_instance(cls)
    if defines(made, "__init__"):
        with analysis().unrolled_copy("__init__"):
            special("__init__", made, *args, **keywords)
    elif args or keywords:
        raise CompileError(f"`{cls}` takes no arguments")
    return made


def is_instance(x: Term, cls: UserClass) -> bool:
    own = class_of(x)
    return own is not None and cls.ancestors[0] in own.ancestors
