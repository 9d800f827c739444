"""A program as an LLVM module for a GPU, and as PTX and a cubin."""

from __future__ import annotations

from kernelyard.tasks.codegen import llvm
from kernelyard.tasks.codegen.module import Module
from kernelyard.tasks.codegen.program import interface_of
from kernelyard.tasks.cuda import functions, toolkit
from kernelyard.tasks.cuda.emitter import DeviceEmitter
from kernelyard.tasks.cuda.entry import emit_entry, entry_name, slots
from kernelyard.tasks.cuda.grid import GRID
from kernelyard.tasks.cuda.kernel import Kernel
from kernelyard.tasks.cuda.legality import call_sites, require_launchable
from kernelyard.tasks.cuda.model import RESULT_WORD, DeviceCode, Doubt, Launch, Raised, Steps
from kernelyard.tasks.cuda.plan import map_to_grids
from kernelyard.tasks.cuda.results import describe_result
from kernelyard.tasks.cuda.steps import ControlEntry, GridEntry, State
from kernelyard.tasks.ir.builder import Builder, building
from kernelyard.tasks.ir.core import Procedure
from kernelyard.tasks.ir.units import Program
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.diagnostics import Site
from kernelyard.tasks.model.groups import Group
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.model.targets import Target
from kernelyard.tasks.model.types import NONE


def llvm_text(program: Program, target: Target, group: Group, name: str) -> tuple[str, Launch]:
    """Whatever a GPU cannot do is refused here, before LLVM sees it."""
    with deep_recursion(), building(Builder(group)):
        require_launchable(program, target, group)
        result, kernel = describe_result(program.result), Kernel(program)
        written = kernel.aliases[kernel.entry].summary().written
        step_word = RESULT_WORD + len(program.entry.results)
        plan = map_to_grids(kernel, step_word + 1)
        is_single = plan.is_single and program.result is NONE
        if plan.doubts and not is_single:
            raise plan.doubts[0]

        # One launch is right if no two iterations meet. Whoever launches it by hand promises that, and a call does not.
        stepped = Kernel(program) if plan.doubts else None if is_single else kernel
        sites = call_sites(kernel.entry) if is_single else {}
        sites |= _called_by_steps(stepped) if stepped else {}
        module, entry, steps = Module(target, list(sites)), entry_name(name), None
        errors: dict[Raised, int] = {}
        for procedure, site in sites.items():
            attributes = "alwaysinline" if procedure is kernel.entry else ""
            DeviceEmitter(module, errors, site).procedure(procedure, attributes)
        if is_single:
            emit_entry(DeviceEmitter(module, errors), kernel.entry, entry)
        if stepped:
            state = State(stepped, step_word, step_word + 1 + plan.scratch_words)
            ControlEntry(module, errors, state).write(control := f"control_{entry}")
            GridEntry(module, errors, state).write(grid := f"grid_{entry}")
            steps = Steps(control, grid, state.size, step_word + 1, plan.rounds, result)
    parameters = slots(program.parameters, written, plan.elementwise)
    doubts = tuple(Doubt(each.message, each.hint, each.site) for each in plan.doubts)
    launch = Launch(entry if is_single else None, parameters, tuple(errors), plan.trips, steps, doubts)
    return functions.with_libdevice_names(module.text()), launch


def _called_by_steps(kernel: Kernel) -> dict[Procedure, Site | None]:
    """Those that lead to a grid are part of the control entry instead."""
    return {
        procedure: site
        for procedure, site in call_sites(kernel.entry).items()
        if procedure is not kernel.entry and not any(s.op is GRID for s, _ in kernel.walk(procedure.region))
    }


def device_code(program: Program, target: Target, group: Group, name: str) -> DeviceCode:
    with metrics.timed("llvm_text"):
        text, launch = llvm_text(program, target, group, name)
    with metrics.timed("libdevice"):
        library = functions.library_for(text)
    ptx = llvm.assembly(text, target, library)
    return DeviceCode(launch, ptx, toolkit.assemble(ptx, target), interface_of(program))
