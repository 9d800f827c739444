"""Operators: choosing among Python's numbers, NumPy's ufuncs, sequences and strings by the operands."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.analysis import analysis, apply, refuse_operands
from kernelyard.tasks.analyze.cases import takes_strings, takes_unions
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.deferral import OPERATORS
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Array,
    Compound,
    Deque,
    DictView,
    HashTable,
    Instance,
    List,
    ListLiteral,
    PythonObject,
    Records,
    Scalar,
    Slice,
    Static,
    String,
    Term,
    Text,
    Tuple,
    Union,
    VariableTuple,
    class_of,
    described_by,
    is_big,
    is_sequence,
    kind_of,
    python_bool,
    python_float,
    string_type_of,
)
from kernelyard.tasks.analyze.terms.casting import operand
from kernelyard.tasks.dialects.arith import select
from kernelyard.tasks.dialects.flow import check
from kernelyard.tasks.dialects.libm import is_nan
from kernelyard.tasks.ir.core import FALSE, TRUE, Value
from kernelyard.tasks.lowerings.python import in_python, numbers, wide_ints
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee, UserClass
from kernelyard.tasks.model.limit_errors import BeyondTypes
from kernelyard.tasks.model.types import COMPLEX, FLOAT, FLOAT64

_ARITHMETIC: dict[Callable[..., Any], Hashable] = {
    operator.add: np.add,
    operator.sub: np.subtract,
    operator.mul: np.multiply,
    operator.truediv: np.true_divide,
    operator.floordiv: np.floor_divide,
    operator.mod: np.remainder,
    operator.pow: (Array, "__pow__"),  # Not quite `np.power`.
    operator.matmul: np.matmul,
    operator.lshift: np.left_shift,
    operator.rshift: np.right_shift,
    operator.and_: np.bitwise_and,
    operator.or_: np.bitwise_or,
    operator.xor: np.bitwise_xor,
}
_COMPARISONS: dict[Callable[..., Any], np.ufunc] = {
    operator.lt: np.less,
    operator.le: np.less_equal,
    operator.gt: np.greater,
    operator.ge: np.greater_equal,
    operator.eq: np.equal,
    operator.ne: np.not_equal,
}
_UNARY: dict[Callable[..., Any], np.ufunc] = {
    operator.neg: np.negative,
    operator.pos: np.positive,
    operator.invert: np.invert,
    abs: np.absolute,
}
#: On ints beyond 64 bits, these could take for ever, or have no meaning.
_NOT_FOLDED = operator.pow, operator.lshift, operator.matmul
_DIVISIONS = operator.truediv, operator.floordiv, operator.mod, divmod
#: These take a choice among strings whole: see `takes_strings`.
_MAKE_STRINGS = "__add__", "__mul__", "__getitem__"
_REPEATABLE = Tuple, VariableTuple, ListLiteral, List, Deque


def test(term: Term) -> Value:
    """The truth of any term."""
    result = apply(operator.truth, term)
    assert isinstance(result, Scalar)
    return result.value


def _is_numpy(term: Term) -> bool:
    return isinstance(term, Array) or (isinstance(term, Scalar) and not term.type.weak)


def _is_python(term: Term) -> bool:
    return is_big(term) or (isinstance(term, Scalar) and term.type.weak)


def _literal(term: Term) -> Any:
    return term.value if isinstance(term, Static) else term.literal if isinstance(term, Scalar) else None


def _as_python_sees(x: Term, y: Term) -> Term:
    """`np.float64` is a `float`, so a Python complex on its left handles it without asking NumPy."""
    if isinstance(x, Scalar) and x.type is COMPLEX and isinstance(y, Scalar) and y.type is FLOAT64:
        return python_float(y.value)
    return y


def method(owner: Term, name: str, *args: Term) -> Term:
    if isinstance(owner, Static) and (class_of(owner) or described_by(owner.value)):
        return analysis().lower(analysis().lowerings[Instance, "of an enum"], (owner, Static(name), *args), {})
    as_one = isinstance(owner, Union) and name in _MAKE_STRINGS and string_type_of(owner)
    if isinstance(owner, Union) and not as_one:
        return analysis().split(owner, (owner, *args), lambda terms: method(terms[0], name, *terms[1:]))
    lowering = analysis().lowerings.get((String if string_type_of(owner) else type(owner), name))
    if lowering is None:
        refuse_operands(owner, *args[:1])
    return analysis().lower(lowering, (owner, *args), {})


def _own_operator(function: Callable[..., Any], *operands: Term, in_place: bool = False) -> Term:
    result: Term = analysis().lowerings[Instance, "own operator"](function, *operands, in_place=in_place)
    return result


def _binary(function: Callable[..., Any], x: Term, y: Term) -> Term:
    if class_of(x) or (class_of(y) and not (function is operator.mod and string_type_of(x))):
        return _own_operator(function, x, y)
    y = _as_python_sees(x, y)
    if _is_python(x) and _is_python(y):
        return _python_binary(function, x, y)
    name = f"__{function.__name__.rstrip('_')}__"
    if isinstance(x, Static | Text | String | Union | HashTable | DictView) and not is_big(x):
        return method(x, name, y)
    if function is operator.mul and isinstance(x, Scalar) and string_type_of(y):
        return method(y, name, x)
    if function is operator.mul and not isinstance(x, Array) and not isinstance(y, Array):
        if isinstance(y, _REPEATABLE):
            return method(y, name, x)
        if isinstance(x, _REPEATABLE):
            return method(x, name, y)
    if _is_numpy(x) or _is_numpy(y):
        return apply(_ARITHMETIC[function], x, y)
    return method(x, name, y)


def _on_long_ints(function: Callable[..., Any], *args: Term) -> Term | None:
    if function not in OPERATORS or not any(map(wide_ints.is_long, args)):
        return None
    return wide_ints.operate(function, args, may_defer=False)


def is_folded(function: Callable[..., Any], args: Sequence[Term]) -> bool:
    """Whether the operator is applied at compile time to literals, of which one is beyond 64 bits."""
    is_constant = any(map(is_big, args)) and all(map(wide_ints.is_literal, args))
    return is_constant and _folds(function, _literal(args[-1]))


def _folds(function: Callable[..., Any], right: object) -> bool:
    return function not in _NOT_FOLDED and (right != 0 or function not in _DIVISIONS)


def _python_binary(function: Callable[..., Any], x: Term, y: Term) -> Term:
    if isinstance(x, Static) or isinstance(y, Static):
        a, b = _literal(x), _literal(y)
        if isinstance(a, int) and isinstance(b, int) and _folds(function, b):
            return lift(function(a, b))
    if (result := _on_long_ints(function, x, y)) is not None:
        return result
    x, y = (operand(term, FLOAT) if isinstance(term, Static) else term for term in (x, y))
    assert isinstance(x, Scalar) and isinstance(y, Scalar)
    return numbers.binary(function, x, y) or refuse_operands(x, y)


def _in_place(function: Callable[..., Any], x: Term, y: Term) -> Term:
    if class_of(x):
        return _own_operator(function, x, y, in_place=True)
    if isinstance(x, Array):
        return apply(_ARITHMETIC[function], x, y, out=x)
    if isinstance(x, ListLiteral | List):
        if function is operator.mul and not isinstance(y, Array):
            method(x, "__imul__", y)
        elif function is operator.add and not _is_numpy(y):
            method(x, "extend", y)
        else:
            refuse_operands(x, y)
        return x
    name = f"__i{function.__name__.rstrip('_')}__"
    return method(x, name, y) if (type(x), name) in analysis().lowerings else _binary(function, x, y)


def _compare(function: Callable[..., Any], x: Term, y: Term) -> Term:
    if class_of(x) or class_of(y):
        return _own_operator(function, x, y)
    if isinstance(x, PythonObject) or isinstance(y, PythonObject):
        return _compared_by_python(function, x, y)
    y = _as_python_sees(x, y)
    if _is_python(x) and _is_python(y):
        if not is_big(x) and not is_big(y) and (long := _on_long_ints(function, x, y)) is not None:
            return long
        if isinstance(x, Scalar) and isinstance(y, Scalar):
            result = numbers.compare(function, x, y)
            return refuse_operands(x, y) if result is None else python_bool(result)
        if any(isinstance(term, Scalar) and term.type in (FLOAT, COMPLEX) for term in (x, y)):
            return _compare_with_big(function, x, y)
        return python_bool(
            function(_literal(x) or 0, _literal(y) or 0)
        )  # Any smaller int compares with it as zero does.
    equality = function is operator.eq or function is operator.ne
    if isinstance(x, String | Text) or isinstance(y, String | Text):
        same: Term = analysis().lowerings[String, "compare"](operator.eq if function is operator.ne else function, x, y)
        return _not(same) if function is operator.ne else same
    if isinstance(x, HashTable | DictView | Deque) or {type(x), type(y)} in ({List}, {List, ListLiteral}):
        return _not(method(x, "__eq__", y)) if function is operator.ne else method(x, f"__{function.__name__}__", y)
    if {type(x), type(y)} in ({VariableTuple}, {VariableTuple, Tuple}):
        answer = compiled(in_python.compare)(Static(operator.eq if equality else function), x, y)
        return _not(answer) if function is operator.ne else answer
    if equality and len(classes := {_plain_class(x), _plain_class(y)}) == 2 and None not in classes:
        return python_bool(function is operator.ne)
    if equality and isinstance(y, HashTable | DictView | Deque) and not isinstance(x, Array):
        return _compare(function, y, x)
    if isinstance(x, Static) and isinstance(y, Static) and (equality or type(x.value) is type(y.value) in (str, bytes)):
        return python_bool(bool(function(x.value, y.value)))
    if equality and (x is NOTHING or y is NOTHING) and isinstance(array := y if x is NOTHING else x, Array):
        return apply(np.full_like, array, python_bool(function is operator.ne), Static(bool))
    if equality and any(isinstance(t, Static) and not is_big(t) for t in (x, y)):
        if not any(isinstance(t, Array | Records) for t in (x, y)):
            return python_bool(function is operator.ne)
    elif _is_numpy(x) or _is_numpy(y):
        return apply(_COMPARISONS[function], x, y)
    elif isinstance(x, Compound) and isinstance(y, Compound) and is_sequence(x) and type(x) is type(y):
        return _compare_items(function, list(x.items), list(y.items))
    refuse_operands(x, y)


def _compared_by_python(function: Callable[..., Any], x: Term, y: Term) -> Scalar:
    answer: Scalar = analysis().lowerings[PythonObject, "compare"](function, x, y)
    return answer


def _plain_class(term: Term) -> type | None:
    """A value of one of these classes equals none of another. All of Python's numbers count as `complex`."""
    if isinstance(term, Tuple | VariableTuple | List | ListLiteral):
        return kind_of(term).python_class(term)
    return complex if _is_python(term) else None


def _compare_with_big(function: Callable[..., Any], x: Term, y: Term) -> Term:
    """An int beyond 64 bits compares as its nearest float does, with every number but that float itself."""
    big = x if is_big(x) else y
    number = _literal(big)
    nearest = float(number) if abs(number) <= sys.float_info.max else math.inf if number > 0 else -math.inf
    rounded = [lift(nearest) if term is big else term for term in (x, y)]
    result = test(_compare(function, *rounded))
    at_nearest = python_bool(function(*(number if term is big else nearest for term in (x, y))))
    return python_bool(select(test(_compare(operator.eq, *rounded)), at_nearest.value, result))


def _compare_items(function: Callable[..., Any], xs: list[Term], ys: list[Term], doubtful: Value = FALSE) -> Term:
    """As `in_python.compare`. `doubtful` says whether two NaNs have been passed over."""
    if function is operator.ne:
        return _not(_compare_items(operator.eq, xs, ys))

    def certain(answer: Term) -> Term:
        def false() -> Term:
            check(~test(answer), BeyondTypes, in_python.TWO_NANS)
            return python_bool(FALSE)

        return analysis().branch(doubtful, false, lambda: answer)

    if not xs or not ys or (function is operator.eq and len(xs) != len(ys)):
        return certain(python_bool(function(len(xs), len(ys))))
    nans = test(apply(in_python.are_nans, xs[0], ys[0]))
    return analysis().branch(
        test(apply(in_python.are_alike, xs[0], ys[0])) | nans,
        lambda: _compare_items(function, xs[1:], ys[1:], doubtful | nans),
        lambda: python_bool(FALSE) if function is operator.eq else certain(apply(function, xs[0], ys[0])),
    )


@lowers(in_python.are_alike)
def _are_alike(x: Term, y: Term) -> Term:
    def are_equal() -> Term:
        return python_bool(test(apply(operator.eq, x, y)))

    if isinstance(x, Instance) and isinstance(y, Instance):
        return analysis().branch(_is(x, y).value, lambda: python_bool(TRUE), are_equal)
    return are_equal()


@lowers(in_python.are_nans)
def _are_nans(x: Term, y: Term) -> Scalar:
    if not (isinstance(x, Scalar) and isinstance(y, Scalar) and x.type is y.type and x.type.kind in "fc"):
        return python_bool(FALSE)
    first, second = (reduce(operator.or_, map(is_nan, each.parts)) for each in (x, y))
    return python_bool(first & second)


@lowers(in_python.is_match)
def _is_match(item: Term, wanted: Term) -> Term:
    check(~_are_nans(item, wanted).value, BeyondTypes, in_python.TWO_NANS)
    return _are_alike(item, wanted)


def _unary(function: Callable[..., Any], x: Term) -> Term:
    if class_of(x):
        return _own_operator(function, x)
    if isinstance(x, Static) and is_big(x):
        return lift(function(x.value))
    if _is_numpy(x):
        return apply(_UNARY[function], x)
    if (long := _on_long_ints(function, x)) is not None:
        return long
    return (numbers.unary(function, x) if isinstance(x, Scalar) else None) or refuse_operands(x)


for _function in _ARITHMETIC:
    for _subject, _apply in (_function, _binary), (getattr(operator, f"i{_function.__name__.rstrip('_')}"), _in_place):
        _lowering = partial(_apply, _function)
        lowers(_subject)(takes_strings(_lowering) if _function in (operator.add, operator.mul) else _lowering)
for _function in _COMPARISONS:
    lowers(_function)(partial(_compare, _function))
for _function in _UNARY:
    lowers(_function)(partial(_unary, _function))
lowers(operator.abs)(partial(_unary, abs))


@lowers(operator.truth, bool)
def _truth(x: Term = NOTHING, /) -> Term:
    return method(x, "__bool__") if (type(x), "__bool__") in analysis().lowerings else python_bool(kind_of(x).truth(x))


@lowers(operator.not_)
def _not(x: Term) -> Term:
    return python_bool(~test(x))


@lowers(operator.is_)
def _is(x: Term, y: Term) -> Scalar:
    if isinstance(x, Static) and isinstance(y, Static):
        return python_bool(x.value == y.value if isinstance(x.value, UserClass | Callee) else x.value is y.value)
    if PythonObject in (type(x), type(y)):
        if not {type(x), type(y)} <= {PythonObject, Static}:
            refuse_operands(x, y, hint="use `==`")
        return _compared_by_python(operator.is_, x, y)
    if string_type_of(x) and string_type_of(y):
        refuse_operands(x, y, hint="compare strings with `==`")
    if x is not NOTHING and y is not NOTHING and (own := analysis().lowerings.get((type(x), "is"))) is not None:
        identical: Scalar = own(x, y)
        return identical
    if x is NOTHING or y is NOTHING or type(x) is not type(y):
        return python_bool(FALSE)
    if isinstance(x, Scalar) and isinstance(y, Scalar) and "b" in (x.type.kind, y.type.kind):
        return python_bool(~(x.value ^ y.value) if x.type is y.type else FALSE)
    if isinstance(x, Array) and isinstance(y, Array) and x.is_certainly(y):
        return python_bool(TRUE)
    refuse_operands(x, y, hint="`is` is supported for None, dtypes, bools and mutable objects")


@lowers(operator.is_not)
def _is_not(x: Term, y: Term) -> Term:
    return python_bool(~_is(x, y).value)


@lowers(slice)
@takes_unions
def _slice(*bounds: Term) -> Term:
    if not 1 <= len(bounds) <= 3:
        raise CompileError("`slice` takes one to three arguments")
    return Slice([NOTHING, *bounds, NOTHING] if len(bounds) == 1 else [*bounds, NOTHING][:3])


def _special_method(name: str, owner: Term, *args: Term) -> Term:
    return method(owner, name, *args)


for _function in (operator.getitem, operator.setitem, operator.delitem, operator.contains, len):
    lowers(_function)(takes_unions(partial(_special_method, f"__{_function.__name__}__")))
