"""Memory order: working it out at run time, and the marks by which `analyze.visibility` learns who can tell it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from kernelyard.tasks.dialects import array
from kernelyard.tasks.dialects.arith import same_type
from kernelyard.tasks.ir.core import Statement, Value
from kernelyard.tasks.ir.effects import PURE, Effects
from kernelyard.tasks.ir.operations import Dialect
from kernelyard.tasks.model.interface import Visible
from kernelyard.tasks.model.types import BOOLEAN, Type

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("orders", part_of=array.dialect)


def _out_of_order(steps: Sequence[int], ndim: int, outer: int, inner: int) -> bool | None:
    """Whether every model that has both axes steps further along the inner one. None if no model has both."""
    pairs = [(x, y) for x, y in zip(steps[outer::ndim], steps[inner::ndim], strict=True) if x >= 0 and y >= 0]
    return all(x < y for x, y in pairs) if pairs else None


class _SortedStride:
    """The stride of one axis of a new array that follows the order of others: see `ky_sorted_stride`."""

    infer = same_type

    @staticmethod
    def evaluate(kind: Type, detail: None, axis: int, from_last: int, ndim: int, count: int, *numbers: int) -> int:
        placed: list[int] = []
        for new in range(ndim)[:: -1 if from_last else 1]:
            place = len(placed)
            for k, old in reversed(list(enumerate(placed))):
                swapped = _out_of_order(numbers[ndim:], ndim, min(new, old), max(new, old))
                if swapped is False:
                    break
                place = k if swapped else place
            placed.insert(place, new)
        stride = 1
        for faster in placed[: placed.index(axis)] if from_last else placed[placed.index(axis) + 1 :]:
            stride *= numbers[faster]
        return (stride + 2**63) % 2**64 - 2**63

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.alias(s.result, out.call("ky_sorted_stride", "i64", *s.args, fixed=4, pure=True))


SORTED_STRIDE = dialect.define("sorted_stride", "axis from_last ndim count *numbers", PURE, _SortedStride)

#: The details of a `stride`: nothing is known of its axis, or that is nearly always the fastest, or is not.
ANY, FASTEST, SLOWER = "any", "fastest", "slower"


class _Stride:
    """Its operand, a stride that was chosen at run time. The detail tells those who choose an order of loops."""

    infer = same_type

    @staticmethod
    def evaluate(kind: Type, likely: str, x: int) -> int:
        return x

    @staticmethod
    def bounds(likely: str, x: Value) -> tuple[int, int]:
        return 0 if likely == SLOWER else -(2**63), 2**63 - 1  # Vectors expect a stride of any sign to be one.

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.alias(s.result, out[s["x"]])


STRIDE = dialect.define("stride", "x", PURE, _Stride)


#: Whether NumPy may compute an operator in the memory of a temporary. That takes `backtrace`, which Windows lacks.
REUSES_TEMPORARIES = dialect.define(
    "reuses_temporaries",
    "",
    PURE,
    infer=lambda detail: BOOLEAN,
    evaluate=lambda kind, detail: sys.platform != "win32",
    folds=lambda detail: False,
    emit=lambda out, s: out.alias(s.result, "false" if out.module.target.system == "windows" else "true"),
)


# The marks. None outlives the analyze stage.


class Following(NamedTuple):
    #: Whether the kernel has only guessed the order.
    guessed: bool
    #: What it depends on in the models.
    depends_on: Visible


#: NumPy takes a new array's order from others, its models.
FOLLOWS = dialect.define("follows", "buffer *models", Effects(reads="models"))
#: A value or an exception depends on how an array is stored, in the ways that the detail gives.
INSPECTS = dialect.define("inspects", "buffer", Effects(reads="buffer"))
#: Which way some view of an array runs depends on more than which way the array does: on what the detail gives.
TURNS = dialect.define("turns", "buffer", Effects(reads="buffer"))
#: As `inspects` of both, if they may be parts of one array.
MAY_OVERLAP = dialect.define("may_overlap", "buffer source", Effects(reads="buffer source"))


class Sharing(NamedTuple):
    """Of an operation that gives a view if it can, and otherwise a copy."""

    depends_on: Visible
    #: Whether the result has the same strides either way.
    contiguous: bool
    #: Whether, as it was compiled, it never copies.
    certain: bool


#: Gives its first operand, the result of such an operation on the second.
MAY_SHARE = dialect.define("may_share", "buffer source", Effects(aliases="buffer"), infer=same_type)
