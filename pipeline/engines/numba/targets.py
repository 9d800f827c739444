"""The CPUs that a pack is recorded and compiled for, and the environment variables that select one in Numba.

A library that asks which CPU Numba compiles for may define other functions for each answer. Its pack then has a
*supplement*: an extra target for exactly the build machine's CPU, which is loaded beside an ordinary target.
"""

from __future__ import annotations

import functools
import os
from dataclasses import replace

from kernelyard.pipeline.config import Config
from kernelyard.tasks.model.targets import TARGETS, Target, fallbacks, host_target, runs_here
from kernelyard.tasks.numba.model import SWITCH_OFF
from kernelyard.tasks.worker.protocol import Environment

#: Numba's variables that say where or how code runs, or that the target decides.
_IGNORED_VARIABLES = ("NUMBA_CPU_", "NUMBA_ENABLE_AVX", "NUMBA_NUM_THREADS", "NUMBA_THREADING_LAYER", "NUMBA_CACHE_")


def recording_target(config: Config) -> Target:
    """Workloads run the code that they compile, so this machine must be able to."""
    return next((target for target in reversed(config.targets) if runs_here(target)), host_target())


@functools.cache
def own_cpu() -> Target:
    """Exactly this machine's CPU, as Numba's JIT sees it."""
    from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

    try:
        present = tuple(sorted(feature for feature, here in get_host_cpu_features().items() if here))
    except RuntimeError:  # LLVM cannot list them on every system.
        present = ()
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
    return tuple((numba_variables() | chosen | {SWITCH_OFF: "1", "KERNELYARD_PACKS": ""}).items())


def numba_variables() -> dict[str, str]:
    names = sorted(name for name in os.environ if name.startswith("NUMBA_") and not name.startswith(_IGNORED_VARIABLES))
    return {name: os.environ[name] for name in names}
