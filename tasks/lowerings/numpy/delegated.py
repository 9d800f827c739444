"""Functions that a kernel leaves to NumPy's or SciPy's own Python: text, bytes, hashing, and SciPy's non-ufuncs."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.terms import NOTHING, Array, List, ListLiteral, Range, Static, Term, Tuple, kind_of
from kernelyard.tasks.analyze.terms.casting import from_dtype
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.lowerings.numpy import arrays, orders, ufuncs
from kernelyard.tasks.lowerings.numpy.registry import lowers, method, primitive
from kernelyard.tasks.lowerings.numpy.shapes import read_only
from kernelyard.tasks.lowerings.python.calling_python import call_python
from kernelyard.tasks.lowerings.python.sampling import stand_in
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import External
from kernelyard.tasks.model.object_types import BYTES, STR
from kernelyard.tasks.model.types import FLOAT64, WEAK_TYPES, ArrayType, TupleType, Type


def _text(name: str, /, *args: Term, **keywords: Term) -> Term:
    return call_python(External("numpy", name), args, keywords, STR)


_TEXTS = "array2string array_repr array_str base_repr binary_repr format_float_positional format_float_scientific"
for _name in _TEXTS.split():
    lowers(getattr(np, _name))(partial(_text, _name))


@lowers(*method("tobytes"))
def _tobytes(a: Term, order: Term = Static("C")) -> Term:
    arguments.option(order, "order", "C", "F")
    return call_python(External("numpy", "ndarray.tobytes"), [arrays.as_array(a), order], result=BYTES)


def _vector(name: str, source: Term, dtype: Term, **keywords: Term) -> Term:
    kind = FLOAT64 if dtype is NOTHING else from_dtype(to_dtype(arguments.dtype(dtype)))
    given = {key: term for key, term in keywords.items() if term is not NOTHING}
    spelt = Static(to_dtype(kind).name)
    return call_python(External("numpy", name), [source, spelt], given, ArrayType(kind, 1, "C"))


@lowers(np.fromstring)
def _fromstring(string: Term, dtype: Term = NOTHING, count: Term = NOTHING, *, sep: Term) -> Term:
    return _vector("fromstring", string, dtype, count=count, sep=sep)


@lowers(np.frombuffer)
def _frombuffer(buffer: Term, dtype: Term = NOTHING, count: Term = NOTHING, offset: Term = NOTHING) -> Term:
    """A copy serves for a view, since neither it nor the bytes can change."""
    if kind_of(buffer).python_class(buffer) is not bytes:
        raise CompileError("`np.frombuffer` needs `bytes`", "for an array, use its method `view`")
    made = _vector("frombuffer", buffer, dtype, count=count, offset=offset)
    return read_only(arrays.as_array(made))


@primitive
def unique_hashes(items: Array) -> Term:
    """Whether `np.unique(sorted=False)` gives items of this dtype in the order of a hash table, and not sorted."""
    sample = np.arange(64).astype(to_dtype(items.dtype))
    return lift(any((np.unique(x, sorted=False) != np.unique(x)).any() for x in (sample, sample[::-1])))


@primitive
def unique_by_hashing(items: Array, axis: Term, equal_nan: Term) -> Term:
    """That table is the C++ library's, so only NumPy knows its order."""
    options = {"axis": axis, "equal_nan": equal_nan, "sorted": lift(False)}
    return call_python(External("numpy", "unique"), [items], options, ArrayType(items.dtype, 1, "C"))


#: The Python functions of `scipy.special` whose results' types follow from their arguments'.
SPECIAL_FUNCTIONS = (
    *(
        "comb",
        "factorial",
        "lambertw",
        "log_softmax",
        "logsumexp",
        "multigammaln",
        "perm",
        "polygamma",
        "softmax",
        "zeta",
    ),
    *("h1vp", "h2vp", "ivp", "jvp", "kvp", "yvp", "spherical_in", "spherical_jn", "spherical_kn", "spherical_yn"),
)
#: The parameters whose values decide that type.
_CONSTANTS = "axis", "keepdims", "return_sign"


def special_function(function: Callable[..., Any], /, *args: Term, **keywords: Term) -> Term:
    """The type of its result is that of the same call at build time, on stand-ins."""
    label = analysis().label
    try:
        given = inspect.signature(function).bind(*args, **keywords).arguments
        if refused := given.keys() & {"exact", "extend", "out"}:
            raise CompileError(f"`{label}` does not support `{min(refused)}`")
        operands = {name: _operand(term) for name, term in given.items() if name not in _CONSTANTS}
        constants = {name: arguments.known(term, f"`{name}`") for name, term in given.items() if name in _CONSTANTS}
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            result = _type_of(function(**{name: stand_in(term) for name, term in operands.items()}, **constants))
    except (TypeError, ValueError) as error:
        raise CompileError(f"`{label}` raises {type(error).__name__}: {error}") from None
    packed = {name: _in_c_order(term) for name, term in operands.items()}
    made = call_python(External("scipy.special", function.__name__), (), given | packed, result)
    if not isinstance(made, Array) or made.ndim < 2 or any(x.ndim > made.ndim for x in _arrays(operands)):
        return made
    ordered = arrays.allocate(made.shape, made.dtype, orders.iterated(made.ndim, *_arrays(operands)))
    return ufuncs.call(np.positive, made, out=ordered)


def _operand(term: Term) -> Term:
    return arrays.as_array(term) if isinstance(term, Tuple | List | ListLiteral | Range) else term


def _arrays(operands: dict[str, Term]) -> list[Array]:
    return [term for term in operands.values() if isinstance(term, Array)]


def _in_c_order(term: Term) -> Term:
    """Only a contiguous result can be handed back."""
    return apply(np.ascontiguousarray, term) if isinstance(term, Array) and term.ndim > 1 else term


def _type_of(value: Any) -> Type:
    if isinstance(value, tuple):
        return TupleType(tuple(map(_type_of, value)))
    if isinstance(value, np.ndarray):
        return ArrayType(from_dtype(value.dtype), value.ndim, "C")
    return from_dtype(value.dtype) if isinstance(value, np.generic) else WEAK_TYPES[type(value)]
