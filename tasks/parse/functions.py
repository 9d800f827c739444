"""A whole `def` or lambda: its parameters, what rules out all of it, and its body."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.core import Parameters, Procedure, Region, Value
from kernelyard.tasks.model.types import OBJECT
from kernelyard.tasks.parse import scopes
from kernelyard.tasks.parse.parser import Parser, parses_statement
from kernelyard.tasks.parse.variables import UNBOUND, literal


def parse_function(
    parser: Parser,
    procedure: Procedure,
    captured: Sequence[str] = (),
    defaulted: tuple[str, ...] = (),
    own_name: str = "",
) -> None:
    """Fill in a procedure. The last three arguments are for a nested function.

    It takes its `captured` variables before its parameters, its closure holds the defaults of the `defaulted`
    parameters, and it calls itself by `own_name`.
    """
    definition, args, variables = parser.definition, parser.definition.args, parser.variables
    # A call need not bind `**kwargs`, so analysis gets as far as its refusal.
    parameters = [parameter for parameter in scopes.parameters(definition) if parameter is not args.kwarg]
    names = tuple(parameter.arg for parameter in parameters)
    positional = len(args.posonlyargs) + len(args.args)
    procedure.parameters = Parameters(names, len(args.posonlyargs), positional, bool(args.vararg), defaulted)
    region = procedure.region = Region([Value(OBJECT) for _ in (*captured, *names)])
    captured_values = region.params[: len(captured)]
    variables.maybe_unbound.update(captured_values)
    variables.values = dict.fromkeys(parser.bindings, UNBOUND)
    variables.values.update(zip((*captured, *names), region.params, strict=True))

    with parser.builder.inside(region):
        if variables.observer:
            for parameter in parameters:
                variables.observer.assigned(parameter, variables.values[parameter.arg])
        _refuse_whole_function(parser, names)
        if own_name:
            variables.values[own_name] = py.CLOSURE(literal(False), *captured_values, detail=procedure)
        if isinstance(definition, ast.Lambda):
            parser.block([parser.stand_in(ast.Return(definition.body), definition.body)])
        else:
            parser.block(definition.body)
        parser.at(definition)
        parser.builder.terminate(flow.RETURN, (literal(None),))


@parses_statement(ast.Global, ast.Nonlocal)
def _declaration(parser: Parser, node: ast.Global | ast.Nonlocal) -> None:
    """Emits nothing, since a declaration holds for the whole function and was checked at its start."""


def _refuse_whole_function(parser: Parser, parameters: Sequence[str]) -> None:
    """Refuse what changes the meaning of the whole function, even from a branch that never runs."""
    definition, values = parser.definition, parser.variables.values

    def refuse(node: scopes.Node, names: Iterable[str], message: str, hint: str | None = None) -> None:
        values.update(dict.fromkeys(names, parser.refuse(node, message, hint)))

    if definition.args.kwarg:
        refuse(definition, [definition.args.kwarg.arg], "`**kwargs` is not supported")

    # Searching the text is much faster than walking the tree, and nearly always finds nothing.
    if any(word in parser.function.text for word in ("yield", "global", "nonlocal")):
        for node in scopes.own_nodes(definition):
            if isinstance(node, ast.Yield | ast.YieldFrom):
                refuse(node, (), "a generator is not supported", "fill an array or a list instead")
            elif isinstance(node, ast.Nonlocal):
                refuse(node, node.names, "`nonlocal` is not supported", "return the new value instead")
            elif isinstance(node, ast.Global):
                local = [name for name in node.names if name in values]
                if any(name in parser.bindings for name in local):
                    refuse(node, local, "a kernel cannot assign to a global", "globals are frozen at build time")
                elif local:
                    message = f"`{min(local)}` is also a parameter or variable of a function around this"
                    refuse(node, local, message, "rename one of them")

    # We parse `x.shape = s` as an assignment to `x`, which would hide a global or an enclosing function's variable.
    for name, nodes in parser.bindings.items():
        if name not in parameters and all(map(scopes.reshaped_name, nodes)):
            message = "`.shape =` is supported only for an array that this function made"
            refuse(nodes[0], [name], message, "use `reshape`")
