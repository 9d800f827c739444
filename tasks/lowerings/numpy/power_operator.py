"""`**` of NumPy's operands. It is `np.power`, except that an array has short cuts for a few scalar exponents.

A short cut is another ufunc, so it may give another dtype, and other answers for infinities and negative zero.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.cases import usually
from kernelyard.tasks.analyze.terms import NOTHING, Array, Scalar, Term
from kernelyard.tasks.analyze.terms.casting import astype, promote
from kernelyard.tasks.dialects.arith import differs
from kernelyard.tasks.lowerings import formulas
from kernelyard.tasks.lowerings.numpy import arrays
from kernelyard.tasks.lowerings.numpy.registry import lowers
from kernelyard.tasks.lowerings.numpy.ufuncs import call, resolve
from kernelyard.tasks.model import versions
from kernelyard.tasks.model.types import FLOAT, FLOAT64, INT, ScalarType

_SHORT_CUTS: dict[float, np.ufunc] = {2: np.square, -1: np.reciprocal, 0.5: np.sqrt, 1: np.positive}


@lowers((Array, "__pow__"))
def _power(x: Term, y: Term, out: Term = NOTHING) -> Term:
    if isinstance(x, Scalar) and isinstance(y, Scalar) and (kind := promote(x.type, y.type)).kind == "f":
        loosely = analysis().reassociate  # NumPy's scalars call `pow`, with none of the arrays' short cuts.
        return Scalar(kind, (formulas.float_power(astype(x, kind).value, astype(y, kind).value, loosely=loosely),))
    if isinstance(x, Array) and (isinstance(y, Scalar) or (isinstance(y, Array) and y.ndim == 0)):
        exponent = arguments.number(y)
        return _with_short_cuts(x, exponent, out, _special_exponents(x.dtype, exponent.type))
    return call(np.power, x, y, out=out)


def _special_exponents(base: ScalarType, exponent: ScalarType) -> Sequence[float]:
    if exponent.kind not in "iuf" or (versions.power_operator_promotes() and exponent not in (INT, FLOAT)):
        return ()
    if versions.power_operator_promotes():
        special: Sequence[float] = (0.5,) if exponent is FLOAT else (2, -1)
    else:
        special = (2, -1, 0.5, 1, 0) if exponent.kind == "f" else (2, -1, 1, 0)
    return special if base.kind in "fc" else [value for value in special if value == 2]


def _with_short_cuts(x: Array, y: Scalar, out: Term, special: Sequence[float]) -> Term:
    if y.literal is not None or not special:
        return _short_cut(x, y, out, y.literal) if y.literal in special else call(np.power, x, y, out=out)
    kind = resolve(np.power, (x.dtype, y.type))[-1]
    same_dtype = kind is _short_cut_dtype(x, y, out)
    if same_dtype and kind.kind != "c" and out is NOTHING:  # One statement does for every exponent, and can fuse.
        if kind.kind != "f":
            return call(np.power, x, y)
        exponent = astype(y, kind).value
        power = formulas.power_to_scalar if 0.5 in special else partial(formulas.float_power, loosely=True)
        return arrays.elementwise(kind, lambda item: Scalar(kind, (power(astype(item, kind).value, exponent),)), x)

    ordinary = differs(astype(y, FLOAT64).value, float(special[0]))
    sides = partial(_with_short_cuts, x, y, out, special[1:]), partial(_short_cut, x, y, out, special[0])
    if same_dtype or out is not NOTHING:
        return analysis().branch(ordinary, *sides)
    return usually(analysis(), ordinary, *sides)


def _short_cut_dtype(x: Array, y: Scalar, out: Term) -> ScalarType:
    if x.dtype.kind in "iu" and y.type.kind == "f" and out is NOTHING:
        return FLOAT64
    return resolve(np.square, (x.dtype,))[-1]


def _short_cut(x: Array, y: Scalar, out: Term, exponent: float) -> Term:
    kind = _short_cut_dtype(x, y, out)
    base = x if kind is x.dtype else arrays.copy(x, kind)
    if exponent == 0:
        return call(np.power, base, astype(y, kind), out=out)
    return call(_SHORT_CUTS[exponent], base, out=out)
