"""Calls to Python's own code at run time, for what must be done its way: printing, Unicode's tables, parsing a float.

The operands are the leaves of the arguments, and the results those of the value. The interpreter has a step for each.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from kernelyard.tasks.dialects import heap
from kernelyard.tasks.dialects.words import read_words, write_words
from kernelyard.tasks.ir.core import Procedure, Statement, integer
from kernelyard.tasks.ir.effects import ALL, Effects
from kernelyard.tasks.ir.operations import Dialect
from kernelyard.tasks.model.object_types import PythonCall

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("cpython", part_of=heap.dialect, refusal="calls Python at run time", hint="use group `numpy`")


def _emit(out: Emitter, s: Statement) -> None:
    call: PythonCall = s.detail
    arguments, results = (out.stack(f"[{len(kind.words) + 1} x i64]") for kind in (call.arguments, call.result))
    write_words(out, call.arguments, arguments, s.args)
    number = integer(out.module.python_calls.index(call))
    status = out.call("ky_call_python", "i32", out.context, number, f"ptr {arguments}", f"ptr {results}")
    read_words(out, call.result, results, s.results[:-1])
    out.succeeds(s, out.temporary(f"icmp eq i32 {status}, 0"))


_EFFECTS = Effects(reads=ALL, allocates=True, raises=True, opaque=True)
CALL = dialect.define("call", "*leaves", _EFFECTS, cost=1000, emit=_emit)
#: For a function that writes to the arrays among its arguments.
MUTATE = dialect.define("mutate", "*leaves", replace(_EFFECTS, writes=ALL), cost=1000, emit=_emit)


def python_calls(procedures: Iterable[Procedure]) -> tuple[PythonCall, ...]:
    """The distinct calls, in the order of their numbers."""
    found = (s.detail for procedure in procedures for s in procedure.region.walk() if s.op.dialect is dialect)
    return tuple(dict.fromkeys(found))
