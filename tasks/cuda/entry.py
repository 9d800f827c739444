"""The function that is launched. It takes the status array, and then each number and pointer of the kernel's own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kernelyard.tasks.cuda.emitter import DeviceEmitter
from kernelyard.tasks.cuda.model import Slot
from kernelyard.tasks.dialects.aliasing import Origins
from kernelyard.tasks.dialects.llvm_syntax import ABSENT_OWNER, STORED
from kernelyard.tasks.ir.core import Procedure, Value
from kernelyard.tasks.model.interface import symbol_part
from kernelyard.tasks.model.record_types import RecordsType
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, ArrayType, ScalarType, Signature, TupleType, Type


def entry_name(kernel: str) -> str:
    """PTX takes only ASCII, and keeps some plain names for itself."""
    return "ky_" + symbol_part(kernel)


def bind_parameters(out: DeviceEmitter, params: Sequence[Value]) -> str:
    """Give the values their operands, and return the declaration of all the entry's parameters."""
    declared = [out.context]
    for value in params:
        given = out.fresh()
        declared.append(f"{STORED[value.type]} {given}")
        out.alias(value, out.temporary(f"icmp ne i8 {given}, 0") if value.type is BOOLEAN else given)
        if value.type is BUFFER:
            out.owners[value] = ABSENT_OWNER  # Uncounted and writable, which is all that an owner says here.
    return ", ".join(declared)


def emit_entry(out: DeviceEmitter, kernel: Procedure, name: str) -> None:
    declared = bind_parameters(out, kernel.region.params)
    out.propagate(out.invoke(kernel, kernel.region.params, ()))
    out.lines += ["ret void", "failed:", "ret void"]
    out.finish(f"ptx_kernel void @{name}({declared})")


def slots(signature: Signature, written: Origins, elementwise: frozenset[int]) -> tuple[Slot, ...]:
    """The sets hold positions among the entry procedure's parameters, which are in this same order."""
    parts = [(argument, *part) for argument, kind in enumerate(signature) for part in _parts(kind, "")]
    return tuple(Slot(*part, position in written, position in elementwise) for position, part in enumerate(parts))


def _parts(kind: Type, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(kind, TupleType):
        for position, item in enumerate(kind.items):
            yield from _parts(item, f"{path}[{position}]")
    elif isinstance(kind, RecordsType):
        yield from _parts(kind.carrier, path)
    elif isinstance(kind, ArrayType):
        yield path, "pointer"
        yield from ((f"{path}.shape[{axis}]", "int64") for axis in range(kind.ndim))
        yield from ((f"{path}.strides[{axis}] // {kind.dtype.itemsize}", "int64") for axis in kind.free_axes)
    elif isinstance(kind, ScalarType):
        for part, leaf in zip((".real", ".imag") if kind.kind == "c" else ("",), kind.leaves, strict=True):
            yield path + part, "bool" if leaf is BOOLEAN else str(leaf)
