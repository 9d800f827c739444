"""Terms: what analysis knows of a Python object.

A term has the object's structure, fixed at compile time, with IR values wherever a number is known only at run time.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from kernelyard.tasks.dialects.arith import MUL
from kernelyard.tasks.dialects.untyped import Unbound
from kernelyard.tasks.ir.core import ONE, Constant, Value, constant
from kernelyard.tasks.model.types import (
    BOOL,
    BOOLEAN,
    COMPLEX,
    COMPLEX64,
    COMPLEX128,
    DTYPES,
    FLOAT,
    FLOAT32,
    FLOAT64,
    INT,
    INT64,
    Layout,
    ScalarType,
    Type,
)

#: The dtype that holds each scalar type.
STRONG = {dtype: dtype for dtype in DTYPES} | {BOOL: BOOLEAN, INT: INT64, FLOAT: FLOAT64, COMPLEX: COMPLEX128}
#: The machine type of each scalar type, or of both its parts.
MACHINE = STRONG | {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64, COMPLEX: FLOAT64}


class Term:
    __slots__ = ()


@dataclass(slots=True, eq=False)
class Scalar(Term):
    type: ScalarType
    #: One value, or the real and imaginary parts.
    parts: Sequence[Value]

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


@dataclass(slots=True, eq=False)
class Array(Term):
    """A view of a buffer. The offset and the strides count elements."""

    dtype: ScalarType
    buffer: Value
    offset: Value
    shape: tuple[Value, ...]
    strides: tuple[Value, ...]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def view(self, shape: Sequence[Value], strides: Sequence[Value], offset: Value | None = None) -> Array:
        return Array(self.dtype, self.buffer, self.offset if offset is None else offset, tuple(shape), tuple(strides))

    def transposed(self, axes: Sequence[int] | None = None) -> Array:
        axes = range(self.ndim)[::-1] if axes is None else axes
        return self.view([self.shape[axis] for axis in axes], [self.strides[axis] for axis in axes])

    @property
    def c_contiguous(self) -> bool:
        return _packed(self.shape[::-1], self.strides[::-1])

    @property
    def f_contiguous(self) -> bool:
        return _packed(self.shape, self.strides)

    @property
    def layout(self) -> Layout:
        """What the strides are certain to be."""
        if self.c_contiguous:
            return "C"
        if self.f_contiguous:
            return "F"
        return "c" if self.strides[-1] is ONE else "f" if self.strides[0] is ONE else "A"


def _packed(shape: Sequence[Value], strides: Sequence[Value]) -> bool:
    """Whether each stride was computed as the one before it times that one's length."""
    step = length = ONE
    for dimension, stride in zip(shape, strides, strict=True):
        if dimension is not ONE:
            if not is_product(stride, step, length):
                return False
            step, length = stride, dimension
    return True


def is_product(value: Value, x: Value, y: Value) -> bool:
    if isinstance(x, Constant) and isinstance(y, Constant):
        return isinstance(value, Constant) and value.value == x.value * y.value
    return value is y if x is ONE else set(value.operands_if(MUL) or ()) == {x, y}


@dataclass(slots=True, eq=False)
class Static(Term):
    """An object known at compile time: None, a string, a dtype, a function, a class, or an int beyond 64 bits."""

    value: Any


NOTHING = Static(None)
UNBOUND = Static(Unbound.UNBOUND)


def static(value: object) -> Static:
    return NOTHING if value is None else UNBOUND if value is Unbound.UNBOUND else Static(value)


@dataclass(slots=True, eq=False)
class Compound(Term):
    """A fixed number of terms. Each subclass says what its tag is."""

    items: Sequence[Term]
    tag: Any = None


class Tuple(Compound):
    """The tag is a namedtuple's field names."""


class Display(Compound):
    """A list that nothing changes. The tag is the set of places where it may have been made."""


class Slice(Compound):
    """Start, stop and step, each an int or None."""


class Range(Compound):
    """Start, stop and step. The tag is true for a `prange`."""


class Closure(Compound):
    """Captured variables, then defaults. The tag is the procedure, and whether those variables may yet change."""


class Method(Compound):
    """The receiver. The tag is the lowering."""


class Text(Compound):
    """The numbers in a string. The tag has its pieces: literal text, or a 1-tuple of a number's format."""


class Raised(Compound):
    """An exception's arguments. The tag is its class, as `ky_fail` spells it."""


@dataclass(slots=True, eq=False)
class List(Term):
    """A list that may change, on the heap."""

    buffer: Value
    element: Type
    origins: frozenset[Hashable]


@dataclass(slots=True, eq=False)
class Maybe(Term):
    """`term` where `present` holds, and otherwise None or an unbound variable."""

    present: Value
    term: Term
    missing: Static


@dataclass(slots=True, eq=False)
class Conflict(Term):
    """Where paths joined with types that have nothing in common. It is an error only if it is used."""

    types: tuple[Type, ...]


@dataclass(slots=True, eq=False)
class Either(Term):
    """A variable after a loop whose first trip changed its type: `after` if the loop ran, and otherwise `before`."""

    ran: Value
    after: Term
    before: Term


@dataclass(slots=True, eq=False)
class Iteration(Term):
    """The items of a loop, by a counter from `start` to just below `stop`.

    As a term it is what `zip`, `enumerate` and `reversed` return, which only one loop can use up.
    """

    start: Value
    stop: Value
    item: Callable[[Value], Term]
    #: For a list, whose length may change while it is iterated: whether there is an item at a count, and how many
    #: there are now.
    more: Callable[[Value], Value] | None = None
    size: Callable[[], Value] | None = None
    #: How many loops enclosed it when it was made; -1 once it is used up.
    depth: int = 0
    parallel: bool = False


def is_sequence(term: Term) -> bool:
    return type(term) is Tuple or type(term) is Display


def is_big(term: Term) -> bool:
    return isinstance(term, Static) and type(term.value) is int
