"""What a function's text shows of each variable's type, by how it and its callees use the variable."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from kernelyard.tasks.model.functions import Callee, Entries, Function
from kernelyard.tasks.model.recursion import deep_recursion

_SHAPES = ("range", "prange", "zeros", "ones", "empty", "eye", "identity", "reshape", "chr", "bincount")
_SEQUENCES = (
    "len enumerate zip reversed sorted sum mean std dot sort cumsum diff norm argsort argmax argmin searchsorted "
    "unique median var prod bincount"
)
_MATRICES = ("solve", "inv", "det", "cholesky", "eig", "eigh", "eigvals", "svd", "qr", "trace", "lstsq", "pinv")
#: Their results have the rank of their first argument.
_SAME_RANK = ("copy", "asarray", "ascontiguousarray", "empty_like", "zeros_like", "ones_like")
_INDEX_ARRAYS = ("argsort", "where", "nonzero", "flatnonzero", "arange", "isnan", "isfinite", "permutation")
_BITWISE = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.LShift, ast.RShift)

#: The class that each attribute gives away.
_CLASSES = {
    attribute: cls
    for cls, attributes in {
        "str": "lower upper casefold strip lstrip rstrip split splitlines startswith endswith encode join replace find "
        "rfind format title isdigit isalpha isalnum isspace isupper islower",
        "bytes": "decode",
        "list": "append extend insert pop reverse remove index count",
        "dict": "keys values items get setdefault",
        "set": "add discard union intersection difference issubset issuperset",
        "Generator": "random integers normal standard_normal uniform choice shuffle permutation exponential poisson",
        "complex": "imag",
    }.items()
    for attribute in attributes.split()
}
_OF_ARRAYS = (
    "T all any argmax argmin argsort astype clip conj copy cumprod cumsum diagonal dot dtype fill flags flat flatten "
    "item itemsize max mean min nbytes ndim nonzero prod ravel repeat reshape round searchsorted shape size sort "
    "squeeze std strides sum swapaxes take tolist trace transpose var view"
)
_MAX_CALL_DEPTH = 4
#: Levels of items within items.
_MAX_LEVELS = 6
#: Each pass carries what is known back through one more assignment.
_PASSES = 3


@dataclass
class Usage:
    """`traits` may have the name of a class, such as `str` or `callable`, and these:

    array         it has an attribute that only arrays have
    integer       it is an index, a length or an operand of a bitwise operator
    number        it is an operand of arithmetic or of an ordering
    scalar        a branch depends on it, or a function that takes no array takes it
    elementwise   a NumPy function takes it, which may be as an array or as a scalar
    tested        its truth is tested
    fractional    it is assigned a fraction
    code          it is compared for equality with a whole number above 1
    varied        its index is not always one constant
    """

    traits: set[str] = field(default_factory=set)
    #: That of what indexing it or looping over it gives.
    item: Usage | None = None
    #: That of its item at each constant index. Once the function has been read, `item` covers these too.
    slots: dict[int, Usage] = field(default_factory=dict)
    #: That of its index.
    key: Usage | None = None
    #: By position where it is unpacked, and by name for an attribute that no built-in class has.
    fields: dict[int | str, Usage] = field(default_factory=dict)

    @property
    def rank(self) -> int:
        """The fewest axes that it needs as an array."""
        return 1 + self.item.rank if self.item else 0

    @property
    def element(self) -> Usage:
        return self.item.element if self.item else self

    def indexed(self, times: int = 1) -> Usage:
        if times <= 0:
            return self
        self.item = self.item or Usage()
        return self.item.indexed(times - 1)

    def part(self, name: int | str) -> Usage:
        return self.fields.setdefault(name, Usage())

    def absorb(self, other: Usage, levels: int = _MAX_LEVELS) -> None:
        if other is self or not levels:
            return
        self.traits |= other.traits
        if other.item:
            self.indexed().absorb(other.item, levels - 1)
        if other.key:
            self.key = self.key or Usage()
            self.key.traits |= other.key.traits
        for name, usage in list(other.fields.items()):
            self.part(name).absorb(usage, levels - 1)
        for place, usage in list(other.slots.items()):
            self.slots.setdefault(place, Usage()).absorb(usage, levels - 1)

    def merge_slots(self) -> None:
        for inner in (*self.slots.values(), *self.fields.values(), *filter(None, [self.item])):
            inner.merge_slots()
        for slot in self.slots.values():
            self.indexed().absorb(slot)


def definition(function: Function) -> ast.FunctionDef:
    with deep_recursion():
        node = ast.parse(function.text).body[0]
    assert isinstance(node, ast.FunctionDef)
    return node


def parameter_names(node: ast.FunctionDef) -> list[str]:
    return [each.arg for each in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)]


def passed(call: ast.Call, names: list[str]) -> Iterator[tuple[str, ast.expr]]:
    """Each argument of a call, after the name of its parameter."""
    for name, argument in zip(names, call.args, strict=False):
        if isinstance(argument, ast.Starred):
            break
        yield name, argument
    yield from ((keyword.arg, keyword.value) for keyword in call.keywords if keyword.arg in names and keyword.arg)


def axes(subscript: ast.Subscript) -> list[ast.expr]:
    """The parts of an index that each use up an axis."""
    parts = subscript.slice.elts if isinstance(subscript.slice, ast.Tuple) else [subscript.slice]
    return [part for part in parts if ast.unparse(part) not in ("None", "...", "np.newaxis")]


class Usages:
    """Reads each of some functions once."""

    def __init__(self, functions: Mapping[str, Function]) -> None:
        self.functions = functions
        self._read: dict[str, dict[str, Usage]] = {}

    def of(self, key: str, depth: int = _MAX_CALL_DEPTH) -> dict[str, Usage]:
        """By parameter, in order."""
        if key not in self._read:
            self._read[key] = {}  # A recursive call shows nothing.
            with deep_recursion():
                self._read[key] = _Reader(self.functions[key], self, depth).read()
        return self._read[key]


class _Reader:
    def __init__(self, function: Function, usages: Usages, depth: int) -> None:
        self._function, self._usages, self._depth = function, usages, depth
        self._node = definition(function)
        self._variables: dict[str, Usage] = defaultdict(Usage)
        self._parameters = parameter_names(self._node)
        self._index_arrays = {
            ast.unparse(node.targets[0])
            for node in ast.walk(self._node)
            if isinstance(node, ast.Assign) and _is_index_array(node.value)
        }

    def read(self) -> dict[str, Usage]:
        nodes = list(ast.walk(self._node))
        for node in nodes:
            self._note(node)
        for node in nodes[::-1] * _PASSES:
            match node:
                case ast.Assign(targets=[target], value=value):
                    self._assign(target, value)
                case ast.For(target=target, iter=source) | ast.comprehension(target=target, iter=source):
                    self._loop(target, source)
        for name in self._parameters:
            self._variables[name].merge_slots()
        return {name: self._variables[name] for name in self._parameters}

    def _usage(self, node: ast.expr) -> Usage:
        """That of a variable or a part of one. What is noted of any other expression is dropped."""
        match node:
            case ast.Name():
                return self._variables[node.id]
            case ast.Subscript(value=value, slice=ast.Constant(value=int(place))):
                whole = self._usage(value)
                whole.indexed()
                return whole.slots.setdefault(place, Usage())
            case ast.Subscript(value=value):
                whole, parts = self._usage(value), axes(node)
                whole.traits.add("varied")
                whole.indexed(len(parts))
                return whole.indexed(sum(not self._keeps_axis(part) for part in parts))
            case ast.Attribute(value=value, attr=name) if _is_own_attribute(name):
                return self._usage(value).part(name)
            case ast.Call(func=ast.Attribute(value=value, attr="copy"), args=[]):
                return self._usage(value)
        return Usage()

    def _keeps_axis(self, index: ast.expr) -> bool:
        return isinstance(index, ast.Slice) or _is_index_array(index) or ast.unparse(index) in self._index_arrays

    def _mark(self, node: ast.AST, trait: str) -> None:
        """Note a trait of each value that reaches this expression through arithmetic."""
        match node:
            case ast.Name() | ast.Subscript() | ast.Attribute():
                self._usage(node).traits.add(trait)
            case ast.BinOp(op=ast.Div()) if trait == "integer":
                pass
            case ast.BinOp() | ast.UnaryOp() | ast.Tuple() | ast.List() | ast.Slice():
                for child in ast.iter_child_nodes(node):
                    self._mark(child, trait)

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Subscript(value=ast.Attribute(value=array, attr="shape"), slice=ast.Constant(value=int(axis))):
                self._usage(array).indexed(min(axis + 1, _MAX_LEVELS))
            case ast.Assign(targets=[ast.Tuple(elts=lengths)], value=ast.Attribute(value=array, attr="shape")):
                self._usage(array).indexed(len(lengths))
            case ast.AugAssign(op=operator) if isinstance(operator, _BITWISE):
                self._mark(node.target, "integer")
                self._mark(node.value, "integer")
            case ast.Assign(targets=[ast.Subscript() as target], value=value) | ast.AugAssign(target, _, value) if any(
                _is_fraction(each) for each in ast.walk(value)
            ):
                self._usage(target).traits.add("fractional")
            case ast.Subscript(value=value, slice=index):
                self._usage(node)
                if cls := self._text_class(index):
                    whole = self._usage(value)
                    whole.traits.add("dict")
                    whole.key = Usage({cls})
                elif isinstance(index, ast.Name) and (cls := self._text_class(value, keys=True)):
                    self._usage(index).traits.add(cls)
                else:
                    self._mark(index, "integer")
                    self._usage(value).absorb(Usage(key=self._usage(index)))
            case ast.Attribute(value=value, attr=name):
                self._attribute(self._usage(value), name)
            case ast.BinOp(left, ast.MatMult(), right):
                self._usage(left).indexed(2)
                self._usage(right).indexed()
            case ast.BinOp(left, operator, right):
                if isinstance(operator, ast.Add) and (cls := self._text_class(left) or self._text_class(right)):
                    self._mark(node, cls)
                for side in left, right:
                    self._usage(side).traits.add("number")
                if isinstance(operator, _BITWISE):
                    self._mark(node, "integer")
            case ast.Compare(left, operators, others):
                for comparison in zip([left, *others], operators, others, strict=False):
                    self._compare(*comparison)
            case ast.If(test=test) | ast.While(test=test) | ast.IfExp(test=test) | ast.Assert(test=test):
                self._rank_check(node)
                self._test(test)
            case ast.Match(subject, cases):
                for pattern in (each for case in cases for each in ast.walk(case.pattern)):
                    if isinstance(pattern, ast.MatchValue):
                        self._compare(subject, ast.Eq(), pattern.value)
            case ast.Starred(value=value, ctx=ast.Load()):
                self._usage(value).traits.add("tuple")
            case ast.Call():
                self._call(node)

    def _rank_check(self, node: ast.AST) -> None:
        """A check that raises for all ranks but one."""
        match node:
            case ast.If(
                ast.Compare(ast.Attribute(array, "ndim"), [ast.NotEq()], [ast.Constant(int(rank))]), [ast.Raise()]
            ) | ast.Assert(ast.Compare(ast.Attribute(array, "ndim"), [ast.Eq()], [ast.Constant(int(rank))])):
                self._usage(array).indexed(min(rank, _MAX_LEVELS))

    def _attribute(self, usage: Usage, name: str) -> None:
        if name in _CLASSES:
            usage.traits.add(_CLASSES[name])
        elif _is_own_attribute(name):
            usage.part(name)
        elif name in _OF_ARRAYS.split():
            usage.traits.add("array")
            usage.indexed(2 if name in ("T", "diagonal", "trace") else 1)

    def _text_class(self, node: ast.expr, keys: bool = False) -> str | None:
        """`str` or `bytes`, if this is a constant of that class. With `keys`, if it is a dict that has such keys."""
        value = node.value if isinstance(node, ast.Constant) else self._constant(node)
        if isinstance(node, ast.Subscript) and isinstance(listed := self._constant(node.value), tuple | list):
            value = next(iter(listed), None)
        if keys:
            if isinstance(node, ast.Dict) and node.keys and node.keys[0]:
                return self._text_class(node.keys[0])
            value = value.keys[0] if isinstance(value, Entries) and value.keys else None
        return type(value).__name__ if isinstance(value, str | bytes) else None

    def _constant(self, node: ast.expr) -> object:
        return self._function.references.get(ast.unparse(node)) if isinstance(node, ast.Name | ast.Attribute) else None

    def _compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> None:
        if isinstance(operator, ast.In | ast.NotIn):
            listed = self._constant(right)
            choices = [ast.Constant(each) for each in listed[:1]] if isinstance(listed, tuple | list) else []
            for choice in getattr(right, "elts", [*choices, right])[:1]:
                if cls := self._text_class(choice) or self._text_class(choice, keys=True):
                    self._usage(left).traits.add(cls)
            if cls := self._text_class(left):
                self._usage(right).indexed().traits.add(cls)
            self._usage(right).indexed()
            return
        for one, other in (left, right), (right, left):
            if cls := self._text_class(other):
                self._usage(one).traits.add(cls)
            elif isinstance(other, ast.Constant) and isinstance(other.value, bool):
                self._usage(one).traits.add("bool")
            elif isinstance(operator, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
                self._usage(one).traits.add("number")
            elif type(code := getattr(other, "value", None) or self._constant(other)) is int and code > 1:
                self._usage(one).traits.add("code")

    def _test(self, test: ast.expr) -> None:
        match test:
            case ast.BoolOp(values=values):
                for value in values:
                    self._test(value)
            case ast.UnaryOp(ast.Not(), operand):
                self._test(operand)
            case ast.Compare(left, [operator, *_], others):
                if not isinstance(operator, ast.Is | ast.IsNot | ast.In | ast.NotIn):
                    for side in left, *others:
                        self._mark(side, "scalar")
            case _:
                self._usage(test).traits.add("tested")

    def _call(self, call: ast.Call) -> None:
        path = ast.unparse(call.func)
        callee, name = self._function.references.get(path), path.rpartition(".")[2]
        if isinstance(callee, Callee):
            theirs = self._usages.of(callee.key, self._depth - 1) if self._depth else {}
            for parameter, argument in passed(call, list(theirs)):
                self._flow(theirs[parameter], argument)
        elif path in self._parameters:
            self._variables[path].traits.add("callable")
        elif path == "isinstance" and len(call.args) == 2:
            if (tested := ast.unparse(call.args[1])) in ("str", "bytes", "bool", "list", "tuple"):
                self._usage(call.args[0]).traits.add(tested)
        elif path == "ord" and call.args:
            self._usage(call.args[0]).traits.add("str")
        elif isinstance(call.func, ast.Attribute) and name in ("append", "add") and callee is None and call.args:
            if cls := self._text_class(call.args[0]):
                self._usage(call.func.value).indexed().traits.add(cls)
        elif isinstance(call.func, ast.Attribute) and name == "join" and (cls := self._text_class(call.func.value)):
            for argument in call.args:
                self._usage(argument).indexed().traits.add(cls)
        elif isinstance(call.func, ast.Attribute) and name == "transpose" and len(call.args) > 2:
            self._usage(call.func.value).indexed(len(call.args))
        else:
            self._library_call(call, path, name)

    def _library_call(self, call: ast.Call, path: str, name: str) -> None:
        has_axis = any(keyword.arg == "axis" for keyword in call.keywords)
        is_reduction = name in _SEQUENCES.split() or (name in ("min", "max", "any", "all") and len(call.args) == 1)
        for place, argument in enumerate(call.args):
            if name in _SHAPES and (not place or name not in ("zeros", "ones", "empty")):
                self._mark(argument, "integer")
            else:
                self._mark(argument, "elementwise" if path.startswith(("np.", "numpy.")) else "scalar")
            if not place and (has_axis or name in _MATRICES):
                self._usage(argument).indexed(2)
            elif (is_reduction and not place) or name in ("zip", "dot", *_MATRICES):
                self._usage(argument).indexed()

    def _flow(self, usage: Usage, source: ast.expr) -> None:
        """What is done with a value is done with the expression that gave it."""
        match source:
            case ast.IfExp(_, body, orelse):
                self._flow(usage, body)
                self._flow(usage, orelse)
            case ast.BinOp(ast.Name() as left, _, right) if usage.rank and self._is_count(right):
                self._usage(left).absorb(usage)
            case ast.BinOp() | ast.UnaryOp() if "integer" in usage.traits:
                self._mark(source, "integer")
            case ast.UnaryOp(ast.USub(), operand):
                self._usage(operand).indexed(usage.rank)
            case ast.Call(func=ast.Name(id="min" | "max" | "abs"), args=arguments) if "integer" in usage.traits:
                for argument in arguments:
                    self._mark(argument, "integer")
            case ast.Call(func=ast.Attribute(attr=name), args=[first, *_]) if name in _SAME_RANK:
                self._usage(first).indexed(usage.rank)
            case ast.Tuple(elts=items):
                for place, item in enumerate(items):
                    self._flow(usage.fields.get(place, Usage()), item)
            case _:
                self._usage(source).absorb(usage)

    def _is_count(self, node: ast.expr) -> bool:
        """Whether it is sure to be one number, so that the other operand must be the array."""
        if isinstance(node, ast.BinOp):
            return self._is_count(node.left) and self._is_count(node.right)
        usage = self._usage(node)
        return isinstance(node, ast.Constant) or (not usage.rank and bool(usage.traits & {"integer", "scalar"}))

    def _assign(self, target: ast.expr, source: ast.expr) -> None:
        match target:
            case ast.Name(id=name):
                # `x = x[0]` says nothing of the new value that holds for the old one.
                if isinstance(source, ast.BinOp) or _root(source) != name:
                    self._flow(self._variables[name], source)
            case ast.Tuple() | ast.List():
                self._flow(self._target(target), source)
            case ast.Subscript() if not self._usage(target).item:
                self._flow(Usage(self._usage(target).traits & {"integer"}), source)

    def _target(self, target: ast.expr) -> Usage:
        if isinstance(target, ast.Tuple | ast.List):
            return Usage(fields={place: self._target(item) for place, item in enumerate(target.elts)})
        return self._usage(target)

    def _loop(self, target: ast.expr, source: ast.expr) -> None:
        match source, target:
            case ast.Call(func=ast.Name(id="enumerate"), args=[inner, *_]), ast.Tuple(elts=[_, item]):
                self._loop(item, inner)
            case ast.Call(func=ast.Name(id="zip"), args=inners), ast.Tuple(elts=items):
                for pair in zip(items, inners, strict=False):
                    self._loop(*pair)
            case ast.Call(func=ast.Name(id="reversed" | "sorted"), args=[inner]), _:
                self._loop(target, inner)
            case ast.Call(func=ast.Attribute(value=table, attr="items")), ast.Tuple(elts=[key, item]):
                self._usage(table).absorb(Usage(item=self._target(item), key=self._target(key)))
            case ast.Call(func=ast.Attribute(value=table, attr="values")), _:
                self._loop(target, table)
            case _ if _root(source) != _root(target) or not _root(source):
                self._usage(source).indexed().absorb(self._target(target))


def _root(node: ast.expr) -> str | None:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _is_own_attribute(name: str) -> bool:
    return name not in _CLASSES and name not in _OF_ARRAYS.split() and name not in ("real", "conjugate")


def _is_fraction(node: ast.AST) -> bool:
    return isinstance(node, ast.Div) or (isinstance(node, ast.Constant) and isinstance(node.value, float))


def _is_index_array(node: ast.expr) -> bool:
    match node:
        case ast.Subscript(value=inner, slice=ast.Slice() | ast.Constant()) | ast.UnaryOp(ast.Invert(), inner):
            return _is_index_array(inner)
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr(), _):
            return _is_index_array(left)
        case ast.Call(func=ast.Attribute(attr=name)):
            return name in _INDEX_ARRAYS
    return isinstance(node, ast.Compare)
