"""Between the operands of a ufunc and the arguments of its core function, for one of its signatures."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kernelyard.tasks.model.record_types import numpy_spelling
from kernelyard.tasks.model.types import STRONG, ArrayType, ScalarType, Signature
from kernelyard.tasks.model.ufuncs import Dimensions, parse_layout

Array = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Operands:
    layout: str
    signature: Signature

    @cached_property
    def dimensions(self) -> Sequence[Dimensions]:
        """For each type of the signature."""
        return parse_layout(self.layout).operands[: len(self.signature)] if self.layout else [()] * len(self.signature)

    @cached_property
    def inputs(self) -> int:
        return len(parse_layout(self.layout).inputs) if self.layout else len(self.signature)

    @cached_property
    def returns(self) -> bool:
        """Whether the function returns its outputs, as opposed to filling them."""
        return not self.layout or len(self.signature) < len(parse_layout(self.layout).operands)

    @cached_property
    def dtypes(self) -> list[np.dtype[Any]]:
        kinds = (kind.dtype if isinstance(kind, ArrayType) else kind for kind in self.signature)
        return [np.dtype(numpy_spelling(STRONG[kind])) for kind in kinds if isinstance(kind, ScalarType)]

    def of_core(self, values: Sequence[Any]) -> list[Array]:
        """The operands for one call of the core. They are views of its arrays."""
        pairs = zip(map(np.asarray, values), self.dimensions, strict=False)
        return [x if names or not x.ndim else x[0, ...] for x, names in pairs]

    def of_call(self, values: Sequence[Any]) -> list[Array] | None:
        """Every operand, in the signature's dtypes, for a workload's call of either. None if that does not fit."""
        given = [*map(np.asarray, values[: len(self.signature)])]
        if len(given) < self.inputs or not all(
            np.can_cast(x.dtype, dtype, "same_kind") for x, dtype in zip(given, self.dtypes, strict=False)
        ):
            return None
        if self.layout and self._suit_core(given):
            given = self.of_core(given)
        with np.errstate(all="ignore"):
            given = [x.astype(dtype, copy=False) for x, dtype in zip(given, self.dtypes, strict=False)]
        try:
            outer, lengths = self._shapes(given)
            missing = [*zip(self.dimensions, self.dtypes, strict=True)][len(given) :]
            return [*given, *(np.zeros((*outer, *map(lengths.__getitem__, names)), kind) for names, kind in missing)]
        except (ValueError, KeyError):
            return None

    def _suit_core(self, given: Sequence[Array]) -> bool:
        return len(given) == len(self.signature) and all(
            x.ndim == getattr(kind, "ndim", 0) and bool(names or x.size == 1)
            for x, kind, names in zip(given, self.signature, self.dimensions, strict=True)
        )

    def _shapes(self, given: Sequence[Array]) -> tuple[tuple[int, ...], dict[str, int]]:
        """The outer shape and the core dimensions. Raises ValueError."""
        lengths: dict[str, int] = {}
        outers = []
        for x, names in zip(given, self.dimensions, strict=False):
            outers.append(x.shape[: x.ndim - len(names)])
            for name, length in zip(names, x.shape[len(outers[-1]) :], strict=True):
                if lengths.setdefault(name, int(name) if name.isdigit() else length) != length:
                    raise ValueError(name)
        return np.broadcast_shapes(*outers), lengths

    def cores(self, given: Sequence[Array]) -> Iterator[tuple[Any, ...]]:
        """The arguments of each call that the ufunc would make of its core."""
        outer = self._shapes(given)[0]
        shapes = ((*outer, *x.shape[x.ndim - len(names) :]) for x, names in zip(given, self.dimensions, strict=True))
        views = [x if x.shape == shape else np.broadcast_to(x, shape) for x, shape in zip(given, shapes, strict=True)]
        for index in np.ndindex(outer):
            yield tuple(_argument(x[(*index, ...)], kind) for x, kind in zip(views, self.signature, strict=True))

    def in_python(self, function: Callable[..., Any]) -> Callable[..., None]:
        """What takes the operands, and calls the core for each."""

        def loop(*given: Array) -> None:
            for arguments in self.cores(given):
                function(*arguments)

        return loop

    def conformed(self, values: Sequence[Any]) -> tuple[Any, ...]:
        """Made-up arguments for the core, with the shapes that the layout asks for, and no array passed twice."""
        lengths: dict[str, int] = {}
        made: list[Any] = []
        for x, names in zip(values, self.dimensions, strict=False):
            if isinstance(x, np.ndarray):
                pairs = zip(names, x.shape, strict=False)
                shape = tuple(lengths.setdefault(name, int(name) if name.isdigit() else n) for name, n in pairs)
                shape = shape or (1,) * x.ndim
                x = x if x.shape == shape and not any(x is other for other in made) else np.resize(x, shape).copy()
            made.append(x)
        return tuple(made)


def _argument(core: Array, kind: object) -> Any:
    if isinstance(kind, ArrayType):
        return core if core.ndim == kind.ndim else core[None]
    return core.item() if getattr(kind, "weak", False) else core[()]
