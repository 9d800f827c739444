"""What every pass may assume of IR, checked. The tests run this on every program; a build does not pay for it."""

from __future__ import annotations

from kernelyard.tasks.ir.units import Program, Unit
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.verifier.ownership import verify_ownership
from kernelyard.tasks.verifier.structure import IllFormed, verify_structure

__all__ = ["IllFormed", "verify"]


def verify(ir: Unit | Program) -> None:
    typed, explicit = isinstance(ir, Program), isinstance(ir, Program) and ir.explicit
    with deep_recursion():
        for procedure in ir.entry.reachable():
            try:
                verify_structure(procedure, typed=typed, explicit=explicit)
                if explicit:
                    verify_ownership(procedure)
            except IllFormed as error:
                raise IllFormed(f"in `{procedure.name}`: {error}") from None
