"""A program as an LLVM module, and as machine code with its interface."""

from __future__ import annotations

import math
from dataclasses import replace

from kernelyard.tasks.codegen import llvm
from kernelyard.tasks.codegen.emitter import Emitter
from kernelyard.tasks.codegen.entry import emit_entry
from kernelyard.tasks.codegen.module import Module
from kernelyard.tasks.codegen.nests import Vectoriser
from kernelyard.tasks.codegen.nests.blocks import Blocks
from kernelyard.tasks.codegen.nests.emitter import VectorEmitter
from kernelyard.tasks.codegen.opt_level import level, set_cold_loops_apart, split
from kernelyard.tasks.codegen.type_metadata import enzyme_attributes, has_distinct_fields
from kernelyard.tasks.codegen.vectorise import vectorise
from kernelyard.tasks.dialects.aliasing import Origins, analyze_aliases
from kernelyard.tasks.dialects.cpython import python_calls
from kernelyard.tasks.dialects.flow import repeats
from kernelyard.tasks.dialects.routines import NUMPY_ROUTINES
from kernelyard.tasks.ir.core import Procedure
from kernelyard.tasks.ir.units import Program
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.inner_loops import Loop
from kernelyard.tasks.model.interface import Interface, MachineCode
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.model.targets import Target
from kernelyard.tasks.model.types import BUFFER, ListType, TupleType


def llvm_text(program: Program, target: Target, symbol: str) -> str:
    # Enzyme differentiates what LLVM's optimiser leaves, and is told only of scalar code.
    entry = program.entry if program.enzyme_types else Vectoriser(target).program(program.entry)
    optimise = level(entry.reachable())
    if optimise and not program.enzyme_types:
        for procedure in entry.reachable():
            set_cold_loops_apart(procedure)
    procedures, apart = split(entry) if optimise else (entry.reachable(), [])

    module = Module(target, entry.reachable())
    module.distinct_fields = has_distinct_fields(program.parameters)
    module.attributes = enzyme_attributes(program) if program.enzyme_types else {}
    # LLVM can tell new memory from a parameter, but not from a pointer that the entry loads.
    allocates = any(s.op.allocates for procedure in procedures for s in procedure.region.walk())
    inlining = "noinline" if allocates or entry.recursive or program.enzyme_types else "alwaysinline"
    for procedure in procedures:
        _write(module, procedure, inlining if procedure is entry else "")
    emit_entry(module, replace(program, entry=entry), symbol)
    header = {0: llvm.FEW_PASSES, 1: llvm.SCALAR_PASSES}.get(optimise, "")
    if not apart:
        return header + module.text()

    other = Module(target, entry.reachable())
    for procedure in dict.fromkeys(callee for root in apart for callee in root.reachable()):
        _write(other, procedure, linkage="hidden" if procedure in apart else "internal")
    for procedure in apart:
        Emitter(module).declare(procedure)
    return header + module.text() + llvm.NEXT_MODULE + llvm.FEW_PASSES + other.text()


def _write(module: Module, procedure: Procedure, attributes: str = "", linkage: str = "internal") -> None:
    if isinstance(procedure, Blocks):
        VectorEmitter(module, procedure.width, procedure.lane_bits).procedure(procedure, linkage=linkage)
    else:
        Emitter(module).procedure(
            procedure, attributes, vectorise(procedure.region, module.target.vector_bits), linkage
        )


def codegen(program: Program, target: Target, symbol: str) -> MachineCode:
    with deep_recursion(), metrics.timed("llvm_text"):
        interface = interface_of(program)
        text = llvm_text(program, target, symbol)
    metrics.add("llvm_text_bytes", len(text))
    code = llvm.object_code(text, target)
    metrics.add("object_bytes", len(code))
    return MachineCode(symbol, code, interface)


def interface_of(program: Program) -> Interface:
    aliases = analyze_aliases(program.entry)
    arrays = [position for position, param in enumerate(program.entry.region.params) if param.type is BUFFER]

    def numbered(origins: Origins) -> frozenset[int]:
        return frozenset(number for number, position in enumerate(arrays) if position in origins)

    summary = aliases[program.entry].summary()
    leaving = TupleType((program.result, *program.parameters))
    returns_list = any(isinstance(part, ListType) for part in leaving.walk())
    statements = [s for procedure in aliases for s in procedure.region.walk()]
    routines = frozenset(NUMPY_ROUTINES[s.op] for s in statements if s.op in NUMPY_ROUTINES)
    recursive = any(procedure.recursive for procedure in aliases)
    lengthy = any(s.op.cost == math.inf or repeats(s) for s in statements)
    return Interface(
        program.parameters,
        program.result,
        numbered(summary.written),
        numbered(summary.returned | summary.kept if returns_list else summary.returned),
        lengthy or recursive,
        recursive,
        routines,
        program.visible,
        program.float_errors,
        program.uses,
        tuple(dict.fromkeys(s.detail for s in statements if type(s.detail) is Loop)),
        program.storage,
        python_calls(program.entry.reachable()),
        program.convention,
    )
