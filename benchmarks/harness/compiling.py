"""The CPU time that compiling takes, in a process where both compilers have already compiled something else."""

from __future__ import annotations

import gc
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks.harness import level
from benchmarks.harness.cases import Case
from benchmarks.harness.jit import compile_with_numba
from benchmarks.harness.samples import in_fork
from kernelyard.tasks.analyze import analyze
from kernelyard.tasks.codegen import codegen
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.optimize import optimize
from kernelyard.tasks.parse import parse
from kernelyard.tasks.resolve.declared import spell_value
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.resolve.signatures import parse_signature
from kernelyard.tasks.rewrite import rewrite
from kernelyard.tasks.worker.protocol import GC_THRESHOLDS

#: A group and a kernel's name.
Job = tuple[str, str]


@dataclass
class CompileTimes:
    ours: dict[Job, list[float]] = field(default_factory=lambda: defaultdict(list))
    #: The part of `ours` that was spent inside LLVM.
    llvm: dict[Job, list[float]] = field(default_factory=lambda: defaultdict(list))
    numba: dict[Job, list[float]] = field(default_factory=lambda: defaultdict(list))
    dispatchers: dict[Job, Any] = field(default_factory=dict)


def compile_times(
    cases: Sequence[Case],
    groups: Sequence[str],
    repeats: int,
    numba_repeats: int,
    for_numba: Callable[[Case], Any] = lambda case: case.original,
) -> CompileTimes:
    """Each repeat compiles every kernel once, in one process, as a build or an import would."""
    for group in groups:
        for function in _warm_loop, _warm_array:
            _compile_ours(function, (np.ones(3, np.float32),), group)
            assert compile_with_numba(function, (np.ones(3, np.float32),), group)
    jobs = {(group, case.name): (case.original, case.arguments(large=False)) for group in groups for case in cases}
    theirs = {(group, case.name): (for_numba(case), jobs[group, case.name][1]) for group in groups for case in cases}
    times = CompileTimes()
    for repeat in range(repeats):
        for job, (total, llvm) in in_fork(lambda: _compile_all(jobs)).items():
            times.ours[job].append(total)
            times.llvm[job].append(llvm)
        if repeat < numba_repeats - 1:
            for job, seconds in in_fork(lambda: _compile_numba(theirs, {})).items():
                times.numba[job].append(seconds)
    # The last of Numba's repeats runs here, to keep the dispatchers.
    for job, seconds in _compile_numba(theirs, times.dispatchers).items():
        times.numba[job].append(seconds)
    return times


def _compile_all(jobs: Mapping[Job, tuple[Any, tuple[Any, ...]]]) -> dict[Job, tuple[float, float]]:
    # A compile process collects garbage like this, and has none of Numba's objects to look through.
    gc.freeze()
    gc.set_threshold(*GC_THRESHOLDS)
    return {job: _compile_ours(*subject, job[0]) for job, subject in jobs.items()}


def _compile_ours(function: Any, arguments: tuple[Any, ...], group_name: str) -> tuple[float, float]:
    describer = Describer()
    entry = describer.describe(function)
    signature, group, target = parse_signature(spell_value(arguments)), GROUPS[group_name], level.target()
    start = time.process_time()
    with metrics.collecting() as figures:
        units = {key: rewrite(parse(reached), group) for key, reached in describer.functions.items()}
        codegen(optimize(analyze(units, entry.key, signature, group), group), target, "kernel")
    total = time.process_time() - start
    return total, sum(figures[f"llvm_{part}_s"] for part in ("parse", "optimize", "emit"))


def _compile_numba(jobs: Mapping[Job, tuple[Any, tuple[Any, ...]]], dispatchers: dict[Job, Any]) -> dict[Job, float]:
    seconds = {}
    for job, (function, arguments) in jobs.items():
        start = time.process_time()
        if dispatcher := compile_with_numba(function, arguments, job[0]):
            seconds[job] = time.process_time() - start
            dispatchers[job] = dispatcher
    return seconds


def _warm_loop(x):
    total = 0.0
    for i in range(len(x)):
        total += x[i]
    return total


def _warm_array(x):
    return np.sum(2 * x + 1)
