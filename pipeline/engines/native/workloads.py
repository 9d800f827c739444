"""Get the arguments that a native library's workloads pass to its kernels."""

from __future__ import annotations

from dataclasses import dataclass

from kernelyard.pipeline.engines.native.jobs import Kernel, Library
from kernelyard.pipeline.model.keys import digest
from kernelyard.pipeline.scheduling.graph import Node
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.tasks.model.groups import NUMBA
from kernelyard.tasks.tools.trials.captured_calls import Call
from kernelyard.tasks.tools.trials.importing import KernelLocation


@dataclass(frozen=True)
class Recorded:
    #: By the kernel's exported name.
    calls: dict[str, list[Call]]
    #: The error of a workload that failed. `calls` is then empty.
    error: str | None = None


def location_of(library: Library, kernel: Kernel) -> KernelLocation:
    pattern = kernel.table.function.partition(":")[2]
    name = kernel.resolved.name if any(character in pattern for character in "*?[") else pattern
    for_numba = all(NUMBA in group.extensions for group in kernel.table.groups)
    sources = tuple(map(str, library.config.sources))
    return KernelLocation(sources, kernel.resolved.module, name, for_numba, kernel.layout)


def recorded_calls(library: Library, session: Session, *, sweep: bool = False) -> Recorded:
    config = library.config
    if not config.workloads or not library.kernels:
        return Recorded({})
    locations = [location_of(library, kernel) for kernel in library.kernels]
    scripts = [str(workload.script) for workload in config.workloads]
    node = Node(
        digest("record", config.name, *scripts),
        "record",
        "kernelyard.tasks.tools.trials.recording:record",
        (locations, scripts, str(config.path.parent), sweep),
        fresh=True,
        subject="the workloads",
    )
    results = session.run([node], reuse=False, local=True)
    if results.status(node.key) == "failed":
        return Recorded({}, f"a workload failed: {results.failure(node.key).message}")
    return Recorded(dict(zip((kernel.name for kernel in library.kernels), results.value(node.key), strict=True)))
