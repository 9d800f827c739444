"""Find out whether a function compiles, for `kernelyard init` and for a kernel that has a fallback."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.core import Procedure
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Function
from kernelyard.tasks.model.groups import GROUPS, Group
from kernelyard.tasks.model.targets import host_target
from kernelyard.tasks.model.types import Signature
from kernelyard.tasks.model.ufuncs import LoopSpec
from kernelyard.tasks.stages import analyze, analyze_loop, codegen, optimize, parse, rewrite


def try_signatures(
    functions: Mapping[str, Function],
    entry: str,
    signatures: Sequence[Signature],
    first_only: bool,
    group: Group = GROUPS["numpy"],
) -> dict[Signature, CompileError | None]:
    """Compile each signature, or only until one compiles, and give the error of each that did not.

    One for which every call raises counts as not compiling.
    """
    trials = outcomes(functions, entry, signatures, first_only, group)
    return {signature: error or raises for signature, (error, raises) in trials.items()}


#: Why a signature does not compile, and why no call returns although it does. A plain tuple, so that the process which
#: receives it need not import the compiler.
Outcome = tuple[CompileError | None, CompileError | None]


def outcomes(
    functions: Mapping[str, Function],
    entry: str,
    signatures: Sequence[Signature],
    first_only: bool,
    group: Group,
    loops: Mapping[Signature, LoopSpec] | None = None,
) -> dict[Signature, Outcome]:
    """What becomes of each signature, or of each until one compiles and can return. A ufunc has `loops`."""
    units = {key: rewrite(parse(function), group) for key, function in functions.items()}
    found: dict[Signature, Outcome] = {}
    for signature in signatures:
        try:
            program = optimize(analyze(units, entry, signature, group), group)
            whole = (
                optimize(analyze_loop(units, entry, signature, group, loops[signature]), group) if loops else program
            )
            codegen(whole, host_target(), "ky_survey")
        except CompileError as error:
            found[signature] = error, None
        else:
            raises = _never_returns(program.entry)
            found[signature] = None, raises
            if first_only and not raises:
                break
    return found


def _never_returns(entry: Procedure) -> CompileError | None:
    if any(s.op is flow.RETURN for s in entry.region.walk()):
        return None
    failures = [s for procedure in entry.reachable() for s in procedure.region.walk() if s.op is flow.FAIL]
    names = sorted({s.detail.exception.name for s in failures})
    if not names:
        return CompileError("no call with these types returns")
    return CompileError(f"every call with these types raises {' or '.join(names)}", None, failures[-1].site)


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
