"""One typed procedure for each function and argument types, shared by every job in the process."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

from kernelyard.tasks.analyze.control import ControlBuilder
from kernelyard.tasks.analyze.terms import AnyListType, Term, assemble, join, type_of
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.core import Procedure, Region, Statement, Value
from kernelyard.tasks.ir.units import Unit
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import Type
from kernelyard.tasks.resolve.limits import MAX_CALL_DEPTH

_MAX_ROUNDS = 32
_MAX_SHARED = 4096


@dataclass(eq=False)
class Specialization:
    procedure: Procedure
    parameters: tuple[Type, ...] = ()
    #: None if it never returns.
    result: Type | None = None
    #: How deep the calls below it nest.
    depth: int = 0
    #: Each of the author's statements that was analysed for it, with the terms of its operands.
    seen: list[tuple[Statement, Sequence[Term]]] = field(default_factory=list)
    #: The functions of the job that made it. Another job may have other copies of them.
    units: Mapping[str, Unit] = field(default_factory=dict)
    callees: list[Specialization] = field(default_factory=list)

    def reachable(self) -> list[Specialization]:
        found, pending = {self: None}, [self]
        while pending:
            pending += (new := [callee for callee in dict.fromkeys(pending.pop().callees) if callee not in found])
            found.update(dict.fromkeys(new))
        return list(found)


_shared: dict[Hashable, Specialization] = {}


class Specializer:
    """The specialisations of one job. Those that hold whatever their caller does are shared when it succeeds."""

    def __init__(self, builder: ControlBuilder, scope: Hashable, units: Mapping[str, Unit]) -> None:
        self.builder = builder
        self.scope, self.units = scope, units
        self.done: dict[Hashable, Specialization | CompileError] = {}
        self.open: dict[tuple[Hashable, ...], Specialization] = {}
        #: How many of the author's calls are in progress, inlined or not, and the most that there have been.
        self.depth = self.deepest = 0
        #: The one that is being built.
        self.current = Specialization(Procedure(""))

    def note_depth(self, below: int = 0) -> None:
        """Record that calls nest this much deeper than the current one."""
        if self.depth + below > MAX_CALL_DEPTH:
            raise CompileError(f"calls nest more than {MAX_CALL_DEPTH} deep, or recurse with ever new types")
        self.deepest = max(self.deepest, self.depth + below)

    def specialize(
        self,
        identity: Hashable,
        name: str,
        types: tuple[Type, ...],
        build: Callable[[Sequence[Term]], object],
        context: Hashable = None,
    ) -> Specialization:
        key = (self.scope, identity, types, context)
        if key in self.open:
            self.open[key].procedure.recursive = True
            self.current.callees.append(self.open[key])
            return self.open[key]
        found = self.done.get(key) or _shared.get(key)
        metrics.add("specializations_reused" if found else "specializations")
        if found is None:
            self.note_depth()
            deepest, self.deepest = self.deepest, self.depth
            made = self.open[key] = Specialization(Procedure(name), types, units=self.units)
            before, caller, self.current = len(self.done), self.current, made
            try:
                self._build(made, types, build)
                found, made.depth = made, self.deepest - self.depth
            except CompileError as error:
                error.site = error.site or self.builder.site
                if made.procedure.recursive:
                    self._forget_since(before)
                found = error
            finally:
                del self.open[key]
                self.deepest, self.current = deepest, caller
            self.done[key] = found
        if isinstance(found, CompileError):
            raise CompileError(found.message, found.hint, found.site)
        self.note_depth(found.depth)
        self.current.callees.append(found)
        return found

    def _build(self, made: Specialization, types: tuple[Type, ...], build: Callable[[Sequence[Term]], object]) -> None:
        """A recursive call is taken not to return at first, and then to return what the last round found."""
        builder, procedure, before = self.builder, made.procedure, len(self.done)
        outer = builder.loops, builder.returns
        try:
            for _ in range(_MAX_ROUNDS):
                builder.loops, builder.returns = [], []
                procedure.region = Region([Value(leaf) for kind in types for leaf in kind.leaves])
                with builder.resume(procedure.region.body):
                    params = iter(procedure.region.params)
                    build([assemble(kind, params) for kind in types])
                assumed = made.result
                returned = [*([assumed] if assumed else []), *(type_of(exit.terms[0]) for exit in builder.returns)]
                made.result = reduce(join, returned) if returned else None
                if made.result is assumed or not procedure.recursive:
                    break
                self._forget_since(before)
            else:
                raise CompileError(f"the type that `{procedure.name}` returns does not settle")
            if made.result is not None:
                procedure.results = made.result.leaves
                for exit in builder.returns:
                    exit.body.append(Statement(flow.RETURN, builder.leaves_at(exit, 0, made.result)))
        finally:
            builder.loops, builder.returns = outer

    def is_open(self, identity: Hashable) -> bool:
        return any(key[1] == identity for key in self.open)

    def _forget_since(self, count: int) -> None:
        while len(self.done) > count:
            self.done.popitem()

    def share(self) -> None:
        if len(_shared) > _MAX_SHARED:
            _shared.clear()
        done = {key: made for key, made in self.done.items() if isinstance(made, Specialization)}
        # Whether a returned list lives on the heap depends on what this job's callers did with it, and which
        # procedure of a cycle guards the stack depends on where this job came in.
        if not any(made.procedure.recursive for made in done.values()) and not any(
            isinstance(part, AnyListType) for made in done.values() if made.result for part in made.result.walk()
        ):
            _shared.update(done)
