"""LEVEL=x86-64-v3 holds every contender to one x86 level, on a machine that runs several."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import tomlkit

from kernelyard.tasks.model.targets import Target, find_target, host_target, runs_here

LEVEL = os.environ.get("LEVEL")

#: For each level, the names that NumPy, OpenBLAS and XLA have for it. NumPy and XLA go no lower than v2.
_NAMES = {
    "x86-64-v2": ("X86_V2", "Nehalem", "SSE4_2"),
    "x86-64-v3": ("X86_V3", "Haswell", "AVX2"),
    "x86-64-v4": ("X86_V4", "SkylakeX", "AVX512"),
}


def target() -> Target:
    if not LEVEL:
        return host_target()
    if LEVEL not in _NAMES or not runs_here(find_target(LEVEL)):
        known = [name for name in _NAMES if runs_here(find_target(name))]
        raise SystemExit(f"LEVEL is {LEVEL}, but this machine runs {', '.join(known) or 'no x86 level'}")
    return find_target(LEVEL)


def environment() -> dict[str, str]:
    """What the rivals must find when they are imported."""
    if not LEVEL:
        return {}
    numpy, openblas, xla = _NAMES[target().name]
    return {
        "NUMBA_CPU_NAME": LEVEL,
        "NUMBA_CPU_FEATURES": "",
        "NPY_ENABLE_CPU_FEATURES": numpy,
        "OPENBLAS_CORETYPE": openblas,
        "XLA_FLAGS": f"--xla_cpu_max_isa={xla}",
    }


def config_for_level(path: Path, folder: Path) -> Path:
    """The config, or a copy in the folder that has LEVEL for its only target."""
    if not LEVEL:
        return path
    config: Any = tomlkit.parse(path.read_text())
    library = config["library"]
    library["targets"] = [LEVEL]
    library["sources"] = [str(path.parent / source) for source in library.get("sources", ["."])]
    library.pop("workloads", None)  # The benchmarks' configs spell every signature.
    (folder / path.name).write_text(tomlkit.dumps(config))
    return folder / path.name
