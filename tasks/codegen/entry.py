"""The function that the runtime calls: it unpacks the argument words, calls the kernel and packs its result."""

from __future__ import annotations

from kernelyard.tasks.codegen.emitter import Emitter
from kernelyard.tasks.codegen.module import Module
from kernelyard.tasks.dialects.words import read_words, write_words
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.ir.units import Program
from kernelyard.tasks.model.types import TupleType


def emit_entry(module: Module, program: Program, symbol: str) -> None:
    out, parameters = Emitter(module), TupleType(program.storage or program.parameters)
    args, results = [Value(leaf) for leaf in parameters.leaves], [Value(kind) for kind in program.entry.results]
    read_words(out, parameters, "%arguments", args)
    out.propagate(out.invoke(program.entry, args, results))
    write_words(out, program.result, "%results", results)
    out.lines += ["ret i32 0", "failed:", "ret i32 1"]
    out.finish(f"hidden i32 @{symbol}({out.context}, ptr noalias %arguments, ptr noalias %results)")
