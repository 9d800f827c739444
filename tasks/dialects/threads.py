"""Running a loop's iterations on the runtime's threads. Only the optimize stage emits these."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from kernelyard.tasks.dialects.llvm_syntax import ABSENT_OWNER
from kernelyard.tasks.ir.core import Procedure, Statement, Value
from kernelyard.tasks.ir.operations import Dialect, Trait
from kernelyard.tasks.model.types import BUFFER, INT64, Type

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("threads")

#: The runtime's KY_MAX_PIECES.
MAX_PIECES = 256


class _Plan:
    """How many iterations make a piece, or zero if the loop must run in order: see `ky_plan`.

    The operands are the loop's work, its start and stop, and the values that the formulas in the detail are given.
    """

    @staticmethod
    def infer(formulas: bytes, *operands: Value) -> Type:
        return INT64

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        formulas = f"ptr {out.module.constant(s.detail, 4)}"
        out.alias(s.result, out.call("ky_plan", "i64", formulas, *s.args, fixed=4))


PLAN = dialect.define("plan", Trait.READS, _Plan)


class Spreading(NamedTuple):
    """The operands of `spread`."""

    work: Value
    size: Value
    #: For the whole loop. Each piece has its own first two, the start and the stop.
    arguments: Sequence[Value]
    written: Sequence[Value]

    @staticmethod
    def of(s: Statement) -> Spreading:
        end = 2 + len(s.detail.region.params)
        return Spreading(s.args[0], s.args[1], s.args[2:end], s.args[end:])


class _Spread:
    """Calls the procedure in the detail for each piece of a range, and gives a buffer of what the calls return."""

    @staticmethod
    def written(s: Statement) -> Sequence[Value]:
        return Spreading.of(s).written

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        work, size, (start, stop, *shared), _ = Spreading.of(s)
        words, width = _stack_words(out, 2 * len(shared)), len(s.detail.results)
        for position, value in enumerate(shared):
            out.write_word(value, out.word(words, 2 * position))
            if value.type is BUFFER:
                # A staged buffer has no owner, and the loop that fills it asks for none.
                out.line(
                    f"store ptr {out.owners.setdefault(value, ABSENT_OWNER)}, ptr {out.word(words, 2 * position + 1)}"
                )
        partials = _stack_words(out, MAX_PIECES * width)
        job = f"ptr {_piece_function(out, s.detail)}", f"ptr {words}", f"ptr {partials}", f"i64 {width}"
        status = out.call("ky_spread", "i32", out.context, *job, work, start, stop, size)
        out.propagate(out.temporary(f"icmp eq i32 {status}, 0"))
        out.alias(s.result, partials)
        out.owners[s.result] = ABSENT_OWNER


SPREAD = dialect.define("spread", Trait.READS | Trait.WRITES | Trait.RAISES, _Spread)

#: The word at a position in what `spread` gave, as the type in the detail.
PARTIAL = dialect.define(
    "partial",
    Trait.READS,
    infer=lambda kind, partials, position: kind,
    emit=lambda out, s: out.read_word(s.result, out.word(out[s.args[0]], out[s.args[1]])),
)


def _stack_words(out: Emitter, count: int) -> str:
    return out.stack(f"[{count} x i64]")


def _piece_function(caller: Emitter, procedure: Procedure) -> str:
    """A `ky_piece` that calls the procedure."""
    out = type(caller)(caller.module)
    start, stop, *shared = args = [Value(param.type) for param in procedure.region.params]
    out.bind((start, stop), iter(("%start", "%stop")))
    for position, value in enumerate(shared):
        out.read_word(value, out.word("%shared", 2 * position))
        if value.type is BUFFER:
            out.owners[value] = out.temporary(f"load ptr, ptr {out.word('%shared', 2 * position + 1)}")
    results = [Value(kind) for kind in procedure.results]
    out.invoke(procedure, args, results)
    for position, result in enumerate(results):
        out.write_word(result, out.word("%results", position))
    out.lines += ["ret i32 0", "failed:", "ret i32 1"]
    name = f"@piece.{len(out.module.functions)}"
    out.finish(f"internal i32 {name}({out.context}, i64 %start, i64 %stop, ptr %shared, ptr %results)")
    return name
