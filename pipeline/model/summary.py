"""The results of `build` and `plan`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Failure:
    """A job that failed. What is not known is None, such as the kernel of a workload that failed."""

    kernel: str | None
    signature: str | None
    dialect_group: str | None
    target: str | None
    stage: str
    message: str


@dataclass(frozen=True)
class Report:
    """What an engine did for one library."""

    built: int
    cached: int
    failures: tuple[Failure, ...]
    #: The user's files that were read.
    sources: tuple[Path, ...]
    #: What was written or found unchanged, the package first.
    outputs: tuple[Path, ...]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Summary:
    """The result of a build, which `--json` prints. `jobs` is `built + cached + failed`."""

    run_id: str
    jobs: int
    built: int
    #: The jobs whose machine code came from the store.
    cached: int
    failed: int
    failures: tuple[Failure, ...]
    outputs: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class PlannedJob:
    kernel: str | None
    signature: str | None
    dialect_group: str | None
    target: str | None
    cached: bool
    #: Why it is not cached.
    reason: str | None
    #: Whether it is already known to fail.
    broken: bool = False
