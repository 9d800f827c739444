"""The rows of the store's three datasets. `schemas` gives their columns' types."""

from __future__ import annotations

import calendar
import hashlib
import os
import time
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

Status = Literal["built", "cached", "failed"]

#: The stages that have one timing row for each job.
PER_JOB = ("codegen", "compile")
#: The stages whose row is one call of a job, of its Python original and of Numba's code, on the heaviest arguments.
CALLS = ("run", "python", "numba")
#: For each of those, the stage for the other sizes. They differ so that a query for `run` never mixes sizes.
SWEEPS = {stage: f"{stage}_sweep" for stage in CALLS}
NUMBA_COMPILE = "numba_compile"
#: A pack's workload in a new process, with the pack and without.
FIRST_RESULT, FIRST_RESULT_JIT = "first_result", "first_result_jit"
#: The stages that time Numba as a rival. Nothing in them is a job's regression.
RIVALS = (NUMBA_COMPILE, "numba", SWEEPS["numba"], FIRST_RESULT_JIT)
#: The metric of a row that found some of the runtime missing from the per-user cache: how many files it compiled.
RUNTIME_FILES = "runtime_files_compiled"
#: The pattern of what `new_run_id` gives.
RUN_ID = r"\d{8}T\d{9}-[0-9a-f]{8}"


class ArtifactRow(NamedTuple):
    key: str
    kind: str
    kernel: str | None
    signature: str | None
    dialect_group: str | None
    target: str | None
    sha256: str
    data: bytes

    @classmethod
    def of(cls, key: str, kind: str, label: Sequence[str | None], data: bytes) -> ArtifactRow:
        return cls._make((key, kind, *label, hashlib.sha256(data).hexdigest(), data))


class TimingRow(NamedTuple):
    run_id: str
    #: Seconds since the epoch.
    started_at: float
    library: str | None
    kernel: str | None
    signature: str | None
    dialect_group: str | None
    target: str | None
    stage: str
    status: Status
    wall_s: float
    cpu_s: float
    worker: str | None
    key: str | None
    message: str | None
    metrics: Mapping[str, float]


class RunRow(NamedTuple):
    run_id: str
    started_at: float
    command: str
    libraries: Sequence[str]
    status: Literal["ok", "failed", "error", "interrupted"]
    wall_s: float
    #: The sum of its timing rows.
    cpu_s: float
    jobs: int
    built: int
    cached: int
    failed: int
    scheduler: str
    workers: int
    host: str
    platform: str
    cpu: str
    cores: int
    commit: str | None
    versions: Mapping[str, str]
    details: Mapping[str, str]


def new_run_id() -> str:
    """Unique, of one length, and in order of time when sorted."""
    now = time.time()
    return f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime(now))}{int(now % 1 * 1000):03}-{os.urandom(4).hex()}"


def time_of(run_id: str) -> float:
    """When the id was made, in whole seconds since the epoch."""
    return calendar.timegm(time.strptime(run_id[:15], "%Y%m%dT%H%M%S"))
