"""The functions that a pack's graph runs. Each needs a fresh process, whose environment chooses the target."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.numba import library_process
from kernelyard.tasks.numba.input_tracking import Reads
from kernelyard.tasks.numba.inputs import ENVIRONMENT, PROJECT
from kernelyard.tasks.numba.model import (
    Audit,
    Command,
    Compiled,
    Declaration,
    Job,
    Library,
    Mistake,
    Recorded,
    Recording,
    Refusal,
    Replay,
)
from kernelyard.tasks.numba.scope import Scope
from kernelyard.tasks.numba.shipped.activation import versions
from kernelyard.tasks.numba.shipped.entry_table import Entry
from kernelyard.tasks.numba.shipped.import_hook import watch

if TYPE_CHECKING:
    from kernelyard.tasks.numba.auditor import Auditor
    from kernelyard.tasks.numba.recorder import Recorder

#: A process has at most one of each.
_scopes: list[Scope] = []
_recorders: list[Recorder] = []
_resumed: list[Recorder] = []


def record_imports(library: Library, declarations: Sequence[Declaration], seeds: Sequence[Entry]) -> Recorded | Mistake:
    """What importing the library compiles, and what its `[[kernel]]` tables ask for."""
    _, reads = _start_recording(library, seeds)
    wanted = dict.fromkeys(library.modules, "library.modules")
    for declaration in declarations:
        wanted.setdefault(declaration.module, f"kernel[{declaration.index}].function")
    for module, key in wanted.items():
        if mistake := library_process.missing(module):
            return Mistake(key, mistake)
        library_process.import_modules([module])

    recorder = _recorder()
    from kernelyard.tasks.numba.kernel_tables import DeclarationError, jobs_of

    declared: list[Job | Refusal] = []
    for declaration in declarations:
        try:
            declared += jobs_of(declaration, recorder)
        except DeclarationError as error:
            return Mistake(f"kernel[{declaration.index}].{error.key}", error.message)
    return _recorded(reads, declared)


def record_workload(library: Library, command: Command, seeds: Sequence[Entry]) -> Recorded:
    scope, reads = _start_recording(library, seeds)
    library_process.run(command, scope)
    return _recorded(reads, [])


def prepare(replay: Replay) -> Replay:
    """Compile what importing compiles, once for all the processes of a target."""
    recorder = _resume(replay)
    entries = [entry for answer in recorder.answered for entry in recorder.entries(answer)]
    return replace(replay, seeds=tuple({entry.key: entry for entry in (*replay.seeds, *entries)}.values()))


def compile_job(replay: Replay, job: Job) -> Compiled:
    recorder = _resume(replay)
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
    if isinstance(use, Command):
        library_process.run(use, scope)
    else:
        library_process.import_modules([*library.modules, *(declaration.module for declaration in use)])
        for declaration in use:
            from kernelyard.tasks.numba.kernel_tables import request_all

            request_all(declaration, scope)
    target = pack.__target__
    return Audit(target, tuple(pack._complaints), tuple(auditors[0].compiled))


def _start(library: Library, seeds: Sequence[Entry]) -> Scope:
    def listen(scope: Scope) -> None:
        from kernelyard.tasks.numba.recorder import Recorder

        _recorders.append(Recorder(scope, seeds))

    library_process.hide_pack(library)
    _scopes.append(library_process.enter(library, listen))
    return _scopes[0]


def _start_recording(library: Library, seeds: Sequence[Entry]) -> tuple[Scope, Reads]:
    scope = _start(library, seeds)
    reads = Reads(scope)
    watch(["numba"], lambda: reads.watch_cpu_settings(sys.modules["numba.core.config"]))
    return scope, reads


def _recorder() -> Recorder:
    importlib.import_module("numba")
    return _recorders[0]


def _recorded(reads: Reads, declared: Sequence[Job | Refusal]) -> Recorded:
    recorder = _recorder()
    jobs, code, refusals = recorder.harvest()
    jobs += (job for job in declared if isinstance(job, Job))
    refusals += (refusal for refusal in declared if isinstance(refusal, Refusal))
    imports = tuple(name for name in list(sys.modules) if recorder.scope.covers(name) and _was_imported(name))
    inputs = reads.inputs(recorder.reached)
    metrics.add("jobs", len(jobs))
    about = inputs, imports, recorder.settings, versions(), reads.asks_cpu
    return Recorded(Recording(tuple(jobs), tuple(refusals), *about), code)


def _was_imported(name: str) -> bool:
    """Libraries also put aliases and made-up modules in `sys.modules`."""
    spec = getattr(sys.modules[name], "__dict__", {}).get("__spec__")
    return spec is not None and spec.name == name and spec.has_location and not name.endswith(".__main__")


def _resume(replay: Replay) -> Recorder:
    """The process's recorder, once the library has been imported. A failure fails each job that the process gets."""
    if not _resumed:
        scope = _scopes[0] if _scopes else _start(replay.library, replay.seeds)
        modules = (read for read in replay.inputs if read.anchor not in (PROJECT, ENVIRONMENT))
        if changed := scope.places.changed(modules):
            raise CompileError(f"{changed[0].path} is missing on this worker, or is not the file that was recorded")
        library_process.import_modules((*replay.library.modules, *replay.imports))
        if _recorder().settings != replay.settings:
            raise CompileError(f"this worker's Numba settings are {_recorder().settings}, not {replay.settings}")
        _resumed.append(_recorder())
    return _resumed[0]
