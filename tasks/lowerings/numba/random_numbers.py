"""The functions of `np.random` and `random`, on Numba's own generators. Only an `objmode` block uses the modules'."""

from __future__ import annotations

import inspect
import random
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import NOTHING, Array, Method, Scalar, Static, Term, Tuple, python_float, python_int
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.dialects import twisters
from kernelyard.tasks.dialects.arith import cast
from kernelyard.tasks.dialects.libm import real
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.lowerings.numba import distributions
from kernelyard.tasks.lowerings.numba.flags import flags
from kernelyard.tasks.lowerings.numba.numbers import typed
from kernelyard.tasks.lowerings.numba.registry import lowers
from kernelyard.tasks.lowerings.numpy import dialect as numpy
from kernelyard.tasks.lowerings.python import dialect as python
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import FLOAT, FLOAT32, FLOAT64, INT, INT64, SCALARS, UINT64, ScalarType

_SOURCES = {np.random: twisters.NUMPY, random: twisters.PYTHON}

lowers(distributions.word)(lambda source: python_int(twisters.WORD(source.value)))
lowers(distributions.unit)(lambda source: python_float(twisters.UNIT(source.value)))
lowers(distributions.standard_normal)(lambda source: python_float(twisters.NORMAL(source.value)))


@lowers(distributions.from_libm)
def _from_libm(name: Static, *operands: Scalar) -> Term:
    return python_float(cast(real(name.value, *(x.value for x in operands)), FLOAT64))


@lowers(distributions.width)
def _width(n: Scalar) -> Term:
    bits = astype(n, UINT64).value
    for shift in (1, 2, 4, 8, 16, 32):
        bits |= bits >> shift
    return astype(arguments.number(apply(np.bitwise_count, Scalar(UINT64, (bits,)))), INT)


def _replace(module: Any, name: str, lowering: Callable[..., Term]) -> None:
    """`lowering` takes the generator first."""
    function = getattr(module, name)
    own = python.lowerings.get(function) or numpy.lowerings.get(function)

    @lowers(function)
    def draw(*args: Term, **keywords: Term) -> Term:
        a = analysis()
        if flags().python_depth and own:
            return a.lower(own, args, keywords)
        # A seed gives the same stream with `fastmath` as without.
        reassociate, a.reassociate = a.reassociate, False
        try:
            return a.lower(lowering, (lift(_SOURCES[module]), *args), keywords)
        finally:
            a.reassociate = reassociate


def _refuse(*args: Term, **keywords: Term) -> NoReturn:
    hint = "Numba lacks it too; pass a `Generator` in, or call it in an `objmode` block"
    raise CompileError(f"`{analysis().label}` is not supported in group `numba`", hint)


for _module in _SOURCES:
    for _name, _function in vars(_module).items():
        if not _name.startswith("_") and inspect.isroutine(_function) and _name != "default_rng":
            _replace(_module, _name, _refuse)


def _seed(source: Scalar, seed: Term) -> Term:
    twisters.SEED(source.value, _integer(seed).value)
    return NOTHING


def _integer(term: Term) -> Scalar:
    arguments.index(term)
    return astype(arguments.number(term), INT)


_replace(np.random, "seed", _seed)
_replace(random, "seed", lambda source, a: _seed(source, a))


# Single numbers, and arrays of them

#: Numba would do a part of their work in single precision.
_ONLY_DOUBLES = "triangular", "triangular_between", "wald", "noncentral_chisquare"


def _parameter(function: Callable[..., Any], annotation: str, term: Term) -> Term:
    if term is NOTHING and annotation.endswith("None"):
        return term
    if annotation.startswith("int"):
        return _integer(term)
    x = arguments.number(term)
    if x.type.kind == "c" or (x.type is FLOAT32 and function.__name__ in _ONLY_DOUBLES):
        raise arguments.wrong(term, "an integer or a float64", "convert it with `np.float64`")
    return x if x.type is FLOAT32 and annotation == "Any" else astype(x, FLOAT)


def _result_type(function: Callable[..., Any], given: Sequence[Term], is_array: bool) -> ScalarType:
    """An integer between bounds is as wide as the widest, and unsigned only if it is single and they all are."""
    if function is distributions.getrandbits:
        return UINT64
    kinds = [term.type for term in map(typed, given) if isinstance(term, Scalar)]
    if len(kinds) == {distributions.randint: 2, distributions.randrange: 3}.get(function):
        is_unsigned = not is_array and all(kind.kind == "u" for kind in kinds)
        return SCALARS[f"{'u' * is_unsigned}int{max(kind.bits for kind in kinds)}"]
    return FLOAT64 if function.__annotations__["return"] == "float" else INT64


def _draw(function: Callable[..., Any], takes_size: bool, source: Term, /, *args: Term, **keywords: Term) -> Term:
    own = list(inspect.signature(function).parameters.values())[1:]
    size = inspect.Parameter("size", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None)
    try:
        given = dict(inspect.Signature([*own, *[size] * takes_size]).bind(*args, **keywords).arguments)
    except TypeError as error:
        raise CompileError(f"`{analysis().label}` is not supported like this: {error}") from None
    shape = given.pop("size", NOTHING)
    kind = _result_type(function, list(given.values()), shape is not NOTHING)
    values = [_parameter(function, each.annotation, given.get(each.name) or lift(each.default)) for each in own]
    is_primitive = hasattr(function, "__kernelyard_intrinsic__")

    def one(*terms: Term) -> Term:
        return astype(arguments.number(apply(function, *terms) if is_primitive else compiled(function)(*terms)), kind)

    if shape is NOTHING:
        return one(source, *values)
    return compiled(distributions.filled)(Method((source, *values), one), shape, Static(to_dtype(kind).type))


_NUMPYS = """
    beta binomial chisquare exponential f gamma geometric gumbel hypergeometric laplace logistic lognormal logseries
    negative_binomial noncentral_chisquare normal pareto poisson power randint rayleigh standard_cauchy
    standard_exponential standard_gamma standard_normal standard_t triangular uniform vonmises wald weibull zipf
    random=unit random_sample=unit ranf=unit sample=unit
"""
_PYTHONS = """
    betavariate expovariate gammavariate gauss getrandbits lognormvariate paretovariate randrange weibullvariate
    normalvariate=gauss randint=randint_inclusive random=unit triangular=triangular_between uniform=uniform_between
    vonmisesvariate=vonmises
"""
for _module, _entries in (np.random, _NUMPYS), (random, _PYTHONS):
    for _name, _, _own in (entry.partition("=") for entry in _entries.split()):
        _replace(_module, _name, partial(_draw, getattr(distributions, _own or _name), _module is np.random))


def _of_shape(function: Callable[..., Any], source: Term, /, *shape: Term) -> Term:
    return _draw(function, True, source, *[Tuple(shape)] * bool(shape))


_replace(np.random, "rand", partial(_of_shape, distributions.unit))
_replace(np.random, "randn", partial(_of_shape, distributions.standard_normal))


# Choosing and arranging


def _shuffle(source: Term, x: Term) -> Term:
    if not isinstance(x, Array):
        raise arguments.wrong(x, "an array")
    return compiled(distributions.shuffle)(source, x)


def _choice(source: Term, a: Term, *args: Term, **keywords: Term) -> Term:
    is_vector = isinstance(a, Array) and a.ndim == 1
    return compiled(distributions.choice)(source, a if is_vector else _integer(a), *args, **keywords)


_replace(np.random, "shuffle", _shuffle)
_replace(random, "shuffle", _shuffle)
_replace(np.random, "choice", _choice)
for _name in ("permutation", "multinomial", "dirichlet"):
    _replace(np.random, _name, compiled(getattr(distributions, _name)))
