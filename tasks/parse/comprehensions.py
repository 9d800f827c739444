"""Comprehensions, and generator expressions that go straight into a builtin. Both become loops."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model import summation
from kernelyard.tasks.model.functions import External
from kernelyard.tasks.parse import trees
from kernelyard.tasks.parse.assignments import store
from kernelyard.tasks.parse.closures import is_function
from kernelyard.tasks.parse.conditions import condition
from kernelyard.tasks.parse.literals import call_method
from kernelyard.tasks.parse.names import dotted
from kernelyard.tasks.parse.parser import Parser, parses_expression
from kernelyard.tasks.parse.variables import UNBOUND, literal


class _Listed(ast.ListComp):
    """A generator expression whose items are all taken at once."""


@parses_expression(ast.ListComp, _Listed)
def _list_comprehension(parser: Parser, node: ast.ListComp) -> Value:
    def append(collected: Value) -> list[Value]:
        element = parser.expression(node.elt)
        parser.at(node, "[...]")
        return [py.COLLECT(collected, element)]

    parser.at(node, "[...]")
    empty = py.LIST(detail=())
    return _accumulate(parser, node, lambda: [empty], append)[0]


@parses_expression(ast.DictComp, ast.SetComp)
def _table_comprehension(parser: Parser, node: ast.DictComp | ast.SetComp) -> Value:
    def add() -> list[Value]:
        if isinstance(node, ast.SetComp):
            call_method(parser, node, made, "add", parser.expression(node.elt))
        else:
            parser.apply(node, "{...}", operator.setitem, made, *map(parser.expression, (node.key, node.value)))
        return []

    parser.at(node, "{...}")
    made = py.SET() if isinstance(node, ast.SetComp) else py.DICT()
    _accumulate(parser, node, list, add)
    return made


def builtin_over_generator(parser: Parser, call: ast.Call) -> Value | None:
    """Parse a call such as `sum(x * x for x in v)`. For any other call, emit nothing and return None."""
    if not (call.args and isinstance(generator := call.args[0], ast.GeneratorExp)):
        return None

    def test(_: Value) -> list[Value]:
        return [condition(parser, generator.elt)]

    only_argument = len(call.args) == 1 and not call.keywords
    if isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Constant) and call.func.attr == "join":
        return _call_with_list(parser, call, generator)
    match _builtin_name(parser, call.func):
        case "sum" if len(call.args) <= 2 and not call.keywords and not isinstance(call.args[-1], ast.Starred):
            return _sum(parser, call, generator)
        case "any" if only_argument:
            return _accumulate(parser, generator, lambda: [literal(False)], test, until=operator.truth)[0]
        case "all" if only_argument:
            return _accumulate(parser, generator, lambda: [literal(True)], test, until=operator.not_)[0]
        case "sum" | "min" | "max" | "list" | "tuple" | "sorted" | "set" | "frozenset" | "dict" | "Counter":
            return _call_with_list(parser, call, generator)
    return None


def _sum(parser: Parser, call: ast.Call, generator: ast.GeneratorExp) -> Value:
    def add(total: Value) -> list[Value]:
        return [parser.apply(call, "sum", operator.add, total, parser.expression(generator.elt))]

    def add_with_error(*state: Value) -> list[Value]:
        item = parser.expression(generator.elt)
        parser.at(call, "sum")
        return [py.SUM(*state, item, detail=step) for step in ("next_total", "next_error")]

    def start() -> list[Value]:
        return [parser.expression(call.args[1]) if call.args[1:] else literal(0)]

    if not summation.COMPENSATES:
        return _accumulate(parser, generator, start, add)[0]
    state = _accumulate(parser, generator, lambda: [*start(), literal(0j)], add_with_error)
    parser.at(call, "sum")
    return py.SUM(*state, detail="final_total")


def _builtin_name(parser: Parser, node: ast.expr) -> str | None:
    names = dotted(node)
    found = (
        None if names[:1] and names[0] in parser.variables.values else parser.function.references.get(".".join(names))
    )
    return found.name if isinstance(found, External) and found.module in ("builtins", "collections") else None


def _call_with_list(parser: Parser, call: ast.Call, generator: ast.GeneratorExp) -> Value:
    """Parse the call with a list comprehension in place of the generator.

    Python evaluates a generator's first iterable, then the other arguments, and only then the generator's elements.
    To keep that order, the first two go into temporaries.
    """
    temporaries: list[str] = []

    def evaluated(part: ast.expr) -> ast.expr:
        if isinstance(part, ast.Starred):
            return parser.stand_in(ast.Starred(evaluated(part.value), part.ctx), part)
        if is_function(parser, part):
            return part  # Its closure is made at the call, from its variables as they are by then.
        temporaries.append(parser.variables.temporary(parser.expression(part)))
        return parser.stand_in(ast.Name(temporaries[-1], ast.Load()), part)

    first, *inner = generator.generators
    first = ast.comprehension(first.target, evaluated(first.iter), first.ifs, first.is_async)
    args = [parser.stand_in(_Listed(generator.elt, [first, *inner]), generator), *map(evaluated, call.args[1:])]
    # The call refuses a `**` without evaluating it.
    keywords = [ast.keyword(each.arg, evaluated(each.value)) if each.arg else each for each in call.keywords]
    result = parser.expression(parser.stand_in(ast.Call(call.func, args, keywords), call))
    for name in temporaries:
        del parser.variables.values[name]
    return result


def _iterable(parser: Parser, clause: ast.comprehension) -> Value:
    return parser.expression(parser.stand_in(trees.Iterable(ast.For(clause.target, clause.iter, [], [])), clause.iter))


def _accumulate(
    parser: Parser,
    node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp,
    initial: Callable[[], Sequence[Value]],
    step: Callable[..., Sequence[Value]],
    until: Callable[[object], bool] | None = None,
) -> list[Value]:
    """Emit loops that replace some values by `step` of them for each element, or until a test of the first holds."""
    variables = parser.variables
    first_iterable = _iterable(parser, node.generators[0])
    state = [variables.temporary(value) for value in initial()]
    targets = parser.assigned_in(*(clause.target for clause in node.generators))
    shadowed = {name: variables.values[name] for name in targets if name in variables.values}
    variables.values |= dict.fromkeys(targets, UNBOUND)
    carried = [*parser.assigned_in(node), *state]

    def for_clauses(clauses: Sequence[ast.comprehension], iterable: Value) -> None:
        def if_clauses(tests: Sequence[ast.expr]) -> None:
            if tests:
                variables.branch(condition(parser, tests[0]), lambda: if_clauses(tests[1:]), lambda: None)
            elif clauses[1:]:
                for_clauses(clauses[1:], _iterable(parser, clauses[1]))
            else:
                stepped = step(*(variables.values[name] for name in state))
                variables.values.update(zip(state, stepped, strict=True))

        def body(item: Value) -> None:
            store(parser, clauses[0].target, item)
            if_clauses(clauses[0].ifs)
            if until is not None:
                done = parser.apply(node, "for", until, variables.values[state[0]])
                variables.branch(done, lambda: variables.leave(flow.BREAK), lambda: None)

        parser.at(clauses[0].iter, "for")
        variables.loop(py.EACH, (iterable,), carried, body)

    depth = len(parser.comprehension_variables)
    parser.comprehension_variables += targets
    with parser.inside_loop(node):
        for_clauses(node.generators, first_iterable)
    if isinstance(node, ast.GeneratorExp | _Listed):
        next(s for s in reversed(parser.builder.body) if s.op is py.EACH).detail = py.OF_GENERATOR
    del parser.comprehension_variables[depth:]
    variables.values = {name: value for name, value in variables.values.items() if name not in targets} | shadowed
    return [variables.values.pop(name) for name in state]
