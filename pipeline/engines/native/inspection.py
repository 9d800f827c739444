"""Choosing one job of a library, and having a compile process show it."""

from __future__ import annotations

from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.config.document import did_you_mean
from kernelyard.pipeline.config.validation import named_target
from kernelyard.pipeline.engines.engine import JobSelector, Refused
from kernelyard.pipeline.engines.native.jobs import Kernel, Library, resolve_library
from kernelyard.pipeline.model.errors import ConfigError
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.scheduling.graph import Node
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.tasks.model.functions import reachable
from kernelyard.tasks.model.groups import GROUPS, Group
from kernelyard.tasks.model.targets import Target, TargetError, runs_here
from kernelyard.tasks.model.types import Signature, spell
from kernelyard.tasks.model.ufuncs import LoopSpec
from kernelyard.tasks.resolve.render import render
from kernelyard.tasks.resolve.results import Origin
from kernelyard.tasks.resolve.signatures import SignatureError, signatures_of
from kernelyard.tasks.resolve.ufunc_signatures import loops_of
from kernelyard.tasks.tools.views.subject import Subject


def inspect(config: Config, session: Session, selector: JobSelector, stage: str) -> str:
    library = resolve_library(config, session)
    kernel = _kernel(library, selector.kernel)
    group, target = _group(kernel, selector.group), _target(kernel, selector.target)
    entry = kernel.resolved.key_with(group.extensions)
    functions = reachable(library.resolution.functions, entry)
    origins = library.resolution.sources_for(kernel.resolved)
    sources = {key: _shown(origin) for key, origin in origins.items() if key in functions}
    if kernel.ufunc and target.is_device:
        raise ConfigError(f"--target: `{kernel.name}` is a ufunc, which a GPU cannot run")
    group = kernel.group_for(group, target)
    signature, loop = _signature(kernel, selector.signature)
    subject = Subject(kernel.name, entry, functions, sources, signature, group, target, loop)
    label = Label(kernel.name, spell(subject.signature), group.name, target.name)
    narrowed = selector.signature or selector.group or selector.target
    if not narrowed and sum(job.kernel is kernel for job in library.jobs) > 1:
        session.say(f"showing {'; '.join(map(str, label))} (--signature, --group and --target choose another job)")

    node = Node("inspect", "inspect", "kernelyard.tasks.tools.views.stages:view", (subject, stage), label)
    results = session.run([node], reuse=False)
    if results.status(node.key) == "failed":
        fault = results.failure(node.key)
        raise Refused(render(fault.error, sources, kernel.name, subject.signature) if fault.error else fault.message)
    return str(results.value(node.key))


def _shown(origin: Origin) -> Origin:
    path, here = Path(origin.path), Path.cwd()
    return replace(origin, path=str(path.relative_to(here))) if path.is_relative_to(here) else origin


def _kernel(library: Library, name: str) -> Kernel:
    for kernel in library.kernels:
        if name in (kernel.name, f"{kernel.resolved.module}:{kernel.resolved.name}"):
            return kernel
    for failure in library.failures:
        if fnmatchcase(name, failure.kernel or ""):  # A glob whose module failed has matched no names.
            raise Refused(failure.message)
    advice = did_you_mean(name, [kernel.name for kernel in library.kernels])
    raise ConfigError(f"the library `{library.config.name}` has no kernel `{name}`; {advice}")


def _signature(kernel: Kernel, text: str | None) -> tuple[Signature, LoopSpec | None]:
    try:
        if kernel.ufunc:
            loops = kernel.loops if text is None else loops_of(kernel.resolved, kernel.ufunc.layout, [text], {})
            return next(iter(loops.items()))
        return (kernel.signatures if text is None else signatures_of(kernel.resolved, [text], {}))[0], None
    except SignatureError as error:
        raise ConfigError(f"--signature: {error}") from None


def _group(kernel: Kernel, name: str | None) -> Group:
    groups = GROUPS | {group.name: group for group in kernel.table.groups}
    if name is not None and name not in groups:
        raise ConfigError(f"--group: `{kernel.name}` has no group `{name}`; {did_you_mean(name, list(groups))}")
    return kernel.table.groups[0] if name is None else groups[name]


def _target(kernel: Kernel, name: str | None) -> Target:
    if name is None:
        targets = kernel.table.targets
        return next((target for target in targets[::-1] if not target.is_device and runs_here(target)), targets[0])
    try:
        return named_target(name)
    except TargetError as error:
        raise ConfigError(f"--target: {error}") from None
