"""Python's `random`: the module's functions, and the methods of a `random.Random` that a kernel makes.

Python is given only the length of a population, and chooses positions in it. So its items may be of any type, and
keep their identity.
"""

from __future__ import annotations

import operator
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import NOTHING, Scalar, Term, is_big, kind_of, python_float, python_int
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.core import ONE, ZERO, constant, integer
from kernelyard.tasks.lowerings.python.operators import test
from kernelyard.tasks.lowerings.python.sampling import Call, as_integer, as_real, constructor, define, padded, stand_in
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.limit_errors import BeyondInt64, BeyondTypes
from kernelyard.tasks.model.object_types import ForeignType
from kernelyard.tasks.model.types import FLOAT, FLOAT64, INT, INT64, UINT, UINT64, ListType, Type

RANDOM = ForeignType("random", "Random")
constructor(random.Random, RANDOM)


def _result(call: Call) -> Type:
    lowest = {"low", "start"} if call["stop"] is not NOTHING else {"low"}
    return call.rehearse(**{name: stand_in(term, int(name not in lowest)) for name, term in call.given.items()})


def _plain(call: Call) -> Term:
    return call.in_python(_result(call))


def _by_routine(name: str, **defaults: float) -> None:
    def lower(call: Call) -> Term:
        result = _result(call)
        terms = [call.given.get(name) or python_float(constant(FLOAT64, value)) for name, value in defaults.items()]
        # Python would compute in the type of a narrower NumPy scalar.
        values = [as_real(x) if isinstance(x, Scalar) and x.type in (INT, FLOAT, FLOAT64) else None for x in terms]
        return call.quickly(f"python_{name}", padded(values), result)

    define(RANDOM, name, list(defaults), lower)


def _of_python_numbers(call: Call) -> Term:
    """Given NumPy's, the class of the result would depend on the values."""
    for term in call.given.values():
        if not (isinstance(term, Scalar) and term.type.weak):
            raise arguments.wrong(term, "a Python number", "convert it with `float`")
    return _plain(call)


def _triangular(call: Call) -> Term:
    result, low = _result(call), call.given.get("low", python_float(constant(FLOAT64, 0.0)))
    if call["mode"] is not NOTHING and arguments.number(low).type is not result:
        high = call.given.get("high", python_float(constant(FLOAT64, 1.0)))
        message = "`triangular` returns `low` itself where it equals `high`, and that has another type"
        flow.check(test(apply(operator.ne, low, high)), BeyondTypes, message)
    return call.in_python(result)


def _require_int64(call: Call) -> None:
    for name, term in call.given.items():
        beyond = is_big(term) or (isinstance(term, Scalar) and term.type in (UINT, UINT64))
        excluded = name == "stop" or (name == "start" and call["stop"] is NOTHING)
        if beyond and not (excluded and isinstance(term, Scalar) and term.literal == 2**63):
            raise CompileError(f"the result of `{analysis().label}` may not fit in 64 bits", "use bounds below 2**63")


def _randrange(call: Call) -> Term:
    _require_int64(call)
    bounds = [None] if "step" in call.given else call.bounds("start", "stop")
    return call.quickly("python_randrange", [*bounds, ZERO], _result(call))


def _randint(call: Call) -> Term:
    _require_int64(call)
    result, last = _result(call), call["b"]
    wide = isinstance(last, Scalar) and last.type in (INT, INT64)  # Python may add one to it in its own type.
    return call.quickly("python_randrange", [as_integer(call["a"]), as_integer(last) if wide else None, ONE], result)


def _getrandbits(call: Call) -> Term:
    count = arguments.index(_required(call, "k"))
    if count is integer(64):  # The low half is drawn first.
        half = replace(call, given={"k": python_int(integer(32))})
        low, high = (apply(np.uint64, _getrandbits(half)) for _ in range(2))
        return apply(int, apply(operator.or_, low, apply(operator.lshift, high, python_int(integer(32)))))
    flow.check(count < integer(64), BeyondInt64, "a Python int does not fit in 64 bits")
    return call.quickly("python_getrandbits", [count], INT)


def choice(source: Any, items: Any) -> Any:
    if not len(items):
        raise IndexError("Cannot choose from an empty sequence")
    return items[source.randrange(len(items))]


def shuffle(source: Any, items: Any) -> None:
    for last in range(len(items) - 1, 0, -1):
        other = source.randrange(last + 1)
        items[last], items[other] = items[other], items[last]


def picked(items: Any, positions: Any) -> Any:
    return [items[position] for position in positions]


def _required(call: Call, name: str) -> Term:
    if list(call.given) != [name]:
        raise CompileError(f"`{analysis().label}` takes one argument, `{name}`")
    return call[name]


def _several(call: Call) -> Term:
    population = call["population"]
    if call.name == "sample" and not issubclass(kind_of(population).python_class(population), Sequence):
        raise arguments.wrong(population, "a sequence", "convert it with `list` or `sorted`")
    positions = replace(call, given={**call.given, "population": apply(range, apply(len, population))})
    return compiled(picked)(population, positions.in_python(ListType(INT)))


_by_routine("random")
_by_routine("uniform", a=0.0, b=0.0)
_by_routine("expovariate", lambd=1.0)
_by_routine("gauss", mu=0.0, sigma=1.0)
_by_routine("normalvariate", mu=0.0, sigma=1.0)

for _name, _parameters, _lower in (
    ("betavariate", "alpha beta", _of_python_numbers),
    ("binomialvariate", "n p", _of_python_numbers),
    ("choice", "seq", lambda call: compiled(choice)(call.owner, _required(call, "seq"))),
    ("choices", "population weights", _several),
    ("gammavariate", "alpha beta", _of_python_numbers),
    ("getrandbits", "k", _getrandbits),
    ("lognormvariate", "mu sigma", _plain),
    ("paretovariate", "alpha", _plain),
    ("randbytes", "n", _plain),
    ("randint", "a b", _randint),
    ("randrange", "start stop step", _randrange),
    ("sample", "population k", _several),
    ("seed", "a version", Call.in_python),
    ("shuffle", "x", lambda call: compiled(shuffle)(call.owner, _required(call, "x"))),
    ("triangular", "low high mode", _triangular),
    ("vonmisesvariate", "mu kappa", _of_python_numbers),
    ("weibullvariate", "alpha beta", _plain),
):
    if hasattr(random.Random, _name):
        define(RANDOM, _name, _parameters.split(), _lower)
