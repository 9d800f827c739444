"""From a config to its jobs: resolve the kernels, then check what only their code can tell."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from kernelyard.pipeline.config import Config, KernelTable
from kernelyard.pipeline.config.model import MAX_JOBS
from kernelyard.pipeline.config.validation import name_problem
from kernelyard.pipeline.engines.native.fallbacks import fallen_back, refusals
from kernelyard.pipeline.model.errors import EnvironmentFailure
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.model.summary import Failure
from kernelyard.pipeline.scheduling.results import Fault
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.functions import reachable
from kernelyard.tasks.model.groups import NUMBA, Group
from kernelyard.tasks.model.targets import Target
from kernelyard.tasks.model.types import Signature, spell
from kernelyard.tasks.model.ufuncs import LoopSpec, Ufunc
from kernelyard.tasks.resolve import results
from kernelyard.tasks.resolve.process import ResolveError, resolve
from kernelyard.tasks.resolve.render import render
from kernelyard.tasks.resolve.signatures import SignatureError, UnknownTypeError, expand, signatures_of
from kernelyard.tasks.resolve.ufunc_signatures import loops_of


@dataclass(frozen=True)
class Kernel:
    """A function as the config exports it."""

    name: str
    resolved: results.Kernel
    signatures: tuple[Signature, ...]
    #: Its groups and targets, and whether it is parallel.
    table: KernelTable
    #: The signatures to build if those cannot be, and what to tell the user if these have taken their place.
    fallback: tuple[Signature, ...] = ()
    note: str = ""
    #: If it is exported as one. Its signatures are then those of the core function, and each has a loop.
    ufunc: Ufunc | None = None
    loops: Mapping[Signature, LoopSpec] = field(default_factory=dict)
    #: Whether it is a ufunc that a glob picked up beside plain functions. One that cannot be built is left out.
    optional: bool = False

    @property
    def layout(self) -> str | None:
        """None for a plain kernel, and empty for an elementwise ufunc."""
        return self.ufunc.layout if self.ufunc else None

    def group_for(self, group: Group, target: Target) -> Group:
        """With the options that it is analysed and optimised with. The runtime shares out a ufunc's loop itself."""
        if self.ufunc:
            return replace(group, dialects=tuple(dict.fromkeys((*group.dialects, "array"))))
        return replace(group, parallel=True) if self.table.parallel and not target.is_device else group


@dataclass(frozen=True, eq=False, slots=True)
class Job:
    kernel: Kernel
    signature: Signature
    group: Group
    target: Target
    label: Label

    def failure(self, stage: str, message: str) -> Failure:
        return Failure(*self.label, stage, message)


@dataclass(frozen=True)
class Library:
    config: Config
    resolution: results.Resolution
    kernels: tuple[Kernel, ...]
    #: By kernel, then group, then signature, then target.
    jobs: tuple[Job, ...]
    #: The jobs of kernels that could not be resolved.
    failures: tuple[Failure, ...]
    #: Why some ufuncs that a glob matches are left out.
    left_out: tuple[str, ...] = ()

    @property
    def warnings(self) -> list[str]:
        """One is for the kernels that reach functions written for Numba, and are built with Python's meaning."""
        functions, jitted = self.resolution.functions, self.resolution.jitted
        names = [
            f"`{kernel.name}`"
            for kernel in self.kernels
            if jitted
            and any(NUMBA not in group.extensions for group in kernel.table.groups)
            and not jitted.isdisjoint(reachable(functions, kernel.resolved.key))
        ]
        listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")
        advice = f'for Numba\'s answers, use groups = ["{NUMBA}"]'
        groups = (group for kernel in self.kernels for group in kernel.table.groups)
        if any(group.name.lower() == NUMBA and NUMBA not in group.extensions for group in groups):
            advice += ", and give the config's own group of that name another"
        warning = f"warning: code written for Numba is built with Python's answers in {listed}; {advice}"
        return [*self.left_out, *([warning] if names else [])]

    def failure(self, job: Job, fault: Fault) -> Failure:
        """A job's failure. For a compile error, the message quotes the source."""
        if fault.error is None:
            return job.failure(fault.stage, fault.message)
        sources = self.resolution.sources_for(job.kernel.resolved)
        return job.failure(fault.stage, render(fault.error, sources, job.kernel.name, job.signature))


def resolve_library(config: Config, session: Session) -> Library:
    extensions: dict[str, frozenset[tuple[str, ...]]] = {}
    for table in config.kernels:
        own = {group.extensions for group in table.groups if group.extensions}
        extensions[table.function] = extensions.get(table.function, frozenset()) | own
    texts: dict[str, tuple[str, ...]] = {}
    for table in config.kernels:
        chosen = (text for choices in table.where.values() for text in choices)
        texts[table.function] = (*texts.get(table.function, ()), *table.signatures, *chosen)
    request = results.Request(
        type_texts=texts,
        extensions=extensions,
        patterns=tuple(dict.fromkeys(table.function for table in config.kernels)),
        sources=tuple(map(str, config.sources)),
        workloads=tuple(str(workload.script) for workload in config.workloads),
        folder=str(config.path.parent),
        without_signatures=frozenset(table.function for table in config.kernels if not table.signatures),
    )
    with session.stage("resolve") as row:
        try:
            resolution = resolve(request, session.options.timeout)
        except ResolveError as error:
            raise EnvironmentFailure(str(error)) from error
        library = _library(config, resolution)
        metrics.add("functions", len(resolution.functions))
        if library.failures:
            row.status = "failed"
            row.message = "\n".join(dict.fromkeys(failure.message for failure in library.failures))
    reasons = refusals([k for k in library.kernels if k.fallback or k.optional], resolution.functions, session)
    kernels, left_out = [], list(library.left_out)
    for kernel in library.kernels:
        if (reason := reasons.get(kernel.name)) and kernel.optional:
            left_out.append(_left_out(kernel.table, kernel.name, reason))
        else:
            kernels.append(fallen_back(kernel, reason) if reason else kernel)
    jobs = tuple(job for kernel in kernels for job in _jobs(kernel))
    return replace(library, kernels=tuple(kernels), jobs=jobs, left_out=tuple(left_out))


def _library(config: Config, resolution: results.Resolution) -> Library:
    """It has no jobs yet."""
    kernels: list[Kernel] = []
    failures: list[Failure] = []
    left_out: list[str] = []
    count = 0
    for table in config.kernels:
        matches = resolution.kernels[table.function]
        if table.name and len(matches) > 1:
            raise config.error(table.key("name"), f"`{table.function}` matches {len(matches)} functions, not one")
        for match in matches:
            name = table.name or match.name.rpartition(".")[2]
            if isinstance(match, results.Failure) and match.missing:
                raise config.error(table.key("function"), match.message)
            optional = _is_swept_up(match, table) and not all(each.is_ufunc for each in matches)
            if optional and isinstance(match, results.Failure):
                left_out.append(_left_out(table, name, match.message))
                continue
            try:
                if isinstance(match, results.Failure):
                    signatures: tuple[Signature, ...] = ()
                    with suppress(UnknownTypeError):  # Its module's own types are not known.
                        signatures = expand(table.signatures, table.where)
                    failures += _unresolved(name, signatures, table, match.message)
                else:
                    ufunc = _ufunc(config, match, table)
                    kernel = _ufunc_kernel(name, match, table, ufunc) if ufunc else _kernel(name, match, table)
                    kernels.append(replace(kernel, optional=optional))
                    signatures = kernel.signatures
                    failures += () if optional else _on_devices(kernel)
            except SignatureError as error:
                if _is_swept_up(match, table):
                    left_out.append(_left_out(table, name, str(error)))
                    continue
                raise config.error(table.key("signatures"), str(error)) from None
            count += len(signatures) * len(table.groups) * len(table.targets)
            if count > MAX_JOBS:
                raise config.error(f"kernel[{table.index}]", f"takes the library past the limit of {MAX_JOBS:,} jobs")
    taken = {kernel.name for kernel in kernels if not kernel.optional}
    shadowed = [kernel for kernel in kernels if kernel.optional and kernel.name in taken]
    left_out += (_left_out(kernel.table, kernel.name, "another table exports that name") for kernel in shadowed)
    kernels = [kernel for kernel in kernels if not (kernel.optional and kernel.name in taken)]
    _check_names(config, kernels)
    return Library(config, resolution, tuple(kernels), (), tuple(failures), tuple(left_out))


def _ufunc(config: Config, resolved: results.Kernel, table: KernelTable) -> Ufunc | None:
    """What the table says overrides the decorator."""
    ufunc = None if table.ufunc is False else resolved.ufunc or (Ufunc() if table.ufunc else None)
    if ufunc is None:
        if table.identity is not None:
            raise config.error(table.key("identity"), f"is only for a ufunc, and `{resolved.name}` is not one")
        return None
    layout = table.ufunc if isinstance(table.ufunc, str) else ufunc.layout
    return Ufunc(layout, ufunc.identity if table.identity is None else table.identity, ufunc.parallel or table.parallel)


def _ufunc_kernel(name: str, resolved: results.Kernel, table: KernelTable, ufunc: Ufunc) -> Kernel:
    loops = loops_of(resolved, ufunc.layout, table.signatures, table.where)
    return Kernel(name, resolved, tuple(loops), table, ufunc=ufunc, loops=loops)


def _is_swept_up(match: results.Kernel | results.Failure, table: KernelTable) -> bool:
    """Whether it is a ufunc that only a glob asks for, in a table that may have been written for plain kernels."""
    is_glob = any(character in table.function for character in "*?[")
    return is_glob and table.ufunc is None and match.is_ufunc


def _left_out(table: KernelTable, name: str, reason: str) -> str:
    return f"warning: `{table.function}` leaves out the ufunc `{name}`: {reason}"


def _on_devices(kernel: Kernel) -> Iterator[Failure]:
    devices = tuple(target for target in kernel.table.targets if target.is_device and kernel.ufunc)
    message = (
        f"`{kernel.name}` is a ufunc, which a GPU cannot run; give its table only CPU `targets`, "
        "or build its core function with ufunc = false"
    )
    return _unresolved(kernel.name, kernel.signatures, replace(kernel.table, targets=devices), message)


def _kernel(name: str, resolved: results.Kernel, table: KernelTable) -> Kernel:
    fallback = () if table.signatures else expand(resolved.fallback, table.where, resolved.types)
    try:
        return Kernel(name, resolved, signatures_of(resolved, table.signatures, table.where), table, fallback)
    except SignatureError as error:
        if not fallback:
            raise
        return Kernel(name, resolved, fallback, table, note=f"`{name}` takes only {spell(fallback[0])}: {error}")


def _jobs(kernel: Kernel) -> Iterator[Job]:
    spellings = list(map(spell, kernel.signatures))
    for group in kernel.table.groups:
        for signature, spelling in zip(kernel.signatures, spellings, strict=True):
            for target in kernel.table.targets:
                if kernel.ufunc and target.is_device:
                    continue
                yield Job(kernel, signature, group, target, Label(kernel.name, spelling, group.name, target.name))


def _unresolved(name: str, signatures: Sequence[Signature], table: KernelTable, message: str) -> Iterator[Failure]:
    spellings: list[str | None] = [spell(signature) for signature in signatures]
    for group in table.groups:
        for spelling in spellings or [None]:
            for target in table.targets:
                yield Failure(name, spelling, group.name, target.name, "resolve", message)


def _check_names(config: Config, kernels: Sequence[Kernel]) -> None:
    owners = {group.name: f"the group `{group.name}`" for table in config.kernels for group in table.groups}
    for kernel in kernels:
        table, function = kernel.table, f"{kernel.resolved.module}:{kernel.resolved.name}"
        problem = name_problem(kernel.name)
        if kernel.name in owners:
            problem = f"the name `{kernel.name}` of {function} clashes with {owners[kernel.name]}"
        if problem:
            raise config.error(table.key("name" if table.name else "function"), f"{problem}; give it another `name`")
        owners[kernel.name] = f"that of {function} in kernel[{table.index}]"
