"""Build a pack, or say what a build would do."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.engines.numba import contents
from kernelyard.pipeline.engines.numba.compiling import Outcome, compile_all, jobs_of
from kernelyard.pipeline.engines.numba.recordings import Recordings, look_up, record
from kernelyard.pipeline.engines.numba.requirements import check_requirements
from kernelyard.pipeline.engines.numba.targets import is_supplement
from kernelyard.pipeline.engines.numba.worker_inputs import declarations_of, locator_of
from kernelyard.pipeline.engines.preflight import check_outputs
from kernelyard.pipeline.model.summary import PlannedJob, Report
from kernelyard.pipeline.package.folders import replace_file
from kernelyard.pipeline.package.outputs import package_folder, replace_package
from kernelyard.pipeline.package.wheels import wheel
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.tasks.model.targets import Target, fallbacks
from kernelyard.tasks.model.types import spell
from kernelyard.tasks.numba.model import Refusal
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
    if recordings.sources and (options.allow_partial or not failures):
        with session.stage("package") as row:
            outputs, changed = _write(config, session, recordings, outcomes)
            row.status = "built" if changed else "cached"
    refusals = [
        *(refusal for recording in recordings for refusal in recording.refusals),
        *(refusal for outcome in outcomes if outcome.compiled for refusal in outcome.compiled.refusals),
    ]
    notes = list(_notes(refusals))
    if not outcomes and not failures:
        notes.append(f"{config.name} is empty: nothing in {', '.join(config.modules)} was compiled that it can hold")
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
    planned += (PlannedJob(f"({source.title})", None, None, None, False, source.reason) for source in missing)
    if not sources[0].recording:
        planned += (
            PlannedJob(declaration.pattern, spell(signature), None, target.name, False, sources[0].reason)
            for declaration in declarations_of(config)
            for signature in declaration.signatures
            for target in config.kernels[declaration.index].targets
        )
    return planned


def _write(
    config: Config, session: Session, recordings: Recordings, outcomes: Sequence[Outcome]
) -> tuple[tuple[Path, ...], bool]:
    targets = dict.fromkeys([*config.targets, *(outcome.work.target for outcome in outcomes)])
    entry_tables = {target: _entry_table(target, outcomes) for target in targets}
    files = contents.pack_files(config, next(iter(recordings)).versions, entry_tables)
    folder = package_folder(session.options.out, config.name)
    changed = replace_package(folder, contents.with_bytecode(config, files))
    if not session.options.wheel:
        return (folder,), changed
    tags = contents.wheel_tags(config.targets)
    name, data = wheel(config.name, config.version, tags, contents.wheel_files(config, files), ())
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


def _notes(refusals: Iterable[Refusal]) -> Iterator[str]:
    return (f"not stored: {one.kernel}{one.signature}: {one.reason}" for one in dict.fromkeys(refusals))


def _files_read(config: Config, recordings: Recordings) -> tuple[Path, ...]:
    locator = locator_of(config)
    files = (locator.file(read.anchor, read.path) for recording in recordings for read in recording.inputs)
    return tuple(dict.fromkeys(file for file in files if file))
