"""Replay the recordings for each target.

prepare ─┬─ compile, compile, ...      one fresh process for each shard of the jobs
         └─ compile, compile, ...
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.config.model import MAX_JOBS
from kernelyard.pipeline.engines.numba.keys import job_key
from kernelyard.pipeline.engines.numba.recordings import Recordings, Source
from kernelyard.pipeline.engines.numba.targets import environment_for, is_supplement
from kernelyard.pipeline.engines.numba.worker_inputs import library_of, library_with_files
from kernelyard.pipeline.model.keys import digest
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.model.summary import Failure
from kernelyard.pipeline.scheduling.graph import Input, Node
from kernelyard.pipeline.scheduling.results import Results
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.pipeline.store.rows import Status
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.targets import Target
from kernelyard.tasks.numba.model import Compiled, Job, Recording, Replay

#: Each process imports the library and compiles Numba's own helpers again, so a shard must outlast that.
_SHORTEST_SHARD_S = 4.0


@dataclass(frozen=True)
class TargetJob:
    job: Job
    target: Target
    key: str

    @property
    def label(self) -> Label:
        return Label(self.job.kernel, self.job.signature, None, self.target.name)


@dataclass(frozen=True)
class Outcome:
    work: TargetJob
    status: Status
    compiled: Compiled | None = None
    failure: Failure | None = None


def jobs_of(config: Config, sources: Sequence[Source]) -> list[TargetJob]:
    found = [(job, source.target) for source in sources if source.recording for job in source.recording.jobs]
    general = [job for job, target in found if not is_supplement(target)]
    recorded = {job.keys for job in general if job.table is None}
    wanted = [
        (job, target)
        for target in config.targets
        for job in general
        if job.table is None or (job.keys not in recorded and target in config.kernels[job.table].targets)
    ]
    general_keys = {job.keys for job in general}
    wanted += ((job, target) for job, target in found if job.keys not in general_keys)
    jobs: dict[str, TargetJob] = {}
    for job, target in wanted:
        key = job_key(job, target)
        jobs.setdefault(key, TargetJob(job, target, key))
    if len(jobs) > MAX_JOBS:
        raise config.error("library", f"it has {len(jobs):,} jobs, and a library may have {MAX_JOBS:,}")
    return list(jobs.values())


def compile_all(config: Config, session: Session, recordings: Recordings) -> list[Outcome]:
    jobs = jobs_of(config, recordings.sources)
    code: dict[str, Compiled] = session.fetch(work.key for work in jobs if work.key not in recordings.code)
    code |= recordings.code
    outcomes = [
        _without_compiling(work, code[work.key], work.key in recordings.code, session)
        for work in jobs
        if work.key in code
    ]
    # A supplement is for this machine's CPU, so it is compiled here even if there is a cluster.
    for local in (False, True):
        own = [work for work in jobs if is_supplement(work.target) == local]
        if pending := [work for work in own if work.key not in code]:
            results = session.run(_nodes(config, session, list(recordings), own, code, local), local=local)
            outcomes += (_outcome(work, results) for work in pending)
    return outcomes


def _outcome(work: TargetJob, results: Results) -> Outcome:
    status = results.status(work.key)
    if status != "failed":
        return Outcome(work, status, results.value(work.key))
    fault = results.failure(work.key)
    return Outcome(work, status, failure=Failure(*work.label, fault.stage, fault.message))


def _without_compiling(work: TargetJob, compiled: Compiled, recorded_now: bool, session: Session) -> Outcome:
    """The outcome of a job that is cached, or was compiled while recording, whose row has its time already."""
    with session.stage("compile", work.label, work.key) as row:
        if recorded_now:
            metrics.add("while_recording_s", work.job.seconds)
        else:
            row.status = "cached"
    return Outcome(work, row.status, compiled)


def _nodes(
    config: Config,
    session: Session,
    recordings: Sequence[Recording],
    jobs: Sequence[TargetJob],
    code: Mapping[str, Compiled],
    local: bool,
) -> Iterator[Node]:
    inputs = tuple(dict.fromkeys(read for recording in recordings for read in recording.inputs))
    imports = tuple(dict.fromkeys(module for recording in recordings for module in recording.imports))
    asks_cpu = any(recording.asks_cpu for recording in recordings)
    remote = session.options.scheduler and not local
    library = library_with_files(config, inputs) if remote else library_of(config)
    total_s = sum(work.job.seconds for work in jobs if work.key not in code)
    for target in dict.fromkeys(work.target for work in jobs):
        own = [work for work in jobs if work.target == target]
        pending = [work for work in own if work.key not in code]
        if not pending:
            continue
        known_entries = tuple(entry for work in own if work.key in code for entry in code[work.key].entries)
        environment = environment_for(target)
        prepared = digest("prepare", *(work.key for work in pending))
        yield Node(
            prepared,
            "compile",
            "kernelyard.tasks.numba.stages:prepare",
            (Replay(library, imports, inputs, recordings[0].settings, asks_cpu, known_entries),),
            Label(target=target.name),
            environment=environment,
            fresh=True,
            subject="the imports",
        )
        seconds = sum(work.job.seconds for work in pending)
        count = min(round(session.workers * seconds / (total_s or 1)), int(seconds / _SHORTEST_SHARD_S))
        for number, shard in enumerate(divide(pending, max(1, count))):
            for work in shard:
                yield Node(
                    work.key,
                    "compile",
                    "kernelyard.tasks.numba.stages:compile_job",
                    (Input(prepared), work.job),
                    work.label,
                    stored=True,
                    cost=work.job.seconds,
                    affinity=f"{prepared}-{number}",
                    environment=environment,
                    fresh=True,
                )


def divide(jobs: Sequence[TargetJob], count: int) -> list[list[TargetJob]]:
    """Split jobs into shards of about equal time, in the recorded order. A function stays with its callees."""
    heads: dict[tuple[str, ...], tuple[str, ...]] = {}
    families: dict[tuple[str, ...], list[TargetJob]] = defaultdict(list)
    for work in jobs:
        head = heads.setdefault(work.job.keys, work.job.keys)
        families[head].append(work)
        for keys in work.job.related:
            heads.setdefault(keys, head)
    total_s = sum(work.job.seconds for work in jobs) or 1.0
    shards: list[list[TargetJob]] = [[] for _ in range(count)]
    before_s = 0.0
    # Calls that are close in a workload tend to share callees, so each shard is one stretch of it.
    for family in families.values():
        seconds = sum(work.job.seconds for work in family)
        shards[min(count - 1, int((before_s + seconds / 2) / total_s * count))] += family
        before_s += seconds
    return [shard for shard in shards if shard]
