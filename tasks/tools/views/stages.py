"""Taking one job as far as a stage, and showing it there."""

from __future__ import annotations

from collections.abc import Iterator

from kernelyard.tasks.analyze import analyze
from kernelyard.tasks.ir.text import show
from kernelyard.tasks.ir.units import Program
from kernelyard.tasks.lowerings.user_ufuncs.loops import analyze_loop
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.optimize import optimize
from kernelyard.tasks.parse import parse
from kernelyard.tasks.rewrite import rewrite
from kernelyard.tasks.tools.views.costs import costs
from kernelyard.tasks.tools.views.listing import Listing
from kernelyard.tasks.tools.views.subject import Note, Subject
from kernelyard.tasks.tools.views.variables import variables


def view(subject: Subject, stage: str) -> str:
    """Raises CompileError if the job is refused at or before that stage."""
    group, listing = subject.group, Listing(subject.sources)
    units = {key: parse(function) for key, function in subject.functions.items()}
    if stage != "parsed":
        units = {key: rewrite(unit, group) for key, unit in units.items()}
    if stage in ("parsed", "rewritten"):
        return "\n".join(show(unit, listing.commentator(), data=False) for unit in units.values())
    if subject.loop and stage != "source":
        program = analyze_loop(units, subject.entry, subject.signature, group, subject.loop)
    else:
        program = analyze(units, subject.entry, subject.signature, group)
    if stage != "typed":
        program = optimize(program, group)
    if stage in ("typed", "lowered"):
        return show(program, listing.commentator(), data=False)
    with deep_recursion():
        if stage == "source":
            return listing.annotated(
                subject, program.result, [*variables(subject), *costs(program), *_nests(subject, program)]
            )
        return _from_llvm(subject, program, stage)


def _nests(subject: Subject, program: Program) -> Iterator[Note]:
    from kernelyard.tasks.tools.views.nests import nests

    return nests(program, subject.target)


def _from_llvm(subject: Subject, program: Program, stage: str) -> str:
    from kernelyard.tasks.codegen import llvm
    from kernelyard.tasks.codegen.program import llvm_text

    target, library = subject.target, b""
    if target.is_device:
        from kernelyard.tasks.cuda import functions
        from kernelyard.tasks.cuda import program as device

        text = device.llvm_text(program, target, subject.group, subject.name)[0]
        library = b"" if stage == "llvm" else functions.library_for(text)
    else:
        text = llvm_text(program, target, "ky_entry")
    if stage == "llvm":
        return f"{text}\n"
    return llvm.assembly(text, target, library) if stage == "asm" else str(llvm.optimized(text, target, library))
