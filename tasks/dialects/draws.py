"""Drawing one random number without a call to Python. The detail names a routine of `runtime/python/draws.c`.

The results are the number and whether it was drawn. A routine may always decline, and the interpreter always does, so
a lowering follows this with the call to Python that it stands for.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from kernelyard.tasks.dialects import heap
from kernelyard.tasks.dialects.flow import USUALLY
from kernelyard.tasks.ir.core import NULL, TRUE, Statement, Value
from kernelyard.tasks.ir.effects import Effects
from kernelyard.tasks.ir.operations import Dialect
from kernelyard.tasks.model.types import FLOAT64, ScalarType

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter, Join

dialect = Dialect("draws", part_of=heap.dialect, refusal="draws random numbers", hint="use group `numpy`")

#: Words of a `ky_call`, a `ky_foreign` and a `ky_held_leases`.
CALL_LEASES, FOREIGN_VALUE, LAST_KEY, LAST_STATE, LAST_NEXT_DOUBLE = 1, 4, 1, 5, 6
#: The key of the source behind `np.random`'s own functions.
NUMPY_SOURCE = 1


class Routine(NamedTuple):
    name: str
    #: float64 or int64.
    result: ScalarType


class _Draw:
    @staticmethod
    def evaluate(kind: None, routine: Routine, *operands: Any) -> tuple[float, bool]:
        return 0.0 if routine.result is FLOAT64 else 0, False

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        source = "null" if s["source"] is NULL else out.owner(s["source"])
        end = out.join()
        if s.detail.name == "random":
            _emit_under_last_lease(out, s, source, end)
        (number, drawn), flag = s.results, out.stack("i8")
        out.line(f"store i8 0, ptr {flag}")
        operands: list[Value | str] = [out.context, f"ptr {source}", f"ptr {flag}", *s.args[1:]]
        out.alias(number, out.call(f"ky_draw_{s.detail.name}", out.llvm_type(number.type), *operands))
        out.define(drawn, f"icmp eq i8 {out.temporary(f'load i8, ptr {flag}')}, 0")
        out.jump(end, s.results)
        out.arrive(end, s.results)


def _emit_under_last_lease(out: Emitter, s: Statement, source: str, end: Join) -> None:
    """`random` is so quick that a call to its routine would add half to its time. What follows is the rare case."""

    def load(start: str, word: int) -> str:
        return out.temporary(f"load ptr, ptr {out.word(start, word)}")

    def require(condition: str) -> None:
        met = out.label()
        out.line(f"br i1 {out.temporary(condition)}, label %{met}, label %{otherwise}{out.weights(USUALLY)}")
        out.block(met)

    otherwise, leases = out.label(), load(out.context.removeprefix("ptr "), CALL_LEASES)
    require(f"icmp ne ptr {leases}, null")
    key = f"inttoptr (i64 {NUMPY_SOURCE} to ptr)" if source == "null" else load(source, FOREIGN_VALUE)
    require(f"icmp eq ptr {load(leases, LAST_KEY)}, {key}")
    out.define(s.results[0], f"call double {load(leases, LAST_NEXT_DOUBLE)}(ptr {load(leases, LAST_STATE)})")
    out.jump(end, (s.results[0], TRUE))
    out.block(otherwise)


#: The source is null for the one behind a module's own functions.
DRAW = dialect.define("draw", "source *parameters", Effects(reads="source", opaque=True), _Draw, cost=20)
