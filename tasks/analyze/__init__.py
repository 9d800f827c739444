"""The analyze stage: specialising untyped IR to a signature."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kernelyard.tasks.ir.groups import Group
    from kernelyard.tasks.ir.types import Signature
    from kernelyard.tasks.ir.units import Program, Unit


def analyze(units: Mapping[str, Unit], entry: str, signature: Signature, group: Group) -> Program:
    """`units` holds, by key, every function that the entry reaches."""
    from kernelyard.tasks.analyze.kernel import analyze_kernel  # The dialects import this package's terms.

    return analyze_kernel(units, entry, signature, group)
