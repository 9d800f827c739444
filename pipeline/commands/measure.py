"""Measure some configs as one run."""

from __future__ import annotations

import random
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelyard.pipeline.commands.build import PathLike, load_configs
from kernelyard.pipeline.config import Config
from kernelyard.pipeline.engines.native.compile_times import time_native, time_pack
from kernelyard.pipeline.engines.native.jobs import resolve_library
from kernelyard.pipeline.engines.native.run_times import time_runs
from kernelyard.pipeline.measure.repeats import MeasuringSession
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.model.summary import Failure, Report
from kernelyard.pipeline.report.statistics import scatter, seconds_of
from kernelyard.tasks.worker.protocol import Timing

#: A machine is too noisy if a typical job's repeats scatter by more than this, or it loses this much of its time.
_MOST_SCATTER, _MOST_WAITING = 0.10, 0.20
_LEAST_REPEATS = 3


@dataclass(frozen=True)
class Measurement:
    run_id: str
    repeats: int
    seed: int
    jobs: int
    built: int
    failed: int
    #: The jobs that have run times.
    timed: int
    failures: tuple[Failure, ...]
    #: Why the machine was too noisy. Empty if it was not.
    noise: tuple[str, ...]
    notes: tuple[str, ...]


def measure(
    paths: Sequence[PathLike], options: Options, repeats: int, seed: int, scratch: Path | None, owns_process: bool
) -> Measurement:
    """The packages that are timed live in a temporary folder, under `scratch` if that is given."""
    configs = load_configs(paths)
    order = random.Random(seed)
    if scratch:
        scratch.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".measure-", dir=scratch) as folder,
        MeasuringSession(options, owns_process=owns_process) as session,
    ):
        session.details |= {"repeats": str(repeats), "seed": str(seed)}
        session.warm()
        for config in configs:
            session.begin(config)
            session.reports.append(_measure(config, session, repeats, order, Path(folder).absolute()))
        series = [timings for (_, stage, _), timings in session.series.items() if stage in ("codegen", "compile")]
        runs = [timings for (_, stage, _), timings in session.series.items() if stage == "run"]
        if noise := tuple(noise_warnings(series, runs)):
            session.details["noise"] = "; ".join(noise)
    built = sum(report.built for report in session.reports)
    failures = tuple(failure for report in session.reports for failure in report.failures)
    notes = [note for report in session.reports for note in report.notes]
    if repeats < _LEAST_REPEATS:
        notes.append(f"it takes --repeat {_LEAST_REPEATS} or more to tell how much the times scatter")
    return Measurement(
        session.run_id,
        repeats,
        seed,
        built + len(failures),
        built,
        len(failures),
        len(runs),
        failures,
        noise,
        (*notes,),
    )


def noise_warnings(compiles: Sequence[Sequence[Timing]], runs: Sequence[Sequence[Timing]]) -> Iterator[str]:
    """Each inner sequence is the repeats of one job."""
    for what, series in (("compile", compiles), ("run", runs)):
        samples = [[seconds_of(one.wall_s, one.cpu_s) for one in timings] for timings in series]
        scatters = [scatter(seconds) for seconds in samples if len(seconds) >= _LEAST_REPEATS]
        if scatters and (typical := statistics.median(scatters)) > _MOST_SCATTER:
            yield f"a typical job's {what} time scattered by {typical:.0%} between repeats"
    # Compiling neither sleeps nor reads files, so time off the CPU went to other processes.
    wall_s = sum(one.wall_s for timings in compiles for one in timings)
    cpu_s = sum(one.cpu_s for timings in compiles for one in timings)
    if cpu_s < (1 - _MOST_WAITING) * wall_s:
        yield f"the compiler waited for a CPU for {1 - cpu_s / wall_s:.0%} of its time"


def _measure(config: Config, session: MeasuringSession, repeats: int, order: random.Random, scratch: Path) -> Report:
    if config.engine == "numba":
        return time_pack(config, session, repeats)
    library = resolve_library(config, session)
    compilations = time_native(library, session, repeats, order)
    runs = time_runs(library, compilations.compiled, session, repeats, order, scratch)
    failures = (*library.failures, *compilations.failures, *runs.failures)
    broken = sum(failure.target is not None for failure in runs.failures)
    return Report(len(compilations.compiled) - broken, 0, failures, (), (), tuple(runs.notes))
