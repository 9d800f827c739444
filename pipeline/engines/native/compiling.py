"""The nodes from parse to codegen, and their keys.

    parse - rewrite - analyze - optimize - codegen
    function  x group  x signature          x target

The results of `optimize` are stored as well as the machine code, so that a new target needs only `codegen`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from kernelyard.pipeline.engines.native.devices import device_node
from kernelyard.pipeline.engines.native.jobs import Job, Library
from kernelyard.pipeline.model.keys import digest
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.scheduling.graph import Input, Inputs, Node
from kernelyard.tasks.model import fingerprints
from kernelyard.tasks.model.functions import Function, reachable
from kernelyard.tasks.model.groups import Group
from kernelyard.tasks.model.interface import symbol_part
from kernelyard.tasks.model.record_types import fingerprint
from kernelyard.tasks.model.types import TupleType

MODULE = "kernelyard.tasks.stages"
_FUNCTIONS = {
    "parse": "kernelyard.tasks.stages:parse",
    "rewrite": "kernelyard.tasks.stages:rewrite",
    "analyze": "kernelyard.tasks.stages:analyze",
    "optimize": "kernelyard.tasks.stages:optimize",
    "codegen": "kernelyard.tasks.stages:codegen",
}
_ANALYZE_LOOP = "kernelyard.tasks.stages:analyze_loop"

#: Guesses at each stage's seconds for a kernel of 1,000 characters.
_COSTS = {"parse": 0.001, "rewrite": 0.001, "analyze": 0.004, "optimize": 0.006, "codegen": 0.04}


@dataclass(frozen=True)
class Compilation:
    nodes: list[Node]
    #: The key of each job's machine code.
    keys: dict[Job, str]


def tools() -> dict[str, str]:
    """What every job depends on. Only codegen uses llvmlite."""
    versions = {name: fingerprints.version(name) for name in ("python", "numpy", "llvmlite")}
    return {"kernelyard": fingerprints.source_digest()} | versions


def compilation(library: Library) -> Compilation:
    used = tools()
    llvm = used.pop("llvmlite")
    compiler = digest(repr(used))
    roots = {kernel.resolved.key_with(group.extensions) for kernel in library.kernels for group in kernel.table.groups}
    closures = {key: reachable(library.resolution.functions, key) for key in roots}
    nodes: list[Node] = []
    units: dict[tuple[str, Group], str] = {}
    for function, groups in _uses(library, closures):
        nodes += _untyped(function, groups, compiler, units)

    keys: dict[Job, str] = {}
    programs: dict[tuple[Label, bool], Input] = {}
    entries: dict[tuple[str, Group], tuple[Inputs, float]] = {}
    targets = {target.name: f"{llvm} {target!r}" for target in library.config.targets}
    for job in library.jobs:
        group, label = job.group, job.label._replace(target=None)
        entry = job.kernel.resolved.key_with(group.extensions)
        if (entry, group) not in entries:
            size = 0.3 + sum(len(function.text) for function in closures[entry].values()) / 1000
            entries[entry, group] = Inputs({key: units[key, group] for key in closures[entry]}), size
        inputs, size = entries[entry, group]
        options, loop = job.kernel.group_for(group, job.target), job.kernel.loops.get(job.signature)
        parallel = options.parallel
        if (label, parallel) not in programs:
            spelt = f"{fingerprint(TupleType(job.signature))} {loop or parallel}"
            typed = digest("analyze", units[entry, group], spelt)
            programs[label, parallel] = Input(digest("optimize", typed))
            node = _node(typed, "analyze", (inputs, entry, job.signature, options), label, size)
            nodes.append(replace(node, function=_ANALYZE_LOOP, arguments=(*node.arguments, loop)) if loop else node)
            nodes.append(_node(programs[label, parallel].key, "optimize", (Input(typed), options), label, size))
        program = programs[label, parallel]
        key = digest("codegen", program.key, targets[job.target.name])
        if job.target.is_device:
            nodes.append(device_node(job, program, key, size))
        else:
            symbol = f"ky_{symbol_part(closures[entry][entry].name)}_{program.key}"  # The key covers the name.
            arguments = (program, job.target, symbol)
            nodes.append(_node(key, "codegen", arguments, job.label, size, affinity=program.key))
        keys[job] = nodes[-1].key
    return Compilation(nodes, keys)


def _uses(
    library: Library, closures: Mapping[str, Mapping[str, Function]]
) -> Iterator[tuple[Function, dict[Group, str | None]]]:
    """Each function with the groups that it is needed in, and for each the kernel that needs it, if only one does."""
    uses: dict[str, dict[Group, str | None]] = {}
    for kernel in library.kernels:
        for group in kernel.table.groups:
            for key in closures[kernel.resolved.key_with(group.extensions)]:
                groups = uses.setdefault(key, {})
                groups[group] = None if group in groups else kernel.name
    return ((library.resolution.functions[key], groups) for key, groups in uses.items())


def _untyped(
    function: Function, groups: Mapping[Group, str | None], compiler: str, units: dict[tuple[str, Group], str]
) -> Iterator[Node]:
    parsed, size = Input(digest("parse", compiler, function.key)), len(function.text) / 1000
    kernel, *others = set(groups.values())
    yield _node(parsed.key, "parse", (function,), Label(None if others else kernel), size, subject=function.name)
    for group, kernel in groups.items():
        key = units[function.key, group] = digest("rewrite", parsed.key, repr(group))
        yield _node(key, "rewrite", (parsed, group), Label(kernel, None, group.name), size, subject=function.name)


def _node(
    key: str,
    stage: str,
    arguments: tuple[object, ...],
    label: Label,
    size: float,
    affinity: str | None = None,
    subject: str | None = None,
) -> Node:
    stored = stage in ("optimize", "codegen")
    return Node(
        key, stage, _FUNCTIONS[stage], arguments, label, stored, _COSTS[stage] * size, affinity, subject=subject
    )
