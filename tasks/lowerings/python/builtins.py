"""The numeric builtins."""

from __future__ import annotations

import operator
from abc import ABCMeta
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply, refuse_operands
from kernelyard.tasks.analyze.cases import takes_unions
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.in_python import compiled, unsupported
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Compound,
    ConstantObject,
    Instance,
    List,
    Method,
    PythonObject,
    Range,
    Scalar,
    Static,
    Term,
    Tuple,
    Union,
    assemble,
    class_of,
    described_by,
    flatten,
    is_big,
    is_sequence,
    kind_of,
    python_bool,
    python_float,
    python_int,
    scalar,
    string_type_of,
    type_of,
)
from kernelyard.tasks.analyze.terms.casting import astype, operand, rounded, to_integer
from kernelyard.tasks.analyze.terms.objects import stand_in
from kernelyard.tasks.analyze.terms.unions import by_case, holds_only, members_of
from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.dialects.arith import cast, maximum, minimum
from kernelyard.tasks.dialects.flow import check
from kernelyard.tasks.dialects.libm import intrinsic, is_finite, real
from kernelyard.tasks.ir.core import ZERO, Value
from kernelyard.tasks.lowerings.python import exceptions, in_python, objects, wide_ints
from kernelyard.tasks.lowerings.python.calling_python import call_python
from kernelyard.tasks.lowerings.python.iterating import pick
from kernelyard.tasks.lowerings.python.operators import test
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.lowerings.python.strings.conversions import parsed
from kernelyard.tasks.model import summation
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import UserClass
from kernelyard.tasks.model.object_types import PYTHON_OBJECT
from kernelyard.tasks.model.record_types import NamedTupleClass
from kernelyard.tasks.model.types import BOOL, COMPLEX, FLOAT, INT, INT64, LIMITS, MACHINE, UINT, UINT64

_ZERO = python_int(ZERO)


@lowers(unsupported)
def _unsupported(what: Term) -> Term:
    raise CompileError(f"`{analysis().label}` is not supported {arguments.known(what, 'the reason')}")


def _parsed(convert: Callable[[Any], object], term: Static) -> Term:
    try:
        return lift(convert(term.value))
    except (TypeError, ValueError, OverflowError) as error:
        raise CompileError(f"`{convert.__name__}` cannot convert this: {error}") from None


@lowers(int)
def _int(x: Term = _ZERO, /, base: Term | None = None) -> Term:
    if isinstance(x, Instance | ConstantObject):
        return objects.special("__int__", x)
    if isinstance(x, PythonObject):
        return call_python(int, (x, *filter(None, [base])), result=INT)
    if string_type_of(x) or base:
        return parsed(int, x, *filter(None, [base]))
    if isinstance(x, Static):
        return _parsed(int, x)
    found = arguments.number(x)
    if found.type is UINT64:
        bits = cast(found.value, INT64)
        return wide_ints.long_int(bits, bits < 0, usually_signed=True)
    return found if wide_ints.is_long(found) else to_integer(found)


@lowers(operator.index)
def _index(x: Term, /) -> Term:
    arguments.index(x)
    return _int(x)


def as_float(x: Term) -> Scalar:
    if holds_only(x, "biuf"):
        return python_float(by_case(x, lambda case: astype(case, FLOAT).parts)[0])
    if isinstance(x, Static) and is_big(x):
        return operand(x, FLOAT)
    found = arguments.number(x)
    if found.type.kind == "c":
        raise arguments.wrong(x, "a real number", "take its `.real` or its `abs`")
    return astype(found, FLOAT)


@lowers(float)
@takes_unions
def _float(x: Term = _ZERO, /) -> Term:
    if isinstance(x, Instance | ConstantObject):
        return objects.special("__float__", x)
    if isinstance(x, PythonObject):
        return call_python(float, (x,), result=FLOAT)
    if string_type_of(x) and not isinstance(x, Union):
        return parsed(float, x)
    return _parsed(float, x) if isinstance(x, Static) else as_float(x)


@lowers(complex)
def _complex(real: Term = _ZERO, imag: Term = NOTHING) -> Term:
    if imag is NOTHING and string_type_of(real):
        return parsed(complex, real)
    if imag is NOTHING:
        return _parsed(complex, real) if isinstance(real, Static) else astype(arguments.number(real), COMPLEX)
    return Scalar(COMPLEX, (as_float(real).value, as_float(imag).value))


@lowers(round)
def _round(number: Term, ndigits: Term = NOTHING) -> Term:
    x = number
    if not isinstance(x, Scalar) or x.type.kind == "c":
        refuse_operands(x, hint="use `np.round`")
    if ndigits is NOTHING:
        return rounded(x, "rint") if x.type.kind == "f" else _int(x)
    if not x.type.weak:
        return apply(np.round, x, ndigits)
    digits = arguments.index(ndigits)
    if x.type is not FLOAT:
        return compiled(in_python.round_int)(to_integer(x), python_int(digits))
    result = real("ky_round_digits", x.value, digits)
    check(is_finite(result) | ~is_finite(x.value), OverflowError, "rounded value too large to represent")
    return python_float(result)


@lowers(divmod)
def _divmod(x: Term, y: Term, /) -> Term:
    return Tuple([apply(operator.floordiv, x, y), apply(operator.mod, x, y)])


@lowers(pow)
def _pow(base: Term, exp: Term, mod: Term = NOTHING) -> Term:
    if mod is NOTHING:
        return apply(operator.pow, base, exp)
    if not all(isinstance(term, Scalar) and term.type in (INT, UINT) for term in (base, exp, mod)):
        refuse_operands(base, exp, mod)
    return compiled(in_python.modular_power)(base, exp, mod)


def _with_bounds(chosen: Term, extreme: Callable[[Value, Value], Value], *rivals: Term) -> Term:
    """The choice between two integers of one width as a `min` or `max`, of which later passes know more."""
    kind = type_of(chosen)
    one_width = all(member in LIMITS and member.leaves == kind.leaves[-1:] for member in members_of(kind))
    if not one_width or any(map(is_big, rivals)):
        return chosen
    # Every case then keeps its value in the last leaf.
    x, y = (flatten(rival, type_of(rival))[-1] for rival in rivals)
    return assemble(kind, iter([*flatten(chosen, kind)[:-1], extreme(x, y)])) if x.type is y.type else chosen


def _extreme(better: Callable[..., Any], *args: Term, key: Term = NOTHING, default: Term | None = None) -> Term:
    """The first of the best, so that a NaN wins only if it comes first."""
    if not args:
        raise CompileError(f"`{analysis().label}` needs an argument")
    if len(args) > 1 and default is not None:
        raise CompileError(f"`{analysis().label}` takes a default only with one iterable")
    if len(args) == 1:
        if not (isinstance(args[0], Compound) and is_sequence(args[0]) and args[0].items):
            return compiled(in_python.extreme)(args[0], Static(better), key, Tuple([default] if default else []))
        args = tuple(args[0].items)

    def choose(wins: Value, best: Term, other: Term) -> Term:
        return pick((best, other), cast(wins, INT64))

    def step(best: Term, other: Term) -> Term:
        chosen = choose(test(apply(better, other, best)), best, other)
        return _with_bounds(chosen, minimum if better is operator.lt else maximum, best, other)

    if key is NOTHING:
        return reduce(step, args)
    best, best_rank = args[0], analysis().call(key, args[:1], {})
    for other in args[1:]:
        wins = test(apply(better, rank := analysis().call(key, (other,), {}), best_rank))
        best, best_rank = choose(wins, best, other), choose(wins, best_rank, rank)
    return best


lowers(min)(takes_unions(partial(_extreme, operator.lt)))
lowers(max)(takes_unions(partial(_extreme, operator.gt)))


@lowers(sum)
@takes_unions
def _sum(iterable: Term, /, start: Term = _ZERO) -> Term:
    if not (isinstance(iterable, Compound) and is_sequence(iterable)):
        return compiled(in_python.total)(iterable, start)
    state = start, lift(0j)
    for item in iterable.items:
        state = _sum_step("next_total", *state, item), _sum_step("next_error", *state, item)
    return _sum_step("final_total", *state)


def _sum_step(step: str, total: Term, error: Term, *item: Term) -> Term:
    """Only Python's floats and complex numbers have their errors kept, and in group `fast` not even they."""
    kinds = members_of(type_of(total))
    if summation.COMPENSATES and not analysis().reassociate and (FLOAT in kinds or COMPLEX in kinds):
        return analysis().lower(compiled(getattr(summation, step)), (total, error, *item), {})
    return error if step == "next_error" else apply(operator.add, total, *item) if item else total


lowers(untyped.SUM)(lambda s, *state: _sum_step(s.detail, *state))
lowers(any)(compiled(in_python.any_of))
lowers(all)(compiled(in_python.all_of))
lowers((List, "__contains__"))(takes_unions(compiled(in_python.contains)))
lowers((Range, "__contains__"))(compiled(in_python.range_contains))


@lowers(type)
def _type(x: Term, /) -> Term:
    if exceptions.is_caught(x) or isinstance(x, PythonObject):
        return call_python(type, (x,), result=PYTHON_OBJECT)
    if isinstance(x, Tuple) and x.cls is not None:
        raise CompileError("`type` is not supported for a namedtuple")
    return Static(stand_in(cls) if (cls := class_of(x)) else kind_of(x).python_class(x))


@lowers(isinstance)
def _isinstance(x: Term, classes: Term, /) -> Term:
    if exceptions.is_caught(x):
        return exceptions.is_instance(x, classes)
    return python_bool(any(_is_instance(x, each) for each in _alternatives(classes)))


def _alternatives(classes: Term) -> list[Any]:
    if isinstance(classes, Tuple):
        return [each for item in classes.items for each in _alternatives(item)]
    return [arguments.known(classes.items[0] if isinstance(classes, Method) else classes, "the class")]


def _is_instance(x: Term, cls: Any) -> bool:
    if own := described_by(cls):
        return objects.is_instance(x, own)
    if isinstance(cls, NamedTupleClass):
        return isinstance(x, Tuple) and x.cls is not None and (x.cls.module, x.cls.name) == (cls.module, cls.name)
    if isinstance(x, Instance | ConstantObject) and isinstance(cls, ABCMeta):
        raise CompileError(f"`isinstance` cannot ask whether {type_of(x)} is a `{cls.__name__}`")
    try:
        return issubclass(kind_of(x).python_class(x), cls)
    except TypeError:
        raise arguments.wrong(Static(cls), "a class") from None


@lowers(issubclass)
def _issubclass(cls: Term, classes: Term, /) -> Term:
    def derives(own: Any, other: Any) -> bool:
        mine, theirs = described_by(own), described_by(other)
        if theirs or isinstance(own, UserClass):
            return other is object or bool(mine and theirs and theirs.ancestors[0] in mine.ancestors)
        return issubclass(own, other)

    with arguments.at_compile_time():
        return python_bool(any(derives(arguments.known(cls, "the class"), each) for each in _alternatives(classes)))


# What numbers have as attributes


def part_of(x: Scalar, part: int) -> Scalar:
    if x.type.kind == "c":
        return Scalar(FLOAT if x.type.weak else MACHINE[x.type], (x.parts[part],))
    x = astype(x, INT) if x.type is BOOL else x
    return scalar(x.type, 0) if part else x


lowers((Scalar, ".real"))(partial(part_of, part=0))
lowers((Scalar, ".imag"))(partial(part_of, part=1))


@lowers((Scalar, "conjugate"), (Scalar, "conj"))
def _conjugate(x: Scalar) -> Term:
    return Scalar(x.type, (x.value, -x.parts[1])) if x.type.kind == "c" else part_of(x, 0)


@lowers((Scalar, "is_integer"))
def _is_integer(x: Scalar) -> Term:
    value = as_float(x).value
    return python_bool(is_finite(value) & (intrinsic("floor", value) >= value))


@lowers((Scalar, "bit_count"))
def _bit_count(x: Scalar) -> Term:
    return to_integer(arguments.number(apply(np.bitwise_count, x)))


lowers((Scalar, "bit_length"))(compiled(in_python.bit_length))
