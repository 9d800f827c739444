"""Compare a line or two of code with CPython. The names that the first call assigns are its parameters.

snippet("v[1:] += v[:-1]", "v = np.arange(5)", "v = np.arange(0)")
"""

import ast
import functools

from support.compare import agree, compiled, type_of
from support.generated.programs import Program


def snippet_program(code, *calls):
    """The value of a final expression is returned."""
    statements = ast.parse(code).body
    if isinstance(statements[-1], ast.Expr):
        statements[-1] = ast.Return(statements[-1].value)
    used = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    targets = [node for statement in ast.parse(calls[0]).body for node in ast.walk(ast.Tuple(statement.targets))]
    parameters = dict.fromkeys(node.id for node in targets if isinstance(node, ast.Name) and node.id in used)
    return Program(tuple(parameters), tuple("\n".join(map(ast.unparse, statements)).splitlines()), calls)


def check_program(program, signature=None, group="numpy", **tolerances):
    """Without a signature, it is compiled for each distinct set of argument types among its calls."""
    function = program.function()
    kernels = {}
    for call in program.calls:
        types = signature or tuple(map(type_of, program.arguments(call)))
        if types not in kernels:
            kernels[types] = compiled(function, types, group)
        agree(kernels[types], function, functools.partial(program.arguments, call), **tolerances)


def snippet(code, *calls, **options):
    check_program(snippet_program(code, *calls), **options)
