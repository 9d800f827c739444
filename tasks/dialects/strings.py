"""Joining strings. All else that they do is done on arrays of their codes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kernelyard.tasks.dialects import heap
from kernelyard.tasks.dialects.memory import Buffer
from kernelyard.tasks.ir.core import Statement, Value
from kernelyard.tasks.ir.effects import Effects
from kernelyard.tasks.ir.operations import Dialect
from kernelyard.tasks.model.types import BUFFER, UINT8, Type

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("strings", part_of=heap.dialect)

_BYTE = np.dtype(np.uint8)


class _Concatenate:
    """The result may be a longer view of the first string's memory: see `ky_concatenate`."""

    @staticmethod
    def infer(detail: None, *operands: Value) -> Type:
        return BUFFER

    @staticmethod
    def evaluate(kind: Type, detail: None, first: Buffer, length: int, second: Buffer, other_length: int) -> Buffer:
        made = Buffer.new(UINT8, (length + other_length,))
        np.concatenate([first.view(_BYTE, (length,)), second.view(_BYTE, (other_length,))], out=made.memory)
        return made

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        slot = out.slot(s.result)
        data = out.call("ky_concatenate", "ptr", out.context, slot, f"ptr {out.owner(s['first'])}", *s.args)
        out.bind([s.result], iter([data, out.temporary(f"load ptr, {slot}")]))
        out.succeeds(s, out.temporary(f"icmp ne ptr {data}, null"))


CONCATENATE = dialect.define(
    "concatenate",
    "first first_bytes second second_bytes",
    Effects(reads="first second", aliases="first", allocates=True, raises=True),
    _Concatenate,
    cost=50,
)
