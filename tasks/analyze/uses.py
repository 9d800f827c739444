"""What a kernel does with its scalar parameters, so that a call can learn whether it could tell one type from another.

    def gain(a, k):                 0: parameter a, uint8 with 1 axis
        return a * (k + 1)          1: parameter k, int
                                    2: given int, from 1 to 1
                                    3: operate add, 1, 2
                                    4: operate mul, 0, 3

An `np.int64` for `k` would make node 4 an array of another dtype, so that call is refused. The graph is read off the
author's untyped statements and the terms that analysis had for their operands, and so changes no code. Calls of one
function are not told apart, nor are lists on the heap. A use that has no rule here counts as telling.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.specialize import Specialization
from kernelyard.tasks.analyze.terms import (
    Array,
    Compound,
    ConstantObject,
    DictView,
    Generator,
    HashTable,
    Instance,
    List,
    Method,
    Scalar,
    Static,
    Term,
    Tuple,
    Wide,
    type_of,
)
from kernelyard.tasks.analyze.use_graph import Node
from kernelyard.tasks.analyze.use_guards import guards
from kernelyard.tasks.analyze.use_rules import Rules
from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.ir.core import Constant, Procedure, Region, Statement, Value
from kernelyard.tasks.ir.units import Unit
from kernelyard.tasks.model.record_types import NamedTupleClass
from kernelyard.tasks.model.types import ArrayType, ScalarType, TupleType, Type

#: No rule says what the operators of these do with a number.
_UNMODELLED = HashTable, DictView, Instance, ConstantObject, Generator


def scalar_uses(
    units: Mapping[str, Unit], unit: Unit, made: Specialization, signature: Sequence[Type], lowerings: Mapping[Any, Any]
) -> str:
    """The text for `Interface.uses`."""
    defaults = (lift(unit.defaults[name]) for name in unit.entry.parameters.names[len(signature) :])
    types = [*signature, *map(type_of, defaults)]
    if not any(isinstance(part, ScalarType) for kind in types for part in _numbers_in(kind)):
        return ""
    reader = _Reader(units, made, lowerings)
    for position, (param, kind) in enumerate(zip(unit.entry.region.params, types, strict=True)):
        reader.join(param).operands.append(reader.parameter(kind, (position,), reader.terms[param]))
    reader.add("result", reader.procedure(unit.entry))
    for closure in reader.closures:  # Library code calls these, as a loop does a generator.
        if closure not in reader.returned:
            reader.add("tell", reader.call_procedure(closure, (), {}))
    nodes = reader.text()
    return nodes and f"{tuple(map(_spelling, signature))!a}, {nodes}"


def _numbers_in(kind: Type) -> list[Type]:
    return [part for item in kind.items for part in _numbers_in(item)] if isinstance(kind, TupleType) else [kind]


def _spelling(kind: Type) -> Hashable:
    return (str(kind), *map(_spelling, kind.items)) if isinstance(kind, TupleType) else str(kind)


class _Reader(Rules):
    def __init__(self, units: Mapping[str, Unit], made: Specialization, lowerings: Mapping[Any, Any]) -> None:
        super().__init__(units, lowerings)
        self.terms: dict[Value, list[Term]] = defaultdict(list)
        self.reached: set[Statement] = set()
        ours: dict[Statement, Statement] = {}
        specializations = made.reachable()
        for key, unit in units.items():
            for copy in {each.units.get(key, unit) for each in specializations} - {unit}:
                for theirs, own in zip(copy.entry.reachable(), unit.entry.reachable(), strict=True):
                    self.originals[theirs] = own
                    ours.update(zip(theirs.region.walk(), own.region.walk(), strict=True))
        for each in specializations:
            for statement, args in each.seen:
                self.reached.add(statement := ours.get(statement, statement))
                for value, term in zip(statement.args, args, strict=True):
                    self.terms[value].append(term)
        self.values: dict[Value, Node] = {}
        #: The integers of which more is known where the statement being read stands.
        self.guarded: dict[Value, Node] = {}
        self.returned: dict[Procedure, Node] = {}
        self.closures: list[Procedure] = []

    def node(self, value: Value) -> Node:
        if value in self.guarded:
            return self.guarded[value]
        if value not in self.values:
            self.values[value] = self.given(self.terms[value][: 1 if type(value) is Constant else None])
        return self.values[value]

    def join(self, value: Value) -> Node:
        if value not in self.values:
            self.values[value] = self.add("join", terms=self.terms[value])
        return self.values[value]

    def parameter(self, kind: Type, path: tuple[int, ...], terms: Sequence[Term]) -> Node:
        if isinstance(kind, TupleType):
            items = [[t.items[k] for t in terms if isinstance(t, Tuple)] for k in range(len(kind.items))]
            return self.add("tuple", *(self.parameter(item, (*path, k), items[k]) for k, item in enumerate(kind.items)))
        if isinstance(kind, ScalarType):
            return self.add("parameter", detail=(path, str(kind), 0))
        if isinstance(kind, ArrayType) and kind.ndim and terms:
            return self.add("parameter", detail=(path, str(kind.dtype), kind.ndim), terms=terms[:1])
        return self.given(terms)

    # Control flow

    def procedure(self, procedure: Procedure) -> Node:
        """What it returns."""
        if procedure not in self.returned:
            returned = self.returned[procedure] = self.add("join")
            outer, self.guarded = (self.site, self.guarded), {}
            for param in procedure.region.params:
                self.join(param)
            self.region(procedure.region, {flow.RETURN: [returned]})
            self.site, self.guarded = outer
        return self.returned[procedure]

    def region(self, region: Region, targets: Mapping[object, Sequence[Node]]) -> None:
        for s in region.body:
            if s not in self.reached and s.op not in targets:
                return
            self.site = s.site or self.site
            args = [self.node(arg) for arg in s.args]
            if s.op in targets:
                for target, arg in zip(targets[s.op], args, strict=True):
                    target.operands.append(arg)
            elif s.op is flow.IF:
                self.branch(s, targets)
            elif s.op is untyped.ATTEMPT:
                self.attempt(s, targets)
            elif s.op.loop:
                self.loop(s, args, targets)
            elif s.op is untyped.UNPACK:
                self.unpack(s, args[0])
            else:
                result = self.given(self.terms[s.result] if len(s.results) == 1 else ())
                found = self.statement(s, args, result)
                if result.may_be(List):
                    self.keep(*map(self.item, filter(None, [found])))
                elif found is not None and s.results:
                    result = self.add("join", found, terms=result.terms)
                    if found.rule == "operate":
                        found.terms = result.terms
                self.values.update(dict.fromkeys(s.results, result))
                if s.op is untyped.APPLY and s.detail in (operator.getitem, operator.setitem):
                    self.indexed(args[0], s.args[1])

    def branch(self, s: Statement, targets: Mapping[object, Sequence[Node]]) -> None:
        before, ends = self.guarded, []
        for truth, inner in zip((True, False), s.regions, strict=True):
            self.guarded = dict(before)
            for value, name, other in guards(s.args[0], truth):
                if self.is_integer(value) and (other is None or self.is_integer(other)):
                    self.guard(value, name, self.zero if other is None else self.node(other))
            self.region(inner, {**targets, flow.YIELD: [*map(self.join, s.results)]})
            if inner.body[-1].op is flow.YIELD:
                ends.append(self.guarded)
        self.guarded = ends[0] if len(ends) == 1 else before

    def attempt(self, s: Statement, targets: Mapping[object, Sequence[Node]]) -> None:
        """Whether the body raises may depend on the class of any number that it uses, as in `1 / x`."""
        before, self.guarded = self.guarded, dict(self.guarded)
        self.add("tell", *map(self.node, s.regions[0].captured()))
        self.region(s.regions[0], {**targets, flow.YIELD: [*map(self.join, s.results)]})
        self.guarded = before

    def indexed(self, owner: Node, index: Value) -> None:
        """A variable that has been an array's index is within its size."""
        variable = index.source is None or index.source.regions
        if variable and self.is_integer(index) and owner.cases and all(type(case) is Array for case in owner.cases):
            self.guard(index, "index", self.add("length", owner))

    def is_integer(self, value: Value) -> bool:
        cases = self.node(value).cases if value in self.values or type(value) is Constant else ()
        return bool(cases) and all(
            type(case) is Wide or (type(case) is Scalar and case.type.kind in "iu") for case in cases
        )

    def guard(self, value: Value, name: str, other: Node) -> None:
        if type(value) is not Constant:
            self.guarded[value] = self.add("guarded", self.node(value), other, detail=name, terms=self.terms[value])

    def loop(self, s: Statement, args: Sequence[Node], targets: Mapping[object, Sequence[Node]]) -> None:
        carried, results = [*map(self.join, s.carried)], [*map(self.join, s.results)]
        for node, result, initial in zip(carried, results, args[len(args) - len(carried) :], strict=True):
            node.operands.append(initial)
            result.operands += [node] * (s.op is untyped.EACH)
        if s.op is untyped.EACH:
            self.join(s.regions[0].params[0]).operands.append(self.item(args[0]))
        before, self.guarded = self.guarded, dict(self.guarded)
        self.region(s.regions[0], {**targets, flow.CONTINUE: carried, flow.BREAK: results})
        self.guarded = before

    def unpack(self, s: Statement, whole: Node) -> None:
        count, star = s.detail
        for k, value in enumerate(s.results):
            if k == star:
                self.keep(self.item(whole))
                found = self.add("many", self.item(whole))
            else:
                found = self.item(whole, k if star is None or k < star else k - count, self.given(self.terms[value]))
            self.join(value).operands += [found, self.given(self.terms[value])] if k == star else [found]

    def call_procedure(self, procedure: Procedure, args: Sequence[Node], keywords: Mapping[str, Node]) -> Node:
        returned, parameters = self.procedure(procedure), procedure.parameters
        params = procedure.region.params[len(procedure.region.params) - len(parameters.names) :]
        bound = {**dict(zip(parameters.names[: parameters.positional], args, strict=False)), **keywords}
        if parameters.variadic:
            bound[parameters.names[-1]] = self.add("tuple", *args[parameters.positional :])
        for name, param in zip(parameters.names, params, strict=True):
            self.join(param).operands.append(bound.get(name) or self.given(self.terms[param]))
        return returned

    # Statements. Each gives the node of its result, or None if that is as analysis found it.

    def statement(self, s: Statement, args: list[Node], result: Node) -> Node | None:
        if s.op in (untyped.KEEP, untyped.IS_BOUND):
            return None
        if s.op is untyped.APPLY and any(arg.may_be(*_UNMODELLED) for arg in args):
            return self.unknown(args)
        if s.op is untyped.APPLY:
            return self.function(s.detail, args, {}, result)
        if s.op is untyped.CALL:
            return self.call(s, args, result)
        if s.op is untyped.ATTRIBUTE:
            return self.attribute(s.detail, args[0], result)
        if s.op is untyped.TUPLE or s.op is untyped.LIST:
            items = [self.item(arg) if star else arg for arg, star in zip(args, s.detail, strict=True)]
            return self.add("many" if any(s.detail) else "tuple", *items)
        if s.op is untyped.COLLECT:
            self.keep(args[1])
            return self.add("many", self.item(args[0]), args[1])
        if s.op is untyped.SUM:
            if s.detail == "next_total":
                return self.operate(operator.add, [args[0], args[2]], result)
            return args[0] if s.detail == "final_total" else None
        if s.op is untyped.CLOSURE:
            self.closures.append(s.detail)
            params, held = s.detail.region.params, args[1:]
            names = s.detail.parameters
            captured = len(params) - len(names.names)
            defaulted = [params[captured + names.names.index(name)] for name in names.defaulted]
            for param, node in zip([*params[:captured], *defaulted], held, strict=False):
                self.join(param).operands.append(node)
            return None
        if s.op is untyped.SET_SHAPE:
            self.add("index", args[1], detail="")
            return None
        if s.op is untyped.BOUND or s.op is untyped.SNAPSHOT:
            return args[0]
        if s.op is untyped.FORMAT:
            return self.add("text", *args, detail=any(conversion in ("r", "a") for _, conversion, _ in s.detail))
        if s.op is not untyped.RAISE:  # The author's exception is Python's, even if it spells a number otherwise.
            self.add("tell", *args)
        return None

    def call(self, s: Statement, args: list[Node], result: Node) -> Node | None:
        starred, names = s.detail
        callee, positional = args[0], list[Node]()
        keywords = dict(zip(names, args[1 + len(starred) :], strict=True))
        for position, (arg, star) in enumerate(zip(args[1:], starred, strict=False), 1):
            lengths = {len(case.items) if isinstance(case, Compound) else -1 for case in arg.cases} if star else {0}
            if -1 in lengths or (len(lengths) > 1 and position < len(starred)):
                return self.unknown(args[1:])
            for k in range(max(lengths, default=0)):
                positional.append(self.item(arg, k))
                positional[-1].terms = [t for c in arg.cases if isinstance(c, Compound) for t in c.items[k : k + 1]]
            positional += [arg] * (not star)
        found: dict[Hashable, Node | None] = {
            procedure: self.call_procedure(procedure, positional, keywords) for procedure in self.procedures_of(callee)
        }
        source = s.args[0].source
        for case in callee.cases:
            key = id(case.value) if isinstance(case, Static) else case.lowering if isinstance(case, Method) else None
            if key in found or self.procedure_of(case):
                continue
            if isinstance(case, Static):
                found[key] = self.function(case.value, positional, keywords, result)
            elif isinstance(case, Method) and isinstance(cls := getattr(case.items[0], "value", None), NamedTupleClass):
                fields = dict(zip(cls.fields, positional, strict=False)) | keywords
                items = (fields.get(name) or self.item(result, k) for k, name in enumerate(cls.fields))
                found[key] = self.add("tuple", *items)
            elif isinstance(case, Method) and source is not None and source.op is untyped.ATTRIBUTE:
                operands = [self.node(source.args[0]), *positional]
                found[key] = self.method(case, source.detail, operands, keywords, result)
            else:
                found[key] = self.unknown(args)
        if not any(found.values()):
            return None
        return self.add("join", *(node or result for node in found.values()))
