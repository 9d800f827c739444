"""Targets: small descriptions of what machine code is for."""

from __future__ import annotations

import difflib
import functools
import platform
import re
import sys
import sysconfig
from dataclasses import dataclass
from typing import NamedTuple

from kernelyard.tasks.model.groups import GROUPS


class TargetError(ValueError):
    """No target has that name, or this machine is none of them."""


class Platform(NamedTuple):
    """What one wheel is for. Its targets differ only in the level of CPU that they need."""

    #: linux, windows, macos or cuda.
    system: str
    #: As Linux's `uname -m` spells it, on every system.
    architecture: str


@dataclass(frozen=True)
class Target:
    name: str
    architecture: str
    #: LLVM's names.
    triple: str
    cpu: str
    features: str
    #: The widest vector that loops should use.
    vector_bits: int
    #: What a CPU needs beyond the platform's previous target, in LLVM's names.
    needs: tuple[str, ...] = ()
    system: str = "linux"
    #: The built-in dialects that it can run, if not all of them.
    dialects: tuple[str, ...] | None = None

    @property
    def platform(self) -> Platform:
        return Platform(self.system, self.architecture)

    @property
    def stack_probe(self) -> str:
        """How LLVM touches each page of a large frame. On Windows it can only call a function."""
        return "___chkstk_ms" if self.system == "windows" else "inline-asm"

    @property
    def is_device(self) -> bool:
        """Whether its code is launched on an accelerator, and so is linked into no package."""
        return self.system == "cuda"

    def has_masks(self, itemsize: int) -> bool:
        """Whether it has loads and stores that leave out some lanes, for items of this many bytes."""
        return self.vector_bits >= (256 if itemsize >= 4 else 512)


#: Each level's vector width, and what it adds to the one before.
_X86_LEVELS = {
    "x86-64": (128, ""),
    "x86-64-v2": (128, "cx16 sahf popcnt sse3 ssse3 sse4.1 sse4.2"),
    "x86-64-v3": (256, "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"),
    "x86-64-v4": (512, "avx512f avx512bw avx512cd avx512dq avx512vl"),
}


def _x86(prefix: str, system: str, triple: str) -> list[Target]:
    return [
        Target(prefix + level, "x86_64", triple, level, "", vector_bits, tuple(needs.split()), system)
        for level, (vector_bits, needs) in _X86_LEVELS.items()
    ]


#: Within a platform, from the most portable to the best.
TARGETS = {
    target.name: target
    for target in (
        *_x86("", "linux", "x86_64-unknown-linux-gnu"),
        Target("aarch64", "aarch64", "aarch64-unknown-linux-gnu", "generic", "+neon", 128),
        *_x86("windows-", "windows", "x86_64-w64-windows-gnu"),
        *_x86("macos-", "macos", "x86_64-apple-macosx11.0.0"),
        Target("macos-arm64", "aarch64", "arm64-apple-macosx11.0.0", "apple-m1", "+neon", 128, (), "macos"),
    )
}

#: Each platform's targets, in the same order.
PLATFORMS = {
    key: tuple(target for target in TARGETS.values() if target.platform == key)
    for key in (target.platform for target in TARGETS.values())
}

#: What wheels for everyone need: each platform's lowest target, and the level of x86-64 that nearly all machines have.
ALL_PLATFORMS = tuple(
    target for family in PLATFORMS.values() for target in family if target is family[0] or target.cpu == "x86-64-v3"
)


def _cuda(capability: int) -> Target:
    cpu = f"sm_{capability}"
    return Target(f"cuda-{cpu}", "nvptx64", "nvptx64-nvidia-cuda", cpu, "", 0, (), "cuda", GROUPS["loops"].dialects)


#: The compute capabilities that both LLVM and ptxas know.
_CAPABILITIES = (50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121)
DEVICES = {target.name: target for target in map(_cuda, _CAPABILITIES)}

#: Rewritten in this order.
_SYNONYMS = (
    (r"^(cuda-?)?sm-?(\d+)$", r"cuda-sm_\2"),
    (r"^linux-64$", "x86-64"),
    (r"^manylinux(\d+|-\d+-\d+)?-", ""),
    (r"^linux-|(-unknown|-pc)?-linux(-gnu)?$", ""),
    (r"^(.+?)(-pc|-w64|-unknown)?-(windows(-gnu|-msvc)?|mingw32)$", r"windows-\1"),
    (r"^(.+?)(-apple)?-(darwin|macosx?)[\d.]*$", r"macos-\1"),
    (r"^win-?64$|^windows$", "windows-x86-64"),
    (r"^win(32|64)?-", "windows-"),
    (r"^(darwin|osx|mac(osx?)?)(-\d+[-.]\d+)?-", "macos-"),
    (r"^macos-(64|intel)$", "macos-x86-64"),
    (r"(^|-)(amd64|x64|x8664)", r"\1x86-64"),
    (r"x86-64v", "x86-64-v"),
    (r"x86-64-v1$", "x86-64"),
    (r"^(arm64|armv8(-?a)?)$", "aarch64"),
    (r"^macos-aarch64$|^apple-silicon$", "macos-arm64"),
    (r"^native$", "host"),
)

_UNSUPPORTED = (
    (r"musl", "Linux with musl"),
    (r"^windows-(arm|aarch)", "Windows on Arm"),
    (r"^win32$|^windows-(x86|i\d86|ia32|32)$", "32-bit Windows"),
    (r"universal", "both kinds of Mac in one file"),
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
    choices = f"the targets are {', '.join(TARGETS)}, host and cuda-sm_NN"
    for pattern, system in _UNSUPPORTED:
        if re.search(pattern, name):
            raise TargetError(f"target `{spelling}` is for {system}, which is not supported; {choices}")
    if re.fullmatch(r"darwin|osx|mac(osx?)?", name):
        raise TargetError(f"target `{spelling}` names no CPU; use macos-arm64, macos-x86-64 or both")
    nearest = difflib.get_close_matches(name, [*TARGETS, "host", "all-platforms"], n=1)
    advice = f"did you mean `{nearest[0]}`?" if nearest else choices
    raise TargetError(f"unknown target `{spelling}`; {advice}")


def fallbacks(target: Target) -> tuple[Target, ...]:
    """The targets whose code runs wherever this one's does, best first."""
    if target.is_device:
        return (target,)
    family = PLATFORMS[target.platform]
    return tuple(reversed(family[: family.index(target) + 1]))


def host_platform() -> Platform:
    """That of this Python, which may be emulated, and may have no targets."""
    system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
    # On Windows, `platform.machine()` is the hardware's, whatever Python was built for.
    machine = sysconfig.get_platform().removeprefix("win-") if system == "windows" else platform.machine()
    return Platform(system, {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine))


@functools.cache
def host_target() -> Target:
    """The best target that this machine runs."""
    here = host_platform()
    if not (family := PLATFORMS.get(here)):
        raise TargetError(f"there is no target for this machine ({here.system} on {here.architecture})")
    best, *better = family
    features = _cpu_features() if better else frozenset()
    for target in better:
        if not features.issuperset(target.needs):
            break
        best = target
    return best


def runs_here(target: Target) -> bool:
    return target.platform == host_platform() and target in fallbacks(host_target())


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
