"""Check that a pack suits this process and, if so, install its hooks. This module must import with any Numba."""

from __future__ import annotations

import os
import platform
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from .entry_table import EntryTable


class PackedTarget(NamedTuple):
    name: str
    architecture: str
    cpu: str
    #: Every feature that the code may use, in LLVM's names, with spaces between.
    needs: str
    #: Whether it is loaded beside another target, with the functions that a library defines for the build's exact CPU.
    supplement: bool = False
    #: As `sys.platform` spells it.
    system: str = "linux"


class Tally(NamedTuple):
    """What it takes to account for a pack's misses."""

    modules: Sequence[str]
    #: Why the build could not store a function, by its name.
    refusals: Mapping[str, str]
    counts: dict[str, int]
    #: If there is one, it gets each miss's cause by name and signature, and nothing is printed or raised.
    causes: dict[tuple[str, str], str] | None


class Unsuitable(Exception):
    """Why the pack cannot be used here."""


def versions() -> dict[str, str]:
    """What stored code is tied to. Numba chooses implementations by NumPy's minor version."""
    import llvmlite
    import numba
    import numpy

    return {
        "Python": "{}.{}{}".format(*sys.version_info[:2], getattr(sys, "abiflags", "")),
        "Numba": numba.__version__,
        "llvmlite": llvmlite.__version__,
        "NumPy": ".".join(numpy.__version__.split(".")[:2]),
    }


def label(target: str, built_with: Mapping[str, str]) -> str:
    return ", ".join([target, *(f"{tool} {version}" for tool, version in sorted(built_with.items()))])


def activate(
    folder: str,
    built_with: Mapping[str, str],
    targets: Sequence[tuple[str, str, str, str, bool, str]],
    tally: Tally,
    warn: Callable[[object], None],
) -> str | None:
    """Serve the best of `targets`, which come lowest first, and return its name. Otherwise warn and return None."""
    import numba

    if numba.config.DISABLE_JIT:
        return None
    try:
        for tool, version in versions().items():
            if version != built_with[tool]:
                raise Unsuitable(
                    f"it was built with {tool} {built_with[tool]}, and this is {version}; {_remedy(built_with)}"
                )
        target, *supplements = _choose([PackedTarget(*target) for target in targets])
        entry_table = _read(folder, target, built_with)
        for supplement in supplements:
            entry_table.add(_read(folder, supplement, built_with).entries.values())
    except Unsuitable as reason:
        warn(reason)
        return None

    from . import hooks
    from .misses import CountingServer

    hooks.install(CountingServer(entry_table, warn, tally))
    return target.name


def requirements(built_with: Mapping[str, str]) -> list[str]:
    """The packages that stored code is tied to, as pip spells them."""
    return [f"numba=={built_with['Numba']}", f"llvmlite=={built_with['llvmlite']}", f"numpy=={built_with['NumPy']}.*"]


def _remedy(built_with: Mapping[str, str]) -> str:
    if built_with["Python"] != versions()["Python"]:
        return f"use Python {built_with['Python']}, or run `kernelyard build` again with this one"
    quoted = " ".join(f'"{requirement}"' for requirement in requirements(built_with))
    return f"run `pip install {quoted}`, or run `kernelyard build` again with the versions that are here"


def _read(folder: str, target: PackedTarget, built_with: Mapping[str, str]) -> EntryTable:
    path = os.path.join(folder, f"{target.name}.pack")
    try:
        with open(path, "rb") as file:
            return EntryTable.decode(file.read(), label(target.name, built_with))
    except (OSError, ValueError) as error:
        raise Unsuitable(f"{path} is damaged ({error}); install the pack again") from None


def _choose(targets: Sequence[PackedTarget]) -> list[PackedTarget]:
    """The target to use, then any supplement that goes with it."""
    from llvmlite.binding import get_host_cpu_features, get_host_cpu_name
    from numba import config

    held = ", ".join(target.name for target in targets if not target.supplement)
    usable = [target for target in targets if (target.system, target.architecture) == (sys.platform, _architecture())]
    if all(target.system != sys.platform for target in targets):
        raise Unsuitable(f"it was built for another system than {sys.platform} ({held}); build one on this system")
    if any(target.needs for target in usable):
        features = {feature for feature, present in get_host_cpu_features().items() if present}
        if not config.ENABLE_AVX:
            features.discard("avx")
        if config.CPU_FEATURES is not None and config.CPU_NAME is None:
            features &= {feature[1:] for feature in config.CPU_FEATURES.split(",") if feature.startswith("+")}
        usable = [target for target in usable if features.issuperset(target.needs.split())]
    supplements = [target for target in usable if target.supplement and config.CPU_NAME is None]
    # Where LLVM lists no features, only the name tells one CPU from another.
    supplements = [target for target in supplements if target.needs or target.cpu == get_host_cpu_name()]
    usable = [target for target in usable if not target.supplement]
    if not usable:
        raise Unsuitable(f"this CPU runs none of its targets ({held}); build it with one that it does run")

    if config.CPU_NAME is not None:
        # The user has asked Numba for code of one exact kind. `generic` is the architecture's baseline.
        disabled = {feature[1:] for feature in (config.CPU_FEATURES or "").split(",") if feature.startswith("-")}
        usable = [
            target
            for target in usable
            if target.cpu == config.CPU_NAME or (config.CPU_NAME == "generic" and not target.needs)
            if disabled.isdisjoint(target.needs.split())
        ]
        if not usable:
            raise Unsuitable(f"NUMBA_CPU_NAME is {config.CPU_NAME}, and its targets are {held}; unset it")

    if asked := os.environ.get("KERNELYARD_TARGET"):
        usable = [target for target in usable if _normalised(asked) in (_normalised(target.name), "host")]
        if not usable:
            raise Unsuitable(
                f"KERNELYARD_TARGET is {asked}, which is not one of its targets that runs here ({held}); unset it"
            )
    return [usable[-1], *supplements]


def _architecture() -> str:
    """As Linux spells it. On Windows, `platform.machine()` is the hardware's, whatever Python was built for."""
    if sys.platform == "win32":
        return "x86_64" if "(AMD64)" in sys.version else "another"
    return platform.machine().replace("arm64", "aarch64")


def _normalised(target: str) -> str:
    return target.strip().lower().replace("_", "-").replace("amd64", "x86-64").replace("arm64", "aarch64")
