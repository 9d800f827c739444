"""A whole `def` or lambda: its parameters, what rules out all of it, and its body."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.core import Parameters, Procedure, Region, Value
from kernelyard.tasks.model.types import OBJECT
from kernelyard.tasks.parse import declared_types, scopes
from kernelyard.tasks.parse.generators import STATE, Unresumable, is_generator, resumable
from kernelyard.tasks.parse.parser import Parser, parses_statement
from kernelyard.tasks.parse.variables import UNBOUND, literal


class NeedsCells(Exception):
    """The function is to be parsed again, with these variables on the heap."""

    def __init__(self, names: set[str]) -> None:
        super().__init__()
        self.names = names


def parse_function(
    new_parser: Callable[[], Parser],
    procedure: Procedure,
    captured: Sequence[str] = (),
    cells: Collection[str] = (),
    defaulted: tuple[str, ...] = (),
    own_name: str = "",
) -> None:
    """Fill in a procedure. The last four arguments are for a nested function.

    It takes its `captured` variables before its parameters, and those in `cells` are on the heap. Its closure holds the
    defaults of the `defaulted` parameters, and it calls itself by `own_name`.
    """
    own_cells: set[str] = set()
    while True:
        parser = new_parser()
        parser.cells = set(cells)
        try:
            return _parse_body(parser, procedure, captured, own_cells, defaulted, own_name)
        except NeedsCells as needed:
            if STATE in captured:  # The cells must outlast each step, so the generator's own function makes them.
                raise
            own_cells |= needed.names


def _parse_body(
    parser: Parser,
    procedure: Procedure,
    captured: Sequence[str],
    own_cells: set[str],
    defaulted: tuple[str, ...],
    own_name: str,
) -> None:
    definition, args, variables = parser.definition, parser.definition.args, parser.variables
    # A call need not bind `**kwargs`, so analysis gets as far as its refusal.
    parameters = [parameter for parameter in scopes.parameters(definition) if parameter is not args.kwarg]
    names = tuple(parameter.arg for parameter in parameters)
    positional = len(args.posonlyargs) + len(args.args)
    procedure.parameters = Parameters(names, len(args.posonlyargs), positional, bool(args.vararg), defaulted)
    region = procedure.region = Region([Value(OBJECT) for _ in (*captured, *names)])
    captured_values = region.params[: len(captured)]
    variables.maybe_unbound.update(captured_values)
    if STATE in captured:  # On the way to a `yield`, any variable may be left unbound.
        variables.deleted.update(parser.bindings)
    variables.values = dict.fromkeys(parser.bindings, UNBOUND)
    variables.values.update(zip((*captured, *names), region.params, strict=True))

    with parser.builder.inside(region):
        if variables.observer:
            for parameter in parameters:
                variables.observer.assigned(parameter, variables.values[parameter.arg])
        _refuse_whole_function(parser, names)
        declared_types.convert_parameters(parser, names)
        if own_name:
            variables.values[own_name] = py.CLOSURE(literal(False), *captured_values, detail=procedure)
        _make_cells(parser, own_cells)
        if ("yield" in parser.function.text or procedure.name == "<genexpr>") and is_generator(definition):
            _return_generator(parser)
        elif isinstance(definition, ast.Lambda):
            parser.block([parser.stand_in(ast.Return(definition.body), definition.body)])
        else:
            parser.block(definition.body)
        parser.at(definition)
        parser.builder.terminate(flow.RETURN, (literal(None),))


def _make_cells(parser: Parser, names: set[str]) -> None:
    if "nonlocal" in parser.function.text:
        names = names | scopes.nonlocals(ast.walk(parser.definition)) & parser.variables.values.keys()
    for name in sorted(names - parser.cells):
        parser.at(parser.definition, name)
        initial, parser.variables.values[name] = parser.variables.values[name], py.CELLS()
        parser.cells.add(name)
        if initial is not UNBOUND:
            parser.bind(parser.definition, name, initial)


def _return_generator(parser: Parser) -> None:
    """The body becomes a closure that runs as far as the next `yield`."""
    definition, values = parser.definition, parser.variables.values
    try:
        body = resumable(definition, parser.cells)
    except Unresumable as error:
        parser.builder.terminate(flow.RETURN, (parser.refuse(error.node, error.message),))
    parser.at(definition, "a generator")
    values[STATE] = py.CELLS()
    captured = [name for name, value in values.items() if value is not UNBOUND]
    resume = Procedure(getattr(definition, "name", "<lambda>"))
    parse_function(partial(parser.for_nested, parser.generated(body, definition)), resume, captured, parser.cells)
    parser.at(definition, "a generator")
    closure = py.CLOSURE(literal(False), *(values[name] for name in captured), detail=resume)
    parser.builder.terminate(flow.RETURN, (py.GENERATOR(values[STATE], closure),))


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
    if any(word in parser.function.text for word in ("global", "nonlocal")):
        for node in scopes.own_nodes(definition):
            if isinstance(node, ast.Nonlocal) and not parser.cells.issuperset(node.names):
                message = "a kernel cannot assign to a variable of the function that made it"
                refuse(node, node.names, message, "those are frozen at build time, as globals are")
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
