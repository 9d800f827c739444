"""Catching exceptions.

The body of a `try` is a procedure of its own that starts with `catch`. If it fails, it releases what it holds like any
other, and then returns zeros as if it had succeeded. The failure stays in the call's state until the next one.
"""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, NoReturn

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.memory import Buffer, HeldObject
from kernelyard.tasks.ir.core import Statement
from kernelyard.tasks.ir.effects import Effects
from kernelyard.tasks.ir.operations import Dialect
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, Type

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("catching", part_of=flow.dialect)

#: The evaluators' last failure.
last_failure: ContextVar[Exception] = ContextVar("last_failure")


def _emit_catch(out: Emitter, s: Statement) -> None:
    out.catches = True


CATCH = dialect.define("catch", "", Effects(opaque=True), evaluate=lambda kind, detail: None, emit=_emit_catch)


class _Matches:
    """Whether the last failure has one of the classes in the detail, each spelt `module:name`."""

    @staticmethod
    def infer(classes: tuple[str, ...]) -> Type:
        return BOOLEAN

    @staticmethod
    def evaluate(kind: Type, classes: tuple[str, ...]) -> bool:
        error = last_failure.get()
        own = (f"{cls.__module__}:{cls.__qualname__}" for cls in type(error).__mro__)
        return not getattr(error, "is_limit", False) and not set(classes).isdisjoint(own)

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        classes = out.module.constant("\0".join([*s.detail, "", ""]).encode(), 1)
        out.define(s.result, f"icmp ne i32 {out.call('ky_failure_is', 'i32', out.context, f'ptr {classes}')}, 0")


MATCHES = dialect.define("matches", "", Effects(opaque=True), _Matches)


def raise_again(kind: None, detail: None) -> NoReturn:
    raise last_failure.get()


#: Fails with the last failure.
RERAISE = dialect.define(
    "reraise", "", Effects(raises=True, opaque=True), evaluate=raise_again, emit=lambda out, s: out.succeeds(s, "false")
)


class _Keep:
    """The last failure as a heap object."""

    @staticmethod
    def infer(detail: None) -> Type:
        return BUFFER

    @staticmethod
    def evaluate(kind: Type, detail: None) -> Buffer:
        return Buffer(owner=HeldObject(last_failure.get()))

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        kept = out.call("ky_keep_failure", "ptr", out.context, out.slot(s.result))
        out.bind([s.result], iter([kept, kept]))
        out.succeeds(s, out.temporary(f"icmp ne ptr {kept}, null"))


KEEP = dialect.define("keep", "", Effects(allocates=True, raises=True, opaque=True), _Keep)


class _Restore:
    """Makes that the last failure again."""

    @staticmethod
    def evaluate(kind: None, detail: None, kept: Buffer) -> None:
        last_failure.set(kept.alive().value)

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.call("ky_restore_failure", "void", out.context, f"ptr {out.owner(s['kept'])}")


RESTORE = dialect.define("restore", "kept", Effects(reads="kept", opaque=True), _Restore)


#: Makes that the cause of the failure that follows. The interpreter leaves causes out.
CAUSE = dialect.define(
    "cause",
    "kept",
    Effects(reads="kept", opaque=True),
    evaluate=lambda kind, detail, kept: None,
    emit=lambda out, s: out.call("ky_set_cause", "void", out.context, f"ptr {out.owner(s['kept'])}"),
)
