"""The generators behind `np.random` and `random` in group `numba`. Each operation is a function of `twisters.c`."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from kernelyard.tasks.dialects import heap
from kernelyard.tasks.dialects.llvm_syntax import LLVM
from kernelyard.tasks.ir.core import Statement
from kernelyard.tasks.ir.effects import Effects
from kernelyard.tasks.ir.operations import Dialect, Operation
from kernelyard.tasks.model.types import FLOAT64, INT64, ScalarType

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("twisters", part_of=heap.dialect, refusal="draws random numbers", hint="use group `numba`")

#: The values of the operand `which`.
NUMPY, PYTHON = 0, 1


@cache
def _interpreted(which: int) -> np.random.RandomState:
    """It seeds and draws in the same way."""
    return np.random.RandomState()


def _define(name: str, operands: str, result: ScalarType | None, evaluate: Callable[..., Any]) -> Operation:
    def emit(out: Emitter, s: Statement) -> None:
        state = out.call("ky_twister_of", "ptr", s["which"], pure=True)
        drawn = out.call(f"ky_twister_{name}", LLVM[result] if result else "void", f"ptr {state}", *s.args[1:])
        if result:
            out.alias(s.result, drawn)

    return dialect.define(
        name,
        operands,
        Effects(opaque=True),
        cost=10,
        infer=lambda detail, *given: result,
        evaluate=lambda kind, detail, which, *given: evaluate(_interpreted(which), *given),
        emit=emit,
    )


#: Only the low 32 bits count.
SEED = _define("seed", "which seed", None, lambda state, seed: state.seed(seed % 2**32))
#: 32 bits.
WORD = _define("word", "which", INT64, lambda state: int(state.randint(2**32, dtype=np.uint32)))
#: From zero to just below one.
UNIT = _define("unit", "which", FLOAT64, lambda state: state.random_sample())
NORMAL = _define("normal", "which", FLOAT64, lambda state: state.standard_normal())
