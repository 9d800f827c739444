"""A config after checking: defaults filled in, names looked up and paths made absolute."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernelyard.pipeline.model.errors import ConfigError
from kernelyard.tasks.model.groups import Group
from kernelyard.tasks.model.targets import Target
from kernelyard.tasks.model.ufuncs import Identity

MAX_JOBS = 200_000


@dataclass(frozen=True)
class Workload:
    """A script or a module to run, with its arguments."""

    #: As the config has it.
    text: str
    script: Path | None
    module: str | None
    arguments: tuple[str, ...]


@dataclass(frozen=True)
class KernelTable:
    #: Its position among the `[[kernel]]` tables, from 0.
    index: int
    #: `module:name`, where the name may be a glob.
    function: str
    name: str | None
    #: As written, before `where` is applied.
    signatures: tuple[str, ...]
    where: Mapping[str, tuple[str, ...]]
    groups: tuple[Group, ...]
    targets: tuple[Target, ...]
    parallel: bool
    #: A layout without spaces, or whether it is a ufunc. With None, its decorator says.
    ufunc: bool | str | None = None
    identity: Identity = None

    def key(self, name: str) -> str:
        return f"kernel[{self.index}].{name}"


@dataclass(frozen=True)
class Config:
    path: Path
    name: str
    version: str | None
    engine: str
    sources: tuple[Path, ...]
    groups: tuple[Group, ...]
    #: Within a platform, the most portable first.
    targets: tuple[Target, ...]
    #: False if one of them was given as `host`.
    explicit_targets: bool
    modules: tuple[str, ...]
    workloads: tuple[Workload, ...]
    kernels: tuple[KernelTable, ...]
    #: What the file puts before every key: `tool.kernelyard.` in a pyproject.toml.
    prefix: str = ""

    def error(self, key: str, message: str) -> ConfigError:
        return config_error(self.path, key, message, self.prefix)

    def with_targets(self, targets: Sequence[Target]) -> Config:
        """The config with these in place of the library's."""

        def own(table: KernelTable) -> tuple[Target, ...]:
            return kernel_targets(targets if table.targets == self.targets else table.targets, targets)

        kernels = tuple(replace(table, targets=own(table)) for table in self.kernels)
        return replace(self, targets=tuple(targets), kernels=kernels)


def kernel_targets(chosen: Collection[Target], targets: Sequence[Target]) -> tuple[Target, ...]:
    """Those of the library's that a kernel has chosen, and the lowest of each platform, so that every CPU finds it."""
    lowest = {target.platform: target for target in reversed(targets) if not target.is_device}.values()
    return tuple(target for target in targets if target in chosen or target in lowest)


def config_error(path: Path, key: str | None, message: str, prefix: str = "") -> ConfigError:
    """`prefix` goes before the key, and into the headers of tables that the message names."""
    here = Path.cwd()
    shown = path.relative_to(here) if path.is_relative_to(here) else path
    message = re.sub(r"\[(?=library\]|kernel\]\]|group\.NAME\])", f"[{prefix}", message)
    return ConfigError(f"{shown}: {prefix}{key}: {message}" if key else f"{shown}: {message}")
