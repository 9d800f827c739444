"""Run each job of a built package beside its original, in child processes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.engines.native.jobs import Job, Library, resolve_library
from kernelyard.pipeline.engines.native.workloads import Recorded, location_of, recorded_calls
from kernelyard.pipeline.model.keys import digest
from kernelyard.pipeline.model.summary import Failure
from kernelyard.pipeline.report import formatting
from kernelyard.pipeline.scheduling.graph import Node
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.tasks.model.groups import NUMBA
from kernelyard.tasks.model.targets import runs_here
from kernelyard.tasks.tools.trials.checking import CheckResult, Subject

_JOBS_IN_A_PROCESS = 50


@dataclass(frozen=True)
class NativeVerdict:
    library: str
    #: The number of jobs that were run, and the targets that this machine cannot run.
    jobs: int
    other_targets: tuple[str, ...]
    #: Comparisons in which both returned the same, and in which both raised the same.
    returned: int
    raised: int
    #: How many inputs could not be compared, by reason.
    skipped: dict[str, int]
    #: The jobs for which no input made both sides return a value.
    unproven: tuple[str, ...]
    failures: tuple[Failure, ...]
    #: What a build would warn of.
    warnings: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return self.returned > 0 and not self.failures

    def lines(self) -> Iterator[str]:
        for failure in self.failures:
            job = _title(failure.kernel, failure.signature, failure.dialect_group, failure.target)
            yield f"error: {f'{job}: ' if failure.kernel else ''}{failure.message}"
        yield from self.warnings
        for job in self.unproven:
            yield f"warning: no input took {job} to a result; call it from one of the `workloads`"
        for reason, count in self.skipped.items():
            yield f"passed over {formatting.count(count, 'input')}: {reason}"
        if self.other_targets:
            yield f"not run, as this machine cannot: {', '.join(self.other_targets)}"
        why = f"with {len(self.failures):,} in error" if self.failures else "as nothing was shown to work"
        verdict = "passed" if self.passed else f"failed, {why}"
        yield (
            f"{self.library}: {verdict}; in {formatting.count(self.jobs, 'job')}, {self.returned:,} comparisons "
            f"ran to a result and {self.raised:,} to the same exception"
        )


def verify(config: Config, session: Session, folder: Path, examples: int) -> NativeVerdict:
    """`examples` is the number of random inputs for each job, beside those of the workloads."""
    library = resolve_library(config, session)
    recorded = recorded_calls(library, session)
    failures = [*library.failures]
    if recorded.error:
        failures.append(Failure(None, None, None, None, "record", recorded.error))
    jobs = [job for job in library.jobs if not job.target.is_device and runs_here(job.target)]
    nodes = {job: _node(library, job, place, recorded, folder, examples) for place, job in enumerate(jobs)}
    results = session.run(nodes.values(), reuse=False, local=True)

    checked: dict[Job, CheckResult] = {}
    for job, node in nodes.items():
        if results.status(node.key) == "failed":
            failures.append(job.failure("verify", results.failure(node.key).message))
            continue
        checked[job] = results.value(node.key)
        if found := checked[job].difference:
            call = f"\n  for {job.kernel.name}({found.arguments})" if found.arguments else ""
            failures.append(job.failure("verify", found.message + call))
    return NativeVerdict(
        library=config.name,
        jobs=len(jobs) + len(library.failures),
        other_targets=tuple(dict.fromkeys(job.target.name for job in library.jobs if job not in nodes)),
        returned=sum(one.returned for one in checked.values()),
        raised=sum(one.raised for one in checked.values()),
        skipped=dict(sum((Counter(one.skipped) for one in checked.values()), Counter[str]())),
        unproven=tuple(_title(*job.label) for job, one in checked.items() if not one.returned and not one.difference),
        failures=tuple(failures),
        warnings=tuple(library.warnings),
    )


def _title(kernel: str | None, signature: str | None, group: str | None, target: str | None) -> str:
    return f"{kernel}{signature or ''} in group {group} for {target}"


def _node(library: Library, job: Job, place: int, recorded: Recorded, folder: Path, examples: int) -> Node:
    subject = Subject(
        location_of(library, job.kernel), str(folder.absolute()), job.kernel.name, job.signature, job.group
    )
    if job.kernel.ufunc:
        function = "kernelyard.tasks.tools.trials.ufunc_checking:check"
    elif NUMBA in job.group.extensions:
        function = "kernelyard.tasks.tools.trials.numba_checking:check"
    else:
        function = "kernelyard.tasks.tools.trials.checking:check"
    return Node(
        digest("verify", library.config.name, repr(job.label)),
        "verify",
        function,
        (subject, recorded.calls.get(job.kernel.name, []), examples),
        job.label,
        affinity=f"verify {place // _JOBS_IN_A_PROCESS}",
        # Numba's original runs in forks, which GNU OpenMP would abort.
        environment=(("KERNELYARD_TARGET", job.target.name), ("NUMBA_THREADING_LAYER", "forksafe")),
        fresh=True,
    )
