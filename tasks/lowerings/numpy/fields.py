"""Reaching the fields of records, and moving their bytes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import gcd

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import (
    Array,
    Carried,
    Iteration,
    Packed,
    Records,
    Scalar,
    Term,
    carried,
    holds,
    type_of,
)
from kernelyard.tasks.dialects.aliasing import analyze_aliases
from kernelyard.tasks.dialects.arith import EXACT, MUL
from kernelyard.tasks.dialects.array import ADVANCE, LOAD, STORE, Access, accesses
from kernelyard.tasks.dialects.orders import MAY_SHARE
from kernelyard.tasks.ir.core import ZERO, Procedure, Region, Value, integer
from kernelyard.tasks.lowerings.numpy import arrays, orders
from kernelyard.tasks.lowerings.numpy.arrays import Indices, Shape
from kernelyard.tasks.lowerings.numpy.orders import Order
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.layouts import CARRIERS, Span, grain
from kernelyard.tasks.model.record_types import Element, OpaqueType, RecordType, SubArrayType
from kernelyard.tasks.model.types import UINT8, Layout, ScalarType

ALIGN_HINT = "make the dtype with `align=True`, or take a `.copy()` of the field"

Axes = Sequence[tuple[int, int]]


def _times(value: Value, factor: int) -> Value:
    return MUL(value, integer(factor), detail=EXACT)


def _within(carrier: Array, dtype: ScalarType, offset: int, axes: Axes = ()) -> Array:
    """What lies some bytes into each element, as an array of a type whose size divides the carrier's.

    `axes` are added at the end, each as a length and a stride in bytes.
    """
    size = dtype.itemsize
    factor = carrier.dtype.itemsize // size
    buffer = ADVANCE(carrier.buffer, integer(offset % size), detail=UINT8)
    shape = (*carrier.shape, *(integer(length) for length, _ in axes))
    strides = (*(_times(stride, factor) for stride in carrier.strides), *(integer(step // size) for _, step in axes))
    return Array(dtype, buffer, _times(carrier.offset, factor) + offset // size, shape, strides)


def _alignment(kind: ScalarType) -> int:
    return kind.itemsize // 2 if kind.kind == "c" else kind.itemsize


def _is_aligned(carrier: Array, kind: ScalarType, offset: int) -> bool:
    return gcd(_alignment(carrier.dtype), offset) % _alignment(kind) == 0


def find(records: Records, name: str) -> tuple[Element, int]:
    record: RecordType = records.element
    if name not in record.by_name:
        raise CompileError(f"{record} has no field `{name}`")
    return record.by_name[name]


def field(records: Records, name: str) -> Array | Carried:
    """A view of one field. A sub-array adds its axes."""
    (element, offset), carrier = find(records, name), records.carrier
    axes: list[tuple[int, int]] = []
    while isinstance(element, SubArrayType):
        step, added = element.element.itemsize, list[tuple[int, int]]()
        for length in reversed(element.shape):
            added.insert(0, (length, step))
            step *= length
        element, axes = element.element, axes + added
    if isinstance(element, OpaqueType):
        raise CompileError(f"the field `{name}` has dtype {element}, which a kernel can only copy with its record")
    if isinstance(element, RecordType):
        unit = gcd(carrier.dtype.itemsize, grain(element))
        while not _is_aligned(carrier, CARRIERS[unit], offset):
            unit //= 2
        return carried(_within(carrier, CARRIERS[unit], offset, axes), element, records.single and not axes)
    if carrier.dtype.itemsize % element.itemsize == 0 and _is_aligned(carrier, element, offset):
        return _within(carrier, element, offset, axes)
    return carried(_within(carrier, UINT8, offset, axes), element)


def _place(view: Array | Packed, at: Indices, label: str = "") -> tuple[Value, Value, list[Access]]:
    if isinstance(view, Array):
        return view.buffer, arrays.offset_of(view, at), [a._replace(field=label) for a in accesses(view.dtype)]
    buffer = ADVANCE(view.carrier.buffer, arrays.offset_of(view.carrier, at), detail=UINT8)
    return buffer, ZERO, [access._replace(packed=True, field=label) for access in accesses(view.element)]


def load(view: Array | Packed, at: Indices = (), label: str = "") -> Scalar:
    buffer, offset, parts = _place(view, at, label)
    return Scalar(parts[0].dtype, [LOAD(buffer, offset, detail=access) for access in parts])


def store(view: Array | Packed, at: Indices, item: Scalar, label: str = "") -> None:
    buffer, offset, parts = _place(view, at, label)
    for access, part in zip(parts, item.parts, strict=True):
        STORE(buffer, offset, part, detail=access)


def unit_for(carriers: Sequence[Array], spans: Sequence[Span]) -> ScalarType:
    """The widest integer in which these spans can be moved."""
    sizes = [number for span in spans for number in (span.offset, span.size, *(step for _, step in span.axes))]
    return CARRIERS[gcd(*(_alignment(carrier.dtype) for carrier in carriers), *sizes)]


def units(carrier: Array, unit: ScalarType, span: Span) -> Array:
    """A span of each element, along further axes."""
    return _within(carrier, unit, span.offset, [*span.axes, (span.size // unit.itemsize, unit.itemsize)])


def allocate(shape: Shape, record: RecordType, order: Order | Layout = "C", *, zeroed: bool = False) -> Records:
    unit = CARRIERS[grain(record)]
    count = record.itemsize // unit.itemsize
    memory = arrays.allocate([*shape, integer(count)], unit, zeroed=zeroed)
    plan = orders.plan(shape := memory.shape[:-1], order)
    made = carried(plan.mark(memory.view(shape, [_times(stride, count) for stride in plan.strides_for(shape)])), record)
    assert isinstance(made, Records)
    return made


def through_copy(packed: Packed, use: Callable[[Array], Term]) -> Term:
    """Let code that knows only ordinary arrays use a packed field. What it writes is written back, and what would
    outlive the copy is refused. Fusion removes a copy that is only read."""
    copy = arrays.generate(
        packed.carrier.shape, packed.element, lambda at: load(packed, at), orders.like(packed.carrier)
    )
    start = len(analysis().body)
    result = use(copy)
    made = Procedure("use", Region([copy.buffer], analysis().body[start:]))
    aliases = analyze_aliases(made)[made]
    if 0 in aliases.summary().written:
        arrays.require_writable(packed.carrier)
        arrays.nest(copy.shape, lambda at: store(packed, at, arrays.load(copy, at)))
    if isinstance(result, Array) and (result.original or result) is copy:
        # Asked for a contiguous array, NumPy too makes a copy of a field.
        return copy if (mark := result.buffer.source) and mark.op is MAY_SHARE and mark.detail.contiguous else packed

    def is_view(term: Term) -> bool:
        return isinstance(term, Iteration) or (isinstance(term, Array) and 0 in aliases.origins(term.buffer))

    if holds(result, is_view) or 0 in aliases.summary().kept:
        raise CompileError(
            f"`{analysis().label}` would keep a view of {type_of(packed)}, whose elements are not aligned",
            ALIGN_HINT,
        )
    return result
