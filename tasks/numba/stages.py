"""The functions that a pack's graph runs. Each needs a fresh process, whose environment chooses the target."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.workloads import Command
from kernelyard.tasks.numba import library_process
from kernelyard.tasks.numba.input_tracking import InputTracker
from kernelyard.tasks.numba.inputs import ENVIRONMENT, PROJECT
from kernelyard.tasks.numba.model import (
    Audit,
    Compiled,
    ConfigProblem,
    Declaration,
    Job,
    Library,
    Recorded,
    Recording,
    Refusal,
    Replay,
)
from kernelyard.tasks.numba.scope import Scope
from kernelyard.tasks.numba.shipped.activation import versions
from kernelyard.tasks.numba.shipped.entry_table import Entry
from kernelyard.tasks.numba.shipped.import_hook import watch
from kernelyard.tasks.worker.workloads import import_modules

if TYPE_CHECKING:
    from kernelyard.tasks.numba.auditor import Auditor
    from kernelyard.tasks.numba.recorder import Recorder

#: A process has at most one of each.
_scopes: list[Scope] = []
_recorders: list[Recorder] = []
_prepared: list[Recorder] = []


def record_imports(
    library: Library, declarations: Sequence[Declaration], known_entries: Sequence[Entry]
) -> Recorded | ConfigProblem:
    """What importing the library compiles, and what its `[[kernel]]` tables ask for."""
    _, tracker = _start_recording(library, known_entries)
    wanted = dict.fromkeys(library.modules, "library.modules")
    for declaration in declarations:
        wanted.setdefault(declaration.module, f"kernel[{declaration.index}].function")
    for module, key in wanted.items():
        if problem := library_process.missing(module):
            return ConfigProblem(key, problem)
        import_modules([module])

    recorder = _recorder()
    from kernelyard.tasks.numba.kernel_tables import DeclarationError, jobs_of

    declared: list[Job | Refusal] = []
    for declaration in declarations:
        try:
            declared += jobs_of(declaration, recorder)
        except DeclarationError as error:
            return ConfigProblem(f"kernel[{declaration.index}].{error.key}", error.message)
    return _recorded(tracker, declared, declarations)


def record_workload(library: Library, command: Command, known_entries: Sequence[Entry]) -> Recorded:
    scope, tracker = _start_recording(library, known_entries)
    library_process.run(command, scope)
    return _recorded(tracker, [], ())


def prepare(replay: Replay) -> Replay:
    """Compile what importing compiles, once for all the processes of a target."""
    recorder = _prepared_recorder(replay)
    entries = [entry for tracked in recorder.finished for entry in recorder.entries(tracked)]
    return replace(
        replay, known_entries=tuple({entry.key: entry for entry in (*replay.known_entries, *entries)}.values())
    )


def compile_job(replay: Replay, job: Job) -> Compiled:
    recorder = _prepared_recorder(replay)
    from kernelyard.tasks.numba.replay import replay_job

    compiled = replay_job(job, recorder, replay.asks_cpu)
    metrics.add("entry_bytes", sum(len(entry.data) for entry in compiled.entries))
    return compiled


def audit(library: Library, folder: Path, use: Command | Sequence[Declaration]) -> Audit:
    """Run a workload, or else the imports and the `[[kernel]]` tables, with the pack in `folder`."""
    auditors: list[Auditor] = []

    def listen(scope: Scope) -> None:
        from kernelyard.tasks.numba.auditor import Auditor

        auditors.append(Auditor(scope))

    scope = library_process.enter(library, listen)
    pack = library_process.load_pack(library, folder)
    causes: dict[tuple[str, str], str] = {}
    pack._causes = causes
    _use(library, scope, use)
    target = pack.__target__
    compiled = (
        replace(one, reason=one.reason or causes.get((one.kernel, one.signature), "")) for one in auditors[0].compiled
    )
    return Audit(target, tuple(pack._complaints), tuple(compiled))


def first_result(library: Library, folder: Path | None, use: Command | Sequence[Declaration]) -> None:
    """Do as `audit` does, for the sake of its time. Without a folder, Numba compiles everything."""

    def count(scope: Scope) -> None:
        from numba.core.compiler import CompilerBase

        def counting(compiler: object, compile_core: Any = CompilerBase._compile_core) -> object:
            metrics.add("compilations")
            return compile_core(compiler)

        CompilerBase._compile_core = counting

    metrics.add("compilations", 0)
    scope = library_process.enter(library, count)
    pack = library_process.load_pack(library, folder) if folder else None
    if not pack:
        library_process.hide_pack(library)
    _use(library, scope, use)
    if pack and pack.__target__ is None:
        raise CompileError("\n".join(pack._complaints))


def _use(library: Library, scope: Scope, use: Command | Sequence[Declaration]) -> None:
    if isinstance(use, Command):
        library_process.run(use, scope)
    else:
        import_modules([*library.modules, *(declaration.module for declaration in use)])
        for declaration in use:
            from kernelyard.tasks.numba.kernel_tables import request_all

            request_all(declaration, scope)


def _start(library: Library, known_entries: Sequence[Entry]) -> Scope:
    def listen(scope: Scope) -> None:
        from kernelyard.tasks.numba.recorder import Recorder

        _recorders.append(Recorder(scope, known_entries))

    library_process.hide_pack(library)
    _scopes.append(library_process.enter(library, listen))
    return _scopes[0]


def _start_recording(library: Library, known_entries: Sequence[Entry]) -> tuple[Scope, InputTracker]:
    scope = _start(library, known_entries)
    tracker = InputTracker(scope)
    watch(["numba"], lambda: tracker.watch_cpu_settings(sys.modules["numba.core.config"]))
    return scope, tracker


def _recorder() -> Recorder:
    importlib.import_module("numba")
    return _recorders[0]


def _recorded(
    tracker: InputTracker, declared: Sequence[Job | Refusal], declarations: Sequence[Declaration]
) -> Recorded:
    recorder = _recorder()
    jobs, code, refusals = recorder.collect_jobs()
    jobs += (job for job in declared if isinstance(job, Job))
    refusals += (refusal for refusal in declared if isinstance(refusal, Refusal))
    imports = tuple(name for name in list(sys.modules) if recorder.scope.covers(name) and _was_imported(name))
    inputs = tracker.inputs(recorder.reached)
    metrics.add("jobs", len(jobs))
    about = inputs, imports, recorder.settings, versions(), tracker.asks_cpu, tuple(declarations)
    return Recorded(Recording(tuple(jobs), tuple(refusals), *about), code)


def _was_imported(name: str) -> bool:
    """Libraries also put aliases and made-up modules in `sys.modules`."""
    spec = getattr(sys.modules[name], "__dict__", {}).get("__spec__")
    return spec is not None and spec.name == name and spec.has_location and not name.endswith(".__main__")


def _prepared_recorder(replay: Replay) -> Recorder:
    """The process's recorder, once the library has been imported. A failure fails each job that the process gets."""
    if not _prepared:
        scope = _scopes[0] if _scopes else _start(replay.library, replay.known_entries)
        modules = (read for read in replay.inputs if read.anchor not in (PROJECT, ENVIRONMENT))
        if changed := scope.locator.changed(modules):
            raise CompileError(f"{changed[0].path} is missing on this worker, or is not the file that was recorded")
        import_modules((*replay.library.modules, *replay.imports))
        if _recorder().settings != replay.settings:
            raise CompileError(f"this worker's Numba settings are {_recorder().settings}, not {replay.settings}")
        _prepared.append(_recorder())
    return _prepared[0]
