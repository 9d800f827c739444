"""Pass arrays of the wrong layout, byte order or alignment through copies, unless the caller could tell."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

#: Deciding overlap exactly can take exponential time.
_OVERLAP_EFFORT = 100_000


class Argument:
    def __init__(self, array: Any, layout: str, copied: int, written: int, returned: int) -> None:
        self.given = array
        # One record that is part of an array becomes a view of it. Any other shares no memory, and needs no copy.
        self.array = np.asarray(array) if isinstance(array, np.void) else array
        self.layout: Any = "K" if layout == "A" else layout
        self.copied = bool(copied)
        self.written = bool(written) and array.flags.writeable
        self.returned = bool(returned)

    def substitute(self) -> Any:
        if not self.copied:
            return self.given
        copy = np.array(self.array, self.array.dtype.newbyteorder("="), order=self.layout)
        copy.flags.writeable = self.array.flags.writeable
        return copy


def _overlap(a: Any, b: Any) -> bool:
    try:
        return np.shares_memory(a, b, _OVERLAP_EFFORT)  # type: ignore[arg-type]
    except (np.exceptions.TooHardError, OverflowError):
        return True


def _overlaps_itself(array: Any) -> bool:
    reach = array.itemsize
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and stride < reach:
            return True
        reach += stride * (length - 1)
    return False


def _refuse(call: str, reason: str) -> NoReturn:
    raise TypeError(
        f"{call} would need a copy of an array of another layout, byte order or alignment, but {reason}\n"
        "hint: pass a copy yourself, or build a signature that takes the array as it is"
    )


def _restore_identity(result: object, originals: dict[int, Any]) -> object:
    """The result with each copy replaced by its original. Raises LookupError for any other view of a copy."""
    if isinstance(result, tuple | list):
        items = [_restore_identity(item, originals) for item in result]
        return result if all(map(operator.is_, items, result)) else getattr(type(result), "_make", type(result))(items)
    base = result
    while isinstance(base, np.ndarray | np.void):
        if id(base := base.base) in originals:
            raise LookupError
    return originals.get(id(result), result)


def run(kernel: Callable[[tuple[Any, ...]], object], arguments: list[Argument], call: str) -> object:
    for a, b in itertools.combinations(arguments, 2):
        if (a.copied or b.copied) and (a.written or b.written) and _overlap(a.array, b.array):
            _refuse(call, "it shares memory with another argument, and the kernel writes to one of them")
    if any(a.copied and a.written and _overlaps_itself(a.array) for a in arguments):
        _refuse(call, "its elements share memory, and the kernel writes to them")

    substitutes = tuple(argument.substitute() for argument in arguments)
    copies = [(argument, copy) for argument, copy in zip(arguments, substitutes, strict=True) if argument.copied]
    write_back = [(argument.array, copy) for argument, copy in copies if argument.written]
    # Whether the result is a view shows only afterwards, and a call that is refused must leave no trace.
    may_return_copy = any(argument.returned for argument, _ in copies)
    undo = [(a.array, a.array.copy()) for a in arguments if may_return_copy and a.written and not a.copied]
    try:
        result = kernel(substitutes)
        if not may_return_copy:
            return result
        try:
            return _restore_identity(result, {id(copy): argument.given for argument, copy in copies})
        except LookupError:
            write_back = undo
    finally:
        # Also after an exception: NumPy would have kept the writes before it.
        for array, contents in write_back:
            array[...] = contents
    _refuse(call, "the kernel returns a view of it")
