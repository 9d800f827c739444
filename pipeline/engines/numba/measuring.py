"""Measure a pack's compile times. Its code is Numba's own, so its run times are not measured."""

from __future__ import annotations

from dataclasses import replace

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.engines.numba.compiling import compile_all
from kernelyard.pipeline.engines.numba.recordings import record
from kernelyard.pipeline.engines.numba.requirements import check_requirements
from kernelyard.pipeline.measure.repeats import MeasuringSession
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.model.summary import Failure, Report


def measure(config: Config, session: MeasuringSession, repeats: int) -> Report:
    """Jobs are not shuffled: Numba compiles a callee with its first caller, so the order changes the work."""

    check_requirements(config)
    session.require("numba")
    recordings = replace(record(config, session), code={})
    failures: dict[Label, Failure] = {}
    labels: set[Label] = set()
    for repeat in range(repeats):
        session.say(f"{config.name}: compiling, repeat {repeat + 1} of {repeats}")
        with session.repeating(repeat):
            for outcome in compile_all(config, session, recordings):
                labels.add(outcome.work.label)
                if outcome.failure:
                    failures.setdefault(outcome.work.label, outcome.failure)
    note = f"{config.name}: a pack holds Numba's own code, so only its compile times are measured"
    return Report(len(labels) - len(failures), 0, (*recordings.failures, *failures.values()), (), (), (note,))
