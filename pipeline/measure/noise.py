"""Tell from repeated timings whether the machine was too noisy to trust them."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence

from kernelyard.pipeline.report.statistics import MIN_REPEATS, scatter, seconds_of
from kernelyard.tasks.worker.protocol import Timing

#: A machine is too noisy if a typical job's repeats scatter by more than this, or it loses this much of its time.
_MAX_SCATTER, _MAX_WAITING = 0.10, 0.20


def noise_warnings(compiles: Sequence[Sequence[Timing]], runs: Sequence[Sequence[Timing]]) -> Iterator[str]:
    """Each inner sequence is the repeats of one job."""
    for what, series in (("compile", compiles), ("run", runs)):
        samples = [[seconds_of(one.wall_s, one.cpu_s) for one in timings] for timings in series]
        scatters = [scatter(seconds) for seconds in samples if len(seconds) >= MIN_REPEATS]
        if scatters and (typical := statistics.median(scatters)) > _MAX_SCATTER:
            yield f"a typical job's {what} time scattered by {typical:.0%} between repeats"
    # Compiling neither sleeps nor reads files, so time off the CPU went to other processes.
    wall_s = sum(one.wall_s for timings in compiles for one in timings)
    cpu_s = sum(one.cpu_s for timings in compiles for one in timings)
    if cpu_s < (1 - _MAX_WAITING) * wall_s:
        yield f"the compiler waited for a CPU for {1 - cpu_s / wall_s:.0%} of its time"
