"""Targets: small descriptions of what machine code is for."""

from __future__ import annotations

import difflib
import functools
import platform
import re
import sys
from dataclasses import dataclass

from kernelyard.tasks.model.groups import GROUPS


class TargetError(ValueError):
    """No target has that name, or this machine is none of them."""


@dataclass(frozen=True)
class Target:
    name: str
    #: As `platform.machine()` spells it.
    architecture: str
    #: LLVM's names.
    triple: str
    cpu: str
    features: str
    #: The widest vector that loops should use.
    vector_bits: int
    #: What a CPU needs beyond the architecture's previous target, in LLVM's names.
    needs: tuple[str, ...] = ()
    #: The object format, C library and linker, as a key of `link.systems.SYSTEMS` with the architecture.
    system: str = "linux"
    #: The built-in dialects that it can run, if not all of them.
    dialects: tuple[str, ...] | None = None

    @property
    def is_device(self) -> bool:
        """Whether its code is launched on an accelerator, and so is linked into no package."""
        return self.system == "cuda"


def _x86(name: str, vector_bits: int, needs: str = "") -> Target:
    return Target(name, "x86_64", "x86_64-unknown-linux-gnu", name, "", vector_bits, tuple(needs.split()))


#: Within an architecture, from the most portable to the best.
TARGETS = {
    target.name: target
    for target in (
        _x86("x86-64", 128),
        _x86("x86-64-v2", 128, "cx16 sahf popcnt sse3 ssse3 sse4.1 sse4.2"),
        _x86("x86-64-v3", 256, "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"),
        _x86("x86-64-v4", 512, "avx512f avx512bw avx512cd avx512dq avx512vl"),
        Target("aarch64", "aarch64", "aarch64-unknown-linux-gnu", "generic", "+neon", 128),
    )
}


def _cuda(capability: int) -> Target:
    cpu = f"sm_{capability}"
    return Target(f"cuda-{cpu}", "nvptx64", "nvptx64-nvidia-cuda", cpu, "", 0, (), "cuda", GROUPS["loops"].dialects)


#: The compute capabilities that both LLVM and ptxas know.
_CAPABILITIES = (50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121)
DEVICES = {target.name: target for target in map(_cuda, _CAPABILITIES)}

_SYNONYMS = (
    (r"^(cuda-?)?sm-?(\d+)$", r"cuda-sm_\2"),
    (r"^linux-|(-unknown|-pc)?-linux(-gnu)?$", ""),
    (r"^(amd64|x64|x8664)", "x86-64"),
    (r"^x86-64v", "x86-64-v"),
    (r"^x86-64-v1$", "x86-64"),
    (r"^(arm64|armv8(-?a)?)$", "aarch64"),
    (r"^native$", "host"),
)

_UNSUPPORTED = (
    (r"macos|darwin|apple|osx", "macOS"),
    (r"windows|msvc|mingw|\bwin(32|64)?\b", "Windows"),
    (r"musl", "Linux with musl"),
)


def find_target(spelling: str) -> Target:
    """The target that a config or a command line names, in any usual spelling."""
    name = spelling.strip().lower().replace("_", "-")
    for pattern, replacement in _SYNONYMS:
        name = re.sub(pattern, replacement, name)
    if name == "host":
        return host_target()
    if target := TARGETS.get(name) or DEVICES.get(name):
        return target
    if re.match(r"cuda|nvptx|sm-\d|gpu", name):
        known = ", ".join(map(str, _CAPABILITIES))
        raise TargetError(f"unknown target `{spelling}`; a GPU is cuda-sm_NN, where NN is one of {known}")
    choices = f"the targets are {', '.join(TARGETS)}, host and cuda-sm_NN, all on Linux"
    for pattern, system in _UNSUPPORTED:
        if re.search(pattern, name):
            raise TargetError(f"target `{spelling}` is for {system}, which is not supported; {choices}")
    nearest = difflib.get_close_matches(name, [*TARGETS, "host"], n=1)
    advice = f"did you mean `{nearest[0]}`?" if nearest else choices
    raise TargetError(f"unknown target `{spelling}`; {advice}")


def fallbacks(target: Target) -> tuple[Target, ...]:
    """The targets whose code runs wherever this one's does, best first."""
    if target.is_device:
        return (target,)
    family = [other for other in TARGETS.values() if other.architecture == target.architecture]
    return tuple(reversed(family[: family.index(target) + 1]))


@functools.cache
def host_target() -> Target:
    """The best target that this machine runs."""
    family = [target for target in TARGETS.values() if target.architecture == platform.machine()]
    if sys.platform != "linux" or not family:
        raise TargetError(f"there is no target for this machine ({platform.system()} on {platform.machine()})")
    best, *better = family
    features = _cpu_features() if better else frozenset()
    for target in better:
        if not features.issuperset(target.needs):
            break
        best = target
    return best


def runs_here(target: Target) -> bool:
    return target.architecture == platform.machine() and target in fallbacks(host_target())


#: Where Linux's name for a feature is not LLVM's.
_LINUX_NAMES = {"lahf_lm": "sahf", "pni": "sse3", "sse4_1": "sse4.1", "sse4_2": "sse4.2", "bmi1": "bmi", "abm": "lzcnt"}


def _cpu_features() -> frozenset[str]:
    # Linux lists only what it has enabled too, and asking it spares planning the import of LLVM.
    try:
        with open("/proc/cpuinfo", encoding="ascii", errors="replace") as lines:
            flags = next(line for line in lines if line.startswith("flags")).split()
    except (OSError, StopIteration):
        from llvmlite.binding import get_host_cpu_features

        return frozenset(name for name, present in get_host_cpu_features().items() if present)
    return frozenset(_LINUX_NAMES.get(flag, flag) for flag in flags)
