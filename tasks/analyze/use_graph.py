"""The graph of a kernel's uses of its scalar parameters, and the text that a built package gets of it.

`runtime/shipped/scalar_uses.py` has the meaning of each rule.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from kernelyard.tasks.analyze.terms import (
    Array,
    Carried,
    Compound,
    List,
    Maybe,
    Scalar,
    Static,
    Term,
    Union,
    Wide,
    is_big,
    is_sequence,
)
from kernelyard.tasks.analyze.terms.transient import Either
from kernelyard.tasks.model.diagnostics import Site
from kernelyard.tasks.model.types import (
    LIMITS,
    UINT,
    ArrayType,
    ListType,
    OptionalType,
    ScalarType,
    TupleType,
    Type,
    UnionType,
)

#: The rules whose results have the same classes whatever their operands' are.
_PLAIN = frozenset(("length", "counter", "whole"))
#: Those that only move values, and so never find that the kernel could tell.
_MOVING = _PLAIN | {"join", "guarded", "shaped", "among", "tuple", "many", "parameter", "given", "text"}
#: Those at which the kernel may raise where Python would not.
_RAISING = frozenset(("operate", "store", "numpy", "arange"))
_MAX_ITEMS = 32


@dataclass(eq=False)
class Node:
    rule: str
    detail: Hashable = None
    operands: list[Node] = field(default_factory=list)
    #: The terms that analysis had for it.
    terms: Sequence[Term] = ()
    #: Of the statement that it was read from.
    site: Site | None = None

    @cached_property
    def cases(self) -> list[Term]:
        return [case for term in self.terms for case in alternatives(term)]

    def may_be(self, *classes: type[Term]) -> bool:
        return any(isinstance(case, classes) for case in self.cases)


def alternatives(term: Term) -> Sequence[Term]:
    if isinstance(term, Union):
        return [case for each in term.cases for case in alternatives(each)]
    if isinstance(term, Either):
        return [*alternatives(term.before), *alternatives(term.after)]
    return alternatives(term.term) if isinstance(term, Maybe) else (term,)


def is_wide(node: Node) -> bool:
    """Whether it may be an int beyond an int64."""
    return any(type(case) is Wide or (type(case) is Scalar and case.type is UINT) for case in node.cases)


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.site: Site | None = None
        #: All that has been put in any list.
        self.kept = self.add("join")

    def add(self, rule: str, *operands: Node, detail: Hashable = None, terms: Sequence[Term] = ()) -> Node:
        self.nodes.append(node := Node(rule, detail, list(operands), terms, self.site))
        return node

    def given(self, terms: Sequence[Term]) -> Node:
        """A value that is as analysis found it, whatever was passed. It is spelt out only if it is needed."""
        return self.add("given", terms=terms)

    def text(self) -> str:
        """The nodes that may find that the kernel could tell, and all that they need. Empty if there are none."""
        for node in [node for node in self.nodes if node.rule == "given" and _holds_list(node.terms)]:
            self._spell_out(node)
        users: dict[Node, list[Node]] = defaultdict(list)
        for node in self.nodes:
            for operand in node.operands if node.rule not in _PLAIN else ():
                users[operand].append(node)

        def passes_on(node: Node) -> Iterable[Node]:
            return () if node.cases and all(type(case) is Array for case in node.cases) else users[node]

        affected = _closure((node for node in self.nodes if node.rule == "parameter"), passes_on)

        def needs(node: Node) -> Iterable[Node]:
            if node not in affected and node.cases and not any(_bounds_integers(node, case) for case in node.cases):
                node.rule, node.detail = "given", None
            if node.rule == "given" and node.detail is None:
                self._spell_out(node)
            return node.operands

        needed = _closure([node for node in self.nodes if node in affected and node.rule not in _MOVING], needs)
        return _listing([node for node in self.nodes if node in needed])

    def _spell_out(self, node: Node, types: Sequence[Type] = ()) -> None:
        """Make a given node into a join of its numbers and arrays, and of sequences of other given nodes."""
        rows: dict[tuple[Hashable, ...], None] = {}
        tuples: dict[int, list[Sequence[Term]]] = defaultdict(list)
        sequences: list[Node] = []
        kinds = list(types)
        for case in node.cases:
            if isinstance(case, Compound) and is_sequence(case):
                tuples[min(len(case.items), _MAX_ITEMS)].append(case.items)
            elif isinstance(case, List):
                kinds.append(ListType(case.element))
            elif (row := _row(case)) is not None:
                rows[row] = None
        for length, found in tuples.items():
            if length < _MAX_ITEMS:
                sequences.append(self.add("tuple", *(self.given(column) for column in zip(*found, strict=True))))
            else:
                sequences.append(self.add("many", self.given([item for items in found for item in items])))
            for item in sequences[-1].operands:
                self._spell_out(item)
        for kind in dict.fromkeys(member for each in kinds for member in _members(each)):
            if isinstance(kind, ListType):
                sequences.append(self.add("many", self.add("among", self._of_type(kind.element), self.kept)))
            elif isinstance(kind, TupleType):
                sequences.append(self.add("tuple", *map(self._of_type, kind.items)))
            elif isinstance(kind, ArrayType):
                rows[str(kind.dtype), kind.ndim] = None
            else:
                rows[str(kind) if isinstance(kind, ScalarType) else "object", 0] = None
        node.rule, node.detail, node.operands = "given", _merged(rows), []
        if sequences:
            node.rule, node.detail, node.operands = "join", None, [self.add("given", detail=node.detail), *sequences]

    def _of_type(self, kind: Type) -> Node:
        self._spell_out(node := self.add("given"), [kind])
        return node


def _holds_list(terms: Iterable[Term]) -> bool:
    cases = (case for term in terms if type(term) not in (Scalar, Array, Static) for case in alternatives(term))
    return any(type(case) is List or (isinstance(case, Compound) and _holds_list(case.items)) for case in cases)


def _members(kind: Type) -> Sequence[Type]:
    if isinstance(kind, OptionalType):
        return _members(kind.present)
    return kind.members if isinstance(kind, UnionType) else (kind,)


def _bounds_integers(node: Node, case: Term) -> bool:
    """Whether following it may give an integer a narrower interval than analysis did."""
    if isinstance(case, Scalar):
        return case.type.kind in "iu"
    return node.rule == "join" if isinstance(case, Array) else not isinstance(case, Static | Carried)


def _row(case: Term) -> tuple[Hashable, ...] | None:
    """The name of its class, its axes and perhaps an interval."""
    if isinstance(case, Scalar):
        if case.type in LIMITS:
            return str(case.type), 0, case.value.low, case.value.high
        number = case.literal
        return (
            (str(case.type), 0, number, number)
            if type(number) is float and not math.isnan(number)
            else (str(case.type), 0)
        )
    if isinstance(case, Array):
        return str(case.dtype), len(case.shape)
    if isinstance(case, Carried) and isinstance(case.element, ScalarType):
        return str(case.element), len(case.carrier.shape)
    if isinstance(case, Wide) or is_big(case):
        return "int", 0, -(2**130), 2**130
    return None if isinstance(case, Static) and case.value is None else ("object", 0)


def _merged(rows: Iterable[tuple[Hashable, ...]]) -> tuple[tuple[Hashable, ...], ...]:
    """One row for each class and rank."""
    groups: dict[tuple[Hashable, ...], list[tuple[float, ...]]] = defaultdict(list)
    for row in rows:
        groups[row[:2]].append(row[2:])  # type: ignore[arg-type]
    return tuple(
        (*key, min(low for low, _ in spans), max(high for _, high in spans)) if all(spans) else key
        for key, spans in groups.items()
    )


def _closure(starts: Iterable[Node], following: Callable[[Node], Iterable[Node]]) -> set[Node]:
    found = dict.fromkeys(starts)
    pending = list(found)
    while pending:
        for node in following(pending.pop()):
            if node not in found:
                found[node] = None
                pending.append(node)
    return set(found)


def _listing(nodes: Sequence[Node]) -> str:
    """The rows, and the positions of those that may raise.

    Nodes that only pass one value on are left out, and equal given ones are listed once.
    """
    same: dict[Node, Node] = {}
    givens: dict[Hashable, Node] = {}

    def original(node: Node) -> Node:
        while node in same:
            node = same[node]
        return node

    for node in nodes:
        if node.rule == "given":
            if (first := givens.setdefault(repr(node.detail), node)) is not node:
                same[node] = first
        elif node.rule == "join" and len(sources := {*map(original, node.operands)} - {node}) == 1:
            same[node] = sources.pop()
    # Given nodes come first, so that one pass takes their values a long way.
    listed = sorted((node for node in nodes if node not in same), key=lambda node: node.rule != "given")
    numbers = {node: number for number, node in enumerate(listed)}
    rows = [(node.rule, node.detail, *(numbers[original(each)] for each in node.operands)) for node in listed]
    positions = {numbers[node]: node.site.position for node in listed if node.site and node.rule in _RAISING}
    return f"{tuple(rows)!r}, {positions!r}" if rows else ""
