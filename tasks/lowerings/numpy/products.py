"""The matrix product: fused for two vectors, plain loops for small matrices, and NumPy's own loop otherwise."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from kernelyard.tasks.analyze.analysis import apply
from kernelyard.tasks.analyze.terms import NOTHING, Array, Scalar, Static, Term, python_int, scalar
from kernelyard.tasks.analyze.terms.casting import promote
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import equals, minimum, strip_within
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.dialects.whole_array import STRETCH
from kernelyard.tasks.ir.core import FALSE, ONE, TRUE, ZERO, Value
from kernelyard.tasks.lowerings.numpy import arrays, orders, reductions, ufunc_loops, ufuncs
from kernelyard.tasks.lowerings.numpy.arrays import Indices
from kernelyard.tasks.lowerings.numpy.primitives import routine
from kernelyard.tasks.lowerings.numpy.registry import lowers

#: Up to this many multiplications, plain loops finish before a call into BLAS has started. More do if they can take
#: the right operand's rows in vectors.
_SMALL, _IN_VECTORS = 128, 1024


@lowers(np.matmul)
def _matmul(x1: Term, x2: Term, /, out: Term = NOTHING) -> Term:
    a, b = arrays.as_array(x1), arrays.as_array(x2)
    if not a.ndim or not b.ndim:
        flow.fail(ValueError, "matmul: an operand does not have enough dimensions")
    kind = promote(a.dtype, b.dtype)
    if out is not NOTHING:
        ufuncs.require_castable(np.matmul, kind, ufuncs.output(out).dtype)
    aligned = equals(strip_within(a.shape[-1]), strip_within(b.shape[-min(b.ndim, 2)]))
    arrays.check_shapes(aligned, ValueError, "shapes {} and {} are not aligned for a matrix product", a.shape, b.shape)
    if a.ndim == b.ndim == 1:
        return apply(np.sum, apply(np.multiply, a, b.view(a.shape, b.strides)), dtype=Static(to_dtype(kind)), out=out)

    left, right = (x if x.dtype is kind else arrays.copy(x, kind) for x in (a, b))
    left, right = left if a.ndim > 1 else left.expanded((0,)), right if b.ndim > 1 else right.expanded((1,))
    batch = arrays.broadcast(left.shape[:-2], right.shape[:-2])
    result = arrays.allocate([*batch, left.shape[-2], right.shape[-1]], kind)
    if right.ndim == 2 and left.c_contiguous:  # The whole stack is then one tall matrix.
        rows = arrays.size_of(left.shape[:-1])
        tall = [x.view((rows, x.shape[-1]), (x.shape[-1], ONE)) for x in (left, result)]
        _multiply(tall[0], right, tall[1])
    else:
        arrays.nest(batch, lambda at: _multiply(*(_matrix(x, at) for x in (left, right, result))))
    stacks = [x.transposed(range(x.ndim - 2)) for x in (a, b) if x.ndim > 2]
    if len(batch) > 1:
        rules = orders.Rule(range(len(batch)), stacks, iterated=True), orders.Rule(range(len(batch), result.ndim))
        result = arrays.arranged(result, orders.Order(rules))
    dropped = {result.ndim - 2} if a.ndim == 1 else {result.ndim - 1} if b.ndim == 1 else set()
    kept = [axis for axis in range(result.ndim) if axis not in dropped]
    return reductions.write_out(result.transposed(kept), out)


def _matrix(stack: Array, at: Indices) -> Array:
    lengths = stack.shape[:-2]
    own = [STRETCH(k, length) for k, length in zip(at[len(at) - len(lengths) :], lengths, strict=True)]
    return stack.view(stack.shape[-2:], stack.strides[-2:], arrays.offset_of(stack, own))


def _multiply(a: Array, b: Array, out: Array) -> None:
    (rows, inner), columns, kind = a.shape, b.shape[1], out.dtype

    def entry(at: Indices) -> None:
        def step(k: Value, *total: Value) -> Sequence[Value]:
            product = ufunc_loops.compute(np.multiply, kind, arrays.load(a, (at[0], k)), arrays.load(b, (k, at[1])))
            return ufunc_loops.compute(np.add, kind, Scalar(kind, total), product).parts

        total = flow.repeat(ZERO, inner, step, *scalar(kind, 0).parts)
        arrays.store(out, arrays.offset_of(out, at), Scalar(kind, total))

    def by(name: str) -> Sequence[Value]:
        routine(Static(name), *map(python_int, (rows, inner, columns)), a, b, out)
        return ()

    work = minimum(rows, _IN_VECTORS + 1) * minimum(inner, _IN_VECTORS + 1) * minimum(columns, _IN_VECTORS + 1)
    if (small := work <= _SMALL) is TRUE:
        arrays.nest((rows, columns), entry)
    else:
        small |= (work <= _IN_VECTORS) & (columns >= 4) & equals(b.strides[1], 1)
        flow.choose(small if kind.kind == "f" else FALSE, lambda: by("small_matmul"), lambda: by("numpy_matmul"))
