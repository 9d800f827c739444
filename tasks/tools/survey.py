"""Find out whether a function compiles, for `kernelyard init`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Function
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.model.targets import host_target
from kernelyard.tasks.model.types import Signature
from kernelyard.tasks.stages import analyze, codegen, optimize, parse, rewrite


def try_signatures(
    functions: Mapping[str, Function], entry: str, signatures: Sequence[Signature], first_only: bool
) -> dict[Signature, CompileError | None]:
    """Compile each signature in group `numpy`, or only until one compiles, and give the error of each that did not."""
    group = GROUPS["numpy"]
    units = {key: rewrite(parse(function), group) for key, function in functions.items()}
    errors: dict[Signature, CompileError | None] = {}
    for signature in signatures:
        try:
            codegen(optimize(analyze(units, entry, signature, group), group), host_target(), "ky_survey")
        except CompileError as error:
            errors[signature] = error
        else:
            errors[signature] = None
            if first_only:
                break
    return errors
