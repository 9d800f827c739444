"""Calling a ufunc: choosing its loop as NumPy does, broadcasting, and `out`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.terms import NOTHING, Array, Scalar, Static, Term, Tuple, python_bool, scalar
from kernelyard.tasks.analyze.terms.casting import astype, from_dtype, operand, promote, truth
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import FREEZE, equals, select
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.core import TRUE, ZERO
from kernelyard.tasks.lowerings import formulas
from kernelyard.tasks.lowerings.numpy import arrays, orders, ufunc_loops
from kernelyard.tasks.lowerings.numpy.arrays import Indices, Operand, as_operand, element, shape_of, type_of_items
from kernelyard.tasks.lowerings.numpy.registry import lowers
from kernelyard.tasks.model import versions
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import (
    BOOLEAN,
    COMPLEX,
    FLOAT,
    FLOAT64,
    INT,
    INT64,
    LIMITS,
    STRONG,
    UINT,
    ScalarType,
)

EVERYWHERE = python_bool(True)
SAME_KIND = Static("same_kind")

_WEAK = {INT: int, UINT: int, FLOAT: float, COMPLEX: complex}
_LOGICAL = (np.logical_and, np.logical_or, np.logical_xor, np.logical_not)


@cache
def resolve(
    ufunc: np.ufunc, types: tuple[ScalarType, ...], dtype: ScalarType | None = None, casting: Any = "same_kind"
) -> tuple[ScalarType, ...]:
    """The types of the operands and then the results of the loop that NumPy would run."""
    if all(kind.weak for kind in types):
        types = tuple(INT64 if kind is UINT and len(types) > 1 else STRONG[kind] for kind in types)
    if ufunc is np.signbit and types[0].kind in "biu":  # NumPy would go through float16.
        types = (FLOAT64,)
    given: Any = (*(_WEAK.get(kind) or to_dtype(kind) for kind in types), *[None] * ufunc.nout)
    fixed: Any = {"signature": (*[None] * ufunc.nin, *[to_dtype(dtype)] * ufunc.nout)} if dtype else {}
    try:
        loop = ufunc.resolve_dtypes(given, casting=casting, **fixed)
    except TypeError as error:
        spelt = " and ".join(map(str, types))
        raise CompileError(f"NumPy has no `{ufunc.__name__}` for {spelt}", str(error).split(". ")[0]) from None
    return tuple(map(from_dtype, loop))


def loop_for(
    ufunc: np.ufunc, types: tuple[ScalarType, ...], dtype: ScalarType | None = None, casting: Any = "same_kind"
) -> tuple[ScalarType, ...]:
    """The types to compute in. The logical ufuncs look only at the truth of their operands."""
    loop = resolve(ufunc, types, dtype, casting)
    return (BOOLEAN,) * len(loop) if ufunc in _LOGICAL else loop


def is_everywhere(where: Term) -> bool:
    return isinstance(where, Scalar) and where.value is TRUE


def _kind(x: Operand) -> ScalarType:
    return INT if isinstance(x, Static) else type_of_items(x)


def _comparable(operands: Sequence[Operand]) -> Sequence[Operand]:
    """Integers compare by value, even where a Python int does not fit the other operand's type."""
    if not all(_kind(x) in LIMITS for x in operands):
        return operands

    def widened(x: Operand, other: ScalarType) -> Operand:
        if isinstance(x, Static):
            return scalar(FLOAT, np.inf if x.value > 0 else -np.inf)
        if (
            isinstance(x, Scalar)
            and x.type in (INT, UINT)
            and not LIMITS[other][0] <= x.value.low <= x.value.high <= LIMITS[other][1]
        ):
            return astype(x, STRONG[x.type])
        return x

    return widened(operands[0], _kind(operands[1])), widened(operands[1], _kind(operands[0]))


def require_castable(ufunc: np.ufunc, source: ScalarType, target: ScalarType, casting: Any = "same_kind") -> None:
    if not np.can_cast(to_dtype(source), to_dtype(target), casting):
        names = to_dtype(source).name, to_dtype(target).name
        failure = flow.Failure(
            flow.ExceptionClass("numpy._core._exceptions", "_UFuncOutputCastingError"),
            (f"\x1dnumpy:{ufunc.__name__}", casting, *names, "\x1f0"),
        )
        analysis().terminate(flow.FAIL, (ZERO,), failure)


def output(out: Term) -> Array:
    (target,) = arguments.items(out)
    if not isinstance(target, Array):
        raise arguments.wrong(target, "an array for `out`")
    arrays.require_writable(target, "output array is read-only")
    return target


def call(
    ufunc: np.ufunc,
    /,
    *args: Term,
    out: Term = NOTHING,
    where: Term = EVERYWHERE,
    dtype: Term = NOTHING,
    casting: Term = SAME_KIND,
) -> Term:
    outs = [*args[ufunc.nin :]] or ([] if out is NOTHING else [*arguments.items(out)])
    if len(args) < ufunc.nin or len(outs) > ufunc.nout or (len(args) > ufunc.nin and out is not NOTHING):
        raise CompileError(f"`{ufunc.__name__}` takes {ufunc.nin} operands and at most {ufunc.nout} outputs")
    given: Sequence[Operand] = [as_operand(arg) for arg in args[: ufunc.nin]]
    if ufunc in ufunc_loops.COMPARISONS:
        given = _comparable(given)
    rule = arguments.option(casting, "casting", "no", "equiv", "safe", "same_kind", "unsafe")
    loop = loop_for(ufunc, tuple(map(_kind, given)), None if dtype is NOTHING else arguments.dtype(dtype), rule)
    operands = [x if isinstance(x, Array) else operand(x, kind) for x, kind in zip(given, loop, strict=False)]

    def item(x: Scalar | Array, kind: ScalarType, at: Indices) -> Scalar:
        found = astype(element(x, at), kind)
        if mask is None or kind.kind not in "fc" or isinstance(x, Scalar):
            return found
        return harmless_unless(element(mask, at), found, int(ufunc is not np.arctanh))

    def result(position: int, at: Indices) -> Scalar:
        items = [item(x, kind, at) for x, kind in zip(operands, loop, strict=False)]
        one_exponent = ufunc is np.power and loop[1].kind == "f" and not shape_of(operands[1])
        if one_exponent and versions.power_takes_square_roots():
            return Scalar(loop[2], (formulas.power_to_scalar(items[0].value, items[1].value),))
        return ufunc_loops.compute(ufunc, loop[ufunc.nin + position], *items, output=position)

    targets = [None if target is NOTHING else output(target) for target in outs] + [None] * (ufunc.nout - len(outs))
    for target, kind in zip(targets, loop[ufunc.nin :], strict=True):
        if target is not None:
            require_castable(ufunc, kind, target.dtype, rule)
    mask = None if is_everywhere(where) else _mask(where, targets)
    shape = arrays.broadcast(*map(shape_of, operands if mask is None else [*operands, mask]))
    for target in filter(None, targets):
        arrays.fit_strictly(shape, target.shape, "operands with broadcast shape {} do not fit an output of shape {}")
    if ufunc is np.power and loop[1].kind == "i":
        refuse_negative_powers(operands[1], shape)

    if ufunc.nout == 1:
        return _new_or_assigned(partial(result, 0), loop[-1], shape, operands, targets[0], mask)
    # Both are computed before either is stored, since an output may be an operand.
    made = [
        _new_or_assigned(partial(result, k), kind, shape, [*operands, *filter(None, targets)], None, None)
        for k, kind in enumerate(loop[ufunc.nin :])
    ]
    return Tuple(
        [
            x if target is None else _new_or_assigned(partial(element, x), target.dtype, shape, (), target, mask)
            for x, target in zip(made, targets, strict=True)
        ]
    )


def _mask(where: Term, targets: Sequence[Array | None]) -> Scalar | Array:
    mask = as_operand(where)
    if isinstance(mask, Static) or type_of_items(mask).kind != "b":
        raise arguments.wrong(where, "booleans for `where`")
    if None in targets:
        raise CompileError("`where` without `out` leaves elements unset", "pass `out`")
    return mask


def choose_item(condition: Scalar, x: Scalar, y: Scalar) -> Scalar:
    return Scalar(x.type, [select(truth(condition), a, b) for a, b in zip(x.parts, y.parts, strict=True)])


def harmless_unless(chosen: Scalar, item: Scalar, filler: int) -> Scalar:
    """The item or the filler, since an element that is left out must cause no floating-point error."""
    # Without the freeze, LLVM moves the choice after a division.
    return Scalar(item.type, [*map(FREEZE, choose_item(chosen, item, scalar(item.type, filler)).parts)])


def _new_or_assigned(
    compute: Callable[[Indices], Scalar],
    kind: ScalarType,
    shape: arrays.Shape,
    operands: Sequence[Term],
    target: Array | None,
    mask: Scalar | Array | None,
) -> Scalar | Array:
    if target is None:
        return arrays.generate(shape, kind, compute, orders.iterated(len(shape), *operands)) if shape else compute(())

    def item(at: Indices) -> Scalar:
        return astype(compute(at), target.dtype)

    if mask is None:
        arrays.assign(target, item)
    else:
        arrays.assign_where(target, partial(element, mask), item)
    return target


def refuse_negative_powers(exponent: Scalar | Array, shape: arrays.Shape) -> None:
    negative = arguments.number(apply(np.any, apply(np.less, exponent, scalar(INT, 0)))).value
    empty = equals(arrays.size_of(shape), 0)
    flow.check(~negative | empty, ValueError, "Integers to negative integer powers are not allowed.")


def _outer(ufunc: np.ufunc, a: Term, b: Term, /, *, out: Term = NOTHING, dtype: Term = NOTHING) -> Term:
    x, y = arrays.as_array(a), arrays.as_array(b)
    return call(ufunc, x.expanded(range(x.ndim, x.ndim + y.ndim)), y, out=out, dtype=dtype)


UFUNCS = list(dict.fromkeys(ufunc for ufunc, _ in ufunc_loops.KERNELS))
for _ufunc in UFUNCS:
    lowers(_ufunc)(partial(call, _ufunc))
    if _ufunc.nin == 2:
        lowers(_ufunc.outer)(partial(_outer, _ufunc))


@lowers(np.where)
def _where(condition: Term, x: Term | None = None, y: Term | None = None, /) -> Term:
    if x is None and y is None:
        return apply(np.nonzero, condition)
    if x is None or y is None:
        raise CompileError("`np.where` takes one argument or three")
    test, *sides = (as_operand(term) for term in (condition, x, y))
    kind = STRONG[promote(*map(_kind, sides))]
    if versions.where_checks_python_ints() and analysis().in_authors_code:
        first, second = (side if isinstance(side, Array) else operand(side, kind) for side in sides)
    else:
        first, second = (arrays.wrapped(side, kind) if isinstance(side, Static) else side for side in sides)
    truths = test if isinstance(test, Array) else arguments.number(test)
    return arrays.elementwise(
        kind, lambda c, a, b: choose_item(c, astype(a, kind), astype(b, kind)), truths, first, second
    )
