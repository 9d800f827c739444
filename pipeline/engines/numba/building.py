"""Build a pack, or say what a build would do."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.engines.numba import contents
from kernelyard.pipeline.engines.numba.causes import Causes, listed
from kernelyard.pipeline.engines.numba.compiling import Outcome, compile_all, jobs_of
from kernelyard.pipeline.engines.numba.recordings import Recordings, look_up, record
from kernelyard.pipeline.engines.numba.requirements import check_requirements
from kernelyard.pipeline.engines.numba.targets import is_supplement
from kernelyard.pipeline.engines.numba.worker_inputs import declarations_of, locator_of
from kernelyard.pipeline.engines.preflight import check_outputs
from kernelyard.pipeline.model.summary import Failure, PlannedJob, Report
from kernelyard.pipeline.package.folders import replace_file
from kernelyard.pipeline.package.outputs import package_folder, replace_package
from kernelyard.pipeline.package.wheels import wheel
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.tasks.model.targets import Target, fallbacks
from kernelyard.tasks.model.types import spell
from kernelyard.tasks.numba.model import Refusal
from kernelyard.tasks.numba.shipped.activation import requirements
from kernelyard.tasks.numba.shipped.entry_table import EntryTable


def build(config: Config, session: Session) -> Report:
    options = session.options
    check_requirements(config)
    check_outputs(config, options)
    session.require("numba")
    session.warm()

    recordings = record(config, session)
    outcomes = compile_all(config, session, recordings)
    failures = (*recordings.failures, *(outcome.failure for outcome in outcomes if outcome.failure))
    outputs: tuple[Path, ...] = ()
    notes = list(_notes(_refusals(recordings, outcomes)))
    if is_empty(outcomes):
        failures = failures or (empty_failure(config, session, notes),)
    elif options.allow_partial or not failures:
        with session.stage("package") as row:
            outputs, changed = _write(config, session, recordings, outcomes)
            row.status = "built" if changed else "cached"
    return Report(
        built=sum(outcome.status == "built" for outcome in outcomes),
        cached=sum(outcome.status == "cached" for outcome in outcomes),
        failures=failures,
        sources=_files_read(config, recordings),
        outputs=outputs,
        notes=tuple(notes),
    )


def plan(config: Config, session: Session) -> list[PlannedJob]:
    """List the jobs of the stored recordings, and one placeholder for each recording that is still to be made."""
    check_requirements(config)
    sources = look_up(config, session)
    jobs = jobs_of(config, sources)
    stored = session.stored(work.key for work in jobs)
    planned = [
        PlannedJob(*work.label, work.key in stored, None if work.key in stored else "not compiled for this target yet")
        for work in jobs
    ]
    missing = [source for source in sources if not source.recording]
    causes = Causes(config, session)
    planned += (PlannedJob(f"({source.title})", None, None, None, False, causes.of(source)) for source in missing)
    if not sources[0].recording:
        reason = causes.of(sources[0])
        planned += (
            PlannedJob(
                declaration.pattern,
                spell(signature),
                None,
                target.name,
                False,
                causes.of_declared(declaration, signature) or reason,
            )
            for declaration in declarations_of(config)
            for signature in declaration.signatures
            for target in config.kernels[declaration.index].targets
        )
    return planned


def is_empty(outcomes: Sequence[Outcome]) -> bool:
    return not any(outcome.compiled and outcome.compiled.entries for outcome in outcomes)


def empty_failure(config: Config, session: Session, notes: Sequence[str] = ()) -> Failure:
    advice = "see what was not stored" if notes else "check `modules`, and add a workload that calls its functions"
    message = f"{config.name} is empty: nothing in {', '.join(config.modules)} was compiled that it can hold; {advice}"
    with session.stage("package") as row:
        row.status, row.message = "failed", message
    return Failure(None, None, None, None, "package", message)


def files_of(config: Config, recordings: Recordings, outcomes: Sequence[Outcome]) -> dict[str, bytes]:
    targets = dict.fromkeys([*config.targets, *(outcome.work.target for outcome in outcomes)])
    entry_tables = {target: _entry_table(target, outcomes) for target in targets}
    return contents.pack_files(config, next(iter(recordings)).versions, entry_tables, _refusals(recordings, outcomes))


def _write(
    config: Config, session: Session, recordings: Recordings, outcomes: Sequence[Outcome]
) -> tuple[tuple[Path, ...], bool]:
    files = files_of(config, recordings, outcomes)
    folder = package_folder(session.options.out, config.name)
    changed = replace_package(folder, contents.with_bytecode(config, files))
    if not session.options.wheel:
        return (folder,), changed
    tags = contents.wheel_tags(config.targets)
    requires = requirements(next(iter(recordings)).versions)
    name, data = wheel(config.name, config.version, tags, contents.wheel_files(config, files), requires)
    path = session.options.out / "dist" / name
    return (folder, path), replace_file(path, data) or changed


def _entry_table(target: Target, outcomes: Sequence[Outcome]) -> EntryTable:
    """A job not built for this target is taken from the best lower one. Its symbols are unique, so it can mix."""
    entry_table = EntryTable()
    for lower in [target] if is_supplement(target) else fallbacks(target):
        for outcome in sorted(outcomes, key=lambda outcome: outcome.work.key):
            if outcome.compiled and outcome.work.target == lower:
                entry_table.add(outcome.compiled.entries)
    return entry_table


def _refusals(recordings: Recordings, outcomes: Sequence[Outcome]) -> list[Refusal]:
    return [
        *(refusal for recording in recordings for refusal in recording.refusals),
        *(refusal for outcome in outcomes if outcome.compiled for refusal in outcome.compiled.refusals),
    ]


def _notes(refusals: Iterable[Refusal]) -> Iterator[str]:
    return (f"not stored: {line}" for line in listed(refusals))


def _files_read(config: Config, recordings: Recordings) -> tuple[Path, ...]:
    locator = locator_of(config)
    files = (locator.file(read.anchor, read.path) for recording in recordings for read in recording.inputs)
    return tuple(dict.fromkeys(file for file in files if file))
