"""Build or plan a native library: resolve, compile, link and package."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.engines.native import compiling, devices, rebuild_reasons
from kernelyard.pipeline.engines.native.jobs import Job, Kernel, Library, resolve_library
from kernelyard.pipeline.engines.native.linking import Compiled, link_nodes
from kernelyard.pipeline.engines.preflight import check_outputs
from kernelyard.pipeline.model.summary import Failure, PlannedJob, Report
from kernelyard.pipeline.package import outputs
from kernelyard.pipeline.package.adopted_sources import Adopted, snapshot
from kernelyard.pipeline.package.contents import Package
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.functions import reachable

_UFUNC_IN_C = "it is a ufunc, and a C library has no NumPy; build its core function with ufunc = false"


def plan(config: Config, session: Session) -> list[PlannedJob]:
    session.warm()
    library = resolve_library(config, session)
    keys = compiling.compilation(library).keys
    stored = session.stored(keys.values())
    reasons = rebuild_reasons.RebuildReasons(library, session)
    jobs = [
        PlannedJob(*job.label, cached=key in stored, reason=None if key in stored else reasons.reason(job))
        for job, key in keys.items()
    ]
    for failure in library.failures:
        label = failure.kernel, failure.signature, failure.dialect_group, failure.target
        jobs.append(PlannedJob(*label, cached=False, reason=failure.message, broken=True))
    return jobs


def build(config: Config, session: Session) -> Report:
    options = session.options
    check_outputs(config, options)

    def write(package: Package) -> list[Path]:
        folder = outputs.write_package(options.out, package)
        return [folder, *(outputs.write_wheels(options.out, package) if options.wheel else ())]

    return build_with(config, session, write)


def build_with(config: Config, session: Session, write: Callable[[Package], list[Path]]) -> Report:
    """`write` puts the package where it belongs, and returns the paths."""
    options = session.options
    devices.check_devices(config, session)
    session.require("ziglang")
    session.warm([compiling.MODULE])
    adopted = snapshot((table.function.partition(":")[0] for table in config.kernels), config.sources)
    library = resolve_library(config, session)
    compilation = compiling.compilation(library)
    rebuild_reasons.store_outline(library, compilation, session)
    results = session.run(compilation.nodes)

    failed: dict[Job, Failure] = {}
    compiled, on_devices = [], {}
    for job, key in compilation.keys.items():
        if results.status(key) == "failed":
            failed[job] = library.failure(job, results.failure(key))
        elif job.target.is_device:
            on_devices[job] = results.value(key)
        else:
            compiled.append(Compiled(job, key, results.value(key)))
    for_c = _c_compatible(compiled, session, failed) if options.c_library else []

    written: list[Path] = []
    if options.allow_partial or not (failed or library.failures):
        extensions, c_libraries = _link(library, compiled, for_c, session, failed)
        if (extensions or on_devices) and (options.allow_partial or not failed):
            copies = {kernel.name: kernel.resolved.copies for kernel in library.kernels}
            located = [_adopted(library, kernel) for kernel in library.kernels if adopted]
            tables = adopted.tables(located, library.resolution.functions) if adopted else ""
            sources, on_gpus = library.resolution.sources, devices.exports(library, on_devices)
            package = Package(config.name, config.version, tuple(extensions), sources, copies, tables, on_gpus)
            written = _package(package, c_libraries, session, write)
            written += devices.write_devices(config, on_devices, session)

    statuses = [results.status(key) for job, key in compilation.keys.items() if job not in failed]
    return Report(
        built=statuses.count("built"),
        cached=statuses.count("cached"),
        failures=(*library.failures, *failed.values()),
        sources=tuple(map(Path, library.resolution.files)),
        outputs=tuple(written),
        notes=(
            *(kernel.note for kernel in library.kernels if kernel.note),
            *library.warnings,
            *devices.warnings(library, on_devices),
        ),
    )


def _adopted(library: Library, kernel: Kernel) -> Adopted:
    from kernelyard.pipeline.engines.native.workloads import location_of  # Late, since it imports NumPy.

    location, sources = location_of(library, kernel), library.resolution.sources_for(kernel.resolved)
    entry = kernel.resolved.key_with(kernel.table.groups[0].extensions)
    files = frozenset(sources[key].file for key in reachable(library.resolution.functions, entry) if key in sources)
    return Adopted(kernel.name, location.module, location.name, kernel.layout, files, entry)


def _c_compatible(compiled: Sequence[Compiled], session: Session, failed: dict[Job, Failure]) -> list[Compiled]:
    from kernelyard.tasks.link.c_library import c_refusal

    for item in compiled:
        if refusal := _UFUNC_IN_C if item.job.kernel.ufunc else c_refusal(item.code.interface):
            failed[item.job] = item.job.failure("link", f"`{item.job.kernel.name}`: {refusal}")
            with session.stage("link", item.job.label) as row:
                row.status, row.message = "failed", failed[item.job].message
    return [item for item in compiled if item.job not in failed]


def _link(
    library: Library,
    compiled: Sequence[Compiled],
    for_c: Sequence[Compiled],
    session: Session,
    failed: dict[Job, Failure],
) -> list[list[Any]]:
    """The extensions and the C libraries. If a link fails, all the jobs of its target fail."""
    kinds = [link_nodes(library, compiled, for_c=False), link_nodes(library, for_c, for_c=True) if for_c else {}]
    results = session.run(node for nodes in kinds for node in nodes.values())
    for nodes in kinds:
        for target, node in list(nodes.items()):
            if results.status(node.key) == "failed":
                del nodes[target]
                message = results.failure(node.key).message
                for job in library.jobs:
                    if job.target == target:
                        failed.setdefault(job, job.failure("link", message))
    return [[results.value(node.key) for node in nodes.values()] for nodes in kinds]


def _package(
    package: Package, c_libraries: Sequence[Any], session: Session, write: Callable[[Package], list[Path]]
) -> list[Path]:
    with session.stage("package"):
        written = write(package)
        if c_libraries:
            written += outputs.write_c_library(session.options.out, package.name, c_libraries)
        metrics.add("binary_bytes", sum(len(extension.binary) for extension in package.extensions))
    return written
