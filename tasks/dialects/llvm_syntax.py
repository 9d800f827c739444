"""How types and constants are written in LLVM text."""

from __future__ import annotations

import struct

from kernelyard.tasks.ir.core import Constant
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, COMPLEX64, COMPLEX128, DTYPES, FLOAT32, FLOAT64, LIMITS, Type

#: Owners, as `ky_owner` lays them out: of every constant array, and of memory that is writable but not counted.
CONSTANT_OWNER, ABSENT_OWNER = "@constant", "@absent"

#: The count of an owner that is never freed.
IMMORTAL = -1
#: The size of `ky_object`, the header of every heap object.
OBJECT_WORDS = 4
#: The words at which `ky_owner` has `read_only`, and `ky_list` has `length` and `words`.
OWNER_READ_ONLY, LIST_LENGTH, LIST_WORDS = 1, OBJECT_WORDS, OBJECT_WORDS + 1

#: As a register holds each type. A buffer takes two: this one, and its owner.
LLVM: dict[Type, str] = {dtype: f"i{dtype.bits}" for dtype in DTYPES if dtype in LIMITS}
LLVM |= {BOOLEAN: "i1", FLOAT32: "float", FLOAT64: "double", BUFFER: "ptr"}

#: As an array holds it.
STORED = LLVM | {BOOLEAN: "i8", COMPLEX64: "[2 x float]", COMPLEX128: "[2 x double]"}


def suffix(kind: Type) -> str:
    """As an intrinsic's name ends."""
    return "f64" if kind is FLOAT64 else "f32" if kind is FLOAT32 else LLVM[kind]


def literal(constant: Constant) -> str:
    if constant.type is BUFFER:
        return "null"
    if isinstance(constant.value, float):
        return "0x" + struct.pack(">d", constant.value).hex().upper()
    return str(constant.value).lower()


def string(data: bytes) -> str:
    """The type and contents of a constant that holds these bytes."""
    escaped = "\\" + data.hex("\\") if data else ""
    return f'[{len(data)} x i8] c"{escaped}"'
