"""What a pack's build needs of this machine and of its config."""

from __future__ import annotations

import os

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.model.errors import EnvironmentFailure
from kernelyard.tasks.model import fingerprints
from kernelyard.tasks.model.targets import host_platform

#: Minor versions. The engine hooks Numba's private parts, so each is tested before it is listed.
SUPPORTED_NUMBA = tuple(f"0.{minor}" for minor in range(61, 69))


def check_requirements(config: Config) -> None:
    """Raise, before any process starts, if Numba, the environment or the config rules out a pack."""
    version = fingerprints.version("numba")
    if ".".join(version.split(".")[:2]) not in SUPPORTED_NUMBA:
        oldest, newest = SUPPORTED_NUMBA[0], SUPPORTED_NUMBA[-1]
        raise EnvironmentFailure(f"packs need Numba {oldest} to {newest}, and Numba is {version} here")
    if os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):
        raise EnvironmentFailure("NUMBA_DISABLE_JIT is set, so Numba would compile nothing for the pack")
    for variable in ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES"):
        if variable in os.environ:
            raise EnvironmentFailure(f"{variable} is set, but a pack's CPUs come from `targets`; unset it")
    for module in config.modules:
        if f"{module}.".startswith(f"{config.name}."):
            raise config.error("library.name", f"`{config.name}` would hide {module}; try `{config.name}_pack`")
    for target in config.targets:
        if target.platform != (here := host_platform()):
            raise config.error(
                "library.targets",
                f"Numba compiles only for the machine's own architecture and system, {here.architecture} and "
                f"{here.system}, so not {target.name}",
            )
