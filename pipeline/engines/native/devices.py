"""The jobs for GPUs: their codegen nodes, their part of the package, and their files under `OUT/cuda/<target>/`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.engines.native.jobs import Job, Library
from kernelyard.pipeline.engines.native.linking import Compiled, export_of
from kernelyard.pipeline.model.keys import digest
from kernelyard.pipeline.package.folders import replace_file
from kernelyard.pipeline.package.gpu_files import GpuExport
from kernelyard.pipeline.scheduling.graph import Input, Node
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.tasks.cuda.model import STATUS_WORDS, DeviceCode
from kernelyard.tasks.model import fingerprints
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.interface import MachineCode
from kernelyard.tasks.model.types import Signature
from kernelyard.tasks.resolve.render import render

#: A guess at the seconds for a kernel of 1,000 characters.
_COST = 0.1


def check_devices(config: Config, session: Session) -> None:
    """Raise before the build if the CUDA toolkit is missing, or if an option needs a CPU target and has none."""
    if not any(target.is_device for target in config.targets):
        return
    from kernelyard.tasks.cuda import toolkit

    if session.options.c_library and all(target.is_device for target in config.targets):
        raise config.error("library.targets", "--c-library holds code for CPUs, and there is no CPU target")
    toolkit.require()
    session.require(toolkit.DISTRIBUTION)


def device_node(job: Job, program: Input, key: str, size: float) -> Node:
    """`key` covers the program and the target."""
    from kernelyard.tasks.cuda.toolkit import DISTRIBUTION

    key = digest("codegen", key, fingerprints.version(DISTRIBUTION), job.kernel.name)
    arguments = (program, job.target, job.group, job.kernel.name)
    return Node(key, "codegen", "kernelyard.tasks.cuda:codegen", arguments, job.label, True, _COST * size, program.key)


def exports(library: Library, codes: Mapping[Job, DeviceCode]) -> tuple[GpuExport, ...]:
    """`codes` are in the order of the library's jobs."""
    found: dict[tuple[str, str], dict[Signature, list[Job]]] = {}
    for job in codes:
        found.setdefault((job.kernel.name, job.group.name), {}).setdefault(job.signature, []).append(job)
    made = []
    for by_signature in found.values():
        firsts = [jobs[0] for jobs in by_signature.values()]
        items = [Compiled(job, "", MachineCode("", b"", codes[job].interface)) for job in firsts]
        export = export_of(library, items, primary=firsts[0].group == firsts[0].kernel.table.groups[0])
        by_target = ({job.target: codes[job] for job in jobs} for jobs in by_signature.values())
        made.append(GpuExport(export, tuple(by_target)))
    return tuple(made)


def warnings(library: Library, codes: Mapping[Job, DeviceCode]) -> list[str]:
    """One for each line that keeps a kernel to one thread, whatever the signatures and targets."""
    found: dict[object, str] = {}
    for job, code in codes.items():
        name, sources = job.kernel.name, library.resolution.sources_for(job.kernel.resolved)
        for doubt in code.launch.doubts:
            message = f"`{name}` runs in one thread on a GPU, which is very slow: {doubt.message}"
            text = render(CompileError(message, doubt.hint, doubt.site), sources, name, job.signature)
            line = doubt.site and (doubt.site.function, doubt.site.line)
            found.setdefault((name, line), f"warning: {text.removeprefix('error: ')}")
    return list(found.values())


def write_devices(config: Config, codes: Mapping[Job, DeviceCode], session: Session) -> list[Path]:
    """Write each target's kernels and their manifest, and remove those that an earlier build of the library left."""
    root = session.options.out / "cuda"
    earlier = _listed(root, config.name)
    if not codes and not earlier:
        return []
    with session.stage("package"):
        files = _files(root, config.name, codes)
        for path, data in files.items():
            replace_file(path, data)
        for path in earlier:
            if path not in files:
                path.unlink(missing_ok=True)
    return list(files)


def _files(root: Path, library: str, codes: Mapping[Job, DeviceCode]) -> dict[Path, bytes]:
    """Libraries share the folders, so each file begins with its library's name. Manifests come after what they list."""
    files: dict[Path, bytes] = {}
    listed: dict[str, list[dict[str, object]]] = {}
    for job, code in codes.items():
        stem = f"{library}-{job.kernel.name}-{job.group.name}-{job.kernel.signatures.index(job.signature)}"
        files[root / job.target.name / f"{stem}.ptx"] = code.ptx.encode()
        files[root / job.target.name / f"{stem}.cubin"] = code.cubin
        listed.setdefault(job.target.name, []).append(_described(job, code, stem))
    for target, kernels in listed.items():
        manifest = {"library": library, "target": target, "status_words": STATUS_WORDS, "kernels": kernels}
        files[root / target / f"{library}.json"] = f"{json.dumps(manifest, indent=2)}\n".encode()
    return files


def _described(job: Job, code: DeviceCode, stem: str) -> dict[str, object]:
    names, launch = [parameter.name for parameter in job.kernel.resolved.parameters], code.launch
    return {
        "name": job.kernel.name,
        "group": job.group.name,
        "signature": job.label.signature,
        "ptx": f"{stem}.ptx",
        "cubin": f"{stem}.cubin",
        "entry": launch.entry,
        "parameters": [{"value": names[slot.argument] + slot.path, "type": slot.type} for slot in launch.slots],
        "writes": [names[slot.argument] + slot.path for slot in launch.slots if slot.written],
        "errors": [{"exception": e.exception, "message": e.message, "values": e.values} for e in launch.errors],
        "trips": launch.trips,
        "steps": asdict(launch.steps) if launch.steps else None,
    }


def _listed(root: Path, library: str) -> list[Path]:
    """The files of the library's earlier build: its manifests, and what they list. Only these may be removed."""
    found = []
    for manifest in root.glob(f"cuda-sm_*/{library}.json"):
        try:
            kernels = json.loads(manifest.read_bytes())["kernels"]
            names = {kernel[kind] for kernel in kernels for kind in ("ptx", "cubin")}
        except (ValueError, KeyError, TypeError):
            continue
        found += [*(path for path in manifest.parent.glob(f"{library}-*") if path.name in names), manifest]
    return found
