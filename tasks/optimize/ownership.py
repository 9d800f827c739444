"""Make references explicit: hold each that arrives, and release it after its last use or move it on.

    u = for 0, n, u0 { i, u:                retain u0
        t = allocate m                      u = for 0, n, u0 { i, u:
        x = load u, 0                           hold u;  t = allocate m;  hold t
        ...                     becomes         x = load u, 0;  release u
        continue t }                            ...
                                                move t;  continue t }
                                            hold u

A reference belongs to the region that defines its value, and a jump out of that region gives it up. Arguments and
constants outlive the procedure, so it borrows them, and any value that can only be one of them.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.aliasing import Aliases
from kernelyard.tasks.dialects.references import HOLD, MOVE, RELEASE, RETAIN
from kernelyard.tasks.ir.core import NULL, Region, Statement, Value
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.model.types import BUFFER

#: The references that one region holds, in the order in which they arrived.
Held = dict[Value, None]


class _Exit(NamedTuple):
    #: The values that a jump defines. None for `return`, which hands over a reference with every buffer.
    targets: Sequence[Value] | None
    #: How many of the enclosing regions it stays in.
    depth: int


def own_buffers(region: Region) -> Region:
    aliases = Aliases(region)
    returns_buffer = any(isinstance(value, Value) and value.type is BUFFER for value in aliases.returned)
    if not returns_buffer and not any(map(aliases.is_counted, aliases.direct)):
        return region
    return _Ownership(region, aliases).region(region, (), [], {flow.RETURN: _Exit(None, 0)})


def _each(op: Operation, values: Iterable[Value]) -> list[Statement]:
    return [Statement(op, (value,)) for value in values]


class _Ownership:
    def __init__(self, region: Region, aliases: Aliases) -> None:
        self._aliases, self._bases = aliases, region.bases()
        self._used_inside: dict[Statement, set[Value]] = {}

    def _is_owned(self, value: Value) -> bool:
        return value.type is BUFFER and value not in self._bases and self._aliases.is_counted(value)

    def _inner_uses(self, s: Statement) -> set[Value]:
        if s not in self._used_inside:
            self._used_inside[s] = {base for region in s.regions for inner in region.body for base in self._uses(inner)}
        return self._used_inside[s]

    def _uses(self, s: Statement) -> list[Value]:
        """The buffers that a statement needs alive."""
        bases = [self._bases.get(arg, arg) for arg in s.args if arg.type is BUFFER]
        return [*bases, *self._inner_uses(s)] if s.regions else bases

    def region(
        self, region: Region, params: Sequence[Value], outer: list[Held], exits: Mapping[Operation, _Exit]
    ) -> Region:
        last_use = {base: s for s in region.body for base in self._uses(s)}
        dying: dict[Statement, list[Value]] = {}
        held: Held = {}
        body: list[Statement] = []

        def arrive(values: Sequence[Value]) -> None:
            owned = [value for value in values if self._is_owned(value)]
            body.extend(_each(HOLD, owned))
            body.extend(_each(RELEASE, [value for value in owned if value not in last_use]))
            for value in owned:
                if value in last_use:
                    held[value] = None
                    dying.setdefault(last_use[value], []).append(value)

        arrive(params)
        scopes = [*outer, held]
        for s in region.body:
            ending = dying.get(s, [])
            if s.op in exits:
                targets, depth = exits[s.op]
                left = [value for scope in scopes[depth:] for value in scope]
                handed, moved = self._hand_over(s.args, targets, left)
                body += [*_each(RELEASE, [value for value in left if value not in moved]), *handed, s]
                break
            if s.op.loop:
                carried = s.carried if flow.repeats(s) else ()  # Those of a `once` are never used.
                movable = [value for value in ending if value not in self._inner_uses(s)]
                handed, moved = self._hand_over(s.rest[: len(carried)], carried, movable)
                body += handed
                ending = [value for value in ending if value not in moved]
                for value in moved:
                    del held[value]
                inner = {**exits, flow.CONTINUE: _Exit(carried, len(scopes)), flow.BREAK: _Exit(s.results, len(scopes))}
                s = s.with_regions([self.region(s.regions[0], carried, scopes, inner)])
            elif s.op.branch:
                inner = {**exits, flow.YIELD: _Exit(s.results, len(scopes))}
                s = s.with_regions([self.region(each, (), scopes, inner) for each in s.regions])
            body.append(s)
            if not s.op.terminator and (ending or not s.op.pure):
                arrive(s.results)
                body += _each(RELEASE, ending)
                for value in ending:
                    del held[value]
        return Region(region.params, body)

    def _hand_over(
        self, values: Sequence[Value], targets: Sequence[Value] | None, movable: Sequence[Value]
    ) -> tuple[list[Statement], Held]:
        """The statements that ready a jump's references, and those of `movable` that they use up."""
        retained: list[Value] = []
        moved: Held = {}
        spare = set(movable)
        for position, value in enumerate(values):
            if value.type is BUFFER and value is not NULL and (targets is None or self._is_owned(targets[position])):
                base = self._bases.get(value, value)
                if base in spare and base not in moved:
                    moved[base] = None
                elif base is not NULL:
                    retained.append(base)
        return [*_each(RETAIN, retained), *_each(MOVE, moved)], moved
