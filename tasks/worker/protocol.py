"""What passes between the client, the thread that drives a compile process, and that process."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from kernelyard.tasks.host import system
from kernelyard.tasks.model.diagnostics import CompileError

Environment = tuple[tuple[str, str], ...]

#: A compile process's, since stages make many objects and few cycles.
GC_THRESHOLDS = 50_000, 10, 10


def worker_name(pid: int) -> str:
    return f"{system.machine_name()}:{pid}"


class WorkerError(Exception):
    """A failure of the worker's machine or installation, rather than of a job."""


@dataclass(frozen=True)
class Input:
    """An argument that stands for another step's result."""

    key: str


@dataclass(frozen=True)
class Inputs:
    """An argument that stands for a dict of other steps' results."""

    keys: Mapping[str, str]


class Step(NamedTuple):
    key: str
    #: `module:name`.
    function: str
    #: Each is pickled apart, so that steps can share one. Only the compile process unpickles arguments and results.
    arguments: tuple[bytes, ...]
    needs: tuple[str, ...]
    #: Whether its result leaves the process.
    exported: bool


@dataclass(frozen=True)
class Limits:
    """The time and memory that one step may use."""

    seconds: float
    memory_bytes: int


@dataclass(frozen=True)
class Batch:
    """Steps that run in one process, each after those that it needs."""

    steps: tuple[Step, ...]
    #: Pickled results that came from the store.
    inputs: Mapping[str, bytes]
    limits: Limits
    environment: Environment
    #: Whether it runs the user's code, and so needs a process that runs nothing else.
    fresh: bool


class Request(NamedTuple):
    """The process answers with a `Startup`, then with an `Outcome` for each step."""

    steps: tuple[Step, ...]
    inputs: Mapping[str, bytes]
    #: The user's code may set signal handlers, which only the main thread can.
    needs_main_thread: bool = False


class Timing(NamedTuple):
    worker: str
    #: Seconds since the epoch.
    started_at: float
    wall_s: float
    cpu_s: float
    metrics: dict[str, float]


class Startup(NamedTuple):
    #: None if there was nothing left to import.
    timing: Timing | None


class Outcome(NamedTuple):
    key: str
    #: A step is blocked if one that it needs failed, and broken if the machine failed it.
    status: Literal["built", "failed", "blocked", "broken"]
    timing: Timing | None = None
    data: bytes | None = None
    message: str = ""
    error: CompileError | None = None


@dataclass(frozen=True)
class Finished:
    """The outcomes of a batch. A step appears twice if a crash lost its result."""

    outcomes: list[Outcome]
    startups: list[Timing]
