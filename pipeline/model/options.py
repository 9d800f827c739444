"""The options of a build, checked."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

from kernelyard.pipeline.model.errors import ConfigError

DEFAULT_OUT = Path("build/kernels")
DEFAULT_TIMEOUT = 1200.0
DEFAULT_MEMORY_LIMIT = 8 << 30
DEFAULT_WAIT = 30.0


def require_positive(**options: float | None) -> None:
    for name, value in options.items():
        if value is not None and not 0 < value < math.inf:
            raise ConfigError(f"--{name.replace('_', '-')} must be a positive number, not {value}")


def require_not_empty(**options: str | None) -> None:
    for name, value in options.items():
        if value == "":
            raise ConfigError(f"--{name} is empty")


@dataclass(frozen=True)
class Options:
    out: Path = DEFAULT_OUT
    #: A folder or URL. None stands for `KERNELYARD_STORE` or the default.
    store: str | None = None
    workers: int | None = None
    #: An address or a scheduler file.
    scheduler: str | None = None
    #: Seconds for one stage of one job, one import or one workload.
    timeout: float = DEFAULT_TIMEOUT
    #: Bytes for one compile process.
    memory_limit: int = DEFAULT_MEMORY_LIMIT
    #: Seconds to wait for a scheduler, for a first worker or for a remote store.
    wait: float = DEFAULT_WAIT
    allow_partial: bool = False
    wheel: bool = False
    c_library: bool = False
    depfile: Path | None = None
    #: Names, in place of each config's own.
    targets: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require_positive(workers=self.workers, timeout=self.timeout, memory_limit=self.memory_limit, wait=self.wait)
        require_not_empty(store=self.store, scheduler=self.scheduler)
        if self.out.exists() and not self.out.is_dir():
            raise ConfigError(f"--out: {self.out} is not a folder")
        if self.depfile and self.depfile.is_dir():
            raise ConfigError(f"--depfile: {self.depfile} is a folder")
