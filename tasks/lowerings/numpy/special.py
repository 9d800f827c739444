"""The ufuncs of `scipy.special`, through SciPy's own loops. SciPy is imported only by a kernel that names one."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import NOTHING, Array, Scalar, Static, Term, Tuple
from kernelyard.tasks.analyze.terms.casting import astype, operand
from kernelyard.tasks.dialects.inner_loops import ONCE, parts_of
from kernelyard.tasks.lowerings.numpy import arrays, inner_loops, orders, ufuncs
from kernelyard.tasks.lowerings.numpy.registry import lowers
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.inner_loops import SPECIAL, Loop
from kernelyard.tasks.model.types import INT


@lowers((np.ufunc, "__lowering__"))
def _lowering_of(ufunc: np.ufunc) -> Callable[..., Term] | None:
    ours = getattr(sys.modules.get("scipy.special"), ufunc.__name__, None) is ufunc
    return partial(_call, ufunc) if ours and ufunc.signature is None else None


def _call(
    ufunc: np.ufunc,
    /,
    *args: Term,
    out: Term = NOTHING,
    dtype: Term = NOTHING,
    casting: Term = ufuncs.SAME_KIND,
) -> Term:
    """There is no `where`: with it, some of SciPy's own loops store to the wrong elements."""
    outs = [*args[ufunc.nin :]] or ([] if out is NOTHING else [*arguments.items(out)])
    if len(args) < ufunc.nin or len(outs) > ufunc.nout or (len(args) > ufunc.nin and out is not NOTHING):
        raise CompileError(f"`{ufunc.__name__}` takes {ufunc.nin} operands and at most {ufunc.nout} outputs")
    given = [arrays.as_operand(arg) for arg in args[: ufunc.nin]]
    kinds = tuple(INT if isinstance(x, Static) else arrays.type_of_items(x) for x in given)
    rule = arguments.option(casting, "casting", "no", "equiv", "safe", "same_kind", "unsafe")
    types = ufuncs.resolve(ufunc, kinds, None if dtype is NOTHING else arguments.dtype(dtype), rule)
    loop = Loop(SPECIAL + ufunc.__name__, types[: ufunc.nin], types[ufunc.nin :])
    operands = [x if isinstance(x, Array) else operand(x, kind) for x, kind in zip(given, loop.inputs, strict=True)]
    made = (_on_arrays if any(map(arrays.shape_of, operands)) else _on_numbers)(loop, operands)

    def stored(result: Term, target: Term) -> Term:
        return result if target is NOTHING else ufuncs.call(np.positive, result, out=target, casting=casting)

    results = [*map(stored, made, outs + [NOTHING] * (ufunc.nout - len(outs)))]
    return Tuple(results) if ufunc.nout > 1 else results[0]


def _on_numbers(loop: Loop, operands: Sequence[Scalar | Array]) -> Sequence[Term]:
    numbers = [astype(arrays.element(x, ()), kind) for x, kind in zip(operands, loop.inputs, strict=True)]
    types = [part for kind in loop.outputs for part in parts_of(kind)]
    parts = iter(analysis().append(ONCE, [part for number in numbers for part in number.parts], types, loop))
    return [Scalar(kind, [next(parts) for _ in parts_of(kind)]) for kind in loop.outputs]


def _on_arrays(loop: Loop, operands: Sequence[Scalar | Array]) -> Sequence[Term]:
    shape = arrays.broadcast(*map(arrays.shape_of, operands))
    outputs = [arrays.allocate(shape, kind, orders.iterated(len(shape), *operands)) for kind in loop.outputs]
    inner_loops.run(loop, [x if isinstance(x, Array) else arrays.copy(x) for x in operands], outputs)
    return outputs
