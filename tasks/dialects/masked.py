"""Reading and storing through a boolean mask of all of an array's axes. `optimize/masks.py` decides how."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kernelyard.tasks.dialects import heap
from kernelyard.tasks.dialects.memory import Buffer, to_dtype
from kernelyard.tasks.dialects.whole_array import IndexedView, viewed
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.ir.effects import Effects
from kernelyard.tasks.ir.operations import Dialect
from kernelyard.tasks.model.types import BUFFER, INT64, UINT8, ScalarType, Type

dialect = Dialect("masked", part_of=heap.dialect)


class Masked(NamedTuple):
    """A mask, and a view of the same shape."""

    mask: IndexedView
    view: IndexedView

    @staticmethod
    def of(operands: Sequence[Any]) -> Masked:
        """From the operands that start at `mask`."""
        mask, mask_offset, buffer, offset, *geometry = operands
        rank = len(geometry) // 3
        shape, mask_strides, strides = (geometry[k * rank : (k + 1) * rank] for k in range(3))
        return Masked(
            IndexedView(mask, mask_offset, shape, mask_strides, ()), IndexedView(buffer, offset, shape, strides, ())
        )


def _holds(mask: IndexedView) -> Any:
    return viewed(mask, UINT8) != 0


#: How many of a mask's items hold.
TALLY = dialect.define(
    "tally",
    "mask offset *geometry",
    Effects(reads="mask"),
    infer=lambda detail, *operands: INT64,
    evaluate=lambda kind, detail, *operands: int(_holds(IndexedView.of(None, operands)).sum()),
)


class _Selected:
    """A new vector of the `count` items of a view where a mask holds, in C order."""

    @staticmethod
    def infer(dtype: ScalarType, *operands: Value) -> Type:
        return BUFFER

    @staticmethod
    def evaluate(kind: Type, dtype: ScalarType, count: int, *operands: Any) -> Buffer:
        (mask, view), made = Masked.of(operands), Buffer.new(dtype, [count])
        made.view(to_dtype(dtype), [count])[...] = viewed(view, dtype)[_holds(mask)]
        return made


SELECTED = dialect.define(
    "selected",
    "count mask mask_offset buffer offset *geometry",
    Effects(reads="mask buffer", allocates=True),
    _Selected,
)


def _place(kind: None, dtype: ScalarType, values: Buffer, length: int, count: int, *operands: Any) -> None:
    mask, view = Masked.of(operands)
    if count:
        viewed(view, dtype)[_holds(mask)] = np.array(values.view(to_dtype(dtype), [length]))


#: Stores a contiguous vector, whose length is `count` or one, at the `count` places of a view where a mask holds.
#: The vector shares no memory with the view, and the mask is read before the first store.
PLACE = dialect.define(
    "place",
    "values length count mask mask_offset buffer offset *geometry",
    Effects(reads="values mask", writes="buffer"),
    evaluate=_place,
)
