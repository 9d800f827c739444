"""Long tuples and lists of constants. They are read from a table in memory, so their code does not grow with them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from kernelyard.tasks.analyze.terms import FEW_ITEMS, Term, Tuple, is_long_constant, type_of
from kernelyard.tasks.dialects.array import LOOK_UP
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.core import Constant, Value
from kernelyard.tasks.model.types import ScalarType


def are_many_constants(items: Sequence[Term]) -> bool:
    """Whether a loop over these is cheaper than code for each."""
    return is_long_constant(Tuple(items))


def is_table(items: Sequence[Term]) -> bool:
    """Whether these are many constants of one type, so that a loop over them converts none."""
    return are_many_constants(items) and len(set(map(type_of, items))) == 1


def look_up(column: Sequence[Value], k: Value) -> Value | None:
    """`column[k]` as one load, or None unless the column is many constants."""
    numbers = [value.value for value in column if isinstance(value, Constant)]
    kind = column[0].type
    if len(numbers) < len(column) or not isinstance(kind, ScalarType) or len(column) <= FEW_ITEMS:
        return None
    return LOOK_UP(k, detail=(kind, np.array(numbers, to_dtype(kind)).tobytes()))
