"""The codegen stage for `cuda-sm_NN`: from optimised IR to PTX and a cubin."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kernelyard.tasks.cuda.model import DeviceCode
    from kernelyard.tasks.ir.units import Program
    from kernelyard.tasks.model.groups import Group
    from kernelyard.tasks.model.targets import Target


def codegen(program: Program, target: Target, group: Group, name: str) -> DeviceCode:
    from kernelyard.tasks.cuda.program import device_code  # The client reads `model` and `toolkit` without LLVM.

    return device_code(program, target, group, name)
