"""Ufuncs of the user's own, as plain data.

The user writes a *core function*, for one element or for one set of core arrays. What is compiled is a *loop*, a kernel
that calls the core `count` times. It takes that count, and then for each operand its first core, as an array, and the
number of items from one core to the next. A scalar's core is an array without axes.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, NoReturn

from kernelyard.tasks.model.types import ArrayType, ScalarType, Signature

#: NumPy's limit.
MAX_OPERANDS = 64

#: The names of an operand's core dimensions.
Dimensions = tuple[str, ...]
#: "reorderable" allows a reduction over several axes, but gives an empty one no value.
Identity = Literal[0, 1, -1, "reorderable"] | None

_DIMENSION = r"(?:[A-Za-z_][A-Za-z0-9_]*|[1-9][0-9]{0,13})\??"
_OPERAND = rf"\((?:{_DIMENSION}(?:,{_DIMENSION})*)?\)"
_OPERANDS = rf"{_OPERAND}(?:,{_OPERAND})*"


class Layout(NamedTuple):
    inputs: tuple[Dimensions, ...]
    outputs: tuple[Dimensions, ...]

    @property
    def operands(self) -> tuple[Dimensions, ...]:
        return self.inputs + self.outputs


def compact(layout: str) -> str:
    return "".join(layout.split())


def parse_layout(text: str) -> Layout:
    """Read one such as `(n),()->(n)`. Raises ValueError."""
    if re.search(r"\w\s+\w", text) or not re.fullmatch(rf"{_OPERANDS}(?:->{_OPERANDS})?", compact(text)):
        raise ValueError(f'`{text}` is not a layout, which lists the core dimensions as in "(m,n),(n),()->(m)"')
    sides = (re.findall(r"\((.*?)\)", side) for side in compact(text).partition("->")[::2])
    layout = Layout(*(tuple(tuple(filter(None, core.split(","))) for core in side) for side in sides))
    names = {name for core in layout.operands for name in core}
    if mixed := sorted(name for name in names if f"{name}?" in names):
        raise ValueError(f"`{text}` has both `{mixed[0]}` and `{mixed[0]}?`")
    if len(layout.operands) > MAX_OPERANDS:
        raise ValueError(f"a ufunc may have {MAX_OPERANDS} operands, and this layout has {len(layout.operands)}")
    return layout


@dataclass(frozen=True)
class Ufunc:
    #: Without spaces. Empty for an elementwise one.
    layout: str = ""
    identity: Identity = None
    #: Whether threads share the calls of the core.
    parallel: bool = False


class LoopSpec(NamedTuple):
    """What makes a loop of a core function and one of its signatures."""

    layout: str
    #: The dtypes of what the core returns, if they are declared.
    results: tuple[ScalarType, ...] = ()


def operands_of(loop: Signature) -> list[ArrayType]:
    return [kind for kind in loop if isinstance(kind, ArrayType)]


def call_ufunc(*arguments: object) -> NoReturn:
    """Stands for a kernel's call of a ufunc. `resolve/ufuncs.py` writes the calls, and a lowering gives the meaning."""
    raise TypeError("this has a meaning only in compiled code")


def reduce_ufunc(*arguments: object) -> NoReturn:
    """Likewise for its `reduce`."""
    raise TypeError("this has a meaning only in compiled code")


call_ufunc.__kernelyard_intrinsic__ = reduce_ufunc.__kernelyard_intrinsic__ = True  # type: ignore[attr-defined]
