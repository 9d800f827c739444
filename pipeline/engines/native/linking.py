"""The link nodes: for each target, an extension module and perhaps a C library."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from kernelyard.pipeline.engines.native.jobs import Job, Library
from kernelyard.pipeline.model.keys import digest
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.scheduling.graph import Node
from kernelyard.tasks.link.parameters import parameters_of
from kernelyard.tasks.link.toolchain import linker_version
from kernelyard.tasks.model import fingerprints
from kernelyard.tasks.model.interface import Export, MachineCode
from kernelyard.tasks.model.targets import Target, fallbacks

LINK_EXTENSION = "kernelyard.tasks.link.extension:link"
_LINK_C_LIBRARY = "kernelyard.tasks.link.c_library:link_c_library"


@dataclass(frozen=True)
class Compiled:
    job: Job
    key: str
    code: MachineCode


def link_nodes(library: Library, compiled: Sequence[Compiled], *, for_c: bool) -> dict[Target, Node]:
    """A node for each CPU target that has any code."""
    name = library.config.name
    by_label = {item.job.label: item for item in compiled}
    nodes = {}
    for target in library.config.targets:
        if target.is_device:
            continue
        exports, parts = [], [fingerprints.source_digest(), linker_version(), repr(target), name if for_c else ""]
        for export, keys in _exports(library, by_label, target):
            exports.append(export)
            parts += (repr(replace(export, codes=())), *keys)
        if not exports:
            continue
        arguments: tuple[object, ...] = (name, exports, target) if for_c else (exports, target)
        function = _LINK_C_LIBRARY if for_c else LINK_EXTENSION
        label, subject = Label(target=target.name), "C library" if for_c else None
        nodes[target] = Node(digest("link", *parts), "link", function, arguments, label, True, 0.1, subject=subject)
    return nodes


def _exports(
    library: Library, compiled: Mapping[Label, Compiled], target: Target
) -> Iterator[tuple[Export, list[str]]]:
    """A target's exports, with the keys of their code. A kernel not built for it uses the best lower target's."""
    choices = [other.name for other in fallbacks(target)]
    chosen: dict[tuple[str, str], dict[str | None, Compiled]] = defaultdict(dict)
    for job in library.jobs:
        kernel, signature, group, _ = job.label
        codes = chosen[job.kernel.name, job.group.name]
        if signature not in codes:
            labels = (Label(kernel, signature, group, name) for name in choices)
            if item := next((compiled[label] for label in labels if label in compiled), None):
                codes[signature] = item
    for exported in library.kernels:
        for position, dialect_group in enumerate(exported.table.groups):
            if items := list(chosen[exported.name, dialect_group.name].values()):
                yield export_of(library, items, primary=position == 0), [item.key for item in items]


def export_of(library: Library, items: Sequence[Compiled], *, primary: bool) -> Export:
    """Of some jobs of one kernel in one group."""
    job = items[0].job
    kernel, codes = job.kernel, tuple(item.code for item in items)
    parameters = parameters_of(library.resolution.functions[kernel.resolved.key])
    if kernel.ufunc:
        parameters = tuple(replace(parameter, default=None) for parameter in parameters[: len(job.signature)])
    return Export(kernel.name, job.group.name, primary, kernel.resolved.docstring, parameters, codes, kernel.ufunc)
