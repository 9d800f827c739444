"""The keys of a pack's recordings and machine code."""

from __future__ import annotations

import functools

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.engines.numba.targets import numba_variables
from kernelyard.pipeline.model.keys import digest
from kernelyard.tasks.model import fingerprints
from kernelyard.tasks.model.targets import Target, host_platform
from kernelyard.tasks.numba.model import Job

_DISTRIBUTIONS = ("python", "numba", "llvmlite", "numpy")


@functools.cache
def toolchain_key() -> str:
    return digest(fingerprints.source_digest("numba"), *map(fingerprints.version, _DISTRIBUTIONS))


def recording_key(config: Config, what: str) -> str:
    """The key of a first recording. It leaves out the files that will be read, which are not yet known."""
    return digest("record", toolchain_key(), *host_platform(), repr((config.modules, numba_variables())), what)


def job_key(job: Job, target: Target) -> str:
    # The result of a `[[kernel]]` table's job includes its callees, and that of a recorded job does not.
    kind = "recorded" if job.table is None else "declared"
    return digest("compile", toolchain_key(), repr(target), kind, *job.keys)
