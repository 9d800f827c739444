"""The extensions that libraries have registered with Numba: overloads, lowerings, rewrites, data models and boxing.

Compiled code depends on these without naming them, so they are found in Numba's registries instead.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from numba.core import imputils, pythonapi, types
from numba.core.datamodel import default_manager
from numba.core.rewrites import rewrite_registry
from numba.core.typing import templates
from numba.core.typing.typeof import typeof_impl

from .origins import full_name, in_toolchain, module_of, package_of

#: Code reaches these by syntax and through Numba's own implementations, so no list of its names shows them.
_IMPLICIT = frozenset({"builtins", "operator", "_operator", ""})


class Extension(NamedTuple):
    #: The library's function or class that implements it.
    author: object
    #: The attribute or method that it provides, if it provides just one.
    attribute: str | None
    #: All that defines it, and the functions and types that it applies to.
    parts: tuple[object, ...]
    subjects: tuple[object, ...] = ()


class Extensions:
    """An index of the registries, which only grow."""

    def __init__(self) -> None:
        self._by_subject: dict[int, list[Extension]] = defaultdict(list)
        self._by_package: dict[str, list[Extension]] = defaultdict(list)
        self._read: dict[str, int] = {}

    def of(self, subject: object) -> list[Extension]:
        """The extensions of one function or class."""
        found = list(self._by_subject.get(id(subject), ()))
        if isinstance(subject, type) and not in_toolchain(module_of(subject)):
            for role, table in (
                ("box", pythonapi._boxers.functions),
                ("unbox", pythonapi._unboxers.functions),
                ("reflect", pythonapi._reflectors.functions),
                ("model", default_manager._handlers),
                ("typeof", typeof_impl.registry),
            ):
                if subject in table:
                    found.append(Extension(subject, None, (role, table[subject])))
        return found

    def implicit(self, package: str) -> list[Extension]:
        """The extensions by which a package changes operators, builtins and Numba's own types."""
        return self._by_package.get(package, [])

    def refresh(self) -> None:
        typing, lowering = templates.builtin_registry, imputils.builtin_registry
        for subject, declared in self._new("globals", typing.globals):
            for template in declared.templates if isinstance(declared, types.Function) else ():
                self._add([subject], None, _members(template), subject if isinstance(subject, FunctionType) else None)
        for template in self._new("templates", typing.functions):
            if isinstance(getattr(template, "key", None), str):
                self._add([], None, (template.key, *_members(template)))
        for template in self._new("attributes", typing.attributes):
            self._add([template.key], getattr(template, "_attr", None), _members(template))
        for implementation, subject, signature in self._new("functions", lowering.functions):
            self._add([subject, *signature], None, (implementation,))
        for role in ("getattrs", "setattrs"):
            for implementation, attribute, signature in self._new(role, getattr(lowering, role)):
                self._add(signature, attribute, (role, implementation))
        for role in ("casts", "constants"):
            for implementation, signature in self._new(role, getattr(lowering, role)):
                self._add(signature, None, (role, implementation))
        for stage, rewrites in rewrite_registry.rewrites.items():
            for rewrite in self._new(stage, rewrites):
                self._add([], None, (stage, rewrite))

    def _new(self, role: str, registry: list[Any]) -> list[Any]:
        start, self._read[role] = self._read.get(role, 0), len(registry)
        return registry[start:]

    def _add(
        self, subjects: Iterable[object], attribute: str | None, parts: tuple[object, ...], stub: object = None
    ) -> None:
        author = next((code for code in _code_in((*parts, stub)) if not in_toolchain(module_of(code))), None)
        if author is None or not parts:
            return
        subjects = tuple(subjects)
        extension = Extension(author, attribute, (attribute, *parts), subjects)
        named = [anchor for subject in subjects if (anchor := _anchor(subject)) is not None]
        for anchor in named:
            self._by_subject[id(anchor)].append(extension)
        if not named:
            self._by_package[package_of(module_of(author))].append(extension)


def in_order(extensions: Iterable[Extension]) -> list[Extension]:
    """In an order that does not depend on the order of imports."""
    return sorted(extensions, key=lambda extension: (full_name(extension.author), extension.attribute or ""))


def _anchor(subject: object) -> object:
    """What code must mention for an extension of `subject` to apply to it, or None if it need mention nothing."""
    if isinstance(subject, types.Type):
        subject = type(subject)
    if isinstance(subject, type) and issubclass(subject, types.Type):
        return None if in_toolchain(module_of(subject)) else subject
    built_in = isinstance(subject, type | type(len)) and module_of(subject) in _IMPLICIT
    return None if built_in or isinstance(subject, str) else subject


def _members(template: type) -> tuple[object, ...]:
    """The parts of a template that say how to compile, without its caches."""
    if issubclass(template, templates._IntrinsicTemplate):
        return ()
    if own := [cls for cls in template.__mro__ if not in_toolchain(module_of(cls))]:
        return tuple(own)
    functions = [getattr(member, "__func__", member) for name, member in vars(template).items() if name != "key"]
    inline = getattr(template, "_inline", None)
    return (
        *(function for function in functions if isinstance(function, FunctionType)),
        getattr(template, "_jit_options", None),
        getattr(template, "prefer_literal", None),
        inline and inline.value,
    )


def _code_in(parts: Iterable[object]) -> Iterator[object]:
    """Functions and classes, and those that they close over: Numba's decorators wrap what they are given."""
    for part in parts:
        if isinstance(part, FunctionType | type):
            yield part
        for cell in part.__closure__ or () if isinstance(part, FunctionType) else ():
            try:
                held = cell.cell_contents
            except ValueError:
                continue
            if isinstance(held, FunctionType | MethodType | type):
                yield held
