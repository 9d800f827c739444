"""Link a library's kernels for one target into a CPython extension module."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from kernelyard.tasks.link.assembler import assemble
from kernelyard.tasks.link.linker import linker_of
from kernelyard.tasks.link.runtime import extension_objects
from kernelyard.tasks.link.table import table
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.interface import Export, Extension
from kernelyard.tasks.model.targets import Target


def _module_name(target: Target, objects: Sequence[bytes]) -> str:
    """A process loads each path only once, so different code needs a different name."""
    digest = hashlib.sha256(b"".join(hashlib.sha256(data).digest() for data in objects))
    return f"{target.name.replace('-', '_')}_{digest.hexdigest()[:16]}"


def kernel_objects(exports: Sequence[Export]) -> list[bytes]:
    """Each object once, in an order that does not depend on that of the exports."""
    by_symbol = {code.symbol: code.object for export in exports for code in export.codes}
    return [by_symbol[symbol] for symbol in sorted(by_symbol)]


def link(exports: Sequence[Export], target: Target) -> Extension:
    runtime = extension_objects(target, containers=any(export.has_objects for export in exports))
    objects = [*runtime, assemble(table(exports, target), target), *kernel_objects(exports)]
    module = _module_name(target, objects)
    binary = linker_of(target).link_module(objects, module, target)
    metrics.add("object_bytes", len(binary))
    described = (replace(e, codes=tuple(replace(code, object=b"") for code in e.codes)) for e in exports)
    return Extension(target, module, binary, tuple(sorted(described, key=lambda export: (export.name, export.group))))
