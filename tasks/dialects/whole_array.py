"""Statements on whole arrays, and their broadcasting. The optimize stage fuses them, and then turns them into loops."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kernelyard.tasks.dialects import array
from kernelyard.tasks.dialects.arith import same_type, strip_within
from kernelyard.tasks.dialects.array import Access, accesses, load_number, store_number
from kernelyard.tasks.dialects.memory import Buffer, to_dtype
from kernelyard.tasks.ir.core import ONE, ZERO, Statement, Value
from kernelyard.tasks.ir.effects import PURE, Effects, Trait
from kernelyard.tasks.ir.operations import Dialect, Operation
from kernelyard.tasks.ir.ordering import at_most
from kernelyard.tasks.model.types import FLOAT32, FLOAT64, ScalarType, Type

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("whole_array", part_of=array.dialect)


def _covers(length: Value, part: Value) -> bool:
    while strip_within(length) is not strip_within(part):
        operands = length.operands_if(BROADCAST)
        if operands is None:
            return False
        if _covers(operands[1], part):
            return True
        length = operands[0]
    return True


class _Broadcast:
    """The length that two lengths broadcast to, given that they do."""

    infer = same_type

    @staticmethod
    def simplify(detail: None, x: Value, y: Value) -> Value | None:
        return x if y is ONE or _covers(x, y) or x.low > 1 else y if x is ONE or _covers(y, x) or y.low > 1 else None

    @staticmethod
    def bounds(detail: None, x: Value, y: Value) -> tuple[int, int]:
        return min(x.low, y.low), max(x.high, y.high)

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        x, y = out[s["x"]], out[s["y"]]
        out.define(s.result, f"select i1 {out.temporary(f'icmp eq i64 {x}, 1')}, i64 {y}, i64 {x}")


BROADCAST = dialect.define("broadcast", "x y", PURE, _Broadcast, evaluate=lambda kind, detail, x, y: y if x == 1 else x)


def broadcasts_to(part: Value, length: Value) -> bool:
    return part is ONE or _covers(length, part)


class _Stretch:
    """A loop's index, into an axis that is either as long as the loop or of length one."""

    infer = same_type

    @staticmethod
    def simplify(detail: None, index: Value, length: Value) -> Value | None:
        if length.high <= 1 or index is ZERO:
            return ZERO
        if (inner := index.operands_if(STRETCH)) is not None:
            return STRETCH(inner[0], length)
        return index if length.low > 1 or at_most(index, strip_within(length), 1) else None

    @staticmethod
    def bounds(detail: None, index: Value, length: Value) -> tuple[int, int]:
        return 0, max(length.high - 1, 0)

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        single = out.temporary(f"icmp eq i64 {out[s['length']]}, 1")
        out.define(s.result, f"select i1 {single}, i64 0, i64 {out[s['index']]}")


STRETCH = dialect.define(
    "stretch", "index length", PURE, _Stretch, evaluate=lambda kind, detail, index, length: 0 if length == 1 else index
)


def unstretched(index: Value) -> Value:
    """The loop's own index, of which this may be a stretch."""
    return (index.operands_if(STRETCH) or (index,))[0]


class IndexedView(NamedTuple):
    """The operands of an `element`, an `assign` or a `fold`, by name. Only an `element` has indices."""

    buffer: Value
    offset: Value
    shape: Sequence[Value]
    strides: Sequence[Value]
    indices: Sequence[Value]

    @staticmethod
    def of(op: object, args: Sequence[Value]) -> IndexedView:
        rank = (len(args) - 2) // (3 if op is ELEMENT else 2)
        return IndexedView(args[0], args[1], args[2 : 2 + rank], args[2 + rank : 2 + 2 * rank], args[2 + 2 * rank :])


def _offset(view: Any, indices: Sequence[int]) -> Any:
    return view.offset + sum(map(operator.mul, indices, view.strides))


class _Element:
    """A load inside a whole-array statement. Fusion may replace it by what would have filled the buffer."""

    @staticmethod
    def infer(access: Access, *operands: Value) -> Type:
        return access.type

    @staticmethod
    def evaluate(kind: Type, access: Access, *operands: Any) -> Any:
        view: Any = IndexedView.of(ELEMENT, operands)
        return load_number(kind, access, view.buffer, _offset(view, view.indices))


ELEMENT: Operation = dialect.define("element", "buffer offset *geometry", Effects(reads="buffer"), _Element)


def _parts(dtype: ScalarType) -> list[Type]:
    return [access.type for access in accesses(dtype)]


class _Assign:
    """Stores into each element of a view what its region yields for that element's indices.

    The region never raises, and all its reads happen before the first store.
    """

    yields = _parts

    @staticmethod
    def counters(operands: Sequence[Value]) -> list[tuple[Value, Value]]:
        return [(ZERO, length) for length in IndexedView.of(ASSIGN, operands).shape]

    @staticmethod
    def evaluate(kind: None, dtype: ScalarType, compute: Callable[..., Sequence[Any]], *operands: Any) -> None:
        view: Any = IndexedView.of(ASSIGN, operands)
        places = itertools.product(*map(range, view.shape)) if 0 not in view.shape else ()
        for indices, parts in [(indices, compute(*indices)) for indices in places]:
            for access, part in zip(accesses(dtype), parts, strict=True):
                store_number(None, access, view.buffer, _offset(view, indices), part)


ASSIGN: Operation = dialect.define("assign", "buffer offset *geometry", Effects(writes="buffer"), _Assign)

#: A `select` that an `assign` yields, of which `y` is the element that is there already. Where another thread may be
#: writing the same array, such an element must not be stored again. It has no `simplify`, so that `lower` finds it.
MASKED = dialect.define(
    "masked",
    "condition x y",
    PURE,
    traits=Trait.LANEWISE,
    infer=lambda detail, condition, x, y: x.type,
    evaluate=lambda kind, detail, condition, x, y: x if condition else y,
    emit=lambda out, s: out.define(s.result, "select " + ", ".join(map(out.typed, s.args))),
)


class _Generate:
    """A new C-ordered buffer, filled with what its region yields for each element's indices, without raising."""

    yields = _parts

    @staticmethod
    def counters(shape: Sequence[Value]) -> list[tuple[Value, Value]]:
        return [(ZERO, length) for length in shape]

    @staticmethod
    def evaluate(kind: Type, dtype: ScalarType, compute: Callable[..., Sequence[Any]], *shape: int) -> Buffer:
        made, strides = Buffer.new(dtype, shape), [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        _Assign.evaluate(None, dtype, compute, made, 0, *shape, *strides)
        return made


GENERATE = dialect.define("generate", "*shape", Effects(allocates=True), _Generate)


class _GenerateStrided:
    """A `generate` whose lengths are followed by strides. Those leave no gaps, but may put the axes in any order."""

    yields = _parts

    @staticmethod
    def counters(geometry: Sequence[Value]) -> list[tuple[Value, Value]]:
        return [(ZERO, length) for length in geometry[: len(geometry) // 2]]

    @staticmethod
    def evaluate(kind: Type, dtype: ScalarType, compute: Callable[..., Sequence[Any]], *geometry: int) -> Buffer:
        made = Buffer.new(dtype, geometry[: len(geometry) // 2])
        _Assign.evaluate(None, dtype, compute, made, 0, *geometry)
        return made


GENERATE_STRIDED = dialect.define("generate_strided", "*geometry", Effects(allocates=True), _GenerateStrided)
GENERATORS = frozenset((GENERATE, GENERATE_STRIDED))


def generated_shape(s: Statement) -> Sequence[Value]:
    return s.args if s.op is GENERATE else s.args[: len(s.args) // 2]


def viewed(view: Any, dtype: ScalarType) -> Any:
    """An `IndexedView` of the interpreter's as an array."""
    first = view.buffer._replace(start=view.buffer.start + view.offset * dtype.itemsize)
    return first.view(to_dtype(dtype), view.shape, view.strides)


class Reduction(NamedTuple):
    #: Its name in NumPy.
    ufunc: str
    #: The type of the elements, and the one that they are converted to.
    source: ScalarType
    dtype: ScalarType


class _Fold:
    """Reduces a view of real numbers to one, in any order, from the number that changes nothing."""

    @staticmethod
    def infer(reduction: Reduction, *operands: Value) -> Type:
        return FLOAT64 if reduction.ufunc == "add" and reduction.dtype is FLOAT32 else reduction.dtype

    @staticmethod
    def evaluate(kind: ScalarType, reduction: Reduction, *operands: Any) -> Any:
        ufunc, items = getattr(np, reduction.ufunc), viewed(IndexedView.of(FOLD, operands), reduction.source)
        if not items.size and ufunc.identity is None:
            return 0  # The kernel is about to raise.
        with np.errstate(all="ignore"):
            return ufunc.reduce(items.astype(to_dtype(reduction.dtype)), None, to_dtype(kind)).item()


FOLD: Operation = dialect.define("fold", "buffer offset *geometry", Effects(reads="buffer"), _Fold)
