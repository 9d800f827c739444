"""Untyped IR, on Python's and NumPy's own objects."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from inspect import Parameter, Signature
from itertools import islice
from typing import Any, NoReturn

import numpy as np

from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.interpret.interpreter import Machine, Step, Translation, meaning, stepping
from kernelyard.tasks.interpret.records import named_tuple
from kernelyard.tasks.ir.core import Procedure, Statement
from kernelyard.tasks.ir.units import Unit
from kernelyard.tasks.model import functions
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.record_types import NamedTupleClass
from kernelyard.tasks.resolve.extension.shipping import unpack
from kernelyard.tasks.runtime.shipped.values import look_up


class Interpreted:
    """A function, or a closure, whose body is untyped IR."""

    def __init__(
        self,
        machine: Machine,
        procedure: Procedure,
        defaults: Callable[[], Mapping[str, Any]],
        held: Sequence[Any] = (),
    ) -> None:
        self.__name__ = procedure.name
        self._machine, self._procedure, self._defaults, self._held = machine, procedure, defaults, held
        parameters = procedure.parameters
        self._plain = -1 if len(parameters.names) != parameters.positional else parameters.positional

    @cached_property
    def _entry(self) -> Callable[..., Sequence[Any]]:
        return self._machine.entry(self._procedure)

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
        if keywords or len(args) != self._plain:
            bound = self.__signature__.bind(*args, **keywords)
            bound.apply_defaults()
            args = tuple(bound.arguments[name] for name in self._procedure.parameters.names)
        return self._entry(*self._held, *args)[0]


class Functions:
    """Units that call each other, by key."""

    def __init__(self, units: Mapping[str, Unit]) -> None:
        self._units = units
        self._machine = Machine(lambda constant: self._thaw(constant.value))
        self._made: dict[str, Interpreted] = {}

    def __getitem__(self, key: str) -> Interpreted:
        if key not in self._made:
            unit = self._units[key]
            self._made[key] = Interpreted(
                self._machine, unit.entry, lambda: {name: self._thaw(value) for name, value in unit.defaults.items()}
            )
        return self._made[key]

    def _thaw(self, constant: object) -> Any:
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
                return found or type(name.rpartition(".")[2], (look_up(*base.split(":")),), {"__module__": module})
            case functions.NamedTuple(fields, values, home):
                module, name = home or ("", "constant")
                return named_tuple(NamedTupleClass(module, name, fields))._make(map(self._thaw, values))
            case NamedTupleClass():
                return named_tuple(constant)
            case tuple() | list():
                return type(constant)(map(self._thaw, constant))
        return constant


def _spread(items: Sequence[Any], starred: Sequence[bool]) -> Iterator[Any]:
    for item, star in zip(items, starred, strict=False):
        yield from item if star else (item,)


meaning(untyped.APPLY)(lambda machine, s: s.detail)
meaning(untyped.ATTRIBUTE)(lambda machine, s: lambda owner: getattr(owner, s.detail))
meaning(untyped.TUPLE)(lambda machine, s: lambda *items: tuple(_spread(items, s.detail)))
meaning(untyped.LIST)(lambda machine, s: lambda *items: list(_spread(items, s.detail)))


@meaning(untyped.CALL)
def _call(machine: Machine, s: Statement) -> Callable[..., Any]:
    starred, names = s.detail

    def call(callee: Any, *args: Any) -> Any:
        if type(callee) is functions.Opaque:
            raise CompileError(f"this {callee.reason}", None, s.site)
        if not names and True not in starred:
            return callee(*args)
        return callee(*_spread(args, starred), **dict(zip(names, args[len(starred) :], strict=True)))

    return call


@meaning(untyped.COLLECT)
def _collect(machine: Machine, s: Statement) -> Callable[..., Any]:
    return lambda items, item: items.append(item) or items


@stepping(untyped.UNPACK)
def _unpack(t: Translation, s: Statement) -> Step:
    (count, star), whole, write = s.detail, t.slot(s.args[0]), t.writer(s.results)

    def parts(iterable: Any) -> Sequence[Any]:
        items = list(islice(iterable, count + 1 if star is None else None))
        if star is None and len(items) == count:
            return items
        if star is None or len(items) < count - 1:
            raise ValueError(f"{'too many' if len(items) > count else 'not enough'} values to unpack")
        end = len(items) - (count - 1 - star)
        return [*items[:star], items[star:end], *items[end:]]

    return lambda frame: write(frame, parts(frame[whole]))


@meaning(untyped.CLOSURE)
def _closure(machine: Machine, s: Statement) -> Callable[..., Any]:
    names = s.detail.parameters.defaulted

    def close(changing: bool, *held: Any) -> Interpreted:
        split = len(held) - len(names)
        return Interpreted(machine, s.detail, lambda: dict(zip(names, held[split:], strict=True)), held[:split])

    return close


@meaning(untyped.BOUND)
def _bound(machine: Machine, s: Statement) -> Callable[..., Any]:
    def bound(value: Any) -> Any:
        if value is untyped.Unbound.UNBOUND:
            raise UnboundLocalError(
                f"cannot access local variable '{s.detail}' where it is not associated with a value"
            )
        return value

    return bound


@meaning(untyped.FORMAT)
def _format(machine: Machine, s: Statement) -> Callable[..., Any]:
    conversions: dict[str, Callable[[Any], Any]] = {"": lambda value: value, "r": repr, "s": str, "a": ascii}
    return lambda *values: "".join(
        text + format(conversions[conversion](value), spec)
        for (text, conversion, spec), value in zip(s.detail, values, strict=True)
    )


@meaning(untyped.ENTER)
def _enter(machine: Machine, s: Statement) -> Callable[..., Any]:
    def enter(manager: Any) -> None:
        if not isinstance(manager, np.errstate):
            raise CompileError("`with` is supported only for `np.errstate`", None, s.site)

    return enter


@meaning(untyped.SET_SHAPE)
def _set_shape(machine: Machine, s: Statement) -> Callable[..., Any]:
    def set_shape(array: Any, shape: Any, *others: Any) -> Any:
        array.shape = shape
        return array

    return set_shape


@meaning(untyped.RAISE)
def _raise(machine: Machine, s: Statement) -> Callable[..., Any]:
    def throw(exception: Any) -> NoReturn:
        raise exception

    return throw


@meaning(untyped.UNSUPPORTED)
def _unsupported(machine: Machine, s: Statement) -> Callable[..., Any]:
    def refuse() -> NoReturn:
        raise CompileError(s.detail[0], s.detail[1], s.site)

    return refuse
