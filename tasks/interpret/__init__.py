"""The interpreter: any stage's IR, run without LLVM, with the evaluators that the constant folder uses."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import analyze
from kernelyard.tasks.interpret.boxing import type_of
from kernelyard.tasks.interpret.objects import Functions
from kernelyard.tasks.interpret.programs import runnable
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import reachable
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.model.types import Signature
from kernelyard.tasks.optimize import optimize
from kernelyard.tasks.parse import parse
from kernelyard.tasks.resolve.extension.binding import describer
from kernelyard.tasks.resolve.extension.declarations import Dialect
from kernelyard.tasks.resolve.render import render
from kernelyard.tasks.rewrite import rewrite

STAGES = ("parsed", "rewritten", "typed", "lowered")


def interpret(
    function: Callable[..., Any], *, dialects: Iterable[Dialect] = (), group: str = "numpy", stage: str = "lowered"
) -> Callable[..., Any]:
    """A function that runs a kernel's IR as it is after a stage, in a built-in group with these dialects added.

    From `typed` on, it is analysed for each call's argument types when it first meets them.
    """
    for name, choices in ((group, GROUPS), (stage, STAGES)):
        if name not in choices:
            raise ValueError(f"{name!r} is not one of {', '.join(choices)}")
    reader, chosen = describer(tuple(dialects)), GROUPS[group]
    entry = reader.describe(function)
    units = {key: parse(each) for key, each in reachable(reader.functions, entry.key).items()}
    if stage != "parsed":
        units = {key: rewrite(unit, chosen) for key, unit in units.items()}
    untyped = Functions(units)[entry.key]
    if stage in ("parsed", "rewritten"):
        return untyped

    #: A number's class is all of its type.
    by_classes: dict[tuple[type, ...], Callable[..., Any]] = {}

    @cache
    def specialized(signature: Signature) -> Callable[..., Any]:
        try:
            program = analyze(units, entry.key, signature, chosen)
            return runnable(program if stage == "typed" else optimize(program, chosen))
        except CompileError as error:
            error.add_note(render(error, reader.sources, entry.name, signature).partition("\n")[2])
            raise

    def typed(*args: Any, **keywords: Any) -> Any:
        if keywords:
            args = _in_order(untyped.__signature__.bind(*args, **keywords))
        run = by_classes.get(classes := tuple(map(type, args)))
        if run is None:
            run = specialized(tuple(map(type_of, args)))
            if not any(isinstance(arg, np.ndarray | np.void | tuple) for arg in args):
                by_classes[classes] = run
        return run(*args)

    return typed


def _in_order(bound: inspect.BoundArguments) -> tuple[Any, ...]:
    """The arguments up to the last that was given, as a signature lists them."""
    count = 1 + max(place for place, name in enumerate(bound.signature.parameters) if name in bound.arguments)
    bound.apply_defaults()
    return tuple(bound.arguments.values())[:count]
