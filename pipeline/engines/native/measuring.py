"""Measure a native library: its compile times, then the run times of what was compiled."""

from __future__ import annotations

import random
from pathlib import Path

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.engines.native.compile_times import time_compiles
from kernelyard.pipeline.engines.native.jobs import resolve_library
from kernelyard.pipeline.engines.native.run_times import time_runs
from kernelyard.pipeline.measure.repeats import MeasuringSession
from kernelyard.pipeline.model.summary import Report


def measure(config: Config, session: MeasuringSession, repeats: int, order: random.Random, scratch: Path) -> Report:
    library = resolve_library(config, session)
    compilations = time_compiles(library, session, repeats, order)
    runs = time_runs(library, compilations.compiled, session, repeats, order, scratch)
    failures = (*library.failures, *compilations.failures, *runs.failures)
    broken = sum(failure.target is not None for failure in runs.failures)
    return Report(len(compilations.compiled) - broken, 0, failures, (), (), tuple(runs.notes))
