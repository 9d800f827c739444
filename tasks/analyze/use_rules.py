"""How operators, builtins and NumPy's functions use their operands, as nodes of a graph of uses.

Each method gives the node of the result, or None if that is as analysis found it, whatever was passed.
"""

from __future__ import annotations

import abc
import inspect
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.constants import prange
from kernelyard.tasks.analyze.deferral import COMPARISONS, OPERATORS
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Array,
    Carried,
    Closure,
    Compound,
    ExceptionObject,
    Handle,
    List,
    ListLiteral,
    Method,
    Scalar,
    Slice,
    Static,
    Term,
    Text,
    Tuple,
)
from kernelyard.tasks.analyze.use_graph import Graph, Node, is_wide
from kernelyard.tasks.ir.core import Procedure
from kernelyard.tasks.ir.units import Unit
from kernelyard.tasks.model.functions import Callee, Shipped
from kernelyard.tasks.model.object_types import FOREIGN_TYPES
from kernelyard.tasks.model.types import SCALARS
from kernelyard.tasks.runtime.shipped.scalar_uses import class_named

#: The operators that some ufuncs are, as far as integers and comparisons go.
_UFUNCS = {
    "subtract": "sub",
    "multiply": "mul",
    "floor_divide": "floordiv",
    "remainder": "mod",
    "power": "pow",
    "negative": "neg",
    "positive": "pos",
    "absolute": "abs",
    "left_shift": "lshift",
    "right_shift": "rshift",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
    "equal": "eq",
    "not_equal": "ne",
    "bitwise_and": "and_",
    "bitwise_or": "or_",
    "bitwise_xor": "xor",
}
#: The parameters of NumPy's functions that take integers for their values alone, and those that it may compute with.
_INDICES = frozenset("shape dimensions axis axes axis1 axis2 source destination offset repeats num minlength".split())  # noqa: SIM905
_COUNTS = frozenset("k n N M reps shift decimals s bins pad_width indices ddof".split())  # noqa: SIM905
_COUNTS |= {"kth", "obj", "window_shape", "new_shape", "indices_or_sections"}
#: Those that are cast to the dtype of the result, and those that are if the call has one and otherwise decide it.
_STORED = frozenset(("constant_values", "nan", "posinf", "neginf"))
_CONTENTS = frozenset(("fill_value", "object", "value"))
#: Those that are looked up among an array's elements.
_SOUGHT = ((np.searchsorted, "v"), (np.digitize, "x"), (np.interp, "x"))
#: The functions that take a shape first, and those that take an array for its shape.
_FILLED = np.empty, np.zeros, np.ones, np.full
_LIKE = np.empty_like, np.zeros_like, np.ones_like, np.full_like

#: The methods that give a number for a number, exactly.
_OF_NUMBERS = frozenset(("conjugate", "conj", "is_integer", "item"))


@cache
def _parameter_names(lowering: Callable[..., Any]) -> list[str]:
    """A variadic parameter's name stands for all the rest."""
    names = []
    for parameter in inspect.signature(lowering).parameters.values():
        if parameter.kind <= parameter.VAR_POSITIONAL:
            names += [parameter.name] * (64 if parameter.kind == parameter.VAR_POSITIONAL else 1)
    return names


def _dtypes(node: Node) -> tuple[str, ...]:
    """The types of its numbers. It is `object` for records."""
    kinds = (c.dtype if isinstance(c, Array) else c.type if isinstance(c, Scalar) else "object" for c in node.cases)
    return tuple(dict.fromkeys(map(str, kinds))) or ("object",)


def _is_text(node: Node) -> bool:
    return any(type(case) is Text or (type(case) is Static and type(case.value) is str) for case in node.cases)


def _literal(node: Node) -> int | None:
    numbers = {case.literal if isinstance(case, Scalar) else None for case in node.cases}
    return numbers.pop() if len(numbers) == 1 and all(type(number) is int for number in numbers) else None


class Rules(Graph, abc.ABC):
    def __init__(self, units: Mapping[str, Unit], lowerings: Mapping[Any, Any]) -> None:
        super().__init__()
        self.units, self.lowerings = units, lowerings
        self.zero = self.add("given", detail=(("int", 0, 0, 0),))
        #: For each procedure of another job's copy of a function, this job's.
        self.originals: dict[Procedure, Procedure] = {}

    def procedure_of(self, term: Term) -> Procedure | None:
        """The author's function that a term is, if it is one."""
        if isinstance(term, Static) and isinstance(term.value, Callee) and term.value.key in self.units:
            return self.units[term.value.key].entry
        return self.originals.get(term.procedure, term.procedure) if isinstance(term, Closure) else None

    def procedures_of(self, node: Node) -> list[Procedure]:
        return [*filter(None, dict.fromkeys(map(self.procedure_of, node.cases)))]

    @abc.abstractmethod
    def call_procedure(self, procedure: Procedure, args: Sequence[Node], keywords: Mapping[str, Node]) -> Node:
        """What one of the author's functions returns."""

    def item(self, owner: Node, index: int | None = None, *given: Node) -> Node:
        return self.add("item", owner, *given, detail=index)

    def keep(self, *nodes: Node) -> None:
        """These may go into a list on the heap."""
        self.kept.operands += nodes

    def attribute(self, name: str, owner: Node, result: Node) -> Node | None:
        fields = {case.cls.index(name) for case in owner.cases if type(case) is Tuple and case.cls and name in case.cls}
        if fields:
            return self.item(owner, fields.pop() if len(fields) == 1 else None, result)
        if name in ("real", "imag"):
            return self.add("attribute", owner, result, detail=name)
        if name in ("shape", "size") and all(type(case) is Array for case in owner.cases):
            length = self.add("length", owner)
            return self.add("many", length) if name == "shape" else length
        if not all(isinstance(case, Method) for case in result.cases) or owner.may_be(Scalar):
            self.add("tell", *[owner] * (name not in _OF_NUMBERS))
        return None

    def unknown(self, args: Sequence[Node]) -> Node | None:
        """Any function among the operands may be called, and its result used in any way."""
        called = [self.call_procedure(each, (), {}) for arg in args for each in self.procedures_of(arg)]
        self.add("tell", *args, *called)
        return None

    def method(
        self, method: Method, name: str, args: list[Node], keywords: dict[str, Node], result: Node
    ) -> Node | None:
        owner, every = args[0], [*args, *keywords.values()]
        if name in _OF_NUMBERS and owner.may_be(Scalar) and len(every) == 1:
            return self.add("attribute", owner, result, detail=name)
        if owner.may_be(Array):
            if name == "fill":
                self.add("store", *every[1:], detail=_dtypes(owner))
            elif name in ("reshape", "transpose", "item"):
                self.add("index", *every[1:], detail="")
            else:
                self.numpy(method.lowering, getattr(np, name, None), args, keywords, result)
        elif owner.cases and all(type(case) is Handle and case.type in FOREIGN_TYPES.values() for case in owner.cases):
            self.numpy(None, None, args[1:], keywords, result)
        elif _is_text(owner):
            return self.add("text", *every, detail=True)
        elif not owner.may_be(List, ListLiteral, Tuple) or keywords.keys() - {"reverse"}:
            self.unknown(every)
        elif name in ("append", "extend", "insert"):
            self.add("index", *args[1:-1], detail="")
            self.keep(self.item(args[-1]) if name == "extend" else args[-1])
        elif name in ("pop", "copy", "clear", "reverse"):
            self.add("index", *args[1:], detail="")
            return self.item(owner, None, result) if name == "pop" else owner if name == "copy" else None
        else:
            self.add("compare" if name in ("sort", "index", "count", "remove") else "tell", *every)
        return None

    def operate(self, function: Any, args: Sequence[Node], result: Node) -> Node:
        plain = OPERATORS.get(function, function)
        module = "numpy" if isinstance(function, np.ufunc) else "operator"
        name = _UFUNCS.get(plain.__name__, plain.__name__)
        detail = module, plain.__name__, name, plain is not function, is_wide(result)
        # An array without axes counts as a scalar, but an update in place keeps its dtype as any array's does.
        targets = [case for case in args[0].cases if type(case) is Array and not case.ndim and plain is not function]
        for target in targets:
            self.add("operate", self.add("given", detail=((str(target.dtype), 1),)), *args[1:], detail=detail)
        return self.add("operate", *args, detail=detail)

    def operator(self, function: Any, args: list[Node], result: Node) -> Node | None:
        plain = OPERATORS.get(function, function)
        sequences = [arg for arg in args if arg.may_be(Tuple, ListLiteral, List)]
        if any(map(_is_text, args)) and plain not in COMPARISONS:
            return self.add("text", *args, detail=plain is operator.mod)
        if plain in COMPARISONS and any(arg.cases == [NOTHING] * len(arg.cases) for arg in args):
            return None
        if not sequences:
            return self.operate(function, args, result)
        if any(arg.may_be(Array) for arg in args):
            self.add("numpy", *args, detail="")
        elif any(arg.may_be(Scalar) for arg in (*sequences, *args * (plain is not operator.mul))):
            self.add("tell", *args)
        elif plain in COMPARISONS:
            self.add("compare", *args)
            return None if plain in (operator.eq, operator.ne) else self.add("ordered", *args, result)
        else:
            self.add("index", *(arg for arg in args if arg not in sequences), detail="view")
            items = [*map(self.item, sequences)]
            self.keep(*items * (plain is not function))
            return self.add("many", *items)
        return None

    def subscript(self, function: object, args: list[Node], result: Node) -> Node | None:
        owner, index, *value = args
        if any(type(case) is Static and callable(getattr(case.value, "__getitem__", None)) for case in owner.cases):
            self.add("numpy", index, detail="")  # It is `np.mgrid` or the like.
            return None
        self.add("index", index, detail="view" if function is operator.getitem and result.may_be(Array) else "")
        if owner.may_be(Scalar):
            self.add("tell", owner)
        if value and owner.may_be(List, ListLiteral):
            self.keep(*(self.item(each) if index.may_be(Slice) else each for each in value))
        if (value and owner.may_be(Array, Carried)) or (value and not owner.may_be(List, ListLiteral)):
            self.add("store", *value, detail=_dtypes(owner))
        if function is not operator.getitem or all(type(case) is Array for case in owner.cases):
            return None
        if index.may_be(Slice):
            return self.add("join", self.add("many", self.item(owner)), *[result] * owner.may_be(Array, Carried))
        return self.item(owner, _literal(index), result)

    def function(self, function: Any, args: list[Node], keywords: dict[str, Node], result: Node) -> Node | None:
        if not (every := [*args, *keywords.values()]):
            return None
        module = getattr(function, "__module__", None) or ""
        function = (
            operator.abs if function is abs else operator.pow if function is pow and len(every) == 2 else function
        )
        if result.may_be(ExceptionObject) or function in (str, repr):
            return self.add("text", *every, detail=function is repr)
        if function in OPERATORS or function in (operator.abs, operator.pos):
            return self.operator(function, every, result)
        if function in (operator.getitem, operator.setitem, operator.delitem):
            return self.subscript(function, args, result)
        elementwise = isinstance(function, np.ufunc) and function.signature is None and function.nout == 1
        if elementwise and len(every) == len(args) == function.nin and not any(a.may_be(Compound, List) for a in args):
            return self.operate(function, args, result)
        if isinstance(function, Shipped):
            self.add("numpy", *every, detail="")
        elif isinstance(function, type) and issubclass(function, np.generic):
            self.add("store", *every, detail=_dtypes(result))
        elif isinstance(getattr(function, "__self__", function), np.ufunc) or module.partition(".")[0] == "numpy":
            self.numpy(self.lowerings.get(function), function, args, keywords, result)
            return self.shaped(function, args, keywords, result)
        elif module in ("math", "cmath") and function.__name__ != "prod":
            integers = function.__name__ in ("comb", "perm", "factorial", "gcd", "lcm", "isqrt")
            self.add("tell", *every[1:] * (function.__name__ == "ldexp"))  # It takes only Python's own ints.
            probed = (module, function.__name__) if len(every) == 1 else None
            self.add("index" if integers else "value", *every, detail="" if integers else probed)
            if function in (math.floor, math.ceil, math.trunc) and len(args) == 1:
                return self.add("whole", args[0], result)
        else:
            return self.builtin(function, args, keywords, result)
        return None

    def shaped(self, function: Any, args: list[Node], keywords: dict[str, Node], result: Node) -> Node | None:
        """The size of a new array bounds the counters of the loops over it."""
        if not args or not result.cases or not all(type(case) is Array and case.shape for case in result.cases):
            return None
        arrays = [type(case) is Array for case in args[0].cases]
        like = function in _LIKE and all(arrays) and len(args) < 4 and "shape" not in keywords
        return self.add("shaped", args[0], result) if like or (function in _FILLED and not any(arrays)) else None

    def builtin(self, function: Any, args: list[Node], keywords: dict[str, Node], result: Node) -> Node | None:
        every = [*args, *keywords.values()]
        if function is zip:
            return self.add("many", self.add("tuple", *map(self.item, args)))
        if function is enumerate and args:
            count = self.add("length", args[0])
            self.add("index", *every[1:], detail="")
            for start in every[1:]:
                count = self.operate(operator.add, [count, self.add("whole", start, start)], result)
            return self.add("many", self.add("tuple", count, self.item(args[0])))
        if keywords.keys() - {"reverse", "start"}:
            return self.unknown(every)
        if function is slice:
            return self.add("many", *args)
        if function in (range, prange, operator.index):
            self.add("index", *args, detail="")
            if function is operator.index:
                return self.add("whole", args[0], result)
            return self.add("many", self.add("counter", *args))
        if function in (bool, operator.truth, operator.not_, float, complex, int, round, any, all) and len(args) == 1:
            self.add("value", *args, detail=("builtins", "round") if function is round else None)
            return self.add("whole", args[0], result) if function is int or function is round else None
        if function is complex:
            self.add("value", *args)
        elif function is round:
            self.add("tell", args[0])  # NumPy rounds to digits in another way.
            self.add("index", *args[1:], detail="")
        elif function is len:
            return self.add("length", *args) if args[0].may_be(Array) else None
        elif function in (list, tuple, reversed, sorted) and args:
            self.add("compare", *[args[0]] * (function is sorted))
            return self.add("many", self.item(args[0]))
        elif function in (min, max):
            self.add("compare", *args)
            return self.add("join", *args) if len(args) > 1 else self.item(args[0])
        elif function is sum:
            total = self.add("join", *every[1:] or [self.zero])
            total.operands.append(self.operate(operator.add, [total, self.item(args[0])], result))
            return total
        elif function is divmod:
            return self.add("tuple", *(self.operate(each, args, result) for each in (operator.floordiv, operator.mod)))
        elif function is operator.contains:
            self.add("compare", *args)
        elif function is setattr:
            self.add("store", args[2], detail=("object",))
        elif function is isinstance and (classes := _classes(args[1])) is not None:
            self.add("instance", args[0], detail=classes)
        elif function not in (operator.is_, operator.is_not) or not any({*arg.cases} == {NOTHING} for arg in args):
            self.unknown(every)
        return None

    def numpy(self, lowering: Any, function: Any, args: list[Node], keywords: dict[str, Node], result: Node) -> None:
        if isinstance(function, np.ufunc):
            names = [""] * function.nin + ["out"] * function.nout
        else:
            names = [*_parameter_names(lowering)] if lowering else []
        named = [*zip([*names, *[""] * len(args)], args, strict=False), *keywords.items()]
        typed = function is np.full_like or any(name == "dtype" and NOTHING not in node.cases for name, node in named)
        operands = []
        for name, node in named:
            if name in _INDICES or name in _COUNTS:
                self.add("index", node, detail="count" * (name in _COUNTS))
            elif name in _STORED or (name in _CONTENTS and typed):
                self.add("store", node, detail=_dtypes(result))
            elif function is np.fill_diagonal and name == "val":
                self.add("store", node, detail=_dtypes(dict(named)["a"]))
            elif (function, name) in _SOUGHT:
                self.add("sought", node)
            elif name in ("where", "condition"):
                self.add("value", node)
            elif self.procedures_of(node) or function in (np.result_type, np.can_cast, np.real, np.imag):
                self.unknown([node])
            elif name not in ("out", "dtype"):
                operands.append(node)
                if function is np.clip and name == "a":
                    self.add("numpy", node, detail="")  # It is made an array first, so a Python scalar is not weak.
        promotes = isinstance(function, np.ufunc) or function in (np.where, np.clip)
        self.add("arange" if function is np.arange else "numpy", *operands, detail="promotes" * promotes)


def _classes(node: Node) -> tuple[str, ...] | None:
    """The names of the scalar types that are instances of some classes."""

    def constant(term: Term) -> Any:
        return tuple(map(constant, term.items)) if isinstance(term, Tuple) else getattr(term, "value", None)

    with suppress(TypeError):
        if len(found := {*map(constant, node.cases)}) == 1:
            classes = found.pop()
            return tuple(name for name in (*SCALARS, "float16", "longdouble") if issubclass(class_named(name), classes))
    return None
