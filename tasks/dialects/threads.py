"""Running a loop's iterations on the runtime's threads. Only the optimize stage emits these."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.llvm_syntax import ABSENT_OWNER
from kernelyard.tasks.ir.core import Procedure, Statement, Value
from kernelyard.tasks.ir.effects import UNKNOWN, Effects, Trait
from kernelyard.tasks.ir.operations import Dialect
from kernelyard.tasks.model.types import BUFFER, INT64, Type

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("threads", part_of=flow.dialect)

#: The runtime's KY_MAX_CHUNKS.
MAX_CHUNKS = 256


class _Plan:
    """How many iterations make a chunk, or zero if the loop must run in order: see `ky_plan`.

    The operands are the loop's work, its start and stop, and the values that the formulas in the detail are given.
    """

    @staticmethod
    def infer(formulas: bytes, *operands: Value) -> Type:
        return INT64

    @staticmethod
    def evaluate(kind: Type, formulas: bytes, *operands: object) -> int:
        return 0  # The interpreter runs every loop in order, and so never reaches a `parallel_for`.

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        formulas = f"ptr {out.module.constant(s.detail, 4)}"
        out.alias(s.result, out.call("ky_plan", "i64", formulas, *s.args, fixed=4))


PLAN = dialect.define("plan", "work start stop *given", Effects(opaque=True), _Plan)


class _ParallelFor:
    """Calls the procedure in the detail for each chunk of a range, and gives a buffer of what the calls return.

    The arguments are for the whole loop. Each chunk has its own first two, the start and the stop.
    """

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        start, stop, *shared = s.rest
        words, width = _stack_words(out, 2 * len(shared)), len(s.detail.results)
        for position, value in enumerate(shared):
            out.write_word(value, out.word(words, 2 * position))
            if value.type is BUFFER:
                out.line(f"store ptr {out.owner(value)}, ptr {out.word(words, 2 * position + 1)}")
        partials = _stack_words(out, MAX_CHUNKS * width)
        job = f"ptr {_chunk_function(out, s.detail)}", f"ptr {words}", f"ptr {partials}", f"i64 {width}"
        status = out.call("ky_parallel_for", "i32", out.context, *job, s["work"], start, stop, s["size"])
        out.succeeds(s, out.temporary(f"icmp eq i32 {status}, 0"))
        out.alias(s.result, partials)
        out.owners[s.result] = ABSENT_OWNER


PARALLEL_FOR = dialect.define(
    "parallel_for", "work size *arguments", UNKNOWN, _ParallelFor, traits=Trait.CALL | Trait.UNCOUNTED
)

#: The word at a position in what `parallel_for` gave, as the type in the detail.
PARTIAL = dialect.define(
    "partial",
    "partials position",
    Effects(reads="partials"),
    infer=lambda kind, partials, position: kind,
    emit=lambda out, s: out.read_word(s.result, out.word(out[s["partials"]], out[s["position"]])),
)


def _stack_words(out: Emitter, count: int) -> str:
    return out.stack(f"[{count} x i64]")


def _chunk_function(caller: Emitter, procedure: Procedure) -> str:
    """A `ky_chunk` that calls the procedure."""
    out = type(caller)(caller.module)
    start, stop, *shared = args = [Value(param.type) for param in procedure.region.params]
    out.bind((start, stop), iter(("%start", "%stop")))
    for position, value in enumerate(shared):
        out.read_word(value, out.word("%shared", 2 * position))
        if value.type is BUFFER:
            out.owners[value] = out.temporary(f"load ptr, ptr {out.word('%shared', 2 * position + 1)}")
    results = [Value(kind) for kind in procedure.results]
    out.propagate(out.invoke(procedure, args, results))
    for position, result in enumerate(results):
        out.write_word(result, out.word("%results", position))
    out.lines += ["ret i32 0", "failed:", "ret i32 1"]
    name = out.module.symbol(f"{procedure.name}.chunk")
    out.finish(f"internal i32 {name}({out.context}, i64 %start, i64 %stop, ptr %shared, ptr %results)")
    return name
