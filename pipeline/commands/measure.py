"""Measure some configs as one run."""

from __future__ import annotations

import importlib.util
import random
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelyard.pipeline.commands.configs import PathLike, load_configs
from kernelyard.pipeline.engines.registry import engine_of
from kernelyard.pipeline.measure.noise import noise_warnings
from kernelyard.pipeline.measure.repeats import Extras, MeasuringSession
from kernelyard.pipeline.model.errors import EnvironmentFailure
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.model.summary import Failure
from kernelyard.pipeline.report.statistics import MIN_REPEATS
from kernelyard.pipeline.store.rows import PER_JOB
from kernelyard.tasks.model import fingerprints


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
    paths: Sequence[PathLike],
    options: Options,
    extras: Extras,
    repeats: int,
    seed: int,
    scratch: Path | None,
    owns_process: bool,
) -> Measurement:
    """The packages that are timed live in a temporary folder, under `scratch` if that is given."""
    configs = load_configs(paths)
    if extras.numba and not importlib.util.find_spec("numba"):
        raise EnvironmentFailure("--numba needs Numba, which is missing; install it with `pip install numba`")
    order = random.Random(seed)
    if scratch:
        scratch.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".measure-", dir=scratch, ignore_cleanup_errors=True) as folder,
        MeasuringSession(options, extras, owns_process=owns_process) as session,
    ):
        session.details |= {"repeats": str(repeats), "seed": str(seed)}
        if extras.numba:
            session.details["numba"] = fingerprints.version("numba")
        session.warm()
        for config in configs:
            session.begin(config)
            report = engine_of(config).measure(config, session, repeats, order, Path(folder).absolute())
            session.reports.append(report)
        series = [timings for (_, stage, _), timings in session.series.items() if stage in PER_JOB]
        runs = [timings for (_, stage, _), timings in session.series.items() if stage == "run"]
        if noise := tuple(noise_warnings(series, runs)):
            session.details["noise"] = "; ".join(noise)
    built = sum(report.built for report in session.reports)
    failures = tuple(failure for report in session.reports for failure in report.failures)
    notes = [note for report in session.reports for note in report.notes]
    if repeats < MIN_REPEATS:
        notes.append(f"it takes --repeat {MIN_REPEATS} or more to tell how much the times scatter")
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
