"""The runtime's routines, done by NumPy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.casting import to_dtype
from kernelyard.tasks.dialects import heap
from kernelyard.tasks.interpret.machine import Machine, meaning
from kernelyard.tasks.interpret.memory import Buffer, views
from kernelyard.tasks.ir.core import Statement
from kernelyard.tasks.ir.types import DTYPES


def _matrix(dtype: np.dtype[Any], rows: int, columns: int, buffer: Buffer, *strides: int) -> Any:
    return buffer.view(dtype, (rows, columns), strides)


def _kind(stable: int) -> Any:
    return "stable" if stable else None


#: What each writes to its last operand, from the dtype and the others. A matrix is a buffer and two strides.
_ROUTINES: dict[str, Callable[..., Any]] = {
    "matmul": lambda t, rows, inner, columns, *x: _matrix(t, rows, inner, *x[:3]) @ _matrix(t, inner, columns, *x[3:6]),
    "solve": lambda t, n, columns, *x: np.linalg.solve(_matrix(t, n, n, *x[:3]), _matrix(t, n, columns, *x[3:6])),
    "inv": lambda t, n, *x: np.linalg.inv(_matrix(t, n, n, *x[:3])),
    "det": lambda t, n, *x: np.linalg.det(_matrix(t, n, n, *x[:3])),
    "cholesky": lambda t, upper, n, *x: np.linalg.cholesky(_matrix(t, n, n, *x[:3]), upper=bool(upper)),
    "singular_values": lambda t, rows, columns, *x: np.linalg.svdvals(_matrix(t, rows, columns, *x[:3])),
    "sort": lambda t, stable, n, values: np.sort(values.view(t, (n,)), kind=_kind(stable)),
    "argsort": lambda t, stable, n, values, out: np.argsort(values.view(t, (n,)), kind=_kind(stable)),
}


@meaning(heap.ROUTINE)
def _routine(machine: Machine, s: Statement) -> Callable[..., Any]:
    if s.detail.name == "ky_copy":
        return lambda *operands: np.copyto(*views(*operands))
    compute = _ROUTINES[s.detail.name.removeprefix("ky_numpy_").removeprefix("ky_small_")]

    def run(dtype: int, *operands: Any) -> None:
        with np.errstate(all="ignore"):
            result = np.asarray(compute(to_dtype(DTYPES[dtype]), *operands))
        operands[-1].view(result.dtype, result.shape)[...] = result

    return run
