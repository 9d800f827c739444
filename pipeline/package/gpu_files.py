"""A package's files for GPUs: each kernel's PTX and cubins, and its description for `shipped/cuda_kernel.py`."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kernelyard.tasks.cuda.model import DeviceCode, Launch, Result
from kernelyard.tasks.model.interface import Export, symbol_part
from kernelyard.tasks.model.record_types import NamedTupleType, RecordsType, numpy_spelling
from kernelyard.tasks.model.targets import Target
from kernelyard.tasks.model.types import NONE, ArrayType, ScalarType, TupleType, Type, spell

#: By a kernel's name and group: whether that is its first group, and the file that describes it.
Listing = dict[tuple[str, str], tuple[bool, str]]


@dataclass(frozen=True)
class GpuExport:
    #: Its codes hold only their interfaces.
    export: Export
    #: For each of those.
    codes: tuple[Mapping[Target, DeviceCode], ...]


def gpu_files(exports: Sequence[GpuExport]) -> tuple[Listing, dict[str, bytes]]:
    """Each file's name has a hash of its contents, so that a running process never mixes two builds."""
    listing: Listing = {}
    files: dict[str, bytes] = {}

    def add(name: str, contents: Mapping[str, bytes]) -> str:
        stem = f"{name}-{hashlib.sha256(b''.join(contents.values())).hexdigest()[:16]}"
        files.update({f"{stem}.{suffix}": data for suffix, data in contents.items()})
        return stem

    for each in exports:
        export, name, variants = each.export, symbol_part(each.export.name)[:40], []
        for by_target in each.codes:
            stems = {
                _capability(target): add(f"{name}-{target.cpu}", {"ptx": code.ptx.encode(), "cubin": code.cubin})
                for target, code in sorted(by_target.items(), key=lambda item: _capability(item[0]))
            }
            variants.append(_variant(list(by_target.values()), stems))
        text = f"({_description(export)!a},\n[\n{''.join(variants)}])\n"
        listing[export.name, export.group] = export.primary, add(name, {"txt": text.encode()}) + ".txt"
    return listing, files


def _capability(target: Target) -> int:
    return int(target.cpu.removeprefix("sm_"))


def _description(export: Export) -> str:
    """As `link/table.py` writes one for a CPU, but with no C functions."""
    kinds = {parameter.name: parameter.kind for parameter in export.parameters}
    defaults = ", ".join(f"{p.name!a}: {p.default}" for p in export.parameters if p.default is not None)
    signatures = tuple(spell(code.interface.parameters) for code in export.codes)
    return f"{export.doc!a}, {kinds!a}, {{{defaults}}}, {signatures!a}, (), (), ()"


def _variant(codes: Sequence[DeviceCode], stems: Mapping[int, str]) -> str:
    launch, interface = codes[0].launch, codes[0].interface
    assert all(code.launch == launch for code in codes), "the targets of one signature must be launched alike"
    pointers = [slot for slot in launch.slots if slot.type == "pointer"]
    written = [number for number, slot in enumerate(pointers) if slot.written]
    elementwise = [number for number, slot in enumerate(pointers) if slot.elementwise]
    return (
        f"Variant({spell(interface.parameters)!a}, {_type(TupleType(interface.parameters))}, {interface.uses!a}, "
        f"frozenset({written}), frozenset({elementwise}), {_code(launch, stems)}),\n"
    )


def _code(launch: Launch, stems: Mapping[int, str]) -> str:
    raised = ", ".join(f"Raised{(error.spelling, error.arguments, error.values)!a}" for error in launch.errors)
    entry, steps = launch.entry, "None"
    if own := launch.steps:
        entry = own.grid
        steps = f"Steps({own.control!a}, {own.state_words}, {own.head_words}, {own.rounds}, {_result(own.result)})"
    return f"Code({stems!a}, {entry!a}, [{raised}], {launch.trips!a}, {steps})"


def _result(result: Result) -> str:
    return f"Result({result.type!a}, {result.word}, ({''.join(f'{_result(item)}, ' for item in result.items)}))"


def _type(kind: Type) -> str:
    """In the classes of `shipped/cuda_parameters.py`."""
    match kind:
        case ScalarType():
            return f"Number(dtype({numpy_spelling(kind)!a}), {kind.weak})"
        case ArrayType() | RecordsType():
            carrier, element = (kind, kind.dtype) if isinstance(kind, ArrayType) else (kind.carrier, kind.element)
            unit = carrier.dtype.itemsize
            alignment = unit // 2 if carrier.dtype.kind == "c" else unit
            fields = carrier.ndim, kind.layout, unit, alignment, tuple(carrier.free_axes)
            return f"Array(dtype({numpy_spelling(element)!a}), *{fields!a})"
        case TupleType():
            cls = kind.cls if isinstance(kind, NamedTupleType) else None
            named = f"NamedTuples{(cls.module, cls.name, cls.fields)!a}" if cls else None
            return f"Items(({''.join(f'{_type(item)}, ' for item in kind.items)}), {named})"
    assert kind is NONE, f"a GPU does not take {kind}"
    return "Nothing()"
