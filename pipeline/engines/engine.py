"""The interface of an engine. Commands call it, and never test which engine they have."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from pathlib import Path
    from random import Random

    from kernelyard.pipeline.config import Config
    from kernelyard.pipeline.config.rules import EngineRules
    from kernelyard.pipeline.engines.survey import Finding
    from kernelyard.pipeline.measure.repeats import MeasuringSession
    from kernelyard.pipeline.model.summary import PlannedJob, Report
    from kernelyard.pipeline.package.contents import Package
    from kernelyard.pipeline.scheduling.session import Session


class Engine(ABC):
    """One way to turn a config into a package.

    Every command imports every engine in order to check a config, so a method imports what it needs when it is called.
    """

    #: The value of `library.engine` that chooses it.
    name: str
    rules: EngineRules
    #: Which of `--c-library`, `kernelyard inspect` and `kernelyard ship` it supports.
    features: frozenset[str] = frozenset()
    #: Whether `kernelyard verify` builds a temporary package when --out has none.
    builds_to_verify: bool = False

    @abstractmethod
    def build(self, config: Config, session: Session) -> Report:
        """Compile what the store lacks, and write the outputs."""

    @abstractmethod
    def plan(self, config: Config, session: Session) -> list[PlannedJob]:
        """List the jobs and whether each is cached. Nothing is compiled or written."""

    @abstractmethod
    def verify(self, config: Config, session: Session, folder: Path, options: VerifyOptions) -> Verdict:
        """Check the package that was built in `folder`."""

    @abstractmethod
    def measure(self, config: Config, session: MeasuringSession, repeats: int, order: Random, scratch: Path) -> Report:
        """Record `repeats` timings of each job. `order` shuffles the jobs, and `scratch` takes temporary packages."""

    @abstractmethod
    def draft_config(self, module: str, findings: Sequence[Finding], has_workloads: bool) -> ConfigDraft:
        """Choose what `kernelyard init` writes for a module. Raises Refused if there would be nothing to build."""

    def ship(self, config: Config, session: Session, write: Callable[[Package], list[Path]]) -> Report:
        """As `build`, but `write` takes the package. An engine that overrides this lists it in `features`."""
        raise NotImplementedError

    def inspect(self, config: Config, session: Session, job: JobSelector, stage: str) -> str:
        """Show one job after a stage, or raise Refused. An engine that overrides this lists it in `features`."""
        raise NotImplementedError


class Refused(Exception):
    """The user's code does not allow what was asked for. The command prints the message and exits with status 1."""


class Verdict(Protocol):
    """The result of verifying one library: a dataclass, whose fields `--json` prints."""

    @property
    def passed(self) -> bool: ...

    def lines(self) -> Iterator[str]:
        """The text that the command prints."""


@dataclass(frozen=True)
class VerifyOptions:
    #: How many random inputs to try for each job, beside those of the workloads.
    examples: int
    #: Globs for the names of functions that may still be compiled at run time.
    allowed: tuple[str, ...]


@dataclass(frozen=True)
class JobSelector:
    """A job as the command line names it. None stands for the kernel's default."""

    kernel: str
    signature: str | None
    group: str | None
    target: str | None


@dataclass(frozen=True)
class ConfigDraft:
    """The parts of a new config that depend on its engine."""

    library_name: str
    #: The functions that get a `[[kernel]]` table.
    kernels: Sequence[Finding]
    #: The engine's own keys under `[library]`.
    library_keys: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
