"""Time each job that this CPU can run, and its Python original, on the workloads' arguments.

    record - choose - sampling, sampling, ...      a new process for each repeat, and only one at a time
               link /

A sampling node makes many calls. It leaves a `run` or `python` row for the mean of them, and a `sampling` row for the
rest of its time, so that rows still add up.
"""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernelyard.pipeline.engines.native.jobs import Library
from kernelyard.pipeline.engines.native.linking import LINK_EXTENSION, Compiled, export_of
from kernelyard.pipeline.engines.native.workloads import location_of, recorded_calls
from kernelyard.pipeline.measure.repeats import SAMPLING, MeasuringSession
from kernelyard.pipeline.model.keys import digest
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.model.summary import Failure
from kernelyard.pipeline.package.contents import Package
from kernelyard.pipeline.package.outputs import write_package
from kernelyard.pipeline.report import formatting
from kernelyard.pipeline.scheduling.graph import Node
from kernelyard.pipeline.scheduling.results import Results
from kernelyard.tasks.model import fingerprints
from kernelyard.tasks.model.interface import Export
from kernelyard.tasks.model.targets import Target, runs_here
from kernelyard.tasks.model.types import Signature
from kernelyard.tasks.tools.trials.captured_calls import Call
from kernelyard.tasks.tools.trials.importing import KernelLocation
from kernelyard.tasks.tools.trials.timing import BuiltKernel, Sample
from kernelyard.tasks.worker.protocol import Timing

_CHOOSE = "kernelyard.tasks.tools.trials.timing:choose"
_SAMPLE = "kernelyard.tasks.tools.trials.timing:sample"


@dataclass(frozen=True)
class RunTimes:
    failures: list[Failure] = field(default_factory=list)
    #: Why some jobs have no run time.
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Subject:
    stage: str
    label: Label
    #: Equal in two runs only if the code is.
    key: str
    location: KernelLocation
    built: BuiltKernel | None
    call: Call
    signature: Signature
    writes: bool


def time_runs(
    library: Library,
    compiled: Sequence[Compiled],
    session: MeasuringSession,
    repeats: int,
    order: random.Random,
    scratch: Path,
) -> RunTimes:
    name, outcome = library.config.name, RunTimes()
    if elsewhere := dict.fromkeys(item.job.target.name for item in compiled if not runs_here(item.job.target)):
        outcome.notes.append(f"{name}: no run times for {', '.join(elsewhere)}, which this CPU cannot run")
    compiled = [item for item in compiled if runs_here(item.job.target)]
    if compiled and not library.config.workloads:
        outcome.notes.append(f"{name}: no run times, as it has no `workloads` to take arguments from")
    elif compiled:
        calls = _choose_calls(library, compiled, session, outcome)
        compiled = [item for item in compiled if _python_label(item) in calls]
        subjects = list(_subjects(library, _link(library, compiled, session, scratch, outcome), calls))
        for repeat in range(repeats if subjects else 0):
            order.shuffle(subjects)
            session.say(f"{name}: running, repeat {repeat + 1} of {repeats}")
            with session.repeating(repeat):
                subjects = _sample_each(subjects, session, outcome)
    return outcome


def _python_label(item: Compiled) -> Label:
    return item.job.label._replace(dialect_group=None, target=None)


def _choose_calls(
    library: Library, compiled: Sequence[Compiled], session: MeasuringSession, outcome: RunTimes
) -> dict[Label, Call]:
    recorded = recorded_calls(library, session)
    if recorded.error:
        outcome.failures.append(Failure(None, None, None, None, "record", recorded.error))
        return {}
    nodes: dict[Label, Node] = {}
    reasons: dict[str, dict[str, None]] = defaultdict(dict)
    for item in compiled:
        label, kernel = _python_label(item), item.job.kernel
        if not recorded.calls[kernel.name]:
            reasons["no workload calls the Python original"][kernel.name] = None
        elif label not in nodes:
            arguments = (location_of(library, kernel), recorded.calls[kernel.name], item.job.signature)
            nodes[label] = _node("choose", _CHOOSE, label, arguments)
    results = session.run(nodes.values(), reuse=False, local=True)
    calls = {}
    for label, node in nodes.items():
        if results.status(node.key) == "failed":
            outcome.failures.append(Failure(*label, "choose", results.failure(node.key).message))
        elif isinstance(choice := results.value(node.key), Call):
            calls[label] = choice
        else:
            reasons[choice][f"{label.kernel}{label.signature}"] = None
    for reason, names in reasons.items():
        outcome.notes.append(f"{library.config.name}: no run time for {formatting.first_few(list(names), 5)}: {reason}")
    return calls


def _link(
    library: Library, compiled: Sequence[Compiled], session: MeasuringSession, scratch: Path, outcome: RunTimes
) -> list[tuple[Compiled, BuiltKernel]]:
    """A package for each target, with a name for each job, so that no call can go to another signature."""
    by_target: dict[Target, dict[str, Compiled]] = defaultdict(dict)
    for number, item in enumerate(compiled):
        by_target[item.job.target][f"job{number}"] = item
    nodes = {}
    for target, items in by_target.items():
        exports = [_export(library, name, item) for name, item in items.items()]
        key = digest("link for measuring", *(item.key for item in items.values()))
        nodes[target] = Node(key, "link", LINK_EXTENSION, (exports, target), Label(target=target.name))
    results = session.run(nodes.values(), reuse=False, local=True)
    linked: list[tuple[Compiled, BuiltKernel]] = []
    for target, node in nodes.items():
        if results.status(node.key) == "failed":
            message = results.failure(node.key).message
            outcome.failures.extend(item.job.failure("link", message) for item in by_target[target].values())
            continue
        with session.stage("package", node.label):
            folder = write_package(scratch, Package(f"measured_{node.key}", None, (results.value(node.key),)))
        linked += ((item, BuiltKernel(str(folder), name)) for name, item in by_target[target].items())
    return linked


def _export(library: Library, name: str, item: Compiled) -> Export:
    return replace(export_of(library, [item], primary=True), name=name, doc=None)


def _subjects(
    library: Library, linked: Sequence[tuple[Compiled, BuiltKernel]], calls: Mapping[Label, Call]
) -> Iterator[_Subject]:
    seen: set[Label] = set()
    for item, built in linked:
        label, kernel, writes = _python_label(item), item.job.kernel, _writes(item)
        location = location_of(library, kernel)
        yield _Subject("run", item.job.label, item.key, location, built, calls[label], item.job.signature, writes)
        if label not in seen:
            seen.add(label)
            key = digest("python", kernel.resolved.key, fingerprints.version("python"), fingerprints.version("numpy"))
            yield _Subject("python", label, key, location, None, calls[label], item.job.signature, writes)


def _sample_each(subjects: Sequence[_Subject], session: MeasuringSession, outcome: RunTimes) -> list[_Subject]:
    """Time each subject once, and return those that did not fail."""
    nodes = [_node(SAMPLING, _SAMPLE, s.label, (s.location, s.built, s.call, s.signature, s.writes)) for s in subjects]
    results = session.run(nodes, local=True)
    return [one for one, node in zip(subjects, nodes, strict=True) if _record(one, node.key, results, session, outcome)]


def _record(subject: _Subject, key: str, results: Results, session: MeasuringSession, outcome: RunTimes) -> bool:
    whole = session.sampling_timings.pop(key)
    if results.status(key) == "failed":
        message = results.failure(key).message
        session.record(subject.stage, subject.label, "failed", whole, subject.key, message)
        outcome.failures.append(Failure(*subject.label, subject.stage, message))
        return False
    sample: Sample = results.value(key)
    rest = whole._replace(wall_s=max(0.0, whole.wall_s - sample.wall_s), cpu_s=max(0.0, whole.cpu_s - sample.cpu_s))
    figures = {"calls": float(sample.calls), "argument_bytes": subject.call.size}
    one = Timing(whole.worker, whole.started_at + rest.wall_s, sample.wall_s, sample.cpu_s, figures)
    session.record(SAMPLING, subject.label, "built", rest)
    session.record(subject.stage, subject.label, "built", one, subject.key, subject.call.describe())
    return True


def _node(stage: str, function: str, label: Label, arguments: tuple[object, ...]) -> Node:
    key = digest(stage, repr(label))
    return Node(key, stage, function, arguments, label, affinity=stage, fresh=True)


def _writes(item: Compiled) -> bool:
    """Whether the job may change its arguments."""
    if item.job.kernel.layout == "":
        return False
    return bool(item.code.interface.written or item.code.interface.storage)
