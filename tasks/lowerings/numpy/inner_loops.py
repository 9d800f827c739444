"""Calling the ufuncs of `model/inner_loops.py`, whose loops a package takes from NumPy or SciPy when it runs."""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.terms import Array, Term, Tuple
from kernelyard.tasks.dialects import inner_loops
from kernelyard.tasks.dialects.arith import equals, minimum, select
from kernelyard.tasks.ir.core import ZERO, Value
from kernelyard.tasks.lowerings.numpy import arrays
from kernelyard.tasks.lowerings.numpy.arrays import Shape
from kernelyard.tasks.lowerings.numpy.orders import Order, Rule
from kernelyard.tasks.lowerings.numpy.registry import primitive
from kernelyard.tasks.model.inner_loops import Loop
from kernelyard.tasks.model.types import COMPLEX128, FLOAT64, INT32, ScalarType


def converted(array: Array, dtype: ScalarType) -> Array:
    return array if array.dtype is dtype else arrays.copy(array, dtype)


def _core_lengths(loop: Loop, operands: Sequence[Array]) -> dict[str, Value]:
    lengths: dict[str, Value] = {}
    for array, core in zip(operands, loop.cores, strict=False):
        lengths = dict(zip(core, array.shape[array.ndim - len(core) :], strict=True)) | lengths
    return lengths


def run(loop: Loop, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
    """The core axes come last and agree, and the inputs' other axes broadcast to those of the new outputs."""
    operands = [*map(converted, inputs, loop.inputs), *outputs]
    outer = outputs[0].shape[: outputs[0].ndim - len(loop.cores[len(inputs)])]

    def stretched(array: Array, core: Sequence[str]) -> Array:
        array = array.expanded(range(len(outer) + len(core) - array.ndim))
        steps = zip(array.shape, array.strides, outer, strict=False)
        strides = [stride if n is wanted else select(equals(n, 1), ZERO, stride) for n, stride, wanted in steps]
        return array.view([*outer, *array.shape[len(outer) :]], [*strides, *array.strides[len(outer) :]])

    lengths = _core_lengths(loop, operands)
    views = [arrays.described(array) for array in map(stretched, operands, loop.cores)]
    inner_loops.run(loop, outer, [lengths[name] for name in loop.lengths], views)


def _stacked(outer: Shape, stacks: Sequence[Array], core: Shape, dtype: ScalarType) -> Array:
    """A stack of results follows the stacks that it is made from, and each result is in C order."""
    rank = len(outer)
    models = [stack for stack in stacks if stack.ndim > 1]
    order = Order([Rule(range(rank), models, iterated=True), Rule(range(rank, rank + len(core)))])
    return arrays.allocate([*outer, *core], dtype, order)


@primitive
def lapack(name: Term, results: Term, *operands: Term) -> Term:
    """Call a ufunc of `np.linalg`, in double precision, on stacks whose last axes are known to fit it.

    `results` has a word for each: `real`, `complex`, `int32`, or `same` for complex if any operand is. A number among
    the operands stays real.
    """
    inputs = [arrays.as_array(operand) for operand in operands]
    same = COMPLEX128 if any(array.dtype.kind == "c" for array in inputs) else FLOAT64
    kinds = {"same": same, "real": FLOAT64, "complex": COMPLEX128, "int32": INT32}
    given = tuple(same if array.ndim else FLOAT64 for array in inputs)
    words = arguments.known(results, "the results").split()
    loop = Loop(arguments.known(name, "the name"), given, tuple(kinds[word] for word in words))

    stacks = [x.transposed(range(x.ndim - len(core))) for x, core in zip(inputs, loop.cores, strict=False)]
    outer, lengths = arrays.broadcast(*(stack.shape for stack in stacks)), _core_lengths(loop, inputs)
    if "p" in loop.lengths:
        lengths["p"] = minimum(lengths["m"], lengths["n"])
    cores = [[lengths[name] for name in core] for core in loop.cores[len(inputs) :]]
    outputs = [_stacked(outer, stacks, core, dtype) for core, dtype in zip(cores, loop.outputs, strict=True)]
    run(loop, inputs, outputs)
    made = [arrays.scalar_if_0d(array) for array in outputs]
    return Tuple(made) if len(made) > 1 else made[0]
