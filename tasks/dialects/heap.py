"""Memory for new arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kernelyard.tasks.dialects.llvm_syntax import ABSENT_OWNER
from kernelyard.tasks.dialects.memory import Buffer
from kernelyard.tasks.ir.core import FALSE, ONE, Statement, Value, integer
from kernelyard.tasks.ir.effects import PURE, Effects, Trait
from kernelyard.tasks.ir.operations import Dialect, View
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, ScalarType, Type

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("heap", refusal="allocates", hint="pass the array in, or use group `numpy`")


class Allocation(NamedTuple):
    dtype: ScalarType
    zeroed: bool = False

    def most_bytes(self, shape: Sequence[Value]) -> int:
        return self.dtype.itemsize * math.prod(max(length.high, 1) for length in shape)


def _buffer(detail: object, *operands: Value) -> Type:
    return BUFFER


def _allocate(out: Emitter, buffer: Value, allocation: Allocation, shape: Sequence[Value]) -> str:
    """The memory's address, which is null after a failure. Its owner is put in the buffer's slot."""
    first = out.context, out.slot(buffer), integer(allocation.dtype.itemsize)
    if len(shape) <= 2 and not allocation.zeroed:
        data = out.call("ky_allocate_matrix", "noalias ptr", *first, *(*shape, ONE, ONE)[:2])
    else:
        sizes = integer(allocation.zeroed), integer(len(shape)), *shape
        data = out.call("ky_allocate", "noalias ptr", *first, *sizes, fixed=5)
    out.escape(data)
    return data


class _Allocate:
    """A buffer for an array of the given lengths."""

    infer = _buffer

    @staticmethod
    def evaluate(kind: Type, allocation: Allocation, *shape: int) -> Buffer:
        return Buffer.new(allocation.dtype, shape, allocation.zeroed)

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.alias(s.result, data := _allocate(out, s.result, s.detail, s.args))
        out.owners[s.result] = out.temporary(f"load ptr, {out.slot(s.result)}")
        facts = [out.temporary(f"icmp sge {out.typed(length)}, 0") for length in s.args if length.low < 0]
        out.succeeds(s, out.temporary(f"icmp ne ptr {data}, null"), facts)


ALLOCATE = dialect.define("allocate", "*shape", Effects(allocates=True, raises=True), _Allocate, cost=200)


class _Local:
    """An `allocate` in the procedure's frame. Each run of the statement gives the same memory."""

    infer = _buffer

    @staticmethod
    def evaluate(kind: Type, allocation: Allocation, *shape: int) -> Buffer:
        return Buffer.new(allocation.dtype, shape, allocation.zeroed, counted=False)

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        size = s.detail.most_bytes(s.args)
        out.alias(s.result, out.stack(f"[{size} x i8], align 16"))
        out.owners[s.result] = ABSENT_OWNER
        # Even for `np.empty`: unset stack memory is `undef`, and LLVM takes a branch on that to be unreachable.
        out.call("llvm.memset.p0.i64", "void", s.result, "i8 0", integer(size), FALSE)


LOCAL = dialect.define("local", "*shape", Effects(allocates=True), _Local, traits=Trait.UNCOUNTED)


def c_arguments(view: View) -> tuple[Value, ...]:
    """A view as `views.h` reads one, after the lengths that all of a call's views share."""
    return view.buffer, integer(view.itemsize), *view.strides


class _Overlaps:
    """Whether storing into the first view may change what is yet to be read from the others: see `ky_overlaps`."""

    @staticmethod
    def infer(detail: None, *operands: Value) -> Type:
        return BOOLEAN

    @staticmethod
    def evaluate(kind: Type, detail: None, ndim: int, count: int, *rest: Any) -> bool:
        described = (rest[start : start + ndim + 2] for start in range(ndim, len(rest), ndim + 2))
        target, *sources = (
            buffer.view(np.dtype((np.void, itemsize)), rest[:ndim], strides) for buffer, itemsize, *strides in described
        )
        own = target.__array_interface__
        return any(np.may_share_memory(target, source) and source.__array_interface__ != own for source in sources)

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.define(s.result, f"icmp ne i32 {out.call('ky_overlaps', 'i32', *s.args, fixed=2, pure=True)}, 0")


OVERLAPS = dialect.define("overlaps", "ndim count *views", PURE, _Overlaps)


def overlaps(target: View, sources: Sequence[View]) -> Value:
    """All the views have one shape."""
    views = [value for view in (target, *sources) for value in c_arguments(view)]
    return OVERLAPS(integer(len(target.shape)), integer(len(sources)), *target.shape, *views)


class _Stage:
    """Where an assignment stores: a new buffer of the given lengths if one is needed, and otherwise its destination.

    It takes no reference to the destination, so the assignment must use that again after its last store.
    """

    infer = _buffer

    @staticmethod
    def evaluate(kind: Type, dtype: ScalarType, needed: bool, destination: Buffer, *shape: int) -> Buffer:
        return Buffer.new(dtype, shape) if needed else destination._replace(owner=None)

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        before, cold, end = out.current, out.label(), out.label()
        out.line(f"br i1 {out[s['needed']]}, label %{cold}, label %{end}")
        out.block(cold)
        data = _allocate(out, s.result, Allocation(s.detail), s.rest)
        owner, made = out.temporary(f"load ptr, {out.slot(s.result)}"), out.temporary(f"icmp ne ptr {data}, null")
        out.line(f"br label %{end}")
        out.block(end)
        out.define(s.result, f"phi ptr [{out[s['destination']]}, %{before}], [{data}, %{cold}]")
        out.owners[s.result] = out.temporary(f"phi ptr [{ABSENT_OWNER}, %{before}], [{owner}, %{cold}]")
        out.succeeds(s, out.temporary(f"phi i1 [true, %{before}], [{made}, %{cold}]"))


STAGE = dialect.define(
    "stage", "needed destination *shape", Effects(aliases="destination", allocates=True, raises=True), _Stage
)
