"""Drawing one random number without a call to Python. The detail names a routine of `runtime/python/draws.c`.

The results are the number and whether it was drawn. A routine may always decline, and the interpreter always does, so
a lowering follows this with the call to Python that it stands for.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from kernelyard.tasks.dialects import heap
from kernelyard.tasks.ir.core import NULL, Statement
from kernelyard.tasks.ir.effects import Effects
from kernelyard.tasks.ir.operations import Dialect
from kernelyard.tasks.model.types import FLOAT64, ScalarType

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("draws", part_of=heap.dialect, refusal="draws random numbers", hint="use group `numpy`")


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
        (source, *parameters), (number, drawn), place = s.args, s.results, out.stack("i64")
        given = "null" if source is NULL else out.owner(source)
        flag = out.call(f"ky_draw_{s.detail.name}", "i8", out.context, f"ptr {given}", f"ptr {place}", *parameters)
        out.define(drawn, f"trunc i8 {flag} to i1")
        out.read_word(number, place)


#: The source is null for the one behind a module's own functions.
DRAW = dialect.define("draw", "source *parameters", Effects(reads="source", opaque=True), _Draw, cost=20)
