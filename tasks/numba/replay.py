"""Compile a recorded job for this process's target."""

from __future__ import annotations

from numba.core.errors import NumbaError

from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.numba import recipes
from kernelyard.tasks.numba.model import Compiled, Job, Refusal
from kernelyard.tasks.numba.recorder import Recorder, TrackedRequest
from kernelyard.tasks.numba.shipped.fingerprint import Unstorable

_DIFFERENT = "the workload changed a Numba setting or a value that it reads, and a replay cannot do the same"


def replay_job(job: Job, recorder: Recorder, asks_cpu: bool) -> Compiled:
    """If the library `asks_cpu`, a global that differs from the recorded one is taken to be right for this target."""
    known = recorder.entry_table.entries
    if all(key in known for key in job.keys):
        return Compiled(tuple(known[key] for key in job.keys))
    matches = _matching(job, recorder)
    notes = []
    if not {key for tracked in matches for key in (tracked.key, *tracked.loops)}.issuperset(job.keys):
        try:
            requests = [recipes.replay(recipe, recorded_globals=not asks_cpu) for recipe in job.recipes]
        except NumbaError as error:
            raise CompileError(str(error).strip()) from None
        except Unstorable as reason:
            return Compiled((), (Refusal(job.kernel, job.signature, str(reason)),))
        matches = _matching(job, recorder)
        if not matches:
            made = {(request.owner, request.arguments) for request in requests}
            matches = [one for one in recorder.finished if (one.request.owner, one.request.arguments) in made]
            if not asks_cpu and not any(tracked.refusal for tracked in matches):
                notes.append(Refusal(job.kernel, job.signature, _DIFFERENT))
    if job.table is not None or not any(tracked.key in job.keys for tracked in matches):
        matches += [inner for tracked in matches for inner in tracked.inner]
    entries = {entry.key: entry for tracked in matches for entry in recorder.entries(tracked)}
    refusals = dict.fromkeys(tracked.refusal for tracked in matches if tracked.refusal)
    return Compiled(tuple(entries.values()), (*refusals, *notes))


def _matching(job: Job, recorder: Recorder) -> list[TrackedRequest]:
    """The job's requests that this process has already compiled, perhaps during the import or for a caller."""
    return [tracked for tracked in recorder.finished if tracked.key in job.keys]
