"""A kernel's call of a user's ufunc: loops over the operands' outer axes, around a call of the core function.

The core may raise, print or loop, so these are plain loops, and not whole-array statements that could be fused.
`resolve/ufunc_calls.py` writes the calls that come here.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.terms import NOTHING, Array, Scalar, Static, Term, Tuple, casting, scalar, type_of
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import equals, select, strip_within
from kernelyard.tasks.dialects.heap import overlaps
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.core import FALSE, ONE, ZERO, Region, Value, integer
from kernelyard.tasks.lowerings.numpy import arrays, orders, ufuncs
from kernelyard.tasks.lowerings.numpy.arrays import Indices, Shape, shape_of
from kernelyard.tasks.lowerings.numpy.axes import with_axis
from kernelyard.tasks.lowerings.numpy.registry import lowers
from kernelyard.tasks.lowerings.user_ufuncs import operands
from kernelyard.tasks.lowerings.user_ufuncs.choosing import Chosen, choose, follows_numba, items_of
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import FLOAT64, INT, ScalarType, Type
from kernelyard.tasks.model.ufuncs import Dimensions, Layout, call_ufunc, parse_layout, reduce_ufunc

_Operand = Scalar | Array
#: The core is the author's own scalar code, which is for LLVM to optimise.
_HINTS = flow.Hints(authored=True)


@lowers(call_ufunc)
def _call(core: Term, declared: Tuple, layout: Static, out: Term, *given: Term) -> Term:
    cores = parse_layout(layout.value) if layout.value else Layout(((),) * (len(given) - 1), ((),))
    inputs, outs = [*map(_operand, given[: len(cores.inputs)])], given[len(cores.inputs) :]
    if out is not NOTHING:
        if any(each is not NOTHING for each in outs) or len(arguments.items(out)) != len(outs):
            raise CompileError("`out` must hold all of the ufunc's outputs, and nothing else may")
        outs = tuple(arguments.items(out))
    outputs = [None if each is NOTHING else ufuncs.output(each) for each in outs]
    filled = [None if output is None else output.dtype for output in outputs if layout.value]
    loop = choose(_texts(declared), cores, [*map(arrays.type_of_items, inputs)], filled)
    pairs = zip(inputs, map(items_of, loop.signature), strict=False)
    inputs = [x if isinstance(x, Array) else casting.operand(x, dtype) for x, dtype in pairs]
    if layout.value:
        return _generalised(core, loop, cores, inputs, outputs)
    return _elementwise(core, loop, inputs, outputs[0])


def _texts(declared: Tuple) -> tuple[str, ...]:
    return tuple(arguments.known(item, "a signature") for item in declared.items)


def _operand(term: Term) -> _Operand:
    operand = arrays.as_operand(term)
    return arguments.number(operand) if isinstance(operand, Static) else operand


# Elementwise


def _elementwise(core: Term, loop: Chosen, inputs: Sequence[_Operand], out: Array | None) -> Term:
    dtype = _result_dtype(core, loop)
    shape = _outer_shape([*map(shape_of, inputs)], [out.shape] if out else [])
    if out is None and not shape:
        return _compute(core, loop, dtype, [arrays.element(x, ()) for x in inputs])
    if out and not follows_numba() and not np.can_cast(to_dtype(dtype), to_dtype(out.dtype), "same_kind"):
        raise CompileError(f"this ufunc gives {dtype}, which cannot be cast to an `out` of {out.dtype}")
    target = out or arrays.allocate(shape, dtype, orders.iterated(len(shape), *inputs))
    views = [_stretched(_unshared(x, out, shape) if out else x, 0, shape) for x in inputs]

    def step(at: Indices) -> None:
        item = _compute(core, loop, dtype, [x if isinstance(x, Scalar) else arrays.load(x, at) for x in views])
        arrays.store(target, arrays.offset_of(target, at), casting.astype(item, target.dtype))

    _nest(shape, step)
    return target


def _run_core(core: Term, given: Sequence[Term]) -> Term:
    # Under Numba a branch that a constant rules out still has a say in the types.
    has_constant = any(isinstance(x, Scalar) and x.literal is not None for x in given)
    return analysis().call(core, given, {}, inline=False if has_constant and follows_numba() else None)


def _result_dtype(core: Term, loop: Chosen) -> ScalarType:
    if loop.result:
        return loop.result
    result: Type = FLOAT64  # Any will do if it never returns.
    with analysis().inside(Region()):
        unknown = [Scalar(items_of(kind), [*map(Value, kind.leaves)]) for kind in loop.signature]
        result = type_of(_run_core(core, unknown))
    return operands.dtype_of(result, 0)


def _compute(core: Term, loop: Chosen, dtype: ScalarType, items: Sequence[Scalar]) -> Scalar:
    def as_item(value: Term) -> Term:
        operands.dtype_of(type_of(value), 0)
        return operands.converted(arguments.number(value), dtype, loop.result is not None)

    result = _run_core(core, [*map(casting.astype, items, map(items_of, loop.signature))])
    return arguments.number(analysis().each_type(result, as_item))


@lowers(reduce_ufunc)
def _reduce(core: Term, declared: Tuple, identity: Term, array: Term, axis: Term, initial: Term) -> Term:
    source = arrays.as_array(array)
    dtype = source.dtype
    loop = choose(_texts(declared), Layout(((), ()), ((),)), [dtype, dtype], [])
    if loop.signature != (dtype, dtype) or _result_dtype(core, loop) is not dtype:
        raise CompileError(
            f"`reduce` of {dtype} needs the ufunc to give {dtype}({dtype}, {dtype})", "convert the array"
        )
    if axis is NOTHING:
        if source.ndim > 1 and identity is NOTHING:
            flow.fail(ValueError, "the reduction is not reorderable, so at most one axis may be specified")
        source, axis = arrays.as_array(apply(np.ravel, source)), scalar(INT, 0)
    seed = casting.astype(identity, dtype) if isinstance(identity, Scalar) else None
    seed = seed if initial is NOTHING else casting.constructed(arguments.number(initial), dtype)

    def fold(row: Array) -> Scalar:
        def step(k: Value, *total: Value) -> Sequence[Value]:
            return _compute(core, loop, dtype, [Scalar(dtype, total), arrays.load(row, [k])]).parts

        first = seed or arrays.load(row, [ZERO])
        return Scalar(dtype, flow.repeat(ZERO if seed else ONE, row.shape[0], step, *first.parts, hints=_HINTS))

    def along(number: int) -> Term:
        rows = source.transposed([*(k for k in range(source.ndim) if k != number), number])
        if seed is None:
            flow.check(rows.shape[-1] > 0, ValueError, "zero-size array to reduction operation which has no identity")
        if rows.ndim == 1:
            return fold(rows)
        made = arrays.allocate(rows.shape[:-1], dtype)
        _nest(made.shape, lambda at: arrays.store(made, arrays.offset_of(made, at), fold(_core_at(rows, at))))
        return made

    return with_axis(axis, source.ndim, along)


# With a layout


def _generalised(
    core: Term, loop: Chosen, layout: Layout, inputs: Sequence[_Operand], outputs: Sequence[Array | None]
) -> Term:
    given: list[_Operand | None] = [*inputs, *outputs]
    present = [(x, names) for x, names in zip(given, layout.operands, strict=True) if x is not None]
    lengths = _core_lengths(present)
    outers = [shape_of(x)[: len(shape_of(x)) - len(names)] for x, names in present]
    shape = _outer_shape(outers[: len(inputs)], outers[len(inputs) :])

    used: list[_Operand] = []
    for place, (x, names, kind) in enumerate(zip(given, layout.operands, loop.signature, strict=True)):
        if x is None:
            if missing := [name for name in names if name not in lengths]:
                raise CompileError(f"only an output has the core dimension `{missing[0]}`, so the call must pass that")
            x = arrays.allocate([*shape, *(lengths[name] for name in names)], items_of(kind))
        elif x.dtype is not items_of(kind) if isinstance(x, Array) else not isinstance(kind, ScalarType):
            x = arrays.copy(x, items_of(kind))
        elif place < len(inputs):
            for written in filter(None, outputs):
                x = _unshared(x, written, None)
        used.append(x)
    views = [_stretched(x, len(names), shape) for x, names in zip(used, layout.operands, strict=True)]

    def step(at: Indices) -> None:
        pairs = zip(views, loop.signature, strict=True)
        _run_core(core, [x if isinstance(x, Scalar) else operands.as_argument(_core_at(x, at), k) for x, k in pairs])

    _nest(shape, step)
    results: list[Term] = []
    for output, made in zip(outputs, map(arrays.as_array, used[len(inputs) :]), strict=True):
        if output is not None and made is not output:
            arrays.copy_into(output, made)
        results.append(output or arrays.scalar_if_0d(made))
    return NOTHING if not results else results[0] if len(results) == 1 else Tuple(results)


def _core_lengths(present: Sequence[tuple[_Operand, Dimensions]]) -> dict[str, Value]:
    lengths: dict[str, Value] = {}
    for x, names in present:
        if len(shape_of(x)) < len(names):
            raise CompileError(f"{type_of(x)} has too few axes for the core dimensions ({','.join(names)})")
        for name, length in zip(names[::-1], shape_of(x)[::-1], strict=False):
            known = lengths.setdefault(name, integer(int(name)) if name.isdigit() else length)
            message = f"the core dimension {name} is both {{0}} and {{1}}"
            flow.check(equals(known, length), ValueError, message, known, length)
    return lengths


# What both need


def _outer_shape(inputs: Sequence[Shape], outputs: Sequence[Shape]) -> Shape:
    """An output takes part in broadcasting, but is never stretched."""
    shape = arrays.broadcast(*inputs, *outputs)
    for output in outputs:
        message = "an output with shape {} does not match the broadcast shape {}"
        arrays.check_shapes(arrays.same_shape(output, shape), ValueError, message, output, shape)
    return outputs[0] if outputs else shape


def _stretched(x: _Operand, rank: int, outer: Shape) -> _Operand:
    """A view that has this shape before its last `rank` axes."""
    if isinstance(x, Scalar):
        return x
    own = x.ndim - rank
    strides = [
        stride if strip_within(length) is strip_within(full) else select(equals(length, 1), ZERO, stride)
        for length, stride, full in zip(x.shape[:own], x.strides, outer[len(outer) - own :], strict=False)
    ]
    return x.view([*outer, *x.shape[own:]], [*[ZERO] * (len(outer) - own), *strides, *x.strides[own:]])


def _unshared(x: _Operand, output: Array, shape: Shape | None) -> _Operand:
    """An input that stores to the output cannot change. `shape` is that of an elementwise call, which may be in place.

    Numba's kernels make no such copy.
    """
    if isinstance(x, Scalar) or follows_numba():
        return x
    if shape is None:
        both = [*output.shape, *x.shape]
        written = output.view(both, [*output.strides, *[ZERO] * x.ndim])
        read = x.view(both, [*[ZERO] * output.ndim, *x.strides])
    else:
        written, read = output, arrays.as_array(_stretched(x, 0, shape))
    shared = overlaps(arrays.described(written), [arrays.described(read)]) if written.ndim else FALSE
    if analysis().may_allocate:
        return arrays.as_array(analysis().branch(shared, lambda: arrays.copy(x, order="C"), lambda: x))
    flow.check(~shared, ValueError, "an input of the ufunc overlaps an output, and this group cannot copy it")
    return x


def _core_at(x: Array, at: Indices) -> Array:
    return x.view(x.shape[len(at) :], x.strides[len(at) :], arrays.offset_of(x, at))


def _nest(shape: Shape, step: Callable[[Indices], None], at: Indices = ()) -> None:
    if len(at) == len(shape):
        step(at)
    else:
        flow.repeat(ZERO, shape[len(at)], lambda k: _nest(shape, step, [*at, k]), hints=_HINTS)
