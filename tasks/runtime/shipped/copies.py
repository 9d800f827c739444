"""Pass arrays of the wrong layout, byte order or alignment through copies, where no one could tell."""

from __future__ import annotations

import itertools
import operator
import re
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from . import errors, values

#: Deciding overlap exactly can take exponential time.
_OVERLAP_EFFORT = 100_000
#: The size in bytes from which glibc's `malloc` may give memory back to the system when it is freed.
_LARGE = 128 * 1024
#: As the compiler's `Visible`.
STRIDES, ORDER, BYTES, IDENTITY, DIRECTION = 1, 2, 4, 8, 16


class Argument:
    def __init__(self, array: Any, layout: str, copied: int, written: int, returned: int, visible: int) -> None:
        self.given = array
        # One record that is part of an array becomes a view of it. Any other shares no memory, and needs no copy.
        self.array = np.asarray(array) if isinstance(array, np.void) else array
        self.layout: Any = "K" if layout == "A" else layout
        self.copied = bool(copied)
        self.written = bool(written) and array.flags.writeable
        self.returned = bool(returned)
        self.visible = visible
        #: For a copy that may be written, what it held at first.
        self.before: Any = None

    def substitute(self) -> Any:
        if not self.copied:
            return self.given
        dtype = self.array.dtype.newbyteorder("=")
        if self.written and self.array.nbytes >= _LARGE:
            copy, self.before = _two_like(self.array, dtype, self.layout)
            copy[...] = self.array
            self.before[...] = copy  # Not from the array, which another thread may have changed since.
            return copy
        copy = np.array(self.array, dtype, order=self.layout)
        self.before = copy.copy("K") if self.written else None
        copy.flags.writeable = self.array.flags.writeable
        return copy

    def tells_from(self, copy: Any) -> bool:
        """Whether the kernel may behave otherwise for the copy."""
        if self.visible & BYTES and self.array.dtype != copy.dtype:
            return True
        # The `out` of `np.dot` must be aligned, and is an array that is written and shows both of these.
        if self.written and self.visible & BYTES and self.visible & STRIDES and not self.array.flags.aligned:
            return True
        axes = [axis for axis, length in enumerate(copy.shape) if length > 1]
        ours, theirs = ([array.strides[axis] for axis in axes] for array in (self.array, copy))
        if self.visible & STRIDES and ours != theirs:
            return True
        if self.visible & DIRECTION and any(stride <= 0 for stride in ours):
            return True
        return bool(self.visible & ORDER) and _comparisons(ours) != _comparisons(theirs)


def _two_like(array: Any, dtype: Any, layout: str) -> tuple[Any, Any]:
    """Two empty arrays in one allocation.

    glibc keeps freed memory up to twice its largest recent block. Two blocks and a mask exceed that, so each call would
    take a page fault for every page, which costs more than the copying.
    """
    axes = [*range(array.ndim)][:: -1 if layout == "F" else 1]
    if layout == "K":
        axes.sort(key=lambda axis: -abs(array.strides[axis]))
    both = np.empty([2, *(array.shape[axis] for axis in axes)], dtype)
    places = [axes.index(axis) for axis in range(array.ndim)]
    return both[0, ...].transpose(places), both[1, ...].transpose(places)


def _comparisons(strides: list[int]) -> list[tuple[bool, bool, bool]]:
    """All that NumPy asks of the strides of an array, or of its transpose, when it gives their order to a new one."""
    return [(x < y, x > y, 0 in (x, y)) for x, y in itertools.combinations(map(abs, strides), 2)]


def overlap(a: Any, b: Any) -> bool:
    try:
        return np.shares_memory(a, b, _OVERLAP_EFFORT)  # type: ignore[arg-type]
    except (np.exceptions.TooHardError, OverflowError):
        return True


def overlaps_itself(array: Any) -> bool:
    reach = array.itemsize
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and stride < reach:
            return True
        reach += stride * (length - 1)
    return False


def _signature_for(arguments: list[Argument], signature: str) -> str:
    """The signature, with the layouts that the arguments have."""
    arrays = (argument for argument in arguments if argument.array.ndim)

    def axes(match: re.Match[str]) -> str:
        argument = next(arrays)
        return values.spell_axes(argument.array) if argument.copied else match[0]

    return re.sub(r"\[:[:1, ]*\]", axes, signature)


def _refuse(name: str, signature: str, arguments: list[Argument], reason: str) -> NoReturn:
    wanted = _signature_for(arguments, signature)
    helps = wanted != signature and all(_is_native(argument.array) for argument in arguments if argument.copied)
    refusal = TypeError(
        f"{name}{signature} would need a copy of an array of another layout, byte order or alignment, but {reason}\n"
        f"hint: {f'add the signature {wanted}, or ' if helps else ''}pass a copy yourself"
    )
    raise errors.before_running(refusal)


def _is_native(array: Any) -> bool:
    """Whether some signature takes it as it is."""
    whole = array.dtype.names or all(stride % array.itemsize == 0 for stride in array.strides)
    return bool(array.dtype.isnative and array.flags.aligned and whole)


def _restore_identity(result: object, originals: dict[int, Argument]) -> object:
    """The result with each copy replaced by its original. Raises LookupError for any other view of a copy."""
    if isinstance(result, tuple | list):
        items = [_restore_identity(item, originals) for item in result]
        return result if all(map(operator.is_, items, result)) else getattr(type(result), "_make", type(result))(items)
    if (argument := originals.get(id(result))) is not None:
        if argument.visible & IDENTITY:  # NumPy may have made a copy of the original.
            raise LookupError
        return argument.given
    base = result
    while isinstance(base, np.ndarray | np.void):
        if id(base := base.base) in originals:
            raise LookupError
    return result


def _write_changes(array: Any, before: Any, after: Any) -> None:
    """Store only what the kernel changed in a copy: meanwhile another thread may have written to the rest."""
    if after.dtype.names is not None:
        for name in after.dtype.names:
            _write_changes(array[name], before[name], after[name])
    elif after.dtype.kind == "c":
        _write_changes(array.real, before.real, after.real)
        _write_changes(array.imag, before.imag, after.imag)
    elif size := after.itemsize:
        # By their bits, so that a NaN equals itself and the two zeros differ. A record's field may have any size.
        bits = f"u{size}" if size in (1, 2, 4, 8) else f"V{size}"
        changed = before.view(bits) != after.view(bits)
        np.copyto(array, after, where=True if changed.all() else changed)


def run(kernel: Callable[[tuple[Any, ...]], object], arguments: list[Argument], name: str, signature: str) -> object:
    def refuse(reason: str) -> NoReturn:
        _refuse(name, signature, arguments, reason)

    for a, b in itertools.combinations(arguments, 2):
        if (a.copied or b.copied) and (a.written or b.written) and overlap(a.array, b.array):
            refuse("it shares memory with another argument, and the kernel writes to one of them")
    if any(a.copied and a.written and overlaps_itself(a.array) for a in arguments):
        refuse("its elements share memory, and the kernel writes to them")

    substitutes = tuple(argument.substitute() for argument in arguments)
    copies = [(argument, copy) for argument, copy in zip(arguments, substitutes, strict=True) if argument.copied]
    if any(argument.visible and argument.tells_from(copy) for argument, copy in copies):
        refuse("what the kernel does depends on how the array is stored")
    write_back = [(argument.array, argument.before, copy) for argument, copy in copies if argument.written]
    # Whether the result is a view shows only afterwards, and a call that is refused must leave no trace.
    may_return_copy = any(argument.returned for argument, _ in copies)
    undo = [(a.array, a.array.copy()) for a in arguments if may_return_copy and a.written and not a.copied]
    try:
        result = kernel(substitutes)
        if not may_return_copy:
            return result
        # A view's base is the array that owns the memory, which a large copy does not.
        originals = {id(x): argument for argument, copy in copies for x in (copy, copy.base) if x is not None}
        try:
            return _restore_identity(result, originals)
        except LookupError:
            write_back.clear()
            for array, contents in undo:
                array[...] = contents
    finally:
        # Also after an exception: NumPy would have kept the writes before it.
        for array, before, after in write_back:
            _write_changes(array, before, after)
    refuse("the kernel returns a view of it")  # Its writes have been undone.
