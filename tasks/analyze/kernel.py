"""Analysing one kernel, from its signature to its result."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import reduce

from kernelyard.tasks.analyze.analysis import Analysis
from kernelyard.tasks.analyze.constants import GLOBAL_LIST
from kernelyard.tasks.analyze.joins import Widen, join, list_parts
from kernelyard.tasks.analyze.term_types import (
    NONE_TYPE,
    CompoundType,
    ConflictType,
    from_signature,
    parts_of,
    to_result,
)
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.builder import building
from kernelyard.tasks.ir.units import Program, Unit
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.diagnostics import CompileError, Site
from kernelyard.tasks.model.groups import Group
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.model.types import FLOAT, NONE, ArrayType, Signature, Type, spell

_MAX_RESTARTS = 200


def analyze(units: Mapping[str, Unit], entry: str, signature: Signature, group: Group) -> Program:
    """`units` holds, by key, every function that the entry reaches."""
    lists: dict[Hashable, Type] = {}
    with deep_recursion():
        for _ in range(_MAX_RESTARTS):
            analysis = Analysis(units, group, lists)
            try:
                with building(analysis):
                    return _analyze(analysis, units[entry], signature, group)
            except Widen as widen:
                metrics.add("restarts")
                _widen(lists, widen, analysis.site)
    raise CompileError("the element type of a list does not settle", None, analysis.site)


def _analyze(analysis: Analysis, unit: Unit, signature: Signature, group: Group) -> Program:
    definition = Site(unit.key, 1, 0, 1, 0)
    try:
        types = _parameter_types(unit, signature)
        if "array" not in group.dialects and any(isinstance(p, ArrayType) for kind in types for p in parts_of(kind)):
            raise CompileError(
                f"the signature {spell(signature)} has an array, and group `{group.name}` does not allow that",
                "use group `loops` or `numpy`",
            )
    except CompileError as error:
        raise CompileError(error.message, error.hint, definition) from None

    defaults = [unit.defaults[name] for name in unit.entry.parameters.names[len(types) :]]
    made = analysis.specialize(unit.key, unit.entry, types, defaults)
    try:
        for part in parts_of(made.result or NONE_TYPE):
            if isinstance(part, CompoundType) and (listed := list_parts(part)):  # The caller needs a real list.
                raise Widen(listed[0], reduce(join, listed[1]) if listed[1] else FLOAT)
        result = to_result(made.result) if made.result else NONE
    except CompileError as error:
        returns = [s.site for s in unit.entry.region.walk() if s.op is flow.RETURN and s.site and s.site.line > 1]
        raise CompileError(error.message, error.hint, returns[-1] if returns else definition) from None
    analysis.specializer.share()
    return Program(made.procedure, signature, result, group.enzyme_types)


def _parameter_types(unit: Unit, signature: Signature) -> tuple[Type, ...]:
    parameters = unit.entry.parameters
    if parameters.variadic:
        raise CompileError("a kernel cannot take `*args`", "take a tuple instead")
    if len(signature) > len(parameters.names):
        raise CompileError(f"the signature has {len(signature)} types, for {len(parameters.names)} parameters")
    for name in parameters.names[len(signature) :]:
        if name not in unit.defaults:
            raise CompileError(f"the signature has no type for `{name}`, which has no default")
    return tuple(map(from_signature, signature))


def _widen(lists: dict[Hashable, Type], widen: Widen, site: Site | None) -> None:
    if widen.origins & GLOBAL_LIST:
        raise CompileError(
            "a global list is a constant, and cannot be changed or returned", "use `list(...)` to copy it", site
        )
    if any(isinstance(part, ConflictType) for part in parts_of(widen.element)):
        raise CompileError(f"a list holds one type, and this one would hold {widen.element}", None, site)
    for origin, element in list(lists.items()):  # A list of these lists learns its type afresh.
        if any((listed := list_parts(part)) and listed[0] & widen.origins for part in parts_of(element)):
            del lists[origin]
    lists.update(dict.fromkeys(widen.origins, widen.element))
