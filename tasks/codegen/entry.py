"""The function that the runtime calls: it unpacks the argument words, calls the kernel and packs its result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count

from kernelyard.tasks.analyze.term_types import free_axes, leaf_types
from kernelyard.tasks.codegen.emitter import Emitter
from kernelyard.tasks.codegen.module import Module
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.ir.units import Program
from kernelyard.tasks.model.record_types import RecordsType
from kernelyard.tasks.model.types import (
    BOOLEAN,
    BUFFER,
    INT64,
    MAX_EXTENT,
    ArrayType,
    ListType,
    OptionalType,
    TupleType,
    Type,
)


def emit_entry(module: Module, program: Program, symbol: str) -> None:
    out = Emitter(module)
    words = count()
    args = [value for kind in program.parameters for value in _read(out, kind, words)]
    results = [Value(kind) for kind in program.entry.results]
    out.propagate(out.invoke(program.entry, args, results))
    _write(out, program.result, iter(results), count())
    out.lines += ["ret i32 0", "failed:", "ret i32 1"]
    out.finish(f"hidden i32 @{symbol}({out.context}, ptr noalias %arguments, ptr noalias %results)")


def _read(out: Emitter, kind: Type, words: Iterator[int]) -> Sequence[Value]:
    def take(leaf: Type) -> Value:
        out.read_word(value := Value(leaf), out.word("%arguments", next(words)))
        return value

    def take_length() -> Value:
        bounds = f"!range !{{i64 0, i64 {MAX_EXTENT + 1}}}"
        out.define(value := Value(INT64), f"load i64, ptr {out.word('%arguments', next(words))}, {bounds}")
        return value

    if isinstance(kind, TupleType):
        return [value for item in kind.items for value in _read(out, item, words)]
    if isinstance(kind, RecordsType):
        return _with_known_strides(out, kind, _read(out, kind.carrier, words))
    if not isinstance(kind, ArrayType):
        return [take(leaf) for leaf in leaf_types(kind)]
    owner, buffer = take(BUFFER), take(BUFFER)
    out.owners[buffer] = out[owner]
    shape, strides = [take_length() for _ in range(kind.ndim)], [take(INT64) for _ in range(kind.ndim)]
    return [buffer, *shape, *(strides[axis] for axis in free_axes(kind))]


def _with_known_strides(out: Emitter, kind: RecordsType, leaves: Sequence[Value]) -> Sequence[Value]:
    """A carrier takes any strides, so those of contiguous records are worked out here, where LLVM sees them."""
    ndim, step = kind.carrier.ndim, str(kind.element.itemsize // kind.carrier.dtype.itemsize)
    for axis in range(ndim if kind.layout != "A" else 0)[:: -1 if kind.layout == "C" else 1]:
        out.alias(leaves[1 + ndim + axis], step)
        step = out.temporary(f"mul i64 {step}, {out[leaves[1 + axis]]}")
    return leaves


def _write(out: Emitter, kind: Type, leaves: Iterator[Value], words: Iterator[int]) -> None:
    def put(operand: str) -> None:
        out.line(f"store {operand}, ptr {out.word('%results', next(words))}")

    if isinstance(kind, TupleType):
        for item in kind.items:
            _write(out, item, leaves, words)
    elif isinstance(kind, RecordsType):
        _write(out, kind.carrier, leaves, words)
    elif isinstance(kind, OptionalType):
        _write(out, BOOLEAN, leaves, words)
        _write(out, kind.present, leaves, words)
    elif isinstance(kind, ListType):
        put(f"ptr {out.owner(next(leaves))}")
    elif isinstance(kind, ArrayType):
        buffer, *shape = (next(leaves) for _ in range(1 + kind.ndim))
        strides = {axis: out[next(leaves)] for axis in free_axes(kind)}
        step = "1"
        for axis in range(kind.ndim)[:: -1 if kind.layout in ("C", "c") else 1]:
            strides.setdefault(axis, step)
            step = out.temporary(f"mul i64 {step}, {out[shape[axis]]}")
        for operand in (f"ptr {out.owner(buffer)}", *map(out.typed, (buffer, *shape))):
            put(operand)
        for axis in range(kind.ndim):
            put(f"i64 {strides[axis]}")
    else:
        for _ in leaf_types(kind):
            out.write_word(next(leaves), out.word("%results", next(words)))
