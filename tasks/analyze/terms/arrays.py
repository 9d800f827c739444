"""Arrays. A view is integers beside a buffer, so slicing one is arithmetic."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kernelyard.tasks.analyze.terms.protocol import Kind, Term
from kernelyard.tasks.dialects.arith import EXACT, MUL, within
from kernelyard.tasks.dialects.array import ADVANCE
from kernelyard.tasks.dialects.orders import INSPECTS
from kernelyard.tasks.ir.core import ONE, ZERO, Constant, Value
from kernelyard.tasks.model.diagnostics import Site
from kernelyard.tasks.model.interface import Visible
from kernelyard.tasks.model.types import MAX_EXTENT, ArrayType, Layout, ScalarType, Type


@dataclass(slots=True, eq=False)
class Array(Term):
    """A view of a buffer. The offset and the strides count elements."""

    dtype: ScalarType
    buffer: Value
    offset: Value
    shape: tuple[Value, ...]
    strides: tuple[Value, ...]
    #: What `nesting` gives, for a view whose strides no longer show it.
    inherited: Sequence[int] | None = None
    #: The term for the same object, if this one is what `np.ascontiguousarray` or the like made of it.
    original: Array | None = None
    #: The author's code that made it, if it is a new array and no view of one.
    made_at: Site | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def view(self, shape: Sequence[Value], strides: Sequence[Value], offset: Value | None = None) -> Array:
        return Array(self.dtype, self.buffer, self.offset if offset is None else offset, tuple(shape), tuple(strides))

    def part(
        self, axes: Sequence[int | None], shape: Sequence[Value], strides: Sequence[Value], offset: Value | None = None
    ) -> Array:
        """A view in which each axis is a slice of the given one of this array or, for None, has length one."""
        made = self.view(shape, strides, offset)
        if len(axes) > 1 and (nesting := self.nesting) is not None:
            kept = (axes.index(axis) for axis in nesting if axis in axes)
            made.inherited = [axis for axis in kept if shape[axis] is not ONE]
        return made

    def transposed(self, axes: Sequence[int] | None = None) -> Array:
        axes = range(self.ndim)[::-1] if axes is None else axes
        return self.part(axes, [self.shape[axis] for axis in axes], [self.strides[axis] for axis in axes])

    def expanded(self, axes: Sequence[int]) -> Array:
        """With new axes of length one, at these places of the result."""
        kept = iter(range(self.ndim))
        sources = [None if axis in axes else next(kept) for axis in range(self.ndim + len(axes))]
        shape = [ONE if axis is None else self.shape[axis] for axis in sources]
        return self.part(sources, shape, [ZERO if axis is None else self.strides[axis] for axis in sources])

    @property
    def nesting(self) -> Sequence[int] | None:
        """The axes that may be longer than one, from the longest stride to the shortest, if that is certain."""
        if self.inherited is not None:
            return self.inherited
        long = [axis for axis, length in enumerate(self.shape) if length is not ONE]
        return long if self.c_contiguous else long[::-1] if self.f_contiguous else None

    def inspect(self, seen: Visible = Visible.STRIDES) -> None:
        """Note that a value or an exception depends on how it is stored."""
        INSPECTS(self.buffer, detail=seen)

    def is_certainly(self, other: Array) -> bool:
        """Whether both are known to be one object."""
        if self is other:
            return True
        if (first := self.original or self) is not (other.original or other):
            return False
        first.inspect(Visible.STRIDES | Visible.BYTES)
        return True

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


def packed_strides(shape: Sequence[Value], order: Layout = "C") -> tuple[Value, ...]:
    strides: list[Value] = [ONE]
    for length in shape[:0:-1] if order == "C" else shape[:-1]:
        strides.append(MUL(strides[-1], length, detail=EXACT))
    return tuple(strides[::-1] if order == "C" else strides)[: len(shape)]


def extent(length: Value) -> Value:
    return within(length, 0, MAX_EXTENT)


class _Arrays(Kind[Array, ArrayType], classes=(Array, ArrayType)):
    def type_of(self, term: Array, literals: bool) -> Type:
        return ArrayType(term.dtype, term.ndim, term.layout)

    def flatten(self, term: Array, kind: ArrayType) -> list[Value]:
        start = ADVANCE(term.buffer, term.offset, detail=term.dtype)
        return [start, *term.shape, *(term.strides[axis] for axis in kind.free_axes)]

    def assemble(self, kind: ArrayType, leaves: Iterator[Value]) -> Term:
        buffer, shape = next(leaves), tuple(extent(next(leaves)) for _ in range(kind.ndim))
        if kind.layout in ("C", "F"):
            strides = packed_strides(shape, kind.layout)
        else:
            strides = tuple(next(leaves) if axis in kind.free_axes else ONE for axis in range(kind.ndim))
        return Array(kind.dtype, buffer, ZERO, shape, strides)

    def join(self, a: Type, b: Type) -> Type | None:
        if not (isinstance(a, ArrayType) and isinstance(b, ArrayType) and (a.dtype, a.ndim) == (b.dtype, b.ndim)):
            return None
        layouts = {a.layout, b.layout}
        return ArrayType(a.dtype, a.ndim, "c" if layouts == {"C", "c"} else "f" if layouts == {"F", "f"} else "A")

    def family(self, kind: ArrayType) -> Hashable:
        return "array", kind.ndim

    def python_class(self, term: Array) -> type:
        return np.ndarray

    def to_result(self, kind: ArrayType) -> Type:
        return kind
