"""Reading and writing the elements of buffers that already exist."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from kernelyard.tasks.dialects.arith import ADD, EXACT, plain, same_type
from kernelyard.tasks.dialects.llvm_syntax import STORED
from kernelyard.tasks.ir.core import ONE, TRUE, ZERO, Statement, Value
from kernelyard.tasks.ir.operations import Dialect, Operation, Trait
from kernelyard.tasks.ir.ordering import at_most
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, ScalarType, Type

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("array", refusal="uses an array", hint="use group `loops` or `numpy`")

_PARTS = {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}


class Access(NamedTuple):
    """An element type, and for a complex one which part."""

    dtype: ScalarType
    part: int = 0
    #: Whether the address may be any byte's.
    packed: bool = False
    #: For a field of one record, `record+offset`. Alias metadata is made of it.
    field: str = ""

    @property
    def type(self) -> ScalarType:
        return _PARTS.get(self.dtype, self.dtype)

    @property
    def alignment(self) -> int:
        return 1 if self.packed else self.type.itemsize


def accesses(dtype: ScalarType) -> Sequence[Access]:
    return (Access(dtype, 0), Access(dtype, 1)) if dtype.kind == "c" else (Access(dtype),)


def _address(out: Emitter, s: Statement) -> str:
    dtype, part = s.detail[:2]
    field = f", i64 {part}" if dtype.kind == "c" else ""
    return out.temporary(f"getelementptr inbounds {STORED[dtype]}, ptr {out[s.args[0]]}, i64 {out[s.args[1]]}{field}")


def _promises(out: Emitter, access: Access) -> str:
    alias = out.module.field_tag(access.field) if access.field else ""
    return f"align {access.alignment}{alias}"


class _Load:
    @staticmethod
    def infer(access: Access, buffer: Value, offset: Value) -> Type:
        return access.type

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        kind = s.detail.type
        load = f"load {STORED[kind]}, ptr {_address(out, s)}, {_promises(out, s.detail)}"
        out.define(s.result, f"icmp ne i8 {out.temporary(load)}, 0" if kind is BOOLEAN else load)


LOAD = dialect.define("load", Trait.READS, _Load)


class _Store:
    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        kind, value = s.detail.type, out[s.args[2]]
        value = out.temporary(f"zext i1 {value} to i8") if kind is BOOLEAN else value
        out.line(f"store {STORED[kind]} {value}, ptr {_address(out, s)}, {_promises(out, s.detail)}")


STORE = dialect.define("store", Trait.WRITES, _Store)


class _Advance:
    """The same memory, starting some elements further on."""

    infer = same_type

    @staticmethod
    def simplify(dtype: ScalarType, buffer: Value, offset: Value) -> Value | None:
        return buffer if offset is ZERO else None

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.define(s.result, f"getelementptr {STORED[s.detail]}, ptr {out[s.args[0]]}, i64 {out[s.args[1]]}")
        out.owners[s.result] = out.owner(s.args[0])


ADVANCE = dialect.define("advance", Trait.PURE, _Advance)


#: A read-only buffer that holds the bytes in the detail.
DATA = dialect.define("data", Trait.PURE, infer=lambda data: BUFFER, emit=lambda out, s: out.data(s.result, s.detail))


class _Protect:
    """The same memory, for a view that NumPy makes read-only. The optimize stage refuses a write that may reach one."""

    infer = same_type

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.alias(s.result, out[s.args[0]])
        out.owners[s.result] = out.owner(s.args[0])


PROTECT = dialect.define("protect", Trait.PURE, _Protect)


#: The stride of an axis of a reshaped view or, for axis -1, whether there is such a view: see `ky_restride`.
RESTRIDE = dialect.define(
    "restride",
    Trait.PURE,
    infer=same_type,
    emit=lambda out, s: out.alias(s.result, out.call("ky_restride", "i64", *s.args, fixed=3, pure=True)),
)


def base(buffer: Value) -> Value:
    """The buffer that another was derived from."""
    while (operands := buffer.operands_if(ADVANCE) or buffer.operands_if(PROTECT)) is not None:
        buffer = operands[0]
    return buffer


class _Writable:
    @staticmethod
    def infer(detail: None, buffer: Value) -> Type:
        return BOOLEAN

    @staticmethod
    def simplify(detail: None, buffer: Value) -> Value | None:
        source = base(buffer).source
        return TRUE if source is not None and source.op.allocates else None

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.alias(s.result, out.is_writable(s.args[0]))


WRITABLE = dialect.define("writable", Trait.PURE, _Writable)


class _Wrap:
    """An index, counted from the end of an axis of the given length if it is negative."""

    infer = same_type

    @staticmethod
    def simplify(detail: None, index: Value, length: Value) -> Value | None:
        return index if index.low >= 0 else ADD(index, length, detail=EXACT) if index.high < 0 else None

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        index, length = s.args
        negative = out.temporary(f"icmp slt {out.typed(index)}, {out[ZERO]}")
        wrapped = out.temporary(f"add {out.typed(index)}, {out[length]}")
        choices = f"{out.spell(index.type)} {wrapped}, {out.typed(index)}"
        out.define(s.result, f"select {out.spell(BOOLEAN)} {negative}, {choices}")


WRAP = dialect.define("wrap", Trait.PURE | Trait.LANEWISE, _Wrap)


class _Inside:
    """Whether `0 <= index < length`."""

    @staticmethod
    def infer(detail: None, index: Value, length: Value) -> Type:
        return BOOLEAN

    @staticmethod
    def evaluate(kind: Type, detail: None, index: int, length: int) -> bool:
        return 0 <= index < length

    @staticmethod
    def simplify(detail: None, index: Value, length: Value) -> Value | None:
        return TRUE if index.low >= 0 and at_most(index, length, 1) else None

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.define(s.result, f"icmp ult {out.typed(s.args[0])}, {out[s.args[1]]}")


INSIDE = dialect.define("inside", Trait.PURE | Trait.LANEWISE, _Inside)


# Whole-array statements. The optimize stage fuses them, and then turns them into loops.


def _covers(length: Value, part: Value) -> bool:
    while plain(length) is not plain(part):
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
        x, y = out[s.args[0]], out[s.args[1]]
        out.define(s.result, f"select i1 {out.temporary(f'icmp eq i64 {x}, 1')}, i64 {y}, i64 {x}")


BROADCAST = dialect.define("broadcast", Trait.PURE, _Broadcast)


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
        return index if length.low > 1 or at_most(index, plain(length), 1) else None

    @staticmethod
    def bounds(detail: None, index: Value, length: Value) -> tuple[int, int]:
        return 0, max(length.high - 1, 0)

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        single = out.temporary(f"icmp eq i64 {out[s.args[1]]}, 1")
        out.define(s.result, f"select i1 {single}, i64 0, i64 {out[s.args[0]]}")


STRETCH = dialect.define("stretch", Trait.PURE, _Stretch)


def unstretched(index: Value) -> Value:
    """The loop's own index, of which this may be a stretch."""
    return (index.operands_if(STRETCH) or (index,))[0]


class Window(NamedTuple):
    """A view, as the leading operands of `element` and `assign` spell it."""

    buffer: Value
    offset: Value
    shape: Sequence[Value]
    strides: Sequence[Value]
    indices: Sequence[Value]

    @staticmethod
    def of(op: object, args: Sequence[Value]) -> Window:
        rank = (len(args) - 2) // (3 if op is ELEMENT else 2)
        return Window(args[0], args[1], args[2 : 2 + rank], args[2 + rank : 2 + 2 * rank], args[2 + 2 * rank :])


#: A load, by a window and its indices, inside a whole-array statement. It may be replaced by the computation
#: that would have filled the buffer.
ELEMENT = dialect.define("element", Trait.READS, infer=lambda access, *operands: access.type)

#: Stores into each element of a window what its region yields for that element's indices. The region never raises,
#: and all its reads happen before the first store.
ASSIGN: Operation = dialect.define(
    "assign", Trait.READS | Trait.WRITES, counters=lambda args: [(ZERO, n) for n in Window.of(ASSIGN, args).shape]
)

#: Runs its region once. That holds as many nested loops as the detail says, which read each `element` about once.
SWEEP = dialect.define("sweep", Trait.READS | Trait.RAISES, emit=lambda out, s: out.run_once(s))
