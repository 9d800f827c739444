"""The data that passes between the client and the processes that record and compile."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kernelyard.tasks.model.types import Signature
from kernelyard.tasks.numba.inputs import Input
from kernelyard.tasks.numba.shipped.entry_table import Entry

#: Set for a build's processes, so that a pack which is installed already stays out of the way.
SWITCH_OFF = "KERNELYARD_NO_PACKS"


@dataclass(frozen=True)
class Library:
    #: The import name of the pack.
    pack: str
    modules: tuple[str, ...]
    sources: tuple[Path, ...]
    #: The config's folder, where workloads run. A cluster's workers have none.
    project: Path | None
    #: For a cluster's workers: the modules that the client found in `sources`, by relative path.
    files: Mapping[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Declaration:
    """A `[[kernel]]` table."""

    index: int
    pattern: str
    signatures: tuple[Signature, ...]
    #: Whether the config has no workload that could supply other signatures.
    sole_source: bool

    @property
    def module(self) -> str:
        return self.pattern.partition(":")[0]


@dataclass(frozen=True)
class Job:
    """One function and signature, with its ufunc loops, for no target in particular."""

    kernel: str
    signature: str
    #: The keys of the entries that it gives. They identify it.
    keys: tuple[str, ...]
    #: What `recipes.replay` needs to compile it in another process.
    recipes: tuple[bytes, ...]
    #: The `keys` of the callees that were compiled with it.
    related: tuple[tuple[str, ...], ...] = ()
    seconds: float = 0.5
    #: The `[[kernel]]` table that asks for it. Its result then includes its callees, which have no jobs.
    table: int | None = None


@dataclass(frozen=True)
class Refusal:
    """Something that Numba compiled and that a pack cannot hold."""

    kernel: str
    signature: str
    reason: str
    #: Whether it is specialised on the user's own code, so that no pack could ever hold it.
    foreign: bool = False
    #: The package that `modules` lacks, if that is the reason.
    package: str | None = None


@dataclass(frozen=True)
class Recording:
    jobs: tuple[Job, ...]
    refusals: tuple[Refusal, ...]
    #: The files and variables on which it depends.
    inputs: tuple[Input, ...]
    #: The library's modules, in the order in which they were imported.
    imports: tuple[str, ...]
    settings: str
    versions: Mapping[str, str]
    #: Whether the library asked which CPU Numba compiles for, and so may have other functions for another.
    asks_cpu: bool
    #: The `[[kernel]]` tables that it was made for.
    declarations: tuple[Declaration, ...] = ()


@dataclass(frozen=True)
class Compiled:
    """A job's machine code for one target."""

    entries: tuple[Entry, ...]
    refusals: tuple[Refusal, ...] = ()


@dataclass(frozen=True)
class Recorded:
    recording: Recording
    #: What was compiled on the way, by `Job.keys`.
    code: Mapping[tuple[str, ...], Compiled]


@dataclass(frozen=True)
class ConfigProblem:
    """The config names something that the library does not have."""

    key: str
    message: str


@dataclass(frozen=True)
class Replay:
    """What a process needs before it can compile jobs for one target."""

    library: Library
    imports: tuple[str, ...]
    inputs: tuple[Input, ...]
    settings: str
    asks_cpu: bool
    #: Code that need not be compiled again.
    known_entries: tuple[Entry, ...]


@dataclass(frozen=True)
class Audit:
    """What a workload did with a pack switched on."""

    #: None if the pack was not used.
    target: str | None
    complaints: tuple[str, ...]
    compiled: tuple[Refusal, ...]
