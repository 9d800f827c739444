"""`np.einsum`, as one fused product and sum. Like NumPy's by default, it does not look for a cheaper order."""

from __future__ import annotations

import re
from collections import Counter
from functools import partial, reduce

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import apply
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.terms import Array, Static, Term
from kernelyard.tasks.analyze.terms.casting import promote
from kernelyard.tasks.dialects.arith import equals
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.core import ONE, ZERO
from kernelyard.tasks.lowerings.numpy import arrays, orders
from kernelyard.tasks.lowerings.numpy.orders import diagonal_stride
from kernelyard.tasks.lowerings.numpy.registry import lowers
from kernelyard.tasks.model.diagnostics import CompileError

_SUBSCRIPTS = re.compile(r"([a-zA-Z,]*)(?:->([a-zA-Z]*))?")


def _aligned(array: Array, own: str, letters: str) -> Array:
    """A view with an axis for each letter. One that the operand repeats runs along its diagonal."""
    shape, strides = [], []
    for letter in letters:
        axes = [axis for axis, each in enumerate(own) if each == letter]
        square = arrays.all_of([equals(array.shape[axis], array.shape[axes[0]]) for axis in axes])
        arrays.check_shapes(
            square, ValueError, f"the axes named {letter} differ in an operand of shape {{}}", array.shape
        )
        shape.append(array.shape[axes[0]] if axes else ONE)
        strides.append(diagonal_stride(array, [array.strides[axis] for axis in axes]) if axes else ZERO)
    if len(set(own)) < len(own):
        return array.view(shape, strides)
    return array.part([own.index(letter) if letter in own else None for letter in letters], shape, strides)


@lowers(np.einsum)
def _einsum(subscripts: Term, /, *operands: Term) -> Term:
    match = _SUBSCRIPTS.fullmatch(str(arguments.known(subscripts, "its subscripts")).replace(" ", ""))
    if match is None:
        raise CompileError("`np.einsum` supports only letters as subscripts, and no `...`")
    given, inputs = [arrays.as_array(operand) for operand in operands], match[1].split(",")
    counts = Counter("".join(inputs))
    output = "".join(sorted(letter for letter in counts if counts[letter] == 1)) if match[2] is None else match[2]
    if [len(own) for own in inputs] != [x.ndim for x in given] or len(set(output) & set(counts)) != len(output):
        raise CompileError(f"the subscripts `{match[0]}` do not fit the operands")

    # The axes that are last in the operands are the fastest in memory, so their loops go innermost.
    letters = "".join(
        sorted(counts, key=lambda letter: -min(own[::-1].index(letter) for own in inputs if letter in own))
    )
    views = [_aligned(array, own, letters) for array, own in zip(given, inputs, strict=True)]
    dtype = Static(to_dtype(promote(*(array.dtype for array in given))))
    result: Term = reduce(partial(apply, np.multiply, dtype=dtype), views)  # type: ignore[arg-type]
    if summed := tuple(axis for axis, letter in enumerate(letters) if letter not in output):
        result = apply(np.sum, result, lift(summed), dtype)
    kept = [letter for letter in letters if letter in output]
    if not isinstance(result, Array):
        return result
    result = result.transposed([kept.index(letter) for letter in output])
    if len(given) == 1 and not summed:
        return result
    # NumPy's iterator has the result's axes first, and then the others by their letters.
    iterated = [letters.index(letter) for letter in (*output, *sorted(set(letters) - set(output)))]
    order = orders.iterated(len(letters), *(view.transposed(iterated) for view in views))
    return arrays.arranged(result.expanded(range(len(output), len(letters))), order).transposed(range(len(output)))
