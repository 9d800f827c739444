"""Find each recording in the store, and make those that are missing or out of date.

A *recording* lists what Numba compiled while a workload ran or the library was imported. It depends on the files that
were read, which are not known beforehand, so keys form a chain. The first covers only the config. If the recording
under a key lists inputs that have since changed, the next key is a hash of that key and their new state.
"""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.config.model import Workload
from kernelyard.pipeline.engines.numba.keys import job_key, recording_key, toolchain_key
from kernelyard.pipeline.engines.numba.targets import environment_for, is_supplement, own_cpu, recording_target
from kernelyard.pipeline.engines.numba.worker_inputs import command_of, declarations_of, library_of, locator_of
from kernelyard.pipeline.model.keys import digest
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.model.summary import Failure
from kernelyard.pipeline.scheduling.graph import Node
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.tasks.host.paths import relative
from kernelyard.tasks.model.targets import Target
from kernelyard.tasks.numba.model import Compiled, ConfigProblem, Job, Recorded, Recording
from kernelyard.tasks.numba.shipped.entry_table import Entry

_RECORD_IMPORTS = "kernelyard.tasks.numba.stages:record_imports"
_RECORD_WORKLOAD = "kernelyard.tasks.numba.stages:record_workload"
#: How many of a library's builds are searched for one whose code a new recording can reuse.
_PAST_RUNS = 10
_TEST_FILE = re.compile(r"(test_.*|.*_test|conftest)\.py")


@dataclass(frozen=True)
class Source:
    """Where signatures come from: a workload, or else the imports and the `[[kernel]]` tables."""

    workload: Workload | None
    #: What its code is compiled for while it is recorded.
    target: Target
    #: The keys that were tried. The last is the recording's, or the one that it is to have.
    keys: tuple[str, ...]
    recording: Recording | None

    @property
    def title(self) -> str:
        title = f"workload {self.workload.text}" if self.workload else "the imports"
        return f"{title} for this machine's own CPU" if is_supplement(self.target) else title


@dataclass
class Recordings:
    sources: list[Source] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    #: What recording has just compiled, by the key of its job.
    code: dict[str, Compiled] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Recording]:
        return (source.recording for source in self.sources if source.recording)


def look_up(config: Config, session: Session) -> list[Source]:
    """What the store has, without recording anything."""
    sources = _look_up(config, session, recording_target(config))
    return sources + _look_up(config, session, own_cpu()) if _asks_cpu(sources) else sources


def record(config: Config, session: Session) -> Recordings:
    """A library that asks which CPU Numba compiles for is recorded a second time, for this machine's exact CPU."""
    done = Recordings()
    earlier: dict[tuple[str, ...], Job] = {}
    for supplement in (False, True):
        if supplement and not _asks_cpu(done.sources):
            break
        target = own_cpu() if supplement else recording_target(config)
        imports, *workloads = sources = _look_up(config, session, target)
        if not all(source.recording for source in sources):
            earlier = _earlier_jobs(config, session) | earlier
        # The imports come first, so that no workload compiles again what they do.
        _record([imports], config, session, earlier, done)
        if done.sources:
            _record(workloads, config, session, earlier, done)
    for number, source in enumerate(done.sources):
        # This is how the next build finds them, and why `store gc` keeps them.
        session.details |= {f"{_detail(config)}{number}.{step}": key for step, key in enumerate(source.keys)}
    return done


def _asks_cpu(sources: Sequence[Source]) -> bool:
    return any(source.recording and source.recording.asks_cpu for source in sources)


def _look_up(config: Config, session: Session, target: Target) -> list[Source]:
    locator = locator_of(config)
    machine = repr(target) if is_supplement(target) else ""

    def follow(workload: Workload | None, what: object) -> Source:
        keys = [recording_key(config, repr((what, machine)))]
        while recording := session.fetch(keys[-1:]).get(keys[-1]):
            changed = locator.changed(recording.inputs)
            if not changed:
                return Source(workload, target, tuple(keys), recording)
            keys.append(digest(keys[-1], repr([(read.anchor, read.path, read.meaning) for read in changed])))
        return Source(workload, target, tuple(keys), None)

    workloads = (follow(workload, (workload.text, _test_files(config, workload))) for workload in config.workloads)
    return [follow(None, declarations_of(config)), *workloads]


def _record(
    sources: Sequence[Source], config: Config, session: Session, earlier: dict[tuple[str, ...], Job], done: Recordings
) -> None:
    missing = [source for source in sources if not source.recording]
    for source in sources:
        if source.recording:
            with session.stage("record", Label(), source.keys[-1]) as row:
                row.status, row.message = "cached", source.title
            done.sources.append(source)
            earlier.update((job.keys, job) for job in source.recording.jobs if job.table is None)
    if not missing:
        return
    target = missing[0].target
    keys = {job_key(job, one) for job in earlier.values() for one in (target, recording_target(config))}
    code: dict[str, Compiled] = session.fetch(keys) | done.code
    known_entries = tuple(entry for compiled in code.values() for entry in compiled.entries)
    results = session.run([_node(source, config, known_entries) for source in missing], local=True)
    for source in missing:
        key = source.keys[-1]
        if results.status(key) == "failed":
            failure = f"{source.title} failed: {results.failure(key).message}"
            done.failures.append(Failure(None, None, None, target.name, "record", failure))
            continue
        recorded: Recorded | ConfigProblem = results.value(key)
        if isinstance(recorded, ConfigProblem):
            raise config.error(recorded.key, recorded.message)
        recording = _completed(recorded, earlier)
        _keep_code(recording, recorded.code, target, session, done)
        session.keep(key, "record", Label(), recording)
        done.sources.append(replace(source, recording=recording))
        earlier.update((job.keys, job) for job in recording.jobs if job.table is None)


def _node(source: Source, config: Config, known_entries: tuple[Entry, ...]) -> Node:
    target = source.target
    function = _RECORD_WORKLOAD if source.workload else _RECORD_IMPORTS
    what = command_of(source.workload) if source.workload else declarations_of(config)
    return Node(
        source.keys[-1],
        "record",
        function,
        (library_of(config), what, known_entries),
        Label(target=target.name),
        environment=environment_for(target),
        fresh=True,
        subject=source.title,
    )


def _completed(recorded: Recorded, earlier: Mapping[tuple[str, ...], Job]) -> Recording:
    """Add the callees of functions that were loaded from the store. Numba did not request them this time."""
    jobs: dict[tuple[object, ...], Job] = {}
    for job in recorded.recording.jobs:
        before = earlier.get(job.keys) if job.table is None and job.keys not in recorded.code else None
        family = [replace(job, related=before.related, seconds=before.seconds) if before else job]
        for member in family:
            if (member.keys, member.table) not in jobs:
                jobs[member.keys, member.table] = member
                family += (earlier[keys] for keys in member.related if before and keys in earlier)
    return replace(recorded.recording, jobs=tuple(jobs.values()))


def _keep_code(
    recording: Recording, code: Mapping[tuple[str, ...], Compiled], target: Target, session: Session, done: Recordings
) -> None:
    jobs = {job_key(job, target): job for job in recording.jobs if job.table is None and job.keys in code}
    known = session.stored(jobs)
    for key, job in jobs.items():
        if key not in known and key not in done.code:
            session.keep(key, "compile", Label(job.kernel, job.signature, None, target.name), code[job.keys])
            done.code[key] = code[job.keys]


def _detail(config: Config) -> str:
    return f"recording.{config.name}.{toolchain_key()[:8]}."


def past_chains(config: Config, session: Session) -> Iterator[list[str]]:
    """The `keys` of each source of the library's last runs, the latest run first and its imports first."""
    for run in itertools.islice(session.recent_runs(), _PAST_RUNS):
        details = dict(run["details"] or {})
        for number in itertools.count():
            names = (f"{_detail(config)}{number}.{step}" for step in itertools.count())
            if not (chain := [details[name] for name in itertools.takewhile(details.__contains__, names)]):
                break
            yield chain


def _earlier_jobs(config: Config, session: Session) -> dict[tuple[str, ...], Job]:
    """Jobs of the library's last builds. Most still apply after an edit."""
    keys = {key for chain in past_chains(config, session) for key in chain}
    recordings: dict[str, object] = session.fetch(keys)
    found = (recording for _, recording in sorted(recordings.items()) if isinstance(recording, Recording))
    return {job.keys: job for recording in found for job in recording.jobs if job.table is None}


def _test_files(config: Config, workload: Workload) -> list[str]:
    """A new test changes a pytest run, though it changes no file that the run has read."""
    if workload.module != "pytest" and not (workload.script and workload.script.is_dir()):
        return []
    project = config.path.parent
    named = [path for path in (workload.script, *(project / word for word in workload.arguments)) if path]
    folders = [path for path in named if os.path.isdir(path)] or ([] if any(map(os.path.isfile, named)) else [project])
    tests: list[str] = []
    for folder in folders:
        for parent, children, files in os.walk(folder):
            children[:] = (child for child in children if not _is_skipped(Path(parent, child)))
            tests += (relative(Path(parent, file), project) for file in files if _TEST_FILE.fullmatch(file))
    return sorted(tests)


def _is_skipped(folder: Path) -> bool:
    return folder.name.startswith(".") or folder.name in ("build", "dist") or (folder / "pyvenv.cfg").exists()
