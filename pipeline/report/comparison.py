"""What became slower, faster, bigger or broken between two runs.

A ratio is of medians, and its uncertainty has three parts:

- The scatter of the repeats. A job is taken to scatter no less than a typical one, as a few repeats can agree by luck.
- Work whose key is the same in both runs is the same code, so it shows what the machine alone does to a ratio.
- That work may have slowed down or sped up as a whole. A change has to stand out with and without that drift.
"""

from __future__ import annotations

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Literal

from kernelyard.pipeline.report import formatting
from kernelyard.pipeline.report.runs import Run
from kernelyard.pipeline.report.statistics import MIN_REPEATS, deviation, margin, median_error, scatter, seconds_of
from kernelyard.pipeline.store.rows import FIRST_RESULT, PER_JOB, RIVALS, SWEEPS, RunRow, TimingRow

#: A library, kernel, signature, group and target. Shared work has None in some.
Place = tuple[str | None, ...]
Measure = Literal["compile", "run", "python", "size", "first_result"]

#: The scatter that is assumed with fewer than three repeats, and the least that is ever believed.
_ASSUMED_SCATTER, _MIN_SCATTER = 0.12, 0.015
#: Without repeats, a compile time can be off by this much from being first in its process, or from one collection.
_JITTER_S = 0.02
#: On a shared machine, the same code can differ by nearly this ratio from run to run, in every repeat.
_SAME_CODE_RATIO = 1.7
_SIZES = ("object_bytes", "entry_bytes")
_SWEPT = {sweep: stage for stage, sweep in SWEEPS.items()}
#: A float, or a part of a complex number, in a call's description. Unlike shapes and integers, it is no size.
_FLOAT = re.compile(r"[-+]?\b(?:\d+(?:\.\d+)?e[-+]\d+|\d+\.\d+|inf|nan)")


@dataclass(frozen=True)
class Change:
    library: str | None
    kernel: str | None
    signature: str | None
    dialect_group: str | None
    target: str | None
    measure: Measure
    #: Medians, in seconds or bytes.
    before: float
    after: float
    #: The change, and the range that it lies in.
    percent: float
    low: float
    high: float
    #: The number of samples in each run.
    samples: tuple[int, int]
    same_code: bool
    #: Those of a run time.
    arguments: str | None


@dataclass(frozen=True)
class Disappearance:
    library: str | None
    kernel: str | None
    signature: str | None
    dialect_group: str | None
    target: str | None
    #: The job itself, or only its run time.
    what: Literal["job", "run time"]


@dataclass(frozen=True)
class JobFailure:
    library: str | None
    kernel: str | None
    signature: str | None
    dialect_group: str | None
    target: str | None
    stage: str
    message: str


@dataclass(frozen=True)
class Comparison:
    before: str
    after: str
    #: How many compile times, run times and sizes were set against each other.
    compared: dict[str, int]
    #: Each list has the greatest change first.
    slower: list[Change]
    faster: list[Change]
    bigger: list[Change]
    smaller: list[Change]
    broken: list[JobFailure]
    fixed: list[JobFailure]
    disappeared: list[Disappearance]
    #: The kernels whose run times were not compared, because their arguments changed in size.
    other_arguments: list[str]
    same_machine: bool
    warnings: list[str]
    notes: list[str]

    def regressions(self, percent: float) -> int:
        return len(self.broken) + sum(change.percent > percent for change in (*self.slower, *self.bigger))


@dataclass(frozen=True)
class _Pair:
    place: Place
    measure: Measure
    before: list[float]
    after: list[float]
    same_code: bool
    arguments: str | None = None

    @property
    def shift(self) -> float:
        return math.log(statistics.median(self.after) / statistics.median(self.before))

    def change(self, low: float, high: float) -> Change:
        library, kernel, signature, group, target = self.place
        before, after = statistics.median(self.before), statistics.median(self.after)
        percent, low, high = (round(100 * math.expm1(shift), 6) for shift in (self.shift, low, high))
        samples = len(self.before), len(self.after)
        figures = before, after, percent, low, high, samples, self.same_code
        return Change(library, kernel, signature, group, target, self.measure, *figures, self.arguments)


@dataclass
class _Index:
    built: dict[tuple[str, Place], list[TimingRow]] = field(default_factory=lambda: defaultdict(list))
    #: The rows of `run` and `python`, with those of their sweeps, by the size of their arguments.
    calls: dict[tuple[str, Place], dict[str, list[TimingRow]]] = field(default_factory=lambda: defaultdict(dict))
    failed: dict[Place, TimingRow] = field(default_factory=dict)
    #: The jobs that have machine code, from the store or not.
    jobs: set[Place] = field(default_factory=set)


def compare(before: Run, after: Run) -> Comparison:
    old, new = _index(before), _index(after)
    machine = _differences(_machine(before.header), _machine(after.header))
    pairs = list(_pairs(old, new))
    times = [pair for pair in pairs if pair.measure != "size"]
    changes = list(_time_changes(times, like_for_like=before.header.cpu == after.header.cpu))
    sizes = [pair.change(pair.shift, pair.shift) for pair in pairs if pair.measure == "size" and pair.shift]
    warnings = [f"the runs' machines differ, so their times may not be comparable: {machine}"] if machine else []
    warnings += (f"run {run.header.run_id}: {warning}" for run in (before, after) for warning in run.warnings)
    if differing := _kernels_with_changed_arguments(old, new):
        warnings.append(f"the workloads' arguments differ for {formatting.first_few(differing, 5)}")
    measures = dict.fromkeys(["compile", "run", "size", *(pair.measure for pair in times if pair.measure != "python")])
    return Comparison(
        before=before.header.run_id,
        after=after.header.run_id,
        compared={name: sum(pair.measure == name for pair in pairs) for name in measures},
        slower=_largest_first(changes, 1),
        faster=_largest_first(changes, -1),
        bigger=_largest_first(sizes, 1),
        smaller=_largest_first(sizes, -1),
        broken=[_job_failure(row) for row in _newly_failed(old, new)],
        fixed=[_job_failure(row) for row in _newly_failed(new, old) if _has_code(row, new)],
        disappeared=list(_disappearances(old, new)),
        other_arguments=_kernels_with_other_sizes(old, new),
        same_machine=not machine,
        warnings=warnings,
        notes=list(_notes(before, after, old, new, times)),
    )


def place_of(row: TimingRow | Change | Disappearance) -> Place:
    return row.library, row.kernel, row.signature, row.dialect_group, row.target


def _index(run: Run) -> _Index:
    index = _Index()
    for row in run.rows:
        if row.stage in RIVALS:
            continue
        if row.status == "failed":
            index.failed.setdefault(place_of(row), row)
            continue
        if row.stage in PER_JOB and row.signature:
            index.jobs.add(place_of(row))
        # A pack's job that was compiled while its workload was recorded has its time in that row.
        if (
            row.status == "built"
            and (row.signature or row.stage == FIRST_RESULT)
            and "while_recording_s" not in row.metrics
        ):
            index.built[row.stage, place_of(row)].append(row)
            if (stage := _SWEPT.get(row.stage, row.stage)) in ("run", "python"):
                index.calls[stage, place_of(row)].setdefault(_size(row), []).append(row)
    return index


def _size(row: TimingRow) -> str:
    return _FLOAT.sub("", row.message or "")


def _pairs(old: _Index, new: _Index) -> Iterator[_Pair]:
    """Only rows that were built in both runs, and only calls of the same size."""
    for (stage, place), sizes in new.calls.items():
        for size, after in sizes.items():
            if before := old.calls.get((stage, place), {}).get(size):
                same_code = _same_key(before[0], after[0]) and before[0].message == after[0].message
                measure: Measure = "run" if stage == "run" else "python"
                yield _Pair(place, measure, _samples([before]), _samples([after]), same_code, after[0].message)
    for (stage, place), after in new.built.items():
        if stage == FIRST_RESULT and (before := old.built.get((stage, place))):
            yield _Pair(place, "first_result", _samples([before]), _samples([after]), same_code=False)
        elif stage in PER_JOB and (before := old.built.get((stage, place))):
            same_code = _same_key(before[0], after[0])
            shared = [key for key in _stages_of_job(stage, place) if key in old.built and key in new.built]
            sides = [_samples([side.built[key] for key in shared]) for side in (old, new)]
            yield _Pair(place, "compile", sides[0], sides[1], same_code)
            for name in _SIZES:
                if before[0].metrics.get(name) and after[0].metrics.get(name):
                    yield _Pair(place, "size", [before[0].metrics[name]], [after[0].metrics[name]], same_code)


def _stages_of_job(last: str, place: Place) -> list[tuple[str, Place]]:
    """What a job's compile time is the sum of."""
    return [(last, place), *((name, (*place[:-1], None)) for name in ("analyze", "optimize"))]


def job_compile_seconds(run: Run) -> Iterator[tuple[TimingRow, float]]:
    """For each job that was built, a row of its last stage and its median compile time."""
    built = _index(run).built
    for (stage, place), rows in built.items():
        if stage in PER_JOB:
            stages = [built[key] for key in _stages_of_job(stage, place) if key in built]
            yield rows[0], statistics.median(_samples(stages))


def _same_key(one: TimingRow, other: TimingRow) -> bool:
    return one.key is not None and one.key == other.key


def _samples(stages: Sequence[Sequence[TimingRow]]) -> list[float]:
    """For each repeat, the sum over the stages. A stage that a crash made run twice counts once."""
    repeats = [{row.metrics.get("repeat"): seconds_of(row.wall_s, row.cpu_s) for row in rows} for rows in stages]
    return [sum(stage.get(number, 0.0) for stage in repeats) for number in repeats[0]]


def _time_changes(pairs: Sequence[_Pair], like_for_like: bool) -> Iterator[Change]:
    """The changes whose confidence interval excludes 0."""
    controls = [pair.shift for pair in pairs if pair.same_code and like_for_like]
    # With only two controls, one may be a real change, so take the smaller.
    drift = statistics.median(controls) if len(controls) > 2 else min(controls, key=abs, default=0.0)
    errors = margin(sum(pair.measure != "python" for pair in pairs))
    for measure in ("compile", "run", "first_result"):
        own = [pair for pair in pairs if pair.measure == measure]
        alike = [pair.shift for pair in own if pair.same_code and like_for_like]
        unexplained = deviation(alike) if len(alike) > 4 else 0.0
        typical = _typical_scatter([pair.before for pair in own]), _typical_scatter([pair.after for pair in own])
        for pair in own:
            sides = zip((pair.before, pair.after), typical, strict=True)
            width = errors * max(unexplained, math.hypot(*(_error(samples, usual) for samples, usual in sides)))
            low, high = pair.shift - max(0.0, drift) - width, pair.shift - min(0.0, drift) + width
            if (low > 0 or high < 0) and _is_significant(pair, drift, like_for_like):
                yield pair.change(low, high)


def _typical_scatter(series: Sequence[Sequence[float]]) -> float:
    scatters = [scatter(samples) for samples in series if len(samples) >= MIN_REPEATS]
    return max(_MIN_SCATTER, statistics.median(scatters)) if scatters else _ASSUMED_SCATTER


def _error(samples: Sequence[float], typical: float) -> float:
    return median_error(max(typical, scatter(samples)), len(samples))


def _is_significant(pair: _Pair, drift: float, like_for_like: bool) -> bool:
    if pair.same_code and like_for_like and min(abs(pair.shift), abs(pair.shift - drift)) < math.log(_SAME_CODE_RATIO):
        return False
    if pair.measure == "compile" and min(len(pair.before), len(pair.after)) < MIN_REPEATS:
        return abs(statistics.median(pair.after) - statistics.median(pair.before)) > _JITTER_S
    return True


def _largest_first(changes: Sequence[Change], sign: int) -> list[Change]:
    return sorted((one for one in changes if sign * one.percent > 0), key=lambda one: -sign * one.percent)


def _with_shared_places(place: Place) -> Iterator[Place]:
    """The place, and those of all the shared work that it may have needed."""
    return product(place[:1], *({part, None} for part in place[1:]))


def _newly_failed(old: _Index, new: _Index) -> Iterator[TimingRow]:
    """The failures that the old run lacks, even at an earlier stage. One without a kernel must match exactly."""
    for place, row in new.failed.items():
        before = (old.failed[wider] for wider in _with_shared_places(place) if wider in old.failed)
        if not any(one.kernel or (one.stage, one.message) == (row.stage, row.message) for one in before):
            yield row


def _has_code(row: TimingRow, index: _Index) -> bool:
    """Whether what failed in this row was tried again, and not just left out."""
    place = place_of(row)
    if _SWEPT.get(row.stage, row.stage) in ("run", "python", FIRST_RESULT):
        return (row.stage, place) in index.built
    return place in index.jobs or any(
        all(a in (None, b) for a, b in zip(place, job, strict=True)) for job in index.jobs
    )


def _job_failure(row: TimingRow) -> JobFailure:
    return JobFailure(
        row.library, row.kernel, row.signature, row.dialect_group, row.target, row.stage, row.message or ""
    )


def _kernels_with_changed_arguments(old: _Index, new: _Index) -> list[str]:
    shared = (key for key in new.built if key[0] == "run" and key in old.built)
    return sorted({key[1][1] or "" for key in shared if old.built[key][0].message != new.built[key][0].message})


def _kernels_with_other_sizes(old: _Index, new: _Index) -> list[str]:
    shared = (key for key in new.built if key[0] == "run" and key in old.built)
    return sorted({key[1][1] or "" for key in shared if old.calls[key].keys().isdisjoint(new.calls[key])})


def _disappearances(old: _Index, new: _Index) -> Iterator[Disappearance]:
    """What the new run has neither done nor failed at."""
    timed = {place for stage, place in old.built if stage == "run" and (stage, place) not in new.built}
    for place in sorted((old.jobs - new.jobs) | timed, key=lambda place: [part or "" for part in place]):
        if not any(wider in new.failed for wider in _with_shared_places(place)):
            library, kernel, signature, group, target = place
            what: Literal["job", "run time"] = "job" if place in old.jobs and place not in new.jobs else "run time"
            yield Disappearance(library, kernel, signature, group, target, what)


def _machine(run: RunRow) -> dict[str, str]:
    return {"CPU": run.cpu, "cores": str(run.cores), "host": run.host, "platform": run.platform}


def _differences(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    changed = (name for name in before if name in after and before[name] != after[name])
    return "; ".join(f"{name} was {before[name] or 'unknown'} and is {after[name] or 'unknown'}" for name in changed)


def _notes(before: Run, after: Run, old: _Index, new: _Index, times: Sequence[_Pair]) -> Iterator[str]:
    def tools(run: RunRow) -> dict[str, str]:
        compiler = run.details.get("compiler", "")[:8]
        return {"the commit": (run.commit or "")[:10], **run.versions, "the compiler's source": compiler}

    if changed := _differences(tools(before.header), tools(after.header)):
        yield changed
    if cached := len(old.jobs & new.jobs) - sum(pair.measure == "compile" for pair in times):
        jobs = formatting.count(cached, "job")
        yield f"not compared: {jobs} cached in one run or both; `kernelyard measure` caches none"
    if resized := _kernels_with_other_sizes(old, new):
        yield f"not compared: the run times of {formatting.first_few(resized, 5)}, whose arguments have other sizes"
    if added := new.jobs - old.jobs:
        kernels = formatting.first_few(sorted({place[1] or "" for place in added}), 5)
        yield f"{formatting.count(len(added), 'job')} built only in the second run, of {kernels}"
    if any(min(len(pair.before), len(pair.after)) < MIN_REPEATS for pair in times):
        yield f"with fewer than {MIN_REPEATS} repeats only large changes show; `kernelyard measure` makes more"
