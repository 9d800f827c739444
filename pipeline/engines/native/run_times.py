"""Time each job that this CPU can run, and its Python original, on the workloads' arguments.

    record - choose - sampling, sampling, ...      a new process for each repeat, and only one at a time
               link /

A sampling node makes many calls. It leaves a `run` or `python` row for the mean of them, and a `sampling` row for the
rest of its time, so that rows still add up. Numba, if it is timed too, has processes of its own.
"""

from __future__ import annotations

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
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
from kernelyard.pipeline.store.rows import NUMBA_COMPILE, RIVALS, SWEEPS
from kernelyard.tasks.model import fingerprints
from kernelyard.tasks.model.interface import Export
from kernelyard.tasks.model.targets import Target, runs_here
from kernelyard.tasks.tools.trials.captured_calls import Call
from kernelyard.tasks.tools.trials.numba_rivals import CompileTime
from kernelyard.tasks.tools.trials.timing import BuiltKernel, Sample
from kernelyard.tasks.worker.protocol import Timing

_CHOOSE = "kernelyard.tasks.tools.trials.timing:choose"
_SAMPLE = "kernelyard.tasks.tools.trials.timing:sample"
_CHOOSE_SIZES = "kernelyard.tasks.tools.trials.timing:choose_sizes"
_SAMPLE_NUMBA = "kernelyard.tasks.tools.trials.timing:sample_numba"
_COMPILE_IN_NUMBA = "kernelyard.tasks.tools.trials.timing:compile_in_numba"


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
    #: None if it is only compiled.
    call: Call | None
    #: What times it, as a node has them.
    function: str
    arguments: tuple[object, ...]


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
    runnable = [item for item in compiled if runs_here(item.job.target)]
    calls: dict[Label, list[Call]] = {}
    if runnable and not library.config.workloads:
        outcome.notes.append(f"{name}: no run times, as it has no `workloads` to take arguments from")
    elif runnable:
        calls = _choose_calls(library, runnable, session, outcome)
    linked = _link(library, [item for item in runnable if _python_label(item) in calls], session, scratch, outcome)
    turns = {
        "running": list(_subjects(library, linked, calls)),
        "timing Numba": list(_numba_subjects(library, compiled, calls)) if session.extras.numba else [],
    }
    for repeat, (doing, subjects) in product(range(repeats), turns.items()):
        if subjects:
            order.shuffle(subjects)
            session.say(f"{name}: {doing}, repeat {repeat + 1} of {repeats}")
            with session.repeating(repeat):
                subjects[:] = _sample_each(subjects, session, outcome)
    return outcome


def _python_label(item: Compiled) -> Label:
    return item.job.label._replace(dialect_group=None, target=None)


def _choose_calls(
    library: Library, compiled: Sequence[Compiled], session: MeasuringSession, outcome: RunTimes
) -> dict[Label, list[Call]]:
    """The heaviest call first, and in a sweep the other sizes."""
    sweep = session.extras.sweep
    recorded = recorded_calls(library, session, sweep=sweep)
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
            nodes[label] = _node("choose", _CHOOSE_SIZES if sweep else _CHOOSE, label, arguments)
    results = session.run(nodes.values(), reuse=False, local=True)
    calls = {}
    for label, node in nodes.items():
        if results.status(node.key) == "failed":
            outcome.failures.append(Failure(*label, "choose", results.failure(node.key).message))
        elif isinstance(choice := results.value(node.key), str):
            reasons[choice][f"{label.kernel}{label.signature}"] = None
        else:
            calls[label] = choice if sweep else [choice]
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
    if not by_target:
        return []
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
    library: Library, linked: Sequence[tuple[Compiled, BuiltKernel]], calls: Mapping[Label, Sequence[Call]]
) -> Iterator[_Subject]:
    seen: set[Label] = set()
    for item, built in linked:
        label = _python_label(item)
        yield from _at_each_size(library, item, "run", item.job.label, item.key, calls[label], built)
        if label not in seen:
            seen.add(label)
            key = digest("python", item.job.kernel.resolved.key, *map(fingerprints.version, ("python", "numpy")))
            yield from _at_each_size(library, item, "python", label, key, calls[label])


def _numba_subjects(
    library: Library, compiled: Sequence[Compiled], calls: Mapping[Label, Sequence[Call]]
) -> Iterator[_Subject]:
    for label, item in {_python_label(item): item for item in compiled}.items():
        key = digest("numba", item.job.kernel.resolved.key, *map(fingerprints.version, ("numba", "numpy")))
        if label in calls:
            yield from _at_each_size(library, item, "numba", label, key, calls[label])
        elif item.job.kernel.layout is None:
            arguments = location_of(library, item.job.kernel), item.job.signature
            yield _Subject(NUMBA_COMPILE, label, key, None, _COMPILE_IN_NUMBA, arguments)


def _at_each_size(
    library: Library,
    item: Compiled,
    stage: str,
    label: Label,
    key: str,
    calls: Sequence[Call],
    built: BuiltKernel | None = None,
) -> Iterator[_Subject]:
    location = location_of(library, item.job.kernel)
    function, code = (_SAMPLE_NUMBA, ()) if stage == "numba" else (_SAMPLE, (built,))
    for position, call in enumerate(calls):
        arguments = (location, *code, call, item.job.signature, _writes(item))
        yield _Subject(SWEEPS[stage] if position else stage, label, key, call, function, arguments)


def _sample_each(subjects: Sequence[_Subject], session: MeasuringSession, outcome: RunTimes) -> list[_Subject]:
    """Time each subject once, and return those that did not fail."""
    nodes = [_node(SAMPLING, one.function, one.label, one.arguments, number) for number, one in enumerate(subjects)]
    results = session.run(nodes, local=True)
    return [one for one, node in zip(subjects, nodes, strict=True) if _record(one, node.key, results, session, outcome)]


def _record(subject: _Subject, key: str, results: Results, session: MeasuringSession, outcome: RunTimes) -> bool:
    whole = session.sampling_timings.pop(key)
    if results.status(key) == "failed":
        _record_failure(subject, whole, results.failure(key).message, session, outcome)
        return False
    value: Sample | CompileTime = results.value(key)
    parts: list[tuple[str, Sample | CompileTime, dict[str, float], str | None]] = []
    if compiling := value.compiling if isinstance(value, Sample) else value:
        parts.append((NUMBA_COMPILE, compiling, {}, None))
    if isinstance(value, Sample) and subject.call:
        figures = {"calls": float(value.calls), "argument_bytes": subject.call.size, "size": float(value.size)}
        parts.append((subject.stage, value, figures, subject.call.describe()))
    wall_s, cpu_s = sum(part[1].wall_s for part in parts), sum(part[1].cpu_s for part in parts)
    rest = whole._replace(wall_s=max(0.0, whole.wall_s - wall_s), cpu_s=max(0.0, whole.cpu_s - cpu_s))
    session.record(SAMPLING, subject.label, "built", rest)
    start = whole.started_at + rest.wall_s
    for stage, part, figures, message in parts:
        timing = Timing(whole.worker, start, part.wall_s, part.cpu_s, figures)
        session.record(stage, subject.label, "built", timing, subject.key, message)
        start += part.wall_s
    return True


def _record_failure(
    subject: _Subject, timing: Timing, message: str, session: MeasuringSession, outcome: RunTimes
) -> None:
    """A job counts as one failure however many of its sizes fail, and Numba's failures do not count."""
    label, stage = subject.label, subject.stage
    if stage in RIVALS:
        if refusal := re.search(r"NumbaRefuses: (.*)", message):
            stage, message = NUMBA_COMPILE, refusal[1]
        note = f"{session.library}: no time in Numba for {label.kernel}{label.signature}: {message}"
        if note in outcome.notes:
            return session.record(SAMPLING, label, "built", timing)
        outcome.notes.append(note)
    else:
        if subject.call and stage in SWEEPS.values():
            message = f"on {subject.call.describe()}: {message}"
        if all(Label(one.kernel, one.signature, one.dialect_group, one.target) != label for one in outcome.failures):
            outcome.failures.append(Failure(*label, stage, message))
    session.record(stage, label, "failed", timing, subject.key, message)


def _node(stage: str, function: str, label: Label, arguments: tuple[object, ...], number: int = 0) -> Node:
    key = digest(stage, repr(label), str(number))
    return Node(key, stage, function, arguments, label, affinity=stage, fresh=True)


def _writes(item: Compiled) -> bool:
    """Whether the job may change its arguments."""
    if item.job.kernel.layout == "":
        return False
    return bool(item.code.interface.written or item.code.interface.storage)
