"""The same arguments as other kinds of scalar, and in other layouts. A package converts those, or refuses them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from kernelyard.tasks.tools.trials.captured_calls import Call

_WIDE = {bool: np.bool_, int: np.int64, float: np.float64, complex: np.complex128}
_NARROW = {int: np.int32, float: np.float32, np.int64: np.int32, np.float64: np.float32}


def _as_numpy_scalar(types: dict[Any, Any], value: Any) -> Any:
    return np.asarray(value).astype(types[type(value)])[()] if type(value) in types else value


def _transposed_in_memory(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or value.ndim < 2:
        return value
    return np.array(value, order="F" if value.flags.c_contiguous else "C")


def _with_gaps(value: Any) -> Any:
    return np.repeat(value, 2, axis=-1)[..., ::2] if isinstance(value, np.ndarray) and value.ndim else value


_CHANGES = partial(_as_numpy_scalar, _WIDE), partial(_as_numpy_scalar, _NARROW), _transposed_in_memory, _with_gaps


def _changed(value: Any, change: Callable[[Any], Any], done: dict[int, Any]) -> Any:
    """`done` keeps an array that is passed twice one array."""
    if isinstance(value, tuple):
        items = tuple(_changed(item, change, done) for item in value)
        return value if all(new is old for new, old in zip(items, value, strict=True)) else items
    if id(value) not in done:
        done[id(value)] = change(value)
    return done[id(value)]


def other_forms(call: Call) -> Iterator[Call]:
    for change in _CHANGES:
        values = call.values()
        if (changed := _changed(values, change, {})) is not values:
            yield Call.of(changed)
