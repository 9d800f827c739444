"""Pass NumPy scalars for parameters of other types, where the kernel could not tell."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import values
from .scalar_cases import ANY, Case, Known, State, TellsError, holds, kind, limits
from .scalar_uses import Trail, class_named

_REMEMBERED = 1024


class Permit(NamedTuple):
    """How a call may go ahead."""

    #: As `Trail.classes`.
    classes: dict[Any, Any]
    #: As `Trail.raised`.
    raised: tuple[type[Exception], ...]
    #: Whether it follows an array without axes.
    boxed: bool


def _known(value: Any, name: str, ndim: int, roughly: bool) -> Known:
    """Roughly, it is known only as well as `ky_outline` tells it from other arguments."""
    declared, state = class_named(name), State.EQUAL
    if ndim:
        size = value.size or max(value.shape)
        return Case(declared, declared, ndim), (0, 2 ** size.bit_length() - 1 if roughly else size)
    if isinstance(value, np.ndarray):
        value, state = value[()], State.BOXED
    actual = np.dtype(value.dtype.name).type if isinstance(value, np.generic) else declared
    if kind(actual) == "i":
        number = int(value)
        most = 2 ** number.bit_length() - 1
        low, high = (
            (number, number) if not roughly else ((most + 1) // 2, most) if number >= 0 else (-most, ~(most // 2))
        )
        interval = max(low, limits(actual)[0]), min(high, limits(actual)[1])
    elif isinstance(value, float | np.float32 | np.float16) and kind(actual) == "f" and not roughly:
        interval = ANY if math.isnan(value) or not holds(actual, float, (float(value),) * 2) else (float(value),) * 2
    else:
        interval = limits(actual)
    # An integer that does not fit an integer type raises OverflowError as it is passed.
    if actual is not declared and kind(declared) in "fc" and not holds(declared, actual, interval):
        if state is State.BOXED:
            raise TellsError
        state = State.ROUNDED
    return Case(declared, actual, 0, state), interval


def _retyped(result: Any, classes: dict[Any, Any]) -> Any:
    if isinstance(result, tuple) and len(classes.get(tuple, ())) == len(result):
        return tuple.__new__(type(result), map(_retyped, result, classes[tuple]))
    actual = None if isinstance(result, tuple) else classes.get(type(result))
    if actual is None:
        return result
    return actual(result.real if isinstance(result, complex | np.complex64) and kind(actual) != "c" else result)


def _arrays(value: object) -> list[Any]:
    if isinstance(value, tuple):
        return [array for item in value for array in _arrays(item)]
    return [value] if isinstance(value, np.ndarray | np.void) else []


def _unboxed(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_unboxed, value))
    return value[()] if isinstance(value, np.ndarray) and not value.ndim else value


class Conversions:
    """What one signature of a kernel allows. The text is that of the compiler's `Interface.uses`."""

    def __init__(self, name: str, signature: str, uses: str, writes: bool) -> None:
        self.name, self.signature, self.writes = name, signature, writes
        described: Any = eval(uses, {"inf": math.inf}) if uses else ((), ())
        self.types, self.nodes = described
        #: The node of each parameter that counts, the subscripts that lead to it, its type's name and its axes.
        self.parameters: list[Any] = [
            (number, *node[1]) for number, node in enumerate(self.nodes) if node[0] == "parameter"
        ]
        self._outlined: dict[bytes | None, Permit | None] = {}
        self._follow = functools.lru_cache(_REMEMBERED)(self._followed)

    def permit(self, passed: Sequence[Any], outline: bytes | None) -> Permit | None:
        """None if the kernel could tell. Calls with one outline have the same classes, and integers of as many bits."""
        if permit := self._outlined.get(outline):
            return permit
        leaves = [functools.reduce(operator.getitem, path, passed) for _, path, _, _ in self.parameters]
        if outline is not None and outline not in self._outlined:
            if len(self._outlined) > _REMEMBERED:
                self._outlined.clear()
            permit = self._outlined[outline] = self._decide(leaves, roughly=True)
        elif outline is None:
            permit = self._decide(leaves, roughly=True)
        permit = permit or self._decide(leaves, roughly=False)
        if permit and permit.boxed and self.writes:
            arrays = _arrays(tuple(passed))
            boxes = [leaf for leaf in leaves if isinstance(leaf, np.ndarray) and not leaf.ndim]
            if any(sum(np.may_share_memory(box, array) for array in arrays) > 1 for box in boxes):
                return None
        return permit

    def _decide(self, leaves: Sequence[Any], roughly: bool) -> Permit | None:
        try:
            pairs = zip(leaves, self.parameters, strict=True)
            return self._follow(tuple((at, _known(leaf, name, ndim, roughly)) for leaf, (at, _, name, ndim) in pairs))
        except TellsError:
            return None

    def _followed(self, arguments: tuple[tuple[int, Known], ...]) -> Permit | None:
        try:
            trail = Trail(self.nodes, dict(arguments))
        except TellsError:
            return None
        results = [number for number, node in enumerate(self.nodes) if node[0] == "result"]
        boxed = any(case.state is State.BOXED for _, (case, _) in arguments)
        return Permit(trail.classes(*results), tuple(trail.raised), boxed)

    def run(self, permit: Permit, kernel: Callable[[int, Any], object], index: int, passed: Sequence[Any]) -> object:
        try:
            result = kernel(index, passed)
        except permit.raised as error:
            if not self.writes:
                raise self.refusal(passed) from error
            # A refusal promises that nothing has changed.
            error.add_note(f"NumPy's scalars might have given another outcome\n{self._hint(passed)}")
            raise
        return _retyped(result, permit.classes) if permit.classes else result

    def refusal(self, passed: Sequence[Any]) -> TypeError:
        return TypeError(
            f"{self.name}{self.signature} would convert a NumPy scalar to the signature's type, but what the kernel "
            f"does may depend on which it has\n{self._hint(passed)}"
        )

    def _hint(self, passed: Sequence[Any]) -> str:
        types = [_spelt(_unboxed(value), own) for value, own in zip(passed, self.types, strict=False)]
        wanted = f"({', '.join(types)}{',' * (len(types) == 1)})"
        exists = not any(name in wanted for name in ("float16", "float128", "complex256"))
        add = f"add the signature {wanted}, or " if exists and wanted != self.signature else ""
        return f"hint: {add}convert the scalar yourself"


def _spelt(value: object, own: Any) -> str:
    """A parameter's type, with those of the NumPy scalars in its argument. A tuple's comes with its items'."""
    if isinstance(own, str):
        return values.describe(value) if isinstance(value, np.number | np.bool) and "[" not in own else own
    assert isinstance(value, tuple)
    whole, *items = own
    spelt = list(map(_spelt, value, items))
    if spelt == [item if isinstance(item, str) else item[0] for item in items]:
        return str(whole)
    return f"{whole.partition('(')[0]}({', '.join(spelt)}{',' * (len(spelt) == 1)})"
