"""Compile a recorded job for this process's target."""

from __future__ import annotations

from numba.core.errors import NumbaError

from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.numba import recipes
from kernelyard.tasks.numba.model import Compiled, Job, Refusal
from kernelyard.tasks.numba.recorder import Answered, Recorder
from kernelyard.tasks.numba.shipped.fingerprint import Unstorable

_DIFFERENT = "the workload changed a Numba setting or a value that it reads, and a replay cannot do the same"


def replay_job(job: Job, recorder: Recorder, asks_cpu: bool) -> Compiled:
    """If the library `asks_cpu`, a global that differs from the recorded one is taken to be right for this target."""
    shelf = recorder.shelf.entries
    if all(key in shelf for key in job.keys):
        return Compiled(tuple(shelf[key] for key in job.keys))
    answers = _answers(job, recorder)
    notes = []
    if not {key for answer in answers for key in (answer.key, *answer.loops)}.issuperset(job.keys):
        try:
            requests = [recipes.follow(recipe, recorded_globals=not asks_cpu) for recipe in job.recipes]
        except NumbaError as error:
            raise CompileError(str(error).strip()) from None
        except Unstorable as reason:
            return Compiled((), (Refusal(job.kernel, job.signature, str(reason)),))
        answers = _answers(job, recorder)
        if not answers:
            made = {(request.owner, request.arguments) for request in requests}
            answers = [one for one in recorder.answered if (one.request.owner, one.request.arguments) in made]
            if not asks_cpu and not any(answer.refusal for answer in answers):
                notes.append(Refusal(job.kernel, job.signature, _DIFFERENT))
    if job.table is not None or not any(answer.key in job.keys for answer in answers):
        answers += [inner for answer in answers for inner in answer.inner]
    entries = {entry.key: entry for answer in answers for entry in recorder.entries(answer)}
    refusals = dict.fromkeys(answer.refusal for answer in answers if answer.refusal)
    return Compiled(tuple(entries.values()), (*refusals, *notes))


def _answers(job: Job, recorder: Recorder) -> list[Answered]:
    """What the process has of the job, which the import or a caller may have compiled."""
    return [answer for answer in recorder.answered if answer.key in job.keys]
