"""Compile a library again and again, with nothing cached."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kernelyard.pipeline.engines.native import compiling
from kernelyard.pipeline.engines.native.devices import check_devices
from kernelyard.pipeline.engines.native.jobs import Job, Library
from kernelyard.pipeline.engines.native.linking import Compiled
from kernelyard.pipeline.measure.repeats import MeasuringSession
from kernelyard.pipeline.model.summary import Failure
from kernelyard.pipeline.scheduling.graph import Node


@dataclass(frozen=True)
class Compilations:
    compiled: list[Compiled]
    failures: list[Failure]


def time_compiles(library: Library, session: MeasuringSession, repeats: int, order: random.Random) -> Compilations:
    """A job that fails is not tried again."""
    check_devices(library.config, session)
    jobs, failures = list(library.jobs), []
    compiled: dict[Job, Compiled] = {}
    for repeat in range(repeats if jobs else 0):
        order.shuffle(jobs)
        kernels = tuple({job.kernel.name: job.kernel for job in jobs}.values())
        compilation = compiling.compilation(replace(library, kernels=kernels, jobs=tuple(jobs)))
        session.say(f"{library.config.name}: compiling, repeat {repeat + 1} of {repeats}")
        with session.repeating(repeat):
            results = session.run(_round_robin(compilation.nodes, session.workers, repeat))
        for job, key in compilation.keys.items():
            if results.status(key) == "failed":
                failures.append(library.failure(job, results.failure(key)))
                compiled.pop(job, None)
            elif job not in compiled:
                compiled[job] = Compiled(job, key, results.value(key))
        if not (jobs := list(compiled)):
            break
    return Compilations([compiled[job] for job in library.jobs if job in compiled], failures)


def _round_robin(nodes: Sequence[Node], workers: int, repeat: int) -> Iterator[Node]:
    """Assign jobs to workers in turn. The usual batching would sort them by cost, and undo the shuffle.

    Each repeat has its own environment and so new processes, which remember no callee's analysis.
    """
    lanes: dict[str, int] = {}
    for node in nodes:
        lane = str(lanes.setdefault(node.affinity, len(lanes)) % workers) if node.affinity else None
        yield replace(node, affinity=lane, environment=(*node.environment, ("KERNELYARD_REPEAT", str(repeat))))
