"""The function that the runtime calls: it unpacks the argument words, calls the kernel and packs its result."""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.tasks.codegen.emitter import Emitter
from kernelyard.tasks.codegen.module import Module
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.ir.units import Program
from kernelyard.tasks.model.types import MAX_EXTENT, Role, TupleType, Type, Word


def emit_entry(module: Module, program: Program, symbol: str) -> None:
    out = Emitter(module)
    args, results = _read(out, TupleType(program.parameters)), [Value(kind) for kind in program.entry.results]
    out.propagate(out.invoke(program.entry, args, results))
    _write(out, program.result, results)
    out.lines += ["ret i32 0", "failed:", "ret i32 1"]
    out.finish(f"hidden i32 @{symbol}({out.context}, ptr noalias %arguments, ptr noalias %results)")


def _implied(out: Emitter, word: Word, leaves: Sequence[Value]) -> str:
    operands = [out.names.get(leaf, "") for leaf in leaves]
    return word.implied(operands, str, lambda x, y: out.temporary(f"mul i64 {x}, {y}"))


def _read(out: Emitter, kind: Type) -> list[Value]:
    leaves = [Value(leaf) for leaf in kind.leaves]
    for position, word in enumerate(kind.words):
        if word.leaf is None:
            continue
        leaf, address = leaves[word.leaf], out.word("%arguments", position)
        if word.scale is not None:
            out.alias(leaf, _implied(out, word, leaves))
        elif word.role is Role.OWNER:
            # An array's address follows, and replaces this. Any other heap object is at its owner's address.
            out.bind([leaf], iter([out.temporary(f"load ptr, ptr {address}")] * 2))
        elif word.role is Role.LENGTH:
            out.define(leaf, f"load i64, ptr {address}, !range !{{i64 0, i64 {MAX_EXTENT + 1}}}")
        else:
            out.read_word(leaf, address)
    return leaves


def _write(out: Emitter, kind: Type, leaves: Sequence[Value]) -> None:
    for position, word in enumerate(kind.words):
        address = out.word("%results", position)
        if word.leaf is None:
            out.line(f"store i64 {_implied(out, word, leaves)}, ptr {address}")
        elif word.role is Role.OWNER:
            out.line(f"store ptr {out.owner(leaves[word.leaf])}, ptr {address}")
        else:
            out.write_word(leaves[word.leaf], address)
