"""Untyped IR, on Python's and NumPy's own objects."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from inspect import Parameter, Signature
from types import MethodType
from typing import Any

from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.interpret.boxing import named_tuple
from kernelyard.tasks.interpret.interpreter import Frame, Interpreter, Step, Translation, stepping
from kernelyard.tasks.ir.core import Procedure, Statement
from kernelyard.tasks.ir.units import Unit
from kernelyard.tasks.model import functions
from kernelyard.tasks.model.record_types import NamedTupleClass
from kernelyard.tasks.resolve.extension.shipping import unpack
from kernelyard.tasks.runtime.shipped.errors import make
from kernelyard.tasks.runtime.shipped.values import look_up


class Interpreted:
    """A function, or a closure, whose body is untyped IR."""

    def __init__(
        self,
        interpreter: Interpreter,
        procedure: Procedure,
        defaults: Callable[[], Mapping[str, Any]],
        held: Sequence[Any] = (),
    ) -> None:
        self.__name__ = procedure.name
        self._interpreter, self._procedure, self._defaults, self._held = interpreter, procedure, defaults, held
        parameters = procedure.parameters
        self._positional_count = -1 if len(parameters.names) != parameters.positional else parameters.positional

    @cached_property
    def _entry(self) -> Callable[..., Sequence[Any]]:
        return self._interpreter.entry(self._procedure)

    @cached_property
    def __signature__(self) -> Signature:
        parameters, defaults = self._procedure.parameters, self._defaults()
        made = []
        for position, name in enumerate(parameters.names):
            kind: Any = Parameter.KEYWORD_ONLY
            if position < parameters.positional:
                only = position < parameters.positional_only
                kind = Parameter.POSITIONAL_ONLY if only else Parameter.POSITIONAL_OR_KEYWORD
            elif parameters.variadic and name == parameters.names[-1]:
                kind = Parameter.VAR_POSITIONAL
            made.append(Parameter(name, kind, default=defaults.get(name, Parameter.empty)))
        return Signature(sorted(made, key=lambda parameter: parameter.kind))

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        if keywords or len(args) != self._positional_count:
            bound = self.__signature__.bind(*args, **keywords)
            bound.apply_defaults()
            args = tuple(bound.arguments[name] for name in self._procedure.parameters.names)
        return self._entry(*self._held, *args)[0]


class Functions:
    """Units that call each other, by key."""

    def __init__(self, units: Mapping[str, Unit]) -> None:
        self._units = units
        self._interpreter = Interpreter(lambda constant: self._materialise(constant.value))
        self._made: dict[str, Interpreted] = {}

    def __getitem__(self, key: str) -> Interpreted:
        if key not in self._made:
            unit = self._units[key]
            self._made[key] = Interpreted(
                self._interpreter,
                unit.entry,
                lambda: {name: self._materialise(value) for name, value in unit.defaults.items()},
            )
        return self._made[key]

    def _materialise(self, constant: object) -> Any:
        """The object that resolve recorded."""
        match constant:
            case functions.Callee(key):
                return self[key]
            case functions.External("numba", "prange"):
                return range
            case functions.External(module, name):
                return look_up(module, name)
            case functions.Shipped(name):
                return unpack(constant)[name]
            case functions.UserException(module, name, base):
                found = look_up(module, name) if module in sys.modules and "<" not in name else None
                return found or type(make(f"{module}:{name}:{base}", []))
            case functions.NamedTuple(fields, values, home):
                module, name = home or ("", "constant")
                return named_tuple(NamedTupleClass(module, name, fields))._make(map(self._materialise, values))
            case functions.Entries(cls, keys, values):
                items = self._materialise(keys)
                return look_up("builtins", cls)(
                    items if values is None else zip(items, self._materialise(values), strict=True)
                )
            case functions.UserClass(module, name):  # Its methods run in Python, and not from their IR.
                return look_up(module, name)
            case functions.UserObject(cls, attributes) if cls.enum_bases:
                return self._materialise(cls)(attributes["_value_"])
            case functions.UserObject(cls, attributes):
                made = object.__new__(self._materialise(cls))
                for name, value in attributes.items():
                    object.__setattr__(made, name, self._materialise(value))
                return made
            case functions.BoundMethod(function, owner):
                return MethodType(self._materialise(function), self._materialise(owner))
            case NamedTupleClass():
                return named_tuple(constant)
            case tuple() | list():
                return type(constant)(map(self._materialise, constant))
        return constant


@stepping(untyped.CLOSURE)
def _closure(t: Translation, s: Statement) -> Step:
    names, read, target = s.detail.parameters.defaulted, t.reader(s.rest), t.slot(s.result)

    def close(frame: Frame) -> None:
        held = read(frame)
        split = len(held) - len(names)
        defaults = dict(zip(names, held[split:], strict=True))
        frame[target] = Interpreted(t.interpreter, s.detail, lambda: defaults, held[:split])

    return close
