"""Analysing one kernel, from its signature to its result."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from kernelyard.tasks.analyze.analysis import Analysis
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.dtype_uses import tells_byte_order
from kernelyard.tasks.analyze.float_errors import reported_errors
from kernelyard.tasks.analyze.specialize import Specialization
from kernelyard.tasks.analyze.terms import (
    GLOBAL_LIST,
    ColumnsType,
    HashTable,
    HeapLists,
    ListLiteralType,
    Outdated,
    Term,
    Tuple,
    VariableTupleType,
    from_signature,
    heap_lists,
    to_result,
)
from kernelyard.tasks.analyze.uses import scalar_uses
from kernelyard.tasks.analyze.visibility import Findings, Orders, examine
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.builder import building
from kernelyard.tasks.ir.core import Procedure
from kernelyard.tasks.ir.operations import tables
from kernelyard.tasks.ir.units import Program, Unit
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.diagnostics import MAX_ERRORS, CompileError, Site, raise_all
from kernelyard.tasks.model.groups import Group
from kernelyard.tasks.model.interface import Visible
from kernelyard.tasks.model.object_types import HashTableType, is_plain
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.model.types import BUFFER, FLOAT, NONE, ArrayType, Signature, TupleType, Type, spell

#: A pass learns about all of a kernel's lists at once. It takes another for each level of lists inside lists.
_MAX_PASSES = 64


def analyze(units: Mapping[str, Unit], entry: str, signature: Signature, group: Group) -> Program:
    """`units` holds, by key, every function that the entry reaches. An error comes with all that follow it."""
    unit = units[entry]
    try:
        _check_signature(unit, signature, group)
    except CompileError as error:
        raise CompileError(error.message, error.hint, _definition(unit)) from None
    job, lists = _Job(units, unit, signature, group, Orders()), HeapLists()
    with deep_recursion():
        try:
            first = job.compile(lists)
        except CompileError as error:
            raise_all(job.errors_after(error, lists))
        made = first.made
        procedure, last, findings = job.with_numpys_orders(first)
        with _knowing(last.lists):
            storage = () if is_plain(TupleType(signature)) else tuple(map(_stored, signature, made.parameters))
        lowerings = tables(group).lowerings
        own_convention = lowerings.get((Program, "convention"))
        uses = "" if own_convention else scalar_uses(units, unit, made, signature, lowerings)
        of_all = Visible.BYTES if findings.byte_order or tells_byte_order(made) else Visible.NOTHING
    params = enumerate(procedure.region.params)
    visible = tuple(int(findings.parameters[position] | of_all) for position, param in params if param.type is BUFFER)
    program = Program(
        procedure,
        signature,
        last.result,
        group.enzyme_types,
        visible=visible if any(visible) else (),
        float_errors=reported_errors(units.values(), signature),
        uses=uses,
        storage=storage,
    )
    return own_convention(program, units, unit) if own_convention else program


def _stored(declared: Type, inside: Type) -> Type:
    if isinstance(declared, TupleType):
        return declared.with_items(tuple(map(_stored, declared.items, inside.parts)))
    if any(isinstance(part, VariableTupleType) for part in inside.walk()):
        raise CompileError("a tuple whose length is not a constant cannot be stored in an argument", "store a list")
    return declared if is_plain(declared) or not inside.leaves else to_result(inside)


def _definition(unit: Unit) -> Site:
    return Site(unit.key, 1, 0, 1, 0)


@contextmanager
def _knowing(lists: HeapLists) -> Iterator[None]:
    token = heap_lists.set(lists)
    try:
        yield
    finally:
        heap_lists.reset(token)


class _Compiled(NamedTuple):
    made: Specialization
    result: Type
    lists: HeapLists


@dataclass(frozen=True)
class _Job:
    units: Mapping[str, Unit]
    unit: Unit
    signature: Signature
    group: Group
    orders: Orders

    @property
    def _containers(self) -> list[Type]:
        """The parameters in which the caller may find arrays that the kernel has made."""
        return [kind for kind in self.signature if not is_plain(kind)]

    def with_numpys_orders(self, last: _Compiled) -> tuple[Procedure, _Compiled, Findings]:
        """Compile again until no one can tell a memory order that is a guess."""
        orders, compiles = self.orders, True
        while True:
            unmarked, found = examine(last.made.procedure, TupleType((last.result, *self._containers)))
            if found.guessed.isdisjoint(found.told | found.returned if compiles else found.told):
                return unmarked, last, found
            metrics.add("restarts")
            if compiles:
                orders = Orders(exact=orders.exact | found.told | found.returned)
                try:
                    last = replace(self, orders=orders).compile(HeapLists())
                    continue
                except CompileError:  # Some code is supported only in the order that was guessed.
                    compiles = False
            orders = Orders(checked=orders.checked | found.told)
            last = replace(self, orders=orders).compile(HeapLists())

    def compile(self, lists: HeapLists) -> _Compiled:
        try:
            made = self._to_fixed_point(lists, _MAX_PASSES)
            suspect = lists.may_be_too_wide()
        except CompileError:
            if not lists.guessed:
                raise
            suspect = True
        if suspect:  # An item that was read before its list was widened had the wrong type.
            passes = _MAX_PASSES * (4 + len(lists.elements))
            made = self._to_fixed_point(lists := HeapLists(cautious=True), passes)
        try:
            with _knowing(lists):
                return _Compiled(made, to_result(made.result or NONE), lists)
        except CompileError as error:
            raise CompileError(error.message, error.hint, self._last_return()) from None

    def errors_after(self, first: CompileError, lists: HeapLists) -> list[CompileError]:
        """The first error, and each that appears once the code that caused those before it is passed over."""
        errors, refused = [first], set[Hashable]()
        while len(errors) < MAX_ERRORS and (site := errors[-1].site) and site.place not in refused:
            refused.add(site.place)
            try:
                self._to_fixed_point(lists, _MAX_PASSES, refused)
            except CompileError as error:
                errors.append(error)
            else:
                break
        return errors

    def _to_fixed_point(self, lists: HeapLists, passes: int, refused: Collection[Hashable] = ()) -> Specialization:
        """Analyse the kernel until a pass learns nothing new about its lists."""
        with _knowing(lists):
            for _ in range(passes):
                lists.start_pass()
                analysis = Analysis(self.units, self.group, self.orders, refused)
                try:
                    made = self._pass(analysis)
                except (CompileError, Outdated):
                    lists.turn_on(() if lists.outdated else lists.wanted)
                    if not lists.outdated:
                        raise
                if not lists.outdated:
                    if lists.missing:
                        raise lists.missing[0]
                    if not refused:
                        analysis.specializer.share()
                    return made
                metrics.add("restarts")
        raise CompileError("the element type of a list does not settle", None, analysis.site)

    def _pass(self, analysis: Analysis) -> Specialization:
        unit = self.unit
        defaults = [unit.defaults[name] for name in unit.entry.parameters.names[len(self.signature) :]]
        has_tables = any(isinstance(part, HashTableType) for part in TupleType(self.signature).walk())

        def complete(terms: Sequence[Term]) -> list[Term]:
            if has_tables:
                analysis.lowerings[HashTable, "passed in"](Tuple(terms))
            return [*terms, *map(lift, defaults)]

        with building(analysis):
            # With that first step, it is not the procedure that a call of the same function wants.
            identity = (unit.key, "entry") if has_tables else unit.key
            made = analysis.specialize(identity, unit.entry, tuple(map(from_signature, self.signature)), complete)
            if analysis.lists.outdated:  # The type of the result is not yet to be trusted.
                return made
            if any(isinstance(part, ColumnsType) for part in (made.result or NONE).walk()):
                analysis.lowerings[HashTable, "passed out"](made.result)
            try:
                for part in _literals_in(
                    TupleType((made.result or NONE, *made.parameters))
                ):  # The caller needs real lists.
                    known = any(origin in analysis.lists.elements for origin in part.origins)
                    analysis.lists.widen(part.origins, part.items or ([] if known else [FLOAT]))
                    analysis.lists.outdated = True
            except CompileError as error:
                raise CompileError(error.message, error.hint, self._last_return()) from None
        return made

    def _last_return(self) -> Site:
        statements = self.unit.entry.region.walk()
        returns = [s.site for s in statements if s.op is flow.RETURN and s.site and s.site.line > 1]
        return returns[-1] if returns else _definition(self.unit)


def _literals_in(result: Type) -> Iterator[ListLiteralType]:
    """The lists in a result that are not yet on the heap. The entries of a dict or a set need not be.

    A global's is returned as a copy.
    """
    if isinstance(result, ListLiteralType) and result.origins != GLOBAL_LIST:
        yield result
    for part in result.parts:
        for inner in part.parts if isinstance(result, ColumnsType) and part in result.entries else (part,):
            yield from _literals_in(inner)


def _check_signature(unit: Unit, signature: Signature, group: Group) -> None:
    parameters = unit.entry.parameters
    if parameters.variadic:
        raise CompileError("a kernel cannot take `*args`", "take a tuple instead")
    if len(signature) > len(parameters.names):
        raise CompileError(f"the signature has {len(signature)} types, for {len(parameters.names)} parameters")
    for name in parameters.names[len(signature) :]:
        if name not in unit.defaults:
            raise CompileError(f"the signature has no type for `{name}`, which has no default")
    if "array" not in group.dialects and any(isinstance(part, ArrayType) for kind in signature for part in kind.walk()):
        raise CompileError(
            f"the signature {spell(signature)} has an array, and group `{group.name}` does not allow that",
            "use group `loops` or `numpy`",
        )
