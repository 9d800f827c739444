"""Reading and writing the elements of buffers that already exist."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kernelyard.tasks.dialects.arith import ADD, EXACT, same_type
from kernelyard.tasks.dialects.llvm_syntax import STORED
from kernelyard.tasks.dialects.memory import Buffer, MemoryFault, to_dtype
from kernelyard.tasks.ir.core import TRUE, ZERO, Statement, Value
from kernelyard.tasks.ir.effects import PURE, Effects, Trait
from kernelyard.tasks.ir.operations import Dialect, View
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
    return out.temporary(
        f"getelementptr inbounds {STORED[dtype]}, ptr {out[s['buffer']]}, i64 {out[s['offset']]}{field}"
    )


def _promises(out: Emitter, access: Access) -> str:
    alias = out.module.field_tag(access.field) if access.field else ""
    return f"align {access.alignment}{alias}"


def _one_element(s: Statement) -> list[View]:
    return [View(s["buffer"], s.detail.dtype.itemsize, (), (), s["offset"])]


@cache
def _packing(kind: ScalarType) -> struct.Struct:
    return struct.Struct(to_dtype(kind).char)


def _locate(access: Access, buffer: Buffer, offset: int) -> tuple[struct.Struct, int]:
    packing = _packing(access.type)
    return packing, buffer.position(offset * access.dtype.itemsize + access.part * packing.size, packing.size)


def load_number(kind: Type, access: Access, buffer: Buffer, offset: int) -> Any:
    packing, position = _locate(access, buffer, offset)
    return packing.unpack_from(buffer.memory, position)[0]


class _Load:
    evaluate = load_number
    touches = _one_element

    @staticmethod
    def infer(access: Access, buffer: Value, offset: Value) -> Type:
        return access.type

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        kind = s.detail.type
        load = f"load {STORED[kind]}, ptr {_address(out, s)}, {_promises(out, s.detail)}"
        out.define(s.result, f"icmp ne i8 {out.temporary(load)}, 0" if kind is BOOLEAN else load)


LOAD = dialect.define("load", "buffer offset", Effects(reads="buffer"), _Load)


def store_number(kind: None, access: Access, buffer: Buffer, offset: int, number: float) -> None:
    if not buffer.memory.flags.writeable:
        raise MemoryFault("a store to a read-only buffer")
    packing, position = _locate(access, buffer, offset)
    packing.pack_into(buffer.memory, position, number)


class _Store:
    evaluate = store_number
    touches = _one_element

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        kind, value = s.detail.type, out[s["value"]]
        value = out.temporary(f"zext i1 {value} to i8") if kind is BOOLEAN else value
        out.line(f"store {STORED[kind]} {value}, ptr {_address(out, s)}, {_promises(out, s.detail)}")


STORE = dialect.define("store", "buffer offset value", Effects(writes="buffer"), _Store)


class _Advance:
    """The same memory, starting some elements further on."""

    infer = same_type

    @staticmethod
    def evaluate(kind: Type, dtype: ScalarType, buffer: Buffer, offset: int) -> Buffer:
        return buffer._replace(start=buffer.start + offset * dtype.itemsize)

    @staticmethod
    def simplify(dtype: ScalarType, buffer: Value, offset: Value) -> Value | None:
        return buffer if offset is ZERO else None

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.define(s.result, f"getelementptr {STORED[s.detail]}, ptr {out[s['buffer']]}, i64 {out[s['offset']]}")
        out.owners[s.result] = out.owner(s["buffer"])


ADVANCE = dialect.define("advance", "buffer offset", Effects(aliases="buffer"), _Advance)


class _LookUp:
    """An item of a constant table. The detail has the items' type and their bytes."""

    @staticmethod
    def infer(table: tuple[ScalarType, bytes], index: Value) -> Type:
        return table[0]

    @staticmethod
    def evaluate(kind: ScalarType, table: tuple[ScalarType, bytes], index: int) -> Any:
        return _packing(kind).unpack_from(table[1], index * kind.itemsize)[0]

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        (kind, data), index = s.detail, out[s["index"]]
        address = out.temporary(f"getelementptr {STORED[kind]}, ptr {out.module.constant(data, 64)}, i64 {index}")
        load = f"load {STORED[kind]}, ptr {address}"
        out.define(s.result, f"icmp ne i8 {out.temporary(load)}, 0" if kind is BOOLEAN else load)


LOOK_UP = dialect.define("look_up", "index", PURE, _LookUp, traits=Trait.GUARDED)


#: A read-only buffer that holds the bytes in the detail.
DATA = dialect.define(
    "data",
    "",
    PURE,
    infer=lambda data: BUFFER,
    evaluate=lambda kind, data: Buffer(np.frombuffer(data, np.uint8)),
    emit=lambda out, s: out.data(s.result, s.detail),
)


class _Protect:
    """The same memory, for a view that NumPy makes read-only."""

    infer = same_type

    @staticmethod
    def evaluate(kind: Type, detail: None, buffer: Buffer) -> Buffer:
        return buffer

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.alias(s.result, out[s["buffer"]])
        out.owners[s.result] = out.owner(s["buffer"])


PROTECT = dialect.define("protect", "buffer", Effects(aliases="buffer"), _Protect, traits=Trait.READ_ONLY)


class _Restride:
    """The stride of an axis of a reshaped view or, for axis -1, whether there is such a view: see `ky_restride`."""

    infer = same_type

    @staticmethod
    def evaluate(kind: Type, detail: None, axis: int, ndim: int, new_ndim: int, *numbers: int) -> int:
        old, wanted = list(zip(numbers[:ndim], numbers[ndim : 2 * ndim], strict=True)), numbers[2 * ndim :]
        if any(length == 0 for length, _ in old):
            return 1
        old = [(length, stride) for length, stride in old if length != 1]
        left = step = answer = 1
        for k in reversed(range(new_ndim)):
            while wanted[k] > 1 and left % wanted[k] and old:
                length, stride = old.pop()
                if left > 1 and stride != step * left:
                    return 0
                step, left = stride if left == 1 else step, left * length
            answer = step if k == axis else answer
            if wanted[k] > 1:
                left, step = left // wanted[k], step * wanted[k]
        return answer

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.alias(s.result, out.call("ky_restride", "i64", *s.args, fixed=3, pure=True))


RESTRIDE = dialect.define("restride", "axis ndim new_ndim *numbers", PURE, _Restride)


class _Writable:
    @staticmethod
    def infer(detail: None, buffer: Value) -> Type:
        return BOOLEAN

    @staticmethod
    def evaluate(kind: Type, detail: None, buffer: Buffer) -> bool:
        return bool(buffer.memory.flags.writeable)

    @staticmethod
    def simplify(detail: None, buffer: Value) -> Value | None:
        source = buffer.base().source
        return TRUE if source is not None and source.op.allocates else None

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.alias(s.result, out.is_writable(s["buffer"]))


WRITABLE = dialect.define("writable", "buffer", PURE, _Writable)


class _Wrap:
    """An index, counted from the end of an axis of the given length if it is negative."""

    infer = same_type

    @staticmethod
    def evaluate(kind: Type, detail: None, index: int, length: int) -> int:
        return index + length if index < 0 else index

    @staticmethod
    def simplify(detail: None, index: Value, length: Value) -> Value | None:
        return index if index.low >= 0 else ADD(index, length, detail=EXACT) if index.high < 0 else None

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        index, length = s["index"], s["length"]
        negative = out.temporary(f"icmp slt {out.typed(index)}, {out[ZERO]}")
        wrapped = out.temporary(f"add {out.typed(index)}, {out[length]}")
        choices = f"{out.llvm_type(index.type)} {wrapped}, {out.typed(index)}"
        out.define(s.result, f"select {out.llvm_type(BOOLEAN)} {negative}, {choices}")


WRAP = dialect.define("wrap", "index length", PURE, _Wrap, traits=Trait.LANEWISE)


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
        if index.low >= 0:
            return TRUE if at_most(index, length, 1) else None
        # LLVM would take the unsigned test of `length - 1` for one of overflow, and each of those makes it compute the
        # whole function's dominators again.
        from_end = (terms := index.operands_if(ADD)) is not None and terms[0] is length
        return index >= 0 if from_end and at_most(index, length, 1) else None

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.define(s.result, f"icmp ult {out.typed(s['index'])}, {out[s['length']]}")


INSIDE = dialect.define("inside", "index length", PURE, _Inside, traits=Trait.LANEWISE)

#: Runs its region once. That holds a reduction's nested loops, as many as the detail says, which read each
#: `whole_array.element` about once, so fusion may move the computing of those elements inside.
SWEEP = dialect.define("sweep", "", PURE, traits=Trait.BRANCH, emit=lambda out, s: out.run_once(s))
