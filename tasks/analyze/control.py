"""Branches and loops over terms: the types are joined first, and then each path converts its values to them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from typing import NoReturn

from kernelyard.tasks.analyze.terms import ConflictType, Iteration, Term, assemble, flatten, join, type_of
from kernelyard.tasks.analyze.terms.unions import has_mixed_number, known_to_be
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.builder import Builder, Diverged, counter
from kernelyard.tasks.ir.core import FALSE, TRUE, Constant, Region, Statement, Unused, Value, constant
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.groups import Group
from kernelyard.tasks.model.types import LIMITS, NONE, ScalarType, Type, UnionType

_MAX_ROUNDS = 64


@dataclass(slots=True)
class Exit:
    """One exit of a branch or loop. Its terminator is added once the types of all the exits are joined."""

    body: list[Statement]
    op: Operation
    terms: Sequence[Term]


def _joined(types: list[Type], exits: Sequence[Exit]) -> list[Type]:
    return [reduce(join, [type_of(exit.terms[k]) for exit in exits], kind) for k, kind in enumerate(types)]


def _reaching(carried: list[Type], first: list[Type], exits: Sequence[Exit], op: Operation) -> list[Type]:
    """The types that one kind of exit leads to. A number there lacks those that it takes only on other ways out."""
    return [
        reduce(join, [type_of(exit.terms[k]) for exit in exits if exit.op is op], first[k])
        if has_mixed_number(kind)
        else kind
        for k, kind in enumerate(carried)
    ]


def _common(exits: Sequence[Exit], column: Sequence[Value]) -> Value | None:
    """The value that all the exits give, if it is also at hand where they meet."""
    first, *others = {value for value in column if not isinstance(value, Unused)} or column[:1]
    if others:
        return None
    if exits[0].op is not flow.YIELD:  # One `break` may dominate another.
        return first if isinstance(first, Constant) else None
    # The branches of an `if` do not dominate each other, so a value that both yield is from before it.
    from_before = column.count(first) == 2 or not any(first.source in exit.body for exit in exits)
    return first if from_before else None


def _meet(
    exits: Sequence[Exit], columns: Sequence[Sequence[Value]], finish: Callable[[list[Type]], Sequence[Value]]
) -> list[Value]:
    """Terminate the exits, of which each gives one value of each column. Return a value for each column."""
    common = [_common(exits, column) for column in columns]
    differing = [column for column, value in zip(columns, common, strict=True) if value is None]
    for index, exit in enumerate(exits):
        exit.body.append(Statement(exit.op, [column[index] for column in differing]))
    results = finish([column[0].type for column in differing])
    for result, column in zip(results, differing, strict=True):
        if result.type in LIMITS:
            result.low, result.high = min(value.low for value in column), max(value.high for value in column)
    fresh = iter(results)
    return [next(fresh) if value is None else value for value in common]


def _always_varying(kind: Type) -> range:
    """The leaves of a carried value that are taken to change without a round to show it."""
    if isinstance(kind, UnionType):
        return range(1 + kind.of_numbers)
    return range(isinstance(kind, ScalarType))


class CarriedConflict(CompileError):
    """A loop cannot be compiled while a variable that it carries has no one type."""


class LeavesEarly(Exception):
    """An iteration cannot be built in place."""


class ControlBuilder(Builder):
    def __init__(self, group: Group) -> None:
        super().__init__(group)
        #: The `break`s and `continue`s of each enclosing loop.
        self.loops: list[list[Exit]] = []
        self.returns: list[Exit] = []
        #: For each loop, the types that it last converged on, in all and at its top, and the leaves that varied.
        #: Starting from these, an inner loop needs one round for each round of the loop around it, and not two.
        self.fixed_points: dict[Hashable, tuple[list[Type], list[Type], frozenset[tuple[int, int]]]] = {}
        #: Whether this round only infers types, and so skips a branch that cannot be compiled.
        self.speculative = False

    @property
    def in_authors_code(self) -> bool:
        return True

    def leave(self, op: Operation, terms: Sequence[Term]) -> NoReturn:
        (self.returns if op is flow.RETURN else self.loops[-1]).append(Exit(self.body, op, terms))
        raise Diverged

    def leaves_at(self, exit: Exit, position: int, kind: Type) -> list[Value]:
        with self.resume(exit.body):
            return flatten(exit.terms[position], kind)
        raise AssertionError("flattening a term has raised")

    def branch(self, condition: Value, then: Callable[[], Term], otherwise: Callable[[], Term]) -> Term:
        return self.branches(condition, lambda: (then(),), lambda: (otherwise(),))[0]

    def branches(
        self, condition: Value, then: Callable[[], Sequence[Term]], otherwise: Callable[[], Sequence[Term]]
    ) -> Sequence[Term]:
        if condition is TRUE or condition is FALSE:
            return then() if condition is TRUE else otherwise()
        regions = Region(), Region()
        exits = []
        for region, build in zip(regions, (then, otherwise), strict=True):
            with self.inside(region):
                try:
                    exits.append(Exit(region.body, flow.YIELD, build()))
                except CompileError:
                    if not self.speculative:
                        raise
        if len(exits) == 2:
            return self._merge(exits, lambda types: self.append(flow.IF, (condition,), types, None, regions))

        self.append(flow.IF, (condition,), (), None, regions)
        if not exits:
            self.terminate(flow.UNREACHABLE)
        # Only one path goes on, so it can follow the `if`, and all that is known of its terms stays known.
        self.body += exits[0].body
        exits[0].body[:] = [Statement(flow.YIELD, ())]
        return exits[0].terms

    def choose(
        self,
        condition: Value,
        then: Callable[[], Sequence[Value]],
        otherwise: Callable[[], Sequence[Value]],
        likelihood: str | None = None,
    ) -> list[Value]:
        """As `flow.choose`, but a value that both branches give, or that only one uses, needs no result."""
        regions, exits, rows = (Region(), Region()), [], []
        for region, build in zip(regions, (then, otherwise), strict=True):
            with self.inside(region):
                rows.append(build())
                exits.append(Exit(region.body, flow.YIELD, ()))
        columns = list(zip(*rows, strict=True))
        leaves = _meet(exits, columns, lambda types: self.append(flow.IF, (condition,), types, likelihood, regions))
        if not exits:
            self.terminate(flow.UNREACHABLE)
        return leaves

    def _merge(self, exits: Sequence[Exit], finish: Callable[[list[Type]], Sequence[Value]]) -> list[Term]:
        """Terminate the exits. `finish` appends the statement that they leave, given the types of its results."""
        plans: list[Term | Type] = []
        columns: list[tuple[Value, ...]] = []
        for position, first in enumerate(exits[0].terms):
            if exits[0].op is flow.YIELD and all(exit.terms[position] is first for exit in exits):
                plans.append(first)
            else:
                plans.append(kind := reduce(join, [type_of(exit.terms[position]) for exit in exits]))
                columns += zip(*[self.leaves_at(exit, position, kind) for exit in exits], strict=True)
        leaves = iter(_meet(exits, columns, finish))
        return [plan if isinstance(plan, Term) else assemble(plan, leaves) for plan in plans]

    def inline(self, build: Callable[[], object]) -> Term:
        """Build a function's body in place. None of its `return`s may be inside a loop."""
        outer, self.returns = self.returns, []
        body, mark, site = self.body, self.mark(), self.site
        try:
            build()
        except Diverged:
            self.site = site
        finally:
            exits, self.returns = self.returns, outer
        if not exits:
            raise Diverged
        if len(exits) == 1 and exits[0].body is body:
            return exits[0].terms[0]

        once = Region((), body[mark[0] :])
        self.undo(mark)

        def finish(types: list[Type]) -> Sequence[Value]:
            once.params = [Value(kind) for kind in types]
            return self.append(flow.LOOP, [constant(kind, 0) for kind in types], types, flow.ONCE, (once,))

        breaks = [Exit(once.body if exit.body is body else exit.body, flow.BREAK, exit.terms) for exit in exits]
        return self._merge(breaks, finish)[0]

    def loop(
        self,
        iteration: Iteration | None,
        initial: Sequence[Term],
        step: Callable[[Sequence[Term]], Sequence[Term]],
        place: Hashable = None,
    ) -> Sequence[Term]:
        """Build a loop, again and again until the types of what it carries stop changing.

        `step` takes the item, if there is an iteration, and the carried terms. An array's buffer, lengths and strides
        are taken not to change until a round shows that they do, so `u = u + v` keeps what is known of `u.shape`.
        `top` has the types as an iteration starts, which a `break` has no say in.
        """
        types = top = [type_of(term) for term in initial]
        varying: set[tuple[int, int]] = set()
        if place in self.fixed_points:
            last, last_top, varied = self.fixed_points[place]
            types, top = list(map(join, types, last)), list(map(join, top, last_top))
            varying = {slot for slot in varied if types[slot[0]] is last[slot[0]]}
        mark, returns = self.mark(), len(self.returns)
        for _ in range(_MAX_ROUNDS):
            entry = [flatten(term, kind) for term, kind in zip(initial, types, strict=True)]
            varying.update((position, leaf) for position, kind in enumerate(types) for leaf in _always_varying(kind))
            params = {slot: Value(types[slot[0]].leaves[slot[1]]) for slot in sorted(varying)}
            attempt = partial(self._round, iteration, self._carrying(initial, types, top, entry, params), params, step)
            try:
                region, carried, exits = attempt()
            except CompileError as error:
                error.site = error.site or self.site
                conflict = any(isinstance(kind, ConflictType) for kind in types)
                joined = types if conflict else self._speculate(attempt, types)
                self.undo(mark)
                del self.returns[returns:]
                if conflict:
                    raise CarriedConflict(error.message, error.hint, error.site) from None
                if joined == types:
                    raise
                types, top, varying = joined, joined, set()
                continue

            joined = _joined(types, exits)
            joined_top = _reaching(joined, top, exits, flow.CONTINUE)
            if joined == types and joined_top == top:
                handed = [self._exit_leaves(exit, types, carried, entry, params) for exit in exits]
                changed = {
                    (position, leaf)
                    for rows in handed
                    for position, row in enumerate(rows)
                    for leaf, value in enumerate(row)
                    if value is not entry[position][leaf]
                }
                if changed <= varying:
                    break
                varying |= changed
            else:
                varying = {slot for slot in varying if joined[slot[0]] is types[slot[0]]}
                types, top = joined, joined_top
            self.undo(mark)
            del self.returns[returns:]
        else:
            raise CompileError("the types of this loop's variables do not settle", "keep each tuple's nesting fixed")

        if place is not None:
            self.fixed_points[place] = types, top, frozenset(varying)
        for exit, rows in zip(exits, handed, strict=True):
            exit.body.append(Statement(exit.op, [rows[position][leaf] for position, leaf in params]))
        args = [entry[position][leaf] for position, leaf in params]
        op, args = (flow.LOOP, args) if iteration is None else (flow.FOR, [iteration.start, iteration.stop, *args])
        hints = flow.Hints(parallel=bool(iteration and iteration.parallel), authored=self.in_authors_code)
        results = self.append(op, args, [param.type for param in params.values()], hints, (region,))
        after = types
        if iteration is None:  # Only a `break` ends it.
            if not (breaks := [exit for exit in exits if exit.op is flow.BREAK]):
                self.terminate(flow.UNREACHABLE)
            after = _reaching(types, [*map(type_of, breaks[0].terms)], breaks, flow.BREAK)
        return self._carrying(initial, types, after, entry, dict(zip(params, results, strict=True)))()

    def _speculate(self, attempt: Callable[[], tuple[Region, list[Term], list[Exit]]], types: list[Type]) -> list[Type]:
        """In `previous = None; for ...: if i > 0: use(previous)`, the first iteration skips the branch that fails."""
        if self.speculative or NONE not in types:
            return types
        self.speculative = True
        try:
            return _joined(types, attempt()[2])
        except CompileError:
            return types
        finally:
            self.speculative = False

    def once(self, terms: Sequence[Term], step: Callable[[Sequence[Term]], Sequence[Term]]) -> Sequence[Term]:
        """Build one iteration of a loop in place. It may reach no `break` or `continue` but the one at its end."""
        body = self.body
        self.loops.append([])
        try:
            with suppress(Diverged):
                step(terms)
        finally:
            exits = self.loops.pop()
        if not exits:
            raise Diverged
        if exits[1:] or exits[0].op is flow.BREAK or exits[0].body is not body:
            raise LeavesEarly
        return exits[0].terms

    def _carrying(
        self,
        initial: Sequence[Term],
        types: list[Type],
        known: list[Type],
        entry: list[list[Value]],
        changing: dict[tuple[int, int], Value],
    ) -> Callable[[], list[Term]]:
        """How to make the carried terms from the values that change and those that do not.

        They are laid out as `types`, and here can have only the types in `known`.
        """
        moved = {position for position, _ in changing}

        def carried(position: int, kind: Type) -> Term:
            if position not in moved and type_of(initial[position]) is kind:
                return initial[position]
            leaves = (changing.get((position, leaf), value) for leaf, value in enumerate(entry[position]))
            term = assemble(kind, leaves)
            return term if known[position] is kind else known_to_be(term, known[position])

        return lambda: [carried(position, kind) for position, kind in enumerate(types)]

    def _round(
        self,
        iteration: Iteration | None,
        make_carried: Callable[[], list[Term]],
        params: dict[tuple[int, int], Value],
        step: Callable[[Sequence[Term]], Sequence[Term]],
    ) -> tuple[Region, list[Term], list[Exit]]:
        index = [counter(iteration.start, iteration.stop)] if iteration else []
        region = Region([*index, *params.values()])
        self.loops.append([])
        try:
            with self.inside(region):
                carried = make_carried()
                if iteration and iteration.more:
                    self.branches(iteration.more(index[0]), tuple, lambda: self.leave(flow.BREAK, carried))
                self.leave(flow.CONTINUE, step([iteration.item(index[0]), *carried] if iteration else carried))
        finally:
            exits = self.loops.pop()
        return region, carried, exits

    def _exit_leaves(
        self,
        exit: Exit,
        types: list[Type],
        carried: list[Term],
        entry: list[list[Value]],
        params: dict[tuple[int, int], Value],
    ) -> list[list[Value]]:
        rows = []
        for position, kind in enumerate(types):
            row = [params.get((position, leaf), value) for leaf, value in enumerate(entry[position])]
            if exit.terms[position] is not carried[position]:
                changed = zip(row, self.leaves_at(exit, position, kind), strict=True)
                row = [old if isinstance(new, Unused) else new for old, new in changed]
            rows.append(row)
        return rows
