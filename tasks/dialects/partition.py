"""NumPy's `partition` and `argpartition`, of each row of a contiguous matrix whose dtype is the detail.

They are opaque, which keeps them off threads: they take the GIL, and the thread that waits for a loop may hold it.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from kernelyard.tasks.dialects import heap
from kernelyard.tasks.dialects.memory import Buffer, to_dtype
from kernelyard.tasks.dialects.routines import NUMPY_ROUTINES
from kernelyard.tasks.ir.core import Statement, integer
from kernelyard.tasks.ir.effects import Effects
from kernelyard.tasks.ir.operations import Dialect, Operation
from kernelyard.tasks.model.interface import NumPyRoutine
from kernelyard.tasks.model.types import DTYPES, INT64, ScalarType

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("partition", part_of=heap.dialect)


def _evaluate(
    kind: None, dtype: ScalarType, rows: int, n: int, count: int, kth: Buffer, values: Buffer, out: Buffer | None = None
) -> None:
    matrix, positions = values.view(to_dtype(dtype), (rows, n)), kth.view(to_dtype(INT64), (count,))
    if out is None:
        matrix.partition(positions)
    else:
        out.view(to_dtype(INT64), (rows, n))[...] = np.argpartition(matrix, positions)


def _define(name: str, buffers: str, written: str) -> Operation:
    def emit(out: Emitter, s: Statement) -> None:
        status = out.call(f"ky_numpy_{name}", "i32", out.context, integer(DTYPES.index(s.detail)), *s.args)
        out.succeeds(s, out.temporary(f"icmp eq i32 {status}, 0"))

    effects = Effects("kth values", written, raises=True, opaque=True)
    op = dialect.define(name, f"rows n count {buffers}", effects, cost=math.inf, evaluate=_evaluate, emit=emit)
    NUMPY_ROUTINES[op] = NumPyRoutine(name, "sort")
    return op


PARTITION = _define("partition", "kth values", "values")
ARGPARTITION = _define("argpartition", "kth values out", "out")
