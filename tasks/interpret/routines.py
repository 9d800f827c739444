"""The runtime's routines, done by NumPy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.casting import to_dtype
from kernelyard.tasks.dialects import heap
from kernelyard.tasks.interpret.interpreter import Machine, meaning
from kernelyard.tasks.interpret.memory import Buffer, views
from kernelyard.tasks.ir.core import Statement
from kernelyard.tasks.model.types import DTYPES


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


def _count(to: Buffer, *operands: Any) -> None:
    to.view(np.dtype(np.int64), ())[...] = np.count_nonzero(views(*operands)[0].view(np.uint8))


def _compress(to: Buffer, *operands: Any) -> None:
    mask, source = views(*operands)
    chosen = source[mask.view(np.uint8) != 0]
    to.view(chosen.dtype, chosen.shape)[...] = chosen


def _offsets(to: Buffer, ndim: int, *operands: Any) -> None:
    (mask,), strides = views(ndim, *operands[:-ndim]), operands[-ndim:]
    offsets = np.argwhere(mask.view(np.uint8)) @ np.array(strides, np.int64)
    to.view(offsets.dtype, offsets.shape)[...] = offsets


_ON_VIEWS: dict[str, Callable[..., None]] = {
    "ky_copy": lambda *operands: np.copyto(*views(*operands)),
    "ky_count": _count,
    "ky_compress": _compress,
    "ky_offsets": _offsets,
}


@meaning(heap.ROUTINE)
def _routine(machine: Machine, s: Statement) -> Callable[..., Any]:
    if s.detail.name in _ON_VIEWS:
        return _ON_VIEWS[s.detail.name]
    compute = _ROUTINES[s.detail.name.removeprefix("ky_numpy_").removeprefix("ky_small_")]

    def run(dtype: int, *operands: Any) -> None:
        with np.errstate(all="ignore"):
            result = np.asarray(compute(to_dtype(DTYPES[dtype]), *operands))
        operands[-1].view(result.dtype, result.shape)[...] = result

    return run
