"""Everything that allocates: new arrays, lists, and the runtime's routines that need room to work."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from kernelyard.tasks.dialects.llvm_syntax import ABSENT_OWNER
from kernelyard.tasks.ir.core import FALSE, ZERO, Statement, Value, integer
from kernelyard.tasks.ir.operations import Dialect, Trait
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, INT64, MAX_EXTENT, Type

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("heap", refusal="allocates", hint="pass the array in, or use group `numpy`")

_NEW = Trait.ALLOCATES | Trait.RAISES


def _allocate(out: Emitter, buffer: Value, itemsize: int, zeroed: bool, shape: Sequence[Value]) -> str:
    sizes = [integer(itemsize), integer(zeroed), integer(len(shape)), *shape]
    data = out.call("ky_allocate", "noalias ptr", out.context, out.slot(buffer), *sizes, fixed=5)
    out.propagate(out.temporary(f"icmp ne ptr {data}, null"))
    out.escape(data)
    return data


class _Allocate:
    """A buffer for an array of the given lengths. The detail is the dtype, and whether it starts as zeros."""

    @staticmethod
    def infer(detail: object, *shape: Value) -> Type:
        return BUFFER

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        dtype, zeroed = s.detail
        if size := out.in_frame.get(s.result):
            out.alias(s.result, out.stack(f"[{size} x i8], align 16"))
            out.owners[s.result] = ABSENT_OWNER
            # Even for `np.empty`: unset stack memory is `undef`, and LLVM takes a branch on that to be unreachable.
            out.call("llvm.memset.p0.i64", "void", s.result, "i8 0", integer(size), FALSE)
            return
        out.alias(s.result, _allocate(out, s.result, dtype.itemsize, zeroed, s.args))
        out.owners[s.result] = out.temporary(f"load ptr, {out.slot(s.result)}")
        for length in s.args:
            if length.low < 0:
                out.call("llvm.assume", "void", f"i1 {out.temporary(f'icmp sge {out.typed(length)}, 0')}")


ALLOCATE = dialect.define("allocate", _NEW, _Allocate)


#: A new C-ordered buffer, filled with what its region yields for each element's indices. The region never raises.
GENERATE = dialect.define("generate", Trait.READS | Trait.ALLOCATES, counters=lambda shape: [(ZERO, n) for n in shape])

#: Lets go of a buffer after its last use.
RELEASE = dialect.define("release", Trait.RAISES, emit=lambda out, s: out.release(s.args[0]))


class _Overlaps:
    """Whether storing into one view may change what is yet to be read from others: see `ky_overlaps`."""

    @staticmethod
    def infer(detail: None, *operands: Value) -> Type:
        return BOOLEAN

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.define(s.result, f"icmp ne i32 {out.call('ky_overlaps', 'i32', *s.args, fixed=2, pure=True)}, 0")


OVERLAPS = dialect.define("overlaps", Trait.PURE, _Overlaps)


class _Stage:
    """Where an assignment stores: its destination or, if the first operand holds, a new buffer of the given lengths."""

    @staticmethod
    def infer(dtype: Type, needed: Value, destination: Value, *shape: Value) -> Type:
        return BUFFER

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        needed, destination, *shape = s.args
        before, cold, end = out.current, out.label(), out.label()
        out.line(f"br i1 {out[needed]}, label %{cold}, label %{end}")
        out.block(cold)
        data, after = _allocate(out, s.result, s.detail.itemsize, False, shape), out.current
        out.line(f"br label %{end}")
        out.block(end)
        out.define(s.result, f"phi ptr [{out[destination]}, %{before}], [{data}, %{after}]")


STAGE = dialect.define("stage", Trait.RAISES, _Stage)


class Routine(NamedTuple):
    """A function of the runtime that takes the call's state and then the operands, and returns 0 or fails."""

    name: str
    #: The position of the operand that it writes.
    written: int
    #: If it is variadic, how many of its parameters are not.
    fixed: int | None = None


class _Routine:
    @staticmethod
    def written(s: Statement) -> Sequence[Value]:
        return [s.args[s.detail.written]]

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        status = out.call(s.detail.name, "i32", out.context, *s.args, fixed=s.detail.fixed)
        out.propagate(out.temporary(f"icmp eq i32 {status}, 0"))


ROUTINE = dialect.define("routine", Trait.READS | Trait.WRITES | Trait.RAISES, _Routine)


# Lists. An element is a run of words, laid out as a result of its type would be.

#: The fields of a `ky_list`, in words.
_LENGTH, _WORDS = 2, 3


class _NewList:
    """The detail is an element's width in words, and a mask of those that are owners."""

    @staticmethod
    def infer(detail: object) -> Type:
        return BUFFER

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        made = out.call("ky_list_new", "ptr", out.context, out.slot(s.result), *map(integer, s.detail))
        out.propagate(out.temporary(f"icmp ne ptr {made}, null"))
        out.alias(s.result, made)
        out.owners[s.result] = made


NEW_LIST = dialect.define("list", _NEW, _NewList)


class _Length:
    @staticmethod
    def infer(detail: None, items: Value) -> Type:
        return INT64

    @staticmethod
    def bounds(detail: None, items: Value) -> tuple[int, int]:
        return 0, MAX_EXTENT

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.define(s.result, f"load i64, ptr {out.word(out.owner(s.args[0]), _LENGTH)}")


LENGTH = dialect.define("length", Trait.READS, _Length)


class _Insert:
    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        status = out.call("ky_list_insert", "i32", out.context, f"ptr {out.owner(s.args[0])}", s.args[1])
        out.propagate(out.temporary(f"icmp eq i32 {status}, 0"))


INSERT = dialect.define("insert", Trait.WRITES | Trait.RAISES, _Insert)


class _Reserve:
    """Room in a list for `count * times` more elements, or MemoryError. The operands are the list and those two."""

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        items, count, times = s.args
        status = out.call("ky_list_reserve", "i32", out.context, f"ptr {out.owner(items)}", count, times)
        out.propagate(out.temporary(f"icmp eq i32 {status}, 0"))


RESERVE = dialect.define("reserve", Trait.WRITES | Trait.RAISES, _Reserve)


DELETE = dialect.define(
    "delete",
    Trait.WRITES,
    emit=lambda out, s: out.call("ky_list_delete", "void", out.context, f"ptr {out.owner(s.args[0])}", s.args[1]),
)


def _word(out: Emitter, s: Statement) -> str:
    words = out.temporary(f"load ptr, ptr {out.word(out.owner(s.args[0]), _WORDS)}")
    return out.word(words, out[s.args[1]])


class Word(NamedTuple):
    """What a list holds at a word. A buffer is its owner and, unless it is a list, its address in the next word."""

    type: Type
    addressed: bool = False


class _Get:
    @staticmethod
    def infer(word: Word, items: Value, position: Value) -> Type:
        return word.type

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        address = _word(out, s)
        if s.detail.type is not BUFFER:
            return out.read_word(s.result, address)
        out.owners[s.result] = out.temporary(f"load ptr, ptr {address}")
        out.read_word(s.result, out.word(address, int(s.detail.addressed)))
        out.retain(s.result)
        out.hold(s.result)


GET = dialect.define("get", Trait.READS, _Get)


class _Put:
    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        address, value = _word(out, s), s.args[2]
        if value.type is not BUFFER:
            return out.write_word(value, address)
        out.retain(value)
        out.call("ky_hold", "void", out.context, f"ptr {address}", f"ptr {out.owner(value)}")
        if s.detail.addressed:
            out.write_word(value, out.word(address, 1))


PUT = dialect.define("put", Trait.WRITES, _Put)
