"""Guess signatures for a function that declares none, from how its text uses each parameter."""

from __future__ import annotations

import ast
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kernelyard.tasks.model.functions import Callee, Function
from kernelyard.tasks.resolve.declared import spell_default
from kernelyard.tasks.resolve.results import Kernel
from kernelyard.tasks.resolve.spelling import spell_array, spell_tuple

_COUNT = re.compile(r"[ijkmnNMK]\d*|n_?(um)?_.*|n[xyzt]|.*(steps|iters?|iterations|count|size|index|order)")
_COEFFICIENT = re.compile(r"alpha|beta|gamma|sigma|eps.*|tol.*|d[txyz]|h|rate|scale|factor")
_SHAPES = ("range", "zeros", "ones", "empty", "eye", "identity", "reshape")
_SEQUENCES = ("len", "enumerate", "zip", "reversed", "sum", "mean", "std", "dot", "sort", "cumsum", "diff", "norm")
_SCALAR_ATTRIBUTES = ("real", "imag", "conjugate")
_BITWISE = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.LShift, ast.RShift)
_MAX_CALL_DEPTH = 4
_MAX_GUESSES = 12


@dataclass
class _Evidence:
    #: The fewest axes that its uses need.
    rank: int = 0
    integer: bool = False
    scalar: bool = False
    #: Whether it is given to a NumPy function, which takes arrays and scalars alike.
    elementwise: bool = False


def guess_signatures(kernel: Kernel, functions: Mapping[str, Function]) -> list[str]:
    """Signatures that may fit, the likeliest first."""
    evidence = _read(functions[kernel.key], functions, _MAX_CALL_DEPTH)
    choices = []
    for parameter in kernel.parameters:
        options = _options(parameter.name, evidence[parameter.name])
        if parameter.has_default:
            default = spell_default(parameter.default, {})
            if default is None:
                break
            # `scale=1` does not mean that 0.5 is unwelcome.
            options = [default] if default != "int" else list(dict.fromkeys([options[0], default]))
        choices.append(options)
    likeliest = [options[0] for options in choices]
    changes = [(place, option) for place, options in enumerate(choices) for option in options[1:]]
    guesses = []
    for changed in itertools.chain.from_iterable(itertools.combinations(changes, count) for count in range(3)):
        types = [dict(changed).get(place, option) for place, option in enumerate(likeliest)]
        guesses.append(spell_tuple(types))
    return list(dict.fromkeys(guesses))[:_MAX_GUESSES]


def _options(name: str, evidence: _Evidence) -> list[str]:
    def array(dtype: str, rank: int) -> str:
        return spell_array(dtype, rank, "C")

    if evidence.rank:
        usual, other = ("int64", "float64") if evidence.integer else ("float64", "int64")
        return [array(usual, evidence.rank), array(usual, evidence.rank + 1), array(other, evidence.rank)]
    if evidence.integer or _COUNT.fullmatch(name):
        return ["int", array("int64", 1), "float"]
    if evidence.elementwise and not evidence.scalar and not _COEFFICIENT.fullmatch(name):
        return [array("float64", 1), "float", "int"]
    return ["float", array("float64", 1), "int"]


def _read(function: Function, functions: Mapping[str, Function], depth: int) -> dict[str, _Evidence]:
    evidence: dict[str, _Evidence] = defaultdict(_Evidence)

    def needs_axes(node: ast.expr, count: int) -> None:
        while isinstance(node, ast.Subscript):
            count += sum(not isinstance(part, ast.Slice) for part in _axes(node))
            node = node.value
        if isinstance(node, ast.Name):
            evidence[node.id].rank = max(evidence[node.id].rank, count)

    def mark(node: ast.AST, field: str) -> None:
        for name in _operands(node):
            setattr(evidence[name], field, True)

    for node in ast.walk(ast.parse(function.text)):
        match node:
            case ast.Subscript(value=ast.Attribute(value=array, attr="shape"), slice=ast.Constant(value=int(axis))):
                needs_axes(array, axis + 1)
            case ast.Assign(targets=[ast.Tuple(elts=axes)], value=ast.Attribute(value=array, attr="shape")):
                needs_axes(array, len(axes))
            case ast.Subscript():
                needs_axes(node.value, len(_axes(node)))
                mark(node.slice, "integer")
            case ast.Attribute() if node.attr not in _SCALAR_ATTRIBUTES:
                needs_axes(node.value, 2 if node.attr == "T" else 1)
            case ast.For(iter=array) | ast.comprehension(iter=array):
                needs_axes(array, 1)
            case ast.BinOp(op=ast.MatMult()):
                needs_axes(node.left, 2)
                needs_axes(node.right, 1)
            case ast.BinOp() if isinstance(node.op, _BITWISE):
                mark(node, "integer")
            case ast.If(test=test) | ast.While(test=test) | ast.IfExp(test=test):
                for side in (test.left, *test.comparators) if isinstance(test, ast.Compare) else (test,):
                    mark(side, "scalar")
            case ast.Call(func=ast.Attribute(value=array, attr="transpose"), args=[_, _, _, *more]):
                needs_axes(array, 3 + len(more))
            case ast.Call(args=arguments):
                path = ast.unparse(node.func)
                callee, name = function.references.get(path), path.rpartition(".")[2]
                if isinstance(callee, Callee):
                    if depth and callee.key != function.key:
                        _inherit(evidence, arguments, functions[callee.key], functions, depth - 1)
                elif name in _SHAPES:
                    for argument in arguments:
                        mark(argument, "integer")
                else:
                    has_axis = any(keyword.arg == "axis" for keyword in node.keywords)
                    for argument in arguments:
                        needs_axes(argument, 2 if has_axis else int(name in _SEQUENCES))
                        mark(argument, "elementwise" if path.startswith(("np.", "numpy.")) else "scalar")
    return evidence


def _inherit(
    evidence: dict[str, _Evidence],
    arguments: list[ast.expr],
    callee: Function,
    functions: Mapping[str, Function],
    depth: int,
) -> None:
    """What a callee does with a parameter, its caller does with the variable that it passes."""
    theirs = _read(callee, functions, depth)
    names = [node.arg for node in ast.walk(ast.parse(callee.text)) if isinstance(node, ast.arg)]
    for argument, name in zip(arguments, names, strict=False):
        if isinstance(argument, ast.Name):
            for field, value in vars(theirs[name]).items():
                setattr(evidence[argument.id], field, max(value, getattr(evidence[argument.id], field)))


def _axes(subscript: ast.Subscript) -> list[ast.expr]:
    """The parts of an index that each use up an axis."""
    parts = subscript.slice.elts if isinstance(subscript.slice, ast.Tuple) else [subscript.slice]
    return [part for part in parts if ast.unparse(part) not in ("None", "...", "np.newaxis")]


def _operands(node: ast.AST) -> Iterator[str]:
    """The variables whose own values or elements reach this expression through arithmetic."""
    match node:
        case ast.Name():
            yield node.id
        case ast.Subscript():
            yield from _operands(node.value)
        case ast.BinOp() | ast.UnaryOp() | ast.Tuple() | ast.List() | ast.Slice():
            for child in ast.iter_child_nodes(node):
                yield from _operands(child)
