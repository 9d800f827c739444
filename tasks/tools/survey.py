"""Find out whether a function compiles, for `kernelyard init` and for a kernel that has a fallback."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Function
from kernelyard.tasks.model.groups import GROUPS, Group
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


def first_refusal(
    functions: Mapping[Group, Mapping[str, Function]], entries: Mapping[Group, str], signatures: Sequence[Signature]
) -> str | None:
    """Why one of the signatures does not compile in one of the groups, if so."""
    try:
        for group, entry in entries.items():
            units = {key: rewrite(parse(function), group) for key, function in functions[group].items()}
            for signature in signatures:
                optimize(analyze(units, entry, signature, group), group)
    except CompileError as error:
        return error.message
    return None
