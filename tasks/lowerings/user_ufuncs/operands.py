"""Moving a core function's operands and results between it and the arrays of a loop."""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.cases import takes_anything
from kernelyard.tasks.analyze.terms import NOTHING, Array, Scalar, Static, Term, Tuple, casting, packed_strides, type_of
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import EXACT, MUL
from kernelyard.tasks.ir.core import ONE, Value
from kernelyard.tasks.lowerings.numpy import arrays
from kernelyard.tasks.lowerings.numpy.registry import primitive
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.groups import NUMBA
from kernelyard.tasks.model.types import (
    STRONG,
    ArrayType,
    OptionalType,
    ScalarType,
    TupleType,
    Type,
    UnionType,
)

_KINDS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


def dtype_of(result: Type, rank: int) -> ScalarType:
    """That of the output which takes such a result."""
    match result:
        case OptionalType():
            return dtype_of(result.present, rank)
        case ScalarType() if rank == 0:
            return STRONG[result]
        case ArrayType() if result.ndim == rank:
            return result.dtype
        case UnionType(members, ScalarType() as principal):
            dtype_of(members[0], rank)
            return STRONG[principal]
    wanted = f"an array with {rank} ax{'i' if rank == 1 else 'e'}s" if rank else "a number"
    raise CompileError(f"the function returns {result} for an output of the ufunc that must be {wanted}")


def results_of(result: Type) -> Sequence[Type]:
    result = result.present if isinstance(result, OptionalType) else result
    return result.items if isinstance(result, TupleType) and result.items else (result,)


def as_argument(core: Array, kind: Type) -> Term:
    """A core as its function takes it. One without axes is a number, or an array of one."""
    if isinstance(kind, ScalarType):
        return Scalar(kind, casting.astype(arrays.load(core, ()), STRONG[kind]).parts)
    assert isinstance(kind, ArrayType)
    return core if core.ndim == kind.ndim else core.view((ONE,), (ONE,))


def converted(value: Scalar | Static, dtype: ScalarType, declared: bool) -> Scalar:
    """A result as an item of its output."""
    if isinstance(value, Static):
        return casting.stored(value, dtype)
    if NUMBA in analysis().group.dialects:
        return casting.astype(value, dtype)
    if not declared and _KINDS[value.type.kind] > _KINDS[dtype.kind]:  # Such as the float of `2**-1`.
        flow.fail(ValueError, f"a result of type {value.type} does not fit this ufunc's {dtype} output")
    return casting.stored(value, dtype)


def put(outputs: Sequence[Array], result: Term, declared: bool) -> None:
    """Store what the core has returned."""
    a = analysis()

    def put_one(output: Array, value: Term) -> Term:
        dtype_of(type_of(value), output.ndim)
        if isinstance(value, Array):
            message = "the function returned shape {} for an output of the ufunc with core shape {}"
            same = arrays.same_shape(value.shape, output.shape)
            arrays.check_shapes(same, ValueError, message, value.shape, output.shape)
            arrays.copy_into(output, value)
        else:
            arrays.store(output, output.offset, converted(arguments.number(value), output.dtype, declared))
        return NOTHING

    def put_all(whole: Term) -> Term:
        values = whole.items if isinstance(whole, Tuple) else [whole]
        if len(values) != len(outputs):
            raise CompileError(f"the function returns {type_of(whole)}, and the ufunc has {len(outputs)} outputs")
        for output, value in zip(outputs, values, strict=True):
            a.each_type(value, lambda case, output=output: put_one(output, case))  # type: ignore[misc]
        return NOTHING

    a.each_type(result, put_all)


def _core_at(first: Array, index: Value, step: Value) -> Array:
    return first.view(first.shape, first.strides, MUL(index, step, detail=EXACT))


@primitive
def argument(first: Array, index: Scalar, step: Scalar, kind: Static, *lengths: Scalar) -> Term:
    """The core that is `index` steps after the first, as the function's argument.

    `lengths` are its own, but in values that other operands share, which spares the checks of most indices.
    """
    shape, layout = [length.value for length in lengths], first.layout
    first = first.view(shape, packed_strides(shape, layout) if layout in ("C", "F") else first.strides)
    return as_argument(_core_at(first, index.value, step.value), kind.value)


@primitive
@takes_anything
def store_result(result: Term, declared: Static, index: Scalar, *outputs: Tuple) -> Term:
    """Each output is its first core and its step."""
    pairs = (output.items for output in outputs)
    cores = [_core_at(first, index.value, step.value) for first, step in pairs]  # type: ignore[arg-type, attr-defined]
    put(cores, result, bool(declared.value.results))
    return NOTHING
