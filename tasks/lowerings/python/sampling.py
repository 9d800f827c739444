"""What NumPy's and Python's random functions share. Each is a call to the library's own code at run time.

The type of its result is that of a rehearsal: the same call at build time, on stand-ins of the same types and ranks.
A single number is first asked of a routine, which is much quicker, and which declines what it is not sure of.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import NOTHING, Array, Handle, Scalar, Static, Term, kind_of, type_of
from kernelyard.tasks.analyze.terms.casting import astype, from_dtype
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.draws import DRAW, Routine
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.core import NULL, ZERO, Value, constant
from kernelyard.tasks.lowerings.python.calling_python import call_python
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import External
from kernelyard.tasks.model.object_types import BYTES, ForeignType
from kernelyard.tasks.model.types import BOOLEAN, FLOAT64, INT64, MACHINE, NONE, WEAK_TYPES, ArrayType, ScalarType, Type
from kernelyard.tasks.runtime.shipped.values import look_up

_RESULTS = {**WEAK_TYPES, bytes: BYTES, type(None): NONE}


@dataclass(frozen=True)
class Call:
    """A method of a source of random numbers, with its arguments by name and in their order."""

    cls: ForeignType
    #: None for the one behind the module's own functions.
    source: Handle | None
    name: str
    given: Mapping[str, Term]

    def __getitem__(self, parameter: str) -> Term:
        return self.given.get(parameter, NOTHING)

    @property
    def owner(self) -> Term:
        """What the method is an attribute of."""
        return self.source or Static(look_up(self.cls.module, ""))

    def in_python(self, result: Type = NONE, *, mutates: bool = False) -> Term:
        """Arguments go by position where they can, which is quicker."""
        function = External(self.cls.module, f"{self.cls.name}.{self.name}" if self.source else self.name)
        keywords = dict(self.given)
        args = [*map(keywords.pop, takewhile(self.given.__contains__, _PARAMETERS[self.cls, self.name]))]
        return call_python(function, [self.source, *args] if self.source else args, keywords, result, mutates=mutates)

    def rehearse(self, /, **stand_ins: object) -> Type:
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                made = getattr(_rehearser(self.cls), self.name)(**stand_ins)
        except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
            raise CompileError(f"`{analysis().label}` raises {type(error).__name__}: {error}") from None
        if isinstance(made, np.ndarray):
            return ArrayType(from_dtype(made.dtype), made.ndim, "C")
        return from_dtype(made.dtype) if isinstance(made, np.generic) else _RESULTS[type(made)]

    def quickly(self, routine: str, parameters: Sequence[Value | None], result: Type) -> Term:
        """By a routine if it has all its parameters and the result is one number, and otherwise as `in_python`."""
        values = [value for value in parameters if value is not None]
        machine = MACHINE.get(result) if isinstance(result, ScalarType) else None
        if len(values) < len(parameters) or not isinstance(result, ScalarType) or machine not in (FLOAT64, INT64):
            return self.in_python(result)
        source, detail = self.source.buffer if self.source else NULL, Routine(routine, MACHINE[result])
        number, drawn = analysis().append(DRAW, (source, *values), (detail.result, BOOLEAN), detail)

        def slowly() -> Sequence[Value]:
            return arguments.number(self.in_python(result)).parts

        return Scalar(result, flow.choose(drawn, lambda: (number,), slowly, flow.USUALLY))

    def bounds(self, low: str, high: str) -> list[Value | None]:
        """For a routine. A single bound is the upper one."""
        if self[high] is NOTHING:
            return [ZERO, as_integer(self[low])]
        return [as_integer(self[low]), as_integer(self[high])]


@cache
def _rehearser(cls: ForeignType) -> Any:
    return np.random.default_rng(0) if cls.name == "Generator" else look_up(cls.module, cls.name)(0)


def stand_in(term: Term, number: int = 1) -> object:
    """A value of a number's or an array's type, with every length one, or a constant itself."""
    if isinstance(term, Array):
        return np.full((1,) * term.ndim, number, to_dtype(term.dtype))
    if isinstance(term, Scalar):
        return kind_of(term).python_class(term)(number)
    if isinstance(term, Static):
        return term.value
    raise arguments.wrong(term, "a number, an array or a constant")


def as_real(term: Term) -> Value | None:
    return astype(term, FLOAT64).value if isinstance(term, Scalar) and term.type.kind != "c" else None


def as_integer(term: Term) -> Value | None:
    fits = isinstance(term, Scalar) and (term.type.kind == "i" or (term.type.kind == "u" and term.type.bits < 64))
    return astype(arguments.number(term), INT64).value if fits else None


def padded(values: Sequence[Value | None]) -> list[Value | None]:
    """Each routine that imitates a library's takes two parameters."""
    return [*values, *[constant(FLOAT64, 0.0)] * (2 - len(values))]


Lowering = Callable[..., Term]

#: By class and name. Each takes the source, or None for the module's function, and then the arguments.
METHODS: dict[tuple[ForeignType, str], Lowering] = {}
_PARAMETERS: dict[tuple[ForeignType, str], Sequence[str]] = {}


def define(cls: ForeignType, name: str, parameters: Sequence[str], lower: Callable[[Call], Term]) -> None:
    """`parameters` are those that may be given by position. The library judges the keywords."""

    def bind(source: Handle | None, /, *args: Term, **keywords: Term) -> Term:
        given = dict(zip(parameters, args, strict=False))
        if len(args) > len(parameters):
            raise CompileError(f"`{analysis().label}` takes at most {len(parameters)} positional arguments")
        if twice := given.keys() & keywords.keys():
            raise CompileError(f"`{analysis().label}` is given `{min(twice)}` twice")
        return lower(Call(cls, source, name, given | keywords))

    _PARAMETERS[cls, name] = parameters
    register(cls, name, bind)


def register(cls: ForeignType, name: str, lowering: Lowering) -> None:
    """Give a method a meaning, and the module's function of that name too, unless the class is `Generator`."""

    def method(owner: Handle, /, *args: Term, **keywords: Term) -> Term:
        if not isinstance(owner.type, ForeignType) or (owner.type, name) not in METHODS:
            raise CompileError(f"the attribute `{name}` of {type_of(owner)} is not supported")
        return METHODS[owner.type, name](owner, *args, **keywords)

    METHODS[cls, name] = lowering
    lowers((Handle, name))(method)
    if cls.name in ("RandomState", "Random") and (function := getattr(look_up(cls.module, ""), name, None)):
        lowers(function)(lambda *args, **keywords: lowering(None, *args, **keywords))


def constructor(function: Callable[..., object], result: ForeignType) -> None:
    named = External(result.module, function.__name__)
    lowers(function)(lambda *args, **keywords: call_python(named, args, keywords, result))
