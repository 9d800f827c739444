"""Generate random arguments for a signature, and shrink arguments that show a difference.

Nothing says what a kernel expects of its arguments, so the draws favour what most kernels accept: axes of equal
length, integers that can index them, and now and then sorted vectors and positive definite matrices.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from kernelyard.tasks.model.object_types import is_plain
from kernelyard.tasks.model.record_types import RecordsType
from kernelyard.tasks.model.types import DTYPES, INT, ArrayType, ScalarType, Signature, TupleType, Type
from kernelyard.tasks.tools.trials.captured_calls import Call, arrays_in
from kernelyard.tasks.tools.trials.coercion import PYTHON_TYPES
from kernelyard.tasks.tools.trials.objects import made_up
from kernelyard.tasks.tools.trials.retyping import dtype_of, typed

Array = np.ndarray[Any, Any]

#: 37 reaches the body of a vector loop and its remainder.
_LENGTHS = (3, 4, 2, 5, 1, 8, 3, 37, 6, 0)
_MAX_ELEMENTS = 4096
#: Larger arrays are cut down before their elements are tried one by one.
_FEW_ELEMENTS = 32


def generate(signature: Signature, count: int, *, extremes: bool) -> Iterator[Call]:
    """The same calls every time. With `extremes`, some arrays hold NaN, infinities or the ends of their range."""
    for number in range(count):
        draw = _Draw(number, extremes and number % 7 == 6)
        yield Call.of(tuple(map(draw.value, signature)))


class _Draw:
    def __init__(self, seed: int, extreme: bool) -> None:
        self._rng = np.random.default_rng(seed)
        self._extreme = extreme
        self._length = _LENGTHS[seed % len(_LENGTHS)]
        self._ragged, self._signed, self._wide, self._ordered = self._rng.random(4) < (0.25, 0.5, 0.25, 0.3)
        self._earlier: dict[Type, Array] = {}

    def value(self, kind: Type) -> Any:
        if isinstance(kind, TupleType):
            return tuple(map(self.value, kind.items))
        if isinstance(kind, ArrayType):
            if kind not in self._earlier or self._rng.random() > 0.1:
                self._earlier[kind] = self._array(kind)
            return self._earlier[kind]
        if isinstance(kind, RecordsType):
            records = np.zeros(
                (min(self._length, 8),) * kind.carrier.ndim, dtype_of(kind), "F" if kind.layout == "F" else "C"
            )
            self._fill(records)
            return records[()] if kind.single else records
        if not is_plain(kind):
            return made_up(kind, min(self._length, 8), self._rng, self._held)
        if not isinstance(kind, ScalarType):
            return None
        number = self._numbers(kind, (), wide=self._wide and not kind.weak)[()]
        if kind.kind in "iu" and not self._wide and self._rng.random() < 0.5:
            number = type(number)(self._length)
        return PYTHON_TYPES[kind.kind](number) if kind.weak else number

    def _held(self, kind: Type) -> Any:
        """An int in a container is more often an index than a length."""
        return int(self._rng.integers(max(min(self._length, 8), 1))) if kind is INT else typed(self.value(kind), kind)

    def _fill(self, field: Array) -> None:
        for name in field.dtype.names or ():
            self._fill(field[name])
        for kind in DTYPES:
            if (kind.kind, kind.itemsize) == (field.dtype.kind, field.itemsize):
                field[...] = self._numbers(kind, field.shape, wide=self._wide)

    def _numbers(self, kind: ScalarType, shape: tuple[int, ...], *, wide: bool) -> Array:
        dtype = np.dtype(f"{kind.kind}{kind.itemsize}")
        if kind.kind == "b":
            return np.asarray(self._rng.random(shape) < 0.5)
        if kind.kind in "iu":
            high = min(np.iinfo(dtype).max, 2**20) if wide else max(self._length, 1)
            return np.asarray(self._rng.integers(-high if wide and kind.kind == "i" else 0, high, shape), dtype)
        parts = self._rng.normal(0, 2, (2, *shape)) if self._signed else self._rng.uniform(0.1, 1, (2, *shape))
        return np.asarray(parts[0] + 1j * parts[1] if kind.kind == "c" else parts[0], dtype)

    def _array(self, kind: ArrayType) -> Array:
        longest = int(_MAX_ELEMENTS ** (1 / max(kind.ndim, 1)))
        lengths = self._length + self._rng.integers(-1, 2, kind.ndim) * self._ragged
        shape = tuple(int(length) for length in np.clip(lengths, 0, longest))
        array = self._numbers(kind.dtype, shape, wide=self._wide)
        if self._ordered and kind.ndim == 1:
            array.sort()
        elif self._ordered and kind.dtype.kind == "f" and kind.ndim == 2 and shape[0] == shape[1]:
            array[...] = array @ array.T + np.eye(len(array))
        if self._extreme and kind.dtype.kind in "iuf":
            limits = np.iinfo(array.dtype) if kind.dtype.kind != "f" else None
            # Not the very largest, at which NumPy's own bincount writes out of bounds.
            special = np.array([limits.min, limits.max - 1] if limits else [np.nan, np.inf, -np.inf, 0], array.dtype)
            np.copyto(array, self._rng.choice(special, shape), where=self._rng.random(shape) < 0.3)
            if limits:  # So does its `repeat`, if a sum of them wraps round to a small number.
                array.flat[np.flatnonzero(array == special[1])[1:]] -= limits.max >> 12
        if kind.layout == "A" and shape:
            return np.repeat(array, 2, axis=-1)[..., ::2][::-1][:: -1 if self._ordered else 1]
        return np.asarray(array, order="F" if kind.layout == "F" else "C")


def simplifications(call: Call) -> Iterator[tuple[Any, ...]]:
    """Arguments that are smaller or simpler than these, the largest reduction first."""
    arrays = list({id(array): array for array in arrays_in(call.values())}.values())
    for length in sorted({length for array in arrays for length in array.shape if length > 1}, reverse=True):
        for part in dict.fromkeys([(0, length // 2), (length // 2, length), (0, length - 1), (1, length)]):
            yield _cut(call.values(), length, slice(*part), {})
    yield from _simpler(call.values())


def _cut(value: Any, length: int, part: slice, done: dict[int, Array]) -> Any:
    """Shorten every axis of this length, and the integers that equal it, since they are likely to go together."""
    if isinstance(value, tuple):
        return tuple(_cut(item, length, part, done) for item in value)
    if isinstance(value, np.ndarray):
        index: Any = (*(part if size == length else slice(None) for size in value.shape), ...)
        return done.setdefault(id(value), value[index])
    if isinstance(value, int | np.integer) and value == length:
        return type(value)(part.stop - part.start)
    return value


def _simpler(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for place, item in enumerate(value):
            for simpler in _simpler(item):
                yield (*value[:place], simpler, *value[place + 1 :])
    elif isinstance(value, np.ndarray):
        for axis, length in enumerate(value.shape):
            if length > 1:
                yield value[(*[slice(None)] * axis, slice(length // 2))]
        if value.dtype.kind == "V":
            return
        if value.any():
            yield np.zeros_like(value)
        for index in np.ndindex(value.shape) if value.size <= _FEW_ELEMENTS else ():
            for element in _simpler(value[index]):
                changed = value.copy()
                changed[index] = element
                yield changed
    elif isinstance(value, int | float | complex | np.number | np.bool) and value != 0:
        yield type(value)(0)
        if value != 1:
            yield type(value)(1)
        if isinstance(value, int | np.integer) and abs(int(value)) > 3:
            yield type(value)(int(value) // 2)
        elif isinstance(value, float | np.floating) and np.isfinite(value) and value != round(float(value), 1):
            yield type(value)(round(float(value), 1))
