"""What the layouts of a kernel's parameters let us tell LLVM, and tools that read its IR."""

from __future__ import annotations

from collections.abc import Iterator

from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.ir.units import Program
from kernelyard.tasks.model.layouts import Run, layout_of, scalars
from kernelyard.tasks.model.record_types import Element, RecordsType
from kernelyard.tasks.model.types import BUFFER, ArrayType, ScalarType, Signature, TupleType, Type

#: Enzyme keeps no offset beyond this. Its limit on depth, 6, is out of reach: a record holds no pointer.
_MAX_OFFSET = 500


def _parameters(kinds: Signature) -> Iterator[Type]:
    for kind in kinds:
        yield from _parameters(kind.items) if isinstance(kind, TupleType) else (kind,)


def has_distinct_fields(signature: Signature) -> bool:
    """Whether two different fields of records are certain to be different memory.

    A caller can pass records that overlap by part of their size, as two arguments or by odd strides, but not as one
    contiguous array.
    """
    given = [kind for kind in _parameters(signature) if isinstance(kind, RecordsType)]
    return len(given) <= 1 and all(kind.layout != "A" for kind in given)


def _concrete(scalar: ScalarType) -> str:
    return "Integer" if scalar.kind != "f" else "Float@float" if scalar.bits == 32 else "Float@double"


def enzyme_pointer(element: Element, repeats: bool) -> str:
    """The tree of a pointer to an element, which is followed by more of them if it `repeats`."""
    tree, entries = layout_of(element), ["[-1]:Pointer"]
    (first, *rest), size = tree or [Run(0, 0, 0, ())], element.itemsize
    if not rest and isinstance(first.content, ScalarType) and first.stride * first.length == size:
        entries.append(f"[-1,-1]:{_concrete(first.content)}")
    else:
        for offset, scalar in scalars((Run(0, size, _MAX_OFFSET + 1, tree),) if repeats else tree, _MAX_OFFSET):
            # Enzyme marks where a float starts, and each byte of an integer.
            covered = range(offset, min(offset + (1 if scalar.kind == "f" else scalar.itemsize), _MAX_OFFSET + 1))
            entries += [f"[-1,{byte}]:{_concrete(scalar)}" for byte in covered]
    return "{" + ", ".join(entries) + "}"


def enzyme_attributes(program: Program) -> dict[Value, str]:
    """For each parameter of the kernel's procedure."""
    trees = []
    for kind in _parameters(program.parameters):
        for leaf in kind.leaves:
            if leaf is not BUFFER:
                assert isinstance(leaf, ScalarType)
                trees.append(f"{{[-1]:{_concrete(leaf)}}}")
            elif isinstance(kind, RecordsType):
                trees.append(enzyme_pointer(kind.element, kind.layout != "A" and kind.carrier.ndim > 0))
            elif isinstance(kind, ArrayType):
                trees.append(enzyme_pointer(kind.dtype, repeats=True))
    return {value: f'"enzyme_type"="{tree}"' for value, tree in zip(program.entry.region.params, trees, strict=True)}
