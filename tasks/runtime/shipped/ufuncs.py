"""Make real ufuncs of an export's compiled loops."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

#: NumPy's codes.
_IDENTITIES = {0: 0, 1: 1, -1: 2, None: -1, "reorderable": -2}


class Described(NamedTuple):
    """As `link/table.py` writes it."""

    layout: str
    identity: int | str | None
    inputs: int
    #: For each loop, its operands' dtypes, as in `f8`, and whether threads may share it.
    loops: tuple[tuple[tuple[str, ...], bool], ...]


def whole(kernel: Any) -> Any:
    """The ufunc with every loop, which the package offers under the kernel's name."""
    described = Described(*kernel._as_ufunc)
    first = {dtypes: number for number, (dtypes, _) in reversed([*enumerate(described.loops)])}
    ufunc = _make(kernel, described, sorted(first.values()), described.identity)
    # Before NumPy 2.2 a ufunc takes no attributes, and `pickle` searches the modules for it.
    with suppress(AttributeError):
        ufunc.__module__, ufunc.__qualname__ = kernel.__module__, kernel.__name__
    return ufunc


def with_loops(kernel: Any, loops: Iterable[Sequence[Any]], identity: int | str | None) -> Any:
    if not kernel._as_ufunc:
        raise LookupError(f"{kernel.__name__} was not built as a ufunc")
    if identity not in _IDENTITIES:
        raise ValueError(f"an identity is None, 'reorderable', 0, 1 or -1, not {identity!r}")
    described, numbers = Described(*kernel._as_ufunc), []
    for loop in loops:
        dtypes = [*map(np.dtype, loop)]
        wanted = tuple(f"{dtype.kind}{dtype.itemsize}" for dtype in dtypes)
        count = described.inputs if len(wanted) == described.inputs and not described.layout else None
        found = [number for number, (own, _) in enumerate(described.loops) if own[:count] == wanted]
        if not found:
            raise LookupError(f"{kernel.__name__} was not built for ({', '.join(dtype.name for dtype in dtypes)})")
        numbers.append(found[0])
    return _make(kernel, described, [*dict.fromkeys(numbers)], identity)


def _make(kernel: Any, described: Described, numbers: Sequence[int], identity: int | str | None) -> Any:
    chosen = tuple((number, described.loops[number][1]) for number in numbers)
    counts = described.inputs, len(described.loops[0][0]) - described.inputs
    doc = kernel.__doc__ and kernel.__doc__.replace("\0", "").encode(errors="backslashreplace").decode()
    return kernel._new_ufunc(chosen, kernel.__name__, doc, described.layout or None, *counts, _IDENTITIES[identity])
