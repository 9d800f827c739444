"""Measure a pack's compile times, and the time to a first result with it and without."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.engines.numba import contents
from kernelyard.pipeline.engines.numba.building import empty_failure, files_of, is_empty
from kernelyard.pipeline.engines.numba.compiling import Outcome, compile_all
from kernelyard.pipeline.engines.numba.recordings import record
from kernelyard.pipeline.engines.numba.requirements import check_requirements
from kernelyard.pipeline.engines.numba.targets import environment_for, recording_target
from kernelyard.pipeline.engines.numba.worker_inputs import library_of, uses_of
from kernelyard.pipeline.measure.repeats import MeasuringSession
from kernelyard.pipeline.model.keys import digest
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.model.summary import Failure, Report
from kernelyard.pipeline.package.outputs import package_folder, replace_package
from kernelyard.pipeline.scheduling.graph import Node


def measure(config: Config, session: MeasuringSession, repeats: int, order: Random, scratch: Path) -> Report:
    """Jobs are not shuffled: Numba compiles a callee with its first caller, so the order changes the work."""
    check_requirements(config)
    session.require("numba")
    recordings = replace(record(config, session), code={})
    failed: dict[Label, Failure] = {}
    outcomes: list[Outcome] = []
    for repeat in range(repeats):
        session.say(f"{config.name}: compiling, repeat {repeat + 1} of {repeats}")
        with session.repeating(repeat):
            outcomes = compile_all(config, session, recordings)
        for outcome in outcomes:
            if outcome.failure:
                failed.setdefault(outcome.work.label, outcome.failure)
    failures = [*recordings.failures, *failed.values()]
    if not failures and is_empty(outcomes):
        failures.append(empty_failure(config, session))
    if not failures:
        folder = package_folder(scratch, config.name).absolute()
        replace_package(folder, contents.with_bytecode(config, files_of(config, recordings, outcomes)))
        failures += dict.fromkeys(_time_first_results(config, session, folder, repeats, order))
    note = f"{config.name}: a pack holds Numba's own code, so its first results are timed, and not its later calls"
    built = len({outcome.work.label for outcome in outcomes} - set(failed))
    return Report(built, 0, tuple(failures), (), (), (note,))


def _time_first_results(
    config: Config, session: MeasuringSession, folder: Path, repeats: int, order: Random
) -> Iterator[Failure]:
    ways = ("first_result", folder, recording_target(config).name), ("first_result_jit", None, None)
    nodes = [
        Node(
            digest(stage, config.name, repr(text)),
            stage,
            "kernelyard.tasks.numba.stages:first_result",
            (library_of(config), pack, use),
            Label(text or "(the imports)", target=target),
            environment=(*environment_for(None), ("KERNELYARD_TARGET", "")),
            fresh=True,
        )
        for text, use in uses_of(config)
        for stage, pack, target in ways
    ]
    for repeat in range(repeats):
        session.say(f"{config.name}: first results, repeat {repeat + 1} of {repeats}")
        # One at a time, so that none takes a core from another.
        for node in order.sample(nodes, len(nodes)):
            with session.repeating(repeat):
                results = session.run([node], local=True)
            if results.status(node.key) == "failed":
                yield Failure(*node.label, node.stage, results.failure(node.key).message)
