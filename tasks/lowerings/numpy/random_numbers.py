"""`np.random`: the methods of `Generator` and `RandomState`, the module's functions, and the making of generators."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import apply
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Array,
    Carried,
    Handle,
    List,
    ListLiteral,
    Range,
    Scalar,
    Slice,
    Static,
    Term,
    Tuple,
    python_bool,
    python_float,
    python_int,
)
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.core import ZERO, Value, constant
from kernelyard.tasks.lowerings.numpy import arrays
from kernelyard.tasks.lowerings.numpy.registry import lowers
from kernelyard.tasks.lowerings.python import sampling
from kernelyard.tasks.lowerings.python.operators import test
from kernelyard.tasks.lowerings.python.sampling import METHODS, Call, as_integer, as_real, padded, stand_in
from kernelyard.tasks.model.object_types import GENERATOR, RANDOM_STATE, ForeignType
from kernelyard.tasks.model.types import BOOL, FLOAT64, INT, INT64, NONE, ListType, Type

SEED_SEQUENCE = ForeignType("numpy.random", "SeedSequence")

sampling.constructor(np.random.default_rng, GENERATOR)
for _name in ("Generator", "RandomState", "SeedSequence", "MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"):
    sampling.constructor(getattr(np.random, _name), ForeignType("numpy.random", _name))


# Rehearsals

#: What a rehearsal gives the parameters for which one is not valid.
_SAMPLES = {("logseries", "p"): 0, ("triangular", "left"): 0, ("zipf", "a"): 2}


def _stand_in(call: Call, name: str) -> object:
    term = call[name]
    if name == "axis":
        return arguments.known(term, "`axis`")
    if name == "size" and isinstance(term, Tuple | ListLiteral):
        return tuple(map(stand_in, term.items))
    if name == "size" and not isinstance(term, Scalar | Static):
        raise arguments.wrong(term, "an integer or a tuple of them for `size`")
    lower_bound = name == "low" and call["high"] is not NOTHING
    return stand_in(term, 0 if lower_bound else _SAMPLES.get((call.name, name), 1))


def _rehearsed(call: Call) -> tuple[Call, Type]:
    """The call with arguments that can be handed over, and the type of its result."""
    sequences = (k for k, x in call.given.items() if k != "size" and isinstance(x, Tuple | List | ListLiteral | Range))
    call = replace(call, given={**call.given, **{name: arrays.as_array(call[name]) for name in sequences}})
    result = call.rehearse(**{name: _stand_in(call, name) for name in call.given})
    if isinstance(dtype := call["dtype"], Static) and isinstance(dtype.value, np.dtype):  # Only classes have names.
        cls = int if result is INT else bool if result is BOOL else dtype.value.type
        call = replace(call, given={**call.given, "dtype": Static(cls)})
    return call, result


def _in_python(call: Call, result: Type) -> Term:
    if call["out"] is NOTHING:
        return call.in_python(result)
    if not isinstance(out := call["out"], Array):
        raise arguments.wrong(out, "an array for `out`")
    out.inspect()  # NumPy fills it in the order of its memory, and refuses one with gaps.
    call.in_python(mutates=True)
    return out


def _plain(call: Call) -> Term:
    return _in_python(*_rehearsed(call))


def _define(name: str, parameters: str, lower: Callable[[Call], Term], *classes: ForeignType) -> None:
    for cls in classes or (GENERATOR, RANDOM_STATE):
        sampling.define(cls, name, parameters.split(), lower)


# Distributions of one number


class _Distribution(NamedTuple):
    #: Those before `size`, as `name` or `name=default`.
    parameters: str
    #: `RandomState`'s routine is `Generator`'s if this is "shared", and its own if "own". Otherwise it has none.
    legacy: str = ""
    #: Those that `Generator` has after `size`.
    options: str = ""


_DISTRIBUTIONS = {
    "beta": _Distribution("a b", "own"),
    "binomial": _Distribution("n p"),
    "chisquare": _Distribution("df", "own"),
    "exponential": _Distribution("scale=1", "own"),
    "f": _Distribution("dfnum dfden"),
    "gamma": _Distribution("shape scale=1", "own"),
    "geometric": _Distribution("p"),
    "gumbel": _Distribution("loc=0 scale=1", "shared"),
    "hypergeometric": _Distribution("ngood nbad nsample"),
    "laplace": _Distribution("loc=0 scale=1", "shared"),
    "logistic": _Distribution("loc=0 scale=1", "shared"),
    "lognormal": _Distribution("mean=0 sigma=1", "own"),
    "logseries": _Distribution("p"),
    "negative_binomial": _Distribution("n p"),
    "noncentral_chisquare": _Distribution("df nonc"),
    "noncentral_f": _Distribution("dfnum dfden nonc"),
    "normal": _Distribution("loc=0 scale=1", "own"),
    "pareto": _Distribution("a"),
    "poisson": _Distribution("lam=1", "shared"),
    "power": _Distribution("a"),
    "random": _Distribution("", "shared", "dtype out"),
    "rayleigh": _Distribution("scale=1"),
    "standard_cauchy": _Distribution(""),
    "standard_exponential": _Distribution("", "own", "dtype method out"),
    "standard_gamma": _Distribution("shape", "own", "dtype out"),
    "standard_normal": _Distribution("", "own", "dtype out"),
    "standard_t": _Distribution("df", "own"),
    "triangular": _Distribution("left mode right", "shared"),
    "uniform": _Distribution("low=0 high=1", "shared"),
    "vonmises": _Distribution("mu kappa"),
    "wald": _Distribution("mean scale"),
    "weibull": _Distribution("a"),
    "zipf": _Distribution("a"),
}
#: The parameters that a routine takes as integers.
_COUNTS = {("binomial", "n"), *(("hypergeometric", name) for name in ("ngood", "nbad", "nsample"))}


def _distribution(row: _Distribution, call: Call) -> Term:
    call, result = _rehearsed(call)
    legacy = row.legacy if call.cls is RANDOM_STATE else "shared"
    if not legacy or any(call[name] is not NOTHING for name in ("size", *row.options.split())):
        return _in_python(call, result)
    values: list[Value | None] = []
    for name, _, default in (parameter.partition("=") for parameter in row.parameters.split()):
        term = call.given.get(name) or python_float(constant(FLOAT64, float(default)))
        values.append((as_integer if (call.name, name) in _COUNTS else as_real)(term))
    if legacy == "own":
        return call.quickly(f"legacy_{call.name}", padded(values), result)
    return call.quickly(call.name, values, result)


for _name, _row in _DISTRIBUTIONS.items():
    _names = " ".join(parameter.partition("=")[0] for parameter in _row.parameters.split())
    _define(_name, f"{_names} size {_row.options}", partial(_distribution, _row), GENERATOR)
    _define(_name, f"{_names} size", partial(_distribution, _row), RANDOM_STATE)


def _of_shape(name: str, source: Handle | None, /, *shape: Term) -> Term:
    return METHODS[RANDOM_STATE, name](source, *[Tuple(shape)] * bool(shape))


sampling.register(RANDOM_STATE, "rand", partial(_of_shape, "random"))
sampling.register(RANDOM_STATE, "randn", partial(_of_shape, "standard_normal"))
sampling.register(RANDOM_STATE, "random_sample", METHODS[RANDOM_STATE, "random"])
lowers(np.random.ranf, np.random.sample)(lambda size=NOTHING: apply(np.random.random, size))


def _integers(call: Call) -> Term:
    call, result = _rehearsed(call)
    if result not in (INT, INT64) or call["size"] is not NOTHING:
        return call.in_python(result)
    if call.cls is RANDOM_STATE:
        return call.quickly("legacy_randint", call.bounds("low", "high"), result)
    closed = astype(python_bool(test(call["endpoint"])), INT64).value
    return call.quickly("integers", [*call.bounds("low", "high"), closed], result)


# Choosing and arranging


def _choice(call: Call) -> Term:
    call, result = _rehearsed(call)
    population, legacy = call["a"], call.cls is RANDOM_STATE
    is_vector = isinstance(population, Array) and population.ndim == 1
    count = population.shape[0] if isinstance(population, Array) and is_vector else as_integer(population)
    if list(call.given) != ["a"] or count is None:
        return call.in_python(result)
    flow.rarely(count <= ZERO, lambda: call.in_python(result))  # It raises.
    drawing = replace(call, name="randint" if legacy else "integers", given={"low": python_int(count)})
    position = arguments.number(_integers(drawing))
    return apply(operator.getitem, population, position) if is_vector else astype(position, INT)


def rearrange(items: Any, positions: Any) -> None:
    old = items.copy()
    for k in range(len(old)):
        items[k] = old[positions[k]]


def _positions(call: Call, count: Term) -> Term:
    """NumPy swaps the same places of whatever it shuffles."""
    return _plain(replace(call, name="permutation", given={"x": count}))


def _shuffle(call: Call) -> Term:
    items = call["x"]
    if isinstance(items, Array | Carried):
        return call.in_python(NONE, mutates=True)
    if not isinstance(items, List | ListLiteral):
        raise arguments.wrong(items, "an array or a list")
    call.rehearse(**{name: [0] if name == "x" else _stand_in(call, name) for name in call.given})
    return compiled(rearrange)(items, _positions(call, apply(len, items)))


def _permutation(call: Call) -> Term:
    call, result = _rehearsed(call)
    if not isinstance(array := call["x"], Array) or array.ndim < 2:
        return call.in_python(result)
    # The result need not be in C's order.
    axis = (arguments.known(call["axis"], "`axis`") or 0) % array.ndim
    index = [*[Slice([NOTHING] * 3)] * axis, _positions(call, python_int(array.shape[axis]))]
    return apply(operator.getitem, array, Tuple(index))


def _permuted(call: Call) -> Term:
    call, result = _rehearsed(call)
    if call["out"] is NOTHING:
        copy = apply(np.copy, call["x"])
        call = replace(call, given={**call.given, "x": copy, "out": copy})
    return _in_python(call, result)


_define("integers", "low high size dtype endpoint", _integers, GENERATOR)
_define("randint", "low high size dtype", _integers, RANDOM_STATE)
_define("random_integers", "low high size", _plain, RANDOM_STATE)
_define("bytes", "length", _plain)
_define("choice", "a size replace p axis shuffle", _choice, GENERATOR)
_define("choice", "a size replace p", _choice, RANDOM_STATE)
_define("shuffle", "x axis", _shuffle, GENERATOR)
_define("shuffle", "x", _shuffle, RANDOM_STATE)
_define("permutation", "x axis", _permutation, GENERATOR)
_define("permutation", "x", _permutation, RANDOM_STATE)
_define("permuted", "x", _permuted, GENERATOR)
_define("dirichlet", "alpha size", _plain)
_define("multinomial", "n pvals size", _plain)
_define("multivariate_normal", "mean cov size check_valid tol", _plain)
_define("multivariate_hypergeometric", "colors nsample size method", _plain, GENERATOR)
_define("seed", "seed", Call.in_python, RANDOM_STATE)
_define("spawn", "n_children", lambda call: call.in_python(ListType(call.cls)), GENERATOR, SEED_SEQUENCE)
