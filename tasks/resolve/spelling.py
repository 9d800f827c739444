"""Write tuple and array types as a signature's text has them, given the text of their parts."""

from __future__ import annotations

from collections.abc import Sequence


def spell_tuple(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' if len(items) == 1 else ''})"


def spell_array(dtype: str, ndim: int, layout: str) -> str:
    """`layout` is `C`, `F`, or `A` for any strides."""
    axes = [":"] * ndim
    if axes and layout != "A":
        axes[-1 if layout == "C" else 0] = "::1"
    return f"{dtype}[{', '.join(axes) or '()'}]"
