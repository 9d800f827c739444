"""Shallow copies: `copy.copy` and `dataclasses.replace`."""

from __future__ import annotations

import copy
import dataclasses
from functools import partial

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.cases import takes_anything
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Array,
    Deque,
    HashTable,
    Instance,
    List,
    ListLiteral,
    Range,
    Scalar,
    Slice,
    Static,
    Term,
    Tuple,
    VariableTuple,
    class_of,
    is_big,
    string_type_of,
)
from kernelyard.tasks.analyze.terms.objects import stand_in
from kernelyard.tasks.lowerings.python import objects
from kernelyard.tasks.lowerings.python.fields import field_names, is_set, new_instance, write_field
from kernelyard.tasks.lowerings.python.operators import method
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.lowerings.python.standard_library.introspection import declared_attributes
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee

#: With one of these, a class has its own say in how it is copied.
_HOOKS = "__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__getnewargs__", "__getnewargs_ex__"


@lowers(copy.copy)
def _copy(x: Term) -> Term:
    if isinstance(x, Scalar | Range | Slice | VariableTuple) or (isinstance(x, Tuple) and x.cls is None):
        return x
    if x is NOTHING or is_big(x) or string_type_of(x) or (isinstance(x, HashTable) and x.cls is frozenset):
        return x
    if isinstance(x, List | ListLiteral | HashTable | Deque):
        return method(x, "copy")
    if isinstance(x, Array):
        return apply(np.copy, x)
    if not isinstance(x, Instance) or x.cls is None:
        raise arguments.wrong(x, "a number, a built-in container, an array or an object that the kernel has made")
    if x.cls.member("__copy__") is not None:
        return objects.special("__copy__", x)
    if hook := next((name for name in _HOOKS if x.cls.member(name) is not None), None):
        raise CompileError(f"`{x.cls}` has its own `{hook}`, so a kernel cannot copy it", "give it a `__copy__`")
    if declared_attributes(x):
        raise CompileError(f"an instance of `{x.cls}` that is passed in may have attributes that no kernel could copy")
    made = new_instance(x.cls)
    for name in field_names(x):
        analysis().branch(is_set(x, name), partial(_copy_field, x, made, name), lambda: NOTHING)
    return made


def _copy_field(source: Instance, made: Instance, name: str) -> Term:
    return write_field(made, name, objects.attribute(source, name))


@lowers(dataclasses.replace)
@takes_anything
def _replace(obj: Term, /, **changes: Term) -> Term:
    a = analysis()

    def replace(old: Term) -> Term:
        cls = class_of(old)
        initializer = cls and cls.member("__init__")
        names = a.unit(initializer.key).entry.parameters.names if isinstance(initializer, Callee) else ()
        # Only the `__init__` that is generated for a dataclass names its object so.
        if cls is None or names[:1] != ("__self",):
            raise arguments.wrong(old, "an instance of a dataclass that has no `__init__` of its own")
        kept = {name: objects.attribute(old, name) for name in names[1:] if name not in changes}
        return a.call(Static(stand_in(cls)), (), kept | changes)

    return a.each_type(obj, replace)
