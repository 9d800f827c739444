"""A config in the terms of the processes that record and compile, and the keys of their work."""

from __future__ import annotations

import functools
import os
import platform
from dataclasses import replace

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.config.model import Workload
from kernelyard.pipeline.model.errors import EnvironmentFailure
from kernelyard.pipeline.model.keys import digest
from kernelyard.tasks.model import fingerprints
from kernelyard.tasks.model.targets import TARGETS, Target, fallbacks, host_target, runs_here
from kernelyard.tasks.numba.inputs import ENVIRONMENT, PROJECT, Input, Places
from kernelyard.tasks.numba.model import SWITCH_OFF, Command, Declaration, Job, Library
from kernelyard.tasks.resolve.signatures import SignatureError, expand
from kernelyard.tasks.worker.protocol import Environment

#: Minor versions. The engine hooks Numba's private parts, so each is tested before it is listed.
SUPPORTED_NUMBA = ("0.67", "0.68")
_DISTRIBUTIONS = ("python", "numba", "llvmlite", "numpy")

#: Numba's variables that say where or how code runs, or that the target decides.
_INCIDENTAL = ("NUMBA_CPU_", "NUMBA_ENABLE_AVX", "NUMBA_NUM_THREADS", "NUMBA_THREADING_LAYER", "NUMBA_CACHE_")


def check(config: Config) -> None:
    """Refuse what cannot work, before any process starts."""
    version = fingerprints.version("numba")
    if ".".join(version.split(".")[:2]) not in SUPPORTED_NUMBA:
        raise EnvironmentFailure(f"packs need Numba {' or '.join(SUPPORTED_NUMBA)}, and Numba is {version} here")
    if os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):
        raise EnvironmentFailure("NUMBA_DISABLE_JIT is set, so Numba would compile nothing for the pack")
    for variable in ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES"):
        if variable in os.environ:
            raise EnvironmentFailure(f"{variable} is set, but a pack's CPUs come from `targets`; unset it")
    for module in config.modules:
        if f"{module}.".startswith(f"{config.name}."):
            raise config.error("library.name", f"`{config.name}` would hide {module}; try `{config.name}_pack`")
    for target in config.targets:
        if target.architecture != platform.machine():
            raise config.error(
                "library.targets",
                f"Numba compiles only for the machine's own architecture, {platform.machine()}, so not {target.name}",
            )


def library_of(config: Config) -> Library:
    return Library(config.name, config.modules, config.sources, config.path.parent)


def places_of(config: Config) -> Places:
    return Places(config.sources, config.path.parent)


def travelling(config: Config, inputs: tuple[Input, ...]) -> Library:
    """The library for workers that see none of the client's files. What is not in `sources` they must have."""
    places = places_of(config)
    files = {}
    for package in {read.anchor for read in inputs} - {PROJECT, ENVIRONMENT}:
        if (home := places.home(package)) and places.in_sources(package):
            for path in home.rglob("*") if home.is_dir() else [home]:
                if path.is_file() and "__pycache__" not in path.parts:
                    files[str(path.relative_to(home.parent))] = path.read_bytes()
    return replace(library_of(config), sources=(), project=None, files=files)


def command_of(workload: Workload) -> Command:
    return Command(workload.script, workload.module, workload.arguments)


def declarations_of(config: Config) -> tuple[Declaration, ...]:
    declarations = []
    for table in config.kernels:
        try:
            signatures = expand(table.signatures, table.where)
        except SignatureError as error:
            raise config.error(table.key("signatures"), str(error)) from None
        declarations.append(Declaration(table.index, table.function, signatures, not config.workloads))
    return tuple(declarations)


def recording_target(config: Config) -> Target:
    """Workloads run the code that they compile, so this machine must be able to."""
    return next((target for target in reversed(config.targets) if runs_here(target)), host_target())


@functools.cache
def own_cpu() -> Target:
    """Exactly this machine's CPU, as Numba's JIT sees it."""
    from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

    present = tuple(sorted(feature for feature, here in get_host_cpu_features().items() if here))
    return replace(host_target(), name=f"cpu-{get_host_cpu_name()}", cpu=get_host_cpu_name(), needs=present)


def is_supplement(target: Target) -> bool:
    return target.name not in TARGETS


def needs_of(target: Target) -> list[str]:
    levels = [target] if is_supplement(target) else reversed(fallbacks(target))
    return [feature for level in levels for feature in level.needs]


def environment_for(target: Target | None) -> Environment:
    """Without a target, or for `own_cpu`, a process is set up as a user's would be."""
    chosen = {}
    if target and not is_supplement(target):
        # The name implies the features, but a library that asks looks in the list.
        features = filter(None, [target.features, *(f"+{feature}" for feature in needs_of(target))])
        chosen = {"NUMBA_CPU_NAME": target.cpu, "NUMBA_CPU_FEATURES": ",".join(features)}
    return tuple((_numba_variables() | chosen | {SWITCH_OFF: "1"}).items())


def _numba_variables() -> dict[str, str]:
    names = sorted(name for name in os.environ if name.startswith("NUMBA_") and not name.startswith(_INCIDENTAL))
    return {name: os.environ[name] for name in names}


@functools.cache
def toolchain_key() -> str:
    return digest(fingerprints.source_digest("numba"), *map(fingerprints.version, _DISTRIBUTIONS))


def recording_key(config: Config, what: str) -> str:
    """The key of a first recording. It leaves out the files that will be read, which are not yet known."""
    return digest("record", toolchain_key(), platform.machine(), repr((config.modules, _numba_variables())), what)


def job_key(job: Job, target: Target) -> str:
    # A table's job brings its callees along, and so is not the recorded job of the same entries.
    kind = "recorded" if job.table is None else "declared"
    return digest("compile", toolchain_key(), repr(target), kind, *job.keys)
