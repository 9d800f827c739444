"""Describe the classes and functions that a kernel's signatures name, and have the kernel reach their code.

Only those that are named are read, so a change to any other class of the module rebuilds nothing.
"""

from __future__ import annotations

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from types import ModuleType
from typing import Any

from kernelyard.tasks.model.functions import Callee, External, Opaque, UserClass
from kernelyard.tasks.model.object_types import NamedFunctionType
from kernelyard.tasks.resolve.classes import own_classes
from kernelyard.tasks.resolve.declared import spell_annotation
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.resolve.externals import is_library
from kernelyard.tasks.resolve.importing import Missing
from kernelyard.tasks.resolve.lazy_annotations import annotations_of
from kernelyard.tasks.resolve.named_types import (
    Annotated,
    AnnotatedClass,
    Named,
    Naming,
    dotted,
    has_name,
    is_plain_class,
    named_types,
    naming_in,
)
from kernelyard.tasks.resolve.results import Kernel
from kernelyard.tasks.resolve.signatures import is_built_in

_NAME = re.compile(r"function\s*\[\s*([\w.]+\s*:\s*[\w.]+)\s*\]|([\w.]+)")


def mentions_any(texts: Iterable[str], namespace: Mapping[str, Any], known: Mapping[str, Named]) -> bool:
    names = (match for text in texts for match in _NAME.findall(text))
    return any(path or word in known or _meanings(word, namespace) for path, word in names)


def _meanings(name: str, namespace: Mapping[str, Any]) -> list[Any]:
    """The classes and dtypes that a name may stand for.

    One that the kernel's module lacks may be in another of the user's, as that of an imported class's attribute is.
    """
    for scope in namespace, sys.modules:
        if has_name(value := dotted(name, scope)):
            return [value]
    if name in namespace or is_built_in(name):
        return []
    modules = [vars(module) for module in list(sys.modules.values()) if type(module) is ModuleType]
    found = (each[name] for each in modules if has_name(each.get(name)) and not is_library(each))
    return list({id(value): value for value in found}.values())


def _named(name: str, meanings: list[Any], describer: Describer, naming: Naming) -> Named:
    if len(meanings) > 1:
        return f"several modules have one, so write `module.{name}`"
    if is_plain_class(meanings[0]):
        return _class(meanings[0], describer, naming)
    return named_types({name: meanings[0]}, lambda hint: spell_annotation(hint, naming))[name]


def mentioned_types(
    texts: Iterable[str],
    namespace: Mapping[str, Any],
    known: Mapping[str, Named],
    describer: Describer,
    load: Callable[[str], ModuleType],
) -> dict[str, Named]:
    """By name, or for a function by `module:name`. `known` has the module's dtypes and namedtuples."""
    found: dict[str, Named] = {}
    waiting, seen = list(texts), set[str]()
    while waiting:
        for path, word in _NAME.findall(waiting.pop()):
            name = word or "".join(path.split())
            if name in seen:
                continue
            seen.add(name)
            if path:
                found[name] = _function(name, describer, load)
            elif name not in known and (meanings := _meanings(name, namespace)):
                found[name] = _named(name, meanings, describer, naming_in(namespace))
            named = found.get(name) or known.get(name)
            if isinstance(named, AnnotatedClass):
                waiting += (spelling for _, spelling in named.fields if spelling)
            elif isinstance(named, Annotated):
                waiting += named.fields or ()
    return found


def with_types(kernel: Kernel, types: Mapping[str, Named], describer: Describer) -> Kernel:
    constants = list(types.values())
    extended = {names: describer.needing(key, constants) for names, key in kernel.extended.items()}
    key = describer.needing(kernel.key, constants)
    copies = {**kernel.copies, key: kernel.copies[kernel.key]} if kernel.key in kernel.copies else kernel.copies
    return replace(kernel, key=key, extended=extended, copies=copies, types={**kernel.types, **types})


def _function(path: str, describer: Describer, load: Callable[[str], ModuleType]) -> Named:
    module, _, name = path.partition(":")
    try:
        constant = describer.constant(reduce(getattr, name.split("."), load(module)))
    except (Missing, AttributeError) as error:
        return str(error)
    if isinstance(constant, Callee | External):
        return NamedFunctionType(module, name, constant)
    return f"it {constant.reason}" if isinstance(constant, Opaque) else "it is not a function"


def _class(cls: type, describer: Describer, naming: Naming) -> Named:
    constant = describer.constant(cls)
    if not isinstance(constant, UserClass):
        return f"it {getattr(constant, 'reason', 'is not a plain class')}"
    annotations: dict[str, Any] = {}
    for each in reversed(own_classes(cls)):
        annotations |= _assigned_in_init(each) | annotations_of(each)
    fields = (
        (name, hint) for name, hint in annotations.items() if not re.search("ClassVar|InitVar|KW_ONLY", str(hint))
    )
    return AnnotatedClass(constant, tuple((name, spell_annotation(hint, naming)) for name, hint in fields))


def _assigned_in_init(cls: type) -> dict[str, Any]:
    """The types that `self.x: T = ...` gives, and `self.x = x` for an annotated parameter."""
    found: dict[str, Any] = {}
    with suppress(KeyError, OSError, TypeError, SyntaxError):  # It has no `__init__`, or none with source.
        function = vars(cls)["__init__"]
        hints, own = annotations_of(function), function.__code__.co_varnames[0]
        for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))):
            match node:
                case ast.AnnAssign(ast.Attribute(ast.Name(owner), name), hint) if owner == own:
                    found[name] = ast.unparse(hint)
                case ast.Assign([ast.Attribute(ast.Name(owner), name)], ast.Name(given)) if (
                    owner == own and given in hints
                ):
                    found.setdefault(name, hints[given])
    return found
