"""Pass NumPy scalars for parameters of other types, where the kernel could not tell."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from . import errors, values
from .scalar_cases import ANY, Case, Known, State, TellsError, holds, kind, limits
from .scalar_sizes import Sizes, size_of_float
from .scalar_uses import Retyping, Trail, class_named

_REMEMBERED = 1024
#: By the nodes of their parameters.
_Arguments = tuple[tuple[int, Known], ...]


class Permit(NamedTuple):
    """How a call goes ahead. The dispatcher reads the first two fields, and calls `_exception` if the kernel fails."""

    #: That of the signature.
    number: int
    retyping: Retyping
    #: What the kernel may raise where Python would not, by the position that raises it, or None for any.
    raised: dict[str | None, tuple[type[Exception], ...]]
    conversions: Conversions
    #: The signature that would take the arguments as they are.
    wanted: str = ""

    def _exception(self, spelling: str, text: bytes, numbers: list[object], positions: list[str]) -> BaseException:
        error = errors.traced(self.conversions.name, spelling, text, numbers, positions)
        innermost = " ".join(positions).partition(" ")[0]
        if not isinstance(error, self.raised.get(innermost, ()) + self.raised.get(None, ())):
            return error
        return self.doubted(error)

    def doubted(self, error: BaseException) -> BaseException:
        """For an exception that the conversion may have caused."""
        if self.conversions.writes:  # A refusal promises that nothing has changed.
            error.add_note(f"NumPy's scalars might have given another outcome\n{self.conversions.hint(self.wanted)}")
            return error
        refusal = self.conversions.refusal(self.wanted)
        refusal.__cause__ = error
        return refusal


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


def _sized(value: Any, known: Known) -> Known:
    """An argument's case, with the interval that `Sizes` starts from. A complex number counts as small."""
    case, _ = known
    if case.ndim or kind(case.actual) in "bi":
        return known
    return case, size_of_float(value if kind(case.actual) == "f" else 0)


def _arrays(value: object) -> list[Any]:
    if isinstance(value, tuple):
        return [array for item in value for array in _arrays(item)]
    return [value] if isinstance(value, np.ndarray | np.void) else []


def _is_boxed(value: object) -> bool:
    return isinstance(value, np.ndarray) and not value.ndim


class Conversions:
    """What one signature of a kernel allows. The text is that of the compiler's `Interface.uses`."""

    def __init__(self, name: str, number: int, signature: str, uses: str, writes: bool) -> None:
        self.name, self.number, self.signature, self.writes = name, number, signature, writes
        described: Any = eval(uses, {"inf": math.inf}) if uses else ((), (), {})
        self.types, self.nodes, self.positions = described
        #: The node of each parameter that counts, the subscripts that lead to it, its type's name and its axes.
        self.parameters: list[Any] = [(at, *node[1]) for at, node in enumerate(self.nodes) if node[0] == "parameter"]
        self._follow = functools.lru_cache(_REMEMBERED)(self._followed)

    def permit(self, passed: Sequence[Any], roughly: bool) -> Permit | None:
        """None if the kernel could tell. Roughly, it holds for all the calls that have the same outline."""
        leaves = [functools.reduce(operator.getitem, path, passed) for _, path, _, _ in self.parameters]
        if self.writes:
            arrays = _arrays(tuple(passed))
            if any(sum(np.may_share_memory(box, each) for each in arrays) > 1 for box in filter(_is_boxed, leaves)):
                return None
        try:
            pairs = zip(leaves, self.parameters, strict=True)
            known = tuple((at, _known(leaf, name, ndim, roughly)) for leaf, (at, _, name, ndim) in pairs)
        except TellsError:
            return None
        sized = tuple((at, _sized(leaf, each)) for leaf, (at, each) in zip(leaves, known, strict=True))
        permit = self._follow(known, sized)
        return permit._replace(wanted=self.wanted(passed)) if permit and permit.raised else permit

    def _followed(self, arguments: _Arguments, sized: _Arguments) -> Permit | None:
        try:
            trail = Trail(self.nodes, dict(arguments))
            if trail.must_be_small and not Sizes(self.nodes, dict(sized)).are_small(trail.must_be_small):
                return None
        except TellsError:
            return None
        raised: dict[str | None, tuple[type[Exception], ...]] = {}
        for node, classes in trail.raised.items():
            if classes:
                position = self.positions.get(node)
                raised[position] = (*raised.get(position, ()), *classes)
        results = [at for at, node in enumerate(self.nodes) if node[0] == "result"]
        return Permit(self.number, trail.retyping(*results), raised, self)

    def wanted(self, passed: Sequence[Any]) -> str:
        types = list(map(_spelt, passed, self.types))
        return f"({', '.join(types)}{',' * (len(types) == 1)})"

    def refusal(self, wanted: str) -> TypeError:
        return TypeError(
            f"{self.name}{self.signature} would convert a NumPy scalar to the signature's type, but what the kernel "
            f"does may depend on which it has\n{self.hint(wanted)}"
        )

    def hint(self, wanted: str) -> str:
        exists = not any(name in wanted for name in ("float16", "float128", "complex256"))
        add = f"add the signature {wanted}, or " if exists and wanted != self.signature else ""
        return f"hint: {add}convert the scalar yourself"


def _spelt(value: object, own: Any) -> str:
    """A parameter's type, with those of the NumPy scalars in its argument. A tuple's comes with its items'."""
    if isinstance(own, str):
        scalar = isinstance(value, np.number | np.bool) or _is_boxed(value)
        return values.describe(value) if scalar and "[" not in own else own
    assert isinstance(value, tuple)
    whole, *items = own
    spelt = list(map(_spelt, value, items))
    if spelt == [item if isinstance(item, str) else item[0] for item in items]:
        return str(whole)
    return f"{whole.partition('(')[0]}({', '.join(spelt)}{',' * (len(spelt) == 1)})"
