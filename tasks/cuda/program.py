"""A program as an LLVM module for a GPU, and as PTX and a cubin."""

from __future__ import annotations

from kernelyard.tasks.codegen import llvm
from kernelyard.tasks.codegen.module import Module
from kernelyard.tasks.codegen.program import interface_of
from kernelyard.tasks.cuda import functions, toolkit
from kernelyard.tasks.cuda.emitter import DeviceEmitter
from kernelyard.tasks.cuda.entry import emit_entry, entry_name, slots
from kernelyard.tasks.cuda.grid import map_to_grid
from kernelyard.tasks.cuda.legality import call_sites, require_launchable
from kernelyard.tasks.cuda.model import DeviceCode, Launch, Raised
from kernelyard.tasks.cuda.races import require_no_races
from kernelyard.tasks.dialects.aliasing import analyze_aliases
from kernelyard.tasks.ir.units import Program
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.groups import Group
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.model.targets import Target


def llvm_text(program: Program, target: Target, group: Group, name: str) -> tuple[str, Launch]:
    """Whatever a GPU cannot do is refused here, before LLVM sees it."""
    with deep_recursion():
        require_launchable(program, target, group)
        kernel = map_to_grid(program.entry)
        aliases = analyze_aliases(kernel)
        require_no_races(kernel, aliases)

        sites = call_sites(kernel)
        module, entry = Module(target, list(sites)), entry_name(name)
        errors: dict[Raised, int] = {}
        for procedure, site in sites.items():
            DeviceEmitter(module, errors, site).procedure(procedure, "alwaysinline" if procedure is kernel else "")
        emit_entry(DeviceEmitter(module, errors), kernel, entry)
    launch = Launch(entry, slots(program.parameters, aliases[kernel].summary().written), tuple(errors))
    return functions.with_libdevice_names(module.text()), launch


def device_code(program: Program, target: Target, group: Group, name: str) -> DeviceCode:
    with metrics.timed("llvm_text"):
        text, launch = llvm_text(program, target, group, name)
    with metrics.timed("libdevice"):
        library = functions.library_for(text)
    ptx = llvm.assembly(text, target, library)
    return DeviceCode(launch, ptx, toolkit.assemble(ptx, target), interface_of(program))
