"""The types that a function's callers pass it, where their text makes that plain."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from kernelyard.tasks.model.functions import Callee, External, Function
from kernelyard.tasks.model.object_types import NamedFunctionType
from kernelyard.tasks.model.types import FLOAT, FLOAT64, INT, STRONG, ArrayType, ScalarType, TupleType, Type
from kernelyard.tasks.resolve.declared import spell_value
from kernelyard.tasks.resolve.signatures import SignatureError, parse_signature
from kernelyard.tasks.resolve.usage import axes, definition, parameter_names, passed

#: Assignments that are followed back from an argument.
_MAX_STEPS = 8


def parse_type(text: str | None) -> Type | None:
    with suppress(SignatureError):
        return parse_signature(f"({text},)")[0] if text else None
    return None


class Caller:
    """`parameter_type` gives the type of one of its own parameters. `named` has the functions that have names."""

    def __init__(
        self, function: Function, parameter_type: Callable[[str], Type | None], named: Mapping[str, NamedFunctionType]
    ) -> None:
        self._function, self._parameter_type, self._named = function, parameter_type, named
        self._node = definition(function)
        self._sources: dict[str, list[ast.expr]] = defaultdict(list)
        for node in ast.walk(self._node):
            match node:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    self._sources[name].append(value)
                case ast.Assign(targets=[ast.Tuple(elts=targets)], value=value):
                    for place, target in enumerate(targets):
                        self._sources[ast.unparse(target)].append(ast.Subscript(value, ast.Constant(place)))
                case ast.For(target=ast.Name(id=name), iter=source):
                    counts = isinstance(source, ast.Call) and ast.unparse(source.func).endswith("range")
                    item = ast.Call(ast.Name("int"), [], []) if counts else ast.Subscript(source, ast.Constant(0))
                    self._sources[name].append(item)

    def passes(self, callee: Function) -> Iterator[tuple[str, Type]]:
        names = parameter_names(definition(callee))
        for node in ast.walk(self._node):
            if isinstance(node, ast.Call) and self._reference(node.func) == Callee(callee.key):
                for name, argument in passed(node, names):
                    # `f(2)` does not mean that 0.5 is unwelcome.
                    is_whole = isinstance(argument, ast.Constant) and type(argument.value) is int
                    if not is_whole and (found := self._type(argument, _MAX_STEPS)):
                        yield name, found

    def forwards(self, name: str, callee: Function) -> Iterator[str]:
        """The callee's parameters that are given this one of its own, as it is."""
        names = parameter_names(definition(callee))
        for node in ast.walk(self._node) if not self._sources.get(name) else ():
            if isinstance(node, ast.Call) and self._reference(node.func) == Callee(callee.key):
                yield from (own for own, x in passed(node, names) if isinstance(x, ast.Name) and x.id == name)

    def _reference(self, node: ast.expr) -> Callee | External | None:
        found = self._function.references.get(ast.unparse(node))
        return found if isinstance(found, Callee | External) else None

    def _type(self, node: ast.expr, steps: int) -> Type | None:
        if not steps:
            return None
        match node:
            case ast.Constant(value=value):
                return parse_type(spell_value(value))
            case ast.Name() | ast.Attribute() if (path := ast.unparse(node)) in self._function.references:
                return self._of_constant(self._function.references[path])
            case ast.Name(id=name) if name in parameter_names(self._node):
                return self._parameter_type(name)
            case ast.Name(id=name):
                found = [kind for source in self._sources[name][:2] if (kind := self._type(source, steps - 1))]
                return next((kind for kind in found if kind is not INT), INT) if found else None
            case ast.Tuple(elts=items):
                types = [kind for item in items if (kind := self._type(item, steps - 1))]
                return TupleType(tuple(types)) if len(types) == len(items) else None
            case ast.Subscript(value=ast.Attribute(attr="shape"), slice=ast.Constant()) | ast.Attribute(attr="size"):
                return INT
            case ast.Subscript(value=value):
                return self._item(self._type(value, steps - 1), node, steps - 1)
            case ast.UnaryOp(ast.USub(), operand):
                return self._type(operand, steps - 1)
            case ast.BinOp(left, operator, right) if not isinstance(operator, ast.MatMult):
                return _arithmetic(self._type(left, steps - 1), operator, self._type(right, steps - 1))
            case ast.Call():
                return self._result(node, steps - 1)
        return None

    def _of_constant(self, value: object) -> Type | None:
        if isinstance(value, External):
            return NamedFunctionType(value.module, value.name, value)
        if isinstance(value, Callee):
            return self._named.get(value.key)
        return parse_type(spell_value(value))

    def _item(self, whole: Type | None, node: ast.Subscript, steps: int) -> Type | None:
        if isinstance(whole, TupleType) and isinstance(node.slice, ast.Constant):
            return dict[object, Type](enumerate(whole.items)).get(node.slice.value)
        if not isinstance(whole, ArrayType) or len(parts := axes(node)) > whole.ndim:
            return None
        kept = [isinstance(part, ast.Slice) or isinstance(self._type(part, steps), ArrayType) for part in parts]
        if not (ndim := whole.ndim - kept.count(False)):
            return whole.dtype
        # Only a row, or a run of rows, is sure to be contiguous.
        packed = whole.layout == "C" and not any(kept[:-1]) and not getattr(parts and parts[-1], "step", None)
        return ArrayType(whole.dtype, ndim, "C" if packed else "A")

    def _result(self, call: ast.Call, steps: int) -> Type | None:
        name = ast.unparse(call.func).rpartition(".")[2]
        keywords = {keyword.arg: keyword.value for keyword in call.keywords}
        if name in ("int", "len") or (isinstance(self._reference(call.func), External) and parse_type(name)):
            return parse_type(name) or INT
        if name in ("zeros", "ones", "empty", "full") and call.args:
            place = 2 if name == "full" else 1
            written = keywords.get("dtype") or (call.args[place] if len(call.args) > place else None)
            dtype = parse_type(ast.unparse(written)) if written else FLOAT64 if name != "full" else None
            shape = call.args[0]
            known = None if isinstance(shape, ast.Tuple) else self._type(shape, steps)
            ndim = len(shape.elts) if isinstance(shape, ast.Tuple) else len(known.parts) or 1 if known else 0
            return ArrayType(STRONG[dtype], ndim, "C") if ndim and isinstance(dtype, ScalarType) else None
        if name.endswith("_like") and len(call.args) == 1 and not keywords:
            return self._type(call.args[0], steps)
        if isinstance(call.func, ast.Attribute) and name in ("copy", "astype"):
            array = self._type(call.func.value, steps)
            if isinstance(array, ArrayType):
                dtype = parse_type(ast.unparse(call.args[0])) if name == "astype" and call.args else array.dtype
                return ArrayType(STRONG[dtype], array.ndim, "C") if isinstance(dtype, ScalarType) else None
        return None


def _arithmetic(left: Type | None, operator: ast.operator, right: Type | None) -> Type | None:
    """Only where no promotion is in doubt."""
    if left in (INT, FLOAT) and right in (INT, FLOAT):
        return FLOAT if FLOAT in (left, right) or isinstance(operator, ast.Div) else INT
    for one, other in (left, right), (right, left):
        dtype = one.dtype if isinstance(one, ArrayType) else one
        if isinstance(dtype, ScalarType) and dtype.kind == "f" and other in (one, dtype, INT, FLOAT):
            return one
    return None
