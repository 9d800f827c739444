"""The term for a number, Python's or NumPy's. `numbers` has its kind."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kernelyard.tasks.analyze.terms.protocol import Term
from kernelyard.tasks.ir.core import Constant, Value, constant
from kernelyard.tasks.model.types import BOOL, BOOLEAN, FLOAT, INT, MACHINE, ScalarType


@dataclass(slots=True, eq=False)
class Scalar(Term):
    type: ScalarType
    #: One value, or the real and imaginary parts.
    parts: Sequence[Value]
    #: For a case of a union: the same number, already converted to the union's principal type.
    promoted: Scalar | None = None

    @property
    def value(self) -> Value:
        return self.parts[0]

    @property
    def literal(self) -> Any:
        """The number, if it is known at compile time, and otherwise None."""
        numbers = [part.value for part in self.parts if isinstance(part, Constant)]
        return None if len(numbers) < len(self.parts) else complex(*numbers) if len(numbers) > 1 else numbers[0]


def scalar(kind: ScalarType, number: Any) -> Scalar:
    numbers = (number.real, number.imag) if kind.kind == "c" else (number,)
    return Scalar(kind, [constant(MACHINE[kind], part) for part in numbers])


def python_int(value: Value) -> Scalar:
    return Scalar(INT, (value,))


def python_bool(value: Value | bool) -> Scalar:
    return Scalar(BOOL, (value if isinstance(value, Value) else constant(BOOLEAN, value),))


def python_float(value: Value) -> Scalar:
    return Scalar(FLOAT, (value,))


def numpy_scalar(value: Value) -> Scalar:
    assert isinstance(value.type, ScalarType)
    return Scalar(value.type, (value,))
