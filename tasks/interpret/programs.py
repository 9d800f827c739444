"""Typed IR as a Python function: taking its arguments apart, and putting its result together."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.casting import from_dtype
from kernelyard.tasks.analyze.term_types import free_axes
from kernelyard.tasks.dialects.memory import Buffer, to_dtype
from kernelyard.tasks.interpret import records
from kernelyard.tasks.interpret.interpreter import Interpreter
from kernelyard.tasks.ir.units import Program
from kernelyard.tasks.model import types
from kernelyard.tasks.model.record_types import NamedTupleType, RecordsType
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.model.types import ArrayType, ListType, OptionalType, ScalarType, TupleType, Type

_WEAK = {types.BOOL: bool, types.INT: int, types.FLOAT: float, types.COMPLEX: complex}
_SIMPLE: dict[type, Type] = {cls: kind for kind, cls in _WEAK.items()} | {type(None): types.NONE}


def type_of(value: object) -> Type:
    """The type that a signature must have, to take a value as it is."""
    if type(value) in _SIMPLE:
        return _SIMPLE[type(value)]
    if type(value) is tuple:
        return TupleType(tuple(map(type_of, value)))
    if (found := records.type_of(value, type_of)) is not None:
        return found
    if isinstance(value, np.generic):
        return from_dtype(value.dtype)
    if type(value) is not np.ndarray or any(stride % value.itemsize for stride in value.strides):
        raise TypeError(f"a kernel takes numbers, aligned arrays, None and tuples, and not this {type(value).__name__}")
    layout: types.Layout = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
    return ArrayType(from_dtype(value.dtype), value.ndim, layout)


def runnable(program: Program) -> Callable[..., Any]:
    """A function of arguments that have the program's types."""
    interpreter = Interpreter(
        lambda constant: Buffer() if constant.type is types.BUFFER else constant.value, explicit=program.explicit
    )
    entry, parameters, result = interpreter.entry(program.entry), TupleType(program.parameters), program.result

    def run(*arguments: Any) -> Any:
        leaves: list[Any] = []
        _take_apart(parameters, arguments, leaves)
        return _assemble(result, iter(entry(*leaves)), listed=False)

    def run_on_numbers(*arguments: Any) -> Any:
        """Python's own real numbers are their own leaves."""
        for position in ints:
            if not -(2**63) <= arguments[position] < 2**63:
                return run(*arguments)
        return entry(*arguments)[0]

    ints = [position for position, kind in enumerate(program.parameters) if kind is types.INT]
    chosen = run_on_numbers if {*program.parameters, result} <= {types.BOOL, types.INT, types.FLOAT} else run
    calls = len(program.entry.reachable()) > 1 or program.entry.recursive
    return deep_recursion()(chosen) if calls else chosen


def _take_apart(kind: Type, value: Any, leaves: list[Any]) -> None:
    if kind is types.INT:
        if not -(2**63) <= value < 2**63:
            raise OverflowError(f"{value} does not fit in 64 bits")
        leaves.append(value)
    elif isinstance(kind, ScalarType):
        number = value if kind.weak else value.item()
        leaves += (number.real, number.imag) if kind.kind == "c" else (number,)
    elif isinstance(kind, TupleType):
        for item, part in zip(kind.items, value, strict=True):
            _take_apart(item, part, leaves)
    elif isinstance(kind, RecordsType):
        leaves += records.take_apart(kind, value)
    elif isinstance(kind, ArrayType):
        leaves += (Buffer.of(value), *value.shape, *(value.strides[k] // value.itemsize for k in free_axes(kind)))


def _assemble(kind: Type, leaves: Iterator[Any], *, listed: bool, present: bool = True) -> Any:
    """In a list, an array has a word for its address and one for every stride. What is absent only uses up leaves."""
    if isinstance(kind, ScalarType):
        number = complex(next(leaves), next(leaves)) if kind.kind == "c" else next(leaves)
        return number if kind.weak else to_dtype(kind).type(number)
    if isinstance(kind, TupleType):
        items = [_assemble(item, leaves, listed=listed, present=present) for item in kind.items]
        return records.named_tuple(kind.cls)._make(items) if isinstance(kind, NamedTupleType) else tuple(items)
    if isinstance(kind, RecordsType):
        carrier = _geometry(kind.carrier, leaves, listed)
        return records.assemble(kind, *carrier) if present else None
    if isinstance(kind, OptionalType):
        present = next(leaves) and present
        value = _assemble(kind.present, leaves, listed=listed, present=present)
        return value if present else None
    if isinstance(kind, ListType):
        held = next(leaves).owner
        starts = range(0, len(held.words), held.width) if present else ()
        return [_assemble(kind.element, iter(held.words[k : k + held.width]), listed=True) for k in starts]
    if not isinstance(kind, ArrayType):
        return None
    buffer, shape, strides = _geometry(kind, leaves, listed)
    return buffer.view(to_dtype(kind.dtype), shape, strides) if present else None


def _geometry(kind: ArrayType, leaves: Iterator[Any], listed: bool) -> tuple[Any, list[int], list[int]]:
    buffer, *_ = (next(leaves) for _ in range(1 + listed))
    shape = [next(leaves) for _ in range(kind.ndim)]
    strides = [next(leaves) if listed or k in free_axes(kind) else _implied(kind, shape, k) for k in range(kind.ndim)]
    return buffer, shape, strides


def _implied(kind: ArrayType, shape: Sequence[int], axis: int) -> int:
    return math.prod(shape[axis + 1 :] if kind.layout in ("C", "c") else shape[:axis])
