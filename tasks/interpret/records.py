"""Records and namedtuples as the arguments and results of interpreted kernels."""

from __future__ import annotations

import ast
import collections
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, reduce
from typing import Any

import numpy as np

from kernelyard.tasks.dialects.memory import Buffer
from kernelyard.tasks.model.layouts import records_type
from kernelyard.tasks.model.record_types import (
    NamedTupleClass,
    NamedTupleType,
    RecordsType,
    RecordType,
    element_of,
    numpy_spelling,
)
from kernelyard.tasks.model.types import Layout, Type
from kernelyard.tasks.resolve.named_types import is_named_tuple, named_tuple_class


def type_of(value: Any, type_of_item: Callable[[object], Type]) -> Type | None:
    """The type of records or of a namedtuple, and None for anything else."""
    if is_named_tuple(type(value)) and (cls := named_tuple_class(type(value))):
        return NamedTupleType(tuple(map(type_of_item, value)), replace(cls, defaults=()))
    if isinstance(value, np.ndarray | np.void) and isinstance(record := element_of(value.dtype), RecordType):
        layout: Layout = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
        return records_type(record, None if isinstance(value, np.void) else value.ndim, layout)
    return None


def named_tuple(cls: NamedTupleClass) -> Any:
    found = reduce(lambda owner, name: getattr(owner, name, None), cls.name.split("."), sys.modules.get(cls.module))
    return found if getattr(found, "_fields", None) == cls.fields else _stand_in(cls)


@cache
def _stand_in(cls: NamedTupleClass) -> Any:
    make: Any = collections.namedtuple
    defaults = [ast.literal_eval(text) for _, text in cls.defaults]
    return make(cls.name.rpartition(".")[2], cls.fields, rename=True, defaults=defaults, module=cls.module)


def take_apart(kind: RecordsType, value: Any) -> list[Any]:
    array, unit = np.asarray(value), kind.carrier.dtype.itemsize
    if any(stride % unit for stride, length in zip(array.strides, array.shape, strict=True) if length > 1):
        raise TypeError(f"the strides of these records must be multiples of {unit}")
    return [Buffer.of(array), *array.shape, *(stride // unit for stride in array.strides)]


def assemble(kind: RecordsType, buffer: Buffer, shape: Sequence[int], strides: Sequence[int]) -> Any:
    dtype, steps = np.dtype(numpy_spelling(kind.element)), [stride * kind.carrier.dtype.itemsize for stride in strides]
    array = np.empty(shape, dtype) if 0 in shape else np.ndarray(shape, dtype, buffer.memory, buffer.start, steps)
    return array[()] if kind.single else array
