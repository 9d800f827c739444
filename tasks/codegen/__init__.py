"""The codegen stage: from optimised IR to an object file."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kernelyard.tasks.interface import MachineCode
    from kernelyard.tasks.ir.units import Program
    from kernelyard.tasks.targets import Target


def codegen(program: Program, target: Target, symbol: str) -> MachineCode:
    from kernelyard.tasks.codegen.machine import machine_code  # The dialects import this package's spellings.

    return machine_code(program, target, symbol)
