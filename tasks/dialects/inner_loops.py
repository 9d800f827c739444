"""Running an inner loop of one of NumPy's or SciPy's ufuncs. The detail is a `Loop` of `model/inner_loops.py`.

In the interpreter, the ufunc itself stands for its loop.
"""

from __future__ import annotations

import importlib
import math
from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from kernelyard.tasks.dialects import heap, libm
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.core import Constant, Statement, Value, integer
from kernelyard.tasks.ir.effects import ALL, Effects
from kernelyard.tasks.ir.operations import Dialect, Operation, View
from kernelyard.tasks.model.inner_loops import Loop
from kernelyard.tasks.model.types import MACHINE, ScalarType

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

#: No loop writes more operands.
_MOST_WRITTEN = 4
#: The bytes that `ky_run_loop_once` has for each operand.
CELL = 16


@cache
def find_ufunc(loop: Loop, wide: bool = False) -> np.ufunc:
    """In NumPy 2.0, the name of the one for wide matrices has `_m` for `_n`."""
    for place in loop.ufunc.places:
        module = importlib.import_module(place.module)
        if isinstance(found := getattr(module, place.name.replace("_n", "_m") if wide else place.name, None), np.ufunc):
            return found
    raise ImportError(f"the ufunc for `{loop.name}` cannot be found")


def _call(loop: Loop, operands: Sequence[Any], wide: bool = False) -> None:
    def fail(*_: object) -> NoReturn:
        raise np.linalg.LinAlgError(loop.ufunc.failure)

    ufunc: Any = find_ufunc(loop, wide)
    # Two C types can have one dtype's size, as `int` and `long` do on Windows, and a loop answers to only one of them.
    wanted = tuple(map(to_dtype, loop.types))
    offered = (tuple(map(np.dtype, codes.replace("->", ""))) for codes in ufunc.types)
    signature = next((dtypes for dtypes in offered if dtypes == wanted), wanted)
    with np.errstate(all="ignore", invalid="call" if loop.ufunc.failure else "ignore", call=fail):
        ufunc(*operands, signature=signature)


def _address(out: Emitter, loop: Loop) -> str:
    out.module.declarations[loop.symbol] = f"@{loop.symbol} = external hidden global [2 x ptr]"
    return f"ptr @{loop.symbol}"


# On arrays. The operands are the outputs' buffers, the inputs' buffers, the number of outer axes, their lengths, the
# core lengths, and the strides of each input and output in turn.

dialect = Dialect("inner_loops", part_of=heap.dialect)


def _views(loop: Loop, operands: Sequence[Any]) -> tuple[list[Any], dict[str, Any], list[View]]:
    """The outer lengths, the core lengths, and a view of each input and output."""
    rest = iter(operands)
    outputs, inputs, rank = [*islice(rest, len(loop.outputs))], [*islice(rest, len(loop.inputs))], next(rest)
    outer = [*islice(rest, rank.value if isinstance(rank, Constant) else rank)]
    lengths = {name: next(rest) for name in loop.lengths}
    shapes = [[*outer, *(lengths[name] for name in core)] for core in loop.cores]
    described = zip(inputs + outputs, loop.types, shapes, strict=True)
    return outer, lengths, [View(x, kind.itemsize, shape, [*islice(rest, len(shape))]) for x, kind, shape in described]


class _Run:
    @staticmethod
    def touches(s: Statement) -> list[View]:
        return _views(s.detail, s.args)[2]

    @staticmethod
    def evaluate(kind: None, loop: Loop, *operands: Any) -> None:
        views: Any
        _, lengths, views = _views(loop, operands)
        arrays = [x.buffer.view(to_dtype(kind), x.shape, x.strides) for x, kind in zip(views, loop.types, strict=True)]
        _call(loop, arrays, "p" in lengths and lengths["m"] < lengths["n"])

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        outer, lengths, views = _views(s.detail, s.args)
        failure = s.detail.ufunc.failure
        error = f"numpy.linalg:LinAlgError\0\0{failure}\x1e" if failure else ""
        text = "null" if failure is None else out.module.constant(error.encode() + bytes(1), 1)
        counts = map(integer, (len(outer), len(lengths), len(views)))
        described = [x for view in views for x in (integer(len(view.shape)), *heap.c_arguments(view))]
        fixed: list[Value | str] = [out.context, _address(out, s.detail), f"ptr {text}", *counts]
        status = out.call("ky_run_loop", "i32", *fixed, *outer, *lengths.values(), *described, fixed=len(fixed))
        out.succeeds(s, out.temporary(f"icmp eq i32 {status}, 0"))


def _define(name: str, count: int, opaque: bool) -> Operation:
    written = " ".join(f"out{k}" for k in range(count))
    effects = Effects(reads=ALL, writes=written, raises=True, opaque=opaque)
    return dialect.define(f"{name}{count}", f"{written} *rest", effects, _Run, cost=math.inf)


#: By whether the loop is SciPy's, and by how many buffers it writes. SciPy's may leave an exception in the state of
#: the thread that runs them, so they are opaque, which keeps them on the caller's.
_RUN = {
    (scipy, count): _define("scipy" if scipy else "numpy", count, scipy)
    for scipy in (False, True)
    for count in range(1, _MOST_WRITTEN + 1)
}


def run(loop: Loop, outer: Sequence[Value], lengths: Sequence[Value], views: Sequence[View]) -> None:
    """Emit the statement. Each view has all the outer axes, and no output overlaps another operand."""
    inputs, outputs = views[: len(loop.inputs)], views[len(loop.inputs) :]
    op = _RUN[loop.needs_scipy, len(outputs) + loop.ufunc.overwrites]
    strides = [stride for view in views for stride in view.strides]
    op(*(view.buffer for view in (*outputs, *inputs)), integer(len(outer)), *outer, *lengths, *strides, detail=loop)


# On numbers, which takes no memory. The operands and the results are their parts.

on_numbers = Dialect(dialect.name, part_of=libm.dialect)


def parts_of(kind: ScalarType) -> list[ScalarType]:
    return [MACHINE[kind]] * (2 if kind.kind == "c" else 1)


class _Once:
    @staticmethod
    def evaluate(kind: None, loop: Loop, *parts: Any) -> list[Any]:
        cells, given = [np.zeros(1, to_dtype(kind)) for kind in loop.types], iter(parts)
        as_parts = [cell.view(cell.real.dtype) for cell in cells]
        for cell in as_parts[: len(loop.inputs)]:
            cell[:] = [*islice(given, len(cell))]
        _call(loop, cells)
        return [part for cell in as_parts[len(loop.inputs) :] for part in cell.tolist()]

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        types = s.detail.types
        cells = out.stack(f"[{CELL * len(types)} x i8], align {CELL}")
        offsets = [
            CELL * k + j * part.itemsize for k, kind in enumerate(types) for j, part in enumerate(parts_of(kind))
        ]
        places = [out.temporary(f"getelementptr inbounds i8, ptr {cells}, i64 {offset}") for offset in offsets]
        for part, place in zip(s.args, places, strict=False):
            out.write_word(part, place)
        out.call("ky_run_loop_once", "void", _address(out, s.detail), f"ptr {cells}", integer(len(types)))
        for part, place in zip(s.results, places[len(s.args) :], strict=True):
            out.read_word(part, place)


ONCE = on_numbers.define("once", "*parts", Effects(opaque=True), _Once, cost=200)
