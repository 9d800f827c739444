"""Making namedtuples, and refusing the operators that their classes define."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace

from kernelyard.tasks.analyze.terms import Maybe, Method, Static, Term, Tuple
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.record_types import NamedTupleClass


def constructor(cls: NamedTupleClass, lift: Callable[[object], Term]) -> Term:
    """A namedtuple's class, as something to call."""
    return Method((Static(cls), Tuple([lift(ast.literal_eval(text)) for _, text in cls.defaults])), _construct)


def _construct(maker: Static, defaults: Tuple, /, *args: Term, **keywords: Term) -> Term:
    cls: NamedTupleClass = maker.value
    given = dict(zip(cls.fields, args, strict=False))
    if len(args) > len(cls.fields):
        raise CompileError(f"`{cls.name}` has {len(cls.fields)} fields, and is given {len(args)}")
    for name in keywords:
        if name in given:
            raise CompileError(f"`{cls.name}` is given `{name}` twice")
        if name not in cls:
            raise CompileError(f"`{cls.name}` has no field `{name}`")
    given = {name: term for (name, _), term in zip(cls.defaults, defaults.items, strict=True)} | given | keywords
    if missing := next((name for name in cls.fields if name not in given), None):
        raise CompileError(f"`{cls.name}` is not given `{missing}`", "a field's default counts only if it is a literal")
    return Tuple([given[name] for name in cls.fields], replace(cls, defaults=()))


_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "ne": "eq", "truth": "bool", "bool": "len"}


def refuse_own_operators(function: object, operand: Term) -> None:
    """A namedtuple is compiled as a tuple, which is wrong for an operator that its class defines."""
    named = operand.term if isinstance(operand, Maybe) else operand
    cls = named.cls if isinstance(named, Tuple) else None
    if cls is not None and cls.overridden:
        name = getattr(function, "__name__", "").rstrip("_")
        stems = {name, _MIRRORED.get(name), "len" if name == "truth" else name.removeprefix("i")}
        for method in cls.overridden:
            if not stems.isdisjoint((method[2:-2], method[2:-2].removeprefix("r"))):
                raise CompileError(
                    f"`{cls.name}` has its own `{method}`, which a kernel cannot call", "work on its fields instead"
                )
