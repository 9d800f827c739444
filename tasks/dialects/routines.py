"""The runtime's routines on arrays, an operation for each. `ky_<name>` takes the call's state, and returns 0 or fails.

Each reads its other buffers and writes the one called `out`. NumPy stands for them in the interpreter.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from kernelyard.tasks.dialects import heap
from kernelyard.tasks.dialects.heap import c_arguments
from kernelyard.tasks.dialects.memory import Buffer, to_dtype
from kernelyard.tasks.ir.core import Statement, Value, integer
from kernelyard.tasks.ir.effects import Effects
from kernelyard.tasks.ir.operations import Dialect, Operation, View
from kernelyard.tasks.model.interface import NumPyRoutine
from kernelyard.tasks.model.types import DTYPES, ScalarType

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("routines", part_of=heap.dialect)


def _define(
    name: str,
    operands: str,
    reads: str,
    arguments: Callable[[Statement], Sequence[Value]],
    fixed: int | None = None,
    **rules: Any,
) -> Operation:
    """`arguments` gives the C function's. With `fixed`, that is variadic after so many parameters."""

    def emit(out: Emitter, s: Statement) -> None:
        status = out.call(f"ky_{name}", "i32", out.context, *arguments(s), fixed=fixed)
        out.succeeds(s, out.temporary(f"icmp eq i32 {status}, 0"))

    return dialect.define(name, operands, Effects(reads, "out", raises=True), cost=math.inf, emit=emit, **rules)


# On views of one shape. The detail has each view's item size, and the geometry is the shape and each view's strides.


def on_views(op: Operation, *views: View, out: Value | None = None) -> None:
    """Emit one of these. `out` is the buffer to write, unless that is the first view."""
    geometry = [*views[0].shape, *(stride for view in views for stride in view.strides)]
    buffers = [*([] if out is None else [out]), *(view.buffer for view in views)]
    op(*buffers, *geometry, detail=tuple(view.itemsize for view in views))


def _views(itemsizes: Sequence[int], buffers: Sequence[Any], geometry: Sequence[Any]) -> list[View]:
    ndim = len(geometry) // (1 + len(buffers))
    shape, *strides = (geometry[k * ndim : (k + 1) * ndim] for k in range(1 + len(buffers)))
    return [View(buffer, size, shape, steps) for buffer, size, steps in zip(buffers, itemsizes, strides, strict=True)]


def _on_views(name: str, viewed: str, compute: Callable[..., Any], *, strides_last: bool = False) -> Operation:
    """`compute` takes the views as arrays. With `strides_last`, the last view has no memory, and gives only strides."""
    names = viewed.split()
    separate = "out" not in names

    def views(s: Statement) -> list[View]:
        return _views(s.detail, [s[operand] for operand in names], s.rest)

    def arguments(s: Statement) -> list[Value]:
        *others, last = found = views(s)
        described = [*(value for view in others for value in c_arguments(view))]
        described += last.strides if strides_last else c_arguments(last)
        return [*([s["out"]] if separate else []), integer(len(last.shape)), *found[0].shape, *described]

    def evaluate(kind: None, itemsizes: Sequence[int], *operands: Any) -> None:
        buffers, geometry = operands[separate : separate + len(names)], operands[separate + len(names) :]
        found: list[Any] = _views(itemsizes, buffers, geometry)
        strides = [found.pop().strides] if strides_last else []
        result = compute(*map(_as_array, found), *strides)
        if separate:
            _store(operands[0], result)

    operands, reads = f"{'out ' * separate}{viewed} *geometry", viewed.removeprefix("out ")
    return _define(name, operands, reads, arguments, 2 + separate, evaluate=evaluate, touches=views)


def _as_array(view: Any) -> Any:
    return view.buffer.view(np.dtype((np.void, view.itemsize)), view.shape, view.strides)


def _store(out: Buffer, result: Any) -> None:
    result = np.asarray(result)
    out.view(result.dtype, result.shape)[...] = result


def _holds(mask: Any) -> Any:
    return mask.view(np.uint8) != 0


#: The two views may overlap.
COPY = _on_views("copy", "out source", lambda out, source: np.copyto(out, source.copy()))
#: The same for two vectors, except that an overlap has the effect that it has in NumPy: see `ky_copy_vector`.
COPY_VECTOR = _on_views("copy_vector", "out source", np.copyto)
#: How many of a mask's items hold, as an int64.
COUNT = _on_views("count", "mask", lambda mask: _holds(mask).sum(dtype=np.int64))
#: The source's items where the mask holds, in C order.
COMPRESS = _on_views("compress", "mask source", lambda mask, source: source[_holds(mask)])
#: The offsets in the target of the places where the mask holds, in C order.
OFFSETS = _on_views(
    "offsets", "mask target", lambda mask, by: np.argwhere(_holds(mask)) @ np.array(by, np.int64), strides_last=True
)


# On two views of one shape, and a vector. The detail has the two views' item sizes.


def store_in_step(target: View, mask: View, values: View) -> None:
    """`target[mask] = values`, where the other two may be views of the target: see `ky_store_in_step`."""
    buffers, geometry = (target.buffer, mask.buffer, values.buffer), (*target.shape, *target.strides, *mask.strides)
    _STORE_IN_STEP(*buffers, *values.shape, *values.strides, *geometry, detail=(target.itemsize, mask.itemsize))


def _in_step(
    itemsizes: Sequence[int], out: Any, mask: Any, values: Any, count: Any, step: Any, *geometry: Any
) -> list[View]:
    return [*_views(itemsizes, [out, mask], geometry), View(values, itemsizes[0], [count], [step])]


def _in_step_arguments(s: Statement) -> list[Value]:
    target, mask, _ = _in_step(s.detail, *s.args)
    views = *target.shape, *c_arguments(target), *c_arguments(mask)
    return [s["values"], s["count"], s["step"], integer(len(target.shape)), *views]


def _evaluate_in_step(kind: None, itemsizes: Sequence[int], *operands: Any) -> None:
    out, mask, values = map(_as_array, _in_step(itemsizes, *operands))
    if out.size:
        out[mask.view(np.bool_)] = values if values.strides[0] else values[:1]


_STORE_IN_STEP = _define(
    "store_in_step",
    "out mask values count step *geometry",
    "mask values",
    _in_step_arguments,
    5,
    evaluate=_evaluate_in_step,
    touches=lambda s: _in_step(s.detail, *s.args),
)


def _evaluate_channels(kind: None, itemsize: int, to_planes: int, pixels: int, channels: int, *buffers: Buffer) -> None:
    shape = (pixels, channels) if to_planes else (channels, pixels)
    _store(buffers[1], buffers[0].view(np.dtype((np.void, itemsize)), shape).T)


#: Transposes a contiguous matrix with 2 to 4 rows or columns. The detail is the size of an item, at most 4 bytes.
MOVE_CHANNELS = _define(
    "move_channels",
    "to_planes pixels channels source out",
    "source",
    lambda s: [integer(s.detail), *s.args],
    evaluate=_evaluate_channels,
    touches=lambda s: [View(s["source"], s.detail, [s["pixels"], s["channels"]], [s["channels"], integer(1)])],
)


# On matrices and vectors of the dtype in the detail. The result is contiguous.

#: By name.
LINEAR: dict[str, Operation] = {}
#: Those that call NumPy's own loops.
NUMPY_ROUTINES: dict[Operation, NumPyRoutine] = {}


def _linear(
    name: str,
    numbers: str,
    inputs: dict[str, str],
    compute: Callable[..., Any],
    loops: Literal["matmul", "sort"] | None,
) -> None:
    """`inputs` gives each buffer's lengths, among the numbers. A matrix is followed by its two strides.

    `compute` takes the inputs as arrays, and the other numbers by name.
    """
    shapes = {buffer: lengths.split() for buffer, lengths in inputs.items()}
    strides = {buffer: [f"{buffer}_row", f"{buffer}_column"] if len(shapes[buffer]) == 2 else [] for buffer in inputs}
    options = set(numbers.split()).difference(*shapes.values())
    names = list(dict.fromkeys([*numbers.split(), *(name for x in inputs for name in (x, *strides[x])), "out"]))

    def touches(s: Statement) -> list[View]:
        matrices = [x for x in inputs if strides[x]]
        return [View(s[x], s.detail.itemsize, [s[n] for n in shapes[x]], [s[k] for k in strides[x]]) for x in matrices]

    def evaluate(kind: None, dtype: ScalarType, *operands: Any) -> None:
        given = dict(zip(names, operands, strict=True))
        arrays = [
            given[x].view(to_dtype(dtype), [given[n] for n in shapes[x]], [given[k] for k in strides[x]] or None)
            for x in inputs
        ]
        with np.errstate(all="ignore"):
            _store(given["out"], compute(*arrays, **{option: bool(given[option]) for option in options}))

    def arguments(s: Statement) -> list[Value]:
        return [integer(DTYPES.index(s.detail)), *s.args]

    op = LINEAR[name] = _define(name, " ".join(names), " ".join(inputs), arguments, evaluate=evaluate, touches=touches)
    if loops is not None:
        NUMPY_ROUTINES[op] = NumPyRoutine(name.removeprefix("numpy_"), loops)


_FACTORS = {"a": "rows inner", "b": "inner columns"}
_linear("small_matmul", "rows inner columns", _FACTORS, np.matmul, None)
_linear("numpy_matmul", "rows inner columns", _FACTORS, np.matmul, "matmul")
_linear("numpy_sort", "stable n", {"out": "n"}, np.sort, "sort")
#: These two do a part of a sort's work: see `select.c`.
_linear("nans_last", "n", {"out": "n"}, np.sort, None)
_linear("select", "rank n", {"out": "n"}, lambda out, rank: np.sort(out), None)
NUMPY_ROUTINES[LINEAR["select"]] = NUMPY_ROUTINES[LINEAR["numpy_sort"]]
_linear("numpy_argsort", "stable n", {"values": "n"}, np.argsort, "sort")
